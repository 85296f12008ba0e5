"""Joins passes into one launch, so that a small job pays for one, and a large one stays in the cache.

Work-groups draw tickets, which say what tile of which pass to do. A tile waits until the pass before has
finished its part of the data. All of that pass's tickets are lower, and so are held by groups that are
already running: no wait can be for ever.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import NamedTuple

from clmath._kernels.call import ceil_div
from clmath._kernels.fft.passes import Pass

_MOST_PASSES = 4
# A part is at least this many tiles, so that few of them are partly empty.
_LEAST_PART_TILES = 32


class Share(NamedTuple):
    """One pass's share of a schedule."""

    line_count: int
    part_lines: int
    part_tiles: int


class Schedule(NamedTuple):
    """Tickets come in steps. Step s holds the tiles of part s - i * lag for each pass i."""

    shares: tuple[Share, ...]
    parts: int
    lag: int

    @property
    def groups(self) -> int:
        steps = self.parts + self.lag * (len(self.shares) - 1)
        return steps * sum(share.part_tiles for share in self.shares)


def joined(passes: Sequence[Pass], cache_bytes: int) -> list[list[Pass]]:
    """Runs of passes whose data falls into independent slabs of at most `cache_bytes`."""
    runs: list[list[Pass]] = []
    for one in passes:
        run = [*runs[-1], one] if runs else []
        nbytes = max((each.source.view.size * each.dtype.itemsize for each in run[1:]), default=0)
        if 1 < len(run) <= _MOST_PASSES and nbytes <= cache_bytes * _slabs(run):
            runs[-1] = run
        else:
            runs.append([one])
    return runs


def schedule(run: Sequence[Pass], tile_lines: Sequence[int], resident_groups: int) -> Schedule:
    def cut(part_slabs: int) -> Schedule:
        part_lines = [one.line_count // slabs * part_slabs for one in run]
        shares = tuple(
            Share(one.line_count, lines, ceil_div(lines, in_tile))
            for one, lines, in_tile in zip(run, part_lines, tile_lines, strict=True)
        )
        # By the time that a tile starts, the groups that it waits for should have ended.
        lag = ceil_div(resident_groups, sum(share.part_tiles for share in shares))
        return Schedule(shares, ceil_div(slabs, part_slabs), lag if part_slabs < slabs else 0)

    slabs = _slabs(run)
    whole = cut(slabs)
    fewest_tiles = min(share.part_tiles for share in whole.shares)
    staggered = cut(min(ceil_div(_LEAST_PART_TILES * slabs, fewest_tiles), slabs))
    return staggered if len(run) > 1 and staggered.parts > 2 * staggered.lag else whole


def _slabs(run: Sequence[Pass]) -> int:
    """Into how many equal ranges of lines all the passes fall, such that no range touches another's data.

    Those are the indices of the axes that are outermost in every view, and that no pass transforms.
    """
    views = [side.view for one in run for side in (one.source, one.target)]
    is_chain = all(first.target.view == second.source.view for first, second in pairwise(run))
    if not is_chain or any(view.may_repeat_elements for view in views):
        return 1
    transformed = {axis for one in run for axis in one.axes}
    orders = [[axis for axis in view.outermost_first if view.shape[axis] > 1] for view in views]
    lengths = []
    for axes in zip(*orders, strict=False):
        if len(set(axes)) > 1 or axes[0] in transformed:
            break
        lengths.append(views[0].shape[axes[0]])
    return prod(lengths)
