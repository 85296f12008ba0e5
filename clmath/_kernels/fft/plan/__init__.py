"""Cuts a problem into passes, for any device. All that it knows of the device is in `Limits`."""

from collections.abc import Callable
from typing import Any

from clmath._kernels.fft.passes import Pass
from clmath._kernels.fft.plan.convolution import convolution_passes
from clmath._kernels.fft.plan.dft import dft_passes
from clmath._kernels.fft.plan.fourier_filter import filter_passes
from clmath._kernels.fft.plan.limits import Limits
from clmath._kernels.scratch import Scratch
from clmath._problem.convolution import ConvolutionProblem
from clmath._problem.dft import DftProblem
from clmath._problem.fused_dft import FusedFilter

FftProblem = DftProblem | FusedFilter | ConvolutionProblem

_PLANNERS: dict[type, Callable[[Any, Limits, Scratch], list[Pass]]] = {
    DftProblem: dft_passes,
    FusedFilter: filter_passes,
    ConvolutionProblem: convolution_passes,
}


def plan_passes(problem: FftProblem, limits: Limits, scratch: Scratch) -> list[Pass]:
    return _PLANNERS[type(problem)](problem, limits, scratch)
