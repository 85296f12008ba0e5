"""Calls of any public function, by clmath and by the array libraries."""

import os
from types import SimpleNamespace
from typing import Any

import numpy as np

from perf import memories
from perf.cases.calls import ArrayCall, Library, TransformCall
from perf.cases.calls.base import scipy_library
from perf.peers import FFTW_PLANNING_SECONDS, Call, Unsupported

# Without a BLAS for their types, larger products would take numpy many seconds.
_MOST_PLAIN_MULTIPLICATIONS = 1 << 27


def _split(case: ArrayCall, arrays: tuple[Any, ...]) -> tuple[list[Any], Any]:
    """The operands, and `out` if the call is to have one."""
    return case.operands(*arrays[:-1]), None if case.host else arrays[-1]


def in_clmath(case: ArrayCall, *arrays: Any) -> Call:
    operands, out = _split(case, arrays)
    return case.in_clmath(*operands, out=out)


def _lines(library: Library, case: ArrayCall, *arrays: Any) -> Call:
    operands, out = _split(case, arrays)
    return lambda: case.lines(library, *operands, out=out)


def _round_trip(library: Library, memory: memories.Host, case: ArrayCall, *arrays: Any) -> Call:
    """With `host`, each call uploads its operands and downloads its result."""
    if not case.host:
        return _lines(library, case, *arrays)
    operands, _ = _split(case, arrays)
    return lambda: memory.download(case.lines(library, *map(memory.upload, operands), out=None))


def _on_all_cores(call: Call) -> Call:
    import scipy.fft

    def threaded() -> Any:
        with scipy.fft.set_workers(-1):
            return call()

    return threaded


def numpy(case: ArrayCall, *arrays: Any) -> Call:
    if case.common_type.char not in "fdFD" and case.multiplications > _MOST_PLAIN_MULTIPLICATIONS:
        raise Unsupported(f"numpy has no BLAS for {case.common_type}")
    return _lines(Library(np), case, *arrays)


def scipy(case: ArrayCall, *arrays: Any) -> Call:
    return _on_all_cores(_lines(scipy_library(), case, *arrays))


def pyfftw(case: TransformCall, *arrays: Any) -> Call:
    """Through its own copy of scipy's interface, which keeps the measured plans."""
    import pyfftw.interfaces.scipy_fft

    module = pyfftw.interfaces.scipy_fft
    if not getattr(getattr(module, case.function, None), "__module__", "").startswith("pyfftw"):
        raise Unsupported(f"pyFFTW has no {case.function} of its own")
    if case.is_complex and "fft" not in case.function:
        raise Unsupported("FFTW's cosine and sine transforms take real data")
    pyfftw.interfaces.cache.enable()
    pyfftw.interfaces.cache.set_keepalive_time(10 * FFTW_PLANNING_SECONDS)
    pyfftw.config.NUM_THREADS, pyfftw.config.PLANNER_EFFORT = os.cpu_count(), "FFTW_MEASURE"
    return _lines(Library(np, module), case, *arrays)


def cupy(case: ArrayCall, *arrays: Any) -> Call:
    import cupy
    import cupyx.scipy.fft
    import cupyx.scipy.signal

    if isinstance(case, TransformCall) and "fft" not in case.function and case.type not in (2, 3):
        raise Unsupported("CuPy has cosine and sine transforms of the types 2 and 3 only")
    return _round_trip(Library(cupy, cupyx.scipy.fft, cupyx.scipy.signal), memories.CuPy(), case, *arrays)


def torch(case: ArrayCall, *arrays: Any) -> Call:
    import torch

    if len(set(case.operand_types)) > 1 or case.common_type.kind not in "fc":
        raise Unsupported("PyTorch multiplies operands of one inexact type")

    def einsum(*arguments: Any, optimize: Any) -> Any:
        return torch.einsum(*arguments)  # which finds its order by opt_einsum, if that is installed

    xp = SimpleNamespace(einsum=einsum, add=torch.add, matmul=torch.matmul, tensordot=torch.tensordot)
    return _round_trip(Library(xp), memories.TorchBesideOpenCL(), case, *arrays)
