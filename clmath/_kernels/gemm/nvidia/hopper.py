"""Plans the product on Hopper: wgmma for large products of floats and halves, and mma.sync for all else."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.call import KernelCall
from clmath._kernels.gemm.arguments import as_struct
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.nvidia import mma
from clmath._kernels.gemm.nvidia.emulation import fastest_or_emulated
from clmath._kernels.gemm.nvidia.hopper_sources import WgmmaSource, packed_itemsize
from clmath._kernels.gemm.nvidia.pack import pack, packed_size
from clmath._kernels.gemm.nvidia.tensor_cores import TensorCoreTiling
from clmath._kernels.gemm.nvidia.tensor_maps import can_load_by_tma, can_store_by_tma
from clmath._kernels.gemm.product import Product, has_aligned_lines
from clmath._kernels.gemm.split_k import longest_accurate_slice
from clmath._kernels.gemm.tiling import Tiling
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.profile.gemm_costs import WgmmaTile
from clmath._kernels.scratch import Scratch
from clmath._problem.view import ALIGNMENT, View

# The local memory that the pipeline leaves to the epilogue's buffers.
_RESERVED_LOCAL_BYTES = 32 << 10
# Halves are not cut into panels along k, so this many packed lines must fit the working space whole.
_MIN_PACKED_LINES = 2048
_MOST_THIN_SIDE = 256


@dataclass(frozen=True, kw_only=True)
class WgmmaTiling(TensorCoreTiling):
    packed: bool  # whether the factors are first copied, or else read in place
    # Whether the whole product allows these. A part may not: split-K may send its sums to scratch, as floats.
    loads_by_tma: bool
    stores_by_tma: bool

    is_persistent = True

    def packed_bytes(self, product: Product) -> int:
        return packed_size(product, self) if self.packed else 0

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        """Floats start a new sum for each block of k."""
        if product.dtype == np.float16:
            return super().longest_slice(product, profile)
        return longest_accurate_slice(product, profile, self.block_k)

    def source(self, product: Product, profile: DeviceProfile) -> WgmmaSource:
        stage_bytes = (self.block_m + self.block_n) * self.block_k * packed_itemsize(product.dtype)
        stages, boxes = (profile.declarable_local_bytes - _RESERVED_LOCAL_BYTES) // stage_bytes, 0
        if self.stores_by_tma and can_store_by_tma(product, profile):
            room = profile.declarable_local_bytes - stages * stage_bytes
            boxes = min(room // WgmmaSource.bytes_per_box, self.block_n // WgmmaSource.box_length)
        return WgmmaSource.for_product(
            product,
            profile,
            block_m=self.block_m,
            block_n=self.block_n,
            block_k=self.block_k,
            stages=stages,
            packed=self.packed,
            loads_by_tma=self.loads_by_tma and can_load_by_tma(product, profile),
            buffered_boxes=boxes,
            a_along_k=self.packed or product.a_along_k,
            b_along_k=self.packed or product.b_along_k,
            copy_bytes=ALIGNMENT,
            through_l1="",
            has_m16n8k8=True,
            raster_group=profile.gemm.raster_group,
        )

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        source, tiles = self.source(product, profile), product.tiles(self.block_m, self.block_n)
        calls, arguments = [], self.arguments(product, source.warps, scratch) | {"tiles": np.uint32(tiles)}
        if source.tensor_maps:
            shape = profile.compute_units, source.map_words
            arguments["map_words"] = scratch.view(np.dtype(np.uint32), shape)
        if self.packed:
            packing, packed = pack(product, self, profile, scratch)
            calls.append(packing)
            arguments |= {"packed_a": packed.a, "packed_b": packed.b, "packed_product": as_struct(packed)}
        return [*calls, KernelCall(source, min(tiles, profile.compute_units), source.group_size, arguments)]


def tilings(product: Product, profile: DeviceProfile) -> list[Tiling]:
    is_half = product.dtype == np.float16
    can_pack = not is_half or _MIN_PACKED_LINES * product.dtype.itemsize * product.k <= profile.scratch_limit
    can_read_in_place = not is_half or product.factors_aligned_to(ALIGNMENT)
    loads_by_tma = can_load_by_tma(product, profile) and not _producers_are_faster(product, profile)
    stores_by_tma = can_store_by_tma(product, profile)
    column_clocks = profile.gemm.wgmma_stored_column_clocks if is_half and not stores_by_tma else 0
    wgmma = [
        WgmmaTiling(
            block_m=tile.block_m,
            block_n=tile.block_n,
            block_k=tile.block_k,
            k_block_clocks=_straddling_factor(tile, product, profile) * tile.k_block_clocks,
            start_clocks=profile.gemm.wgmma_start_clocks,
            extra_tile_clocks=column_clocks * tile.block_n,
            launches=2 if tile.packed else 1,
            packed=tile.packed,
            loads_by_tma=loads_by_tma and not tile.packed,
            stores_by_tma=stores_by_tma,
        )
        for tile in profile.gemm.wgmma_tiles
        if tile.dtype == product.dtype.char and (can_pack if tile.packed else can_read_in_place)
    ]
    return [*mma.deep_tilings(product, profile), *wgmma]


def _producers_are_faster(product: Product, profile: DeviceProfile) -> bool:
    """Than the TMA unit: at boxes that lie mostly past an edge, and at whole sectors off cache lines."""
    is_thin = min(product.m, product.n, product.k) <= _MOST_THIN_SIDE
    any_on_lines = any(has_aligned_lines(x, profile.cache_line_bytes) for x in (product.a, product.b.mT))
    return is_thin or (product.factors_aligned_to(profile.sector_bytes) and not any_on_lines)


def _straddling_factor(tile: WgmmaTile, product: Product, profile: DeviceProfile) -> float:
    """Halves that are read in place take longer for each line that straddles two cache lines."""
    if tile.packed or product.dtype != np.float16:
        return 1

    def factor(matrix: View) -> float:
        if not has_aligned_lines(matrix, profile.sector_bytes):
            return profile.gemm.wgmma_cut_sector_factor
        return (
            1 if has_aligned_lines(matrix, profile.cache_line_bytes) else profile.gemm.wgmma_straddling_factor
        )

    lines = tile.block_m + tile.block_n
    return (tile.block_m * factor(product.a) + tile.block_n * factor(product.b.mT)) / lines


def choose(product: Product, profile: DeviceProfile) -> Method:
    return fastest_or_emulated(tilings(product, profile), product, profile, by_wgmma=True)
