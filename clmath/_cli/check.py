"""`clmath-info --check`: each backend against numpy, in child processes."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from clmath._backends.tuning.applied import stored_tuning
from clmath._backends.tuning.classes import BACKENDS, TYPES
from clmath._cli import trials
from clmath._cli.check_cases import (
    ELEMENTWISE_CASES,
    LIBRARY_CASES,
    TYPED_PRODUCTS,
    Families,
    builtin_cases,
    taken_by,
)
from clmath._cli.child import run
from clmath._cli.planning import builtin_backends
from clmath._cli.probes import DeviceFacts
from clmath._cli.workers import worker_count

Row = dict[str, Any]


class _Job(NamedTuple):
    """The work of one child."""

    operation: str
    backend: str
    families: Families
    why_unavailable: str | None = None
    file: str | None = None  # of a library


def checks(device: DeviceFacts, libraries: dict[str, Row], timeout: float) -> list[Row]:
    """A row for each case that ran, and one for each backend that cannot run and each child that died."""

    def rows_of(job: _Job) -> list[Row]:
        rows = [{"outcome": "cannot run", "reason": job.why_unavailable}]
        if not job.why_unavailable:
            outcome = run(timeout, trials.check, job.operation, job.backend, job.families, job.file)
            rows = outcome.facts.get("rows", [])
            if outcome.failure:
                rows.append(outcome.facts.get("running", {}) | {"outcome": "died", "reason": outcome.failure})
        blank = dict.fromkeys(["family", "case", "error", "reason"])
        return [{"operation": job.operation, "backend": job.backend} | blank | row for row in rows]

    with ThreadPoolExecutor(worker_count(device.memory_bytes)) as pool:
        return [row for rows in pool.map(rows_of, _jobs(device, libraries)) for row in rows]


def passes(rows: list[Row]) -> bool:
    """Nothing is wrong or dies, and each of clmath's own cases works on some built-in backend."""
    own = [row for row in rows if row["backend"].startswith("builtin") and row["case"]]
    working = {row["case"] for row in own if row["outcome"] == "ok"}
    has_faults = any(row["outcome"] in ("wrong", "died") for row in rows)
    return bool(own) and not has_faults and all(row["case"] in working for row in own)


def _jobs(device: DeviceFacts, libraries: dict[str, Row]) -> list[_Job]:
    jobs, tuning = [], stored_tuning(device.key, device.profile)
    for operation, backends in BACKENDS.items():
        for name in (each.name for each in backends):
            if library := libraries.get(name):
                families = {"small and large": LIBRARY_CASES[operation]}
                jobs.append(_Job(operation, name, families, library["reason"], library["path"]))
            elif reason := builtin_backends(operation)[name].why_not_on(device.profile):
                jobs.append(_Job(operation, name, {}, reason))
            else:
                for dtype in TYPES[operation]:
                    profile = tuning.profile_for(operation, dtype, name, device.profile)
                    jobs.append(_Job(operation, name, builtin_cases(operation, dtype, name, profile)))
                if operation == "gemm":
                    jobs.append(_Job(operation, name, taken_by(name, device.profile, TYPED_PRODUCTS)))
    for name in builtin_backends("elementwise"):
        jobs.append(_Job("elementwise", name, taken_by(name, device.profile, ELEMENTWISE_CASES)))
    return [job for job in jobs if job.why_unavailable or job.families]
