"""A transform, an elementwise function of the spectrum, and the inverse transform."""

from dataclasses import dataclass, replace
from typing import Any

from clmath._problem.base import Aliasing, Staging
from clmath._problem.dft import DftProblem, Kind, Transform
from clmath._problem.functions.function import Function, function_of
from clmath._problem.functions.trace import Trace
from clmath._problem.fused_dft import FusedFilter, fused_dft, with_readable_inputs
from clmath._problem.mapped_dft import MappedProblem, after, function_on, room, stage_transform
from clmath._problem.operand import output_view, view_of
from clmath._problem.view import UNSTORED, View


@dataclass(frozen=True)
class FourierFilter(MappedProblem):
    forward: Transform
    response: Function
    inverse: Transform

    @property
    def main_step(self) -> DftProblem:
        return self.forward.problem(after(self.pre, self.x))

    def try_fused(self, staging: Staging, x: View, out: View) -> bool:
        def by_way_of(spectrum: View) -> list[DftProblem]:
            forward = fused_dft(self.forward, x, self.pre, self.response, spectrum)
            inverse = fused_dft(self.inverse, spectrum, None, self.post, out)
            return [step for step in (forward, inverse) if step and staging.can_fuse(step)]

        spectrum = after(self.response, self.main_step.out)
        steps = by_way_of(out) if out.has_layout_of(spectrum) else []
        is_in_out = len(steps) == 2
        steps = steps if is_in_out else by_way_of(replace(spectrum, operand=UNSTORED))
        if len(steps) < 2:
            return False
        if spectrum.dtype == self.dtype and staging.can_fuse(whole := FusedFilter(*steps)):
            whole.stage(staging, Aliasing.APART)
            return True
        for step in steps if is_in_out else by_way_of(staging.temporary(spectrum, spectrum.dtype)):
            staging.compute(with_readable_inputs(staging, step))
        return True

    def stage_middle(self, staging: Staging, value: View, out: View) -> View:
        spectrum = stage_transform(staging, self.forward, value, out)
        filtered = room(staging, spectrum, self.response.dtype, spectrum)
        staging.apply(self.response, [spectrum], filtered)
        # A padded complex signal stays where its spectrum was, and is cropped from there.
        spare = filtered if self.inverse.kind is Kind.COMPLEX and filtered.shape != out.shape else out
        return _cropped(stage_transform(staging, self.inverse, filtered, spare), self.x.shape)

    def __str__(self) -> str:
        return f"Fourier filter over {' x '.join(map(str, self.inverse.s or ()))} points in {self.dtype}"


def _cropped(view: View, shape: tuple[int, ...]) -> View:
    return view.with_axes(
        (min(length, most), step) for (length, step), most in zip(view.axes(), shape, strict=True)
    )


def fourier_filter_problem(
    x: Any,
    *,
    out: Any,
    axes: tuple[int, ...] | None,
    s: tuple[int, ...] | None,
    pre: Trace | None,
    response: Trace,
    post: Trace | None,
    **captured: Any,
) -> FourierFilter:
    source = view_of("x", x)
    first = function_on(source, pre, captured)
    signal = after(first, source)
    is_real = signal.dtype.kind != "c"
    forward = Transform(axes, s, Kind.FROM_REAL if is_real else Kind.COMPLEX, inverse=False)
    spectrum = forward.problem(signal)
    if not spectrum.axes:
        raise ValueError("axes is empty; give at least one, or None for all")
    middle = function_of(response, captured, [spectrum.out.dtype], spectrum.out.shape)
    inverse = Transform(
        spectrum.axes, spectrum.lengths, Kind.TO_REAL if is_real else Kind.COMPLEX, inverse=True
    )
    restored = _cropped(inverse.problem(after(middle, spectrum.out)).out, source.shape)
    last = function_on(restored, post, captured)
    result = output_view(out, (last or restored).dtype, restored.shape, like=source)
    return FourierFilter(spectrum.dtype, source, first, last, result, forward, middle, inverse)
