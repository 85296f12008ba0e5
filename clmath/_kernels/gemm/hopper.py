"""The product on Hopper: wgmma for large products of floats and halves, and mma.sync for all else."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from clmath._kernels.call import Argument, KernelCall, Scratch, Traits, ceil_div, round_up
from clmath._kernels.gemm import mma
from clmath._kernels.gemm.product import Method, Product, runs_along_rows
from clmath._kernels.gemm.tiling import LAUNCH_CLOCKS, MEMORY_BYTES_PER_CLOCK, Tiling, fastest
from clmath._problem.view import View

# A kernel may declare 224 KiB of local memory, whatever the device reports.
_RING_BYTES = 192 << 10
# So that two work-groups of the mma kernel share a compute unit.
_MMA_BYTES = 110 << 10
_MULTIPLIERS = 256
_PACKERS = 256


@dataclass(frozen=True)
class WgmmaTiling(mma.TensorTiling):
    packed: bool
    order: int = 1
    band: int = 8

    def multiply(self, product: Product, traits: Traits, scratch: Scratch) -> list[KernelCall]:
        tiles = product.tiles(self.rows, self.columns)
        groups = min(tiles, traits.compute_units)
        calls, loaded = [], product
        if self.packed:
            call, loaded = self._pack(product, traits, scratch)
            calls.append(call)
        lists: list[Argument] = []
        if product.dtype != np.float16:
            length = ceil_div(tiles, groups) + 1
            lists = [scratch.view(np.dtype(np.int32), (2 * groups, length)), np.int32(length)]

        itemsize = _packed_itemsize(product.dtype)
        source = product.source(
            "wgmma",
            traits,
            columns=self.columns,
            depth=self.depth,
            stages=_RING_BYTES // (self.depth * (self.rows + self.columns) * itemsize),
            packed_itemsize=itemsize,
            rows=self.rows,
            order=self.order,
            band=self.band,
            packed=self.packed,
            a_along_k=self.packed or runs_along_rows(product.a),
            b_along_k=self.packed or runs_along_rows(product.b.mT),
        )
        items = _MULTIPLIERS + (32 if self.packed else 128)
        arguments = [*loaded.arguments(), np.uint32(tiles), *lists]
        calls.append(KernelCall(source, "multiply_tiles", (groups,), (items,), arguments))
        if lists:
            # The same tiles in double precision, for those that the planes could not represent.
            shape = self.rows // 2, self.columns, 16, self.rows // 4, 32
            calls.append(
                replace(mma.tiling(shape, product, _MMA_BYTES), wide=False).call(
                    product, traits, 2 * groups, lists
                )
            )
        return calls

    def packed_bytes(self, product: Product) -> int:
        return (
            sum(prod(self._packed_shape(*factor)) for factor in self._factors(product)) if self.packed else 0
        )

    def clocks(self, product: Product, traits: Traits) -> float:
        clocks = super().clocks(product, traits)
        if self.packed:
            clocks += LAUNCH_CLOCKS * (1 if product.dtype == np.float16 else 2)
            clocks += 1.7 * self.packed_bytes(product) / (MEMORY_BYTES_PER_CLOCK * traits.compute_units)
        return clocks

    def _factors(self, product: Product) -> list[tuple[View, int, int]]:
        """Each with k last and every matrix once; its tile's rows; the bytes of a packed element."""
        views = [
            view.with_axes([*view.without_repeats().axes()[:-2], *view.axes()[-2:]])
            for view in (product.a, product.b.mT)
        ]
        return list(zip(views, (self.rows, self.columns), [_packed_itemsize(product.dtype)] * 2, strict=True))

    def _packed_shape(self, factor: View, rows: int, itemsize: int) -> tuple[int, ...]:
        *batch, m, k = factor.shape
        return *batch, round_up(m, rows), round_up(k, self.depth) * itemsize

    def _pack(self, product: Product, traits: Traits, scratch: Scratch) -> tuple[KernelCall, Product]:
        """The call that packs both factors, and the product of the packed ones."""
        copies = []
        conjugates = product.conjugate_a, product.conjugate_b
        for (factor, rows, itemsize), conjugate in zip(self._factors(product), conjugates, strict=True):
            space = scratch.view(np.dtype(np.uint8), self._packed_shape(factor, rows, itemsize))
            # These strides hold for the first element of a tile, which is all that kernels ask for.
            strides = (*space.byte_strides[:-1], rows * itemsize)
            packed = View(space.slot, product.dtype, factor.shape, strides, space.shift)
            copies.append(Product(product.dtype, factor, factor.mT, factor, packed, conjugate))
        of_a, of_b = copies
        tiles_of_a = of_a.tiles(self.rows, self.depth)
        call = KernelCall(
            of_a.source(
                "pack", traits, rows=self.rows, columns=self.columns, depth=self.depth, group_size=_PACKERS
            ),
            "pack",
            (tiles_of_a + of_b.tiles(self.columns, self.depth),),
            (_PACKERS,),
            [of_a.a, of_a.out, of_a.geometry(), of_b.a, of_b.out, of_b.geometry(), np.uint32(tiles_of_a)],
        )
        a, b = of_a.out.broadcast_to(product.a.shape), of_b.out.mT.broadcast_to(product.b.shape)
        return call, replace(product, a=a, b=b)


def _packed_itemsize(dtype: np.dtype) -> int:
    """A half stays as it is, and each float becomes three planes of two bytes."""
    return 2 if dtype == np.float16 else dtype.itemsize * 3 // 2


def absence(traits: Traits) -> str | None:
    return None if traits.nvidia_capability == (9, 0) else "the device is no NVIDIA GPU of the Hopper family"


def tilings(product: Product) -> list[Tiling]:
    found: list[Tiling] = [*mma.tilings(product, _MMA_BYTES)]
    if product.dtype == np.float16:
        packed = not product.is_wide
        found += [
            WgmmaTiling(128, 256, 64, 1300, 1300, 6000, packed),
            WgmmaTiling(128, 128, 64, 750, 750, 3000, packed),
        ]
    elif product.dtype == np.float32:
        found.append(WgmmaTiling(128, 128, 32, 1900, 1900, 4000, packed=True))
    elif product.dtype == np.complex64:
        found.append(WgmmaTiling(64, 64, 32, 1900, 1900, 4000, packed=True))
    return found


def choose(product: Product, traits: Traits) -> Method:
    return fastest(tilings(product), product, traits)
