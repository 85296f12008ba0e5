"""The product on NVIDIA's tensor cores through mma.sync, with operands read in place."""

from dataclasses import dataclass, replace

import numpy as np

from clmath._kernels.call import KernelCall, Scratch, Traits, ceil_div
from clmath._kernels.gemm.product import Method, Product, runs_along_rows
from clmath._kernels.gemm.tiling import Tiling, fastest
from clmath._problem.gemm import GemmProblem
from clmath._problem.view import ALIGNMENT

# Tensor cores truncate as they add halves. Up to this depth, the bias stays below the result's own rounding.
_MAX_HALF_DEPTH = 16384
HOPPER = (9, 0)
# The A100 and A30: beside Hopper, the chips whose tensor cores are rated above their plain rate in double.
_FAST_IN_DOUBLE = (8, 0)


@dataclass(frozen=True)
class TensorTiling(Tiling):
    pads_freely = True

    def min_splits(self, product: Product) -> int:
        return ceil_div(product.k, _MAX_HALF_DEPTH) if product.dtype == np.float16 else 1


@dataclass(frozen=True)
class MmaTiling(TensorTiling):
    warp_rows: int
    warp_columns: int
    stages: int  # of the ring of copies
    narrow_cost: float  # how much longer a step takes when elements are copied one by one
    wide: bool = False  # whether it copies ALIGNMENT bytes at a time

    wait_clocks = 150

    def multiply(self, product: Product, traits: Traits, scratch: Scratch) -> list[KernelCall]:
        (_, a_pitch), (_, b_pitch) = self._layouts(product)
        source = product.source(
            "mma",
            traits,
            rows=self.rows,
            columns=self.columns,
            depth=self.depth,
            warp_rows=self.warp_rows,
            warp_columns=self.warp_columns,
            stages=self.stages,
            wide=self.wide,
            a_along_k=runs_along_rows(product.a),
            b_along_k=runs_along_rows(product.b.mT),
            a_pitch=a_pitch,
            b_pitch=b_pitch,
            is_hopper=traits.nvidia_capability == HOPPER,
        )
        items = 32 * (self.rows // self.warp_rows) * (self.columns // self.warp_columns)
        groups = product.tiles(self.rows, self.columns)
        return [KernelCall(source, "multiply_tiles", (groups,), (items,), product.arguments())]

    def stage_bytes(self, product: Product) -> int:
        return sum(lines * pitch for lines, pitch in self._layouts(product)) * product.dtype.itemsize

    def _layouts(self, product: Product) -> list[tuple[int, int]]:
        """The lines of a step of a and of b, and a pitch that spreads a fragment over all banks."""
        size = product.dtype.itemsize
        return [
            (count, self.depth + max(4, 16 // size))
            if runs_along_rows(x)
            else (self.depth, count + min(8, 32 // size))
            for x, count in [(product.a, self.rows), (product.b.mT, self.columns)]
        ]


# Rows, columns, depth and clocks of a step; a warp's rows and columns; stages; the cost of narrow copies.
_TILINGS = {
    "e": [
        MmaTiling(128, 128, 32, 790, 64, 64, 4, 2.2),
        MmaTiling(64, 64, 64, 720, 32, 32, 4, 2.2),
        MmaTiling(32, 32, 64, 300, 16, 16, 4, 2.2),
        MmaTiling(16, 128, 64, 600, 16, 32, 3, 2.2),
        MmaTiling(128, 16, 64, 660, 32, 16, 3, 2.2),
    ],
    "f": [
        MmaTiling(64, 64, 32, 1060, 32, 32, 4, 1.35),
        MmaTiling(64, 64, 16, 540, 32, 32, 4, 1.1),
        MmaTiling(32, 32, 32, 360, 16, 16, 4, 1.1),
        MmaTiling(16, 128, 32, 690, 16, 32, 3, 1.1),
        MmaTiling(128, 16, 32, 780, 32, 16, 3, 1.1),
    ],
    "d": [
        MmaTiling(128, 128, 16, 2110, 64, 32, 4, 1.1),
        MmaTiling(128, 64, 16, 1130, 64, 32, 3, 1.1),
        MmaTiling(64, 64, 16, 620, 32, 32, 3, 1.1),
        MmaTiling(32, 32, 32, 520, 16, 16, 4, 1.1),
        MmaTiling(16, 128, 16, 480, 16, 32, 3, 1.1),
        MmaTiling(128, 16, 16, 600, 32, 16, 3, 1.1),
    ],
    "F": [
        MmaTiling(32, 32, 16, 540, 16, 16, 4, 1.1),
        MmaTiling(16, 64, 16, 550, 16, 16, 4, 1.1),
        MmaTiling(64, 16, 16, 550, 16, 16, 4, 1.1),
    ],
    "D": [
        MmaTiling(64, 64, 8, 1170, 32, 32, 4, 1.1),
        MmaTiling(32, 32, 16, 620, 16, 16, 4, 1.1),
        MmaTiling(16, 64, 16, 700, 16, 16, 3, 1.1),
        MmaTiling(64, 16, 16, 650, 16, 16, 3, 1.1),
    ],
}


def tilings(product: Product) -> list[MmaTiling]:
    """As on Hopper, whose kernels are known to get more local memory than the device reports."""
    if product.alignment >= ALIGNMENT:
        return [replace(x, wide=True) for x in _TILINGS[product.dtype.char]]
    return [replace(x, step_clocks=x.narrow_cost * x.step_clocks) for x in _TILINGS[product.dtype.char]]


def absence(traits: Traits) -> str | None:
    if traits.nvidia_capability is None or traits.nvidia_capability < (8, 0):
        return "the device is no NVIDIA GPU of compute capability 8.0 or later"
    return None


def refusal(problem: GemmProblem, traits: Traits) -> str | None:
    if problem.dtype == np.float16 or (
        problem.dtype.char in "dD" and traits.nvidia_capability == _FAST_IN_DOUBLE
    ):
        return None
    return f"it does not take {problem.dtype} on this chip"


def choose(product: Product, traits: Traits) -> Method:
    shortened = [
        replace(tiling, stages=min(tiling.stages, traits.local_bytes // tiling.stage_bytes(product)))
        for tiling in tilings(product)
    ]
    return fastest([tiling for tiling in shortened if tiling.stages >= 2], product, traits)
