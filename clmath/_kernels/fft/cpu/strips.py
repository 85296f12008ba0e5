"""How a work-item's tiles form strips, and how those lie in its workspace. strips.cl.j2 has the terms."""

from collections.abc import Sequence
from itertools import pairwise
from math import lcm, prod
from typing import NamedTuple

from clmath._kernels.fft.cpu.source import CpuSource
from clmath._kernels.fft.passes import Dim, Pass

_NEAREST_BYTES = 16 << 10  # half of a first-level cache
_COLUMN_RUN_BYTES = 512  # memory serves less than this from one place far more slowly
_FEW_TILES, _MANY_TILES = 4, 16
_FEW_POINTS = 64  # in all the tiles of a strip. Finding its way takes about as long as transforming them
_PAGE_BYTES = 4096


class Strips(NamedTuple):
    pitch: int  # in the workspace, from one tile to the next
    spare_start: int  # from a tile's points to its spare room
    tiles_together: int  # so many stay in the first-level cache from one stage to the next
    most_tiles: int
    alike_lines: int  # a strip stays within one such run of lines
    tile_step: Dim  # what the next tile adds to each quantity. Its length counts lines


def has_mirror_lines(fft_pass: Pass) -> bool:
    target = fft_pass.target
    has_other_axes = any(dim.mirror_length for dim in fft_pass.dims)
    return bool(target.mirror_length) and (has_other_axes or target.position_step > 1)


def maps_whole_lines(fft_pass: Pass) -> bool:
    """Whether it is all of a cosine transform. A convolution's index maps only shift."""
    sides = fft_pass.source, fft_pass.target
    maps = [side.index_map for side in sides if side.index_map and side.position_step == 1]
    return len(maps) == 2 and any(each.pivot or each.weights for each in maps)


def nearest_points(source: CpuSource) -> int:
    """Of a tile that stays in the first-level cache."""
    return _NEAREST_BYTES // (source.lane_count * source.dtype.itemsize)


def strips_for(fft_pass: Pass, dims: Sequence[Dim], source: CpuSource) -> Strips:
    """`dims` are the pass's own, fastest first and in reals."""
    lanes, sides, length = source.lane_count, (fft_pass.source, fft_pass.target), fft_pass.padded_length
    needs_spare = (
        fft_pass.filter_spectrum is not None
        or maps_whole_lines(fft_pass)
        or any(side.chirp_length for side in sides)
    )
    # An odd pitch keeps the tiles' points in different sets of the cache.
    pitch = min((length + 1) * (1 + needs_spare) | 1, source.capacity)

    most_tiles = together = max(1, nearest_points(source) // pitch)
    for side in filter(fft_pass.is_by_columns, sides):
        most_tiles = max(most_tiles, _COLUMN_RUN_BYTES // (lanes * side.view.dtype.itemsize))
    # Half of the cache is left for the lines on their way, unless the strip would then be too narrow.
    room = max(source.capacity // 2 // pitch, min(_FEW_TILES, source.capacity // pitch))
    most_tiles = 1 if has_mirror_lines(fft_pass) else min(most_tiles, room)

    along = _strip_dim(dims, length, lanes) if most_tiles > 1 else 0
    inner = prod(dim.length for dim in dims[:along])
    # After so many lines, the lanes fall among the faster dimensions as they did before.
    lines = lcm(inner, lanes)
    step = _times(dims[along], lines // inner, lines)
    return Strips(pitch, length + 1, together, most_tiles, inner * dims[along].length, step)


def _strip_dim(dims: Sequence[Dim], points: int, lanes: int) -> int:
    """The one along which a strip's tiles follow each other: the fastest that makes strips long enough."""
    inner = 1
    for index, (dim, slower) in enumerate(pairwise(dims)):
        run = inner * dim.length
        tiles, slower_tiles = run // lcm(inner, lanes), run * slower.length // lcm(run, lanes)
        has_small_runs = run * points < _FEW_POINTS * lanes and slower_tiles >= _MANY_TILES
        has_few_tiles = tiles < _FEW_TILES and run < _MANY_TILES * lanes
        if slower.length == 1 or not (has_few_tiles or has_small_runs):
            return index
        inner = run
    return len(dims) - 1


def prefetch_distance(row_gap: int, real_bytes: int, lanes: int) -> int:
    """In reals, as the gap between rows is: a tile, or at least a page.

    Only rows that share a page gain, since the processor's own prefetcher serves longer ones.
    """
    page = _PAGE_BYTES // real_bytes
    return max(lanes * row_gap, page) if 0 < 2 * row_gap <= page + lanes else 0


def _times(dim: Dim, count: int, lines: int) -> Dim:
    return Dim(lines, *(count * step for step in dim[1:]))
