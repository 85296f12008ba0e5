"""A product as the planners see it: its orientation, its panels, and how its operands lie in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import gcd, inf, prod

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._problem.gemm import GemmProblem
from clmath._problem.view import ALIGNMENT, View

# Panels are cut at multiples of this, which every block K divides, and nearly every block M and N.
_CUT_UNIT = 256


def accumulator_type_of(dtype: np.dtype) -> np.dtype:
    """Halves are summed in float32. Integers are summed without a sign, since then C lets them wrap.

    Booleans are counted in float32 too, where a count that has left zero can never wrap back to it.
    """
    if dtype.kind in "iu":
        return np.dtype(np.uint64 if dtype.itemsize == 8 else np.uint32)
    return np.promote_types(dtype, np.float32)


@dataclass(frozen=True)
class Product(GemmProblem):
    """A problem or a piece of one. A piece may leave its partial sums in scratch, in `accumulator_type`."""

    # The names of the run-time scalars that stand for alpha and for beta. None is 1.
    alpha: str | None = "alpha"
    beta: str | None = "beta"
    # Split-K cuts k into slices this long. Their results lie one after the other, from `out` on,
    # unless the kernel adds them up itself.
    slice_k: int | None = None
    reduces_in_kernel: bool = False
    skipped_tiles: int = 0  # the last ones of the walk, which another launch computes

    @staticmethod
    def of(problem: GemmProblem) -> "Product":
        """Transposed if that makes the result's rows contiguous, since kernels write along rows."""
        product = Product(**vars(problem))
        if product.post and product.dtype.kind in "biu":
            product = replace(product, post=product.post.taking([product.accumulator_type]))
        return product.transposed() if is_row_major(problem.out.mT) else product

    @property
    def accumulator_type(self) -> np.dtype:
        return accumulator_type_of(self.dtype)

    @property
    def changes_sums(self) -> bool:
        """Whether a function or a conversion makes `out` unfit to hold a running total."""
        is_converted = self.rounds_to is not None or self.out.dtype not in (self.dtype, self.accumulator_type)
        return self.post is not None or is_converted

    @property
    def batch_size(self) -> int:
        return prod(self.batch)

    @property
    def slices(self) -> int:
        return ceil_div(self.k, self.slice_k or self.k)

    @property
    def a_along_k(self) -> bool:
        """Whether a's elements lie closest along k."""
        return is_row_major(self.a)

    @property
    def b_along_k(self) -> bool:
        return is_row_major(self.b.mT)

    @property
    def moved_bytes(self) -> int:
        """Of the factors and the result, each counted once."""
        return sum(x.without_repeats().size * x.dtype.itemsize for x in (self.a, self.b, self.out))

    def factors_aligned_to(self, nbytes: int) -> bool:
        return has_aligned_lines(self.a, nbytes) and has_aligned_lines(self.b.mT, nbytes)

    def tiles(self, block_m: int, block_n: int) -> int:
        """Over the whole batch, counting a tile once for each split-K slice."""
        in_matrix = ceil_div(self.m, block_m) * ceil_div(self.n, block_n)
        return self.batch_size * self.slices * in_matrix - self.skipped_tiles

    def corner(self, first_row: int, first_column: int) -> "Product":
        """The part of each result from this row and column on."""
        rank = len(self.batch)
        lower = self._part(rank, first_row, self.m - first_row)
        return lower._part(rank + 1, first_column, self.n - first_column)

    def panels(self, fits: Callable[["Product"], bool], *, cut_k: bool) -> Iterator["Product"]:
        """Pieces to compute in order, halved until each `fits`: first the batch, then the longest side."""
        lengths, rank = [*self.out.shape, self.k], len(self.batch)
        axes = [axis for axis in range(rank) if lengths[axis] > 1]
        axes = axes or [axis for axis in range(rank, rank + 2 + cut_k) if lengths[axis] > _CUT_UNIT]
        if not axes or fits(self):
            yield self
        else:
            for half in self._halves(max(axes, key=lengths.__getitem__)):
                yield from half.panels(fits, cut_k=cut_k)

    def _halves(self, axis: int) -> tuple["Product", "Product"]:
        length = (*self.out.shape, self.k)[axis]
        middle = length // 2 if axis < len(self.batch) else round_up(length // 2, _CUT_UNIT)
        return self._part(axis, 0, middle), self._part(axis, middle, length - middle)

    def _part(self, axis: int, start: int, count: int) -> "Product":
        """`axis` is one of (*batch, m, n, k). Along k, a later part adds to the result of those before."""
        rank = len(self.batch)
        a, b, c, out, beta, post = self.a, self.b, self.c, self.out, self.beta, self.post
        if axis == rank + 2:
            a, b = a.part(-1, start, count), b.part(-2, start, count)
            c, beta = (out, None) if start else (c, beta)
        else:
            a = a if axis == rank + 1 else a.part(axis, start, count)
            b = b if axis == rank else b.part(axis, start, count)
            part = partial(View.part, axis=axis, start=start, length=count)
            c, out, post = c and part(c), part(out), self.post_with(part)
        return replace(self, a=a, b=b, c=c, out=out, beta=beta, post=post)


def strides_of(view: View) -> list[int]:
    """In elements, with zero for each axis of length 1."""
    return [stride if length > 1 else 0 for length, stride in zip(view.shape, view.strides, strict=True)]


def is_row_major(matrix: View) -> bool:
    """Whether the last axis is the one along which elements lie closest."""
    across, along = (abs(stride) or inf for stride in strides_of(matrix)[-2:])
    return along < across or along == inf == across


def has_aligned_lines(matrix: View, nbytes: int) -> bool:
    """Whether each contiguous line starts and ends on a multiple of `nbytes`, which is a power of two.

    If so, no read of that size leaves its line. A plan knows where the first line starts only modulo
    ALIGNMENT, so beyond that the answer is a guess, and may steer only the speed.
    """
    axis, strides = -1 if is_row_major(matrix) else -2, strides_of(matrix)
    if strides[axis] != 1:
        return matrix.dtype.itemsize >= nbytes
    strides[axis] = matrix.shape[axis]
    first = nbytes if matrix.alignment == ALIGNMENT else matrix.alignment
    return gcd(first, *(stride * matrix.dtype.itemsize for stride in strides)) >= nbytes
