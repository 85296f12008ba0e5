"""Cuts a Fourier or cosine transform into passes: which axis goes when, and through which memory."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from clmath._kernels.fft.passes import Pass
from clmath._kernels.fft.plan.algorithm import Algorithm, Choice, choose_algorithm
from clmath._kernels.fft.plan.axis import Axis, MirroredAxis
from clmath._kernels.fft.plan.cosine import as_fft
from clmath._kernels.fft.plan.limits import Limits
from clmath._kernels.fft.plan.parts import cut
from clmath._kernels.scratch import Scratch
from clmath._problem.dft import Cosine, DftProblem, FusedFunction, Kind
from clmath._problem.view import UNSTORED, View


def dft_passes(problem: DftProblem, limits: Limits, scratch: Scratch) -> list[Pass]:
    if problem.functions:  # They need the registers that a held tile would fill.
        limits = replace(limits, holds=lambda fft_pass: False)
    with scratch.scope():
        if problem.post and _needs_memory_for_out(problem, limits):
            if passes := _rolled_in_out(problem, problem.post, limits):
                return passes
            out = scratch.like(problem.out, problem.out.dtype)
            problem = replace(problem, out=out, post=replace(problem.post, values=out))
        return _DftPlanner(problem, limits, scratch).passes()


def _needs_memory_for_out(problem: DftProblem, limits: Limits) -> bool:
    """Whether passes before the last would keep their results in values that have no memory."""
    passes = _DftPlanner(problem, limits, Scratch()).passes()
    return any(each.target.view.operand == UNSTORED and not each.target.function for each in passes)


def _rolled_in_out(problem: DftProblem, post: FusedFunction, limits: Limits) -> list[Pass]:
    """The passes of a centered transform that needs no scratch, or none if it does.

    Each pass rolls its own axis as it stores. The later ones then find their lines in their final places.
    """
    out = post.array
    if not (any(post.rolls) and out.has_layout_of(problem.out) and problem.x.dtype.kind == "c"):
        return []
    *first, last = _DftPlanner(replace(problem, out=out), limits, Scratch()).passes()
    axes = [axis for each in (*first, last) for axis in each.axes]
    if len(set(axes)) < len(axes) or any(each.more_axes for each in first):
        return []
    rolls = tuple(roll if axis in last.axes else 0 for axis, roll in enumerate(post.rolls))
    return [
        *(replace(each, target=replace(each.target, roll=post.rolls[each.axes[0]])) for each in first),
        replace(last, target=replace(last.target, function=replace(post, values=out, rolls=rolls))),
    ]


class _DftPlanner:
    """The real axis is the one along which real data has half a spectrum."""

    def __init__(self, problem: DftProblem, limits: Limits, scratch: Scratch) -> None:
        self._problem = problem
        self._lengths = dict(zip(problem.axes, problem.lengths, strict=True))
        self._limits = limits
        self._scratch = scratch
        self._scratch_points = limits.scratch_bytes // problem.dtype.itemsize

    def passes(self) -> list[Pass]:
        problem = self._problem
        x, out, kind, last_axis = problem.x, problem.out, problem.kind, problem.axes[-1]
        order = sorted(problem.axes, key=lambda index: abs(x.strides[index]))
        if isinstance(kind, Cosine):
            return self._axes(x.as_reals(), out.as_reals(), order, kind)
        # An axis of length 1 needs no pass, unless nothing else would move the data.
        order = [index for index in order if self._lengths[index] > 1]
        if kind is Kind.COMPLEX and order and x.dtype.kind != "c":
            return self._whole_spectrum_of_reals(order)
        if kind is Kind.COMPLEX:
            return self._axes(x, out, order or [last_axis], kind)
        others = [index for index in order if index != last_axis]
        if kind is Kind.TO_REAL:
            return self._to_real(last_axis, others)
        if self._gains_by_columns_first(last_axis, others):
            return self._half_spectrum_columns_first(last_axis, others[0])
        return self._axes(x, out, [last_axis, *others], kind)

    def _whole_spectrum_of_reals(self, axes: list[int]) -> list[Pass]:
        """The real transform, whose last store also writes the mirrors: an exactly Hermitian result."""
        x, out = self._problem.x, self._problem.out
        order = sorted(axes, key=lambda index: abs(out.strides[index]))
        # The mirror of a row is a row, but the mirrors of aligned columns are not aligned.
        if len(order) > 1 and self._can_start_with_columns(order[0], order[-1]):
            order.reverse()
        # Each axis outweighs all later ones together. Along an axis of 2, every index is its own mirror.
        mirrored = tuple(
            MirroredAxis(index, self._lengths[index], 1 << sum(self._lengths[i] > 2 for i in order[n + 1 :]))
            for n, index in enumerate(order)
        )
        if len(order) == 1 and self._lengths[order[0]] < self._limits.shortest_halved_line:
            return self._axes(x, out, order, Kind.COMPLEX, mirrored)
        half = out.part(order[0], 0, self._lengths[order[0]] // 2 + 1)
        return self._axes(x, half, order, Kind.FROM_REAL, mirrored)

    def _can_start_with_columns(self, row_axis: int, column_axis: int) -> bool:
        """Whether the columns are long, and each of the two axes fits in a pass."""
        limits, height = self._limits, self._lengths[column_axis]
        column = limits.padded_length(height, Kind.FROM_REAL)
        row = limits.padded_length(self._lengths[row_axis])
        return (
            min(height, 8 * self._problem.x.shape[row_axis]) >= limits.long_column_points
            # Reals are half as wide as complex points, so a tile takes twice as many columns.
            and limits.fits(2 * column, is_filtered=False, has_columns=True)
            and limits.fits(row, is_filtered=True, has_columns=False)
        )

    def _gains_by_columns_first(self, real_axis: int, others: list[int]) -> bool:
        """The rows of half a spectrum have an odd length, so stores along its columns are uncoalesced."""
        strides = self._problem.out.strides
        return (
            len(others) == 1
            and strides[real_axis] == 1
            and strides[others[0]] % self._limits.sector_points != 0
            and self._lengths[others[0]] % 2 == 0
            and self._can_start_with_columns(real_axis, others[0])
        )

    def _half_spectrum_columns_first(self, row_axis: int, column_axis: int) -> list[Pass]:
        """Half of each column goes to scratch. Each whole row of that then gives half of two rows."""
        x, out, height = self._problem.x, self._problem.out, self._lengths[column_axis]
        upper_half = out.part(column_axis, 0, height // 2 + 1)
        spectrum = upper_half.part(row_axis, 0, x.shape[row_axis])
        mirrored = MirroredAxis(column_axis, height, 1), MirroredAxis(row_axis, self._lengths[row_axis], 0)
        passes = []
        for part in cut(spectrum, set(range(len(out.shape))) - {row_axis, column_axis}, self._scratch_points):
            with self._scratch.scope():
                work = self._scratch.like(part.of(spectrum), self._problem.dtype)
                rows = self._axis(work, part.of(upper_half), row_axis, Kind.COMPLEX)
                columns = self._axis(part.of(x), work, column_axis, Kind.FROM_REAL, is_first=True)
                passes.append(columns.in_one_pass())
                passes += self._passes(replace(rows, mirrored=mirrored), [], is_last=True)
        return passes

    def _to_real(self, real_axis: int, others: list[int]) -> list[Pass]:
        x, out = self._problem.x, self._problem.out
        whole = self._axis(x, out, real_axis, Kind.TO_REAL, is_first=True)
        block = self._block(whole, others)
        first = others[len(block) :]
        if not first:
            return self._passes(whole, block, is_last=True)

        # The spectrum that the first axes leave is larger than `out`, and must not replace `x`.
        row = x.shape[real_axis]
        spectrum = out.part(real_axis, 0, self._limits.aligned_row(row))
        batch = set(range(len(out.shape))) - {real_axis, *others}
        passes = []
        for part in cut(spectrum, batch, self._scratch_points // 2):
            with self._scratch.scope():
                work = self._scratch.like(part.of(spectrum), self._problem.dtype).part(real_axis, 0, row)
                passes += self._axes(part.of(x), work, first, Kind.COMPLEX, is_last=False)
                rows = self._axis(work, part.of(out), real_axis, Kind.TO_REAL)
                passes += self._passes(rows, block, is_last=True)
        return passes

    def _axis(
        self, source: View, target: View, index: int, kind: Kind | Cosine, is_first: bool = False
    ) -> Axis:
        length, dtype = self._lengths[index], self._problem.dtype
        pre = self._problem.pre if is_first else None
        if isinstance(kind, Cosine):
            length, kind, index_maps = as_fft(kind, length, dtype)
            return Axis(
                source, target, index, length, kind, dtype, self._limits, index_maps=index_maps, pre=pre
            )
        return Axis(source, target, index, length, kind, dtype, self._limits, self._problem.sign > 0, pre=pre)

    def _axes(
        self,
        source: View,
        out: View,
        order: list[int],
        kind: Kind | Cosine,
        mirrored: tuple[MirroredAxis, ...] = (),
        is_last: bool = True,
    ) -> list[Pass]:
        """The first axis goes from `source`, a part of the input, to `out`, and the others stay there."""
        passes: list[Pass] = []
        while order:
            index, *order = order
            target = out
            for other in order:  # Padding is not written before its own axis is transformed.
                target = target.part(other, 0, source.shape[other])
            axis = self._axis(source, target, index, kind, is_first=not passes)
            block = self._block(axis, order)
            order = order[len(block) :]
            if mirrored and not order:  # The mirrors fill this axis, even if it is the real one.
                axis = replace(axis, target=target.part(index, 0, axis.length), mirrored=mirrored)
            passes += self._passes(axis, block, is_last=is_last and not order)
            source, kind = target, kind if isinstance(kind, Cosine) else Kind.COMPLEX
        return passes

    def _block(self, axis: Axis, later: Sequence[int]) -> list[int]:
        """The leading ones of the `later` axes that fit in one pass with `axis`."""
        limits = self._limits
        block: list[int] = []
        for index in () if any(axis.index_maps) else later:
            length, together = self._lengths[index], axis.in_one_pass([*block, index])
            is_plain = axis.source.shape[index] == length == limits.padded_length(length)
            longest = limits.column_points if together.has_columns else limits.row_points
            fits = together.block_points <= min(limits.block_points, longest)
            if together.is_bluestein or not is_plain or not (fits or limits.holds(together)):
                break
            block.append(index)
        return block

    def _passes(self, axis: Axis, block: list[int], *, is_last: bool) -> list[Pass]:
        """Those of the problem's last axis also scale, and apply `post`."""
        scale = self._problem.scale if is_last else 1.0
        axis = replace(axis, post=self._problem.post) if is_last else axis
        choice = Choice(Algorithm.DIRECT) if block else choose_algorithm(axis)
        if choice.factors:
            return self._four_step_passes(axis, choice, scale)
        whole = axis.by_rader() if choice.algorithm is Algorithm.RADER else axis.in_one_pass(block)
        return [replace(whole, scale=scale)]

    def _four_step_passes(self, axis: Axis, choice: Choice, scale: float) -> list[Pass]:
        factors, dtype = choice.factors, self._problem.dtype
        is_bluestein = choice.algorithm is Algorithm.BLUESTEIN_FOUR_STEP
        is_pruned = axis.kind is not Kind.COMPLEX and not is_bluestein
        work_length = (factors[0] // 2 + 1 if is_pruned else factors[0]) * prod(factors[1:])
        is_in_place = (axis.source.operand, axis.source.shift) == (axis.target.operand, axis.target.shift)
        is_complex = axis.kind is Kind.COMPLEX and axis.target.dtype.kind == "c"
        needs_scratch = is_in_place or not is_complex or work_length != axis.length

        whole = axis.target.part(axis.index, 0, work_length)
        # Parts small enough for the cache are cut only along outer axes, where that keeps accesses coalesced.
        outer = whole.outermost_first[: whole.outermost_first.index(axis.index)]
        build = Axis.bluestein_four_step if is_bluestein else Axis.four_step
        passes = []
        for cached in cut(whole, outer, self._limits.cached_bytes // dtype.itemsize):
            for part in cut(cached.of(whole), axis.others, self._scratch_points):
                lines, shape = axis.within(cached).within(part), part.of(cached.of(whole))
                with self._scratch.scope():
                    work = self._scratch.like(shape, dtype) if needs_scratch else lines.target
                    *first, last = build(lines, factors, work)
                passes += [*first, replace(last, scale=scale)]
        return passes
