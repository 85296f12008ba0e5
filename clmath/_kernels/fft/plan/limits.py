"""What one pass can do on a device, and into which factors a length falls that is too much for one."""

from collections.abc import Callable
from dataclasses import dataclass

from clmath._kernels.arithmetic import round_up
from clmath._kernels.fft.passes import Pass, complex_points, points_in_a_pass
from clmath._problem.dft import Kind
from clmath._problem.lengths import bluestein_length, divisors, prime_factors

_MOST_UNEVEN = 1.5  # by which a four-step factor may be longer, so that both are aligned


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Sizes count complex points."""

    primes: frozenset[int]  # that have a butterfly
    row_points: int  # of a line whose points are neighbours
    column_points: int  # of any other line: several are taken together, so that their accesses coalesce
    filtered_points: int  # of a line that is convolved
    bulky_points: int  # a longer column of Bluestein's takes several passes if it can, even though it fits
    block_points: int  # of several axes taken together; 0 if a pass does only one
    sector_points: int  # columns are written much faster if rows are a multiple of this apart
    cache_line_points: int = 0  # 0 if the kernel's speed does not depend on them
    long_column_points: int  # real data with columns this long is transformed along them first
    cached_bytes: int  # data that stays in a cache from one launch to the next
    scratch_bytes: int
    # A pass with fewer lines than this leaves the device idle. Unless they are short, they take several
    # passes, each of which then has more lines.
    least_lines: int = 1
    short_line_points: int = 0
    # For their whole spectrum, shorter real lines are transformed as complex: halving them saves too little.
    shortest_halved_line: int = 0
    # The best length for the middle pass of Bluestein's four-step convolution; 0 if its factors stay even.
    convolved_row_points: int = 0
    # Whether the device's kernel does well on this pass, which has Rader's stages.
    suits_rader: Callable[[Pass], bool] = lambda fft_pass: False
    # Whether it can keep the lines of this pass in registers, where they are longer than all of the above.
    holds: Callable[[Pass], bool] = lambda fft_pass: False

    def padded_length(self, length: int, kind: Kind = Kind.COMPLEX) -> int:
        """Of the FFT that transforms such a line: its points if they have butterflies, else Bluestein's."""
        points = complex_points(length, kind)
        if self.primes.issuperset(prime_factors(points)):
            return points
        return bluestein_length(*points_in_a_pass(length, kind))

    def aligned_row(self, points: int) -> int:
        """The room for a row in scratch. A long one gets whole sectors."""
        return round_up(points, self.sector_points) if points > 16 * self.sector_points else points

    def fits(self, padded_length: int, *, is_filtered: bool, has_columns: bool) -> bool:
        longest = self.column_points if has_columns else self.row_points
        return padded_length <= (min(longest, self.filtered_points) if is_filtered else longest)

    def four_step_factors(self, length: int, kind: Kind, is_filtered: bool = False) -> tuple[int, ...]:
        """The fewest factors, at least two, that each fit in a pass; empty if a prime factor is too large."""

        def fitting(kind: Kind) -> dict[int, int]:
            """The factors that fit, with their padded lengths."""
            candidates = (n for n in divisors(length)[:-1] if n <= 2 * self.column_points)
            return {
                n: padded
                for n in candidates
                for padded in [self.padded_length(n, kind)]
                if self.fits(
                    padded, is_filtered=is_filtered or padded != complex_points(n, kind), has_columns=True
                )
            }

        later = fitting(Kind.COMPLEX)
        # For each product reached so far: the longest padded length, and the factors that keep it shortest.
        reached: dict[int, tuple[int, tuple[int, ...]]] = {
            n: (padded, (n,)) for n, padded in fitting(kind).items()
        }
        while reached and length not in reached:
            options = sorted(
                ((max(longest, padded), (*factors, factor)), product * factor)
                for product, (longest, factors) in reached.items()
                for factor, padded in later.items()
                if length % (product * factor) == 0
            )
            reached = {product: best for best, product in reversed(options)}
        if not reached:
            return ()
        longest, factors = reached[length]
        if kind is Kind.COMPLEX and len(factors) == 2:
            direct = {n for n, padded in later.items() if n == padded <= _MOST_UNEVEN * longest}
            return self._aligned_pair(length, direct) or factors
        return factors

    def _aligned_pair(self, length: int, factors: set[int]) -> tuple[int, ...]:
        """Each factor is the width of the other's columns. Whole cache lines keep their tiles aligned."""
        aligned = {n for n in factors if self.cache_line_points and n % self.cache_line_points == 0}
        return max(
            ((n, length // n) for n in aligned if n * n <= length and length // n in aligned), default=()
        )
