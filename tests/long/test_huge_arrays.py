"""Arrays of more than 2**31 elements, made on the device and checked by samples. Run it alone, on a GPU."""

import contextlib

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import clmath

from support import normal, relative_error, require, wide

HUGE = 2**31
PERIOD = 1_000_003  # a prime, so that an index that wraps at a power of two reads another value
KERNELS = """
kernel void tile(global T *to, global const T *pool, ulong size, ulong period) {
    for (ulong i = get_global_id(0); i < size; i += get_global_size(0)) to[i] = pool[i % period];
}
kernel void gather(global T *to, global const T *from, global const ulong *at) {
    to[get_global_id(0)] = from[at[get_global_id(0)]];
}
"""


class Huge:
    """An array whose values the host knows without holding them: those of a short pool, repeated."""

    def __init__(self, queue, shape, dtype, pool=None):
        dtype, device = np.dtype(dtype), queue.device
        nbytes = dtype.itemsize * int(np.prod(shape))
        require(nbytes <= min(device.max_mem_alloc_size, device.global_mem_size // 4), "a larger device")
        self.array = cl.array.empty(queue, shape, dtype)
        self._pool = normal(PERIOD, dtype, seed=len(shape)) if pool is None else np.array(pool, dtype)
        item = {2: "ushort", 4: "uint", 8: "ulong"}[dtype.itemsize]
        program = cl.Program(queue.context, KERNELS).build(f"-DT={item}")
        self._gather = cl.Kernel(program, "gather")
        pool = cl.array.to_device(queue, self._pool)
        sizes = np.uint64(self.array.size), np.uint64(pool.size)
        cl.Kernel(program, "tile")(queue, (1 << 18,), None, self.array.data, pool.data, *sizes).wait()

    def _flat(self, indices):
        indices = [np.arange(n) if i is None else i for i, n in zip(indices, self.array.shape, strict=True)]
        return np.ravel_multi_index(np.ix_(*indices), self.array.shape)

    def initial(self, *indices):
        """The values at a list of indices along each axis; None takes a whole axis."""
        return wide(self._pool[self._flat(indices) % self._pool.size])

    def current(self, *indices):
        queue = self.array.queue
        at = cl.array.to_device(queue, self._flat(indices).astype(np.uint64))
        values = cl.array.empty(queue, at.shape, self.array.dtype)
        self._gather(
            queue, (at.size,), None, values.data, self.array.data, at.data, wait_for=self.array.events
        )
        return values.get()


def spread(length):
    """Both ends, where indices are largest, and some between."""
    return np.unique([0, length - 2, length - 1, *np.random.default_rng(0).integers(length, size=30)])


def or_refused(backend):
    """Only the default must take these arrays. Another backend must be right or refuse."""
    return contextlib.suppress(*[clmath.BackendError, clmath.DeviceMemoryError] * (backend is not None))


@pytest.mark.parametrize("backend", [None, "builtin-portable", "clblast", "clblas"])
@pytest.mark.parametrize(
    ("dtype", "m", "n", "k"),
    [
        ("f4", HUGE // 1024 + 5, 64, 1024),
        ("f4", 64, HUGE // 1024 + 5, 1024),
        ("f4", int(HUGE**0.5) + 60, int(HUGE**0.5) + 60, 64),
        ("f2", HUGE // 512 + 5, 512, 512),
    ],
)
def test_products(queue, backend, dtype, m, n, k):
    a, b, out = (Huge(queue, shape, dtype) for shape in [(m, k), (k, n), (m, n)])
    rows, columns = spread(m), spread(n)
    with or_refused(backend):
        clmath.gemm(a.array, b.array, out=out.array, backend=backend)
        expected = a.initial(rows, None) @ b.initial(None, columns)
        assert relative_error(out.current(rows, columns), expected) < 20 * np.finfo(dtype).eps


def test_a_stack_of_small_products(queue):
    count = HUGE // 64 + 5
    a, out = (Huge(queue, (count, 8, 8), "f4") for _ in range(2))
    clmath.gemm(a.array, a.array, out=out.array)
    sample = a.initial(spread(count), None, None)
    assert relative_error(out.current(spread(count), None, None), sample @ sample) < 1e-6


def test_a_long_inner_product(queue):
    length, period = HUGE + 4096, 1009
    x = Huge(queue, (length,), "f4", pool=np.arange(period) == 0)
    assert clmath.gemm(x.array, x.array).get() == -(-length // period)


@pytest.mark.parametrize("backend", [None, "builtin-portable", "clfft"])
@pytest.mark.parametrize(("length", "axis"), [(1024, 1), (1009, 1), (64, 0)])
def test_transforms_in_place(queue, backend, length, axis):
    count = HUGE // length + 5
    x = Huge(queue, (count, length) if axis else (length, count), "c8")
    sample = (spread(count), None) if axis else (None, spread(count))
    with or_refused(backend):
        clmath.dft(x.array, axis, out=x.array, backend=backend)
        assert relative_error(x.current(*sample), np.fft.fft(x.initial(*sample), axis=axis)) < 1e-6


def test_real_transforms_there_and_back(queue):
    count = HUGE // 4096 + 5
    x, back = Huge(queue, (count, 4096), "f4"), Huge(queue, (count, 4096), "f4", pool=[0])
    spectrum, rows = Huge(queue, (count, 2049), "c8"), spread(count)
    clmath.dft(x.array, 1, real=True, out=spectrum.array)
    clmath.dft(spectrum.array, 1, real=True, inverse=True, out=back.array)
    assert relative_error(spectrum.current(rows, None), np.fft.rfft(x.initial(rows, None))) < 1e-6
    assert relative_error(back.current(rows, None), x.initial(rows, None)) < 1e-6


def test_one_transform_of_that_length(queue):
    length = HUGE // 16 * 18
    x, out = Huge(queue, (length,), "c8", pool=[0]), Huge(queue, (length,), "c8", pool=[0])
    impulses = [1, length // 3 + 1, length - 7]
    for at in impulses:
        cl.enqueue_copy(queue, x.array.data, np.ones(1, "c8"), dst_offset=8 * at)
    clmath.dft(x.array, out=out.array)
    turns = np.array([[at * int(k) % length for at in impulses] for k in spread(length)]) / length
    assert relative_error(out.current(spread(length)), np.exp(-2j * np.pi * turns).sum(1)) < 2e-6
