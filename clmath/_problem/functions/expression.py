"""A traced function with numpy's types, as a list of operations that a kernel can follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clmath._problem.functions.operations import COMPARISONS, SPECIAL
from clmath._problem.functions.trace import Step, Trace
from clmath._problem.operand import check_dtype, real_type


class Node(NamedTuple):
    """`operation` is a ufunc's name, or "array", "number", "cast", "real", "imag" or "where".
    A copy's may also be "scale", a complex product in which a real factor leaves the parts unmixed.

    An array or a number has its position as its one argument. Any other node has earlier nodes, which are
    already of the types that numpy would compute in.
    """

    operation: str
    dtype: np.dtype
    arguments: tuple[int, ...]


@dataclass(frozen=True)
class Expression:
    """The last node is the result. Nothing in it is text of the user's, or the value of a number."""

    nodes: tuple[Node, ...]

    @property
    def dtype(self) -> np.dtype:
        return self.nodes[-1].dtype

    @property
    def arrays(self) -> list[Node]:
        return self._distinct("array")

    @property
    def numbers(self) -> list[Node]:
        return self._distinct("number")

    def then(self, operation: str, dtype: np.dtype) -> "Expression":
        """With one more operation on its result."""
        return Expression((*self.nodes, Node(operation, dtype, (len(self.nodes) - 1,))))

    @staticmethod
    def identity(dtype: np.dtype) -> "Expression":
        return Expression((Node("array", dtype, (0,)),))

    def cast_to(self, dtype: np.dtype) -> "Expression":
        return self if dtype == self.dtype else self.then("cast", dtype)

    def _distinct(self, operation: str) -> list[Node]:
        return [*dict.fromkeys(node for node in self.nodes if node.operation == operation)]


def typed(trace: Trace, array_types: Sequence[np.dtype]) -> Expression:
    """`array_types` are those of the function's arguments and then of its captured arrays."""
    return _Typing(trace, array_types).expression()


class _Typing:
    def __init__(self, trace: Trace, array_types: Sequence[np.dtype]) -> None:
        self._trace, self._array_types = trace, array_types
        self._nodes: list[Node] = []
        self._node_of: dict[int, int] = {}  # by step. A Python number has none, since its use gives its type

    def expression(self) -> Expression:
        for index in sorted(self._needed_steps()):
            step = self._trace.steps[index]
            if step[0] != "number":
                self._node_of[index] = self._translate(step)
        result = self._trace.result
        last = self._as(result, self._strong_type(result))
        if last != len(self._nodes) - 1:
            self._add("cast", self._nodes[last].dtype, last)
        for node in self._nodes:
            check_dtype(f"a value in {self._trace.name}", node.dtype)
        return Expression(tuple(self._nodes))

    def _needed_steps(self) -> set[int]:
        needed = {self._trace.result}
        for index in range(self._trace.result, -1, -1):
            operation, *arguments = self._trace.steps[index]
            if index in needed and operation not in ("array", "number"):
                needed.update(arguments[:1] if operation == "astype" else arguments)
        return needed

    def _translate(self, step: Step) -> int:
        operation, *arguments = step
        if operation == "array":
            return self._add("array", self._array_types[arguments[0]], arguments[0])
        if operation == "astype":
            return self._as(*arguments)
        if operation == "assign":
            source, target = map(self._strong_type, arguments)
            if not np.can_cast(source, target, "same_kind"):
                raise TypeError(f"{self._trace.name} updates a {target} value in place with a {source} one")
            return self._as(arguments[0], target)
        if operation in ("real", "imag"):
            node = self._node_of[arguments[0]]
            return self._add(operation, real_type(self._nodes[node].dtype), node)
        if operation == "where":
            condition, *choices = arguments
            types = [self._type(choice) for choice in choices]
            dtype = np.result_type(*(each() if isinstance(each, type) else each for each in types))
            nodes = self._as(condition, np.dtype(bool)), *(self._as(choice, dtype) for choice in choices)
            return self._add("where", dtype, *nodes)
        if operation in ("at least", "at most"):
            return self._clipped(*arguments, from_below=operation == "at least")
        return self._ufunc(operation, arguments)

    def _clipped(self, value: int, bound: int, *, from_below: bool) -> int:
        """numpy ignores a Python integer that no value of the type can pass."""
        dtype = self._strong_type(value)
        if not self._fits(bound, dtype) and self._is_negative(bound) == from_below:
            return self._as(value, dtype)
        return self._ufunc(np.maximum if from_below else np.minimum, [value, bound])

    def _ufunc(self, ufunc: np.ufunc, arguments: list[int]) -> int:
        name, given = ufunc.__name__, [self._type(argument) for argument in arguments]
        try:
            *loop, result = ufunc.resolve_dtypes((*given, None))
        except TypeError as error:
            types = " and ".join(getattr(each, "__name__", None) or str(each) for each in given)
            raise TypeError(
                f"{self._trace.name} uses {name}, which numpy does not have for {types}"
            ) from error
        if name in SPECIAL and result.kind == "c":
            raise TypeError(f"{self._trace.name} uses {name}, which clmath has only for real numbers")
        if name in COMPARISONS and not all(map(self._fits, arguments, loop)):
            return self._comparison_out_of_range(ufunc, arguments, loop[0])
        if name == "power" and result.kind == "i" and self._is_negative(arguments[1]):
            raise ValueError(f"{self._trace.name} raises integers to a negative power, which numpy refuses")
        return self._add(name, result, *map(self._as, arguments, loop))

    def _comparison_out_of_range(self, ufunc: np.ufunc, arguments: list[int], dtype: np.dtype) -> int:
        """numpy compares integers with any Python integer. If that does not fit, its sign decides."""
        sides = [0 if self._fits(each, dtype) else -1 if self._is_negative(each) else 1 for each in arguments]
        value = self._as(arguments[sides.index(0)], dtype)
        return self._add("equal" if ufunc(*sides) else "not_equal", np.dtype(bool), value, value)

    def _type(self, index: int) -> Any:
        """A dtype, or the type of a Python number."""
        step = self._trace.steps[index]
        return step[2] if step[0] == "number" else self._nodes[self._node_of[index]].dtype

    def _strong_type(self, index: int) -> np.dtype:
        return np.dtype(self._type(index))

    def _is_negative(self, index: int) -> bool:
        """Whether it is a negative whole number."""
        step = self._trace.steps[index]
        return step[0] == "number" and self._strong_type(index).kind in "iu" and step[3][0]

    def _fits(self, index: int, dtype: np.dtype) -> bool:
        if self._type(index) is not int or dtype.kind not in "iu":
            return True
        is_negative, bits = self._trace.steps[index][3]
        return (
            bits < 8 * dtype.itemsize if dtype.kind == "i" else bits <= 8 * dtype.itemsize and not is_negative
        )

    def _as(self, index: int, dtype: np.dtype) -> int:
        """The node with this step's value in this type. A number is passed in the type that it is used in."""
        step = self._trace.steps[index]
        if step[0] == "number":
            if not self._fits(index, dtype):
                raise OverflowError(f"{self._trace.name} uses a Python integer that does not fit {dtype}")
            return self._add("number", dtype, step[1])
        node = self._node_of[index]
        return node if self._nodes[node].dtype == dtype else self._add("cast", dtype, node)

    def _add(self, operation: str, dtype: np.dtype, *arguments: int) -> int:
        self._nodes.append(Node(operation, dtype, arguments))
        return len(self._nodes) - 1
