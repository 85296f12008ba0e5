"""The records of the plain OpenCL kernels around an emulated product, and the structs that they share."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.c_types import Struct
from clmath._kernels.gemm.emulation.schemes import Halves, Residues, scheme_of
from clmath._kernels.gemm.sources import ProductSource
from clmath._kernels.source import Source

# The lines of both factors are numbered through, a's first. Each factor's are padded to whole tiles.
LINES_STRUCT = Struct(
    "Lines",
    **dict.fromkeys(["first", "count", "padded_count", "line_stride", "k_stride"], np.int64),
    along_k=np.int64,
    conjugate=np.int64,
)
FACTORS_STRUCT = Struct("Factors", a=LINES_STRUCT, b=LINES_STRUCT, lines=np.int64, k=np.int64)
SPAN_STRUCT = Struct("Span", largest=np.uint32, sum=np.float32, squares=np.float32, level=np.float32)
SIZES_STRUCT = Struct("Sizes", largest=np.float32, sum=np.float32)

SPAN_K = 256  # the values of k that are measured together
MASK_WORDS = SPAN_K // 32
PACKED_K = 128  # k is padded to a multiple of this
LINE_BYTES = 128  # of a packed line in one block of k


@dataclass(frozen=True, kw_only=True)
class SchemeSource(Source):
    """For the templates that include scheme.cl.j2."""

    structs = LINES_STRUCT, FACTORS_STRUCT, SPAN_STRUCT, SIZES_STRUCT
    span_k = SPAN_K
    packed_k = PACKED_K
    line_bytes = LINE_BYTES

    factor_type: np.dtype

    def __post_init__(self) -> None:
        self.require(self.factor_type.char in "fdFD", "real or complex floats or doubles")

    @property
    def scheme(self) -> Halves | Residues:
        return scheme_of(self.factor_type)

    @property
    def in_halves(self) -> bool:
        return isinstance(self.scheme, Halves)

    @property
    def is_double(self) -> bool:
        return self.factor_type.char in "dD"

    @property
    def parts(self) -> int:
        return 2 if self.factor_type.kind == "c" else 1


@dataclass(frozen=True, kw_only=True)
class MeasureSource(SchemeSource):
    template = "gemm/emulation/measure.cl.j2"
    kernel_name = "measure"
    group_lines = 32
    group_size = group_lines * MASK_WORDS
    depth = SPAN_K


@dataclass(frozen=True, kw_only=True)
class ScaleSource(SchemeSource):
    template = "gemm/emulation/scale.cl.j2"
    kernel_name = "choose_scales"
    group_size = 64


@dataclass(frozen=True, kw_only=True)
class GuardSource(SchemeSource):
    template = "gemm/emulation/guard.cl.j2"
    kernel_name = "guard"
    warps = 4
    group_size = 32 * warps
    warp_side = 32  # the rows, and the columns, of the result that a warp looks at; so a lane has four rows

    @property
    def least_ratio(self) -> float:
        """Of |a| @ |b| to the sum of the keys of its row and column. One percent covers what they neglect.

        An entry is off by half a step in each part, and its size is at most sqrt(parts) times its key.
        """
        rounding = float(np.finfo(self.factor_type).eps) / 2
        return 1.01 * self.parts * (self.scheme.step / 2) / (self.scheme.allowance * rounding)


@dataclass(frozen=True, kw_only=True)
class NarrowSource(SchemeSource):
    template = "gemm/emulation/narrow.cl.j2"
    kernel_name = "narrow"
    group_size = 256
    group_lines = 32
    depth = PACKED_K
    half_type = np.dtype(np.float16)


@dataclass(frozen=True, kw_only=True)
class EmulationSource(ProductSource, SchemeSource):
    """For the templates that include both product.cl.j2 and scheme.cl.j2."""

    block_m: int
    block_n: int

    def __post_init__(self) -> None:
        ProductSource.__post_init__(self)
        SchemeSource.__post_init__(self)


@dataclass(frozen=True, kw_only=True)
class JoinSource(EmulationSource):
    template = "gemm/emulation/join.cl.j2"
    kernel_name = "join"
    group_size = 256

    block_m: int = 16
    block_n: int = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(not self.in_halves, "residues")
        self.require((self.block_m, self.block_n) == (16, 64), "a run of results for each work-item")

    @property
    def epilogue_run(self) -> int:
        return 4
