"""Writes expressions as C functions. define.cl.j2 puts them into a kernel, with the helpers that they call.

A function takes its arrays' values and then its numbers. All are in working types: complex numbers have
the parts `x` and `y`, halves are floats, and booleans and small integers are ints. With a `width` above 1,
each real is a vector of so many lanes, and a complex value is a struct of two vectors.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clmath._kernels.c_types import c_type
from clmath._problem.functions.expression import Expression, Node
from clmath._problem.functions.operations import COMPARISONS
from clmath._problem.operand import real_type

_BOOL, _INT64 = np.dtype(bool), np.dtype(np.int64)
_FAMILIES = {"b": "integer", "i": "integer", "u": "integer", "f": "real", "c": "complex"}
_LOGICAL = {
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
    "logical_xor": "{} ^ {}",
    "logical_not": "{} ^ 1",
}
_SYNONYMS = {"float_power": "power", "radians": "deg2rad", "degrees": "rad2deg"}
# A typedef or a function in a template of helpers, with the comment above it.
_DEFINITION = re.compile(
    r"(?:^//.*\n)*^(?:typedef .* (?P<type>\w+);|INLINE \w+ (?P<function>\w+)\((?:.*\}$|(?:.*\n)+?\}))",
    re.MULTILINE,
)
_WORD = re.compile(r"\w+")


def working_part(dtype: np.dtype) -> np.dtype:
    """The real or integer type in which a value, or each of its parts, is held."""
    if dtype.itemsize >= 4:
        return real_type(dtype)
    return np.dtype(np.float32 if dtype.kind == "f" else np.int32)


@dataclass(frozen=True)
class Lanes:
    """The C names for values of `width` lanes."""

    width: int = 1

    def vector(self, dtype: np.dtype) -> str:
        """The C type with a lane of this real or integer type for each element."""
        return c_type(dtype) + (str(self.width) if self.width > 1 else "")

    def part_type(self, dtype: np.dtype) -> str:
        return self.vector(working_part(dtype))

    def value_type(self, dtype: np.dtype) -> str:
        return f"Complex_{self.part_type(dtype)}" if dtype.kind == "c" else self.part_type(dtype)

    def call(self, helper: str, dtype: np.dtype, *arguments: str) -> str:
        return f"{_FAMILIES[dtype.kind]}_{helper}_{self.part_type(dtype)}({', '.join(arguments)})"

    def cast(self, value: str, source: np.dtype, target: np.dtype) -> str:
        """As numpy's astype. `value` is a name."""
        if source == target:
            return value
        if target.kind == "b":
            return self.call("is_nonzero", source, value)
        if source.kind == "c" or target.kind == "c":
            parts = [f"{value}.x", f"{value}.y"] if source.kind == "c" else [value]
            parts = [self.cast(part, real_type(source), real_type(target)) for part in parts]
            return self.call("of", target, *[*parts, "0"][:2]) if target.kind == "c" else parts[0]
        convert = f"convert_{self.part_type(target)}"
        if source.char == "d" and target.char == "e":  # rounded only once
            return f"{convert}({self.call('round_to_half', source, value)})"
        if source.kind == "f" and target.kind == "u" and target.itemsize >= 4:
            value = self.call("to_unsigned", source, value)
        return self.narrowed(f"{convert}({value})", target)

    def narrowed(self, value: str, dtype: np.dtype) -> str:
        """From the working type to the nearest half, or with a small integer's wrapping."""
        if dtype.itemsize >= 4:
            return value
        if dtype.kind == "f":
            return self.call("round_to_half", dtype, value)
        if dtype.kind == "b":
            return self.call("is_nonzero", dtype, value)
        bits = 8 * dtype.itemsize
        return (
            f"{value} & {(1 << bits) - 1:#x}"
            if dtype.kind == "u"
            else f"{value} << {32 - bits} >> {32 - bits}"
        )


class Code:
    """The C functions of these names."""

    def __init__(self, expressions: Mapping[str, Expression], width: int = 1) -> None:
        self.lanes = Lanes(width)
        self.text = "\n".join(self._function(name, each) for name, each in expressions.items())
        self.dtypes = [node.dtype for each in expressions.values() for node in each.nodes]  # for the prelude
        self.working_parts = sorted({working_part(dtype) for dtype in [*self.dtypes, _BOOL]}, key=str)

    def used_helpers(self, helpers: str, part: np.dtype) -> str:
        """Those that the functions need, of a template's helpers for this type. Their names get its name."""
        suffix = f"_{self.lanes.vector(part)}"
        definitions = {each["type"] or each["function"]: each[0] for each in _DEFINITION.finditer(helpers)}
        needed = {word.removesuffix(suffix) for word in _WORD.findall(self.text) if word.endswith(suffix)}
        for name, text in reversed(definitions.items()):
            if name in needed:
                needed.update(_WORD.findall(text))
        used = "\n".join(text for name, text in definitions.items() if name in needed)
        return _WORD.sub(lambda word: word[0] + suffix * (word[0] in definitions), used)

    def _function(self, name: str, expression: Expression) -> str:
        nodes, type_of = expression.nodes, self.lanes.value_type
        inputs = [*expression.arrays, *expression.numbers]
        parameters = ", ".join(f"{type_of(node.dtype)} {_input_name(node)}" for node in inputs)
        lines = [f"INLINE {type_of(expression.dtype)} {name}({parameters}) {{"]
        for index, node in enumerate(nodes):
            lines.append(f"    const {type_of(node.dtype)} v{index} = {self._value(node, nodes)};")
        return "\n".join([*lines, f"    return v{len(nodes) - 1};", "}"])

    def _value(self, node: Node, nodes: tuple[Node, ...]) -> str:
        lanes, operation = self.lanes, _SYNONYMS.get(node.operation, node.operation)
        if operation in ("array", "number"):
            return _input_name(node)
        values, types = [f"v{i}" for i in node.arguments], [nodes[i].dtype for i in node.arguments]
        if operation == "cast":
            return lanes.cast(values[0], types[0], node.dtype)
        if operation == "real":
            return f"{values[0]}.x" if types[0].kind == "c" else values[0]
        if operation == "imag":
            return f"{values[0]}.y" if types[0].kind == "c" else "0"
        if operation == "where":
            return lanes.call("where", node.dtype, *values)
        if operation == "invert" and node.dtype.kind == "b":
            operation = "logical_not"
        if operation in _LOGICAL:
            return _LOGICAL[operation].format(*map(lanes.cast, values, types, [_BOOL, _BOOL]))
        if operation in COMPARISONS and types[0] != types[1]:  # int64 against uint64
            signed = types.index(_INT64)
            order = lanes.call("order_to_unsigned", _INT64, values[signed], values[1 - signed])
            return lanes.call(operation, _INT64, *(["0", order] if signed else [order, "0"]))
        if (
            operation == "power"
            and node.dtype.kind in "fc"
            and nodes[node.arguments[1]].operation == "number"
        ):
            operation = "power_of_number"
            if (z := _complex_behind(nodes, node.arguments[0])) is not None:
                return lanes.call("power_of_absolute", nodes[z].dtype, f"v{z}", values[1])
        if operation == "divide" and (real := _real_behind(nodes, node.arguments[1])) is not None:
            return lanes.call("divide_by_real", node.dtype, values[0], f"v{real}")
        return lanes.narrowed(lanes.call(operation, types[0], *values), node.dtype)


def _complex_behind(nodes: tuple[Node, ...], index: int) -> int | None:
    """The complex node of which this one is the absolute value, if it is."""
    node = nodes[index]
    is_such = node.operation == "absolute" and nodes[node.arguments[0]].dtype.kind == "c"
    return node.arguments[0] if is_such else None


def _real_behind(nodes: tuple[Node, ...], index: int) -> int | None:
    """The real node of the same precision that this complex one is a cast of, if it is."""
    node = nodes[index]
    is_cast = node.operation == "cast" and node.dtype.kind == "c"
    return node.arguments[0] if is_cast and nodes[node.arguments[0]].dtype == real_type(node.dtype) else None


def _input_name(node: Node) -> str:
    """One number may be used in several types."""
    return f"{node.operation}{node.arguments[0]}" + (f"_{node.dtype}" if node.operation == "number" else "")
