"""How a pass on a GPU meets global memory: the radices at its two ends, and the way that its points move."""

from math import gcd, log, prod

import numpy as np

from clmath._kernels.fft.passes import Pass, Side
from clmath._kernels.fft.tile import AxisGaps, Move, Tile, first_axis, make_tile
from clmath._problem.dft import Kind
from clmath._problem.lengths import radices
from clmath._problem.operand import real_type

SECTOR_BYTES = 32  # the least that a memory access moves
BURST_BYTES = 128  # and the most
LARGEST_COMPOSITE = 16  # a larger radix saves a stage, but its registers cost as much
_LARGEST_HALVED = 27  # its first stage takes reals and keeps half of the results
# A work-item holds two mirrored butterflies, and half of the neighbours' points lie in one piece.
_LARGEST_MIRRORED = 8
_SMALL_RADICES = (2, 3, 4, 5)
_LEAST_MIRRORED_BYTES = 2 * BURST_BYTES
# A staged row needs no long accesses, but shorter ones would crowd into a few banks.
_SHORTEST_STAGED_MIRRORED = 32


def tile(one: Pass, lines: int, capacity: int) -> Tile:
    gaps = _gaps(one, one.source), _gaps(one, one.target)
    moves = _move(one, gaps[0], is_store=False), _move(one, gaps[1], is_store=True)
    is_filtered, itemsize = one.filter is not None, one.dtype.itemsize
    return make_tile(
        radices_of(one), lines, gaps, moves, one.points, is_filtered, is_halved(one), itemsize, capacity
    )


def is_halved(one: Pass) -> bool:
    """A real line of odd length needs half the work, but its results then come in short pieces."""
    is_odd_real = one.kind is Kind.FROM_REAL and not (one.is_packed or one.is_bluestein or one.more_axes)
    if one.length == one.rader_prime:  # rader.py halves those
        return False
    return is_odd_real and all(side.is_staged or one.is_by_columns(side) for side in (one.source, one.target))


def radices_of(one: Pass) -> tuple[tuple[int, ...], ...]:
    """For each axis. A mirrored stage gets the smallest."""
    largest = _LARGEST_HALVED if is_halved(one) and one.source.is_staged else LARGEST_COMPOSITE
    if one.rader_prime:
        rest = one.core // one.rader_prime
        return ((*(radices(rest, largest) if rest > 1 else ()), one.rader_prime),)
    axes = [radices(n, largest) for n in (one.core, *(axis.length for axis in one.more_axes))]
    if not one.is_packed or one.is_bluestein:
        return tuple(axes)
    if not (one.more_axes or one.has_columns):
        axes[0] = _ending_small(one.core, _least_mirrored(one)) or axes[0]
        if one.kind is Kind.FROM_REAL and one.source.fold and len(axes[0]) > 2:
            # A fold doubles the loads, so more work-items share them.
            axes[0] = axes[0][1], axes[0][0], *axes[0][2:]
    if one.kind is Kind.TO_REAL:
        *others, smallest = axes[first_axis(axes)]
        axes[first_axis(axes)] = smallest, *others
    return tuple(axes)


def width(one: Pass, side: Side) -> int:
    """Reals in one access. A packed real line moves in pairs, or in fours from Makhoul's order."""
    view, wanted = side.view, 4 if side.fold else 2
    is_whole = view.shape[side.axis] == one.length and not one.is_bluestein
    if side.fold and not (side.fold.slope == 2 and is_whole):
        return 1
    is_real_side = one.is_packed and (side is one.source) == (one.kind is Kind.FROM_REAL)
    is_dense = view.dtype == real_type(one.dtype) and side.stride == side.step == 1
    counts = one.length, side.limit, *(one.line_gap(side, dim) for dim in one.dims + one.more_axes)
    is_aligned = gcd(wanted, view.alignment // view.dtype.itemsize, *counts) == wanted
    return wanted if is_real_side and is_dense and is_aligned else 1


def _least_mirrored(one: Pass) -> int:
    """How many butterflies of a row a mirrored stage needs, for its accesses to be long enough."""
    spectrum = one.target if one.kind is Kind.FROM_REAL else one.source
    is_staged = spectrum.is_staged and not one.more_axes and one.points >= _SHORTEST_STAGED_MIRRORED
    return _SHORTEST_STAGED_MIRRORED // 4 if is_staged else _LEAST_MIRRORED_BYTES // one.dtype.itemsize


def _ending_small(points: int, least_butterflies: int) -> tuple[int, ...]:
    """The fewest radices that end in a small one, best a quarter of the first; else none."""
    options = [
        (*radices(points // last, LARGEST_COMPOSITE), last)
        for last in _SMALL_RADICES
        if points % last == 0 and points // last >= least_butterflies
    ]
    return min(options, key=lambda option: (len(option), abs(log(option[0] / option[-1] / 4))), default=())


def _gaps(one: Pass, side: Side) -> AxisGaps:
    axes = [side.point_gap, *(one.line_gap(side, axis) for axis in one.more_axes)]
    # Ranks, so that tiles that differ only in the strides' sizes are equal.
    return AxisGaps(-1 if one.is_by_columns(side) else np.inf, tuple(sorted(axes).index(gap) for gap in axes))


def _move(one: Pass, gaps: AxisGaps, is_store: bool) -> Move:
    """A stage saves a trip through local memory, but only a loop can follow any order in global memory."""
    axes = radices_of(one)
    axis = -1 if is_store else first_axis(axes)
    leg = axes[axis][-1 if is_store and one.filter is None else 0]
    # For one leg of a butterfly, neighbouring work-items move this much in one piece.
    is_innermost = gaps.lines > 0 and gaps.axes[axis] == 0
    run = prod(axes[axis]) // leg * one.dtype.itemsize if is_innermost else np.inf

    if one.is_packed and one.kind is (Kind.FROM_REAL if is_store else Kind.TO_REAL):
        is_spare = sum(map(len, axes)) > 1 and not (one.is_bluestein or one.rader_prime)
        if is_spare and leg <= _LARGEST_MIRRORED and run >= _least_mirrored(one) * one.dtype.itemsize:
            return Move.BY_A_MIRRORED_STAGE
        if is_store or not one.is_bluestein:  # Bluestein's padding and chirp come with the usual load.
            return Move.IN_A_MIRRORED_LOOP
    if leg == one.rader_prime:
        return Move.IN_A_LOOP
    if (one.target if is_store else one.source).is_staged and one.length % 2 and not one.more_axes:
        return Move.BY_A_STAGE  # Rows of an odd length seldom share a bank.
    if not is_store:
        return Move.BY_A_STAGE if run >= SECTOR_BYTES else Move.IN_A_LOOP
    # The cache makes whole sectors of loads that cut them, but not of stores.
    is_whole = (run >= BURST_BYTES or run % SECTOR_BYTES == 0) and width(one, one.target) < 4
    return Move.BY_A_STAGE if is_whole else Move.IN_A_LOOP
