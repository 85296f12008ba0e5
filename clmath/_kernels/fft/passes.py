"""A pass is one trip through memory: a load, a batch of forward transforms, and a store.

A line is what one of those transforms works on, and its values are points. A position counts along the whole
axis being transformed, of which a line may be only a part. The mirror of an entry of a spectrum is the one at
minus its index, along every transformed axis. For real data, it is the entry's conjugate.
"""

from dataclasses import dataclass, replace
from math import inf, prod
from typing import NamedTuple

import numpy as np

from clmath._kernels.call import Table
from clmath._problem.dft import FusedFunction, Kind
from clmath._problem.view import View


class IndexMap(NamedTuple):
    """Sends position p to two indices of the view: the front, `slope * p + offset`, and likewise the back.

    With a pivot, positions before it use the front and the others the back. Without one, the front holds
    the real part and the back the imaginary part, unless the view is complex. Indices outside the view
    load as zero and are not stored.
    """

    slope: int = 1
    offset: int = 0
    pivot: int = 0
    back_slope: int = 0
    back_offset: int = -1
    back_sign: int = 1
    weights: Table | None = None  # a complex factor for each position


class PlaneEdges(NamedTuple):
    """A plane is a convolution's block of two axes, whose rows lie along the further one."""

    row_offset: int  # from a row's position to its index in the view
    row_count: int  # of the view. Other rows load as zero and are not stored
    # The cyclic convolution spoils the rows and points before these, so they are not stored.
    first_row: int = 0
    first_point: int = 0


@dataclass(frozen=True, eq=False)
class Side:
    """Where a pass loads or stores, and what it does to each value on the way.

    A load applies the fields in their order here, and a store in the opposite order.
    """

    view: View
    axis: int
    position_step: int = 1  # from one point of a line to the next
    function: FusedFunction | None = None  # The view is a part of its values.
    plane: PlaneEdges | None = None
    roll: int = 0  # a store goes to this many indices later, cyclically
    is_bulk_copied: bool = False  # its rows are copied whole, and the pass meets them in local memory
    index_map: IndexMap | None = None
    limit: int = 0  # positions from here on load as zero and are not stored
    # If the view holds half of a Hermitian axis, its whole length. A position past the middle is then the
    # conjugate of one before it.
    hermitian_length: int = 0
    # Of a real four-step transform, the first factor. If twice a position past the middle is a multiple of
    # it, the mirror is computed too, and only that one is stored.
    pruned_factor: int = 1
    mirror_length: int = 0  # if a store also writes each entry's mirror, the axis's length
    mirror_weight: int = 0  # as in Dim; 0 if the view holds only half of this axis
    conjugate: bool = False
    chirp_length: int = 0  # of Bluestein's chirp to multiply by; a store conjugates first
    # The four-step twiddles: point j is multiplied by exp(-2 pi i * j * the line's twiddle index / this).
    twiddle_order: int = 0

    @staticmethod
    def along(view: View, axis: int, positions: int) -> "Side":
        """For a view that may have fewer positions than that."""
        return Side(view, axis, limit=view.shape[axis] if view.shape[axis] < positions else 0)

    @property
    def stride(self) -> int:
        return self.view.strides[self.axis]

    @property
    def point_gap(self) -> int:
        """In elements, from one point of a line to the next."""
        return abs(self.position_step * self.stride)


class Dim(NamedTuple):
    """One dimension of a pass's lines: its length, and what one more along it adds to each quantity."""

    length: int
    source: int = 0  # in elements
    source_position: int = 0
    target: int = 0
    target_position: int = 0
    twiddle_index: int = 0
    filter_spectrum: int = 0
    row_position: int = 0  # along the further axis of a plane
    # The rest is for a pass that stores mirrors, where this dimension is a transformed axis, or the part of
    # one from `mirror_start` on. A pass may compute both an entry and its mirror, with different rounding.
    # Their precedence says which is stored in both places: it is the sum, over the axes, of the weight
    # times 1 before the axis's middle, -1 after it, and 0 at an index that is its own mirror.
    mirror_length: int = 0
    mirror_start: int = 0
    mirror_weight: int = 0

    def reversed(self) -> "Dim":
        return self._replace(
            source=self.target,
            source_position=self.target_position,
            target=self.source,
            target_position=self.source_position,
        )


def complex_points(length: int, kind: Kind) -> int:
    """A real line of even length is packed: it is transformed as half as many complex points."""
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
    padded_length: int  # of the FFT that is run: `points`, or more for Bluestein's algorithm
    source: Side
    target: Side
    dims: tuple[Dim, ...]
    # With this, a line goes through an FFT, a product with it, a conjugation and another FFT. That leaves
    # the conjugate of a cyclic convolution.
    filter_spectrum: Table | View | None = None
    # A function that takes the place of that product. `filter_spectrum` is then its values, and a line of
    # kind FROM_REAL comes back as a real one.
    response: FusedFunction | None = None
    response_step: int = 1  # from one entry of a line's spectrum to the next, along the whole axis
    more_axes: tuple[Dim, ...] = ()  # further axes, whole and complex, to transform in the same trip
    mirrored_axes: tuple[int, ...] = ()  # of the views, along which a mirror's index differs from its entry's
    rader_prime: int = 0  # a factor of `points` that has no butterfly, and takes Rader's algorithm
    scale: float = 1.0

    @property
    def points(self) -> int:
        return complex_points(self.length, self.kind)

    @property
    def is_packed(self) -> bool:
        return self.points != self.length

    @property
    def is_real_filter(self) -> bool:
        return self.response is not None and self.kind is Kind.FROM_REAL

    @property
    def is_bluestein(self) -> bool:
        return self.padded_length != self.points

    @property
    def transform_count(self) -> int:
        """How many FFTs a line goes through."""
        return 1 if self.filter_spectrum is None else 2

    @property
    def filter_stride(self) -> int:
        spectrum = self.filter_spectrum
        return spectrum.strides[self.axes[0]] if isinstance(spectrum, View) else 1

    @property
    def line_count(self) -> int:
        return prod(dim.length for dim in self.dims)

    @property
    def block_points(self) -> int:
        """How many points are transformed together: those of a line, or of a block of several axes."""
        return self.padded_length * prod(axis.length for axis in self.more_axes)

    @property
    def functions(self) -> list[FusedFunction]:
        return [fused for fused in (self.source.function, self.response, self.target.function) if fused]

    @property
    def has_columns(self) -> bool:
        return self.response_step > 1 or self.is_by_columns(self.source) or self.is_by_columns(self.target)

    def line_gap(self, side: Side, dim: Dim) -> int:
        """In elements, from one line to the next along `dim`."""
        if dim.row_position:
            return dim.row_position * self.line_gap(side, self.more_axes[0])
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
        return tuple(sorted(self.dims, key=lambda dim: self.line_gap(side, dim) or inf))

    def reversed(self) -> "Pass":
        """The transposed operation. The DFT's matrix is symmetric, so only the sides change places."""
        kind = Kind.TO_REAL if self.kind is Kind.FROM_REAL else self.kind
        dims = tuple(dim.reversed() for dim in self.dims)
        return replace(self, kind=kind, source=self.target, target=self.source, dims=dims)
