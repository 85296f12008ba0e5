"""The arithmetic of transform lengths."""

from collections.abc import Iterator
from functools import lru_cache
from math import isqrt

# The work that a prime factor adds for each point, in radix-2 stages.
_FACTOR_COSTS = {2: 1.0, 3: 1.9, 5: 2.9, 7: 3.8}


def prime_factors(number: int) -> list[int]:
    """In rising order, with repeats."""
    factors, prime = [], 2
    while prime * prime <= number:
        while number % prime == 0:
            factors.append(prime)
            number //= prime
        prime += 1
    return [*factors, number] if number > 1 else factors


def largest_prime(number: int) -> int:
    return max(prime_factors(number), default=1)


def divisors(number: int) -> list[int]:
    """In rising order, without 1."""
    small = [divisor for divisor in range(1, isqrt(number) + 1) if number % divisor == 0]
    return sorted({*small, *(number // divisor for divisor in small)})[1:]


@lru_cache(maxsize=4096)
def radices(length: int, largest: int) -> tuple[int, ...]:
    """The fewest and most even factors up to `largest`, in falling order. A larger prime stands alone."""
    if length <= largest or largest_prime(length) == length:
        return (length,)
    prime = largest_prime(length)
    options = (
        tuple(sorted((radix, *radices(length // radix, largest)), reverse=True))
        for radix in range(prime, max(prime, largest) + 1, prime)
        if length % radix == 0
    )
    return min(options, key=lambda option: (len(option), option))


@lru_cache(maxsize=4096)
def convolution_length(least: int, other_cost: float = 0) -> int:
    """The length from `least` on whose FFT takes the least work, counting `other_cost` for each point."""

    def candidates(length: int, cost: float, primes: list[int]) -> Iterator[tuple[float, int]]:
        if length >= least:
            yield length * cost, length
            return
        for index, prime in enumerate(primes):
            yield from candidates(length * prime, cost + _FACTOR_COSTS[prime], primes[index:])

    return min(candidates(1, other_cost, sorted(_FACTOR_COSTS, reverse=True)))[1]


def bluestein_length(inputs: int, outputs: int) -> int:
    # The chirp is even, so its two ends can share a place if they lie equally far out.
    return convolution_length(inputs + outputs - 1 - (inputs == outputs))
