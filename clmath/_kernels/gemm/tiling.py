"""What the tiled GPU kernels share: an estimate of their time, which picks the tile and the split."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from clmath._kernels.call import KernelCall, Scratch, Traits, ceil_div, round_up
from clmath._kernels.gemm.dots import Dots, max_splits, split
from clmath._kernels.gemm.product import Method, Product, one_after_another

# Times are in clocks of one compute unit.
LAUNCH_CLOCKS = 8000
MEMORY_BYTES_PER_CLOCK = 11
_SPLITS = (1, 2, 3, 4, 6, 8)


@dataclass(frozen=True)
class Tiling(ABC):
    """A work-group computes `rows` by `columns` of the result, `depth` of the inner axis at a step."""

    rows: int
    columns: int
    depth: int
    step_clocks: float  # what a step adds to the time of a busy compute unit
    lone_step_clocks: float  # a step's time when nothing else hides its waits
    tile_clocks: float  # likewise, for starting a tile and storing it

    @abstractmethod
    def multiply(self, product: Product, traits: Traits, scratch: Scratch) -> Sequence[KernelCall]: ...

    def packed_bytes(self, product: Product) -> int:
        """The working space that `multiply` takes for copies of the factors."""
        return 0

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

    def min_splits(self, product: Product) -> int:
        return 1

    def clocks(self, product: Product, traits: Traits) -> float:
        return self.best_split(product, traits)[0]

    def best_split(self, product: Product, traits: Traits) -> tuple[float, int]:
        """The least time, and the stretch of the inner axis that a work-group then takes."""
        tiles, units = product.tiles(self.rows, self.columns), traits.compute_units
        sum_clocks = 2 * product.out.size * product.sum_type.itemsize / (MEMORY_BYTES_PER_CLOCK * units)

        def estimate(splits: int) -> tuple[float, int]:
            depth = round_up(ceil_div(product.k, splits), self.depth)
            splits, steps = ceil_div(product.k, depth), depth // self.depth
            turns = ceil_div(tiles * splits, units)
            clocks = (
                steps * (self.lone_step_clocks + (turns - 1) * self.step_clocks) + turns * self.tile_clocks
            )
            return clocks + (LAUNCH_CLOCKS + splits * sum_clocks if splits > 1 else 0), depth

        fewest, most = self.min_splits(product), max_splits(product, traits)
        filling = (turns * units // tiles for turns in _SPLITS)
        return min(map(estimate, {max(min(splits, most), fewest) for splits in (*_SPLITS, *filling)}))


def fastest(tilings: Iterable[Tiling], product: Product, traits: Traits) -> Method:
    return Dots.suited_to(product) or min(tilings, key=lambda tiling: tiling.clocks(product, traits))
