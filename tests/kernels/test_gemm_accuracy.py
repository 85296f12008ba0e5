"""No path trades accuracy for speed: each is held to plain arithmetic in the same type."""

import functools
from unittest import mock

import numpy as np
import pytest
from gemm_queues import shared_queue_like

import clmath
from clmath._backends import base
from clmath._opencl import programs
from clmath._runtime.lifetime import state_of

from fake_devices import queue_like
from gemm_samples import TYPES, backends_for, is_of_tile, offering_only, tiles_of
from spy import launched
from support import normal, wide

M, N, K = 136, 144, 520
PROFILE = state_of(clmath.default_queue()).device.profile
# Places among Hopper's tiles for a type. The first is one of mma.sync, and the last ones are wgmma's.
HOPPER_TILES = [0, -3, -2, -1] if "builtin-hopper" in backends_for("float32", PROFILE) else []


@pytest.fixture(scope="module", params=["builtin", "builtin-portable", *HOPPER_TILES])
def multiply(request, queue):
    if isinstance(request.param, str):
        return functools.partial(clmath.gemm, queue=queue, backend=request.param)
    queue_with = functools.cache(lambda tile: shared_queue_like(gemm=offering_only(tile, PROFILE.gemm)))
    ran = set()

    def on_one_tile(a, *operands, **options):
        tile = tiles_of("builtin-hopper", a.dtype, PROFILE)[request.param]
        with launched(queue_with(tile)) as calls:
            result = clmath.gemm(a, *operands, **options, queue=queue_with(tile), backend="builtin-hopper")
        # The spy does not see the exact repeat of a call.
        products = [call.source for call in calls if call.source.kernel_name == "multiply_tiles"]
        assert any(is_of_tile(source, tile) for source in products) if calls else tile in ran
        ran.add(tile)
        return result

    return on_one_tile


def plain_product(a, b):
    """One real product after another is added to the sum."""
    summed = np.promote_types(a.dtype, np.float32)
    rows, columns = a.astype(summed)[:, None, :], b.T.astype(summed)
    terms = rows.real * columns
    if a.dtype.kind == "c":
        terms = np.stack([terms, 1j * rows.imag * columns], axis=-1).reshape(*terms.shape[:2], -1)
    return np.cumsum(terms, axis=-1)[..., -1].astype(a.dtype)


def assert_as_good_as_plain(result, a, b, corner=24):
    """In a corner of the result, since the references are slow."""
    result, a, b = result[-corner:, -corner:], a[-corner:], b[:, -corner:]
    longest = np.result_type(a, np.longdouble)
    if np.finfo(longest).eps == np.finfo(a.dtype).eps:
        pytest.skip("needs a long double that is wider than double")
    a_long, b_long = a.astype(longest), b.astype(longest)
    exact, terms = a_long @ b_long, abs(a_long) @ abs(b_long)
    error, plain = (np.mean(abs(x - exact) / terms) for x in (result, plain_product(a, b)))
    assert error <= 1.25 * plain


def positive(x):
    return abs(x.real) + 1j * abs(x.imag) if x.dtype.kind == "c" else abs(x)


def widely_scaled(x):
    span = np.finfo(x.dtype).maxexp // 4
    return x * 2.0 ** np.random.default_rng(x.size).integers(-span, span, x.shape)


# Each turns two normal factors into the data, given the type's limits.
DATA = {
    "normal": lambda a, b, limits: (a, b),
    "positive": lambda a, b, limits: (positive(a), positive(b)),
    "widely scaled": lambda a, b, limits: (widely_scaled(a), widely_scaled(b)),
    "tiny": lambda a, b, limits: (a * (8 * limits.tiny), b * limits.max**0.25),
    "subnormal": lambda a, b, limits: (a * limits.max**0.25, b * (limits.tiny / 16)),
    "tiny result": lambda a, b, limits: (a * limits.tiny**0.5, b * limits.tiny**0.5),
    "huge": lambda a, b, limits: (a / abs(a).max() * (limits.max * 0.999), b / 1024),
    "huge result": lambda a, b, limits: (a * (limits.max**0.5 / 16), b * (limits.max**0.5 / 16)),
}


@pytest.mark.parametrize("dtype", TYPES)
def test_the_error_is_within_that_of_plain_arithmetic(multiply, dtype):
    """All kinds of data are one test, so that one process compiles their kernel."""
    for kind, make in DATA.items():
        factors = make(normal((M, K), dtype, 1), normal((K, N), dtype, 2), np.finfo(dtype))
        a, b = (x.astype(dtype) for x in factors)
        print(kind)  # shown if it fails
        assert_as_good_as_plain(multiply(a, b), a, b)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_very_long_sum_of_positive_terms(multiply, dtype):
    a, b = (abs(normal(shape, dtype, seed)) / 4 for seed, shape in enumerate([(24, 262144), (262144, 24)]))
    assert_as_good_as_plain(multiply(a, b), a, b, corner=6)


@pytest.mark.parametrize("dtype", TYPES)
def test_the_identity_and_small_integers_are_exact(multiply, dtype):
    limits = np.finfo(dtype)
    a = widely_scaled(normal((M, N), dtype)).astype(dtype)
    a[0, :3], a[-1, -1] = (
        (limits.smallest_subnormal, limits.tiny * (1 + limits.eps), 1 - limits.epsneg),
        limits.max,
    )
    np.testing.assert_array_equal(multiply(a, np.eye(N, dtype=dtype)), a)
    np.testing.assert_array_equal(multiply(np.eye(M, dtype=dtype), a), a)

    largest = 2 if dtype == "float16" else 100
    a, b = (np.round(largest * normal(shape, dtype, seed)) for seed, shape in enumerate([(M, K), (K, N)]))
    np.testing.assert_array_equal(multiply(a, b), wide(a) @ wide(b))


@pytest.mark.parametrize("dtype", TYPES)
def test_infinities_and_nans_go_where_they_belong_and_nowhere_else(multiply, dtype):
    a, b, c = normal((M, K), dtype, 1), normal((K, N), dtype, 2), normal((M, N), dtype, 3)
    a[1, 2], a[70, -1], a[135, 9], b[5, 140], b[2, 3] = np.inf, -np.inf, np.nan, np.inf, 0
    with np.errstate(invalid="ignore"):
        expected = (wide(a)[:, None, :] * wide(b).T).sum(axis=-1) + c
    result = multiply(a, b, c, out=c)
    tolerance = np.finfo(dtype).eps * (64 if dtype == "float16" else 2048)
    for part in np.real, np.imag:
        np.testing.assert_allclose(part(result), part(expected), rtol=0, atol=tolerance)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_sum_that_overflows_is_infinite(multiply, dtype):
    a = np.full((M, K), np.finfo(dtype).max ** 0.5 / 2, dtype)
    np.testing.assert_array_equal(multiply(a, -a.T), -np.inf)


@pytest.mark.parametrize("sizes", [(M, N, K), (40, 40, 30000)], ids=str)
def test_results_repeat_bit_for_bit(multiply, sizes):
    m, n, k = sizes
    a, b = normal((m, k), seed=1), normal((k, n), seed=2)
    first = multiply(a, b)
    multiply(b.T * np.nan, a.T)  # leaves other bits in the working space
    assert all(multiply(a, b).tobytes() == first.tobytes() for _ in range(3))


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_tiny_entries_among_huge_ones_keep_every_bit(multiply, dtype):
    a = normal((M, N), dtype) * np.float32(2.0**120)
    a[::7, 1::5] = normal((20, 29), dtype, 1) * np.float32(2.0**-124)
    np.testing.assert_array_equal(multiply(a, np.eye(N, dtype=dtype)), a)
    np.testing.assert_array_equal(multiply(np.eye(M, dtype=dtype), a), a)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("place", HOPPER_TILES[-2:])
def test_hopper_takes_the_top_of_the_range_without_its_fallback(dtype, place):
    queue = queue_like(gemm=offering_only(tiles_of("builtin-hopper", dtype, PROFILE)[place], PROFILE.gemm))
    text_of, marker = programs.text_of, "if (any_non_finite_in_warp(sums + i))"
    texts = []

    def without_fallback(source):
        texts.append(text_of(source))
        return texts[-1].replace(marker, "if (0)")

    with mock.patch.object(programs, "text_of", without_fallback), mock.patch.object(base, "require_passing"):
        for of_a, of_b in (124, -10), (-124, 124), (58, 58), (0, 118), (120, -140):
            a, b = (normal(shape, dtype, seed) for seed, shape in enumerate([(M, K), (K, N)]))
            a, b = (a * 2.0**of_a).astype(dtype), (b * 2.0**of_b).astype(dtype)
            assert_as_good_as_plain(clmath.gemm(a, b, queue=queue, backend="builtin-hopper"), a, b)
    assert any(marker in text for text in texts)
