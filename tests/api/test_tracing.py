"""What an elementwise function may do, which types it gets, and what is refused."""

import functools
import math
import operator
from itertools import product
from unittest import mock

import numpy as np
import pyopencl.array
import pytest
import scipy.special
from elementwise_checks import IS_NUMPY_2, TYPES, UFUNCS

import clmath
from clmath._kernels.render import render
from clmath._problem.functions.expression import typed
from clmath._problem.functions.trace import MAX_ARRAYS, MAX_NUMBERS, MAX_STEPS, traced

from spy import launched
from support import normal

X = normal(5)
needs_numpy_2 = pytest.mark.skipif(not IS_NUMPY_2, reason="numpy 1 chooses types by the values of numbers")


def outcome(compute):
    try:
        with np.errstate(all="ignore"):
            return compute().dtype
    except (TypeError, OverflowError, ValueError) as error:
        return next(kind for kind in (TypeError, OverflowError, ValueError) if isinstance(error, kind))


def assert_typed_as_in_numpy(function, *dtypes):
    ours = outcome(lambda: typed(traced("f", function, len(dtypes)).trace, dtypes))
    assert str(ours) == str(outcome(lambda: function(*(np.ones(2, dtype) for dtype in dtypes)))), dtypes


@pytest.mark.parametrize("name", [name for name in UFUNCS if hasattr(np, name)])
def test_ufuncs_have_numpys_types(name):
    for dtypes in product(TYPES, repeat=UFUNCS[name].nin):
        assert_typed_as_in_numpy(UFUNCS[name], *dtypes)


@needs_numpy_2
@pytest.mark.parametrize("number", [True, 3, -3, 300, 2**62, 0.5, 1j, np.float32(2), np.array(2, "i2")])
def test_numbers_have_numpys_types(number):
    functions = {
        "add": lambda x: number + x,
        "divide": lambda x: x / number,
        "power": lambda x: x**number,
        "equal": lambda x: x == number,
        "and": lambda x: x & number,
        "where": lambda x: np.where(x, x, number),
        "clip": lambda x: np.clip(x, number, number),
        "in place": lambda x: operator.imul(x, number),
    }
    for name, dtype in product(functions, TYPES):
        # numpy's where lets a Python integer wrap, which clmath refuses as all ufuncs do.
        if (
            name != "where"
            or outcome(functools.partial(np.add, np.ones(1, dtype), number)) is not OverflowError
        ):
            assert_typed_as_in_numpy(functions[name], dtype)


@pytest.mark.parametrize(
    "function", [np.angle, np.real, np.imag, lambda x: x.conj(), lambda x: x**2, lambda x: x.clip(0)]
)
def test_other_functions_have_numpys_types(function):
    for dtype in TYPES[1:]:
        assert_typed_as_in_numpy(function, dtype)


@pytest.mark.parametrize(
    "name", ["sub", "mul", "truediv", "floordiv", "pow", "and_", "xor", "lshift", "lt", "ge"]
)
def test_arrays_on_the_left_defer_to_the_value(queue, name):
    on_host, operation = np.arange(5), getattr(operator, name)
    for array in on_host, pyopencl.array.to_device(queue, on_host):
        trace, captured, _ = traced("f", functools.partial(operation, array))
        ufunc, *steps = trace.steps[trace.result]
        assert len(captured) == 1 and captured[0] is array
        assert ufunc(*((3, 6)[step] for step in steps)) == operation(6, 3)


def test_updates_in_place_and_the_other_functions():
    def function(z):
        before, same, part = z.copy(), z, z.imag
        z *= 2
        z += before.conj()
        return np.angle(same, deg=True).clip(-90, 100) + before.real + part

    z = normal(50, "c8")
    np.testing.assert_allclose(clmath.apply(function, z), function(z.copy()), atol=1e-4)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x if x > 0 else 0, "use np.where"),
        (lambda x: max(x, 0), "np.maximum"),
        (lambda x: x[0], "index its value"),
        (lambda x: [*x], "loop over"),
        (lambda x: x.sum(), r"use \.sum"),
        (lambda x: x.shape, r"use \.shape"),
        (np.mean, "use np.mean"),
        (np.add.reduce, "combines elements"),
        (lambda x: x @ x, "use matmul"),
        (lambda x: np.where(x > 0), "two values"),
        (math.sqrt, "numpy's ufuncs"),
        (np.asarray, "numpy's ufuncs"),
        (scipy.special.gamma, "use gamma"),
        (lambda x: scipy.special.erf(x * 1j), "only for real numbers"),
        (lambda x: np.add(x, 1, out=X), "write to an array"),
        (lambda x: np.add(x, 1, where=True), "give a ufunc options"),
        (lambda x: x & x, "numpy does not have for float32"),
        (lambda x: operator.iadd(x, 1j), "in place"),
        (lambda x: operator.imul(x.real, 2), "build a new value"),
        (lambda x: setattr(x, "imag", 0), "build a new value"),
        (lambda x: x.astype(str), "clmath takes float16"),
        (lambda x: x + "1", "clmath takes float16"),
        (lambda x: None, "returned nothing"),
        (lambda x: (x, x), "returned a tuple"),
    ],
)
def test_what_cannot_be_traced_says_what_to_write(function, words):
    with pytest.raises(TypeError, match=words):
        clmath.apply(function, X)


def test_a_value_serves_only_its_own_call():
    kept = []
    traced("f", lambda x: kept.append(x) or x)
    for use in lambda: kept[0] + 1, lambda: clmath.apply(lambda x: x + kept[0], X):
        with pytest.raises(TypeError, match="another call"):
            use()


@pytest.mark.parametrize(
    ("step", "limit", "what"),
    [
        (np.sin, MAX_STEPS, "operations"),
        (lambda x: x + 1, MAX_NUMBERS, "numbers"),
        (lambda x: x + X.copy(), MAX_ARRAYS, "arrays"),
    ],
)
def test_an_endless_function_is_refused_at_its_limit(step, limit, what):
    def endless(x):
        while True:
            x = step(x)

    with pytest.raises(ValueError, match=f"more than {limit} {what}"):
        clmath.apply(endless, X)


def test_no_text_or_number_of_the_users_reaches_the_kernel(fresh_queue):
    class Secret(float):
        def __repr__(self):
            return "secret"

    def secret_function(secret_value):
        return secret_value * np.float32(Secret(98765))

    with launched(fresh_queue) as calls:
        np.testing.assert_array_equal(clmath.apply(secret_function, X, queue=fresh_queue), X * 98765)
    text = render(calls[0].source) + repr(calls[0].source)
    assert "secret" not in text.lower() and "98765" not in text


def test_a_repeated_call_gives_each_function_its_own_numbers_without_a_request(queue):
    host = normal(16, "c8")
    x = pyopencl.array.to_device(queue, host)

    def filtered(first, middle, last):
        return clmath.fft.fourier_filter(
            x, lambda z: z * middle, pre=lambda v: v + first, post=lambda v: v - last
        )

    filtered(1.5, 2.5, 3.5)
    with mock.patch("clmath._api.functions.dispatch", side_effect=AssertionError):
        np.testing.assert_allclose(filtered(2.0, 3.0, 5.0).get(), (host + 2) * 3 - 5, atol=1e-5)
