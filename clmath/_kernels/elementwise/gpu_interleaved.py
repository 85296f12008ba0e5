"""Moves bytes on a GPU between a few planes and their interleaved form, as in an image's colours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from clmath._kernels.arithmetic import ceil_div
from clmath._kernels.call import Argument, KernelCall
from clmath._kernels.elementwise.gpu_items import (
    WORD_BYTES,
    GpuSource,
    lines_are_words,
    most_elements,
    shared_fields,
    word_width,
)
from clmath._kernels.elementwise.map import transposed_axis
from clmath._kernels.elementwise.walk import Walk, rank_for
from clmath._kernels.profile import DeviceProfile
from clmath._problem.functions.expression import Expression


@dataclass(frozen=True, kw_only=True)
class InterleavedSource(GpuSource):
    """The first axis goes along a plane, and the second from one plane to the next."""

    template = "elementwise/gpu_interleaved.cl.j2"

    interleaves: bool  # whether the target is the interleaved view, and not the input
    planes: int
    words: int  # of a work-item in each plane
    pitch: int  # of the planes in local memory, in words
    group_size: int
    margin: int  # the columns that a work-group loads before its own. It is 0 where all lines are whole words

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require([dtype.itemsize for dtype in self.dtypes] == [1, 1], "one input and a target of bytes")
        self.require(self.rank >= 2 and not self.wraps, "two plain axes")

    @property
    def columns(self) -> int:
        """Of a work-group. It loses as many as its margin at the other end, where words end early."""
        return WORD_BYTES * self.words * self.group_size - 2 * self.margin


def interleaved_call(
    profile: DeviceProfile, expression: Expression, numbers: Sequence[Argument], walk: Walk, group_size: int
) -> KernelCall | None:
    """None if the pixels have gaps between them. A square tile would move such bytes one by one."""
    across = transposed_axis(walk)
    if not across or walk.wraps or [view.dtype.itemsize for view in walk.views] != [1, 1]:
        return None
    interleaves = walk.axes[0].length < walk.axes[across].length
    walk = walk.starting_with(across, 0) if interleaves else walk.starting_with(0, across)
    along, between, *outer = walk.axes
    planes, planar, interleaved = between.length, int(not interleaves), int(interleaves)
    most_words = most_elements(expression, WORD_BYTES) // (WORD_BYTES * planes)
    words = min(most_words, along.length // (WORD_BYTES * group_size))
    # With this padding, the words that a warp reads from all planes lie in different banks.
    pitch = words * group_size + ceil_div(profile.simd_width, planes)
    fits = WORD_BYTES * planes * pitch <= min(profile.local_bytes, profile.unit_local_bytes // 2)
    is_packed = word_width(walk, interleaved, 1) > 1 and along.steps[interleaved] == planes
    if not (words and fits and is_packed and word_width(walk, planar, 0) > 1 and group_size > 2):
        return None
    starts = walk.views[interleaved].alignment, *(axis.steps[interleaved] for axis in outer)
    is_in_words = lines_are_words(walk, planar, 0, WORD_BYTES) and not any(x % WORD_BYTES for x in starts)
    source = InterleavedSource(
        **shared_fields(expression, walk),
        accesses=("transposed", "dense"),
        rank=rank_for(walk),
        interleaves=interleaves,
        planes=planes,
        words=words,
        pitch=pitch,
        group_size=group_size,
        margin=0 if is_in_words else WORD_BYTES,
    )
    longer = along._replace(length=along.length + source.margin)
    axes, tiles = source.cut(replace(walk, axes=(longer, between, *outer)), (source.columns, planes))
    return source.call(walk, numbers, tiles, group_size, axes=axes)
