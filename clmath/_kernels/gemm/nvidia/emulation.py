"""Plans an emulated product, with the plain product behind it for data that the guard turns away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.call import Argument, KernelCall, Table
from clmath._kernels.gemm.arguments import product_arguments
from clmath._kernels.gemm.check import ExactProduct, ProductToTurnAway
from clmath._kernels.gemm.emulation.launches import Padded, Verdict, join, narrow, screen
from clmath._kernels.gemm.emulation.schemes import scheme_of
from clmath._kernels.gemm.emulation.sources import LINE_BYTES
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.nvidia.emulation_sources import MmaEmulationSource, WgmmaEmulationSource
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.split_k import Split
from clmath._kernels.gemm.tiling import Tiling, best_by, fastest
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.profile.gemm_costs import EmulationTile
from clmath._kernels.scratch import Scratch

_BYTE = np.dtype(np.uint8)
# More than one tile each way, and more than one span, with ragged edges.
_CHECK_SIZES = 264, 264, 392
_RASTER_LINES = 2048  # of a, that are walked together
_MOST_LAUNCHES = 6  # before the fallback's


@dataclass(frozen=True)
class Emulation(Method):
    """Both ways are enqueued, and the guard's verdict ends one of them at once on the device."""

    tile: EmulationTile
    fallback: Tiling

    def split(self, product: Product, profile: DeviceProfile) -> Split:
        return Split(product.k)

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        return product.k

    def takes_at_once(self, product: Product, profile: DeviceProfile) -> bool:
        longest = min(scheme_of(product.dtype).longest_k, self.fallback.longest_slice(product, profile))
        return product.batch_size == 1 and product.k <= longest and self.fallback.is_quick(product, profile)

    def packed_bytes(self, product: Product) -> int:
        padded = self._padded(product)
        own = padded.packed_bytes + padded.residue_bytes
        return max(padded.screening_bytes, own, self.fallback.packed_bytes(product))

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        verdict = Verdict.for_(self._padded(product), scratch)
        with scratch.scope():
            emulated = self._emulate(product, profile, scratch, verdict)
        checks = tuple(
            kind.like(product, _CHECK_SIZES, emulated, self._emulate, profile)
            for kind in (ExactProduct, ProductToTurnAway)
        )
        plain = self._fall_back(product, profile, scratch, verdict.turned_away)
        if sizes := self.fallback.sample_sizes(product):
            always = partial(self._fall_back, turned_away=Table(np.ones, (1, np.int32)))
            check = ExactProduct.like(product, sizes, plain, always, profile)
            plain = [replace(call, checks=(check,)) for call in plain]
        return [*(replace(call, checks=checks) for call in emulated), *plain]

    def clocks(self, product: Product, profile: DeviceProfile) -> tuple[float, float]:
        """The estimates for data that is emulated, and for data that is turned away."""
        panel = next(product.panels(partial(self.fits, profile=profile), cut_k=True))
        costs, padded, planes = profile.gemm, self._padded(panel), scheme_of(panel.dtype).planes
        bytes_per_clock = costs.memory_bytes_per_clock * profile.compute_units
        factor_bytes = (panel.m + panel.n) * panel.k * panel.dtype.itemsize
        plain = self.fallback.unsplit_clocks(panel, profile)
        screening = factor_bytes / bytes_per_clock + costs.screening_clocks

        waves = ceil_div(planes * panel.tiles(self.tile.block_m, self.tile.block_n), profile.compute_units)
        k_blocks = padded.packed_bytes // (planes * padded.lines * LINE_BYTES)
        multiplying = waves * (k_blocks * self.tile.k_block_clocks + self.tile.tile_clocks)
        traffic = factor_bytes + padded.packed_bytes + 2 * padded.residue_bytes
        emulated = multiplying + traffic / bytes_per_clock + 2 * costs.device_launch_clocks

        panels = product.out.size * product.k / (panel.out.size * panel.k)
        host = (_MOST_LAUNCHES + self.fallback.launches) * costs.host_launch_clocks
        return panels * max(host, screening + emulated), panels * max(host, screening + plain)

    def _padded(self, product: Product) -> Padded:
        return Padded(product, round_up(product.m, self.tile.block_m), round_up(product.n, self.tile.block_n))

    def _emulate(
        self, product: Product, profile: DeviceProfile, scratch: Scratch, verdict: Verdict | None = None
    ) -> list[KernelCall]:
        padded = self._padded(product)
        verdict = verdict or Verdict.for_(padded, scratch)
        calls = screen(padded, verdict, scratch)
        packed = scratch.view(_BYTE, (padded.packed_bytes,))
        calls.append(narrow(padded, verdict, packed))
        given = {"factors": padded.factors, "packed": packed, "turned_away": verdict.turned_away}
        if not padded.residue_bytes:
            return [*calls, self._multiply_packed(product, profile, given | {"shifts": verdict.shifts})]
        residues = scratch.view(_BYTE, (padded.residue_bytes,))
        # This kernel writes no result, so one serves every function and every type of `out`.
        bare = replace(
            product, c=None, out=replace(product.out, dtype=product.dtype), post=None, rounds_to=None
        )
        calls.append(self._multiply_packed(bare, profile, given | {"residues": residues}))
        return [*calls, join(padded, verdict, residues, profile)]

    def _multiply_packed(self, product: Product, profile: DeviceProfile, given: dict[str, Any]) -> KernelCall:
        block_m, block_n = self.tile.block_m, self.tile.block_n
        kind = WgmmaEmulationSource if self.tile.by_wgmma else MmaEmulationSource
        source = kind.for_product(
            product, profile, block_m=block_m, block_n=block_n, raster_group=_RASTER_LINES // block_m
        )
        tiles = product.tiles(block_m, block_n)
        groups = tiles * source.scheme.planes
        if self.tile.by_wgmma:  # its work-groups are persistent
            groups = min(groups, profile.compute_units)
        arguments = product_arguments(product) | given | {"tiles": np.uint32(tiles)}
        return KernelCall(source, groups, kind.group_size, arguments)

    def _fall_back(
        self, product: Product, profile: DeviceProfile, scratch: Scratch, turned_away: Argument
    ) -> list[KernelCall]:
        return [
            replace(
                call,
                source=replace(call.source, is_fallback=True),  # type: ignore[call-arg]
                arguments={**call.arguments, "turned_away": turned_away},
            )
            for call in self.fallback.multiply(product, profile, scratch)
        ]


def fastest_or_emulated(
    tilings: Sequence[Tiling], product: Product, profile: DeviceProfile, *, by_wgmma: bool
) -> Method:
    """An emulation is taken if it is faster, and if data that it turns away would not lose much by it."""
    plain, costs = fastest(tilings, product, profile), profile.gemm
    tiles = [x for x in costs.emulation_tiles if x.dtype == product.dtype.char and x.by_wgmma == by_wgmma]
    if not tiles or not isinstance(plain, Tiling) or not _can_emulate(product, tiles[0], profile):
        return plain
    best = partial(best_by, tilings=tilings, product=product, profile=profile)
    fallback, _ = best(lambda tiling: tiling.unsplit_clocks(product, profile))
    emulation = Emulation(tiles[0], fallback)
    emulated, turned_away = emulation.clocks(product, profile)
    if emulated >= costs.most_emulated_share * plain.best_estimate(product, profile).clocks:
        return plain
    # The fallback has no tail of its own, which would cost every emulated product more launches.
    _, usual = best(lambda tiling: tiling.best_estimate_without_tail(product, profile).clocks)
    return emulation if turned_away < costs.most_turned_away_share * usual else plain


def _can_emulate(product: Product, tile: EmulationTile, profile: DeviceProfile) -> bool:
    """Panels along k keep their total in `out`, which a function or a conversion would not allow."""
    is_too_deep = product.changes_sums and product.k > scheme_of(product.dtype).longest_k
    has_room = profile.declarable_local_bytes >= MmaEmulationSource.local_bytes
    return has_room and product.k >= tile.min_k and not is_too_deep
