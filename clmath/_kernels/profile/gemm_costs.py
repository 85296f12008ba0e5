"""The measured costs and thresholds by which the GEMM planners choose.

Times are in clocks of one compute unit. A `dtype` is numpy's character for the type: e, f and d are float16,
float32 and float64, and F and D are complex64 and complex128.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple


class PortableTile(NamedTuple):
    """One form of the portable kernel. Its sizes are powers of two."""

    dtype: str  # of its accumulators, so float32's tiles also serve float16
    item_m: int  # the results that one work-item holds
    item_n: int
    group_m: int = 16  # the work-items of a work-group
    group_n: int = 16
    block_k: int = 16
    stages: int = 1  # a second one in local memory saves one of a block's two barriers
    k_unroll: int = 8
    reads_ahead: bool = False  # whether the values of one k are read while the k before is multiplied
    is_interleaved: bool = False  # whether blocks are copied between multiply-adds, which takes two stages
    knows_layout: bool = False  # whether each way that the factors can lie gets a kernel of its own
    extra_tile_clocks: int = 0  # where so few work-groups fit that they do not hide each other's stores
    slowdown: float = 1  # a block's time, over what the rates of arithmetic and local memory suggest


class MmaTile(NamedTuple):
    dtype: str
    block_m: int
    block_n: int
    block_k: int
    k_block_clocks: float  # what one block of k adds to the time of a busy compute unit
    warp_m: int
    warp_n: int
    stages: int
    only_if_aligned: bool = False  # it pays only where the factors can be copied in vectors
    # For products whose short side one warp spans. It is compiled to multiply no more of that than there is.
    is_thin: bool = False


class WgmmaTile(NamedTuple):
    dtype: str
    block_m: int
    block_n: int
    block_k: int
    k_block_clocks: float
    packed: bool  # whether the factors are first copied, or else read in place


class EmulationTile(NamedTuple):
    dtype: str
    block_m: int
    block_n: int
    k_block_clocks: float  # for 128 bytes of each packed line, in one plane
    tile_clocks: int  # to start and store one
    min_k: int  # with fewer terms, the guard would often turn normal data away
    by_wgmma: bool  # or else by mma.sync


@dataclass(frozen=True, kw_only=True)
class GemmCosts:
    # Bounds on every kernel.
    max_results_per_launch: int  # at most 2**30, since kernels count their tiles in 32 bits
    min_specialised_bytes: int  # a product that moves fewer does not repay compiling a kernel for its shape
    longest_running_sum: int  # the additions that one float32 accumulator may take

    # The estimate of time that chooses a tile and a split of k.
    host_launch_clocks: int
    device_launch_clocks: int
    tile_clocks: int  # to start and end a tile, apart from storing it
    stored_bytes_per_clock: float
    memory_bytes_per_clock: float
    traffic_per_scratch_byte: float  # for what one launch writes and the next reads
    slice_counts: tuple[int, ...]  # the numbers of split-K slices to try
    wave_counts: tuple[int, ...]  # also try the splits that give each compute unit this many tiles
    raster_group: int  # the rows of tiles that are walked together

    # The in-kernel reduction of split-K slices.
    reduction_clocks: int  # for each tile
    reduction_host_clocks: int  # for passing two more buffers
    reduction_bytes_per_clock: float
    traffic_per_reduced_byte: float

    # The portable tiled kernel.
    portable_tiles: tuple[PortableTile, ...]
    portable_latency_clocks: int  # what 16 of k take longer when no other work-group hides the waits
    multiply_adds_per_clock: tuple[tuple[str, float], ...]  # by the accumulators' dtype
    local_bytes_per_clock: int

    # The GEMV and small-matrix kernel.
    gemv_group_size: int
    gemv_large_group_size: int  # where many lanes share the columns of one cache line
    gemv_max_thin_side: int  # it takes results with at most this many rows or columns
    gemv_max_small_side: int  # and results this small, and sums about this short, whose time is in fetching
    gemv_min_padded_side: int  # but from this size on, tensor cores take a thin product padded to tiles
    gemv_loads_in_flight: int  # the values of k that a work-item loads before it multiplies
    gemv_thin_loads_in_flight: int  # the same where it has several rows
    gemv_min_lane_terms: int  # a shorter sum does not repay a reduction through local memory
    gemv_min_slice_terms: int  # a lane's shorter sum does not repay the launch that adds up the slices

    # NVIDIA's tensor cores. The factors multiply a tile's `k_block_clocks`.
    mma_tiles: tuple[MmaTile, ...]
    mma_latency_clocks: int
    mma_through_l1_factor: float  # where copies go through the first-level cache
    mma_most_hot_bytes: int  # of a factor that stays in that cache, beside the stages
    mma_unaligned_half_factor: float  # where halves are copied one by one
    mma_bytes_to_halves_factor: float  # where a factor of bytes is converted
    mma_misplaced_thin_factor: float  # where a thin tile's warps do not span the product
    mma_thin_tile_clocks: int  # in place of `tile_clocks`, since several work-groups hide each other's start
    wgmma_tiles: tuple[WgmmaTile, ...]
    wgmma_start_clocks: int
    wgmma_straddling_factor: float  # where all lines of halves that are read in place straddle cache lines
    wgmma_cut_sector_factor: float  # in its place, where they also start within sectors
    wgmma_stored_column_clocks: int  # for each column of a tile of halves that the TMA unit cannot store

    # Emulated products. The shares are of the time of the fastest plain product.
    emulation_tiles: tuple[EmulationTile, ...]
    screening_clocks: int  # for the guard's launches and those that end at once, beyond reading the factors
    most_emulated_share: float
    most_turned_away_share: float

    # CPUs.
    cpu_mr: tuple[tuple[int, int], ...]  # the micro-kernel's real rows, by the bytes of a vector register
    cpu_kc: int  # the length of k that is packed at a time
    cpu_kc_in_place: int  # where a is read in place
    cpu_max_rows_in_place: int  # which may all fall in one set of the first-level cache
    cpu_min_specialised_bytes: int  # as `min_specialised_bytes`
    cpu_min_saved_clocks: int  # for which a micro-kernel other than the general one is compiled
    cpu_mc: int  # the rows of a that are packed at a time
    cpu_max_block_m: int
    cpu_max_packed_b_bytes: int  # to stay in a core's second-level cache. With less, a is packed more often
    cpu_pack_cost: int  # packing an element takes as long as multiplying it by this many vectors
    cpu_gemv_max_vectors: int  # of accumulators, which must stay in the second-level cache
    cpu_min_block_m: int  # k is split rather than give a core fewer rows than this
    cpu_min_block_vectors: int  # and fewer vectors of columns than this
    cpu_min_slice_k: int  # a shorter slice does not repay the launch that adds up the slices


def plain_tiles(register_bytes: int) -> tuple[PortableTile, ...]:
    """For each type, a large tile, smaller ones and thin ones, for work-items with so many registers."""
    tiles = []
    for dtype, itemsize in ("f", 4), ("d", 8), ("F", 8), ("D", 16):
        # A work-item holds its accumulators, the factors of one k, and as many of the next block. With half
        # of the registers for these, none of the vendors' compilers spills.
        most = round(register_bytes / 2 / itemsize)
        thin = 8 if dtype == "f" else 4
        fitting = [
            (m, n) for m, n in [(8, 8), (8, 4), (4, 4), (1, thin), (thin, 1)] if m * n + 2 * (m + n) <= most
        ]
        if (8, 8) in fitting:
            fitting.remove((8, 4))  # too like its neighbours to be worth compiling
        # Compilers read ahead through all of an unrolled loop, so wide types get a shorter one.
        tiles += [PortableTile(dtype, m, n, k_unroll=32 // itemsize) for m, n in [*fitting, (2, 2)]]
    return tuple(tiles)


_reading_ahead = partial(PortableTile, reads_ahead=True)
_interleaved = partial(_reading_ahead, block_k=8, stages=2, is_interleaved=True, knows_layout=True)
_PORTABLE_TILES = (
    _reading_ahead("f", 8, 16, group_n=8, block_k=8, stages=2, extra_tile_clocks=8000, slowdown=0.97),
    _reading_ahead("f", 8, 8, group_m=8, block_k=8, slowdown=0.93),
    PortableTile("f", 8, 4, group_m=8, block_k=8, slowdown=0.92),
    _reading_ahead("f", 2, 2, stages=2, k_unroll=16),
    _reading_ahead("f", 1, 8, stages=2, k_unroll=16, slowdown=1.07),
    PortableTile("f", 8, 1, stages=2, slowdown=1.07),
    _interleaved("d", 8, 8, slowdown=0.845),
    _interleaved("d", 8, 8, group_m=8, slowdown=0.86),
    _reading_ahead("d", 8, 4, group_m=8, block_k=8, stages=2, slowdown=0.81),
    PortableTile("d", 2, 2, stages=2, k_unroll=16, slowdown=0.87),
    _reading_ahead("d", 1, 4, stages=2, k_unroll=16, slowdown=0.92),
    PortableTile("d", 4, 1, stages=2, k_unroll=16, slowdown=0.92),
    _reading_ahead("F", 8, 4, group_m=8, block_k=8, stages=2, knows_layout=True, slowdown=1.06),
    _reading_ahead("F", 2, 2, k_unroll=4, slowdown=0.9),
    _reading_ahead("F", 1, 4, stages=2, slowdown=0.9),
    _reading_ahead("F", 4, 1, stages=2, slowdown=0.9),
    _reading_ahead("D", 8, 4, group_m=8, block_k=8, stages=2, slowdown=1.01),
    _reading_ahead("D", 2, 2, k_unroll=4, slowdown=0.88),
    PortableTile("D", 1, 4, slowdown=0.88),
    PortableTile("D", 4, 1, stages=2, slowdown=0.88),
)

_thin = partial(MmaTile, stages=3, is_thin=True)
_MMA_TILES = (
    MmaTile("e", 128, 128, 32, 660, warp_m=64, warp_n=64, stages=4),
    MmaTile("e", 64, 64, 64, 530, warp_m=32, warp_n=32, stages=4),
    MmaTile("e", 32, 32, 64, 210, warp_m=16, warp_n=16, stages=4),
    MmaTile("e", 16, 128, 64, 570, warp_m=16, warp_n=32, stages=3),
    MmaTile("e", 128, 16, 64, 630, warp_m=32, warp_n=16, stages=3),
    MmaTile("f", 64, 64, 32, 960, warp_m=32, warp_n=32, stages=3, only_if_aligned=True),
    MmaTile("f", 64, 64, 16, 490, warp_m=32, warp_n=32, stages=3),
    MmaTile("f", 32, 32, 32, 320, warp_m=16, warp_n=16, stages=4),
    MmaTile("f", 16, 128, 32, 700, warp_m=16, warp_n=32, stages=3),
    MmaTile("f", 128, 16, 32, 770, warp_m=32, warp_n=16, stages=3),
    MmaTile("d", 128, 128, 16, 2050, warp_m=64, warp_n=32, stages=4),
    MmaTile("d", 128, 64, 16, 1080, warp_m=64, warp_n=32, stages=3),
    MmaTile("d", 64, 64, 16, 540, warp_m=32, warp_n=32, stages=3),
    MmaTile("d", 32, 32, 32, 420, warp_m=16, warp_n=16, stages=4),
    MmaTile("d", 16, 128, 16, 480, warp_m=16, warp_n=32, stages=3),
    MmaTile("d", 64, 16, 64, 1100, warp_m=16, warp_n=16, stages=2),
    MmaTile("F", 32, 32, 16, 450, warp_m=16, warp_n=16, stages=4),
    MmaTile("F", 16, 64, 16, 455, warp_m=16, warp_n=16, stages=4),
    MmaTile("F", 64, 16, 16, 470, warp_m=16, warp_n=16, stages=4),
    MmaTile("D", 64, 64, 8, 1020, warp_m=32, warp_n=32, stages=4),
    MmaTile("D", 32, 32, 16, 540, warp_m=16, warp_n=16, stages=4),
    MmaTile("D", 16, 64, 16, 570, warp_m=16, warp_n=16, stages=3),
    MmaTile("D", 64, 16, 16, 570, warp_m=16, warp_n=16, stages=3),
    # Tall products, wide ones, and batches of small ones.
    _thin("e", 128, 64, 32, 490, warp_m=32, warp_n=64),
    _thin("e", 64, 128, 32, 470, warp_m=64, warp_n=32),
    _thin("e", 64, 64, 64, 600, warp_m=16, warp_n=64, stages=2),
    _thin("e", 32, 32, 32, 160, warp_m=32, warp_n=32, stages=2),
    _thin("f", 128, 32, 16, 560, warp_m=32, warp_n=32),
    _thin("f", 128, 64, 16, 950, warp_m=32, warp_n=64),
    _thin("f", 64, 128, 16, 780, warp_m=64, warp_n=32),
    _thin("f", 32, 32, 16, 230, warp_m=32, warp_n=32, stages=2),
    _thin("d", 64, 64, 16, 600, warp_m=16, warp_n=64),
    _thin("d", 32, 32, 16, 370, warp_m=32, warp_n=32, stages=2),
    _thin("F", 64, 32, 16, 1100, warp_m=64, warp_n=16, stages=2),
    _thin("F", 32, 32, 16, 660, warp_m=16, warp_n=32, stages=2),
)

_WGMMA_TILES = (
    WgmmaTile("e", 128, 64, 64, 545, packed=False),
    WgmmaTile("e", 128, 192, 64, 870, packed=False),
    WgmmaTile("e", 128, 128, 64, 660, packed=False),
    WgmmaTile("e", 128, 256, 64, 1075, packed=False),
    WgmmaTile("e", 128, 128, 64, 580, packed=True),
    WgmmaTile("e", 128, 256, 64, 1195, packed=True),
    WgmmaTile("f", 128, 128, 32, 2900, packed=False),
    WgmmaTile("f", 128, 128, 32, 1880, packed=True),
    WgmmaTile("F", 64, 64, 32, 2700, packed=False),
    WgmmaTile("F", 64, 64, 32, 1980, packed=True),
)

_EMULATION_TILES = (
    EmulationTile("f", 256, 128, 1900, 8000, min_k=1024, by_wgmma=True),
    *(EmulationTile(dtype, 128, 256, 1200, 2000, min_k=512, by_wgmma=True) for dtype in "dFD"),
    # No GeForce was timed. This is 80% of its rated 1,024 multiply-adds of bytes in a clock.
    *(EmulationTile(dtype, 128, 256, 5100, 4000, min_k=512, by_wgmma=False) for dtype in "dD"),
)

H100 = GemmCosts(
    max_results_per_launch=1 << 30,
    min_specialised_bytes=2 << 20,
    longest_running_sum=16384,
    host_launch_clocks=17000,
    device_launch_clocks=9700,
    tile_clocks=1250,
    stored_bytes_per_clock=30,
    memory_bytes_per_clock=11,
    traffic_per_scratch_byte=1.7,
    slice_counts=(1, 2, 3, 4, 6, 8),
    wave_counts=(1, 2, 3, 4, 6, 8),
    raster_group=8,
    reduction_clocks=650,
    reduction_host_clocks=2000,
    reduction_bytes_per_clock=40,
    traffic_per_reduced_byte=0.8,
    portable_tiles=_PORTABLE_TILES,
    portable_latency_clocks=600,
    multiply_adds_per_clock=(("f", 128), ("d", 64), ("F", 32), ("D", 16)),
    local_bytes_per_clock=256,
    gemv_group_size=128,
    gemv_large_group_size=512,
    gemv_max_thin_side=4,
    gemv_max_small_side=16,
    gemv_min_padded_side=128,
    gemv_loads_in_flight=8,
    gemv_thin_loads_in_flight=4,
    gemv_min_lane_terms=8,
    gemv_min_slice_terms=64,
    mma_tiles=_MMA_TILES,
    mma_latency_clocks=210,
    mma_through_l1_factor=1.1,
    mma_most_hot_bytes=32 << 10,
    mma_unaligned_half_factor=2.9,
    mma_bytes_to_halves_factor=1.5,
    mma_misplaced_thin_factor=2.5,
    mma_thin_tile_clocks=250,
    wgmma_tiles=_WGMMA_TILES,
    wgmma_start_clocks=1600,
    wgmma_straddling_factor=1.16,
    wgmma_cut_sector_factor=1.7,
    wgmma_stored_column_clocks=7,
    emulation_tiles=_EMULATION_TILES,
    screening_clocks=110000,
    most_emulated_share=0.97,
    most_turned_away_share=1.1,
    # Accumulators take three quarters of the registers: AVX-512 has 32, and others at least 16.
    cpu_mr=((16, 6), (32, 6), (64, 12)),
    cpu_kc=256,
    cpu_kc_in_place=1024,
    cpu_max_rows_in_place=8,
    cpu_min_specialised_bytes=128 << 10,
    cpu_min_saved_clocks=60_000,
    cpu_mc=48,
    cpu_max_block_m=768,
    cpu_max_packed_b_bytes=512 << 10,
    cpu_pack_cost=4,
    cpu_gemv_max_vectors=2048,
    cpu_min_block_m=96,
    cpu_min_block_vectors=16,
    cpu_min_slice_k=4096,
)


def scaled_to(
    *,
    float_lanes: int,
    double_lanes: int,
    memory_bytes_per_clock: float,
    portable_tiles: tuple[PortableTile, ...],
) -> GemmCosts:
    """For a chip that was never timed: the H100's costs, with that chip's rates for one compute unit."""
    rates = {
        "f": float_lanes,
        "d": double_lanes,
        "F": float_lanes / 4,
        "D": double_lanes / 4,
    }
    return replace(
        H100,
        multiply_adds_per_clock=tuple(rates.items()),
        memory_bytes_per_clock=memory_bytes_per_clock,
        gemv_large_group_size=256,
        portable_tiles=portable_tiles,
    )
