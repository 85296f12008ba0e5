"""Maps an expression over views on a CPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isqrt
from typing import NamedTuple

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to, round_up
from clmath._kernels.call import Argument, KernelCall
from clmath._kernels.elementwise.functions.code import Code, working_part
from clmath._kernels.elementwise.functions.cost import instructions
from clmath._kernels.elementwise.map import (
    MapSource,
    access_along_first_axis,
    transposed_axis,
    transposed_inputs,
)
from clmath._kernels.elementwise.walk import Axis, Walk, Wrap, rank_for
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.shuffles import Exchange, transposition
from clmath._problem.functions.expression import Expression

LEAST_WIDTH, _MOST_WIDTH = 4, 16
_BLOCK_ELEMENTS = 1 << 14
_LEAST_BLOCK_ELEMENTS = 1 << 11  # enough to outweigh finding a block
# PoCL gives its first thread one group more than its share, which matters less the more there are.
_GROUPS_PER_CORE = 32
_CHEAP_INSTRUCTIONS = 24  # up to here, the loop's own work shows
_LINE_BYTES = 64
_TILE_BYTES = 32 << 10  # about a first-level cache
# Where rows share cache lines, the lines of a block's row must stay in the cache until the next row.
_SHARING_ROW_LINES = 128


class Square(NamedTuple):
    """Of elements that are transposed in registers."""

    lane_type: str
    side: int
    exchanges: list[Exchange]


@dataclass(frozen=True, kw_only=True)
class CpuSource(MapSource):
    template = "elementwise/cpu.cl.j2"

    width: int
    tile_side: int  # of the blocks, where inputs are transposed

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.width in (4, 8, 16) and self.rank >= 2, "vectors, and rows")
        self.require(bool(self.tile_side) == ("transposed" in self.accesses), "tiles for transposed inputs")
        self.require(not (self.tile_side and self.wraps), "tiles that do not wrap")

    @property
    def code(self) -> Code:
        return Code({"function": self.expression}, self.width)

    @property
    def is_cheap(self) -> bool:
        return instructions(self.expression) <= _CHEAP_INSTRUCTIONS

    @property
    def unrolled(self) -> int:
        """How many vectors of narrow types make a cache line."""
        return max(1, _LINE_BYTES // (self.width * max(dtype.itemsize for dtype in self.dtypes)))

    @property
    def squares(self) -> list[Square | None]:
        """For each view. No vector has lanes of 16 bytes."""
        lanes = {1: ("uchar", 16), 2: ("ushort", 8), 4: ("uint", 8), 8: ("ulong", 4)}
        return [
            Square(*lanes[size], [*transposition(lanes[size][1], size)]) if size in lanes else None
            for size in (dtype.itemsize for dtype in self.dtypes)
        ]


def plan(
    profile: DeviceProfile, expression: Expression, numbers: Sequence[Argument], walk: Walk
) -> KernelCall:
    if len(expression.nodes) == 1 and expression.arrays:
        walk = _in_widest_words(walk)
        expression = Expression.identity(walk.views[0].dtype)
    # Vectors run along the innermost axis that can fill one.
    along = next((i for i, axis in enumerate(walk.axes) if axis.length >= LEAST_WIDTH), 0)
    across = 0 if along else transposed_axis(walk)
    walk = walk if across is None else walk.starting_with(along, across)
    # A single short row is not worth a kernel of its own.
    width = vector_width(profile, expression, _usual_stretch(walk.axes[0]) if walk.axes[1:] else _MOST_WIDTH)
    transposed = []
    if across and not walk.wraps and min(axis.length for axis in walk.axes[:2]) >= _MOST_WIDTH:
        transposed = transposed_inputs(walk)
    side = _tile_side(walk, transposed)
    groups = _GROUPS_PER_CORE * profile.compute_units
    elements = min(max(walk.size // groups, _LEAST_BLOCK_ELEMENTS), _BLOCK_ELEMENTS)
    columns = elements if across is None else _sharing_columns(profile, walk)
    columns = side or round_up(min(columns, walk.axes[0].length), width)
    rows = side or max(elements // columns, 1)
    source = CpuSource(
        expression=expression,
        dtypes=tuple(view.dtype for view in walk.views),
        accesses=tuple(
            "transposed" if view in transposed else access_along_first_axis(walk, view)
            for view in range(len(walk.views))
        ),
        width=width,
        tile_side=side,
        rank=rank_for(walk),
        is_wide=True,
        wraps=walk.wraps,
        on_cpu=True,
    )
    axes, blocks = source.cut(walk, (columns, rows))
    block_shape = {"block_columns": np.int64(columns), "block_rows": np.int64(rows)}
    groups = min(groups, blocks, ceil_div(walk.size, _LEAST_BLOCK_ELEMENTS))
    return source.call(walk, numbers, groups, 1, axes=axes, blocks=np.int64(blocks), **block_shape)


def _in_widest_words(walk: Walk) -> Walk:
    """A plain copy need not take complex numbers apart."""
    word, first = np.dtype(np.uint64), walk.axes[0]
    dtype = walk.views[0].dtype
    if dtype.kind != "c" or any(view.base_alignment < word.itemsize for view in walk.views):
        return walk
    views = tuple(replace(view, dtype=word) for view in walk.views)
    if dtype.itemsize == word.itemsize:
        return replace(walk, views=views)
    if first.steps != (1, 1):
        return walk
    wrap = first.wrap and Wrap(*(2 * index for index in first.wrap))
    others = (axis._replace(steps=tuple(2 * step for step in axis.steps)) for axis in walk.axes[1:])
    return Walk(views, (Axis(2 * first.length, first.steps, wrap), *others))


def vector_width(profile: DeviceProfile, expression: Expression, run: int) -> int:
    """Two registers of the widest type, since the loop's own work counts beside that of one.

    It is less where that does not fit a run of so many elements.
    """
    width = 2 * profile.vector_bytes // max(working_part(node.dtype).itemsize for node in expression.nodes)
    return power_of_two_up_to(min(_MOST_WIDTH, max(LEAST_WIDTH, min(width, run))))


def _usual_stretch(axis: Axis) -> int:
    """A roll cuts each row in two. Vectors fit the shorter piece, unless that is a small part of the row."""
    cut = min(axis.wrap.start, axis.wrap.period - axis.wrap.start) if axis.wrap else 0
    return min(cut, axis.length) if 4 * cut > axis.length else axis.length


def _tile_side(walk: Walk, transposed: Sequence[int]) -> int:
    element_bytes = sum(walk.views[view].dtype.itemsize for view in transposed)
    return element_bytes and round_up(isqrt(_TILE_BYTES // element_bytes), _MOST_WIDTH)


def _sharing_columns(profile: DeviceProfile, walk: Walk) -> int:
    steps = zip(walk.axes[0].steps, walk.views, strict=True)
    column_bytes = max(1, *(abs(step) * view.dtype.itemsize for step, view in steps))
    return _SHARING_ROW_LINES * max(1, profile.cache_line_bytes // column_bytes)
