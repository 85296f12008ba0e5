"""The user's function in the epilogue: what a template knows of it, and its arguments."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from clmath._kernels.arithmetic import power_of_two_up_to
from clmath._kernels.c_types import Struct
from clmath._kernels.call import Argument, Scalar
from clmath._kernels.elementwise.functions.code import Code
from clmath._kernels.elementwise.functions.cost import instructions
from clmath._kernels.gemm.product import strides_of
from clmath._problem.functions.expression import Expression, Node
from clmath._problem.functions.function import Function

# What a work-item can spare beside its accumulators, for captured values that wait for their turn.
_SPARE_BYTES = 32
_REGISTER_BYTES = 4
# Up to this many instructions, a function adds little to the epilogue's own code for a result.
_SHORT = 16
_LOAD_INSTRUCTIONS = 6


class Input(NamedTuple):
    name: str  # of the kernel's parameter, and of the Tile's field
    dtype: np.dtype


@dataclass(frozen=True)
class Post:
    expression: Expression  # Its array 0 is the product, and the others are captured.
    row_vectors: tuple[str, ...] = ()  # the captured arrays whose rows are all the same, as a bias's are

    @property
    def code(self) -> Code:
        """Storing a half rounds it, so the function need not. Nor need it go there by way of a double."""
        nodes = self.expression.nodes
        for types in "fe", "fde":
            first = len(nodes) - len(types)
            casts = tuple(Node("cast", np.dtype(to), (first + i,)) for i, to in enumerate(types[1:]))
            if first >= 0 and nodes[first].dtype == np.float32 and nodes[first + 1 :] == casts:
                return Code({"post": Expression(nodes[: first + 1])})
        return Code({"post": self.expression})

    @property
    def arrays(self) -> list[Input | None]:
        """The function's first parameters. None is the product."""
        return [_input(node) if node.arguments[0] else None for node in self.expression.arrays]

    @property
    def captured(self) -> list[Input]:
        return [each for each in self.arrays if each]

    @property
    def numbers(self) -> list[Input]:
        return [_input(node) for node in self.expression.numbers]

    @property
    def reads_matrices(self) -> bool:
        return len(self.captured) > len(self.row_vectors)

    @property
    def is_long(self) -> bool:
        """Whether its code is too long to repeat for every result that a work-item holds."""
        loads = len(self.captured) - len(self.row_vectors)
        return instructions(self.expression) + _LOAD_INSTRUCTIONS * loads > _SHORT

    def at_once(self, run: int) -> int:
        """How many results of a run have their captured values loaded together."""
        held = sum(max(each.dtype.itemsize, _REGISTER_BYTES) for each in self.captured)
        return power_of_two_up_to(max(1, _SPARE_BYTES // held)) if held else run


@cache
def strides_struct(batch_rank: int) -> Struct:
    """Those of a captured array, in elements. The batch's axes are innermost first."""
    names = ["row", "column", *(f"batch{axis}" for axis in range(batch_rank))]
    return Struct("Strides", **dict.fromkeys(names, np.int64))


def row_vectors_of(post: Function) -> tuple[str, ...]:
    captured = (node for node in post.expression.arrays if node.arguments[0])
    return tuple(_input(x).name for x in captured if strides_of(post.captured[x.arguments[0] - 1])[-2] == 0)


def post_arguments(post: Function, batch_rank: int) -> dict[str, Argument]:
    arguments: dict[str, Argument] = {}
    for node in post.expression.numbers:
        arguments[_input(node).name] = Scalar(post.numbers[node.arguments[0]], node.dtype)
    for node in post.expression.arrays:
        if position := node.arguments[0]:
            view, name = post.captured[position - 1], _input(node).name
            *batch, row, column = strides_of(view)
            padded = batch[::-1] + [0] * (batch_rank - len(batch))
            of_batch = {f"batch{axis}": stride for axis, stride in enumerate(padded)}
            arguments[name] = view
            arguments[f"{name}_strides"] = strides_struct(batch_rank).pack(row=row, column=column, **of_batch)
    return arguments


def _input(node: Node) -> Input:
    """One number may be used in several types."""
    (position,) = node.arguments
    return Input(
        f"captured{position}" if node.operation == "array" else f"number{position}_{node.dtype}", node.dtype
    )
