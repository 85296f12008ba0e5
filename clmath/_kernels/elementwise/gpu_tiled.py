"""Maps an expression over views on a GPU, where an input is dense along another axis than the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, prod
from typing import NamedTuple

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to, round_up
from clmath._kernels.call import Argument, KernelCall
from clmath._kernels.elementwise.gpu_items import (
    LEAST_RAGGED_WORDS,
    WORD_BYTES,
    GpuSource,
    item_elements,
    lines_are_words,
    shared_fields,
    word_width,
)
from clmath._kernels.elementwise.map import Access, transposed_axis, transposed_inputs
from clmath._kernels.elementwise.walk import Walk, rank_for
from clmath._kernels.profile import DeviceProfile
from clmath._problem.functions.expression import Expression

# What a work-item should load at once. With less, the memory waits for requests.
_ITEM_BYTES = 64
_BYTE_TILE_ITEM_BYTES = 128  # so that with two inputs too, the tile's lines are as long as a cache's
# The most that a tile may cover, as a multiple of what a smaller one does.
_MOST_WASTE = 1.15
# A smaller matrix stays in the first-level cache while a work-group or two read it.
_LEAST_MATRIX_BYTES = 5 << 10


class Tile(NamedTuple):
    columns: int  # along the first axis
    rows: int
    load_width: int  # the elements of a column that one access loads
    store_width: int  # the elements of a row that one access stores
    overlap: int  # rows that are left to the next tile, since a column's words may start before this one
    margin: int  # more columns, from which each row takes enough to start on a sector or word of the target
    padding: int  # the pitch in local memory is an odd multiple of this

    @property
    def area(self) -> int:
        return self.columns * self.rows

    @property
    def pitch(self) -> int:
        """In local memory, where the longer side is dense."""
        dense_side = self.columns + self.margin if self.columns >= self.rows else self.rows + self.overlap
        return round_up(dense_side, 2 * self.padding) + self.padding

    @property
    def local_elements(self) -> int:
        return (self.rows + self.overlap if self.columns >= self.rows else self.columns) * self.pitch


@dataclass(frozen=True, kw_only=True)
class TiledSource(GpuSource):
    template = "elementwise/gpu_tiled.cl.j2"

    tile: Tile
    group_size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("transposed" in self.accesses and self.rank >= 2, "a transposed input")
        tile, widest = self.tile, max(self.tile.load_width, self.tile.store_width)
        self.require(tile.area % (widest * self.group_size) == 0, "whole accesses for each")
        self.require(not tile.margin or tile.columns >= tile.rows, "dense rows for a margin")
        self.require(not tile.overlap or tile.rows <= self.group_size, "a work-item's columns to start alike")
        self.require(widest == 1 or not self.wraps, "plain axes for words")

    @property
    def loads(self) -> int:
        """Of a work-item, from each transposed input."""
        tile = self.tile
        return ceil_div((tile.margin + tile.columns) * tile.rows // tile.load_width, self.group_size)


def tiled_call(
    profile: DeviceProfile, expression: Expression, numbers: Sequence[Argument], walk: Walk, group_size: int
) -> KernelCall | None:
    """None where the caches do as well, or where local memory is too small."""
    across = transposed_axis(walk)
    # Within a short distance, the work-items that share an input's sector run together anyway.
    if not across or prod(axis.length for axis in walk.axes[:across]) <= profile.simd_width // 2:
        return None
    matrix_size = prod(axis.length for axis in walk.axes[: across + 1])
    if matrix_size * walk.views[-1].dtype.itemsize < _LEAST_MATRIX_BYTES:
        return None
    walk = walk.starting_with(0, across)
    tile = _best_tile(profile, expression, walk, group_size)
    if tile is None:
        return None
    transposed = transposed_inputs(walk)
    source = TiledSource(
        **shared_fields(expression, walk),
        accesses=_accesses(walk, tile),
        rank=rank_for(walk),
        tile=tile,
        group_size=group_size,
    )
    first, *others = walk.axes
    with_margin = replace(walk, axes=(first._replace(length=first.length + tile.margin), *others))
    axes, tiles = source.cut(with_margin, (tile.columns, tile.rows - tile.overlap))
    ends = {f"{source.views[view].name}_end": _end(walk, view) for view in transposed if tile.overlap}
    return source.call(walk, numbers, tiles, group_size, axes=axes, **ends)


def _best_tile(profile: DeviceProfile, expression: Expression, walk: Walk, group_size: int) -> Tile | None:
    usual_area = group_size * item_elements(expression, walk, _ITEM_BYTES)
    if walk.size < usual_area:  # not worth a kernel for its shape
        return None
    transposed = transposed_inputs(walk)
    element_bytes = sum(walk.views[view].dtype.itemsize for view in transposed)
    local_bytes = min(profile.local_bytes, profile.unit_local_bytes // 2)
    first, second = walk.axes[:2]

    def suits(tile: Tile) -> bool:
        has_single_loads = "strided" in _accesses(walk, tile)[:-1]
        is_of_bytes = tile.load_width == tile.store_width == WORD_BYTES
        item_bytes = _BYTE_TILE_ITEM_BYTES if is_of_bytes else _ITEM_BYTES
        elements = item_elements(expression, walk, item_bytes, 1 if has_single_loads else tile.load_width)
        fits = tile.area <= group_size * elements and tile.local_elements * element_bytes <= local_bytes
        return fits and 2 * min(tile.columns, first.length) * min(tile.rows, second.length) > tile.area

    def covered(tile: Tile) -> int:
        tiles = ceil_div(first.length + tile.margin, tile.columns) * ceil_div(
            second.length, tile.rows - tile.overlap
        )
        return tiles * tile.area

    most = item_elements(expression, walk, _BYTE_TILE_ITEM_BYTES, WORD_BYTES)
    areas = (group_size * most >> halvings for halvings in range(most.bit_length()))
    tiles = [*filter(suits, (_tile(profile, walk, area, group_size) for area in areas))]
    # Narrow elements keep the work-items busy, even past an edge. So there a smaller tile may be faster.
    least = min((covered(tile) for tile in tiles if tile.area >= usual_area), default=inf)
    return next((tile for tile in tiles if covered(tile) <= _MOST_WASTE * least), None)


def _accesses(walk: Walk, tile: Tile) -> tuple[Access, ...]:
    """A dense input's words are those of the target."""
    width, transposed = tile.store_width, transposed_inputs(walk)

    def has_words(view: int) -> bool:
        return word_width(walk, view, 0) == width > 1 and lines_are_words(walk, view, 0, width)

    return tuple(
        "transposed" if view in transposed else "dense" if has_words(view) and has_words(-1) else "strided"
        for view in range(len(walk.views))
    )


def _tile(profile: DeviceProfile, walk: Walk, area: int, group_size: int) -> Tile:
    """As square as the axes allow, in powers of two."""
    most_columns, most_rows = (power_of_two_up_to(2 * axis.length - 1) for axis in walk.axes[:2])
    columns = min(most_columns, max(1 << area.bit_length() // 2, area // most_rows))
    rows = area // columns
    margin = _sector_margin(profile, walk, columns) if columns >= rows else 0
    # With an odd multiple of this as the pitch, a warp that crosses the dense side meets each bank once.
    padding = max(1, profile.simd_width // min(columns, rows))
    tile = Tile(columns, rows, 1, 1, 0, margin, padding)
    is_narrow = all(walk.views[view].dtype.itemsize < WORD_BYTES for view in transposed_inputs(walk))
    if walk.wraps or not is_narrow or area < WORD_BYTES * group_size:
        return tile
    return _storing_words(_loading_words(tile, walk, group_size), walk)


def _loading_words(tile: Tile, walk: Walk, group_size: int) -> Tile:
    transposed = transposed_inputs(walk)
    width, *other_widths = {word_width(walk, view, 1) for view in transposed}
    if other_widths or width > tile.rows:
        return tile
    if all(lines_are_words(walk, view, 1, width) for view in transposed):
        return tile._replace(load_width=width)
    if LEAST_RAGGED_WORDS * width <= tile.rows <= group_size:
        return tile._replace(load_width=width, overlap=width)
    return tile


def _storing_words(tile: Tile, walk: Walk) -> Tile:
    width = word_width(walk, -1, 0)
    if width <= tile.columns and lines_are_words(walk, -1, 0, width):
        return tile._replace(store_width=width)
    if tile.columns >= max(tile.rows, LEAST_RAGGED_WORDS * width):
        return tile._replace(store_width=width, margin=max(tile.margin, width))
    return tile


def _sector_margin(profile: DeviceProfile, walk: Walk, columns: int) -> int:
    """Memory must read a sector to write a part of it. So rows that start within sectors are moved."""
    sector = profile.sector_bytes // walk.views[-1].dtype.itemsize
    along, *others = walk.axes
    is_worthwhile = along.steps[-1] == 1 and 1 < sector <= columns // 4 and along.length >= 4 * columns
    return sector if is_worthwhile and any(axis.steps[-1] % sector for axis in others) else 0


def _end(walk: Walk, view: int) -> np.int64:
    """The offset after the view's highest element."""
    return np.int64(1 + sum((axis.length - 1) * max(axis.steps[view], 0) for axis in walk.axes))
