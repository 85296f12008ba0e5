"""The kernels in plain OpenCL touch no memory that is not theirs, and have no data races."""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT, require

SCRIPT = """
import sys
from dataclasses import replace

import clmath
from clmath import _device
from clmath._backends import builtin_gemm
from clmath._kernels.gemm import cpu, dots, portable

from support import normal
from twins import check_gemm

kernel, dtype = sys.argv[1:]
real = _device.traits_of
small = {"max_group_size": 64, "local_bytes": 16 << 10} if kernel == "small tiles" else {}
_device.traits_of = lambda device: replace(real(device), is_cpu=kernel == "cpu", vector_bytes=32, compute_units=2, **small)
# A simulator is slow, so small products must do for the check and for the splits.
builtin_gemm._CHECK_SIZES = 3, 3, 3
cpu._MIN_SPLIT_DEPTH, dots._MIN_SPLIT_STEPS = 128, 1


def check(m, n, k, batch=()):
    queue = clmath.default_queue()
    assert "Oclgrind" in queue.device.name
    a, b, c = normal((*batch, m, k), dtype, 1), normal((k, n), dtype, 2), normal((m, n), dtype, 3)
    check_gemm(queue, "builtin", a, b, c)
    check_gemm(queue, "builtin", a.swapaxes(-1, -2).copy(), b.T.copy(), trans_a="C", trans_b="C")


if kernel == "cpu":
    check(7, 19, 9, (2,))
    check(3, 17, 270)
    check(1, 19, 21)
elif kernel == "dots":
    check(1, 35, 70)
    check(6, 3, 5, (7,))
    check(3, 1, 1100)
    check(2, 9, 72)
else:
    for index in range(5):
        portable.fastest = lambda tilings, product, traits: tilings[index % len(tilings)]
        check(21 + index, 35, 18)
"""


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [
        ("tiles", "float32"),
        ("small tiles", "complex128"),
        ("dots", "float16"),
        ("dots", "complex64"),
        ("cpu", "float16"),
        ("cpu", "complex64"),
    ],
)
def test_clean_under_oclgrind(kernel, dtype):
    require(shutil.which("oclgrind"), "Oclgrind")
    variables = {name: value for name, value in os.environ.items() if name != "PYOPENCL_CTX"}
    done = subprocess.run(
        ["oclgrind", "--data-races", "--uniform-writes", sys.executable, "-c", SCRIPT, kernel, dtype],
        env={
            **variables,
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")]),
            "PYOPENCL_NO_CACHE": "1",
        },
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert (done.returncode, done.stderr) == (0, "")
