"""Copies a round trip's operands to and from a device with memory of its own, with only one wait.

Making a buffer takes NVIDIA's driver longer than moving a megabyte, so buffers serve call after call.
"""

from typing import Any

import numpy as np
import pyopencl as cl

from clmath._opencl.device import Device
from clmath._opencl.launch import is_in_order
from clmath._runtime.host_layout import HostLayout, bytes_of, copy_distinct
from clmath._runtime.memory import Operand, plain_memory

RESULT = -1  # its position
# Up to here, an operand goes through pinned memory of our own. The driver takes a larger one sooner as it is,
# since it copies one piece while another is on the bus. But a view that needs packing is packed there.
PINNED_BYTES = 256 << 10
_LEAST_BYTES = 64 << 10
_KEPT_SHARE_OF_SCRATCH = 8


def pinned_bytes(queue: cl.CommandQueue, nbytes: int) -> np.ndarray:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    buffer = cl.Buffer(queue.context, flags, nbytes)
    return cl.enqueue_map_buffer(queue, buffer, access, 0, (nbytes,), np.dtype(np.uint8))[0]


def _room_for(nbytes: int) -> int:
    """Rounded up, so that arrays that grow from call to call rarely need a new buffer."""
    return max(_LEAST_BYTES, 1 << (nbytes - 1).bit_length())


class BounceBuffers:
    """A device buffer and pinned memory for each position among a call's operands.

    One call has them at a time. They are dropped if it fails, since work that uses them may be queued.
    """

    def __init__(self, device: Device, queue: cl.CommandQueue, idle_queue: cl.CommandQueue) -> None:
        self._device, self._queue, self._idle_queue = device, queue, idle_queue
        self._is_in_order = is_in_order(queue)
        self._buffers: dict[int, tuple[cl.Buffer, int]] = {}
        self._pinned: dict[int, np.ndarray] = {}
        # The event of a transfer waits for it when it is dropped.
        self._writes: list[cl.Event] = []

    def operand(self, position: int, name: str, nbytes: int) -> Operand:
        buffer, size = self._buffers.get(position, (None, 0))
        if size < nbytes:
            device, size = self._device, _room_for(nbytes)
            others = sum(kept for other, (_, kept) in self._buffers.items() if other != position)
            if others + size > device.profile.scratch_limit // _KEPT_SHARE_OF_SCRATCH:
                return Operand(device.new_buffer(name, nbytes))
            buffer = device.new_buffer(name, size)
            buffer._clmath_memory = plain_memory(buffer, size, device.context, 0)  # type: ignore[attr-defined]
            self._buffers[position] = buffer, size
        return Operand(buffer)

    @staticmethod
    def is_small(layout: HostLayout) -> bool:
        return layout.nbytes <= PINNED_BYTES

    def pack_and_write(self, position: int, array: np.ndarray, layout: HostLayout, operand: Operand) -> None:
        pinned = self._pinned_for(position, layout.nbytes)
        copy_distinct(array, layout.over(pinned))
        self.write(pinned, operand)

    def write(self, source: np.ndarray, operand: Operand) -> None:
        """Enqueues the transfer, which may read `source` until it is done."""
        self._writes.append(cl.enqueue_copy(self._queue, operand.base_data, source, is_blocking=False))
        if not self._is_in_order:
            operand.events.append(self._writes[-1])

    def read(self, operand: Operand, layout: HostLayout, result: np.ndarray) -> None:
        """`result` has that layout."""
        is_small = self.is_small(layout)
        target = self._pinned_for(RESULT, layout.nbytes) if is_small else bytes_of(result)
        after = None if self._is_in_order else operand.events
        cl.enqueue_copy(self._queue, target, operand.base_data, wait_for=after)
        if is_small:
            result[...] = layout.over(target)

    def end_call(self) -> None:
        self._writes.clear()

    def _pinned_for(self, position: int, nbytes: int) -> np.ndarray:
        if len(self._pinned.get(position, ())) < nbytes:
            size = max(PINNED_BYTES, _room_for(nbytes))
            try:
                self._pinned[position] = pinned_bytes(self._idle_queue, size)
            except cl.Error:  # There is no pinned memory left. Any other is only slower.
                self._pinned[position] = np.empty(size, np.uint8)
        return self._pinned[position][:nbytes]
