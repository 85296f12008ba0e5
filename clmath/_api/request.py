"""The one way from a call's arguments to its plan and its result.

Every public function describes its call as a Request. Most first look for a repeated call on device arrays
themselves, since that must cost only a few microseconds.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clmath._api.host import HostInput, HostOutput, as_arrays, check_out, host_inputs
from clmath._problem.base import Problem
from clmath._problem.view import ALIGNMENT, OUT
from clmath._runtime.events import event_list
from clmath._runtime.host_layout import HostLayout
from clmath._runtime.lifetime import default_queue, state_of
from clmath._runtime.memory import Operand
from clmath._runtime.plan import Plan, PlanSet
from clmath._runtime.round_trip import HostPlanSet, run_on_copies, run_on_loan
from clmath._runtime.sharing import (
    LONGEST_CACHE_LINE,
    LoanRefusedError,
    address_of,
    is_worth_lending,
    layout_on_loan,
    lend,
)
from clmath.errors import DriverError, status_of

_MOVING = "moving numpy arrays"


@dataclass(frozen=True)
class PlanOnly:
    """Given as a call's `queue`, it makes the call return its PreparedCall instead of running."""

    queue: cl.CommandQueue | None


@dataclass(slots=True)
class Request:
    validate: Callable[..., Problem]  # takes the inputs by name, `out` and the options
    inputs: dict[str, Any]
    options: dict[str, Any]
    out: Any = None
    queue: Any = None
    wait_for: Any = None
    backend: Any = None
    # All that `validate` makes of the options, where that is less than their values.
    options_signature: Hashable = None
    scalars: dict[str, Any] = field(default_factory=dict)  # the values of those that the problem lists
    own_inputs: tuple[str, ...] = ()  # arrays of clmath's own, which have no say in where the result goes
    result_is_own: bool = False  # it then stays on the device, and comes from no pool of the user's


def try_repeat(
    key: Any, arrays: Sequence[Any], numbers: tuple[Any, ...], out: Any, queue: Any, wait_for: Any
) -> tuple[Any, Any]:
    """The signature of a call on device arrays, and its result if such a call has been made before.

    `key` is all that validation reads besides the layouts.
    """
    signature = None
    try:
        signature = key, layout_of(out), *map(layout_of, arrays)
        on = arrays[0].queue if queue is None else queue
        state = on._clmath.state
        plans = state.calls[signature]
    except (AttributeError, LookupError, TypeError):  # numpy operands, a new signature or bad arguments
        return signature, None
    return signature, state.run(plans, on, arrays, out, numbers, wait_for)


def dispatch(request: Request, signature: Any = None) -> Any:
    """`signature` is what the caller has already looked up in vain, and will look up again next time."""
    call = PreparedCall(request, signature) if _stays_on_device(request) else RoundTrip(request)
    return call if isinstance(request.queue, PlanOnly) else call.run()


def _stays_on_device(request: Request) -> bool:
    for name, x in request.inputs.items():
        if isinstance(x, Array) and name not in request.own_inputs:
            return True
    return request.result_is_own or isinstance(request.out, Array)


def layout_of(array: Any) -> Any:
    """An operand's part of a signature. With its type, no other kind of array can pass for a pyopencl one."""
    return array is not None and (
        type(array),
        array.shape,
        array.strides,
        array.dtype,
        array.offset % ALIGNMENT,
    )


def queue_for(operands: dict[str, Any], queue: Any) -> cl.CommandQueue:
    """`queue`, else the first that an operand has, else the default one for numpy arrays."""
    queue = queue.queue if isinstance(queue, PlanOnly) else queue
    if queue is not None:
        return queue
    without_queue = None
    for name, operand in operands.items():
        if isinstance(operand, Array):
            if operand.queue is not None:
                return operand.queue
            without_queue = without_queue or name
    if without_queue:
        raise ValueError(f"{without_queue} is a device array without a queue; give the queue argument")
    return default_queue()


def wait_on_host(wait_for: Any) -> None:
    """Before numpy memory is read, since an event may stand for a write to it."""
    try:
        for event in () if wait_for is None else event_list(wait_for):
            event.wait()
    except cl.Error as error:
        raise DriverError(f"an event in wait_for failed: {error}", status_of(error)) from error


class PreparedCall:
    """A validated request on its queue. Nothing has been moved or enqueued yet.

    Its result stays on the device, so it returns without waiting, and must copy any numpy input.
    """

    plans: PlanSet

    def __init__(self, request: Request, signature: Hashable = None, *, is_cached: bool = True) -> None:
        self._request = request
        self._inputs, out = request.inputs, request.out
        self._wait_for = None if request.wait_for is None else event_list(request.wait_for)
        self._hosts: list[HostInput] = []
        for x in self._inputs.values():
            if not isinstance(x, Array):
                self._inputs = host_inputs(self._inputs)
                self._hosts = [x for x in self._inputs.values() if isinstance(x, HostInput)]
                break
        if out is not None and not isinstance(out, Array):
            raise TypeError(f"out is of type {type(out).__name__}; give a pyopencl Array, as an operand is")
        self._users = {**self._inputs, OUT: out}
        for name in request.own_inputs:
            del self._users[name]

        self._queue = queue_for(self._users, request.queue)
        self._state = state_of(self._queue)
        if signature is None or self._hosts:
            layouts = map(layout_of, self._inputs.values())
            signature = *_signature_of_options(request), layout_of(out), *layouts
        self.plans = self._cached_plans(signature if is_cached else None)

    def plan(self) -> Plan:
        """Makes the plan that `run` takes, which may compile."""
        operands = {**self._inputs, OUT: self._request.out}
        return self._plan_for({name: x for name, x in operands.items() if isinstance(x, Array)})

    def run(self) -> Any:
        request, state = self._request, self._state
        if self._hosts:
            self._upload()
        out = state.new_result(self.plans, self._queue, None) if request.result_is_own else request.out
        inputs = [*self._inputs.values()]
        return state.run(self.plans, self._queue, inputs, out, self._scalars(), self._wait_for)

    def _scalars(self) -> tuple[Any, ...]:
        return tuple(self._request.scalars.values())

    def _plan_for(self, operands: dict[str, Any]) -> Plan:
        buffers = {name: x.base_data for name, x in operands.items()}
        placement, _ = self.plans.check_placement(buffers, {name: x.offset for name, x in operands.items()})
        return self._state.plan(self.plans, placement)

    def _upload(self) -> None:
        device = self._state.device
        for host in self._hosts:
            device.check_fits(host.name, host.nbytes)
        self.plan()  # a refusal should not come after a large transfer, or after a wait
        if not all(host.is_number for host in self._hosts):
            wait_on_host(self._wait_for)
        allocator = next((x.allocator for x in self._users.values() if isinstance(x, Array)), None)
        try:
            for host in self._hosts:
                host.upload(self._state.transfers)
                host.allocator = allocator
        except cl.Error as error:
            raise device.failure(error, _MOVING, sum(host.nbytes for host in self._hosts)) from error

    def _cached_plans(self, signature: Hashable) -> Any:
        try:
            plans = self._state.calls.get(signature)
        except TypeError:  # An argument cannot be hashed. Such a call is never cached.
            plans = signature = None
        if plans is None:
            plans = self._validate()
            if signature is not None:
                plans = self._state.cache.add(signature, plans)
        return plans

    def _validate(self) -> PlanSet:
        request, state = self._request, self._state
        problem = request.validate(**self._inputs, out=request.out, **request.options)
        return PlanSet(
            problem, [*self._inputs], [*request.scalars], request.backend, state.device, state.queue
        )


class RoundTrip(PreparedCall):
    """A request whose operands and result are numpy arrays. It waits for its work."""

    plans: HostPlanSet

    def __init__(self, request: Request, may_lend: bool = True) -> None:
        self._request, out = request, request.out
        self._wait_for = None if request.wait_for is None else event_list(request.wait_for)
        self._arrays = arrays = [*request.inputs.values()]
        for x in arrays:
            if type(x) is not np.ndarray:
                arrays[:] = as_arrays(request.inputs).values()
                break
        if out is not None:
            check_out(out)
        arrays.append(out)
        self._state = state_of(queue_for({}, request.queue))

        self._may_lend = may_lend = may_lend and self._state.transfers.can_lend
        self._addresses: list[int | None] = []
        signature = [*_signature_of_options(request), may_lend]
        for x in arrays:
            address: Any = None
            if isinstance(x, np.ndarray):
                address = address_of(x) if may_lend else 0
                signature += x.shape, x.strides, x.dtype, address % ALIGNMENT
            else:
                signature.append(layout_of(x))
            self._addresses.append(address)
        if out is not None and not self._state.device.profile.is_cpu:
            signature.append(address % LONGEST_CACHE_LINE)
        self.plans = self._cached_plans(tuple(signature))

    def plan(self) -> Plan:
        """Only operands that are used where they lie can overlap."""
        layouts = self.plans.layouts
        addresses = [
            address if layout and not layout.is_packed else None
            for layout, address in zip(layouts, self._addresses, strict=True)
        ]
        try:
            operands = lend(self._state.device.context, self._arrays, layouts, addresses)
        except LoanRefusedError:
            return self._on_copies().plan()
        named = zip([*self._request.inputs, OUT], operands, strict=True)
        return self._plan_for({name: x for name, x in named if isinstance(x, Array | Operand)})

    def run(self) -> Any:
        state, plans, arrays = self._state, self.plans, self._arrays
        if not plans.by_placement:
            self.plan()  # a refusal should not come after a large transfer, or after a wait
        if self._wait_for:
            wait_on_host(self._wait_for)
        result = plans.layouts[-1]
        if not result.nbytes:
            return np.empty(result.shape, result.dtype) if arrays[-1] is None else arrays[-1]
        try:
            if plans.is_on_loan:
                return run_on_loan(state, plans, arrays, self._addresses, self._scalars())
            return run_on_copies(state, plans, arrays, self._scalars())
        except LoanRefusedError:
            pass
        except cl.Error as error:
            raise state.device.failure(error, _MOVING, sum(x.nbytes for x in plans.layouts if x)) from error
        return self._on_copies().run()

    def _on_copies(self) -> "RoundTrip":
        return RoundTrip(replace(self._request, wait_for=None), may_lend=False)

    def _validate(self) -> HostPlanSet:
        request, device = self._request, self._state.device
        *arrays, out = self._arrays
        inputs = as_arrays(dict(zip(request.inputs, arrays, strict=True)))
        described_out = None if out is None else HostOutput(out)
        hosts = [x for x in self._arrays if isinstance(x, np.ndarray)]
        is_on_loan = self._may_lend and is_worth_lending(sum(x.nbytes for x in hosts), device)
        lent: dict[str, HostLayout] = {}
        for name, x, address in zip([*inputs, OUT], self._arrays, self._addresses, strict=True):
            if is_on_loan and address is not None and (layout := layout_on_loan(name, x, address, device)):
                lent[name] = layout
        layouts = {
            name: lent.get(name) or HostLayout.packed(x)
            for name, x in inputs.items()
            if isinstance(x, np.ndarray)
        }
        problem = request.validate(**inputs | layouts, out=lent.get(OUT, described_out), **request.options)
        plans = HostPlanSet(
            problem, [*inputs], [*request.scalars], request.backend, device, self._state.queue
        )
        for name, layout in layouts.items():
            device.check_fits(name, layout.nbytes)
        plans.layouts = [*map(layouts.get, inputs), lent.get(OUT) or HostLayout.like(plans.result_template)]
        plans.is_on_loan = is_on_loan
        plans.packed = [index for index, layout in enumerate(plans.layouts) if layout and layout.is_packed]
        return plans


def _signature_of_options(request: Request) -> tuple[Any, ...]:
    """With the operands' layouts, this is all that validation reads."""
    options = request.options_signature or (*request.options, *request.options.values())
    return request.validate, options, request.backend, *request.inputs
