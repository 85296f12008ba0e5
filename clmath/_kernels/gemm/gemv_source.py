"""The record of the kernel that reads its factors straight from global memory."""

from dataclasses import dataclass
from typing import NamedTuple

from clmath._kernels.gemm.sources import ProductSource, is_power_of_two


class Reads(NamedTuple):
    """How a work-item reads one factor. A load takes adjacent lines or adjacent values of k, never both."""

    lines: int  # that a tile has
    across: int = 1  # the lines in one load
    along: int = 1  # the values of k in one load

    @property
    def width(self) -> int:
        return self.across * self.along

    @property
    def deals_lines(self) -> bool:
        """Whether a tile's lines lie evenly spread over the matrix, and not side by side."""
        return self.lines > self.across == 1


@dataclass(frozen=True, kw_only=True)
class GemvSource(ProductSource):
    template = "gemm/gemv.cl.j2"
    kernel_name = "gemv"

    a_reads: Reads
    b_reads: Reads
    stores_vectors: bool  # each of which is a row of the tile
    group_size: int
    has_lanes: bool  # whether several work-items may share a tile's k
    k_unroll: int  # the steps whose loads are in flight together
    adds_slices: bool  # whether it only sums the columns of b, as if a were all ones

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(is_power_of_two(self.group_size), "a work-group whose size is a power of two")
        for reads, dtype in (self.a_reads, self.a_type), (self.b_reads, self.b_type):
            is_vector = is_power_of_two(reads.width) and reads.width * dtype.itemsize <= self.access_bytes
            self.require(is_vector and 1 in (reads.across, reads.along), "loads of an element or a vector")
            self.require(reads.lines > 0 and reads.lines % reads.across == 0, "lines that fill its vectors")
        self.require(self.k_unroll > 0, "a step")
        self.require(
            not self.stores_vectors or (self.b_reads.across == self.block_n > 1 and not self.post),
            "b in the vectors that it stores, and no function",
        )
        self.require(
            not self.adds_slices or self.a_reads == self.b_reads == Reads(1), "one result to add slices"
        )

    @property
    def block_m(self) -> int:
        return self.a_reads.lines

    @property
    def block_n(self) -> int:
        return self.b_reads.lines

    @property
    def width(self) -> int:
        """The elements in a vector that it stores."""
        return self.block_n

    @property
    def step_k(self) -> int:
        return max(self.a_reads.along, self.b_reads.along)

    @property
    def epilogue_run(self) -> int:
        return self.block_m
