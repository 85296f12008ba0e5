"""What child processes find out by running gemm and dft on the default device."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from clmath._backends import DFT_BACKENDS, GEMM_BACKENDS
from clmath._backends.base import Backend
from clmath._default_device import default_device
from clmath._dft import dft
from clmath._gemm import gemm
from clmath._lifetime import default_queue, state_of
from clmath._report.child import Progress
from clmath._report.probes import driver_of
from clmath.errors import BackendError, Error

BACKENDS: dict[str, Sequence[Backend[Any]]] = {"gemm": GEMM_BACKENDS, "dft": DFT_BACKENDS}
# Libraries take other paths for large sizes. These are past CLBlast's switch, and need two passes in clFFT.
_SIZES: dict[str, list[tuple[int, ...]]] = {
    "gemm": [(33, 17, 9), (1184, 1184, 1120)],
    "dft": [(3, 60), (8, 65536)],
}
# The main type first. Some built-in paths serve only one of the others.
_TYPES = {"gemm": ["float32", "float16", "float64"], "dft": ["complex64"]}
_TOLERANCE_IN_EPSILONS = 50

Trial = tuple[str, Callable[..., np.ndarray], Callable[[], np.ndarray]]


def _trial(operation: str, size: tuple[int, ...], dtype: str) -> Trial:
    """Its description, clmath's call and numpy's."""
    case, random = f"{' x '.join(map(str, size))} {dtype}", np.random.default_rng(0).standard_normal
    if operation == "gemm":
        m, n, k = size
        a, b = random((m, k)).astype(dtype), random((k, n)).astype(dtype)
        return case, partial(gemm, a, b), lambda: a.astype(float) @ b.astype(float)
    x = (random(size) + 1j * random(size)).astype(dtype)
    return case, partial(dft, x, -1), lambda: np.fft.fft(x.astype(complex))


def _start(progress: Progress) -> str:
    """Opens the default device, and returns words for it."""
    progress.doing("loading the OpenCL drivers")
    device = default_device()
    where = f"{device.name.strip()} (driver {driver_of(device.platform) or device.platform.name})"
    progress.doing(f"opening {where}")
    default_queue()
    return where


def selection(progress: Progress) -> None:
    """Which backend a large call takes. Running it is the only way to see a path fail to build."""
    where, rows = _start(progress), []
    jobs = state_of(default_queue()).jobs
    for operation, types in _TYPES.items():
        for dtype in types:
            case, call, _ = _trial(operation, _SIZES[operation][-1], dtype)
            progress.doing(f"running {operation} on {where}", compiling=True)
            row: dict[str, Any] = {"operation": operation, "case": case, "backend": None, "passed_over": {}}
            try:
                jobs.clear()
                call()
                plan = next(plan for job in jobs.values() for plan in job.plans.values())
                row |= {"backend": plan.backend, "passed_over": plan.passed_over, "reason": None}
            except Error as error:
                row["reason"] = str(error)
            rows.append(row)
            progress.found(rows=rows)


def check(progress: Progress, operation: str, backend: str, file: str | None) -> None:
    where, rows = _start(progress), []
    entry = next(each for each in BACKENDS[operation] if each.name == backend)
    if reason := entry.absence(state_of(default_queue()).device):
        progress.found(rows=[{"outcome": "cannot run", "reason": reason}])
        return
    for size in _SIZES[operation]:
        progress.doing(f"running {operation} with {file or backend} on {where}", compiling=True)
        rows.append(_check(operation, backend, size))
        progress.found(rows=rows)


def _check(operation: str, backend: str, size: tuple[int, ...]) -> dict[str, Any]:
    """In the first type that the backend takes."""
    refusals = []
    for dtype in _TYPES[operation]:
        case, call, reference = _trial(operation, size, dtype)
        try:
            result = call(backend=backend)
        except Error as error:
            refusals.append({"case": case, "outcome": "cannot run", "reason": str(error)})
            if isinstance(error, BackendError):
                continue
            return refusals[-1]
        expected = reference()
        distance = float(np.linalg.norm(result - expected) / np.linalg.norm(expected))
        # float16 is summed in float32, so it may be off by little more than its own rounding.
        is_right = distance < np.finfo(dtype).eps * (1 if dtype == "float16" else _TOLERANCE_IN_EPSILONS)
        error_found = distance if np.isfinite(distance) else None
        return {"case": case, "outcome": "ok" if is_right else "wrong", "error": error_found}
    return refusals[0]
