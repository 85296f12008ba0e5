"""Breaks any problem into elementwise kernels and into problems as backends are promised them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from clmath._kernels.call import KernelCall
from clmath._kernels.elementwise.apply import apply
from clmath._kernels.elementwise.copy import copy
from clmath._kernels.elementwise.overlap_add import overlap_add
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._kernels.summation.planner import plan as plan_summation
from clmath._problem.base import Problem
from clmath._problem.functions.function import Function
from clmath._problem.operand import real_type
from clmath._problem.summation import Summation
from clmath._problem.view import View


class Steps:
    """The Staging that problems are given. Its methods are described there."""

    def __init__(self, profile: DeviceProfile, scratch: Scratch, can_fuse: Callable[[Problem], bool]) -> None:
        self.can_fuse = can_fuse
        self._profile = profile
        self._scratch = scratch
        self._steps: list[KernelCall | Problem] = []
        self._last_steps: list[KernelCall] = []  # which take results to `out`

    @property
    def in_order(self) -> list[KernelCall | Problem]:
        return [*self._steps, *self._last_steps]

    def readable(self, view: View, dtype: np.dtype) -> View:
        distinct = view.without_repeats()
        if self._is_misaligned(distinct):
            distinct, misaligned = self._scratch.like(distinct, view.dtype), distinct
            self.assign(misaligned.as_bytes(), distinct.as_bytes())
        if distinct.dtype != dtype:
            distinct, original = self._scratch.like(distinct, dtype), distinct
            self.assign(original, distinct)
        return distinct.broadcast_to(view.shape)

    def writable(self, out: View, dtype: np.dtype, overlaps: bool) -> View:
        if self._is_misaligned(out):
            out, misaligned, overlaps = self._scratch.like(out, out.dtype), out, False
            self._last_steps[:0] = copy(self._profile, out.as_bytes(), misaligned.as_bytes())
        if overlaps or out.dtype != dtype:
            out, final = self._scratch.like(out, dtype), out
            self._last_steps[:0] = copy(self._profile, out, final)
        return out

    def temporary(self, like: View, dtype: np.dtype) -> View:
        return self._scratch.like(like, dtype)

    def assign(
        self,
        source: View | None,
        target: View,
        scale: complex | str = 1,
        rolls: Mapping[int, int] | None = None,
    ) -> None:
        self._steps += copy(self._profile, source, target, scale=scale, rolls=rolls)

    def apply(self, function: Function, arguments: Sequence[View], target: View) -> None:
        if target.size:
            arguments = [self.readable(view, view.dtype) for view in arguments]
            function = function.with_captured(lambda view: self.readable(view, view.dtype))
            self._steps += apply(self._profile, function, arguments, target)

    def overlap_add(self, frames: View, window: View, hop: int, target: View) -> None:
        self._steps += overlap_add(self._profile, frames, window, hop, target)

    def add_up(self, summation: Summation) -> None:
        with self._scratch.scope():
            self._steps += plan_summation(summation, self._profile, self._scratch)

    def compute(self, problem: Problem) -> None:
        self._steps.append(problem)

    def _is_misaligned(self, view: View) -> bool:
        """Kernels for a CPU load complex numbers in parts, so there the address need only suit a part."""
        unit = real_type(view.dtype) if self._profile.is_cpu else view.dtype
        return not view.on_element_boundaries or view.base_alignment < unit.itemsize
