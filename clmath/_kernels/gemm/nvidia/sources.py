"""What the tensor-core templates share, and the record of the mma.sync kernel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clmath._kernels.gemm.sources import ProductSource, is_power_of_two

# PTX's instructions spread their operands over this many work-items.
WARP_SIZE = 32


@dataclass(frozen=True, kw_only=True)
class BlockSource(ProductSource):
    block_m: int
    block_n: int
    block_k: int

    def require_powers_of_two(self) -> None:
        blocks = self.block_m, self.block_n, self.block_k
        self.require(all(map(is_power_of_two, blocks)), "blocks whose sides are powers of two")


@dataclass(frozen=True, kw_only=True)
class TensorCoreSource(BlockSource):
    """For the templates that include warp.cl.j2."""

    warp_size = WARP_SIZE
    uses_ptx = True

    stages: int  # of the pipeline
    a_along_k: bool
    b_along_k: bool
    copy_bytes: int  # of one asynchronous copy: a vector, or an element of the narrower factor
    through_l1: str  # the factors, of "ab", whose copies go through the first-level cache
    has_m16n8k8: bool  # whether mma.sync has this shape for doubles, as on Hopper

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.stages >= 2, "a stage to fill while another is read")
        self.require(
            self.copy_bytes in (min(self.a_type.itemsize, self.b_type.itemsize), self.access_bytes),
            "copies of one element or of a whole vector",
        )
        self.require(
            self.through_l1 == "ab" or self.copy_bytes == self.access_bytes,
            "whole vectors to bypass the cache",
        )

    @property
    def used_types(self) -> list[np.dtype]:
        return [*super().used_types, np.dtype(np.float64)]

    @property
    def prefetches(self) -> bool:
        """Whether a copy brings its whole cache line from memory."""
        return False

    @property
    def a_copy_bytes(self) -> int:
        return self._copy_bytes(self.a_type, self.block_k if self.a_along_k else self.block_m)

    @property
    def b_copy_bytes(self) -> int:
        return self._copy_bytes(self.b_type, self.block_k if self.b_along_k else self.block_n)

    def _copy_bytes(self, dtype: np.dtype, line_length: int) -> int:
        return min(max(self.copy_bytes, dtype.itemsize), line_length * dtype.itemsize)


class StageLayout(NamedTuple):
    """How a factor's block lies in a stage, in elements. It keeps the factor's contiguous lines."""

    lines: int
    length: int
    pitch: int  # spreads a fragment over all banks

    @staticmethod
    def of(side: int, block_k: int, along_k: bool, itemsize: int) -> "StageLayout":
        if along_k:
            return StageLayout(side, block_k, block_k + max(4, 16 // itemsize))
        return StageLayout(block_k, side, side + max(16 // itemsize, min(8, 32 // itemsize)))


@dataclass(frozen=True, kw_only=True)
class MmaSource(TensorCoreSource):
    template = "gemm/nvidia/mma.cl.j2"
    kernel_name = "multiply_tiles"
    fragment_side = 16  # the rows of a, or columns of b, in a fragment

    warp_m: int  # a warp's share of the tile
    warp_n: int
    used_m: int  # what it multiplies of that, which is less only where the whole product is no larger
    used_n: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_powers_of_two()
        for block, share in (self.block_m, self.warp_m), (self.block_n, self.warp_n):
            self.require(
                share >= self.fragment_side and block % share == 0, "warps that share the tile in fragments"
            )
        self.require(
            0 < self.used_m <= self.warp_m and 0 < self.used_n <= self.warp_n, "to use a part of a share"
        )
        self.require(self.steps >= 2, "two steps in a block of k, between which to start the copies")
        a_line, b_line = (
            self.a_layout.length * self.a_type.itemsize,
            self.b_layout.length * self.b_type.itemsize,
        )
        for copies in a_line // self.a_copy_bytes, b_line // self.b_copy_bytes:
            self.require(self.group_size % copies == 0, "a work-group that copies whole lines")

    @property
    def warps(self) -> int:
        return (self.block_m // self.warp_m) * (self.block_n // self.warp_n)

    @property
    def group_size(self) -> int:
        return self.warps * WARP_SIZE

    @property
    def prefetches(self) -> bool:
        """A block of k is often less than a cache line. Drivers older than Hopper may lack the hint."""
        return self.has_m16n8k8

    @property
    def register_type(self) -> np.dtype:
        """As which all but halves are multiplied."""
        return np.promote_types(self.factor_type, np.float64)

    @property
    def fragment_k(self) -> int:
        return 16 if self.is_half else 8

    @property
    def steps(self) -> int:
        """In a block of k. A step multiplies one fragment of a by a row of fragments of b."""
        return (self.block_k // self.fragment_k) * (self.warp_m // self.fragment_side)

    @property
    def epilogue_run(self) -> int:
        return min(self.warp_n // 2, 16)

    @property
    def runs(self) -> int:
        return self.warp_m * self.warp_n // WARP_SIZE // self.epilogue_run

    @property
    def a_layout(self) -> StageLayout:
        return StageLayout.of(self.block_m, self.block_k, self.a_along_k, self.a_type.itemsize)

    @property
    def b_layout(self) -> StageLayout:
        return StageLayout.of(self.block_n, self.block_k, self.b_along_k, self.b_type.itemsize)

    @property
    def stage_bytes(self) -> int:
        blocks = (self.a_layout, self.a_type), (self.b_layout, self.b_type)
        return sum(layout.lines * layout.pitch * dtype.itemsize for layout, dtype in blocks)
