"""The product on NVIDIA's tensor cores through mma.sync, with operands read in place."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.call import Argument, KernelCall, Scratch, Traits, ceil_div
from clmath._kernels.gemm.product import Method, Product, runs_along_rows
from clmath._kernels.gemm.tiling import Tiling, fastest
from clmath._problem.gemm import GemmProblem

# Tensor cores truncate as they add halves. Up to this depth, the bias stays below the result's own rounding.
_MAX_HALF_DEPTH = 16384
_MAX_STAGES = 4

# A tile's rows, columns and depth, then a warp's rows and columns.
Shape = tuple[int, int, int, int, int]
_SHAPES: dict[str, list[Shape]] = {
    "e": [(128, 128, 32, 64, 64), (64, 64, 64, 32, 32), (32, 32, 64, 16, 16), (16, 128, 64, 16, 32), (128, 16, 64, 32, 16)],
    "f": [(128, 64, 16, 64, 32), (64, 64, 32, 32, 32), (32, 32, 32, 16, 16), (16, 128, 32, 16, 32), (128, 16, 32, 32, 16)],
    "d": [(128, 64, 16, 64, 32), (64, 64, 16, 32, 32), (32, 32, 32, 16, 16), (16, 128, 16, 16, 32), (128, 16, 16, 32, 16)],
    "F": [(64, 64, 16, 32, 32), (32, 32, 16, 16, 16), (16, 64, 16, 16, 16), (64, 16, 16, 16, 16)],
    "D": [(64, 64, 8, 32, 32), (32, 32, 16, 16, 16), (16, 64, 16, 16, 16), (64, 16, 16, 16, 16)],
}  # fmt: skip


@dataclass(frozen=True)
class TensorTiling(Tiling):
    def min_splits(self, product: Product) -> int:
        return ceil_div(product.k, _MAX_HALF_DEPTH) if product.dtype == np.float16 else 1


@dataclass(frozen=True)
class MmaTiling(TensorTiling):
    warp_rows: int
    warp_columns: int
    local_bytes: int  # what the ring of copies may take
    wide: bool  # whether it copies 16 bytes at a time
    spread: int = 2

    def multiply(self, product: Product, traits: Traits, scratch: Scratch) -> list[KernelCall]:
        return [self.call(product, traits, product.tiles(self.rows, self.columns), [])]

    def call(self, product: Product, traits: Traits, groups: int, lists: list[Argument]) -> KernelCall:
        """With `lists`, each work-group does only the tiles that are listed for it."""
        size = product.dtype.itemsize
        a_along_k, b_along_k = runs_along_rows(product.a), runs_along_rows(product.b.mT)

        def layout(count: int, along_k: bool) -> tuple[int, int]:
            """The lines of a step, and their pitch."""
            if along_k:
                return count, self.depth + max(4, 16 // size)
            return self.depth, count + min(8, 32 // size)

        (a_lines, a_pitch), (b_lines, b_pitch) = layout(self.rows, a_along_k), layout(self.columns, b_along_k)
        stages = self.local_bytes // ((a_lines * a_pitch + b_lines * b_pitch) * size)
        source = product.source(
            "mma",
            traits,
            rows=self.rows,
            columns=self.columns,
            depth=self.depth,
            warp_rows=self.warp_rows,
            warp_columns=self.warp_columns,
            stages=min(max(stages, 2), _MAX_STAGES),
            a_along_k=a_along_k,
            b_along_k=b_along_k,
            a_pitch=a_pitch,
            b_pitch=b_pitch,
            wide=self.wide,
            spread=self.spread,
            listed=bool(lists),
        )
        items = 32 * (self.rows // self.warp_rows) * (self.columns // self.warp_columns)
        return KernelCall(source, "multiply_tiles", (groups,), (items,), [*product.arguments(), *lists])


def tiling(shape: Shape, product: Product, local_bytes: int) -> MmaTiling:
    dtype = product.dtype
    rows, columns, depth, warp_rows, warp_columns = shape
    rate = 1200 if dtype == np.float16 else 30 if dtype.kind == "c" else 120
    step = depth * (rows * columns / rate + (rows + columns) * dtype.itemsize / 200)
    store = rows * columns * dtype.itemsize / 30
    return MmaTiling(
        rows,
        columns,
        depth,
        step,
        step + 150,
        store + 500,
        warp_rows,
        warp_columns,
        local_bytes,
        product.is_wide,
    )


def tilings(product: Product, local_bytes: int) -> list[MmaTiling]:
    return [tiling(shape, product, local_bytes) for shape in _SHAPES[product.dtype.char]]


def absence(traits: Traits) -> str | None:
    if traits.nvidia_capability is None or traits.nvidia_capability < (8, 0):
        return "the device is no NVIDIA GPU of compute capability 8.0 or later"
    return None


def refusal(problem: GemmProblem, traits: Traits) -> str | None:
    return None if problem.dtype == np.float16 else "it takes only float16"


def choose(product: Product, traits: Traits) -> Method:
    return fastest(tilings(product, traits.local_bytes), product, traits)
