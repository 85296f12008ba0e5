"""Copies, elementwise functions and shifts, on views."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clmath._cli.accuracy import widen
from perf.cases.base import Array, ListedInputs, Shape
from perf.cases.views import VIEWS, stored_shape, viewed

_VIEWS = (*VIEWS, "row", "column")


@dataclass(frozen=True)
class Elementwise(ListedInputs):
    """`sizes` is one matrix of the dense result. The last input is seen through `view`.

    A row or a column is broadcast.
    """

    view: str = "plain"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.sizes) != 2 or self.view not in _VIEWS:
            raise ValueError(f"it takes two sizes, and for view one of {', '.join(_VIEWS)}")

    @property
    def input_types(self) -> list[tuple[Shape, str]]:
        rows, columns = self.sizes
        stored = {"row": (1, columns), "column": (rows, 1)}.get(self.view) or stored_shape(
            self.sizes, self.view
        )
        return [(self.stack + stored, self.dtype)]

    def viewed(self, x: Any) -> Any:
        return viewed(x, self.view)

    def _bytes_read(self) -> int:
        """What a view skips does not count, though a device may have to fetch it."""
        *dense, (stored, _) = self.input_types
        items = min(math.prod(stored), math.prod(self.out_shape)) + len(dense) * math.prod(self.out_shape)
        return items * np.dtype(self.dtype).itemsize

    def _sample(self, x: Array) -> Array:
        rows = np.unravel_index(self.sampled_rows(), self.out_shape[:-1])
        return widen(np.broadcast_to(x, self.out_shape)[rows])


@dataclass(frozen=True)
class Copy(Elementwise):
    def expected(self) -> Array:
        return self._sample(self.viewed(self.inputs()[0]))


@dataclass(frozen=True)
class Apply(Elementwise):
    """A dense array times the view. With one operation numpy needs no temporary, so it is at its best."""

    @property
    def input_types(self) -> list[tuple[Shape, str]]:
        return [(self.out_shape, self.dtype), *super().input_types]

    def expected(self) -> Array:
        x, y = self.inputs()
        return self._sample(x) * self._sample(self.viewed(y))


@dataclass(frozen=True)
class FftShift(Elementwise):
    """Of each matrix."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.view in ("row", "column"):
            raise ValueError("fftshift does not broadcast")

    def expected(self) -> Array:
        return self._sample(np.fft.fftshift(self.viewed(self.inputs()[0]), (-2, -1)))
