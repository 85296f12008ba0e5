"""The cases that the elementwise kernels run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clmath._api.contraction import einsum
from clmath._api.copy import roll
from clmath._api.elementwise import apply, copy
from clmath._cli.cases.base import OTHER_PERIOD, PERIOD, Case, Shape, title, without_memory
from clmath._problem.apply import apply_problem, argument_names
from clmath._problem.base import Problem
from clmath._problem.contraction.problem import einsum_problem
from clmath._problem.copy import copy_problem, roll_problem
from clmath._problem.functions.trace import traced


@dataclass(frozen=True)
class Roll(Case):
    """A copy that shifts and converts."""

    operation = "elementwise"

    shape: Shape
    steps: Shape  # for each axis
    result_type: str

    def __str__(self) -> str:
        return f"{title(self.shape, self.dtype)}, rolled by {self.steps} into {self.result_type}"

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        out = np.empty(self.shape, self.result_type) if out is None else out
        return roll(operands[0], self.steps, out, None, None)

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        return [(self.shape, self.shape)]

    def _validate(self, *operands: np.ndarray) -> Problem:
        return roll_problem(*operands, out=without_memory(self.shape, self.result_type), steps=self.steps)

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        return np.roll(blocks[0], self.steps, tuple(range(len(self.shape))))


@dataclass(frozen=True)
class Transposition(Case):
    """A dense copy of a transposed matrix."""

    operation = "elementwise"

    shape: Shape

    def __str__(self) -> str:
        return f"{title(self.shape, self.dtype)}, transposed"

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        return copy(operands[0].T, order="C", out=out)

    def error_bound(self) -> float:
        return 0

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        return [(self.shape, (PERIOD, OTHER_PERIOD))]

    def _validate(self, *operands: np.ndarray) -> Problem:
        return copy_problem(operands[0].T, out=None, dtype=None, order="C")

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        return blocks[0].T


@dataclass(frozen=True)
class DotProducts(Case):
    """Of the rows or of the columns of two matrices."""

    operation = "elementwise"

    shape: Shape
    axis: int

    def __str__(self) -> str:
        return f"{title(self.shape, self.dtype)}, dot products along axis {self.axis}"

    @property
    def _subscripts(self) -> str:
        return f"ij,ij->{'ji'[self.axis]}"

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        return einsum(self._subscripts, *operands, out=out)

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        periods = tuple(length if axis == self.axis else PERIOD for axis, length in enumerate(self.shape))
        return [(self.shape, periods)] * 2

    def _validate(self, *operands: np.ndarray) -> Problem:
        a, b = operands
        return einsum_problem(out=None, subscripts=self._subscripts, search=None, dtype=None, a=a, b=b)

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        return np.asarray((blocks[0] * blocks[1]).sum(self.axis))


@dataclass(frozen=True)
class Formula(Case):
    """An elementwise function of a square matrix and a transposed one."""

    operation = "elementwise"

    side: int

    def __str__(self) -> str:
        return f"{title((self.side, self.side), self.dtype)}, a function with a transposed argument"

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        return apply(_formula, operands[0], operands[1].T, out=out)

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        return [((self.side, self.side), (PERIOD, PERIOD))] * 2

    def _validate(self, *operands: np.ndarray) -> Problem:
        trace, _, _ = traced("function", _formula, 2)
        arguments = dict(zip(argument_names(2), (operands[0], operands[1].T), strict=True))
        return apply_problem(out=None, function=trace, dtype=None, **arguments)

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        return _formula(blocks[0], blocks[1].T)


def _formula(x: Any, y: Any) -> Any:
    return np.sin(x) * y + np.sqrt(abs(y))
