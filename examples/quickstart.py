"""A matrix product and a Fourier transform on the default OpenCL device, checked against numpy."""

import numpy as np
import pyopencl.array

import clmath
from clmath import dft, gemm


def check(what, result, expected):
    error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
    print(f"{what}: relative error {error:.1e}")
    if not error < 1e-5:
        raise SystemExit("That is too large. `clmath-info --check` tells which backend is wrong.")


queue = clmath.default_queue()
print(f"Running on {queue.device.name.strip()}")
rng = np.random.default_rng(0)
a = rng.standard_normal((300, 200), dtype=np.float32)
b = rng.standard_normal((200, 480), dtype=np.float32)
product = a.astype(np.float64) @ b

# numpy arrays in, a numpy array out.
check("gemm", gemm(a, b), product)

# Device arrays stay on the device, and the host waits only in get().
on_device = gemm(pyopencl.array.to_device(queue, a), pyopencl.array.to_device(queue, b))
spectrum = dft(on_device, real=True)
check("dft ", spectrum.get(), np.fft.rfft2(product))
