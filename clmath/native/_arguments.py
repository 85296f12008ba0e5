"""Python values as C arguments: pyopencl objects, complex numbers, lists, numpy arrays and None."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

Converter = Callable[[Any], Any]

_HANDLES = {
    "cl_mem": cl.MemoryObjectHolder,
    "cl_command_queue": cl.CommandQueue,
    "cl_context": cl.Context,
    "cl_device_id": cl.Device,
    "cl_event": cl.Event,
}


def converter(ffi: Any, c_type: str) -> Converter | None:
    """What makes a value fit `c_type`, or None if cffi needs no help. cffi's own objects always pass."""
    c_type = c_type.removeprefix("const ")
    if c_type in _HANDLES:
        return _handle(ffi, c_type)
    if c_type in ("cl_float2", "cl_double2"):
        return lambda value: (
            (value.real, value.imag) if isinstance(value, complex | Real | np.number) else value
        )
    if c_type == "cl_half":
        return _half
    if c_type.endswith(("*", ")")):
        return _pointer(ffi, c_type)
    return None


def _half(value: Any) -> Any:
    """A float is rounded to half precision. An integer is a bit pattern already, as in C."""
    is_float = isinstance(value, Real) and not isinstance(value, Integral)
    return np.float16(value).view(np.uint16) if is_float else value


def _handle(ffi: Any, c_type: str) -> Converter:
    expected, target = _HANDLES[c_type], ffi.typeof(c_type)

    def convert(value: Any) -> Any:
        if isinstance(value, Array) and c_type == "cl_mem":
            if value.offset:
                raise ValueError("the array has an offset; pass its base_data, and the offset in elements")
            value = value.base_data
        if isinstance(value, expected):
            return ffi.cast(target, value.int_ptr)  # type: ignore[attr-defined]
        if isinstance(value, ffi.CData):
            return value
        if value is None:
            return ffi.NULL
        raise TypeError(f"it is of type {type(value).__name__}; give a pyopencl.{expected.__name__}")

    return convert


def _pointer(ffi: Any, c_type: str) -> Converter:
    item_type = c_type.removesuffix("*")
    item = converter(ffi, item_type) if item_type not in (c_type, "char*") else None

    def convert(value: Any) -> Any:
        if value is None:
            return ffi.NULL
        if isinstance(value, ffi.CData):
            return value
        if isinstance(value, str):
            return value.encode()
        if isinstance(value, np.ndarray):
            return _host_memory(ffi, value) if item_type == "void" else convert(value.tolist())
        if item_type == "char*":
            # cffi keeps this list, and so the strings, alive during the call.
            return [ffi.new("char[]", text.encode()) if isinstance(text, str) else text for text in value]
        if item:
            return [
                item(each) for each in (value if isinstance(value, list | tuple) else [value])
            ] or ffi.NULL
        return value

    return convert


def _host_memory(ffi: Any, array: np.ndarray) -> Any:
    if not array.flags.forc:
        raise ValueError("the numpy array is not contiguous")
    return ffi.from_buffer(array.ravel("K"))
