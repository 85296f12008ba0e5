"""The constants that only the CPU's kernel reads."""

from math import prod

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.fft.tables import roots

PRIME_OUTPUTS = 3  # the pairs of outputs that a stage without a butterfly sums at once, in twelve registers
LOW_POINTS = 16  # a four-step twiddle is the product of one for a point below this, and one for a multiple


def stage_constants(stages: tuple[int, ...], butterflies: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """For each stage, [index within the later stages][leg - 1], and then a matrix if it has no butterfly."""
    parts = []
    for i, radix in enumerate(stages):
        parts.append(roots(np.outer(np.arange(prod(stages[i + 1 :])), np.arange(1, radix)), prod(stages[i:])))
        if radix not in butterflies:
            outputs = 1 + np.arange(round_up(radix // 2, PRIME_OUTPUTS)).reshape(-1, 1, PRIME_OUTPUTS)
            parts.append(roots(outputs * np.arange(1, radix // 2 + 1)[:, None], radix))
    return np.concatenate([*map(np.ravel, parts), [1]]).astype(dtype)  # a buffer cannot be empty


def four_step_rows(points: int) -> int:
    return LOW_POINTS + ceil_div(points, LOW_POINTS)


def four_step_twiddles(order: int, length: int, dtype: np.dtype) -> np.ndarray:
    """[the low points, and then the multiples][a line's twiddle index]"""
    indices, table = np.arange(order // length), np.empty((four_step_rows(length), order // length), dtype)
    for row, point in zip(table, [*range(LOW_POINTS), *range(0, length, LOW_POINTS)], strict=True):
        row[:] = roots(point * indices, order)
    return table


def folding_twiddles(points: int, lanes: int, dtype: np.dtype) -> np.ndarray:
    """[point of the tile][real parts, imaginary parts][lane]"""
    values = roots(np.outer(np.arange(points // lanes), np.arange(lanes)), points).astype(dtype)
    return np.stack([values.real, values.imag], axis=1)


def natural_order(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.int32)
