"""Maps an expression over views on a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clmath._kernels.arithmetic import ceil_div
from clmath._kernels.call import Argument, KernelCall
from clmath._kernels.elementwise.gpu_interleaved import interleaved_call
from clmath._kernels.elementwise.gpu_items import (
    WORD_BYTES,
    GpuSource,
    item_elements,
    lines_start_aligned,
    most_elements,
    shared_fields,
    word_width,
)
from clmath._kernels.elementwise.gpu_narrow import narrow_call
from clmath._kernels.elementwise.gpu_tiled import tiled_call
from clmath._kernels.elementwise.map import Access, access_along_first_axis
from clmath._kernels.elementwise.walk import Walk, group_size_for, rank_for
from clmath._kernels.profile import DeviceProfile
from clmath._problem.functions.expression import Expression
from clmath._problem.view import ALIGNMENT

# What a work-item should load at once. With less, the memory waits for requests.
_ITEM_BYTES = 32


@dataclass(frozen=True, kw_only=True)
class LinearSource(GpuSource):
    template = "elementwise/gpu_linear.cl.j2"

    width: int  # the elements in a run. A dense view's runs are aligned vectors
    runs: int  # of a work-item

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.width == 1 or self.accesses[-1] == "dense", "a dense target for runs")

    @property
    def elements_in_word(self) -> list[int]:
        """For each view, those that share 32 bits. It is 1 where a run would not fill them."""
        counts = [ceil_div(WORD_BYTES, dtype.itemsize) for dtype in self.dtypes]
        return [count if count <= self.width else 1 for count in counts]


def plan(
    profile: DeviceProfile, expression: Expression, numbers: Sequence[Argument], walk: Walk
) -> KernelCall:
    group_size = group_size_for(profile)
    for transposing_call in interleaved_call, tiled_call:
        if call := transposing_call(profile, expression, numbers, walk, group_size):
            return call
    width = _run_width(expression, walk)
    if width < word_width(walk, -1, 0) and (call := narrow_call(expression, numbers, walk, group_size)):
        return call
    return _linear_call(expression, numbers, walk, group_size, width)


def _linear_call(
    expression: Expression, numbers: Sequence[Argument], walk: Walk, group_size: int, width: int
) -> KernelCall:
    source = LinearSource(
        **shared_fields(expression, walk),
        accesses=tuple(_access(walk, view, width) for view in range(len(walk.views))),
        rank=rank_for(walk, least=1),
        width=width,
        runs=max(1, item_elements(expression, walk, _ITEM_BYTES) // width),
    )
    axes, _ = source.cut(walk, [width])
    runs = walk.size // width
    groups = max(1, ceil_div(runs, source.runs * group_size))
    return source.call(walk, numbers, groups, group_size, axes=axes, run_count=np.uint32(runs))


def _run_width(expression: Expression, walk: Walk) -> int:
    width = min(ALIGNMENT // max(view.dtype.itemsize for view in walk.views), most_elements(expression))
    while width > 1 and not (_divides_into_runs(walk, width) and _access(walk, -1, width) == "dense"):
        width //= 2
    return width


def _divides_into_runs(walk: Walk, width: int) -> bool:
    """Only a single plain axis may have elements left over."""
    length, _, wrap = walk.axes[0]
    return (len(walk.axes) == 1 and not wrap) or all(each % width == 0 for each in (length, *(wrap or ())))


def _access(walk: Walk, view: int, width: int) -> Access:
    if width == 1:
        return "dense"
    access = access_along_first_axis(walk, view)
    return "strided" if access == "dense" and not lines_start_aligned(walk, view, 0, width) else access
