"""A transform between elementwise functions, perhaps with its zero frequency in the centre."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clmath._problem.base import Aliasing, Problem, Staging
from clmath._problem.dft import DftProblem, Kind, Transform
from clmath._problem.functions.function import Function, function_of
from clmath._problem.functions.trace import Trace
from clmath._problem.fused_dft import centre_of, fused_dft, with_readable_inputs
from clmath._problem.operand import output_view, view_of
from clmath._problem.view import SCRATCH, View


@dataclass(frozen=True)
class MappedProblem(Problem):
    """out = post(middle(pre(x))). A subclass stages the middle."""

    dtype: np.dtype
    x: View
    pre: Function | None
    post: Function | None
    out: View

    @property
    def replaceable(self) -> Sequence[View]:
        return [self.x]

    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        # Only `post` reads an operand after the first step.
        is_read_late = aliasing is Aliasing.OVERLAPPING and bool(self.post and self.post.captured)
        overlaps = is_read_late or (aliasing is Aliasing.OVERLAPPING and not self.pre)
        out = staging.writable(self.out, self.out.dtype, overlaps)
        value = out if aliasing is Aliasing.IN_PLACE and out == self.out else self.x
        if aliasing is not Aliasing.OVERLAPPING and self.try_fused(staging, value, out):
            return
        if self.pre:
            # Unless an input is in the way, `out` holds the values between the steps too.
            spare = out if overlaps or aliasing is not Aliasing.OVERLAPPING else None
            value, given = room(staging, value, self.pre.dtype, spare), value
            staging.apply(self.pre, [given], value)
        value = self.stage_middle(staging, value, out)
        if self.post:
            staging.apply(self.post.returning(out.dtype), [value], out)
        elif value != out:
            staging.assign(value, out)

    def try_fused(self, staging: Staging, x: View, out: View) -> bool:
        """Stages it with the functions inside the transforms, if the backend can. `x` may be `out`."""
        raise NotImplementedError

    def stage_middle(self, staging: Staging, value: View, out: View) -> View:
        """Returns where the result is, which is best `out`. `value` may be that view too."""
        raise NotImplementedError


def room(staging: Staging, like: View, dtype: np.dtype, spare: View | None) -> View:
    """For an array of this shape and type: `spare` if it is such, or else scratch."""
    fits = spare and (spare.shape, spare.dtype) == (like.shape, dtype)
    return spare if spare and fits else staging.temporary(like, dtype)


def stage_transform(staging: Staging, transform: Transform, value: View, spare: View | None) -> View:
    """Returns where the result is."""
    problem = transform.problem(value)
    target = room(staging, problem.out, problem.out.dtype, spare)
    replace(problem, out=target).stage(staging, Aliasing.IN_PLACE if value == target else Aliasing.APART)
    return target


@dataclass(frozen=True)
class MappedDft(MappedProblem):
    transform: Transform
    centered: bool

    @property
    def main_step(self) -> DftProblem:
        return self.transform.problem(after(self.pre, self.x))

    def try_fused(self, staging: Staging, x: View, out: View) -> bool:
        fused = fused_dft(self.transform, x, self.pre, self.post, out, self.centered)
        if not (fused and staging.can_fuse(fused)):
            return False
        staging.compute(with_readable_inputs(staging, fused))
        return True

    def stage_middle(self, staging: Staging, value: View, out: View) -> View:
        if not self.centered:
            return stage_transform(staging, self.transform, value, out)
        plain = self.transform.problem(value)
        value = centre_of(value, plain.out.shape)
        # These take the centre to index 0.
        rolls = {axis: -(value.shape[axis] // 2) % plain.out.shape[axis] for axis in plain.axes}
        shifted = staging.temporary(plain.out, plain.dtype if value.dtype.kind == "c" else value.dtype)
        staging.assign(staging.readable(value, value.dtype) if value.size else None, shifted, rolls=rolls)
        spectrum = stage_transform(staging, self.transform, shifted, shifted)
        target = room(staging, spectrum, spectrum.dtype, out)
        staging.assign(spectrum, target, rolls={axis: spectrum.shape[axis] // 2 for axis in plain.axes})
        return target

    def __str__(self) -> str:
        return str(self.main_step)


def after(function: Function | None, view: View) -> View:
    """A description of what the function makes of the view, for validating the next step."""
    if function is None:
        return view
    return View.dense_in_order(SCRATCH, function.dtype, view.shape, view.outermost_first)


def function_on(view: View, trace: Trace | None, operands: Mapping[str, Any]) -> Function | None:
    return trace and function_of(trace, operands, [view.dtype], view.shape)


def mapped_dft_problem(
    x: Any,
    *,
    out: Any,
    transform: Transform,
    centered: bool,
    pre: Trace | None,
    post: Trace | None,
    **captured: Any,
) -> MappedDft:
    source = view_of("x", x)
    return mapped_dft(source, function_on(source, pre, captured), transform, centered, post, captured, out)


def mapped_dft(
    source: View,
    pre: Function | None,
    transform: Transform,
    centered: bool,
    post: Trace | None,
    captured: Mapping[str, Any],
    out: Any,
) -> MappedDft:
    if centered and transform.kind is not Kind.COMPLEX:
        raise ValueError("centered is for complex transforms, since only their spectrum has a centre")
    plain = transform.problem(after(pre, source), out_shape=getattr(out, "shape", ()))
    last = function_on(plain.out, post, captured)
    result = output_view(out, (last or plain.out).dtype, plain.out.shape, like=source)
    settled = transform._replace(axes=plain.axes, s=plain.lengths)
    return MappedDft(plain.dtype, source, pre, last, result, settled, centered)
