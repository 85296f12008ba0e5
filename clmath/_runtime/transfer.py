"""Moves bytes between numpy and a device."""

import _thread
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import cycle
from queue import SimpleQueue
from typing import Any

import numpy as np
import pyopencl as cl

from clmath._opencl.device import Device
from clmath._runtime.bounce import BounceBuffers, pinned_bytes
from clmath._runtime.host_layout import needs_packing, packed_bytes, pieces_of
from clmath._runtime.sharing import works_in_place

# A driver copies pageable memory through a pinned area on one thread, at a sixth of the bus's speed.
# Large transfers go through pinned chunks of our own instead, which several threads fill and empty.
CHUNK_BYTES = 2 << 20
_MAX_THREADS = 8
# From here on, the threads repay the millisecond that they take to wake and to take turns.
LARGE_BYTES = 16 << 20
# They repay it sooner where they also pack a view, which is slower than a plain copy.
LARGE_VIEW_BYTES = 8 << 20
# Up to here, a transfer takes less time than a trip through a queue.
SMALL_BYTES = 256 << 10

# Parts of a host array, each with where it starts.
_Pieces = Iterator[tuple[int, np.ndarray]]


def is_large(ordered: np.ndarray) -> bool:
    """Whether threads should move this array."""
    return ordered.nbytes >= LARGE_BYTES or (ordered.nbytes >= LARGE_VIEW_BYTES and needs_packing(ordered))


class _Lane:
    """One thread's two pinned chunks: it copies one while the other is on the bus."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._chunks = pinned_bytes(queue, 2 * CHUNK_BYTES).reshape(2, CHUNK_BYTES)

    def upload(self, buffer: cl.Buffer, pieces: _Pieces) -> None:
        travelling: list[cl.Event] = []
        for chunk, (start, piece) in zip(cycle(self._chunks), pieces):
            if len(travelling) == 2:
                travelling.pop(0).wait()
            pinned = chunk[: piece.nbytes]
            np.ndarray(piece.shape, piece.dtype.newbyteorder("="), pinned)[...] = piece
            travelling.append(
                cl.enqueue_copy(self._queue, buffer, pinned, dst_offset=start, is_blocking=False)
            )
            self._queue.flush()
        for event in travelling:
            event.wait()

    def download(self, buffer: cl.Buffer, pieces: _Pieces) -> None:
        def unload(event: cl.Event, pinned: np.ndarray, piece: np.ndarray) -> None:
            event.wait()
            piece[:] = pinned

        travelling = []
        for chunk, (start, piece) in zip(cycle(self._chunks), pieces):
            pinned = chunk[: piece.size]
            event = cl.enqueue_copy(self._queue, pinned, buffer, src_offset=start, is_blocking=False)
            self._queue.flush()
            travelling.append((event, pinned, piece))
            if len(travelling) == 2:
                unload(*travelling.pop(0))
        for last in travelling:
            unload(*last)

    def settle(self) -> None:
        """After an error, a chunk may still be on the bus."""
        with suppress(cl.Error):
            self._queue.finish()


_Move = Callable[[_Lane, cl.Buffer, _Pieces], None]


class _Share:
    """One lane's work on a transfer. All lanes take their pieces from the same deque."""

    def __init__(self, lane: _Lane, move: _Move, buffer: cl.Buffer, pieces: deque[Any]) -> None:
        self._work: Any = lane, move, buffer, pieces
        self._busy = _thread.allocate_lock()
        self.outcome: SimpleQueue[Exception | None] = SimpleQueue()

    def do(self) -> None:
        with self._busy:
            outcome = self._attempt(*self._work) if self._work else None
            self._work = None
        self.outcome.put(outcome)

    def cancel(self) -> None:
        """On return, this share touches the host's array no more."""
        with self._busy:
            self._work = None

    @staticmethod
    def _attempt(lane: _Lane, move: _Move, buffer: cl.Buffer, pieces: deque[Any]) -> Exception | None:
        def taken() -> _Pieces:
            with suppress(IndexError):
                while True:
                    yield pieces.popleft()

        try:
            move(lane, buffer, taken())
        except Exception as error:
            lane.settle()
            return error
        return None


class _Helper:
    """A thread that alone touches its lane. Interrupts reach only the main thread, so they cannot leave a
    chunk in use. It takes only locks that are written in C, which an interrupt cannot leave held."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self.shares: SimpleQueue[_Share | None] = SimpleQueue()
        self.lane = _Lane(queue)
        _thread.start_new_thread(_serve, (self.shares,))

    def __del__(self) -> None:
        with suppress(AttributeError):  # its construction was interrupted
            self.shares.put(None)


def _serve(shares: SimpleQueue[_Share | None]) -> None:
    while share := shares.get():
        share.do()


class Transfers:
    """They run on a private queue, so that an upload never waits behind the user's work."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.use_pinned = not device.profile.is_cpu
        self.helpers: list[_Helper] = []
        self._spare: list[BounceBuffers] = []

    @cached_property
    def _queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self._device.context, self._device.cl_device)

    @cached_property
    def can_lend(self) -> bool:
        """Whether the device works on numpy memory where it lies."""
        return works_in_place(self._device, self._queue)

    def take_bounce_buffers(self, queue: cl.CommandQueue) -> BounceBuffers:
        try:
            return self._spare.pop()
        except IndexError:
            return BounceBuffers(self._device, queue, self._queue)

    def keep(self, bounce: BounceBuffers) -> None:
        """For the next call, once all work on them is done."""
        bounce.end_call()
        self._spare[:] = (bounce,)

    def upload(self, name: str, host: np.ndarray) -> cl.Buffer:
        """`host` is in packed order. On return its elements are on the device."""
        if not self.use_pinned or host.nbytes <= SMALL_BYTES:
            return self._device.buffer_of(name, packed_bytes(host))
        buffer = self._device.new_buffer(name, host.nbytes)
        self.upload_to(buffer, host)
        return buffer

    def upload_to(self, buffer: cl.Buffer, host: np.ndarray) -> None:
        if self._has_helpers_for(host):
            self._spread(_Lane.upload, buffer, host)
        else:
            cl.enqueue_copy(self._queue, buffer, packed_bytes(host))
            self._queue.finish()  # a blocking write promises only that `host` may change

    def download(
        self, buffer: cl.Buffer, host: np.ndarray, queue: cl.CommandQueue, after: list[cl.Event]
    ) -> None:
        if self._has_helpers_for(host):
            cl.wait_for_events(after)
            self._spread(_Lane.download, buffer, host)
        else:
            cl.enqueue_copy(queue, host, buffer, wait_for=after)

    def _has_helpers_for(self, host: np.ndarray) -> bool:
        if not self.use_pinned or not is_large(host):
            return False
        if not self.helpers:
            # There may be no pinned memory left, and Python starts no thread once the main one has ended.
            with suppress(cl.Error, RuntimeError):
                self.helpers = [_Helper(self._queue) for _ in range(min(_MAX_THREADS, os.cpu_count() or 1))]
        return bool(self.helpers)

    def _spread(self, move: _Move, buffer: cl.Buffer, host: np.ndarray) -> None:
        pieces = deque(pieces_of(host, min(CHUNK_BYTES, -(-host.nbytes // len(self.helpers)))))
        shares = {helper: _Share(helper.lane, move, buffer, pieces) for helper in self.helpers}
        try:
            for helper, share in shares.items():
                helper.shares.put(share)
            for share in shares.values():
                if error := share.outcome.get():
                    raise error
        except BaseException:
            pieces.clear()
            for share in shares.values():
                share.cancel()
            raise
