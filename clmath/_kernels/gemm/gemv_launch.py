"""The launch of the GEMV kernel, which thin products, short sums and the second launch of split-K share."""

from typing import NamedTuple

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to
from clmath._kernels.call import KernelCall
from clmath._kernels.gemm.arguments import product_arguments
from clmath._kernels.gemm.gemv_source import GemvSource, Reads
from clmath._kernels.gemm.product import Product, has_aligned_lines, is_row_major
from clmath._kernels.profile import DeviceProfile
from clmath._problem.view import ALIGNMENT, View

_MAX_VECTOR_BYTES = 32  # once it is converted to the type of the sums


class Form(NamedTuple):
    block_m: int = 1  # the results of a tile
    block_n: int = 1
    has_lanes: bool = True  # whether several work-items may share a tile's k

    def tiles(self, product: Product) -> int:
        return product.tiles(self.block_m, self.block_n)


def is_specialised(product: Product, profile: DeviceProfile) -> bool:
    """Small products, and all on a CPU, share a few plain forms."""
    return not profile.is_cpu and product.moved_bytes >= profile.gemm.min_specialised_bytes


def vector_width(matrix: View, product: Product, profile: DeviceProfile) -> int:
    """The most elements of a contiguous line that one access can take."""
    if profile.is_cpu:  # A buffer over the user's own memory may be less aligned than its offsets suggest.
        return 1
    size = matrix.dtype.itemsize
    width = min(ALIGNMENT // size, _MAX_VECTOR_BYTES // product.accumulator_type.itemsize)
    while width > 1 and not has_aligned_lines(matrix, width * size):
        width = width // 2 if is_specialised(product, profile) else 1
    return width


def row_width(product: Product, profile: DeviceProfile) -> int:
    """The most adjacent columns that can go as one vector all the way from b to `out`."""
    views = [view for view in (product.b, product.c, product.out) if view]
    if product.post or product.b_along_k or not all(map(is_row_major, views)):
        return 1
    return min(vector_width(view, product, profile) for view in views)


def step_k(product: Product, profile: DeviceProfile) -> int:
    """The factors that lie along k are read in vectors of this length."""
    along_k = [lines for lines in (product.a, product.b.mT) if is_row_major(lines) and product.k > 1]
    return min((vector_width(lines, product, profile) for lines in along_k), default=1)


def items_to_fill(product: Product, profile: DeviceProfile) -> int:
    """Work-items that read across the lines of b each have more bytes in flight, so half as many do."""
    return profile.compute_units * profile.resident_items // (1 if product.b_along_k else 2)


def _group_size(wanted: int, product: Product, profile: DeviceProfile, form: Form) -> int:
    lane_bytes = form.has_lanes * form.block_m * form.block_n * product.accumulator_type.itemsize
    return power_of_two_up_to(
        min(wanted, profile.max_group_size, profile.local_bytes // (2 * lane_bytes or 1))
    )


def fewest_lanes(product: Product, profile: DeviceProfile, form: Form) -> int:
    """The lanes that share a long sum even if the device is full: along k, enough for coalesced reads."""
    if profile.is_cpu or not (form.has_lanes and product.b_along_k):
        return 1
    return min(profile.simd_width, _group_size(profile.gemm.gemv_group_size, product, profile, form))


def _neighbours(product: Product, profile: DeviceProfile, form: Form) -> int:
    """The tiles that a work-group must have side by side to read whole cache lines of b."""
    if product.b_along_k:
        return 1
    adjacent_bytes = (
        _reads(product.b.mT, form.block_n, product, profile, form).across * product.b.dtype.itemsize
    )
    return min(ceil_div(product.n, form.block_n), ceil_div(profile.cache_line_bytes, adjacent_bytes))


def lanes_per_tile(product: Product, profile: DeviceProfile, form: Form) -> int:
    """The work-items that share a tile's k. It is a power of two."""
    if profile.is_cpu or not form.has_lanes:
        return 1
    costs = profile.gemm
    wanted = max(items_to_fill(product, profile) // form.tiles(product), fewest_lanes(product, profile, form))
    may_crowd = is_specialised(product, profile) and not product.b_along_k
    largest_group = costs.gemv_large_group_size if may_crowd else costs.gemv_group_size
    fitting = _group_size(largest_group, product, profile, form) // _neighbours(product, profile, form)
    fewest_terms = max(costs.gemv_min_lane_terms, 2 * step_k(product, profile))
    return power_of_two_up_to(max(1, min(wanted, fitting, (product.slice_k or product.k) // fewest_terms)))


def fitting_width(rows: int, product: Product, profile: DeviceProfile) -> int:
    """The values that a work-item can hold for each row, in a third of its registers."""
    return power_of_two_up_to(
        max(1, profile.item_register_bytes // (3 * rows * product.accumulator_type.itemsize))
    )


def _reads(lines: View, count: int, product: Product, profile: DeviceProfile, form: Form) -> Reads:
    """For a factor whose last axis is k."""
    if is_row_major(lines):
        return Reads(
            count, along=min(step_k(product, profile), fitting_width(form.block_m, product, profile))
        )
    width = vector_width(lines, product, profile) if is_specialised(product, profile) else 1
    return Reads(count, across=min(width, count))


def _k_unroll(product: Product, profile: DeviceProfile, form: Form, step: int) -> int:
    """Wide sums leave fewer registers for loads, and narrow elements take more loads to fill the bus."""
    costs = profile.gemm
    if profile.is_cpu:
        return 1
    if form.block_m > 1:
        is_wide = not form.has_lanes and product.accumulator_type.itemsize > 4
        return ceil_div(costs.gemv_thin_loads_in_flight // (2 if is_wide else 1), step)
    is_narrow = product.b.dtype.itemsize < 4
    return ceil_div(costs.gemv_loads_in_flight * (2 if is_narrow else 1), step)


def gemv_call(
    product: Product, profile: DeviceProfile, form: Form, *, adds_slices: bool = False
) -> KernelCall:
    costs, tiles, lanes = profile.gemm, form.tiles(product), lanes_per_tile(product, profile, form)
    a_reads, b_reads = (
        Reads(1) if adds_slices else _reads(lines, count, product, profile, form)
        for lines, count in [(product.a, form.block_m), (product.b.mT, form.block_n)]
    )
    stores_vectors = not form.has_lanes and 1 < form.block_n <= row_width(product, profile)
    if not (form.has_lanes or stores_vectors):  # With short sums, coalesced stores matter more than loads.
        b_reads = b_reads._replace(across=1)
    is_crowded = lanes > 1 and lanes * _neighbours(product, profile, form) > costs.gemv_group_size
    group_size = costs.gemv_large_group_size if is_crowded else costs.gemv_group_size
    source = GemvSource.for_product(
        product,
        profile,
        a_reads=a_reads,
        b_reads=b_reads,
        stores_vectors=stores_vectors,
        group_size=_group_size(group_size, product, profile, form),
        has_lanes=form.has_lanes,
        k_unroll=_k_unroll(product, profile, form, max(a_reads.along, b_reads.along)),
        adds_slices=adds_slices,
    )
    arguments = product_arguments(product) | {"tiles": np.uint32(tiles)}
    if form.has_lanes:
        arguments["lane_bits"] = np.int32(lanes.bit_length() - 1)
    return KernelCall(source, ceil_div(tiles * lanes, source.group_size), source.group_size, arguments)
