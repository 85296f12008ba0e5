"""Plans the products that are too thin, too short or too small for square tiles."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.call import KernelCall
from clmath._kernels.gemm.gemv_launch import (
    Form,
    fewest_lanes,
    fitting_width,
    gemv_call,
    is_specialised,
    items_to_fill,
    lanes_per_tile,
    row_width,
    step_k,
    vector_width,
)
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.split_k import Split, longest_accurate_slice
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._problem.view import ALIGNMENT

# From this length on, a side is long: wider tiles waste little at its end, and its rows fill cache lines.
_LONG_SIDE = 64


@dataclass(frozen=True)
class Gemv(Method):
    form: Form
    transposes: bool = False

    def converts(self, product: Product) -> bool:
        return True

    def oriented(self, product: Product) -> Product:
        return product.transposed() if self.transposes and product.n < product.m else product

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        return longest_accurate_slice(product, profile, fewest_lanes(product, profile, self.form))

    def split(self, product: Product, profile: DeviceProfile) -> Split:
        lanes = lanes_per_tile(product, profile, self.form)
        filling = items_to_fill(product, profile) // (self.form.tiles(product) * lanes)
        worthwhile = product.k // (lanes * profile.gemm.gemv_min_slice_terms)
        # A device that is over a third full gains less than the second launch costs.
        (slices,) = self.allowed_slices([min(filling, worthwhile) if filling > 2 else 1], product, profile)
        return Split(round_up(ceil_div(product.k, slices), lanes * step_k(product, profile)))

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        return [gemv_call(product, profile, self.form)]


def gemv_for(product: Product, profile: DeviceProfile, *, tiles_pad_freely: bool) -> Gemv | None:
    """None if square tiles suit the product better."""
    costs = profile.gemm
    thin, long = sorted((product.m, product.n))
    if thin > 1 and is_specialised(product, profile) and _has_short_sums(product, profile):
        return Gemv(_form_for_short_sums(product, profile))
    is_thin = thin <= costs.gemv_max_thin_side
    # One warp of tensor cores does a small matrix faster, if that fills over half of a fragment each way.
    is_small = long <= costs.gemv_max_small_side and not (
        tiles_pad_freely and 2 * thin > costs.gemv_max_small_side
    )
    if not (is_thin or is_small):
        return None
    transposes = is_thin and product.n < product.m
    product = product.transposed() if transposes else product
    # Tiles keep more of a large matrix in flight, unless a vector streams it along k or in whole vectors.
    in_vectors = is_specialised(product, profile) and vector_width(product.b, product, profile) > 1
    streams = thin == 1 and (product.b_along_k or in_vectors)
    if tiles_pad_freely and min(long, product.k) >= costs.gemv_min_padded_side and not streams:
        return None
    return Gemv(_form_for_long_sums(product, profile), transposes)


def _has_short_sums(product: Product, profile: DeviceProfile) -> bool:
    """Whether so little is multiplied for each byte that work-items need not share what they read."""
    side = profile.gemm.gemv_max_small_side
    if product.k <= side // 2 and product.accumulator_type != np.complex128:
        return True
    if product.dtype.char in "dD":
        side = side * 3 // 4
    elif row_width(product, profile) >= 4:
        side = side * (6 if product.dtype == np.float16 else 5) // 4
    return max(product.k, min(product.m, product.n)) <= side


def _form_for_short_sums(product: Product, profile: DeviceProfile) -> Form:
    """Each work-item has a tile to itself, of up to 256 bytes of sums."""
    size, width = product.accumulator_type.itemsize, row_width(product, profile)
    if size == ALIGNMENT:
        return Form(2, 2, has_lanes=False)
    if size == 4 and width >= 4:
        rows = 8 if product.a_along_k or product.m >= _LONG_SIDE else 4
        widest = max(4, fitting_width(rows, product, profile)) if product.n >= _LONG_SIDE else 4
        return Form(rows, min(width, widest), has_lanes=False)
    if product.n >= _LONG_SIDE or (size == 4 and width == 1 and product.n > 12):
        return Form(4, 4, has_lanes=False)
    return Form(4, 2 if width > 1 or product.n > 4 else 1, has_lanes=False)


def _form_for_long_sums(product: Product, profile: DeviceProfile) -> Form:
    """Several columns share each load of a."""
    rows = 1 if product.m == 1 else profile.gemm.gemv_max_thin_side
    if product.n == 1 or not is_specialised(product, profile):
        return Form(rows)
    most = ALIGNMENT // product.accumulator_type.itemsize
    if product.b_along_k:
        return Form(rows, 2 if rows == 1 else most)
    width = vector_width(product.b, product, profile)
    return Form(rows, width if rows == 1 else min(width, most))
