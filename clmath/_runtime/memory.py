"""What clmath must know of the memory behind an array: its extent, its alignment and who frees it."""

from collections.abc import Sequence
from enum import Enum, auto
from math import gcd
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clmath._problem.view import ALIGNMENT
from clmath.errors import DriverError, status_of

# Shared virtual memory and the user's own lie in one address space, which acts as one buffer.
_ADDRESS_SPACE = 0


class Release(Enum):
    """What happens to the memory when its last array is dropped."""

    AFTER_USE = auto()  # OpenCL keeps a plain buffer until the work that uses it is done
    IN_QUEUE_ORDER = auto()  # a pool hands it out again, and trusts its queue to order the work
    AT_ONCE = auto()


# These are slow to look up, and a call with a new result needs them all.
AFTER_USE, _IN_QUEUE_ORDER, _AT_ONCE = Release
_FLAGS, _SIZE, _CONTEXT = cl.mem_info.FLAGS, cl.mem_info.SIZE, cl.mem_info.CONTEXT
_new_tuple = tuple.__new__
_PARENT, _USE_HOST_PTR = cl.mem_info.ASSOCIATED_MEMOBJECT, cl.mem_flags.USE_HOST_PTR


class Memory(NamedTuple):
    identity: object  # a new buffer may get an old one's address
    root: int  # the buffer that this one is part of, or itself
    origin: int  # where in that it starts
    size: int
    context: int | None  # None for shared virtual memory, which does not tell
    flags: int
    alignment: int  # of its address, up to ALIGNMENT
    release: Release


class Operand:
    """All that a run reads of a pyopencl array, which takes far longer to make."""

    __slots__ = "base_data", "events", "offset"

    def __init__(self, base_data: Any, offset: int = 0) -> None:
        self.base_data, self.offset = base_data, offset
        self.events: list[cl.Event] = []


def plain_memory(buffer: cl.Buffer, size: int, context: cl.Context, flags: int) -> Memory:
    """For an aligned buffer that overlaps no other of its call, and whose maker waits for its work."""
    return _new_tuple(
        Memory, (object(), buffer.int_ptr, 0, size, context.int_ptr, flags, ALIGNMENT, AFTER_USE)
    )


def memory_of(name: str, data: Any) -> Memory:
    """The answer is kept on `data` as `_clmath_memory`: asking the driver would double a call's cost."""
    if isinstance(data, cl.MemoryObjectHolder):
        try:
            memory = _of_buffer(data)
        except cl.Error as error:
            raise DriverError(
                f"the driver has freed the parent of {name}'s sub-buffer or its context, as Intel's does "
                "once nothing else refers to them; keep both in variables",
                status_of(error),
            ) from error
    elif hasattr(data, "svm_ptr"):
        release = _AT_ONCE if getattr(data, "_queue", None) is None else _IN_QUEUE_ORDER
        memory = _at_address(data.svm_ptr, data.size or 1 << 62, None, 0, release)
    else:
        raise TypeError(f"{name} has data of type {type(data).__name__}; give it a pyopencl Buffer or SVM")
    data._clmath_memory = memory  # type: ignore[union-attr]
    return memory


def _of_buffer(buffer: Any) -> Memory:
    ask = buffer.get_info
    flags, size, context = ask(_FLAGS), ask(_SIZE), ask(_CONTEXT).int_ptr
    if flags & _USE_HOST_PTR:
        address = buffer.get_host_array((1,), np.dtype(np.uint8)).ctypes.data
        return _at_address(address, size, context, flags, _AT_ONCE)
    parent = ask(_PARENT)
    root, origin = (buffer.int_ptr, 0) if parent is None else (parent.int_ptr, buffer.offset)
    release = AFTER_USE if isinstance(buffer, cl.MemoryObject) else _IN_QUEUE_ORDER
    return _new_tuple(Memory, (object(), root, origin, size, context, flags, ALIGNMENT, release))


def _at_address(address: int, size: int, context: int | None, flags: int, release: Release) -> Memory:
    return Memory(object(), _ADDRESS_SPACE, address, size, context, flags, gcd(address, ALIGNMENT), release)


def memory_to_keep(arrays: Sequence[Any], queue: cl.CommandQueue, is_in_order: bool) -> list[Any]:
    """Those arrays' memory which, once they are dropped, could be reused while their work is still queued.

    Keeping a pool's memory makes the pool grow while the host runs ahead. So nothing is kept where the pool's
    own queue is this one, and orders the work.
    """
    managed, is_ordered = [], is_in_order
    for array in arrays:
        data = array.base_data
        memory = getattr(data, "_clmath_memory", None)
        if memory and memory.release is not AFTER_USE:
            managed.append(data)
            home = array.queue if memory.context else getattr(data, "_queue", None)
            if memory.release is _AT_ONCE or hasattr(data, "_clmath_crosses_queues"):
                is_ordered = False
            elif home is not queue:
                is_ordered = is_ordered and home == queue
    if is_ordered:
        return []
    for data in managed:
        # A result's queue is the call's, and no longer its pool's. This mark tells later calls so.
        data._clmath_crosses_queues = True
    return managed
