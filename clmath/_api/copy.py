"""Copies on the device, for the functions that are made of one."""

from collections.abc import Callable
from typing import Any

from pyopencl.array import Array

from clmath._api.request import Request, dispatch, try_repeat
from clmath._problem.base import Problem
from clmath._problem.copy import roll_problem
from clmath._runtime.events import supersede


def dispatch_copy(
    validate: Callable[..., Problem],
    x: Any,
    options: dict[str, Any],
    out: Any,
    queue: Any,
    wait_for: Any,
    backend: Any = None,
) -> Any:
    signature, result = try_repeat((validate, backend, *options.values()), (x,), (), out, queue, wait_for)
    if result is not None:
        return result
    return dispatch(Request(validate, {"x": x}, options, out, queue, wait_for, backend), signature)


def roll(x: Any, steps: tuple[int, ...], out: Any, queue: Any, wait_for: Any) -> Any:
    """numpy.roll with a step for each axis. Without steps, a plain copy."""
    return dispatch_copy(roll_problem, x, {"steps": steps}, out, queue, wait_for)


def device_copy(x: Any, queue: Any, wait_for: Any = None) -> Array:
    """`x`, from the host or the device, in a new plain buffer."""
    return dispatch(Request(roll_problem, {"x": x}, {"steps": ()}, None, queue, wait_for, result_is_own=True))


def snapshot(x: Array, queue: Any, wait_for: Any) -> Array:
    """`x` as it is now, whatever is enqueued later. `queue` serves only an array that has none.

    The copy takes its place in the order of x's own queue. Its event also goes on `x`, for writes that come
    from elsewhere.
    """
    awaited = x.events.copy()
    result = device_copy(x, x.queue or queue, wait_for)
    supersede(x.events, awaited, result.events[-1])
    result.queue.flush()  # type: ignore[union-attr]
    return result
