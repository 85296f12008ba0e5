"""Builds the passes that transform one axis, by each of the algorithms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from clmath._kernels.call import Table
from clmath._kernels.fft.chirp import filter_table
from clmath._kernels.fft.passes import (
    Dim,
    IndexMap,
    Pass,
    Side,
    complex_points,
    inputs_and_outputs,
    points_in_a_pass,
)
from clmath._kernels.fft.plan.limits import Limits
from clmath._kernels.fft.plan.parts import Part
from clmath._problem.dft import FusedFunction, Kind
from clmath._problem.lengths import largest_prime
from clmath._problem.view import View, merged_axes


class MirroredAxis(NamedTuple):
    """A transformed axis of real data. `Dim` explains the weight."""

    axis: int
    length: int
    weight: int
    start: int = 0  # the index at which the views begin


@dataclass(frozen=True)
class Axis:
    """Along the other axes, `source` and `target` have the same lengths."""

    source: View
    target: View
    index: int
    length: int
    kind: Kind
    dtype: np.dtype
    limits: Limits
    is_inverse: bool = False
    index_maps: tuple[IndexMap | None, IndexMap | None] = (None, None)  # of the source and of the target
    pre: FusedFunction | None = None  # for its first pass's load
    post: FusedFunction | None = None
    # If its last pass is to store each entry's mirror too: all the transformed axes, this one included.
    mirrored: tuple[MirroredAxis, ...] = ()

    @property
    def others(self) -> list[int]:
        return [index for index in range(len(self.target.shape)) if index != self.index]

    @property
    def chirped_points(self) -> tuple[int, int]:
        """The inputs and outputs of `bluestein_four_step`, which completes a half spectrum as it loads."""
        return inputs_and_outputs(self.length, Kind.COMPLEX if self.kind is Kind.TO_REAL else self.kind)

    def within(self, part: Part) -> "Axis":
        mirrored = tuple(each._replace(start=each.start + part.start(each.axis)) for each in self.mirrored)
        return replace(self, source=part.of(self.source), target=part.of(self.target), mirrored=mirrored)

    def in_one_pass(self, more: Sequence[int] = ()) -> Pass:
        """Whether or not that fits. It also transforms the axes `more`, which are whole and complex."""
        (whole,) = self._decimated((self.length,), self.target)
        if more:
            batch = [index for index in self.others if index not in more]
            more_axes = tuple(self._dim_along(whole, index) for index in more)
            dims = dims_along(self.source, self.target, batch)
            whole = replace(whole, axes=(self.index, *more), dims=dims, more_axes=more_axes)
        return self._storing_mirrors(whole)

    def by_rader(self) -> Pass:
        points = complex_points(self.length, self.kind)
        return replace(
            self.in_one_pass(), padded_length=points, filter_spectrum=None, rader_prime=largest_prime(points)
        )

    def four_step(self, factors: tuple[int, ...], work: View) -> list[Pass]:
        *first, last = self._decimated(factors, work)
        return [*first, self._storing_mirrors(last)]

    def bluestein_four_step(self, factors: tuple[int, ...], work: View) -> list[Pass]:
        """The axis as a convolution of length prod(factors)."""

        def chirped(is_target: bool, hermitian_kind: Kind) -> Side:
            side, length = self._side(is_target, self.length), self.length
            hermitian = length if self.kind is hermitian_kind else 0
            return replace(side, limit=side.limit or length, hermitian_length=hermitian, chirp_length=length)

        spectrum = filter_table(*self.chirped_points, factors, self.dtype)
        source, target = chirped(False, Kind.TO_REAL), chirped(True, Kind.FROM_REAL)
        *first, last = replace(self, target=work).convolution(factors, source, target, spectrum)
        return [*first, self._storing_mirrors(last)]

    def digit_reversed(self, factors: tuple[int, ...], side: Side) -> list[Pass]:
        """From `side` to the target, where each pass leaves its lines in place rather than in order."""
        in_place = Side(self.target, self.index)
        *passes, last = self._in_frequency(factors, False, side, self.target, in_place)
        dims = tuple(dim._replace(target_position=dim.source_position) for dim in last.dims)
        return [*passes, replace(last, target=in_place, dims=dims)]

    def convolution(
        self, factors: tuple[int, ...], source: Side, target: Side, filter_spectrum: Table | View
    ) -> list[Pass]:
        """Leaves the conjugate of the cyclic convolution. The filter's spectrum is digit-reversed.

        The axis's own target is the working space.
        """
        *inward, arriving = self.digit_reversed(factors, source)
        *outward, leaving = self.digit_reversed(factors, target)
        middle = replace(arriving, target=leaving.source, filter_spectrum=filter_spectrum)
        dims = [
            dim._replace(filter_spectrum=dim.source_position * middle.filter_stride)
            for dim in middle.dims
            if dim.source_position
        ]
        filter_view = filter_spectrum if isinstance(filter_spectrum, View) else None
        dims += dims_along(middle.source.view, middle.target.view, self.others, filter_view)
        return [*inward, replace(middle, dims=tuple(dims)), *backwards(outward)]

    def filtered(
        self, factors: tuple[int, ...], work: View, response: FusedFunction, more: Sequence[int] = ()
    ) -> list[Pass]:
        """To the spectrum, through `response` and back, unscaled. One pass may take the axes `more` too."""
        source, target = self._side(False, self.length), self._side(True, self.length)
        target, spectrum = replace(target, conjugate=self.kind is Kind.COMPLEX), response.values
        passes = replace(self, target=work).convolution(factors, source, target, spectrum)
        middle, earlier = passes[len(factors) - 1], factors[:-1]
        views = middle.source.view, middle.target.view
        # Unlike a convolution's filter, the response is in natural order.
        digits = [
            dim._replace(filter_spectrum=prod(factors[:i]) * middle.filter_stride)
            for i, dim in enumerate(middle.dims[: len(earlier)])
        ]
        passes[len(earlier)] = replace(
            middle,
            axes=(self.index, *more),
            kind=self.kind,
            padded_length=complex_points(middle.length, self.kind),
            dims=(*digits, *dims_along(*views, [i for i in self.others if i not in more], spectrum)),
            more_axes=tuple(dim for index in more for dim in dims_along(*views, [index], spectrum)),
            response=response,
            response_step=prod(earlier),
        )
        return passes

    def _side(self, is_target: bool, positions: int) -> Side:
        view, index_map = (self.source, self.target)[is_target], self.index_maps[is_target]
        function = self.post if is_target else self.pre
        if index_map:
            return Side(view, self.index, function=function, index_map=index_map)
        conjugate = self.is_inverse and view.dtype.kind == "c"
        return replace(Side.along(view, self.index, positions), conjugate=conjugate, function=function)

    def _decimated(self, factors: tuple[int, ...], work: View) -> list[Pass]:
        """One pass for each factor, from the source to the target."""
        is_real = self.kind is not Kind.COMPLEX
        # Run backwards, all passes but the first stay in place, so `work` may be a complex target itself.
        is_backwards = self.kind is not Kind.FROM_REAL
        signal = self._side(is_backwards, self.length)
        spectrum = self._side(not is_backwards, self.length // 2 + 1 if is_real else self.length)
        if is_real and len(factors) > 1:
            spectrum = replace(spectrum, hermitian_length=self.length, pruned_factor=factors[0])
        passes = self._in_frequency(factors, is_real, signal, work, spectrum)
        return backwards(passes) if is_backwards else passes

    def _in_frequency(
        self, factors: Sequence[int], is_real: bool, signal: Side, work: View, spectrum: Side
    ) -> list[Pass]:
        """Decimation in frequency across passes: all but the last leave their lines where they were.

        A real signal is Hermitian-pruned: only half of the first pass's outputs go on to the later ones.
        """
        passes = []
        source, rest, weight = signal, prod(factors), 1
        # For each earlier factor: its outputs, and how many positions apart they lie now and in the spectrum.
        done: list[tuple[int, int, int]] = []
        for length in factors:
            kind = Kind.FROM_REAL if is_real and not done else Kind.COMPLEX
            twiddle_order, rest = rest, rest // length
            if rest == 1:
                target = replace(spectrum, position_step=weight)
                dims = [Dim(count, source_position=now, target_position=last) for count, now, last in done]
            else:
                target = Side(work, self.index, position_step=rest, twiddle_order=twiddle_order)
                dims = [Dim(count, source_position=now, target_position=now) for count, now, _ in done]
                dims.append(Dim(rest, source_position=1, target_position=1, twiddle_index=1))
            dims += dims_along(source.view, target.view, self.others)
            padded_length, chirp_spectrum = self._padded(length, kind if kind is Kind.COMPLEX else self.kind)
            passes.append(
                Pass(
                    dtype=self.dtype,
                    axes=(self.index,),
                    length=length,
                    kind=kind,
                    padded_length=padded_length,
                    source=replace(source, position_step=rest),
                    target=target,
                    dims=tuple(dims),
                    filter_spectrum=chirp_spectrum,
                )
            )
            done.append((length if kind is Kind.COMPLEX else length // 2 + 1, rest, weight))
            source, weight = replace(target, twiddle_order=0), weight * length
        return passes

    def _padded(self, length: int, kind: Kind) -> tuple[int, Table | None]:
        """The length of the FFT that a pass runs, and its filter if that is Bluestein's convolution."""
        padded_length = self.limits.padded_length(length, kind)
        if padded_length == complex_points(length, kind):
            return padded_length, None
        return padded_length, filter_table(*points_in_a_pass(length, kind), (padded_length,), self.dtype)

    def _dim_along(self, fft_pass: Pass, index: int) -> Dim:
        source, target = fft_pass.source.view, fft_pass.target.view
        dim = Dim(target.shape[index], source=source.strides[index], target=target.strides[index])
        for axis, length, weight, start in self.mirrored:
            if axis == index:
                return dim._replace(mirror_length=length, mirror_start=start, mirror_weight=weight)
        return dim

    def _storing_mirrors(self, last: Pass) -> Pass:
        if not self.mirrored:
            return last
        weights = {each.axis: each.weight for each in self.mirrored}
        weight, pruned_factor = weights[self.index], last.target.pruned_factor
        dims = [dim for dim in last.dims if dim.target_position]  # the other factors of a four-step transform
        if pruned_factor > 1:  # Only half of the first factor's indices are here, so it decides first.
            dims[0] = dims[0]._replace(mirror_length=pruned_factor, mirror_weight=2 * weight)
        dims += [self._dim_along(last, index) for index in weights if index not in last.axes]
        dims += dims_along(last.source.view, last.target.view, [i for i in self.others if i not in weights])
        target = replace(
            last.target, hermitian_length=0, pruned_factor=1, mirror_length=self.length, mirror_weight=weight
        )
        return replace(last, target=target, dims=tuple(dims), mirrored_axes=tuple(weights))


def dims_along(
    source: View, target: View, axes: Sequence[int], spectrum: View | None = None
) -> tuple[Dim, ...]:
    """The fewest dimensions that count through `axes`. `spectrum` is that of a filter."""
    return tuple(
        Dim(
            length,
            source=in_source // source.dtype.itemsize,
            target=in_target // target.dtype.itemsize,
            filter_spectrum=in_spectrum // spectrum.dtype.itemsize if spectrum else 0,
        )
        for length, (in_spectrum, in_source, in_target) in merged_axes(
            [spectrum or target, source, target], axes
        )
    )


def backwards(passes: Sequence[Pass]) -> list[Pass]:
    return [fft_pass.reversed() for fft_pass in reversed(passes)]
