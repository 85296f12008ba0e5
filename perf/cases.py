"""What is measured. A case is written `OPERATION:TYPE:SIZES[:OPTION[=VALUE]]...`, and that text names it."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

_POOL_SIZE = 4_194_319  # a prime, so that the rows of an array tiled from the pool all differ
_SAMPLED_ROWS = 48
_SAMPLED_ITEMS = 1 << 20
_TOLERANCES = {2: 5e-3, 4: 1e-4, 8: 1e-12}  # by the size of a real item; beyond rounding at any length


@functools.cache
def _pool() -> Array:
    return np.random.default_rng(0).standard_normal(_POOL_SIZE)


def normal(shape: Shape, dtype: str, start: int) -> Array:
    """Normal values at the speed of a copy, the same in every process."""
    result = np.empty(shape, dtype)
    parts = result.reshape(-1).view(result.real.dtype)
    pool = _pool()[start : start + parts.size].astype(parts.dtype)
    for at in range(0, parts.size, pool.size):
        parts[at : at + pool.size] = pool[: parts.size - at]
    return result


def _widen(array: Array) -> Array:
    return array.astype(np.result_type(array.dtype, np.float64))


def transposed(matrix: Any, op: str) -> Any:
    return matrix if op == "N" else (matrix.conj() if op == "C" else matrix).swapaxes(-1, -2)


@dataclass(frozen=True)
class Case:
    """What both operations share. Libraries get operands in their own form, so they copy nothing."""

    dtype: str
    sizes: Shape
    batch: int = 1
    overhead: bool = False  # time the host's part of a call alone
    host: bool = False  # numpy in and out
    tag: str = ""  # tells apart cases that do the same work

    @property
    def stack(self) -> Shape:
        return (self.batch,) if self.batch > 1 else ()

    @property
    def tolerance(self) -> float:
        return _TOLERANCES[np.finfo(self.dtype).bits // 8]

    @property
    def out_shape(self) -> Shape:
        raise NotImplementedError

    def sampled_rows(self) -> list[int]:
        """The rows of the result that are checked: the first, the last and some between."""
        rows = math.prod(self.out_shape[:-1])
        count = min(_SAMPLED_ROWS, _SAMPLED_ITEMS // self.out_shape[-1])
        return sorted({0, rows - 1, *np.random.default_rng(1).integers(rows, size=count).tolist()})


@dataclass(frozen=True)
class Gemm(Case):
    """`sizes` is M x N x K."""

    trans: str = "NN"
    alpha: float = 1.0
    beta: float = 0.0
    trans_c: bool = False
    offset: int = 0  # of every operand in its buffer, in items

    def __post_init__(self) -> None:
        if len(self.sizes) != 3 or len(self.trans) != 2 or set(self.trans) - set("NTC"):
            raise ValueError("gemm needs sizes MxNxK, and two of N, T and C for trans")

    @property
    def out_shape(self) -> Shape:
        return (*self.stack, *self.sizes[:2])

    def rate(self, seconds: float) -> str:
        operations = (8 if "complex" in self.dtype else 2) * self.batch * math.prod(self.sizes)
        return f"{operations / seconds / 1e9:.0f} GFLOP/s"

    def inputs(self) -> list[Array]:
        """A, B and, unless beta is 0, C, each as it is stored."""
        m, n, k = self.sizes
        shapes = [(m, k) if self.trans[0] == "N" else (k, m), (k, n) if self.trans[1] == "N" else (n, k)]
        if self.beta:
            shapes.append((n, m) if self.trans_c else (m, n))
        return [normal(self.stack + shape, self.dtype, 1009 * i) for i, shape in enumerate(shapes)]

    def library_operands(self) -> list[Array]:
        """A, B and the output, which starts as op(C): a BLAS adds to it in place."""
        a, b, *c = self.inputs()
        if c:
            return [a, b, np.ascontiguousarray(transposed(c[0], "T" if self.trans_c else "N"))]
        return [a, b, np.zeros(self.out_shape, self.dtype)]

    library_scale = 1.0

    @property
    def out_dtype(self) -> str:
        return self.dtype

    def expected(self) -> Array:
        a, b, c = (x.reshape(self.batch, *x.shape[-2:]) for x in self.library_operands())
        a, b = transposed(a, self.trans[0]), transposed(b, self.trans[1])
        entries, rows = np.divmod(self.sampled_rows(), self.sizes[0])
        products = [_widen(a[i, rows[entries == i]]) @ _widen(b[i]) for i in np.unique(entries)]
        return self.alpha * np.concatenate(products) + self.beta * _widen(c[entries, rows])


@dataclass(frozen=True)
class Dft(Case):
    """`dtype` is the input's and `sizes` the signal's. With `real`, a complex input is a half spectrum."""

    axes: Shape = ()  # of `sizes`; all by default
    real: bool = False
    inverse: bool = False
    norm: str = "backward"
    inplace: bool = False
    whole: bool = False  # the half spectrum is the left part of a full-width array
    offset = 0

    def __post_init__(self) -> None:
        if self.dtype == "float16" or self.norm not in ("backward", "ortho", "forward"):
            raise ValueError("dft needs single or double precision, and one of numpy's norms")
        if sorted(set(self.axes) & set(range(len(self.sizes)))) != list(self.axes):
            raise ValueError("axes must count from 0 and rise")
        if self.real and self.transformed[-1] != len(self.shape) - 1:
            raise ValueError("a real transform must include the last axis")
        if self.from_real and self.inverse:
            raise ValueError("an inverse real transform needs a complex type")
        if self.inplace and (self.real or "complex" not in self.dtype):
            raise ValueError("only complex transforms are timed in place")

    @property
    def shape(self) -> Shape:
        return self.stack + self.sizes

    @property
    def half_shape(self) -> Shape:
        return (*self.shape[:-1], self.shape[-1] // 2 + 1)

    @property
    def transformed(self) -> Shape:
        return tuple(len(self.stack) + axis for axis in self.axes or range(len(self.sizes)))

    @property
    def lengths(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.transformed)

    @property
    def to_real(self) -> bool:
        return self.real and "complex" in self.dtype

    @property
    def from_real(self) -> bool:
        return self.real and not self.to_real

    @property
    def function(self) -> str:
        """The name of this transform in scipy.fft."""
        if self.to_real:
            return "irfftn" if self.inverse else "hfftn"
        return "rfftn" if self.real else "ifftn" if self.inverse else "fftn"

    @property
    def out_shape(self) -> Shape:
        return self.half_shape if self.from_real else self.shape

    @property
    def out_dtype(self) -> str:
        return (np.finfo(self.dtype).dtype if self.to_real else np.result_type(self.dtype, 1j)).name

    @property
    def library_scale(self) -> float:
        """Libraries are timed unscaled, and their results are scaled by this for the check."""
        scaled = self.norm == ("backward" if self.inverse else "forward")
        return float(math.prod(self.lengths) ** -(0.5 if self.norm == "ortho" else scaled))

    def rate(self, seconds: float) -> str:
        read = math.prod(self.half_shape if self.to_real else self.shape) * np.dtype(self.dtype).itemsize
        written = math.prod(self.out_shape) * np.dtype(self.out_dtype).itemsize
        return f"{(read + written) / seconds / 1e9:.1f} GB/s"

    def inputs(self) -> list[Array]:
        x = normal(self.half_shape if self.to_real and not self.whole else self.shape, self.dtype, 0)
        if self.to_real:  # only these two planes have a symmetry to keep, and libraries differ without it
            x[..., 0] = x[..., self.shape[-1] // 2] = 0
        return [x]

    def library_operands(self) -> list[Array]:
        """The input and the output. Libraries go from a half spectrum in the inverse direction only."""
        (x,) = self.inputs()
        if self.to_real:
            x = x[..., : self.half_shape[-1]]
            x = np.ascontiguousarray(x if self.inverse else x.conj())
        elif not self.real:
            x = x.astype(self.out_dtype, copy=False)
        return [x] if self.inplace else [x, np.zeros(self.out_shape, self.out_dtype)]

    def expected(self) -> Array:
        x, rows = self.library_operands()[0], np.array(self.sampled_rows())
        if self.transformed[0] > 0:  # transform only the entries that the sample touches
            per_entry = math.prod(self.shape[1:-1])
            entries, places = np.unique(rows // per_entry, return_inverse=True)
            x, rows = x[entries], places * per_entry + rows % per_entry
        transform = getattr(np.fft, "irfftn" if self.to_real else self.function)
        unscaled = "forward" if self.inverse or self.to_real else "backward"
        result = transform(_widen(x), self.lengths, self.transformed, unscaled)
        return self.library_scale * result.reshape(-1, result.shape[-1])[rows]


def _integers(text: str, separator: str) -> Shape:
    return tuple(int(part) for part in text.split(separator))


def parse(text: str) -> Gemm | Dft:
    """The case that `text` names, such as `gemm:float32:640x640x640:trans=TN:beta=1.5`."""
    try:
        operation, dtype, sizes, *words = text.split(":")
        kind = {"gemm": Gemm, "dft": Dft}[operation]
        if dtype not in ("float16", "float32", "float64", "complex64", "complex128"):
            raise KeyError(dtype)
        defaults = {field.name: field.default for field in fields(kind)[2:]}
        options: dict[str, Any] = {}
        for name, _, value in (word.partition("=") for word in words):
            convert: Any = type(defaults[name])
            if convert is bool and value:
                raise ValueError(f"{name} takes no value")
            options[name] = _integers(value, ",") if convert is tuple else convert is bool or convert(value)
        case = kind(dtype, _integers(sizes, "x"), **options)
        if min(case.batch, *case.sizes) < 1:
            raise ValueError("sizes must be positive")
    except KeyError as error:
        raise ValueError(f"{text!r} is no case: {error} is unknown") from None
    except ValueError as error:
        raise ValueError(f"{text!r} is no case: {error}") from None
    return case
