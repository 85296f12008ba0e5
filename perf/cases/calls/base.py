"""What all calls share: operands of any type in any view, and the check of a result of any shape."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clmath._cli.accuracy import widen
from perf.cases.base import INEXACT_TYPES, WHOLE_TYPES, Array, Case, Shape, normal
from perf.cases.views import VIEWS, stored_shape, viewed

_PIECES, _PIECE_ITEMS = 12, 256  # of a result that are checked


class Library(NamedTuple):
    """Modules with the functions of numpy, scipy.fft and scipy.signal."""

    xp: Any
    fft: Any = None
    signal: Any = None


def scipy_library() -> Library:
    import scipy.fft
    import scipy.signal

    return Library(np, scipy.fft, scipy.signal)


@dataclass(frozen=True)
class ArrayCall(Case):
    """`dtype` and `view` are those of the first operand. With `host`, the call makes its own result."""

    types = INEXACT_TYPES + WHOLE_TYPES

    view: str = "plain"
    other: str = ""  # the type of the other operands, if it differs
    other_view: str = "plain"

    def __post_init__(self) -> None:
        if self.overhead or self.offset:
            raise ValueError("a call takes neither overhead nor offset")
        if {self.view, self.other_view} - set(VIEWS) or self.other not in ("", *self.types):
            raise ValueError(f"a view is one of {', '.join(VIEWS)}, and other is a type")

    @property
    def shapes(self) -> list[Shape]:
        """Of the operands, as the function sees them."""
        raise NotImplementedError

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        """Returns the result. It may write that to `out`, unless that is None."""
        raise NotImplementedError

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        raise NotImplementedError

    @property
    def operand_types(self) -> list[str]:
        return [self.dtype, *[self.other or self.dtype] * (len(self.shapes) - 1)]

    @property
    def common_type(self) -> np.dtype:
        return np.result_type(*self.operand_types)

    @property
    def out_dtype(self) -> str:
        return self.common_type.name

    @property
    def precision(self) -> str:
        return self.out_dtype if self.out_dtype in INEXACT_TYPES else "float64"

    def inputs(self) -> list[Array]:
        operands = enumerate(zip(self.shapes, self.operand_types, strict=True))
        return [normal(stored_shape(shape, self._view(i)), dtype, 1009 * i) for i, (shape, dtype) in operands]

    def operands(self, *inputs: Any) -> list[Any]:
        return [viewed(x, self._view(position)) for position, x in enumerate(inputs)]

    def _view(self, position: int) -> str:
        return self.other_view if position else self.view

    def expected(self) -> Array:
        result = self.lines(scipy_library(), *map(widen, self.operands(*self.inputs())), out=None)
        sample = np.array(self.sampled_pieces(np.asarray(result)))
        # Whole numbers are exact in doubles here, and wrap or become booleans only now.
        is_whole = self.out_dtype in WHOLE_TYPES
        return widen(sample.astype(np.int64).astype(self.out_dtype)) if is_whole else sample

    def sampled_pieces(self, result: Any) -> list[Any]:
        flat, size = result.reshape(-1), math.prod(self.out_shape)
        length = min(size, _PIECE_ITEMS)
        starts = np.linspace(0, size - length, _PIECES, dtype=int).tolist()
        return [flat[start : start + length] for start in starts]

    def _bytes_read(self) -> int:
        operands = zip(self.shapes, self.operand_types, strict=True)
        return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in operands)
