"""Runs emulated products on any device. Where it has no tensor cores, plain OpenCL stands in for them."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import jinja2
import numpy as np
import pyopencl as cl
from gemm_queues import shared_queue_like

import clmath
from clmath._backends import base
from clmath._backends.builtin_gemm import BACKENDS
from clmath._kernels import render
from clmath._kernels.gemm import portable
from clmath._kernels.gemm.emulation.sources import SchemeSource
from clmath._kernels.gemm.method import plan
from clmath._kernels.gemm.nvidia.emulation import fastest_or_emulated
from clmath._kernels.profile import why_not_hopper
from clmath._opencl import programs
from clmath._runtime.lifetime import state_of

from fake_devices import H100, as_nvidia
from gemm_samples import emulating
from spy import launched

PROFILE = state_of(clmath.default_queue()).device.profile
ON_HOPPER = not why_not_hopper(PROFILE)
STAND_INS = {
    "gemm/nvidia/integer_instructions.cl.j2": "integer_instructions.cl.j2",
    "gemm/nvidia/wgmma_emulation.cl.j2": "multiply_packed.cl.j2",
}


def stand_in(name):
    return (name in STAND_INS and (Path(__file__).parent / "stand_ins" / STAND_INS[name]).read_text()) or None


TEMPLATES = render._TEMPLATES.overlay(
    loader=jinja2.ChoiceLoader([jinja2.FunctionLoader(stand_in), render._TEMPLATES.loader]), cache_size=50
)


def plain_text_of(source, text_of=programs.text_of):
    if not isinstance(source, SchemeSource):
        return text_of(source)
    with mock.patch.object(render, "_TEMPLATES", TEMPLATES):
        # A CPU's compiler would take minutes over the unrolled loops.
        return render.render(source).replace('_Pragma("unroll")', '_Pragma("unroll 1")')


def plan_with_stand_ins(problem, profile, scratch):
    def choose(product, profile):
        roomy = replace(profile, declarable_local_bytes=H100.declarable_local_bytes)
        return fastest_or_emulated(portable.tilings(product, profile), product, roomy, by_wgmma=True)

    return plan(choose, problem, profile, scratch)


@contextmanager
def stand_ins(*, with_checks=False):
    """Within this, the portable backend emulates. The checks take seconds on a CPU."""
    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(programs, "text_of", plain_text_of))
        patches.enter_context(mock.patch.object(BACKENDS[-1], "plan", plan_with_stand_ins))
        if not with_checks:
            patches.enter_context(mock.patch.object(base, "require_passing"))
        yield


class Emulator:
    """Calls `gemm` so that it emulates whatever the size, and tells what the guard made of the factors."""

    def __init__(self, capability=None, **profile):
        chip = as_nvidia(capability, PROFILE) if capability else PROFILE
        # The plain product behind it gets one small tile, which compiles quickly.
        tiles = tuple(tile for tile in chip.gemm.portable_tiles if tile.item_m == tile.item_n == 2)
        costs = emulating(replace(chip.gemm, portable_tiles=tiles))
        self.queue = shared_queue_like(**vars(chip) | {"gemm": costs} | profile)
        self.backend = "builtin" if ON_HOPPER else "builtin-portable"
        self.calls = []

    def __call__(self, *operands, with_checks=False, **options):
        with ExitStack() if ON_HOPPER else stand_ins(with_checks=with_checks), launched(self.queue) as calls:
            result = clmath.gemm(*operands, **options, queue=self.queue, backend=self.backend)
        self.calls = calls or self.calls  # the spy does not see an exact repeat
        return result

    @property
    def was_turned_away(self):
        """In the last panel."""
        guard = [call for call in self.calls if call.source.kernel_name == "guard"][-1]
        verdict, scratch = np.empty(1, np.int32), state_of(self.queue)._scratch.buffer
        cl.enqueue_copy(self.queue, verdict, scratch, src_offset=guard.arguments["turned_away"].shift)
        return bool(verdict[0])
