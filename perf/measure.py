"""The measuring itself. It runs in worker processes, one for each implementation."""

import os
import platform
import time
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array

import clmath
from clmath._cli.timing import seconds_per_call
from perf import memories
from perf.cases import Array, Case, Dft
from perf.implementations import Implementation, implementation
from perf.peers import Call

_OVERHEAD_CALLS = 200
_OVERHEAD_BATCHES = 41
_BRIEF_BATCH_SECONDS = 0.004
_COPIED_BYTES = 256 << 20  # more than a cache holds


class Unavailable(Exception):
    """The implementation is not installed, or cannot run on this machine."""


def _load(timed: Implementation) -> tuple[str, memories.Host]:
    try:
        return timed.load(), timed.memory()
    except (ImportError, OSError, clmath.BackendError) as error:
        raise Unavailable(str(error)) from None


def _host_seconds_per_call(call: Call, queue: cl.CommandQueue) -> float:
    """The best batch, queued behind a user event so that the device does not compete for the cores."""
    batches = []
    for _ in range(_OVERHEAD_BATCHES):
        gate = cl.UserEvent(queue.context)
        cl.enqueue_barrier(queue, wait_for=[gate])
        start = time.perf_counter()
        for _ in range(_OVERHEAD_CALLS):
            call()
        batches.append(time.perf_counter() - start)
        gate.set_status(cl.command_execution_status.COMPLETE)
        queue.finish()
    return min(batches) / _OVERHEAD_CALLS


class Bench:
    """What a worker can be asked. `first_call` sets up the case that `repeat` then times."""

    def __init__(self) -> None:
        self._trial: tuple[Case, memories.Host, Call, list[Any]] | None = None

    def machine(self) -> dict[str, Any]:
        device = clmath.default_queue().device
        return {
            "device": device.name.strip(),
            "gpu": bool(device.type & cl.device_type.GPU),
            "compute_units": device.max_compute_units,
            "memory_bytes": device.global_mem_size,
            "platform": device.platform.name.strip(),
            "driver": device.driver_version,
            "host": f"{platform.platform()}, {os.cpu_count()} cores",
            "python": platform.python_version(),
            "pyopencl": cl.VERSION_TEXT,
        }

    def bytes_per_second(self) -> float:
        """That the device reads and writes in a copy: the driver's or clmath's, whichever is faster."""
        queue = clmath.default_queue()
        count = min(_COPIED_BYTES, queue.device.max_mem_alloc_size) // 4
        arrays: list[Any] = [cl.array.empty(queue, count, np.float32) for _ in range(2)]
        x, out = arrays
        cl.enqueue_fill_buffer(queue, x.data, np.full(1, 1.5, np.float32), 0, x.nbytes)
        copies: list[Call] = [
            lambda: cl.enqueue_copy(queue, out.data, x.data),
            lambda: clmath.copy(x, out=out),
        ]
        for copy in copies:
            copy()
        queue.finish()
        return 2 * x.nbytes / min(seconds_per_call(copy, queue.finish) for copy in copies)

    def expected(self, case: Case) -> Array:
        return case.expected()

    def load(self, name: str) -> None:
        _load(implementation(name))

    def first_call(self, name: str, case: Case) -> dict[str, Any]:
        timed = implementation(name)
        version, memory = _load(timed)
        if case.host:  # the device has been started above, since that is no part of a first call
            memory = memories.Host()
        if timed.is_library:
            operands = case.library_operands()
        else:
            operands = case.inputs()
            if not (isinstance(case, Dft) and case.inplace):
                operands.append(np.zeros(case.out_shape, case.out_dtype))
        arrays = [self._upload(memory, x, case.offset) for x in operands]
        memory.finish()

        start = time.perf_counter()
        call = timed.prepare(case, *arrays)
        returned = call()
        memory.finish()
        first = time.perf_counter() - start

        result = returned if isinstance(returned, type(arrays[-1]) | np.generic) else arrays[-1]
        sample = np.array([memory.download(piece) for piece in case.sampled_pieces(result)], np.complex128)
        self._trial = case, memory, call, arrays
        scale = case.library_scale if timed.is_library else 1
        return {"first": first, "sample": scale * sample, "version": version}

    def warm(self, name: str, case: Case) -> None:
        self.first_call(name, case)
        self._trial = None

    def repeat(self, is_brief: bool) -> float:
        assert self._trial is not None
        (case, memory, call, _arrays), self._trial = self._trial, None
        if case.overhead:
            return _host_seconds_per_call(call, clmath.default_queue())
        return seconds_per_call(call, memory.finish, *([_BRIEF_BATCH_SECONDS] if is_brief else []))

    @staticmethod
    def _upload(memory: memories.Host, array: Array, offset: int) -> Any:
        if not offset:
            return memory.upload(array)
        return memory.upload(np.pad(array.reshape(-1), (offset, 0)))[offset:].reshape(array.shape)
