"""Each way that the FFT's planner and kernels can go. With little local memory, short lengths take all."""

from dataclasses import replace

import numpy as np
import pyopencl.array as cla
import pytest
import scipy.fft
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

import clmath
from clmath._kernels.fft.cpu.source import CpuSource
from clmath._kernels.fft.gpu.source import GpuSource
from clmath._kernels.profile import why_not_hopper
from clmath._kernels.profile.architectures import ARCHITECTURES
from clmath._kernels.profile.fft_costs import H100 as COSTS
from clmath._runtime.lifetime import state_of

from fake_devices import queue_like, run_on_oclgrind
from fft_samples import paths
from reference_checks import check_dft, dft_bound
from spy import launched
from support import normal, over_loosely_aligned_memory, relative_error, wide

# Whatever the device at hand is, the paths below are planned with these figures.
H100_FIGURES = vars(ARCHITECTURES["nvidia-9.0"])
TINY = H100_FIGURES | {
    "max_group_size": 64,
    "local_bytes": 1280,
    "declarable_local_bytes": 0,
    "scratch_limit": 4096,
    "is_cpu": False,
    "fft": replace(COSTS, long_column_points=24, held_registers_percent=10**6),  # so no tile is held
}
TINY_CPU = {"local_bytes": 2048, "scratch_limit": 4096, "is_cpu": True, "vector_bytes": 16}
FROM_REAL, TO_REAL = {"real": True}, {"real": True, "inverse": True}
ROWS, COLUMNS = {"axes": 1}, {"axes": 0}

# The input's shape and type, the options, and the paths that it takes on the tiny GPU, where a pass holds
# 128 points in single precision.
WAYS = {
    "one butterfly": ((70, 3), "c8", ROWS, "one stage"),
    "primes": ((3, 7 * 17), "c8", ROWS | {"inverse": True}, "large prime"),
    "columns, padded": ((20, 7), "c8", COLUMNS | {"s": 30}, "padded"),
    "three axes at once": ((2, 3, 5, 4), "c16", {"axes": (1, 2, 3), "norm": "ortho"}, "block, 1 pass"),
    "bluestein": ((3, 47), "c8", ROWS, "bluestein"),
    "two passes, in parts": ((5, 200), "c8", ROWS | {"inverse": True}, "four-step, 6 passes"),
    "three passes": ((1155,), "c8", {}, "four-step, 3 passes"),
    "bluestein in passes": ((2, 67), "c16", ROWS | {"inverse": True}, "bluestein four-step"),
    "real, even and padded": ((5, 22), "f4", ROWS | FROM_REAL | {"s": 36}, "split loop, padded"),
    "real, odd, and columns": ((6, 15), "f8", FROM_REAL, "odd real, 2 passes"),
    "real, odd columns": ((45, 5), "f4", COLUMNS | FROM_REAL, "pruned"),
    "real, three axes at once": ((2, 3, 4, 10), "f4", FROM_REAL | {"axes": (1, 2, 3)}, "block, 1 pass"),
    "real, odd, two axes at once": ((5, 9), "f4", FROM_REAL, "block, odd real"),
    "to real, two axes at once": ((30, 4, 7), "c8", TO_REAL, "block"),
    "to real, odd, two axes at once": ((6, 5), "c8", TO_REAL | {"s": (6, 9)}, "block, odd real"),
    "real, columns first": ((2, 24, 13), "f4", FROM_REAL | {"axes": (1, 2), "s": (24, 20)}, "columns first"),
    "real by bluestein": ((2, 94), "f4", ROWS | FROM_REAL, "bluestein, split loop"),
    "real, odd, by a shorter bluestein": ((2, 41), "f4", ROWS | FROM_REAL, "bluestein, odd real"),
    "to real, odd, by bluestein": ((2, 21), "c8", ROWS | TO_REAL | {"s": 41}, "bluestein, odd real"),
    "to real, even, by bluestein": ((2, 48), "c8", ROWS | TO_REAL, "bluestein"),
    "real, in a split stage": ((3, 198), "f4", ROWS | FROM_REAL, "split stage"),
    "to real, in a split stage": ((3, 129), "c8", ROWS | TO_REAL, "split stage"),
    "real block, split along its columns": ((18, 8), "f4", FROM_REAL, "block, split stage"),
    "to real block, split along its columns": ((18, 6), "c8", TO_REAL, "block, split stage"),
    "real in passes": ((2, 360), "f4", ROWS | FROM_REAL, "four-step"),
    "real by bluestein in passes": ((131,), "f4", FROM_REAL, "bluestein four-step"),
    "to real and columns, in parts": ((3, 18, 9), "c8", TO_REAL | {"axes": (1, 2)}, "6 passes"),
    "to real, odd and cropped": ((4, 9), "c8", ROWS | TO_REAL | {"s": 15}, "odd real"),
    "to real in passes": ((150, 2), "c16", COLUMNS | TO_REAL | {"s": 315}, "four-step"),
    "to real by bluestein in passes": ((84,), "c8", TO_REAL, "bluestein four-step"),
    "integers, three axes at once": ((2, 3, 5, 4), "i2", {"axes": (1, 2, 3)}, "block, mirrors"),
    "halves, in two parts": ((5, 300), "f2", ROWS | {"inverse": True}, "four-step, mirrors, 4 passes"),
    "mirrors of a long line": ((3, 90), "f4", ROWS, "mirrors, 1 pass"),
    "mirrors along three axes": ((9, 10, 37), "f4", {}, "mirrors, redundant lines"),
}

# The input's shape, the transform along all its axes with its type and `orthogonalize`, and the paths.
COSINE_WAYS = {
    "dct 2, rows and columns": ((9, 36), "dctn", 2, True, "index map, 2 passes"),
    "dst 3 in passes": ((300,), "dstn", 3, False, "index map, four-step"),
    "dct 1 by bluestein in passes": ((132,), "dctn", 1, True, "index map, bluestein four-step"),
    "dst 3, stored in fours": ((24,), "dstn", 3, True, "stores fours"),
    "dst 2, loaded in fours": ((24,), "dstn", 2, True, "loads fours"),
    "dst 1": ((11,), "dstn", 1, False, "index map, 1 pass"),
    "dct 4 in passes": ((150,), "dctn", 4, False, "index map, four-step"),
}

# The signal's and the kernel's shapes, their type, the mode and the paths. A kernel's axes of 1 are a batch.
CONVOLUTION_WAYS = {
    "real rows": ((3, 41), (1, 6), "f4", "full", "filter, index map, 2 passes"),
    "real image": ((9, 14), (4, 3), "f8", "same", "filter, index map, 5 passes"),
    "complex, in passes": ((200,), (131,), "c8", "valid", "filter, four-step"),
}
ALL_WAYS = WAYS | COSINE_WAYS | CONVOLUTION_WAYS


def assert_took(calls, wanted):
    """`wanted` lists paths of the GPU kernel, with commas."""
    taken = paths([call for call in calls if isinstance(call.source, GpuSource)])
    assert set(wanted.split(", ")) <= taken, f"wanted {wanted}, but took {taken}"


def check_way(queue, backend, way):
    """Returns the launches."""
    with launched(queue) as calls:
        if way in WAYS:
            shape, dtype, options, _ = WAYS[way]
            check_dft(queue, backend, normal(shape, dtype), **options)
        else:
            result, expected = (_cosine if way in COSINE_WAYS else _convolution)(queue, backend, way)
            assert relative_error(result, expected) < 2 * dft_bound(result.dtype, [1])
    if backend == "builtin-cpu":
        assert any(isinstance(call.source, CpuSource) for call in calls)
    elif backend == "builtin-portable":
        assert_took(calls, ALL_WAYS[way][-1])
    return calls


def _cosine(queue, backend, way):
    shape, name, kind, orthogonalize, _ = COSINE_WAYS[way]
    x = normal(shape)
    # Oclgrind sees an access past the end only in a buffer of the array's own size.
    on_device = cla.to_device(queue, x)
    result = getattr(clmath.fft, name)(on_device, kind, orthogonalize=orthogonalize, backend=backend).get()
    return result, getattr(scipy.fft, name)(wide(x), kind, orthogonalize=orthogonalize)


def _convolution(queue, backend, way):
    *shapes, dtype, mode, _ = CONVOLUTION_WAYS[way]
    x, kernel = (normal(shape, dtype, seed) for seed, shape in enumerate(shapes))
    result = clmath.fft.fftconvolve(cla.to_device(queue, x), kernel, mode, backend=backend).get()
    return result, scipy.signal.convolve(wide(x), wide(kernel), mode, "direct")


def assert_default_path(queue, calls, on_hopper):
    """That the device's own kernel ran, and on Hopper by these paths."""
    profile = state_of(queue).device.profile
    assert any(isinstance(call.source, CpuSource if profile.is_cpu else GpuSource) for call in calls)
    if not why_not_hopper(profile):
        assert_took(calls, on_hopper)


@pytest.fixture(scope="module")
def tiny_gpu():
    return queue_like(**TINY)


@pytest.fixture(scope="module")
def tiny_cpu(queue):
    if not state_of(queue).device.profile.is_cpu:
        pytest.skip("the vector kernel is for CPUs")
    return queue_like(**TINY_CPU)


@pytest.mark.parametrize("way", ALL_WAYS)
def test_gpu_kernel(tiny_gpu, queue, way):
    if state_of(queue).device.profile.is_cpu and way not in list(ALL_WAYS)[::4]:
        pytest.skip("Oclgrind checks this way, and a CPU driver takes long to compile it")
    check_way(tiny_gpu, "builtin-portable", way)


@pytest.mark.parametrize(("backend", "profile"), [("builtin-portable", "TINY"), ("builtin-cpu", "TINY_CPU")])
def test_clean_under_oclgrind(backend, profile):
    script = f"""
import test_fft_kernels as tests
queue = tests.queue_like(**tests.{profile})
for way in tests.ALL_WAYS:
    tests.check_way(queue, {backend!r}, way)
for shape in (40, 3), (4, 8), (200,):
    x = tests.normal(shape, "c8")
    tests.check_dft(queue, {backend!r}, x, out=x)
if {backend!r} == "builtin-cpu":
    tests.check_folded_rows(queue)
"""
    run_on_oclgrind(script)


@pytest.mark.parametrize("prime", COSTS.large_job_primes)
def test_raders_butterflies(prime):
    queue = queue_like(**H100_FIGURES | {"is_cpu": False, "fft": replace(COSTS, primes=(2, prime))})
    with launched(queue) as calls:
        check_dft(queue, "builtin-portable", normal((3, 2 * prime), "c8"), axes=1)
    assert_took(calls, "rader butterfly")


@settings(max_examples=150)
@given(
    st.integers(1, 3000),
    st.integers(1, 11),
    st.sampled_from([0, 1]),
    st.sampled_from([("c8", {}), ("c8", {"inverse": True}), ("f4", {}), ("f4", FROM_REAL), ("c8", TO_REAL)]),
    st.floats(0.5, 1.5),
)
def test_cpu_kernel(tiny_cpu, length, lines, axis, kind, filled):
    dtype, options = kind
    x = normal((lines, max(int(filled * length), 1)), dtype)
    check_dft(tiny_cpu, "builtin-cpu", x if axis else x.T.copy(), axes=axis, s=length, **options)


@settings(max_examples=150)
@given(
    st.sampled_from(["dct", "dst"]),
    st.integers(1, 4),
    st.integers(2, 60) | st.integers(2, 2000),
    st.integers(1, 40),
    st.sampled_from([0, 1]),
    st.sampled_from([1, 1, 0.7, 1.4]),
    st.sampled_from([None, "ortho"]),
)
def test_cpu_kernel_on_cosines(tiny_cpu, name, kind, length, lines, axis, filled, norm):
    x = normal((lines, max(int(filled * length), 2)))
    x, options = x if axis else x.T.copy(), {"n": length, "axis": axis, "norm": norm}
    result = getattr(clmath.fft, name)(x, kind, **options, queue=tiny_cpu, backend="builtin-cpu")
    expected = getattr(scipy.fft, name)(wide(x), kind, **options)
    assert relative_error(result, expected) < 2 * dft_bound(result.dtype, [length])


def cpu_passes(calls):
    """What the CPU's kernel was told of each."""
    return [
        np.frombuffer(call.arguments["description"].arguments[0], call.source.pass_struct.dtype)[0]
        for call in calls
    ]


# The input's shape, the axes, and what must hold for one of the passes.
CPU_STRIPS = {
    "short rows": ((301, 6), 1, lambda p: p["tiles_together"] > 1),
    "long columns": ((360, 75), 0, lambda p: p["most_tiles"] > p["tiles_together"] and p["outer_stages"]),
    "short runs of columns": ((70, 10, 5), 1, lambda p: p["alike_lines"] == 350),
    "runs of short columns": ((64, 2, 68), 1, lambda p: p["alike_lines"] == 64 * 68),
    "primes without a butterfly": ((9, 17 * 19), 1, lambda p: [*p["radices"][:2]] == [17, 19]),
    "rows that would collide": ((40, 1024), 1, lambda p: p["is_folded"]),
    "the largest such prime": ((101, 9), 0, lambda p: p["radices"][0] == 101),
}


@pytest.mark.parametrize("case", CPU_STRIPS)
def test_cpu_strips(fresh_queue, tiny_cpu, case):
    shape, axes, holds = CPU_STRIPS[case]
    with launched(fresh_queue) as calls:
        check_dft(fresh_queue, "builtin-cpu", normal(shape, "c8"), axes=axes)
        check_dft(fresh_queue, "builtin-cpu", normal(shape), axes=axes, **FROM_REAL)
    assert any(map(holds, cpu_passes(calls)))


def test_a_cpus_strips_span_as_many_short_dimensions_as_they_need(fresh_queue, tiny_cpu):
    with launched(fresh_queue) as calls:
        check_dft(fresh_queue, "builtin-cpu", normal((70, 4, 3, 5), "c8")[:, 1:, 1:], axes=3)
    (each,) = cpu_passes(calls)
    assert each["alike_lines"] == 70 * 3 * 2 and each["most_tiles"] > 1


def test_a_cpu_prefetches_short_rows_only_beyond_its_cache(tiny_cpu):
    queue = queue_like(**TINY_CPU, cache_bytes=8 << 10)
    for lines, prefetches in (3, False), (150, True):
        with launched(queue) as calls:
            check_dft(queue, "builtin-cpu", normal((lines, 12), "c8"), axes=1)
        (each,) = cpu_passes(calls)
        assert bool(each["source_prefetch_distance"]) == bool(each["target_prefetch_distance"]) == prefetches


def test_a_cpu_folds_long_rows(tiny_cpu):
    check_folded_rows(tiny_cpu)


def check_folded_rows(queue):
    x, z = normal((3, 336)), normal((3, 169), "c8")
    with launched(queue) as calls:
        check_dft(queue, "builtin-cpu", z[:, :148], out=z[:, :148], axes=1, inverse=True)
        check_dft(queue, "builtin-cpu", z[:, :101], axes=1, s=132, inverse=True)
        check_dft(queue, "builtin-cpu", z, axes=1, **TO_REAL)
        check_dft(queue, "builtin-cpu", x[:, :203], axes=1, s=336, **FROM_REAL)
        check_dft(queue, "builtin-cpu", x, axes=1, inverse=True)
    assert [each["is_folded"] for each in cpu_passes(calls)] == [1] * 5


@pytest.mark.parametrize("length", [400, 6000])
def test_cpu_four_step_twiddles_come_from_a_table_unless_that_is_too_large(tiny_cpu, length):
    with launched(tiny_cpu) as calls:
        check_dft(tiny_cpu, "builtin-cpu", normal(length, "c8"))
    twiddled = [call.arguments for call in calls if call.arguments["coarse_roots"]]
    assert all(each["four_step_twiddles"] for each in twiddled) == (length == 400)


def test_a_cpu_takes_a_large_batch_of_images_in_parts(tiny_cpu):
    x = normal((11, 10, 12), "c8")
    with launched(tiny_cpu) as calls:
        check_dft(tiny_cpu, "builtin-cpu", x, axes=(1, 2), out=x)
    assert [each["length"] for each in cpu_passes(calls)] == [12, 10] * 6


# With the paths that Hopper takes.
LARGE = [
    ((1 << 20,), "c8", {}, "four-step"),
    ((1 << 20,), "c16", {"inverse": True}, "four-step"),
    ((3, 100003), "c8", ROWS, "bluestein four-step, fused"),
    ((1000003,), "f8", FROM_REAL, "bluestein four-step"),
    ((67, 48000), "f4", ROWS | FROM_REAL, "1 pass, split stage"),
    ((3, 1080, 333), "f4", FROM_REAL | {"axes": (1, 2)}, "columns first, rader butterfly"),
    ((141, 180, 250), "c8", {"axes": (1, 2)}, "fused in parts"),
    ((90, 130, 71), "c8", TO_REAL, "block"),
    ((700, 12288), "c8", ROWS, "row prefetch"),
    ((7001, 999), "f4", ROWS | FROM_REAL, "bulk load, bulk store, pruned"),
    ((5003, 37 * 9), "c16", ROWS | {"inverse": True}, "bulk load, bulk store, rader butterfly"),
]


@pytest.mark.parametrize(("shape", "dtype", "options", "on_hopper"), LARGE)
def test_large_transforms_on_the_real_device(fresh_queue, shape, dtype, options, on_hopper):
    with launched(fresh_queue) as calls:
        check_dft(fresh_queue, "builtin", normal(shape, dtype), **options)
    assert_default_path(fresh_queue, calls, on_hopper)


def test_a_plan_that_runs_again_sees_new_values(fresh_queue):
    """On Hopper these passes share a launch, whose work-groups wait for each other."""
    host = normal((97, 1 << 16), "c8")
    x, out = cla.to_device(fresh_queue, host), cla.empty(fresh_queue, host.shape, host.dtype)
    with launched(fresh_queue) as calls:
        first = clmath.dft(x, 1, out=out).get()
    assert_default_path(fresh_queue, calls, "fused in parts")
    assert relative_error(first, np.fft.fft(wide(host))) < dft_bound(host.dtype, [1 << 16])
    for factor in (2, 4, 8, 16):
        x *= 2
        np.testing.assert_array_equal(clmath.dft(x, 1, out=out).get(), factor * first)


@pytest.mark.parametrize("backend", ["builtin", "builtin-portable"])
@pytest.mark.parametrize(("name", "dtype"), [("fft", "c16"), ("idct", "f4")])
def test_host_memory_that_is_aligned_only_to_a_real_part(queue, backend, name, dtype):
    host = normal((3, 64), dtype)
    x = over_loosely_aligned_memory(queue, host)
    result = getattr(clmath.fft, name)(x, out=x, backend=backend).get()
    assert relative_error(result, getattr(scipy.fft, name)(wide(host))) < dft_bound(result.dtype, [64])
