"""What the tiled GPU kernels share: the estimate of time that picks the tile and the split of k."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.gemm.gemv import Gemv, gemv_for
from clmath._kernels.gemm.gemv_launch import Form
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.split_k import Split, partial_sums_limit
from clmath._kernels.profile import DeviceProfile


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

    def split(self, product: Product, profile: DeviceProfile) -> Split:
        return self.best_estimate(product, profile).split

    def padded_results(self, product: Product) -> int:
        return product.tiles(self.block_m, self.block_n) * self.block_m * self.block_n

    def best_estimate(self, product: Product, profile: DeviceProfile) -> Estimate:
        costs, tiles = profile.gemm, product.tiles(self.block_m, self.block_n)
        filling = (waves * profile.compute_units // tiles for waves in costs.wave_counts)
        counts = self.allowed_slices([*costs.slice_counts, *filling], product, profile)
        splits = []
        for slice_k in {round_up(ceil_div(product.k, count), self.block_k) for count in counts}:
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

    def _tile_bytes(self, product: Product) -> int:
        return self.block_m * self.block_n * product.accumulator_type.itemsize

    def _clocks(self, product: Product, split: Split, packed_bytes: int, profile: DeviceProfile) -> float:
        costs, tile_bytes = profile.gemm, self._tile_bytes(product)
        slices, k_blocks = ceil_div(product.k, split.slice_k), split.slice_k // self.block_k
        tiles = slices * product.tiles(self.block_m, self.block_n)
        waves = ceil_div(tiles, profile.compute_units)
        launches = self.launches + (slices > 1 and not split.in_kernel)

        tile_clocks = costs.tile_clocks + self.extra_tile_clocks + tile_bytes / costs.stored_bytes_per_clock
        clocks = waves * (k_blocks * self.k_block_clocks + tile_clocks) + k_blocks * self.latency_clocks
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
    return gemv or min(tilings, key=lambda tiling: tiling.best_estimate(product, profile).clocks)
