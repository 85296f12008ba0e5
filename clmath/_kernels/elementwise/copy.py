"""The strided copy: an operation of its own, and the adapter that fits views to what a backend accepts."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from clmath._kernels.call import Argument, KernelCall, Scalar
from clmath._kernels.elementwise.apply import map_expression
from clmath._kernels.elementwise.walk import Walk, Wrap
from clmath._kernels.profile import DeviceProfile
from clmath._problem.functions.expression import Expression, Node
from clmath._problem.view import View


def copy(
    profile: DeviceProfile,
    source: View | None,
    target: View,
    *,
    scale: complex | str = 1,
    conjugate: bool = False,
    rolls: Mapping[int, int] | None = None,
) -> list[KernelCall]:
    """target = scale * source, converted to target's type; a real target takes the real part.

    Along each axis a longer source is cropped and a shorter one is padded with zeros. None is all padding.
    `rolls` then gives some axes a step for numpy.roll. `scale` may name a run-time scalar.
    The views must not overlap, except that they may be the same where nothing is rolled.
    """
    if not target.size:
        return []
    if source is None or not source.size:
        target = _as_bits(target)
        zeros = Expression((Node("number", target.dtype, (0,)),))
        return map_expression(profile, zeros, [target.dtype.type(0)], Walk.over([target]))

    conjugate = conjugate and source.dtype.kind == "c"
    if source.dtype == target.dtype and scale == 1 and not conjugate:
        source, target = _as_bits(source), _as_bits(target)
    expression = Expression.identity(source.dtype)
    if conjugate:
        expression = expression.then("conjugate", source.dtype)
    numbers: list[Argument] = []
    if scale != 1:
        expression = _scaled(expression, target.dtype)
        dtype = expression.numbers[0].dtype
        numbers = [Scalar(scale, dtype) if isinstance(scale, str) else dtype.type(scale)]
    walk = Walk.over([source, target], _wraps(source, target, rolls or {}))
    return map_expression(profile, expression.cast_to(target.dtype), numbers, walk)


def _as_bits(view: View) -> View:
    """So that all real types of one size share their kernels, and NaN keeps its payload."""
    return view if view.dtype.kind == "c" else replace(view, dtype=np.dtype(f"u{view.dtype.itemsize}"))


def _scaled(value: Expression, target_type: np.dtype) -> Expression:
    """Integers are scaled in the target's type. For all else the factor is complex."""
    is_whole = target_type.kind in "biu"
    is_double = value.dtype.char in "dD" or target_type.char in "dD"
    dtype = target_type if is_whole else np.dtype(np.complex128 if is_double else np.complex64)
    nodes = value.cast_to(dtype).nodes
    product = Node("multiply" if is_whole else "scale", dtype, (len(nodes) - 1, len(nodes)))
    return Expression((*nodes, Node("number", dtype, (0,)), product))


def _wraps(source: View, target: View, rolls: Mapping[int, int]) -> dict[int, Wrap]:
    wraps = {
        axis: Wrap(-rolls.get(axis, 0) % length, length, min(length, source.shape[axis]))
        for axis, length in enumerate(target.shape)
    }
    return {axis: wrap for axis, wrap in wraps.items() if wrap.start or wrap.filled < wrap.period}
