"""The measured costs and thresholds by which the FFT planners choose. docs/fft-kernels.md has the terms."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class FftCosts:
    # Radices on a GPU.
    primes: tuple[int, ...]  # that have a butterfly, where a work-item's registers hold it
    # These get one too in a large job. Larger primes take seconds to compile.
    large_job_primes: tuple[int, ...]
    large_job_points: int  # a smaller job gains too little for the longer compile
    leg_registers_percent: int  # what a prime's butterfly needs, as a share of the size of its legs
    largest_composite_radix: int  # a larger one saves a stage, but its registers cost as much
    # Except along columns and in Bluestein's convolution. There a butterfly's legs may take this much.
    saving_radix_bytes: int
    largest_pruned_radix: int  # may be larger, as that stage takes reals and keeps half of its results
    largest_split_radix: int  # a work-item of a split stage holds two butterflies
    bulky_radix: int  # from here on, a butterfly's registers limit the size of a work-group

    # Tiles. Short lines are gathered into tiles of up to these sizes.
    reserved_local_bytes: int  # some drivers keep a little for themselves
    row_tile_bytes: int
    column_tile_bytes: int  # also of a tile with several axes
    bulk_tile_points: int  # of rows that are stored by a bulk copy
    pruned_tile_bytes: int  # of such rows, before a Hermitian-pruned stage drops half
    bluestein_tile_bytes: int  # of columns, which go into a larger tile only to fill a sector
    convolved_row_bytes: int  # a longer one, in Bluestein's middle pass, loses what the outer passes gain
    bulky_column_bytes: int  # a longer column of Bluestein's would have a compute unit to itself
    long_column_points: int  # tiles of shorter columns are so wide that most of their stores coalesce
    shortest_bulk_split_points: int  # a split stage on shorter rows would crowd into a few banks

    # Work-groups.
    # Of `pre` or `post` within a pass. Their code is repeated for each leg of a butterfly.
    most_function_instructions: int
    held_registers_percent: int  # what a compiler takes for a held tile, as a share of the least it could
    most_split_stage_items: int  # a split stage with more butterflies takes two rounds
    pruned_rader_item_points: int  # for each work-item, in a Hermitian-pruned Rader convolution

    # Fused passes.
    fused_bytes: int  # what stays in the L2 cache from one pass to the next, while other data streams through
    most_fused_passes: int
    launch_bytes: int  # a pass over this much takes about as long as the host takes to launch it
    largest_slab_prime: int  # a larger butterfly slows the other passes by more than the cache speeds them
    least_fused_tile_bytes: int  # in a large job, since each tile pays for a counter and a wait
    least_part_tiles: int  # so that few of a part's tiles are partly empty
    # How far the first pass is ahead of the last. With less, tiles wait; with more, data leaves the cache.
    lead_bytes: int

    # Streaming.
    streamed_bytes: int  # of a pass's source; less may be in the L2 cache, and then streaming only costs
    longest_bulk_row_bytes: int  # a longer row would crowd out other tiles, and the tables in the L1 cache
    long_row_bytes: int  # an aligned row this long is loaded as fast without a bulk copy
    small_row_tile_bytes: int  # tiles up to these two sizes prefetch as they start, larger ones later
    small_column_tile_bytes: int
    small_prefetch_bytes: int  # how far ahead a small tile prefetches
    large_prefetch_bytes: int

    # On a CPU.
    cpu_radices: tuple[int, ...]
    cpu_largest_composite_radix: int  # eight complex vectors fill AVX2's registers
    cpu_workspace_bytes: int  # what stays in a core's own cache
    cpu_groups_per_core: int
    cpu_short_line_points: int  # such a line is done before a second launch would start
    cpu_shortest_halved_line: int  # a shorter real line's whole spectrum is faster as a complex transform


H100 = FftCosts(
    primes=(2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31),
    large_job_primes=(37, 41, 43),
    large_job_points=1 << 19,
    leg_registers_percent=145,  # in double precision, even 43 beats Bluestein's algorithm
    largest_composite_radix=16,
    saving_radix_bytes=256,
    largest_pruned_radix=27,
    largest_split_radix=8,
    bulky_radix=29,
    reserved_local_bytes=256,
    row_tile_bytes=(8 << 10) - 1,
    column_tile_bytes=16 << 10,
    bulk_tile_points=(1 << 10) - 1,
    pruned_tile_bytes=24 << 10,
    bluestein_tile_bytes=48 << 10,
    convolved_row_bytes=16 << 10,
    bulky_column_bytes=28 << 10,
    long_column_points=1024,
    shortest_bulk_split_points=32,
    most_function_instructions=256,
    held_registers_percent=100,
    most_split_stage_items=320,
    pruned_rader_item_points=22,
    fused_bytes=9 << 20,
    most_fused_passes=4,
    launch_bytes=5 << 20,
    largest_slab_prime=13,
    least_fused_tile_bytes=32 << 10,
    least_part_tiles=16,
    lead_bytes=7 << 20,
    streamed_bytes=24 << 20,
    longest_bulk_row_bytes=24 << 10,
    long_row_bytes=512,
    small_row_tile_bytes=40 << 10,
    small_column_tile_bytes=80 << 10,
    small_prefetch_bytes=1 << 20,
    large_prefetch_bytes=6 << 20,
    cpu_radices=(2, 3, 4, 5, 6, 7, 8, 11, 13),
    cpu_largest_composite_radix=8,
    cpu_workspace_bytes=1 << 20,
    cpu_groups_per_core=32,
    cpu_short_line_points=4096,
    cpu_shortest_halved_line=32,
)

# For other vendors' compilers. Nothing must spill there, since nobody has timed what that costs.
SPILL_FREE = replace(H100, leg_registers_percent=270, held_registers_percent=145)


def scaled_to(costs: FftCosts, *, simd_width: int, unit_local_bytes: int) -> FftCosts:
    """For a chip that was never timed: these costs, with tiles that suit its compute units."""
    return replace(
        costs,
        # Rows are gathered until each lane has a butterfly of 16 single points.
        row_tile_bytes=2 * max(simd_width, 32) * 16 * 8 - 1,
        column_tile_bytes=min(H100.column_tile_bytes, unit_local_bytes // 4),
        bluestein_tile_bytes=min(H100.bluestein_tile_bytes, unit_local_bytes // 2),
    )
