"""Cosine and sine transforms as an FFT between two index maps."""

from math import sqrt

import numpy as np

from clmath._kernels.call import Table
from clmath._kernels.fft.passes import IndexMap
from clmath._kernels.fft.tables import roots
from clmath._problem.dft import Cosine, Kind


class HalvedCosine(Cosine):
    """Its type 4 takes half as many points where it can. The GPU's wide loads need Makhoul's order."""


def as_fft(cosine: Cosine, n: int, dtype: np.dtype) -> tuple[int, Kind, tuple[IndexMap, IndexMap]]:
    """The length and kind of the FFT for `n` points, and the index maps of its source and target."""
    is_sine = cosine.family == "dst"
    edge = sqrt(2) if cosine.orthogonalize else 1.0

    def weights(count: int, factor: complex, angle: tuple[int, int, int] = (0, 0, 1), **ends: float) -> Table:
        return Table(_weights, (count, factor, angle, tuple(ends.items()), dtype))

    if cosine.type == 1 and is_sine:  # The odd extension has a zero at both ends.
        extended = IndexMap(offset=-1, pivot=n + 1, back_slope=-1, back_offset=2 * n + 1, back_sign=-1)
        return 2 * (n + 1), Kind.FROM_REAL, (extended, IndexMap(offset=-1, weights=weights(n + 2, 1j)))
    if cosine.type == 1:
        raised, lowered = (
            weights(2 * n - 2, 1, first=edge, middle=edge),
            weights(n, 1, first=1 / edge, last=1 / edge),
        )
        extended = IndexMap(
            pivot=n, back_slope=-1, back_offset=2 * n - 2, weights=raised if edge > 1 else None
        )
        return 2 * (n - 1), Kind.FROM_REAL, (extended, IndexMap(weights=lowered if edge > 1 else None))

    # Makhoul's order: the even entries, then the odd ones backwards. A sine transform is the cosine one
    # with the odd entries negated and the spectrum reversed.
    shuffled = IndexMap(
        slope=2, pivot=(n + 1) // 2, back_slope=-2, back_offset=2 * n - 1, back_sign=-1 if is_sine else 1
    )
    spectrum = IndexMap(slope=-1, offset=n - 1) if is_sine else IndexMap()
    if cosine.type == 4 and isinstance(cosine, HalvedCosine) and n % 2 == 0 and n > 2:
        # Entries 2p and n - 1 - 2p are the two parts of one complex point, on both sides.
        pairs = IndexMap(slope=2, back_slope=-2, back_offset=n - 1)
        source = pairs._replace(back_sign=-1 if is_sine else 1, weights=weights(n // 2, 1, (1, 0, 2 * n)))
        target = IndexMap(slope=-2, offset=n - 1, back_slope=2, back_offset=0) if is_sine else pairs
        target = target._replace(back_sign=-1, weights=weights(n // 2, 2, (4, 1, 8 * n)))
        return n // 2, Kind.COMPLEX, (source, target)
    if cosine.type == 4:
        source = shuffled._replace(back_sign=-shuffled.back_sign, weights=weights(n, 1, (1, 0, 2 * n)))
        return n, Kind.COMPLEX, (source, spectrum._replace(weights=weights(n, 2, (2, 1, 8 * n))))

    # Entries k and n - k are the two parts of one complex number.
    halves = spectrum._replace(back_slope=-spectrum.slope, back_offset=-1 if is_sine else n)
    if cosine.type == 2:
        twiddles = weights(n // 2 + 1, 2, (1, 0, 4 * n), first=1 / edge)
        return n, Kind.FROM_REAL, (shuffled, halves._replace(back_sign=-1, weights=twiddles))
    twiddles = weights(n // 2 + 1, 1, (1, 0, 4 * n), first=edge)
    return n, Kind.TO_REAL, (halves._replace(weights=twiddles), shuffled)


def _weights(
    count: int,
    factor: complex,
    angle: tuple[int, int, int],
    ends: tuple[tuple[str, float], ...],
    dtype: np.dtype,
) -> np.ndarray:
    """factor * exp(-2 pi i * (slope * p + offset) / order) for each position p, and more at `ends`."""
    slope, offset, order = angle
    values = factor * roots(slope * np.arange(count) + offset, order)
    for end, more in ends:
        values[{"first": 0, "middle": count // 2, "last": -1}[end]] *= more
    return values.astype(dtype)
