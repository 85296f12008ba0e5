"""The built-in FFT, with its cosine transforms and convolution, as backends, fastest first."""

from dataclasses import replace

from clmath._backends.base import BuiltinBackend
from clmath._kernels.call import KernelCall, Scratch, Traits, unless_cpu, unless_hopper
from clmath._kernels.fft import fusion, tiled, vector
from clmath._kernels.fft.convolution import ConvolutionPlanner
from clmath._kernels.fft.limits import Limits
from clmath._kernels.fft.passes import Pass
from clmath._kernels.fft.planner import Planner
from clmath._problem.convolution import ConvolutionProblem
from clmath._problem.dft import DftProblem

Transform = DftProblem | ConvolutionProblem

# Hopper reports 48 KiB, but an array declared in the kernel may take this much. If a driver
# does not allow it, the build fails and the portable backend takes over.
_HOPPER_LOCAL_BYTES = 224 << 10
# What stays in its 50 MB L2 cache from one pass to the next, while other data streams through.
_HOPPER_CACHED_BYTES = 9 << 20


def _passes(problem: Transform, limits: Limits, scratch: Scratch) -> list[Pass]:
    if isinstance(problem, ConvolutionProblem):
        return ConvolutionPlanner(problem, limits, scratch).passes()
    return Planner(problem, limits, scratch).passes()


def plan_cpu(problem: Transform, traits: Traits, scratch: Scratch) -> list[KernelCall]:
    passes = _passes(problem, vector.limits(traits, problem.dtype), scratch)
    return [vector.call(one, traits) for one in passes]


def plan_portable(
    problem: Transform, traits: Traits, scratch: Scratch, cached_bytes: int = 0, may_stream: bool = False
) -> list[KernelCall]:
    """Plain OpenCL has no copy engine, and its work-groups cannot wait for each other: so the defaults."""
    passes = _passes(problem, tiled.limits(traits, problem.dtype, problem.out.size), scratch)
    runs = fusion.joined(passes, cached_bytes)
    return [call for run in runs for call in tiled.calls(run, traits, may_stream)]


def plan_hopper(problem: Transform, traits: Traits, scratch: Scratch) -> list[KernelCall]:
    # Two runs of a joined launch must not overlap, since they would share its tickets.
    cached_bytes = _HOPPER_CACHED_BYTES if traits.runs_in_order else 0
    traits = replace(traits, local_bytes=_HOPPER_LOCAL_BYTES)
    return plan_portable(problem, traits, scratch, cached_bytes, may_stream=True)


BACKENDS = (
    BuiltinBackend("builtin-hopper", plan_hopper, unless_hopper),
    BuiltinBackend("builtin-cpu", plan_cpu, unless_cpu),
    BuiltinBackend("builtin-portable", plan_portable),
)
