"""From a problem to the launches of the GPU kernel, in plain OpenCL."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import gcd

import numpy as np

from clmath._kernels.arithmetic import ceil_div
from clmath._kernels.call import Argument, Counters, KernelCall, Table
from clmath._kernels.fft import tables
from clmath._kernels.fft.common import SideFields, in_reals, index_type_for, pass_arguments
from clmath._kernels.fft.gpu import access, holding, launch_bounds, rader, sizes
from clmath._kernels.fft.gpu.banks import LocalMemory
from clmath._kernels.fft.gpu.cosine_blocks import cosine_block_calls
from clmath._kernels.fft.gpu.functions import functions_of, sharing_slabs, side_arguments
from clmath._kernels.fft.gpu.schedule import Schedule, Share
from clmath._kernels.fft.gpu.source import MOST_RADER_CELLS, GpuSource, TiledPass
from clmath._kernels.fft.gpu.tile import Tile
from clmath._kernels.fft.passes import Pass
from clmath._kernels.fft.plan import FftProblem, plan_passes
from clmath._kernels.fft.plan.limits import Limits
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._problem.dft import Kind
from clmath._problem.lengths import largest_prime
from clmath._problem.operand import real_type
from clmath._problem.view import View

# Up to this prime, a butterfly costs about as much as a composite one, in time and in registers.
_LARGEST_CHEAP_PRIME = 13
# With more butterflies than this for each of their legs, a row has many work-items that each load too little.
_CROWDED_RATIO = 48
# So has a row of four stages. Saving one pays there, unless that takes a radix above this.
_LARGEST_STAGE_SAVING_RADIX = 24


def plan_portable(problem: FftProblem, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
    """Every other pass takes its tiles from last to first, and so starts on data that is still in a cache."""
    if calls := cosine_block_calls(problem, profile):
        return calls
    limits = portable_limits(problem, profile)
    for number, fft_pass in enumerate(plan_passes(problem, limits, scratch)):
        # A crowded row's larger radix also sets the size of its work-group, so both steps get that profile.
        is_crowded = _is_crowded_row(fft_pass, limits, profile)
        own = sizes.saving_stages(fft_pass.dtype, profile) if is_crowded else profile
        tiled = _portable_pass(fft_pass, limits, own)
        tiled = replace(tiled, twiddles_after_loads=_loads_just_twiddled_points(fft_pass, tiled.tile))
        calls += single_calls(fft_pass, tiled, own, is_reversed=number % 2 == 1)
    return calls


def portable_limits(problem: FftProblem, profile: DeviceProfile) -> Limits:
    return replace(
        gpu_limits(problem, profile),
        suits_rader=partial(_suits_rader, profile=profile),
        holds=partial(holding.can_hold, profile=profile),
        convolved_row_points=profile.fft.convolved_row_bytes // problem.dtype.itemsize,
    )


def _suits_rader(fft_pass: Pass, profile: DeviceProfile) -> bool:
    """Rader's stages beat Bluestein's if their butterflies are cheap or few, or if only they fit."""
    capacity, prime = LocalMemory.of(profile, fft_pass.dtype).capacity, fft_pass.rader_prime
    is_cheap = largest_prime(prime - 1) <= _LARGEST_CHEAP_PRIME
    has_other_work = fft_pass.points >= 3 * prime
    if fft_pass.kind is Kind.COMPLEX or fft_pass.is_packed:
        is_faster = is_cheap or has_other_work
    else:  # For a real line of odd length, Bluestein's convolution is shorter than usual.
        is_faster = is_cheap and has_other_work
    is_wanted = is_faster or 2 * fft_pass.points > capacity
    return is_wanted and tiled_pass(fft_pass, 1, profile).tile.size <= min(capacity, MOST_RADER_CELLS)


def _loads_just_twiddled_points(fft_pass: Pass, tile: Tile) -> bool:
    """Whether the four-step twiddles are the last thing that happens to a point before the first stage."""
    is_plain = fft_pass.kind is Kind.COMPLEX and not fft_pass.is_bluestein
    return is_plain and fft_pass.source.twiddle_order > 0 and tile.stages[0].loads


def _portable_pass(fft_pass: Pass, limits: Limits, profile: DeviceProfile) -> TiledPass:
    """Its tile is held if it does not fit in local memory, or would be too narrow or too large there."""
    fits = limits.fits(fft_pass.block_points, is_filtered=False, has_columns=fft_pass.has_columns)
    if not fits and (shape := holding.best_holding(fft_pass, profile)):
        return held_pass(fft_pass, shape, profile)
    tiled, itemsize = _in_local_memory(fft_pass, profile), fft_pass.dtype.itemsize
    is_alone = 2 * tiled.tile.size * itemsize > profile.unit_local_bytes
    is_narrow = (
        _has_plain_columns(fft_pass)
        and tiled.lines * itemsize <= profile.sector_bytes
        and 2 * tiled.lines * fft_pass.block_points > limits.row_points
    )
    shape = holding.best_holding(fft_pass, profile) if is_alone or is_narrow else None
    return held_pass(fft_pass, shape, profile) if shape and (is_alone or shape.lines > tiled.lines) else tiled


def _in_local_memory(fft_pass: Pass, profile: DeviceProfile) -> TiledPass:
    """If it can, it leaves room on a compute unit for a second tile, which loads while the first computes."""
    if fft_pass.is_bluestein or _has_plain_columns(fft_pass):
        profile = sizes.saving_stages(fft_pass.dtype, profile)
    tiled = tiled_pass(fft_pass, sizes.lines_per_tile(fft_pass, profile), profile)
    shared = LocalMemory.of(sizes.sharing_a_unit(profile), fft_pass.dtype)
    while tiled.tile.size > shared.capacity and tiled.lines > sizes.least_lines(fft_pass, profile):
        tiled = tiled_pass(fft_pass, tiled.lines // 2, profile)
    return tiled


def _is_crowded_row(fft_pass: Pass, limits: Limits, profile: DeviceProfile) -> bool:
    """Whether it lies in local memory, and had better give each work-item more points."""
    if not _is_plain(fft_pass) or fft_pass.has_columns or fft_pass.functions:
        return False
    (usual,) = access.radices_of(fft_pass, profile)
    (larger,) = access.radices_of(fft_pass, sizes.saving_stages(fft_pass.dtype, profile))
    has_many_items = _CROWDED_RATIO * max(usual) ** 2 < fft_pass.points
    saves_fourth_stage = len(usual) == 4 > len(larger) and max(larger) <= _LARGEST_STAGE_SAVING_RADIX
    return (has_many_items or saves_fourth_stage) and fft_pass.points <= limits.row_points


def _has_plain_columns(fft_pass: Pass) -> bool:
    return _is_plain(fft_pass) and fft_pass.has_columns


def _is_plain(fft_pass: Pass) -> bool:
    """Whether it is complex, has one axis, and takes no registers for filters, chirps or index maps."""
    is_mapped = any(side.chirp_length or side.index_map for side in (fft_pass.source, fft_pass.target))
    has_extras = is_mapped or fft_pass.filter_spectrum is not None or fft_pass.more_axes
    return fft_pass.kind is Kind.COMPLEX and not has_extras


def gpu_limits(problem: FftProblem, profile: DeviceProfile) -> Limits:
    costs, itemsize = profile.fft, problem.dtype.itemsize
    points = LocalMemory.of(profile, problem.dtype).capacity
    primes = costs.primes + (costs.large_job_primes if problem.out.size >= costs.large_job_points else ())
    largest = max(sizes.most_legs(problem.dtype, profile), _LARGEST_CHEAP_PRIME)
    return Limits(
        primes=frozenset(prime for prime in primes if prime <= largest),
        row_points=points,
        column_points=points * itemsize // profile.sector_bytes,
        filtered_points=points,
        bulky_points=costs.bulky_column_bytes // itemsize,
        block_points=points,
        sector_points=profile.sector_bytes // itemsize,
        cache_line_points=profile.cache_line_bytes // itemsize,
        long_column_points=costs.long_column_points,
        cached_bytes=profile.scratch_limit,
        scratch_bytes=profile.scratch_limit,
    )


def tiled_pass(fft_pass: Pass, lines: int, profile: DeviceProfile) -> TiledPass:
    tile = access.tile_of(fft_pass, lines, profile)
    if fft_pass.rader_prime:
        tile = rader.with_rader_stages(fft_pass, tile, profile)
    return _with_tile(fft_pass, lines, tile)


def held_pass(fft_pass: Pass, shape: holding.Holding, profile: DeviceProfile) -> TiledPass:
    tile = holding.tile_of(fft_pass, shape, profile)
    return replace(_with_tile(fft_pass, shape.lines, tile), holding_items=shape.group_size)


def _with_tile(fft_pass: Pass, lines: int, tile: Tile) -> TiledPass:
    dims = in_reals(fft_pass, fft_pass.ordered_dims())
    return TiledPass(
        source_type=real_type(fft_pass.source.view.dtype),
        length=fft_pass.length,
        points=fft_pass.points,
        padded_length=fft_pass.padded_length,
        from_real=fft_pass.kind is Kind.FROM_REAL,
        to_real=fft_pass.kind is Kind.TO_REAL,
        filter_stride=None if fft_pass.filter_spectrum is None else fft_pass.filter_stride,
        response_step=fft_pass.response_step,
        source=SideFields.of(fft_pass.source),
        target=SideFields.of(fft_pass.target),
        source_plane=fft_pass.source.plane,
        target_plane=fft_pass.target.plane,
        target_roll=fft_pass.target.roll,
        source_width=access.width(fft_pass, fft_pass.source),
        target_width=access.width(fft_pass, fft_pass.target),
        dims=(*dims[:-1], *(dim._replace(length=0) for dim in dims[-1:])),
        more_axes=in_reals(fft_pass, fft_pass.more_axes),
        has_redundant_lines=any(0 < d.mirror_length < 2 * (d.mirror_start + d.length - 1) for d in dims),
        functions=tuple(functions_of([fft_pass])),
        lines=lines,
        tile=tile,
    )


def single_calls(
    fft_pass: Pass, tiled: TiledPass, profile: DeviceProfile, is_reversed: bool = False
) -> list[KernelCall]:
    """The launches of a pass that is not fused: one, or as few as keep within the device's bounds."""
    share = Share.of(fft_pass.line_count, fft_pass.line_count, tiled.lines)
    whole, tiles = kernel_call([fft_pass], [tiled], Schedule((share,)), profile), range(share.part_tiles)
    tiles = tiles[::-1] if is_reversed else tiles
    most_tiles = int(min(launch_bounds.most_lines(fft_pass, profile) / tiled.lines, len(tiles)))
    each = ceil_div(len(tiles), ceil_div(len(tiles), max(most_tiles, 1)))
    slabs = gcd(sharing_slabs(fft_pass, profile), each) if each == len(tiles) else 1
    schedules = (
        Schedule((share,), tiles=tiles[at:][:each], slabs=slabs) for at in range(0, len(tiles), each)
    )
    return [
        replace(whole, groups=schedule.groups, arguments={**whole.arguments, "schedule": schedule.packed()})
        for schedule in schedules
    ]


def kernel_call(
    passes: Sequence[Pass], tiled: Sequence[TiledPass], schedule: Schedule, profile: DeviceProfile
) -> KernelCall:
    dtype, tiles = passes[0].dtype, [each.tile for each in tiled]
    is_one_wave = schedule.groups <= profile.compute_units
    functions = functions_of(passes)
    source = GpuSource(
        dtype=dtype,
        index_type=_index_type(passes),
        radices=tuple(sorted({stage.digit.size for tile in tiles for stage in tile.stages})),
        lane_count=1,
        is_loosely_aligned=profile.is_cpu,
        passes=tuple(tiled),
        group_size=tiled[0].holding_items
        or sizes.group_size(tiles, is_one_wave, bool(functions), dtype, profile),
        tiles_per_group=schedule.tiles_per_group,
        has_ptx=profile.nvidia_capability is not None,
        **{name: function.source() for name, function in functions.items()},
    )
    arguments: dict[str, Argument] = {"schedule": schedule.packed()}
    for number, (fft_pass, tile) in enumerate(zip(passes, tiles, strict=True)):
        arguments |= pass_arguments(fft_pass, _twiddles(fft_pass, tile), str(number))
        arguments |= side_arguments(f"source{number}", fft_pass.source)
        arguments |= side_arguments(f"target{number}", fft_pass.target)
    for function in functions.values():
        arguments |= function.arguments()
    if source.is_fused:
        arguments["counters"] = Counters(1 + schedule.parts * (len(passes) - 1))
    return KernelCall(source, schedule.groups, source.group_size, arguments)


def _twiddles(fft_pass: Pass, tile: Tile) -> Table:
    if tile.rader:
        return rader.rader_table(fft_pass, tile, tile.rader)
    return Table(tables.stage_twiddles, (tile.radices, fft_pass.dtype))


def _index_type(passes: Sequence[Pass]) -> np.dtype:
    operands = [(each.source.view, each.target.view, each.filter_spectrum) for each in passes]
    views = [view for three in operands for view in three if isinstance(view, View)]
    views += [view for each in passes for fused in each.functions for view in (fused.values, *fused.arrays)]
    return index_type_for(views)
