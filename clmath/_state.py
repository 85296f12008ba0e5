"""What clmath keeps for one queue: a bounded cache of jobs, and the scratch memory that their plans share."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any

import pyopencl as cl
from pyopencl.array import Array, empty_like

from clmath._device import Device
from clmath._job import Job, Placement
from clmath._select import Plan
from clmath._transfer import Mover

MAX_JOBS = 256
MAX_PLAN_BYTES = 256 << 20


class QueueState:
    """An attribute of the user's queue, so that it goes when that does. It never refers back to it."""

    def __init__(self, queue: cl.CommandQueue, device: Device) -> None:
        self.queue = cl.CommandQueue.from_int_ptr(queue.int_ptr)
        self.device = device
        self.mover = Mover(device)
        self.jobs: dict[Hashable, Job] = {}
        self._in_order = not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._scratch: cl.Buffer | None = None
        self._scratch_bytes = 0
        self._scratch_in_use: list[cl.Event] = []
        # Held while a plan's launches are enqueued, since kernel arguments and scratch are shared.
        self._lock = threading.Lock()

    def remember(self, signature: Hashable, job: Job) -> Job:
        with self._lock:
            job = self.jobs.setdefault(signature, job)
        self._evict(keep=job)
        return job

    def run(
        self,
        job: Job,
        queue: cl.CommandQueue,
        first: Array,
        out: Array | None,
        buffers: list[Any],
        numbers: list[Any],
        events: list[cl.Event],
    ) -> Array:
        """Enqueue the job after `events`. The slots of scratch and of `out` are filled in here."""
        job.used = True
        plan = None
        try:
            if out is None:
                out = empty_like(job.template, queue, first.allocator)
            buffers[1], numbers[1] = out.base_data, out.offset
            placement = job.place(buffers, numbers)
            plan = job.plans.get(placement) or self._plan(job, placement)
            pending = out.events
            awaited = pending.copy()
            events += awaited
            with self._lock:
                if plan.scratch_bytes > self._scratch_bytes:
                    self._resize_scratch(plan.scratch_bytes)
                buffers[0] = self._scratch
                if self._in_order and plan.launches:
                    for launch in plan.launches:
                        event = launch.run(queue, buffers, numbers, events or None)
                        events = []
                else:
                    event = self._run_chained(plan, buffers, numbers, events)
        except cl.Error as error:
            with self._lock:
                self._resize_scratch(0)
            nbytes = job.template.nbytes + (plan.scratch_bytes if plan else 0)
            raise self.device.failure(error, f"the {job.problem}", nbytes) from error

        # Views share this list, so it changes in place. add_event would block once it holds a dozen.
        if pending == awaited and (not awaited or (len(awaited) == 1 and type(awaited[0]) is cl.Event)):
            pending[:] = (event,)
        else:
            _supersede(pending, awaited, event)
        return out

    def _run_chained(
        self, plan: Plan, buffers: Sequence[Any], numbers: Sequence[Any], events: list[cl.Event]
    ) -> cl.Event:
        if not plan.launches:
            return cl.enqueue_marker(self.queue, events or None)
        if plan.scratch_bytes:
            events = events + self._scratch_in_use
        for launch in plan.launches:
            events = [launch.run(self.queue, buffers, numbers, events or None)]
            if plan.scratch_bytes:
                self._scratch_in_use = events
        return events[0]

    def _plan(self, job: Job, placement: Placement) -> Plan:
        plan = job.make_plan(placement, self.device, self.queue)
        self._evict(keep=job)
        with self._lock:
            # Only a job that cannot be split takes more than the limit. Its space goes when the work changes.
            if self._scratch_bytes > max(self.device.traits.scratch_limit, plan.scratch_bytes):
                self._resize_scratch(0)
        return plan

    def _resize_scratch(self, nbytes: int) -> None:
        # OpenCL keeps the old buffer until the work that uses it is done.
        self._scratch, self._scratch_bytes, self._scratch_in_use = None, 0, []
        if nbytes:
            self._scratch = cl.Buffer(self.device.context, cl.mem_flags.READ_WRITE, nbytes)
            self._scratch_bytes = nbytes

    def _evict(self, keep: Job) -> None:
        """Oldest first, but a job used since its last turn gets another."""
        evicted = []
        with self._lock:
            nbytes = sum(job.nbytes for job in self.jobs.values())
            while len(self.jobs) > 1 and (len(self.jobs) > MAX_JOBS or nbytes > MAX_PLAN_BYTES):
                signature = next(iter(self.jobs))
                job = self.jobs.pop(signature)
                if job.used or job is keep:
                    job.used = False
                    self.jobs[signature] = job
                else:
                    nbytes -= job.nbytes
                    evicted.append(job)  # freed after the lock is, since a library's plan takes its own

    def clear(self) -> None:
        """Wait for the queue's work, and free plans and scratch."""
        with self._lock:
            jobs, self.jobs = self.jobs, {}
            self._resize_scratch(0)
        self.queue.finish()
        jobs.clear()


def _supersede(pending: list[cl.Event], awaited: list[cl.Event], event: cl.Event) -> None:
    """Add `event`, and take out those that it waited for. Another thread may be adding its own."""
    pending.append(event)
    for old in awaited:
        # Dropping the event of a host transfer would block until that is done.
        if not isinstance(old, cl.NannyEvent) or old.command_execution_status <= 0:
            try:
                pending.remove(old)
            except ValueError:
                continue
