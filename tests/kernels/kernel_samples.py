"""A sample of every kernel family that a profile can get, planned without a device."""

import numpy as np

from clmath._kernels.elementwise.apply import apply
from clmath._kernels.elementwise.copy import copy
from clmath._kernels.elementwise.hermitian import fill_mirror
from clmath._kernels.elementwise.overlap_add import overlap_add
from clmath._kernels.scratch import Scratch
from clmath._kernels.summation import planner as summation
from clmath._problem.contraction.problem import einsum_problem
from clmath._problem.functions.function import function_of
from clmath._problem.functions.trace import traced
from clmath._problem.view import View

import fft_samples
import gemm_samples


def elementwise_samples(profile):
    def view(operand, dtype, shape=(30, 40, 64)):
        return View.dense(operand, np.dtype(dtype), shape)

    def applied(function, *arguments):
        shape, types = arguments[0].shape, [argument.dtype for argument in arguments]
        typed = function_of(traced("function", function, len(arguments)).trace, {}, types, shape)
        arguments = [argument.broadcast_to(shape) for argument in arguments]
        return apply(profile, typed, arguments, view("out", typed.dtype, shape))

    def summed(subscripts, *arrays):
        operands = {str(position): array for position, array in enumerate(arrays)}
        (step,) = einsum_problem(out=None, subscripts=subscripts, search=None, dtype=None, **operands).steps
        return summation.plan(step, profile, Scratch())

    widest = "complex128" if profile.has_double else "complex64"
    z, row, square = view("z", "complex64"), view("row", "float32", (64,)), (301, 301)
    large = 4001, 4001
    samples = {
        "copy-bytes": copy(profile, view("x", "uint8"), view("out", "uint8")),
        "copy-from-halves": copy(profile, view("x", "float16"), view("out", "float32")),
        "copy-padded": copy(profile, view("x", "int16", (30, 20, 64)), view("out", widest), rolls={0: 7}),
        "copy-unaligned": copy(profile, view("x", "float32"), view("out", "float32", (29, 39, 63))),
        "copy-transposed": copy(profile, view("x", "float32", square).T, view("out", "float32", square)),
        "copy-short-bytes": copy(profile, view("x", "uint8"), view("out", "uint8", (29, 39, 63))),
        "copy-ragged-bytes": copy(profile, view("x", "uint8", large), view("out", "uint8", square)),
        "copy-transposed-bytes": copy(profile, view("x", "uint8", large).T, view("out", "uint8", large)),
        "copy-interleaved": copy(profile, view("x", "uint8", (3, 8192)).T, view("out", "uint8", (8192, 3))),
        "copy-interleaved-ragged": copy(profile, view("x", "u1", (3, 8191)).T, view("out", "u1", (8191, 3))),
        "copy-planes-ragged": copy(profile, view("x", "u1", (8191, 3)).T, view("out", "u1", (3, 8191))),
        "apply-halves": applied(lambda x: np.maximum(2 * x + 1, 0), view("x", "float16")),
        "apply-integers": applied(lambda n: np.where(n > 0, n // 3, n << 2), view("n", "int16")),
        "apply-phase": applied(lambda z, m: z / abs(z) * m, z, row),
        "apply-exponential": applied(lambda z, v: z * np.exp(-0.1j * v), z, row),
        "apply-transposed": applied(np.multiply, view("x", widest, square).T, view("y", widest, square)),
        "sum-of-products": summed("ij,ij->j", np.empty((50, 60), widest), np.empty((50, 60), "float16")),
        "fill-mirror": fill_mirror(profile, view("out", widest), (1, 2)),
        "overlap-add": overlap_add(profile, z, row, 16, view("out", "complex64", (30, 39 * 16 + 64))),
    }
    return {name: calls[0] for name, calls in samples.items()}


def all_samples(profile):
    """Calls by name, no two with the same source."""
    families = {"gemm": gemm_samples.samples, "fft": fft_samples.samples, "elementwise": elementwise_samples}
    named = {
        f"{family}/{name}": call
        for family, samples in families.items()
        for name, call in samples(profile).items()
    }
    first_names = {}
    for name, call in named.items():
        first_names.setdefault(call.source, name)
    return {name: named[name] for name in first_names.values()}
