"""Runs scipy.fft on the OpenCL device. This module is itself the backend:

    with scipy.fft.set_backend(clmath.scipy_backend):
        spectrum = scipy.fft.rfft2(image)

What clmath cannot do with a numpy array, such as long double, goes back to scipy.
"""

from typing import Any

import numpy as np
from pyopencl.array import Array

from clmath import fft
from clmath._problem.operand import check_dtype
from clmath.errors import BackendError, DeviceMemoryError, ForkError

__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = method.__name__
    function = getattr(fft, name) if name in fft.__all__ else None
    x = args[0] if args else kwargs.get("x", kwargs.get("a"))
    if isinstance(x, Array):
        if function is None:  # scipy would answer with a misleading remark about sequences
            raise TypeError(f"clmath has no {name} for device arrays; give it x.get() to run it in scipy")
        return function(*args, **kwargs)
    if function is None or not _is_for_the_device(x):
        return NotImplemented
    try:
        return function(*args, **kwargs)
    except (BackendError, DeviceMemoryError, ForkError):  # such as doubles on a device without them
        return NotImplemented


def _is_for_the_device(x: Any) -> bool:
    """Other libraries' arrays are left to scipy, or to their own backends."""
    if not isinstance(x, np.ndarray | list | tuple):
        return False
    try:
        check_dtype("x", np.asarray(x).dtype.newbyteorder("="))
    except TypeError:
        return False
    return True
