"""`pre`, `post` and `centered` run in the GPU kernel's first load and last store, on each of its paths."""

from functools import partial

import numpy as np
import pyopencl.array as cla
import pytest
import scipy.fft
from test_fft_hopper import HOPPER, STREAMING
from test_fft_kernels import TINY, WAYS, assert_took

import clmath
from clmath import fft
from clmath._backends import builtin_dft
from clmath._kernels.fft.gpu.source import GpuSource
from clmath._kernels.scratch import Scratch
from clmath._runtime.lifetime import state_of

from fake_devices import H100, queue_like, run_on_oclgrind
from fft_samples import paths, with_functions, with_response
from spy import launched
from support import normal, relative_error, wide

PORTABLE = "builtin-portable"


def check_fused(queue, call, expected):
    """Returns the launches."""
    with launched(queue) as calls:
        result = call()
    assert calls and all(isinstance(each.source, GpuSource) for each in calls)
    result = result.get() if isinstance(result, cla.Array) else result
    assert result.shape == expected.shape
    assert relative_error(result, expected) < 30 * np.finfo(result.dtype).eps
    return calls


def reference(x, axes=None, s=None, real=False, inverse=False, norm=None):
    name = "i" * inverse + "r" * real + "fftn"
    return getattr(scipy.fft, name)(wide(x), s, axes, norm)


def check_way(queue, backend, way):
    """Neither function is the same when applied twice, and each element has its own captured value."""
    shape, dtype, options, _ = WAYS[way]
    x, weights = normal(shape, dtype), normal(shape[::-1], seed=1).T
    spectrum = reference(x * weights + 1, **options)
    offsets = normal(spectrum.shape, seed=2)
    functions = {"pre": lambda v: v * weights + 1, "post": lambda z: 2 * z + offsets}
    call = lambda: clmath.dft(x, **options, **functions, queue=queue, backend=backend)  # noqa: E731
    check_fused(queue, call, 2 * spectrum + offsets)


def check_centered(queue, backend, shape, dtype):
    x, mask = normal(shape, dtype), normal(shape[-1:], seed=1) > 0
    axes = tuple(range(1, len(shape)))
    spectrum = np.fft.fftshift(reference(np.fft.ifftshift(x * mask, axes), axes), axes)
    options = {"centered": True, "pre": lambda v: v * mask, "post": lambda z: z.real - mask}
    call = lambda: clmath.dft(x, axes, **options, queue=queue, backend=backend)  # noqa: E731
    return check_fused(queue, call, spectrum.real - mask)


def check_centered_without_scratch(queue, backend):
    x, mask = normal((2, 21, 20), "c8"), normal((21, 20), seed=1)
    expected = np.fft.fftshift(reference(np.fft.ifftshift(x, (1, 2)), (1, 2)), (1, 2)) * mask
    options = {"centered": True, "post": lambda z: z * mask, "queue": queue, "backend": backend}
    assert_took(check_fused(queue, lambda: clmath.dft(x, (1, 2), **options), expected), "rolled, 2 passes")


def check_resized_and_centered(queue, backend):
    """One axis is padded and the other cropped, each about its centre."""
    x, weights = normal((5, 12), "f4"), normal((5, 12), seed=1)
    resized = np.pad((x * weights + 1)[:, 3:10], [(2, 1), (0, 0)])
    expected = np.fft.fftshift(reference(np.fft.ifftshift(resized)))
    options = {"centered": True, "pre": lambda v: v * weights + 1, "queue": queue, "backend": backend}
    check_fused(queue, lambda: clmath.dft(x, s=(8, 7), **options), expected)


def check_cosines(queue, backend):
    for name, kind, shape in (
        ("dctn", 2, (6, 16)),
        ("idstn", 2, (9, 4)),
        ("dctn", 4, (300,)),
        ("dstn", 1, (7,)),
    ):
        x, weights = normal(shape), normal(shape, seed=1)
        expected = getattr(scipy.fft, name)(wide(x * weights + 1), kind) * 2 + weights
        functions = {"pre": lambda v, w=weights: v * w + 1, "post": lambda v, w=weights: v * 2 + w}
        call = partial(getattr(fft, name), x, kind, **functions, queue=queue, backend=backend)
        check_fused(queue, call, expected)


def check_in_place(queue, backend, shape):
    host, weights = normal(shape, "c8"), normal(shape[-1:], seed=1)
    x, options = cla.to_device(queue, host), {"pre": lambda v: v * weights, "post": np.conj}
    call = lambda: clmath.dft(x, **options, out=x, backend=backend)  # noqa: E731
    check_fused(queue, call, reference(host * weights).conj())


# The signal's shape and type, the axes, their lengths, and the paths that it takes on the tiny GPU.
FILTERS = [
    ((20, 9), "c8", (0, 1), (20, 9), "response, 3 passes"),
    ((3, 6, 14), "c8", (1, 2), (6, 18), "response, block, 1 pass"),
    ((150,), "c8", (0,), (200,), "four-step response, 3 passes"),
    ((7, 15), "f4", (0, 1), (12, 20), "response, 3 passes"),
    ((5, 32), "f4", (1,), (64,), "real response, pairs, 1 pass"),
    ((5, 27), "f4", (1,), (30,), "real response, 1 pass"),
    ((6, 5), "f8", (0,), (6,), "real response, one stage"),
    ((2, 47), "c8", (1,), (47,), "bluestein, 2 passes"),
    ((2, 15), "f4", (1,), (15,), "odd real, 2 passes"),
]


def check_filter(queue, backend, shape, dtype, axes, s):
    """The response is not linear, and makes the ends of a half spectrum complex."""
    host, is_real, kept = normal(shape, dtype), dtype[0] == "f", tuple(map(slice, shape))
    spectrum = reference(host + 1, axes, s, is_real)
    offsets, x = normal(spectrum.shape, "c8", seed=1), cla.to_device(queue, host)

    def response(z):
        return z * z.real + offsets

    expected = 2 * reference(response(spectrum), axes, s, is_real, inverse=True)[kept]
    options = {"s": s, "pre": lambda v: v + 1, "post": lambda v: 2 * v, "out": x, "backend": backend}
    return check_fused(queue, lambda: fft.fourier_filter(x, response, axes, **options), expected)


def check_frames(queue, backend):
    """They overlap in memory, and the types in memory are not those of the transform."""
    x, window = normal((2, 300), "i2"), abs(normal(32))
    frames = np.lib.stride_tricks.sliding_window_view(x, 32, 1)[:, ::8]
    options = {"post": lambda z: (abs(z) / 64).astype("f2"), "queue": queue, "backend": backend}
    expected = abs(reference(frames * window, 2, real=True)) / 64
    assert len(check_fused(queue, lambda: fft.stft(x, window, 8, **options), expected)) == 1


def check_steps(queue, backend):
    for shape, dtype in ((2, 5, 6), "c8"), ((2, 21, 20), "f4"), ((3, 225), "c8"):
        check_centered(queue, backend, shape, dtype)
    for shape in (4, 8), (40, 9), (200,):
        check_in_place(queue, backend, shape)
    for *case, wanted in FILTERS:
        assert_took(check_filter(queue, backend, *case), wanted)
    check_centered_without_scratch(queue, backend)
    check_frames(queue, backend)
    check_resized_and_centered(queue, backend)
    check_cosines(queue, backend)


def check_all():
    queue = queue_like(**TINY)
    for way in WAYS:
        check_way(queue, PORTABLE, way)
    check_steps(queue, PORTABLE)


def test_every_path_is_right_and_clean_under_oclgrind():
    run_on_oclgrind("import test_fft_functions; test_fft_functions.check_all()")


def test_every_path_on_a_gpu(queue):
    if state_of(queue).device.profile.is_cpu:
        pytest.skip("the simulator checks these in a fraction of a CPU driver's time to compile them")
    check_all()


@pytest.mark.parametrize(("shape", "path"), [((3, 20, 18), "fused"), ((37, 30), "1 pass")])
def test_with_fused_and_streamed_passes(monkeypatch, shape, path):
    monkeypatch.setattr(builtin_dft.BACKENDS[0], "why_not_on", lambda profile: None)
    tiny = {name: TINY[name] for name in ("local_bytes", "max_group_size")}
    costs = STREAMING["fft"] if path != "fused" else TINY["fft"]
    queue = queue_like(**STREAMING | tiny | {"fft": costs})
    assert path in paths(check_centered(queue, HOPPER, shape, "c8"))


def test_one_pass_takes_no_scratch_and_any_batch_shares_its_kernel():
    sources, scratch = set(), Scratch()
    for batch in 50000, 60001:
        (call,) = builtin_dft.BACKENDS[0].plan(with_functions((batch, 1000)), H100, scratch)
        sources.add(call.source)
    assert len(sources) == 1 and scratch.peak_bytes == 0


def check_hopper_filters():
    builtin_dft.BACKENDS[0].why_not_on = lambda profile: None
    queue = queue_like(**STREAMING | {"local_bytes": 4096, "max_group_size": 64})
    assert_took(check_filter(queue, HOPPER, (5, 6, 14), "c8", (1, 2), (6, 14)), "array prefetch")
    # The batch shares the image, which exceeds this cache, so its slabs take turns.
    x, image = normal((3, 32, 40), "c8"), normal((32, 40), seed=1)
    options = {"pre": lambda v: v * image, "queue": queue, "backend": HOPPER}
    calls = check_fused(queue, lambda: clmath.dft(x, (1, 2), **options), reference(x * image, (1, 2)))
    assert calls[0].arguments["schedule"]["slabs"] == 3

    queue = queue_like(**STREAMING | {"local_bytes": 1280, "max_group_size": 64, "fft": TINY["fft"]})
    assert_took(check_filter(queue, HOPPER, *FILTERS[0][:4]), "response, fused")
    # Here the response is the first transform's `post`, and one kernel cannot have two of those.
    assert len(check_filter(queue, HOPPER, *FILTERS[-1][:4])) == 2


def test_filters_with_prefetches_and_fused_passes():
    run_on_oclgrind("import test_fft_functions; test_fft_functions.check_hopper_filters()", options=())


@pytest.mark.parametrize(("shape", "dtype"), [((5000, 4096), "f4"), ((2048, 128, 128), "c8")])
def test_a_filter_in_one_pass_takes_no_scratch(shape, dtype):
    scratch = Scratch()
    assert len(builtin_dft.BACKENDS[0].plan(with_response(shape, dtype), H100, scratch)) == 1
    assert scratch.peak_bytes == 0


def test_a_long_function_is_a_kernel_of_its_own(fresh_queue):
    def function(z):
        return np.exp(1j * np.sin(np.cos(z / 100)))

    x = normal(16, "c8")
    with launched(fresh_queue) as calls:
        result = clmath.dft(x, post=function, queue=fresh_queue, backend=PORTABLE)
    assert calls[-1].source.kernel_name == "elementwise" and not calls[0].source.post
    assert relative_error(result, function(reference(x))) < 1e-6
