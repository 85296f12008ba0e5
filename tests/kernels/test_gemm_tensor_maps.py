"""Products of halves whose operands Hopper's TMA unit moves."""

from dataclasses import replace

import numpy as np
import pytest
from gemm_function_checks import check_post, whole
from gemm_queues import shared_queue_like

import clmath
from clmath._kernels.profile.gemm_costs import WgmmaTile
from clmath._kernels.scratch import Scratch
from clmath._problem.view import OUT, View
from clmath._runtime.lifetime import state_of

from fake_devices import H100
from gemm_samples import dense, offering_only, planned, splitting, tiles_of, with_post
from reference_checks import check_gemm
from spy import launched
from support import normal

PROFILE = state_of(clmath.default_queue()).device.profile
TILES = [x for x in tiles_of("builtin-hopper", "float16", H100) if isinstance(x, WgmmaTile)]
WIDEST = next(tile for tile in TILES if tile.block_n == 256 and not tile.packed)
HALF = np.dtype("f2")
needs_maps = pytest.mark.skipif(
    PROFILE.nvidia_capability != (9, 0) or PROFILE.driver_version < 570, reason="needs Hopper and driver 570"
)
every_tile = pytest.mark.parametrize("tile", TILES, ids=lambda x: f"{x.block_n}-{'packed' * x.packed}")


def mapped(call):
    return [each.operand for each in call.source.tensor_maps]


def queue_for(tile, slices=1, in_kernel=False):
    """So few work-groups take several tiles each."""
    costs = splitting(offering_only(tile, PROFILE.gemm), slices, in_kernel=in_kernel)
    return shared_queue_like(gemm=costs, compute_units=5)


def run(queue, *operands, **options):
    with launched(queue) as calls:
        check_gemm(queue, "builtin-hopper", *operands, **options)
    return [mapped(call) for call in calls if call.source.template == "gemm/nvidia/wgmma.cl.j2"]


CUBE = dense("float16", 512, 512, 512)
ROW = View.dense("c", HALF, (512,)).broadcast_to((512, 512))


@pytest.mark.parametrize(
    ("problem", "operands"),
    [
        (CUBE, ["a", "b", "out"]),
        (replace(CUBE, c=ROW), ["a", "b", "out"]),
        (replace(CUBE, c=ROW.mT), ["a", "b"]),
        (with_post(CUBE, np.tanh), ["a", "b", "out"]),
        (with_post(CUBE, np.add, "float16"), ["a", "b"]),
        (with_post(CUBE, lambda y: y > 0), ["a", "b"]),
        (replace(CUBE, out=View.dense(OUT, HALF, (512, 516)).part(1, 0, 512)), ["a", "b"]),
        (replace(CUBE, a=replace(ROW, operand="a")), ["out"]),
        (replace(CUBE, a=CUBE.a.with_axes([(512, -1024), (512, 2)])), ["out"]),
        (replace(CUBE, a=CUBE.a.with_axes([(512, 1 << 26), (512, 2)])), ["out"]),
        (dense("float16", 256, 512, 512), ["out"]),
        (dense("float16", 512, 528, 528), ["out"]),
        (dense("float16", 512, 520, 528), ["a", "b", "out"]),
    ],
)
def test_which_operands_get_a_map(problem, operands):
    profile = replace(H100, gemm=splitting(offering_only(WIDEST, H100.gemm), 1))
    (call,) = planned("builtin-hopper", problem, profile)
    assert mapped(call) == operands
    assert tuple(each.source for each in call.checks[0].calls(Scratch())) == call.checks[0].sources
    assert not mapped(planned("builtin-hopper", problem, replace(profile, driver_version=565))[0])


def test_a_tail_of_one_row_does_not_lose_its_bias():
    bias = View.dense("c", HALF, (512,)).broadcast_to((1025, 512))
    problem = replace(dense("float16", 1025, 512, 8192), c=bias)
    costs = replace(offering_only(WIDEST, H100.gemm), traffic_per_scratch_byte=1e6)
    body, tail = planned("builtin-hopper", problem, replace(H100, gemm=costs, compute_units=16))
    assert mapped(body) == ["a", "b", "out"] and body.source.has_bias
    assert tail.arguments["out"].shape == (1, 512) and not mapped(tail)


@needs_maps
@every_tile
def test_maps_keep_to_the_views(tile):
    """The batches broadcast, every side ends within a box, and all operands have gaps."""
    queue, operands = queue_for(tile), ["out"] if tile.packed else ["a", "b", "out"]
    for op in "NT":
        a, b = normal((2, 1, 273, 344), HALF, 1)[..., 1:, 8:-8], normal((3, 328, 288), HALF, 2)[..., 8:]
        a, b = (a, b) if op == "N" else (b, a)
        shape = (272, 280) if op == "N" else (280, 272)
        out = normal((2, 3, 290, 296), HALF)[..., 3:, 8:][..., : shape[0], : shape[1]]
        bias = normal(2 * shape[1], HALF, 3)[::2]
        assert run(queue, a, b, bias, out=out, alpha=0.5, beta=-2, trans_a=op, trans_b=op)[0] == operands


@needs_maps
@pytest.mark.parametrize("in_kernel", [False, True])
def test_maps_with_a_split_k(in_kernel):
    a, b = normal((264, 1000), HALF, 1), normal((272, 1000), HALF, 2)
    queue = queue_for(WIDEST, 3, in_kernel)
    for _ in range(2):
        assert run(queue, a, b, trans_b="T")[-1] == ["a", "b", "out"][: 2 + in_kernel]


@needs_maps
def test_no_map_outlives_its_call():
    """Calls of one queue write their maps to the same scratch, and the TMA unit has a cache of them."""
    queue = queue_for(WIDEST)
    for seed in range(12):
        m, n, k = 8 + 16 * np.random.default_rng(seed).integers(16, 35, 3)
        assert run(queue, normal((m, k), HALF, 1), normal((k, n), HALF, 2))[0] == ["a", "b", "out"]


@needs_maps
@pytest.mark.parametrize("tile", TILES[:2], ids=lambda tile: str(tile.block_n))
@pytest.mark.parametrize(
    "function",
    [
        lambda y, scale, shift: np.maximum(y * scale, shift).astype("f2"),
        lambda y, scale, shift: (y * scale + np.floor(y / 3 + 0.1) % 5 - (y + shift) // 4).astype("f2"),
    ],
    ids=["short", "long"],
)
def test_a_function_of_rows_is_stored_by_a_map(tile, function):
    operands = whole((2, 70, 72), HALF, 1), whole((72, 328), HALF, 2), whole((2, 1, 328), HALF, 3)
    captured = whole(328, HALF, 4), whole((2, 1, 656), "f4", 5)[..., ::-2]
    calls = check_post(queue_for(tile), function, operands, captured, backend="builtin-hopper", beta=-2)
    assert [mapped(call) for call in calls] == [["out"]]
