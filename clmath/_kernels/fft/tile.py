"""How a work-group's tile lies in local memory, and which stages go over it.

The tile is an array with one dimension, a digit, for each radix, and one for its lines. A stage does
butterflies along one digit, in place, so it needs one barrier and only one butterfly's registers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from itertools import permutations
from math import prod
from typing import NamedTuple

from clmath._kernels.fft import banks, tables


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
    others: tuple[Digit, ...]  # fastest first
    twiddles: int | None  # where its table starts; None for an axis's last radix, which has none
    loads: bool = False  # from global memory
    stores: bool = False
    filters: bool = False  # the middle of a convolution: butterfly, filter, butterfly
    retraces: bool = False  # after that middle, stages run backwards, with twiddles before the butterfly
    # Next to a real line's spectrum, butterflies go in opposite pairs. How many lie along each axis.
    mirrored: tuple[int, ...] = ()

    @property
    def walk(self) -> tuple[Digit, ...]:
        """What work-items count through, fastest first."""
        if not self.mirrored:
            return self.others
        (line,) = (digit for digit in self.others if digit.axis is None)
        halved = self.mirrored[0] // 2 + 1, *self.mirrored[1:]
        indices = tuple(Digit(f"k{axis}", count, axis, 1, 1) for axis, count in enumerate(halved))
        return (line, *indices) if self.others[0] is line else (*indices, line)


class Move(Enum):
    """How points get between global memory and the tile, on one side."""

    IN_A_LOOP = auto()
    BY_A_STAGE = auto()
    BY_A_MIRRORED_STAGE = auto()
    IN_A_MIRRORED_LOOP = auto()  # which is such a stage of radix 1


class Cycle(NamedTuple):
    """The digits of Rader's convolution, which in local memory stand for a prime one."""

    prime: Digit
    legs: tuple[Digit, ...]
    is_halved: bool  # as a tile may be, below
    gains: int  # where they start, after the twiddles


class Tile(NamedTuple):
    digits: tuple[Digit, ...]  # fastest first, in local memory and at the source
    output_digits: tuple[Digit, ...]  # the same, fastest first at the target
    stages: tuple[Stage, ...]
    strides: tuple[tuple[str, int], ...]  # in local memory, by the digit's name
    size: int
    # Of a real line's first stage, only the outputs up to the middle go on: the others are their conjugates.
    is_halved: bool
    cycle: Cycle | None = None


def first_axis(radices: Sequence[Sequence[int]]) -> int:
    """The last stage is along the last axis, so it stores whole rows. If it can, the first loads such."""
    return len(radices) - 1 if len(radices[-1]) > 1 else 0


@lru_cache(maxsize=256)
def make_tile(
    radices: tuple[tuple[int, ...], ...],
    lines: int,
    gaps: tuple[AxisGaps, AxisGaps],
    moves: tuple[Move, Move],
    points: int,
    filtered: bool,
    is_halved: bool,
    itemsize: int,
    capacity: int,
) -> Tile:
    """`points` is the length of the first axis before Bluestein's padding."""
    line = Digit("line", lines, None, 1, 1)
    legs = [
        Digit(f"digit{axis}_{i}", radix, axis, prod(sizes[i + 1 :]), prod(sizes[:i]))
        for axis, sizes in enumerate(radices)
        for i, radix in enumerate(sizes)
    ]
    first_leg = legs[0]
    if is_halved:
        legs[0] = first_leg._replace(size=first_leg.size // 2 + 1)

    def by_distance(side: int) -> tuple[Digit, ...]:
        def distance(digit: Digit) -> tuple[float, int]:
            weight = digit.output_weight if side and not filtered else digit.input_weight
            return gaps[side].lines if digit.axis is None else gaps[side].axes[digit.axis], weight

        return tuple(sorted([*legs, line], key=distance))

    def moving(stage: Stage, side: int) -> Stage:
        stage = replace(stage, others=without(by_distance(side), stage.leg))
        if moves[side] is not Move.BY_A_STAGE:
            counts = [points, *map(prod, radices[1:])]
            counts[stage.leg.axis or 0] //= stage.leg.size
            stage = replace(stage, mirrored=tuple(counts))
        return replace(stage, stores=True) if side else replace(stage, loads=True)

    digits = by_distance(0)
    stages = [
        Stage(leg, without(digits, leg), start if leg.input_weight > 1 else None)
        for leg, start in zip(legs, tables.stage_starts(radices), strict=False)
    ]
    stages[0] = replace(stages[0], leg=first_leg)
    stages.insert(0, stages.pop(sum(map(len, radices[: first_axis(radices)]))))
    if filtered:
        *inward, middle = stages
        in_filter_order = sorted(
            middle.others, key=lambda d: (d is line and digits[0] is not line, d is not line, d.output_weight)
        )
        middle = replace(middle, others=tuple(in_filter_order), filters=True)
        stages = [*inward, middle, *(replace(stage, retraces=True) for stage in reversed(inward))]
    for side, end in enumerate((0, -1)):
        if moves[side] is Move.IN_A_MIRRORED_LOOP:
            stages.insert(len(stages) * side, Stage(Digit("none", 1, 0, 1, 1), (), None))
        if moves[side] is not Move.IN_A_LOOP:
            stages[end] = moving(stages[end], side)

    # Work-items that touch global memory must follow its order. Others may count in any.
    walks = [
        [stage.others] if stage.loads or stage.stores or stage.filters else orders(stage.others)
        for stage in stages
    ]
    walks += [[by_distance(side)] for side in (0, 1) if moves[side] is Move.IN_A_LOOP]
    strides, chosen = banks.layout(digits, walks, itemsize, capacity)
    stages = [replace(stage, others=walk) for stage, walk in zip(stages, chosen, strict=False)]
    named = tuple((digit.name, stride) for digit, stride in zip(digits, strides, strict=False))
    return Tile(digits, by_distance(1), tuple(stages), named, strides[-1], is_halved)


def without(digits: Sequence[Digit], leg: Digit) -> tuple[Digit, ...]:
    return tuple(digit for digit in digits if digit.name != leg.name)


def orders(digits: tuple[Digit, ...]) -> list[tuple[Digit, ...]]:
    """`digits`, and then with any two of them in front."""
    fronts = permutations(digits, min(len(digits), 2))
    return [(*front, *(digit for digit in digits if digit not in front)) for front in fronts]
