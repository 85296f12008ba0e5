"""A product of integers, or one whose operands differ in type."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clmath._cli.cases.base import without_memory
from clmath._cli.cases.product import Product
from clmath._problem.base import Problem


@dataclass(frozen=True, kw_only=True)
class TypedProduct(Product):
    """Its operands are whole numbers, so that the answer is exact."""

    b_type: str

    def __str__(self) -> str:
        return f"{super().__str__()}, b in {self.b_type}"

    def problem(self) -> Problem:
        return self._validate(*(without_memory(shape, dtype) for (shape, _), dtype in self._typed_layouts()))

    def error_bound(self) -> float:
        return 0

    def _typed_layouts(self) -> list[tuple[Any, str]]:
        return [*zip(self._layouts(), (self.dtype, self.b_type), strict=True)]

    def _blocks(self) -> list[np.ndarray]:
        """Mostly zeros, so that a product of booleans has both values."""
        random, blocks = np.random.default_rng(0), []
        for (shape, periods), dtype in self._typed_layouts():
            values = random.integers(-9, 10, tuple(map(min, shape, periods)))
            blocks.append((values * (random.random(values.shape) < self.k**-0.5)).astype(dtype))
        return blocks

    def _expected_block(self) -> np.ndarray:
        return np.matmul(*self._blocks()).astype(np.float64)
