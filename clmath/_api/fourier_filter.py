"""Filtering by any elementwise function of the spectrum."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import pyopencl as cl

from clmath._api.functions import call_with_functions
from clmath._api.request import Request
from clmath._problem.dft import integers
from clmath._problem.fourier_filter import fourier_filter_problem


def fourier_filter(
    x: Any,
    response: Any,
    axes: int | Sequence[int] | None = None,
    *,
    s: int | Sequence[int] | None = None,
    pre: Callable[[Any], Any] | None = None,
    post: Callable[[Any], Any] | None = None,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """Return `post(inverse(response(forward(pre(x), s))))`, cropped to the shape of `x` before `post`.

    `response` is an elementwise function of the spectrum, or an array or a number to multiply it by.
    A real signal has the half spectrum, as in rfftn, and a real result. The rest is as in clmath.dft.
    """
    options = {
        "axes": None if axes is None else integers("axes", axes),
        "s": None if s is None else integers("s", s),
    }
    return call_with_functions(
        partial(Request, fourier_filter_problem, {"x": x}, options, out, queue, wait_for, backend),
        (fourier_filter_problem, *options.values(), backend),
        {"pre": pre, "response": response if callable(response) else lambda z: z * response, "post": post},
        (x,),
        (),
        out,
        queue,
        wait_for,
    )
