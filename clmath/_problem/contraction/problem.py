"""einsum's and tensordot's arguments, reduced to a list of simpler problems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clmath._problem.base import Aliasing, Problem, Staging
from clmath._problem.contraction.order import Search, path_for
from clmath._problem.contraction.steps import StepWriter
from clmath._problem.contraction.subscripts import (
    Equation,
    Sublists,
    einsum_equation,
    parsed,
    tensordot_equation,
)
from clmath._problem.contraction.term import Term
from clmath._problem.gemm import GemmProblem
from clmath._problem.operand import check_cast, output_view, view_of
from clmath._problem.view import OUT, SCRATCH, View

MAX_OPERANDS = 64
_MAX_AXES = 64  # of the result, as in numpy
_BYTE = np.dtype(np.uint8)


@dataclass(frozen=True)
class Contraction(Problem):
    dtype: np.dtype
    operands: tuple[View, ...]
    steps: tuple[Problem, ...]  # only the last writes `out`. There are none where the sums are empty
    scratch_bytes: int  # of the steps' views in scratch, which staging moves to a place of its choice
    out: View

    @property
    def operation(self) -> str:
        return "contraction" if self.main_step is self else "gemm"

    @property
    def main_step(self) -> Problem:
        products = [step for step in self.steps if isinstance(step, GemmProblem)]
        return max(products, key=lambda step: step.out.size * step.k) if products else self

    @property
    def scalars(self) -> tuple[str, ...]:
        return "alpha", "beta"

    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        if not self.steps:
            staging.assign(None, staging.writable(self.out, self.out.dtype, overlaps=False))
        start = staging.temporary(View.dense(SCRATCH, _BYTE, [self.scratch_bytes]), _BYTE).shift

        def placed(view: View) -> View:
            return replace(view, shift=start + view.shift) if view.operand == SCRATCH else view

        for step in self.steps:
            reads_operands = any(view.operand not in (OUT, SCRATCH) for view in step.views)
            may_overlap = step.out.operand == OUT and reads_operands
            step.with_views(placed).stage(staging, aliasing if may_overlap else Aliasing.APART)

    def __str__(self) -> str:
        steps = "; ".join(map(str, self.steps))
        return f"contraction ({steps})" if steps else f"empty contraction in {self.dtype}"


def einsum_problem(
    *, out: Any, subscripts: str | Sublists, search: Search, dtype: np.dtype | None, **operands: Any
) -> Contraction:
    if not 1 <= len(operands) <= MAX_OPERANDS:
        raise ValueError(f"einsum takes 1 to {MAX_OPERANDS} operands, but got {len(operands)}")
    views = [view_of(name, operand) for name, operand in operands.items()]
    sublists = parsed(subscripts) if isinstance(subscripts, str) else subscripts
    return _contraction(einsum_equation(sublists, views), views, search, dtype, out)


def tensordot_problem(a: Any, b: Any, *, out: Any, axes: Any, dtype: np.dtype | None) -> Contraction:
    views = view_of("a", a), view_of("b", b)
    return _contraction(tensordot_equation(axes, *views), views, None, dtype, out)


def _contraction(
    equation: Equation, views: Sequence[View], search: Search, wanted: np.dtype | None, out: Any
) -> Contraction:
    if len(equation.output) > _MAX_AXES:
        raise ValueError(f"the result would have {len(equation.output)} axes; the most is {_MAX_AXES}")
    dtype = wanted or np.result_type(*{view.dtype for view in views})
    for view in views:
        check_cast(view.operand, view.dtype, dtype)
    result = output_view(out, dtype, tuple(equation.lengths[label] for label in equation.output))
    if wanted is None and np.can_cast(dtype, result.dtype):  # As in numpy, a wider `out` widens the sums.
        dtype = result.dtype
    terms, target = (
        _without_repeats([*map(Term.of, views, equation.inputs)]),
        Term.of(result, equation.output),
    )
    path = path_for(search, terms, target.labels)
    writer = StepWriter(dtype, equation.lengths)
    if all(equation.lengths.values()):
        writer.contract(terms, path, target)
    return Contraction(dtype, tuple(views), tuple(writer.steps), writer.scratch_bytes, result)


def _without_repeats(terms: list[Term]) -> list[Term]:
    """An axis of stride zero is like one of length 1, as long as another term moves along it."""
    moving = {label for term in terms for label in term.labels if term.stride(label)}
    return [term.without([label for label in moving if not term.stride(label)]) for term in terms]
