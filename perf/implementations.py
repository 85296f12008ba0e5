"""What is timed: clmath on each backend, the peers, and baselines for the cost around a kernel."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyopencl as cl
import pyopencl.array

import clmath
from clmath import fft
from clmath._runtime.lifetime import state_of
from perf import array_peers, call_peers, convolution_peers, function_calls, memories, peers, vkfft_steps
from perf.cases import ACTIVATIONS, Case, Convolution, Dct, Dft, Elementwise, Gemm, Step
from perf.cases.calls import ArrayCall, GemmCall, SignalCall, TensordotCall, TransformCall
from perf.peers import Call


@dataclass(frozen=True)
class Implementation:
    supports: Callable[[Case], bool]
    prepare: Callable[..., Call]
    memory: type[memories.Host] = memories.OpenCL
    load: Callable[[], str] = lambda: ""  # gives the version; raises if the implementation is unavailable
    is_library: bool = True  # takes a case's `library_operands`, not its `inputs`


def _clmath(backend: str | None, case: Case, *arrays: Any) -> Call:
    """Lambdas with plain keywords, as users call: `partial` would add the merging of a dict."""
    x, out = arrays[0], arrays[-1]
    if isinstance(case, ArrayCall):
        return call_peers.in_clmath(case, *arrays)
    if isinstance(case, Step):
        return function_calls.step(backend, case, *arrays)
    if isinstance(case, Elementwise):
        return function_calls.elementwise(case, *arrays)
    if isinstance(case, Gemm) and case.activation:
        (b, bias), post, (op_a, op_b) = arrays[1:3], ACTIVATIONS[case.activation], tuple(case.trans)
        return lambda: clmath.gemm(
            x, b, bias, trans_a=op_a, trans_b=op_b, post=post, out=out, backend=backend
        )
    if isinstance(case, Gemm):
        b, c = arrays[1], arrays[2] if case.beta else None
        if c is not None and case.trans_c:
            c = c.transpose((*range(c.ndim - 2), c.ndim - 1, c.ndim - 2))
        gemm, alpha, beta, (op_a, op_b) = clmath.gemm, case.alpha, case.beta, tuple(case.trans)
        return lambda: gemm(
            x, b, c, alpha=alpha, beta=beta, trans_a=op_a, trans_b=op_b, out=out, backend=backend
        )
    if isinstance(case, Convolution):
        prepared = fft.Filter(case.kernel(), case.mode, case.axes, backend=backend)
        return lambda: prepared(x, out=out)
    assert isinstance(case, Dft)
    if case.function in ("hfftn", "dctn"):
        return _clmath_fft(backend, case, *arrays)
    dft, axes, inverse, real, norm = clmath.dft, case.transformed, case.inverse, case.real, case.norm
    s = case.lengths if case.to_real else None
    return lambda: dft(x, axes, inverse=inverse, real=real, s=s, norm=norm, out=out, backend=backend)


def _clmath_fft(backend: str | None, case: Dft, *arrays: Any) -> Call:
    transform = getattr(fft, case.function)
    x, s, axes, norm, out = arrays[0], case.lengths, case.transformed, case.norm, arrays[-1]
    return lambda: transform(x, s=s, axes=axes, norm=norm, out=out, backend=backend)


def _bare_enqueue(case: Case, *arrays: Any) -> Call:
    """An empty kernel with the operands already set, since a driver takes time for each buffer."""
    queue = arrays[0].queue
    parameters = ", ".join(f"global char *operand{i}" for i in range(len(arrays)))
    kernel = cl.Kernel(
        cl.Program(queue.context, f"kernel void nothing({parameters}) {{}}").build(), "nothing"
    )
    kernel.set_args(*(array.base_data for array in arrays))
    return partial(cl.enqueue_nd_range_kernel, queue, kernel, (1,), (1,))


def _own_launches(case: Case, *arrays: Any) -> Call:
    """What a repeated call asks of the driver, without the Python before and after."""
    call = _clmath(None, case, *arrays)
    for _ in range(3):  # until it is a repeat
        call()
    state = state_of(arrays[0].queue)
    for plans in state.calls.values():
        plans.used = False
    call()
    ((launch,),) = (plans.latest.replay for plans in state.calls.values() if plans.used)
    return partial(launch, [])


def _plain_transfers(case: Case, *arrays: Any) -> Call:
    """What users write without clmath's help: `to_device`, the call, `get`."""
    queue = clmath.default_queue()

    def call() -> None:
        inputs = [cl.array.to_device(queue, x) for x in arrays[:-1] or arrays]
        out = cl.array.empty(queue, case.out_shape, case.out_dtype)
        _clmath(None, case, *inputs, out)()
        out.get(ary=arrays[-1])

    return call


def _kind(case: Case) -> type[Case]:
    return next((family for family in (Step, Elementwise) if isinstance(case, family)), type(case))


def _timed(*kinds: type[Case]) -> Callable[[Case], bool]:
    return lambda case: _kind(case) in kinds and not (case.overhead or case.host)


def _is_plain_product(case: Case) -> bool:
    return isinstance(case, Gemm) and not case.activation and _timed(Gemm)(case)


def _by_kind(calls: dict[type[Case], Callable[..., Call]], **rest: Any) -> Implementation:
    """A peer that has a function for each kind of case."""
    return Implementation(_timed(*calls), lambda case, *arrays: calls[_kind(case)](case, *arrays), **rest)


def _with_calls(
    peer: Implementation, prepare: Callable[..., Call], takes: Callable[[Any], bool]
) -> Implementation:
    """The peer, which also runs those calls of public functions that it `takes`."""
    return replace(
        peer,
        supports=lambda case: takes(case) if isinstance(case, ArrayCall) else peer.supports(case),
        prepare=lambda case, *arrays: (prepare if isinstance(case, ArrayCall) else peer.prepare)(
            case, *arrays
        ),
    )


def _module(name: str, *parts: str) -> Callable[[], str]:
    def load() -> str:
        for part in parts:
            importlib.import_module(part)
        return f"{name.partition('.')[0]} {importlib.import_module(name).__version__}"

    return load


def _native(name: str) -> Callable[[], str]:
    def load() -> str:
        lib = clmath.native.load(name)
        return f"{name} {'.'.join(map(str, lib.version or ['of unknown version']))}"

    return load


_load_vkfft = _module("pyvkfft.version", "pyvkfft.opencl")

PEERS = {
    "clBLAS": Implementation(_is_plain_product, peers.clblas, load=_native("clblas")),
    "CLBlast": Implementation(_is_plain_product, peers.clblast, load=_native("clblast")),
    "CLBlast-tuned": Implementation(_is_plain_product, peers.clblast_tuned, load=_native("clblast")),
    "cuBLAS": Implementation(_timed(Gemm), peers.cublas, memories.Torch, _module("torch")),
    "numpy": _by_kind(
        {Gemm: peers.numpy, Elementwise: partial(array_peers.elementwise, "numpy")},
        memory=memories.Host,
        load=_module("numpy"),
    ),
    "clFFT": Implementation(_timed(Dft), peers.clfft, load=_native("clfft")),
    "VkFFT": _by_kind(
        {Dft: peers.vkfft, Dct: peers.vkfft, Convolution: convolution_peers.vkfft, Step: vkfft_steps.step},
        load=_load_vkfft,
    ),
    "VkFFT-fused": Implementation(
        _timed(Convolution), partial(convolution_peers.vkfft, fused=True), load=_load_vkfft
    ),
    "cuFFT": Implementation(_timed(Dft), peers.cufft, memories.CuPy, _module("cupy", "cupyx.scipy.fftpack")),
    "CuPy": Implementation(
        _timed(Elementwise),
        partial(array_peers.elementwise, "cupy"),
        memories.CuPy,
        _module("cupy", "cupyx.scipy.signal"),
    ),
    "PyTorch": Implementation(
        _timed(Step), array_peers.torch_step, memories.TorchBesideOpenCL, _module("torch")
    ),
    "scipy": _by_kind(
        {
            Dft: peers.scipy,
            Dct: peers.scipy,
            Convolution: convolution_peers.scipy,
            Step: array_peers.scipy_step,
        },
        memory=memories.Host,
        load=_module("scipy", "scipy.fft"),
    ),
    "pyFFTW": Implementation(_timed(Dft, Dct), peers.pyfftw, memories.Host, _module("pyfftw")),
    "enqueue": Implementation(lambda case: case.overhead, _bare_enqueue),
    "launch": Implementation(
        lambda case: case.overhead and not (isinstance(case, Gemm) and case.activation),
        _own_launches,
        is_library=False,
    ),
    "to_device": Implementation(
        lambda case: case.host and not isinstance(case, ArrayCall), _plain_transfers, is_library=False
    ),
}
PEERS |= {
    name: _with_calls(PEERS[name], prepare, takes)
    for name, prepare, takes in [
        ("numpy", call_peers.numpy, lambda case: not isinstance(case, SignalCall)),
        ("scipy", call_peers.scipy, lambda case: isinstance(case, SignalCall)),
        ("pyFFTW", call_peers.pyfftw, lambda case: isinstance(case, TransformCall)),
        ("CuPy", call_peers.cupy, lambda case: True),
        ("PyTorch", call_peers.torch, lambda case: isinstance(case, GemmCall | TensordotCall)),
    ]
}
BACKENDS = [f"clmath:{name}" for name in ("builtin", "builtin-portable", "clblas", "clblast", "clfft")]
ALL_NAMES = ["clmath", "clmath.fft", *BACKENDS, *PEERS]
GROUPS = {"backends": BACKENDS, "peers": list(PEERS)}

_ONE_OPERATION = dict.fromkeys(["clblas", "clblast", "builtin-mma", "builtin-mma-shallow"], _timed(Gemm))
_ONE_OPERATION["clfft"] = _timed(Dft, Step)


def implementation(name: str) -> Implementation:
    """`clmath:NAME` is clmath on the backend of that name, whichever it is."""
    if name == "clmath":
        return Implementation(lambda case: True, partial(_clmath, None), is_library=False)
    if name == "clmath.fft":
        return Implementation(
            lambda case: isinstance(case, Dft) and case.overhead, partial(_clmath_fft, None), is_library=False
        )
    if name.startswith("clmath:"):
        backend = name.removeprefix("clmath:")
        supports = _ONE_OPERATION.get(backend, _timed(Gemm, Dft, Dct, Convolution, Step))
        return Implementation(supports, partial(_clmath, backend), is_library=False)
    return PEERS[name]
