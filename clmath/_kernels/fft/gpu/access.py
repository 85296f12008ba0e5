"""How a pass on a GPU meets global memory: the radices at its two ends, and the way that its points move."""

from math import gcd, inf, log, prod

from clmath._kernels.fft.gpu.banks import LocalMemory
from clmath._kernels.fft.gpu.tile import AxisGaps, Middle, Move, Tile, first_axis, make_tile
from clmath._kernels.fft.passes import Pass, Side
from clmath._kernels.profile import DeviceProfile
from clmath._problem.dft import Kind
from clmath._problem.lengths import radices
from clmath._problem.operand import real_type

_SMALL_RADICES = (2, 3, 4, 5)


def tile_of(fft_pass: Pass, lines: int, profile: DeviceProfile) -> Tile:
    axes = radices_of(fft_pass, profile)
    load = _move(fft_pass, axes, _gaps(fft_pass, fft_pass.source), profile, is_store=False)
    store = _move(fft_pass, axes, _gaps(fft_pass, fft_pass.target), profile, is_store=True)
    return _tile(fft_pass, axes, lines, (load, store), 1, profile)


def held_tile_of(
    fft_pass: Pass, axes: tuple[tuple[int, ...], ...], lines: int, slices: int, profile: DeviceProfile
) -> Tile:
    return _tile(fft_pass, axes, lines, (Move.BY_A_STAGE, Move.BY_A_STAGE), slices, profile)


def _tile(
    fft_pass: Pass,
    axes: tuple[tuple[int, ...], ...],
    lines: int,
    moves: tuple[Move, Move],
    slices: int,
    profile: DeviceProfile,
) -> Tile:
    gaps = _gaps(fft_pass, fft_pass.source), _gaps(fft_pass, fft_pass.target)
    # In a four-step transform, neighbouring entries of a response belong to neighbouring lines.
    filter_gaps = gaps[0]._replace(lines=-1) if fft_pass.response_step > 1 else gaps[0]
    middle = None if fft_pass.filter_spectrum is None else Middle(filter_gaps, fft_pass.is_real_filter)
    memory = LocalMemory.of(profile, fft_pass.dtype)
    return make_tile(axes, lines, gaps, moves, fft_pass.points, middle, is_pruned(fft_pass), slices, memory)


def is_pruned(fft_pass: Pass) -> bool:
    """Whether the first stage of a real line of odd length drops the half of its results that are mirrors.

    That halves the work, but the outputs then come in short pieces. So it is only for columns and for rows in
    local memory, whose order does not matter.
    """
    if fft_pass.kind is not Kind.FROM_REAL or fft_pass.is_packed or fft_pass.is_bluestein:
        return False
    if fft_pass.more_axes or fft_pass.length == fft_pass.rader_prime:  # rader.py prunes the latter
        return False
    sides = fft_pass.source, fft_pass.target
    return all(side.is_bulk_copied or fft_pass.is_by_columns(side) for side in sides)


def radices_of(fft_pass: Pass, profile: DeviceProfile) -> tuple[tuple[int, ...], ...]:
    """For each axis. A split stage gets the smallest."""
    takes_reals = is_pruned(fft_pass) and fft_pass.source.is_bulk_copied
    largest = profile.fft.largest_pruned_radix if takes_reals else profile.fft.largest_composite_radix
    if fft_pass.rader_prime:
        rest = fft_pass.points // fft_pass.rader_prime
        return ((*(radices(rest, largest) if rest > 1 else ()), fft_pass.rader_prime),)
    lengths = fft_pass.padded_length, *(axis.length for axis in fft_pass.more_axes)
    axes = [radices(length, largest) for length in lengths]
    if fft_pass.more_axes and fft_pass.filter_spectrum is not None:
        # A large last radix spares twiddles. But the last axis's first stage loads, best with many legs.
        return *(axis[::-1] for axis in axes[:-1]), axes[-1]
    if not fft_pass.is_packed or fft_pass.is_bluestein:
        return tuple(axes)
    if fft_pass.is_real_filter:
        lasts = [n for n in range(2, profile.fft.largest_split_radix + 1) if fft_pass.points % n == 0]
        options = [(*radices(fft_pass.points // n, largest), n) for n in lasts if n < fft_pass.points]
        return (
            min(options, key=lambda option: (len(option), max(*option, 2 * option[-1])), default=axes[0]),
        )
    if not (fft_pass.more_axes or fft_pass.has_columns):
        axes[0] = _ending_small(fft_pass, profile) or axes[0]
        if fft_pass.kind is Kind.FROM_REAL and fft_pass.source.index_map and len(axes[0]) > 2:
            # An index map doubles the loads. A smaller first radix lets more work-items share them.
            axes[0] = axes[0][1], axes[0][0], *axes[0][2:]
    if fft_pass.kind is Kind.TO_REAL:
        *others, smallest = axes[first_axis(axes)]
        axes[first_axis(axes)] = smallest, *others
    return tuple(axes)


def width(fft_pass: Pass, side: Side) -> int:
    """Elements in one access. A packed real line moves two at a time, or four if in Makhoul's order."""
    view, wanted = side.view, 4 if side.index_map else 2
    is_whole = view.shape[side.axis] == fft_pass.length and not fft_pass.is_bluestein
    if not fft_pass.is_packed or (side.index_map and not (side.index_map.slope == 2 and is_whole)):
        return 1
    if (fused := side.function) and (
        side.index_map or gcd(fused.rolls[side.axis], fused.array.shape[side.axis]) % 2
    ):
        return 1
    is_real_side = fft_pass.is_real_filter or (side is fft_pass.source) == (fft_pass.kind is Kind.FROM_REAL)
    is_dense = view.dtype == real_type(fft_pass.dtype) and side.stride == side.position_step == 1
    line_gaps = (fft_pass.line_gap(side, dim) for dim in fft_pass.dims + fft_pass.more_axes)
    alignment = gcd(view.alignment // view.dtype.itemsize, fft_pass.length, side.limit, *line_gaps)
    return wanted if is_real_side and is_dense and alignment % wanted == 0 else 1


def _least_split_butterflies(fft_pass: Pass, profile: DeviceProfile) -> int:
    """How many butterflies of a row a split stage needs, for its accesses to coalesce."""
    spectrum = fft_pass.target if fft_pass.kind is Kind.FROM_REAL else fft_pass.source
    shortest = profile.fft.shortest_bulk_split_points
    if spectrum.is_bulk_copied and not fft_pass.more_axes and fft_pass.points >= shortest:
        return shortest // 4
    # Work-items count through half of the butterflies, and that half must fill a cache line.
    return 2 * profile.cache_line_bytes // fft_pass.dtype.itemsize


def _ending_small(fft_pass: Pass, profile: DeviceProfile) -> tuple[int, ...]:
    """The fewest radices that end in a small one, at best a quarter of the first; else none."""
    points, least_butterflies = fft_pass.points, _least_split_butterflies(fft_pass, profile)
    options = [
        (*radices(points // last, profile.fft.largest_composite_radix), last)
        for last in _SMALL_RADICES
        if points % last == 0 and points // last >= least_butterflies
    ]
    return min(options, key=lambda option: (len(option), abs(log(option[0] / option[-1] / 4))), default=())


def _gaps(fft_pass: Pass, side: Side) -> AxisGaps:
    axes = [side.point_gap, *(fft_pass.line_gap(side, axis) for axis in fft_pass.more_axes)]
    # Ranks, so that tiles that differ only in the strides' sizes are equal.
    ranks = tuple(sorted(axes).index(gap) for gap in axes)
    return AxisGaps(-1 if fft_pass.is_by_columns(side) else inf, ranks)


def _move(
    fft_pass: Pass, axes: tuple[tuple[int, ...], ...], gaps: AxisGaps, profile: DeviceProfile, is_store: bool
) -> Move:
    """A stage saves a trip through local memory, but only a loop can follow any order in global memory."""
    side, itemsize = fft_pass.target if is_store else fft_pass.source, fft_pass.dtype.itemsize
    # A convolution ends with the stage that it began with.
    axis, place = (-1, -1) if is_store and fft_pass.filter_spectrum is None else (first_axis(axes), 0)
    radix = axes[axis][place]
    # For one leg of a butterfly, neighbouring work-items move this much in one piece.
    is_innermost = gaps.lines > 0 and gaps.axes[axis] == 0
    piece_bytes = prod(axes[axis]) // radix * itemsize if is_innermost else inf

    if fft_pass.is_real_filter:
        if len(axes[0]) == 1:  # Its only stage is the middle.
            return Move.IN_A_LOOP
    elif fft_pass.is_packed and fft_pass.kind is (Kind.FROM_REAL if is_store else Kind.TO_REAL):
        has_spare_stage = sum(map(len, axes)) > 1 and not (fft_pass.is_bluestein or fft_pass.rader_prime)
        coalesces = piece_bytes >= _least_split_butterflies(fft_pass, profile) * itemsize
        if has_spare_stage and radix <= profile.fft.largest_split_radix and coalesces:
            return Move.BY_A_SPLIT_STAGE
        if is_store or not fft_pass.is_bluestein:  # Bluestein's padding and chirp come with the usual load.
            return Move.IN_A_SPLIT_LOOP
    if radix == fft_pass.rader_prime:
        return Move.IN_A_LOOP
    if side.is_bulk_copied and fft_pass.length % 2 and not fft_pass.more_axes:
        return Move.BY_A_STAGE  # Rows of an odd length seldom share a bank.
    if not is_store:
        return Move.BY_A_STAGE if piece_bytes >= profile.sector_bytes else Move.IN_A_LOOP
    # The cache merges loads of parts of a sector, but not such stores.
    coalesces = piece_bytes >= profile.cache_line_bytes or piece_bytes % profile.sector_bytes == 0
    return Move.BY_A_STAGE if coalesces and width(fft_pass, side) < 4 else Move.IN_A_LOOP
