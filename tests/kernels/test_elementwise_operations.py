"""Operations and casts give numpy's answers for special values. tests/long has all types on both kernels."""

import operator

import numpy as np
import pyopencl as cl
import pytest
from elementwise_checks import (
    all_pairs,
    check_casts,
    check_special_values,
    differences,
    each_of,
    queue_for,
    special_values,
)

import clmath
from clmath._kernels.render import render

from spy import launched
from support import normal

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex values")


@pytest.mark.parametrize(
    ("dtype", "kernels"),
    [("?", "gpu"), ("i1", "cpu"), ("u8", "gpu"), ("f2", "gpu"), ("f4", "cpu"), ("c8", "cpu"), ("c16", "gpu")],
)
def test_special_values(dtype, kernels):
    check_special_values(dtype, kernels)


@pytest.mark.parametrize(("dtype", "kernels"), [("i8", "gpu"), ("f8", "cpu"), ("c8", "gpu")])
def test_casts(dtype, kernels):
    check_casts(dtype, kernels)


def test_signed_integers_compare_exactly_with_unsigned_ones_and_with_python_integers():
    a, b = all_pairs(special_values(np.dtype("i8")), special_values(np.dtype("u8")))
    functions = {
        "a < b": operator.lt,
        "a == b": operator.eq,
        "b <= a": lambda a, b: b <= a,
        "b > -1": lambda a, b: b > -1,
        "a < 2**63": lambda a, b: a < 2**63,
        "-2**70 >= a": lambda a, b: np.greater_equal(-(2**70), a),
        "a < 300 in int8": lambda a, b: a.astype("i1") < 300,
        "a clip that uint8 cannot pass": lambda a, b: b.astype("u1").clip(-5, 300) == b.astype("u1"),
        "b != -1 in uint8": lambda a, b: b.astype("u1") != -1,
    }
    for name, actual in each_of(functions, a, b, queue=queue_for("cpu")):
        np.testing.assert_array_equal(actual, functions[name](a, b), name)


@pytest.mark.parametrize("kernels", ["cpu", "gpu"])
@np.errstate(all="ignore")
def test_shortcuts_for_real_divisors_and_squared_magnitudes(kernels):
    z, r = all_pairs(special_values(np.dtype("c8")), special_values(np.dtype("f4")))
    functions = {
        "z / r": operator.truediv,
        "power": lambda z, r: abs(z) ** 2,
        "root": lambda z, r: abs(z) ** 0.5,
    }
    queue = cl.CommandQueue(queue_for(kernels).context)  # which has no plans yet
    with launched(queue) as calls:
        for name, actual in each_of(functions, z, r, queue=queue):
            # In double precision, numpy's reciprocal of the divisor stays in range.
            expected = functions[name](z.astype("c16"), r) if name == "z / r" else functions[name](z, r)
            assert not differences(actual, expected.astype(actual.dtype), 4).any(), name
    text = "".join(render(call.source) for call in calls)
    assert "divide_by_real" in text and "power_of_absolute" in text


@np.errstate(all="ignore")
def test_one_kernel_has_the_exact_small_powers():
    z, queue = normal(100, "c8"), queue_for("cpu")
    z[:3] = 0, -4, 1e18 + 1e17j

    def power(exponent):
        return clmath.apply(lambda z: z**exponent, z, queue=queue)

    with launched(queue) as calls:
        np.testing.assert_array_equal(power(2), z.real * z.real - z.imag * z.imag + 2j * z.real * z.imag)
        for exponent in 0, 1, -1, -2, 7, 0.5, 1.7, 0.3 - 1j:
            wrong = differences(power(exponent), z**exponent, 30, zeros_have_signs=False)
            assert not wrong[3:].any() and not wrong[:2].any(), exponent
    assert len({call.source for call in calls}) == 1


def test_halves_are_rounded_after_each_operation_and_products_are_not_fused():
    x = normal(1000, "f2")
    np.testing.assert_array_equal(clmath.apply(lambda x: (x + 100) * x - 100 * x, x), (x + 100) * x - 100 * x)
    y = normal(1000, "f4")
    assert not clmath.apply(lambda a, b: a * a - b * b, y, y.copy()).any()


def test_sines_of_vectors_keep_their_accuracy_near_zeros_and_far_out():
    x = np.concatenate([np.arange(-50_000, 50_000) * (np.pi / 2), np.geomspace(1e-30, 1e30, 10_000)])
    x = np.random.default_rng(0).permutation(x.astype("f4"))
    for name, actual in each_of({"sin": np.sin, "cos": np.cos}, x, queue=queue_for("cpu")):
        np.testing.assert_allclose(actual, getattr(np, name)(x.astype("f8")), rtol=5e-7)


def test_only_the_helpers_in_use_are_rendered_and_none_needs_doubles(fresh_queue):
    with launched(fresh_queue) as calls:
        clmath.apply(lambda z: z / abs(z) * 0.5, normal(100, "c8"), queue=fresh_queue)
    text = render(calls[0].source)
    assert "complex_divide" in text and "real_hypot" in text
    assert not any(word in text for word in ("complex_exp", "real_add", "integer_", "double", "fp64", "fp16"))
