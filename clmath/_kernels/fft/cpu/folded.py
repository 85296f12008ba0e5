"""Which lines the CPU's kernel folds into a tile each. folded.cl.j2 says how."""

from clmath._kernels.fft.passes import Pass
from clmath._problem.dft import Kind

_LEAST_TILE_POINTS = 32
_COLLIDING_POINTS = 1024  # such rows, and the legs of their tile's butterflies, fall in the same cache sets
_ONE_CORE_TILE_POINTS = 2048  # one core has done this before two launches on all would have


def is_folded(fft_pass: Pass, lanes: int, capacity: int, cores: int) -> bool:
    source, target, kind = fft_pass.source, fft_pass.target, fft_pass.kind
    length, remainder = divmod(fft_pass.points, lanes)
    if remainder or not _LEAST_TILE_POINTS <= length <= capacity:
        return False
    # Tiles of whole lines take fewer shuffles, so they are faster as long as they are full and cached.
    collides = kind is Kind.COMPLEX and fft_pass.points % _COLLIDING_POINTS == 0
    if 2 * fft_pass.points < capacity and not collides and 2 * fft_pass.line_count > lanes * cores:
        return False
    if length > _ONE_CORE_TILE_POINTS and fft_pass.line_count < cores:
        return False
    are_plain_rows = all(
        side.point_gap == side.stride == 1
        and not (side.index_map or side.hermitian_length or side.chirp_length or side.twiddle_order)
        for side in (source, target)
    )
    has_other_work = fft_pass.filter_spectrum is not None or fft_pass.more_axes or target.limit
    has_other_lines = any(
        dim.source_position or dim.target_position or dim.mirror_length for dim in fft_pass.dims
    )
    if not are_plain_rows or has_other_work or has_other_lines:
        return False
    if kind is Kind.COMPLEX:
        return source.view.dtype.kind == target.view.dtype.kind == "c" and not target.mirror_length
    if kind is Kind.TO_REAL:
        return fft_pass.is_packed and source.view.dtype.kind == "c" and not source.limit
    return fft_pass.is_packed and length % 2 == 0
