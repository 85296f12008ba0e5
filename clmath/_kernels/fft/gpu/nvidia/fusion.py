"""Fuses passes into one launch, so that a small job pays for one, and a large one stays in the L2 cache.

Work-groups take numbers from a tile counter, which say what tile of which pass to do. A tile waits until the
pass before has finished its part of the data. All of that part's tiles have lower numbers, so groups that are
already running hold them, and no wait can last for ever.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to
from clmath._kernels.fft.butterflies import LARGEST_DIRECT_PRIME
from clmath._kernels.fft.gpu.banks import LocalMemory
from clmath._kernels.fft.gpu.functions import can_share_a_kernel
from clmath._kernels.fft.gpu.launch_bounds import most_lines
from clmath._kernels.fft.gpu.schedule import Schedule, Share
from clmath._kernels.fft.gpu.sizes import least_lines, lines_per_tile, saves_a_stage, saving_stages
from clmath._kernels.fft.passes import Pass
from clmath._kernels.profile import DeviceProfile
from clmath._problem.dft import Kind
from clmath._problem.lengths import largest_prime

_MOST_GROWTH = 4  # of the data, in the last pass of a launch


def fused_runs(passes: Sequence[Pass], profile: DeviceProfile) -> list[list[Pass]]:
    """The passes of each launch."""
    runs: list[list[Pass]] = []
    for fft_pass in passes:
        # Two runs of one launch would share its counters, so they must not overlap.
        longer = [*runs[-1], fft_pass] if runs and profile.runs_in_order else []
        if longer and can_share_a_kernel(longer) and _stays_in_cache(longer, profile):
            runs[-1] = longer
        else:
            runs.append([fft_pass])
    launches = []
    for run in runs:
        is_fused = len(run) > 1 and _is_short_enough(run, profile) and _pays(run, profile)
        launches += [run] if is_fused else [[fft_pass] for fft_pass in run]
    return launches


def tile_lines(run: Sequence[Pass], profile: DeviceProfile) -> list[int]:
    """The passes share one size of work-group, which suits them all if their tiles are of a size too."""
    points = max(lines_per_tile(each, profile) * each.block_points for each in run)
    if len(run) > 1 and _handed_bytes(run) > profile.fft.fused_bytes:
        dtype = run[0].dtype
        least = min(
            profile.fft.least_fused_tile_bytes // dtype.itemsize, LocalMemory.of(profile, dtype).capacity
        )
        points = max(points // 2 if _has_bulky_filter_tiles(run, profile) else points, least)
        points = max(points, *(least_lines(each, profile) * each.block_points for each in run))
    return [power_of_two_up_to(min(points // each.block_points, each.line_count)) for each in run]


def _has_bulky_filter_tiles(run: Sequence[Pass], profile: DeviceProfile) -> bool:
    """A filter has so much arithmetic that room for more tiles is worth half of each cache line."""
    return any(each.response for each in run) and any(
        lines_per_tile(each, profile) * each.dtype.itemsize >= profile.cache_line_bytes
        and each.block_points * profile.cache_line_bytes > profile.fft.small_column_tile_bytes
        for each in run
        if each.has_columns
    )


def with_saving_radices(run: Sequence[Pass], profile: DeviceProfile) -> DeviceProfile:
    """For the passes of a filter.

    They share their registers, so larger butterflies pay only if they save each of them a stage.
    """
    gains = all(each.kind is Kind.COMPLEX and saves_a_stage(each, profile) for each in run)
    has_registers = any(each.response for each in run) and not _has_bulky_filter_tiles(run, profile)
    return saving_stages(run[0].dtype, profile) if gains and has_registers else profile


def schedule(run: Sequence[Pass], lines: Sequence[int], profile: DeviceProfile) -> Schedule:
    """In parts of whole slabs, if there are enough of those to overlap the passes; else in one part."""
    slabs = _slabs(run)

    def in_parts_of(part_slabs: int) -> Schedule:
        shares = tuple(
            Share.of(each.line_count, each.line_count // slabs * part_slabs, in_tile)
            for each, in_tile in zip(run, lines, strict=True)
        )
        lag = ceil_div(profile.fft.lead_bytes * slabs, _handed_bytes(run) * part_slabs * (len(run) - 1))
        return Schedule(shares, ceil_div(slabs, part_slabs), lag if part_slabs < slabs else 0)

    whole = in_parts_of(slabs)
    fewest_tiles = min(share.part_tiles for share in whole.shares)
    staggered = in_parts_of(min(ceil_div(profile.fft.least_part_tiles * slabs, fewest_tiles), slabs))
    return staggered if staggered.parts > 2 * staggered.lag else whole


def _stays_in_cache(run: Sequence[Pass], profile: DeviceProfile) -> bool:
    """Whether the run's data is small enough, or falls into independent slabs that are."""
    costs = profile.fft
    lengths = [n for each in run for n in (each.padded_length, *(axis.length for axis in each.more_axes))]
    prime = max(map(largest_prime, lengths))
    # A large butterfly's registers would slow the other passes by more than the cache speeds them.
    if prime > LARGEST_DIRECT_PRIME or len(run) > costs.most_fused_passes:
        return False
    # A filter's small spectrum would impose its tiles on the large signal that follows.
    last_bytes = run[-1].target.view.size * run[-1].target.view.dtype.itemsize
    if last_bytes > max(costs.fused_bytes, _MOST_GROWTH * _handed_bytes(run)):
        return False
    waits_for_memory = prime <= costs.largest_slab_prime and not all(each.is_bluestein for each in run)
    return _handed_bytes(run) <= costs.fused_bytes * (_slabs(run) if waits_for_memory else 1)


def _is_short_enough(run: Sequence[Pass], profile: DeviceProfile) -> bool:
    return sum(each.line_count / most_lines(each, profile) for each in run) <= 1


def _pays(run: Sequence[Pass], profile: DeviceProfile) -> bool:
    """In a single part, fusing saves only a launch. Waiting for a last, thin wave of tiles costs more."""
    if _handed_bytes(run) <= profile.fft.launch_bytes:
        return True
    planned = schedule(run, tile_lines(run, profile), profile)
    return planned.parts > 1 or planned.groups <= profile.compute_units


def _handed_bytes(run: Sequence[Pass]) -> int:
    """Of the data that one pass hands to the next."""
    return max(each.target.view.size * each.target.view.dtype.itemsize for each in run[:-1])


def _slabs(run: Sequence[Pass]) -> int:
    """Into how many equal ranges of lines all the passes fall, such that no range touches another's data.

    Those are the indices of the axes that are outermost in every view, and that no pass moves data along.
    """
    views = [side.view for each in run for side in (each.source, each.target)]
    is_chain = all(first.target.view == second.source.view for first, second in pairwise(run))
    if not is_chain or any(view.may_repeat_elements for view in views):
        return 1
    mixed = {axis for each in run for axis in each.axes + each.mirrored_axes}
    orders = [[axis for axis in view.outermost_first if view.shape[axis] > 1] for view in views]
    lengths = []
    for axes in zip(*orders, strict=False):
        if len(set(axes)) > 1 or axes[0] in mixed:
            break
        lengths.append(views[0].shape[axes[0]])
    return prod(lengths)
