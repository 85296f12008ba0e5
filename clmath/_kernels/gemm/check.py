"""The product with a known answer by which a fast kernel proves itself before its first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from clmath._kernels.call import KernelCall, SelfCheck
from clmath._kernels.gemm.arguments import batch_rank_of
from clmath._kernels.gemm.product import Product
from clmath._kernels.gemm.sources import ProductSource
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._kernels.source import Source
from clmath._problem.view import OUT, View

Multiply = Callable[[Product, DeviceProfile, Scratch], Sequence[KernelCall]]

_SLICE_K = 64  # a multiple of every block K
# So few persistent work-groups take several tiles each. Their number is a prime that divides no count of the
# sample's tiles, so that the slices of one tile go to different work-groups.
_WORK_GROUPS_FOR_SLICES = 7


@dataclass(frozen=True)
class ExactProduct(SelfCheck):
    """Multiplies small integers, whose product is exact in any order of summation."""

    sources: tuple[Source, ...]  # the kernels that it proves
    sample: Product
    multiply: Multiply = field(compare=False)
    profile: DeviceProfile = field(compare=False, repr=False)

    @classmethod
    def like(
        cls,
        product: Product,
        sizes: tuple[int, int, int],
        calls: Sequence[KernelCall],
        multiply: Multiply,
        profile: DeviceProfile,
    ) -> "ExactProduct":
        """For the `calls` that `multiply` made of `product`. The sample compiles no kernel of its own.

        But a kernel with a function, or with a `c` or `out` of another type, is proved by its plain twin.
        """
        m, n, k = sizes
        m, n, batch = 1 if product.m == 1 else m, 1 if product.n == 1 else n, (1,) * batch_rank_of(product)

        def factor(operand: str, dtype: np.dtype, lines: int, along_k: bool) -> View:
            view = View.dense(operand, dtype, (*batch, lines, k) if along_k else (*batch, k, lines))
            return view if along_k else view.mT

        sample = Product(
            product.dtype,
            a=factor("a", product.a.dtype, m, product.a_along_k),
            b=factor("b", product.b.dtype, n, product.b_along_k).mT,
            c=None,
            out=View.dense(OUT, product.dtype if product.changes_sums else product.out.dtype, (*batch, m, n)),
            alpha=None,
            beta=None,
            slice_k=_SLICE_K if product.reduces_in_kernel else None,
            reduces_in_kernel=product.reduces_in_kernel,
        )
        sources = (call.source for call in calls)
        twins = tuple(x.plain_twin if isinstance(x, ProductSource) else x for x in sources)
        return cls(twins, sample, multiply, profile)

    def calls(self, scratch: Scratch) -> Sequence[KernelCall]:
        units = _WORK_GROUPS_FOR_SLICES if self.sample.reduces_in_kernel else 1
        return self.multiply(self.sample, replace(self.profile, compute_units=units), scratch)

    def memory(self) -> dict[str, np.ndarray]:
        a, b, out = self.sample.a, self.sample.b, self.sample.out
        memory = {view.operand: _small_integers(view) for view in (a, b)}
        if a.dtype.char in "fdFD" and out.dtype != np.float16:
            _matrix(a, memory[a.operand])[-1] *= 2.0**100  # so that Hopper's fallback runs too
        return memory | {OUT: np.full(out.size * out.dtype.itemsize, 0xFF, np.uint8).view(out.dtype)}  # NaN

    def is_right(self, out: np.ndarray) -> bool:
        memory, sample = self.memory(), self.sample
        a, b = (_matrix(x, memory[x.operand]).astype(sample.accumulator_type) for x in (sample.a, sample.b))
        return np.array_equal(_matrix(sample.out, out), (a @ b).astype(out.dtype))


@dataclass(frozen=True)
class ProductToTurnAway(ExactProduct):
    """For an emulated product without its fallback. The guard must find the one result that has no terms."""

    def memory(self) -> dict[str, np.ndarray]:
        memory, a, b = super().memory(), self.sample.a, self.sample.b
        _matrix(a, memory[a.operand])[-2, 0::2] = 0
        _matrix(b, memory[b.operand])[1::2, -3] = 0
        return memory

    def is_right(self, out: np.ndarray) -> bool:
        return bool(np.isnan(out).all())


def _small_integers(view: View) -> np.ndarray:
    values = np.arange(view.size) ** 2 % 251 % 5 - (0 if view.dtype.kind == "u" else 2)
    return (values + 1j * values[::-1] if view.dtype.kind == "c" else values).astype(view.dtype)


def _matrix(view: View, memory: np.ndarray) -> np.ndarray:
    return np.ndarray(view.shape[-2:], view.dtype, memory, strides=view.byte_strides[-2:])
