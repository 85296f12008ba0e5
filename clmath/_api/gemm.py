"""The public matrix product. A repeated call passes through `gemm` and QueueState.run alone."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pyopencl as cl

from clmath._api.functions import call_with_functions, dtype_or_none
from clmath._api.request import Request, dispatch
from clmath._problem.base import Problem
from clmath._problem.gemm import gemm_problem, scalar
from clmath._problem.mapped_gemm import mapped_gemm_problem

_PLAIN_NUMBERS = {int, float, complex}


def gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    trans_a: str = "N",
    trans_b: str = "N",
    dtype: Any = None,
    post: Callable[[Any], Any] | None = None,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """Return `alpha * op(a) @ op(b) + beta * c`, with numpy.matmul's shapes and types.

    `trans_a` and `trans_b` choose `op`: "N" for none, "T" to transpose the last two axes, "C" to conjugate
    as well. `c` broadcasts, and is not read when `beta` is zero; nor are `a` and `b` when `alpha` is.
    `dtype` is the type to compute in. `post` is an elementwise function of the result, as for clmath.apply.

    pyopencl arrays give a pyopencl array without waiting: the work starts after `wait_for` and the
    operands' events, and leaves its event on the result. numpy arrays give a numpy array.
    Any view may be an operand or `out`. `backend` overrides the choice of the fastest.
    """
    if type(alpha) not in _PLAIN_NUMBERS:
        alpha = scalar("alpha", alpha)
    if type(beta) not in _PLAIN_NUMBERS:
        beta = scalar("beta", beta)
    if post is not None:
        arrays, numbers = (a, b) if c is None else (a, b, c), (alpha, beta)
        options, how = (trans_a, trans_b, dtype), (out, queue, wait_for, backend)
        describe = partial(_request, mapped_gemm_problem, arrays, *numbers, *options, *how)
        key = mapped_gemm_problem, _kinds(a, b, alpha, beta), options, backend
        return call_with_functions(describe, key, {"post": post}, arrays, numbers, out, queue, wait_for)

    signature: Any = None
    plans = None
    try:
        # fmt: off
        signature = (
            type(a), a.shape, a.strides, a.dtype, a.offset & 15, trans_a,
            type(b), b.shape, b.strides, b.dtype, b.offset & 15, trans_b,
            c is not None and (
                type(c), c.shape, c.strides, c.dtype, c.offset & 15, type(beta) is complex, not beta
            ),
            out is not None and (type(out), out.shape, out.strides, out.dtype, out.offset & 15),
            type(alpha) is complex, not alpha, dtype, backend,
        )
        # fmt: on
        on: Any = a.queue if queue is None else queue
        state = on._clmath.state
        try:
            plans = state.calls[signature]
        except KeyError:
            plans = state.calls[signature, _kinds_for_integers(alpha, beta)]
    except (AttributeError, KeyError, TypeError):  # numpy operands, a new signature or bad arguments
        pass
    if plans is not None:
        return state.run(plans, on, (a, b) if c is None else (a, b, c), out, (alpha, beta), wait_for)

    if signature and _may_be_whole(a, b):
        signature = signature, _kinds_for_integers(alpha, beta)
    arrays, how = (a, b) if c is None else (a, b, c), (out, queue, wait_for, backend)
    return dispatch(_request(gemm_problem, arrays, alpha, beta, trans_a, trans_b, dtype, *how), signature)


def _request(
    validate: Callable[..., Problem],
    arrays: tuple[Any, ...],
    alpha: complex,
    beta: complex,
    trans_a: str,
    trans_b: str,
    dtype: Any,
    *how: Any,
) -> Request:
    scalars = {"alpha": alpha, "beta": beta}
    options = {"trans_a": trans_a, "trans_b": trans_b, "dtype": dtype_or_none(dtype)}
    request = Request(validate, dict(zip("abc", arrays, strict=False)), scalars | options, *how)
    request.scalars = scalars
    request.options_signature = _kinds(arrays[0], arrays[1], alpha, beta), *options.values()
    return request


def _kinds(a: Any, b: Any, alpha: complex, beta: complex) -> tuple[Any, ...]:
    """Validation reads only this much of alpha and beta."""
    kinds = type(alpha) is complex, not alpha, type(beta) is complex, not beta
    return kinds + _kinds_for_integers(alpha, beta) if _may_be_whole(a, b) else kinds


def _kinds_for_integers(alpha: complex, beta: complex) -> tuple[Any, ...]:
    """The type of a product of integers depends on these too. The first lookup is faster without them."""
    return type(alpha), alpha == 1, type(beta), beta == 1


def _may_be_whole(a: Any, b: Any) -> bool:
    return not (_is_inexact(a) or _is_inexact(b))


def _is_inexact(operand: Any) -> bool:
    """False too where its type is not known yet, as for a list."""
    return getattr(getattr(operand, "dtype", None), "kind", None) in ("f", "c")
