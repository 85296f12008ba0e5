"""A plan owns all that its launches use. A validated call has one for each placement of its operands."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pyopencl as cl
from pyopencl.array import Array

from clmath._backends.selection import Selection, candidates, select
from clmath._kernels.call import Counters
from clmath._opencl.device import Device
from clmath._opencl.launch import KernelLaunch, PlanningContext
from clmath._problem.base import Problem
from clmath._problem.view import ALIGNMENT, View
from clmath._runtime.placement import Placement, PlacementChecker

_NO_DATA: Any = object()
_LONGEST_RETRY_SECONDS = 600


class Plan:
    """Its launches with their kernels and tables, and the operands that the kernels are still set to."""

    def __init__(
        self, selection: Selection, placement: Placement | None, queue: cl.CommandQueue, failures: int = 0
    ) -> None:
        self.placement = placement
        self.selection = selection
        self.launches = selection.launches
        self.scratch_bytes = selection.scratch_bytes
        self.nbytes = sum(launch.nbytes for launch in self.launches)
        kernels = [launch for launch in self.launches if isinstance(launch, KernelLaunch)]
        has_counters = any(isinstance(x, Counters) for each in kernels for x in each.call.arguments.values())
        self.shares_memory = bool(self.scratch_bytes) or has_counters  # with other runs on its queue

        # The failure behind a fallback may pass. The next call tries again, and later ones ever more rarely.
        self.failures = failures + 1 if selection.is_fallback else 0
        self._retry_time = time.monotonic() + min(2.0 ** min(failures, 20) - 1, _LONGEST_RETRY_SECONDS)

        self.replay: Sequence[Callable[[list[cl.Event] | None], cl.Event]] = ()
        if len(kernels) == len(self.launches) and not self.failures:
            self.replay = [kernel.replay(queue) for kernel in kernels]
        # The scalars, offsets and memory with which `replay` would run, and the scratch buffer's serial.
        self.binding: list[Any] | None = None
        self.scratch_serial = 0
        self.settled: list[cl.Event] = []  # events that a run was given, and that are known to be complete

    def is_due_for_retry(self) -> bool:
        return time.monotonic() >= self._retry_time


_NOTHING = Selection((), 0, None, {}, False)


class PlanSet:
    """A validated call on one queue. The names are in the order in which each run gives those operands."""

    def __init__(
        self,
        problem: Problem,
        input_names: Sequence[str],
        scalar_names: Sequence[str],
        backend: Any,
        device: Device,
        queue: cl.CommandQueue,
    ) -> None:
        self.problem = problem
        self.input_positions = tuple(enumerate(input_names))
        self.scalar_positions = tuple((scalar_names.index(name), name) for name in problem.scalars)
        self._backends = candidates(problem, backend, device)
        self._device, self._queue = device, queue
        result = problem.result or problem.out
        device.check_fits(f"the result of the {problem}", _nbytes(result))
        strides = result.byte_strides if result.size else None
        self.result_template = Array(
            device.context, result.shape, result.dtype, data=_NO_DATA, strides=strides
        )
        self.check_placement = PlacementChecker(problem, device.context).check
        self.by_placement: dict[Placement, Plan] = {}
        self.latest = Plan(_NOTHING, None, queue)  # the one that ran last
        self.used = True  # since the cache last looked

    @property
    def nbytes(self) -> int:
        return sum(plan.nbytes for plan in list(self.by_placement.values()))

    def make(self, placement: Placement) -> Plan:
        """Threads may each make one. Whichever a thread runs, that holds its own kernels and tables."""
        alignments = dict(placement.unusual)
        problem = self.problem
        if alignments:
            problem = problem.with_views(
                lambda view: replace(view, base_alignment=alignments.get(view.operand, ALIGNMENT))
            )
        operand_bytes = max(_nbytes(view.without_repeats()) for view in problem.views)
        planning = PlanningContext(self._device, self._queue, frozenset(alignments), operand_bytes)
        earlier = self.by_placement.get(placement)
        selection = select(problem, self._backends, placement.aliasing, planning)
        plan = self.by_placement[placement] = Plan(
            selection, placement, self._queue, earlier.failures if earlier else 0
        )
        return plan


def _nbytes(view: View) -> int:
    return view.size * view.dtype.itemsize
