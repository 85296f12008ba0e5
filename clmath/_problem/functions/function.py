"""A typed function together with the operands that it has captured."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clmath._problem.functions.expression import Expression, Node, typed
from clmath._problem.functions.trace import Trace
from clmath._problem.operand import broadcast_shapes, view_of
from clmath._problem.view import View


@dataclass(frozen=True)
class Function:
    """The expression's arrays are the function's arguments, and then `captured`."""

    expression: Expression
    captured: tuple[View, ...] = ()  # broadcast to the shape of the arguments
    numbers: tuple[str, ...] = ()  # the problem's scalar for each position of a number

    @property
    def dtype(self) -> np.dtype:
        return self.expression.dtype

    @staticmethod
    def identity(dtype: np.dtype) -> "Function":
        return Function(Expression.identity(dtype))

    def taking(self, types: Sequence[np.dtype]) -> "Function":
        """For arguments of these types, which it casts to its own."""
        loads = [Node("array", dtype, (position,)) for position, dtype in enumerate(types)]

        def moved(node: Node) -> Node:
            if node.operation == "array" and node.arguments[0] < len(loads):
                return node._replace(operation="cast")
            if node.operation in ("array", "number"):
                return node
            return node._replace(arguments=tuple(len(loads) + earlier for earlier in node.arguments))

        return replace(self, expression=Expression((*loads, *map(moved, self.expression.nodes))))

    def with_captured(self, change: Callable[[View], View]) -> "Function":
        return replace(self, captured=tuple(map(change, self.captured)))

    def returning(self, dtype: np.dtype) -> "Function":
        """With a cast of its result."""
        return replace(self, expression=self.expression.cast_to(dtype))


def function_of(
    trace: Trace, operands: Mapping[str, Any], argument_types: Sequence[np.dtype], shape: tuple[int, ...]
) -> Function:
    """`operands` holds the captured arrays under their names, and `shape` is that of the arguments."""
    captured = [view_of(name, operands[name]) for name in trace.array_names]
    for view in captured:
        if broadcast_shapes(view.shape, shape) != shape:
            raise ValueError(
                f"{view.operand} has shape {view.shape}, which does not broadcast to its value's {shape}"
            )
    expression = typed(trace, [*argument_types, *(view.dtype for view in captured)])
    return Function(expression, tuple(view.broadcast_to(shape) for view in captured), trace.number_names)
