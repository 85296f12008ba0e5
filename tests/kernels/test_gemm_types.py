"""Integers, booleans and operands of mixed types, which the kernels convert as they load and store."""

import functools
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from elementwise_checks import own_profile, run_on_twins, skip_without_doubles
from gemm_function_checks import whole
from gemm_queues import shared_queue_like
from pyopencl.array import to_device

import clmath
from clmath._kernels.gemm.portable import PortableTiling
from clmath._kernels.profile.gemm_costs import PortableTile

from gemm_samples import offering_only, splitting
from spy import launched

COSTS = own_profile().gemm
SMALL_TILES = replace(COSTS, portable_tiles=tuple(PortableTile(x, 2, 2, 8, 8, 8, k_unroll=1) for x in "fdFD"))
SIZES = {"tiles": (37, 43, 29), "vector": (1, 43, 48)}


@functools.cache
def gpu():
    return shared_queue_like(is_cpu=False, gemm=splitting(SMALL_TILES, 1))


def any_bits(shape, dtype, seed=0):
    """Integers from the whole range, so that every sum wraps. Booleans are mostly false."""
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "b":
        return random.random(shape) < 0.15
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def check(expected, *operands, queue=None, backend=None, out=None, **options):
    """Gives the templates that ran."""
    queue = queue or clmath.default_queue()
    with launched(queue) as calls:
        call = functools.partial(clmath.gemm, backend=backend, **options)
        np.testing.assert_array_equal(run_on_twins(queue, call, *operands, out=out), expected, strict=True)
    return [call.source.template for call in calls]


def check_in_one_launch(place, *arguments, **options):
    on = {"queue": gpu(), "backend": "builtin-portable"} if place == "portable" else {}
    (template,) = check(*arguments, **on, **options)
    assert template.startswith("gemm/")


@pytest.mark.parametrize(
    ("place", "kernel", "dtype"),
    [
        ("own", "tiles", "i1"),
        ("own", "vector", "u8"),
        ("portable", "tiles", "i8"),
        ("portable", "vector", "u2"),
    ],
)
def test_integers_wrap_as_in_numpy(place, kernel, dtype):
    m, n, k = SIZES[kernel]
    a, b, c = any_bits((2, m, k), dtype), any_bits((2, k, n), dtype, 1), any_bits(n, dtype, 2)
    alpha = int(np.iinfo(dtype).max) - 2
    check_in_one_launch(place, a @ b, a, b)
    check_in_one_launch(place, alpha * (a @ b) - c, a, b, c, alpha=np.dtype(dtype).type(alpha), beta=-1)


@pytest.mark.parametrize("place", ["own", "portable"])
def test_booleans_are_true_where_any_term_is(place):
    a, b, c = any_bits((37, 29), bool), any_bits((29, 43), bool, 1), any_bits((37, 43), bool, 2)
    loose = (a.view("u1") * np.uint8(128)).view(bool)  # numpy takes any byte but zero as true
    check_in_one_launch(place, a @ b + c, loose, b, c)
    ones = np.ones((37, 256), bool)
    assert clmath.gemm(ones, ones.T, queue=gpu() if place == "portable" else None).view("u1").max() == 1


@pytest.mark.parametrize(
    ("place", "kernel", "types"),
    [
        ("own", "tiles", ("c8", "f2", "?", "c16")),
        ("own", "vector", ("f8", "f4", "i2", "f2")),
        ("own", "vector", ("f2", "f2", "f4", "c8")),
        ("portable", "tiles", ("f2", "c8", "f4", "c16")),
        ("portable", "vector", ("f4", "i1", "f2", "f2")),
    ],
    ids=str,
)
def test_no_operand_is_converted_in_a_pass_of_its_own(place, kernel, types):
    skip_without_doubles(*types)
    m, n, k = SIZES[kernel]
    a, b, c, out = map(whole, [(m, k), (k, n), (m, n), (m, n)], types, range(4))
    expected = (a.astype(np.result_type(a, b, c)) @ b + c).astype(out.dtype)
    check_in_one_launch(place, expected, a, b, c, out=out)


@pytest.mark.parametrize(("dtype", "out_type"), [("i1", "f4"), ("f2", "f4"), ("?", "i4")])
def test_a_result_passes_through_its_own_type_into_a_wider_out(dtype, out_type):
    """Also where k is split, and a second launch stores it."""
    a, b = (whole(shape, "i1", seed).astype(dtype) for seed, shape in enumerate([(1, 9000), (9000, 43)]))
    a = a * a.dtype.type(13)
    sums = a.astype(np.int64) @ b.astype(np.int64)
    expected = sums.astype(dtype).astype(out_type)
    assert (expected != sums).any()
    splits = shared_queue_like(gemm=replace(COSTS, longest_running_sum=4096, cpu_min_slice_k=256))
    assert check(expected, a, b, out=np.zeros_like(expected), queue=splits)[1:] == ["gemm/gemv.cl.j2"]
    if dtype == "f2":
        a, b = 33 * a[:, :8], b[:8]
        check_in_one_launch("own", (a @ b).astype(out_type), a, b, out=np.zeros_like(expected))


@pytest.mark.parametrize("dtype", ["i1", "?"])
def test_a_function_sees_the_wrapped_result(dtype):
    a, b = any_bits((3, 29), dtype), any_bits((29, 43), dtype, 1)
    check_in_one_launch("portable", (a @ b) * np.float32(0.5), a, b, post=lambda y: y * np.float32(0.5))


def test_the_type_follows_dtype_alpha_and_beta_as_in_numpy(queue):
    def result_type(a_type, b_type, c_type=None, **options):
        operands = [np.zeros((2, 0), a_type), np.zeros((0, 2), b_type)]
        operands += [np.zeros((0, 2, 2), c_type)] if c_type else [np.zeros((0, 1, 1), bool)]
        return clmath.gemm(*(to_device(queue, x) for x in operands), **options).dtype

    skip_without_doubles("f8")
    # Each call finds those before it in the cache.
    assert [result_type("i1", "i1", alpha=x) for x in (1, 300, 1.0, 1j)] == ["i1", "i1", "f8", "c16"]
    assert [result_type("?", "?", beta=x) for x in (1, 0, 2, True, 0.5)] == ["?", "?", "i8", "?", "f8"]
    assert [result_type("i1", x) for x in ("u1", "u8", "?")] == ["i2", "f8", "i1"]
    assert result_type("i1", "i1", "i4") == result_type("i1", "?", dtype="i4", alpha=2) == "i4"
    with pytest.raises(TypeError, match=r"dtype is int32, which cannot hold alpha of 0\.5"):
        result_type("i1", "i1", dtype="i4", alpha=0.5)


def test_a_kernel_that_converts_nothing_gets_copies():
    a, b = whole((37, 29), "f2"), np.broadcast_to(whole(43, "i1", 1), (29, 43))
    with mock.patch.object(PortableTiling, "converts", return_value=False):
        templates = check(a.astype("f4") @ b, a, b, dtype="f4", queue=gpu(), backend="builtin-portable")
    assert [name.partition("/")[0] for name in templates] == ["elementwise", "elementwise", "gemm"]


def test_integers_without_terms_give_beta_times_c():
    c = any_bits((3, 4), "u1")
    check(-c, np.zeros((3, 0), "u1"), np.zeros((0, 4), "u1"), c, beta=-1)


def test_panels_along_k_keep_their_total_unconverted():
    costs = replace(splitting(offering_only(SMALL_TILES.portable_tiles[0], COSTS), 1), longest_running_sum=16)
    queue = shared_queue_like(is_cpu=False, gemm=costs, scratch_limit=1 << 17)
    a, b = whole((20, 3000), "f2") * np.float16(13), whole((3000, 20), "f2", 1)
    expected = (a.astype("f4") @ b).astype("f2").astype("f4")
    templates = check(expected, a, b, out=np.zeros_like(expected), queue=queue, backend="builtin-portable")
    assert templates.count("gemm/portable.cl.j2") > 1
