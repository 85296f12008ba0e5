"""No launch on a GPU is expected to outlast a display's watchdog."""

from dataclasses import replace
from math import prod

import numpy as np
import pytest
from gemm_queues import shared_queue_like

import clmath
from clmath._kernels.gemm.method import plan
from clmath._kernels.scratch import Scratch
from clmath._runtime.lifetime import state_of

from fake_devices import H100, SERVER, UHD_620, as_nvidia
from gemm_samples import CHOOSERS, TYPES, backends_for, dense, planned, results_written
from reference_checks import check_gemm
from spy import launched
from support import normal


def multiply_adds(call):
    if getattr(call.source, "adds_slices", False):
        return 0
    return results_written(call) * call.arguments["a"].shape[-1]


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
@pytest.mark.parametrize(
    "shape",
    [(16384,) * 3, (256, 256, 1 << 23), (1, 1, 1 << 32), (1, 60000, 60000), (20, 20, 20, (1 << 21,))],
    ids=str,
)
def test_a_slow_gpu_takes_a_large_product_in_many_launches(dtype, shape):
    problem, scratch = dense(dtype, *shape), Scratch()
    calls = plan(CHOOSERS["builtin-portable"], problem, UHD_620, scratch)
    assert sum(map(multiply_adds, calls)) == problem.out.size * problem.k
    assert scratch.peak_bytes <= UHD_620.scratch_limit
    flops = 8 if problem.dtype.kind == "c" else 2
    for call in filter(multiply_adds, calls):
        assert flops * multiply_adds(call) <= UHD_620.max_launch_flops(problem.dtype)
        moved = sum(call.arguments[name].size for name in ("a", "b", "out"))
        assert moved * problem.dtype.itemsize <= UHD_620.max_launch_bytes


def test_tensor_cores_keep_to_the_bounds_too():
    geforce, problem = as_nvidia((8, 6)), dense("float16", 32768, 32768, 32768)
    calls = planned("builtin-mma", problem, geforce)
    assert 2 * max(map(multiply_adds, calls)) <= geforce.max_launch_flops(problem.dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_fast_gpu_and_a_cpu_cut_no_usual_product(dtype):
    shape = (4096 if "complex" in dtype else 8192,) * 3
    for profile in replace(H100, scratch_limit=10 << 30), SERVER:
        for backend in backends_for(dtype, profile):
            calls = planned(backend, dense(dtype, *shape), profile)
            first = next(call for call in calls if "out" in call.arguments)
            assert (*first.arguments["out"].shape, first.arguments["a"].shape[-1]) == shape
            # Only a tail may follow the whole product, and it takes just the results that were left.
            end = calls.index(first) + 1 if results_written(first) < prod(shape[:2]) else len(calls)
            whole, tail = calls[:end], calls[end:]
            in_tail = tail[-1].arguments["out"].size if tail else 0
            assert results_written(whole[-1]) + in_tail == prod(shape[:2])
            assert all(len({call.source for call in part}) == len(part) for part in (whole, tail))


@pytest.mark.parametrize("dtype", ["float16", "complex64"])
def test_a_product_that_is_cut_along_every_side_is_right(dtype):
    queue = shared_queue_like(float_flops_per_second=2 * 256**3)
    a, b, c = (
        normal((2, 260, 600), dtype, 1),
        normal((2, 600, 270), dtype, 2),
        normal((2, 260, 270), dtype, 3),
    )
    with launched(queue) as calls:
        check_gemm(queue, "builtin-portable", a, b, c, out=c, alpha=0.5, beta=-2)
    assert max(map(multiply_adds, calls)) == 256**3


@pytest.mark.parametrize("side", [1, 32])
def test_sums_of_halves_are_not_rounded_between_launches(side):
    """2048 + 1 is no float16, so a total that was kept in `out` would never grow."""
    queue = shared_queue_like(bytes_per_second=1)
    a, b = np.zeros((side, 1280), np.float16), np.ones((1280, side), np.float16)
    a[:, ::256] = 2048, 1, 1, 1, 1
    backend = next(
        name for name in backends_for("float16", state_of(queue).device.profile) if "cpu" not in name
    )
    with launched(queue) as calls:
        result = clmath.gemm(a, b, queue=queue, backend=backend)
    assert sum(multiply_adds(call) > 0 for call in calls if "pack" not in call.source.template) == 5
    np.testing.assert_array_equal(result, np.full((side, side), 2052, np.float16))
