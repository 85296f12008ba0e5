"""The launch of the GEMV kernel, which thin products and the second launch of split-K share."""

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to
from clmath._kernels.call import KernelCall
from clmath._kernels.gemm.arguments import product_arguments
from clmath._kernels.gemm.product import Product, has_aligned_lines
from clmath._kernels.gemm.sources import GemvSource
from clmath._kernels.profile import DeviceProfile
from clmath._problem.view import ALIGNMENT


def _group_size(profile: DeviceProfile) -> int:
    return power_of_two_up_to(min(profile.gemm.gemv_group_size, profile.max_group_size))


def fewest_lanes(product: Product, profile: DeviceProfile) -> int:
    """The lanes that share a long sum even if the device is full: along k, enough for coalesced reads."""
    return min(profile.simd_width, _group_size(profile)) if product.b_along_k and not profile.is_cpu else 1


def lanes_per_tile(product: Product, profile: DeviceProfile, block_m: int) -> int:
    """The work-items that share a tile's k. It is a power of two."""
    if profile.is_cpu:
        return 1
    filling = profile.compute_units * profile.resident_items // product.tiles(block_m, 1)
    # Where b lies along n, neighbouring work-items take neighbouring columns instead.
    neighbours = 1 if product.b_along_k else min(product.n, profile.simd_width)
    lanes = min(max(filling, fewest_lanes(product, profile)), _group_size(profile) // neighbours)
    worthwhile = (product.slice_k or product.k) // profile.gemm.gemv_min_lane_terms
    return power_of_two_up_to(max(1, min(lanes, worthwhile)))


def load_width(product: Product, profile: DeviceProfile) -> int:
    """Values of a, and of b where they too lie along k, are loaded in vectors if all are aligned for that."""
    a_allows = product.a_along_k and has_aligned_lines(product.a, ALIGNMENT)
    b_allows = not product.b_along_k or has_aligned_lines(product.b.mT, ALIGNMENT)
    in_vectors = a_allows and b_allows and not profile.is_cpu
    widest = max(dtype.itemsize for dtype in (product.a.dtype, product.b.dtype, product.accumulator_type))
    return ALIGNMENT // widest if in_vectors else 1


def gemv_call(
    product: Product, profile: DeviceProfile, block_m: int, *, adds_slices: bool = False
) -> KernelCall:
    costs, tiles = profile.gemm, product.tiles(block_m, 1)
    lanes, width = (
        lanes_per_tile(product, profile, block_m),
        1 if adds_slices else load_width(product, profile),
    )
    in_flight = costs.gemv_loads_in_flight if block_m == 1 else costs.gemv_thin_loads_in_flight
    source = GemvSource.for_product(
        product,
        profile,
        block_m=block_m,
        group_size=_group_size(profile),
        width=width,
        b_in_vectors=width > 1 and product.b_along_k,
        k_unroll=1 if profile.is_cpu else ceil_div(in_flight, width),
        adds_slices=adds_slices,
    )
    arguments = product_arguments(product)
    arguments |= {"tiles": np.uint32(tiles), "lane_bits": np.int32(lanes.bit_length() - 1)}
    return KernelCall(source, ceil_div(tiles * lanes, source.group_size), source.group_size, arguments)
