"""Which tiles a launch has, and in which order. Only nvidia/fusion.py gives it several passes or parts."""

from typing import NamedTuple

import numpy as np

from clmath._kernels.arithmetic import ceil_div
from clmath._kernels.c_types import Struct


class Share(NamedTuple):
    """One pass's share of a schedule."""

    line_count: int
    part_lines: int
    part_tiles: int

    @staticmethod
    def of(line_count: int, part_lines: int, tile_lines: int) -> "Share":
        return Share(line_count, part_lines, ceil_div(part_lines, tile_lines))


SHARE_STRUCT = Struct("Share", **dict.fromkeys(Share._fields, np.int64))


def schedule_struct(pass_count: int) -> Struct:
    return Struct(
        "Schedule",
        shares=(SHARE_STRUCT, pass_count),
        **dict.fromkeys(["parts", "lag", "tile_count", "first_tile", "tile_step", "slabs"], np.int64),
    )


class Schedule(NamedTuple):
    """Tiles are numbered in steps. Step s holds the tiles of part s - i * lag, for each pass i."""

    shares: tuple[Share, ...]
    parts: int = 1
    lag: int = 0
    tiles: range | None = None  # of a single pass, those that this launch takes
    slabs: int = 1  # of those tiles: equal ranges, which work-groups take in turn

    @property
    def tiles_per_group(self) -> int:
        """How many tiles a work-group does, one after the other.

        In a single part, groups that only waited would crowd the working ones onto a few compute units.
        """
        return len(self.shares) if self.parts == 1 else 1

    @property
    def groups(self) -> int:
        if self.tiles:
            return len(self.tiles)
        tiles = [share.part_tiles for share in self.shares]
        return max(tiles) if self.parts == 1 else (self.parts + self.lag * (len(tiles) - 1)) * sum(tiles)

    def packed(self) -> np.ndarray:
        tiles = self.tiles or range(self.groups * self.tiles_per_group)
        return schedule_struct(len(self.shares)).pack(
            shares=self.shares,
            parts=self.parts,
            lag=self.lag,
            tile_count=len(tiles),
            first_tile=tiles.start,
            tile_step=tiles.step,
            slabs=self.slabs,
        )
