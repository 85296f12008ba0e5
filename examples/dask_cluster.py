"""A blocked matrix product and a batched FFT on two Dask workers, each of which runs clmath as it is."""

import os

import dask.array as da
import numpy as np
import pyopencl as cl
import pyopencl.array
from distributed import Client, LocalCluster

import clmath


def use_device(choice):
    """Must run before the worker's first clmath call, which opens the default device."""
    os.environ["PYOPENCL_CTX"] = choice


def give_each_worker_a_gpu(client):
    """In turn, where there are fewer GPUs than workers. With none, the workers share the default device."""
    gpus = [
        f"{p}:{d}"
        for p, platform in enumerate(cl.get_platforms())
        for d, device in enumerate(platform.get_devices())
        if device.type & cl.device_type.GPU
    ]
    for number, worker in enumerate(client.nthreads() if gpus else []):
        client.run(use_device, gpus[number % len(gpus)], workers=[worker])


def product_of_blocks(row, column):
    """One block of the result, summed on the device."""
    queue = clmath.default_queue()
    total = cl.array.zeros(queue, (row[0].shape[0], column[0].shape[1]), row[0].dtype)
    for left, right in zip(row, column, strict=True):
        clmath.gemm(left, right, total, out=total)
    return total.get()


def main():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 512, 512), dtype=np.float32)
    left, right = da.from_array(a, chunks=256), da.from_array(b, chunks=256)
    product = da.blockwise(product_of_blocks, "ij", left, "ik", right, "kj", meta=a)
    spectra = product.rechunk((128, -1)).map_blocks(clmath.fft.fft, meta=np.empty((0, 0), np.complex64))

    with LocalCluster(n_workers=2, dashboard_address=None) as cluster, Client(cluster) as client:
        give_each_worker_a_gpu(client)
        results = da.compute(product, spectra)

    exact = a.astype(np.float64) @ b
    for what, result, expected in zip(
        ["product", "spectra"], results, [exact, np.fft.fft(exact)], strict=True
    ):
        error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
        print(f"{what}: relative error {error:.1e}")
        assert error < 1e-5


if __name__ == "__main__":
    main()
