"""Which backend gets a problem, and why the others did not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from clmath._device import Device
from clmath._kernels.call import Scratch
from clmath._launch import KernelLaunch, Launch, Replay, Site
from clmath._problem.dft import DftProblem, Kind
from clmath._problem.gemm import GemmProblem
from clmath._problem.view import Slot
from clmath._staging import Aliasing, Problem, Staging, stage
from clmath.errors import BackendError, DeviceMemoryError, Error

if TYPE_CHECKING:
    from clmath._backends.base import Backend


@dataclass(frozen=True)
class Plan:
    """Launches to run in order."""

    launches: Sequence[Launch]
    replay: Sequence[Replay]  # empty unless all launches are kernels
    scratch_bytes: int
    backend: str | None  # None where there is nothing to compute, such as a product with k = 0
    passed_over: dict[str, str]  # the backends before that one, each with its reason

    @property
    def nbytes(self) -> int:
        return sum(launch.nbytes for launch in self.launches)


def candidates(problem: Problem, name: Any, device: Device) -> list[Backend[Any]]:
    """The backends that `name` stands for, fastest first. "builtin" stands for every "builtin-" one."""
    # Imported here, to keep `import clmath` short.
    from clmath._backends import DFT_BACKENDS, GEMM_BACKENDS, builtin_dft
    from clmath._tuning.store import winner

    backends: Sequence[Backend[Any]] = builtin_dft.BACKENDS
    if isinstance(problem, GemmProblem):
        backends = GEMM_BACKENDS
    elif isinstance(problem, DftProblem) and isinstance(problem.kind, Kind):
        backends = DFT_BACKENDS
    named = [backend for backend in backends if name in (None, backend.name, backend.name.split("-")[0])]
    if not named:
        known = ", ".join(repr(backend.name) for backend in backends)
        raise ValueError(f"backend is {name!r}; a {problem} takes None, 'builtin', {known}")
    if name is None:
        first = winner(problem, device)
        named.sort(key=lambda backend: backend.name != first)
    return named


def make_plan(
    problem: Problem,
    backends: Sequence[Backend[Any]],
    aliasing: Aliasing,
    svm_slots: frozenset[Slot],
    device: Device,
    queue: cl.CommandQueue,
) -> Plan:
    """A plan on the first of `backends` that takes the problem and builds."""
    if not device.traits.has_double and {problem.dtype.char, problem.out.dtype.char} & set("dD"):
        raise BackendError(
            f"{problem} needs double precision, which {device.name} lacks; "
            "convert the arrays to float32 or complex64"
        )
    staging = stage(problem, aliasing, device.traits)

    reasons: dict[str, str] = {}
    failures: list[Error] = []
    for backend in backends:
        reason = backend.absence(device) or (staging.core and backend.refusal(staging.core, device))
        if not reason:
            try:
                return _prepare(staging, backend, Site(device, queue, svm_slots), reasons)
            except Error as error:
                failures.append(error)
                reason = str(error)
        reasons[backend.name] = reason

    if failures and isinstance(failures[0], DeviceMemoryError):
        raise failures[0]
    message = f"cannot run the {problem} on {device.name}:"
    message += "".join(f"\n  {name}: {reason}" for name, reason in reasons.items())
    if failures:
        raise type(failures[-1])(message, failures[-1].status) from failures[-1]
    raise BackendError(message)


def _prepare(staging: Staging, backend: Backend[Any], site: Site, passed_over: dict[str, str]) -> Plan:
    site.scratch = Scratch(staging.scratch.nbytes)
    core = backend.prepare(staging.core, site) if staging.core else []
    site.device.check_fits("the working space", site.scratch.nbytes)
    launches = [*site.bind(staging.before), *core, *site.bind(staging.after)]
    kernels = [launch for launch in launches if isinstance(launch, KernelLaunch)]
    replay = [kernel.replay(site.queue) for kernel in kernels] if kernels == launches else []
    return Plan(launches, replay, site.scratch.nbytes, backend.name if staging.core else None, passed_over)
