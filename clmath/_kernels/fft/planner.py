"""Cuts a transform into passes, for any device and precision."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod

from clmath._kernels.call import Scratch, ceil_div
from clmath._kernels.fft.axis import Axis
from clmath._kernels.fft.lengths import bluestein_length
from clmath._kernels.fft.limits import Limits
from clmath._kernels.fft.passes import Pass
from clmath._problem.dft import DftProblem, Kind
from clmath._problem.view import View

# A shorter line is done before a second launch would start.
_WORTH_SPLITTING = 4096


class Planner:
    """`free` is always the first byte of scratch that is not in use. Parts of a job take turns there."""

    def __init__(self, problem: DftProblem, limits: Limits, scratch: Scratch) -> None:
        self._problem = problem
        self._limits = limits
        self._scratch = scratch

    def passes(self) -> list[Pass]:
        problem, free = self._problem, self._scratch.nbytes
        if problem.kind is not Kind.TO_REAL or len(problem.axes) == 1:
            return self._all_axes(problem.x, problem.out, problem.out, free)
        # The complex axes come first. Their result is larger than `out`, and must not replace `x`.
        halved = problem.axes[-1]
        spectrum = problem.out.part(halved, 0, problem.x.shape[halved])
        batch = set(range(len(spectrum.shape))) - set(problem.axes)
        passes = []
        for x, out, part in self._cut(
            [problem.x, problem.out, spectrum], batch, self._limits.scratch_bytes // 2
        ):
            work, end = self._work_like(part, free)
            passes += self._all_axes(x, work, out, end)
        return passes

    def _all_axes(self, x: View, work: View, out: View, free: int) -> list[Pass]:
        """The first axis goes from `x` to `work`, and the others stay there; a real result goes to `out`."""
        problem = self._problem
        lengths = dict(zip(problem.axes, problem.lengths, strict=True))
        halved = [] if problem.kind is Kind.COMPLEX else [problem.axes[-1]]
        order = sorted(set(problem.axes) - set(halved), key=lambda index: (abs(x.strides[index]), index))
        # An axis of length 1 needs no pass, unless nothing else would move the data.
        order = [index for index in order if lengths[index] > 1] or ([] if halved else order[:1])
        order = halved + order if problem.kind is Kind.FROM_REAL else order + halved

        passes: list[Pass] = []
        source = x
        while order:
            index = order.pop(0)
            kind = problem.kind if index in halved else Kind.COMPLEX
            target = out if kind is Kind.TO_REAL else work
            for other in order:  # Padding is not written before its own axis is transformed.
                target = target.part(other, 0, source.shape[other])
            axis = Axis(
                source, target, index, lengths[index], kind, problem.sign > 0, problem.dtype, self._limits
            )
            block = self._block(axis, [(other, lengths[other]) for other in order if other not in halved])
            order = order[len(block) :]
            for *first, last in [[axis.block(block)]] if block else self._parts(axis, free):
                passes += [*first, last if order else replace(last, scale=problem.scale)]
            source = target
        return passes

    def _block(self, axis: Axis, later: Sequence[tuple[int, int]]) -> list[int]:
        """The leading ones of the `later` axes, given with their lengths, that fit in `axis`'s pass."""
        limits = self._limits
        block: list[int] = []
        if axis.kind is not Kind.COMPLEX or limits.core(axis.length) != axis.length:
            return block
        for index, length in later:
            if not axis.source.shape[index] == length == limits.core(length):
                break
            joined = axis.block([*block, index])
            if joined.tile_points > limits.block_points or not limits.fits(
                joined.tile_points, False, joined.has_columns
            ):
                break
            block.append(index)
        return block

    def _parts(self, axis: Axis, free: int) -> list[list[Pass]]:
        """The axis's passes, for each part of its lines."""
        limits, single = self._limits, axis.single()
        is_starved = single.line_count < limits.least_lines and axis.length > _WORTH_SPLITTING
        if limits.fits(single.core, single.is_bluestein, single.has_columns) and not is_starved:
            return [[single]]

        if split := limits.split(axis.length, axis.kind):
            build = Axis.chain
            work_length = (split[0] if axis.kind is Kind.COMPLEX else split[0] // 2 + 1) * prod(split[1:])
        else:
            build = Axis.bluestein
            work_length = bluestein_length(axis.length)
            split = limits.split(work_length, Kind.COMPLEX, is_filtered=True)
        is_in_place = (axis.source.slot, axis.source.shift) == (axis.target.slot, axis.target.shift)
        needs_scratch = is_in_place or axis.kind is not Kind.COMPLEX or work_length != axis.length

        whole = axis.target.part(axis.index, 0, work_length)
        # Parts small enough for the cache are cut only where that leaves memory bursts whole.
        outer = whole.outermost_first[: whole.outermost_first.index(axis.index)]
        return [
            build(
                replace(axis, source=source, target=target),
                split,
                self._work_like(part, free)[0] if needs_scratch else target,
            )
            for cached in self._cut([axis.source, axis.target, whole], outer, limits.cached_bytes)
            for source, target, part in self._cut(cached, axis.others, limits.scratch_bytes)
        ]

    def _work_like(self, view: View, free: int) -> tuple[View, int]:
        """Scratch of this shape, and what is free after it."""
        part = Scratch(free)
        work = part.like(view, self._problem.dtype)
        self._scratch.nbytes = max(self._scratch.nbytes, part.nbytes)
        return work, part.nbytes

    def _cut(self, views: list[View], axes: Collection[int], nbytes: int) -> list[list[View]]:
        """`views` in parts along `axes`, outermost first, so that scratch like the last takes `nbytes`."""
        measured, most = views[-1], nbytes // self._problem.dtype.itemsize
        axes = [axis for axis in measured.outermost_first if axis in axes and measured.shape[axis] > 1]
        if measured.size <= most or not axes:
            return [views]
        length = measured.shape[axes[0]]
        each = ceil_div(length, ceil_div(length, max(most // (measured.size // length), 1)))
        parts = (
            [view.part(axes[0], start, min(each, length - start)) for view in views]
            for start in range(0, length, each)
        )
        return [smaller for part in parts for smaller in self._cut(part, axes[1:], nbytes)]
