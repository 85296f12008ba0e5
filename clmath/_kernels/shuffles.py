"""Networks of shuffles for a CPU. A shuffle lists lanes of two vectors, counted on through both."""

from collections.abc import Iterator
from typing import NamedTuple

# x86 shuffles cheaply within pieces of this size, and moves whole pieces cheaply.
_PIECE_BYTES = 16


class Exchange(NamedTuple):
    """Two rows of a square are replaced by two shuffles of them."""

    row: int
    other: int
    for_row: list[int]
    for_other: list[int]


def transposition(lanes: int, lane_bytes: int) -> Iterator[Exchange]:
    piece = min(_PIECE_BYTES // lane_bytes, lanes)
    for apart in (8, 4, 2, 1):
        if piece <= apart < lanes:
            first = [lane + (lanes - apart if lane & apart else 0) for lane in range(lanes)]
            yield from _exchanges(lanes, apart, first, apart)
    # In each piece, the even lanes of one vector and then those of the other.
    evens = [
        vector + start + lane
        for start in range(0, lanes, piece)
        for vector in (0, lanes)
        for lane in range(0, piece, 2)
    ]
    for apart in (1, 2, 4, 8):
        if apart < piece:
            yield from _exchanges(lanes, apart, evens, 1)


def _exchanges(lanes: int, apart: int, first: list[int], shift: int) -> Iterator[Exchange]:
    for row in range(lanes):
        if not row & apart:
            yield Exchange(row, row + apart, first, [lane + shift for lane in first])


class Interleaving(NamedTuple):
    """Two vectors each go through `spread`. Then two shuffles within pieces give their lanes in turn."""

    spread: list[int]
    low: list[int]
    high: list[int]


def interleaving(lanes: int, lane_bytes: int) -> Interleaving:
    half = min(_PIECE_BYTES // lane_bytes, lanes) // 2
    starts = range(0, lanes // 2, half)
    spread = [start + part + lane for start in starts for part in (0, lanes // 2) for lane in range(half)]
    low = [2 * start + lane + vector for start in starts for lane in range(half) for vector in (0, lanes)]
    return Interleaving(spread, low, [lane + half for lane in low])
