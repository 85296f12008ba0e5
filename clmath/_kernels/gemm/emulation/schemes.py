"""The two ways to emulate a type, and the numbers that they rest on.

Both first scale each line by a power of two, so that its 2-norm lies just under the scheme's `norm_limit`.
"""

from dataclasses import dataclass
from functools import cache
from math import prod, sqrt
from typing import ClassVar

import numpy as np

from clmath._kernels.arithmetic import ceil_div

# The largest bytes that have no factor in common.
_REAL_MODULI = 256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193
# The same among the odd ones modulo which -1 has a square root.
_COMPLEX_MODULI = 241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101, 97, 89, 73
# The fewest with which normal data passes the guard at the longest k.
_MODULI = {"d": _REAL_MODULI, "F": _COMPLEX_MODULI[:9], "D": _COMPLEX_MODULI}
_LONG_BYTES = 8
_FRACTION_BYTES = 2


@dataclass(frozen=True)
class Halves:
    """A float is the sum of a high and a low half. Three of their four products are computed."""

    planes: ClassVar[int] = 1
    packed_itemsize: ClassVar[int] = 4  # in a plane
    longest_k: ClassVar[int] = 1 << 16
    norm_limit: ClassVar[float] = 65000.0  # so that no half overflows
    step: ClassVar[float] = 2.0**-24  # between the smallest numbers that it holds
    # What rounding to that step may add to a result's error, in roundings of |a| @ |b|.
    allowance: ClassVar[float] = 0.5
    # How many times over |a| @ |b| must hold the largest term that it could have. The error of a single term
    # would show, and so would that of large integers.
    least_terms: ClassVar[int] = 2


@dataclass(frozen=True)
class Residues:
    """Entries are rounded to integers and multiplied exactly, modulo each of several bytes.

    The Chinese remainder theorem joins the results. A *plane* holds the residues for one modulus. For complex
    numbers a modulus has two planes, in which each of the square roots of -1 stands for the imaginary unit.
    """

    packed_itemsize: ClassVar[int] = 1
    longest_k: ClassVar[int] = 1 << 14
    step: ClassVar[float] = 1.0
    allowance: ClassVar[float] = 6.0
    least_terms: ClassVar[int] = 1  # a lone term falls short of this, since its level is below it

    moduli: tuple[int, ...]
    parts: int  # the reals in an element

    @property
    def planes(self) -> int:
        return self.parts * len(self.moduli)

    @property
    def norm_limit(self) -> float:
        """No result passes the product of its lines' norms, and no entry may pass the range of a long."""
        error_of_quotient = self.planes * 255 * 0.5 / 256**_FRACTION_BYTES
        return min(sqrt(prod(self.moduli) * (0.5 - error_of_quotient)), 0.99 * 2.0**63)

    @property
    def result_words(self) -> int:
        """Of 32 bits, for a result with its sign."""
        return ceil_div(int(self.norm_limit**2).bit_length() + 1, 32)

    @property
    def place_values(self) -> list[list[list[int]]]:
        """By modulus and part: two words with what each byte of a long counts, and then a constant.

        The constant undoes the 2**63 that is added to a long, so that its bytes have no sign.
        """

        def of(unit: int, modulus: int) -> list[int]:
            places = [unit * 256**place % modulus for place in range(_LONG_BYTES)]
            return [*_as_words(places), -unit * 2**63 % modulus]

        return [[of(unit, modulus) for unit in self._units(modulus)] for modulus in self.moduli]

    @property
    def weight_bytes(self) -> list[list[list[int]]]:
        """By part, then by place: that byte of each plane's weight, in words."""
        return [_by_place(self._weights(part), 4 * self.result_words) for part in range(self.parts)]

    @property
    def fraction_bytes(self) -> list[list[list[int]]]:
        """The same for each weight's share of the moduli's product, as a binary fraction."""
        whole, one = prod(self.moduli), 256**_FRACTION_BYTES
        shares = ([round(x * one / whole) for x in self._weights(part)] for part in range(self.parts))
        return [_by_place(each, _FRACTION_BYTES) for each in shares]

    @property
    def negated_product(self) -> list[int]:
        """That of the moduli, in words."""
        return [-prod(self.moduli) >> 32 * word & 0xFFFFFFFF for word in range(self.result_words)]

    def _units(self, modulus: int) -> list[int]:
        """What stands for 1, and for the imaginary unit in the first of a modulus's planes."""
        if self.parts == 1:
            return [1]
        return [1, next(root for root in range(modulus) if (root * root + 1) % modulus == 0)]

    def _weights(self, part: int) -> list[int]:
        """Modulo the moduli's product, a part of a result is the sum of each plane's residue times these."""
        whole, weights = prod(self.moduli), []
        for modulus in self.moduli:
            others = whole // modulus
            weight = others * pow(others * self.parts * self._units(modulus)[part], -1, modulus)
            # The real part is in the sum of the two planes, and the imaginary part in their difference.
            weights += [weight, whole - weight if part else weight][: self.parts]
        return weights


@cache
def scheme_of(dtype: np.dtype) -> Halves | Residues:
    return Halves() if dtype == np.float32 else Residues(_MODULI[dtype.char], 2 if dtype.kind == "c" else 1)


def _as_words(values: list[int]) -> list[int]:
    return [int.from_bytes(bytes(values[i : i + 4]), "little") for i in range(0, len(values), 4)]


def _by_place(numbers: list[int], places: int) -> list[list[int]]:
    return [_as_words([number >> 8 * place & 0xFF for number in numbers]) for place in range(places)]
