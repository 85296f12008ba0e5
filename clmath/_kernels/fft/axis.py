"""The passes that transform one axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from clmath._kernels.call import Table
from clmath._kernels.fft import tables
from clmath._kernels.fft.limits import Limits
from clmath._kernels.fft.passes import Dim, Pass, Side, complex_points
from clmath._problem.dft import Kind
from clmath._problem.view import View, merged_axes


@dataclass(frozen=True)
class Axis:
    """Along the other axes, `source` and `target` have the same lengths."""

    source: View
    target: View
    index: int
    length: int
    kind: Kind
    is_inverse: bool
    dtype: np.dtype
    limits: Limits

    @property
    def others(self) -> list[int]:
        return [index for index in range(len(self.target.shape)) if index != self.index]

    def single(self) -> Pass:
        """The axis as one pass, whether or not that fits."""
        return self.chain((self.length,), self.target)[0]

    def block(self, more: Sequence[int]) -> Pass:
        """One pass that also transforms the axes `more`, which are whole and complex."""
        return replace(
            self.single(),
            axes=(self.index, *more),
            dims=_dims(self.source, self.target, [index for index in self.others if index not in more]),
            more_axes=tuple(dim for index in more for dim in _dims(self.source, self.target, [index])),
        )

    def chain(self, split: tuple[int, ...], work: View) -> list[Pass]:
        """One pass for each factor of `split`."""
        is_real = self.kind is not Kind.COMPLEX
        # Run backwards, all passes but the first stay in place, so `work` may be a complex target itself.
        backwards = self.kind is not Kind.FROM_REAL
        signal, spectrum = (self.target, self.source) if backwards else (self.source, self.target)
        spectrum_side = self._side(spectrum, self.length // 2 + 1 if is_real else self.length)
        if is_real and len(split) > 1:
            spectrum_side = replace(spectrum_side, mirror=self.length, period=split[0])
        passes = self._decimate(split, is_real, self._side(signal, self.length), work, spectrum_side)
        return _reversed(passes) if backwards else passes

    def bluestein(self, split: tuple[int, ...], work: View) -> list[Pass]:
        """A convolution of length prod(split), whose spectrum stays in the order that it falls in."""

        def half(view: View, is_hermitian: bool) -> list[Pass]:
            mirror = self.length if is_hermitian else 0
            side = replace(self._side(view, prod(split)), chirp=self.length, mirror=mirror)
            return self._decimate(split, False, side, work, Side(work, work.strides[self.index]))

        *inward, last = half(self.source, self.kind is Kind.TO_REAL)
        *outward, _ = half(self.target, self.kind is Kind.FROM_REAL)
        middle = replace(
            last,
            target=replace(last.target, step=1),
            dims=tuple(
                d._replace(target_position=d.source_position, filter=d.source_position) for d in last.dims
            ),
            filter=Table(tables.chirp_filter, (self.length, split, self.dtype)),
        )
        return [*inward, middle, *_reversed(outward)]

    def _side(self, view: View, full_length: int) -> Side:
        length = view.shape[self.index]
        limit = length if length < full_length else 0
        conjugate = self.is_inverse and view.dtype.kind == "c"
        return Side(view, view.strides[self.index], limit=limit, conjugate=conjugate)

    def _decimate(
        self, split: Sequence[int], is_real: bool, signal: Side, work: View, spectrum: Side
    ) -> list[Pass]:
        """Cooley and Tukey's algorithm across passes: all but the last leave their lines where they were.

        A real signal keeps half of the first pass's outputs, and so half of all later lines.
        """
        passes = []
        source, rest, weight = signal, prod(split), 1
        done: list[
            tuple[int, int, int]
        ] = []  # each earlier factor's outputs, and their steps now and at last
        for length in split:
            kind = Kind.FROM_REAL if is_real and not done else Kind.COMPLEX
            block, rest = rest, rest // length
            if rest == 1:
                target = replace(spectrum, step=weight)
                dims = [Dim(count, source_position=now, target_position=last) for count, now, last in done]
            else:
                target = Side(work, work.strides[self.index], step=rest, turns=block)
                dims = [Dim(count, source_position=now, target_position=now) for count, now, _ in done]
                dims.append(Dim(rest, source_position=1, target_position=1, turn=1))
            dims += _dims(source.view, target.view, self.others)
            points = complex_points(length, kind)
            core = self.limits.core(points)
            passes.append(
                Pass(
                    self.dtype,
                    (self.index,),
                    length,
                    kind,
                    core,
                    replace(source, step=rest),
                    target,
                    tuple(dims),
                    Table(tables.chirp_filter, (points, (core,), self.dtype)) if core != points else None,
                )
            )
            done.append((length if kind is Kind.COMPLEX else length // 2 + 1, rest, weight))
            source, weight = replace(target, turns=0), weight * length
        return passes


def _dims(source: View, target: View, axes: Sequence[int]) -> tuple[Dim, ...]:
    return tuple(
        Dim(length, source=strides[0] // source.dtype.itemsize, target=strides[1] // target.dtype.itemsize)
        for length, strides in merged_axes([source, target], axes)
    )


def _reversed(passes: Sequence[Pass]) -> list[Pass]:
    return [one.reversed() for one in reversed(passes)]
