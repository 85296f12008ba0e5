"""From a problem to the launches of the CPU kernel."""

from dataclasses import replace
from itertools import takewhile
from math import prod
from typing import Any

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.call import Argument, KernelCall, Table
from clmath._kernels.fft import tables
from clmath._kernels.fft.common import SideFields, in_reals, pass_arguments
from clmath._kernels.fft.cpu import tables as cpu_tables
from clmath._kernels.fft.cpu.folded import is_folded
from clmath._kernels.fft.cpu.source import LARGEST_PRIME, MOST_STAGES, CpuSource
from clmath._kernels.fft.cpu.strips import (
    Strips,
    has_mirror_lines,
    maps_whole_lines,
    nearest_points,
    prefetch_distance,
    strips_for,
)
from clmath._kernels.fft.passes import Dim, Pass
from clmath._kernels.fft.plan import FftProblem, plan_passes
from clmath._kernels.fft.plan.cosine import HalvedCosine
from clmath._kernels.fft.plan.limits import Limits
from clmath._kernels.fft.plan.parts import cut
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._problem.dft import Cosine, DftProblem, Kind
from clmath._problem.lengths import largest_prime, radices
from clmath._problem.operand import real_type

# Ranks are rounded up to a multiple of this, so that few variants are ever compiled.
_RANK_STEP = 4
_LARGEST_TWIDDLE_TABLE_BYTES = 16 << 20


def plan_cpu(problem: FftProblem, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
    is_cosine = False
    if isinstance(problem, DftProblem) and isinstance(problem.kind, Cosine):
        problem, is_cosine = replace(problem, kind=HalvedCosine(*problem.kind)), True
    limits = cpu_limits(profile, problem.dtype, is_cosine)
    parts = [plan_passes(part, limits, scratch) for part in _cached_parts(problem, limits)]
    # Prefetching what is cached would only cost time. A source and a target each take this much.
    nbytes = sum(first.line_count * first.points * first.dtype.itemsize for first, *_ in filter(None, parts))
    prefetches = 4 * nbytes > profile.cache_bytes
    return [_call(fft_pass, profile, prefetches=prefetches) for passes in parts for fft_pass in passes]


def _cached_parts(problem: FftProblem, limits: Limits) -> list[FftProblem]:
    """Ranges of a batch, each of which stays in the cache from one axis to the next."""
    if not isinstance(problem, DftProblem) or len(problem.axes) < 2:
        return [problem]
    x, out = problem.x, problem.out
    outer = takewhile(lambda axis: axis not in problem.axes, out.outermost_first)
    batch = {*outer} & {*takewhile(lambda axis: axis not in problem.axes, x.outermost_first)}
    most = limits.cached_bytes // 2 // out.dtype.itemsize
    if out.size <= 2 * most or prod(out.shape[axis] for axis in problem.axes) > 2 * most:
        return [problem]
    return [replace(problem, x=part.of(x), out=part.of(out)) for part in cut(out, batch, most)]


def _lane_count(profile: DeviceProfile, dtype: np.dtype) -> int:
    return min(max(2 * profile.vector_bytes // dtype.itemsize, 2), 16)


def _capacity(profile: DeviceProfile, dtype: np.dtype) -> int:
    """In points of a line."""
    nbytes = min(profile.local_bytes, profile.fft.cpu_workspace_bytes)
    return nbytes // (dtype.itemsize * _lane_count(profile, dtype))


def cpu_limits(profile: DeviceProfile, dtype: np.dtype, is_cosine: bool = False) -> Limits:
    capacity = _capacity(profile, dtype)
    halved = (capacity - 1) // 2 - 1  # for a line that needs spare room as large as itself
    points = halved if is_cosine else capacity - 1  # a real line's spectrum has one point more
    own_caches = profile.compute_units * profile.fft.cpu_workspace_bytes
    return Limits(
        primes=frozenset(map(largest_prime, range(2, LARGEST_PRIME + 1))),
        row_points=points,
        column_points=points,
        filtered_points=halved,
        bulky_points=points,
        block_points=0,
        sector_points=1,
        long_column_points=0,
        cached_bytes=min(max(profile.cache_bytes // 4, own_caches), profile.scratch_limit),
        scratch_bytes=profile.scratch_limit,
        least_lines=_lane_count(profile, dtype) * (2 * profile.compute_units - 1) // 2,
        shortest_halved_line=profile.fft.cpu_shortest_halved_line,
        short_line_points=profile.fft.cpu_short_line_points,
        holds=lambda fft_pass: _is_folded(fft_pass, profile),
    )


def _is_folded(fft_pass: Pass, profile: DeviceProfile) -> bool:
    dtype = fft_pass.dtype
    return is_folded(fft_pass, _lane_count(profile, dtype), _capacity(profile, dtype), profile.compute_units)


def _stages(length: int, profile: DeviceProfile) -> tuple[int, ...]:
    """The last stage has no twiddles, so it gets the largest radix."""
    largest, *others = radices(length, profile.fft.cpu_largest_composite_radix)
    return (*others, largest) if length > 1 else ()


def _call(fft_pass: Pass, profile: DeviceProfile, *, prefetches: bool) -> KernelCall:
    costs, dtype = profile.fft, fft_pass.dtype
    dims = [
        dim._replace(filter_spectrum=2 * dim.filter_spectrum)
        for dim in in_reals(fft_pass, fft_pass.ordered_dims())
    ]
    source = CpuSource(
        dtype=dtype,
        index_type=np.dtype(np.int64),
        radices=costs.cpu_radices,
        lane_count=_lane_count(profile, dtype),
        is_loosely_aligned=True,
        source_type=real_type(fft_pass.source.view.dtype),
        rank=round_up(max(len(dims), 1), _RANK_STEP),
        capacity=_capacity(profile, dtype),
    )
    dims += [Dim(1)] * (source.rank - len(dims))
    folds = _is_folded(fft_pass, profile)
    stages = _stages(fft_pass.padded_length // (source.lane_count if folds else 1), profile)
    source.require(max(stages, default=1) <= LARGEST_PRIME, "a stage for each factor")
    source.require(not (fft_pass.more_axes or fft_pass.rader_prime), "one axis, without Rader's stages")
    strips = strips_for(fft_pass, dims, source)
    source.require(folds or fft_pass.padded_length < source.capacity, "room for a tile")
    share = 1 if folds else _lines_per_share(fft_pass, strips, source.lane_count, profile)
    arguments = _arguments(fft_pass, stages, profile)
    description = source.pass_struct.pack(
        source=SideFields.of(fft_pass.source),
        target=SideFields.of(fft_pass.target),
        length=fft_pass.length,
        points=fft_pass.points,
        padded_length=fft_pass.padded_length,
        from_real=fft_pass.kind is Kind.FROM_REAL,
        to_real=fft_pass.kind is Kind.TO_REAL,
        is_filtered=fft_pass.filter_spectrum is not None,
        filter_stride=fft_pass.filter_stride,
        line_count=fft_pass.line_count,
        is_folded=folds,
        lines_per_share=share,
        mirrored_rank=max((i + 1 for i, dim in enumerate(dims) if dim.mirror_length), default=0),
        has_mirror_lines=has_mirror_lines(fft_pass),
        maps_whole_lines=maps_whole_lines(fft_pass),
        twiddle_indices=_twiddle_order(fft_pass) // fft_pass.length,
        **strips._asdict(),
        **_prefetch_fields(dims[0] if prefetches else Dim(1), source),
        **_stage_fields(stages, source),
        dims=dims,
    )
    # With many dimensions, it is more than a kernel's arguments may take.
    arguments["description"] = Table(np.frombuffer, (description.tobytes(), np.uint8))
    # PoCL gives its first thread one group more than its due, so even a few tiles need many groups.
    shares = ceil_div(fft_pass.line_count, share)
    groups = 1 if shares == 1 else costs.cpu_groups_per_core * min(shares, profile.compute_units)
    return KernelCall(source, groups, 1, arguments)


def _prefetch_fields(rows: Dim, source: CpuSource) -> dict[str, int]:
    lanes = source.lane_count
    return {
        "source_prefetch_distance": prefetch_distance(rows.source, source.source_type.itemsize, lanes),
        "target_prefetch_distance": prefetch_distance(rows.target, source.dtype.itemsize // 2, lanes),
    }


def _stage_fields(stages: tuple[int, ...], source: CpuSource) -> dict[str, Any]:
    padded = [*stages, *[1] * (MOST_STAGES + 1 - len(stages))]
    rests = [prod(padded[i + 1 :]) for i in range(len(padded))]
    outer_stages = sum(prod(stages[i:]) > nearest_points(source) for i in range(len(stages) - 1))
    return {"radices": padded, "rests": rests, "outer_stages": outer_stages}


def _lines_per_share(fft_pass: Pass, strips: Strips, lanes: int, profile: DeviceProfile) -> int:
    """About those of the strips that go together, but so that each core gets as many shares."""
    tiles = ceil_div(fft_pass.line_count, lanes * profile.compute_units)
    shares = ceil_div(tiles * lanes, strips.most_tiles * strips.tile_step.length)
    return ceil_div(tiles, shares) * lanes


def _twiddle_order(fft_pass: Pass) -> int:
    return fft_pass.source.twiddle_order or fft_pass.target.twiddle_order


def _arguments(fft_pass: Pass, stages: tuple[int, ...], profile: DeviceProfile) -> dict[str, Argument]:
    dtype, length, twiddle_order = fft_pass.dtype, fft_pass.length, _twiddle_order(fft_pass)
    constants = Table(cpu_tables.stage_constants, (stages, profile.fft.cpu_radices, dtype))
    arguments = pass_arguments(fft_pass, constants)
    arguments |= dict.fromkeys(("mirror_order", "natural_order", "four_step_twiddles"))
    arguments["order"] = Table(tables.digit_reversal, (stages or (1,),))
    if _is_folded(fft_pass, profile):
        twiddles = Table(cpu_tables.folding_twiddles, (fft_pass.points, _lane_count(profile, dtype), dtype))
        return arguments | {"four_step_twiddles": twiddles}
    if fft_pass.target.mirror_length:
        first = (length + 1) // 2 if fft_pass.kind is Kind.FROM_REAL else 0
        arguments["mirror_order"] = Table(tables.mirror_digit_reversal, (stages or (1,), first, length))
    if fft_pass.source.twiddle_order or maps_whole_lines(fft_pass):
        arguments["natural_order"] = Table(cpu_tables.natural_order, (fft_pass.points + 1,))
    nbytes = cpu_tables.four_step_rows(length) * (twiddle_order // length) * dtype.itemsize
    if 0 < nbytes <= min(_LARGEST_TWIDDLE_TABLE_BYTES, profile.scratch_limit):
        arguments["four_step_twiddles"] = Table(
            cpu_tables.four_step_twiddles, (twiddle_order, length, dtype), nbytes
        )
    return arguments
