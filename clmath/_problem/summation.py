"""Sums of an elementwise expression along axes: the steps of a contraction that suit no matrix product."""

from dataclasses import dataclass, replace

import numpy as np

from clmath._problem.base import Aliasing, Problem, Staging
from clmath._problem.functions.expression import Expression
from clmath._problem.view import View


def sum_type(dtype: np.dtype) -> np.dtype:
    """Halves are summed as floats."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype


@dataclass(frozen=True)
class Summation(Problem):
    """It goes to no backend, but to built-in kernels. They see an `out` of type `dtype`, which lies apart."""

    dtype: np.dtype
    term: Expression  # of the inputs, with a result in the type of the sums
    inputs: tuple[View, ...]  # (*out.shape, *summed), with no length under 2 among the summed
    out: View

    @property
    def operation(self) -> str:
        return "elementwise"

    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        inputs = tuple(staging.readable(view, view.dtype) for view in self.inputs)
        out = staging.writable(self.out, self.dtype, aliasing is not Aliasing.APART)
        staging.add_up(replace(self, inputs=inputs, out=out))

    def __str__(self) -> str:
        return f"{self.out.size} sums of {self.inputs[0].size // self.out.size} terms in {self.dtype}"
