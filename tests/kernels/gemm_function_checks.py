"""Products with a function, on whole numbers so that every answer is exact."""

import numpy as np
from elementwise_checks import run_on_twins

import clmath

from gemm_samples import results_written
from spy import launched
from support import wide


def whole(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).integers(-3, 4, (2, *np.atleast_1d(shape)))
    return np.array(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)


def check_post(
    queue, function, operands, captured=(), *, out=None, backend="builtin-portable", alpha=1, beta=1
):
    """`function` takes the product and then `captured`. Gives the calls of GEMM's kernels."""
    a, b, c = *operands[:2], operands[2] if len(operands) > 2 else 0
    sums = (alpha * (wide(a) @ wide(b)) + beta * wide(c)).astype(np.promote_types(a.dtype, np.float32))
    dtype = function(np.zeros_like(sums, a.dtype), *captured).dtype if out is None else out.dtype
    expected = function(sums, *captured).astype(dtype)

    def product(*arrays, out):
        own, others = arrays[: len(operands)], arrays[len(operands) :]
        return clmath.gemm(
            *own, alpha=alpha, beta=beta, post=lambda y: function(y, *others), out=out, backend=backend
        )

    with launched(queue) as calls:
        result = run_on_twins(queue, product, *operands, *captured, out=out)
    np.testing.assert_array_equal(result, expected, strict=True)
    calls = [call for call in calls if call.source.template.startswith("gemm/")]
    assert sum(results_written(call) for call in calls if call.source.post) == result.size
    return calls


def check_awkward(queue, backend, dtype, m, n, k, transposes_out=False):
    """A broadcast batch of views with odd offsets and steps. Twice the function would give another answer."""
    a, b = (
        whole((2, 1, k, m + 1), dtype, 1)[..., 1:].swapaxes(2, 3),
        whole((2, 2 * k, n), dtype, 2)[:, ::2, ::-1],
    )
    weights, mask = whole((2, n + 1, m), dtype, 3)[:, :0:-1].swapaxes(1, 2), whole((2, 1, m, 1), "i1", 4) > -2
    out = whole((2, 2, n + 1, m + 3) if transposes_out else (2, 2, m + 1, n + 3), dtype)[..., 1:, 2:-1]
    return check_post(
        queue,
        lambda y, weights, mask: np.where(mask, y * 2, weights) + 1,
        [a, b, whole(n, dtype, 5)],
        [weights, mask],
        out=out.swapaxes(2, 3) if transposes_out else out,
        backend=backend,
        alpha=0.5,
        beta=-2,
    )
