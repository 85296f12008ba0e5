"""Calls of products, contractions and elementwise functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import clmath
from perf.cases.base import Shape
from perf.cases.calls.base import ArrayCall, Library


@dataclass(frozen=True)
class GemmCall(ArrayCall):
    """`sizes` is M x N x K."""

    addend: str = ""  # the type of a `c`, if there is one

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.sizes) != 3 or self.addend not in ("", *self.types):
            raise ValueError("gemm needs sizes MxNxK, and a type for addend")

    @property
    def shapes(self) -> list[Shape]:
        m, n, k = self.sizes
        return [(*self.stack, m, k), (*self.stack, k, n), *([self.out_shape] if self.addend else [])]

    @property
    def operand_types(self) -> list[str]:
        return [*super().operand_types[:2], *([self.addend] if self.addend else [])]

    @property
    def precision(self) -> str:
        """The peers round the product before they add `c`."""
        product = np.result_type(*self.operand_types[:2])
        return product.name if product.kind in "fc" else super().precision

    @property
    def out_shape(self) -> Shape:
        return self.stack + self.sizes[:2]

    @property
    def multiplications(self) -> int:
        return self.batch * math.prod(self.sizes)

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        a, b, *c = operands
        return library.xp.add(a @ b, c[0], out=out) if c else library.xp.matmul(a, b, out=out)

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        return lambda: clmath.gemm(*operands, out=out)


@dataclass(frozen=True)
class TensordotCall(ArrayCall):
    """`sizes` has the length of each letter of `of`, in the order in which they first stand there."""

    of: str = "ij,jk"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.of.replace(",", "").isalpha() or len(self._letters) != len(self.sizes) or self.stack:
            raise ValueError("it needs the operands' subscripts in of, a size for each letter, and no batch")

    @property
    def _letters(self) -> list[str]:
        return [*dict.fromkeys(self.of.replace(",", ""))]

    def _shape(self, letters: str) -> Shape:
        return tuple(self.sizes[self._letters.index(letter)] for letter in letters)

    @property
    def _kept(self) -> str:
        return "".join(letter for letter in self._letters if self.of.count(letter) == 1)

    @property
    def shapes(self) -> list[Shape]:
        return [*map(self._shape, self.of.split(","))]

    @property
    def out_shape(self) -> Shape:
        return self._shape(self._kept)

    @property
    def multiplications(self) -> int:
        """Of more than two operands, far more than a good order needs."""
        return math.prod(self.sizes)

    @property
    def _axes(self) -> tuple[Any, ...]:
        left, right = self.of.split(",")
        return tuple(
            tuple(side.index(letter) for letter in left if letter in right) for side in (left, right)
        )

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        return library.xp.tensordot(*operands, self._axes)

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        (a, b), axes = operands, self._axes
        return lambda: clmath.tensordot(a, b, axes, out=out)


@dataclass(frozen=True)
class EinsumCall(TensordotCall):
    """The peers may return their result in any order of axes. clmath's is in C's."""

    to: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if set(self.to) - set(self._letters):
            raise ValueError("the letters in to must stand in of")

    @property
    def _kept(self) -> str:
        return self.to

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        return library.xp.einsum(f"{self.of}->{self.to}", *operands, optimize=len(operands) > 1 and "optimal")

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        subscripts = f"{self.of}->{self.to}"
        return lambda: clmath.einsum(subscripts, *operands, out=out)


@dataclass(frozen=True)
class CopyCall(ArrayCall):
    """To C's order. `other` is the result's type."""

    @property
    def shapes(self) -> list[Shape]:
        return [self.out_shape]

    @property
    def out_shape(self) -> Shape:
        return self.stack + self.sizes

    @property
    def out_dtype(self) -> str:
        return self.other or self.dtype

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        if out is None:
            return operands[0].astype(self.out_dtype, order="C")
        library.xp.copyto(out, operands[0], casting="unsafe")
        return out

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        (x,), dtype = operands, np.dtype(self.out_dtype)
        return lambda: clmath.copy(x, dtype=dtype, order="C", out=out)


@dataclass(frozen=True)
class ApplyCall(ArrayCall):
    """x * y + x."""

    @property
    def shapes(self) -> list[Shape]:
        return [self.out_shape] * 2

    @property
    def out_shape(self) -> Shape:
        return self.stack + self.sizes

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        x, y = operands
        product = library.xp.multiply(x, y, out=out)
        return library.xp.add(product, x, out=product)

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        return lambda: clmath.apply(lambda x, y: x * y + x, *operands, out=out)
