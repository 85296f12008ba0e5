"""Launches are the steps of a plan: a kernel or a library call, bound to all but the operands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pyopencl as cl
from pyopencl import enqueue_nd_range_kernel

from clmath._kernels.call import Counters, KernelCall, Scalar, Table
from clmath._kernels.scratch import Scratch
from clmath._opencl.cache_folders import naming_pyopencl_cache
from clmath._opencl.device import Device, HeldBuffer
from clmath._opencl.parameters import in_order
from clmath._problem.view import View
from clmath.errors import BackendError, BuildError, DeviceMemoryError

_BY_VALUE = np.dtype("V1")  # tells pyopencl to pass an object's bytes as they are
_POINTER_BYTES = _OFFSET_BYTES = 8

Buffers = Mapping[str, Any]  # the memory of each operand, by its name
Numbers = Mapping[str, Any]  # each operand's offset in bytes, and each scalar's value


def is_in_order(queue: cl.CommandQueue) -> bool:
    return not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


class Launch(Protocol):
    """It frees what it holds when it is dropped. Runs on one queue never overlap on the host."""

    nbytes: int  # device memory held, for the cache's limit

    def run(
        self, queue: cl.CommandQueue, buffers: Buffers, numbers: Numbers, wait_for: list[cl.Event] | None
    ) -> cl.Event:
        """Enqueue without waiting."""


class GroupTooLargeError(BuildError):
    """The compiled kernel takes fewer work-items in a group than the device does."""

    limit = 0


class KernelLaunch:
    """While offsets and scalars stay as they were, a run sets only the buffers."""

    def __init__(self, device: Device, call: KernelCall) -> None:
        if not device.has_int64:
            raise BackendError(f"clmath's kernels need 64-bit integers, which {device.name} lacks")
        self.call = call
        self._group_shape, self._global_shape = (call.group_size,), (call.groups * call.group_size,)
        self._kernel, parameters = device.programs.kernel(call.source)
        _check_group_size(self._kernel, call, device)
        arguments = in_order(call.arguments, parameters)
        _check_argument_bytes(arguments, device)

        self._held: list[HeldBuffer] = []  # a kernel does not keep its arguments alive
        self._views: list[tuple[int, View]] = []
        self._scalars: list[tuple[int, Scalar]] = []
        self._values: list[Any] = []
        types: list[Any] = []
        for argument in arguments:
            if isinstance(argument, View):
                self._views.append((len(types), argument))
                self._values += [None, None]
                types += [None, np.int64]
            elif argument is None:
                self._values.append(None)
                types.append(None)
            elif isinstance(argument, Table | Counters):
                self._held.append(device.buffer_for(argument))
                self._values.append(self._held[-1].buffer)
                types.append(None)
            else:
                if isinstance(argument, Scalar):
                    self._scalars.append((len(types), argument))
                self._values.append(None if isinstance(argument, Scalar) else argument.tobytes())
                types.append(_BY_VALUE)
        self._kernel.set_scalar_arg_dtypes(types)
        self._set_arg = self._kernel.set_arg
        self._buffer_places = [(index, view.operand) for index, view in self._views]
        self._numbers: Numbers | None = None
        self.nbytes = sum(held.buffer.size for held in self._held)

    def run(
        self, queue: cl.CommandQueue, buffers: Buffers, numbers: Numbers, wait_for: list[cl.Event] | None
    ) -> cl.Event:
        if numbers == self._numbers:
            for index, operand in self._buffer_places:
                self._set_arg(index, buffers[operand])
        else:
            self._set_all(buffers, numbers)
        return enqueue_nd_range_kernel(
            queue, self._kernel, self._global_shape, self._group_shape, None, wait_for
        )

    def replay(self, queue: cl.CommandQueue) -> Callable[[list[cl.Event] | None], cl.Event]:
        """Enqueues the kernel with the arguments of its last run, after these events.

        It is valid only while this launch and that run's buffers live.
        """
        return partial(
            enqueue_nd_range_kernel, queue, self._kernel, self._global_shape, self._group_shape, None
        )

    def _set_all(self, buffers: Buffers, numbers: Numbers) -> None:
        self._numbers = None
        values = self._values.copy()
        for index, view in self._views:
            values[index] = buffers[view.operand]
            values[index + 1] = int(numbers[view.operand] + view.shift) // view.dtype.itemsize
        for index, scalar in self._scalars:
            values[index] = scalar.of(numbers[scalar.name])
        self._kernel.set_args(*values)
        self._numbers = numbers


def _check_group_size(kernel: cl.Kernel, call: KernelCall, device: Device) -> None:
    if device.profile.nvidia_capability is not None:  # That driver answers 256 whatever the kernel can take.
        return
    limit: Any = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.cl_device)
    if call.group_size > limit:
        message = f"kernel {call.source.kernel_name} takes only {limit} work-items in a group"
        error = GroupTooLargeError(message, "CL_INVALID_WORK_GROUP_SIZE")
        error.limit = limit
        raise error


def _check_argument_bytes(arguments: Sequence[Any], device: Device) -> None:
    def size(argument: Any) -> int:
        if isinstance(argument, View):
            return _POINTER_BYTES + _OFFSET_BYTES
        if isinstance(argument, Table | Counters | None):
            return _POINTER_BYTES
        return argument.dtype.itemsize * getattr(argument, "size", 1)

    if (nbytes := sum(map(size, arguments))) > device.max_argument_bytes:
        raise BackendError(
            f"its kernel needs {nbytes} bytes of arguments, and {device.name} takes only "
            f"{device.max_argument_bytes}"
        )


class PlanningContext:
    """Where a plan is being made: all that a backend needs beside the problem."""

    def __init__(
        self,
        device: Device,
        queue: cl.CommandQueue,
        indirect_operands: frozenset[str] = frozenset(),
        operand_bytes: int = 0,
    ) -> None:
        self.device = device
        self.full_profile = replace(device.profile, runs_in_order=is_in_order(queue))
        self.profile = self.full_profile  # or with smaller work-groups, once a kernel has asked for them
        self.queue = queue  # clmath's own wrapper, which a launch may keep
        # No library takes these as they are: they are in shared virtual memory, or at a loose alignment.
        self.indirect_operands = indirect_operands
        self.scratch = Scratch()
        self._operand_bytes = operand_bytes

    def bind(self, calls: Sequence[KernelCall]) -> list[Launch]:
        self.check_fits(calls)
        with naming_pyopencl_cache():
            return [KernelLaunch(self.device, call) for call in calls]

    def check_fits(self, calls: Sequence[KernelCall]) -> None:
        """Refuses a job that is too large, before any time goes into its kernels and tables."""
        tables = {x for call in calls for x in call.arguments.values() if isinstance(x, Table)}
        table_bytes = [table.nbytes for table in tables]
        self.device.check_fits("the working space", max([self.scratch.peak_bytes, *table_bytes]))
        own_bytes = self.scratch.peak_bytes + sum(table_bytes)
        if (
            own_bytes > self.profile.scratch_limit
            and own_bytes + self._operand_bytes > self.device.memory_bytes
        ):
            raise DeviceMemoryError(
                f"the working space needs {own_bytes:,} bytes beside the operands' {self._operand_bytes:,}, "
                f"but {self.device.name} has {self.device.memory_bytes:,} in all; split the job"
            )
