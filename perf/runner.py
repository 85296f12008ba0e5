"""Takes each case through the contestants' workers, and judges the answers."""

import collections
from typing import Any

import numpy as np

from perf.cases import Array, Case, parse
from perf.contestants import contestant
from perf.workers import Failure, Worker

Result = dict[str, Any]

_REFERENCE = "reference"


class Runner:
    """Up to `jobs` contestants make their first call at once. Only one is ever timed at a time."""

    def __init__(self, jobs: int, timeout: float, cold: bool) -> None:
        self.versions: dict[str, str] = {}
        self.absent: dict[str, str] = {}
        self._jobs = jobs
        self._workers: dict[str, Worker] = collections.defaultdict(lambda: Worker(timeout, cold))

    def machine(self) -> dict[str, Any]:
        return self._workers[_REFERENCE].call("machine")

    def measure(self, text: str, names: list[str]) -> dict[str, Result]:
        case = parse(text)
        names = [name for name in names if name not in self.absent and contestant(name).enters(case)]
        if not names:
            return {}
        names.insert(0, _REFERENCE)
        answers: dict[str, Any] = {}
        results = {}
        for at in range(0, len(names), self._jobs):
            group = names[at : at + self._jobs]
            for name in group:
                request = ("expected",) if name == _REFERENCE else ("first_call", name)
                self._workers[name].ask(*request, case)
            for name in group:
                try:
                    answers[name] = self._workers[name].answer()
                except Failure as failure:
                    answers[name] = failure
            for name in group:
                if name == _REFERENCE:
                    continue
                try:
                    results[name] = self._time(name, case, answers[name], answers[_REFERENCE])
                except Failure as failure:
                    if failure.status == "absent":
                        self.absent[name] = str(failure)
                    else:
                        results[name] = {"status": failure.status, "reason": str(failure)}
        return results

    def _time(
        self, name: str, case: Case, answer: dict[str, Any] | Failure, expected: Array | Failure
    ) -> Result:
        if isinstance(answer, Failure):
            raise answer
        if isinstance(expected, Failure):
            raise Failure("failed", f"numpy gave no answer to check against: {expected}")
        self.versions[name] = answer["version"]
        result = {"status": "ok", "first": answer["first"], "seconds": self._workers[name].call("repeat")}
        if name != "enqueue":  # which computes nothing
            error = float(np.linalg.norm(answer["sample"] - expected) / (np.linalg.norm(expected) or 1))
            result["error"] = error if np.isfinite(error) else None
            if not error <= case.tolerance:
                result |= {"status": "wrong", "reason": f"relative error {error:.1e}"}
        return result

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()
