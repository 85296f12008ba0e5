"""What all cases share: their data, and the sample of a result that is checked."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clmath._cli.accuracy import widen

Array = NDArray[Any]
Shape = tuple[int, ...]

INEXACT_TYPES = ("float16", "float32", "float64", "complex64", "complex128")
WHOLE_TYPES = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))

# With more for each byte, a product is bound by arithmetic on most devices.
_MULTIPLICATIONS_PER_BYTE = 2
_POOL_SIZE = 4_194_319  # a prime, so that the rows of an array tiled from the pool all differ
_SAMPLED_ROWS = 48
_SAMPLED_ITEMS = 1 << 20


@functools.cache
def _pool() -> Array:
    return np.random.default_rng(0).standard_normal(_POOL_SIZE)


def normal(shape: Shape, dtype: str, start: int) -> Array:
    """Normal values at the speed of a copy, the same in every process. Whole ones are small."""
    result = np.empty(shape, dtype)
    parts = result.reshape(-1).view(result.real.dtype)
    pool = _pool()[start : start + parts.size]
    pool = (abs(pool) if parts.dtype.kind == "u" else pool).astype(parts.dtype if dtype != "bool" else "i1")
    for at in range(0, parts.size, pool.size):
        parts[at : at + pool.size] = pool[: parts.size - at]
    return result


@dataclass(frozen=True)
class Case:
    """Libraries get operands in their own form, so they copy nothing."""

    types: ClassVar[tuple[str, ...]] = INEXACT_TYPES

    dtype: str
    sizes: Shape
    batch: int = 1
    overhead: bool = False  # time the host's part of a call alone
    host: bool = False  # numpy in and out
    offset: int = 0  # of every operand in its buffer, in items

    @property
    def stack(self) -> Shape:
        return (self.batch,) if self.batch > 1 else ()

    @property
    def out_shape(self) -> Shape:
        raise NotImplementedError

    @property
    def out_dtype(self) -> str:
        return self.dtype

    @property
    def precision(self) -> str:
        """The type whose rounding errors the result may have."""
        return self.dtype

    @property
    def multiplications(self) -> int:
        """Of a product or a contraction."""
        return 0

    @property
    def is_bound_by_memory(self) -> bool:
        return self.multiplications <= _MULTIPLICATIONS_PER_BYTE * self.bytes_moved

    @property
    def bytes_moved(self) -> int:
        """As if the inputs were read once and the output written once."""
        return self._bytes_read() + math.prod(self.out_shape) * np.dtype(self.out_dtype).itemsize

    @property
    def library_scale(self) -> float:
        """Libraries are timed unscaled, and their results are scaled by this for the check."""
        return 1.0

    def inputs(self) -> list[Array]:
        raise NotImplementedError

    def library_operands(self) -> list[Array]:
        """With the output last."""
        return [*self.inputs(), np.zeros(self.out_shape, self.out_dtype)]

    def expected(self) -> Array:
        """The sampled rows, by numpy in double precision."""
        raise NotImplementedError

    def rate(self, seconds: float) -> str:
        return f"{self.bytes_moved / seconds / 1e9:.1f} GB/s"

    def _bytes_read(self) -> int:
        return self._items_read() * np.dtype(self.dtype).itemsize

    def _items_read(self) -> int:
        return self.batch * math.prod(self.sizes)

    def _sample_of(self, transform: Callable[[Array], Array], x: Array, by_entry: bool) -> Array:
        """The sampled rows of `transform(x)`. `by_entry` says that it treats each x[i] on its own."""
        rows = np.array(self.sampled_rows())
        if by_entry:
            per_entry = math.prod(self.out_shape[1:-1])
            entries, places = np.unique(rows // per_entry, return_inverse=True)
            x, rows = x[entries], places * per_entry + rows % per_entry
        return transform(widen(x)).reshape(-1, self.out_shape[-1])[rows]

    def sampled_pieces(self, result: Any) -> list[Any]:
        """The parts of a result that are checked, still where the result is."""
        rows = result.reshape(-1, self.out_shape[-1])
        return [rows[i] for i in self.sampled_rows()]

    def sampled_rows(self) -> list[int]:
        """The rows of the result that are checked: the first, the last and some between."""
        rows = math.prod(self.out_shape[:-1])
        count = min(_SAMPLED_ROWS, _SAMPLED_ITEMS // self.out_shape[-1])
        return sorted({0, rows - 1, *np.random.default_rng(1).integers(rows, size=count).tolist()})


@dataclass(frozen=True)
class ListedInputs(Case):
    """A case with several inputs of normal values, on the device. Libraries get the same ones."""

    def __post_init__(self) -> None:
        if self.overhead or self.host or self.offset:
            raise ValueError("it takes none of overhead, host and offset")

    @property
    def input_types(self) -> list[tuple[Shape, str]]:
        """The shape and the type of each input."""
        raise NotImplementedError

    @property
    def real_dtype(self) -> str:
        return np.finfo(self.dtype).dtype.name

    @property
    def out_shape(self) -> Shape:
        return self.stack + self.sizes

    def inputs(self) -> list[Array]:
        return [normal(shape, dtype, 1009 * i) for i, (shape, dtype) in enumerate(self.input_types)]

    def _bytes_read(self) -> int:
        return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in self.input_types)
