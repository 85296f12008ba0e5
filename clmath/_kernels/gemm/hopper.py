"""The product on Hopper: wgmma for large products of floats and halves, and mma.sync for all else."""

from dataclasses import dataclass, replace

import numpy as np

from clmath._kernels.call import Argument, KernelCall, Scratch, Traits, ceil_div
from clmath._kernels.gemm import mma
from clmath._kernels.gemm.pack import pack, packed_itemsize, packed_size
from clmath._kernels.gemm.product import CACHE_LINE, Method, Product, line_alignment, runs_along_rows
from clmath._kernels.gemm.tiling import Tiling, fastest
from clmath._problem.view import ALIGNMENT

# A kernel may declare 224 KiB of local memory, whatever the device reports. The epilogue needs the rest.
_RING_BYTES = 192 << 10
_MULTIPLIERS = 256
# How much longer a step takes when lines that are read in place straddle cache lines.
_STRADDLING_COST = 0.55


@dataclass(frozen=True)
class WgmmaTiling(mma.TensorTiling):
    # Redoes in double precision each half of a tile whose floats the planes could not hold.
    mender: mma.MmaTiling | None = None
    packed: bool = True

    def multiply(self, product: Product, traits: Traits, scratch: Scratch) -> list[KernelCall]:
        tiles, itemsize = product.tiles(self.rows, self.columns), packed_itemsize(product.dtype)
        groups = min(tiles, traits.compute_units)
        before, after, loaded = [], [], product
        if self.packed:
            packing, loaded = pack(product, self, traits, scratch)
            before.append(packing)
        lists: list[Argument] = []
        if self.mender:
            length = ceil_div(tiles, groups) + 1
            lists = [scratch.view(np.dtype(np.int32), (2 * groups, length)), np.int32(length)]
            after.append(self.mender.call(product, traits, 2 * groups, lists))

        source = product.source(
            "wgmma",
            traits,
            rows=self.rows,
            columns=self.columns,
            depth=self.depth,
            stages=_RING_BYTES // (self.depth * (self.rows + self.columns) * itemsize),
            packed=self.packed,
            packed_itemsize=itemsize,
            a_along_k=self.packed or runs_along_rows(product.a),
            b_along_k=self.packed or runs_along_rows(product.b.mT),
        )
        items = _MULTIPLIERS + (32 if self.packed else 128)
        arguments = [*loaded.arguments(), np.uint32(tiles), *lists]
        return [*before, KernelCall(source, "multiply_tiles", (groups,), (items,), arguments), *after]

    def launches(self) -> int:
        return 1 + self.packed + bool(self.mender)

    def packed_bytes(self, product: Product) -> int:
        return packed_size(product, self) if self.packed else 0


# Rows, columns, depth and clocks of a step.
_TILINGS = {
    "e": [WgmmaTiling(128, 128, 64, 780), WgmmaTiling(128, 256, 64, 1420)],
    "f": [WgmmaTiling(128, 128, 32, 1850, mma.MmaTiling(64, 128, 16, 0, 32, 32, 4))],
    "F": [WgmmaTiling(64, 64, 32, 1900, mma.MmaTiling(32, 64, 16, 0, 16, 16, 4))],
}


def absence(traits: Traits) -> str | None:
    return (
        None if traits.nvidia_capability == mma.HOPPER else "the device is no NVIDIA GPU of the Hopper family"
    )


def choose(product: Product, traits: Traits) -> Method:
    return fastest(tilings(product), product, traits)


def tilings(product: Product) -> list[Tiling]:
    packing = _TILINGS.get(product.dtype.char, [])
    can_read_in_place = product.dtype == np.float16 and product.alignment >= ALIGNMENT
    in_place = [_in_place(tiling, product) for tiling in packing if can_read_in_place]
    return [*mma.tilings(product), *in_place, *packing]


def _in_place(tiling: WgmmaTiling, product: Product) -> WgmmaTiling:
    sides = [(product.a, tiling.rows), (product.b.mT, tiling.columns)]
    straddling = sum(size for x, size in sides if line_alignment(x) < CACHE_LINE) / (
        tiling.rows + tiling.columns
    )
    return replace(tiling, step_clocks=tiling.step_clocks * (1 + _STRADDLING_COST * straddling), packed=False)
