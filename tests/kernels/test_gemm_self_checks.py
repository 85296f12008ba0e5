"""A fast kernel proves itself before its first use, and gives way if it cannot."""

from dataclasses import replace

import pyopencl as cl
import pytest
from pyopencl.array import to_device

import clmath
from clmath._kernels.scratch import Scratch
from clmath._opencl import programs
from clmath._runtime.lifetime import state_of
from clmath.errors import FallbackWarning

from fake_devices import H100, SERVER, queue_like
from gemm_samples import CHOOSERS, TYPES, backends_for, dense, offering_only, planned, splitting, tiles_of
from reference_checks import assert_gemm
from spy import launched
from support import closed_gate, normal

PROFILE = state_of(clmath.default_queue()).device.profile
ON_HOPPER = "builtin-hopper" in backends_for("float32", PROFILE)


@pytest.mark.parametrize("backend", CHOOSERS)
@pytest.mark.parametrize("dtype", TYPES)
def test_each_fast_kernel_has_a_check_that_compiles_nothing_else(backend, dtype):
    profile = SERVER if backend == "builtin-cpu" else H100
    shapes = [
        (1, 999, 999),
        (999, 1, 999),
        (300, 333, 2100),
        (64, 64, 1 << 18),
        (4096,) * 3,
        (1281, 1279, 1283),
    ]
    problems = [dense(dtype, *shape, trans=trans) for shape in shapes for trans in ("NN", "TT")]
    for problem in [*problems, dense(dtype, 40, 40, 40, (2,) * 5)]:
        for call in planned(backend, problem, profile):
            assert bool(call.checks) == call.source.template.startswith(
                ("gemm/nvidia", "gemm/emulation", "gemm/cpu")
            )
            for check in call.checks:
                assert tuple(each.source for each in check.calls(Scratch())) == check.sources
                assert call.source in check.sources


@pytest.mark.parametrize("dtype", TYPES)
def test_the_check_of_an_in_kernel_reduction_has_one_too(dtype):
    for tile in tiles_of("builtin-hopper", dtype, H100):
        profile = replace(H100, gemm=splitting(offering_only(tile, H100.gemm), 4, in_kernel=True))
        call = planned("builtin-hopper", dense(dtype, 512, 512, 512), profile)[-1]
        checking = call.checks[0].calls(Scratch())[-1]
        assert call.arguments["arrivals"] and checking.arguments["arrivals"]
        assert checking.groups > 1 and checking.arguments["product"]["slice"]["length"] > 1


def test_products_that_share_a_kernel_share_its_check():
    checks = {planned("builtin-cpu", dense("float32", n, n, n), SERVER)[0].checks for n in (40, 41, 900)}
    assert len(checks) == 1


def assert_gives_way(monkeypatch, queue, right, wrong, reason):
    def damaged(source, text_of=programs.text_of):
        is_fast = source.template.startswith(("gemm/nvidia", "gemm/cpu"))
        return text_of(source).replace(right, wrong) if is_fast else text_of(source)

    monkeypatch.setattr(programs, "text_of", damaged)
    a = normal((200, 200))
    with pytest.warns(FallbackWarning, match=reason), launched(queue) as calls:
        assert_gemm(clmath.gemm(a, a, queue=queue), a, a)
    assert calls[0].source.template == "gemm/portable.cl.j2"
    with pytest.raises(clmath.Error, match=reason):
        clmath.gemm(a, a, queue=queue, backend="builtin-hopper" if ON_HOPPER else "builtin-cpu")


@pytest.mark.parametrize(("damage", "reason"), [(" - 1", "wrong answer"), (" no such code", "did not build")])
def test_a_fast_path_that_fails_gives_way(monkeypatch, damage, reason):
    line = "tile.k_length = p->k.length"
    assert_gives_way(monkeypatch, queue_like(is_cpu=not ON_HOPPER), line, line + damage, reason)


def test_a_wrong_in_kernel_reduction_gives_way(monkeypatch):
    if not ON_HOPPER:
        pytest.skip("needs a Hopper GPU")
    queue = queue_like(gemm=splitting(PROFILE.gemm, 4, in_kernel=True))
    assert_gives_way(monkeypatch, queue, "sums[i] += partial[", "sums[i] = partial[", "wrong answer")


def test_the_first_check_does_not_wait_for_the_users_queue():
    queue = queue_like()
    host = normal((40, 40))
    a = to_device(queue, host)
    with closed_gate(queue.context) as gate:
        cl.enqueue_barrier(queue, wait_for=[gate])
        result = clmath.gemm(a, a)
    assert_gemm(result.get(), host, host)
