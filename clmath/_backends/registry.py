"""Each operation's backends, fastest first."""

from collections.abc import Sequence
from typing import Any

from clmath._backends import builtin_dft, builtin_gemm
from clmath._backends.base import Backend, BuiltinBackend
from clmath._backends.libraries.clblas import ClBlasBackend
from clmath._backends.libraries.clblast import ClBlastBackend
from clmath._backends.libraries.clfft import ClFftBackend
from clmath._problem.dft import DftProblem
from clmath._problem.gemm import GemmProblem

GEMM_BACKENDS: tuple[Backend[GemmProblem], ...] = (*builtin_gemm.BACKENDS, ClBlastBackend(), ClBlasBackend())
DFT_BACKENDS: tuple[Backend[DftProblem], ...] = (*builtin_dft.BACKENDS, ClFftBackend())

BY_OPERATION: dict[str, Sequence[Backend[Any]]] = {
    "gemm": GEMM_BACKENDS,
    "contraction": GEMM_BACKENDS,  # one without any product, which asks nothing of them
    "dft": DFT_BACKENDS,
    "dct": builtin_dft.BACKENDS,
    "convolution": builtin_dft.BACKENDS,
    # Staging does all of these, so their backend is never asked to plan.
    "elementwise": [BuiltinBackend("builtin-portable", lambda problem, profile, scratch: [])],
}
