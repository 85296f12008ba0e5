"""Calls of the functions of clmath.fft."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from clmath import fft
from perf.cases.base import Array, Shape
from perf.cases.calls.base import ArrayCall, Library

TRANSFORMS = [
    *(
        inverse + kind + "fft" + rank
        for inverse in ("", "i")
        for kind in ("", "r", "h")
        for rank in ("", "2", "n")
    ),
    *(inverse + kind + rank for inverse in ("", "i") for kind in ("dct", "dst") for rank in ("", "n")),
    "fftshift",
    "ifftshift",
]


@dataclass(frozen=True)
class SignalCall(ArrayCall):
    """`sizes` is one entry of the first operand's batch."""

    @property
    def shapes(self) -> list[Shape]:
        return [self.stack + self.sizes]

    @property
    def out_shape(self) -> Shape:
        return self.shapes[0]

    @property
    def entry_axes(self) -> Shape:
        return tuple(range(-len(self.sizes), 0))

    @property
    def is_complex(self) -> bool:
        return self.common_type.kind == "c"

    @property
    def out_dtype(self) -> str:
        return self._inexact_type(self.is_complex)

    def _inexact_type(self, is_complex: bool) -> str:
        is_single = self.common_type.char in "efF"
        return np.result_type(np.float32 if is_single else np.float64, 1j if is_complex else 1).name


@dataclass(frozen=True)
class TransformCall(SignalCall):
    """Along all of `sizes`, or along their first where the function takes one axis."""

    function: str = "fftn"
    type: int = 2  # of a cosine or sine transform

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.function not in TRANSFORMS or (self.is_complex and self.is_from_real):
            raise ValueError("function must be a transform or a shift of scipy.fft that takes this type")

    @property
    def is_from_real(self) -> bool:
        return self.function.startswith(("rfft", "ihfft"))

    @property
    def _is_to_real(self) -> bool:
        return self.function.startswith(("irfft", "hfft"))

    @property
    def _has_one_axis(self) -> bool:
        return not self.function.endswith(("2", "n", "shift"))

    @property
    def _last_axis(self) -> int:
        return self.entry_axes[0] if self._has_one_axis else -1

    @property
    def _options(self) -> dict[str, Any]:
        axes = {"axis": self._last_axis} if self._has_one_axis else {"axes": self.entry_axes}
        return axes | ({} if "fft" in self.function else {"type": self.type})

    @property
    def out_shape(self) -> Shape:
        shape = [*self.shapes[0]]
        n = shape[self._last_axis]
        shape[self._last_axis] = n // 2 + 1 if self.is_from_real else 2 * n - 2 if self._is_to_real else n
        return tuple(shape)

    @property
    def out_dtype(self) -> str:
        if self.function.endswith("shift"):
            return self.dtype
        return self._inexact_type(not self._is_to_real if "fft" in self.function else self.is_complex)

    def inputs(self) -> list[Array]:
        inputs = super().inputs()
        if self._is_to_real:  # the DC and Nyquist planes must be Hermitian, or the libraries' answers differ
            np.moveaxis(self.operands(*inputs)[0], self._last_axis, 0)[[0, -1]] = 0
        return inputs

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        return getattr(library.fft, self.function)(operands[0], **self._options)

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        function, options = getattr(fft, self.function), self._options | {"out": out}
        return lambda: function(*operands, **options)


@dataclass(frozen=True)
class ConvolveCall(SignalCall):
    """With a kernel of `taps` along each of `sizes`, which is not prepared, in the mode "same"."""

    function: str = "fftconvolve"
    taps: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.function not in ("fftconvolve", "oaconvolve") or self.taps < 1:
            raise ValueError("function is fftconvolve or oaconvolve, with at least one tap")

    @property
    def shapes(self) -> list[Shape]:
        return [*super().shapes, (1,) * len(self.stack) + (self.taps,) * len(self.sizes)]

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        return getattr(library.signal, self.function)(*operands, "same", self.entry_axes)

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        function, axes = getattr(fft, self.function), self.entry_axes
        return lambda: function(*operands, "same", axes, out=out)


@dataclass(frozen=True)
class FourierFilterCall(SignalCall):
    """Each spectrum is multiplied by its own magnitude."""

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        kind = "fftn" if self.is_complex else "rfftn"
        z = getattr(library.fft, kind)(operands[0], axes=self.entry_axes)
        return getattr(library.fft, "i" + kind)(z * abs(z), self.sizes, self.entry_axes)

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        (x,), axes = operands, self.entry_axes
        return lambda: fft.fourier_filter(x, lambda z: z * abs(z), axes, out=out)


@dataclass(frozen=True)
class StftCall(SignalCall):
    """`sizes` is frames x hop, and a window is `overlap` hops long. The window has the type `other`."""

    overlap: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.sizes) != 2 or self.overlap < 1:
            raise ValueError("it needs sizes FRAMESxHOP, and a positive overlap")

    @property
    def _window(self) -> int:
        return self.overlap * self.sizes[1]

    @property
    def _signal_shape(self) -> Shape:
        return (*self.stack, math.prod(self.sizes) - self.sizes[1] + self._window)

    @property
    def shapes(self) -> list[Shape]:
        return [self._signal_shape, (self._window,)]

    @property
    def out_shape(self) -> Shape:
        return (*self.stack, self.sizes[0], self._window if self.is_complex else self._window // 2 + 1)

    @property
    def out_dtype(self) -> str:
        return self._inexact_type(is_complex=True)

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        x, window = operands
        shape = (*self.stack, self.sizes[0], self._window)
        strides = (*x.strides[:-1], self.sizes[1] * x.strides[-1], x.strides[-1])
        frames = library.xp.lib.stride_tricks.as_strided(x, shape, strides) * window
        return (library.fft.fft if self.is_complex else library.fft.rfft)(frames)

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        (x, window), hop = operands, self.sizes[1]
        return lambda: fft.stft(x, window, hop, out=out)


@dataclass(frozen=True)
class IstftCall(StftCall):
    """From half spectra to real signals, so `other` must be real."""

    @property
    def shapes(self) -> list[Shape]:
        return [(*self.stack, self.sizes[0], self._window // 2 + 1), (self._window,)]

    @property
    def out_shape(self) -> Shape:
        return self._signal_shape

    @property
    def out_dtype(self) -> str:
        return self._inexact_type(is_complex=False)

    def inputs(self) -> list[Array]:
        inputs = super().inputs()
        self.operands(*inputs)[0][..., [0, -1]] = 0
        return inputs

    def lines(self, library: Library, *operands: Any, out: Any) -> Any:
        (z, window), (count, hop) = operands, self.sizes
        frames = library.fft.irfft(z, self._window) * window
        sums = library.xp.zeros((*self.stack, count + self.overlap - 1, hop), frames.dtype)
        energies = library.xp.zeros(sums.shape[-2:], frames.dtype)
        for part in range(self.overlap):
            sums[..., part : part + count, :] += frames[..., part * hop : (part + 1) * hop]
            energies[part : part + count] += window[part * hop : (part + 1) * hop] ** 2
        return (sums / energies).reshape(self.out_shape)

    def in_clmath(self, *operands: Any, out: Any) -> Callable[[], Any]:
        (z, window), hop, n = operands, self.sizes[1], self._window
        return lambda: fft.istft(z, window, hop, n=n, out=out)
