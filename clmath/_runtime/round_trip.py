"""Runs a plan from numpy arrays to a numpy array, and waits for it.

`arrays` are always the inputs and then `out`, which may be None. After an error or an interrupt the queue is
finished, so that no work touches them any more. Nothing comes before that call, since Python looks for
another signal whenever it enters a function of its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clmath._runtime import sharing, transfer
from clmath._runtime.bounce import RESULT, BounceBuffers
from clmath._runtime.host_layout import HostLayout, bytes_of, copy_distinct, in_packed_order, needs_packing
from clmath._runtime.memory import Operand
from clmath._runtime.plan import PlanSet
from clmath._runtime.queue_state import QueueState


class HostPlanSet(PlanSet):
    """A validated call on numpy arrays."""

    # The HostLayout of each input and of the result. An input of clmath's own that is on the device has None.
    layouts: Sequence[Any]
    is_on_loan: bool  # the device works in the host's memory
    packed: Sequence[int]  # the positions of the operands that are not used where they lie
    # The addresses that a CPU was lent last, and their Operands.
    last_loan: tuple[list[Any], list[Any]] = ([], [])


def run_on_loan(
    state: QueueState, plans: HostPlanSet, arrays: list[Any], addresses: list[Any], scalars: tuple[Any, ...]
) -> np.ndarray:
    layouts, lent, last = plans.layouts, arrays, len(arrays) - 1
    if plans.packed:
        lent, addresses = arrays.copy(), addresses.copy()
        for index in plans.packed:
            lent[index], addresses[index] = sharing.new_aligned(layouts[index])
            if index < last:
                copy_distinct(arrays[index], lent[index])
    is_cpu = state.device.profile.is_cpu
    last_addresses, operands = plans.last_loan
    if addresses != last_addresses:
        operands = sharing.lend(state.device.context, lent, layouts, addresses)
        # On a CPU a buffer is no more than an address, so it serves whichever array lies there next.
        if is_cpu and None not in addresses:
            plans.last_loan = addresses, operands
    inputs, out = operands[:last], Operand(operands[last].base_data, operands[last].offset)
    queue = state.queue
    finish = queue.finish
    try:
        state.run(plans, queue, inputs, out, scalars, None)
        if is_cpu:
            # Polling would save a little on an idle PoCL, but lose much on busy cores and on Intel's driver.
            out.events[-1].wait()
        else:
            sharing.take_back(queue, out, layouts[last])
    except BaseException:
        finish()
        raise
    return _delivered(lent[last], arrays[last])


def run_on_copies(
    state: QueueState, plans: HostPlanSet, arrays: list[Any], scalars: tuple[Any, ...]
) -> np.ndarray:
    transfers, queue, layouts, out = state.transfers, state.queue, plans.layouts, arrays[-1]
    bounce, inputs, finish = transfers.take_bounce_buffers(queue), arrays[:-1], queue.finish
    result, result_layout = out, layouts[RESULT]
    if result is None or not result.flags.forc:
        result = np.ndarray(result_layout.shape, result_layout.dtype, strides=result_layout.strides)
    try:
        for position, name in plans.input_positions:
            if layout := layouts[position]:
                operand = inputs[position] = bounce.operand(position, name, layout.nbytes)
                if layout.nbytes:
                    _upload(transfers, bounce, position, arrays[position], layout, operand)
        operand = bounce.operand(RESULT, "the result", result_layout.nbytes)
        state.run(plans, queue, inputs, operand, scalars, None)
        if result_layout.nbytes >= transfer.LARGE_BYTES:
            transfers.download(operand.base_data, bytes_of(result), queue, operand.events)
        else:
            bounce.read(operand, result_layout, result)
    except BaseException:
        finish()
        raise
    transfers.keep(bounce)
    return _delivered(result, out)


def _upload(
    transfers: transfer.Transfers,
    bounce: BounceBuffers,
    position: int,
    array: np.ndarray,
    layout: HostLayout,
    operand: Operand,
) -> None:
    if bounce.is_small(layout):
        bounce.pack_and_write(position, array, layout, operand)
    elif transfer.is_large(ordered := in_packed_order(array)):
        transfers.upload_to(operand.base_data, ordered)
    elif needs_packing(ordered):
        bounce.pack_and_write(position, array, layout, operand)
    else:
        bounce.write(ordered, operand)


def _delivered(result: np.ndarray, out: np.ndarray | None) -> np.ndarray:
    if out is None or out is result:
        return result
    out[...] = result
    return out
