"""gemm on clBLAS, or on its predecessor clAmdBlas."""

import pyopencl as cl

from clmath._backends._library import GROUP_SIZE, absence, lacking, leased
from clmath._backends._library_gemm import LETTERS, Demands, Products, library_gemm
from clmath._device import Device
from clmath._launch import Launch, Site, is_in_order
from clmath._problem.gemm import GemmProblem


class ClBlasBackend:
    name = "clblas"

    def absence(self, device: Device) -> str | None:
        reason, limit = absence(self.name), device.traits.max_group_size
        if not reason and limit < GROUP_SIZE:
            return f"clBLAS needs {GROUP_SIZE} work-items in a group, and the device takes {limit}"
        return reason

    def refusal(self, problem: GemmProblem, device: Device) -> str | None:
        return lacking(self.name, [f"clblas{LETTERS[problem.dtype.char]}gemm"])

    def prepare(self, problem: GemmProblem, site: Site) -> list[Launch]:
        library = leased(self.name, site.device)
        gemm = getattr(library, f"clblas{LETTERS[problem.dtype.char]}gemm")
        transposes = {"N": library.clblasNoTrans, "T": library.clblasTrans, "C": library.clblasConjTrans}

        def multiply(queue: cl.CommandQueue, products: Products) -> None:
            ops, sizes, alpha, beta, a, b, c, length = products
            head = (library.clblasRowMajor, transposes[ops[0]], transposes[ops[1]], *sizes, alpha)
            for i in range(length):
                gemm(*head, *a.matrix(i), *b.matrix(i), beta, *c.matrix(i), 1, queue, 0, None, None)

        # For a transposed a it may split the sum over several kernels, and does not order them. In float64
        # it may also take a kernel that loads two doubles at a time, whether or not they are aligned: that
        # crashes at odd offsets, and on NVIDIA's devices at any.
        may_transpose = is_in_order(site.queue) and problem.dtype.char != "d"
        demands = Demands(clear_output=True, transposed_a=may_transpose)
        return library_gemm(self.name, problem, site, multiply, demands)
