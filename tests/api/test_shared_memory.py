"""numpy arrays on a device that shares the host's memory, which works on them where they lie."""

import tracemalloc
from contextlib import contextmanager, suppress
from unittest import mock

import numpy as np
import pyopencl as cl
import pytest

import clmath
from clmath import fft
from clmath._runtime import sharing
from clmath._runtime.lifetime import state_of
from clmath._runtime.transfer import Transfers

from fake_devices import queue_like
from reference_checks import assert_dft, assert_gemm
from support import COMPLETE, Interrupt, interrupted_at, normal, out_of_order_queue, relative_error


@pytest.fixture(autouse=True)
def sharing_device(queue, monkeypatch):
    if not state_of(queue).transfers.can_lend:
        assert not state_of(queue).device.profile.is_cpu
        pytest.skip("the device has memory of its own")
    monkeypatch.setattr(sharing, "_LEAST_PINNED_BYTES", 0)


@contextmanager
def nothing_copied():
    def refuse(*arguments):
        raise AssertionError("an operand was copied")

    with (
        mock.patch.multiple(Transfers, upload=refuse, take_bounce_buffers=refuse),
        mock.patch("clmath._runtime.round_trip.copy_distinct", refuse),
    ):
        yield


def at_phase(values, phase):
    """A copy that starts so many bytes into a page, and the bytes around it, which are all 7."""
    space = np.full(values.nbytes + 3 * 4096, 7, np.uint8)
    start = -space.ctypes.data % 4096 + phase
    array = np.ndarray(values.shape, values.dtype, space, start)
    array[...] = values
    return array, (space[:start], space[start + values.nbytes :])


VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[1::2, 3:],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
}


@pytest.mark.parametrize("phase", [0, 8, 4080])
def test_any_view_is_read_where_it_lies(phase):
    x, _ = at_phase(normal((16, 16), "c8"), phase)
    with nothing_copied():
        for view in VIEWS.values():
            assert_dft(clmath.dft(view(x), -1), view(x), axes=-1)


def test_every_backend_takes_lent_memory(gemm_backend):
    (a, _), (out, around) = at_phase(normal((24, 24)), 4), at_phase(np.zeros((24, 24), "f4"), 4092)
    with nothing_copied():
        assert clmath.gemm(a, a.T, out=out, backend=gemm_backend) is out
    assert_gemm(out, a, a.T)
    assert all((each == 7).all() for each in around)


def test_every_transform_takes_lent_memory(dft_backend):
    values = normal((4, 16), "c8")
    (x, _), (out, around) = at_phase(values, 8), at_phase(0 * values, 24)
    with nothing_copied():
        clmath.dft(x, -1, out=out, backend=dft_backend)
        assert np.array_equal(x, values)
        clmath.dft(x, -1, out=x, backend=dft_backend)
    assert_dft(out, values, axes=-1)
    assert_dft(x, values, axes=-1)
    assert all((each == 7).all() for each in around)


def test_a_large_call_takes_no_memory(queue):
    x, _ = at_phase(normal(1 << 20), 16)
    out, _ = at_phase(0 * x, 16 if state_of(queue).device.profile.is_cpu else 0)
    clmath.copy(x[::-1], out=out)
    out[:] = 0
    tracemalloc.start()
    with nothing_copied(), mock.patch.object(type(state_of(queue)), "new_result", None):
        clmath.copy(x[::-1], out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8
    assert np.array_equal(out, x[::-1])


def test_one_signature_serves_every_overlap():
    values = normal(5000)
    for source, captured, target in (0, 0, 2048), (0, 0, 0), (32, 2048, 0), (0, 2048, 32), (2048, 0, 32):
        space, _ = at_phase(values, 0)
        x, other, out = (space[start : start + 2048] for start in (source, captured, target))
        expected = values.copy()
        expected[target : target + 2048] = x + other
        with nothing_copied():
            clmath.apply(lambda v, other=other: v + other, x, out=out)
        assert np.array_equal(space, expected)


def test_new_values_at_the_same_address_are_seen():
    (x, _), (out, _) = at_phase(normal(64), 0), at_phase(normal(64), 0)
    for seed in range(4):
        x[:], out[:] = normal(64, seed=seed), 0
        assert np.array_equal(clmath.copy(x, out=out), x)


def test_the_gaps_of_out_keep_their_values():
    x, space = normal((16, 16), "c8"), np.ones((16, 32), "c8")
    clmath.dft(x, -1, out=space[::-1, ::2])
    assert_dft(space[::-1, ::2], x, axes=-1)
    assert (space[:, 1::2] == 1).all()


def test_a_file_that_is_mapped_for_reading(tmp_path):
    values = normal((64, 16), "c8")
    np.save(tmp_path / "x.npy", values)
    assert_dft(clmath.dft(np.load(tmp_path / "x.npy", mmap_mode="r"), -1), values, axes=-1)


def test_what_no_kernel_can_read_is_copied_first():
    values = normal((16, 16), "c8")
    for x in at_phase(values, 1)[0], at_phase(values, 4)[0], values.astype(">c8")[::-1]:
        out, around = at_phase(0 * values, 3)
        assert_dft(clmath.dft(x, -1, out=out), x.astype("c8"), axes=-1)
        assert all((each == 7).all() for each in around)


def test_a_filter_keeps_its_spectrum_on_the_device():
    x, kernel = normal(100), normal(9)
    smooth = fft.Filter(kernel)
    smooth(x)
    with nothing_copied():
        assert relative_error(smooth(x[::-1]), np.convolve(x[::-1], kernel)) < 1e-6


def test_a_gpu_writes_only_cache_lines_that_out_fills():
    queue, x = queue_like(is_cpu=False, max_group_size=64, local_bytes=16 << 10), normal(64)
    for phase, length, is_in_place in (0, 64, True), (16, 64, False), (0, 60, False):
        out, _ = at_phase(0 * x[:length], phase)
        with mock.patch.object(sharing, "new_aligned", wraps=sharing.new_aligned) as allocation:
            assert np.array_equal(clmath.copy(x[:length], out=out, queue=queue), x[:length])
        assert allocation.called != is_in_place


def test_a_driver_that_refuses_the_memory_gets_a_copy(fresh_queue, monkeypatch):
    x = normal((16, 16), "c8")
    assert state_of(fresh_queue).transfers.can_lend
    monkeypatch.setattr(sharing, "_READ_ONLY", sharing._READ_ONLY | cl.mem_flags.COPY_HOST_PTR)
    monkeypatch.setattr(sharing, "_READ_WRITE", sharing._READ_ONLY)
    for _ in range(2):
        assert_dft(clmath.dft(x, -1, queue=fresh_queue), x, axes=-1)


def test_a_driver_that_copies_is_found_out(lone_queue, monkeypatch):
    monkeypatch.setattr(sharing, "_READ_ONLY", cl.mem_flags.COPY_HOST_PTR)
    assert not state_of(lone_queue).transfers.can_lend


@pytest.mark.parametrize("order", ["in order", "out of order"])
def test_no_work_outlasts_an_interrupt(fresh_queue, monkeypatch, order):
    queue = fresh_queue if order == "in order" else out_of_order_queue(fresh_queue)
    x, _ = at_phase(normal((256, 256), "c8"), 0)
    out, _ = at_phase(0 * x, 0)
    events, enqueue = [], cl.enqueue_nd_range_kernel

    def recording(*arguments):
        events.append(enqueue(*arguments))
        return events[-1]

    monkeypatch.setattr("clmath._opencl.launch.enqueue_nd_range_kernel", recording)
    clmath.dft(x, out=out, queue=queue, backend="builtin")
    with interrupted_at(None) as points:
        clmath.dft(x, out=out, queue=queue, backend="builtin")
    assert "run_on_loan" in points
    for point in range(points.index("run_on_loan"), len(points)):
        with suppress(Interrupt), interrupted_at(point):
            clmath.dft(x, out=out, queue=queue, backend="builtin")
        assert all(event.command_execution_status == COMPLETE for event in events[-4:])
    assert_dft(clmath.dft(x, out=out, queue=queue, backend="builtin"), x)
