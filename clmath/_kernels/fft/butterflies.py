"""How each radix is built from smaller ones. butterflies.cl.j2 writes these recipes out."""

from collections.abc import Iterable
from math import gcd, isqrt
from typing import NamedTuple

from clmath._kernels.fft.tables import rader, roots
from clmath._problem.lengths import divisors, prime_factors

LARGEST_DIRECT_PRIME = 31  # beyond it, Rader's algorithm is faster


class Butterfly(NamedTuple):
    """`columns` transforms of length `rows`, a rotation of each value, then the transforms across them."""

    radix: int
    roots: tuple[complex, ...]  # exp(-2 pi i * k / radix)
    rows: int = 0  # 0 for a prime
    columns: int = 0
    inputs: tuple[tuple[int, ...], ...] = ()  # [column][row]: which leg
    rotations: tuple[tuple[int, ...], ...] = ()  # [row][column]: which root
    outputs: tuple[tuple[int, ...], ...] = ()  # [row][column]: which leg
    cycle: tuple[int, ...] = ()  # of a large prime: the legs, in the order of Rader's convolution
    gains: tuple[complex, ...] = ()  # the spectrum of its filter


def butterflies(radices: Iterable[int]) -> tuple[Butterfly, ...]:
    """These radices and all that they call, callees first."""
    recipes: dict[int, Butterfly] = {}
    wanted = set(radices)
    while wanted:
        recipe = _recipe(wanted.pop())
        recipes[recipe.radix] = recipe
        wanted |= {recipe.rows, recipe.columns, len(recipe.cycle)} - {0, *recipes}
    return tuple(recipes[radix] for radix in sorted(recipes))


def _recipe(radix: int) -> Butterfly:
    unit_roots = tuple(complex(roots(power, radix)) for power in range(radix))
    if len(prime_factors(radix)) < 2:
        if radix <= LARGEST_DIRECT_PRIME:
            return Butterfly(radix, unit_roots)
        cycle, gains = rader(radix)
        return Butterfly(radix, unit_roots, cycle=tuple(cycle.tolist()), gains=tuple(gains.tolist()))
    splits = [rows for rows in divisors(radix) if rows <= isqrt(radix)]
    rows = max(splits, key=lambda rows: (gcd(rows, radix // rows) == 1, rows))
    columns = radix // rows
    if gcd(rows, columns) == 1:  # Good and Thomas's order of legs needs no rotations.
        column_step, turn = rows, 0
        output_steps = columns * pow(columns, -1, rows), rows * pow(rows, -1, columns)
    else:
        column_step, turn, output_steps = 1, 1, (1, rows)

    def grid(outer: int, inner: int, outer_step: int, inner_step: int) -> tuple[tuple[int, ...], ...]:
        return tuple(
            tuple((i * outer_step + j * inner_step) % radix for j in range(inner)) for i in range(outer)
        )

    inputs = grid(columns, rows, column_step, columns)
    rotations = tuple(tuple(turn * row * column for column in range(columns)) for row in range(rows))
    return Butterfly(radix, unit_roots, rows, columns, inputs, rotations, grid(rows, columns, *output_steps))
