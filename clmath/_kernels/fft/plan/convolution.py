"""Cuts a convolution into passes. The last axis's transform, the product and its inverse share one.

An axis in blocks goes by overlap-save. Its blocks are cut as it is transformed and joined as it is
transformed back, so they are only a batch to the axes in between, and add no work to those outside.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from math import prod

from clmath._kernels.fft.passes import Dim, Pass, Side
from clmath._kernels.fft.plan.axis import Axis, backwards, dims_along
from clmath._kernels.fft.plan.blocks import Blocks
from clmath._kernels.fft.plan.limits import Limits
from clmath._kernels.fft.plan.parts import cut
from clmath._kernels.scratch import Scratch
from clmath._problem.convolution import ConvolutionProblem
from clmath._problem.dft import Kind
from clmath._problem.view import SCRATCH, View
from clmath._problem.window import Window


def convolution_passes(problem: ConvolutionProblem, limits: Limits, scratch: Scratch) -> list[Pass]:
    with scratch.scope():
        return _ConvolutionPlanner(problem, limits, scratch).passes()


def fits_as_planes(windows: Sequence[Window], rank: int, limits: Limits) -> bool:
    """Whether one pass can take both axes. Then each must also fit alone, for a spectrum in natural order."""
    has_columns = all(window.axis != rank - 1 for window in windows)
    points = prod(window.length for window in windows)
    return (
        len(windows) == 2
        and points <= limits.block_points
        and limits.fits(points, is_filtered=True, has_columns=has_columns)
        and all(limits.fits(window.length, is_filtered=True, has_columns=True) for window in windows)
    )


class _ConvolutionPlanner:
    """A spectrum stays digit-reversed, in an order that the lengths and the limits decide.

    A filter's two plans may differ in batch and layout, so that order must not depend on those.
    """

    def __init__(self, problem: ConvolutionProblem, limits: Limits, scratch: Scratch) -> None:
        self._problem = problem
        self._windows = problem.geometry.windows[::-1]  # in the order of the passes
        self._rank = len(problem.out.shape)
        self._limits = limits
        self._scratch = scratch
        self._factors = {window.axis: self._factors_of(window) for window in self._windows}

    def passes(self) -> list[Pass]:
        problem, passes = self._problem, []
        spectrum = problem.spectrum or problem.out
        if problem.kernel:
            if problem.x:
                spectrum = self._scratch.view(
                    problem.dtype, problem.geometry.spectrum_shape(problem.kernel.shape)
                )
            passes += self._spectrum_passes(problem.kernel, spectrum)
        if problem.x and fits_as_planes(self._windows, self._rank, self._limits):
            passes.append(self._planes(problem.x, spectrum))
        elif problem.x:
            for part in self._parts(replace(problem, kernel=None, spectrum=spectrum)):
                assert part.x and part.spectrum
                x, windows = _cropped(part.x, part.geometry.windows[::-1])
                spectrum = part.spectrum.broadcast_to(problem.geometry.spectrum_shape(part.out.shape))
                with self._scratch.scope():
                    passes += self._convolve(x, part.out, spectrum, windows, range(self._rank))
        return passes

    def _planes(self, x: View, spectrum: View) -> Pass:
        """Each block's transform along both axes, the product and the inverse, in one pass."""
        problem, (points, rows), out = self._problem, self._windows, self._problem.out
        spectrum = spectrum.broadcast_to(problem.geometry.spectrum_shape(out.shape))
        source, target, grid = Blocks(points, x, out).as_planes(Blocks(rows, x, out))
        batch = [axis for axis in range(self._rank) if axis not in (points.axis, rows.axis)]
        in_x, in_out, in_spectrum = (view.strides[rows.axis] for view in (x, out, spectrum))
        return Pass(
            dtype=problem.dtype,
            axes=(points.axis, rows.axis),
            length=points.length,
            kind=Kind.COMPLEX,
            padded_length=points.length,
            source=source,
            target=replace(target, conjugate=True),
            dims=(*grid, *dims_along(x, out, batch, spectrum)),
            filter_spectrum=spectrum,
            more_axes=(Dim(rows.length, source=in_x, target=in_out, filter_spectrum=in_spectrum),),
            scale=1 / (points.length * rows.length),
        )

    def _spectrum_passes(self, kernel: View, spectrum: View) -> list[Pass]:
        passes: list[Pass] = []
        for number, window in enumerate(self._windows):
            side = Side.along(kernel, window.axis, window.length)
            side = replace(side, conjugate=self._problem.conjugate_kernel and not number)
            kernel = _within(spectrum, kernel, self._windows[number + 1 :])
            passes += self._transform(side, kernel, window)
        return passes

    def _parts(self, problem: ConvolutionProblem) -> Iterator[ConvolutionProblem]:
        """Ranges of the batch and of the blocks, whose scratch stays within the limit."""
        windows = {window.axis: window for window in self._windows}
        shape = problem.out.shape
        counts = [windows[axis].block_count if axis in windows else n for axis, n in enumerate(shape)]
        nbytes = self._limits.scratch_bytes // 2
        has_scratch = sum(map(len, self._factors.values())) > 1
        if has_scratch and any(window.block_size for window in self._windows):
            nbytes = self._limits.cached_bytes // max(len(windows), 2)  # each axis may have its own array
        most = nbytes // (problem.dtype.itemsize * prod(window.length for window in self._windows))
        for ranges, *_ in cut(View.dense(SCRATCH, problem.dtype, counts), range(self._rank), most):
            part = problem
            for axis, indices in ranges.items():
                unit = windows[axis].block_size if axis in windows else 1
                first = indices.start * unit
                part = part.part(axis, first, min(len(indices) * unit, shape[axis] - first))
            yield part

    def _convolve(
        self,
        x: View,
        out: View,
        spectrum: View,
        windows: Sequence[Window],
        order: Sequence[int],
        room: View | None = None,
    ) -> list[Pass]:
        """Along all these windows. The first one's passes enclose those of the others.

        `order` is that of the axes in scratch, outermost first. `room` is scratch that holds both `x` and
        `out`, and in which the first window's cyclic convolution fits.
        """
        window, *later = windows
        blocks, factors = Blocks(window, x, out), self._factors[window.axis]
        is_outermost = len(windows) == len(self._windows)
        scale = 1 / prod(each.length for each in windows) if is_outermost else 1.0
        # The later axes store to scratch. That has room for a full last block, which saves its launch.
        later = [each._replace(size=each.block_count * each.block_size or each.size) for each in later]
        in_place = list(takewhile(lambda each: not each.block_size, later))
        shape = list(x.shape)
        for each in later:
            shape[each.axis] = max(shape[each.axis], each.size)
        for each in window, *in_place:
            shape[each.axis] = each.length
        if window.block_size:
            # The blocks are one more axis. It is outermost, so that a tile's lines meet an edge together.
            order = [len(shape), *order]
            shape.append(window.block_count)
        layout = View.dense_in_order(SCRATCH, self._problem.dtype, shape, order)
        needs_work = later or len(factors) > 1
        work = room or (self._scratch.like(layout, layout.dtype) if needs_work else layout)

        passes = []
        if not later:
            for group in blocks.groups():
                axis = self._axis(group.source, group.first_of(work), window)
                target = replace(group.target, conjugate=is_outermost)
                single = axis.convolution(factors, group.source, target, spectrum)
                passes += group.repeated(_scaled(single, scale), work, loads=True, stores=True)
            return passes

        # The last axis's blocks store while their neighbours load, so they need a second array.
        is_last_in_blocks = len(later) == 1 and not in_place
        result = self._scratch.like(layout, layout.dtype) if is_last_in_blocks else work
        for each in in_place:
            result = result.part(each.axis, each.start, each.size)
        signal, result = _within(work, x, later), _within(result, out, later)
        if window.block_size:
            spectrum = spectrum.with_axes([*spectrum.axes(), (window.block_count, 0)])

        single = self._transform(blocks.source, blocks.first_of(signal), window)
        passes += blocks.repeated(single, signal, loads=True)
        filled = result.part(later[0].axis, 0, later[0].size)
        passes += self._convolve(signal, filled, spectrum, later, order, work if in_place else None)
        for group in blocks.groups():
            target = replace(group.target, conjugate=is_outermost)
            single = backwards(self._transform(target, group.first_of(result), window))
            passes += group.repeated(_scaled(single, scale), result, stores=True)
        return passes

    def _transform(self, side: Side, work: View, window: Window) -> list[Pass]:
        return self._axis(side, work, window).digit_reversed(self._factors[window.axis], side)

    def _axis(self, side: Side, work: View, window: Window) -> Axis:
        return Axis(
            side.view, work, window.axis, window.length, Kind.COMPLEX, self._problem.dtype, self._limits
        )

    def _factors_of(self, window: Window) -> tuple[int, ...]:
        if self._limits.fits(window.length, is_filtered=True, has_columns=window.axis != self._rank - 1):
            return (window.length,)
        return self._limits.four_step_factors(window.length, Kind.COMPLEX, is_filtered=True)


def _within(work: View, like: View, windows: Sequence[Window]) -> View:
    """Until it is transformed, an axis of `work` is cut to what holds data."""
    for window in windows:
        work = work.part(window.axis, 0, like.shape[window.axis])
    return work


def _cropped(x: View, windows: Sequence[Window]) -> tuple[View, list[Window]]:
    """The part of the signal that the windows read, and the windows as they lie to that."""
    moved = []
    for window in windows:
        first = max(window.reads.start, 0)
        x = x.part(window.axis, first, min(window.reads.stop, x.shape[window.axis]) - first)
        moved.append(window._replace(start=window.start - first))
    return x, moved


def _scaled(passes: Sequence[Pass], scale: float) -> list[Pass]:
    return [*passes[:-1], replace(passes[-1], scale=scale)]
