"""Runs a plan from numpy arrays to a numpy array, and waits for it.

`arrays` are always the inputs and then `out`, which may be None.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clmath._runtime import sharing
from clmath._runtime.host_layout import copy_distinct, packed_bytes
from clmath._runtime.memory import Operand
from clmath._runtime.plan import PlanSet
from clmath._runtime.queue_state import QueueState


class HostPlanSet(PlanSet):
    """A validated call on numpy arrays."""

    # The HostLayout of each input and of the result. An input of clmath's own that is on the device has None.
    layouts: Sequence[Any]
    is_on_loan: bool  # the device works in the host's memory


def run_on_loan(
    state: QueueState, plans: HostPlanSet, arrays: list[Any], addresses: list[Any], scalars: tuple[Any, ...]
) -> np.ndarray:
    layouts, lent, last = plans.layouts, arrays.copy(), len(arrays) - 1
    addresses = addresses.copy()
    for index, layout in enumerate(layouts):
        if layout is not None and layout.is_packed:
            lent[index], addresses[index] = sharing.new_aligned(layout)
            if index < last:
                copy_distinct(arrays[index], lent[index])
    *inputs, out = sharing.lend(state.device.context, lent, layouts, addresses)
    queue = state.queue
    finish = queue.finish
    try:
        state.run(plans, queue, inputs, out, scalars, None)
        if state.device.profile.is_cpu:
            out.events[-1].wait()
        else:
            sharing.take_back(queue, out, layouts[last])
    except BaseException:
        # Python looks for signals on entering a function of its own, so none may come before this call.
        finish()
        raise
    return _delivered(lent[last], arrays[last])


def run_on_copies(
    state: QueueState, plans: HostPlanSet, arrays: list[Any], scalars: tuple[Any, ...]
) -> np.ndarray:
    transfers, queue, out = state.transfers, state.queue, arrays[-1]
    inputs = [
        Operand(transfers.upload(name, packed_bytes(arrays[index])) if layout.nbytes else None)
        if (layout := plans.layouts[index])
        else arrays[index]
        for index, name in plans.input_positions
    ]
    result: Any = state.run(plans, queue, inputs, state.new_result(plans, queue, None), scalars, None)
    host = out
    if host is None or not host.flags.forc:
        host = np.ndarray(result.shape, result.dtype, strides=result.strides)
    transfers.download(result.base_data, np.asarray(host).ravel("K").view(np.uint8), queue, result.events)
    return _delivered(host, out)


def _delivered(result: np.ndarray, out: np.ndarray | None) -> np.ndarray:
    if out is None or out is result:
        return result
    out[...] = result
    return out
