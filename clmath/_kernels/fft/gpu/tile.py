"""How a work-group's tile lies in local memory, and which stages go over it.

The tile is an array with one dimension, called a digit, for each radix, and one for its lines. A stage does
butterflies along one digit, in place, so it needs one barrier and only one butterfly's registers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from itertools import permutations
from math import prod
from typing import NamedTuple

from clmath._kernels.fft import tables
from clmath._kernels.fft.gpu.banks import LocalMemory, padded_layout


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
    digit: Digit  # along which its butterflies lie
    others: tuple[Digit, ...]  # fastest first
    twiddles: int | None  # where its table starts; None for an axis's last radix, which has none
    loads: bool = False  # from global memory
    stores: bool = False
    filters: bool = False  # the middle of a convolution: butterfly, filter, butterfly
    is_backwards: bool = False  # after that middle, stages run again, with twiddles before the butterfly
    # Hermitian-pruned: its data is real, so only the legs up to the middle are kept in the tile.
    is_pruned: bool = False
    # A split stage also does the split step of a packed real line. How many butterflies lie along each axis.
    split_counts: tuple[int, ...] = ()
    holds: bool = False  # it leaves its results in registers, or finds its legs there if it is backwards

    @property
    def butterflies(self) -> int:
        """How many there are, counting a split stage's pairs as one."""
        return prod(digit.size for digit in self.walk)

    @property
    def walk(self) -> tuple[Digit, ...]:
        """What work-items count through, fastest first."""
        if not self.split_counts:
            return self.others
        (line,) = (digit for digit in self.others if digit.axis is None)
        counts = self.split_counts[0] // 2 + 1, *self.split_counts[1:]  # each does its mirror too
        indices = tuple(Digit(f"k{axis}", count, axis, 1, 1) for axis, count in enumerate(counts))
        return (line, *indices) if self.others[0] is line else (*indices, line)


class Move(Enum):
    """How points get between global memory and the tile, on one side."""

    IN_A_LOOP = auto()
    BY_A_STAGE = auto()
    BY_A_SPLIT_STAGE = auto()
    IN_A_SPLIT_LOOP = auto()  # which is a split stage of radix 1


class Middle(NamedTuple):
    """The stage of a convolution that meets its filter."""

    gaps: AxisGaps  # in the filter's spectrum
    is_split: bool  # whether it is a split stage, there and back


class RaderDigits(NamedTuple):
    """The digits of Rader's convolution, which in local memory stand for a prime one."""

    prime: Digit
    digits: tuple[Digit, ...]
    filter_start: int  # of the filter's spectrum, which follows the twiddles in their table


class Tile(NamedTuple):
    radices: tuple[tuple[int, ...], ...]  # for each axis
    digits: tuple[Digit, ...]  # fastest first, in local memory and at the source
    output_digits: tuple[Digit, ...]  # the same, fastest first at the target
    stages: tuple[Stage, ...]
    strides: tuple[tuple[str, int], ...]  # in local memory, by the digit's name
    size: int
    is_pruned: bool  # the line's first stage is Hermitian-pruned
    sliced: Digit | None  # of a held tile: the first stage's digit, with the legs of one slice
    rader: RaderDigits | None = None


def first_axis(radices: Sequence[Sequence[int]]) -> int:
    """The axis of the first stage. The last axis has the last stage, and also the first if it has two."""
    return len(radices) - 1 if len(radices[-1]) > 1 else 0


@lru_cache(maxsize=256)
def make_tile(
    radices: tuple[tuple[int, ...], ...],
    lines: int,
    gaps: tuple[AxisGaps, AxisGaps],
    moves: tuple[Move, Move],
    points: int,
    middle: Middle | None,
    is_pruned: bool,
    slices: int,
    memory: LocalMemory,
) -> Tile:
    """`points` is the length of the first axis before Bluestein's padding. Held tiles have `slices` > 1."""
    line = Digit("line", lines, None, 1, 1)
    whole = [
        Digit(f"digit{axis}_{i}", radix, axis, prod(sizes[i + 1 :]), prod(sizes[:i]))
        for axis, sizes in enumerate(radices)
        for i, radix in enumerate(sizes)
    ]
    kept = [whole[0]._replace(size=whole[0].size // 2 + 1), *whole[1:]] if is_pruned else whole.copy()
    first = sum(map(len, radices[: first_axis(radices)]))
    kept[first] = kept[first]._replace(size=kept[first].size // slices)

    def in_memory_order(axis_gaps: AxisGaps, is_spectrum: bool) -> tuple[Digit, ...]:
        def distance(digit: Digit) -> tuple[float, int]:
            weight = digit.output_weight if is_spectrum else digit.input_weight
            return axis_gaps.lines if digit.axis is None else axis_gaps.axes[digit.axis], weight

        return tuple(sorted([*kept, line], key=distance))

    def by_distance(side: int) -> tuple[Digit, ...]:
        return in_memory_order(gaps[side], is_spectrum=side == 1 and not middle)

    def split(stage: Stage) -> Stage:
        counts = [points, *map(prod, radices[1:])]
        counts[stage.digit.axis or 0] //= stage.digit.size
        return replace(stage, split_counts=tuple(counts))

    def moving(stage: Stage, side: int) -> Stage:
        stage = replace(stage, others=without(by_distance(side), stage.digit))
        stage = stage if moves[side] is Move.BY_A_STAGE else split(stage)
        return replace(stage, stores=True) if side else replace(stage, loads=True)

    digits = by_distance(0)
    stages = [
        Stage(digit, without(digits, digit), start if digit.input_weight > 1 else None)
        for digit, start in zip(whole, tables.stage_starts(radices), strict=False)
    ]
    stages[0] = replace(stages[0], is_pruned=is_pruned)
    stages.insert(0, replace(stages.pop(first), holds=slices > 1))
    if middle:
        # The middle stage reads the filter's spectrum, so it counts in that one's order.
        *inward, last = stages
        last = replace(last, others=without(in_memory_order(middle.gaps, is_spectrum=True), last.digit))
        stages = there_and_back([*inward, split(last) if middle.is_split else last])
    for side, end in enumerate((0, -1)):
        if moves[side] is Move.IN_A_SPLIT_LOOP:
            stages.insert(len(stages) * side, Stage(Digit("none", 1, 0, 1, 1), (), None))
        if moves[side] is not Move.IN_A_LOOP:
            stages[end] = moving(stages[end], side)

    # Work-items that touch global memory must follow its order. Others may count in any.
    walks = [
        [stage.others] if stage.loads or stage.stores or stage.filters else orders(stage.others)
        for stage in stages
    ]
    walks += [[by_distance(side)] for side in (0, 1) if moves[side] is Move.IN_A_LOOP]
    strides, size, chosen = padded_layout(digits, walks, memory)
    stages = [replace(stage, others=walk) for stage, walk in zip(stages, chosen, strict=False)]
    sliced = kept[first] if slices > 1 else None
    return Tile(radices, digits, by_distance(1), tuple(stages), strides, size, is_pruned, sliced)


def there_and_back(stages: Sequence[Stage]) -> list[Stage]:
    """The stages of a convolution, from those of its transform."""
    *inward, middle = stages
    outward = (replace(stage, is_backwards=True) for stage in reversed(inward))
    return [*inward, replace(middle, filters=True, twiddles=None), *outward]


def without(digits: Sequence[Digit], unwanted: Digit) -> tuple[Digit, ...]:
    return tuple(digit for digit in digits if digit.name != unwanted.name)


def orders(digits: tuple[Digit, ...]) -> list[tuple[Digit, ...]]:
    """`digits`, and then with any two of them in front."""
    fronts = permutations(digits, min(len(digits), 2))
    return [(*front, *(digit for digit in digits if digit not in front)) for front in fronts]
