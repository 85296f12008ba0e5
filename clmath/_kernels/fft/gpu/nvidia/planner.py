"""From a problem to launches on NVIDIA's chips: large local memory, fused passes, and Hopper's streaming."""

import sys
from dataclasses import replace
from functools import partial

from clmath._kernels.call import KernelCall, SelfCheck
from clmath._kernels.fft.gpu.cosine_blocks import cosine_block_calls
from clmath._kernels.fft.gpu.nvidia.checks import FusedPassesCheck, LargeLocalMemoryCheck, StreamingCheck
from clmath._kernels.fft.gpu.nvidia.fusion import fused_runs
from clmath._kernels.fft.gpu.nvidia.launch import launches
from clmath._kernels.fft.gpu.nvidia.streaming import is_streamed, suits_rader
from clmath._kernels.fft.gpu.planner import gpu_limits, plan_portable, portable_limits
from clmath._kernels.fft.gpu.source import GpuSource
from clmath._kernels.fft.plan import FftProblem, plan_passes
from clmath._kernels.profile import AMPERE, HOPPER, DeviceProfile
from clmath._kernels.scratch import Scratch


def why_not_other_nvidia(profile: DeviceProfile) -> str | None:
    if profile.nvidia_capability == HOPPER:
        return "builtin-hopper does all that it does"
    if profile.nvidia_capability is None or profile.nvidia_capability < AMPERE:
        return "the device is no NVIDIA GPU of compute capability 8.0 or later"
    return None


def plan_nvidia(problem: FftProblem, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
    """Hopper's plans, in which no pass is large enough to be streamed; unless held tiles save a pass."""
    plans = portable_limits(problem, profile), gpu_limits(problem, profile.roomy)
    held, unheld = (len(plan_passes(problem, limits, Scratch())) for limits in plans)
    if held < unheld:
        return plan_portable(problem, profile, scratch)
    unstreamed = replace(profile, fft=replace(profile.fft, streamed_bytes=sys.maxsize))
    return plan_hopper(problem, unstreamed, scratch)


def plan_hopper(problem: FftProblem, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
    if calls := cosine_block_calls(problem, profile):
        return calls
    roomy = profile.roomy
    limits = gpu_limits(problem, roomy)
    runs = fused_runs(plan_passes(problem, limits, scratch), roomy)
    # Rader's stages cannot be fused. So they are offered only if Bluestein's rows would run alone anyway.
    alone = [run[0] for run in runs if len(run) == 1]
    if any(each.is_bluestein and not each.has_columns and is_streamed(each, roomy) for each in alone):
        limits = replace(limits, suits_rader=partial(suits_rader, profile=roomy))
        runs = fused_runs(plan_passes(problem, limits, scratch), roomy)
    calls = [call for run in runs for call in launches(run, roomy)]
    return [replace(call, checks=_checks(call, profile, roomy)) for call in calls]


def _checks(call: KernelCall, reported: DeviceProfile, roomy: DeviceProfile) -> tuple[SelfCheck, ...]:
    source = call.source
    assert isinstance(source, GpuSource)
    local_bytes = source.local_points * source.dtype.itemsize + reported.fft.reserved_local_bytes
    # Checks have an in-order queue of their own, so one serves queues of both kinds.
    profile = replace(roomy, runs_in_order=True)
    checks = [
        (LargeLocalMemoryCheck(profile), reported.local_bytes < min(local_bytes, roomy.local_bytes)),
        (FusedPassesCheck(profile), source.is_fused),
        (StreamingCheck(profile), source.streams),
    ]
    return tuple(check for check, is_used in checks if is_used)
