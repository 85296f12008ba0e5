"""gemm on clBLAS, or on its predecessor clAmdBlas."""

import pyopencl as cl

from clmath._backends.libraries.base import GROUP_SIZE, LibraryBackend, leased, why_not_loaded
from clmath._backends.libraries.blas import LETTERS, Products, Quirks, library_gemm, why_no_gemm
from clmath._opencl.device import Device
from clmath._opencl.launch import Launch, PlanningContext, is_in_order
from clmath._problem.gemm import GemmProblem

_GROUP_SIDE = 16  # its GEMM kernels have square work-groups


class ClBlasBackend(LibraryBackend):
    name = "clblas"

    def why_unavailable(self, device: Device) -> str | None:
        if reason := why_not_loaded(self.name):
            return reason
        if (limit := device.profile.max_group_size) < GROUP_SIZE:
            return f"clBLAS needs {GROUP_SIZE} work-items in a group, and the device takes {limit}"
        if (limit := device.cl_device.max_work_item_sizes[1]) < _GROUP_SIDE:
            return (
                f"clBLAS needs work-groups of {_GROUP_SIDE} x {_GROUP_SIDE}, and the device takes only "
                f"{limit} in their second dimension"
            )
        return None

    def why_unsupported(self, problem: GemmProblem, device: Device) -> str | None:
        return why_no_gemm(self.name, "clblas", problem.dtype)

    def prepare(self, problem: GemmProblem, planning: PlanningContext) -> list[Launch]:
        library = leased(self.name, planning.device)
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
        may_transpose = is_in_order(planning.queue) and problem.dtype.char != "d"
        quirks = Quirks(clear_output=True, transposed_a=may_transpose)
        return library_gemm(self.name, problem, planning, multiply, quirks)
