"""A pass is one trip through memory: a batch of forward transforms between a load and a store step."""

from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from clmath._kernels.call import Table
from clmath._problem.dft import Kind
from clmath._problem.view import View


class Fold(NamedTuple):
    """Sends position p to the view's index `slope * p + offset`, the front, and to a second one, the back.

    With a pivot, the back takes the front's place from that position on. Without, the front holds the real
    part and the back the imaginary part, unless the view is complex. Indices outside the view hold zero.
    """

    slope: int = 1
    offset: int = 0
    pivot: int = 0
    back_slope: int = 0
    back_offset: int = -1
    back_sign: int = 1
    weights: Table | None = None  # a complex factor for each position


@dataclass(frozen=True, eq=False)
class Side:
    """Where a pass loads or stores, and what it does to each value on the way.

    A position counts along the whole axis being transformed, of which a line may be only a part.
    A load applies the steps in the order of the fields, and a store in the opposite order.
    """

    view: View
    axis: int
    step: int = 1  # positions from one point of a line to the next
    fold: Fold | None = None
    limit: int = 0  # positions from here on load as zero and are not stored
    mirror: int = 0  # a Hermitian axis's length: a position past the half is the conjugate of one before
    period: int = 1  # a store leaves out mirrored positions p with 2p % period == 0: their line has both
    conjugate: bool = False
    chirp: int = 0  # the length of Bluestein's chirp to multiply by; a store conjugates first
    turns: int = 0  # multiply point j by exp(-2 pi i * j * the line's turn / turns)
    is_staged: bool = False  # the pass meets its lines in local memory; see streaming.py

    @staticmethod
    def along(view: View, axis: int, positions: int) -> "Side":
        """For a view that may be shorter than that."""
        return Side(view, axis, limit=view.shape[axis] if view.shape[axis] < positions else 0)

    @property
    def stride(self) -> int:
        return self.view.strides[self.axis]

    @property
    def point_gap(self) -> int:
        """In elements, from one point of a line to the next."""
        return abs(self.step * self.stride)


class Dim(NamedTuple):
    """One dimension of a pass's lines: its length, and what a step along it adds to each quantity."""

    length: int
    source: int = 0  # in elements
    source_position: int = 0
    target: int = 0
    target_position: int = 0
    turn: int = 0
    filter: int = 0

    def reversed(self) -> "Dim":
        return Dim(
            self.length, self.target, self.target_position, self.source, self.source_position, self.turn
        )


def complex_points(length: int, kind: Kind) -> int:
    """A real line of even length is transformed as half as many complex points."""
    return length // 2 if kind is not Kind.COMPLEX and length % 2 == 0 else length


def inputs_and_outputs(points: int, kind: Kind) -> tuple[int, int]:
    """How many points count on each side, when a line is transformed as complex whatever its kind."""
    half = points // 2 + 1
    return half if kind is Kind.TO_REAL else points, half if kind is Kind.FROM_REAL else points


def points_in_a_pass(length: int, kind: Kind) -> tuple[int, int]:
    """The inputs and outputs of a pass's complex transform. A packed line needs all of both."""
    points = complex_points(length, kind)
    return inputs_and_outputs(points, kind if points == length else Kind.COMPLEX)


@dataclass(frozen=True)
class Pass:
    """An inverse transform is a forward one with both sides conjugated, so no pass has a direction."""

    dtype: np.dtype
    axes: tuple[int, ...]  # of the views, along which it transforms
    length: int  # of a line
    kind: Kind
    core: int  # the length of the FFT that is run: `points`, or more for Bluestein's algorithm
    source: Side
    target: Side
    dims: tuple[Dim, ...]
    # With this, a line goes through FFT, product with the filter, conjugation and FFT. That leaves the
    # conjugate of a cyclic convolution.
    filter: Table | View | None = None
    more_axes: tuple[Dim, ...] = ()  # further axes, whole and complex, to transform in the same trip
    # The length and stride of an axis of a real array's spectrum, along which a line's index is its turn.
    # Each line is then also stored as the line at minus its index: conjugated, and at minus each position.
    opposite_rows: tuple[int, int] | None = None
    rader_prime: int = 0  # a factor of `core` that has no butterfly; see rader.py
    scale: float = 1.0

    @property
    def points(self) -> int:
        return complex_points(self.length, self.kind)

    @property
    def is_packed(self) -> bool:
        return self.points != self.length

    @property
    def is_bluestein(self) -> bool:
        return self.core != self.points

    @property
    def filter_stride(self) -> int:
        return self.filter.strides[self.axes[0]] if isinstance(self.filter, View) else 1

    @property
    def line_count(self) -> int:
        return prod(dim.length for dim in self.dims)

    @property
    def tile_points(self) -> int:
        """How many points are transformed together."""
        return self.core * prod(axis.length for axis in self.more_axes)

    @property
    def has_columns(self) -> bool:
        return self.is_by_columns(self.source) or self.is_by_columns(self.target)

    def line_gap(self, side: Side, dim: Dim) -> int:
        """In elements, from one line to the next along `dim`."""
        if side is self.source:
            return abs(dim.source + dim.source_position * side.stride)
        return abs(dim.target + dim.target_position * side.stride)

    def is_by_columns(self, side: Side) -> bool:
        """Whether lines lie closer to each other on this side than their own points do."""
        nearest = min([side.point_gap, *(self.line_gap(side, axis) for axis in self.more_axes)])
        return any(0 < self.line_gap(side, dim) < nearest for dim in self.dims)

    def ordered_dims(self) -> tuple[Dim, ...]:
        """Fastest first, such that consecutive lines are neighbours on the side that needs it."""
        side = self.source if self.is_by_columns(self.source) else self.target
        return tuple(sorted(self.dims, key=lambda dim: self.line_gap(side, dim) or np.inf))

    def reversed(self) -> "Pass":
        """The transposed operation. The DFT's matrix is symmetric, so only the sides change places."""
        kind = Kind.TO_REAL if self.kind is Kind.FROM_REAL else self.kind
        dims = tuple(dim.reversed() for dim in self.dims)
        return replace(self, kind=kind, source=self.target, target=self.source, dims=dims)
