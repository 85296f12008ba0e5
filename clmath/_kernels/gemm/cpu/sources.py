"""The records of the CPU's templates."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.gemm.sources import ProductSource


def parts_of(factor_type: np.dtype) -> int:
    """The reals in a packed element. A real factor stays real, even in a complex product."""
    return 2 if factor_type.kind == "c" else 1


@dataclass(frozen=True, kw_only=True)
class VectorSource(ProductSource):
    """For the templates that start with vectors.cl.j2."""

    vector_bytes: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.vector_bytes in (16, 32, 64), "vectors of 16, 32 or 64 bytes")

    @property
    def width(self) -> int:
        """The elements in a vector."""
        return self.vector_bytes // self.accumulator_type.itemsize


@dataclass(frozen=True, kw_only=True)
class BlockedSource(VectorSource):
    template = "gemm/cpu/blocked.cl.j2"
    kernel_name = "multiply_blocks"

    mr: int  # the micro-kernel's rows
    nr_vectors: int  # and its columns, in vectors
    packs_a: bool  # or else reads its rows in place, which lie along k and need no converting
    mc: int  # the rows of a that are packed at a time
    kc: int  # the length of k that is packed at a time

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 < self.mr <= self.mc and self.mc % self.mr == 0, "an MC that is a multiple of MR")
        self.require(self.kc > 0 and self.kc % (self.width * self.parts) == 0, "a KC of whole vectors")
        self.require(self.packs_a or self.a_type == self.accumulator_type, "to pack an a that it converts")

    @property
    def a_parts(self) -> int:
        return parts_of(self.a_type)

    @property
    def b_parts(self) -> int:
        return parts_of(self.b_type)

    @property
    def nr(self) -> int:
        """The micro-kernel's columns."""
        return self.nr_vectors * self.width * self.parts // self.b_parts

    @property
    def a_pitch(self) -> int:
        """From one packed row of a to the next. The gap keeps the rows in different cache sets."""
        return self.kc + self.nr_vectors * self.width * self.parts // self.a_parts


@dataclass(frozen=True, kw_only=True)
class CpuGemvSource(VectorSource):
    template = "gemm/cpu/gemv.cl.j2"
    kernel_name = "gemv"

    @property
    def lines_at_once(self) -> int:
        """Of the matrix, which are read side by side. Each takes a register for each part of a."""
        return 8 // self.parts
