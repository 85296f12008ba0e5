"""How a work-group's tile lies in local memory, and which stages go over it.

The tile is an array with one dimension, a digit, for each radix, and one for its lines. A stage does
butterflies along one digit, in place, so it needs one barrier and only one butterfly's registers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from clmath._kernels.fft import tables

_BANK_BYTES = 128  # that local memory serves at once
_SAMPLED_ITEMS = 128


class Digit(NamedTuple):
    name: str
    size: int
    axis: int | None  # None for the lines
    input_weight: int  # its place value in the index of a point that is loaded
    output_weight: int  # and of one that is stored


class AxisGaps(NamedTuple):
    """How far apart neighbours lie in global memory on one side. Only the order matters."""

    lines: float
    axes: tuple[float, ...]


@dataclass(frozen=True)
class Stage:
    leg: Digit
    others: tuple[Digit, ...]  # what work-items count through, fastest first
    twiddles: int | None  # where its table starts; None for an axis's last radix, which has none
    loads: bool = False  # from global memory
    stores: bool = False
    filters: bool = False  # the middle of a convolution: butterfly, filter, butterfly
    retraces: bool = False  # after that middle, stages run backwards, with twiddles before the butterfly


class Tile(NamedTuple):
    digits: tuple[Digit, ...]  # fastest first, in local memory and at the source
    output_digits: tuple[Digit, ...]  # the same, fastest first at the target
    stages: tuple[Stage, ...]
    strides: tuple[tuple[str, int], ...]  # in local memory, by the digit's name
    size: int


@lru_cache(maxsize=256)
def make_tile(
    radices: tuple[tuple[int, ...], ...],
    lines: int,
    gaps: tuple[AxisGaps, AxisGaps],
    direct: tuple[bool, bool],
    filtered: bool,
    itemsize: int,
    capacity: int,
) -> Tile:
    """`direct` says whether the first stage loads, and the last one stores; else loops of their own do."""
    line = Digit("line", lines, None, 1, 1)
    legs = [
        Digit(f"digit{axis}_{i}", radix, axis, prod(sizes[i + 1 :]), prod(sizes[:i]))
        for axis, sizes in enumerate(radices)
        for i, radix in enumerate(sizes)
    ]

    def by_distance(side: int) -> tuple[Digit, ...]:
        def distance(digit: Digit) -> tuple[float, int]:
            weight = digit.output_weight if side and not filtered else digit.input_weight
            return gaps[side].lines if digit.axis is None else gaps[side].axes[digit.axis], weight

        return tuple(sorted([*legs, line], key=distance))

    digits = by_distance(0)
    table_sizes = [tables.stage_size(sizes, i) for sizes in radices for i in range(len(sizes))]
    stages = [
        Stage(leg, _without(digits, leg), sum(table_sizes[:i]) if leg.input_weight > 1 else None)
        for i, leg in enumerate(legs)
    ]
    if filtered:
        *inward, middle = stages
        in_filter_order = sorted(
            middle.others, key=lambda d: (d is line and digits[0] is not line, d is not line, d.output_weight)
        )
        middle = replace(middle, others=tuple(in_filter_order), filters=True)
        stages = [*inward, middle, *(replace(stage, retraces=True) for stage in reversed(inward))]
    stages[0] = replace(stages[0], loads=direct[0])
    if direct[1]:
        stages[-1] = replace(stages[-1], stores=True, others=_without(by_distance(1), stages[-1].leg))

    walks = [stage.others for stage in stages] + [by_distance(side) for side in (0, 1) if not direct[side]]
    strides, size = _padded_strides(digits, walks, _BANK_BYTES // itemsize, capacity)
    return Tile(digits, by_distance(1), tuple(stages), tuple(strides.items()), size)


def _without(digits: Sequence[Digit], leg: Digit) -> tuple[Digit, ...]:
    return tuple(digit for digit in digits if digit is not leg)


def _padded_strides(
    digits: Sequence[Digit], walks: Sequence[Sequence[Digit]], banks: int, capacity: int
) -> tuple[dict[str, int], int]:
    """Strides with the padding that least often sends neighbouring work-items to the same bank."""
    indices = np.zeros((len(walks), _SAMPLED_ITEMS, len(digits)), np.int64)
    for walk, columns in zip(walks, indices, strict=True):
        rest = np.arange(_SAMPLED_ITEMS)
        for digit in walk:
            rest, columns[:, digits.index(digit)] = np.divmod(rest, digit.size)

    def layout(pads: Sequence[int]) -> list[int]:
        """Each digit's stride, and then the size."""
        strides = [1]
        for digit, pad in zip(digits, [*pads, 0], strict=True):
            strides.append(strides[-1] * digit.size + pad)
        return strides

    def cost(pads: Sequence[int]) -> tuple[float, int]:
        *strides, size = layout(pads)
        hits = (indices @ strides % banks).reshape(-1, banks, 1) == np.arange(banks)
        return (np.inf if size > capacity else hits.sum(1).max(1).sum()), size

    pads = [0] * (len(digits) - 1)
    for i in [*reversed(range(len(pads))), *range(len(pads))]:
        # Padding may add an eighth to a stride: local memory limits how many groups run at once.
        most = min(banks - 1, max(layout(pads)[i + 1] // 8, 1))
        pads = min(([*pads[:i], pad, *pads[i + 1 :]] for pad in range(most + 1)), key=cost)
    *strides, size = layout(pads)
    return {digit.name: stride for digit, stride in zip(digits, strides, strict=True)}, size
