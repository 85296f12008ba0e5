"""clmath.fft is scipy.fft, name by name."""

import inspect
import pickle

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
import scipy.fft

import clmath.fft

from reference_checks import Twins, download
from support import normal, relative_error, wide

FAMILIES = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
TRANSFORMS = [family + suffix for family in FAMILIES for suffix in ("", "2", "n")]
COSINES = [family + suffix for family in ("dct", "idct", "dst", "idst") for suffix in ("", "n")]
HELPERS = ["fftshift", "ifftshift", "fftfreq", "rfftfreq", "next_fast_len"]


def input_for(name, shape):
    return normal(shape, "f4" if name.startswith(("rfft", "ihfft", *COSINES)) else "c8")


@pytest.mark.parametrize("name", TRANSFORMS + COSINES + HELPERS)
def test_signatures_start_as_scipys(name):
    def parameters(module):
        signature = inspect.signature(getattr(module, name))
        return [(p.name, p.default) for p in signature.parameters.values()]

    theirs = parameters(scipy.fft)
    assert parameters(clmath.fft)[: len(theirs)] == theirs


@pytest.mark.parametrize("name", TRANSFORMS + COSINES)
def test_defaults_on_numpy_and_device_arrays(queue, name):
    function, x = getattr(clmath.fft, name), input_for(name, (3, 4, 5))
    result, expected = function(x), getattr(scipy.fft, name)(x)
    assert result.dtype == expected.dtype
    assert relative_error(result, expected) < 1e-6
    np.testing.assert_array_equal(function(cl.array.to_device(queue, x)).get(), result)
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
@pytest.mark.parametrize("name", FAMILIES)
def test_positional_length_axis_and_norm(queue, name, norm):
    x = input_for(name, (5, 3))
    expected = getattr(scipy.fft, name)(wide(x), 7, 0, norm)
    out = cl.array.empty(queue, expected.shape, "c8" if expected.dtype.kind == "c" else "f4")
    assert getattr(clmath.fft, name)(x, 7, 0, norm, True, -1, out=out, backend="builtin") is out
    assert relative_error(out.get(), expected) < 1e-6


@pytest.mark.parametrize("name", ["hfftn", "ihfft2"])
def test_hermitian_transforms_with_a_shape_and_axes(name):
    x = input_for(name, (5, 3, 4))
    expected = getattr(scipy.fft, name)(wide(x), (3, 7), (2, 0), "ortho")
    assert relative_error(getattr(clmath.fft, name)(x, (3, 7), (2, 0), "ortho"), expected) < 1e-6


@pytest.mark.parametrize(
    ("name", "x", "options", "error"),
    [
        ("fft", [1.0, 2.0], {"n": 0}, ValueError),
        ("fft", [1.0, 2.0], {"n": -1}, ValueError),
        ("fft", [1.0, 2.0], {"n": 2.5}, TypeError),
        ("fft", [1.0, 2.0], {"axis": 1}, IndexError),
        ("fft", [1.0, 2.0], {"axis": (0,)}, TypeError),
        ("fft", [1.0, 2.0], {"plan": "mine"}, NotImplementedError),
        ("fftn", [1.0, 2.0], {"plan": "mine"}, NotImplementedError),
        ("fft", [], {}, ValueError),
        ("fft", 1.0, {}, IndexError),
        ("irfft", [1j], {}, ValueError),
        ("hfft", [[1j, 2j]], {"axis": 0}, ValueError),
        ("ihfft", [1j, 2j], {}, TypeError),
        ("fft2", [1.0, 2.0], {}, ValueError),
        ("dct", [1.0, 2.0], {"type": 5}, ValueError),
        ("dstn", [1.0, 2.0], {"type": "2"}, TypeError),
        ("idst", [1.0, 2.0], {"n": -1}, ValueError),
        ("idct", [1.0, 2.0], {"norm": "unitary"}, ValueError),
        ("dst", [1.0, 2.0], {"axis": 1}, IndexError),
        ("fftshift", [1.0, 2.0], {"axes": 1}, IndexError),
    ],
)
def test_errors_are_of_scipys_types(name, x, options, error):
    for module in (scipy.fft, clmath.fft):
        with pytest.raises(error):
            getattr(module, name)(x, **options)


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((9,), None), ((5, 6), None), ((5, 1, 7), (0, 1, -1)), ((5, 6), 0), ((5, 6), ()), ((0, 3), None)],
)
def test_shifts(queue, name, shape, axes):
    function, x = getattr(clmath.fft, name), normal(shape, "i2")[::-1]
    expected = getattr(np.fft, name)(x, axes) if axes != () else x
    np.testing.assert_array_equal(function(x, axes), expected, strict=True)
    on_host = x.copy()
    np.testing.assert_array_equal(function(on_host, axes, out=on_host), expected, strict=True)
    twins = Twins(queue)
    np.testing.assert_array_equal(download(function(twins(x), axes)), expected, strict=True)
    twins.assert_untouched()
    in_place = twins(x)
    assert function(in_place, axes, out=in_place, wait_for=cl.enqueue_marker(queue)) is in_place
    np.testing.assert_array_equal(download(in_place), expected)


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(queue, name):
    function, expected = getattr(clmath.fft, name), getattr(scipy.fft, name)(9, 0.1)
    np.testing.assert_array_equal(function(9, 0.1), expected, strict=True)
    on_device = expected if "cl_khr_fp64" in queue.device.extensions else expected.astype("f4")
    np.testing.assert_array_equal(function(9, 0.1, queue=queue).get(), on_device, strict=True)
    single = function(9, 0.1, out=cl.array.empty(queue, expected.shape, "f4"))
    np.testing.assert_array_equal(single.get(), expected.astype("f4"))


@pytest.mark.parametrize("real", [False, True])
def test_next_fast_len(real):
    for target in [*range(1500), 10**6 + 3, 2**31 + 1, 10**15 + 7]:
        assert clmath.fft.next_fast_len(target, real) == scipy.fft.next_fast_len(target, real)
    with pytest.raises(ValueError, match="target is -1"):
        clmath.fft.next_fast_len(-1, real)
