"""numpy arrays that travel through pinned memory, as they do to a device with memory of its own."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import clmath
from clmath._runtime import bounce, transfer
from clmath._runtime.lifetime import state_of

from fake_devices import queue_like
from support import Interrupt, complaints, interrupted_at, normal, out_of_order_queue, run_script


def through_pinned_memory(queue):
    transfers = state_of(queue).transfers
    transfers.use_pinned, transfers.can_lend = True, False


@pytest.mark.parametrize("order", ["in order", "out of order"])
def test_small_arrays_reuse_their_buffers(fresh_queue, monkeypatch, order):
    queue = fresh_queue if order == "in order" else out_of_order_queue(fresh_queue)
    through_pinned_memory(queue)
    monkeypatch.setattr(bounce, "PINNED_BYTES", 1000)
    x, row = normal((50, 40)), normal(40, seed=1)
    clmath.apply(np.add, x, x, queue=queue), clmath.apply(np.add, row, row, queue=queue)
    monkeypatch.setattr(bounce, "pinned_bytes", None)
    monkeypatch.setattr(state_of(queue).device, "new_buffer", None)
    for view in x, x[:5], x.T[:, :40], x[::-2], x.astype(">f4"), np.broadcast_to(x[1], x.shape), x[:0]:
        out = np.zeros((len(view), 80), "f4")
        np.testing.assert_array_equal(clmath.apply(np.add, view, row, queue=queue), view + row)
        clmath.apply(np.add, view, row, out=out[:, ::2], queue=queue)
        np.testing.assert_array_equal(out[:, ::2], view + row)
        assert not out[:, 1::2].any()


def test_large_buffers_are_not_kept():
    queue, x = queue_like(scratch_limit=1 << 20), normal(1 << 16)
    through_pinned_memory(queue)
    np.testing.assert_array_equal(clmath.copy(x, queue=queue), x)
    assert not state_of(queue).transfers.take_bounce_buffers(queue)._buffers


def test_threads_share_no_buffers(fresh_queue):
    through_pinned_memory(fresh_queue)
    arrays = [normal(1000, seed=seed) for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal([*pool.map(partial(clmath.copy, queue=fresh_queue), arrays)], arrays)


@pytest.mark.parametrize("count", [2048, 2049, 50021])
def test_every_byte_arrives(fresh_queue, monkeypatch, count):
    monkeypatch.setattr(transfer, "CHUNK_BYTES", 1024)
    monkeypatch.setattr(transfer, "LARGE_BYTES", 8192)
    through_pinned_memory(fresh_queue)
    for seed in range(2):
        x = normal(count, seed=seed)
        np.testing.assert_array_equal(clmath.dft(x, (), queue=fresh_queue), x)
    assert state_of(fresh_queue).transfers.helpers


VIEWS = {
    "cropped": lambda x: x[1:, 2:, 3:-1],
    "reversed and transposed": lambda x: x[::-1, :, ::2].T,
    "in one long line": lambda x: x.reshape(-1)[::3],
    "broadcast": lambda x: np.broadcast_to(x[:, ::2], (2, 6, 20, 301)),
    "in the other byte order": lambda x: x.astype(x.dtype.newbyteorder()),
}


@pytest.mark.parametrize("by_threads", [False, True])
@pytest.mark.parametrize("name", VIEWS)
def test_a_view_is_packed_straight_into_pinned_memory(fresh_queue, monkeypatch, name, by_threads):
    monkeypatch.setattr(bounce, "PINNED_BYTES", 1000)
    monkeypatch.setattr(transfer, "CHUNK_BYTES", 1024)
    monkeypatch.setattr(transfer, "LARGE_VIEW_BYTES", 8192 if by_threads else 1 << 20)
    monkeypatch.setattr(transfer, "packed_bytes", None)
    through_pinned_memory(fresh_queue)
    for seed in range(2):
        view = VIEWS[name](normal((6, 40, 301), seed=seed))
        np.testing.assert_array_equal(clmath.apply(np.negative, view, queue=fresh_queue), -view)
    assert bool(state_of(fresh_queue).transfers.helpers) == by_threads


@pytest.mark.parametrize("by_threads", [False, True])
def test_every_call_after_an_interrupt_is_right(fresh_queue, monkeypatch, by_threads):
    monkeypatch.setattr(transfer, "CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr(transfer, "LARGE_BYTES", 1 << 20 if by_threads else 1 << 30)
    through_pinned_memory(fresh_queue)
    x, out = normal(1 << 18), np.empty(1 << 18, "f4")
    clmath.dft(x, (), out=out, queue=fresh_queue)
    with interrupted_at(None) as points:
        clmath.dft(x, (), out=out, queue=fresh_queue)
    assert ("_spread" if by_threads else "read") in points
    for point in range(len(points)):
        with suppress(Interrupt), interrupted_at(point):
            clmath.dft(x, (), out=out, queue=fresh_queue)
        out[:] = 0  # Nothing writes to it once the call has ended.
        np.testing.assert_array_equal(clmath.dft(-x, (), queue=fresh_queue), -x)
        assert not out.any()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_during_large_transfers():
    """With real sizes and signals. Only a discrete GPU has transfers that go on behind the host."""
    run_script("""
        import signal, time, numpy as np, clmath

        transfers = clmath._runtime.lifetime.state_of(clmath.default_queue()).transfers
        rng = np.random.default_rng(0)
        first, second = rng.standard_normal((2, 1312, 8192), "f4").view("c8")
        expected = clmath.dft(second, -1)
        start = time.perf_counter()
        clmath.dft(first, -1)
        seconds, kept = time.perf_counter() - start, []
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(100 if transfers.use_pinned and not transfers.can_lend else 3):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, seconds))
                clmath.dft(first, -1)
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    time.sleep(0.001)
                time.sleep(0.001)
            except KeyboardInterrupt as error:
                kept = [error]  # as an interactive session keeps the frames
            assert np.array_equal(clmath.dft(second, -1), expected)
    """)


@pytest.mark.parametrize("warm", [False, True])
def test_a_thread_that_outlives_the_main_one(warm):
    done = run_script(f"""
        import threading, numpy as np, clmath
        from clmath._runtime.lifetime import state_of

        clmath._runtime.transfer.LARGE_BYTES = 1 << 16
        transfers = state_of(clmath.default_queue()).transfers
        transfers.use_pinned, transfers.can_lend = True, False
        x = np.arange(1 << 18, dtype="f4")
        clmath.dft(x if {warm} else x[:9], ())

        def late():
            threading.main_thread().join()
            print((clmath.dft(x, ()) == x).all())

        threading.Thread(target=late).start()
    """)
    assert (done.stdout, complaints(done)) == ("True\n", [])
