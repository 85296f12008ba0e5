"""clmath.apply gives what numpy gives for the same function."""

import operator
import random

import numpy as np
import pyopencl.array
import pytest
from elementwise_checks import IS_NUMPY_2, TYPES, check_apply, queue_for, run_on_twins, usable, whole_numbers
from hypothesis import given, settings
from hypothesis import strategies as st

import clmath

from layouts import outs, views
from reference_checks import Twins, download
from spy import launched
from support import normal, over_loosely_aligned_memory

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex values")

# On small whole numbers these are exact in every type, or wrap, so any difference from numpy is a fault.
EXACT = [
    *((2, each) for each in (operator.add, operator.sub, operator.mul, operator.lt, operator.ne)),
    *((2, each) for each in (operator.xor, operator.rshift, operator.floordiv, operator.mod)),
    *((2, each) for each in (np.maximum, np.logical_and)),
    *((1, each) for each in (operator.neg, operator.invert, np.conjugate, np.real, np.imag)),
    (3, np.where),
    (3, np.clip),
]


def random_function(rng, leaves):
    """Steps that numpy takes for these values, as a function of such values. Each uses the one before."""
    steps, values = [], [*leaves]
    while len(steps) < 8:
        cast = operator.methodcaller("astype", rng.choice(usable(TYPES)))
        count, operation = (1, cast) if rng.random() < 0.15 else rng.choice(EXACT)
        arguments = [len(values) - 1, *(rng.randrange(len(values)) for _ in range(count - 1))]
        if count == 2:
            rng.shuffle(arguments)
        try:
            with np.errstate(all="raise"):
                value = operation(*(values[i] for i in arguments))
        except (TypeError, OverflowError, FloatingPointError):
            continue
        is_wrapped_float = operation is cast and value.dtype.kind == "u" and (values[-1].real < 0).any()
        if usable([value.dtype]) and not is_wrapped_float and (abs(value.astype(complex)) < 100).all():
            steps.append((operation, arguments))
            values.append(value)

    def function(*values):
        for operation, arguments in steps:
            values = *values, operation(*(values[i] for i in arguments))
        return values[-1]

    return function


@pytest.mark.skipif(not IS_NUMPY_2, reason="numpy 1 chooses types by the values of numbers")
@pytest.mark.parametrize("kernels", ["cpu", "gpu"])
@settings(max_examples=6)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_random_functions_of_random_views(kernels, data, seed):
    rng, queue = random.Random(seed), queue_for(kernels)
    shape = tuple(rng.choice([1, 2, 5, 8, 35]) for _ in range(rng.randint(1, 3)))
    shapes = [shape[rng.randrange(len(shape)) :], (*shape[:-1], 1), shape, shape]
    on_device, on_host, y, x = (data.draw(views(each, rng.choice(usable(TYPES)))) for each in shapes)
    for view in on_device, on_host, y, x:
        memory = view if view.base is None else view.base
        memory[...] = np.rint(2 * memory) if memory.dtype.kind in "fc" else memory
    numbers = 3, -2.0, np.int8(2), True
    function = random_function(rng, [*numbers, on_device, on_host, y, x])
    expected = function(*numbers, on_device, on_host, y, x)

    def call(captured, y, x, out):
        return clmath.apply(lambda y, x: function(*numbers, captured, on_host, y, x), y, x, out=out)

    actual = run_on_twins(queue, call, on_device, y, x, out=data.draw(outs(shape, expected.dtype)))
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_out_may_overlap_an_argument_or_a_captured_array(queue):
    x = whole_numbers((30_000,), "f4")
    check_apply(queue, np.subtract, x[1:], x[:-1], out=x[1:])
    check_apply(queue, np.subtract, x[1:], x[:-1], out=x[:-1])
    for part in slice(None), slice(None, None, -1):
        twins = Twins(queue)
        captured, out = twins(x[part]), twins(x)
        clmath.apply(lambda value, captured=captured: value + value - captured, out, out=out)
        np.testing.assert_array_equal(download(out), x + x - x[part])


def test_other_numbers_arrays_and_shapes_compile_nothing(fresh_queue):
    with launched(fresh_queue) as calls:
        for shape, gain in ((20, 32), 2), ((20, 32), 0.0), ((20, 32), -0.0), ((7, 48), -300):
            x, row = whole_numbers(shape, "f4", 1), whole_numbers(shape[1:], "f4", abs(int(gain)))
            on_device = pyopencl.array.to_device(fresh_queue, row)
            actual = clmath.apply(lambda x: on_device * x * gain, x).get()  # noqa: B023
            assert actual.tobytes() == (row * x * gain).tobytes()
    assert len(calls) == 4 and len({call.source for call in calls}) == 1


def test_dtype_converts_the_arguments_first():
    x = np.array([200, 100], "u1")
    np.testing.assert_array_equal(clmath.apply(np.add, x, x, dtype="f4"), np.float32([400, 200]), strict=True)
    with pytest.raises(TypeError, match="cannot hold array 1"):
        clmath.apply(abs, normal(3, "c8"), dtype="f4")


def test_empty_arrays_scalars_and_constant_results():
    assert clmath.apply(np.add, normal((0, 3)), normal(3)).shape == (0, 3)
    assert clmath.apply(np.add, np.float32(2), 3) == 5
    np.testing.assert_array_equal(
        clmath.apply(lambda x: np.int8(7), normal(3)), np.int8([7] * 3), strict=True
    )


def test_complex_numbers_need_only_the_alignment_of_a_part(queue):
    z = whole_numbers((100,), "c8")
    loose = over_loosely_aligned_memory(queue, z)
    np.testing.assert_array_equal(download(clmath.apply(np.square, loose, out=loose)), z * z)


@pytest.mark.parametrize(
    ("function", "arrays", "options", "error", "words"),
    [
        (np.add, [normal(3), normal(4)], {}, ValueError, "do not broadcast"),
        (lambda x: x + normal((2, 3)), [normal(3)], {}, ValueError, "does not broadcast"),
        (lambda x: x * 1j, [normal(3)], {"out": normal(3)}, TypeError, "cannot hold the result"),
        (abs, [normal(3)], {"out": normal(4)}, ValueError, "out has shape"),
        (abs, [], {}, TypeError, "at least one array"),
        ("x + 1", [normal(3)], {}, TypeError, "give a function"),
    ],
)
def test_bad_arguments(function, arrays, options, error, words):
    with pytest.raises(error, match=words):
        clmath.apply(function, *arrays, **options)


def test_a_repeated_call_makes_no_request_and_takes_new_numbers(fresh_queue, monkeypatch):
    host = np.arange(8, dtype="f4")
    x = pyopencl.array.to_device(fresh_queue, host)

    def results(low, high):
        return clmath.apply(lambda v: (v - low) * x + high, x).get(), clmath.copy(x[::-1]).get()

    results(1.0, 2.0)
    for module in "elementwise", "copy":
        monkeypatch.setattr(f"clmath._api.{module}.Request", None)
    np.testing.assert_array_equal(results(3.0, 5.0), ((host - 3) * host + 5, host[::-1]))
