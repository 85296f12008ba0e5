"""How a numpy operand lies where the device finds it: as it is, or packed into a dense copy."""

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


def packed_bytes(array: np.ndarray) -> np.ndarray:
    """As `HostLayout.packed` describes them. They are the array's own, if it lies that way already."""
    travelling = _distinct(array).transpose(_outermost_first(array))
    return bytes_of(np.asarray(travelling, array.dtype.newbyteorder("="), "C"))


def bytes_of(dense: np.ndarray) -> np.ndarray:
    return np.asarray(dense).ravel("K").view(np.uint8)


def _distinct(array: np.ndarray) -> np.ndarray:
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def _outermost_first(array: np.ndarray) -> list[int]:
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
