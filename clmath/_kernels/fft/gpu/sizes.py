"""How many lines a tile takes, and how many work-items a work-group has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to, round_up
from clmath._kernels.fft.gpu.access import is_pruned, radices_of
from clmath._kernels.fft.gpu.banks import LocalMemory
from clmath._kernels.fft.gpu.rader import prunes_convolution
from clmath._kernels.fft.gpu.tile import Tile
from clmath._kernels.fft.passes import Pass
from clmath._kernels.profile import DeviceProfile
from clmath._problem.lengths import largest_prime


def sharing_a_unit(profile: DeviceProfile) -> DeviceProfile:
    """With no more local memory than lets two work-groups share a compute unit."""
    half = profile.unit_local_bytes // 2 + profile.fft.reserved_local_bytes
    return replace(profile, local_bytes=min(profile.local_bytes, half))


def most_legs(dtype: np.dtype, profile: DeviceProfile) -> int:
    """Of a butterfly that fits in a work-item's registers."""
    return profile.item_register_bytes * 100 // (profile.fft.leg_registers_percent * dtype.itemsize)


def largest_saving_radix(dtype: np.dtype, profile: DeviceProfile) -> int:
    """For passes in which a stage less is worth a larger butterfly's registers."""
    radix = min(profile.fft.saving_radix_bytes // dtype.itemsize, most_legs(dtype, profile))
    return max(radix, profile.fft.largest_composite_radix)


def saving_stages(dtype: np.dtype, profile: DeviceProfile) -> DeviceProfile:
    """With that radix as its largest."""
    radix = largest_saving_radix(dtype, profile)
    return replace(profile, fft=replace(profile.fft, largest_composite_radix=radix))


def saves_a_stage(fft_pass: Pass, profile: DeviceProfile) -> bool:
    """Whether the pass has fewer stages with those larger radices."""
    profiles = saving_stages(fft_pass.dtype, profile), profile
    with_larger, usual = (sum(map(len, radices_of(fft_pass, each))) for each in profiles)
    return with_larger < usual


def least_lines(fft_pass: Pass, profile: DeviceProfile) -> int:
    """Columns must fill a sector."""
    return max(profile.sector_bytes // _column_bytes(fft_pass), 1) if fft_pass.has_columns else 1


def _column_bytes(fft_pass: Pass) -> int:
    """Reals make narrower columns than the complex points that they become."""
    sides = fft_pass.source, fft_pass.target
    return min(max(side.view.dtype.itemsize, fft_pass.dtype.itemsize // 2) for side in sides)


def lines_per_tile(fft_pass: Pass, profile: DeviceProfile) -> int:
    costs, itemsize = profile.fft, fft_pass.dtype.itemsize
    line_bytes = fft_pass.block_points * itemsize
    most = LocalMemory.of(profile, fft_pass.dtype).capacity // fft_pass.block_points
    has_columns = fft_pass.has_columns
    # A split stage has one butterfly over a round number. With more rows, fewer work-items idle beside it.
    is_large = has_columns or fft_pass.more_axes or (fft_pass.is_packed and fft_pass.functions)
    tile_bytes = costs.column_tile_bytes if is_large else costs.row_tile_bytes
    if fft_pass.target.is_bulk_copied and not fft_pass.more_axes:
        drops_half = is_pruned(fft_pass) or prunes_convolution(fft_pass)
        tile_bytes = costs.pruned_tile_bytes if drops_half else costs.bulk_tile_points * itemsize
    wanted, least_tiles = tile_bytes // line_bytes, 2 * profile.compute_units
    if not (has_columns or fft_pass.target.is_bulk_copied or fft_pass.rader_prime):
        # Even the largest prime's stage has a butterfly for each lane.
        wanted = max(
            wanted, profile.simd_width * largest_prime(fft_pass.block_points) // fft_pass.block_points
        )
    if has_columns:
        least_tiles = ceil_div(3 * profile.compute_units, 4)
        coalesced = profile.cache_line_bytes // _column_bytes(fft_pass)
        # A convolution has so much arithmetic that room for a second tile is worth half a cache line.
        is_crowded = fft_pass.filter_spectrum is not None and most < 2 * coalesced
        wanted = max(wanted, coalesced // 2 if is_crowded else coalesced)
        if fft_pass.is_bluestein:
            wanted = min(wanted, costs.bluestein_tile_bytes // line_bytes)
    wanted = max(min(wanted, fft_pass.line_count // least_tiles), least_lines(fft_pass, profile))
    return power_of_two_up_to(min(wanted, most, fft_pass.line_count))


def group_size(
    tiles: Sequence[Tile], is_one_wave: bool, has_functions: bool, dtype: np.dtype, profile: DeviceProfile
) -> int:
    """About one butterfly of the largest radix to a work-item, with the fewest work-items left idle.

    In one wave, each work-group has a compute unit to itself.
    """
    costs, simd_width = profile.fft, profile.simd_width
    stages = [s for tile in tiles for s in tile.stages if s.digit.size > 1 or not s.split_counts]
    held = [stage.digit.size * (2 if stage.split_counts else 1) for stage in stages]  # by a work-item
    counts = [stage.butterflies for stage in stages]
    # Where local memory holds two tiles, so must the registers: one then computes while the other loads.
    fitting_tiles = LocalMemory.of(profile, dtype).capacity // max(tile.size for tile in tiles)
    resident = min(fitting_tiles, 1 if is_one_wave else 2)
    item_bytes = 2 * max(*held, costs.largest_composite_radix) * dtype.itemsize
    most = profile.register_file_bytes // (resident * item_bytes)
    most = min(max(most // simd_width, 1) * simd_width, profile.max_group_size)

    if is_one_wave:  # No other tile hides the waits, so all of a stage goes at once.
        return min(most, round_up(max(counts), simd_width))

    if tiles[0].rader and not tiles[0].is_pruned and any(stage.is_pruned for stage in tiles[0].stages):
        # The stages of a pruned Rader convolution are too unlike for one round each.
        return min(most, round_up(ceil_div(tiles[0].size, costs.pruned_rader_item_points), simd_width))

    # A split stage along rows waits for loads in each round. It gets one round, unless the other stages
    # would then leave too many work-items idle, or each would hold a large prime's registers.
    # A pass with functions waits for its arithmetic instead.
    for stage, count in zip(stages, counts, strict=True):
        if (
            len(tiles) == 1
            and not has_functions
            and stage.split_counts
            and stage.walk[0].axis == 0
            and max(held) < costs.bulky_radix
        ):
            rounds = 1 if count <= min(costs.most_split_stage_items, min(counts) * 5 // 2) else 2
            size = round_up(ceil_div(count, rounds), simd_width)
            if size <= most:
                return size

    def work(size: int) -> int:
        """Of all the stages, counting what idle work-items could have done."""
        return sum(round_up(count, size) * points for points, count in zip(held, counts, strict=True))

    least = round_up(min(*counts, most * 5 // 8), simd_width)
    sizes = range(least, min(most, round_up(max(counts), simd_width)) + 1, simd_width)
    return min(sizes, key=lambda size: (work(size), -size), default=most)
