"""The calls on which kernels are timed. They are unlike each other, so that what wins on them is a rule."""

from math import isqrt, prod

import numpy as np

from clmath._backends.tuning.settings import Target
from clmath._cli.cases import Case, Product, Shape, Transform
from clmath._kernels.arithmetic import round_up
from clmath._problem.dft import Kind
from clmath._problem.operand import real_type


def workload(target: Target, nbytes: int) -> list[Case]:
    """No operand is much larger than `nbytes`. The first two cases keep the whole device busy."""
    elements = nbytes // max(np.dtype(target.dtype).itemsize, 4)
    if target.operation == "gemm":
        return _products(target.dtype, round_up(isqrt(elements), 128))
    return _transforms(target.dtype, elements)


def _products(dtype: str, side: int) -> list[Case]:
    def cubes(length: int) -> Product:
        return Product(dtype, length, length, length, batch=side**2 // (4 * length**2))

    return [
        Product(dtype, side, side, side // 2),
        Product(dtype, side * 3 // 4 + 3, side * 7 // 8 - 5, side // 3, "TN"),
        Product(dtype, side // 2 + 40, side // 2 - 24, side // 2, "NT"),
        Product(dtype, side // 3, side // 4, side // 2),
        Product(dtype, side // 5, side // 6, side // 3, "TT"),
        Product(dtype, side // 8, side // 8, side // 4),
        Product(dtype, side * 3 // 4, side, 72),
        Product(dtype, side // 16, side // 12, 2 * side, "NT"),
        Product(dtype, side // 64, side // 48, 8 * side, "TN"),
        Product(dtype, 12, side, side),
        Product(dtype, side, 28, side // 2),
        Product(dtype, 90, side * 3 // 4, side // 2, "NT"),
        cubes(96),
        cubes(24),
        cubes(12),
        Product(dtype, 1, side, side),
        Product(dtype, side, 1, side),
        Product(dtype, 3, side // 2, side, "NT"),
    ]


def _transforms(dtype: str, points: int) -> list[Case]:
    def batch(*lengths: int, kind: Kind = Kind.COMPLEX, axes: Shape | None = None) -> Transform:
        source_type = real_type(np.dtype(dtype)).name if kind is Kind.FROM_REAL else dtype
        count = max(1, points * (1 if kind is Kind.COMPLEX else 2) // prod(lengths))
        return Transform(source_type, (count, *lengths), axes or tuple(range(1, 1 + len(lengths))), kind)

    return [
        batch(512),
        batch(2400),
        batch(48),
        batch(19 * 12),
        batch(5120),
        batch(12000),
        batch(1 << 17),
        batch(173),
        batch(1531),
        batch(1 << 11, kind=Kind.FROM_REAL),
        batch(690, kind=Kind.TO_REAL),
        batch(29, 37),
        batch(84, 98),
        batch(320, 512),
        batch(1400, 192),
        batch(1500, 96, axes=(1,)),
        batch(227, 300),
        batch(40, 64, 72),
        batch(36, 24, 28),
        batch(points // 8 * 15 // 16),
        batch(20, 83, 45),
        batch(600, 800, kind=Kind.FROM_REAL),
    ]
