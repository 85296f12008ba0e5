"""dft's arguments, reduced to lengths, a sign and one scale factor."""

import operator
from dataclasses import dataclass
from enum import Enum
from math import prod
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from clmath._problem.operand import output_view, real_type, view_of
from clmath._problem.view import Slot, View


class Kind(str, Enum):  # a str hashes faster than a plain member
    COMPLEX = "complex"
    FROM_REAL = "real to complex"
    TO_REAL = "complex to real"


@dataclass(frozen=True)
class DftProblem:
    """out = scale * sum(x * exp(sign * 2j * pi * j * k / length)) over each of `axes`.

    The real kinds keep `length // 2 + 1` complex entries along the last of `axes`.
    `x` is cropped already. It may be of any type, and shorter than the transform: zeros follow it.
    A backend sees at least one axis, no size of zero, and an `out` of `result_type` that either
    equals `x` (in place, complex only) or does not overlap it.
    """

    dtype: np.dtype  # complex64 or complex128
    x: View
    out: View
    axes: tuple[int, ...]
    lengths: tuple[int, ...]
    kind: Kind
    sign: int
    scale: float

    @property
    def result_type(self) -> np.dtype:
        return real_type(self.dtype) if self.kind is Kind.TO_REAL else self.dtype

    def __str__(self) -> str:
        return f"{self.kind.value} dft of {' x '.join(map(str, self.lengths))} points in {self.dtype}"


def integers(name: str, value: Any) -> tuple[int, ...]:
    """An integer, or a sequence of them, as a tuple."""
    try:
        return tuple(map(operator.index, value)) if np.iterable(value) else (operator.index(value),)
    except TypeError:
        raise ValueError(f"{name} is {value!r}; give an integer or a sequence of integers") from None


def dft_problem(
    x: Any,
    out: Any,
    axes: tuple[int, ...] | None,
    s: tuple[int, ...] | None,
    kind: Kind,
    inverse: bool,
    norm: Any,
) -> DftProblem:
    source = view_of("x", x, Slot.A)
    if kind is Kind.FROM_REAL and source.dtype.kind == "c":
        raise TypeError(
            f"x has type {source.dtype}, but this transform takes real input; use the complex one"
        )
    axes = _axes(axes, s, len(source.shape))
    if kind is not Kind.COMPLEX and not axes:
        raise ValueError("axes is empty, but a real transform needs at least one")
    lengths = _lengths(source.shape, axes, s, kind)

    shape = list(source.shape)
    for axis, length in zip(axes, lengths, strict=True):
        kept = length // 2 + 1 if axis == axes[-1] else length
        shape[axis] = kept if kind is Kind.FROM_REAL else length
        source = source.part(axis, 0, min(source.shape[axis], kept if kind is Kind.TO_REAL else length))

    dtype = np.dtype(np.complex64 if source.dtype.char in "efF" else np.complex128)
    # With nothing to transform, scipy returns its input as it is.
    result_type = source.dtype if not axes else real_type(dtype) if kind is Kind.TO_REAL else dtype
    result = output_view(out, result_type, tuple(shape))
    scale = _scale(norm, inverse, prod(lengths))
    return DftProblem(dtype, source, result, axes, lengths, kind, 1 if inverse else -1, scale)


def _axes(axes: tuple[int, ...] | None, s: tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    if axes is None:
        if s is not None and len(s) > rank:
            raise ValueError(f"s is {s}, but x has only {rank} axes")
        return tuple(range(0 if s is None else rank - len(s), rank))
    for axis in axes:
        if not -rank <= axis < rank:
            raise AxisError(axis, rank, "axes")
    if s is not None and len(s) != len(axes):
        raise ValueError(f"s is {s} and axes is {axes}; they must have the same length")
    wrapped = tuple(axis % rank for axis in axes)
    if len(set(wrapped)) != len(wrapped):
        raise ValueError(f"axes is {axes}; all axes must be unique")
    return wrapped


def _lengths(
    shape: tuple[int, ...], axes: tuple[int, ...], s: tuple[int, ...] | None, kind: Kind
) -> tuple[int, ...]:
    lengths = [shape[axis] if n == -1 else n for axis, n in zip(axes, s or [-1] * len(axes), strict=True)]
    if kind is Kind.TO_REAL and s is None and lengths[-1]:
        lengths[-1] = max(2 * (lengths[-1] - 1), 1)
    if any(length < 1 for length in lengths):
        origin = f"x has shape {shape}" if s is None else f"s is {s}"
        raise ValueError(f"invalid number of data points {tuple(lengths)}: {origin}; each must be at least 1")
    return tuple(lengths)


def _scale(norm: Any, inverse: bool, points: int) -> float:
    if norm is not None and (not isinstance(norm, str) or norm not in ("backward", "ortho", "forward")):
        raise ValueError(f"norm is {norm!r}; give 'backward', 'ortho' or 'forward'")
    if norm == "ortho":
        return float(points**-0.5)
    return 1 / points if inverse != (norm == "forward") else 1.0
