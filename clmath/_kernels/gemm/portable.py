"""Plans the product for any OpenCL 1.2 device."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import numpy as np

from clmath._kernels.call import KernelCall
from clmath._kernels.gemm.arguments import product_arguments
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.product import (
    Product,
    accumulator_type_of,
    has_aligned_lines,
    is_row_major,
    strides_of,
)
from clmath._kernels.gemm.sources import TYPE_FIELDS, Fetch, PortableSource
from clmath._kernels.gemm.tiling import Tiling, fastest
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.profile.architectures import ARCHITECTURES
from clmath._kernels.profile.gemm_costs import H100, PortableTile, plain_tiles
from clmath._kernels.scratch import Scratch
from clmath._problem.view import ALIGNMENT, View

_LONGEST_SLICE = 1 << 30  # the kernel counts its blocks of k in 32 bits


@dataclass(frozen=True, kw_only=True)
class PortableTiling(Tiling):
    tile: PortableTile

    def converts(self, product: Product) -> bool:
        return True

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        return min(super().longest_slice(product, profile), _LONGEST_SLICE)

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        # A CPU's compiler would take many seconds over the unrolled loop.
        form = _form(self.tile._replace(k_unroll=1, is_interleaved=False) if profile.is_cpu else self.tile)
        if self.tile.knows_layout:
            form |= {"a_fetch": _fetch(product.a, product, profile)}
            form |= {"b_fetch": _fetch(product.b.mT, product, profile)}
        source = PortableSource.for_product(product, profile, raster_group=profile.gemm.raster_group, **form)
        tiles = product.tiles(self.block_m, self.block_n)
        return [KernelCall(source, tiles, source.group_size, product_arguments(product))]


def choose(product: Product, profile: DeviceProfile) -> Method:
    return fastest(tilings(product, profile), product, profile)


def tilings(product: Product, profile: DeviceProfile) -> list[PortableTiling]:
    return [_tiling(tile, profile) for tile in tiles_of(profile, product.dtype)]


def tiles_of(profile: DeviceProfile, dtype: np.dtype) -> list[PortableTile]:
    """The profile's tiles for factors of this type, as they fit the device."""
    return _fitted(profile.gemm.portable_tiles, profile, dtype)


def candidate_tiles(profile: DeviceProfile, dtype: np.dtype) -> list[PortableTile]:
    """The tiles that are worth timing on a device, whatever architecture it is taken for."""
    plain = [tile for chip in ARCHITECTURES.values() for tile in plain_tiles(chip.item_register_bytes)]
    pipelined = [
        tile._replace(group_m=group_m, block_k=8, stages=2, reads_ahead=True)
        for tile in plain
        if min(tile.item_m, tile.item_n) >= 4
        for group_m in (16, 8)
    ]
    tiles = (tile._replace(slowdown=1) for tile in (*H100.portable_tiles, *plain, *pipelined))
    return _fitted(tiles, profile, dtype)


def _fitted(tiles: Iterable[PortableTile], profile: DeviceProfile, dtype: np.dtype) -> list[PortableTile]:
    """A tile that is too large for the device gets a small work-group. Failing that, it is left out."""

    def fits(tile: PortableTile) -> bool:
        group_size = tile.group_m * tile.group_n
        return group_size <= profile.max_group_size and _local_bytes(tile) <= profile.local_bytes

    sums = accumulator_type_of(np.dtype(dtype))
    like = np.dtype(f"f{sums.itemsize}") if sums.kind == "u" else sums  # Integers take the tiles of floats.
    of_type = (tile for tile in tiles if tile.dtype == like.char)
    small: dict[str, Any] = {"group_m": 8, "group_n": 8, "block_k": 8, "stages": 1, "is_interleaved": False}
    shrunk = (tile if fits(tile) else tile._replace(**small) for tile in of_type)
    return list(dict.fromkeys(filter(fits, shrunk)))


def _fetch(lines: View, product: Product, profile: DeviceProfile) -> Fetch:
    """For a factor whose last axis is k."""
    if not is_row_major(lines):
        return "adjacent-lines" if strides_of(lines)[-2] == 1 else "strided"
    # On a CPU, a buffer over the user's own memory may be less aligned than its offsets suggest.
    is_aligned = has_aligned_lines(lines, ALIGNMENT) and not profile.is_cpu
    return "k-vectors" if is_aligned and lines.dtype == product.accumulator_type else "strided"


def _form(tile: PortableTile) -> dict[str, Any]:
    """The fields that the kernel's source has too."""
    return {
        field.name: getattr(tile, field.name)
        for field in fields(PortableSource)
        if field.name in tile._fields
    }


@lru_cache(maxsize=256)
def _local_bytes(tile: PortableTile) -> int:
    types: dict[str, Any] = dict.fromkeys(TYPE_FIELDS, np.dtype(tile.dtype))
    return PortableSource(batch_rank=1, on_cpu=False, **types, **_form(tile)).local_bytes


def _tiling(tile: PortableTile, profile: DeviceProfile) -> PortableTiling:
    costs = profile.gemm
    multiplying = tile.item_m * tile.item_n / dict(costs.multiply_adds_per_clock)[tile.dtype]
    loading = (tile.item_m + tile.item_n) * np.dtype(tile.dtype).itemsize / costs.local_bytes_per_clock
    return PortableTiling(
        tile=tile,
        block_m=tile.group_m * tile.item_m,
        block_n=tile.group_n * tile.item_n,
        block_k=tile.block_k,
        k_block_clocks=tile.slowdown * tile.group_m * tile.group_n * tile.block_k * (multiplying + loading),
        extra_tile_clocks=tile.extra_tile_clocks,
        latency_clocks=costs.portable_latency_clocks * tile.block_k // 16,
    )
