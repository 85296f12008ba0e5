"""Convolution in blocks, the reach of a NaN, and boundaries."""

import pickle
from contextlib import contextmanager
from functools import partial
from unittest import mock

import numpy as np
import pyopencl as cl
import pytest
import scipy.ndimage
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

import clmath
from clmath._api.request import PlanOnly
from clmath._backends import convolution_blocks
from clmath._kernels.fft.plan import blocks
from clmath._kernels.fft.plan.block_choice import blocked
from clmath.fft import Filter, fftconvolve, oaconvolve

from fake_devices import queue_like, run_on_oclgrind
from layouts import outs, views
from reference_checks import Twins, assert_convolution, download
from spy import launched
from support import ROOT, normal, wide

PADDINGS = {
    "constant": "constant",
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
}
WAYS = ["fftconvolve", "oaconvolve", "prepared", "correlate"]
# Little fits in a pass or in scratch, so blocks take several passes, and jobs several parts.
CRAMPED = {"local_bytes": 1280, "declarable_local_bytes": 0, "scratch_limit": 4096, "max_group_size": 64}


def convolve(way, x, kernel, mode="full", axes=None, *, out=None, **options):
    if way in ("fftconvolve", "oaconvolve"):
        return getattr(clmath.fft, way)(x, kernel, mode, axes, out=out, **options)
    prepared = Filter(kernel, mode, axes, **options)
    return (prepared.correlate if way == "correlate" else prepared)(x, out=out)


def continued(x, kernel, mode, axes, boundary):
    """The signal as far as the result reads it, so that the result is its 'valid' convolution."""
    for axis in range(x.ndim) if axes is None else axes:
        length, taps = x.shape[axis], kernel.shape[axis]
        size = {"full": length + taps - 1, "same": length, "valid": abs(length - taps) + 1}[mode]
        start = (length + taps - 1 - size) // 2
        widths = [(taps - 1, taps - 1) if each == axis else (0, 0) for each in range(x.ndim)]
        x = np.pad(x, widths, PADDINGS[boundary]).take(range(start, start + size + taps - 1), axis)
    return x


def check(queue, way, x, kernel, mode="full", axes=None, *, boundary="constant", out=None, **options):
    twins = Twins(queue)
    result = convolve(way, twins(x), twins(kernel), mode, axes, boundary=boundary, out=twins(out), **options)
    values = download(result)
    twins.assert_untouched(but=result)
    kernel = np.flip(kernel, axes).conj() if way == "correlate" else kernel
    assert_convolution(values, continued(x, kernel, mode, axes, boundary), kernel, "valid", axes)


@contextmanager
def blocks_planned():
    """Gives the set of the axes along which a plan goes in blocks."""
    axes, initialize = set(), blocks.Blocks.__init__

    def recording(self, window, *arguments, **options):
        axes.update([window.axis] if window.block_size else [])
        initialize(self, window, *arguments, **options)

    with mock.patch.object(blocks.Blocks, "__init__", recording):
        yield axes


def check_in_blocks(queue, choices, *arguments, **options):
    """Each window takes that one of its possible blocks, or none for None. Returns the axes in blocks."""
    wanted = set()

    def choose(problem, costs, **_):
        windows = []
        for window, choice in zip(problem.geometry.windows, choices, strict=False):
            possible = [each for each in blocked(window, 2) if each.block_size < problem.x.shape[window.axis]]
            windows.append(possible[choice % len(possible)] if possible and choice is not None else window)
        wanted.update(window.axis for window in windows if window.block_size)
        return problem.with_windows(windows)

    with mock.patch.object(convolution_blocks, "in_blocks", choose):
        check(cl.CommandQueue(queue.context, queue.device), *arguments, **options)  # which has no plans yet
    return wanted


@st.composite
def convolutions(draw):
    rank, convolved = draw(st.sampled_from([(2, 2), (3, 3), (1, 1), (2, 1), (3, 1), (3, 2)]))
    axes = draw(st.permutations(range(rank)))[:convolved]
    mode = draw(st.sampled_from(["full", "same", "valid"]))
    longest = {1: 500, 2: 90, 3: 44}[len(axes)]
    pairs = [
        (draw(st.integers(longest * 3 // 4, longest)), draw(st.integers(2, longest // 8)))
        if axis in axes
        else draw(st.sampled_from([(3, 3), (3, 1), (1, 3)]))
        for axis in range(rank)
    ]
    shapes = [*zip(*pairs, strict=True)][:: draw(st.sampled_from([1, 1, 1, -1]))]
    types = draw(st.sampled_from(["ff", "FF", "fF", "Ff", "ef", "dd"]))
    x, kernel = (draw(views(shape, dtype)) for shape, dtype in zip(shapes, types, strict=True))
    boundary = draw(st.just("constant") | st.sampled_from(list(PADDINGS)))
    sizes = np.subtract(continued(x, kernel, mode, axes, "constant").shape, kernel.shape) + 1
    shape = [sizes[i] if i in axes else max(pairs[i]) for i in range(rank)]
    return {
        "arguments": (draw(st.sampled_from(WAYS)), x, kernel, mode, axes),
        "choices": draw(
            st.lists(st.sampled_from([*range(12), *range(-4, 0), *[None] * 5]), min_size=3, max_size=3)
        ),
        "options": {"boundary": boundary, "out": draw(outs(shape, np.result_type(x, kernel)))},
        "is_cramped": draw(st.booleans()),
    }


def test_any_blocks_and_boundary_match_scipy(queue, builtin_fft):
    cramped, blocked_ranks = queue_like(scratch_limit=64 << 10), set()

    @settings(max_examples=80 if builtin_fft == "builtin-cpu" else 2)
    @given(convolutions())
    def run(drawn):
        on = cramped if drawn["is_cramped"] and builtin_fft == "builtin-cpu" else queue
        with blocks_planned() as axes:
            check_in_blocks(
                on, drawn["choices"], *drawn["arguments"], backend=builtin_fft, **drawn["options"]
            )
        blocked_ranks.add(len(axes))

    run()
    assert blocked_ranks >= {1, 2, 3} if builtin_fft == "builtin-cpu" else any(blocked_ranks)


# The signal's and the kernel's shapes, their type, the mode, the boundary, and each axis's choice of blocks.
SAMPLES = [
    ((2, 151), (1, 6), "f4", "full", "constant", [0]),
    ((37, 60), (4, 3), "f4", "same", "reflect", [0, 0]),
    ((700,), (70,), "c8", "valid", "constant", [-7]),
    ((40, 9), (3, 12), "c8", "same", "wrap", [1, None]),
]


def check_samples(queue, backend):
    for *shapes, dtype, mode, boundary, choices in SAMPLES:
        x, kernel = (normal(shape, dtype, seed) for seed, shape in enumerate(shapes))
        options = {"boundary": boundary, "backend": backend}
        assert check_in_blocks(queue, choices, "prepared", x, kernel, mode, **options)


@pytest.mark.parametrize(("backend", "is_cpu"), [("builtin-portable", False), ("builtin-cpu", True)])
def test_clean_under_oclgrind(backend, is_cpu):
    script = f"""
import sys; sys.path.append({str(ROOT / "tests/api")!r})
import test_overlap_save as tests
tests.check_samples(tests.queue_like(**tests.CRAMPED, is_cpu={is_cpu}, vector_bytes=16), {backend!r})
"""
    run_on_oclgrind(script)


# As SAMPLES. Each block of these, or the whole, fits in a pass along both axes at once.
PLANES = [
    ((37, 60), (4, 3), "f4", "same", "constant", [0, 0]),
    ((2, 40, 33), (2, 3, 5), "c8", "full", "wrap", [0, 0]),
    ((9, 70), (3, 4), "f8", "full", "constant", [None, 0]),
    ((50, 11), (2, 5), "f4", "same", "constant", [0, None]),
    ((3, 12, 9), (1, 3, 4), "c8", "same", "constant", [None, None]),
]


def check_planes(queue):
    for *shapes, dtype, mode, boundary, choices in PLANES:
        x, kernel = (normal(shape, dtype, seed) for seed, shape in enumerate(shapes))
        options = {"boundary": boundary, "backend": "builtin-portable"}
        with launched() as calls:
            check_in_blocks(queue, choices, "prepared", x, kernel, mode, (x.ndim - 2, x.ndim - 1), **options)
        assert calls[-1].source.passes[0].source_plane


def test_two_axes_in_one_pass_under_oclgrind():
    script = f"""
import sys; sys.path.append({str(ROOT / "tests/api")!r})
import test_overlap_save as tests
tests.check_planes(tests.queue_like(is_cpu=False, max_group_size=64))
"""
    run_on_oclgrind(script)


def test_two_axes_in_one_pass_on_a_gpu(queue):
    if queue.device.type & cl.device_type.CPU:
        pytest.skip("the simulator checks these in a fraction of a CPU driver's time to compile them")
    check_planes(queue)


def test_blocks_within_whole_axes(queue):
    """A whole axis works in the scratch of the one before, which must have room for the later blocks."""
    x, kernel = normal((5, 33, 4, 6)), normal((2, 3, 2, 2), seed=1)
    assert check_in_blocks(queue, [None, 0, None, None], "prepared", x, kernel, "same") == {1}


@pytest.mark.parametrize("way", ["fftconvolve", "prepared"])
def test_a_long_signal_goes_in_blocks_with_one_trip(fresh_queue, way):
    x, kernel = normal(3_000_017), normal(129, seed=1)
    with blocks_planned() as axes, launched(fresh_queue) as calls:
        result = convolve(way, x, kernel, queue=fresh_queue)
    assert_convolution(result, x, kernel)
    assert axes == {0}
    assert len(calls) <= 3  # the spectrum, the full blocks and the last one


@pytest.mark.parametrize(("shape", "taps"), [((2500, 2100), (7, 7)), ((3, 700, 900), (1, 9, 5))])
def test_large_images_in_blocks(fresh_queue, shape, taps):
    x, kernel = normal(shape), normal(taps, seed=1)
    with blocks_planned() as axes:
        result = oaconvolve(x, kernel, "same", queue=fresh_queue)
    assert_convolution(result, x, kernel, "same")
    assert len(axes) == 2


def test_explain_names_the_blocks():
    x, kernel = np.broadcast_to(np.float32(1), 1 << 22), normal(33)
    for call in partial(fftconvolve, x, kernel), partial(oaconvolve, kernel, x), partial(Filter(kernel), x):
        assert "blocks of" in clmath.explain(call).call
    assert "blocks" not in clmath.explain(fftconvolve, normal(50), kernel).call


def test_a_filters_spectrum_has_the_size_of_a_block():
    prepared = Filter(normal(33))
    prepared(np.zeros(1 << 22, np.float32))
    assert [spectrum.array.size < 5000 for spectrum in prepared._spectra.values()] == [True]


@pytest.mark.parametrize("boundary", ["constant", "mirror"])
def test_scratch_stays_within_the_limit(boundary):
    queue = queue_like(scratch_limit=1 << 18)
    x, kernel = normal((2, 300, 500)), normal((1, 5, 5), seed=1)
    call = oaconvolve(x, kernel, boundary=boundary, queue=PlanOnly(queue))
    assert call.plan().scratch_bytes < 2 << 18 < x.nbytes / 2


@pytest.mark.parametrize(
    ("mode", "boundary", "dtype"),
    [("full", "wrap", "f4"), ("same", "reflect", "c8"), ("same", "nearest", "f4")],
)
def test_only_the_ends_of_a_long_signal_are_copied(queue, mode, boundary, dtype):
    length = 70_001 if queue.device.type & cl.device_type.CPU else 3_000_001
    x, kernel = normal((2, length), dtype), normal((1, 20), dtype, seed=1)
    check(queue, "prepared", x, kernel, mode, [1], boundary=boundary)
    call = fftconvolve(x, kernel, mode, 1, boundary=boundary, queue=PlanOnly(queue))
    assert call.plan().scratch_bytes < x.nbytes / 4


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize(
    ("shape", "taps", "dtype"), [((3000,), (11,), "f4"), ((3000,), (40,), "c8"), ((300, 310), (3, 4), "f4")]
)
def test_oaconvolve_keeps_a_nan_near(shape, taps, dtype, is_swapped, bad):
    x, kernel, place = normal(shape, dtype), normal(taps, dtype, seed=1), tuple(n // 3 for n in shape)
    expected = scipy.signal.fftconvolve(wide(x), wide(kernel))
    x[place] = bad
    result = oaconvolve(kernel, x) if is_swapped else oaconvolve(x, kernel)
    assert not np.isfinite(result[tuple(slice(p, p + n) for p, n in zip(place, taps, strict=True))]).any()
    reaches = [max(16 * n, 128) for n in taps]
    near = tuple(slice(max(p - r, 0), p + n + r) for p, n, r in zip(place, taps, reaches, strict=True))
    result[near] = expected[near]
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize("boundary", PADDINGS)
@pytest.mark.parametrize(
    ("shape", "taps"), [((30,), (7,)), ((3,), (19,)), ((1, 9), (3, 5)), ((6, 2, 5), (3, 7, 3))]
)
def test_boundaries_are_those_of_ndimage(shape, taps, boundary):
    """Its own "reflect" is wrong from four signal lengths out, so other tests go by numpy.pad."""
    x, kernel = normal(shape, "f4"), normal(taps, "f4", seed=1)
    expected = scipy.ndimage.convolve(x, kernel, mode=boundary)
    np.testing.assert_allclose(fftconvolve(x, kernel, "same", boundary=boundary), expected, atol=2e-5)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("boundary", list(PADDINGS)[1:])
def test_a_boundary_with_a_kernel_longer_than_the_signal(queue, boundary, mode):
    for way, shape in zip(WAYS, [(2, 3), (4, 1), (5, 2), (3, 4)], strict=True):
        check(queue, way, normal(shape, "c8"), normal((6, 19), "c8", seed=1), mode, boundary=boundary)


@pytest.mark.parametrize("boundary", ["constant", "wrap"])
def test_out_is_the_signal(queue, boundary):
    x = normal(5000)
    with blocks_planned() as axes:
        check(queue, "oaconvolve", x, normal(9, seed=1), "same", boundary=boundary, out=x)
    assert axes == {0}


def test_repeated_calls_tell_functions_and_boundaries_apart(fresh_queue):
    x, kernel = normal(2000), normal(9, seed=1)
    x[1000] = np.nan
    twins = Twins(fresh_queue)
    operands = twins(x), twins(kernel)
    fftconvolve(*operands, "same")
    for boundary in [*PADDINGS, *PADDINGS]:
        result = oaconvolve(*operands, "same", boundary=boundary).get()
        expected = scipy.ndimage.convolve(x, kernel, mode=boundary)
        np.testing.assert_allclose(np.delete(result - expected, range(800, 1200)), 0, atol=1e-5)


def test_pickles_keep_the_boundary_and_those_without_one_load():
    x, kernel = normal(50), normal(7, seed=1)
    prepared = pickle.loads(pickle.dumps(Filter(kernel, "same", boundary="mirror")))
    np.testing.assert_allclose(prepared(x), scipy.ndimage.convolve(x, kernel, mode="mirror"), atol=1e-5)
    # As the first release wrote it, but with a list for the kernel.
    older = (
        b"cfunctools\npartial\n(cclmath._convolve\nFilter\np0\ntR(g0\n(t(dVbackend\nNsVmode\nVsame\nsVaxes\nNsNtb"
        b"((I1\nI2\nI4\nltR."
    )
    assert_convolution(pickle.loads(older)(x), x, np.array([1, 2, 4]), "same")


@pytest.mark.parametrize("way", WAYS[:3])
@pytest.mark.parametrize("boundary", ["symm", None, ["wrap"]])
def test_an_unknown_boundary_is_refused(queue, way, boundary):
    twins = Twins(queue)
    with pytest.raises(ValueError, match=r"boundary is .*'reflect'"):
        convolve(way, twins(normal(9)), twins(normal(3)), boundary=boundary, out=twins(normal(11)))
    twins.assert_untouched()


def test_an_even_kernel_lies_as_the_docs_say():
    x, kernel = normal((9, 8)), normal((4, 3), seed=1)
    expected = scipy.ndimage.convolve(x, kernel, mode="reflect", origin=(-1, 0))
    np.testing.assert_allclose(fftconvolve(x, kernel, "same", boundary="reflect"), expected, atol=1e-5)
