"""Fits a convolution's blocks to the kernel that is likely to run it. Any other can run them too."""

from dataclasses import replace
from typing import Any

from clmath._backends.selection import candidates
from clmath._kernels.fft.cpu.planner import cpu_limits
from clmath._kernels.fft.gpu.planner import gpu_limits
from clmath._kernels.fft.plan.block_choice import PassCosts, in_blocks
from clmath._opencl.device import Device
from clmath._problem.convolution import ConvolutionProblem

# A boundary takes a copy of the signal. To copy only its ends takes this many more launches, and pays only
# where the ends are few of the blocks.
_LAUNCHES_FOR_ENDS, _LEAST_BLOCKS = 8, 8


def fitted(
    problem: ConvolutionProblem, device: Device, backend: Any, *, is_prepared: bool, is_confined: bool
) -> ConvolutionProblem:
    """This comes before planning, since the blocks decide the size of a filter's spectrum."""
    if not problem.out.size:
        return problem
    profile = device.profile
    names = (each.name for each in candidates(problem, backend, device) if not each.why_unavailable(device))
    name = next(names, None)
    if name == "builtin-cpu":
        costs = PassCosts.on_cpu(profile, cpu_limits(profile, problem.dtype), problem.dtype)
    else:
        profile = profile if name == "builtin-portable" else profile.roomy
        costs = PassCosts.on_gpu(profile, gpu_limits(problem, profile), problem.dtype)
    problem = in_blocks(problem, costs, is_prepared=is_prepared, is_confined=is_confined)
    first, *others = problem.geometry.windows
    saves_a_trip = not others and first.block_count >= _LEAST_BLOCKS
    return replace(
        problem,
        most_extended_bytes=profile.scratch_limit // 2,
        copies_only_ends=saves_a_trip and problem.out.size > _LAUNCHES_FOR_ENDS * costs.launch,
    )
