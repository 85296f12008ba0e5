"""The other libraries, each called directly and at its best.

A function here takes a case and its operands in the library's own form, makes any plan, and returns the
call to time. That call leaves its result in the last operand, or returns it if it cannot.
"""

import math
import os
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

import clmath
from perf.cases import ACTIVATIONS, Dct, Dft, Gemm, transposed

Call = Callable[[], Any]

FFTW_PLANNING_SECONDS = 3

_BLAS_LETTERS = {"float16": "H", "float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}

# CLBlast has no tuning for recent NVIDIA chips. This set was the best of six on an H100.
_CLBLAST_TUNING = {"GEMMK": 0, "KREG": 1, "KWG": 16, "KWI": 2, "MWG": 128, "NWG": 128, "VWM": 2, "VWN": 2}
_CLBLAST_TUNING |= dict.fromkeys(["MDIMA", "MDIMC", "NDIMB", "NDIMC"], 16)
_CLBLAST_TUNING |= dict.fromkeys(["SA", "SB", "STRM", "STRN"], 1)


class Unsupported(Exception):
    """The implementation cannot do this case."""


def _handle(ffi: Any, ctype: str, value: Any) -> Any:
    return ffi.cast(ctype, value.int_ptr)


def _handles(ffi: Any, ctype: str, value: Any) -> Any:
    return ffi.new(f"{ctype}[]", [_handle(ffi, ctype, value)])


def _direct(lib: Any, name: str, *arguments: Any) -> Call:
    """The C function itself: the table's conversions and lock would cost a peer microseconds."""
    function = getattr(lib.ffi.dlopen(lib.path) if lib.names == "modern" else lib, name)

    def call() -> None:
        if status := function(*arguments):
            raise RuntimeError(f"{name} returned {status}")

    return call


def _blas_arguments(ffi: Any, case: Gemm, transposes: dict[str, int], *arrays: Any) -> list[Any]:
    """GEMM's arguments from the transposes to C's strides, which clBLAS and CLBlast order alike."""

    def matrix(array: Any) -> list[Any]:
        between_entries = [math.prod(array.shape[-2:])] if case.stack else []
        return [_handle(ffi, "cl_mem", array.base_data), case.offset, array.shape[-1], *between_entries]

    def scalar(value: float) -> Any:
        if case.dtype == "float16":
            return int(np.float16(value).view(np.uint16))
        return (value, 0.0) if "complex" in case.dtype else value

    a, b, c = map(matrix, arrays)
    ops = [transposes[op] for op in case.trans]
    return [*ops, *case.sizes, scalar(case.alpha), *a, *b, scalar(case.beta), *c]


def clblas(case: Gemm, a: Any, b: Any, c: Any) -> Call:
    if case.stack or case.dtype == "float16":
        raise Unsupported("clBLAS has no batches and no float16")
    lib = clmath.native.load("clblas")
    transposes = {"N": lib.clblasNoTrans, "T": lib.clblasTrans, "C": lib.clblasConjTrans}
    arguments = _blas_arguments(lib.ffi, case, transposes, a, b, c)
    queues = _handles(lib.ffi, "cl_command_queue", a.queue)
    lib.clblasSetup()
    name = f"clblas{_BLAS_LETTERS[case.dtype]}gemm"
    return _direct(lib, name, lib.clblasRowMajor, *arguments, 1, queues, 0, lib.ffi.NULL, lib.ffi.NULL)


def clblast(case: Gemm, a: Any, b: Any, c: Any) -> Call:
    if case.dtype == "float16" and "cl_khr_fp16" not in a.queue.device.extensions:
        raise Unsupported("CLBlast needs cl_khr_fp16 for float16")
    lib = clmath.native.load("clblast")
    transposes = {"N": lib.CLBlastTransposeNo, "T": lib.CLBlastTransposeYes}
    transposes["C"] = lib.CLBlastTransposeConjugate
    arguments = _blas_arguments(lib.ffi, case, transposes, a, b, c)
    queue = _handles(lib.ffi, "cl_command_queue", a.queue)
    name = f"CLBlast{_BLAS_LETTERS[case.dtype]}gemm" + "StridedBatched" * len(case.stack)
    return _direct(lib, name, lib.CLBlastLayoutRowMajor, *arguments, *case.stack, queue, lib.ffi.NULL)


def clblast_tuned(case: Gemm, a: Any, b: Any, c: Any) -> Call:
    if case.dtype not in ("float32", "float64") or not a.queue.device.type & cl.device_type.GPU:
        raise Unsupported("the tuned parameters are for float32 and float64 on a GPU")
    lib = clmath.native.load("clblast")
    precision = lib.CLBlastPrecisionSingle if case.dtype == "float32" else lib.CLBlastPrecisionDouble
    names, values = zip(*_CLBLAST_TUNING.items(), strict=True)
    lib.CLBlastOverrideParameters(a.queue.device, "Xgemm", precision, len(names), names, values)
    return clblast(case, a, b, c)


def clfft(case: Dft, x: Any, out: Any = None) -> Call:
    out = x if out is None else out
    first, last = case.transformed[0], case.transformed[-1]
    leading, trailing = math.prod(case.shape[:first]), math.prod(case.shape[last + 1 :])
    if last - first + 1 != len(case.lengths) or min(leading, trailing) > 1:
        raise Unsupported("clFFT has one batch axis")
    lib = clmath.native.load("clfft")
    ffi, rank = lib.ffi, len(case.lengths)

    def strides(array: Any) -> list[int]:
        return [array.strides[axis] // array.dtype.itemsize for axis in case.transformed[::-1]]

    def distance(array: Any) -> int:
        return 1 if trailing > 1 else math.prod(array.shape[first:])

    plan = ffi.new("clfftPlanHandle *")
    try:
        lib.clfftCreateDefaultPlan(plan, x.context, rank, case.lengths[::-1])
    except clmath.Error as error:
        raise Unsupported(str(error)) from None
    layouts = [lib.CLFFT_REAL, lib.CLFFT_HERMITIAN_INTERLEAVED][:: -1 if case.to_real else 1]
    lib.clfftSetLayout(plan[0], *(layouts if case.real else [lib.CLFFT_COMPLEX_INTERLEAVED] * 2))
    lib.clfftSetPlanPrecision(plan[0], lib.CLFFT_DOUBLE if np.finfo(x.dtype).bits == 64 else lib.CLFFT_SINGLE)
    lib.clfftSetResultLocation(plan[0], lib.CLFFT_INPLACE if case.inplace else lib.CLFFT_OUTOFPLACE)
    lib.clfftSetPlanInStride(plan[0], rank, strides(x))
    lib.clfftSetPlanOutStride(plan[0], rank, strides(out))
    lib.clfftSetPlanDistance(plan[0], distance(x), distance(out))
    lib.clfftSetPlanBatchSize(plan[0], leading * trailing)
    lib.clfftSetPlanScale(plan[0], lib.CLFFT_BACKWARD, 1.0)
    queues = _handles(ffi, "cl_command_queue", x.queue)
    lib.clfftBakePlan(plan[0], 1, queues, ffi.NULL, ffi.NULL)
    direction = lib.CLFFT_BACKWARD if case.inverse or case.to_real else lib.CLFFT_FORWARD
    buffers = [_handles(ffi, "cl_mem", array.data) for array in (x, out)]
    null = ffi.NULL
    call = _direct(lib, "clfftEnqueueTransform", plan[0], direction, 1, queues, 0, null, null, *buffers, null)
    weakref.finalize(call, lib.clfftDestroyPlan, plan)
    return call


def vkfft_app(signal: Any, **options: Any) -> Any:
    """A plan for arrays like `signal`, unscaled by default."""
    from pyvkfft.opencl import VkFFTApp

    try:
        return VkFFTApp(signal.shape, signal.dtype, signal.queue, **{"norm": 0, **options})
    except RuntimeError as error:
        raise Unsupported(str(error)) from None


def vkfft(case: Dft, x: Any, out: Any = None) -> Call:
    signal = out if case.to_real else x
    dct = 2 if isinstance(case, Dct) else 0
    app = vkfft_app(signal, axes=case.transformed, inplace=case.inplace, r2c=case.real, dct=dct)
    return partial(app.ifft if case.inverse or case.to_real else app.fft, x, out, x.queue)


def cublas(case: Gemm, a: Any, b: Any, *rest: Any) -> Call:
    """Through PyTorch, whose activation is a kernel of its own."""
    import torch

    a, b, c = transposed(a, case.trans[0]), transposed(b, case.trans[1]), rest[-1]
    if case.activation:
        layer = partial(torch.baddbmm if case.stack else torch.addmm, rest[0], a, b, out=c)
        if case.activation == "relu":
            return lambda: layer().relu_()
        return lambda: torch.nn.functional.gelu(layer(), approximate="tanh")
    return partial(c.baddbmm_ if case.stack else c.addmm_, a, b, beta=case.beta, alpha=case.alpha)


def cufft(case: Dft, x: Any, out: Any = None) -> Call:
    from cupy.cuda.cufft import CUFFT_FORWARD, CUFFT_INVERSE
    from cupyx.scipy.fftpack import get_fft_plan

    if case.transformed != tuple(range(case.transformed[0], x.ndim)) or len(case.lengths) > 3:
        raise Unsupported("CuPy plans up to three last axes without copies")
    kind = "C2R" if case.to_real else "R2C" if case.real else "C2C"
    plan = get_fft_plan(x, case.lengths, case.transformed, kind)
    direction = CUFFT_INVERSE if case.inverse or case.to_real else CUFFT_FORWARD
    return partial(plan.fft, x, x if out is None else out, direction)


def numpy(case: Gemm, a: Any, b: Any, *rest: Any) -> Call:
    if case.dtype == "float16":
        raise Unsupported("numpy has no BLAS for float16")
    a, b, c = transposed(a, case.trans[0]), transposed(b, case.trans[1]), rest[-1]
    if case.activation:
        return lambda: ACTIVATIONS[case.activation](a @ b + rest[0])
    if (case.alpha, case.beta) == (1, 0):
        return partial(np.matmul, a, b, out=c)
    return lambda: case.alpha * (a @ b) + case.beta * c


def pyfftw(case: Dft, x: Any, out: Any = None) -> Call:
    """With a measured plan, on aligned arrays of its own, which the planning overwrites."""
    import pyfftw

    source = pyfftw.empty_aligned(x.shape, x.dtype)
    target = source if out is None else pyfftw.empty_aligned(out.shape, out.dtype)
    direction: Any = "FFTW_BACKWARD" if case.inverse or case.to_real else "FFTW_FORWARD"
    if isinstance(case, Dct):
        direction = ["FFTW_REDFT10"] * len(case.transformed)
    options = {"threads": os.cpu_count(), "planning_timelimit": FFTW_PLANNING_SECONDS}
    plan = pyfftw.FFTW(source, target, case.transformed, direction, ["FFTW_MEASURE"], **options)
    source[...] = x

    def call() -> Any:
        plan.execute()
        return target

    return call


def scipy(case: Dft, x: Any, out: Any = None) -> Call:
    import scipy.fft

    transform = getattr(scipy.fft, "irfftn" if case.to_real else case.function)
    unscaled = "forward" if case.inverse or case.to_real else "backward"
    return partial(
        transform,
        x,
        s=case.lengths,
        axes=case.transformed,
        norm=unscaled,
        overwrite_x=case.inplace,
        workers=-1,
    )
