"""Runs passes on a GPU, or any device: a work-group takes a tile of lines through local memory.

Lengths and strides are compiled in. The number of lines, the direction and the scale are not.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from clmath._kernels.call import Argument, Counters, KernelCall, Source, Traits, ceil_div, round_up
from clmath._kernels.fft import fusion, steps
from clmath._kernels.fft.limits import Limits
from clmath._kernels.fft.passes import Dim, Pass, Side
from clmath._kernels.fft.tile import AxisGaps, Tile, make_tile
from clmath._problem.dft import Kind
from clmath._problem.lengths import radices
from clmath._problem.operand import real_type
from clmath._problem.view import View

_SECTOR_BYTES = 32  # the least that a memory access moves
_BURST_BYTES = 128  # and the most
_RESERVED_LOCAL_BYTES = 256  # some drivers keep a little for themselves
_SMALL_TILE_BYTES = 16 << 10  # short lines are gathered into tiles of this size
_REGISTER_BYTES = 256 << 10  # of a compute unit
_ITEM_STEP = 32
_LARGEST_COMPOSITE = 16  # a larger radix saves a stage, but its registers cost as much
_LARGEST_PRIME = 31  # a larger butterfly takes seconds to compile


class _Compiled(NamedTuple):
    """What the templates know of a pass."""

    source_type: np.dtype
    length: int
    points: int
    core: int
    from_real: bool
    to_real: bool
    filter_stride: int | None
    source: steps.SideFields
    target: steps.SideFields
    source_has_pairs: bool
    target_has_pairs: bool
    dims: tuple[Dim, ...]
    more_axes: tuple[Dim, ...]
    opposite_rows: tuple[int, int] | None
    lines: int
    tile: Tile


def limits(traits: Traits, dtype: np.dtype) -> Limits:
    points = _capacity(traits, dtype)
    return Limits(
        largest_prime=_LARGEST_PRIME,
        row_points=points,
        column_points=points * dtype.itemsize // _SECTOR_BYTES,
        filtered_points=points,
        block_points=points,
        sector_points=_SECTOR_BYTES // dtype.itemsize,
        least_lines=1,
        cached_bytes=traits.scratch_limit,
        scratch_bytes=traits.scratch_limit,
    )


def calls(run: Sequence[Pass], traits: Traits) -> list[KernelCall]:
    """One launch for the passes of `run`, if that pays; fusion.py says which may go together."""
    # The passes share one size of work-group, which suits them all if their tiles are of a size too.
    tile_points = max(_lines_per_tile(one, traits) * one.tile_points for one in run)
    lines = [_power_of_two(min(tile_points // one.tile_points, one.line_count)) for one in run]
    schedule = fusion.schedule(run, lines)
    if len(run) > 1 and not fusion.pays(run, schedule, traits.compute_units):
        return [call for one in run for call in calls([one], traits)]
    return [_call(run, lines, schedule, traits)]


def _call(run: Sequence[Pass], lines: Sequence[int], schedule: fusion.Schedule, traits: Traits) -> KernelCall:
    dtype = run[0].dtype
    compiled = tuple(_compile(one, count, traits) for one, count in zip(run, lines, strict=True))
    tiles = [each.tile for each in compiled]
    group_size = _group_size(tiles, dtype, traits)
    views = [
        view
        for one in run
        for view in (one.source.view, one.target.view, one.filter)
        if isinstance(view, View)
    ]
    reach = max(max(view.size, *map(abs, view.span)) for view in views)
    used_radices = (stage.leg.size for tile in tiles for stage in tile.stages)
    source = Source.of(
        "fft/tiled.cl.j2",
        **steps.variables(dtype, used_radices, 1, "int" if reach < 1 << 30 else "long"),
        passes=compiled,
        group_size=group_size,
        rounds=schedule.rounds,
        is_nvidia=traits.nvidia_capability is not None,
    )
    arguments: list[Argument] = [argument for one in run for argument in steps.arguments(one, _stages(one))]
    arguments.append(
        np.array([*np.ravel(schedule.shares), schedule.parts, schedule.lag, schedule.tickets], np.int64)
    )
    arguments.append(Counters(1 + schedule.parts * (len(run) - 1)) if len(run) > 1 else None)
    return KernelCall(source, "fft_passes", (schedule.tickets // schedule.rounds,), (group_size,), arguments)


def _compile(one: Pass, lines: int, traits: Traits) -> _Compiled:
    stages, is_filtered = _stages(one), one.filter is not None
    gaps = _gaps(one, one.source), _gaps(one, one.target)
    untangles = one.is_packed and one.kind is Kind.FROM_REAL
    direct = (
        _is_coalesced(one, gaps[0], axis=0, digit=0),
        _is_coalesced(one, gaps[1], axis=-1, digit=0 if is_filtered else -1) and not untangles,
    )
    dims = steps.in_reals(one, one.ordered_dims())
    return _Compiled(
        source_type=real_type(one.source.view.dtype),
        length=one.length,
        points=one.points,
        core=one.core,
        from_real=one.kind is Kind.FROM_REAL,
        to_real=one.kind is Kind.TO_REAL,
        filter_stride=one.filter_stride if is_filtered else None,
        source=steps.side_fields(one.source),
        target=steps.side_fields(one.target),
        source_has_pairs=_has_aligned_pairs(one, one.source),
        target_has_pairs=_has_aligned_pairs(one, one.target),
        # The slowest dimension's length is left out, so that another batch size needs no compile.
        dims=(*dims[:-1], *(dim._replace(length=0) for dim in dims[-1:])),
        more_axes=steps.in_reals(one, one.more_axes),
        opposite_rows=one.opposite_rows,
        lines=lines,
        tile=make_tile(
            stages, lines, gaps, direct, is_filtered, one.dtype.itemsize, _capacity(traits, one.dtype)
        ),
    )


def _capacity(traits: Traits, dtype: np.dtype) -> int:
    return (traits.local_bytes - _RESERVED_LOCAL_BYTES) // dtype.itemsize


def _power_of_two(most: int) -> int:
    return 1 << most.bit_length() - 1


def _stages(one: Pass) -> tuple[tuple[int, ...], ...]:
    """The radices of each axis."""
    return tuple(radices(n, _LARGEST_COMPOSITE) for n in (one.core, *(axis.length for axis in one.more_axes)))


def _lines_per_tile(one: Pass, traits: Traits) -> int:
    itemsize = one.dtype.itemsize
    most = _capacity(traits, one.dtype) // one.tile_points
    least, wanted, groups = 1, _SMALL_TILE_BYTES // (one.tile_points * itemsize), 2 * traits.compute_units
    if one.has_columns:
        # Reals make narrower columns than the complex points that they become.
        width = min(max(side.view.dtype.itemsize, itemsize // 2) for side in (one.source, one.target))
        least, groups = _SECTOR_BYTES // width, ceil_div(3 * traits.compute_units, 4)
        burst = _BURST_BYTES // width
        # A convolution has so much arithmetic that a second tile to overlap with is worth half a burst.
        wanted = max(wanted, burst // 2 if one.filter and most < 2 * burst else burst)
    return _power_of_two(min(max(min(wanted, one.line_count // groups), least), most, one.line_count))


def _gaps(one: Pass, side: Side) -> AxisGaps:
    axes = [side.point_gap, *(one.line_gap(side, axis) for axis in one.more_axes)]
    # Ranks, so that tiles that differ only in the strides' sizes are equal.
    return AxisGaps(-1 if one.is_by_columns(side) else np.inf, tuple(sorted(axes).index(gap) for gap in axes))


def _is_coalesced(one: Pass, gaps: AxisGaps, axis: int, digit: int) -> bool:
    """Whether, for one leg of a butterfly along this digit, neighbouring work-items fill a sector."""
    sizes = _stages(one)[axis]
    is_innermost = gaps.lines > 0 and gaps.axes[axis] == 0
    return not is_innermost or prod(sizes) // sizes[digit] * one.dtype.itemsize >= _SECTOR_BYTES


def _has_aligned_pairs(one: Pass, side: Side) -> bool:
    """Whether a packed real line can be moved as complex numbers."""
    is_plain = (
        not side.fold
        and one.is_packed
        and side.view.dtype == real_type(one.dtype)
        and side.stride == side.step == 1
    )
    is_real_side = (side is one.source) == (one.kind is Kind.FROM_REAL)
    is_even = all(
        count % 2 == 0
        for count in (side.limit, *(one.line_gap(side, dim) for dim in one.dims + one.more_axes))
    )
    return is_plain and is_real_side and is_even and side.view.alignment % one.dtype.itemsize == 0


def _group_size(tiles: Sequence[Tile], dtype: np.dtype, traits: Traits) -> int:
    """About one butterfly of the largest radix to a work-item, with the fewest work-items left idle."""
    stages = [
        (stage.leg.size, prod(digit.size for digit in stage.others))
        for tile in tiles
        for stage in tile.stages
    ]
    legs, counts = zip(*stages, strict=True)
    # Where local memory holds two tiles, so must the registers: one then computes while the other loads.
    resident = min(_capacity(traits, dtype) // max(tile.size for tile in tiles), 2)
    item_bytes = 2 * max(*legs, _LARGEST_COMPOSITE) * dtype.itemsize
    most = min(traits.max_group_size, _REGISTER_BYTES // (resident * item_bytes))
    least = round_up(min(*counts, most * 5 // 8), _ITEM_STEP)
    sizes = range(least, min(most, round_up(max(counts), _ITEM_STEP)) + 1, _ITEM_STEP)
    return min(
        sizes,
        key=lambda size: (sum(round_up(count, size) * leg for leg, count in stages), -size),
        default=most,
    )
