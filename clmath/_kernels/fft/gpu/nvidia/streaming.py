"""Keeps memory evenly busy during a pass over more data than the L2 cache holds.

A tile prefetches the source of a later one. And rows whose accesses would be uncoalesced are moved whole, by
the TMA unit's bulk copies, so that the pass meets them in local memory.
"""

from dataclasses import replace

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.fft.gpu.banks import LocalMemory
from clmath._kernels.fft.gpu.functions import exceeds_cache, functions_of
from clmath._kernels.fft.gpu.source import (
    BULK_ALIGNMENT,
    BULK_UNIT_BYTES,
    ArrayPrefetch,
    BulkBuffers,
    Prefetch,
    TiledPass,
)
from clmath._kernels.fft.passes import Pass, Side
from clmath._kernels.profile import DeviceProfile
from clmath._problem.dft import Kind
from clmath._problem.operand import real_type


def is_streamed(fft_pass: Pass, profile: DeviceProfile) -> bool:
    view = fft_pass.source.view
    return view.size * view.dtype.itemsize >= profile.fft.streamed_bytes


def suits_rader(fft_pass: Pass, profile: DeviceProfile) -> bool:
    """Rader's stages are for streamed passes, but not for all of those.

    For a real line of odd length, Bluestein's convolution is shorter than usual. Rader's beats that only if
    it is Hermitian-pruned, which takes a forward transform of bulk-copied rows.
    """
    has_room = 2 * fft_pass.points <= LocalMemory.of(profile, fft_pass.dtype).capacity
    if not (has_room and is_streamed(fft_pass, profile)):
        return False
    if fft_pass.kind is Kind.COMPLEX or fft_pass.is_packed:
        return True
    return fft_pass.kind is Kind.FROM_REAL and with_bulk_copies(fft_pass, profile).source.is_bulk_copied


def with_bulk_copies(fft_pass: Pass, profile: DeviceProfile) -> Pass:
    """With those sides marked that gain by it."""
    source, target, costs = fft_pass.source, fft_pass.target, profile.fft
    source_bytes, target_bytes = _row_bytes(fft_pass, source), _row_bytes(fft_pass, target)
    waits_for_arithmetic = fft_pass.filter_spectrum is not None
    stores_other_rows = any(dim.mirror_length for dim in fft_pass.dims)
    fits = all(0 < nbytes <= costs.longest_bulk_row_bytes for nbytes in (source_bytes, target_bytes))
    if waits_for_arithmetic or stores_other_rows or not fits:
        return fft_pass
    stores_well = fft_pass.kind is Kind.TO_REAL and not fft_pass.more_axes
    is_aligned = source_bytes % profile.cache_line_bytes == 0 and not fft_pass.more_axes
    is_regular = not source.index_map if stores_well else is_aligned
    loads_well = is_regular and source_bytes >= costs.long_row_bytes
    is_converted = real_type(source.view.dtype) != real_type(fft_pass.dtype)
    return replace(
        fft_pass,
        source=replace(source, is_bulk_copied=not (loads_well or is_converted)),
        target=replace(target, is_bulk_copied=not stores_well),
    )


def bulk_buffers(fft_pass: Pass, tiled: TiledPass) -> BulkBuffers | None:
    source, target, itemsize = fft_pass.source, fft_pass.target, fft_pass.dtype.itemsize
    if not (source.is_bulk_copied or target.is_bulk_copied):
        return None

    def after(start: int, nbytes: int) -> int:
        return round_up(start * itemsize + nbytes, BULK_ALIGNMENT) // itemsize

    def room(side: Side) -> int:
        """Rows keep their address modulo the unit, so they may start and end within one."""
        return tiled.lines * _row_bytes(fft_pass, side) + 2 * BULK_UNIT_BYTES if side.is_bulk_copied else 0

    source_start = after(tiled.tile.size, BULK_UNIT_BYTES)
    source_end = after(source_start, room(source))
    # The two sides share their place, unless no barrier lies between the loads and the stores.
    first = tiled.tile.stages[0]
    target_start = source_end if first.loads and first.stores else source_start
    return BulkBuffers(
        mbarrier=tiled.tile.size,
        source=source_start if source.is_bulk_copied else None,
        target=target_start if target.is_bulk_copied else None,
        end=max(source_end, after(target_start, room(target))),
    )


def prefetch(fft_pass: Pass, lines: int, is_fused: bool, profile: DeviceProfile) -> Prefetch | None:
    """For the first pass of a launch.

    A small tile prefetches as it starts. A large one leaves memory idle while it computes, and prefetches
    then.
    """
    side, costs = fft_pass.source, profile.fft
    row_bytes = lines * _row_bytes(fft_pass, side)
    tile_bytes = lines * fft_pass.block_points * fft_pass.dtype.itemsize
    small_bytes = costs.small_column_tile_bytes if fft_pass.has_columns else costs.small_row_tile_bytes
    if side.is_bulk_copied or tile_bytes <= small_bytes:
        if is_fused or not row_bytes:
            return None
        return Prefetch(lines * ceil_div(costs.small_prefetch_bytes, row_bytes), False, row_bytes)

    is_mapped = side.function or side.limit or side.index_map or side.hermitian_length
    is_plain = not (is_mapped or fft_pass.more_axes or fft_pass.kind is Kind.TO_REAL)
    are_neighbours = [fft_pass.line_gap(side, dim) for dim in fft_pass.ordered_dims()[:1]] == [1]
    is_wide = lines * side.view.dtype.itemsize >= profile.cache_line_bytes // 2
    is_plane_of_rows = side.plane and side.index_map and side.stride == lines == 1
    if row_bytes or is_plane_of_rows or (is_plain and are_neighbours and is_wide):
        return Prefetch(lines * ceil_div(costs.large_prefetch_bytes, tile_bytes), True, row_bytes)
    return None


def with_array_prefetch(fft_pass: Pass, tiled: TiledPass, profile: DeviceProfile) -> TiledPass:
    """For functions' arrays that come from memory, in a tile so large that no other hides its waits.

    A response's arrive while the tile's first stages run. Those of `pre` are for a later tile.
    """
    costs, prefetches = profile.fft, []
    tile_bytes = tiled.lines * fft_pass.block_points * fft_pass.dtype.itemsize
    is_plain = fft_pass.kind is Kind.COMPLEX and not (fft_pass.is_bluestein or fft_pass.rader_prime)
    if tile_bytes <= costs.small_column_tile_bytes or fft_pass.has_columns or not is_plain:
        return tiled
    for name, function in functions_of([fft_pass]).items():
        positions = tuple(i for i, view in function.arrays.items() if exceeds_cache(view, profile))
        if positions and name == "response":
            prefetches.append(ArrayPrefetch(name, positions, 0))
        elif positions and name == "pre" and not _is_padded(fft_pass.source):
            ahead = tiled.lines * ceil_div(costs.large_prefetch_bytes, tile_bytes)
            prefetches.append(ArrayPrefetch(name, positions, ahead))
    return replace(tiled, array_prefetches=tuple(prefetches))


def _is_padded(side: Side) -> bool:
    fused = side.function
    return bool(side.limit or side.index_map or (fused and fused.array.shape != fused.values.shape))


def _row_bytes(fft_pass: Pass, side: Side) -> int:
    """If each line is one piece of memory, and the next follows it; else 0."""
    view = side.view
    if side.function:
        return 0
    nbytes = view.size * view.dtype.itemsize
    is_dense = view.span == (view.shift, view.shift + nbytes) and not view.may_repeat_elements
    gaps = [dim.source if side is fft_pass.source else dim.target for dim in fft_pass.dims]
    return nbytes // fft_pass.line_count if is_dense and gaps == [view.size / fft_pass.line_count] else 0
