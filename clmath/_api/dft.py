"""The public Fourier transform. A repeated call passes through `transform` and QueueState.run alone."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import pyopencl as cl

from clmath._api.functions import call_with_functions, dtype_or_none
from clmath._api.request import Request, dispatch
from clmath._problem.dft import Cosine, Kind, Transform, dft_problem, integers
from clmath._problem.mapped_dft import mapped_dft_problem

# Looking a member up on its enum would cost a repeated call a tenth of a microsecond.
_COMPLEX, _FROM_REAL, _TO_REAL = Kind.COMPLEX, Kind.FROM_REAL, Kind.TO_REAL


def dft(
    x: Any,
    axes: int | Sequence[int] | None = None,
    *,
    inverse: bool = False,
    real: bool = False,
    s: int | Sequence[int] | None = None,
    norm: str | None = "backward",
    centered: bool = False,
    dtype: Any = None,
    pre: Callable[[Any], Any] | None = None,
    post: Callable[[Any], Any] | None = None,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """Return scipy.fft's fftn, ifftn, rfftn or irfftn of `x`, as `inverse` and `real` choose.

    `axes`, `s`, `norm` and the result's type are scipy's: single precision stays single, and integers
    become double. Any length and any number of axes work. `dtype` is the type to compute in and return.

    `pre` and `post` are elementwise functions, as for clmath.apply: the result is `post(transform(pre(x)))`.
    With `centered`, a complex transform is `fftshift(transform(ifftshift(x)))`.

    A pyopencl array gives a pyopencl array without waiting: the work starts after `wait_for` and the
    operands' events, and leaves its event on the result. A numpy array gives a numpy array.
    Any view may be `x` or `out`, and they may be the same. `backend` overrides the choice of the fastest.
    """
    kind = (_TO_REAL if inverse else _FROM_REAL) if real else _COMPLEX
    return transform(
        x, axes, s, kind, inverse, norm, centered, dtype, pre, post, out, queue, wait_for, backend
    )


def transform(
    x: Any,
    axes: Any,
    s: Any,
    kind: Kind | Cosine,
    inverse: bool,
    norm: Any,
    centered: bool,
    dtype: Any,
    pre: Any,
    post: Any,
    out: Any,
    queue: Any,
    wait_for: Any,
    backend: Any,
) -> Any:
    """`dft` with the kind apart from the direction, as the Hermitian and cosine transforms need."""
    # The signature must tell 1 from 1.0 and True, so all but plain integers are validated first.
    if axes is not None and type(axes) is not int:
        axes = integers("axes", axes)
    if s is not None and type(s) is not int:
        s = integers("s", s)
    if pre is not None or post is not None or centered:
        plain = axes, s, kind, bool(inverse), norm, dtype
        return call_with_functions(
            partial(_mapped_request, x, plain, bool(centered), out, queue, wait_for, backend),
            (mapped_dft_problem, plain, not centered, backend),
            {"pre": pre, "post": post},
            (x,),
            (),
            out,
            queue,
            wait_for,
        )

    signature = plans = None
    try:
        # fmt: off
        signature = (
            type(x), x.shape, x.strides, x.dtype, x.offset & 15,
            out is not None and (type(out), out.shape, out.strides, out.dtype, out.offset & 15),
            axes, s, kind, not inverse, norm, dtype, backend,
        )
        # fmt: on
        on = x.queue if queue is None else queue
        state = on._clmath.state
        plans = state.calls[signature]
    except (AttributeError, KeyError, TypeError):  # a numpy operand, a new signature or bad arguments
        pass
    if plans is not None:
        return state.run(plans, on, (x,), out, (), wait_for)

    options = _options(axes, s, kind, inverse, norm, dtype)
    return dispatch(Request(dft_problem, {"x": x}, options, out, queue, wait_for, backend), signature)


def _mapped_request(x: Any, plain: tuple[Any, ...], centered: bool, *how: Any) -> Request:
    options = {"transform": Transform(**_options(*plain)), "centered": centered}
    return Request(mapped_dft_problem, {"x": x}, options, *how)


def _options(axes: Any, s: Any, kind: Kind | Cosine, inverse: bool, norm: Any, dtype: Any) -> dict[str, Any]:
    """The fields of a Transform."""
    return {
        "axes": (axes,) if type(axes) is int else axes,
        "s": (s,) if type(s) is int else s,
        "kind": kind,
        "inverse": bool(inverse),
        "norm": norm,
        "dtype": dtype_or_none(dtype),
    }
