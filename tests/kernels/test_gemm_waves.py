"""Products whose last wave of tiles would leave compute units idle."""

from dataclasses import replace

import numpy as np
import pytest
from gemm_function_checks import check_post, whole
from gemm_queues import shared_queue_like

import clmath
from clmath._problem.view import View
from clmath._runtime.lifetime import state_of

from fake_devices import H100
from gemm_samples import backends_for, dense, offering_only, planned, results_written, tiles_of
from reference_checks import check_gemm
from spy import launched
from support import normal

PROFILE = state_of(clmath.default_queue()).device.profile
TILES = [
    ("builtin-portable", "float32", tile, 32, 32)
    for tile in tiles_of("builtin-portable", "float32", PROFILE)
    if (tile.item_m * tile.group_m, tile.item_n * tile.group_n) == (32, 32)
][:1]
if "builtin-hopper" in backends_for("float32", PROFILE):
    TILES += [
        ("builtin-hopper", dtype, tile, tile.block_m, tile.block_n)
        for dtype, place in [("float64", 0), ("float16", -3), ("float32", -1)]
        for tile in [tiles_of("builtin-hopper", dtype, PROFILE)[place]]
    ]


def queue_with(tile, units):
    """Each unit holds one work-group, and only multiplying takes time."""
    waits = "host_launch", "device_launch", "reduction_host", "portable_latency", "mma_latency"
    free = [f"{name}_clocks" for name in waits]
    costs = replace(offering_only(tile, PROFILE.gemm), **dict.fromkeys(free, 0), raster_group=2)
    costs = replace(costs, slice_counts=(1, 2), wave_counts=(), memory_bytes_per_clock=1e3)
    return shared_queue_like(gemm=costs, compute_units=units, register_file_bytes=1, is_cpu=False)


def products(calls):
    return [call for call in calls if call.source.kernel_name == "multiply_tiles"]


@pytest.mark.parametrize(("backend", "dtype", "tile", "block_m", "block_n"), TILES)
def test_only_the_tail_is_split(backend, dtype, tile, block_m, block_n):
    """Four by three ragged tiles on five units. The last two get a launch of their own."""
    m, n, k = 4 * block_m - 8, 3 * block_n - 8, 2048
    queue, c = queue_with(tile, 5), whole((m, n), dtype, 3)
    a, b = whole((m, k), dtype, 1), whole((k, n), dtype, 2)
    with launched(queue) as plain:
        check_gemm(queue, backend, a, b, c, out=c, beta=-1)
    with_post = check_post(queue, lambda y, x: y * 2 + x, [a, b], [c], backend=backend)
    for calls in plain, with_post:
        first, tail = products(calls)
        assert first.arguments.get("tiles", first.groups) == 10
        assert tail.arguments["out"].shape[-2:] == (2 * block_m - 8, block_n - 8)
        assert [call.arguments["product"]["slice"]["length"] for call in (first, tail)] == [1, 2]


@pytest.mark.parametrize(("backend", "dtype", "tile", "block_m", "block_n"), TILES[:2])
def test_idle_units_take_a_short_second_slice(backend, dtype, tile, block_m, block_n):
    queue, k = queue_with(tile, 4), 2048
    with launched(queue) as calls:
        check_gemm(queue, backend, normal((block_m, k), dtype, 1), normal((k, 3 * block_n), dtype, 2))
    (call,) = products(calls)
    assert (call.groups, call.arguments["product"]["slice_k"]) == (6, k * 3 // 4)


@pytest.mark.parametrize("backend", ["builtin-hopper", "builtin-portable"])
def test_each_result_is_written_and_biased_once_whatever_the_tail(backend):
    tails = 0
    for m, n, k in np.random.default_rng(0).integers(1000, 3300, (40, 3)).tolist():
        problem = dense("float64", m, n, k)
        problem = replace(problem, c=View.dense("c", problem.dtype, (n,)).broadcast_to((m, n)))
        calls = [call for call in planned(backend, problem, H100) if "product" in call.arguments]
        tails += len(products(calls)) == 2
        assert sum(results_written(x) for x in calls if x.arguments["out"].operand == "out") == m * n
        assert all((x.arguments["c"] is not None) == (x.arguments["out"].operand == "out") for x in calls)
    assert tails > 3
