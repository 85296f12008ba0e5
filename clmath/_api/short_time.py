"""The short-time Fourier transform and its inverse."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pyopencl as cl

from clmath._api.functions import call_with_functions
from clmath._api.request import Request, dispatch
from clmath._problem.dft import integer, transform_length
from clmath._problem.short_time import istft_problem, stft_problem


def stft(
    x: Any,
    window: Any,
    hop: int,
    *,
    n: int | None = None,
    axis: int = -1,
    post: Callable[[Any], Any] | None = None,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """The spectra of frames of `x` that start `hop` apart, each multiplied by the array `window`.

    `axis` becomes two, the frames and the bins. Real frames get `rfft(frame, n)`, and complex ones `fft`.
    The signal is not padded. The rest is as in clmath.dft.
    """
    options = _options(hop, n, axis)
    describe = partial(
        Request, stft_problem, {"x": x, "window": window}, options, out, queue, wait_for, backend
    )
    key = stft_problem, *options.values(), backend
    return call_with_functions(describe, key, {"post": post}, (x, window), (), out, queue, wait_for)


def istft(
    z: Any,
    window: Any,
    hop: int,
    *,
    n: int | None = None,
    axis: int = -2,
    real: bool = True,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
    backend: str | None = None,
) -> Any:
    """The signal whose stft is closest to `z`, by least squares.

    `axis` has the frames, and the next one the bins. Give `real=False` for whole spectra.
    Samples that every frame's window leaves out are zero.
    """
    options = _options(hop, n, axis) | {"real": bool(real)}
    return dispatch(
        Request(istft_problem, {"z": z, "window": window}, options, out, queue, wait_for, backend)
    )


def _options(hop: Any, n: Any, axis: Any) -> dict[str, Any]:
    return {
        "hop": integer("hop", hop),
        "n": None if n is None else transform_length(n),
        "axis": integer("axis", axis),
    }
