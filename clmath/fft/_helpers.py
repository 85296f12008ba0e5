"""Shifts, frequencies and fast lengths."""

import operator
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clmath._api.copy import device_copy, roll
from clmath._api.host import HostInput, HostOutput
from clmath._api.request import queue_for, wait_on_host
from clmath._problem.copy import roll_problem
from clmath._problem.dft import integers
from clmath._problem.operand import check_unmasked
from clmath._runtime.lifetime import state_of


def fftshift(
    x: Any,
    axes: int | Sequence[int] | None = None,
    *,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Move the zero frequency to the centre of `axes`, all by default. A numpy array stays on the host."""
    return _shift(x, axes, 1, out, queue, wait_for)


def ifftshift(
    x: Any,
    axes: int | Sequence[int] | None = None,
    *,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """The inverse of fftshift, from which it differs at odd lengths."""
    return _shift(x, axes, -1, out, queue, wait_for)


def _shift(x: Any, axes: Any, direction: int, out: Any, queue: Any, wait_for: Any) -> Any:
    check_unmasked("x", x)
    x = x if isinstance(x, Array) else np.asarray(x)
    steps = [0] * x.ndim
    for axis in range(x.ndim) if axes is None else integers("axes", axes):
        if not -x.ndim <= axis < x.ndim:
            raise np.exceptions.AxisError(axis, x.ndim, "axes")
        steps[axis] += direction * (x.shape[axis] // 2)
    if isinstance(x, Array) or not isinstance(out, np.ndarray | None):
        return roll(x, tuple(steps), out, queue, wait_for)
    if out is not None:
        roll_problem(HostInput("x", x), out=HostOutput(out), steps=())  # for its checks
    wait_on_host(wait_for)
    if out is None:
        out = np.empty_like(x)
    elif np.may_share_memory(x, out):
        x = x.copy()
    for pieces in product(*map(_rolled_pieces, x.shape, steps)):
        out[(*(to for _, to in pieces), ...)] = x[(*(source for source, _ in pieces), ...)]
    return out


def _rolled_pieces(length: int, step: int) -> list[tuple[slice, slice]]:
    """Where each piece of an axis lies, and where numpy.roll puts it."""
    step %= max(length, 1)
    if not step:
        return [(slice(None), slice(None))]
    return [(slice(None, -step), slice(step, None)), (slice(-step, None), slice(None, step))]


def fftfreq(
    n: int,
    d: float = 1.0,
    *,
    xp: Any = None,
    device: Any = None,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
) -> Any:
    """The frequencies of fft's `n` results at sample spacing `d`, in a pyopencl array if `queue` is given."""
    return _frequencies((xp or np).fft.fftfreq, n, d, device, out, queue)


def rfftfreq(
    n: int,
    d: float = 1.0,
    *,
    xp: Any = None,
    device: Any = None,
    out: Any = None,
    queue: cl.CommandQueue | None = None,
) -> Any:
    """The frequencies of rfft's `n // 2 + 1` results, in a pyopencl array if `queue` is given."""
    return _frequencies((xp or np).fft.rfftfreq, n, d, device, out, queue)


def _frequencies(compute: Any, n: int, d: float, device: Any, out: Any, queue: Any) -> Any:
    values = compute(n, d=d) if device is None else compute(n, d=d, device=device)
    if out is None and queue is None:
        return values
    queue = queue_for({"out": out}, queue)
    if not state_of(queue).device.profile.has_double:
        values = np.asarray(values, np.float32)
    return device_copy(values, queue) if out is None else roll(values, (), out, queue, None)


def next_fast_len(target: int, real: bool = False) -> int:
    """The least length from `target` up with no prime factor over 11, or over 5 if `real`, as in scipy."""
    target, odd_parts = _smooth_odd_numbers(target, real)
    return target and min(part << ((target - 1) // part).bit_length() for part in odd_parts)


def prev_fast_len(target: int, real: bool = False) -> int:
    """The greatest such length up to `target`."""
    target, odd_parts = _smooth_odd_numbers(target, real)
    return target and max(part << (target // part).bit_length() - 1 for part in odd_parts if part <= target)


def _smooth_odd_numbers(target: Any, real: bool) -> tuple[int, list[int]]:
    """The target as an int; and all such numbers up to it, with the first ones beyond."""
    target = operator.index(target)
    if not 0 <= target < 1 << 62:
        raise ValueError(f"target is {target}; give a length from 0 to 2**62 - 1")
    odd_parts = [1]
    for prime in (3, 5) if real else (3, 5, 7, 11):
        for part in odd_parts:  # visits what it appends, and so takes each power
            if part < target:
                odd_parts.append(part * prime)
    return target, odd_parts
