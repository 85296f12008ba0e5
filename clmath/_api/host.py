"""numpy operands, described as they will lie on the device. So a call is validated before anything moves."""

from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clmath._problem.operand import check_dtype, check_unmasked, check_writable, view_of
from clmath._problem.view import OUT
from clmath._runtime.host_layout import HostLayout, in_packed_order
from clmath._runtime.transfer import Transfers

_PYTHON_NUMBERS = bool, int, float, complex


class HostInput:
    """After `upload` it has all that a run reads of a pyopencl array."""

    offset = 0
    events = ()
    queue = None

    def __init__(self, name: str, array: np.ndarray, is_number: bool = False) -> None:
        self.name, self.array = name, array
        self.is_number = is_number  # so nothing can change it while the call waits
        self.shape, self.dtype = array.shape, array.dtype.newbyteorder("=")
        self.base_data: cl.Buffer | None = None
        self.allocator: Any = None
        layout = HostLayout.packed(array)
        self.strides, self.nbytes = layout.strides, layout.nbytes

    def upload(self, transfers: Transfers) -> None:
        if self.nbytes:
            self.base_data = transfers.upload(self.name, in_packed_order(self.array))


class HostOutput:
    """A numpy `out`. The result is made in its type and order, so that it can be copied straight in."""

    offset = 0

    def __init__(self, array: np.ndarray) -> None:
        check_out(array)
        view = view_of(OUT, array)
        check_writable(view)
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        dense = view if array.flags.forc else view.dense(OUT, array.dtype, array.shape)
        self.strides = dense.byte_strides


def check_out(out: Any) -> None:
    """What a signature does not tell of it."""
    if type(out) is not np.ndarray:
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out is of type {type(out).__name__}; give a numpy array or a pyopencl Array")
        check_unmasked(OUT, out)
    if not out.flags.writeable:
        raise ValueError("out is read-only; give a writeable array")


def host_inputs(inputs: dict[str, Any]) -> dict[str, Any]:
    """Each that is no pyopencl array becomes a HostInput."""
    hosts = {}
    for name, array in as_arrays(inputs).items():
        given = inputs[name]
        is_described = isinstance(given, Array | HostInput)
        hosts[name] = given if is_described else HostInput(name, array, type(given) in _PYTHON_NUMBERS)
    return hosts


def as_arrays(inputs: dict[str, Any]) -> dict[str, Any]:
    """Each that is no pyopencl array becomes a plain numpy one."""
    numbers = {name: x for name, x in inputs.items() if type(x) in _PYTHON_NUMBERS}
    arrays = {
        name: x if isinstance(x, Array) else x.array if isinstance(x, HostInput) else as_numpy(name, x)
        for name, x in inputs.items()
        if name not in numbers
    }
    # As in numpy, a Python number takes the arrays' precision.
    types = [array.dtype for array in arrays.values()]
    for name, number in numbers.items():
        arrays[name] = as_numpy(name, np.asarray(number, np.result_type(number, *types)))
    return {name: arrays[name] for name in inputs}


def as_numpy(name: str, operand: Any) -> np.ndarray:
    """A view where numpy can make one, so its values are not read yet."""
    if isinstance(operand, cl.MemoryObjectHolder):
        raise TypeError(
            f"{name} is a bare buffer; wrap it: pyopencl.array.Array(queue, shape, dtype, data={name})"
        )
    check_unmasked(name, operand)
    array = np.asarray(operand)
    check_dtype(name, array.dtype if array.dtype.isnative else array.dtype.newbyteorder("="))
    return array
