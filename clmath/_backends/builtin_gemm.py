"""The built-in products, fastest first."""

from dataclasses import replace
from functools import partial

from clmath._backends.base import BuiltinBackend
from clmath._kernels.call import KernelCall
from clmath._kernels.gemm import portable
from clmath._kernels.gemm.cpu import planner as cpu
from clmath._kernels.gemm.fusion import can_fuse
from clmath._kernels.gemm.method import plan
from clmath._kernels.gemm.nvidia import hopper, mma
from clmath._kernels.gemm.nvidia.tensor_cores import can_fuse_accurately
from clmath._kernels.profile import DeviceProfile, why_not_cpu, why_not_hopper
from clmath._kernels.scratch import Scratch
from clmath._problem.gemm import GemmProblem


def _shallow(profile: DeviceProfile) -> DeviceProfile:
    """No driver promises more local memory than it reports. Without it, tensor cores still beat all else."""
    return replace(profile, declarable_local_bytes=0)


def _plan_shallow_mma(problem: GemmProblem, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
    return plan(mma.choose, problem, _shallow(profile), scratch)


def _why_not_shallow_mma(problem: GemmProblem, profile: DeviceProfile) -> str | None:
    return mma.why_unsupported(problem, _shallow(profile))


def _why_not_inexact(problem: GemmProblem, profile: DeviceProfile) -> str | None:
    return None if problem.dtype.kind in "fc" else f"it does not take {problem.dtype}"


_Backend = partial(BuiltinBackend[GemmProblem], can_fuse=can_fuse)
_HopperBackend = partial(_Backend, can_fuse=partial(can_fuse_accurately, hopper.choose))
_MmaBackend = partial(
    _Backend,
    why_unavailable=mma.why_unavailable,
    why_unsupported=mma.why_unsupported,
    can_fuse=partial(can_fuse_accurately, mma.choose),
)

BACKENDS: tuple[BuiltinBackend[GemmProblem], ...] = (
    _HopperBackend("builtin-hopper", partial(plan, hopper.choose), why_not_hopper, _why_not_inexact),
    _MmaBackend("builtin-mma", partial(plan, mma.choose)),
    _MmaBackend("builtin-mma-shallow", _plan_shallow_mma, why_unsupported=_why_not_shallow_mma),
    _Backend("builtin-cpu", partial(plan, cpu.choose), why_not_cpu),
    _Backend("builtin-portable", partial(plan, portable.choose)),
)
