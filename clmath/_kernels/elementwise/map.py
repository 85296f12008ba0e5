"""What the kernels that map an expression over views have in common: the Python side of map.cl.j2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from clmath._kernels.call import Argument, KernelCall
from clmath._kernels.elementwise.functions.code import Code
from clmath._kernels.elementwise.walk import Walk, WalkSource
from clmath._problem.functions.expression import Expression

# How a view's elements follow each other along the first axis. A transposed view is dense along the second.
Access = Literal["dense", "repeated", "strided", "transposed"]


class KernelView(NamedTuple):
    position: int
    name: str  # of its parameter
    type: str  # of an element
    dtype: np.dtype
    access: Access


@dataclass(frozen=True, kw_only=True)
class MapSource(WalkSource):
    """Its views are the expression's arrays, and then the target."""

    kernel_name = "elementwise"

    expression: Expression
    accesses: tuple[Access, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        types = (*(node.dtype for node in self.expression.arrays), self.expression.dtype)
        self.require(types == self.dtypes, "views of the expression's types")

    @property
    def code(self) -> Code:
        return Code({"function": self.expression})

    @property
    def views(self) -> list[KernelView]:
        names = [*(f"input{index}" for index in range(len(self.dtypes) - 1)), "target"]
        return [
            KernelView(index, name, name.capitalize(), self.dtypes[index], self.accesses[index])
            for index, name in enumerate(names)
        ]

    @property
    def inputs(self) -> list[KernelView]:
        return self.views[:-1]

    @property
    def target(self) -> KernelView:
        return self.views[-1]

    def call(
        self, walk: Walk, numbers: Sequence[Argument], groups: int, group_size: int, **others: Any
    ) -> KernelCall:
        views: Mapping[str, Argument] = {view.name: walk.views[view.position] for view in self.views}
        named = {f"number{index}": number for index, number in enumerate(numbers)}
        return KernelCall(self, groups, group_size, {**views, **named, **others})


def access_along_first_axis(walk: Walk, view: int) -> Access:
    return access_of_step(walk.axes[0].steps[view])


def access_of_step(step: int) -> Access:
    return "dense" if step == 1 else "strided" if step else "repeated"


def transposed_axis(walk: Walk) -> int | None:
    """The densest axis of the first input that is far from dense along the first axis."""
    axes = (walk.densest_axis(view) for view, step in enumerate(walk.axes[0].steps[:-1]) if abs(step) > 1)
    return next(filter(None, axes), None)


def transposed_inputs(walk: Walk) -> list[int]:
    """Those that move along the first axis, but are densest along the second."""
    return [
        view for view, step in enumerate(walk.axes[0].steps[:-1]) if step and walk.densest_axis(view) == 1
    ]
