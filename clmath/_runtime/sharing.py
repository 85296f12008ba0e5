"""Lends numpy memory to a device that shares the host's, so that nothing is copied.

Drivers use host memory in place only at an alignment of their own choosing, and copy it otherwise. So a
buffer always covers whole pages, which are mapped wherever one of their bytes is, and an operand lies at
an offset in it.
"""

import ctypes
import sys
from collections.abc import Sequence
from math import prod
from mmap import PAGESIZE
from typing import Any

import numpy as np
import pyopencl as cl

from clmath._opencl.device import Device
from clmath._opencl.device_info import shares_host_memory
from clmath._problem.operand import view_of
from clmath._problem.view import OUT
from clmath._runtime.host_layout import HostLayout
from clmath._runtime.memory import Operand, plain_memory

LONGEST_CACHE_LINE = 128
# A GPU's driver pins every page of a buffer. That takes longer than copying few bytes, or sparse ones.
_LEAST_PINNED_BYTES = 256 << 10
_MOST_PINNED_PER_BYTE = 8

_READ_ONLY = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
_READ_WRITE = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
_bytes_from = (ctypes.c_char * sys.maxsize).from_address
_first_byte: Any = ctypes.c_char.from_buffer


class LoanRefusedError(Exception):
    """The driver makes no buffer of this memory, as some do not of a file that is mapped for reading."""


def address_of(array: np.ndarray) -> int:
    try:
        return ctypes.addressof(_first_byte(array))  # a microsecond sooner
    except (TypeError, ValueError):  # it is read-only, empty, or not in C's order
        return array.ctypes.data


def new_aligned(layout: HostLayout) -> tuple[np.ndarray, int]:
    """An array that shares no cache line with anything else, and its address."""
    alignment = PAGESIZE if layout.nbytes > 16 * PAGESIZE else LONGEST_CACHE_LINE
    space = np.empty(layout.nbytes + alignment + LONGEST_CACHE_LINE, np.uint8)
    address = ctypes.addressof(_first_byte(space))
    start = -address % alignment
    return layout.over(space, start), address + start


def works_in_place(device: Device, queue: cl.CommandQueue) -> bool:
    """Some drivers of integrated GPUs copy host memory all the same, so this is tried once."""
    if (answer := device.notes.get(works_in_place)) is None:
        answer = shares_host_memory(device.cl_device) and _sees_changes(device.context, queue)
        device.notes[works_in_place] = answer
    return answer


def _sees_changes(context: cl.Context, queue: cl.CommandQueue) -> bool:
    space = np.zeros(3 * PAGESIZE, np.uint8)
    start = -address_of(space) % PAGESIZE
    source, target = space[start : start + 2 * PAGESIZE].reshape(2, PAGESIZE)
    finish = queue.finish
    try:
        read, written = cl.Buffer(context, _READ_ONLY, 0, source), cl.Buffer(context, _READ_WRITE, 0, target)
        for value in 1, 2:  # A driver that copies may put that off until the first use.
            source[:] = value
            try:
                cl.enqueue_copy(queue, written, read)
            finally:
                finish()
            if (target != value).any():
                return False
    except cl.Error:
        return False
    return True


def is_worth_lending(nbytes: int, device: Device) -> bool:
    return device.profile.is_cpu or nbytes >= _LEAST_PINNED_BYTES


def layout_on_loan(name: str, array: np.ndarray, address: int, device: Device) -> HostLayout | None:
    """None if the device cannot work on this array where it lies."""
    if not (array.size and array.dtype.isnative):
        return None
    layout = HostLayout.in_place(name, array, address)
    view = view_of(name, layout)
    if not view.on_element_boundaries or layout.nbytes + 2 * PAGESIZE > device.profile.max_allocation:
        return None
    if device.profile.is_cpu:
        return layout
    own_bytes = prod(view.without_repeats().shape) * array.itemsize
    if name == OUT:
        # A GPU's cache may write whole lines back, over what other threads have put beside the elements.
        start = address + layout.first
        fills_its_lines = layout.nbytes == own_bytes and not (start | own_bytes) % LONGEST_CACHE_LINE
        return layout if fills_its_lines else None
    return layout if layout.nbytes <= _MOST_PINNED_PER_BYTE * own_bytes else None


def lend(
    context: cl.Context, arrays: list[Any], layouts: Sequence[Any], addresses: Sequence[int | None]
) -> list[Any]:
    """`arrays`, with an Operand for each that has an address. Only the last is written.

    Operands that share a page share a buffer. OpenCL leaves buffers that overlap undefined, and this way a
    run sees how `out` overlaps the inputs.
    """
    spans = []
    for index, address in enumerate(addresses):
        if address is not None:
            first = address + layouts[index].first
            last = first + (layouts[index].nbytes or 1) - 1
            spans.append((first & -PAGESIZE, (last & -PAGESIZE) + PAGESIZE, index))
    spans.sort()
    groups: list[list[Any]] = []
    for start, end, index in spans:
        if groups and start < groups[-1][1]:
            groups[-1][1] = max(groups[-1][1], end)
            groups[-1][2].append(index)
        else:
            groups.append([start, end, [index]])

    operands = arrays.copy()
    for start, end, members in groups:
        flags = _READ_WRITE if len(addresses) - 1 in members else _READ_ONLY
        try:
            buffer: Any = cl.Buffer(context, flags, end - start, _bytes_from(start))
        except cl.Error as error:
            raise LoanRefusedError from error
        buffer._clmath_memory = plain_memory(buffer, end - start, context, flags)
        for index in members:
            operands[index] = Operand(buffer, addresses[index] - start)
    return operands


def take_back(queue: cl.CommandQueue, out: Operand, layout: HostLayout) -> None:
    """On a GPU, only mapping makes sure that the host sees what was written."""
    first, byte = out.offset + layout.first, np.dtype(np.uint8)
    flags: Any = cl.map_flags.READ
    mapped, _ = cl.enqueue_map_buffer(
        queue, out.base_data, flags, first, (layout.nbytes,), byte, wait_for=out.events
    )
    mapped.base.release(queue).wait()  # type: ignore[union-attr]
