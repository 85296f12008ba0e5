"""Plans the launches around an emulated product's matrix instructions."""

from typing import NamedTuple

import numpy as np

from clmath._kernels.arithmetic import ceil_div, round_up
from clmath._kernels.call import Argument, KernelCall
from clmath._kernels.gemm.arguments import product_arguments
from clmath._kernels.gemm.emulation.schemes import scheme_of
from clmath._kernels.gemm.emulation.sources import (
    FACTORS_STRUCT,
    MASK_WORDS,
    PACKED_K,
    SIZES_STRUCT,
    SPAN_K,
    SPAN_STRUCT,
    GuardSource,
    JoinSource,
    MeasureSource,
    NarrowSource,
    ScaleSource,
)
from clmath._kernels.gemm.product import Product, is_row_major, strides_of
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._problem.view import View

_INT, _WORD, _FLOAT = np.dtype(np.int32), np.dtype(np.uint32), np.dtype(np.float32)


class Padded(NamedTuple):
    """A product of two single matrices, with its sides padded to whole tiles."""

    product: Product
    m: int
    n: int

    @property
    def lines(self) -> int:
        return self.m + self.n

    @property
    def spans(self) -> int:
        """In a line."""
        return ceil_div(self.product.k, SPAN_K)

    @property
    def screening_bytes(self) -> int:
        """The working space that `screen` takes for a while."""
        return self.lines * (self.spans * (SPAN_STRUCT.dtype.itemsize + 4 * MASK_WORDS + 4) + 12)

    @property
    def packed_bytes(self) -> int:
        scheme = scheme_of(self.product.dtype)
        return scheme.planes * self.lines * round_up(self.product.k, PACKED_K) * scheme.packed_itemsize

    @property
    def residue_bytes(self) -> int:
        """Those of the results."""
        return (
            0 if self.product.dtype == np.float32 else scheme_of(self.product.dtype).planes * self.m * self.n
        )

    @property
    def factors(self) -> np.ndarray:
        """The struct that tells kernels of all this."""

        def lines(x: View, first: int, padded_count: int, conjugate: bool) -> dict[str, int]:
            *_, line_stride, k_stride = strides_of(x)
            where = {"first": first, "count": x.shape[-2], "padded_count": padded_count}
            how = {"line_stride": line_stride, "k_stride": k_stride, "along_k": is_row_major(x)}
            return where | how | {"conjugate": conjugate}

        product = self.product
        return FACTORS_STRUCT.pack(
            a=lines(product.a, 0, self.m, product.conjugate_a),
            b=lines(product.b.mT, self.m, self.n, product.conjugate_b),
            lines=self.lines,
            k=product.k,
        )


class Verdict(NamedTuple):
    """What the screening leaves for later launches."""

    turned_away: View  # one int
    shifts: View  # the power of two by which each line is scaled

    @staticmethod
    def for_(padded: Padded, scratch: Scratch) -> "Verdict":
        return Verdict(scratch.view(_INT, (1,)), scratch.view(_INT, (padded.lines,)))


def screen(padded: Padded, verdict: Verdict, scratch: Scratch) -> list[KernelCall]:
    """Measures the factors, scales their lines, and decides whether they may be emulated."""
    product, lines = padded.product, padded.lines
    with scratch.scope():
        spans = scratch.view(SPAN_STRUCT.dtype, (padded.spans, lines))
        masks = scratch.view(_WORD, (padded.spans, MASK_WORDS, lines))
        scaled = {
            "sizes": scratch.view(SIZES_STRUCT.dtype, (lines,)),
            "levels": scratch.view(_FLOAT, (padded.spans, lines)),
        }
    shared: dict[str, Argument] = {"factors": padded.factors, "turned_away": verdict.turned_away}
    measure = MeasureSource(factor_type=product.dtype)
    scale = ScaleSource(factor_type=product.dtype)
    guard = GuardSource(factor_type=product.dtype)
    results_of_group = guard.warps * guard.warp_side**2
    return [
        KernelCall(
            measure,
            lines // measure.group_lines * padded.spans,
            measure.group_size,
            {**shared, "a": product.a, "b": product.b, "spans": spans, "masks": masks},
        ),
        KernelCall(
            scale,
            lines // scale.group_size,
            scale.group_size,
            {**shared, **scaled, "spans": spans, "shifts": verdict.shifts},
        ),
        KernelCall(
            guard,
            padded.m * padded.n // results_of_group,
            guard.group_size,
            {**shared, **scaled, "masks": masks},
        ),
    ]


def narrow(padded: Padded, verdict: Verdict, packed: View) -> KernelCall:
    product, source = padded.product, NarrowSource(factor_type=padded.product.dtype)
    groups = padded.lines // source.group_lines * ceil_div(product.k, PACKED_K)
    views = {"a": product.a, "b": product.b, "packed": packed, **verdict._asdict()}
    return KernelCall(source, groups, source.group_size, {**views, "factors": padded.factors})


def join(padded: Padded, verdict: Verdict, residues: View, profile: DeviceProfile) -> KernelCall:
    product, source = padded.product, JoinSource.for_product(padded.product, profile)
    arguments = product_arguments(product) | {"residues": residues, **verdict._asdict()}
    groups = product.tiles(source.block_m, source.block_n)
    return KernelCall(source, groups, source.group_size, {**arguments, "factors": padded.factors})
