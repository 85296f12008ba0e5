"""The public elementwise functions."""

from collections.abc import Callable, Iterable
from typing import Any

import pyopencl as cl

from clmath._api.copy import dispatch_copy
from clmath._api.functions import add_traced, dtype_or_none
from clmath._api.request import Request, dispatch, layout_of
from clmath._problem.apply import apply_problem, argument_names
from clmath._problem.copy import copy_problem
from clmath._problem.functions.trace import traced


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
    trace, captured, numbers = traced("function", function, len(arrays))
    operands = (*arrays, *captured)
    signature = plans = None
    try:
        signature = trace, dtype, backend, layout_of(out), *map(layout_of, operands)
        on: Any = arrays[0].queue if queue is None else queue
        state = on._clmath.state
        plans = state.calls[signature]
    except (AttributeError, KeyError, TypeError):  # numpy operands, a new signature or bad arguments
        pass
    if plans is not None:
        return state.run(plans, on, operands, out, tuple(numbers), wait_for)

    inputs = dict(zip(argument_names(len(arrays)), arrays, strict=False))
    request = Request(apply_problem, inputs, {"dtype": dtype_or_none(dtype)}, out, queue, wait_for, backend)
    add_traced(request, "function", trace, captured, numbers)
    return dispatch(request, signature)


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
