"""Plans the product for a CPU. Each core gets one worker, which is a work-group of one work-item."""

from dataclasses import dataclass, replace

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.call import KernelCall
from clmath._kernels.gemm.arguments import Layout, layout_of, product_arguments
from clmath._kernels.gemm.cpu.micro_kernel import MicroKernel, best_micro_kernel, vector_sizes
from clmath._kernels.gemm.cpu.sources import BlockedSource, CpuGemvSource, VectorSource
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.split_k import Split, longest_accurate_slice
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch

# Of a b that is read in place, a block of k has this many bytes, or as many rows as prefetchers can follow.
_STREAMED_BYTES, _STREAMED_ROWS = 32 << 10, 16
_LEAST_PANEL_ROWS = 32  # however short k is, a block's rows of totals must stay in the cache too
_PAGE_BYTES = 4096
# A stack of so many matrices, with no longer side, gets a kernel that is compiled for their layout.
_LEAST_FIXED_BATCH, _MOST_FIXED_SIDE = 256, 32


@dataclass(frozen=True, kw_only=True)
class _CpuMethod(Method):
    transposes: bool  # whether it computes the result's transpose
    fixes_layout: bool

    # More than one micro-tile each way, with ragged edges.
    check_sizes = (13, 35, 19)

    def sample_sizes(self, product: Product) -> tuple[int, int, int] | None:
        return (product.m, product.n, product.k) if self.fixes_layout else self.check_sizes

    def _fixed(self, product: Product) -> Layout | None:
        return layout_of(product) if self.fixes_layout and product.slices == 1 else None

    def converts(self, product: Product) -> bool:
        return True

    def plan(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        if self.transposes:
            return replace(self, transposes=False).plan(product.transposed(), profile, scratch)
        return super().plan(product, profile, scratch)

    def split(self, product: Product, profile: DeviceProfile) -> Split:
        costs = profile.gemm
        width = vector_sizes(product, profile)[-1] // product.accumulator_type.itemsize
        blocks = product.tiles(costs.cpu_min_block_m, costs.cpu_min_block_vectors * width)
        wanted = min(profile.compute_units // blocks, product.k // costs.cpu_min_slice_k)
        (slices,) = self.allowed_slices([wanted], product, profile)
        return Split(round_up(ceil_div(product.k, slices), costs.cpu_kc))


@dataclass(frozen=True)
class Blocked(_CpuMethod):
    """Takes pieces of the factors through a micro-kernel."""

    kernel: MicroKernel

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        """The micro-kernel starts a new sum for each block of k."""
        terms = min(self._longest_block(product, profile), profile.gemm.cpu_kc)
        return longest_accurate_slice(product, profile, terms)

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        costs = profile.gemm
        source = BlockedSource.for_product(
            product,
            profile,
            **self.kernel._asdict(),
            mc=costs.cpu_mc,
            kc=self._kc(profile),
            fixed=self._fixed(product),
        )
        k = min(product.k, product.slice_k or product.k)
        if source.fixed_block:
            block_m, block_n, block_k = source.fixed_block
        else:
            # The blocks of k are equal, as a short last one would pay for a whole pass over the totals.
            block_k = ceil_div(k, ceil_div(k, self._longest_block(product, profile)))
            block_k = min(round_up(block_k, source.a_width), source.kc)
            block_m, block_n = _best_block(product, source, block_k, profile)
        packed_a, packed_b = source.packs_a * source.mc * source.a_pitch, source.packs_b * block_k * block_n
        totals = (source.mr if block_k >= k else block_m) * block_n
        call = _call(source, product, block_m, block_n, packed_a + packed_b + totals, profile, scratch)
        return [replace(call, arguments={**call.arguments, "block_k": np.int32(block_k)})]

    def _kc(self, profile: DeviceProfile) -> int:
        return profile.gemm.cpu_kc if self.kernel.packs_a else profile.gemm.cpu_kc_in_place

    def _longest_block(self, product: Product, profile: DeviceProfile) -> int:
        """Of k. From a b in place, the micro-kernel reads a little of each row, and must soon return."""
        if self.kernel.packs_b:
            return self._kc(profile)
        rows = _STREAMED_BYTES // (product.n * product.b.dtype.itemsize)
        return min(max(rows, _STREAMED_ROWS), self._kc(profile))


@dataclass(frozen=True)
class CpuGemv(_CpuMethod):
    """A vector times a matrix, where packing the matrix would take longer than the product."""

    vector_bytes: int

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        """Along k, each lane of a vector has its own sum."""
        width = self.vector_bytes // product.accumulator_type.itemsize
        return longest_accurate_slice(product, profile, width if product.b_along_k else 1)

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        source = CpuGemvSource.for_product(
            product, profile, vector_bytes=self.vector_bytes, fixed=self._fixed(product)
        )
        pieces = ceil_div(profile.compute_units, product.batch_size * product.slices)
        unit = source.lines_at_once * source.width
        widest = round_up(profile.gemm.cpu_gemv_max_vectors * source.width, unit)
        block_n = product.n if source.fixed else min(round_up(ceil_div(product.n, pieces), unit), widest)
        # Dot products are stored in whole vectors, of which the last may reach past the block.
        return [_call(source, product, 1, block_n, block_n + source.width, profile, scratch)]


def _best_block(
    product: Product, source: BlockedSource, block_k: int, profile: DeviceProfile
) -> tuple[int, int]:
    """The block M and N that give the busiest core the least to do."""
    costs, cores = profile.gemm, profile.compute_units

    def sizes(length: int, largest: int, unit: int) -> set[int]:
        fewest = ceil_div(length, largest)
        return {round_up(ceil_div(length, pieces), unit) for pieces in range(fewest, fewest + cores + 1)}

    def time(block: tuple[int, int]) -> float:
        block_m, block_n = block
        work = block_m * block_n / source.width + costs.cpu_pack_cost * (block_m + block_n)
        return ceil_div(product.tiles(block_m, block_n), cores) * work

    rows = max(block_k, _LEAST_PANEL_ROWS)
    widest = costs.cpu_max_packed_b_bytes // (rows * product.accumulator_type.itemsize)
    heights, widths = sizes(product.m, costs.cpu_max_block_m, source.mr), sizes(product.n, widest, source.nr)
    return min(((block_m, block_n) for block_m in heights for block_n in widths), key=time)


def _call(
    source: VectorSource,
    product: Product,
    block_m: int,
    block_n: int,
    worker_length: int,
    profile: DeviceProfile,
    scratch: Scratch,
) -> KernelCall:
    """Each worker gets `worker_length` accumulators of working space."""
    # Prefetchers reach to the end of a page, so they would take lines from a neighbour's space.
    worker_length = round_up(worker_length, source.width) + _PAGE_BYTES // source.accumulator_type.itemsize
    blocks = product.tiles(block_m, block_n)
    fitting = profile.scratch_limit // 2 // (worker_length * product.accumulator_type.itemsize)
    workers = max(1, min(blocks, profile.compute_units, fitting))
    arguments = product_arguments(product)
    arguments |= {
        "space": scratch.view(product.accumulator_type, (workers, worker_length)),
        "worker_length": np.int64(worker_length),
        "blocks": np.uint32(blocks),
        "block_m": np.int32(block_m),
        "block_n": np.int32(block_n),
    }
    return KernelCall(source, workers, 1, arguments)


def _streams(product: Product) -> bool:
    """Whether it is a row times a matrix whose lines CpuGemv can read in vectors."""
    return product.m == 1 and product.b.strides[-2 if product.b_along_k else -1] == 1


def choose(product: Product, profile: DeviceProfile) -> Method:
    """A small product takes a general kernel, since compiling another would take longer than it saves."""
    is_specialised = product.moved_bytes >= profile.gemm.cpu_min_specialised_bytes
    is_small = max(product.m, product.n, product.k) <= min(_MOST_FIXED_SIDE, profile.gemm.cpu_kc)
    fixes = is_specialised and is_small and product.batch_size >= _LEAST_FIXED_BATCH
    for transposes, row in (False, product), (True, product.transposed()):
        if _streams(row):
            sizes = vector_sizes(product, profile)
            line_bytes = (row.k if row.b_along_k else row.n) * row.accumulator_type.itemsize
            fitting = [size for size in sizes if size <= line_bytes and is_specialised]
            return CpuGemv(max(fitting, default=sizes[-1]), transposes=transposes, fixes_layout=fixes)
    kernel, transposes = best_micro_kernel(product, profile, is_fixed=fixes)
    return Blocked(kernel, transposes=transposes, fixes_layout=fixes)
