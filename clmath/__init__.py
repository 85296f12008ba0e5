"""GEMM and DFT on pyopencl arrays, with numpy's answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clmath import native
from clmath._api.contraction import einsum, tensordot
from clmath._api.dft import dft
from clmath._api.elementwise import apply, copy
from clmath._api.gemm import gemm
from clmath._runtime.lifetime import default_queue, teardown
from clmath.errors import (
    BackendError,
    BuildError,
    DeviceMemoryError,
    DriverError,
    Error,
    FallbackWarning,
    ForkError,
    LibraryError,
    LibraryNotFoundError,
    NoDeviceError,
)

if TYPE_CHECKING:
    from clmath import fft, scipy_backend
    from clmath._api.explain import explain
    from clmath._cli.gather import info

__all__ = [
    "BackendError",
    "BuildError",
    "DeviceMemoryError",
    "DriverError",
    "Error",
    "FallbackWarning",
    "ForkError",
    "LibraryError",
    "LibraryNotFoundError",
    "NoDeviceError",
    "apply",
    "copy",
    "default_queue",
    "dft",
    "einsum",
    "explain",
    "fft",
    "gemm",
    "info",
    "native",
    "scipy_backend",
    "teardown",
    "tensordot",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    """The parts that most programs never use are imported on first use."""
    if name in ("fft", "scipy_backend"):
        return import_module(f"clmath.{name}")
    if name == "explain":
        return import_module("clmath._api.explain").explain
    if name == "info":
        return import_module("clmath._cli.gather").info
    raise AttributeError(f"module 'clmath' has no attribute {name!r}")
