"""Emulated products: what the guard lets through is as right as plain arithmetic, and the rest falls back."""

import random
from dataclasses import replace
from math import prod
from operator import mul

import numpy as np
import pytest
from gemm_emulation import ON_HOPPER, Emulator

from clmath._kernels.gemm.emulation.schemes import scheme_of

from fake_devices import H100, as_nvidia
from gemm_samples import dense, planned
from reference_checks import assert_gemm
from support import normal, wide

TYPES = ["float32", "float64", "complex64", "complex128"]
M, N, K = (300, 270, 4100) if ON_HOPPER else (18, 20, 4100)
# Hopper also stands in for a GeForce. A CPU is spared complex128, which adds only its moduli to the others.
CHIPS = [(dtype, None) for dtype in TYPES[:3]]
CHIPS += [("complex128", None), ("float64", (8, 6)), ("complex128", (8, 6))] if ON_HOPPER else []


@pytest.fixture(scope="module", params=CHIPS, ids=str)
def emulator(request):
    dtype, capability = request.param
    emulator = Emulator(capability)
    emulator.dtype = np.dtype(dtype)
    return emulator


def factors(dtype, m=M, n=N, k=K):
    return normal((m, k), dtype, 1), normal((k, n), dtype, 2)


def in_parts(function, x):
    return function(x.real) + 1j * function(x.imag) if x.dtype.kind == "c" else function(x)


def errors(result, a, b, corner=18):
    """The worst of the result and of plain arithmetic, in roundings of |a| @ |b|. The references are slow."""
    result, a, b = result[-corner:, -corner:], a[-corner:], b[:, -corner:]
    longest, limits = np.result_type(a, np.longdouble), np.finfo(a.dtype)
    if np.finfo(longest).eps == limits.eps:
        pytest.skip("needs a long double that is wider than double")
    terms = a.astype(longest)[:, None, :] * np.ascontiguousarray(b.T, longest)
    exact = terms.sum(axis=-1)  # pairwise
    rounding = abs(terms).sum(axis=-1) * limits.eps / 2 + limits.smallest_subnormal
    plain = np.cumsum(terms.astype(a.dtype), axis=-1)[..., -1]
    return tuple(float(np.max(abs(x - exact) / rounding)) for x in (result, plain))


def powers(length, most, seed=0):
    return 2.0 ** np.random.default_rng(seed).integers(-most, most + 1, length)


def kept(x, share):
    return x * (np.random.default_rng(x.size).random(x.shape) < share)


def band(x, width):
    rows, columns = np.indices(x.shape)
    return x * (abs(rows / x.shape[0] - columns / x.shape[1]) < width)


def gaussian_kernel(x, width):
    rows, columns = np.indices(x.shape)
    return np.exp(-(((rows / x.shape[0] - columns / x.shape[1]) / width) ** 2))


def rectified(x):
    return in_parts(lambda part: np.maximum(part, 0), x)


def with_lines(x, where, values):
    x = x.copy()
    x[where] = values
    return x


# Each turns two normal factors into the data, given the type's limits.
ORDINARY = {
    "normal": lambda a, b, limits: (a, b),
    "positive": lambda a, b, limits: (in_parts(abs, a), in_parts(abs, b)),
    "one rectified": lambda a, b, limits: (rectified(a), b),
    "both rectified": lambda a, b, limits: (rectified(a), rectified(b)),
    "constant": lambda a, b, limits: (0 * a + 1 / 3, 0 * b + 0.7),
    "scaled lines": lambda a, b, limits: (a * powers((M, 1), 50), b * powers(N, 50, 1)),
    "lines of zeros": lambda a, b, limits: (with_lines(a, -2, 0), with_lines(b, np.s_[:, -3], 0)),
    "cancellation": lambda a, b, limits: (
        np.tile(a[:, : K // 2], 2),
        np.vstack([b[: K // 2], -b[: K // 2] * (1 + 4 * limits.eps)]),
    ),
    "some subnormals": lambda a, b, limits: (a * (8 * limits.tiny), b * limits.max**0.25),
    "subnormal result": lambda a, b, limits: (a * limits.tiny**0.5, b * (limits.tiny**0.5 / 4096)),
    "huge": lambda a, b, limits: (a / abs(a).max() * (limits.max * 0.999), b / 1024),
    "huge times tiny": lambda a, b, limits: (a * (limits.max / 16), b * (limits.tiny * 16)),
    "huge result": lambda a, b, limits: (a * (limits.max**0.5 / 32), b * (limits.max**0.5 / 32)),
}
AWKWARD = {
    "scaled k": lambda a, b, limits: (a * powers(K, 30), b / powers((K, 1), 30)),
    "triangular": lambda a, b, limits: (np.triu(a, K - M), b),
    "banded": lambda a, b, limits: (band(a, 0.01), band(b, 0.01)),
    "sparse": lambda a, b, limits: (kept(a, 0.01), kept(b, 0.01)),
    "Gaussian kernels": lambda a, b, limits: (gaussian_kernel(a, 0.05), gaussian_kernel(b, 0.05)),
    "heavy tails": lambda a, b, limits: (a / a[::-1, ::-1], b / b[::-1, ::-1]),
    "a huge column meets zeros": lambda a, b, limits: (
        with_lines(a, np.s_[:, 7], 2.0**40),
        with_lines(b, 7, 0),
    ),
    "one odd row": lambda a, b, limits: (with_lines(a, (-1, 7), 2.0**40), with_lines(b, (7, -1), 0)),
    "one term dominates": lambda a, b, limits: (
        with_lines(a, np.s_[:, -1], 300 * a[:, 0]),
        with_lines(b, -1, 300 * b[0]),
    ),
    "all subnormal": lambda a, b, limits: (a * limits.max**0.25, b * (limits.tiny / 16)),
    "the least subnormals": lambda a, b, limits: (a * limits.max**0.5, 0 * b + limits.smallest_subnormal),
}


def make(recipe, dtype):
    return [x.astype(dtype) for x in recipe(*factors(dtype), np.finfo(dtype))]


def test_ordinary_data_is_emulated_within_the_bound(emulator):
    for kind, recipe in ORDINARY.items():
        a, b = make(recipe, emulator.dtype)
        error, plain = errors(emulator(a, b), a, b)
        print(kind, error, plain)  # shown if it fails
        assert not emulator.was_turned_away, kind
        assert error <= (max(8, 2 * plain) if emulator.dtype == "float32" else 2), kind


def test_awkward_data_is_turned_away(emulator):
    for kind, recipe in AWKWARD.items():
        a, b = make(recipe, emulator.dtype)
        error, plain = errors(emulator(a, b), a, b)
        print(kind, error, plain)
        assert emulator.was_turned_away, kind
        # The reference rounds each complex term into its sum once, and the kernels twice.
        assert error <= max(8, (4 if a.dtype.kind == "c" else 2) * plain), kind


def test_the_worst_data_that_the_guard_allows_is_within_the_bound(emulator):
    """Each row has one large entry, which meets a zero and sets the row's scale. All others lie just off the
    middle of two steps, so that their errors add up, while their signs keep plain arithmetic's sums small."""
    dtype, scheme = emulator.dtype, scheme_of(emulator.dtype)
    signs = np.resize([1, -1], K)
    b = np.ones((K, N), dtype)
    b[0] = 0
    large = 0.75 * scheme.norm_limit
    verdicts = []
    for size in scheme.step / np.finfo(dtype).eps * 2.0 ** np.arange(-7, 24, 0.5):
        small = signs * np.round(size / scheme.step) * scheme.step + 0.49 * scheme.step
        a = np.tile(small, (M, 1)).astype(dtype)
        a[:, 0] = large
        error, plain = errors(emulator(a, b), a, b, corner=2)
        print(size, emulator.was_turned_away, error, plain)
        verdicts.append(emulator.was_turned_away)
        assert error <= max(7, 2 * plain)
        if verdicts[-2:] == [False, False]:
            break
    assert verdicts[0] and not verdicts[-1]


def test_floats_whose_halves_all_err_one_way_are_within_the_bound():
    """Both the low halves and the product that is left out are as wrong as they can be."""
    emulator = Emulator()
    for too_small, too_large in (4093, 4099), (4089, 4103), (4095, 4097):
        x, y = (np.float32(1 + bits * 2.0**-23) for bits in (too_small, too_large))
        a, b = np.tile(np.resize([x, -y], K), (M, 1)), np.full((K, N), x)
        for other in b, np.tile(np.resize([x, y], K), (N, 1)).T:
            error, plain = errors(emulator(a, other), a, other, corner=2)
            print(error, plain)
            assert not emulator.was_turned_away and error <= max(8, 2 * plain)


def test_permutations_and_integers_are_exact(emulator):
    dtype, rng = emulator.dtype, np.random.default_rng(0)
    # The entries are all about as large, so that each is in its line's mask.
    a = (1 + normal((M, 260), dtype) / 100).astype(dtype)
    order = rng.permutation(260)
    np.testing.assert_array_equal(emulator(a, np.eye(260, dtype=dtype)[:, order]), a[:, order])

    largest = {"f": (9000, 2), "F": (100, 100), "d": (2**22, 2**22), "D": (2**22, 2**22)}[dtype.char]
    a, b = (in_parts(np.round, x * most / 4) for x, most in zip(factors(dtype, k=700), largest, strict=True))
    # All but one term of a result cancel.
    a[-1, :350], b[:350, -1], a[-1, 0], a[-1, 350] = a[-1, 350:], -b[350:, -1], 1, 0
    np.testing.assert_array_equal(emulator(a, b), wide(a) @ wide(b))
    assert not emulator.was_turned_away


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_infinities_and_nans_give_numpys_answer(emulator, value):
    a, b = factors(emulator.dtype, k=600)
    for other in b, 0 * b:
        a[-1, -1] = value
        with np.errstate(invalid="ignore"):
            expected = (wide(a)[-4:, None, :] * wide(other).T).sum(axis=-1)
        for part in np.real, np.imag:
            np.testing.assert_allclose(part(emulator(a, other)[-4:]), part(expected), rtol=0, atol=1e-3)
        assert emulator.was_turned_away


def test_a_sum_that_overflows_is_infinite(emulator):
    a = np.full((M, 600), np.finfo(emulator.dtype).max ** 0.5 / 2, emulator.dtype)
    np.testing.assert_array_equal(emulator(a, -a.T), -np.inf)
    assert not emulator.was_turned_away


def test_layouts_batches_and_the_epilogue(emulator):
    dtype, (m, n, k) = emulator.dtype, (261, 259, 901) if ON_HOPPER else (33, 67, 901)
    a, b, c = normal((2, k, m), dtype, 1), normal((n, k), dtype, 2), normal((2, m, n), dtype, 3)
    expected = 0.5 * wide(a).conj().swapaxes(1, 2) @ wide(b).T - 2 * c
    result = emulator(a, b, c, alpha=0.5, beta=-2, trans_a="C", trans_b="T")
    np.testing.assert_allclose(result, expected, rtol=0, atol=400 * np.finfo(dtype).eps)
    assert not emulator.was_turned_away
    result = emulator(a[0].T, b, trans_b="C")
    assert_gemm(result, a[0].T, b.conj().T)
    assert not emulator.was_turned_away


@pytest.mark.parametrize("dtype", TYPES if ON_HOPPER else ["float64"])
def test_a_function_applies_on_both_ways(dtype):
    emulator, (a, b), bias = Emulator(is_cpu=False), factors(dtype, k=900), normal((N,), dtype, 3)
    for is_awkward in False, True:
        a[0, 0] *= 1e9 if is_awkward else 1
        result = emulator(a, b, post=lambda y: abs(y + bias))
        np.testing.assert_allclose(result[1:], abs(wide(a) @ b + bias)[1:], atol=400 * np.finfo(dtype).eps)
        assert emulator.was_turned_away == is_awkward
        assert any(
            getattr(call.source, "post", None) and not call.source.is_fallback for call in emulator.calls
        )


def test_a_long_k_is_cut_into_panels(emulator):
    longest = scheme_of(emulator.dtype).longest_k
    a, b = (in_parts(abs, x) for x in factors(emulator.dtype, 17, 17, longest + 300))
    error, plain = errors(emulator(a, b), a, b, corner=3)
    assert error <= max(8, plain) and not emulator.was_turned_away
    assert [call.source.kernel_name for call in emulator.calls].count("guard") > 1


def test_the_checks_pass_but_not_if_the_guard_lets_all_through():
    a, b = factors("float32", k=600)
    assert_gemm(Emulator()(a, b, with_checks=True), a, b)
    *_, guard = (x for x in planned("builtin-hopper", dense("float32", *[4096] * 3), H100) if x.checks[1:])
    exact, refusal = guard.checks
    memory = refusal.memory()
    product = memory["a"].reshape(exact.sample.m, -1) @ memory["b"].reshape(-1, exact.sample.n)
    assert refusal.is_right(memory["out"]) and not refusal.is_right(product.ravel())


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_the_tables_join_the_largest_results(dtype):
    scheme, rng = scheme_of(np.dtype(dtype)), random.Random(0)
    assert scheme.longest_k * 255**2 < 2**31

    def weighted(residues, table):
        rows = (b"".join(word.to_bytes(4, "little") for word in words) for words in table)
        return sum(256**place * sum(map(mul, residues, row)) for place, row in enumerate(rows))

    most, whole = int(scheme.norm_limit**2), prod(scheme.moduli)
    for _ in range(300):
        parts = [rng.choice([-1, 1]) * (most - rng.randrange(most // 1000)) for _ in range(scheme.parts)]
        residues = [
            (parts[0] + sign * root * parts[-1]) % modulus
            for modulus, places in zip(scheme.moduli, scheme.place_values, strict=True)
            for root in [places[1][0] & 0xFF if scheme.parts == 2 else 0]
            for sign in (1, -1)[: scheme.parts]
        ]
        for part, weights, fractions in zip(parts, scheme.weight_bytes, scheme.fraction_bytes, strict=True):
            multiple = (weighted(residues, fractions) + 0x8000) >> 16
            assert (weighted(residues, weights) - multiple * whole - part) % 2 ** (
                32 * scheme.result_words
            ) == 0


def is_emulated(backend, problem, profile):
    return any(call.source.kernel_name == "guard" for call in planned(backend, problem, profile))


@pytest.mark.parametrize("dtype", TYPES)
def test_only_large_products_are_emulated(dtype):
    profile = replace(H100, scratch_limit=10 << 30)
    for sizes in (4096, 4096, 4096), (8191, 6001, 5003):
        assert is_emulated("builtin-hopper", dense(dtype, *sizes), profile)
    for sizes in (512, 512, 512), (8192, 8192, 64), (32, 8192, 8192), (1, 8192, 8192):
        assert not is_emulated("builtin-hopper", dense(dtype, *sizes), profile)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_chips_with_slow_doubles_emulate_them(dtype):
    problem = dense(dtype, 1024, 1024, 1024)
    assert is_emulated("builtin-mma", problem, replace(as_nvidia((8, 6)), compute_units=28))
    assert not is_emulated("builtin-mma", dense(dtype, 8192, 8192, 128), as_nvidia((8, 6)))
    assert not is_emulated("builtin-mma", dense(dtype, 8192, 8192, 8192), as_nvidia((8, 0)))
