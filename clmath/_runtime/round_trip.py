"""Runs a plan from numpy arrays to a numpy array, and waits for it.

`arrays` are always the inputs and then `out`, which may be None.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clmath._runtime import sharing, transfer
from clmath._runtime.host_layout import bytes_of, copy_distinct, packed_bytes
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
    transfers, queue, layouts, out = state.transfers, state.queue, plans.layouts, arrays[-1]
    bounce, inputs = transfers.take_bounce_buffers(queue), arrays[:-1]
    for position, name in plans.input_positions:
        if layout := layouts[position]:
            operand = inputs[position] = bounce.operand(position, name, layout.nbytes)
            if layout.nbytes >= transfer.LARGE_BYTES:
                transfers.upload_to(operand.base_data, packed_bytes(arrays[position]))
            elif layout.nbytes:
                bounce.write(position, arrays[position], layout, operand)
    layout = layouts[-1]
    operand = bounce.operand(-1, "the result", layout.nbytes)
    state.run(plans, queue, inputs, operand, scalars, None)
    result = out
    if result is None or not result.flags.forc:
        result = np.ndarray(layout.shape, layout.dtype, strides=layout.strides)
    if layout.nbytes >= transfer.LARGE_BYTES:
        transfers.download(operand.base_data, bytes_of(result), queue, operand.events)
    else:
        bounce.read(-1, operand, layout, result)
    transfers.keep(bounce)
    return _delivered(result, out)


def _delivered(result: np.ndarray, out: np.ndarray | None) -> np.ndarray:
    if out is None or out is result:
        return result
    out[...] = result
    return out
