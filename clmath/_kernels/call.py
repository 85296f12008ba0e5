"""The description of one kernel launch, and what planners work from."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from clmath._problem.view import Slot, View

HOPPER = (9, 0)


@dataclass(frozen=True)
class Traits:
    """What a planner may know of a device."""

    is_cpu: bool
    compute_units: int
    max_group_size: int
    local_bytes: int
    vector_bytes: int  # of a CPU's vector register
    cache_bytes: int  # of the last-level cache
    has_double: bool
    max_allocation: int
    scratch_limit: int  # planners split a job so as to stay under it, where the job can be split
    nvidia_capability: tuple[int, int] | None = None
    runs_in_order: bool = False  # the queue starts a launch only when the one before has ended


def unless_cpu(traits: Traits) -> str | None:
    """Why a CPU's kernels cannot run, if they cannot."""
    return None if traits.is_cpu else "the device is no CPU"


def unless_hopper(traits: Traits) -> str | None:
    return None if traits.nvidia_capability == HOPPER else "the device is no NVIDIA GPU of the Hopper family"


@dataclass(frozen=True)
class Source:
    """A template under _kernels/ and its variables. Equal sources are compiled once.

    The repr keys the cache on disk, so each variable's repr must show its whole value.
    """

    template: str
    variables: tuple[tuple[str, Hashable], ...]

    @staticmethod
    def of(template: str, **variables: Hashable) -> "Source":
        return Source(template, tuple(variables.items()))


class Factor(IntEnum):
    """The position of a run-time scalar in the numbers that a plan is run with."""

    ALPHA = -2
    BETA = -1


@dataclass(frozen=True)
class Scalar:
    """A run-time scalar, passed as `dtype`: float, double, float2 or double2."""

    factor: Factor
    dtype: np.dtype


@dataclass(frozen=True)
class Table:
    """A read-only buffer holding `compute(*arguments)`. Equal tables are shared between plans."""

    compute: Callable[..., np.ndarray]
    arguments: tuple[Hashable, ...]


@dataclass(frozen=True)
class Counters:
    """A buffer of ulongs that belongs to one launch: zeros at first, and kept from run to run."""

    count: int


# A View is two kernel parameters: the buffer, then a `long` offset in elements. Any other argument is one.
# A numpy scalar or array is passed by value, so an array of int64 can fill a struct of longs.
# None is a null pointer.
Argument = View | Scalar | Table | Counters | np.generic | np.ndarray | None


@dataclass(frozen=True, eq=False)
class KernelCall:
    source: Source
    name: str
    groups: tuple[int, ...]  # how many work-groups along each dimension
    group_shape: tuple[int, ...]
    arguments: Sequence[Argument]


class Scratch:
    """Hands out parts of the queue's working space. What they hold lasts for one run of one plan."""

    # Enough for any device's sub-buffers.
    ALIGNMENT = 4096

    def __init__(self, nbytes: int = 0) -> None:
        self.nbytes = nbytes

    def view(self, dtype: np.dtype, shape: Sequence[int]) -> View:
        """A new array in C order."""
        view = View.dense(Slot.SCRATCH, dtype, shape, round_up(self.nbytes, self.ALIGNMENT))
        self.nbytes = view.shift + view.size * dtype.itemsize
        return view

    def like(self, view: View, dtype: np.dtype) -> View:
        """A new dense array of `view`'s shape, its axes in the same order in memory."""
        order = view.outermost_first
        dense = self.view(dtype, [view.shape[axis] for axis in order])
        return dense.transposed(order.index(axis) for axis in range(len(order)))


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple
