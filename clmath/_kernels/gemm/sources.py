"""What every product's template is told, and the records of the two portable kernels."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from clmath._kernels.c_types import Struct
from clmath._kernels.gemm.arguments import AXIS_STRUCT, batch_rank_of, product_struct
from clmath._kernels.gemm.post import Post, row_vectors_of, strides_struct
from clmath._kernels.gemm.product import Product, accumulator_type_of
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.source import Source
from clmath._problem.view import ALIGNMENT

_Self = TypeVar("_Self", bound="ProductSource")
TYPE_FIELDS = "factor_type", "a_type", "b_type", "addend_type", "result_type", "rounded_type"


def is_power_of_two(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


@dataclass(frozen=True, kw_only=True)
class ProductSource(Source):
    """For the templates that start with product.cl.j2."""

    axis_struct = AXIS_STRUCT
    uses_ptx = False
    access_bytes = ALIGNMENT  # of a GPU's widest load or store

    factor_type: np.dtype  # as which the factors are multiplied
    a_type: np.dtype  # as which each operand lies in memory
    b_type: np.dtype
    addend_type: np.dtype
    result_type: np.dtype
    rounded_type: np.dtype  # that a sum passes through on its way to `result_type`, or else that type
    batch_rank: int
    on_cpu: bool
    raster_group: int = 1  # the rows of tiles that are walked together
    post: Post | None = None
    has_bias: bool = False  # whether c is one row, which serves several rows of the result
    is_fallback: bool = False  # whether it stands behind an emulated product

    @classmethod
    def for_product(cls: type[_Self], product: Product, profile: DeviceProfile, **fields: Any) -> _Self:
        usual_c_type = product.dtype if product.changes_sums else product.out.dtype
        repeats_c = product.c is not None and product.m > 1 and product.c.byte_strides[-2] == 0
        return cls(
            factor_type=product.dtype,
            a_type=product.a.dtype,
            b_type=product.b.dtype,
            addend_type=product.c.dtype if product.c else usual_c_type,
            result_type=product.out.dtype,
            rounded_type=product.rounds_to or product.out.dtype,
            batch_rank=batch_rank_of(product),
            on_cpu=profile.is_cpu,
            has_bias=repeats_c and not profile.is_cpu,
            post=Post(product.post.expression, row_vectors_of(product.post)) if product.post else None,
            **fields,
        )

    def __post_init__(self) -> None:
        for dtype in self.a_type, self.b_type, self.addend_type:
            self.require(self.is_complex or dtype.kind != "c", "complex sums for a complex operand")
        if self.post:
            self.require(self.post.expression.dtype == self.result_type, "a result of the function's type")
            self.require(not self.on_cpu, "a GPU to apply a function")
        self.require(self.batch_rank > 0 and self.raster_group > 0, "a batch axis and a row of tiles")

    @property
    def accumulator_type(self) -> np.dtype:
        return accumulator_type_of(self.factor_type)

    @property
    def used_types(self) -> list[np.dtype]:
        own = (getattr(self, name) for name in TYPE_FIELDS)
        return [self.accumulator_type, *own, *(self.post.code.dtypes if self.post else ())]

    @property
    def loops_over_runs(self) -> bool:
        """Whether one copy of the epilogue takes all runs, each of which moves to the front for its turn.

        An index would put the sums in memory, and compilers refuse to unroll a loop over so much code.
        """
        return self.post is not None and self.post.is_long

    @property
    def stores_quads(self) -> bool:
        """Whether a warp's epilogue also has the form that stores four results at once."""
        reads_matrices = self.post is not None and self.post.reads_matrices
        return self.accumulator_type == np.float32 and self.result_type.char in "ef" and not reads_matrices

    @property
    def plain_twin(self) -> "ProductSource":
        """The same kernel without a function or a bias, and with no `c` or `out` to convert."""
        keeps_sums = self.post is None and self.rounded_type == self.result_type == self.accumulator_type
        dtype = self.result_type if keeps_sums else self.factor_type
        return replace(
            self, post=None, has_bias=False, addend_type=dtype, result_type=dtype, rounded_type=dtype
        )

    @property
    def is_half(self) -> bool:
        return self.factor_type.char == "e"

    @property
    def is_complex(self) -> bool:
        return self.factor_type.kind == "c"

    @property
    def parts(self) -> int:
        """The reals in an element."""
        return 2 if self.is_complex else 1

    def component(self, index: int) -> str:
        """What selects a Number from a vector of reals. Mesa would keep a union of the two in memory."""
        return ".s" + "".join(str(index * self.parts + part) for part in range(self.parts))

    @property
    def product_struct(self) -> Struct:
        return product_struct(self.batch_rank)

    @property
    def strides_struct(self) -> Struct:
        return strides_struct(self.batch_rank)

    @property
    def epilogue_run(self) -> int:
        """The results that a work-item hands to the epilogue at a time."""
        return 1


# What a kernel knows of how a factor lies: nothing, that its lines are adjacent, or that they lie along k and
# are aligned for vectors.
Fetch = Literal["strided", "adjacent-lines", "k-vectors"]


class BlockLayout(NamedTuple):
    """How one factor's block passes through local memory."""

    fetch: Fetch
    lines: int
    width: int  # the values in a vector
    copied: int  # the values that each work-item writes, for a block
    held: int  # the values that each work-item reads, for each k

    def in_vectors(self, values: int) -> list[range]:
        """Which of a work-item's values each of its vectors holds."""
        vectors = values // self.width
        return [range(first, values, vectors) for first in range(vectors)]


@dataclass(frozen=True, kw_only=True)
class PortableSource(ProductSource):
    """The fields are a PortableTile's, but for the last two."""

    template = "gemm/portable.cl.j2"
    kernel_name = "multiply_tiles"

    item_m: int
    item_n: int
    group_m: int
    group_n: int
    block_k: int
    stages: int
    k_unroll: int
    reads_ahead: bool
    is_interleaved: bool
    a_fetch: Fetch = "strided"
    b_fetch: Fetch = "strided"

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = self.item_m, self.item_n, self.group_m, self.group_n, self.block_k
        self.require(all(map(is_power_of_two, sizes)), "sizes that are powers of two, to fill whole vectors")
        self.require(self.group_m >= 2, "two rows of work-items, since they pair up")
        self.require(
            1 <= self.copy_gap <= min(self.item_m * self.group_m, self.item_n * self.group_n),
            "a value of each block for each work-item to copy",
        )
        self.require(self.block_k >= max(self.a_block.width, self.b_block.width), "a whole vector of k")
        for fetch, dtype in (self.a_fetch, self.a_type), (self.b_fetch, self.b_type):
            self.require(fetch != "k-vectors" or dtype == self.accumulator_type, "to convert one by one")
        self.require(self.stages in (1, 2), "one stage or two")
        self.require(self.k_unroll > 0, "a positive count to unroll by")
        self.require(
            not self.is_interleaved or (self.stages == 2 and self.reads_ahead and self.block_k >= 4),
            "two stages, reading ahead and four values of k to interleave",
        )

    @property
    def epilogue_run(self) -> int:
        return self.item_m

    @property
    def group_size(self) -> int:
        return self.group_m * self.group_n

    @property
    def copy_gap(self) -> int:
        """The work-items that copy one k of a block."""
        return self.group_size // self.block_k

    @property
    def a_block(self) -> BlockLayout:
        return self._layout(self.a_fetch, self.item_m, self.group_m)

    @property
    def b_block(self) -> BlockLayout:
        return self._layout(self.b_fetch, self.item_n, self.group_n)

    @property
    def local_bytes(self) -> int:
        """Each k of a block has a spare vector."""
        values = sum(block.lines + block.width for block in (self.a_block, self.b_block))
        return self.stages * self.block_k * values * self.accumulator_type.itemsize

    @property
    def products(self) -> list[tuple[int, int]]:
        """The row and column of each of a work-item's results, in the order of their multiply-adds."""
        rows, columns = ([*chain(*x.in_vectors(x.held))] for x in (self.a_block, self.b_block))
        return [(i, j) for turn, j in enumerate(columns) for i in (rows[::-1] if turn % 2 else rows)]

    def _layout(self, fetch: Fetch, held: int, readers: int) -> BlockLayout:
        copied = held * readers // self.copy_gap
        width = min(held, copied, self.access_bytes // self.accumulator_type.itemsize)
        return BlockLayout(fetch, held * readers, width, copied, held)
