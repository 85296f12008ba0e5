"""No kernel keeps one running float32 sum over a long k."""

from dataclasses import replace

import numpy as np
import pytest
from gemm_queues import shared_queue_like

import clmath

from fake_devices import H100, SERVER
from gemm_samples import CHOOSERS, dense, planned
from spy import launched


def error_of(result, exact):
    return abs(result / exact - 1).max()


@pytest.mark.parametrize("backend", ["builtin", "builtin-portable"])
@pytest.mark.parametrize("order", "CF")
def test_the_column_sums_of_a_tall_matrix(queue, backend, order):
    """A running sum is wrong by up to 7e-3 here, and numpy by 3e-5."""
    k = 1 << 24
    x = np.random.default_rng(0).random((k, 8) if order == "C" else (2, k), np.float32)
    x = x if order == "C" else x.T
    for weights in np.ones(k, np.float32), np.random.default_rng(1).random(k, np.float32):
        result = clmath.gemm(weights, x, queue=queue, backend=backend)
        assert error_of(result, np.einsum("i,ij->j", weights, x, dtype=np.float64)) < 2e-6


@pytest.mark.parametrize(
    ("backend", "side", "template"),
    [("builtin-portable", 17, "gemm/portable.cl.j2"), ("builtin-portable", 2, "gemm/gemv.cl.j2")],
)
def test_a_long_sum_on_a_device_that_needs_no_split_to_be_busy(backend, side, template):
    queue, k = shared_queue_like(compute_units=1, resident_items=1), 1 << 19
    a, b = (np.random.default_rng(seed).random((k, side), np.float32) for seed in range(2))
    with launched(queue) as calls:
        result = clmath.gemm(a, b, trans_a="T", queue=queue, backend=backend)
    assert calls[0].source.template == template
    assert error_of(result, a.T.astype(np.float64) @ b) < 3e-6


@pytest.mark.parametrize("dtype", ["float16", "complex64"])
def test_very_many_slices_are_added_up_in_several_launches(dtype):
    queue = shared_queue_like(
        compute_units=1, resident_items=1, gemm=replace(H100.gemm, longest_running_sum=8)
    )
    a, b = (np.random.default_rng(seed).integers(-1, 2, (2, 3, 1000)).astype(dtype) for seed in range(2))
    b, c = b.swapaxes(1, 2).copy(), np.arange(9).reshape(3, 3).astype(dtype)
    with launched(queue) as calls:
        result = clmath.gemm(a, b, c, alpha=2, beta=-3, queue=queue, backend="builtin-portable")
    assert sum(call.source.adds_slices for call in calls) > 1
    np.testing.assert_array_equal(result, 2 * (a @ b) - 3 * c)


def additions_in_a_row(call):
    """The most that one float32 accumulator of this launch takes."""
    source, product = call.source, call.arguments["product"]
    slice_k, family = int(product["slice_k"]), source.template.removeprefix("gemm/").removesuffix(".cl.j2")
    in_reduction = int(product["slice"]["length"]) if call.arguments.get("arrivals") else 0
    if family == "gemv":
        return slice_k >> int(call.arguments["lane_bits"])
    if family == "cpu/gemv":
        return slice_k // source.width if product["b_along_k"] else slice_k
    if family == "cpu/blocked":
        return slice_k // int(call.arguments["block_k"])
    if family == "portable" or source.is_half:
        return max(slice_k, in_reduction)
    return max(slice_k // source.block_k if family == "nvidia/wgmma" else 0, in_reduction)  # mma has doubles


@pytest.mark.parametrize("backend", CHOOSERS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_no_plan_has_a_long_running_sum(backend, dtype):
    profile = SERVER if backend == "builtin-cpu" else H100
    shapes = [(1, 1, 1 << 33), (1, 8, 1 << 30), (1, 1 << 19, 1 << 16), (3, 3, 1 << 29), (64, 64, 1 << 27)]
    for shape in [*shapes, (2048, 2048, 1 << 20), (8, 8, 1 << 23, (64,))]:
        for trans in "NN", "NT":
            calls = planned(backend, dense(dtype, *shape, trans=trans), profile)
            assert max(additions_in_a_row(call) for call in calls if "product" in call.arguments) <= 16384
