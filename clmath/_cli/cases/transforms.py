"""The cases that the FFT's kernels run."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from clmath._api.convolve import fftconvolve
from clmath._api.dft import dft
from clmath._api.fourier_filter import fourier_filter
from clmath._api.short_time import istft
from clmath._cli.cases.base import PERIOD, SHORT_PERIOD, Case, Shape, title
from clmath._problem.base import Problem
from clmath._problem.convolution import convolution_problem
from clmath._problem.dft import Cosine, Kind, dft_problem
from clmath._problem.dft import Transform as TransformOptions
from clmath._problem.fourier_filter import fourier_filter_problem
from clmath._problem.functions.trace import traced
from clmath._problem.mapped_dft import mapped_dft_problem
from clmath._problem.short_time import istft_problem
from clmath.fft import dctn

_LONGEST_SHORT_LINE = 4096  # longer transforms repeat with the short period


@dataclass(frozen=True)
class Transform(Case):
    """Forwards, but for those to reals. `shape` is then the result's."""

    operation = "dft"

    shape: Shape
    axes: Shape = (1,)
    kind: Kind | Cosine = Kind.COMPLEX  # of the cosine transforms, types 2 to 4

    def __str__(self) -> str:
        kind = f"dct {self.kind.type}" if isinstance(self.kind, Cosine) else self.kind.value
        notes = [] if self.kind is Kind.COMPLEX else [kind]
        if self.axes != tuple(range(1, len(self.shape))):
            notes.append(f"axes {self.axes}")
        return ", ".join([title(self.shape, self.dtype), *notes])

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        axes, lengths, kind, is_inverse, _ = self._options()
        if isinstance(kind, Cosine):
            return dctn(operands[0], kind.type, axes=axes, out=out, backend=backend)
        is_real = kind is not Kind.COMPLEX
        return dft(operands[0], axes, inverse=is_inverse, real=is_real, s=lengths, out=out, backend=backend)

    def _options(self) -> tuple[Shape, Shape, Kind | Cosine, bool, str]:
        lengths = tuple(self.shape[axis] for axis in self.axes)
        return self.axes, lengths, self.kind, self.kind is Kind.TO_REAL, "backward"

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        shape = list(self.shape)
        if self.kind is Kind.TO_REAL:
            shape[self.axes[-1]] = shape[self.axes[-1]] // 2 + 1
        return [_lines(tuple(shape), self.axes)]

    def _validate(self, *operands: np.ndarray) -> Problem:
        return dft_problem(operands[0], None, *self._options())

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        (x,), (axes, lengths, *_) = blocks, self._options()
        if isinstance(self.kind, Cosine):
            for axis, length in zip(axes, lengths, strict=True):
                x = np.moveaxis(np.tensordot(x, _cosines(self.kind.type, length), (axis, 0)), -1, axis)
            return x
        functions: dict[Kind, Any] = {Kind.FROM_REAL: np.fft.rfftn, Kind.TO_REAL: np.fft.irfftn}
        return functions.get(self.kind, np.fft.fftn)(x, lengths, axes)


@dataclass(frozen=True)
class _Batch(Case):
    """Transforms along every axis but the first."""

    operation = "dft"

    shape: Shape

    @property
    def _axes(self) -> Shape:
        return tuple(range(1, len(self.shape)))


@dataclass(frozen=True)
class WeightedTransform(_Batch):
    """A centered transform of a batch, with an array's product before it and its sum after it."""

    def __str__(self) -> str:
        return f"{title(self.shape, self.dtype)}, centered, with pre and post"

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        x, weights = operands
        pre, post = _functions(weights)
        return dft(x, self._axes, centered=True, pre=pre, post=post, out=out, backend=backend)

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        return [_lines(self.shape, self._axes), _lines((1, *self.shape[1:]), self._axes)]

    def _validate(self, *operands: np.ndarray) -> Problem:
        x, weights = operands
        pre, post = (
            traced(name, f, 1).trace for name, f in zip(("pre", "post"), _functions(weights), strict=True)
        )
        captured = dict.fromkeys([*pre.array_names, *post.array_names], weights)
        along = TransformOptions(self._axes, None, Kind.COMPLEX, inverse=False)
        return mapped_dft_problem(x, out=None, transform=along, centered=True, pre=pre, post=post, **captured)

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        (x, weights), axes = blocks, self._axes
        return np.fft.fftshift(np.fft.fftn(np.fft.ifftshift(x * weights, axes), axes=axes), axes) + weights


@dataclass(frozen=True)
class Filtering(_Batch):
    """A Fourier filter of a batch, each of whose items has its own array as the response."""

    def __str__(self) -> str:
        return f"{title(self.shape, self.dtype)}, through a Fourier filter"

    @property
    def _is_real(self) -> bool:
        return np.dtype(self.dtype).kind != "c"

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        return fourier_filter(operands[0], operands[1], self._axes, out=out, backend=backend)

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        *others, last = self.shape
        spectrum = *others, last // 2 + 1 if self._is_real else last
        return [_lines(self.shape, self._axes), _lines(spectrum, self._axes)]

    def _validate(self, *operands: np.ndarray) -> Problem:
        x, weights = operands
        response = traced("response", _functions(weights)[0], 1).trace
        captured = dict.fromkeys(response.array_names, weights)
        return fourier_filter_problem(
            x, out=None, axes=self._axes, s=None, pre=None, response=response, post=None, **captured
        )

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        x, weights = blocks
        forward, inverse = (np.fft.rfftn, np.fft.irfftn) if self._is_real else (np.fft.fftn, np.fft.ifftn)
        spectrum = forward(x.real if self._is_real else x, axes=self._axes)
        return inverse(spectrum * weights, self.shape[1:], self._axes)


def _functions(weights: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    return (lambda value: value * weights), (lambda value: value + weights)


@dataclass(frozen=True)
class Convolution(_Batch):
    """Of a batch of signals with one filter."""

    taps: Shape  # along each axis but the first

    def __str__(self) -> str:
        return f"{title(self.shape, self.dtype)}, convolved with {' x '.join(map(str, self.taps))} taps"

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        return fftconvolve(operands[0], operands[1], axes=self._axes, out=out, backend=backend)

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        return [_lines(self.shape, self._axes), _lines((1, *self.taps), self._axes)]

    def _validate(self, *operands: np.ndarray) -> Problem:
        return convolution_problem(*operands, out=None, mode="full", axes=self._axes)

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        lengths = [length + taps - 1 for length, taps in zip(self.shape[1:], self.taps, strict=True)]
        signal, kernel = (np.fft.fftn(x, lengths, self._axes) for x in blocks)
        return np.fft.ifftn(signal * kernel, axes=self._axes)


@dataclass(frozen=True)
class Resynthesis(Case):
    """The inverse short-time transform of whole spectra."""

    operation = "dft"

    frames: int
    bins: int
    hop: int

    def __str__(self) -> str:
        return f"{title((self.frames, self.bins), self.dtype)}, istft with a hop of {self.hop}"

    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        return istft(operands[0], operands[1], self.hop, real=False, out=out, backend=backend)

    def _layouts(self) -> list[tuple[Shape, Shape]]:
        return [(shape, shape) for shape in [(self.frames, self.bins), (self.bins,)]]

    def _validate(self, *operands: np.ndarray) -> Problem:
        return istft_problem(*operands, out=None, hop=self.hop, n=None, axis=0, real=False)

    def _reference(self, *blocks: np.ndarray) -> np.ndarray:
        spectra, window = blocks
        sums, weights = np.zeros((2, (self.frames - 1) * self.hop + self.bins), np.complex128)
        for number, frame in enumerate(np.fft.ifft(spectra)):
            sums[number * self.hop :][: self.bins] += frame * window.conj()
            weights[number * self.hop :][: self.bins] += abs(window) ** 2
        return sums / weights


def _lines(shape: Shape, axes: Shape) -> tuple[Shape, Shape]:
    """The layout of an array that is transformed along `axes`."""
    period = PERIOD if prod(shape[axis] for axis in axes) <= _LONGEST_SHORT_LINE else SHORT_PERIOD
    return shape, tuple(length if axis in axes else period for axis, length in enumerate(shape))


def _cosines(dct_type: int, length: int) -> np.ndarray:
    """The matrix by which scipy's cosine transform multiplies a row."""
    twice_n = 2 * np.arange(length)[:, None] + (dct_type != 3)
    twice_k = 2 * np.arange(length) + (dct_type != 2)
    # The angle is reduced while it is still a whole number, which keeps the cosine exact.
    cosines = np.cos(np.pi / (4 * length) * (twice_n * twice_k % (8 * length)))
    return np.where(twice_n, 2, 1) * cosines
