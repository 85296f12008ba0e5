"""Puts a call's elementwise functions into its request."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clmath._api.request import Request
from clmath._problem.functions.trace import Trace, traced


def add_function(
    request: Request, name: str, function: Callable[..., Any] | None, arguments: int = 1
) -> None:
    """Its trace becomes the option `name`. What it captures becomes inputs and scalars like any other."""
    if function is None:
        request.options[name] = None
    else:
        add_traced(request, name, *traced(name, function, arguments))


def add_traced(request: Request, name: str, trace: Trace, arrays: list[Any], numbers: list[Any]) -> None:
    request.inputs.update(zip(trace.array_names, arrays, strict=False))
    request.scalars.update(zip(trace.number_names, numbers, strict=False))
    request.options[name] = trace


def dtype_or_none(dtype: Any) -> np.dtype | None:
    return None if dtype is None else np.dtype(dtype)
