"""What the planners of the mma.sync and wgmma kernels share."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.call import Argument, Counters
from clmath._kernels.gemm.arguments import product_arguments
from clmath._kernels.gemm.fusion import can_fuse
from clmath._kernels.gemm.method import Chooser
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.tiling import Tiling
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._problem.gemm import GemmProblem

# Tensor cores truncate as they add halves. Up to this many terms, the bias stays below the result's rounding.
_LONGEST_HALF_SLICE = 16384
# The same, for a result of floats.
_LONGEST_SUM_TO_FLOATS = 256


@dataclass(frozen=True, kw_only=True)
class TensorCoreTiling(Tiling):
    # More than one tile and one block of k, with ragged edges. The lines are aligned for vectors.
    check_sizes = (136, 264, 200)
    pads_freely = True
    can_reduce_in_kernel = True

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        """Types other than float16 are summed in double, unless a subclass says otherwise."""
        return _LONGEST_HALF_SLICE if product.dtype == np.float16 else product.k

    def arguments(self, product: Product, warps: int, scratch: Scratch) -> dict[str, Argument]:
        """The product's own, and those of the in-kernel reduction, where `warps` hold a tile."""
        if not product.reduces_in_kernel:
            return product_arguments(product) | {"partial_sums": None, "arrivals": None}
        tiles = product.tiles(self.block_m, self.block_n)
        partial_sums = scratch.view(product.accumulator_type, (tiles, self.block_m, self.block_n))
        return product_arguments(product) | {
            "partial_sums": partial_sums,
            "arrivals": Counters(tiles * warps),
        }


def can_fuse_accurately(choose: Chooser, problem: GemmProblem, profile: DeviceProfile) -> bool:
    """Halves are multiplied as floats if the bias of their sums would show in a result that is wider."""
    is_widened = problem.keeps_halves and problem.out.dtype.char in "fdFD"
    shows_bias = is_widened and problem.dtype == np.float16 and problem.k > _LONGEST_SUM_TO_FLOATS
    if shows_bias and isinstance(choose(Product.of(problem), profile), TensorCoreTiling):
        return False
    return can_fuse(problem, profile)
