"""Cuts a transform into passes, for any device and precision."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod

from clmath._kernels.call import Scratch, ceil_div, round_up
from clmath._kernels.fft.axis import Axis
from clmath._kernels.fft.lengths import bluestein_length
from clmath._kernels.fft.limits import Limits
from clmath._kernels.fft.passes import Pass
from clmath._problem.dft import DftProblem, Kind
from clmath._problem.view import View

# A shorter line is done before a second launch would start.
_WORTH_SPLITTING = 4096
_SECTOR_POINTS = 4


class Planner:
    """`free` is always the first byte of scratch that is not in use. Parts of a job take turns there."""

    def __init__(self, problem: DftProblem, limits: Limits, scratch: Scratch) -> None:
        self._problem = problem
        self._lengths = dict(zip(problem.axes, problem.lengths, strict=True))
        self._limits = limits
        self._scratch = scratch

    def passes(self) -> list[Pass]:
        problem, free = self._problem, self._scratch.nbytes
        x, out, halved = problem.x, problem.out, problem.axes[-1]
        # An axis of length 1 needs no pass, unless nothing else would move the data.
        order = [index for index in problem.axes if self._lengths[index] > 1] or [halved]
        order.sort(key=lambda index: abs(x.strides[index]))
        if problem.kind is Kind.COMPLEX:
            return self._axes(x, out, order, Kind.COMPLEX, free, problem.scale)
        order = [index for index in order if index != halved]
        if problem.kind is Kind.FROM_REAL:
            return self._axes(x, out, [halved, *order], Kind.FROM_REAL, free, problem.scale)

        last = [halved, *self._block(self._axis(x, out, halved, Kind.TO_REAL), order)]
        first = [index for index in order if index not in last]
        if not first:
            return self._axes(x, out, last, Kind.TO_REAL, free, problem.scale)
        # The spectrum that the first axes leave is larger than `out`, and must not replace `x`.
        # Long rows are padded, since columns are written much faster when they fill whole sectors.
        row = x.shape[halved]
        spectrum = out.part(halved, 0, round_up(row, _SECTOR_POINTS) if row > 16 * _SECTOR_POINTS else row)
        batch = [index for index in range(len(out.shape)) if index not in first + last]
        passes = []
        for source, target, part in self._cut([x, out, spectrum], batch, self._limits.scratch_bytes // 2):
            work, end = self._work_like(part, free)
            work = work.part(halved, 0, row)
            passes += self._axes(source, work, first, Kind.COMPLEX, end, 1.0)
            if len(last) > 1:
                passes.append(
                    replace(
                        self._axis(work, target, halved, Kind.TO_REAL).block(last[1:]), scale=problem.scale
                    )
                )
            else:
                passes += self._axes(work, target, last, Kind.TO_REAL, end, problem.scale)
        return passes

    def _axis(self, source: View, target: View, index: int, kind: Kind) -> Axis:
        problem = self._problem
        return Axis(
            source, target, index, self._lengths[index], kind, problem.sign > 0, problem.dtype, self._limits
        )

    def _axes(
        self, source: View, out: View, order: list[int], kind: Kind, free: int, scale: float
    ) -> list[Pass]:
        """The first axis, which is of this `kind`, goes from `source` to `out`. The others stay there."""
        passes: list[Pass] = []
        while order:
            index, *order = order
            target = out
            for other in order:  # Padding is not written before its own axis is transformed.
                target = target.part(other, 0, source.shape[other])
            axis = self._axis(source, target, index, kind)
            block = self._block(axis, order)
            order = order[len(block) :]
            for *first, last in [[axis.block(block)]] if block else self._parts(axis, free):
                passes += [*first, last if order else replace(last, scale=scale)]
            source, kind = target, Kind.COMPLEX
        return passes

    def _block(self, axis: Axis, later: Sequence[int]) -> list[int]:
        """The leading ones of the `later` axes that fit in one pass with `axis`."""
        limits = self._limits
        block: list[int] = []
        for index in later:
            length, joined = self._lengths[index], axis.block([*block, index])
            is_plain = not joined.is_bluestein and axis.source.shape[index] == length == limits.core(length)
            most = min(limits.block_points, limits.column_points if joined.has_columns else limits.row_points)
            if not is_plain or joined.tile_points > most:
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
