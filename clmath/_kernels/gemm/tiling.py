"""What the tiled GPU kernels share: the estimate of time that picks the tile and the split of k."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import ClassVar, NamedTuple

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.gemm.gemv import Gemv, gemv_for
from clmath._kernels.gemm.gemv_launch import Form
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.split_k import Split, Tail, partial_sums_limit
from clmath._kernels.profile import DeviceProfile

# Of the time without one. A smaller gain does not repay the kernels that a tail may have to compile.
_MOST_SHARE_WITH_TAIL = 0.99


class Estimate(NamedTuple):
    clocks: float  # of one compute unit
    split: Split


@dataclass(frozen=True, kw_only=True)
class Tiling(Method):
    """A work-group computes a tile of block M by block N results, taking block K of k at a time."""

    block_m: int
    block_n: int
    block_k: int
    k_block_clocks: float  # what one block of k adds to the time of a busy compute unit
    latency_clocks: int = 0  # what it takes longer when no other work-group hides its waits
    start_clocks: int = 0  # before the first block of k
    extra_tile_clocks: int = 0  # for each tile, beyond what all kernels take to start and store one
    launches: int = 1  # that `multiply` makes

    pads_freely: ClassVar[bool] = False  # whether even a vector padded to a tile only waits for memory
    can_reduce_in_kernel: ClassVar[bool] = False  # plain OpenCL lets no work-group read another's results
    is_persistent: ClassVar[bool] = False  # whether each compute unit gets one work-group, for all its tiles

    def split(self, product: Product, profile: DeviceProfile) -> Split:
        return self.best_estimate(product, profile).split

    def padded_results(self, product: Product) -> int:
        return product.tiles(self.block_m, self.block_n) * self.block_m * self.block_n

    def best_estimate(self, product: Product, profile: DeviceProfile) -> Estimate:
        best = self.best_estimate_without_tail(product, profile)
        if tail := self._tail(product, profile):
            before = self.unsplit_clocks(replace(product, skipped_tiles=tail.tiles), profile)
            corner = product.corner(tail.first_row, tail.first_column)
            clocks, split = self.best_estimate_without_tail(corner, profile)
            if before + clocks < _MOST_SHARE_WITH_TAIL * best.clocks:
                return Estimate(before + clocks, split._replace(tail=tail))
        return best

    def best_estimate_without_tail(self, product: Product, profile: DeviceProfile) -> Estimate:
        costs, tiles = profile.gemm, product.tiles(self.block_m, self.block_n)
        filling = (waves * profile.compute_units // tiles for waves in costs.wave_counts)
        counts = self.allowed_slices([*costs.slice_counts, *filling], product, profile)
        lengths = [ceil_div(product.k, count) for count in counts]
        if 2 in counts and (turns := self._short_turns(product, profile)):
            lengths.append(min(ceil_div(product.k * turns, turns + 1), self.longest_slice(product, profile)))
        splits = []
        for slice_k in {round_up(length, self.block_k) for length in lengths}:
            slices = ceil_div(product.k, slice_k)
            fits = slices * tiles * self._tile_bytes(product) <= partial_sums_limit(profile)
            splits.append(Split(slice_k))
            if self.can_reduce_in_kernel and fits and 1 < slices <= costs.longest_running_sum:
                splits.append(Split(slice_k, in_kernel=True))
        packed_bytes = self.packed_bytes(product)
        return min(Estimate(self._clocks(product, split, packed_bytes, profile), split) for split in splits)

    def unsplit_clocks(self, product: Product, profile: DeviceProfile) -> float:
        whole = Split(round_up(product.k, self.block_k))
        return self._clocks(product, whole, self.packed_bytes(product), profile)

    def least_clocks(self, product: Product, profile: DeviceProfile) -> float:
        """A bound under all its estimates: the main loops alone, shared evenly among the compute units."""
        k_blocks = product.tiles(self.block_m, self.block_n) * ceil_div(product.k, self.block_k)
        return k_blocks * self.k_block_clocks / profile.compute_units

    def _resident_groups(self, product: Product, profile: DeviceProfile) -> int:
        """On one compute unit. Accumulators take about half of a work-group's registers."""
        fitting = profile.register_file_bytes // (2 * self._tile_bytes(product))
        return 1 if self.is_persistent else max(1, fitting)

    def _tail(self, product: Product, profile: DeviceProfile) -> Tail | None:
        """The columns of the last rasterisation group that hold a last, partial wave, if it lies in that."""
        down, across = ceil_div(product.m, self.block_m), ceil_div(product.n, self.block_n)
        waves, rest = divmod(down * across, profile.compute_units * self._resident_groups(product, profile))
        if not (waves and rest) or product.batch_size > 1 or self.min_slices(product, profile) > 1:
            return None
        rows = (down - 1) % profile.gemm.raster_group + 1
        columns = ceil_div(rest, rows)
        if columns > across:
            return None
        return Tail(rows * columns, (down - rows) * self.block_m, (across - columns) * self.block_n)

    def _short_turns(self, product: Product, profile: DeviceProfile) -> int:
        """Where the tiles fill over half of one wave, the idle compute units can take a short second slice
        of them all. This many fall to each. It is 0 for any other product."""
        tiles = product.tiles(self.block_m, self.block_n)
        idle = profile.compute_units - tiles
        goes_to_idle_units = not self.is_persistent and self._resident_groups(product, profile) == 1
        return (
            ceil_div(tiles, idle)
            if 0 < idle < tiles and product.batch_size == 1 and goes_to_idle_units
            else 0
        )

    def _tile_bytes(self, product: Product) -> int:
        return self.block_m * self.block_n * product.accumulator_type.itemsize

    def _clocks(self, product: Product, split: Split, packed_bytes: int, profile: DeviceProfile) -> float:
        costs, tile_bytes = profile.gemm, self._tile_bytes(product)
        slices, k_blocks = ceil_div(product.k, split.slice_k), split.slice_k // self.block_k
        tiles = slices * product.tiles(self.block_m, self.block_n)
        waves = ceil_div(tiles, profile.compute_units)
        launches = self.launches + (slices > 1 and not split.in_kernel)

        tile_clocks = costs.tile_clocks + self.extra_tile_clocks + tile_bytes / costs.stored_bytes_per_clock
        slice_clocks = k_blocks * self.k_block_clocks + tile_clocks
        clocks = waves * slice_clocks + k_blocks * self.latency_clocks
        if slices == 2 and (turns := self._short_turns(product, profile)):
            # It keeps the units as busy as an even split into slices as short as the second.
            short_blocks = ceil_div(product.k, self.block_k) - k_blocks
            short_clocks = turns * (short_blocks * self.k_block_clocks + tile_clocks)
            clocks = min(clocks, max(slice_clocks, short_clocks) + short_blocks * self.latency_clocks)
            waves = max(waves, turns)  # each turn hands over its sums
        clocks += self.start_clocks + launches * costs.device_launch_clocks

        traffic = costs.traffic_per_scratch_byte * packed_bytes
        if not self.converts(product):
            apart = [x.without_repeats() for x in (product.a, product.b) if x.dtype != product.dtype]
            traffic += sum(x.size * (x.dtype.itemsize + product.dtype.itemsize) for x in apart)
            clocks += len(apart) * costs.device_launch_clocks
            launches += len(apart)
        if split.in_kernel:
            reduced_bytes = max(waves, slices) * tile_bytes
            clocks += waves * costs.reduction_clocks + reduced_bytes / costs.reduction_bytes_per_clock
            traffic += costs.traffic_per_reduced_byte * tiles * tile_bytes
        elif slices > 1:
            slice_bytes = product.out.size * product.accumulator_type.itemsize
            traffic += costs.traffic_per_scratch_byte * slices * slice_bytes
        clocks += traffic / (costs.memory_bytes_per_clock * profile.compute_units)

        # Where the host sets the pace, the device's time only breaks ties.
        host_clocks = launches * costs.host_launch_clocks + split.in_kernel * costs.reduction_host_clocks
        return max(clocks, host_clocks + clocks / 100)


def fastest(tilings: Sequence[Tiling], product: Product, profile: DeviceProfile) -> Method:
    if not tilings:  # none fits the device
        return Gemv(Form())
    gemv = gemv_for(product, profile, tiles_pad_freely=tilings[0].pads_freely)
    if gemv:
        return gemv
    return best_by(lambda tiling: tiling.best_estimate(product, profile).clocks, tilings, product, profile)[0]


def best_by(
    clocks: Callable[[Tiling], float], tilings: Sequence[Tiling], product: Product, profile: DeviceProfile
) -> tuple[Tiling, float]:
    """The first tiling with the least estimate, and that. Those that cannot win are not estimated."""
    bounds = sorted((tiling.least_clocks(product, profile), index) for index, tiling in enumerate(tilings))
    least, winner = inf, 0
    for bound, index in bounds:
        if bound > least:
            break
        least, winner = min((least, winner), (clocks(tilings[index]), index))
    return tilings[winner], least
