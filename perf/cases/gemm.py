"""Matrix products."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from clmath._cli.accuracy import widen
from perf.cases.base import Array, Case, Shape, normal

ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "relu": lambda y: np.maximum(y, 0),
    # The usual form with tanh, since numpy has no erf.
    "gelu": lambda y: 0.5 * y * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y * y * y))),
}


def transposed(matrix: Any, op: str) -> Any:
    return matrix if op == "N" else (matrix.conj() if op == "C" else matrix).swapaxes(-1, -2)


@dataclass(frozen=True)
class Gemm(Case):
    """`sizes` is M x N x K."""

    trans: str = "NN"
    alpha: float = 1.0
    beta: float = 0.0
    trans_c: bool = False
    activation: str = ""  # of the product plus a bias, which is one row

    def __post_init__(self) -> None:
        if len(self.sizes) != 3 or len(self.trans) != 2 or set(self.trans) - set("NTC"):
            raise ValueError("gemm needs sizes MxNxK, and two of N, T and C for trans")
        if self.activation and (self.activation not in ACTIVATIONS or "complex" in self.dtype):
            raise ValueError("an activation is relu or gelu, and needs a real type")
        if self.activation and (self.alpha, self.beta) != (1, 0):
            raise ValueError("an activation takes neither alpha nor beta")

    @property
    def out_shape(self) -> Shape:
        return (*self.stack, *self.sizes[:2])

    @property
    def multiplications(self) -> int:
        return self.batch * math.prod(self.sizes)

    def _items_read(self) -> int:
        m, n, k = self.sizes
        return self.batch * (m * k + k * n + (m * n if self.beta else 0))

    def rate(self, seconds: float) -> str:
        operations = (8 if "complex" in self.dtype else 2) * self.multiplications
        return f"{operations / seconds / 1e9:.0f} GFLOP/s"

    def inputs(self) -> list[Array]:
        """A, B and any C or bias, each as it is stored."""
        m, n, k = self.sizes
        shapes = [(m, k) if self.trans[0] == "N" else (k, m), (k, n) if self.trans[1] == "N" else (n, k)]
        if self.beta:
            shapes.append((n, m) if self.trans_c else (m, n))
        stacked = [self.stack + shape for shape in shapes] + ([(n,)] if self.activation else [])
        return [normal(shape, self.dtype, 1009 * i) for i, shape in enumerate(stacked)]

    def library_operands(self) -> list[Array]:
        """A, B, any bias, and the output, which starts as op(C): a BLAS adds to it in place."""
        if self.activation:
            return super().library_operands()
        a, b, c, *_ = super().library_operands()
        return [a, b, np.ascontiguousarray(transposed(c, "T" if self.beta and self.trans_c else "N"))]

    def expected(self) -> Array:
        operands = self.library_operands()
        a, b, c = (x.reshape(self.batch, *x.shape[-2:]) for x in (*operands[:2], operands[-1]))
        a, b = transposed(a, self.trans[0]), transposed(b, self.trans[1])
        entries, rows = np.divmod(self.sampled_rows(), self.sizes[0])
        products = [widen(a[i, rows[entries == i]]) @ widen(b[i]) for i in np.unique(entries)]
        if self.activation:
            return ACTIVATIONS[self.activation](np.concatenate(products) + operands[2])
        return self.alpha * np.concatenate(products) + self.beta * widen(c[entries, rows])
