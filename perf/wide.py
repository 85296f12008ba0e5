"""The wide suite: every public function that computes, with types, sizes and layouts drawn from a seed."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from perf.cases.base import INEXACT_TYPES, WHOLE_TYPES
from perf.cases.calls.signals import TRANSFORMS
from perf.cases.views import VIEWS
from perf.drawing import log_uniform, next_smooth, random_dft, random_gemm, random_steps

# Each family of functions goes through all of these. The inexact ones are used more, and so come more often.
_TYPES = (*INEXACT_TYPES, *INEXACT_TYPES, *WHOLE_TYPES, "float32", "float32", "complex64")
_FORMS = ("square", "vector", "thin", "outer", "deep", "small matrices", "stack")
_MULTIPLICATIONS_PER_ITEM = 256  # at most, so that numpy's check takes about a second


def wide(seed: int, gpu: bool) -> list[str]:
    """In random order, so that a run that is cut short is still a fair sample."""
    rng, most = random.Random(seed), 1 << (25 if gpu else 22)
    draw = _Draw(rng, most)
    cases = [
        *map(draw.gemm, draw.types(), _FORMS * 4),
        *map(draw.contraction, draw.types(), ["einsum"] * 8 + ["tensordot"] * 3),
        *map(draw.elementwise, draw.types(), ["copy", "apply"] * 8),
        *map(draw.transform, draw.types(), TRANSFORMS),
        *map(draw.filter, draw.types(), ["fftconvolve", "oaconvolve", "fourier_filter", "stft", "istft"] * 2),
        # The other OpenCL libraries take these too.
        *(random_gemm(rng, math.isqrt(most)) for _ in range(4)),
        *(random_dft(rng, draw.items(1 << 14)) for _ in range(10)),
        *(draw.prepared_filter() for _ in range(2)),
        *random_steps(rng, most // 2),
    ]
    rng.shuffle(cases)
    return cases


def _text(operation: str, dtype: str, sizes: list[int], batch: int = 1, **options: object) -> str:
    words = [name if value is True else f"{name}={value}" for name, value in options.items() if value]
    return ":".join([operation, dtype, "x".join(map(str, sizes)), *[f"batch={batch}"] * (batch > 1), *words])


class _Draw:
    def __init__(self, rng: random.Random, most_items: int) -> None:
        self._rng, self._most = rng, most_items

    def types(self) -> Iterator[str]:
        return itertools.cycle(self._rng.sample(_TYPES, len(_TYPES)))

    def items(self, least: int = 1 << 8) -> int:
        """Of the largest operand. Most are large, since small calls all cost about the same."""
        return log_uniform(self._rng, self._most // 16 if self._chance(0.7) else least, self._most)

    def _chance(self, share: float) -> bool:
        return self._rng.random() < share

    def _length(self, low: float, high: float) -> int:
        return log_uniform(self._rng, min(low, max(high, 1)), max(high, 1))

    def _lengths(self, count: int, items: float) -> list[int]:
        """Of at least 2 each, with about this product."""
        shares = [self._rng.uniform(0.15, 1) for _ in range(count)]
        return [max(2, round(items ** (share / sum(shares)))) for share in shares]

    def _layout(self, operands: int = 1) -> dict[str, Any]:
        views = [self._rng.choice(VIEWS[1:]) if self._chance(0.35) else "" for _ in range(operands)]
        return {**dict(zip(("view", "other_view"), views, strict=False)), "host": self._chance(0.3)}

    def _other(self, dtype: str, share: float = 0.25) -> str:
        """Mostly none. Otherwise a type that holds this one, so that the result is well defined."""
        wider = [other for other in INEXACT_TYPES if other != dtype and np.can_cast(dtype, other)]
        return self._rng.choice(wider) if wider and self._chance(share) else ""

    def gemm(self, dtype: str, form: str) -> str:
        items, batch = self.items(), 1
        long, short = self._lengths(2, items)
        side = min(math.isqrt(items), round((self._most * _MULTIPLICATIONS_PER_ITEM) ** (1 / 3)))
        if form in ("vector", "thin"):
            sizes = [
                *self._rng.sample([long, 1 if form == "vector" else self._length(2, min(48, short))], 2),
                short,
            ]
        elif form == "outer":
            sizes = [long, short, self._length(1, min(16, long, short))]
        elif form == "deep":
            m, n = self._length(1, min(side, 64)), self._length(1, min(side, 64))
            sizes = [m, n, items // max(m, n)]
        else:
            limits = {"small matrices": (2, min(side, 32)), "stack": (16, side // 4)}.get(
                form, (side // 2, side)
            )
            sizes = [self._length(*limits) for _ in range(3)]
            batch = 1 if form == "square" else max(1, items // max(sizes) ** 2)
        other = self._other(dtype)
        addend = (
            (other or self._other(dtype, 0.5) or dtype)
            if dtype in INEXACT_TYPES and self._chance(0.2)
            else ""
        )
        return _text("call-gemm", dtype, sizes, batch, other=other, addend=addend, **self._layout(2))

    def contraction(self, dtype: str, function: str) -> str:
        """Each letter stands in some of the two operands and the result."""
        places = ["ao", "bo", "ab"] + ([] if function == "tensordot" else ["abo", "abo", "a"])
        drawn = ["ab", *self._rng.choices(places, k=self._rng.randint(2, 4))]
        roles = dict(zip("ijklm", drawn, strict=False))
        a, b, out = (
            "".join(self._rng.sample(letters := [x for x in roles if part in roles[x]], len(letters)))
            for part in "abo"
        )
        items, shares = self.items(), {letter: self._rng.uniform(0.15, 1) for letter in roles}
        limits = [(a, items), (b, items), (out or a, items), (roles, items * _MULTIPLICATIONS_PER_ITEM)]
        scale = min(math.log(most) / sum(map(shares.__getitem__, letters)) for letters, most in limits)
        sizes = [max(2, round(math.exp(scale * shares[letter]))) for letter in dict.fromkeys(a + b)]
        options = {"of": f"{a},{b}", "to": out if function == "einsum" else ""}
        if dtype == "float16" and math.prod(sizes) > 1 << 24:  # numpy sums some of these in float16
            options["other"] = "float32"
        return _text(f"call-{function}", dtype, sizes, 1, **options, **self._layout(2))

    def elementwise(self, dtype: str, function: str) -> str:
        *batch, rows, columns = self._lengths(self._rng.choice([2, 2, 3]), self.items())
        layout = self._layout(2 if function == "apply" else 1)
        if function == "copy":  # A plain one would measure nothing.
            layout["view"] = self._rng.choice(VIEWS[1:])
        return _text(f"call-{function}", dtype, [rows, columns], *batch, other=self._other(dtype), **layout)

    def _signal(self, rank: int) -> tuple[list[int], int]:
        """Its sizes and its batch."""
        items = self.items() // 2
        sizes = self._lengths(rank, items if self._chance(0.25) else self._length(4**rank, items))
        if self._chance(0.7):
            sizes = [*map(next_smooth, sizes)]
        return sizes, max(1, items // math.prod(sizes))

    def transform(self, dtype: str, function: str) -> str:
        if "complex" in dtype and function.startswith(("rfft", "ihfft")):
            dtype = np.finfo(dtype).dtype.name
        sizes, batch = self._signal(self._rng.choice({"2": [2], "n": [2, 3]}.get(function[-1], [1, 1, 2])))
        if function.startswith(("irfft", "hfft")):  # so that the result has a length like that drawn
            sizes[-1 if function[-1] in "2n" else 0] += 1
        kind = 0 if "fft" in function else self._rng.choice([1, 2, 2, 2, 3, 4])
        return _text("call-transform", dtype, sizes, batch, function=function, type=kind, **self._layout())

    def filter(self, dtype: str, function: str) -> str:
        sizes, batch = self._signal(self._rng.choice([1, 2]))
        if function == "fourier_filter":
            return _text("call-fourier_filter", dtype, sizes, batch, **self._layout())
        if function.endswith("convolve"):
            taps = self._length(2, min(min(sizes), 4096 ** (1 / len(sizes))))
            return _text("call-convolve", dtype, sizes, batch, function=function, taps=taps, **self._layout())
        hop, overlap = next_smooth(self._length(16, 1024)), self._rng.choice([2, 4, 8])
        frames = max(2, self.items() // (2 * hop * overlap))
        window = "float64" if dtype in ("float64", "complex128") else "float32"
        if function == "istft":
            dtype = np.result_type(window, 1j).name
        return _text(
            f"call-{function}", dtype, [frames, hop], overlap=overlap, other=window, **self._layout()
        )

    def prepared_filter(self) -> str:
        sizes, batch = self._signal(self._rng.choice([1, 2]))
        dtype, taps = self._rng.choice(["float32", "float64"]), self._length(2, min(min(sizes), 64))
        return _text("conv", dtype, sizes, batch, taps=taps, mode="same")
