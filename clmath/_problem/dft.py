"""dft's arguments, reduced to lengths, a sign and one scale factor."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.exceptions import AxisError

from clmath._problem.base import Aliasing, Problem, Staging
from clmath._problem.functions.function import Function
from clmath._problem.operand import check_cast, output_view, real_type, view_of
from clmath._problem.view import View


class Kind(str, Enum):  # a str hashes faster than a plain member
    COMPLEX = "complex"
    FROM_REAL = "real to complex"
    TO_REAL = "complex to real"


class Cosine(NamedTuple):
    """One of scipy's cosine and sine transforms. They take the two parts of a complex input separately."""

    family: str  # "dct" or "dst"
    type: int
    orthogonalize: bool


@dataclass(frozen=True)
class FusedFunction:
    """A function between `array` and a transform, which sees `values` in the array's place.

    Along each axis, index i of `values` belongs to index i + roll of the arrays, cyclically. Values past the
    arrays' ends are zeros to the transform, or are dropped after it.
    """

    function: Function
    array: View  # what `pre` reads, or what `post` writes
    values: View  # dense; unstored, or else `array` itself
    rolls: tuple[int, ...]

    @property
    def arrays(self) -> tuple[View, ...]:
        return self.array, *self.function.captured


@dataclass(frozen=True)
class DftProblem(Problem):
    """out = scale * sum(x * exp(sign * 2j * pi * j * k / length)) over each of `axes`.

    With a Cosine as its kind, it is `scale` times that transform as scipy's "backward" norm has it.
    The real kinds keep `length // 2 + 1` complex entries along the last of `axes`.
    `x` is cropped already. It may be of any type, and shorter than the transform: zeros follow it.
    A backend sees at least one axis, no size of zero, and an `out` of `result_type` that either
    equals `x` (in place) or does not overlap it. Only one that `can_fuse` the problem sees `pre`,
    whose values `x` then is a part of, or `post`, whose values `out` then is.
    """

    dtype: np.dtype  # complex64 or complex128; without axes this is a copy, in any type
    x: View
    out: View
    axes: tuple[int, ...]
    lengths: tuple[int, ...]
    kind: Kind | Cosine
    sign: int
    scale: float
    pre: FusedFunction | None = None
    post: FusedFunction | None = None

    @property
    def result_type(self) -> np.dtype:
        return _result_type(self.x.dtype, self.dtype, self.kind, self.axes)

    @property
    def functions(self) -> list[FusedFunction]:
        return [fused for fused in (self.pre, self.post) if fused]

    @property
    def operation(self) -> str:
        return "dct" if isinstance(self.kind, Cosine) else "dft"

    @property
    def replaceable(self) -> Sequence[View]:
        return [self.x]

    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        x = staging.readable(self.x, self.x.dtype) if self.x.size else None
        out = staging.writable(self.out, self.result_type, aliasing is Aliasing.OVERLAPPING)
        if x is None or not self.axes:
            staging.assign(x, out)
            return
        is_in_place = aliasing is Aliasing.IN_PLACE and out == self.out
        staging.compute(replace(self, x=out if is_in_place else x, out=out))

    def __str__(self) -> str:
        if not self.axes:
            return f"copy in {self.dtype}"
        name = self.kind.family if isinstance(self.kind, Cosine) else f"{self.kind.value} dft"
        return f"{name} of {' x '.join(map(str, self.lengths))} points in {self.dtype}"


def integers(name: str, value: Any) -> tuple[int, ...]:
    """An integer, or a sequence of them, as a tuple."""
    if type(value) is tuple:  # A repeated call passes here, and this loop is its quickest way.
        for entry in value:
            if type(entry) is not int:
                break
        else:
            return value
    try:
        return tuple(map(operator.index, value)) if np.iterable(value) else (operator.index(value),)
    except TypeError:
        raise ValueError(f"{name} is {value!r}; give an integer or a sequence of integers") from None


def integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}; give an integer") from None


def transform_length(n: Any) -> int:
    """scipy is stricter with `n` than with `s`, which may hold -1."""
    n = integer("n", n)
    if n < 1:
        raise ValueError(f"invalid number of data points: n is {n}, and must be at least 1")
    return n


class Transform(NamedTuple):
    """The options of a transform, as the caller gave them."""

    axes: tuple[int, ...] | None
    s: tuple[int, ...] | None
    kind: Kind | Cosine
    inverse: bool
    norm: Any = None
    dtype: np.dtype | None = None  # of the result

    def problem(self, x: View, out: Any = None, out_shape: tuple[int, ...] = ()) -> DftProblem:
        """`out_shape` may settle the length of a real result."""
        kind, source = self.kind, x
        if kind is Kind.FROM_REAL and x.dtype.kind == "c":
            raise TypeError(f"x has type {x.dtype}, but this transform takes real input; use the complex one")
        axes = _axes(self.axes, self.s, len(x.shape))
        if kind in (Kind.FROM_REAL, Kind.TO_REAL) and not axes:
            raise ValueError("axes is empty, but a real transform needs at least one")
        lengths = _lengths(x.shape, axes, self.s, kind, out_shape)

        shape = list(x.shape)
        for axis, length in zip(axes, lengths, strict=True):
            kept = length // 2 + 1 if axis == axes[-1] else length
            shape[axis] = kept if kind is Kind.FROM_REAL else length
            source = source.part(axis, 0, min(x.shape[axis], kept if kind is Kind.TO_REAL else length))

        dtype = self._working_type(x.dtype, axes)
        result = output_view(out, _result_type(x.dtype, dtype, kind, axes), tuple(shape), like=x)
        periods = lengths
        if isinstance(kind, Cosine):
            periods = _periods(kind, lengths)
            kind = kind._replace(type={2: 3, 3: 2}.get(kind.type, kind.type)) if self.inverse else kind
        scale = _scale(self.norm, self.inverse, prod(periods))
        return DftProblem(dtype, source, result, axes, lengths, kind, 1 if self.inverse else -1, scale)

    def _working_type(self, given: np.dtype, axes: tuple[int, ...]) -> np.dtype:
        if self.dtype is None:
            return working_type(given) if axes else given
        if not axes:
            check_cast("x", given, self.dtype)
            return self.dtype
        possible = {_result_type(given, np.dtype(each), self.kind, axes): np.dtype(each) for each in "FD"}
        if self.dtype not in possible:
            raise TypeError(f"dtype is {self.dtype}; this transform gives {' or '.join(map(str, possible))}")
        return possible[self.dtype]


def dft_problem(
    x: Any,
    out: Any,
    axes: tuple[int, ...] | None,
    s: tuple[int, ...] | None,
    kind: Kind | Cosine,
    inverse: bool,
    norm: Any,
    dtype: np.dtype | None = None,
) -> DftProblem:
    transform = Transform(axes, s, kind, inverse, norm, dtype)
    return transform.problem(view_of("x", x), out, getattr(out, "shape", ()))


def working_type(dtype: np.dtype) -> np.dtype:
    """As in scipy, half precision becomes single, and integers double."""
    return np.dtype(np.complex64 if dtype.char in "efF" else np.complex128)


def _result_type(given: np.dtype, working: np.dtype, kind: Kind | Cosine, axes: tuple[int, ...]) -> np.dtype:
    is_real = given.kind != "c" if isinstance(kind, Cosine) else kind is Kind.TO_REAL
    # With nothing to transform, scipy returns its input as it is.
    return real_type(working) if is_real and axes else working


def _periods(cosine: Cosine, lengths: tuple[int, ...]) -> tuple[int, ...]:
    """The lengths of the symmetric sequences whose DFT the transform is."""
    change = 0 if cosine.type != 1 else 1 if cosine.family == "dst" else -1
    if 1 in lengths and change < 0:
        raise ValueError(f"invalid number of data points {lengths}: a dct of type 1 needs at least 2")
    return tuple(2 * (length + change) for length in lengths)


def _axes(axes: tuple[int, ...] | None, s: tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    if axes is None:
        if s is not None and len(s) > rank:
            raise ValueError(f"s is {s}, but x has only {rank} axes")
        return tuple(range(0 if s is None else rank - len(s), rank))
    if s is not None and len(s) != len(axes):
        raise ValueError(f"s is {s} and axes is {axes}; they must have the same length")
    return distinct_axes(axes, rank)


def distinct_axes(axes: tuple[int, ...], rank: int) -> tuple[int, ...]:
    for axis in axes:
        if not -rank <= axis < rank:
            raise AxisError(axis, rank, "axes")
    wrapped = tuple(axis % rank for axis in axes)
    if len(set(wrapped)) != len(wrapped):
        raise ValueError(f"axes is {axes}; all axes must be unique")
    return wrapped


def _lengths(
    shape: tuple[int, ...],
    axes: tuple[int, ...],
    s: tuple[int, ...] | None,
    kind: Kind | Cosine,
    out_shape: tuple[int, ...],
) -> tuple[int, ...]:
    lengths = [shape[axis] if n == -1 else n for axis, n in zip(axes, s or [-1] * len(axes), strict=True)]
    if kind is Kind.TO_REAL and s is None and lengths[-1]:
        # An even length and the next odd one have the same half spectrum. Only `out` can ask for the odd one.
        even = 2 * (lengths[-1] - 1)
        is_odd = even == 0 or out_shape[axes[-1] :][:1] == (even + 1,)
        lengths[-1] = even + is_odd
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
