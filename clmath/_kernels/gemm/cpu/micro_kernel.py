"""Chooses the CPU's micro-kernel: its shape, and which factors it reads in place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to, round_up
from clmath._kernels.gemm.cpu.sources import is_plain_factor, parts_of
from clmath._kernels.gemm.product import Product
from clmath._kernels.profile import DeviceProfile
from clmath._problem.operand import real_type

# Few heights keep the programs few. Each divides every MC.
_HEIGHTS = (1, 2, 3, 4, 6, 8, 12)
_MOST_VECTORS = 4  # with more, those of b would leave too few registers for the accumulators
_FIRST_LEVEL_BYTES = 24 << 10  # of a factor that stays in that cache
_LEAST_GAIN = 1.15  # over the general kernel, for which another is compiled
_MOST_STREAMED_PASSES = 2  # over a larger b that is read in place

# In clocks, for a core that starts two multiply-adds and two loads in each.
_LATENCY_CLOCKS = 4  # of a multiply-add
_TILE_CLOCKS = 20  # to enter and leave the micro-kernel
_LINE_CLOCKS = 8  # to start on a line that is packed or stored
_PACK_CLOCKS = 5  # for a vector. Packing waits for memory, with no arithmetic to hide that
_STORE_CLOCKS = 2  # for a vector
_GATHER_CLOCKS, _SCATTER_CLOCKS = 1, 3  # for one element


class MicroKernel(NamedTuple):
    vector_bytes: int
    mr: int
    nr_vectors: int = 2
    packs_a: bool = True
    packs_b: bool = True


def vector_sizes(product: Product, profile: DeviceProfile) -> list[int]:
    """In bytes, from two reals up to the device's registers."""
    widest = max(profile.vector_bytes, 16)
    return [size for size in (8, 16, 32, 64) if 2 * _real_bytes(product) <= size <= widest]


def best_micro_kernel(
    product: Product, profile: DeviceProfile, *, is_fixed: bool
) -> tuple[MicroKernel, bool]:
    """With it, whether to compute the transpose. `is_fixed` if it is compiled for this layout anyway."""
    # This one takes any product, and is the fastest for large ones.
    general = MicroKernel(vector_sizes(product, profile)[-1], _most_rows(product, profile, 2))
    bar = _clocks(general, product, is_fixed=is_fixed)
    if not is_fixed:
        bar = min(bar / _LEAST_GAIN, bar - profile.gemm.cpu_min_saved_clocks / product.batch_size)
    options = {(general, False): bar}
    for transposes, oriented in [(False, product), (True, product.transposed())] if bar > 0 else []:
        for kernel in _candidates(oriented, profile, is_fixed=is_fixed):
            options.setdefault((kernel, transposes), _clocks(kernel, oriented, is_fixed=is_fixed))
    return min(options, key=options.__getitem__)


def _candidates(product: Product, profile: DeviceProfile, *, is_fixed: bool) -> Iterator[MicroKernel]:
    is_plain_a = is_plain_factor(product.a.dtype, product.accumulator_type) and not product.conjugate_a
    fits_a = product.a_along_k or product.k * profile.cache_line_bytes <= _FIRST_LEVEL_BYTES
    fits_b = product.n * product.k * product.b.dtype.itemsize <= _FIRST_LEVEL_BYTES
    has_rows_of_b = product.n > 1 and product.b.strides[-1] == 1 and not product.conjugate_b
    for vector_bytes in vector_sizes(product, profile):
        width = _b_width(product, vector_bytes)
        for nr_vectors in range(1, min(_MOST_VECTORS, ceil_div(product.n, width)) + 1):
            for packs_a in [False, True] if is_plain_a and fits_a else [True]:
                most = _most_rows(product, profile, nr_vectors)
                most = most if packs_a or is_fixed else min(most, profile.gemm.cpu_max_rows_in_place)
                passes = {mr: ceil_div(product.m, mr) for mr in _HEIGHTS if mr <= most}
                mr = min(passes, key=passes.__getitem__)
                yield MicroKernel(vector_bytes, mr, nr_vectors, packs_a)
                is_used_seldom = passes[mr] <= _MOST_STREAMED_PASSES
                if has_rows_of_b and product.n >= width and (fits_b or is_used_seldom):
                    yield MicroKernel(vector_bytes, mr, nr_vectors, packs_a, packs_b=False)


def _clocks(kernel: MicroKernel, product: Product, *, is_fixed: bool) -> float:
    """An estimate for one matrix, whose operands are in a near cache."""
    m, n, k, out = product.m, product.n, product.k, product.out
    width, broadcasts = _b_width(product, kernel.vector_bytes), kernel.mr * parts_of(product.a.dtype)
    # In place, vectors straddle cache lines.
    loads = broadcasts + kernel.nr_vectors * (1 if kernel.packs_b else 2)
    step = max(broadcasts * kernel.nr_vectors / 2, loads / 2, _LATENCY_CLOCKS)
    tiles = ceil_div(m, kernel.mr) * ceil_div(n, kernel.nr_vectors * width)
    total = tiles * (k * step + kernel.mr * kernel.nr_vectors)
    line_clocks = 0 if is_fixed else _LINE_CLOCKS
    if not is_fixed:  # Each row of an a in place has a pointer to set up.
        total += tiles * (_TILE_CLOCKS if kernel.packs_a else 2 * _TILE_CLOCKS + k / 2)

    def moving(lines: int, length: int, strides: Sequence[int]) -> float:
        """A factor into its packed lines."""
        across, along = strides[-2:]
        if along == 1 and length >= width:
            return lines * (line_clocks + _PACK_CLOCKS * ceil_div(length, width))
        if across == 1 and min(lines, length) >= width:
            return round_up(lines, width) * ceil_div(length, width) * (_PACK_CLOCKS + width.bit_length())
        return lines * (line_clocks + length * _GATHER_CLOCKS)

    if kernel.packs_a:
        total += moving(m, k, product.a.strides)
    if kernel.packs_b:
        total += moving(k, n, product.b.strides)
    spills = not product.c and out.strides[-2] == n
    has_contiguous_rows = all(view.strides[-1] == 1 for view in (out, product.c) if view)
    if not has_contiguous_rows or (n < width and not spills):
        return total + m * (line_clocks + n * _SCATTER_CLOCKS)
    is_direct = n % (kernel.nr_vectors * width) == 0
    return total + (0 if is_direct else m * (line_clocks + _STORE_CLOCKS * ceil_div(n, width)))


def _most_rows(product: Product, profile: DeviceProfile, nr_vectors: int) -> int:
    """Their accumulators must leave registers for b's vectors and one element of a.

    The two parts of a complex a have accumulators of their own.
    """
    usual = 2 * dict(profile.gemm.cpu_mr)[vector_sizes(product, profile)[-1]]
    registers = 2 * power_of_two_up_to(usual)
    return min(usual, registers - nr_vectors - 1) // (nr_vectors * parts_of(product.a.dtype))


def _real_bytes(product: Product) -> int:
    return real_type(product.accumulator_type).itemsize


def _b_width(product: Product, vector_bytes: int) -> int:
    return vector_bytes // (_real_bytes(product) * parts_of(product.b.dtype))
