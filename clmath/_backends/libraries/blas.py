"""Fits a product to a BLAS library, which takes row-major matrices in plain buffers and works in place."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clmath._backends.libraries.base import MAX_ELEMENTS, LibraryLaunch, why_lacking
from clmath._kernels.call import KernelCall
from clmath._kernels.elementwise.copy import copy
from clmath._opencl.device import Device
from clmath._opencl.launch import Launch, PlanningContext
from clmath._problem.gemm import GemmProblem
from clmath._problem.view import View, merged_axes
from clmath.errors import BackendError

# float16 is summed in float32.
LETTERS = {"e": "S", "f": "S", "d": "D", "F": "C", "D": "Z"}


@dataclass(frozen=True)
class Quirks:
    """What one library needs beyond what the BLAS specifies."""

    clear_output: bool = False  # since it reads the output even where beta is zero
    transposed_a: bool = True  # whether a may be passed transposed


class Stack(NamedTuple):
    """Evenly spaced matrices in one buffer, measured in elements."""

    buffer: Any
    offset: int
    leading: int
    stride: int

    def matrix(self, index: int) -> tuple[Any, int, int]:
        return self.buffer, self.offset + index * self.stride, self.leading


class Products(NamedTuple):
    """c = alpha * op(a) @ op(b) + beta * c for `length` matrices. `ops` is two of "N", "T" and "C"."""

    ops: str
    sizes: tuple[int, int, int]  # m, n and k
    alpha: complex
    beta: complex
    a: Stack
    b: Stack
    c: Stack
    length: int


Multiply = Callable[[cl.CommandQueue, Products], None]


class _Matrices(NamedTuple):
    view: View
    op: str
    leading: int


def why_no_gemm(name: str, prefix: str, dtype: np.dtype) -> str | None:
    """`prefix` starts the names of the library's functions."""
    if dtype.char not in LETTERS:
        return f"it does not take {dtype}"
    return why_lacking(name, [f"{prefix}{LETTERS[dtype.char]}gemm"])


def library_gemm(
    name: str, problem: GemmProblem, planning: PlanningContext, multiply: Multiply, quirks: Quirks
) -> list[Launch]:
    dtype = np.promote_types(problem.dtype, np.float32)
    _warm_up(name, dtype, planning.device, multiply)
    if _leading(problem.out) is None and _leading(problem.out.mT) is not None:
        problem = problem.transposed()
    fitter = _Fitter(planning, dtype)
    a = fitter.input(problem.a, problem.conjugate_a, quirks.transposed_a)
    b = fitter.input(problem.b, problem.conjugate_b, True)
    c = fitter.as_it_is(problem.out, "N") or fitter.in_scratch(problem.out.shape)
    if problem.c != c.view and (problem.c or quirks.clear_output):
        fitter.copies += copy(planning.profile, problem.c, c.view)
    launch = _GemmLaunch(problem, planning, multiply, fitter.copies, (a, b, c))
    return [
        launch,
        *planning.bind([] if c.view == problem.out else copy(planning.profile, c.view, problem.out)),
    ]


def _warm_up(name: str, dtype: np.dtype, device: Device, multiply: Multiply) -> None:
    """A library compiles on its first call. If that fails here, another backend can still take over."""
    if (name, dtype) not in device.notes:
        queue = cl.CommandQueue(device.context, device.cl_device)
        a, b, c = (Stack(device.buffer_of("the warm-up", np.zeros((2, 2), dtype)), 0, 2, 0) for _ in range(3))
        multiply(queue, Products("NN", (2, 2, 2), 1, 0, a, b, c, 1))
        queue.finish()
        device.notes[name, dtype] = True


def _leading(view: View) -> int | None:
    """The leading dimension, if these are row-major matrices."""
    (rows, columns), (row_step, column_step) = view.shape[-2:], view.strides[-2:]
    leading = row_step if rows > 1 else columns
    return leading if (columns == 1 or column_step == 1) and leading >= columns else None


class _Fitter:
    def __init__(self, planning: PlanningContext, dtype: np.dtype) -> None:
        self._planning, self._dtype = planning, dtype
        self.copies: list[KernelCall] = []

    def input(self, view: View, conjugate: bool, may_transpose: bool) -> _Matrices:
        if not conjugate and (matrices := self.as_it_is(view, "N")):
            return matrices
        if may_transpose and (matrices := self.as_it_is(view.mT, "C" if conjugate else "T")):
            return matrices
        distinct = view.distinct_matrices()
        matrices = self.in_scratch(distinct.shape)
        self.copies += copy(self._planning.profile, distinct, matrices.view, conjugate=conjugate)
        return matrices._replace(view=matrices.view.broadcast_to(view.shape))

    def as_it_is(self, view: View, op: str) -> _Matrices | None:
        leading = _leading(view)
        if leading is None or view.dtype != self._dtype or view.operand in self._planning.indirect_operands:
            return None
        steps = [step for length, step in zip(view.shape[:-2], view.strides, strict=False) if length > 1]
        return None if any(step < 0 for step in steps) else _Matrices(view, op, leading)

    def in_scratch(self, shape: Sequence[int]) -> _Matrices:
        return _Matrices(self._planning.scratch.view(self._dtype, shape), "N", shape[-1])


class _GemmLaunch(LibraryLaunch):
    """It runs the copies itself, so that an index that is too large is refused before any write."""

    def __init__(
        self,
        problem: GemmProblem,
        planning: PlanningContext,
        multiply: Multiply,
        copies: list[KernelCall],
        operands: Sequence[_Matrices],
    ) -> None:
        super().__init__(planning.queue)
        self._problem, self._multiply, self._operands = problem, multiply, operands
        self._ops, self._sizes = operands[0].op + operands[1].op, (problem.m, problem.n, problem.k)
        self._ends = [(each.view.operand, each.view.span[1], each.view.dtype.itemsize) for each in operands]
        self._check_indices({operand: 0 for operand, _, _ in self._ends})
        self._copies = planning.bind(copies)
        # The longest batch axis is the library's stack, and the others are looped over.
        batch = merged_axes([each.view for each in operands], range(len(problem.batch)))
        *self._loops, self._stack = sorted(batch) or [(1, (0, 0, 0))]

    def enqueue(self, queue: cl.CommandQueue, buffers: Mapping[str, Any], numbers: Mapping[str, Any]) -> None:
        self._check_indices(numbers)
        for launch in self._copies:
            launch.run(queue, buffers, numbers, None)
        if self._copies:
            self.fence(queue)
        alpha, beta = numbers["alpha"], numbers["beta"] if self._problem.c else 0
        length, strides = self._stack
        for index in product(*(range(count) for count, _ in self._loops)):
            stacks = []
            for position, (view, _, leading) in enumerate(self._operands):
                start = int(numbers[view.operand]) + view.shift
                start += sum(i * steps[position] for i, (_, steps) in zip(index, self._loops, strict=True))
                size = view.dtype.itemsize
                stacks.append(Stack(buffers[view.operand], start // size, leading, strides[position] // size))
            a, b, c = stacks
            self._multiply(queue, Products(self._ops, self._sizes, alpha, beta, a, b, c, length))

    def _check_indices(self, offsets: Mapping[str, Any]) -> None:
        reach = max((int(offsets[operand]) + end) // size for operand, end, size in self._ends)
        if reach > MAX_ELEMENTS:
            raise BackendError(
                f"the {self._problem} reaches element {reach:,} of a buffer, and this library indexes only "
                f"{MAX_ELEMENTS:,}; use backend='builtin'"
            )
