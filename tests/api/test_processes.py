"""Teardown, exit, fork and second runs, each in an interpreter of its own."""

import os
import textwrap

import pytest

from clmath._backends.registry import DFT_BACKENDS
from clmath._runtime.lifetime import state_of

from support import complaints, require, run_script

PRELUDE = """
import numpy as np, pyopencl as cl, pyopencl.array, clmath

host = np.eye(64, dtype="f4")

def new_queue():
    context = cl.Context([clmath.default_queue().device])
    queue = cl.CommandQueue(context)
    queue.kept_context = context
    return queue

def start(queue):
    x = cl.array.to_device(queue, host)
    return clmath.gemm(x, x, alpha=2), clmath.dft(x)

def work(queue):
    product, spectrum = start(queue)
    assert (product.get() == 2 * host).all()
    assert abs(spectrum.get() - np.fft.fft2(host)).max() < 1e-4
"""


def run(source, **options):
    return run_script(PRELUDE + textwrap.dedent(source), **options)


ENDINGS = {
    "plans alive": "queue = new_queue(); work(queue); clmath.gemm(host, host)",
    "work queued": "queue = new_queue(); results = [start(queue) for _ in range(200)]",
    "work queued on a dropped queue": "start(new_queue())",
    "context dropped": "import gc; work(new_queue()); gc.collect()",
    "after teardown": "queue = new_queue(); work(queue); clmath.teardown(); clmath.teardown()",
    "a call from a later exit hook": "import atexit; atexit.register(work, new_queue())",
}


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
def test_the_exit_is_silent(ending):
    assert complaints(run(ending)) == []


def test_teardown_finishes_the_work_and_later_calls_start_afresh():
    run(
        """
        queue = new_queue()
        for _ in range(2):
            results = start(queue)
            clmath.teardown()
            assert all(event.command_execution_status == 0 for x in results for event in x.events)
            work(queue)
            work(new_queue())
            assert (clmath.gemm(host, host) == host).all()
        """
    )


def test_dropping_a_queue_or_tearing_down_frees_the_context():
    run(
        """
        import gc, time

        def returns_to(count):
            for _ in range(200):  # drivers free in the background
                if context.reference_count == count:
                    return True
                time.sleep(0.01)

        gc.disable()
        context = new_queue().context
        alone = context.reference_count
        work(cl.CommandQueue(context))
        assert returns_to(alone)

        queue = cl.CommandQueue(context)
        work(queue)
        clmath.teardown()
        del queue
        assert returns_to(alone)
        """
    )


@pytest.mark.parametrize("backend", ["builtin", "clfft"])
def test_work_that_can_never_start_does_not_hang_the_exit(queue, backend):
    if "NVIDIA" in queue.device.platform.name:
        pytest.skip("this driver itself waits for such work at exit")
    if backend == "clfft":
        (clfft,) = [each for each in DFT_BACKENDS if each.name == backend]
        require(not clfft.why_unavailable(state_of(queue).device), "clFFT")
    done = run(
        f"""
        clmath._runtime.lifetime._EXIT_SECONDS = 0.2
        x = cl.array.to_device(new_queue(), host)
        gate = cl.UserEvent(x.context)
        result = clmath.dft(x, wait_for=[gate], backend={backend!r})
        """,
        timeout=60,
    )
    assert done.stdout == ""


def test_a_forked_child_is_told_to_spawn():
    require(hasattr(os, "fork"), "fork")
    run(
        """
        import atexit, os, signal, sys, pytest

        x = cl.array.to_device(new_queue(), host)
        clmath.gemm(x, x).finish()
        if not os.fork():
            signal.alarm(30)
            for operand in (x, host):
                with pytest.raises(clmath.ForkError, match="spawn"):
                    clmath.gemm(operand, operand)
            # As in multiprocessing. A driver may crash if the interpreter frees the parent's arrays.
            atexit._run_exitfuncs()
            os._exit(0)
        status = os.wait()[1]
        assert status == 0, status
        work(x.queue)
        """
    )


def test_a_child_that_imports_clmath_after_its_parent_started_a_driver():
    require(hasattr(os, "fork"), "fork")
    run_script(
        """
        import os, signal, sys, time, pyopencl as cl

        devices = [platform.get_devices() for platform in cl.get_platforms()]
        if not os.fork():
            signal.alarm(60)
            import clmath

            for limit in (30, 1):
                start = time.monotonic()
                try:  # Some drivers start their threads later, and so still work.
                    assert clmath.dft([1j, 2j])[0] == 3j
                except clmath.ForkError:
                    assert time.monotonic() - start < limit
            sys.exit(0)
        assert os.wait()[1] == 0
        """
    )


def test_a_driver_that_stops_answering_after_a_fork():
    require(hasattr(os, "fork"), "fork")
    run_script(
        """
        import os, pytest, pyopencl as cl, clmath

        class Silenced:
            def get_info(self, *_):
                raise cl.LogicError(cl._cl._ErrorRecord(msg="", code=-33, routine="clGetPlatformInfo"))

            get_devices = get_info

        cl.get_platforms = lambda: [Silenced()]
        if not os.fork():
            with pytest.raises(clmath.ForkError):
                clmath.dft([1j, 2j])
            os._exit(0)
        assert os.wait()[1] == 0
        """
    )


def test_a_child_forked_before_any_call_works():
    require(hasattr(os, "fork"), "fork")
    run(
        """
        import os, signal, sys

        if not os.fork():
            signal.alarm(120)
            work(new_queue())
            sys.exit(0)
        assert os.wait()[1] == 0
        """
    )


def test_a_user_without_a_home_folder(tmp_path):
    """As in a container under a user id of its own. pyopencl then needs its own cache turned off."""
    pytest.importorskip("pwd")
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "CLMATH_TUNING"])
    (tmp_path / "working").mkdir()
    run(
        """
        import pwd
        from clmath._cli.gather import _tuning

        pwd.getpwuid = {}.__getitem__
        work(new_queue())
        assert "no home folder" in _tuning(None)["reason"]
        """,
        env=env | {"PYOPENCL_NO_CACHE": 1, "POCL_CACHE_DIR": tmp_path, "CUDA_CACHE_PATH": tmp_path},
        cwd=tmp_path / "working",
    )
    assert not any((tmp_path / "working").iterdir())


def test_a_second_process_compiles_nothing(tmp_path):
    def cached_files(hash_seed):
        caches = dict.fromkeys(["XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], tmp_path)
        run("work(new_queue())", env={**caches, "PYTHONHASHSEED": hash_seed, "PYOPENCL_NO_CACHE": None})
        return {path for path in tmp_path.rglob("*") if path.is_file() and "temp" not in path.name}

    first = cached_files(1)
    assert first
    assert cached_files(2) <= first
