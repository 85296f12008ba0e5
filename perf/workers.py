"""Processes that outlive a case, and are started again after a crash, a hang or a driver's error."""

import multiprocessing
import os
import signal
import tempfile
import time
from multiprocessing.connection import Connection
from typing import Any

import clmath
from perf.measure import Absent, Bench
from perf.peers import Refused

_CACHE_VARIABLES = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")


class Failure(Exception):
    """A request that gave no answer. `status` is absent, refused, failed, crashed or timeout."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def _serve(connection: Connection) -> None:
    os.dup2(2, 1)  # libraries print, and the table owns stdout
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    bench = Bench()
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send(("ok", getattr(bench, method)(*arguments)))
        except (Absent, clmath.LibraryNotFoundError) as error:
            connection.send(("absent", str(error)))
        except (Refused, clmath.BackendError) as error:
            connection.send(("refused", str(error)))
        except Exception as error:
            connection.send(("failed", f"{type(error).__name__}: {error}"))


class Worker:
    """Runs `Bench`'s methods. `ask` and `answer` are apart so that several workers can compile at once."""

    def __init__(self, timeout: float, cold: bool) -> None:
        self._timeout = timeout
        # Its own, or one contestant would compile for the next.
        self._caches = tempfile.TemporaryDirectory() if cold else None
        self._process: Any = None

    def ask(self, method: str, *arguments: Any) -> None:
        if self._process is None:
            if self._caches:
                os.environ.update(dict.fromkeys(_CACHE_VARIABLES, self._caches.name))
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        self._deadline = time.monotonic() + self._timeout
        self._connection.send((method, arguments))

    def answer(self) -> Any:
        try:
            if self._connection.poll(max(0, self._deadline - time.monotonic())):
                status, value = self._connection.recv()
            else:
                status, value = "timeout", f"no answer in {self._timeout:g} s"
        except (EOFError, ConnectionError):
            self._process.join()
            code = self._process.exitcode
            status, value = "crashed", signal.Signals(-code).name if code < 0 else f"exit status {code}"
        if status == "ok":
            return value
        if status not in ("refused", "absent"):  # the context may be spoiled
            self.close()
        raise Failure(status, value)

    def call(self, method: str, *arguments: Any) -> Any:
        self.ask(method, *arguments)
        return self.answer()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None
