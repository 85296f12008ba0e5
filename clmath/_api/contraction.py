"""The public contractions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clmath._api.functions import dtype_or_none
from clmath._api.host import HostInput, as_numpy
from clmath._api.request import Request, dispatch, try_repeat
from clmath._problem.contraction.order import search_or_path
from clmath._problem.contraction.problem import einsum_problem, tensordot_problem
from clmath._problem.contraction.subscripts import Sublists, sublist, tensordot_axes

_SCALARS = {"alpha": 1, "beta": 0}  # of every product
_SCALAR_VALUES = tuple(_SCALARS.values())


def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    dtype: Any = None,
    optimize: Any = True,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """numpy.einsum on an OpenCL device, with subscripts in a string or in a list after each operand.

    It takes the operands two at a time, in the order of numpy.einsum_path, and runs them as matrix products
    where it can. `optimize` may name its search, "greedy" or "optimal", or give a path.
    `dtype`, `out`, `queue`, `wait_for` and `backend` are as in clmath.gemm.
    """
    if not isinstance(subscripts, str):
        subscripts, operands = _interleaved((subscripts, *operands))
    search = None if optimize is True else search_or_path(optimize)
    key = einsum_problem, subscripts, search, dtype, backend
    signature, result = try_repeat(key, operands, _SCALAR_VALUES, out, queue, wait_for)
    if result is not None:
        return result
    dtype = dtype_or_none(dtype)
    inputs = _typed({f"operand {position}": operand for position, operand in enumerate(operands)}, dtype)
    options = {"subscripts": subscripts, "search": search, "dtype": dtype}
    request = Request(einsum_problem, inputs, options, out, queue, wait_for, backend, scalars=_SCALARS)
    return dispatch(request, signature)


def tensordot(
    a: Any,
    b: Any,
    axes: int | Sequence[int | Sequence[int]] = 2,
    *,
    dtype: Any = None,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """numpy.tensordot on an OpenCL device: the sums over the last `axes` axes of `a` and the first of `b`.

    `axes` may also be a pair, with the axes of `a` and those of `b`.
    `dtype`, `out`, `queue`, `wait_for` and `backend` are as in clmath.gemm.
    """
    summed = axes if type(axes) is int else tensordot_axes(axes)
    key = tensordot_problem, summed, dtype, backend
    signature, result = try_repeat(key, (a, b), _SCALAR_VALUES, out, queue, wait_for)
    if result is not None:
        return result
    dtype = dtype_or_none(dtype)
    inputs, options = _typed({"a": a, "b": b}, dtype), {"axes": summed, "dtype": dtype}
    request = Request(tensordot_problem, inputs, options, out, queue, wait_for, backend, scalars=_SCALARS)
    return dispatch(request, signature)


def _interleaved(arguments: tuple[Any, ...]) -> tuple[Sublists, tuple[Any, ...]]:
    if len(arguments) < 2:
        raise ValueError("einsum needs a string of subscripts and the operands, or a list after each operand")
    lists = arguments[1::2]
    inputs = tuple(sublist(f"the list of operand {position}", each) for position, each in enumerate(lists))
    output = sublist("the output's list", arguments[-1]) if len(arguments) % 2 else None
    return Sublists(inputs, output), arguments[: 2 * len(lists) : 2]


def _typed(inputs: dict[str, Any], dtype: np.dtype | None) -> dict[str, Any]:
    """Unlike a ufunc, numpy's contractions give a Python number the widest type of its kind."""

    def number(name: str, value: complex) -> HostInput:
        array = as_numpy(name, np.asarray(value))
        if dtype is not None and np.can_cast(array.dtype, dtype, "same_kind"):
            array = as_numpy("dtype", array.astype(dtype))  # here, since the device may lack doubles
        return HostInput(name, array, is_number=True)

    return {
        name: number(name, x) if type(x) in (bool, int, float, complex) else x for name, x in inputs.items()
    }
