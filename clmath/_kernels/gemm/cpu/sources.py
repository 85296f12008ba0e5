"""The records of the CPU's templates."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from clmath._kernels.arithmetic import round_up
from clmath._kernels.gemm.arguments import Layout
from clmath._kernels.gemm.sources import ProductSource
from clmath._kernels.shuffles import Exchange, transposition
from clmath._problem.operand import real_type


def parts_of(factor_type: np.dtype) -> int:
    """The reals in a packed element. A real factor stays real, even in a complex product."""
    return 2 if factor_type.kind == "c" else 1


def is_plain_factor(factor_type: np.dtype, accumulator_type: np.dtype) -> bool:
    """Whether packing would leave its elements as they are."""
    return real_type(factor_type) == real_type(accumulator_type)


@dataclass(frozen=True, kw_only=True)
class VectorSource(ProductSource):
    """For the templates that start with vectors.cl.j2."""

    vector_bytes: int
    fixed: Layout | None = None  # if the kernel is compiled for it. A block is then a whole matrix

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.width * self.parts in (2, 4, 8, 16), "vectors of 2, 4, 8 or 16 reals")

    @property
    def width(self) -> int:
        """The elements in a vector."""
        return self.vector_bytes // self.accumulator_type.itemsize

    @property
    def b_width(self) -> int:
        """The elements of b in a vector."""
        return self.width


@dataclass(frozen=True, kw_only=True)
class BlockedSource(VectorSource):
    template = "gemm/cpu/blocked.cl.j2"
    kernel_name = "multiply_blocks"

    mr: int  # the micro-kernel's rows
    nr_vectors: int  # and its columns, in vectors
    packs_a: bool  # or else reads it in place, where it needs no converting
    packs_b: bool  # or else reads its rows in place, which are contiguous and no shorter than a vector
    mc: int  # the rows of a that are packed at a time
    kc: int  # the most of k that is packed at a time

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 < self.mr <= self.mc and self.mc % self.mr == 0, "an MC that is a multiple of MR")
        self.require(self.kc > 0 and self.kc % (self.width * self.parts) == 0, "a KC of whole vectors")
        is_plain = is_plain_factor(self.a_type, self.accumulator_type)
        self.require(self.packs_a or is_plain, "to pack an a that it converts")

    @property
    def a_parts(self) -> int:
        return parts_of(self.a_type)

    @property
    def b_parts(self) -> int:
        return parts_of(self.b_type)

    @property
    def a_width(self) -> int:
        return self.width * self.parts // self.a_parts

    @property
    def b_width(self) -> int:
        return self.width * self.parts // self.b_parts

    @property
    def a_transposition(self) -> list[Exchange]:
        return self._transposition(self.a_parts)

    @property
    def b_transposition(self) -> list[Exchange]:
        return self._transposition(self.b_parts)

    def _transposition(self, parts: int) -> list[Exchange]:
        """Of a square of packed elements, each of which takes so many lanes."""
        element_bytes = parts * real_type(self.accumulator_type).itemsize
        return [
            Exchange(row, other, _lanes_of(for_row, parts), _lanes_of(for_other, parts))
            for row, other, for_row, for_other in transposition(
                self.vector_bytes // element_bytes, element_bytes
            )
        ]

    @property
    def nr(self) -> int:
        """The micro-kernel's columns."""
        return self.nr_vectors * self.b_width

    @property
    def fixed_block(self) -> tuple[int, int, int] | None:
        """The block M, N and K that hold a whole matrix of the fixed layout."""
        fixed = self.fixed
        return fixed and (fixed.row.length, round_up(fixed.column.length, self.nr), fixed.k.length)

    @property
    def a_pitch(self) -> int:
        """From one packed row of a to the next. The gap keeps the rows in different cache sets."""
        return self.kc + self.nr_vectors * self.a_width


@dataclass(frozen=True, kw_only=True)
class CpuGemvSource(VectorSource):
    template = "gemm/cpu/gemv.cl.j2"
    kernel_name = "gemv"

    @property
    def lines_at_once(self) -> int:
        """Of the matrix, which are read side by side. Each takes a register for each part of a."""
        return 8 // self.parts

    @property
    def even_numbers(self) -> list[int]:
        """The lanes of every other element, counted on through two vectors."""
        return _lanes_of(range(0, 2 * self.width, 2), self.parts)

    @property
    def odd_numbers(self) -> list[int]:
        return _lanes_of(range(1, 2 * self.width, 2), self.parts)


def _lanes_of(elements: Iterable[int], parts: int) -> list[int]:
    return [element * parts + part for element in elements for part in range(parts)]
