"""What one pass can do on a device, and how a length that is too much for one is split."""

from dataclasses import dataclass

from clmath._kernels.fft.passes import complex_points, points_in_a_pass
from clmath._problem.dft import Kind
from clmath._problem.lengths import bluestein_length, divisors, prime_factors


@dataclass(frozen=True)
class Limits:
    """Sizes count complex points."""

    primes: frozenset[int]  # that have a butterfly
    row_points: int  # of a line whose points are neighbours
    column_points: int  # of any other line: several are taken together, so as to use whole memory bursts
    filtered_points: int  # of a line that is convolved
    bulky_points: int  # a longer column of Bluestein's is split if it can be, even though it fits
    block_points: int  # of several axes taken together; 0 if a pass does only one
    sector_points: int  # columns are written much faster if rows are a multiple of this apart
    least_lines: int  # with fewer, a long line is split in order to have more
    cached_bytes: int  # data that stays in a cache from one launch to the next
    scratch_bytes: int

    def core(self, length: int, kind: Kind = Kind.COMPLEX) -> int:
        """The length of the FFT that transforms such a line."""
        points = complex_points(length, kind)
        if self.primes.issuperset(prime_factors(points)):
            return points
        return bluestein_length(*points_in_a_pass(length, kind))

    def fits(self, core: int, is_filtered: bool, has_columns: bool) -> bool:
        longest = self.column_points if has_columns else self.row_points
        return core <= (min(longest, self.filtered_points) if is_filtered else longest)

    def split(self, length: int, kind: Kind, is_filtered: bool = False) -> tuple[int, ...]:
        """The fewest factors, at least two, that each fit in a pass; empty if a prime factor is too large."""

        def fitting(kind: Kind) -> dict[int, int]:
            """The factors that fit, with their cores."""
            cores = {n: self.core(n, kind) for n in divisors(length)[:-1] if n <= 2 * self.column_points}
            return {
                n: core
                for n, core in cores.items()
                if self.fits(core, is_filtered or core != complex_points(n, kind), True)
            }

        later = fitting(Kind.COMPLEX)
        # For each product reached so far: the longest core, and the factors that keep that shortest.
        reached: dict[int, tuple[int, tuple[int, ...]]] = {
            n: (core, (n,)) for n, core in fitting(kind).items()
        }
        while reached and length not in reached:
            options = sorted(
                ((max(longest, core), (*split, factor)), product * factor)
                for product, (longest, split) in reached.items()
                for factor, core in later.items()
                if length % (product * factor) == 0
            )
            reached = {product: best for best, product in reversed(options)}
        return reached[length][1] if reached else ()
