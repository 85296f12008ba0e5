"""Plans the product on tensor cores through mma.sync, with the factors read in place."""

from dataclasses import dataclass, replace

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.call import KernelCall
from clmath._kernels.gemm import portable
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.nvidia.emulation import Emulation, fastest_or_emulated
from clmath._kernels.gemm.nvidia.sources import MmaSource
from clmath._kernels.gemm.nvidia.tensor_cores import TensorCoreTiling
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.tiling import fastest
from clmath._kernels.profile import AMPERE, HOPPER, DeviceProfile
from clmath._kernels.profile.gemm_costs import MmaTile
from clmath._kernels.scratch import Scratch
from clmath._problem.gemm import GemmProblem
from clmath._problem.view import ALIGNMENT

# The A100 and A30: beside Hopper, the chips whose tensor cores are rated above their plain rate in double.
_FAST_IN_DOUBLE = (8, 0)
_TENSOR_CORES = 4  # of a compute unit


@dataclass(frozen=True, kw_only=True)
class MmaTiling(TensorCoreTiling):
    warp_m: int
    warp_n: int
    stages: int
    copy_bytes: int
    through_l1: str
    used_m: int
    used_n: int
    may_convert: bool = True

    def converts(self, product: Product) -> bool:
        """A stage has no room for a factor of a wider type."""
        widest = max(product.a.dtype.itemsize, product.b.dtype.itemsize)
        return self.may_convert and widest <= product.dtype.itemsize

    def sample_sizes(self, product: Product) -> tuple[int, int, int]:
        """No more than the kernel multiplies, and with lines that are aligned even if they are of bytes."""
        m, n, k = self.check_sizes
        if 1 in (product.a.dtype.itemsize, product.b.dtype.itemsize):
            m, n, k = (round_up(size, ALIGNMENT) for size in (m, n, k))
        return (
            self.used_m if self.used_m < self.warp_m else m,
            self.used_n if self.used_n < self.warp_n else n,
            k,
        )

    def source(self, product: Product, profile: DeviceProfile) -> MmaSource:
        return MmaSource.for_product(
            product,
            profile,
            block_m=self.block_m,
            block_n=self.block_n,
            block_k=self.block_k,
            warp_m=self.warp_m,
            warp_n=self.warp_n,
            stages=self.stages,
            copy_bytes=self.copy_bytes,
            through_l1=self.through_l1,
            used_m=self.used_m,
            used_n=self.used_n,
            a_along_k=product.a_along_k,
            b_along_k=product.b_along_k,
            has_m16n8k8=profile.nvidia_capability == HOPPER,
            raster_group=profile.gemm.raster_group,
        )

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        source, tiles = self.source(product, profile), product.tiles(self.block_m, self.block_n)
        return [KernelCall(source, tiles, source.group_size, self.arguments(product, source.warps, scratch))]


def deep_tilings(product: Product, profile: DeviceProfile) -> list[MmaTiling]:
    """With all their stages, which may take more local memory than the device reports."""
    costs, is_aligned = profile.gemm, product.factors_aligned_to(ALIGNMENT)
    # Copies that bypass the first-level cache are faster, unless lines of doubles start within a sector.
    cuts_sectors = product.dtype.char in "dD" and not product.factors_aligned_to(profile.sector_bytes)
    through_l1, factor = _hot_factor(product, profile), 1.0
    if not is_aligned or cuts_sectors:
        through_l1, factor = "ab", costs.mma_through_l1_factor
    narrowest = min(product.a.dtype.itemsize, product.b.dtype.itemsize)
    if narrowest <= 2 and not is_aligned:
        factor = costs.mma_unaligned_half_factor
    tiles = (x for x in costs.mma_tiles if x.dtype == product.dtype.char)
    plain = [
        _tiling(tile, product, profile, ALIGNMENT if is_aligned else narrowest, through_l1, factor)
        for tile in tiles
        if is_aligned or not tile.only_if_aligned
    ]
    if product.dtype != np.float16 or not product.converts_factors:
        return plain
    # Bytes become halves at such a cost that a large product is better off with a pass of its own.
    slower = costs.mma_bytes_to_halves_factor
    converting = [replace(x, k_block_clocks=slower * x.k_block_clocks) for x in plain]
    return [*converting, *(replace(x, may_convert=False) for x in plain)]


def _hot_factor(product: Product, profile: DeviceProfile) -> str:
    """A small one that all work-groups read. They would queue for its few lines in the second-level cache."""
    if product.moved_bytes >= profile.gemm.min_specialised_bytes:
        for name, factor in ("a", product.a), ("b", product.b):
            if factor.without_repeats().size * factor.dtype.itemsize <= profile.gemm.mma_most_hot_bytes:
                return name
    return ""


def _spans(tile: MmaTile, product: Product) -> bool:
    """Whether each warp covers a whole side. One warp alone would read the other factor for too few lines."""
    spans_rows, spans_columns = tile.warp_m == tile.block_m, tile.warp_n == tile.block_n
    if spans_rows and spans_columns and max(product.m, product.n) > 3 * tile.block_m:
        return False
    return (spans_rows and product.m <= tile.block_m) or (spans_columns and product.n <= tile.block_n)


def _tiling(
    tile: MmaTile, product: Product, profile: DeviceProfile, copy_bytes: int, through_l1: str, factor: float
) -> MmaTiling:
    costs, used_m, used_n = profile.gemm, tile.warp_m, tile.warp_n
    latency_clocks, extra_tile_clocks = costs.mma_latency_clocks, 0
    if tile.is_thin and _spans(tile, product) and product.moved_bytes >= costs.min_specialised_bytes:
        used_m = min(used_m, round_up(product.m, MmaSource.fragment_side))
        used_n = min(used_n, round_up(product.n, MmaSource.fragment_side // 2))
        # Half of the time goes to copies, which padding does not shorten.
        factor *= (1 + used_m * used_n / (tile.warp_m * tile.warp_n)) / 2
        extra_tile_clocks = costs.mma_thin_tile_clocks - costs.tile_clocks
        # Fewer warps than a compute unit has tensor cores take that much longer by themselves.
        latency_clocks *= ceil_div(_TENSOR_CORES * tile.warp_m * tile.warp_n, tile.block_m * tile.block_n)
    elif tile.is_thin:
        factor *= costs.mma_misplaced_thin_factor
    return MmaTiling(
        block_m=tile.block_m,
        block_n=tile.block_n,
        block_k=tile.block_k,
        k_block_clocks=factor * tile.k_block_clocks,
        latency_clocks=latency_clocks,
        extra_tile_clocks=extra_tile_clocks,
        warp_m=tile.warp_m,
        warp_n=tile.warp_n,
        stages=tile.stages,
        copy_bytes=copy_bytes,
        through_l1=through_l1,
        used_m=used_m,
        used_n=used_n,
    )


def tilings(product: Product, profile: DeviceProfile) -> list[MmaTiling]:
    """With as many stages as fit the local memory that a kernel may declare."""
    fitting, room = [], profile.roomy.local_bytes
    for tiling in deep_tilings(product, profile):
        stages = min(tiling.stages, room // tiling.source(product, profile).stage_bytes)
        if stages >= 2:
            fitting.append(replace(tiling, stages=stages))
    return fitting


def choose(product: Product, profile: DeviceProfile) -> Method:
    if _is_slow_double(product, profile):
        return fastest_or_emulated(portable.tilings(product, profile), product, profile, by_wgmma=False)
    return fastest(tilings(product, profile), product, profile)


def _is_slow_double(problem: GemmProblem, profile: DeviceProfile) -> bool:
    return problem.dtype.char in "dD" and profile.nvidia_capability not in (_FAST_IN_DOUBLE, HOPPER)


def why_unavailable(profile: DeviceProfile) -> str | None:
    if profile.nvidia_capability is None or profile.nvidia_capability < AMPERE:  # no asynchronous copies
        return "the device is no NVIDIA GPU of compute capability 8.0 or later"
    return None


def why_unsupported(problem: GemmProblem, profile: DeviceProfile) -> str | None:
    if _is_slow_double(problem, profile):
        is_emulated = isinstance(choose(Product.of(problem), profile), Emulation)
        return None if is_emulated else f"it takes only large products of {problem.dtype} on this chip"
    is_fast_double = problem.dtype.char in "dD" and profile.nvidia_capability == _FAST_IN_DOUBLE
    if problem.dtype == np.float16 or is_fast_double:
        return None
    return f"it does not take {problem.dtype} on this chip"
