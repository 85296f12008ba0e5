"""Bad arguments raise an error that names them, and nothing is written."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from numpy.exceptions import AxisError
from pyopencl.array import Array

import clmath

from reference_checks import Twins, assert_dft, assert_gemm
from support import normal, queue_on_new_context, run_script

LONG_DOUBLE_IS_WIDER = np.finfo(np.longdouble).bits > 64

GEMM_FAULTS = [
    ({"b": normal((20, 10))}, ValueError, r"\(32, 10\).*\(20, 10\)"),
    ({"trans_a": "T"}, ValueError, r"\(10, 32\).*\(10, 7\)"),
    ({"a": normal((2, 32, 10)), "b": normal((3, 10, 7))}, ValueError, "leading axes"),
    ({"a": normal(())}, ValueError, r"a has shape \(\)"),
    ({"c": normal((32, 6))}, ValueError, r"c has shape \(32, 6\)"),
    ({"out": normal((7, 32))}, ValueError, r"out has shape \(7, 32\).*\(32, 7\)"),
    ({"out": normal((32, 7), "i4")}, TypeError, "out has type int32"),
    ({"alpha": 1j}, TypeError, "out has type float32.*complex64"),
    ({"a": normal((32, 10), "i4"), "dtype": "i4"}, TypeError, "int32.*b of type float32"),
    ({"a": np.zeros((32, 10), "S4")}, TypeError, r"a has type \|S4"),
    ({"trans_b": "t"}, ValueError, "trans_b is 't'.*'T'"),
    ({"trans_b": ["T"]}, ValueError, "trans_b"),
    ({"alpha": "2"}, TypeError, "alpha"),
    ({"c": normal(7), "beta": None}, TypeError, "beta"),
    ({"backend": "cublas"}, ValueError, "backend is 'cublas'.*'clblast'"),
    ({"backend": "clfft"}, ValueError, "backend is 'clfft'"),
    ({"queue": "gpu"}, TypeError, "queue"),
    ({"wait_for": [1]}, TypeError, "wait_for"),
    ({"out": [[0.0] * 7] * 32}, TypeError, "out is of type list"),
]
DFT_FAULTS = [
    ({"axes": 2}, AxisError, "axes"),
    ({"axes": (0, -2)}, ValueError, "unique"),
    ({"axes": 1.0}, ValueError, "axes is 1.0"),
    ({"s": (4, 0)}, ValueError, r"s is \(4, 0\)"),
    ({"s": (4, 4, 64)}, ValueError, "s is"),
    ({"s": 64, "axes": (0, 1)}, ValueError, "same length"),
    ({"x": normal((4, 0), "c8")}, ValueError, r"\(4, 0\)"),
    ({"norm": "unitary"}, ValueError, "norm is 'unitary'.*'ortho'"),
    ({"norm": ["ortho"]}, ValueError, "norm"),
    ({"real": True}, TypeError, "x has type complex64"),
    ({"x": normal((4, 64)), "real": True}, ValueError, r"out has shape \(4, 64\).*\(4, 33\)"),
    ({"out": normal((4, 64))}, TypeError, "out has type float32"),
    ({"out": np.broadcast_to(normal(64, "c8"), (4, 64))}, ValueError, "out (has strides|is read-only)"),
    ({"backend": "clblast"}, ValueError, "backend is 'clblast'"),
    ({"wait_for": 3}, TypeError, "wait_for"),
]
if LONG_DOUBLE_IS_WIDER:
    DFT_FAULTS.append(({"x": np.zeros((4, 64), np.longdouble)}, TypeError, "x has type float128"))


def good_arguments(function):
    if function is clmath.gemm:
        return {"a": normal((32, 10)), "b": normal((10, 7)), "out": normal((32, 7))}
    return {"x": normal((4, 64), "c8"), "out": normal((4, 64), "c8")}


@pytest.mark.parametrize("on_device", [True, False], ids=["device", "numpy"])
@pytest.mark.parametrize(
    ("function", "fault", "error", "message"),
    [(clmath.gemm, *row) for row in GEMM_FAULTS] + [(clmath.dft, *row) for row in DFT_FAULTS],
)
def test_the_error_names_the_fault(queue, on_device, function, fault, error, message):
    twins = Twins(queue)

    def placed(arguments):
        return {k: twins(v) if on_device and isinstance(v, np.ndarray) else v for k, v in arguments.items()}

    function(**placed(good_arguments(function)))  # so that a plan for nearly the same call exists
    twins = Twins(queue)
    arguments = good_arguments(function) | fault
    before = np.copy(arguments["out"])
    with pytest.raises(error, match=message):
        function(**placed(arguments))
    twins.assert_untouched()
    np.testing.assert_array_equal(arguments["out"], before)


@pytest.fixture
def square(queue):
    """An operand for which gemm has a plan already: what follows must be checked on every call."""
    a = cl.array.to_device(queue, normal((8, 8)))
    clmath.gemm(a, a, out=cl.array.empty_like(a))
    return a


@pytest.mark.parametrize("name", ["a", "b", "out"])
def test_a_view_past_the_end_of_its_buffer(queue, square, name):
    host = normal((8, 8))
    short = Array(queue, (8, 8), np.float32, data=cl.array.to_device(queue, host).data, offset=16)
    with pytest.raises(ValueError, match=f"{name} reaches.*272.*256"):
        clmath.gemm(**{"a": square, "b": square, "out": cl.array.empty_like(square), name: short})


def test_an_operand_of_another_context(queue, square):
    foreign = cl.array.to_device(queue_on_new_context(queue.device), normal((8, 8)))
    with pytest.raises(ValueError, match="b belongs to another context"):
        clmath.gemm(square, foreign, out=cl.array.empty_like(square))


def test_out_in_a_read_only_buffer(queue, square):
    out = Array(queue, (8, 8), np.float32, data=cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, 256))
    with pytest.raises(ValueError, match="out is in a read-only buffer"):
        clmath.gemm(square, square, out=out)


def test_a_bare_buffer(square):
    with pytest.raises(TypeError, match=r"a is a bare buffer.*Array\("):
        clmath.gemm(square.data, square)


def test_arrays_without_a_queue(queue, square):
    loose = square.with_queue(None)
    with pytest.raises(ValueError, match="queue"):
        clmath.gemm(loose, loose)
    assert_gemm(clmath.gemm(loose, loose, queue=queue).get(), square.get(), square.get())


def test_what_does_not_fit_names_its_size_and_the_limit(queue):
    limit = queue.device.max_mem_alloc_size
    n = int(limit**0.5)
    column, x = cl.array.to_device(queue, normal((n, 1))), normal(64, "c8")
    with pytest.raises(clmath.DeviceMemoryError, match=f"{4 * n * n:,} bytes.*{limit:,}"):
        clmath.gemm(column, column, trans_b="T")
    with pytest.raises(clmath.DeviceMemoryError, match=f"{8 * limit:,} bytes.*{limit:,}"):
        clmath.dft(x, s=limit)
    assert_dft(clmath.dft(x), x)


def test_a_named_backend_that_is_absent():
    run_script(
        """
        import numpy as np, pytest, clmath

        a, out = np.ones((4, 4), "c8"), np.zeros((4, 4), "c8")
        for backend in ("clblas", "clblast"):
            with pytest.raises(clmath.BackendError, match=f"CLMATH_{backend.upper()}"):
                clmath.gemm(a, a, out=out, backend=backend)
        with pytest.raises(clmath.BackendError, match="CLMATH_CLFFT"):
            clmath.dft(a, out=out, backend="clfft")
        assert not out.any()
        assert (clmath.gemm(a, a) == 4).all()
        """,
        env={"CLMATH_CLBLAS": "", "CLMATH_CLBLAST": "", "CLMATH_CLFFT": ""},
    )


@pytest.mark.skipif(sys.platform == "win32", reason="the registry lists the drivers, whatever is set")
def test_a_machine_without_a_driver(tmp_path):
    run_script(
        """
        import numpy as np, pytest, clmath

        a, out = np.ones((4, 4), "c8"), np.zeros((4, 4), "c8")
        for call in (lambda: clmath.gemm(a, a, out=out), lambda: clmath.fft.fft(a, out=out)):
            with pytest.raises(clmath.NoDeviceError, match="install.*pocl"):
                call()
        assert not out.any()
        """,
        env={"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": None, "PYOPENCL_CTX": None},
    )


def test_a_device_name_that_matches_none(queue):
    run_script(
        f"""
        import pytest, clmath

        with pytest.raises(clmath.NoDeviceError, match="PYOPENCL_CTX is 'abacus'") as caught:
            clmath.dft([1.0, 2.0])
        assert {queue.device.name.strip()!r} in str(caught.value)
        """,
        env={"PYOPENCL_CTX": "abacus"},
    )
