"""The ways in which an operand can lie within a larger or a rearranged array."""

from typing import Any

from perf.cases.base import Shape

# A strided view has every second column. A transposed one has its last two axes swapped.
VIEWS = ("plain", "strided", "cropped", "transposed")
_BORDER = 3  # around a cropped view; odd, so that its rows are not aligned


def stored_shape(shape: Shape, view: str) -> Shape:
    """Of the dense array that gives this shape when it is `viewed`."""
    stack, matrix = shape[:-2], shape[-2:]
    if view == "strided":
        return (*shape[:-1], 2 * shape[-1])
    if view == "cropped":
        return (*stack, *(length + 2 * _BORDER for length in matrix))
    return stack + matrix[::-1] if view == "transposed" else shape


def viewed(x: Any, view: str) -> Any:
    """Of an array of numpy, pyopencl, CuPy or PyTorch."""
    if view == "strided":
        return x[..., ::2]
    if view == "cropped":
        return x[(..., *[slice(_BORDER, -_BORDER)] * min(x.ndim, 2))]
    if view == "transposed" and x.ndim > 1:
        return getattr(x, "permute", x.transpose)((*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))
    return x
