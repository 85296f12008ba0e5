"""The complex transform of real data is exactly Hermitian, by every algorithm, and takes no extra launch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_fft_kernels import ROWS, TINY, assert_default_path, assert_took, cpu_passes, tiny_cpu  # noqa: F401

import clmath

from fake_devices import queue_like, run_on_oclgrind
from reference_checks import assert_dft
from spy import launched
from support import normal

# The shape, the options, and the paths on the tiny GPU.
CASES = {
    "even": ((3, 20), ROWS, "split loop"),
    "odd, inverse": ((3, 15), ROWS | {"inverse": True}, "odd real"),
    "split stage": ((3, 198), ROWS, "split stage"),
    "pruned columns": ((45, 5), {"axes": 0}, "pruned"),
    "bluestein, even": ((2, 94), ROWS, "bluestein"),
    "bluestein, odd": ((2, 41), ROWS, "bluestein"),
    "four-step": ((2, 360), ROWS, "four-step, 2 passes"),
    "four-step, odd": ((1155,), {}, "four-step, 3 passes"),
    "bluestein four-step": ((131,), {"inverse": True}, "bluestein four-step"),
    "block": ((2, 4, 3, 10), {"axes": (3, 1, 2)}, "block, 1 pass"),
    "block with a split stage": ((18, 8), {}, "block, split stage"),
    "rows, then columns": ((18, 21), {"s": (20, 18), "inverse": True}, "2 passes"),
    "columns first": ((2, 24, 13), {"axes": (1, 2), "s": (24, 20)}, "columns first"),
    "rows, then a block": ((4, 6, 94), {}, "block, bluestein"),
    "three passes": ((9, 10, 37), {}, "redundant lines"),
    "four-step last, in parts": ((150, 4, 6), {}, "four-step, redundant lines"),
    "bluestein four-step last": ((67, 6), {}, "bluestein four-step"),
    "axes of 1 and 2": ((1, 37, 2), {}, "bluestein four-step"),
}


def check_hermitian(queue, backend, x, **options):
    """Returns the launches."""
    with launched(queue) as calls:
        result = clmath.dft(x, queue=queue, backend=backend, **options)
    assert_dft(result, x, **options)
    axes = tuple(np.atleast_1d(options.get("axes", range(x.ndim))))
    np.testing.assert_array_equal(result, np.roll(np.flip(result, axes), 1, axes).conj())
    assert all(call.source.kernel_name.startswith("fft_pass") for call in calls)
    return calls


def check_cases_on_the_tiny_gpu():
    queue = queue_like(**TINY)
    for shape, options, wanted in CASES.values():
        assert_took(
            check_hermitian(queue, "builtin-portable", normal(shape), **options), f"mirrors, {wanted}"
        )


def test_gpu_kernel_under_oclgrind():
    run_on_oclgrind("import test_fft_hermitian; test_fft_hermitian.check_cases_on_the_tiny_gpu()")


@pytest.mark.parametrize("case", CASES)
def test_cpu_kernel(tiny_cpu, case):  # noqa: F811
    shape, options, _ = CASES[case]
    calls = check_hermitian(tiny_cpu, "builtin-cpu", normal(shape), **options)
    assert cpu_passes(calls)[-1]["target"]["mirror_length"]


@settings(max_examples=200)
@given(st.data())
def test_cpu_kernel_on_any_axes_and_lengths(tiny_cpu, data):  # noqa: F811
    rank = data.draw(st.integers(1, 4))
    length = st.integers(1, (900, 150, 20, 7)[rank - 1])
    shape = [data.draw(length) for _ in range(rank)]
    axes = tuple(data.draw(st.permutations(range(rank)))[: data.draw(st.integers(1, rank))])
    s = data.draw(st.none() | st.tuples(*[length] * len(axes)))
    x = normal(shape).transpose(data.draw(st.permutations(range(rank))))
    check_hermitian(tiny_cpu, "builtin-cpu", x, axes=axes, s=s, inverse=data.draw(st.booleans()))


# With the paths that Hopper takes.
LARGE_REAL = [
    ((100, 1000), "f4", ROWS, "mirrors, split stage"),
    ((480, 640), "f4", {}, "mirrors, fused"),
    ((1080, 1920), "f4", {"inverse": True}, "columns first"),
    ((60, 130, 500), "f8", {}, "mirrors, redundant lines"),
    ((1 << 18,), "f4", {}, "mirrors, four-step"),
    ((70001, 99), "f4", ROWS, "mirrors, bulk load, bulk store"),
]


@pytest.mark.parametrize(("shape", "dtype", "options", "on_hopper"), LARGE_REAL)
def test_on_the_real_device(fresh_queue, shape, dtype, options, on_hopper):
    calls = check_hermitian(fresh_queue, "builtin", normal(shape, dtype), **options)
    assert_default_path(fresh_queue, calls, on_hopper)
