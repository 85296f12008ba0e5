"""How two terms become the factors of a product."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from clmath._problem.contraction.subscripts import Labels
from clmath._problem.contraction.term import Lengths, Term, longest_run, size_of
from clmath._problem.gemm import DotProducts, GemmProblem

# Costs are counted in elements that memory moves. A kernel reads each factor again for every so many rows
# or columns, or for each matrix if those are smaller.
_TILE_SIDE = 128
_LAUNCH_COST = 1 << 18
_SCATTERED_STORE_COST = 8  # of an element that lies far from those that are stored with it
# Matrices with a side as short as this gain little from a product's reuse of its factors.
_THIN_SIDE = 4


@dataclass(frozen=True)
class Arrangement:
    """The labels of each dense array in scratch that a product needs, the outermost first."""

    a: Labels | None  # None where the factor is read as it lies
    b: Labels | None
    inner: Labels  # the summed labels that make the product's k
    result: Labels | None  # None where the target is written. It has the other summed labels, still to sum


class Pair:
    """`kept` are the labels of the result. Both terms have each of their other labels."""

    def __init__(self, a: Term, b: Term, kept: Labels, lengths: Lengths) -> None:
        self._a, self._b, self._lengths = a, b, lengths
        self._larger = max(a, b, key=lambda term: term.view.size)
        self._batch = self._larger.ordered(label for label in kept if label in a.labels and label in b.labels)
        self._rows = a.ordered(label for label in kept if label not in b.labels)
        self._columns = b.ordered(label for label in kept if label not in a.labels)
        self.summed = tuple(label for label in a.labels if label not in kept)

    @property
    def suits_a_product(self) -> bool:
        """Otherwise the sums are better taken along memory, with no reuse of the factors."""
        thin, long = sorted(size_of(side, self._lengths) for side in (self._rows, self._columns))
        if long == 1 or (thin <= _THIN_SIDE and self._larger.densest_label in self._batch):
            return False
        # Copying a matrix would take longer than multiplying it with a vector.
        return thin > 1 or len(longest_run(self.summed, [self._larger], self._lengths)) == len(self.summed)

    def cheapest(self, dtype: np.dtype, target: Term | None) -> Arrangement:
        """Copies are weighed only where strides cannot make each side of a matrix a single axis."""
        results = (True,) if target is None else (False, True)
        choices = product((False, True), (False, True), results)
        arrangements = (self._arrangement(*choice, target) for choice in choices)
        return min(arrangements, key=lambda arrangement: self._cost(arrangement, dtype, target))

    def _arrangement(
        self, copies_a: bool, copies_b: bool, has_own_result: bool, target: Term | None
    ) -> Arrangement:
        """A copy follows the order of the terms that stay where they are."""
        staying = [term for term, is_copied in ((self._a, copies_a), (self._b, copies_b)) if not is_copied]
        inner = longest_run(self.summed, staying, self._lengths) if staying else self._a.ordered(self.summed)
        outer = tuple(label for label in self.summed if label not in inner)
        rows, columns, result = self._rows, self._columns, None
        if target is None or has_own_result or outer:
            is_transposed = target is not None and target.densest_label in rows
            result = (*outer, *self._batch, *((*columns, *rows) if is_transposed else (*rows, *columns)))
        else:
            rows, columns = target.ordered(rows), target.ordered(columns)

        def copy_of(term: Term, side: Labels) -> Labels:
            matrix = (*inner, *side) if term.densest_label in side else (*side, *inner)
            return *outer, *self._batch, *matrix

        a, b = copy_of(self._a, rows), copy_of(self._b, columns)
        return Arrangement(a if copies_a else None, b if copies_b else None, inner, result)

    def _cost(self, arrangement: Arrangement, dtype: np.dtype, target: Term | None) -> float:
        def placed(labels: Labels | None, own: Term | None) -> Term:
            return own if own and labels is None else Term.dense(dtype, labels or (), self._lengths)

        a, b = placed(arrangement.a, self._a), placed(arrangement.b, self._b)
        result = placed(arrangement.result, target)
        step = product_of(a, b, arrangement.inner, result, dtype, self._lengths)
        cost = step.out.size * step.k * (1 / min(step.m, _TILE_SIDE) + 1 / min(step.n, _TILE_SIDE))
        is_scattered = result.densest_label and abs(result.stride(result.densest_label)) not in (
            abs(stride) for length, stride in step.out.axes()[-2:] if length > 1
        )
        cost += step.out.size * (_SCATTERED_STORE_COST if is_scattered else 1)
        moved = [term for term, own in ((a, self._a), (b, self._b)) if term is not own]
        if result is not target and (target or len(arrangement.inner) < len(self.summed)):
            moved.append(result)
        return cost + sum(2 * term.view.size + _LAUNCH_COST for term in moved)


def product_of(a: Term, b: Term, inner: Labels, out: Term, dtype: np.dtype, lengths: Lengths) -> GemmProblem:
    """`inner` must make one axis in both factors, and `out` have all their other labels."""
    left, right = (
        term.view.with_axes(
            [*term.spread(out.labels, lengths).axes(), (size_of(inner, lengths), term.stride(inner[-1]))]
        )
        for term in (a, b)
    )
    keeps_halves = dtype == np.float32 and left.dtype == right.dtype == np.float16
    return DotProducts(dtype, left, right, None, out.view, False, False, keeps_halves).as_matrices()
