"""The records of the wgmma kernel and of the kernel that packs its factors."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from clmath._kernels.arithmetic import round_up
from clmath._kernels.gemm.nvidia.sources import WARP_SIZE, BlockSource, TensorCoreSource

_WARPGROUP_SIZE = 4 * WARP_SIZE
_WGMMA_M = 64  # the lines of a that one warpgroup multiplies
_BF16_SLICES = 3  # that add up to a float
_STORED_BOX_LINES = 16  # the rows that one warp holds


def packed_itemsize(dtype: np.dtype) -> int:
    """A half stays as it is, and each float becomes its bfloat16 slices."""
    return 2 if dtype == np.float16 else dtype.itemsize // 4 * _BF16_SLICES * 2


class Swizzle(IntEnum):
    """The values of a matrix descriptor's field."""

    NONE = 0
    BYTES_128 = 1
    BYTES_64 = 2


class MatrixLayout(NamedTuple):
    """How a factor's block lies in a stage. wgmma is told so by a matrix descriptor."""

    leading_bytes: int  # the descriptor's leading dimension byte offset
    stride_bytes: int  # its stride dimension byte offset
    swizzle: Swizzle
    line_bytes: int  # what one more line adds to the start address
    k_bytes: int  # and one more k
    transposed: bool = False  # whether elements are contiguous across the lines, and not along k


class TensorMap(NamedTuple):
    """How the TMA unit sees an operand. The axes are named as in the kernel's Product."""

    operand: str
    along: str  # the contiguous axis
    across: str
    box_lines: int  # that one copy moves


@dataclass(frozen=True, kw_only=True)
class PackSource(BlockSource):
    template = "gemm/nvidia/pack.cl.j2"
    kernel_name = "pack"
    group_size = 256
    chunk_k = 8  # the values of k that stay together, in 16 bytes
    bf16_slices = _BF16_SLICES

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.factor_type.char in "efF", "float16, float32 or complex64")
        self.require_powers_of_two()
        chunks = min(self.block_m, self.block_n) * (self.block_k // self.chunk_k)
        self.require(chunks >= self.group_size, "a chunk of each block for every work-item")


@dataclass(frozen=True, kw_only=True)
class WgmmaSource(TensorCoreSource):
    template = "gemm/nvidia/wgmma.cl.j2"
    kernel_name = "multiply_tiles"
    warpgroup_size = _WARPGROUP_SIZE
    wgmma_m = _WGMMA_M
    consumers = 2 * _WARPGROUP_SIZE
    warps = consumers // WARP_SIZE  # that hold accumulators
    bf16_slices = _BF16_SLICES
    map_words = 3 * 32  # of a work-group's tensor maps
    box_length = 64  # of a box's lines, in halves. That fills a swizzled line of local memory
    bytes_per_box = warps * _STORED_BOX_LINES * box_length * 2  # where each warp buffers one

    packed: bool
    loads_by_tma: bool
    buffered_boxes: int  # of results, that each warp leaves to the TMA unit. With none, it stores them itself

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.factor_type.char in "efF", "float16, float32 or complex64")
        self.require(self.a_lines == 2 * _WGMMA_M, f"{_WGMMA_M} real lines of a for each consumer warpgroup")
        if self.is_half:
            self.require(self.b_lines in (64, 128, 192, 256), "a block N of up to four squares of 64")
            self.require(self.block_k == 64, "a block K of 64, which fills a swizzled line")
        else:
            self.require(self.b_lines == self.a_lines, "a square tile, since the slices have one size")
            self.require(self.block_k == 32, "a block K of 32, which fills a swizzled line")
        self.require(not self.packed or (self.a_along_k and self.b_along_k), "packed factors to lie along k")
        self.require(self.copy_bytes == self.access_bytes, "copies of whole vectors")
        self.require(self.has_m16n8k8, "Hopper")
        self.require(not self.loads_by_tma or (self.is_half and not self.packed), "halves in place for a map")
        if self.stores_by_tma:
            self.require(self.is_half and self.result_type == np.float16, "a result of halves for a map")
            self.require(not (self.post and self.post.reads_matrices), "no captured arrays but rows")

    @property
    def a_lines(self) -> int:
        """A complex row of a, or column of b, becomes two real lines."""
        return self.parts * self.block_m

    @property
    def b_lines(self) -> int:
        return self.parts * self.block_n

    @property
    def accumulators(self) -> int:
        """The floats that one consumer holds."""
        return self.a_lines * self.b_lines // self.consumers

    @property
    def epilogue_run(self) -> int:
        return 16

    @property
    def runs(self) -> int:
        return self.block_m * self.block_n // self.consumers // self.epilogue_run

    @property
    def producers(self) -> int:
        """One starts bulk copies, a warpgroup copies halves, and floats take a warpgroup for each factor."""
        if self.packed or self.loads_by_tma:
            return 1
        return _WARPGROUP_SIZE if self.is_half else 2 * _WARPGROUP_SIZE

    @property
    def stores_by_tma(self) -> bool:
        return self.buffered_boxes > 0

    @property
    def tensor_maps(self) -> list[TensorMap]:
        maps = []
        if self.loads_by_tma:
            for x, axis, side, along_k in [
                ("a", "row", self.block_m, self.a_along_k),
                ("b", "column", self.block_n, self.b_along_k),
            ]:
                maps.append(
                    TensorMap(x, "k", axis, side) if along_k else TensorMap(x, axis, "k", self.block_k)
                )
        return maps + [TensorMap("out", "column", "row", _STORED_BOX_LINES)] * self.stores_by_tma

    @property
    def group_size(self) -> int:
        """Only a whole warpgroup can give up its registers, and the consumers of halves need them."""
        return self.consumers + round_up(self.producers, _WARPGROUP_SIZE if self.is_half else WARP_SIZE)

    @property
    def a_bytes(self) -> int:
        """In a stage."""
        return self.block_m * self.block_k * packed_itemsize(self.factor_type)

    @property
    def b_bytes(self) -> int:
        return self.block_n * self.block_k * packed_itemsize(self.factor_type)

    @property
    def a_layout(self) -> MatrixLayout:
        return self._layout(self.a_lines, self.a_along_k)

    @property
    def b_layout(self) -> MatrixLayout:
        return self._layout(self.b_lines, self.b_along_k)

    def _layout(self, lines: int, along_k: bool) -> MatrixLayout:
        if self.packed:
            return MatrixLayout(16 * lines, 128, Swizzle.NONE, line_bytes=16, k_bytes=2 * lines)
        if not self.is_half:
            return MatrixLayout(0, 512, Swizzle.BYTES_64, line_bytes=64, k_bytes=2)
        k_bytes = 2 if along_k else 128
        return MatrixLayout(8192, 1024, Swizzle.BYTES_128, 128, k_bytes, transposed=not along_k)
