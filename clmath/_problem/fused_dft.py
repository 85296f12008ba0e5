"""Transforms with functions inside: `pre` in the first load, `post` in the last store, and a response."""

from dataclasses import dataclass, replace

import numpy as np

from clmath._problem.base import Aliasing, Problem, Staging
from clmath._problem.dft import Cosine, DftProblem, FusedFunction, Transform
from clmath._problem.functions.function import Function
from clmath._problem.operand import real_type
from clmath._problem.view import UNSTORED, View


def fused_dft(
    transform: Transform,
    x: View,
    pre: Function | None,
    post: Function | None,
    out: View,
    centered: bool = False,
) -> DftProblem | None:
    """out = post(transform(pre(x))), cropped to the shape of `out` before `post`; or None if it cannot be.

    `out` is `x` itself or apart from it, and is apart from all that the functions capture.
    """
    order = (out if x.without_repeats() != x else x).outermost_first
    plain = transform.problem(View.dense_in_order(UNSTORED, (pre or x).dtype, x.shape, order))
    # Cosine transforms take the two parts of a complex value separately.
    takes_parts = isinstance(plain.kind, Cosine) and plain.result_type.kind == "c"
    if not (x.size and plain.axes) or takes_parts:
        return None
    shape = plain.out.shape if centered else x.shape
    if centered:
        x = centre_of(x, shape)
        pre = pre and pre.with_captured(lambda view: centre_of(view, shape))

    # The passes before the last one store in `out` too, if it has their layout and no roll moves entries.
    spectrum = View.dense_in_order(UNSTORED, plain.result_type, plain.out.shape, out.outermost_first)
    if out.has_layout_of(spectrum) and not centered:
        spectrum = out
    signal = x
    if pre or centered:
        dtype = plain.dtype if (pre or x).dtype.kind == "c" else real_type(plain.dtype)
        signal = View.dense_in_order(UNSTORED, dtype, shape, order)
    if x == out:
        if spectrum != out or not signal.has_layout_of(out):
            return None
        signal = out

    def fused(
        function: Function | None, given: np.dtype, array: View, values: View, to: View
    ) -> FusedFunction:
        rolls = tuple(n // 2 if centered and axis in plain.axes else 0 for axis, n in enumerate(array.shape))
        return FusedFunction((function or Function.identity(given)).returning(to.dtype), array, values, rolls)

    first = fused(pre, x.dtype, x, signal, signal) if pre or centered else None
    is_stored_as_it_is = (out.shape, out.dtype) == (spectrum.shape, spectrum.dtype) and not (post or centered)
    last = None if is_stored_as_it_is else fused(post, spectrum.dtype, out, spectrum, out)
    return replace(transform.problem(signal), out=spectrum if last else out, pre=first, post=last)


def centre_of(view: View, shape: tuple[int, ...]) -> View:
    """Cropped to at most this shape, so that its centre stays the centre."""
    for axis, (length, most) in enumerate(zip(view.shape, shape, strict=True)):
        if length > most:
            view = view.part(axis, length // 2 - most // 2, most)
    return view


def with_readable_inputs(staging: Staging, problem: DftProblem) -> DftProblem:
    def readable(view: View) -> View:
        return staging.readable(view, view.dtype)

    def with_captured(fused: FusedFunction) -> FusedFunction:
        return replace(fused, function=fused.function.with_captured(readable))

    if problem.pre:
        problem = replace(problem, pre=replace(with_captured(problem.pre), array=readable(problem.pre.array)))
    elif problem.x != problem.out:
        problem = replace(problem, x=readable(problem.x))
    return replace(problem, post=problem.post and with_captured(problem.post))


@dataclass(frozen=True)
class FusedFilter(Problem):
    """A transform whose `post` is a response, and the inverse of the result. Both compute in one type.

    The spectrum between them is `out` or unstored, so the backend need not form it in memory.
    """

    forward: DftProblem
    inverse: DftProblem

    @property
    def dtype(self) -> np.dtype:
        return self.forward.dtype

    @property
    def out(self) -> View:
        return self.inverse.out

    @property
    def main_step(self) -> DftProblem:
        return self.forward

    @property
    def functions(self) -> list[FusedFunction]:
        return self.forward.functions + self.inverse.functions

    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        steps = (with_readable_inputs(staging, step) for step in (self.forward, self.inverse))
        staging.compute(FusedFilter(*steps))
