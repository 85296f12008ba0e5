"""Helpers for all tests."""

import inspect
import os
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.characterize
import pyopencl.tools
import pytest

ROOT = Path(__file__).resolve().parent.parent
COMPLETE = cl.command_execution_status.COMPLETE
OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


def require(present, what):
    """Skips the test unless `present`. In CI, where everything is installed, it fails instead."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def lacks_doubles(error):
    """Whether clmath refused double precision on a device without it, here or in a child process."""
    return "needs double precision, which" in str(error)


def run_python(*arguments, env=None, cwd=ROOT, timeout=300):
    """A fresh interpreter on this checkout. A value of None in `env` removes that variable."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    variables = {**os.environ, "PYTHONPATH": path, **(env or {})}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={name: str(value) for name, value in variables.items() if value is not None},
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        encoding="utf-8",
    )


def run_script(source, **options):
    """Runs indented `source` as `run_python` does, and requires status 0."""
    done = run_python("-c", textwrap.dedent(source), **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def complaints(done):
    """What a child wrote to stderr, less the line about libclc that Rusticl prints in every process."""
    return [line for line in done.stderr.splitlines() if "Patched Mesa libclc not detected" not in line]


def normal(shape, dtype=np.float32, seed=0):
    """Normal random values; small whole numbers for an integer or boolean type."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "biu":
        return np.asarray(rng.integers(-5 if dtype.kind == "i" else 0, 6, shape), dtype)
    values = rng.standard_normal(shape)
    return np.asarray(values + 1j * rng.standard_normal(shape) if dtype.kind == "c" else values, dtype)


def wide(array):
    """In double precision, for computing a reference."""
    return np.asarray(array, np.result_type(array, np.float64))


def relative_error(actual, expected):
    """In the 2-norm. It is NaN if `actual` holds one, so compare it with `<`."""
    assert actual.shape == expected.shape
    return np.linalg.norm(np.ravel(wide(actual) - expected)) / (np.linalg.norm(np.ravel(wide(expected))) or 1)


def queue_on_new_context(device):
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    queue.kept_context = context  # Intel's CPU driver drops a context that only a queue refers to
    return queue


def out_of_order_queue(like):
    require(like.device.queue_properties & OUT_OF_ORDER, "out-of-order queues")
    return cl.CommandQueue(like.context, properties=OUT_OF_ORDER)


class Interrupt(KeyboardInterrupt):
    """A KeyboardInterrupt that a test raised."""


@contextmanager
def interrupted_at(point):
    """Raises Interrupt at that one of the points in clmath at which Python looks for signals.

    Those are the start of a function and the return from one in C. Gives a list of the points passed.
    """
    passed = []

    def watch(frame, event, _):
        is_ours = (
            frame.f_globals.get("__name__", "").startswith("clmath") and frame.f_code.co_name != "__del__"
        )
        if is_ours and event in ("call", "c_return") and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            passed.append(frame.f_code.co_name)
            if len(passed) - 1 == point:
                raise Interrupt

    sys.setprofile(watch)
    try:
        yield passed
    finally:
        sys.setprofile(None)


def svm_allocator(queue):
    has_svm = cl.get_cl_header_version() >= (2, 0) and cl.characterize.has_coarse_grain_buffer_svm(
        queue.device
    )
    require(has_svm, "shared virtual memory")
    return cl.tools.SVMAllocator(queue.context, queue=queue)


@contextmanager
def closed_gate(context):
    """A user event that is set on leaving, or by a watchdog if something waits for it on the host."""
    gate = cl.UserEvent(context)
    watchdog = threading.Timer(30, gate.set_status, [COMPLETE])
    watchdog.start()
    try:
        yield gate
    finally:
        watchdog.cancel()
        was_closed = gate.command_execution_status != COMPLETE
        if was_closed:
            gate.set_status(COMPLETE)
    assert was_closed, "the call waited on the host"


def resident_bytes():
    statm = Path("/proc/self/statm")
    require(statm.exists(), "/proc, to read the memory in use")
    return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def over_loosely_aligned_memory(queue, values):
    """A device array with these values, in host memory that is aligned to a real part and no more."""
    space = np.empty(values.nbytes + 32, np.uint8)
    first = -space.ctypes.data % 16 + values.real.itemsize
    space = space[first : first + values.nbytes]
    space[:] = values.ravel().view(np.uint8)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=space)
    return cl.array.Array(queue, values.shape, values.dtype, data=buffer)
