"""What the tiled GPU kernels share: panels, and the estimate of time that picks the tile and the split."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from clmath._kernels.call import KernelCall, Scratch, Traits, ceil_div
from clmath._kernels.gemm.dots import Dots, max_splits, split
from clmath._kernels.gemm.product import Method, Product, one_after_another

# Times are in clocks of one compute unit. The figures were fitted to timings on an H100.
_HOST_LAUNCH_CLOCKS = 15000
_DEVICE_LAUNCH_CLOCKS = 9000
_TILE_CLOCKS = 600
_STORED_BYTES_PER_CLOCK = 23
_MEMORY_BYTES_PER_CLOCK = 11
_TRAFFIC_PER_SCRATCH_BYTE = 1.7
# The splits to try, and the tiles for each compute unit that further ones aim at.
_SPLITS = (1, 2, 3, 4, 6, 8)


@dataclass(frozen=True)
class Tiling(ABC):
    """A work-group computes `rows` by `columns` of the result, `depth` of the inner axis at a step."""

    rows: int
    columns: int
    depth: int
    step_clocks: float = field(compare=False)  # what a step adds to the time of a busy compute unit

    wait_clocks: ClassVar[int] = 0  # what a step takes longer when no other work-group hides its waits
    pads_freely: ClassVar[bool] = False  # whether even a vector padded to a tile only waits for memory

    @abstractmethod
    def multiply(self, product: Product, traits: Traits, scratch: Scratch) -> Sequence[KernelCall]:
        """The calls for a product that is already cut and split."""

    def launches(self) -> int:
        """How many calls `multiply` makes."""
        return 1

    def packed_bytes(self, product: Product) -> int:
        """The working space that `multiply` takes for copies of the factors."""
        return 0

    def min_splits(self, product: Product) -> int:
        return 1

    def plan(self, product: Product, traits: Traits, scratch: Scratch) -> list[KernelCall]:
        limit = traits.scratch_limit
        room = max(limit - scratch.nbytes, limit // 2) - limit // 5  # the rest is for split sums

        def fits(panel: Product) -> bool:
            return self.packed_bytes(panel) <= room and self.min_splits(panel) <= max_splits(panel, traits)

        def plan_panel(panel: Product, own: Scratch) -> list[KernelCall]:
            _, depth = self.best_split(panel, traits)
            return split(panel, depth, traits, own, lambda part: self.multiply(part, traits, own))

        # A running total in halves would be rounded.
        panels = product.panels(fits, cut_k=product.dtype != np.float16)
        return one_after_another(panels, scratch, plan_panel)

    def best_split(self, product: Product, traits: Traits) -> tuple[float, int]:
        """The least time, and the stretch of the inner axis that a work-group then takes."""
        tiles, units = product.tiles(self.rows, self.columns), traits.compute_units
        size = product.sum_type.itemsize
        tile_clocks = _TILE_CLOCKS + self.rows * self.columns * size / _STORED_BYTES_PER_CLOCK
        packed_bytes, sum_bytes = self.packed_bytes(product), product.out.size * size

        def estimate(wanted: int) -> tuple[float, int]:
            steps = ceil_div(product.k, wanted * self.depth)
            splits = ceil_div(product.k, steps * self.depth)
            turns, launches = ceil_div(tiles * splits, units), self.launches() + (splits > 1)
            traffic = _TRAFFIC_PER_SCRATCH_BYTE * (packed_bytes + (splits > 1) * splits * sum_bytes)
            clocks = steps * self.wait_clocks + turns * (steps * self.step_clocks + tile_clocks)
            clocks += traffic / (_MEMORY_BYTES_PER_CLOCK * units) + launches * _DEVICE_LAUNCH_CLOCKS
            # Where the host sets the pace, the device's time only breaks ties.
            return max(clocks, launches * _HOST_LAUNCH_CLOCKS + clocks / 100), steps * self.depth

        fewest, most = self.min_splits(product), max_splits(product, traits)
        filling = (turns * units // tiles for turns in _SPLITS)
        return min(map(estimate, {max(min(splits, most), fewest) for splits in (*_SPLITS, *filling)}))


def fastest(tilings: Sequence[Tiling], product: Product, traits: Traits) -> Method:
    if not tilings:  # none fits the device
        return Dots(1)
    dots = Dots.suited_to(product, tiles_pad_freely=tilings[0].pads_freely)
    return dots or min(tilings, key=lambda tiling: tiling.best_split(product, traits)[0])
