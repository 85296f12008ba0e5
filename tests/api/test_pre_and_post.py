"""Elementwise functions around transforms and products. numpy, running the same functions, is the oracle."""

import numpy as np
import pyopencl as cl
import pytest
import scipy.fft
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from pyopencl.array import to_device

import clmath
from clmath import fft

from layouts import examples_for, outs, views
from reference_checks import Twins, download
from spy import launched
from support import closed_gate, normal, relative_error, wide

# None is the same when it is applied twice. Each takes the value and an array that it captures.
FUNCTIONS = [None, lambda v, w: v * w + 0.5, lambda v, w: abs(v) ** 2 - w.real]


def capturing(function, array):
    return function and (lambda value: function(value, array))


def applied(function, value, array):
    return function(value, array) if function else value


def centred(x, axes, lengths):
    """Padded or cropped so that index n // 2 stays the centre."""
    for axis, length in zip(axes, lengths, strict=True):
        indices = np.arange(length) - length // 2 + x.shape[axis] // 2
        is_inside = (indices >= 0) & (indices < x.shape[axis])
        x = np.moveaxis(np.moveaxis(x, axis, -1).take(indices, -1, mode="clip") * is_inside, -1, axis)
    return x


def assert_matches(result, expected, tolerance=2e-5):
    assert result.dtype == expected.dtype
    assert relative_error(result, wide(expected)) < tolerance


@st.composite
def transforms(draw):
    name = draw(st.sampled_from(["fftn", "ifftn", "rfftn", "irfftn", "centred"]))
    shape = tuple(draw(st.lists(st.integers(2, 9), min_size=2, max_size=2)))
    axes = draw(st.sampled_from([(0,), (1,), (0, 1), (1, 0)]))
    s = draw(st.none() | st.tuples(*[st.integers(2, 10)] * len(axes)))
    x = draw(views(shape, "f4" if name == "rfftn" else "c8"))
    pre, post = draw(st.sampled_from(FUNCTIONS)), draw(st.sampled_from(FUNCTIONS))
    before = draw(views(shape[-1:], "f4"))
    value = applied(pre, x, before)
    if name == "centred":
        value = np.fft.ifftshift(centred(value, axes, s or [shape[axis] for axis in axes]), axes)
        value = np.fft.fftshift(scipy.fft.fftn(value, axes=axes), axes)
    else:
        value = getattr(scipy.fft, name)(value, s, axes)
    after = draw(views(value.shape, "f4"))
    expected = applied(post, value, after)
    return (
        name,
        x,
        s,
        axes,
        (pre, before),
        (post, after),
        draw(outs(expected.shape, expected.dtype)),
        expected,
    )


def test_transforms_match_numpy(queue, dft_backend):
    @settings(max_examples=min(examples_for(dft_backend), 40))
    @given(transforms())
    def run(arguments):
        name, x, s, axes, (pre, before), (post, after), out, expected = arguments
        twins = Twins(queue)
        options = {"centered": True} if name == "centred" else {}
        options |= {"pre": capturing(pre, twins(before)), "post": capturing(post, twins(after))}
        result = getattr(fft, name, fft.fftn)(
            twins(x), s, axes, **options, out=twins(out), backend=dft_backend
        )
        assert_matches(download(result), expected)
        twins.assert_untouched(but=result)

    run()


@pytest.mark.parametrize("length", [37, 20011])
def test_a_function_applies_once_with_bluestein_and_with_mirrored_halves(length):
    x = normal((2, length))
    result = fft.fft(x, pre=lambda v: v + 1, post=lambda z: z + 1j)
    assert_matches(result, scipy.fft.fft(x + 1) + 1j)


def test_cosine_transforms_take_functions():
    x = normal((5, 12))
    assert_matches(fft.dct(x, 3, pre=lambda v: v * x[0], post=np.square), scipy.fft.dct(x * x[0], 3) ** 2)


@pytest.mark.parametrize("captured_by", ["pre", "post"])
@pytest.mark.parametrize("step", [1, -1])
def test_out_may_overlap_a_captured_array(queue, captured_by, step):
    host, weights = normal((6, 8), "c8"), normal((6, 8), "c8", 1)
    for x_is_out in False, True:
        x, out = to_device(queue, host), to_device(queue, host if x_is_out else weights)
        values = out.get()[::step]
        result = fft.fft(out if x_is_out else x, **{captured_by: lambda v: v * out[::step]}, out=out)  # noqa: B023
        expected = scipy.fft.fft(host * values) if captured_by == "pre" else scipy.fft.fft(host) * values
        assert_matches(result.get(), expected)


def test_what_a_function_captures_is_current_and_compiles_nothing(fresh_queue):
    host = normal((4, 16), "c8")
    x, out = to_device(fresh_queue, host), to_device(fresh_queue, host)
    sources = []
    for seed, factor in enumerate([2.0, 3.0, 3.0, 3.0, -1.5]):
        weights = normal(16, seed=seed)
        with launched(fresh_queue) as calls:
            clmath.dft(x, 1, pre=lambda v: v * weights, post=lambda z: factor * z, out=out)  # noqa: B023
        assert_matches(out.get(), factor * scipy.fft.fft(host * weights))
        sources.append([call.source for call in calls])
    assert sources[0] and all(each == sources[0] for each in sources)


def test_a_captured_array_is_waited_for_and_puts_the_result_on_the_device(queue, fresh_queue):
    host, weights = normal(16, "c8"), normal(16, seed=1)
    late, source = cl.array.zeros(fresh_queue, 16, "f4"), to_device(queue, weights)
    # Without the wait, the zeros could be written after the other queue's copy.
    clmath.dft(host, post=lambda z: z * late).finish()
    with closed_gate(queue.context) as gate:
        late.add_event(cl.enqueue_copy(queue, late.data, source.data, wait_for=[gate]))
        result = clmath.dft(host, post=lambda z: z * late)
    assert_matches(result.get(), scipy.fft.fft(host) * weights)


@pytest.mark.parametrize(
    ("name", "given", "dtype"),
    [
        ("fft", "u2", "c8"),
        ("rfft", "f8", "c8"),
        ("fft", "c8", "c16"),
        ("irfft", "c16", "f4"),
        ("dct", "i4", "f4"),
    ],
)
def test_dtype_is_the_type_to_compute_in(name, given, dtype):
    x = normal((3, 20), given)
    result = getattr(fft, name)(x, dtype=dtype)
    assert_matches(result, getattr(scipy.fft, name)(wide(x)).astype(dtype), 10 * np.finfo(dtype).eps)


def test_dtype_for_products():
    halves, integers = np.full((3, 40), 100, "f2"), normal((5, 5), "i2")
    np.testing.assert_array_equal(
        clmath.gemm(halves, halves.T, dtype="f4"), np.full((3, 3), 4e5, "f4"), strict=True
    )
    assert_matches(clmath.gemm(integers, integers, dtype=np.float32), (integers @ integers).astype("f4"))


@pytest.mark.parametrize("sizes", [(5, 7, 3), (8, 8, 20000)], ids=str)
def test_a_product_with_a_bias_and_an_activation(queue, gemm_backend, sizes):
    m, n, k = sizes
    x, w, bias = normal((2, m, k)) / k**0.5, normal((k, n), seed=1), normal(n, seed=2)

    def gelu(y):
        return 0.5 * y * (1 + scipy.special.erf(y * 0.5**0.5))

    backend = "builtin" if gemm_backend == "builtin-mma" else gemm_backend  # which takes no floats
    result = clmath.gemm(x, w, bias, post=gelu, backend=backend)
    assert_matches(result, gelu(wide(x) @ w + bias).astype("f4"))


def test_halves_are_rounded_once_after_the_function():
    a = np.full((3, 40), 100, "f2")
    np.testing.assert_array_equal(
        clmath.gemm(a, a.T, post=lambda y: y / 100), np.full((3, 3), 4e3, "f2"), strict=True
    )


def test_a_products_function_may_capture_out(queue):
    a, old = normal((6, 6)), normal((6, 6), seed=1)
    for transposed in False, True:
        out = to_device(queue, old)
        clmath.gemm(a, out, post=lambda y: y + (out.T if transposed else out), out=out)  # noqa: B023
        assert_matches(out.get(), a @ old + (old.T if transposed else old))


X = normal((4, 6))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: fft.rfft(X, centered=True), ValueError, "complex transforms"),
        (lambda: fft.rfft(X, pre=lambda v: 1j * v), TypeError, "real input"),
        (lambda: fft.rfft(X, post=lambda z: z * X), ValueError, r"post's array 1 has shape \(4, 6\)"),
        (lambda: fft.fft(X[0], pre=lambda v: v * X), ValueError, "does not broadcast"),
        (lambda: fft.fft(X, pre=X), TypeError, "give a function"),
        (lambda: fft.fft(X, post=abs, out=np.empty((4, 6), "i4")), TypeError, "cannot hold"),
        (lambda: fft.fft(X, dtype="f4"), TypeError, "complex64 or complex128"),
        (lambda: clmath.gemm(X, X.T, dtype="i4"), TypeError, "dtype is int32"),
        (lambda: clmath.gemm(X, X.T, alpha=1j, dtype="f4"), TypeError, "alpha"),
        (lambda: clmath.gemm(X + 0j, X.T, dtype="f4"), TypeError, "cannot hold a"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_explain_takes_functions():
    found = clmath.explain(clmath.dft, X, pre=abs, centered=True)
    assert (found.call, found.backend) == (
        "complex dft of 4 x 6 points in complex64",
        clmath.explain(clmath.dft, X).backend,
    )
