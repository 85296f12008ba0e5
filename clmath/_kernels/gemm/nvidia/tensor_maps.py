"""Which operands of a product of halves the TMA unit moves, through the tensor maps of tensor_maps.cl.j2."""

import numpy as np

from clmath._kernels.gemm.product import Product, has_aligned_lines, is_row_major, strides_of
from clmath._kernels.profile import DeviceProfile
from clmath._problem.view import ALIGNMENT, View

# Older drivers lack the instructions that make a map in a kernel, or take its strides in another unit.
_LEAST_DRIVER = 570
# A map's coordinates are ints. Two count elements, and the one that finds a matrix counts vectors of eight.
_MOST_LENGTH, _MOST_REACH = 1 << 30, 1 << 33


def can_load_by_tma(product: Product, profile: DeviceProfile) -> bool:
    return _has_maps(product, profile) and _fits_a_map(product.a) and _fits_a_map(product.b)


def can_store_by_tma(product: Product, profile: DeviceProfile) -> bool:
    """That epilogue reads nothing from memory but rows, whose values its lanes pass around as words."""
    out, read = product.out, [product.c, *(product.post.captured if product.post else ())]
    reads_only_rows = all(strides_of(x)[-2] == 0 and x.dtype.char in "ef" for x in read if x)
    is_of_halves = out.dtype == np.float16 and is_row_major(out)
    return _has_maps(product, profile) and is_of_halves and reads_only_rows and _fits_a_map(out)


def _has_maps(product: Product, profile: DeviceProfile) -> bool:
    return product.dtype == np.float16 and profile.driver_version >= _LEAST_DRIVER


def _fits_a_map(view: View) -> bool:
    strides = strides_of(view)
    goes_forward = min(strides) >= 0 and min(strides[-2:]) == 1
    reach = sum(length * stride for length, stride in zip(view.shape, strides, strict=True))
    is_small = max(view.shape[-2:]) <= _MOST_LENGTH and reach <= _MOST_REACH
    return goes_forward and is_small and has_aligned_lines(view, ALIGNMENT)
