"""Plans a Summation. One launch sums along one axis, and leaves partial sums to a further one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to, round_up
from clmath._kernels.call import KernelCall
from clmath._kernels.elementwise.cpu import LEAST_WIDTH, vector_width
from clmath._kernels.elementwise.map import Access, access_of_step
from clmath._kernels.elementwise.walk import Axis, Walk, group_size_for, rank_for
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._kernels.summation.sources import CpuSumSource, GpuSumSource
from clmath._problem.functions.expression import Expression
from clmath._problem.summation import Summation
from clmath._problem.view import View, merged_axes

# Rounding errors grow with the terms that are added one after another.
_MAX_SERIAL_TERMS = 1024
# On a GPU, the fewest terms that pay for a lane, the number with which it runs best, and the fewest that
# pay for a further launch.
_LEAST_LANE_TERMS, _USUAL_LANE_TERMS, _LEAST_SLICE_TERMS = 4, 32, 64
_CPU_CACHED_LINES = 128  # of an input that lies across the terms, which the next sums read again
_CPU_ITEM_TERMS = 1 << 15  # that pay for starting a work-item
_CPU_ITEMS_PER_CORE = 4


class _Sharing(NamedTuple):
    """How work-items share the sums."""

    is_along: bool  # whether neighbours take neighbouring terms, and not neighbouring sums
    lanes: int  # that share a slice of a sum
    slice_terms: int


def plan(problem: Summation, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
    out, rank = problem.out, len(problem.out.shape)
    views = [*problem.inputs, out.with_axes([*out.axes(), *((n, 0) for n in problem.inputs[0].shape[rank:])])]
    largest = max(problem.inputs, key=lambda view: view.without_repeats().size)

    def merged(axes: range) -> list[Axis]:
        """In the order of the largest input's memory."""
        return [
            Axis(length, tuple(step // view.dtype.itemsize for step, view in zip(steps, views, strict=False)))
            for length, steps in reversed(merged_axes([*views, largest], axes))
        ]

    def spacing(axis: Axis) -> float:
        return abs(axis.steps[problem.inputs.index(largest)]) or np.inf

    kept, summed = merged(range(rank)), merged(range(rank, len(largest.shape)))
    along = summed.pop(max(range(len(summed)), key=lambda index: summed[index].length))
    others = sorted([*kept, *summed], key=spacing)
    is_along = not others or spacing(along) < spacing(others[0])
    if profile.is_cpu and others and others[0].length < LEAST_WIDTH:
        others.sort(key=lambda axis: -axis.length)
    walk = Walk(tuple(views), tuple(others) or (Axis(1, (0,) * len(views)),))
    if profile.is_cpu:
        sharing = _cpu_sharing(problem.term, walk, along, is_along, profile)
    else:
        sharing = _gpu_sharing(walk, along, is_along, profile)
    slices = ceil_div(along.length, sharing.slice_terms)
    if slices == 1 and not summed:
        return _calls(problem.term, walk, along, sharing, 0, profile)

    # The partial sums lie as the walk goes, so that they are written in order.
    partial = scratch.view(problem.term.dtype, [slices, *(axis.length for axis in reversed(walk.axes))])
    steps = partial.strides[:0:-1]
    axes = [Axis(axis.length, (*axis.steps[:-1], step)) for axis, step in zip(walk.axes, steps, strict=True)]
    first = Walk((*problem.inputs, partial), tuple(axes))
    calls = _calls(problem.term, first, along, sharing, walk.size, profile)
    return calls + plan(_sum_of_partials(problem, partial, walk), profile, scratch)


def _sum_of_partials(problem: Summation, partial: View, walk: Walk) -> Summation:
    """`partial` has the slices and then the walk's axes, of which those are summed that do not move `out`."""
    out_steps = [0, *(axis.steps[-1] * problem.out.dtype.itemsize for axis in reversed(walk.axes))]
    order = sorted(range(len(out_steps)), key=lambda axis: not out_steps[axis])
    out = problem.out.with_axes((partial.shape[axis], out_steps[axis]) for axis in order if out_steps[axis])
    term = Expression.identity(partial.dtype)
    return replace(problem, term=term, inputs=(partial.transposed(order),), out=out)


def _inputs_lie_across(walk: Walk, along: Axis) -> bool:
    """Whether one is dense along the terms, and another from one sum to the next."""
    steps = [
        (abs(term), abs(total)) for term, total in zip(along.steps[:-1], walk.axes[0].steps, strict=False)
    ]
    return any(term == 1 < total for term, total in steps) and any(total == 1 < term for term, total in steps)


def _gpu_sharing(walk: Walk, along: Axis, is_along: bool, profile: DeviceProfile) -> _Sharing:
    group_size, filling = group_size_for(profile), profile.compute_units * profile.resident_items // walk.size
    terms = along.length
    if _inputs_lie_across(walk, along):  # A work-group then takes a sector of each line of both.
        is_along, lanes = True, min(profile.sector_bytes // walk.views[0].dtype.itemsize, group_size)
    elif is_along:
        lanes = min(max(filling, profile.simd_width, terms // _USUAL_LANE_TERMS), group_size)
    else:
        lanes = min(filling, group_size // min(walk.size, profile.simd_width))
    lanes = power_of_two_up_to(max(1, min(lanes, terms // _LEAST_LANE_TERMS)))
    slices = max(1, min(2 * filling // lanes, terms // (lanes * _LEAST_SLICE_TERMS)))
    return _Sharing(is_along, lanes, min(round_up(ceil_div(terms, slices), lanes), lanes * _MAX_SERIAL_TERMS))


def _cpu_sharing(
    term: Expression, walk: Walk, along: Axis, is_along: bool, profile: DeviceProfile
) -> _Sharing:
    terms, sums = along.length, walk.axes[0].length
    lanes = vector_width(profile, term, terms)
    if _inputs_lie_across(walk, along) and terms >= LEAST_WIDTH:
        return _Sharing(True, lanes, _CPU_CACHED_LINES)
    if (is_along and terms >= LEAST_WIDTH) or sums < min(terms, LEAST_WIDTH):
        return _Sharing(True, lanes, lanes * _MAX_SERIAL_TERMS)
    block = min(walk.axes[0].length, CpuSumSource.most_results)
    wanted = _CPU_ITEMS_PER_CORE * profile.compute_units // (walk.size // block)
    slices = max(1, min(wanted, terms * block // _CPU_ITEM_TERMS))
    return _Sharing(False, 1, min(ceil_div(terms, slices), _MAX_SERIAL_TERMS))


def _calls(
    term: Expression, walk: Walk, along: Axis, sharing: _Sharing, slice_step: int, profile: DeviceProfile
) -> list[KernelCall]:
    """Each slice's sums lie `slice_step` further in the target."""
    slices = ceil_div(along.length, sharing.slice_terms)
    arguments: dict[str, Any] = {f"input{i}_step": np.int64(step) for i, step in enumerate(along.steps[:-1])}
    arguments |= {"terms": np.int64(along.length), "slice_terms": np.int32(sharing.slice_terms)}
    arguments["slice_step"] = np.int64(slice_step)
    sum_bytes = along.length * sum(view.dtype.itemsize for view in walk.views[:-1])
    most = min(profile.max_launch_bytes / sum_bytes, (1 << 30) // (slices * sharing.lanes))
    call = _cpu_call if profile.is_cpu else _gpu_call
    return [call(term, part, along, sharing, arguments, profile) for part in walk.launches(most)]


def _fields(
    term: Expression, walk: Walk, accesses: Sequence[Access], profile: DeviceProfile
) -> dict[str, Any]:
    return {
        "term": term,
        "expression": term.cast_to(walk.views[-1].dtype),
        "dtypes": tuple(view.dtype for view in walk.views),
        "accesses": tuple(accesses),
        "rank": rank_for(walk),
        "is_wide": True,
        "wraps": False,
        "on_cpu": profile.is_cpu,
    }


def _gpu_call(
    term: Expression,
    walk: Walk,
    along: Axis,
    sharing: _Sharing,
    shared: dict[str, Any],
    profile: DeviceProfile,
) -> KernelCall:
    accesses: list[Access] = ["strided" for _ in walk.views]
    source = GpuSumSource(**_fields(term, walk, accesses, profile), group_size=group_size_for(profile))
    axes, sums = source.cut(walk)
    blocks = ceil_div(sums * sharing.lanes, source.group_size)
    arguments = shared | {"axes": axes, "blocks": np.uint32(blocks), "sum_count": np.uint32(sums)}
    arguments |= {
        "lane_bits": np.int32(sharing.lanes.bit_length() - 1),
        "is_along": np.int32(sharing.is_along),
    }
    groups = blocks * ceil_div(along.length, sharing.slice_terms)
    return source.call(walk, (), groups, source.group_size, **arguments)


def _cpu_call(
    term: Expression,
    walk: Walk,
    along: Axis,
    sharing: _Sharing,
    shared: dict[str, Any],
    profile: DeviceProfile,
) -> KernelCall:
    run = along if sharing.is_along else walk.axes[0]
    accesses = [access_of_step(step) for step in run.steps[:-1]]
    accesses.append("dense" if run.steps[-1] == 1 and not sharing.is_along else "strided")
    source = CpuSumSource(
        **_fields(term, walk, accesses, profile),
        is_along=sharing.is_along,
        width=vector_width(profile, term, run.length),
    )
    terms = min(along.length, sharing.slice_terms)
    block = source.most_results
    if sharing.is_along:
        block = min(ceil_div(_CPU_ITEM_TERMS, terms), block)
    axes, blocks = source.cut(walk, [block])
    arguments = shared | {"axes": axes, "blocks": np.uint32(blocks), "block_length": np.int32(block)}
    return source.call(walk, (), blocks * ceil_div(along.length, sharing.slice_terms), 1, **arguments)
