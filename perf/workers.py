"""Child processes that outlive a case, and are started again after a crash, a hang or a driver's error."""

import signal
import tempfile
from collections.abc import Mapping
from typing import Any

import clmath
from clmath._cli.child import Child, Progress
from perf.measure import Bench, Unavailable
from perf.peers import Unsupported

_CACHE_VARIABLES = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
_bench = Bench()  # each child has its own


class Failure(Exception):
    """A request that gave no answer. `status` is absent, refused, failed, crashed or timeout."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def _run_on_bench(progress: Progress, method: str, arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    progress.doing("the worker")
    try:
        status, value = "ok", getattr(_bench, method)(*arguments)
    except (Unavailable, clmath.LibraryNotFoundError) as error:
        status, value = "absent", str(error)
    except (Unsupported, clmath.BackendError) as error:
        status, value = "refused", str(error)
    except Exception as error:
        status, value = "failed", f"{type(error).__name__}: {error}"
    progress.found(status=status, value=value)


class Worker:
    """Runs `Bench`'s methods. `ask` and `answer` are apart so that several workers can compile at once."""

    def __init__(self, timeout: float, cold: bool, variables: Mapping[str, str] | None = None) -> None:
        self._timeout, self._variables = timeout, dict(variables or {})
        # Each worker has caches of its own, or one implementation would compile for the next.
        self._caches = tempfile.TemporaryDirectory() if cold else None
        if self._caches:
            self._variables |= dict.fromkeys(_CACHE_VARIABLES, self._caches.name)
        self._child: Child | None = None

    def ask(self, method: str, *arguments: Any) -> None:
        if self._child is None:
            self._child = Child(self._timeout, self._variables, shows_output=True)
        self._child.request(_run_on_bench, method, arguments)

    def answer(self) -> Any:
        assert self._child is not None
        outcome = self._child.outcome()
        if outcome.failure:
            status, value = "timeout" if outcome.timed_out else "crashed", outcome.failure
        else:
            status, value = outcome.facts["status"], outcome.facts["value"]
        if status == "ok":
            return value
        if status not in ("refused", "absent"):  # the context may be unusable now
            self.close()
        raise Failure(status, value)

    def call(self, method: str, *arguments: Any) -> Any:
        self.ask(method, *arguments)
        return self.answer()

    def close(self) -> None:
        if self._child is not None:
            self._child.close()
            self._child = None
