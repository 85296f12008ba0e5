"""The CPU's special forms: factors read in place, overlapping vectors, and kernels for one layout."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from elementwise_checks import own_profile
from gemm_queues import shared_queue_like

import clmath
from clmath._problem.view import View

from fake_devices import SERVER
from gemm_samples import dense, planned
from reference_checks import check_gemm
from spy import launched
from support import normal

pytestmark = pytest.mark.skipif(not own_profile().is_cpu, reason="needs a CPU")
GEMV = "gemm/cpu/gemv.cl.j2"


@functools.cache
def eager():
    """It gives even small products their special kernels."""
    costs = replace(SERVER.gemm, cpu_min_specialised_bytes=0, cpu_min_saved_clocks=0)
    return shared_queue_like(vector_bytes=32, compute_units=3, gemm=costs)


def source_of(*operands, **options):
    """Checks a product, and gives the source of its first launch."""
    with launched(eager()) as calls:
        check_gemm(eager(), "builtin-cpu", *operands, **options)
    return calls[0].source


def sources_with_each_addend(a, b):
    """Without c, short rows spill into the next. With c as `out`, no vector may be stored twice."""
    c = normal((a @ b).shape, np.result_type(a, b), 2)
    return [source_of(a, b), source_of(a, b, c), source_of(a, b, c, out=c)]


@pytest.mark.parametrize(("dtype", "n", "vectors"), [("f4", 20, 3), ("c8", 3, 1)])
def test_a_is_read_in_place_where_columns_are_few(dtype, n, vectors):
    a, b = normal((2, 53, 1100), dtype)[:, ::-1], normal((1100, n), dtype, 1)
    for source in *sources_with_each_addend(a, b), source_of(b, a[0], trans_a="T", trans_b="T"):
        assert (source.packs_a, source.nr_vectors) == (False, vectors)


@pytest.mark.parametrize("types", [("f4", "f4"), ("c8", "f2")], ids=str)
def test_b_is_read_in_place_where_rows_are_few(types):
    a, b = normal((3, 70), types[0]), normal((70, 1203), types[1], 1)[:, 1:]
    assert not any(source.packs_b for source in sources_with_each_addend(a, b))


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_transposed_factors_are_packed_in_squares_that_overlap(queue, dtype):
    a, b = normal((37, 29), dtype), normal((43, 37), dtype, 1)
    with launched(queue) as calls:
        check_gemm(queue, "builtin-cpu", a, b, trans_a="C", trans_b="C")
    assert calls[0].source.packs_a and calls[0].source.packs_b


@pytest.mark.parametrize(("m", "n", "k"), [(7, 5, 6), (3, 1, 3)])
def test_a_stack_of_small_matrices_has_its_layout_compiled_in(m, n, k):
    a, b = normal((300, m, k + 1), "f4")[..., 1:], normal((300, k, n), "f4", 1)
    for source in sources_with_each_addend(a, b):
        assert (source.fixed.row.length * source.fixed.column.length, source.fixed.k.length) == (m * n, k)


@pytest.mark.parametrize("types", [("f4", "f4"), ("c8", "f4"), ("f4", "c8")], ids=str)
def test_gemv_takes_a_strided_vector_and_ragged_lines(types):
    vector, matrix = normal(2 * 43, types[0])[::-2], normal((43, 109), types[1], 1)
    for each in matrix, np.asfortranarray(matrix):
        assert {source.template for source in sources_with_each_addend(vector[None], each)} == {GEMV}


def test_an_infinity_where_vectors_overlap_counts_once():
    matrix, vector = np.ones((9, 11), "f4"), np.ones(11, "f4")
    matrix[2, 5] = np.inf
    with launched(eager()) as calls:
        np.testing.assert_array_equal(clmath.gemm(matrix, vector, queue=eager()), matrix @ vector)
        vector[6] = np.inf
        np.testing.assert_array_equal(clmath.gemm(matrix, vector, queue=eager()), matrix @ vector)
    assert {(call.source.template, call.source.width) for call in calls} == {(GEMV, 8)}


@pytest.mark.parametrize(("vector_bytes", "registers"), [(32, 16), (64, 32)])
def test_every_micro_kernel_fits_the_registers(vector_bytes, registers):
    profile = replace(SERVER, vector_bytes=vector_bytes)
    problems = [dense(t, m, n, 400) for t in ("f4", "c8") for m, n in [(3, 4000), (3000, 32), (3000, 64)]]
    sources = [planned("builtin-cpu", problem, profile)[0].source for problem in problems]
    assert max(x.nr_vectors for x in sources) > 2
    assert all((x.mr * x.a_parts + 1) * x.nr_vectors < registers for x in sources)


def test_small_and_large_products_share_the_general_kernel():
    shapes = (3, 50, 40), (50, 3, 40), (4, 4, 4, (100,)), (1000, 1100, 1200), (4096, 4096, 4096)
    sources = {planned("builtin-cpu", dense("f4", *shape), SERVER)[0].source for shape in shapes}
    assert len(sources) == 1


@pytest.mark.parametrize(("dtype", "m", "n", "k"), [("f4", 1520, 8, 3), ("c8", 7904, 56, 3)])
def test_short_sums_with_a_bias_get_whole_tiles_that_are_stored_from_registers(dtype, m, n, k):
    plain = dense(dtype, m, n, k)
    biased = replace(plain, c=View.dense("c", plain.dtype, (n,)).broadcast_to((m, n)))
    (call,) = planned("builtin-cpu", biased, SERVER)
    assert n % call.source.nr == 0
