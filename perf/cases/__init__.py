"""What is measured. A case is written `OPERATION:TYPE:SIZES[:OPTION[=VALUE]]...`, and that text names it."""

from dataclasses import fields
from typing import Any

from perf.cases.base import Array, Case, Shape
from perf.cases.calls import CALLS
from perf.cases.convolution import Convolution
from perf.cases.dft import Dct, Dft
from perf.cases.elementwise import Apply, Copy, Elementwise, FftShift
from perf.cases.gemm import ACTIVATIONS, Gemm, transposed
from perf.cases.steps import Mri, PhaseRetrieval, Spectrogram, SplitStep, Step, Tomography

__all__ = [
    "ACTIVATIONS",
    "Array",
    "Case",
    "Convolution",
    "Dct",
    "Dft",
    "Elementwise",
    "Gemm",
    "Step",
    "parse",
    "transposed",
]

# Operations with the same word before a hyphen share a table.
_OPERATIONS: dict[str, type[Case]] = {
    "gemm": Gemm,
    "dft": Dft,
    "dct": Dct,
    "conv": Convolution,
    "step-split": SplitStep,
    "step-phase": PhaseRetrieval,
    "step-mri": Mri,
    "step-tomography": Tomography,
    "step-spectrogram": Spectrogram,
    "elementwise-copy": Copy,
    "elementwise-apply": Apply,
    "elementwise-fftshift": FftShift,
    **CALLS,
}


def _integers(text: str, separator: str) -> Shape:
    return tuple(int(part) for part in text.split(separator))


def parse(text: str) -> Case:
    """The case that `text` names, such as `gemm:float32:640x640x640:trans=TN:beta=1.5`."""
    try:
        operation, dtype, sizes, *words = text.split(":")
        kind = _OPERATIONS[operation]
        if dtype not in kind.types:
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
