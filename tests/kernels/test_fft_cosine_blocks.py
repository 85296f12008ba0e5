"""Cosine and sine transforms of small blocks, by products with their matrices."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyopencl.array as cla
import pytest
import scipy.fft
from test_fft_kernels import H100_FIGURES

from clmath import fft
from clmath._kernels.fft.gpu.cosine_blocks import cosine_block_calls, matrix
from clmath._problem.dft import Cosine

from fake_devices import H100, UHD_620, as_nvidia, queue_like, run_on_oclgrind
from fft_samples import transform
from reference_checks import assert_cosine, check_cosine
from spy import launched
from support import normal

PORTABLE, DCT = "builtin-portable", Cosine("dct", 2, False)


@pytest.mark.parametrize(("family", "kind"), list(product(["dct", "dst"], [1, 2, 3, 4])))
def test_the_matrices_are_scipys(family, kind):
    for n, orthogonalize in product([1, 2, 3, 8, 31][(family, kind) == ("dct", 1) :], [False, True]):
        expected = getattr(scipy.fft, family)(np.eye(n), kind, axis=0, orthogonalize=orthogonalize)
        np.testing.assert_allclose(matrix(Cosine(family, kind, orthogonalize), n), expected, atol=1e-14)


def check_blocks():
    queue = queue_like(**H100_FIGURES, is_cpu=False, compute_units=2)
    with launched(queue) as calls:
        check_cosine(queue, PORTABLE, "dctn", normal((3, 8, 5, 8)), axes=(1, 3), norm="ortho")
        check_cosine(queue, PORTABLE, "idstn", normal((37, 5, 6), "c16")[::-1], axes=(1, 2), type=1)
        check_cosine(queue, PORTABLE, "dstn", normal((4, 3, 7, 2), "f2").T, axes=(0, 2, 3), type=4)
        host = normal((70, 4, 16))
        x = cla.to_device(queue, host)
        fft.idctn(x, axes=(1, 2), out=x, backend=PORTABLE)
        assert_cosine(x.get(), "idctn", host, axes=(1, 2))
    assert [call.source.kernel_name for call in calls] == 4 * ["cosine_blocks"]


def test_blocks_match_scipy():
    check_blocks()


def test_blocks_are_clean_under_oclgrind():
    run_on_oclgrind("import test_fft_cosine_blocks; test_fft_cosine_blocks.check_blocks()")


def test_slow_arithmetic_keeps_the_fft():
    problem = transform((4096, 16, 16), "f8", (1, 2), DCT)
    assert cosine_block_calls(problem, H100) and not cosine_block_calls(problem, as_nvidia((8, 6)))


def test_a_slow_device_gets_several_launches():
    problem = transform((1 << 20, 8, 8), "f4", (1, 2), DCT)
    calls = cosine_block_calls(problem, replace(UHD_620, bytes_per_second=1e9))
    starts = [call.arguments["first_tile"] for call in calls]
    assert len(calls) > 1 and starts[1:] == list(np.cumsum([call.groups for call in calls[:-1]]))
