"""The description of one kernel launch, which is what planners return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clmath._kernels.scratch import Scratch
from clmath._kernels.source import Source
from clmath._problem.view import View


@dataclass(frozen=True)
class Scalar:
    """The problem's run-time scalar of this name, passed as `dtype`."""

    name: str
    dtype: np.dtype

    def of(self, value: Any) -> np.generic:
        """An integer that does not fit wraps, as the arithmetic that it takes part in does."""
        if self.dtype.kind in "iu" and type(value) is int:
            return np.uint64(value % 2**64).astype(self.dtype)
        return self.dtype.type(value)


@dataclass(frozen=True)
class Table:
    """A read-only buffer holding `compute(*arguments)`. Equal tables are shared between plans."""

    compute: Callable[..., np.ndarray]
    arguments: tuple[Hashable, ...]
    nbytes: int = 0  # given where it grows with the job, so that one that cannot fit is never computed


@dataclass(frozen=True)
class Counters:
    """A buffer of ulongs that belongs to one launch: zeros at first, and kept from run to run."""

    count: int


# A numpy scalar or array is passed by value, and None is a null pointer.
# A pointer parameter `x` may have a `long x_offset` beside it. That gets a View's offset in elements, and
# zero for any other argument.
Argument = View | Scalar | Table | Counters | np.generic | np.ndarray | None


class SelfCheck(ABC):
    """A small run with a known answer, for kernels that rest on something that OpenCL does not promise.

    Subclasses are frozen dataclasses: equal checks run once on a device.
    """

    @abstractmethod
    def calls(self, scratch: Scratch) -> Sequence["KernelCall"]:
        """They run twice, so that counters are also seen as a run leaves them. Their own checks do not."""

    @abstractmethod
    def memory(self) -> dict[str, np.ndarray]:
        """What each operand's buffer holds before a run, `out` included."""

    @abstractmethod
    def is_right(self, out: np.ndarray) -> bool:
        """Whether this is what `out`'s buffer should hold afterwards."""


@dataclass(frozen=True, eq=False)
class KernelCall:
    source: Source
    groups: int
    group_size: int
    arguments: Mapping[str, Argument]  # by the names of the kernel's parameters
    checks: tuple[SelfCheck, ...] = ()  # that must have passed on the device before it runs
