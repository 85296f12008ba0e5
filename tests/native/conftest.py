import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyopencl as cl
import pytest
from stand_ins import CLBLAS_KINDS, clblas_path, forwarder, installed


@pytest.fixture
def fresh_queue(queue):
    """It has no plans yet, so none made on another file under the same backend's name."""
    fresh = cl.CommandQueue(queue.context, queue.device)
    yield fresh
    fresh.finish()


@pytest.fixture
def closed_gate(queue):
    """A user event that is set when the block ends. A block that waits for it fails, and does not hang."""

    @contextmanager
    def closed():
        gate, leaving = cl.UserEvent(queue.context), threading.Event()

        def open_gate():
            in_time = leaving.wait(30)
            gate.set_status(cl.command_execution_status.COMPLETE)
            return in_time

        with ThreadPoolExecutor(1) as pool:
            opened_in_time = pool.submit(open_gate)
            try:
                yield gate
            finally:
                leaving.set()
        assert opened_in_time.result(), "the host waited for gated work"

    return closed


@pytest.fixture(params=CLBLAS_KINDS)
def clblas(request, monkeypatch):
    monkeypatch.setenv("CLMATH_CLBLAS", clblas_path(request.param))
    return installed("clblas")


@pytest.fixture(params=["real", "legacy"])
def clfft(request, monkeypatch):
    if request.param == "legacy":
        monkeypatch.setenv("CLMATH_CLFFT", str(forwarder("fft", "legacy")))
    return installed("clfft")


@pytest.fixture(params=["clblast", *CLBLAS_KINDS])
def blas_backend(request, monkeypatch):
    if request.param == "clblast":
        return installed("clblast").name
    monkeypatch.setenv("CLMATH_CLBLAS", clblas_path(request.param))
    return "clblas"
