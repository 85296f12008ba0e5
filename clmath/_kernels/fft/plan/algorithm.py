"""Chooses the algorithm for the lines along one axis."""

from enum import Enum
from typing import NamedTuple

from clmath._kernels.fft.butterflies import LARGEST_DIRECT_PRIME
from clmath._kernels.fft.passes import Pass
from clmath._kernels.fft.plan.axis import Axis
from clmath._kernels.fft.plan.limits import Limits
from clmath._problem.dft import Kind
from clmath._problem.lengths import bluestein_length, divisors, largest_prime, prime_factors


class Algorithm(Enum):
    DIRECT = "one pass, with a butterfly for each factor"
    RADER = "one pass, in which a large prime factor p is a convolution of p - 1 points"
    BLUESTEIN = "one pass, in which the line is a convolution of about twice its points"
    FOUR_STEP = "a pass for each factor, which is direct if it has butterflies and else Bluestein's"
    BLUESTEIN_FOUR_STEP = "Bluestein's convolution, whose two transforms are four-step ones"


class Choice(NamedTuple):
    algorithm: Algorithm
    factors: tuple[int, ...] = ()  # of a four-step transform


def choose_algorithm(axis: Axis) -> Choice:
    limits, whole = axis.limits, axis.in_one_pass()
    is_bluestein, has_columns = whole.is_bluestein, whole.has_columns
    is_starved = whole.line_count < limits.least_lines and axis.length > limits.short_line_points
    fits = not is_starved and limits.fits(
        whole.padded_length, is_filtered=is_bluestein, has_columns=has_columns
    )
    is_bulky = is_bluestein and has_columns and whole.padded_length > limits.bulky_points

    if not is_bluestein and (fits or limits.holds(whole)):
        return Choice(Algorithm.DIRECT)
    if is_bluestein and _has_fast_rader_convolution(whole, limits) and limits.suits_rader(axis.by_rader()):
        return Choice(Algorithm.RADER)
    # Two passes, of which only a short one is Bluestein's, beat a long convolution in registers.
    if (not fits or is_bulky) and (factors := limits.four_step_factors(axis.length, axis.kind)):
        return Choice(Algorithm.FOUR_STEP, _held_factors(axis, factors) or factors)
    if fits or limits.holds(whole):
        return Choice(Algorithm.BLUESTEIN)
    return Choice(Algorithm.BLUESTEIN_FOUR_STEP, _convolution_factors(axis, has_columns))


def _held_factors(axis: Axis, factors: tuple[int, ...]) -> tuple[int, ...]:
    """Two in place of these, if they are more and if columns that long can be held; else none."""
    limits, length = axis.limits, axis.length
    if len(factors) < 3 or axis.kind is not Kind.COMPLEX or limits.padded_length(length) != length:
        return ()
    even_pairs = [(length // n, n) for n in reversed(divisors(length)) if n * n <= length <= 3 * n * n]
    # Two held passes, whose narrow tiles also straddle sectors, are slower than three others.
    aligned = [pair for pair in even_pairs if not any(n % limits.sector_points for n in pair)]
    half_held = [pair for pair in even_pairs if limits.fits(pair[1], is_filtered=False, has_columns=True)]
    two = next(iter(aligned + half_held), None)
    return two if two and _can_run(axis.four_step(two, axis.target), limits) else ()


def _convolution_factors(axis: Axis, has_columns: bool) -> tuple[int, ...]:
    """Along rows, the lines of the middle pass are rows too. As such they may be longer.

    That saves passes, or else leaves the outer passes shorter columns, of which a tile takes more.
    """
    limits, length = axis.limits, bluestein_length(*axis.chirped_points)
    factors = limits.four_step_factors(length, Kind.COMPLEX, is_filtered=True)
    if has_columns or not limits.convolved_row_points:
        return factors
    longest = limits.convolved_row_points if len(factors) == 2 else length
    row = max(
        n for n in divisors(length) if n <= longest and limits.fits(n, is_filtered=True, has_columns=False)
    )
    if not factors[-1] < row < length:
        return factors
    two = length // row, row
    passes = axis.bluestein_four_step(two, axis.target.part(axis.index, 0, length))
    return two if _can_run(passes, limits) else factors


def _can_run(passes: list[Pass], limits: Limits) -> bool:
    return all(
        limits.fits(each.length, is_filtered=each.filter_spectrum is not None, has_columns=each.has_columns)
        or limits.holds(each)
        for each in passes
    )


def _has_fast_rader_convolution(whole: Pass, limits: Limits) -> bool:
    if whole.has_columns or whole.points > limits.filtered_points:
        return False
    prime = largest_prime(whole.points)
    has_butterflies = all(
        factor <= LARGEST_DIRECT_PRIME and factor in limits.primes
        for factor in prime_factors(whole.points // prime * (prime - 1))
    )
    # If p - 1 is twice a prime, that one slow butterfly is most of the work.
    return has_butterflies and 4 * largest_prime(prime - 1) < prime
