"""The product for CPU devices: blocks in the cache, strips in vector registers."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.call import KernelCall, Scratch, Traits, ceil_div, round_up
from clmath._kernels.gemm.dots import max_splits, split
from clmath._kernels.gemm.product import Method, Product

_DEPTH = 256
# The copy of b that must stay in a core's second-level cache, for each byte of a vector register.
_PANEL_BYTES_PER_VECTOR_BYTE = 8192
_MAX_BLOCK_ROWS = 768
_SLAB = 48
# More workers than cores let the driver even out slow ones.
_WORKERS_PER_CORE = 4
# Copying an element of a or b takes about as long as multiplying it by this many vectors.
_COPY_COST = 2
# A shorter stretch of the inner axis does not repay the launch that adds up a split.
_MIN_SPLIT_DEPTH = 4096


@dataclass(frozen=True)
class Blocks:
    vector_bytes: int
    strip: int  # rows held in registers
    panel: int  # columns held in registers

    def plan(self, product: Product, traits: Traits, scratch: Scratch) -> list[KernelCall]:
        # A result of few blocks is better shared out along the inner axis than cut smaller.
        blocks = product.tiles(_SLAB * 2, self.panel * 8)
        splits = min(
            traits.compute_units // blocks, product.k // _MIN_SPLIT_DEPTH, max_splits(product, traits)
        )
        depth = round_up(ceil_div(product.k, max(splits, 1)), _DEPTH)
        return split(product, depth, traits, scratch, lambda part: [self._multiply(part, traits, scratch)])

    def _multiply(self, product: Product, traits: Traits, scratch: Scratch) -> KernelCall:
        rows, columns = self._block_shape(product, traits)
        blocks = product.tiles(rows, columns)
        space_each = _SLAB * (_DEPTH + self.panel) + (_DEPTH + rows) * columns
        fitting = traits.scratch_limit // 2 // (space_each * product.sum_type.itemsize)
        workers = max(1, min(blocks, _WORKERS_PER_CORE * traits.compute_units, fitting))
        space = scratch.view(product.sum_type, (workers, space_each))
        return KernelCall(
            product.source(
                "cpu", traits, vector_bytes=self.vector_bytes, strip=self.strip, slab=_SLAB, depth=_DEPTH
            ),
            "multiply_blocks",
            (workers,),
            (1,),
            [
                *product.arguments(),
                space,
                np.int64(space_each),
                np.uint32(blocks),
                np.int32(rows),
                np.int32(columns),
            ],
        )

    def _block_shape(self, product: Product, traits: Traits) -> tuple[int, int]:
        """The one that gives the busiest core the least to do."""
        cores = traits.compute_units
        max_columns = _PANEL_BYTES_PER_VECTOR_BYTE * self.vector_bytes // (_DEPTH * product.sum_type.itemsize)

        def sizes(length: int, largest: int, unit: int) -> set[int]:
            fewest = ceil_div(length, largest)
            return {round_up(ceil_div(length, pieces), unit) for pieces in range(fewest, fewest + cores + 1)}

        def time(shape: tuple[int, int]) -> float:
            rows, columns = shape
            work = rows * columns * 2 / self.panel + _COPY_COST * (rows + columns)
            return ceil_div(product.tiles(rows, columns), cores) * work

        heights, widths = (
            sizes(product.m, _MAX_BLOCK_ROWS, self.strip),
            sizes(product.n, max_columns, self.panel),
        )
        return min(((rows, columns) for rows in heights for columns in widths), key=time)


def choose(product: Product, traits: Traits) -> Method:
    vector_bytes = min(max(traits.vector_bytes, 16), 64)
    # Sums take three quarters of the registers: there are 32 of 64 bytes, and at least 16 of other widths.
    sums = 24 if vector_bytes == 64 else 12
    parts = 2 if product.dtype.kind == "c" else 1
    return Blocks(vector_bytes, sums // (2 * parts), 2 * vector_bytes // product.sum_type.itemsize)
