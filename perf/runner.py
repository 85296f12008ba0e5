"""Takes each case through the implementations' workers, and judges the answers."""

import collections
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from clmath._cli.accuracy import Verdict, describe_error, error_bounds
from perf import memories
from perf.cases import Array, Case, parse
from perf.implementations import implementation
from perf.workers import Failure, Worker

Result = dict[str, Any]

_REFERENCE = "reference"
# OpenBLAS's threads spin for about a tenth of a second after a call, and slow whatever else needs the cores.
_SETTLE_SECONDS = 0.25
_SPINNING = (_REFERENCE, "numpy", "PyTorch")  # PyTorch's threads do the same
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # for workers that fill the cores together


def _judged(case: Case, sample: Array, expected: Array) -> Result:
    verdict = Verdict.of(sample, expected, error_bounds(case.precision).any_size)
    fault = {} if verdict.is_right else {"status": "wrong", "reason": describe_error(verdict.error)}
    return {"error": verdict.error} | fault


class Runner:
    """Up to `jobs` implementations make their first call at once. Only one is ever timed at a time."""

    def __init__(self, jobs: int, timeout: float, cold: bool, is_brief: bool) -> None:
        self.versions: dict[str, str] = {}
        self.absent: dict[str, str] = {}
        self._jobs, self._timeout, self._is_brief = jobs, timeout, is_brief
        self._expected: dict[Case, Array] = {}
        self._workers: dict[str, Worker] = collections.defaultdict(lambda: Worker(timeout, cold))
        self._settled_at = 0.0

    @cached_property
    def machine(self) -> dict[str, Any]:
        return self._workers[_REFERENCE].call("machine")

    def bytes_per_second(self) -> float:
        return self._workers[_REFERENCE].call("bytes_per_second")

    def start(self, texts: list[str], names: list[str], warm_until: float | None) -> None:
        """Has the workers import their libraries all at once. A failure shows later, in its row."""
        cases = [parse(text) for text in texts]
        names = [name for name in names if any(map(implementation(name).supports, cases))]
        for name in names:
            self._workers[name].ask("load", name)
        if warm_until is not None:
            self._warm(cases, names, warm_until)
        for name in names:
            with contextlib.suppress(Failure):
                self._workers[name].answer()

    def _warm(self, cases: list[Case], names: list[str], deadline: float) -> None:
        """Fills the compilers' disk caches and computes numpy's answers, on `jobs` workers of its own."""
        # Tuning CLBlast would change the kernels of every later case in that worker.
        compiling = [
            name for name in names if implementation(name).memory is memories.OpenCL or name == "CuPy"
        ]
        compiling = [name for name in compiling if name != "CLBlast-tuned"]
        todo = iter(cases)

        def work(_: int) -> None:
            with contextlib.closing(Worker(self._timeout, cold=False, variables=_ONE_THREAD)) as worker:
                for case in todo:
                    if time.monotonic() > deadline:
                        break
                    with contextlib.suppress(Failure):
                        self._expected[case] = worker.call("expected", case)
                    for name in compiling:
                        if implementation(name).supports(case):
                            with contextlib.suppress(Failure):
                                worker.call("warm", name, case)

        with ThreadPoolExecutor(self._jobs) as pool:
            list(pool.map(work, range(self._jobs)))

    def measure(self, text: str, names: list[str]) -> dict[str, Result]:
        case = parse(text)
        names = [name for name in names if name not in self.absent and implementation(name).supports(case)]
        if not names:
            return {}
        answers: dict[str, Any] = {_REFERENCE: self._expected.pop(case, None)}
        if answers[_REFERENCE] is None:
            names.insert(0, _REFERENCE)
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
                self._note_call(name)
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
        # After all the timing, since the norms wake OpenBLAS's threads.
        for name, result in results.items():
            if result["status"] == "ok" and name != "enqueue":  # which computes nothing
                result |= _judged(case, answers[name]["sample"], answers[_REFERENCE])
        return results

    def _note_call(self, name: str) -> None:
        if name in _SPINNING:
            self._settled_at = time.monotonic() + _SETTLE_SECONDS

    def _time(
        self, name: str, case: Case, answer: dict[str, Any] | Failure, expected: Array | Failure
    ) -> Result:
        if isinstance(answer, Failure):
            raise answer
        if isinstance(expected, Failure):
            raise Failure("failed", f"numpy gave no answer to check against: {expected}")
        self.versions[name] = answer["version"]
        if case.host or not self.machine["gpu"]:
            time.sleep(max(0, self._settled_at - time.monotonic()))
        result = {
            "status": "ok",
            "first": answer["first"],
            "seconds": self._workers[name].call("repeat", self._is_brief),
        }
        self._note_call(name)
        return result

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
