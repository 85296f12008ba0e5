"""What the elementwise kernels of a GPU share: how much a work-item takes, and how it rounds halves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to
from clmath._kernels.elementwise.functions.code import Code
from clmath._kernels.elementwise.functions.cost import instructions
from clmath._kernels.elementwise.map import MapSource
from clmath._kernels.elementwise.walk import Walk
from clmath._problem.functions.expression import Expression, Node

# An access takes as long for a byte as for a word of this size. So narrow elements move in whole words.
WORD_BYTES = 4
# A line that starts within a word wastes one, which should be a small part of it.
LEAST_RAGGED_WORDS = 8
_MAX_ITEM_ACCESSES = 16  # to one view
# A work-item holds a copy of the expression for each of its elements, up to about this length in all.
_MAX_ITEM_INSTRUCTIONS = 512
# Given halves, these give a half without any rounding.
_EXACT_OPERATIONS = frozenset(
    """
    array number real imag positive conjugate negative absolute fabs copysign sign where
    maximum minimum fmax fmin rint floor ceil trunc
    """.split()  # noqa: SIM905
)


class _GpuCode(Code):
    """A GPU rounds to a half in two instructions of its own, where arithmetic would take ten."""

    def _value(self, node: Node, nodes: tuple[Node, ...]) -> str:
        is_from_double = node.operation == "cast" and nodes[node.arguments[0]].dtype.char in "dD"
        if node.dtype != np.float16 or node.operation == "number" or is_from_double:
            return super()._value(node, nodes)
        value = super()._value(node._replace(dtype=np.dtype(np.float32)), nodes)
        is_stored = node is nodes[-1]  # which rounds it
        return value if is_stored or node.operation in _EXACT_OPERATIONS else f"from_half(to_half({value}))"


@dataclass(frozen=True, kw_only=True)
class GpuSource(MapSource):
    @property
    def code(self) -> Code:
        return _GpuCode({"function": self.expression})


def shared_fields(expression: Expression, walk: Walk) -> dict[str, Any]:
    """Those of a GpuSource that do not depend on the kernel."""
    dtypes = tuple(view.dtype for view in walk.views)
    return {
        "expression": expression,
        "dtypes": dtypes,
        "is_wide": walk.is_wide,
        "wraps": walk.wraps,
        "on_cpu": False,
    }


def item_elements(expression: Expression, walk: Walk, item_bytes: int, width: int = 1) -> int:
    """Those that make a work-item load about `item_bytes`, where an access takes `width` of them."""
    loaded = sum(view.dtype.itemsize for view in walk.views[:-1])
    element_bytes = max(loaded, walk.views[-1].dtype.itemsize // 2, 1)
    return min(power_of_two_up_to(ceil_div(item_bytes, element_bytes)), most_elements(expression, width))


def most_elements(expression: Expression, width: int = 1) -> int:
    copies = ceil_div(_MAX_ITEM_INSTRUCTIONS, instructions(expression))
    return power_of_two_up_to(min(_MAX_ITEM_ACCESSES * width, copies))


def word_width(walk: Walk, view: int, axis: int) -> int:
    """The view's elements in a word along this axis. It is 1 where they cannot move in words."""
    has_words = walk.axes[axis].steps[view] == 1 and walk.views[view].base_alignment >= WORD_BYTES
    return ceil_div(WORD_BYTES, walk.views[view].dtype.itemsize) if has_words else 1


def lines_start_aligned(walk: Walk, view: int, axis: int, width: int) -> bool:
    """Whether each of the view's lines along this axis starts on a multiple of `width` elements."""
    steps = (other.steps[view] for index, other in enumerate(walk.axes) if index != axis)
    first_is_aligned = walk.views[view].alignment % (width * walk.views[view].dtype.itemsize) == 0
    return first_is_aligned and all(step % width == 0 for step in steps)


def lines_are_words(walk: Walk, view: int, axis: int, width: int) -> bool:
    """Whether they also end on one."""
    return width == 1 or (
        walk.axes[axis].length % width == 0 and lines_start_aligned(walk, view, axis, width)
    )
