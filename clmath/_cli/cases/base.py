"""What every case has.

Operands repeat a block of random values along the axes that the call does not sum over. So the answer repeats
too, and numpy computes only one block of it. The periods are primes, which no kernel's tiles share.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

import numpy as np

from clmath._cli.accuracy import error_bounds, widen
from clmath._problem.base import Problem

Shape = tuple[int, ...]

SHORT_PERIOD, PERIOD, OTHER_PERIOD = 3, 61, 67


@dataclass(frozen=True)
class Case(ABC):
    operation: ClassVar[str]  # whose backends run it

    dtype: str  # of the operands

    @abstractmethod
    def call(self, *operands: Any, out: Any = None, backend: str | None = None) -> Any:
        """On numpy or pyopencl arrays."""

    @abstractmethod
    def _layouts(self) -> list[tuple[Shape, Shape]]:
        """Each operand's shape, and the period along each of its axes."""

    @abstractmethod
    def _validate(self, *operands: np.ndarray) -> Problem: ...

    @abstractmethod
    def _reference(self, *blocks: np.ndarray) -> np.ndarray: ...

    def operands(self) -> list[np.ndarray]:
        shapes = [shape for shape, _ in self._layouts()]
        return [_repeated(block, shape) for block, shape in zip(self._blocks(), shapes, strict=True)]

    def expected(self) -> np.ndarray:
        """In double precision."""
        return _repeated(self._expected_block(), self._result_shape())

    def expected_at(self, positions: np.ndarray) -> np.ndarray:
        """`expected().flat[positions]`, without making the whole."""
        block, indices = self._expected_block(), np.unravel_index(positions, self._result_shape())
        return block[tuple(index % period for index, period in zip(indices, block.shape, strict=True))]

    def problem(self) -> Problem:
        return self._validate(*(without_memory(shape, self.dtype) for shape, _ in self._layouts()))

    def error_bound(self) -> float:
        """A relative error that rounding does not reach."""
        dtype = self.problem().out.dtype
        return error_bounds(dtype).moderate_size if dtype.kind in "fc" else 0

    def _result_shape(self) -> Shape:
        problem = self.problem()
        return (problem.result or problem.out).shape

    def _expected_block(self) -> np.ndarray:
        return self._reference(*map(widen, self._blocks()))

    def _blocks(self) -> list[np.ndarray]:
        random = np.random.default_rng(0).standard_normal
        shapes = [tuple(map(min, shape, periods)) for shape, periods in self._layouts()]
        is_complex = np.dtype(self.dtype).kind == "c"
        blocks = [random(shape) + 1j * random(shape) if is_complex else random(shape) for shape in shapes]
        return [block.astype(self.dtype) for block in blocks]


def title(sizes: Shape, dtype: str) -> str:
    return f"{' x '.join(map(str, sizes))} {dtype}"


def _repeated(block: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    for axis in reversed(range(block.ndim)):
        if block.shape[axis] < shape[axis]:
            block = block.take(np.arange(shape[axis]) % block.shape[axis], axis)
    return block


def without_memory(shape: Shape, dtype: str) -> np.ndarray:
    """An array in C order that must not be read."""
    strides = [np.dtype(dtype).itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return np.lib.stride_tricks.as_strided(np.empty(1, dtype), shape, strides)
