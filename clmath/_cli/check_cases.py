"""The calls of `clmath-info --check`. Between them they reach every kernel that a device can get."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from clmath._backends.tuning.classes import TYPES
from clmath._cli.cases import (
    Case,
    Convolution,
    DotProducts,
    Filtering,
    Formula,
    Product,
    Resynthesis,
    Roll,
    Transform,
    Transposition,
    TypedProduct,
    WeightedTransform,
)
from clmath._cli.planning import planned_calls
from clmath._kernels.gemm.emulation.sources import GuardSource
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.source import Source
from clmath._problem.dft import Cosine, Kind
from clmath._problem.operand import real_type

Families = dict[str, list[Case]]

# Libraries take other paths for large sizes. These are past CLBlast's switch, and need two passes in clFFT.
LIBRARY_CASES: dict[str, list[Case]] = {
    "gemm": [Product("float32", 33, 17, 9), Product("float32", 1184, 1184, 1120)],
    "dft": [Transform("float32", (3, 60)), Transform("complex64", (8, 65536))],
}
ELEMENTWISE_CASES: Families = {
    "copies": [
        *(Roll(dtype, (30, 41, 50), (0, 7, 25), dtype) for dtype in TYPES["gemm"]),
        *(Roll(dtype, (30, 41, 50), (0, 0, 0), "complex64") for dtype in ("int16", "float16", "float64")),
    ],
    "copies of narrow elements": [
        Roll("int8", (30, 41, 51), (0, 0, 0), "float16"),
        Roll("int8", (30, 41, 51), (0, 7, 25), "int8"),
        *(
            Transposition(dtype, shape)
            for dtype in ("int8", "float16")
            for shape in [(3, 8192), (8191, 3), (43, 47), (2001, 2003)]
        ),
    ],
    "functions": [Formula(dtype, 203) for dtype in TYPES["gemm"]],
    "sums": [DotProducts(dtype, (300, 2500), axis) for dtype in TYPES["gemm"] for axis in (0, 1)],
}
_WHOLE_TYPES = ("int8", "int8"), ("int64", "int32"), ("bool", "bool")
_MIXED_TYPES = ("float32", "int8"), ("float32", "float16")
TYPED_PRODUCTS: Families = {
    family: [TypedProduct(a, *sizes, b_type=b) for a, b in types for sizes in [(1, 520, 264), (40, 72, 2056)]]
    for family, types in [("integers and booleans", _WHOLE_TYPES), ("mixed types", _MIXED_TYPES)]
}

# Products with these m, n and k make the planners choose each of their tiles.
_TILED_SIDES = 12, 40, 136, 520, 1288, 2056, 4104
_TILED_K = 200, 1032, 1031
_THIN_SIZES = (50008, 24, 200), (50008, 40, 200), (40, 50008, 40), (40, 50008, 200), (136, 50008, 200)
_MOST_TILED_ON_A_CPU = 1 << 27  # multiply-adds


def builtin_cases(operation: str, dtype: str, backend: str, profile: DeviceProfile) -> Families:
    """By family, those that the backend takes."""
    if operation == "gemm":
        families = _products(dtype)
        families["emulated"] = _smallest_emulated(dtype, backend, profile)
        families["tiles"] += _other_tiles(dtype, backend, profile, families["tiles"] + families["emulated"])
    else:
        families = _transforms(dtype) | ({} if profile.is_cpu else _large_transforms(dtype))
    return taken_by(backend, profile, families)


def taken_by(backend: str, profile: DeviceProfile, families: Families) -> Families:
    taken = {
        name: [x for x in cases if planned_calls(x, backend, profile)] for name, cases in families.items()
    }
    return {name: cases for name, cases in taken.items() if cases}


def _products(dtype: str) -> Families:
    """No side is a whole number of tiles. Those that are multiples of 8 allow loads in vectors."""
    return {
        "tiles": [
            Product(dtype, 328, 264, 296),
            Product(dtype, 151, 133, 71, "CT", batch=3, is_scaled=True),
            Product(dtype, 328, 264, 296, has_post=True),
        ],
        "vectors and thin matrices": [
            Product(dtype, 1, 520, 264),
            Product(dtype, 520, 1, 264),
            Product(dtype, 3, 65, 67, is_scaled=True),
            Product(dtype, 7, 9, 11, batch=500),
            Product(dtype, 1288, 1032, 8, is_scaled=True),
            Product(dtype, 1, 1288, 1032),
            Product(dtype, 24, 24, 40, batch=2000),
        ],
        "split sums": [
            Product(dtype, 40, 72, 2056),
            Product(dtype, 24, 40, 20008),
            Product(dtype, 2, 3, 70001),
        ],
    }


def _smallest_emulated(dtype: str, backend: str, profile: DeviceProfile) -> list[Case]:
    cubes = (Product(dtype, side, side, side) for side in ([] if profile.is_cpu else _TILED_SIDES[-3:]))
    for case in cubes:
        if any(isinstance(call.source, GuardSource) for call in planned_calls(case, backend, profile)):
            return [case]
    return []


def _other_tiles(dtype: str, backend: str, profile: DeviceProfile, known: list[Case]) -> Iterator[Case]:
    """For each further kernel that the planner chooses on this device, the smallest product that gets it."""

    def sources(case: Case) -> set[Source]:
        return {call.source for call in planned_calls(case, backend, profile)}

    seen = set().union(*map(sources, known))
    for m, n, k in sorted([*product(_TILED_SIDES, _TILED_SIDES, _TILED_K), *_THIN_SIZES], key=np.prod):
        case = Product(dtype, m, n, k)
        if not (profile.is_cpu and m * n * k > _MOST_TILED_ON_A_CPU) and (new := sources(case) - seen):
            seen |= new
            yield case


def _transforms(dtype: str) -> Families:
    real = real_type(np.dtype(dtype)).name
    return {
        "complex rows": [
            Transform(dtype, (600, 256)),
            Transform(dtype, (40, 7 * 11 * 13)),
            Transform(dtype, (600, 3 * 31)),
            Transform(dtype, (9, 4096)),
        ],
        "real data": [
            Transform(real, (600, 256), kind=Kind.FROM_REAL),
            Transform(dtype, (600, 250), kind=Kind.TO_REAL),
            Transform(real, (45, 600), (0,), Kind.FROM_REAL),
            Transform("float16" if real == "float32" else real, (600, 24)),
        ],
        "columns and several axes": [
            Transform(dtype, (12, 600), (0,)),
            Transform(dtype, (1024, 64), (0,)),
            Transform(dtype, (600, 8, 12), (1, 2)),
            Transform(dtype, (9, 64, 64), (1, 2)),
            Transform(dtype, (2, 240, 256), (1, 2)),
        ],
        "long lines": [Transform(dtype, (2, 1 << 17)), Transform(dtype, (2, 8192))],
        "prime lengths": [
            Transform(dtype, shape) for shape in [(600, 47), (600, 6 * 61), (3, 5087), (1, 65537)]
        ],
        "cosine transforms": [Transform(real, (600, 64), kind=Cosine("dct", n, False)) for n in (2, 3, 4)],
        "small cosine blocks": [Transform(real, (600, 8, 8), (1, 2), Cosine("dct", 2, False))],
        "convolution": [
            Convolution(real, (600, 100), (9,)),
            Convolution(real, (2, 100000), (31,)),
            Convolution(real, (600, 20, 30), (3, 5)),
            Convolution(real, (2, 200, 300), (5, 7)),
        ],
        "pre and post": [WeightedTransform(dtype, (600, 75)), WeightedTransform(dtype, (2, 240, 256))],
        "Fourier filters": [
            Filtering(real, (600, 256)),
            Filtering(dtype, (600, 16, 24)),
            Filtering(dtype, (2, 240, 256)),
        ],
        "short-time transforms": [Resynthesis(dtype, 300, 128, 48)],
    }


def _large_transforms(dtype: str) -> Families:
    """A GPU plans these otherwise: it may fuse or stream their passes, and use Rader's algorithm."""
    real, points = real_type(np.dtype(dtype)).name, (32 << 20) // np.dtype(dtype).itemsize
    return {
        "large batches": [
            Transform(dtype, (points // 256, 256)),
            Transform(dtype, (points // 30, 30)),
            Transform(dtype, (1024, points // 1024), (0,)),
            Transform(dtype, (points // 65536, 256, 256), (1, 2)),
            Filtering(dtype, (points // (96 * 128), 96, 128)),
            Transform(dtype, (points // 37, 37)),
            Transform(dtype, (points // 67, 67)),
            Transform(real, (2 * points // 67, 67), kind=Kind.FROM_REAL),
        ]
    }
