"""Maps an expression over narrow elements on a GPU, where the target's rows start or end within words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to
from clmath._kernels.call import Argument, KernelCall
from clmath._kernels.elementwise.gpu_items import (
    LEAST_RAGGED_WORDS,
    WORD_BYTES,
    GpuSource,
    most_elements,
    shared_fields,
    word_width,
)
from clmath._kernels.elementwise.map import access_along_first_axis
from clmath._kernels.elementwise.walk import Walk, rank_for
from clmath._problem.functions.expression import Expression

_ITEM_WORDS = 4  # each of their elements may take a register
# In a longer row, few words lie at an edge, and the others are better loaded whole.
_MOST_SHORT_ROW_WORDS = 64


@dataclass(frozen=True, kw_only=True)
class NarrowSource(GpuSource):
    words: int  # of a work-item

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.width > 1 and self.accesses[-1] == "dense", "a dense target of narrow elements")

    @property
    def width(self) -> int:
        return WORD_BYTES // self.dtypes[-1].itemsize


@dataclass(frozen=True, kw_only=True)
class RaggedSource(NarrowSource):
    template = "elementwise/gpu_ragged.cl.j2"

    gives_words: tuple[bool, ...]  # for each view, whether it is dense, with elements of the target's size


@dataclass(frozen=True, kw_only=True)
class ShortRowsSource(NarrowSource):
    template = "elementwise/gpu_short_rows.cl.j2"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(not self.wraps, "plain axes")


def narrow_call(
    expression: Expression, numbers: Sequence[Argument], walk: Walk, group_size: int
) -> KernelCall | None:
    """None where the elements are better stored one by one."""
    width, (first, *others) = word_width(walk, -1, 0), walk.axes
    is_narrow = all(view.dtype.itemsize < WORD_BYTES for view in walk.views)
    if not (is_narrow and 1 < width <= most_elements(expression)):
        return None
    words = min(most_elements(expression) // width, _ITEM_WORDS)
    accesses = tuple(access_along_first_axis(walk, view) for view in range(len(walk.views)))
    fields: dict[str, Any] = shared_fields(expression, walk) | {"accesses": accesses}
    source: NarrowSource
    if _has_short_rows(walk, width):
        # Each word finds two rows, which would take long with more axes than there are.
        source = ShortRowsSource(**fields, words=words, rank=max(2, len(walk.axes)))
        axes, size = source.cut(walk)
        groups = ceil_div(size, width * words * group_size)
        return source.call(walk, numbers, groups, group_size, axes=axes, size=np.uint32(size))
    if not (stretches := first.length // (LEAST_RAGGED_WORDS * width)):
        return None
    words = min(words, power_of_two_up_to(stretches))
    gives_words = tuple(word_width(walk, view, 0) == width for view in range(len(walk.views)))
    source = RaggedSource(**fields, words=words, rank=rank_for(walk, least=2), gives_words=gives_words)
    # A row may start anywhere in its first word.
    longer = first._replace(length=first.length + width - 1)
    axes, items = source.cut(replace(walk, axes=(longer, *others)), [words * width])
    groups = ceil_div(items, group_size)
    return source.call(walk, numbers, groups, group_size, axes=axes, item_count=np.uint32(items))


def _has_short_rows(walk: Walk, width: int) -> bool:
    """Whether they also fill the target's words without a gap, with at most two rows in one word."""
    lengths = [axis.length for axis in walk.axes]
    is_dense = all(axis.steps[-1] == prod(lengths[:index]) for index, axis in enumerate(walk.axes))
    is_in_words = is_dense and walk.views[-1].alignment % WORD_BYTES == 0
    return is_in_words and not walk.wraps and width - 1 <= lengths[0] < _MOST_SHORT_ROW_WORDS * width
