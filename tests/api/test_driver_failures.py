"""One answer of the driver is replaced. A failure that passes is not remembered, and none is silent."""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
import scipy.fft
from pyopencl.array import to_device

import clmath
from clmath import fft
from clmath._runtime.lifetime import state_of

from reference_checks import assert_dft, assert_gemm, check_dft, check_gemm
from support import normal, queue_on_new_context, run_script

A = normal((40, 40))


def driver_error(code, routine, message=""):
    return cl.RuntimeError(cl._cl._ErrorRecord(msg=message, code=code, routine=routine))


def fail(monkeypatch, owner, name, error, times):
    """The next calls of `owner.name` raise. Returns a list that gets an entry for each."""
    real, failed = getattr(owner, name), []

    def failing(*arguments, **options):
        if len(failed) < times:
            failed.append(name)
            raise error
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, failing)
    return failed


def full_disk():
    return driver_error(-11, "clBuildProgram", "note: x\nerror: unable to write: No space left on device\n")


def default_backend(queue):
    backend = clmath.explain(clmath.gemm, A, A, queue=queue).backend
    if backend == "builtin-portable":
        pytest.skip("this device has no faster path to lose")
    return backend


@pytest.mark.parametrize("step", ["build", "kernel"])
def test_a_lost_fast_path_warns_once_and_is_tried_again(queue, lone_queue, monkeypatch, step):
    fastest, a = default_backend(queue), to_device(lone_queue, A)
    if step == "build":
        fail(monkeypatch, cl.Program, "build", full_disk(), 1)
    else:
        fail(monkeypatch, cl, "Kernel", driver_error(-6, "clCreateKernel"), 1)
    with pytest.warns(RuntimeWarning, match=f"in place of {fastest}.*(No space left|OUT_OF_HOST)") as caught:
        results = [clmath.gemm(a, a) for _ in range(3)]
    assert [each.filename for each in caught] == [__file__]
    for result in results:
        assert_gemm(result.get(), A, A)
    assert clmath.explain(clmath.gemm, a, a).backend == fastest


def test_a_build_that_failed_is_tried_again(lone_queue, monkeypatch):
    fail(monkeypatch, cl.Program, "build", full_disk(), 1)
    with pytest.raises(clmath.BuildError) as caught:
        clmath.dft(A[0], queue=lone_queue, backend="builtin-portable")
    cause, advice, *_ = str(caught.value).splitlines()
    assert "No space left on device" in cause and advice.startswith("What to do: make room")
    assert_dft(clmath.dft(A[0], queue=lone_queue, backend="builtin-portable"), A[0])


def test_a_failure_of_every_backend_gives_its_log_once(lone_queue, monkeypatch):
    fail(monkeypatch, cl.Program, "build", full_disk(), 99)
    with pytest.raises(clmath.BuildError) as caught:
        clmath.gemm(A, A, queue=lone_queue, backend="builtin")
    assert str(caught.value).count("note: x") == 1


def test_a_fast_path_that_keeps_failing_is_not_built_on_every_call(queue, lone_queue, monkeypatch):
    default_backend(queue)
    a = to_device(lone_queue, A)
    clmath.gemm(a, a, backend="builtin-portable")
    failed = fail(monkeypatch, cl.Program, "build", full_disk(), 999)
    with pytest.warns(RuntimeWarning):
        for _ in range(200):
            result = clmath.gemm(a, a)
    assert_gemm(result.get(), A, A)
    assert len(failed) < 20


def test_pyopencls_cache_of_binaries_is_done_without(lone_queue, monkeypatch):
    build = cl.Program.build

    def only_uncached(program, *arguments, cache_dir=None, **options):
        if cache_dir is not False:
            raise KeyError("PYOPENCL_CACHE_FAILURE_FATAL")
        return build(program, *arguments, **options)

    monkeypatch.setattr(cl.Program, "build", only_uncached)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_gemm(clmath.gemm(A, A, queue=lone_queue), A, A)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("code", [-5, -6])
def test_a_buffer_that_cannot_be_made_is_a_memory_error(fresh_queue, monkeypatch, code):
    x = to_device(fresh_queue, A)
    out, expected = cl.array.empty_like(x), scipy.fft.fft(A)
    # The default queue may have kept buffers for numpy arrays.
    monkeypatch.setattr("clmath._runtime.lifetime._default_queue", fresh_queue)
    fail(monkeypatch, cl, "Buffer", driver_error(code, "create_buffer"), 99)
    for call in (
        lambda: clmath.gemm(A, A),
        lambda: clmath.gemm(x, x, backend="builtin"),
        lambda: clmath.gemm(x, out, out=out, backend="builtin"),  # only scratch is new
        lambda: clmath.dft(x, s=(41, 4099), backend="builtin"),
        lambda: fft.fftshift(x),
        lambda: fft.Filter(x),
        lambda: fft.fftfreq(8, queue=fresh_queue),
    ):
        with pytest.raises(clmath.DeviceMemoryError):
            call()
    with scipy.fft.set_backend(clmath.scipy_backend):
        np.testing.assert_array_equal(scipy.fft.fft(A), expected)


def test_every_kernel_fits_itself_to_its_own_group_limit(queue, monkeypatch):
    own = queue_on_new_context(queue.device)
    device, ask, sizes = state_of(own).device, cl.Kernel.get_work_group_info, []
    device.profile = replace(device.profile, nvidia_capability=None)  # that driver's answer is not used

    def at_most_128(kernel, query, on):
        sizes.append(kernel.function_name)
        return min(ask(kernel, query, on), 128)

    monkeypatch.setattr(cl.Kernel, "get_work_group_info", at_most_128)
    a = normal((24, 24))
    check_gemm(own, None, a, a, out=a)
    check_gemm(own, None, a, a.astype("f2"))
    check_dft(own, None, normal(24, "c8"), out=normal(25, "c8")[:0:-1])
    np.testing.assert_array_equal(fft.fftshift(to_device(own, a)).get(), np.fft.fftshift(a))
    assert "elementwise" in sizes


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [("has_int64", False, "64-bit integers"), ("max_argument_bytes", 64, "only 64")],
)
def test_a_device_of_the_embedded_profile_is_told_what_it_lacks(lone_queue, limit, value, words):
    setattr(state_of(lone_queue).device, limit, value)
    for function, operands in (clmath.gemm, (A, A)), (clmath.dft, (A,)):
        with pytest.raises(clmath.BackendError, match=words):
            function(*operands, queue=lone_queue, backend="builtin")


def test_frequencies_are_single_on_a_device_without_doubles(lone_queue):
    device = state_of(lone_queue).device
    device.profile = replace(device.profile, has_double=False)
    expected = np.fft.fftfreq(6).astype("f4")
    np.testing.assert_array_equal(fft.fftfreq(6, queue=lone_queue).get(), expected, strict=True)
    np.testing.assert_array_equal(fft.fftfreq(6, out=cl.array.empty(lone_queue, 6, "c8")).get(), expected)


def test_a_queue_whose_context_the_driver_has_freed(fresh_queue, monkeypatch):
    def freed(queue):
        raise driver_error(-34, "clRetainContext")

    monkeypatch.setattr(cl.CommandQueue, "context", property(freed))
    with pytest.raises(clmath.DriverError, match=r"keep the pyopencl\.Context"):
        clmath.dft(A, queue=fresh_queue)


@pytest.mark.skipif(sys.platform != "linux", reason="only there does a variable move the folders")
@pytest.mark.parametrize("pocl_has_one", [False, True])
def test_a_cache_folder_that_cannot_be_written_is_named(tmp_path, pocl_has_one):
    (tmp_path / "file").touch()
    folder = tmp_path / "file" / "cache"
    script = f"""
        import clmath

        try:
            assert clmath.dft([1j, 2j])[0] == 3j
        except clmath.Error as error:
            assert {str(folder)!r} in str(error), error
    """
    env = {"XDG_CACHE_HOME": folder, "POCL_CACHE_DIR": tmp_path if pocl_has_one else None}
    run_script(script, env=env | {"PYOPENCL_NO_CACHE": None})
