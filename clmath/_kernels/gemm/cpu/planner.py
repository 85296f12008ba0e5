"""Plans the product for a CPU. Each core gets one worker, which is a work-group of one work-item."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.call import KernelCall
from clmath._kernels.gemm.arguments import product_arguments
from clmath._kernels.gemm.cpu.sources import BlockedSource, CpuGemvSource, VectorSource, parts_of
from clmath._kernels.gemm.method import Method
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.split_k import Split, longest_accurate_slice
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._problem.operand import real_type

# With more, the vectors of b would leave too few registers for the rows of accumulators.
_MAX_NR_VECTORS = 3
_TERMS_FOR_A_STORE = 8  # Storing one result by itself takes as long as gathering this many elements.


@dataclass(frozen=True)
class _CpuMethod(Method):
    vector_bytes: int

    # More than one micro-tile each way, with ragged edges.
    check_sizes = (13, 35, 19)

    def converts(self, product: Product) -> bool:
        return True

    def _width(self, product: Product) -> int:
        return self.vector_bytes // product.accumulator_type.itemsize

    def split(self, product: Product, profile: DeviceProfile) -> Split:
        costs = profile.gemm
        blocks = product.tiles(costs.cpu_min_block_m, costs.cpu_min_block_vectors * self._width(product))
        wanted = min(profile.compute_units // blocks, product.k // costs.cpu_min_slice_k)
        (slices,) = self.allowed_slices([wanted], product, profile)
        return Split(round_up(ceil_div(product.k, slices), costs.cpu_kc))


@dataclass(frozen=True)
class Blocked(_CpuMethod):
    """Packs pieces of the factors for a micro-kernel."""

    nr_vectors: int = 2
    packs_a: bool = True
    transposes: bool = False

    def oriented(self, product: Product) -> Product:
        return product.transposed() if self.transposes and product.n > product.m else product

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        """The micro-kernel starts a new sum for each KC of k."""
        return longest_accurate_slice(product, profile, profile.gemm.cpu_kc)

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        costs = profile.gemm
        accumulators = 2 * dict(costs.cpu_mr)[self.vector_bytes] // parts_of(product.a.dtype)
        mr = accumulators // self.nr_vectors
        if self.nr_vectors == 1 or not self.packs_a:
            mr = min(mr, costs.cpu_max_rows_in_place)
        source = BlockedSource.for_product(
            product,
            profile,
            vector_bytes=self.vector_bytes,
            mr=mr,
            nr_vectors=self.nr_vectors,
            packs_a=self.packs_a,
            mc=costs.cpu_mc,
            kc=costs.cpu_kc if self.packs_a else costs.cpu_kc_in_place,
        )
        block_m, block_n = _best_block(product, source, profile)
        packed_a, packed_b, totals = source.mc * source.a_pitch, source.kc * block_n, block_m * block_n
        return [_call(source, product, block_m, block_n, packed_a + packed_b + totals, profile, scratch)]


@dataclass(frozen=True)
class CpuGemv(_CpuMethod):
    """A vector times a matrix, where packing the matrix would take longer than the product."""

    def oriented(self, product: Product) -> Product:
        return product if product.m == 1 else product.transposed()

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        """Along k, each lane of a vector has its own sum."""
        return longest_accurate_slice(product, profile, self._width(product) if product.b_along_k else 1)

    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        source = CpuGemvSource.for_product(product, profile, vector_bytes=self.vector_bytes)
        pieces = ceil_div(profile.compute_units, product.batch_size * product.slices)
        unit = source.lines_at_once * source.width
        widest = round_up(profile.gemm.cpu_gemv_max_vectors * source.width, unit)
        block_n = min(round_up(ceil_div(product.n, pieces), unit), widest)
        return [_call(source, product, 1, block_n, block_n, profile, scratch)]


def _best_block(product: Product, source: BlockedSource, profile: DeviceProfile) -> tuple[int, int]:
    """The block M and N that give the busiest core the least to do."""
    costs, cores = profile.gemm, profile.compute_units

    def sizes(length: int, largest: int, unit: int) -> set[int]:
        fewest = ceil_div(length, largest)
        return {round_up(ceil_div(length, pieces), unit) for pieces in range(fewest, fewest + cores + 1)}

    def time(block: tuple[int, int]) -> float:
        block_m, block_n = block
        work = block_m * block_n / source.width + costs.cpu_pack_cost * (block_m + block_n)
        return ceil_div(product.tiles(block_m, block_n), cores) * work

    widest = costs.cpu_max_packed_b_bytes // (source.kc * product.accumulator_type.itemsize)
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
    if product.b_along_k:
        return product.m == 1 and product.a.strides[-1] == product.b.strides[-2] == 1
    return product.m == 1 and product.b.strides[-1] == 1


def _reads_a_in_place(product: Product) -> bool:
    is_plain = product.a.dtype == product.accumulator_type and not product.conjugate_a
    return is_plain and product.a_along_k and product.a.strides[-1] == 1


def _for_few_columns(product: Product, vector_sizes: list[int], *, transposes: bool) -> Blocked:
    """The micro-kernel is as wide as wastes least, and each element of a is used too seldom to pack it."""
    row_bytes = product.n * real_type(product.accumulator_type).itemsize * parts_of(product.b.dtype)
    vector_bytes = next((size for size in vector_sizes if size >= row_bytes), vector_sizes[-1])
    vectors = ceil_div(row_bytes, vector_bytes)
    nr_vectors = ceil_div(vectors, ceil_div(vectors, _MAX_NR_VECTORS))
    return Blocked(vector_bytes, nr_vectors, not _reads_a_in_place(product), transposes)


def choose(product: Product, profile: DeviceProfile) -> Method:
    known_sizes = sorted(dict(profile.gemm.cpu_mr))
    vector_sizes = [size for size in known_sizes if size <= profile.vector_bytes] or known_sizes[:1]
    vector_bytes, transpose = vector_sizes[-1], product.transposed()
    if _streams(product) or (product.m > 1 and _streams(transpose)):
        return CpuGemv(vector_bytes)
    if product.moved_bytes >= profile.gemm.cpu_min_specialised_bytes:
        few = 2 * _MAX_NR_VECTORS * vector_bytes // product.accumulator_type.itemsize
        if product.n <= few:
            return _for_few_columns(product, vector_sizes, transposes=False)
        # The transpose stores its results one by one, but need not gather the columns of b.
        if product.m <= few and product.k >= _TERMS_FOR_A_STORE * product.m and transpose.a.strides[-1] == 1:
            return _for_few_columns(transpose, vector_sizes, transposes=True)
    return Blocked(vector_bytes)
