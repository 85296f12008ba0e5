"""Cuts a transform into passes, for any device and precision."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from clmath._kernels.call import Scratch, Table, ceil_div
from clmath._kernels.fft import tables
from clmath._kernels.fft.lengths import bluestein_length, divisors, largest_prime
from clmath._kernels.fft.passes import Dim, Pass, Side, complex_points
from clmath._problem.dft import DftProblem, Kind
from clmath._problem.view import View, merged_axes


@dataclass(frozen=True)
class Limits:
    """What one pass can do. Sizes count complex points."""

    largest_prime: int  # that has a butterfly
    row_points: int  # of a line whose points are neighbours
    column_points: int  # of any other line: several are taken together, so as to use whole memory bursts
    filtered_points: int  # of a line that is convolved
    block_points: int  # of several axes taken together; 0 if a pass does only one
    least_lines: int  # with fewer, a long line is split in order to have more
    cached_bytes: int  # scratch that stays in a cache from one pass to the next
    scratch_bytes: int


# A shorter line is done before a second launch would start.
_WORTH_SPLITTING = 4096


@dataclass(frozen=True)
class _Axis:
    """The transform along one axis. On the others, `source` and `target` have the same lengths."""

    source: View
    target: View
    index: int
    length: int
    kind: Kind

    def others(self) -> list[int]:
        return [index for index in range(len(self.target.shape)) if index != self.index]

    def side(self, view: View, full: int, conjugate: bool) -> Side:
        limit = view.shape[self.index]
        return Side(view, view.strides[self.index], limit=limit if limit < full else 0, conjugate=conjugate)


class Planner:
    def __init__(self, problem: DftProblem, limits: Limits, scratch: Scratch) -> None:
        self._problem = problem
        self._dtype = problem.dtype
        self._limits = limits
        self._scratch = scratch

    def passes(self) -> list[Pass]:
        problem, start = self._problem, self._scratch.nbytes
        if problem.kind is not Kind.TO_REAL or len(problem.axes) == 1:
            return self._all_axes(problem.x, problem.out, problem.out, start)
        # The complex axes come first, and their result is larger than `out` and must not replace `x`.
        halved = problem.axes[-1]
        spectrum = problem.out.part(halved, 0, problem.x.shape[halved])
        batch = [axis for axis in range(len(spectrum.shape)) if axis not in problem.axes]
        passes = []
        for cut in _cuts(spectrum, batch, self._limits.scratch_bytes // 2 // self._dtype.itemsize):
            work, end = self._work_like(cut(spectrum), start)
            passes += self._all_axes(cut(problem.x), work, cut(problem.out), end)
        return passes

    def _work_like(self, view: View, start: int) -> tuple[View, int]:
        """Scratch from byte `start` on, and where it ends. Parts of a job take turns in the same space."""
        part = Scratch(start)
        work = part.like(view, self._dtype)
        self._scratch.nbytes = max(self._scratch.nbytes, part.nbytes)
        return work, part.nbytes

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
            axis = _Axis(source, target, index, lengths[index], kind)
            block = self._block(axis, [(i, lengths[i]) for i in order if i not in halved])
            order = order[len(block) :]
            scale = 1.0 if order else problem.scale
            passes += [self._block_pass(axis, block, scale)] if block else self._one_axis(axis, free, scale)
            source = target
        return passes

    def _block(self, axis: _Axis, later: Sequence[tuple[int, int]]) -> list[int]:
        """The leading ones of the `later` axes that fit in one pass together with `axis`."""
        first = self._chain(axis, (axis.length,), axis.target)[0]
        if axis.kind is not Kind.COMPLEX or first.is_bluestein:
            return []
        block: list[int] = []
        points = axis.length
        for index, length in later:
            points *= length
            is_plain = axis.source.shape[index] == length and self._core(length) == length
            if not is_plain or points > self._limits.block_points:
                break
            block.append(index)
        while block:
            joined = self._block_pass(axis, block, 1.0)
            if not _has_columns(joined) or joined.core * prod(dim.length for dim in joined.more_axes) <= self._limits.column_points:
                break
            block.pop()
        return block

    def _block_pass(self, axis: _Axis, block: Sequence[int], scale: float) -> Pass:
        (first,) = self._chain(axis, (axis.length,), axis.target)
        views = axis.source, axis.target
        dims = _dims(*views, [index for index in axis.others() if index not in block])
        more_axes = tuple(dim for index in block for dim in _dims(*views, [index]))
        return replace(first, dims=dims, more_axes=more_axes, scale=scale)

    def _one_axis(self, axis: _Axis, free: int, scale: float) -> list[Pass]:
        (single,) = self._chain(axis, (axis.length,), axis.target)
        is_starved = single.line_count < self._limits.least_lines and axis.length > _WORTH_SPLITTING
        if self._fits(single.core, single.is_bluestein, _has_columns(single)) and not is_starved:
            return [replace(single, scale=scale)]

        split = self._split(axis.length, axis.kind, filtered=False)
        if split:
            kept = split[0] if axis.kind is Kind.COMPLEX else split[0] // 2 + 1
            build, work_length = self._chain, kept * prod(split[1:])
        else:
            build, work_length = self._long_bluestein, bluestein_length(axis.length)
            split = self._split(work_length, Kind.COMPLEX, filtered=True)

        whole = axis.target.part(axis.index, 0, work_length)
        # Parts small enough for the cache are cut only where that leaves memory bursts whole.
        gap = abs(whole.byte_strides[axis.index])
        outer = [index for index in axis.others() if abs(whole.byte_strides[index]) > gap]
        passes = []
        for cached in _cuts(whole, outer, self._limits.cached_bytes // self._dtype.itemsize):
            for cut in _cuts(cached(whole), axis.others(), self._limits.scratch_bytes // self._dtype.itemsize):
                source, target, part = (cut(cached(view)) for view in (axis.source, axis.target, whole))
                *first, last = build(replace(axis, source=source, target=target), split, self._work_like(part, free)[0])
                passes += [*first, replace(last, scale=scale)]
        return passes

    def _core(self, points: int) -> int:
        return points if largest_prime(points) <= self._limits.largest_prime else bluestein_length(points)

    def _fits(self, core: int, filtered: bool, columns: bool) -> bool:
        limits = self._limits
        longest = limits.column_points if columns else limits.row_points
        return core <= (min(longest, limits.filtered_points) if filtered else longest)

    def _split(self, length: int, kind: Kind, filtered: bool) -> tuple[int, ...]:
        """The fewest factors, at least two, that each fit in a pass; empty if a prime factor is too large."""

        def core(factor: int, is_first: bool) -> int | None:
            points = complex_points(factor, kind if is_first else Kind.COMPLEX)
            core = self._core(points)
            return core if self._fits(core, filtered or core != points, columns=True) else None

        factors = [factor for factor in divisors(length) if factor <= 2 * self._limits.column_points]
        later = {factor: size for factor in factors if (size := core(factor, is_first=False))}
        # For each product reached, the factors with the shortest longest core, and that core.
        reached = {n: (size, (n,)) for n in factors if n < length and (size := core(n, is_first=True))}
        while reached and length not in reached:
            options = sorted(
                ((max(longest, size), (*split, factor)), product * factor)
                for product, (longest, split) in reached.items()
                for factor, size in later.items()
                if length % (product * factor) == 0
            )
            reached = {product: best for best, product in reversed(options)}
        return reached[length][1] if reached else ()

    def _chain(self, axis: _Axis, split: Sequence[int], work: View) -> list[Pass]:
        """The axis as one pass for each factor of `split`."""
        conjugate = self._problem.sign > 0
        signal, spectrum = (axis.target, axis.source) if axis.kind is Kind.TO_REAL else (axis.source, axis.target)
        is_real = axis.kind is not Kind.COMPLEX
        signal_side = axis.side(signal, axis.length, conjugate and not is_real)
        spectrum_side = axis.side(spectrum, axis.length // 2 + 1 if is_real else axis.length, conjugate)
        if is_real and len(split) > 1:
            spectrum_side = replace(spectrum_side, mirror=axis.length, period=split[0])
        passes = self._decimate(axis, split, is_real, signal_side, work, spectrum_side)
        return _reversed(passes) if axis.kind is Kind.TO_REAL else passes

    def _long_bluestein(self, axis: _Axis, split: tuple[int, ...], work: View) -> list[Pass]:
        """The axis as a convolution of length prod(split), whose spectrum stays in the order it falls in."""

        def half(view: View, is_hermitian: bool) -> list[Pass]:
            side = axis.side(view, prod(split), self._problem.sign > 0)
            side = replace(side, chirp=axis.length, mirror=axis.length if is_hermitian else 0)
            return self._decimate(axis, split, False, side, work, Side(work, work.strides[axis.index]))

        *inward, middle = half(axis.source, axis.kind is Kind.TO_REAL)
        *outward, _ = half(axis.target, axis.kind is Kind.FROM_REAL)
        dims = tuple(dim._replace(target_position=dim.source_position, filter=dim.source_position) for dim in middle.dims)
        spectrum = Table(tables.chirp_filter, (axis.length, split, self._dtype))
        return [*inward, replace(middle, target=replace(middle.source), dims=dims, filter=spectrum), *_reversed(outward)]

    def _decimate(
        self, axis: _Axis, split: Sequence[int], is_real: bool, signal: Side, work: View, spectrum: Side
    ) -> list[Pass]:
        """Cooley and Tukey's algorithm across passes: all but the last leave their lines where they were.

        A real signal keeps half of the first pass's outputs, and so half of all later lines.
        """
        passes = []
        source, rest, weight = signal, prod(split), 1
        done: list[tuple[int, int, int]] = []  # each earlier factor's outputs, and their steps now and at last
        for length in split:
            kind = Kind.FROM_REAL if is_real and not done else Kind.COMPLEX
            block, rest = rest, rest // length
            if rest == 1:
                target = replace(spectrum, step=weight)
                dims = [Dim(count, source_position=now, target_position=last) for count, now, last in done]
            else:
                target = Side(work, work.strides[axis.index], step=rest, turns=block)
                dims = [Dim(count, source_position=now, target_position=now) for count, now, _ in done]
                dims.append(Dim(rest, source_position=1, target_position=1, turn=1))
            points = complex_points(length, kind)
            core = self._core(points)
            bluestein = Table(tables.chirp_filter, (points, (core,), self._dtype)) if core != points else None
            lines = (*dims, *_dims(source.view, target.view, axis.others()))
            passes.append(Pass(self._dtype, length, kind, core, replace(source, step=rest), target, lines, bluestein))
            done.append((length if kind is Kind.COMPLEX else length // 2 + 1, rest, weight))
            source, weight = replace(target, turns=0), weight * length
        return passes


def _dims(source: View, target: View, axes: Sequence[int]) -> tuple[Dim, ...]:
    return tuple(
        Dim(length, source=strides[0] // source.dtype.itemsize, target=strides[1] // target.dtype.itemsize)
        for length, strides in merged_axes([source, target], axes)
    )


def _has_columns(one: Pass) -> bool:
    return one.has_columns(one.source) or one.has_columns(one.target)


def _reversed(passes: Sequence[Pass]) -> list[Pass]:
    return [one.reversed() for one in reversed(passes)]


def _cuts(view: View, axes: Sequence[int], most: int) -> Iterator[Callable[[View], View]]:
    """Functions that cut views along `axes`, outermost first, so that `view` has at most `most` elements."""
    axes = [axis for axis in axes if view.shape[axis] > 1]
    if view.size <= most or not axes:
        yield lambda whole: whole
        return
    axis = max(axes, key=lambda axis: abs(view.byte_strides[axis]))
    length = view.shape[axis]
    each = ceil_div(length, ceil_div(length, max(most // (view.size // length), 1)))
    for start in range(0, length, each):
        count = min(each, length - start)
        for inner in _cuts(view.part(axis, start, count), set(axes) - {axis}, most):
            yield lambda whole, start=start, count=count, inner=inner: inner(whole.part(axis, start, count))
