"""100,000 calls from four threads over changing shapes: right answers and flat memory. Run it alone."""

import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array

import clmath

from support import normal, relative_error, resident_bytes, wide

THREADS, ROUNDS, CALLS_PER_ROUND = 4, 10, 10_000
LENGTHS = (16, 60, 97)
MAX_ROWS = 64


def gpu_bytes(device):
    """A CPU device's memory is the host's. Of the others, only NVIDIA's can be read."""
    if "NVIDIA" not in device.platform.name or not shutil.which("nvidia-smi"):
        return 0
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split())) << 20


def call_and_check(queue, seed):
    rng = random.Random(seed)
    operands = []
    for length in LENGTHS:
        x, w = normal((MAX_ROWS, length), "c8", seed), normal((length, 24), "c8", seed + 1)
        on_device = [cl.array.to_device(queue, host) for host in (x, w)]
        operands.append((*on_device, wide(x) @ w, np.fft.fft(wide(x))))
    for _ in range(CALLS_PER_ROUND // THREADS // 2):
        x, w, product, spectrum = rng.choice(operands)
        # Mostly a few shapes, and over time more than the cache of plans holds.
        count = rng.randint(1, MAX_ROWS if rng.random() < 0.1 else 4)
        start = rng.randint(0, MAX_ROWS - count)
        rows = slice(start, start + count)
        results = clmath.gemm(x[rows], w), clmath.dft(x[rows], -1)
        assert relative_error(results[0].get(), product[rows]) < 2e-6
        assert relative_error(results[1].get(), spectrum[rows]) < 2e-6


def test_soak(queue):
    queues = [queue, queue, cl.CommandQueue(queue.context), cl.CommandQueue(queue.context)]
    memory = []
    with ThreadPoolExecutor(THREADS) as pool:
        for lap in range(ROUNDS):
            list(pool.map(call_and_check, queues, range(lap * THREADS, (lap + 1) * THREADS)))
            memory.append((resident_bytes(), gpu_bytes(queue.device)))
    print("MiB of the host and of the GPU after each round:", [(h >> 20, d >> 20) for h, d in memory])
    growth = np.subtract(memory[-1], memory[ROUNDS // 2 - 1])  # the first half fills the caches
    assert (growth < 16 << 20).all()
