"""What clmath keeps for one queue, and how a plan runs on it."""

import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyopencl as cl
from pyopencl.array import Array, empty_like

from clmath._opencl.device import Device
from clmath._opencl.launch import Buffers, Numbers, is_in_order
from clmath._problem.view import OUT, SCRATCH
from clmath._runtime import keep_alive
from clmath._runtime.events import event_list, supersede, to_wait_for
from clmath._runtime.memory import memory_to_keep
from clmath._runtime.placement import Placement
from clmath._runtime.plan import Plan, PlanSet
from clmath._runtime.plan_cache import PlanCache
from clmath._runtime.scratch_memory import ScratchMemory
from clmath._runtime.transfer import Transfers

_COVERED_RUNS = 4


class QueueState:
    """An attribute of the user's queue, so that it goes when that does. It never refers back to it."""

    def __init__(self, queue: cl.CommandQueue, device: Device) -> None:
        self.queue = cl.CommandQueue.from_int_ptr(queue.int_ptr)
        self.device = device
        self.transfers = Transfers(device)
        self.cache = PlanCache()
        self.calls = self.cache.entries
        self._is_in_order = is_in_order(queue)
        # The latest runs, which need no waiting for if the queue keeps the order. The newest is first.
        self._covered: deque[cl.Event] = deque(maxlen=_COVERED_RUNS)
        self._newest: cl.Event | None = None  # the first of those, where it is quicker to reach
        self._scratch = ScratchMemory(device)
        # On an out-of-order queue, the last run that used scratch or counters. None if an error cut it short.
        self._shared_memory_user: list[cl.Event] | None = []
        # Held while a plan's launches are enqueued, since kernel arguments and scratch are shared.
        self._lock = threading.Lock()

    def plan(self, plans: PlanSet, placement: Placement) -> Plan:
        """It is made if need be."""
        plan = plans.by_placement.get(placement)
        if plan is None or (plan.failures and plan.is_due_for_retry()):
            plan = plans.make(placement)
            self.cache.trim(keep=plans)
        return plan

    def run(
        self,
        plans: PlanSet,
        queue: cl.CommandQueue,
        inputs: Sequence[Any],
        out: Any,
        scalars: tuple[complex, ...],
        wait_for: Any,
    ) -> Array:
        """Enqueues the call. `inputs` and `scalars` are in the order in which `plans` has their names.

        A repeated call spends all its time here, so this one function holds all that such a call needs.
        """
        plans.used = True
        if out is None:
            out = self.new_result(plans, queue, inputs[0].allocator)
        plan = plans.latest
        pending = out.events
        awaited = pending.copy()
        # A driver takes time over each event, so those are left out that need no waiting for.
        follows_own_run = len(awaited) == 1 and awaited[0] in self._covered
        events: Any = [] if follows_own_run else awaited.copy()
        if wait_for is not None:
            events += event_list(wait_for)
        binding = [scalars, out.offset, getattr(out.base_data, "_clmath_memory", None)]
        for array in inputs:
            if (written := array.events) is not pending:
                events += written
            binding.append(array.offset)
            binding.append(getattr(array.base_data, "_clmath_memory", None))

        event: Any = None
        is_enqueuing = True
        try:
            if not events or (events[0] is self._newest and len(events) == 1) or events == plan.settled:
                events = None
            else:
                given, events = events, to_wait_for(events, self.queue, self._covered)
                if events is None:
                    plan.settled = given
            # The same memory as last time has passed its checks, and the kernels still have it set.
            if binding == (last_binding := plan.binding):
                with self._lock:
                    if plan.binding is last_binding and plan.scratch_serial == self._scratch.serial:
                        for enqueue in plan.replay:
                            event = enqueue(events)
                            events = None
            if event is None:
                is_enqueuing = False
                buffers, numbers = {OUT: out.base_data}, {OUT: out.offset, SCRATCH: 0}
                for position, name in plans.scalar_positions:
                    numbers[name] = scalars[position]
                for position, name in plans.input_positions:
                    buffers[name], numbers[name] = inputs[position].base_data, inputs[position].offset
                placement, is_managed = plans.check_placement(buffers, numbers)
                if placement is not plan.placement or plan.failures:
                    plan = plans.latest = self.plan(plans, placement)
                kept = memory_to_keep((out, *inputs), queue, self._is_in_order) if is_managed else []
                is_enqueuing = True
                event = self._bind_and_run(plan, buffers, numbers, events, binding, kept)
            if self._is_in_order:
                self._covered.appendleft(event)
                self._newest = event
            if follows_own_run and pending == awaited:
                pending[0] = event
            elif not awaited:
                pending.append(event)
            else:
                supersede(pending, awaited, event)
        except BaseException as error:
            if is_enqueuing:
                self._cover_unfinished_run(out, inputs)
            if not isinstance(error, cl.Error):
                raise
            self._drop_scratch()
            nbytes = plans.result_template.nbytes + plan.scratch_bytes
            raise self.device.failure(error, f"the {plans.problem}", nbytes) from error
        return out

    def new_result(self, plans: PlanSet, queue: cl.CommandQueue, allocator: Any) -> Array:
        """If there is no room, there may be once the queued work lets go of what it keeps."""
        while True:
            try:
                return empty_like(plans.result_template, queue, allocator)
            except cl.Error as error:
                if not keep_alive.wait_for_all():
                    what, nbytes = f"the result of the {plans.problem}", plans.result_template.nbytes
                    raise self.device.allocation_failure(error, what, nbytes) from error

    def _bind_and_run(
        self,
        plan: Plan,
        buffers: dict[str, Any],
        numbers: Numbers,
        events: list[cl.Event] | None,
        binding: list[Any],
        kept: list[Any],
    ) -> cl.Event:
        """`kept` must live until the run is done."""
        old_scratch = self._scratch.buffer  # Freeing it can block, so that waits until the lock is let go.
        with self._lock:
            if plan.scratch_bytes:
                buffers[SCRATCH] = self._scratch.for_run(plan.scratch_bytes, kept)
            plan.binding = None
            if self._is_in_order and plan.launches:
                for launch in plan.launches:
                    event = launch.run(self.queue, buffers, numbers, events)
                    events = None
                # None stands for memory that was not yet known, as a new result's is.
                if None not in binding and plan.replay and not kept:
                    plan.scratch_serial, plan.binding = self._scratch.serial, binding
            else:
                event = self._run_chained(plan, buffers, numbers, events or [])
        del old_scratch
        if kept:
            keep_alive.keep_until(event, self.queue, kept)
        return event

    def _run_chained(
        self, plan: Plan, buffers: Buffers, numbers: Numbers, events: list[cl.Event]
    ) -> cl.Event:
        """Each launch waits for the one before."""
        if not plan.launches:
            return cl.enqueue_marker(self.queue, events or None)
        if plan.shares_memory:
            last_user, self._shared_memory_user = self._shared_memory_user, None
            events = events + ([cl.enqueue_marker(self.queue)] if last_user is None else last_user)
        for launch in plan.launches:
            events = [launch.run(self.queue, buffers, numbers, events or None)]
        if plan.shares_memory:
            self._shared_memory_user = events
        return events[0]

    def _cover_unfinished_run(self, out: Any, inputs: Sequence[Any]) -> None:
        """After an error or an interrupt, some launches may be queued whose events were lost."""
        with suppress(cl.Error):
            marker = cl.enqueue_marker(self.queue)
            out.events.append(marker)
            if kept := memory_to_keep((out, *inputs), self.queue, self._is_in_order):
                keep_alive.keep_until(marker, self.queue, kept)

    def _drop_scratch(self) -> None:
        old_scratch = self._scratch.buffer
        with self._lock:
            self._scratch.drop()
        del old_scratch

    def clear(self) -> None:
        """Waits for the queue's work, and frees plans and scratch."""
        self.queue.finish()
        self._drop_scratch()
        self.cache.clear()
        self._covered.clear()
        self._newest = None
