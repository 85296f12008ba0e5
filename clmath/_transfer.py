"""Moves bytes between numpy and a device."""

import os
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl

from clmath._device import Device

# A driver copies pageable memory through a pinned area on one thread, at a sixth of the bus's speed.
# Large transfers go through pinned chunks of our own instead, each thread filling and sending its own.
CHUNK_BYTES = 2 << 20
_MAX_THREADS = 8
# Up to here, a transfer takes less time than a trip through a queue.
SMALL_BYTES = 256 << 10


class _Lane:
    """A pinned chunk, and a queue to move it on."""

    def __init__(self, device: Device) -> None:
        self.queue = cl.CommandQueue(device.context, device.cl_device)
        buffer = cl.Buffer(device.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, CHUNK_BYTES)
        access: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapped = cl.enqueue_map_buffer(self.queue, buffer, access, 0, (CHUNK_BYTES,), np.dtype(np.uint8))
        self.chunk: np.ndarray = mapped[0]

    def upload(self, buffer: cl.Buffer, start: int, host: np.ndarray) -> None:
        self.chunk[: host.size] = host
        cl.enqueue_copy(self.queue, buffer, self.chunk[: host.size], dst_offset=start)

    def download(self, buffer: cl.Buffer, start: int, host: np.ndarray) -> None:
        cl.enqueue_copy(self.queue, self.chunk[: host.size], buffer, src_offset=start)
        host[:] = self.chunk[: host.size]


class Mover:
    """Transfers run on private queues, so that an upload never waits behind the user's work."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._lanes: list[_Lane] = []
        self._lock = threading.Lock()
        self.use_pinned = not device.traits.is_cpu

    @cached_property
    def _queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self._device.context, self._device.cl_device)

    def upload(self, host: np.ndarray) -> cl.Buffer:
        """`host` is flat bytes. On return they are on the device."""
        context, flags = self._device.context, cl.mem_flags.READ_WRITE
        if not self.use_pinned or host.size <= SMALL_BYTES:
            return cl.Buffer(context, flags | cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
        buffer = cl.Buffer(context, flags, host.size)
        if self._is_large(host):
            self._spread(_Lane.upload, buffer, host)
        else:
            cl.enqueue_copy(self._queue, buffer, host)
            self._queue.finish()  # a blocking write promises only that `host` may change
        return buffer

    def download(
        self, buffer: cl.Buffer, host: np.ndarray, queue: cl.CommandQueue, after: list[cl.Event]
    ) -> None:
        if self._is_large(host):
            cl.wait_for_events(after)
            self._spread(_Lane.download, buffer, host)
        else:
            cl.enqueue_copy(queue, host, buffer, wait_for=after)

    def _is_large(self, host: np.ndarray) -> bool:
        return self.use_pinned and host.size >= _MAX_THREADS * CHUNK_BYTES

    def _spread(
        self, move: Callable[[_Lane, cl.Buffer, int, np.ndarray], None], buffer: cl.Buffer, host: np.ndarray
    ) -> None:
        from concurrent.futures import ThreadPoolExecutor

        starts = range(0, host.size, CHUNK_BYTES)
        count = min(len(starts), _MAX_THREADS, os.cpu_count() or 1)

        def work(index: int) -> None:
            lane = self._lanes[index]
            for start in starts[index::count]:
                move(lane, buffer, start, host[start : start + CHUNK_BYTES])
            lane.queue.finish()

        with self._lock, ThreadPoolExecutor(count) as pool:
            self._lanes += [_Lane(self._device) for _ in range(count - len(self._lanes))]
            list(pool.map(work, range(count)))
