"""Cuts a Fourier filter into passes.

The middle pass takes its axes to the spectrum, through the response and back. The other axes are plain
transforms before and after it.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

from clmath._kernels.fft.passes import Pass, complex_points
from clmath._kernels.fft.plan.axis import Axis
from clmath._kernels.fft.plan.dft import dft_passes
from clmath._kernels.fft.plan.limits import Limits
from clmath._kernels.scratch import Scratch
from clmath._problem.dft import DftProblem, Kind
from clmath._problem.fused_dft import FusedFilter
from clmath._problem.lengths import prime_factors
from clmath._problem.view import UNSTORED, View

_LARGEST_SPLIT_PRIME = 7  # a work-item holds two butterflies of this size in a real line's middle stage
_WIDE_SECTORS = 4  # in a row of a tile of columns that runs as fast as rows do


class Middle(NamedTuple):
    axis: int
    factors: tuple[int, ...]  # two of them make it the middle of a four-step transform
    more_axes: tuple[int, ...] = ()


def filter_passes(problem: FusedFilter, limits: Limits, scratch: Scratch) -> list[Pass]:
    planner = _FilterPlanner(problem, limits)
    middle = min(planner.middles(), key=lambda each: len(planner.passes(each, Scratch())), default=None)
    with scratch.scope():
        return planner.passes(middle, scratch) if middle else planner.two_transforms(scratch)


class _FilterPlanner:
    def __init__(self, problem: FusedFilter, limits: Limits) -> None:
        self._forward, self._inverse, self._limits = problem.forward, problem.inverse, limits
        assert problem.forward.post
        self._response = problem.forward.post
        self._kept_shape = (problem.inverse.post.array if problem.inverse.post else problem.out).shape
        self._lengths = dict(zip(self._forward.axes, self._forward.lengths, strict=True))
        self._real_axis = None if self._forward.kind is Kind.COMPLEX else self._forward.axes[-1]
        self._axes = [axis for axis, n in self._lengths.items() if n > 1 or axis == self._real_axis]

    def middles(self) -> Iterator[Middle]:
        """All that are possible, the best first where they take equally many passes."""
        if self._axes == [self._real_axis]:
            yield from self._real_middle(self._axes[0])
            return
        limits, strides = self._limits, self._response.values.strides
        axes = sorted(set(self._axes) - {self._real_axis}, key=lambda axis: strides[axis])
        axes = [axis for axis in axes if limits.padded_length(self._lengths[axis]) == self._lengths[axis]]
        # Tiles of columns are slow if they are narrow, or start within sectors. Then columns are the middle,
        # and take one pass rather than two.
        widest = _WIDE_SECTORS * max((self._lengths[axis] for axis in axes[1:]), default=0)
        cuts_sectors = any(strides[axis] % limits.sector_points for axis in axes[1:])
        if cuts_sectors or not limits.fits(widest, is_filtered=True, has_columns=True):
            axes.reverse()
        for axis in axes:
            length = self._lengths[axis]
            if not self._fits(axis):
                factors = limits.four_step_factors(length, Kind.COMPLEX, is_filtered=True)
                yield from [Middle(axis, factors)] if len(factors) == 2 else []
                continue
            outer = [each for each in axes if strides[each] > strides[axis] and self._is_whole(each)]
            more = sorted(outer, key=lambda each: strides[each])
            while more and not self._fits(axis, *more):
                more.pop()
            yield Middle(axis, (length,), tuple(more))

    def _real_middle(self, axis: int) -> Iterator[Middle]:
        """Only a packed line has one, since its split stage holds each entry together with its mirror."""
        length = self._lengths[axis]
        points = complex_points(length, Kind.FROM_REAL)
        is_direct = self._limits.padded_length(length, Kind.FROM_REAL) == points
        has_small_radix = points > 1 and min(prime_factors(points)) <= _LARGEST_SPLIT_PRIME
        # Reals are half as wide as complex points, so a tile takes twice as many columns.
        is_row = self._is_row(axis)
        fits = self._limits.fits(points if is_row else length, is_filtered=True, has_columns=not is_row)
        if points < length and is_direct and has_small_radix and fits:
            yield Middle(axis, (length,))

    def _is_whole(self, axis: int) -> bool:
        return self._forward.x.shape[axis] == self._lengths[axis]

    def _is_row(self, axis: int) -> bool:
        views = self._forward.x, self._response.values, self._inverse.out
        return all(
            abs(view.strides[axis]) <= abs(stride)
            for view in views
            for length, stride in zip(view.shape, view.strides, strict=True)
            if length > 1 and stride
        )

    def _fits(self, axis: int, *more: int) -> bool:
        points = prod(self._lengths[each] for each in (axis, *more))
        return self._limits.fits(points, is_filtered=True, has_columns=not self._is_row(axis))

    def passes(self, middle: Middle, scratch: Scratch) -> list[Pass]:
        forward, inverse, index = self._forward, self._inverse, middle.axis
        others = tuple(axis for axis in self._axes if axis not in (index, *middle.more_axes))
        needs_memory = others or len(middle.factors) > 1
        work = self._spectrum(scratch) if needs_memory else self._response.values
        out = inverse.out.part(index, 0, self._kept_shape[index])
        kind = Kind.FROM_REAL if index == self._real_axis else Kind.COMPLEX
        axis = Axis(forward.x, out, index, self._lengths[index], kind, forward.dtype, self._limits)
        if not others:
            axis = replace(axis, pre=forward.pre, post=inverse.post)
            *first, last = axis.filtered(middle.factors, work, self._response, middle.more_axes)
            return [*first, replace(last, scale=inverse.scale)]

        def along_others(problem: DftProblem) -> list[Pass]:
            lengths = tuple(self._lengths[axis] for axis in others)
            return dft_passes(replace(problem, axes=others, lengths=lengths), self._limits, scratch)

        source, target = (work.part(index, 0, view.shape[index]) for view in (forward.x, out))
        axis = replace(axis, source=source, target=target)
        return [
            *along_others(replace(forward, out=source, post=None)),
            *axis.filtered(middle.factors, work, self._response, middle.more_axes),
            *along_others(replace(inverse, x=target, out=out)),
        ]

    def two_transforms(self, scratch: Scratch) -> list[Pass]:
        spectrum = self._response.array
        if spectrum.operand == UNSTORED:
            spectrum = scratch.like(spectrum, spectrum.dtype)
        forward = replace(
            self._forward, out=spectrum, post=replace(self._response, array=spectrum, values=spectrum)
        )
        steps = forward, replace(self._inverse, x=spectrum)
        return [each for step in steps for each in dft_passes(step, self._limits, scratch)]

    def _spectrum(self, scratch: Scratch) -> View:
        spectrum = self._response.array
        if spectrum.operand != UNSTORED:
            return spectrum
        if (axis := self._real_axis) is None:
            return scratch.like(spectrum, spectrum.dtype)
        row = spectrum.shape[axis]
        return scratch.like(spectrum.part(axis, 0, self._limits.aligned_row(row)), spectrum.dtype).part(
            axis, 0, row
        )
