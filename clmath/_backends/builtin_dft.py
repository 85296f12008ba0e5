"""The built-in FFT as backends, fastest first."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clmath._backends.base import BuiltinBackend
from clmath._kernels.call import KernelCall, Scratch, Traits
from clmath._kernels.fft import tiled, vector
from clmath._kernels.fft.passes import Pass
from clmath._kernels.fft.planner import Limits, Planner
from clmath._problem.dft import DftProblem

# Hopper reports 48 KiB, but an array declared in the kernel may take this much. If a driver
# does not allow it, the build fails and the portable backend takes over.
_HOPPER_LOCAL_BYTES = 224 << 10


def _planner(
    limits: Callable[[Traits, np.dtype], Limits], call: Callable[[Pass, Traits], KernelCall]
) -> Callable[[DftProblem, Traits, Scratch], list[KernelCall]]:
    def plan(problem: DftProblem, traits: Traits, scratch: Scratch) -> list[KernelCall]:
        return [call(one, traits) for one in Planner(problem, limits(traits, problem.dtype), scratch).passes()]

    return plan


plan_portable = _planner(tiled.limits, tiled.call)
plan_cpu = _planner(vector.limits, vector.call)


def plan_hopper(problem: DftProblem, traits: Traits, scratch: Scratch) -> list[KernelCall]:
    return plan_portable(problem, replace(traits, local_bytes=_HOPPER_LOCAL_BYTES), scratch)


BACKENDS = (
    BuiltinBackend(
        "builtin-hopper",
        plan_hopper,
        lambda traits: None if traits.nvidia_capability == (9, 0) else "the device is not an NVIDIA Hopper GPU",
    ),
    BuiltinBackend("builtin-cpu", plan_cpu, lambda traits: None if traits.is_cpu else "the device is not a CPU"),
    BuiltinBackend("builtin-portable", plan_portable),
)
