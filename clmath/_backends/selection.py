"""Which backend gets a problem, and why the others did not."""

from __future__ import annotations

import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from clmath._backends.staging import Steps
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._opencl.device import Device
from clmath._opencl.launch import GroupTooLargeError, Launch, PlanningContext
from clmath._problem.base import Aliasing, Problem
from clmath._problem.contraction.problem import Contraction
from clmath.errors import BackendError, BuildError, DeviceMemoryError, Error, FallbackWarning

if TYPE_CHECKING:
    from clmath._backends.base import Backend
    from clmath._backends.tuning.applied import DeviceTuning


@dataclass(frozen=True)
class Selection:
    """A backend's launches for a problem, to run in order."""

    launches: Sequence[Launch]
    scratch_bytes: int
    backend: str | None  # None where there is nothing to compute, such as a product with k = 0
    passed_over: dict[str, str]  # each other candidate, with the reason
    is_fallback: bool  # an earlier candidate took the problem, but failed


class _Declined(Exception):
    """Why a backend does not take a problem."""


def candidates(problem: Problem, name: Any, device: Device) -> list[Backend[Any]]:
    """The backends that `name` stands for, fastest first."""
    # Imported here, to keep `import clmath` short.
    from clmath._backends.registry import BY_OPERATION

    backends = BY_OPERATION[problem.operation]
    named = [backend for backend in backends if name is None or _stands_for(name, backend.name)]
    if not named:
        known = ", ".join(repr(backend.name) for backend in backends)
        raise ValueError(f"backend is {name!r}; a {problem} takes None, 'builtin', {known}")
    if name is None:
        first = _tuning_of(device).winner(problem)
        named.sort(key=lambda backend: not _stands_for(first, backend.name))
    return named


def _stands_for(name: Any, backend: str) -> bool:
    """A name also stands for all that begin with it and a hyphen, as "builtin" does."""
    return isinstance(name, str) and f"{backend}-".startswith(f"{name}-")


def select(
    problem: Problem, backends: Sequence[Backend[Any]], aliasing: Aliasing, planning: PlanningContext
) -> Selection:
    """The launches of the first of `backends` that takes the problem and builds."""
    device = planning.device
    if problem.needs_double and not device.profile.has_double:
        place = "" if problem.dtype.char in "dD" else " has an array or a value that"
        raise BackendError(
            f"{problem}{place} needs double precision, which {device.name} lacks; "
            "convert the arrays to float32 or complex64"
        )
    if isinstance(problem, Contraction):  # Steps that are far too large would take for ever to plan.
        device.check_fits("the working space between the steps of the contraction", problem.scratch_bytes)
    reasons: dict[str, str] = {}
    failures: dict[str, Error] = {}
    for backend in backends:
        try:
            launches, computes = _tuned_launches(problem, backend, aliasing, planning)
        except _Declined as declined:
            reasons[backend.name] = str(declined)
        except Error as error:
            reasons[backend.name], failures[backend.name] = _summary(error), error
        else:
            if computes:
                # The later ones are not asked, since that would load their libraries.
                later = [other.name for other in backends[len(reasons) + 1 :]]
                reasons |= dict.fromkeys(later, _why_first(backend.name, problem, device))
            _warn_of_fallback(failures, backend.name, device)
            name, passed_over = (backend.name, reasons) if computes else (None, {})
            return Selection(launches, planning.scratch.peak_bytes, name, passed_over, bool(failures))
    raise _total_failure(f"cannot run the {problem} on {device.name}", reasons, [*failures.values()])


def _tuned_launches(
    problem: Problem, backend: Backend[Any], aliasing: Aliasing, planning: PlanningContext
) -> tuple[list[Launch], bool]:
    """Stored settings were tried on a few calls, if at all. Where they fail, the device's own take over."""
    own, dtype = planning.full_profile, problem.main_step.dtype.name
    tuned = _tuning_of(planning.device).profile_for(problem.operation, dtype, backend.name, own)
    if tuned is not own:
        with suppress(Exception):
            return _fitted_launches(problem, backend, aliasing, planning, tuned)
    return _fitted_launches(problem, backend, aliasing, planning, own)


def _fitted_launches(
    problem: Problem,
    backend: Backend[Any],
    aliasing: Aliasing,
    planning: PlanningContext,
    profile: DeviceProfile,
) -> tuple[list[Launch], bool]:
    """A compiled kernel may take smaller work-groups than its device does. All is then planned again."""
    planning.profile = profile
    while True:
        try:
            return _launches(problem, backend, aliasing, planning)
        except GroupTooLargeError as error:
            if error.limit >= planning.profile.max_group_size:
                raise
            planning.profile = replace(planning.profile, max_group_size=error.limit)
        except cl.Error as error:
            raise planning.device.failure(error, f"preparing the {problem}") from error


def _launches(
    problem: Problem, backend: Backend[Any], aliasing: Aliasing, planning: PlanningContext
) -> tuple[list[Launch], bool]:
    """The launches, and whether any of them is the backend's own."""
    planning.scratch = Scratch()
    device = planning.device
    steps = Steps(planning.profile, planning.scratch, lambda step: backend.can_fuse(step, device))
    if problem.out.size:
        problem.stage(steps, aliasing)
    problems = [step for step in steps.in_order if isinstance(step, Problem)]
    if reason := backend.why_unavailable(device):
        raise _Declined(reason)
    for each in problems:
        if reason := backend.why_unsupported(each, device):
            raise _Declined(reason)
    launches: list[Launch] = []
    for step in steps.in_order:
        with planning.scratch.scope():
            if isinstance(step, Problem):
                launches += backend.prepare(step, planning)
            else:
                launches += planning.bind([step])
    return launches, bool(problems)


def _tuning_of(device: Device) -> DeviceTuning:
    from clmath._backends.tuning.applied import tuning_of

    return tuning_of(device)


def _why_first(name: str, problem: Problem, device: Device) -> str:
    if _stands_for(winner := _tuning_of(device).winner(problem), name):
        return f"clmath-tune found {winner} fastest for such calls"
    return f"{name} comes before it in the default order"


def _summary(error: Error) -> str:
    """Without a compiler's log."""
    return error.summary if isinstance(error, BuildError) else str(error)


def _warn_of_fallback(failures: dict[str, Error], successor: str, device: Device) -> None:
    """Once for each backend and kind of failure on a device."""
    for name, error in failures.items():
        if (name, "warned", type(error)) not in device.notes:
            device.notes[name, "warned", type(error)] = True
            message = f"{successor} runs in place of {name}, and may be far slower: {_summary(error)}"
            warnings.warn(message, FallbackWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    """The stack level of the user's call, for a warning from the function that asks."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return next((level for level, name in enumerate(modules, 1) if name.partition(".")[0] != "clmath"), 1)


def _total_failure(what: str, reasons: dict[str, str], failures: list[Error]) -> Error:
    """The first failure is the cause: later backends often fail in the same way."""
    if not failures:
        return BackendError(what + ":" + "".join(f"\n  {name}: {why}" for name, why in reasons.items()))
    first = failures[0]
    if isinstance(first, DeviceMemoryError):
        return first
    others = {name: why.partition("\n")[0] for name, why in reasons.items() if why != _summary(first)}
    message = f"{_summary(first)}\nSo clmath {what}."
    message += "".join(f"\n  {name}: {why}" for name, why in others.items())
    error = (
        BuildError(message, first.status, first.log)
        if isinstance(first, BuildError)
        else type(first)(message, first.status)
    )
    error.__cause__ = first
    return error
