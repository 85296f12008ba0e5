"""Random sizes, and random cases of products, transforms and whole steps."""

import itertools
import math
import random


def log_uniform(rng: random.Random, low: float, high: float) -> int:
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def random_gemm(rng: random.Random, largest: int) -> str:
    dtype = rng.choice(["float32"] * 4 + ["float64", "complex64", "complex128", "float16"])
    batch = log_uniform(rng, 2, 512) if rng.random() < 0.2 else 1
    limit = largest / math.sqrt(batch)
    sizes = "x".join(str(log_uniform(rng, limit / 64, limit)) for _ in range(3))
    trans = rng.choice(["NN", "NT", "TN", "TT"])
    return f"gemm:{dtype}:{sizes}:trans={trans}" + (f":batch={batch}" if batch > 1 else "")


def _is_smooth(n: int) -> bool:
    return pow(2 * 3 * 5 * 7, n.bit_length(), n) == 0


def next_smooth(n: int) -> int:
    return next(filter(_is_smooth, itertools.count(n)))


def random_dft(rng: random.Random, items: int) -> str:
    rank = rng.choice([1, 1, 2, 2, 3])
    lengths = [log_uniform(rng, 16, (items / 2) ** (1 / rank)) for _ in range(rank)]
    if rng.random() < 0.6:
        lengths = [next_smooth(n) for n in lengths]
    batch = max(1, log_uniform(rng, items / 8, items) // math.prod(lengths))
    dtype, flags = rng.choice(
        [("complex64", "")] * 3 + [("complex64", ":inverse"), ("complex128", ""), ("float32", ":real")]
    )
    return f"dft:{dtype}:{'x'.join(map(str, lengths))}:batch={batch}{flags}"


def random_steps(rng: random.Random, items: int) -> list[str]:
    """Each step once, on up to about `items` values. Programs choose their lengths, so these are smooth."""

    def length(low: int, high: int) -> int:
        return next_smooth(log_uniform(rng, low, high))

    def batch(*sizes: int) -> str:
        count = max(1, log_uniform(rng, items / 2, items) // math.prod(sizes))
        return f"{'x'.join(map(str, sizes))}:batch={count}"

    images = [
        f"step-{name}:complex64:{batch(length(64, 1024), length(64, 1024))}"
        for name in ("split", "phase", "mri")
    ]
    window, overlap = 2 * length(64, 2048), rng.choice([2, 3, 4, 8])
    samples = log_uniform(rng, items, 2 * items) // overlap
    return [
        *images,
        f"step-tomography:float32:{batch(length(256, 4096))}",
        f"step-spectrogram:float32:{samples}:window={window}:hop={window // overlap}",
    ]
