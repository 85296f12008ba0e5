"""The kernels in plain OpenCL touch no memory that is not theirs, and have no data races."""

import pytest

from fake_devices import run_on_oclgrind

SCRIPT = """
import sys
from dataclasses import replace

from clmath._kernels.gemm.sources import Fetch
from clmath._kernels.profile.gemm_costs import PortableTile
from fake_devices import H100, queue_like
from gemm_samples import is_of_tile, offering_only, tiles_of
from reference_checks import check_gemm
from spy import launched
from support import normal

kernel, dtype = sys.argv[1:]
small = {"max_group_size": 64, "local_bytes": 16 << 10} if kernel == "small tiles" else {}
# A simulator is slow, so small products must do for the splits.
COSTS = replace(H100.gemm, cpu_min_slice_k=128, gemv_min_slice_terms=1, min_specialised_bytes=0)


def check(m, n, k, batch=(), costs=COSTS):
    "Each buffer ends with its last element. Gives the sources that ran."
    queue = queue_like(is_cpu=kernel == "cpu", vector_bytes=32, compute_units=2, gemm=costs, **small)
    a, b, c = normal((*batch, m, k), dtype, 1), normal((k, n), dtype, 2), normal((m, n), dtype, 3)
    with launched(queue) as calls:
        check_gemm(queue, "builtin", a, b, c)
        check_gemm(queue, "builtin", a.swapaxes(-1, -2).copy(), b.T.copy(), trans_a="C", trans_b="C")
    return [call.source for call in calls]


def templates(sources):
    return {source.template.removeprefix("gemm/").removesuffix(".cl.j2") for source in sources}


if kernel == "cpu":
    assert templates(check(7, 19, 9, (2,))) == {"cpu/blocked"}
    assert templates(check(3, 17, 270)) == {"cpu/blocked", "gemv"}
    eager = replace(COSTS, cpu_min_specialised_bytes=0, cpu_min_saved_clocks=0)
    few_columns = check(9, 11, 5, costs=eager)[0]
    assert few_columns.packs_a == (dtype == "float16")
    in_place = check(5, 11, 9, costs=eager)[0]
    assert (in_place.packs_a, in_place.packs_b) == (dtype == "float16", False)
    assert templates(check(1, 19, 21)) == {"cpu/gemv"}
elif kernel == "gemv":
    sources = check(1, 35, 70) + check(6, 3, 5, (7,)) + check(3, 1, 1104) + check(2, 9, 72) + check(9, 8, 4)
    assert templates(sources) == {"gemv"} and any(source.stores_vectors for source in sources)
    assert any(x.adds_slices for x in sources) and any(x.b_reads.along > 1 for x in sources)
elif kernel == "whole tiles":  # These read without checks, and here they end where the buffers do.
    tile = PortableTile("f", 4, 4, 8, 8, block_k=8, stages=2, reads_ahead=True, knows_layout=True)
    costs = offering_only(tile, COSTS)
    sources = check(64, 32, 19, costs=costs) + check(32, 64, 20, costs=costs) + check(36, 5, 12, costs=costs)
    assert all(is_of_tile(x, tile) for x in sources)
    assert check(33, 32, 28, costs=offering_only(tile._replace(is_interleaved=True), COSTS))[0].is_interleaved
    assert {x.a_fetch for x in sources} == {x.b_fetch for x in sources} == set(Fetch.__args__)
else:
    for index, tile in enumerate(tiles_of("builtin-portable", dtype, replace(H100, **small))):
        sources = check(21 + index, 35, 18, costs=offering_only(tile, COSTS))
        assert sum(is_of_tile(x, tile) for x in sources) == 2
"""


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [
        ("tiles", "float16"),
        ("whole tiles", "float32"),
        ("small tiles", "complex128"),
        ("gemv", "float16"),
        ("gemv", "complex64"),
        ("cpu", "float16"),
        ("cpu", "complex64"),
    ],
)
def test_clean_under_oclgrind(kernel, dtype):
    run_on_oclgrind(SCRIPT, kernel, dtype)
