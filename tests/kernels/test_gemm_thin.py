"""Products that memory bounds: GEMV's forms for vectors and short sums, and the tensor cores' thin tiles."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from elementwise_checks import own_profile
from gemm_function_checks import check_post, whole
from gemm_queues import shared_queue_like

from clmath._kernels.gemm.gemv_source import Reads
from clmath._kernels.gemm.product import has_aligned_lines
from clmath._kernels.profile import why_not_hopper
from clmath._kernels.scratch import Scratch

from fake_devices import H100
from gemm_samples import dense, is_of_tile, offering_only, planned, splitting
from reference_checks import check_gemm
from spy import launched
from support import normal

COSTS = replace(H100.gemm, min_specialised_bytes=0)
THIN_TILES = [tile for tile in H100.gemm.mma_tiles if tile.is_thin]
MIXES = [("f4", "f2"), ("f2", "i1"), ("?", "f2"), ("f4", "f8"), ("u1", "c16"), ("c8", "f2")]
on_hopper = pytest.mark.skipif(bool(why_not_hopper(own_profile())), reason="needs a Hopper GPU")


@functools.cache
def gpu():
    return shared_queue_like(is_cpu=False, gemm=COSTS, compute_units=4, resident_items=2048)


def source_of(queue, backend, *operands, **options):
    """Checks a product, and gives the source of its first launch."""
    with launched(queue) as calls:
        check_gemm(queue, backend, *operands, **options)
    return calls[0].source


def mixed(a_type, b_type, m, n, k):
    problem = dense(np.result_type(a_type, b_type), m, n, k)
    return replace(problem, a=dense(a_type, m, n, k).a, b=dense(b_type, m, n, k).b)


@pytest.mark.parametrize(("dtype", "n", "columns"), [("f4", 20, 4), ("f2", 72, 8)])
def test_short_sums_go_in_vectors_from_b_to_out(dtype, n, columns):
    for m in 2, 9, 20:
        a, b, c = normal((7, m, 8), dtype), normal((7, 8, n), dtype, 1), normal((7, m, n), dtype, 2)
        for addend, out in [(c, c), (c[0, 0], None)][: 2 if dtype == "f4" else 1]:
            source = source_of(gpu(), "builtin-portable", a, b, addend, beta=-2, out=out)
            assert source.stores_vectors and source.b_reads == Reads(columns, across=columns)


def test_lines_that_no_vector_holds_are_dealt_to_the_tiles():
    for m, n in (2, 13), (15, 14), (131, 67):
        a, b, weights = whole((3, m, 5), "f4"), whole((3, 5, n), "f4", 1), whole((3, m, n), "f4", 2)
        (call,) = check_post(gpu(), lambda y, weights: y * weights, [a, b], [weights])
        assert call.source.a_reads.deals_lines and call.source.b_reads.deals_lines


def test_a_vector_reads_across_the_rows_of_a_matrix_in_vectors():
    source = source_of(gpu(), "builtin-portable", normal(1001, "f4"), normal((1001, 72), "f4", 1))
    assert source.b_reads == Reads(4, across=4) and source.group_size > H100.gemm.gemv_group_size


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_hopper_gives_each_kind_of_product_its_kernel(dtype):
    def source(*sizes):
        return planned("builtin-hopper", dense(dtype, *sizes), H100)[0].source

    assert not source(5000, 6000, 1).has_lanes and not source(8, 8, 8, (10**5,)).has_lanes
    assert source(1, 5000, 6000).b_reads.across > 1
    assert source(300000, 40, 200).used_n == 40
    assert (source(24, 24, 32, (20000,)).used_n, source(24, 24, 32, (20000,)).warps) == (24, 1)


def test_a_small_factor_that_all_tiles_read_goes_through_the_first_level_cache():
    def through_l1(*sizes):
        return planned("builtin-hopper", dense("float16", *sizes), H100)[0].source.through_l1

    assert (through_l1(300000, 40, 64), through_l1(40, 300000, 64)) == ("b", "a")
    assert through_l1(64, 64, 64, (4000,)) == through_l1(64, 64, 64) == ""


def test_only_a_large_product_has_its_factor_converted_first():
    def templates(*sizes):
        return [call.source.template for call in planned("builtin-hopper", mixed("f4", "f2", *sizes), H100)]

    assert templates(16, 8192, 4096) == ["gemm/nvidia/mma.cl.j2"]
    assert templates(4096, 4096, 4096)[0].startswith("elementwise/")


@pytest.mark.parametrize("types", [("f4", "f4"), *MIXES], ids=str)
def test_the_sample_of_a_check_suits_its_kernel(types):
    """A copy that is not aligned would end the context, and columns that are left out would be wrong."""
    for sizes in (16, 8192, 4096), (300000, 48, 208), (48, 300000, 208):
        for call in planned("builtin-hopper", mixed(*types, *sizes), H100):
            if call.source.template.endswith("mma.cl.j2") and not hasattr(call.source, "packed"):
                (check,), source = call.checks, call.source
                sample = check.sample
                assert [each.source for each in check.calls(Scratch())] == [source]
                assert has_aligned_lines(sample.a, 16) and has_aligned_lines(sample.b, 16)
                assert source.used_m == source.warp_m or sample.m <= source.used_m
                assert source.used_n == source.warp_n or sample.n <= source.used_n


@on_hopper
@pytest.mark.parametrize("tile", THIN_TILES, ids=lambda tile: "{}-{}x{}".format(*tile))
def test_a_thin_tile_leaves_out_only_padding(tile):
    queue = shared_queue_like(gemm=splitting(offering_only(tile, COSTS), 1))
    for short in 8, 13:
        m = tile.warp_m - 16 - short + 8 if tile.warp_m == tile.block_m else 300
        n = tile.warp_n - short if tile.warp_n == tile.block_n else 264
        a, b = normal((2, m, 72), tile.dtype), normal((2, 72, n), tile.dtype, 1)
        source = source_of(queue, "builtin-hopper", a, b, b[0, 0])
        assert is_of_tile(source, tile) and source.used_m * source.used_n < tile.warp_m * tile.warp_n


@on_hopper
@pytest.mark.parametrize(("a_type", "b_type"), MIXES)
def test_tensor_cores_convert_their_factors(a_type, b_type):
    queue = shared_queue_like(gemm=replace(own_profile().gemm, wgmma_tiles=()))
    for m, n, k, op in (48, 80, 112, "N"), (48, 48, 48, "T"), (45, 77, 101, "N"):
        a, b = normal((m, k), a_type), normal((k, n), b_type, 1)
        source = source_of(queue, "builtin-hopper", a, b, trans_a=op, trans_b=op)
        assert (source.template, source.a_type, source.b_type) == ("gemm/nvidia/mma.cl.j2", a_type, b_type)
