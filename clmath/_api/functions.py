"""The way of a call that has elementwise functions."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clmath._api.request import Request, dispatch, try_repeat
from clmath._problem.functions.trace import traced


def call_with_functions(
    describe: Callable[[], Request],
    key: tuple[Any, ...],
    functions: Mapping[str, Any],
    arrays: tuple[Any, ...],
    numbers: tuple[Any, ...],
    out: Any,
    queue: Any,
    wait_for: Any,
    argument_count: int = 1,
) -> Any:
    """Each function's trace becomes the option of its name, and what it captures becomes operands.

    `describe` gives the request without them, and a repeated call does not need it. `arrays` and `numbers`
    are that request's inputs and scalars in order, and `key` is all else that its validation reads.
    """
    traces = []
    for name, function in functions.items():
        if function is not None:
            trace, captured_arrays, captured_numbers = traced(name, function, argument_count)
            traces.append(trace)
            arrays += captured_arrays
            numbers += captured_numbers
    signature, result = try_repeat((key, *traces), arrays, numbers, out, queue, wait_for)
    if result is not None:
        return result

    request = describe()
    array_names = [*request.inputs, *(name for trace in traces for name in trace.array_names)]
    number_names = [*request.scalars, *(name for trace in traces for name in trace.number_names)]
    request.inputs = dict(zip(array_names, arrays, strict=True))
    request.scalars = dict(zip(number_names, numbers, strict=True))
    request.options |= dict.fromkeys(functions) | {trace.name: trace for trace in traces}
    if request.options_signature:
        request.options_signature = request.options_signature, *traces
    return dispatch(request, signature)


def dtype_or_none(dtype: Any) -> np.dtype | None:
    return None if dtype is None else np.dtype(dtype)
