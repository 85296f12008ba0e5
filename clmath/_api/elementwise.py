"""The public elementwise functions."""

from collections.abc import Callable, Iterable
from typing import Any

import pyopencl as cl

from clmath._api.copy import dispatch_copy
from clmath._api.functions import call_with_functions, dtype_or_none
from clmath._api.request import Request
from clmath._problem.apply import apply_problem, argument_names
from clmath._problem.copy import copy_problem


def apply(
    function: Callable[..., Any],
    /,
    *arrays: Any,
    dtype: Any = None,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """Return `function(*arrays)` from one kernel, with numpy's broadcasting and types, on any views.

    `function` is written as for numpy, with arithmetic, comparisons, the usual ufuncs and np.where. It is
    called with symbolic values on every call, and may capture numbers and arrays.
    With `dtype`, the arrays are converted to that type first, and the result has it.
    `out`, `queue` and `wait_for` are as in clmath.dft.
    """
    if not arrays:
        raise TypeError("apply needs at least one array to give the function")
    if function is None:
        raise TypeError("function is None; give a function, such as a lambda")

    def describe() -> Request:
        inputs = dict(zip(argument_names(len(arrays)), arrays, strict=False))
        return Request(apply_problem, inputs, {"dtype": dtype_or_none(dtype)}, out, queue, wait_for, backend)

    key, functions = (apply_problem, dtype, backend), {"function": function}
    return call_with_functions(describe, key, functions, arrays, (), out, queue, wait_for, len(arrays))


def copy(
    x: Any,
    *,
    dtype: Any = None,
    order: str = "K",
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """Return a dense copy of any view, or assign it to any `out`, to which it broadcasts.

    `dtype` and `order` are as in numpy's astype. `out`, `queue` and `wait_for` are as in clmath.dft.
    """
    options = {"dtype": dtype_or_none(dtype), "order": order}
    return dispatch_copy(copy_problem, x, options, out, queue, wait_for, backend)
