"""How a numpy operand lies where the device finds it: as it is, or packed into a dense copy."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from clmath._problem.operand import view_of
from clmath._problem.view import ALIGNMENT


class HostLayout(NamedTuple):
    """It has all that validation reads of an array, but does not keep the array alive."""

    shape: tuple[int, ...]
    dtype: np.dtype
    strides: tuple[int, ...]
    offset: int  # only modulo ALIGNMENT
    first: int  # its first byte, from its first element
    nbytes: int  # from there to its last, gaps included
    is_packed: bool

    @staticmethod
    def in_place(name: str, array: np.ndarray, address: int) -> "HostLayout":
        first, end = view_of(name, array).span
        offset = address % ALIGNMENT
        return HostLayout(array.shape, array.dtype, array.strides, offset, first, end - first, False)

    @staticmethod
    def packed(array: np.ndarray) -> "HostLayout":
        """Broadcast axes travel once, and a transposed array travels as it lies."""
        lengths = _distinct(array).shape if array.size else array.shape
        strides, nbytes = [0] * array.ndim, array.itemsize
        for axis in reversed(_outermost_first(array)):
            strides[axis] = nbytes if lengths[axis] > 1 else 0
            nbytes *= lengths[axis]
        return HostLayout(array.shape, array.dtype.newbyteorder("="), tuple(strides), 0, 0, nbytes, True)

    @staticmethod
    def like(dense: Any) -> "HostLayout":
        """For a new result. `dense` is an array with no gaps."""
        return HostLayout(dense.shape, dense.dtype, dense.strides, 0, 0, dense.nbytes, True)

    def over(self, space: np.ndarray, start: int = 0) -> np.ndarray:
        """The packed array in these bytes."""
        return np.ndarray(self.shape, self.dtype, space, start, self.strides if self.nbytes else None)


def copy_distinct(array: np.ndarray, packed: np.ndarray) -> None:
    """Each element of a broadcast array only once."""
    if 0 in array.strides:
        array, packed = _distinct(array), _distinct(packed)
    packed[...] = array


def in_packed_order(array: np.ndarray) -> np.ndarray:
    """A view whose elements, in C's order, are those that `HostLayout.packed` describes."""
    return _distinct(array).transpose(_outermost_first(array))


def needs_packing(ordered: np.ndarray) -> bool:
    return not (ordered.flags.c_contiguous and ordered.dtype.isnative)


def packed_bytes(ordered: np.ndarray) -> np.ndarray:
    """They are the array's own, unless it needs packing."""
    return bytes_of(np.asarray(ordered, ordered.dtype.newbyteorder("="), "C"))


def pieces_of(ordered: np.ndarray, most_bytes: int, start: int = 0) -> Iterator[tuple[int, np.ndarray]]:
    """Views of at most so many bytes, each with the byte at which it starts once they are packed."""
    if not needs_packing(ordered):
        ordered = bytes_of(ordered)
    row_bytes = ordered.nbytes // len(ordered)
    rows = most_bytes // row_bytes
    for first in range(0, len(ordered), rows or 1):
        if rows:
            yield start + first * row_bytes, ordered[first : first + rows]
        else:
            yield from pieces_of(ordered[first], most_bytes, start + first * row_bytes)


def bytes_of(dense: np.ndarray) -> np.ndarray:
    return np.asarray(dense).ravel("K").view(np.uint8)


def _distinct(array: np.ndarray) -> np.ndarray:
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def _outermost_first(array: np.ndarray) -> list[int]:
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
