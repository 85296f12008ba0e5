"""The records of the templates for sums."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.elementwise.functions.code import Code
from clmath._kernels.elementwise.map import MapSource
from clmath._problem.functions.expression import Expression, Node


@dataclass(frozen=True, kw_only=True)
class SumSource(MapSource):
    """Its expression is `term`, cast to the target's type."""

    kernel_name = "summation"

    term: Expression

    @property
    def functions(self) -> dict[str, Expression]:
        dtype = self.term.dtype
        add = Expression((Node("array", dtype, (0,)), Node("array", dtype, (1,)), Node("add", dtype, (0, 1))))
        rounded = Expression.identity(dtype).cast_to(self.dtypes[-1])
        return {"term": self.term, "plus": add, "rounded": rounded}

    @property
    def code(self) -> Code:
        return Code(self.functions)


@dataclass(frozen=True, kw_only=True)
class GpuSumSource(SumSource):
    template = "summation/gpu.cl.j2"

    group_size: int


@dataclass(frozen=True, kw_only=True)
class CpuSumSource(SumSource):
    """`accesses` are along the summed axis if `is_along`, and otherwise along the walk's first."""

    template = "summation/cpu.cl.j2"
    most_results = 2048  # so that a block's sums stay in the first cache

    is_along: bool
    width: int

    @property
    def code(self) -> Code:
        types = np.dtype(bool), self.term.dtype, self.term.dtype
        arrays = (Node("array", dtype, (position,)) for position, dtype in enumerate(types))
        where = Expression((*arrays, Node("where", self.term.dtype, (0, 1, 2))))
        return Code(self.functions | {"where": where}, self.width)

    @property
    def lane_partners(self) -> list[list[int]]:
        """For each round of adding up a vector's lanes."""
        rounds = range(self.width.bit_length() - 1)
        return [[lane ^ (1 << each) for lane in range(self.width)] for each in rounds]
