"""What every operation's problem tells the layers above it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from clmath._problem.functions.function import Function
from clmath._problem.view import View

_Problem = TypeVar("_Problem", bound="Problem")


class Aliasing(str, Enum):  # a str hashes faster than a plain member
    """How `out` lies to the inputs."""

    APART = "apart"
    IN_PLACE = "in place"  # whatever it overlaps is a replaceable input, and the very same view
    OVERLAPPING = "overlapping"


class Staging(Protocol):
    """Collects a problem's steps in order: elementwise kernels, and simpler problems for the backend."""

    def readable(self, view: View, dtype: np.dtype) -> View:
        """`view` in this type, on its elements' boundaries."""

    def writable(self, out: View, dtype: np.dtype, overlaps: bool) -> View:
        """Where to write a result of this type, so that it is in `out` after the last step."""

    def temporary(self, like: View, dtype: np.dtype) -> View:
        """A dense array in scratch with that shape, and with its axes in the same order in memory."""

    def assign(
        self,
        source: View | None,
        target: View,
        scale: complex | str = 1,
        rolls: Mapping[int, int] | None = None,
    ) -> None:
        """target = scale * source, cropped or padded with zeros and then rolled. None is all zeros.

        `scale` may name one of the problem's scalars.
        """

    def apply(self, function: Function, arguments: Sequence[View], target: View) -> None:
        """target = function(*arguments). All have one shape, and `target` has the function's type."""

    def overlap_add(self, frames: View, window: View, hop: int, target: View) -> None:
        """The signal whose windowed frames are closest to `frames`. Their last two axes make its last one."""

    def add_up(self, summation: Any) -> None:
        """A Summation, whose `out` is apart from its inputs."""

    def can_fuse(self, problem: "Problem", /) -> bool:
        """Whether the backend would run this problem's functions inside its own kernels."""

    def compute(self, problem: "Problem") -> None:
        """The backend does this. Its views are as the problem's class promises them to backends."""


@dataclass(frozen=True)
class Problem(ABC):
    """A validated call, apart from the buffers and offsets of its operands and the values of its scalars.

    A subclass has `dtype`, in which it computes, and the view `out`. Its other views are its inputs.
    """

    if TYPE_CHECKING:  # As fields, these would come first in every subclass's constructor.

        @property
        def dtype(self) -> np.dtype: ...

        @property
        def out(self) -> View: ...

    # `out` as the caller sees it, where the problem has rearranged its axes.
    result: View | None = field(default=None, kw_only=True, compare=False, repr=False)

    @property
    def operation(self) -> str:
        """The key of its backends in the registry. A problem that is its own main step gives this."""
        return self.main_step.operation

    @property
    def main_step(self) -> "Problem":
        """The simpler problem within it by which its backend is chosen, if it has several steps."""
        return self

    @abstractmethod
    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        """Breaks the problem into steps. `out` is not empty."""

    @property
    def replaceable(self) -> Sequence[View]:
        """The inputs that `out` may be."""
        return ()

    @property
    def scalars(self) -> tuple[str, ...]:
        """The names of the numbers that are given at run time."""
        return tuple(name for part in _parts(self) if isinstance(part, Function) for name in part.numbers)

    @property
    def views(self) -> list[View]:
        return [part for part in _parts(self) if isinstance(part, View)]

    @property
    def needs_double(self) -> bool:
        functions = [part for part in _parts(self) if isinstance(part, Function)]
        typed: list[Any] = [
            self,
            *self.views,
            *(node for each in functions for node in each.expression.nodes),
        ]
        return any(each.dtype.char in "dD" for each in typed)

    def with_views(self: _Problem, change: Callable[[View], View]) -> _Problem:
        return _changed(self, change)


def _members(holder: Any) -> dict[str, Any]:
    return {each.name: getattr(holder, each.name) for each in fields(holder) if each.compare}


def _parts(holder: Any) -> Iterator[Any]:
    """The views and functions within a problem, at any depth, in the order of the fields."""
    if isinstance(holder, View | Function):
        yield holder
    if isinstance(holder, Problem | Function):
        holder = tuple(_members(holder).values())
    if type(holder) is tuple:
        for member in holder:
            yield from _parts(member)


def _changed(holder: Any, change: Callable[[View], View]) -> Any:
    if isinstance(holder, View):
        return change(holder)
    if isinstance(holder, Problem | Function):
        return replace(holder, **{name: _changed(each, change) for name, each in _members(holder).items()})
    return tuple(_changed(member, change) for member in holder) if type(holder) is tuple else holder
