"""What plans and their sources promise on any device, the one at hand or not."""

import re
from dataclasses import replace

import numpy as np
import pytest

from clmath._kernels.gemm import portable
from clmath._kernels.gemm.gemv_source import Reads
from clmath._kernels.gemm.method import plan
from clmath._kernels.gemm.nvidia import hopper
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.tiling import best_by
from clmath._kernels.profile.vendors import ARCHITECTURES, with_architecture
from clmath._kernels.render import render
from clmath._kernels.scratch import Scratch
from clmath._opencl.build import SM_90A_MARK
from clmath._opencl.parameters import in_order, parameters_of
from clmath._problem.view import SCRATCH, View

from fake_devices import H100, SERVER, as_nvidia
from gemm_samples import CHOOSERS, TYPES, dense, is_of_tile, offering_only, planned, samples, tiles_of

A100 = replace(H100, nvidia_capability=(8, 0))
SAMPLES = samples(H100) | samples(SERVER)
EMULATION = [f"emulation/{name}" for name in ("measure", "scale", "guard", "narrow", "join")]
every_planner = pytest.mark.parametrize(
    ("backend", "profile", "dtype"),
    [
        pytest.param(backend, SERVER if backend == "builtin-cpu" else H100, dtype, id=f"{backend}-{dtype}")
        for backend in CHOOSERS
        for dtype in (["float16"] if backend == "builtin-mma" else TYPES)
    ],
)


@every_planner
def test_the_working_space_stays_under_its_limit(backend, profile, dtype):
    shapes = [
        (32769,) * 3,
        (4096, 4096, 262145),
        (64, 64, 1 << 27),
        (999, 999, 3000001),
        (1 << 24, 300, 300),
        (1, 1 << 20, 1 << 20),
        (600, 600, 600, (4000,)),
    ]
    for shape in shapes:
        scratch = Scratch()
        calls = plan(CHOOSERS[backend], dense(dtype, *shape), profile, scratch)
        assert scratch.peak_bytes <= profile.scratch_limit
        views = [x for call in calls for x in call.arguments.values() if isinstance(x, View)]
        assert all(view.shift < scratch.peak_bytes for view in views if view.operand == SCRATCH)


@every_planner
def test_many_shapes_share_few_kernels_whose_parameters_match(backend, profile, dtype):
    shapes = np.exp(np.random.default_rng(0).uniform(0, 9, (200, 3))).astype(int).tolist()
    calls = {
        call.source: call for shape in shapes for call in planned(backend, dense(dtype, *shape), profile)
    }
    assert len(calls) <= (25 if profile.is_cpu else 40)
    for source, call in calls.items():
        parameters = parameters_of(render(source), source.kernel_name)
        assert len(in_order(call.arguments, parameters)) >= len(call.arguments)


@pytest.mark.parametrize(
    ("profile", "families"),
    [
        (
            H100,
            {
                "gemv",
                "portable",
                "nvidia/mma",
                "nvidia/wgmma",
                "nvidia/pack",
                "nvidia/wgmma_emulation",
                *EMULATION,
            },
        ),
        (as_nvidia((8, 6)), {"gemv", "portable", "nvidia/mma", "nvidia/mma_emulation", *EMULATION}),
        (A100, {"gemv", "portable", "nvidia/mma"}),
        (replace(H100, nvidia_capability=None), {"gemv", "portable"}),
        (SERVER, {"gemv", "portable", "cpu/blocked", "cpu/gemv"}),
    ],
    ids=["H100", "GeForce", "A100", "other GPU", "CPU"],
)
def test_the_samples_cover_every_family(profile, families):
    assert {call.source.template for call in samples(profile).values()} == {
        f"gemm/{x}.cl.j2" for x in families
    }


def test_only_the_wgmma_kernels_have_the_mark_of_sm_90a():
    for name, call in SAMPLES.items():
        assert (SM_90A_MARK in render(call.source)) == name.startswith("nvidia-wgmma"), name


def test_the_wgmma_fence_ties_the_accumulators_as_the_wait_does():
    text = render(SAMPLES["nvidia-wgmma-float32-128x128-packed"].source)
    fence, wait = (
        re.search(rf'wgmma\.{name}[^"]*"\s*:([^:]*):', text)[1] for name in ("fence", "wait_group")
    )
    assert "ACCUMULATORS" in fence and fence == wait


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_lines_that_end_within_a_vector_are_not_read_in_vectors(dtype):
    """Such a read of the last line would leave the buffer, although every line starts on a boundary."""
    whole = dense(dtype, 256, 256, 256, trans="NT")
    ragged = replace(whole, a=whole.a.part(1, 0, 255), b=whole.b.part(0, 0, 255))

    def reads_vectors(problem, tile):
        if tile is None:
            problem = replace(problem, a=problem.a.part(0, 0, 1), out=problem.out.part(0, 0, 1))
        costs = H100.gemm if tile is None else offering_only(tile, H100.gemm)
        source = planned("builtin-hopper", problem, replace(H100, gemm=costs))[0].source
        if "gemv" in source.template:
            return source.step_k > 1
        return getattr(source, "copy_bytes", 0) == 16

    # The other ways of wgmma read floats one by one, or test each vector against the line's end.
    tiles = [x for x in tiles_of("builtin-hopper", dtype, H100) if not getattr(x, "packed", False)]
    for tile in [None, *(x for x in tiles if dtype == "float16" or not hasattr(x, "packed"))]:
        assert reads_vectors(whole, tile) and not reads_vectors(ragged, tile)


def test_the_portable_kernel_reads_vectors_only_within_lines():
    whole = dense("float64", 4096, 4096, 4096, trans="NT")
    ragged = replace(whole, a=whole.a.part(1, 0, 4095), b=whole.b.part(0, 0, 4095))
    sources = [planned("builtin-portable", problem, H100)[0].source for problem in (whole, ragged)]
    assert [(x.a_fetch, x.b_fetch) for x in sources] == [("k-vectors",) * 2, ("strided",) * 2]


@pytest.mark.parametrize(
    ("sample", "change", "message"),
    [
        ("nvidia-wgmma-float32-128x128-packed", {"block_k": 64}, "block K of 32"),
        ("nvidia-wgmma-float32-128x128-packed", {"block_n": 256}, "square tile"),
        ("nvidia-wgmma-float32-128x128-packed", {"a_along_k": False}, "lie along k"),
        ("nvidia-wgmma-float32-128x128-packed", {"stages": 1}, "a stage to fill"),
        ("nvidia-wgmma-complex64-64x64-packed", {"block_m": 128}, "real lines of a"),
        ("nvidia-wgmma-float16-128x128-in-place", {"block_k": 32}, "block K of 64"),
        ("nvidia-wgmma-float16-128x128-in-place", {"block_n": 512}, "block N of"),
        ("nvidia-wgmma-float16-128x128-in-place", {"copy_bytes": 2, "through_l1": "ab"}, "whole vectors"),
        ("nvidia-pack-float32-128x128-packed", {"block_m": 32}, "a chunk of each block"),
        (
            "nvidia-pack-float32-128x128-packed",
            dict.fromkeys(["factor_type", "result_type"], np.dtype("d")),
            "or c",
        ),
        ("nvidia-mma-float16-aligned", {"block_m": 96}, "powers of two"),
        ("nvidia-mma-float16-aligned", {"warp_n": 8}, "in fragments"),
        ("nvidia-mma-float16-aligned", {"block_k": 8}, "two steps"),
        ("nvidia-mma-float16-aligned", {"copy_bytes": 8}, "one element or"),
        ("nvidia-mma-float16-aligned", {"copy_bytes": 2}, "bypass the cache"),
        ("nvidia-mma-float16-unaligned-transposed", {"block_k": 256}, "whole lines"),
        ("portable-float32-tiles", {"group_m": 1}, "pair up"),
        ("portable-float32-tiles", {"item_m": 1, "block_k": 4}, "to copy"),
        ("portable-float16-tiles", {"a_fetch": "k-vectors"}, "one by one"),
        ("portable-float32-tiles", {"stages": 3}, "one stage or two"),
        ("portable-float64-tiles", {"stages": 1}, "to interleave"),
        ("portable-float32-tiles", {"item_m": 6}, "whole vectors"),
        ("portable-float32-tiles", {"b_type": np.dtype("F")}, "complex sums"),
        ("gemv-float32-thin", {"group_size": 96}, "power of two"),
        ("gemv-float32-thin", {"b_reads": Reads(8, across=8)}, "an element or a vector"),
        ("gemv-float32-thin", {"adds_slices": True}, "one result"),
        ("cpu-blocked-float32-blocks", {"mr": 5}, "multiple of MR"),
        ("cpu-blocked-float32-blocks", {"kc": 100}, "whole vectors"),
        ("cpu-gemv-float32-vector", {"vector_bytes": 128}, "2, 4, 8 or 16"),
    ],
)
def test_a_source_refuses_what_its_template_cannot_do(sample, change, message):
    with pytest.raises(ValueError, match=f"needs .*{message}.*which does not hold"):
        replace(SAMPLES[sample].source, **change)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("group_size", "local_kib"), [(1024, 48), (256, 32), (64, 16)])
def test_the_tuner_is_offered_every_architectures_tiles_and_only_such_as_fit(dtype, group_size, local_kib):
    device = replace(H100, max_group_size=group_size, local_bytes=local_kib << 10)
    candidates = portable.candidate_tiles(device, dtype)
    assert len(set(candidates)) == len(candidates) <= 24
    for name in ARCHITECTURES:
        tiles = portable.tiles_of(with_architecture(device, name), dtype)
        assert tiles and {tile._replace(slowdown=1) for tile in tiles} <= set(candidates)
    for tile in candidates:
        only = replace(device, gemm=offering_only(tile, device.gemm))
        call = planned("builtin-portable", dense(dtype, 999, 999, 999), only)[0]
        assert is_of_tile(call.source, tile)
        assert call.group_size <= group_size and call.source.local_bytes <= device.local_bytes


@pytest.mark.parametrize("tilings_of", [hopper.tilings, portable.tilings])
@pytest.mark.parametrize("dtype", TYPES)
def test_only_tilings_that_cannot_win_go_without_an_estimate(tilings_of, dtype):
    spared = 0
    for sizes in np.geomspace(8, 6000, 90)[np.random.default_rng(0).permutation(90)].reshape(-1, 3):
        product = Product.of(dense(dtype, *(8 * int(size) for size in sizes)))
        clocks = {x: x.best_estimate(product, H100).clocks for x in tilings_of(product, H100)}
        assert all(x.least_clocks(product, H100) < estimate for x, estimate in clocks.items())
        unasked = dict(clocks)
        assert best_by(unasked.pop, list(clocks), product, H100) == min(clocks.items(), key=lambda x: x[1])
        spared += len(unasked)
    assert spared > 10
