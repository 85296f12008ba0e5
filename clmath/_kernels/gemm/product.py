"""A product as the kernels take it: the Python side of product.cl.j2."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Protocol

import numpy as np

from clmath._kernels.call import (
    Argument,
    Factor,
    KernelCall,
    Scalar,
    Scratch,
    Source,
    Traits,
    ceil_div,
    round_up,
)
from clmath._problem.gemm import GemmProblem
from clmath._problem.view import ALIGNMENT, View

# Fewer batch axes are padded to this many, so that they need no kernel of their own.
_MIN_RANK = 3
# Every tile's rows, columns and depth divide this.
CUT_UNIT = 256


@dataclass(frozen=True)
class Product(GemmProblem):
    """A problem or a piece of one. Pieces may leave their sums in scratch, in `sum_type`."""

    # What stands for alpha and for beta. None is 1.
    alpha: Factor | None = Factor.ALPHA
    beta: Factor | None = Factor.BETA
    # Cuts the inner axis into stretches this long. Their results lie one after the other, from `out` on.
    split_depth: int | None = None

    @staticmethod
    def of(problem: GemmProblem) -> "Product":
        """Turned so that the result's rows are the contiguous way, which is how kernels write."""
        product = Product(**vars(problem))
        return product.transposed() if runs_along_rows(problem.out.mT) else product

    @property
    def sum_type(self) -> np.dtype:
        return np.promote_types(self.dtype, np.float32)

    @property
    def count(self) -> int:
        return prod(self.batch)

    @property
    def splits(self) -> int:
        return ceil_div(self.k, self.split_depth or self.k)

    def tiles(self, rows: int, columns: int) -> int:
        return self.count * self.splits * ceil_div(self.m, rows) * ceil_div(self.n, columns)

    def transposed(self) -> "Product":
        return replace(
            self,
            a=self.b.mT,
            b=self.a.mT,
            c=self.c and self.c.mT,
            out=self.out.mT,
            conjugate_a=self.conjugate_b,
            conjugate_b=self.conjugate_a,
        )

    def halves(self, axis: int) -> Iterator["Product"]:
        """Cut along an axis of (*batch, m, n, k), where tiles of any size end."""
        rank = len(self.batch)
        length = (*self.out.shape, self.k)[axis]
        middle = length // 2 if axis < rank else round_up(length // 2, CUT_UNIT)
        for start, count in (0, middle), (middle, length - middle):
            a, b, c, out, beta = self.a, self.b, self.c, self.out, self.beta
            if axis == rank + 2:
                a, b = a.part(-1, start, count), b.part(-2, start, count)
                c, beta = (out, None) if start else (c, beta)
            else:
                a = a if axis == rank + 1 else a.part(axis, start, count)
                b = b if axis == rank else b.part(axis, start, count)
                c, out = c and c.part(axis, start, count), out.part(axis, start, count)
            yield replace(self, a=a, b=b, c=c, out=out, beta=beta)

    def source(self, template: str, traits: Traits, **variables: Hashable) -> Source:
        return Source.of(
            f"gemm/{template}.cl.j2",
            factor=self.a.dtype,
            number=self.sum_type,
            result=self.out.dtype,
            rank=max(len(self.batch), _MIN_RANK),
            on_cpu=traits.is_cpu,
            **variables,
        )

    def arguments(self) -> list[Argument]:
        """What fills PRODUCT_PARAMETERS."""
        scales: list[Argument] = [
            self.sum_type.type(1) if factor is None else Scalar(factor, self.sum_type)
            for factor in (self.alpha, self.beta)
        ]
        return [self.a, self.b, self.c or self.out, self.out, self.geometry(), *scales]

    def geometry(self) -> np.ndarray:
        """The fields of the kernels' struct Product."""
        a, b, c, out = (_steps(view) for view in (self.a, self.b, self.c or self.out, self.out))
        depth = self.split_depth or self.k
        batch = list(zip(self.batch, a, b, c, out, strict=False))[::-1]
        axes = [
            (self.m, a[-2], 0, c[-2], out[-2]),
            (self.n, 0, b[-1], c[-1], out[-1]),
            (self.k, a[-1], b[-2], 0, 0),
            (self.splits, depth * a[-1], depth * b[-2], 0, self.out.size),
            *batch,
            *[(1, 0, 0, 0, 0)] * (_MIN_RANK - len(batch)),
        ]
        flags = [self.conjugate_a, self.conjugate_b, self.c is not None]
        flags += [runs_along_rows(self.a), runs_along_rows(self.b.mT), is_wide(self.a), is_wide(self.b.mT)]
        return np.array([*(field for axis in axes for field in axis), depth, *flags], np.int64)


class Method(Protocol):
    """One kernel's way to do a product. Methods are values: equal ones use the same kernels."""

    def plan(self, product: Product, traits: Traits, scratch: Scratch) -> Sequence[KernelCall]: ...


def runs_along_rows(matrix: View) -> bool:
    """Whether the last axis is the one along which elements lie closest."""
    across, along = (abs(step) or np.inf for step in _steps(matrix)[-2:])
    return along < across or along == np.inf == across


def _steps(view: View) -> list[int]:
    return [step if length > 1 else 0 for length, step in zip(view.shape, view.strides, strict=True)]


def is_wide(matrix: View) -> bool:
    """Whether its contiguous lines can be read in aligned pieces of ALIGNMENT bytes."""
    others = _steps(matrix)
    closest = others.pop(-1 if runs_along_rows(matrix) else -2)
    return closest == 1 and gcd(matrix.alignment, *(n * matrix.dtype.itemsize for n in others)) == ALIGNMENT
