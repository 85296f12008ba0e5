"""gemm on CLBlast."""

from math import prod

import pyopencl as cl

from clmath._backends.libraries.base import LibraryBackend, leased, why_not_loaded
from clmath._backends.libraries.blas import LETTERS, Products, Quirks, library_gemm, why_no_gemm
from clmath._opencl.device import Device
from clmath._opencl.launch import Launch, PlanningContext
from clmath._problem.gemm import GemmProblem

_ALWAYS_DIRECT = 64**3  # smaller products take CLBlast's one-kernel path on every device
_MAX_BATCH = 65535  # the batch is a grid's third dimension, which some drivers limit


class ClBlastBackend(LibraryBackend):
    name = "clblast"

    def why_unavailable(self, device: Device) -> str | None:
        return why_not_loaded(self.name)

    def why_unsupported(self, problem: GemmProblem, device: Device) -> str | None:
        return why_no_gemm(self.name, "CLBlast", problem.dtype)

    def prepare(self, problem: GemmProblem, planning: PlanningContext) -> list[Launch]:
        library = leased(self.name, planning.device)
        name = f"CLBlast{LETTERS[problem.dtype.char]}gemm"
        gemm, batched = getattr(library, name), getattr(library, name + "StridedBatched")
        has_batched = library.provides(name + "StridedBatched")
        transposes = {
            "N": library.CLBlastTransposeNo,
            "T": library.CLBlastTransposeYes,
            "C": library.CLBlastTransposeConjugate,
        }

        def multiply(queue: cl.CommandQueue, products: Products) -> None:
            ops, sizes, alpha, beta, a, b, c, length = products
            head = (library.CLBlastLayoutRowMajor, transposes[ops[0]], transposes[ops[1]], *sizes, alpha)
            if has_batched and _suits_batched_call(products):
                for i in range(0, length, _MAX_BATCH):
                    factors = (*a.matrix(i), a.stride, *b.matrix(i), b.stride)
                    count = min(length - i, _MAX_BATCH)
                    batched(*head, *factors, beta, *c.matrix(i), c.stride, count, queue, None)
            else:
                for i in range(length):
                    gemm(*head, *a.matrix(i), *b.matrix(i), beta, *c.matrix(i), queue, None)

        return library_gemm(self.name, problem, planning, multiply, Quirks())


def _suits_batched_call(products: Products) -> bool:
    """For large matrices that need no padding, CLBlast's batched call ignores offsets and strides."""
    m, n, k = products.sizes
    stacks = [(products.a, m * k), (products.b, k * n), (products.c, m * n)]
    packed = products.length <= _MAX_BATCH and all(x.offset == 0 and x.stride == size for x, size in stacks)
    return products.length > 1 and (packed or prod(products.sizes) < _ALWAYS_DIRECT)
