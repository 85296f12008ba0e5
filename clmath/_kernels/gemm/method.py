"""The way from a problem to its calls, which is the same for every kernel: panels, split-K, launches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from clmath._kernels.arithmetic import ceil_div
from clmath._kernels.call import KernelCall
from clmath._kernels.elementwise.copy import copy
from clmath._kernels.gemm.check import ExactProduct
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.split_k import (
    Split,
    calls_through_scratch,
    longest_accurate_slice,
    max_slices,
    split_calls,
)
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._problem.gemm import GemmProblem
from clmath._problem.view import View

# Where k is this many times the longer side, cutting the sides further would mostly read the factors again.
_DEEP_RATIO = 8


@dataclass(frozen=True)
class Method(ABC):
    """One kernel's way to do a product."""

    # The m, n and k on which the kernel must prove itself before its first use. None if it need not.
    check_sizes: ClassVar[tuple[int, int, int] | None] = None

    @abstractmethod
    def split(self, product: Product, profile: DeviceProfile) -> Split:
        """How to split a panel. No slice may be longer than `longest_slice`."""

    @abstractmethod
    def multiply(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        """The calls for a panel whose split is settled."""

    def oriented(self, product: Product) -> Product:
        """The product or its transpose, as the kernel wants it."""
        return product

    def sample_sizes(self, product: Product) -> tuple[int, int, int] | None:
        """`check_sizes`, as they suit the kernel that is compiled for this product."""
        return self.check_sizes

    def converts(self, product: Product) -> bool:
        """Whether the kernel takes factors of other types than the product's."""
        return False

    def packed_bytes(self, product: Product) -> int:
        """The working space that `multiply` takes for copies of the whole factors."""
        return 0

    def padded_results(self, product: Product) -> int:
        """The results that the kernel computes, with those past the edges."""
        return product.out.size

    def is_quick(self, product: Product, profile: DeviceProfile) -> bool:
        """Whether one launch keeps to the profile's bounds."""
        flops = (8 if product.dtype.kind == "c" else 2) * self.padded_results(product) * product.k
        views = product.a, product.b, product.c, product.out, *(product.post.captured if product.post else ())
        nbytes = sum(view.size * view.dtype.itemsize for view in views if view)
        return flops <= profile.max_launch_flops(product.dtype) and nbytes <= profile.max_launch_bytes

    def longest_slice(self, product: Product, profile: DeviceProfile) -> int:
        """The most of k that the kernel can sum accurately."""
        return longest_accurate_slice(product, profile)

    def min_slices(self, product: Product, profile: DeviceProfile) -> int:
        return ceil_div(product.k, self.longest_slice(product, profile))

    def allowed_slices(self, wanted: Iterable[int], product: Product, profile: DeviceProfile) -> set[int]:
        """For each wanted count, the nearest that fits the working space and keeps the sums accurate."""
        fewest, most = self.min_slices(product, profile), max_slices(product, profile)
        return {max(min(count, most), fewest) for count in wanted}

    def takes_at_once(self, product: Product, profile: DeviceProfile) -> bool:
        """Whether it can be one panel, apart from the room for its copies."""
        slices_fit = self.min_slices(product, profile) <= max_slices(product, profile)
        return slices_fit and self.is_quick(product, profile)

    def fits(self, product: Product, profile: DeviceProfile, bytes_in_use: int = 0) -> bool:
        limit = profile.scratch_limit
        room = max(limit - bytes_in_use, limit // 2) - limit // 5  # the rest is for partial sums
        return self.takes_at_once(product, profile) and self.packed_bytes(product) <= room

    def plan(self, product: Product, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
        fits = partial(self.fits, profile=profile, bytes_in_use=scratch.bytes_in_use)

        def is_deep(panel: Product) -> bool:
            """Whether it had better be cut along k, and has room for its total in scratch."""
            is_long = panel.k > _DEEP_RATIO * max(panel.m, panel.n)
            return is_long and panel.batch_size == 1 and max_slices(panel, profile) > 1

        calls = []
        multiply = partial(self._multiply_with_check, profile=profile, scratch=scratch)
        # Panels along k keep their running total in `out`. Each would round halves, convert or apply `post`.
        changes, rounds = product.changes_sums, product.out.dtype == np.float16
        panels = self.oriented(product).panels(
            lambda panel: fits(panel) or (changes and is_deep(panel)), cut_k=not (changes or rounds)
        )
        for panel in panels:
            with scratch.scope():
                if (changes and not fits(panel)) or (rounds and not self.is_quick(panel, profile)):
                    # It is to be cut along k, so the total goes to scratch, as a single slice.
                    in_panels = partial(self.plan, profile=profile, scratch=scratch)
                    calls += calls_through_scratch(panel, None, in_panels, profile, scratch)
                else:
                    calls += split_calls(panel, self.split(panel, profile), multiply, profile, scratch)
        return calls

    def _multiply_with_check(
        self, product: Product, profile: DeviceProfile, scratch: Scratch
    ) -> list[KernelCall]:
        calls = self.multiply(product, profile, scratch)
        if (sizes := self.sample_sizes(product)) is None:
            return calls
        check = ExactProduct.like(product, sizes, calls, self.multiply, profile)
        return [replace(call, checks=(check,)) for call in calls]


Chooser = Callable[[Product, DeviceProfile], Method]


def plan(choose: Chooser, problem: GemmProblem, profile: DeviceProfile, scratch: Scratch) -> list[KernelCall]:
    """The calls for a problem, by the methods that a backend's `choose` picks."""
    most = profile.gemm.max_results_per_launch
    panels = Product.of(problem).panels(lambda panel: panel.out.size <= most, cut_k=False)
    return [call for panel in panels for call in _plan_panel(choose, panel, profile, scratch)]


def _plan_panel(
    choose: Chooser, panel: Product, profile: DeviceProfile, scratch: Scratch
) -> list[KernelCall]:
    """Factors that the chosen kernel does not convert go through scratch first."""
    method = choose(panel, profile)
    if not panel.converts_factors or method.converts(panel):
        return method.plan(panel, profile, scratch)
    calls: list[KernelCall] = []

    def converted(factor: View) -> View:
        if factor.dtype == panel.dtype:
            return factor
        distinct = factor.without_repeats()
        target = scratch.like(distinct, panel.dtype)
        calls.extend(copy(profile, distinct, target))
        return target.broadcast_to(factor.shape)

    with scratch.scope():
        plain = replace(panel, a=converted(panel.a), b=converted(panel.b))
        return calls + _plan_panel(choose, plain, profile, scratch)
