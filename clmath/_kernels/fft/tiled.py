"""Runs a pass on a GPU, or any device: a work-group takes a tile of lines through local memory.

Lengths and strides are compiled in. The number of lines, the direction and the scale are not.
"""

from math import prod

import numpy as np

from clmath._kernels.call import KernelCall, Source, Traits, ceil_div, round_up
from clmath._kernels.fft import steps
from clmath._kernels.fft.lengths import radices
from clmath._kernels.fft.passes import Pass, Side
from clmath._kernels.fft.planner import Limits
from clmath._kernels.fft.tile import AxisGaps, Tile, make_tile
from clmath._problem.dft import Kind

_SECTOR_BYTES = 32  # the least that a memory access moves
_BURST_BYTES = 128  # and the most
_RESERVED_LOCAL_BYTES = 256  # some drivers keep a little for themselves
_SMALL_TILE_BYTES = 16 << 10  # short lines are gathered into tiles of this size
_GROUPS_PER_UNIT = 2
_LARGEST_COMPOSITE = 16  # a larger radix saves a stage, but its registers cost as much
_REGISTER_BYTES = 256 << 10  # of a compute unit
_ITEM_STEP = 32
_LARGEST_PRIME = 31


def limits(traits: Traits, dtype: np.dtype) -> Limits:
    points = _capacity(traits, dtype)
    return Limits(
        largest_prime=_LARGEST_PRIME,
        row_points=points,
        column_points=points * dtype.itemsize // _SECTOR_BYTES,
        filtered_points=points,
        block_points=points,
        least_lines=1,
        cached_bytes=traits.scratch_limit,
        scratch_bytes=traits.scratch_limit,
    )


def call(one: Pass, traits: Traits) -> KernelCall:
    lengths = (one.core, *(axis.length for axis in one.more_axes))
    stages = tuple(radices(length, _LARGEST_COMPOSITE) for length in lengths)
    lines = _lines_per_tile(one, prod(lengths), traits)
    untangles = one.is_packed and one.kind is Kind.FROM_REAL
    gaps = _gaps(one, one.source), _gaps(one, one.target)
    direct = (
        _is_coalesced(one, gaps[0], stages, (0, 0)),
        _is_coalesced(one, gaps[1], stages, (0, 0) if one.filter else (len(stages) - 1, -1)) and not untangles,
    )
    capacity = _capacity(traits, one.dtype)
    tile = make_tile(stages, lines, gaps, direct, one.filter is not None, one.dtype.itemsize, capacity)
    group_size = _group_size(tile, one.dtype, traits)

    dims = steps.in_reals(one, one.ordered_dims())
    reach = max(one.line_count, *(max(map(abs, side.view.span)) for side in (one.source, one.target)))
    source = Source.of(
        "fft/tiled.cl.j2",
        **steps.variables(one, (radix for axis in stages for radix in axis), 1, "int" if reach < 1 << 30 else "long"),
        length=one.length,
        points=one.points,
        core=one.core,
        from_real=one.kind is Kind.FROM_REAL,
        to_real=one.kind is Kind.TO_REAL,
        filtered=one.filter is not None,
        source=steps.side_fields(one.source),
        target=steps.side_fields(one.target),
        source_has_pairs=_has_aligned_pairs(one, one.source),
        target_has_pairs=_has_aligned_pairs(one, one.target),
        # The slowest dimension's length is left out, so that another batch size needs no compile.
        dims=(*dims[:-1], *(dim._replace(length=0) for dim in dims[-1:])),
        more_axes=steps.in_reals(one, one.more_axes),
        lines=lines,
        tile=tile,
        group_size=group_size,
    )
    arguments = [*steps.arguments(one, stages), np.int64(one.line_count)]
    return KernelCall(source, "fft_pass", (ceil_div(one.line_count, lines),), (group_size,), arguments)


def _capacity(traits: Traits, dtype: np.dtype) -> int:
    return (traits.local_bytes - _RESERVED_LOCAL_BYTES) // dtype.itemsize


def _lines_per_tile(one: Pass, points: int, traits: Traits) -> int:
    itemsize = one.dtype.itemsize
    line_bytes = points * itemsize
    least, wanted = 1, _SMALL_TILE_BYTES // line_bytes
    if one.has_columns(one.source) or one.has_columns(one.target):
        least = _SECTOR_BYTES // itemsize
        wanted = max(wanted, _BURST_BYTES // itemsize)
    wanted = min(wanted, one.line_count // (_GROUPS_PER_UNIT * traits.compute_units))
    lines = min(max(wanted, least), _capacity(traits, one.dtype) // points, one.line_count)
    return 1 << lines.bit_length() - 1


def _gaps(one: Pass, side: Side) -> AxisGaps:
    axes = [one.point_gap(side), *(one.line_gap(side, axis) for axis in one.more_axes)]
    # Ranks, so that tiles that differ only in the strides' sizes are equal.
    return AxisGaps(-1 if one.has_columns(side) else np.inf, tuple(sorted(axes).index(gap) for gap in axes))


def _is_coalesced(one: Pass, gaps: AxisGaps, stages: tuple[tuple[int, ...], ...], leg: tuple[int, int]) -> bool:
    """Whether, for one leg of a butterfly along this digit, neighbouring work-items fill a sector."""
    axis, digit = leg
    if gaps.lines < 0 or gaps.axes[axis] > 0:
        return True
    return prod(stages[axis]) // stages[axis][digit] * one.dtype.itemsize >= _SECTOR_BYTES


def _has_aligned_pairs(one: Pass, side: Side) -> bool:
    """Whether a packed real line can be moved as complex numbers."""
    is_plain = one.is_packed and side.view.dtype.itemsize * 2 == one.dtype.itemsize and side.view.dtype.kind == "f"
    gaps = [one.line_gap(side, dim) for dim in one.dims]
    is_even = side.view.alignment % one.dtype.itemsize == 0 and all(n % 2 == 0 for n in (side.limit, *gaps))
    return is_plain and is_even and side.stride == side.step == 1


def _group_size(tile: Tile, dtype: np.dtype, traits: Traits) -> int:
    """About one butterfly of the largest radix to a work-item, with the fewest work-items left idle."""
    points = prod(digit.size for digit in tile.digits)
    legs = [stage.leg.size for stage in tile.stages]
    # Where local memory holds two tiles, so must the registers: one then computes while the other loads.
    resident = min(_capacity(traits, dtype) // tile.size, 2)
    item_bytes = 2 * max(*legs, _LARGEST_COMPOSITE) * dtype.itemsize
    most = min(traits.max_group_size, _REGISTER_BYTES // (resident * item_bytes))
    least = min(points // max(legs), most * 5 // 8)
    sizes = range(round_up(least, _ITEM_STEP), min(most, round_up(points // min(legs), _ITEM_STEP)) + 1, _ITEM_STEP)

    def occupied(size: int) -> tuple[int, int]:
        return sum(round_up(points // leg, size) * leg for leg in legs), -size

    return min(sizes, key=occupied, default=most)
