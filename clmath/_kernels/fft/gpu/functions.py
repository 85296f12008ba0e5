"""The user's functions in a pass: which it takes, and what the template knows of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from clmath._kernels.call import Argument, Scalar
from clmath._kernels.elementwise.functions.cost import instructions
from clmath._kernels.fft.gpu import access
from clmath._kernels.fft.passes import Pass, Side
from clmath._kernels.profile import DeviceProfile
from clmath._problem.dft import DftProblem, FusedFunction
from clmath._problem.functions.expression import Expression
from clmath._problem.fused_dft import FusedFilter
from clmath._problem.view import View

# OpenCL promises a kernel 1,024 bytes of arguments. Each of these takes at most 16, and a pass needs its own.
_MAX_OPERANDS = 40


class ValueAxis(NamedTuple):
    """One or more neighbouring axes of a function's values."""

    length: int  # 0 for the outermost if it needs none, so that any batch size shares the kernel
    roll: int
    kept: int  # later indices are padding, or cropped; 0 if none are
    strides: tuple[int, ...]  # of each array, in elements
    given: int | None  # its place among the axes whose indices the caller gives


class ArrayAccess(NamedTuple):
    position: int  # 0 for `x` or `out`, and then the captured ones
    dtype: np.dtype
    lies_as_values: bool  # an element's offset is that of its value
    is_paired: bool  # one access moves the elements of two neighbouring values


@dataclass(frozen=True)
class FunctionSource:
    expression: Expression
    value_type: np.dtype  # of what the transform loads or stores
    width: int  # how many neighbouring values it takes in a call
    arrays: tuple[ArrayAccess, ...]
    axes: tuple[ValueAxis, ...]  # innermost first
    given_count: int

    @property
    def next_strides(self) -> tuple[int, ...]:
        """For each array, from one value of a pair to the other."""
        return self.axes[0].strides


class PassFunction(NamedTuple):
    """A function as one pass calls it."""

    name: str  # "pre", "response" or "post"
    fused: FusedFunction
    given_axes: tuple[int, ...]  # along which the pass knows a value's index without dividing
    width: int

    @property
    def arrays(self) -> dict[int, View]:
        """By position. A response's values stay in registers."""
        return dict(list(enumerate(self.fused.arrays))[self.name == "response" :])

    def source(self) -> FunctionSource:
        axes = self._value_axes()
        is_moved = any(axis.roll or axis.kept for axis in axes)
        dense = [prod(axis.length for axis in axes[:i]) for i in range(len(axes))]
        arrays = []
        for i, (position, view) in enumerate(self.arrays.items()):
            strides = [axis.strides[i] for axis in axes]
            is_paired = self.width == 2 and _has_aligned_pairs(view, strides)
            arrays.append(ArrayAccess(position, view.dtype, not is_moved and dense == strides, is_paired))
        if axes and not axes[-1].roll:
            axes[-1] = axes[-1]._replace(length=0)
        expression, value_type = self.fused.function.expression, self.fused.values.dtype
        return FunctionSource(
            expression, value_type, self.width, tuple(arrays), tuple(axes), len(self.given_axes)
        )

    def arguments(self) -> dict[str, Argument]:
        name, function = self.name, self.fused.function
        arguments: dict[str, Argument] = {f"{name}_array{i}": view for i, view in self.arrays.items()}
        for i, node in enumerate(function.expression.numbers):
            arguments[f"{name}_number{i}"] = Scalar(function.numbers[node.arguments[0]], node.dtype)
        return arguments

    def _value_axes(self) -> list[ValueAxis]:
        fused = self.fused
        axes: list[ValueAxis] = []
        for index in reversed(fused.values.outermost_first):
            length, kept = fused.values.shape[index], fused.array.shape[index]
            if length == 1:
                continue
            strides = tuple(view.strides[index] for view in self.arrays.values())
            given = self.given_axes.index(index) if index in self.given_axes else None
            axis = ValueAxis(length, fused.rolls[index], kept % length, strides, given)
            is_plain = not any(
                each.roll or each.kept or each.given is not None for each in (axis, *axes[-1:])
            )
            if axes and is_plain and strides == tuple(axes[-1].length * step for step in axes[-1].strides):
                axis = axes[-1]._replace(length=length * axes.pop().length)
            axes.append(axis)
        return axes


def _has_aligned_pairs(view: View, strides: list[int]) -> bool:
    is_even = view.alignment % (2 * view.dtype.itemsize) == 0 and not any(step % 2 for step in strides[1:])
    return view.dtype.kind in "fiu" and strides[0] == 1 and is_even


def functions_of(passes: Sequence[Pass]) -> dict[str, PassFunction]:
    """By name."""
    assert can_share_a_kernel(passes)
    return {function.name: function for function in _all_functions(passes)}


def can_share_a_kernel(passes: Sequence[Pass]) -> bool:
    """A kernel has one function of each name."""
    functions = set(_all_functions(passes))
    return len(functions) == len({function.name for function in functions})


def _all_functions(passes: Sequence[Pass]) -> list[PassFunction]:
    functions = []
    for each in passes:
        for name, side in ("pre", each.source), ("post", each.target):
            if side.function:
                functions.append(PassFunction(name, side.function, (side.axis,), access.width(each, side)))
        if each.response:
            functions.append(PassFunction("response", each.response, each.axes, 1))
    return functions


def exceeds_cache(view: View, profile: DeviceProfile) -> bool:
    return view.without_repeats().size * view.dtype.itemsize > profile.fft.fused_bytes


def sharing_slabs(fft_pass: Pass, profile: DeviceProfile) -> int:
    """How many outermost slabs of the batch share a captured array that is too large for the cache.

    If their tiles alternate, that array comes from memory only once.
    """
    for fused in fft_pass.functions:
        outer = next((axis for axis in fused.values.outermost_first if fused.values.shape[axis] > 1), 0)
        for view in fused.function.captured:
            if exceeds_cache(view, profile) and not view.strides[outer] and outer not in fft_pass.axes:
                return view.shape[outer]
    return 1


def can_fuse(problem: DftProblem | FusedFilter, profile: DeviceProfile) -> bool:
    expressions = [fused.function.expression for fused in problem.functions]
    return (
        all(instructions(each) <= profile.fft.most_function_instructions for each in expressions)
        and sum(len(each.arrays) + len(each.numbers) for each in expressions) <= _MAX_OPERANDS
    )


def side_arguments(name: str, side: Side) -> dict[str, Argument]:
    """A side with a function has no pointer. It has the number of reals that come before it in the values."""
    if not side.function:
        return {}
    start = (side.view.shift - side.function.values.shift) // np.finfo(side.view.dtype).dtype.itemsize
    return {name: None, f"{name}_start": np.int64(start)}
