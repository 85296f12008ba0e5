"""A Product as the kernels' arguments. product.cl.j2 declares these structs and parameters."""

from functools import cache
from typing import NamedTuple

import numpy as np

from clmath._kernels.c_types import Struct
from clmath._kernels.call import Argument, Scalar
from clmath._kernels.gemm.post import post_arguments
from clmath._kernels.gemm.product import Product, has_aligned_lines, is_row_major, strides_of
from clmath._problem.view import ALIGNMENT

# Fewer batch axes are padded to this many, so that they need no kernel of their own.
_MIN_BATCH_RANK = 3


class Axis(NamedTuple):
    """An axis's length, and its stride in each operand, in elements."""

    length: int
    a: int = 0
    b: int = 0
    c: int = 0
    out: int = 0


AXIS_STRUCT = Struct("Axis", **dict.fromkeys(Axis._fields, np.int64))


@cache
def product_struct(batch_rank: int) -> Struct:
    return Struct(
        "Product",
        row=AXIS_STRUCT,
        column=AXIS_STRUCT,
        k=AXIS_STRUCT,
        slice=AXIS_STRUCT,  # from one split-K slice to the next
        batch=(AXIS_STRUCT, batch_rank),  # innermost first
        slice_k=np.int64,
        conjugate_a=np.int64,
        conjugate_b=np.int64,
        has_c=np.int64,
        a_along_k=np.int64,
        b_along_k=np.int64,
        a_is_aligned=np.int32,  # whether a can be read in vectors of ALIGNMENT bytes
        out_has_quads=np.int32,  # whether the rows of out can be written in vectors of four
    )


def batch_rank_for(axes: int) -> int:
    return max(axes, _MIN_BATCH_RANK)


def batch_rank_of(product: Product) -> int:
    return batch_rank_for(len(product.batch))


class Layout(NamedTuple):
    """All that a kernel is told of one matrix product in a batch."""

    row: Axis
    column: Axis
    k: Axis
    conjugate_a: bool
    conjugate_b: bool
    has_c: bool
    a_along_k: bool
    b_along_k: bool


def layout_of(product: Product) -> Layout:
    a, b, c, out = _strides(product)
    return Layout(
        row=Axis(product.m, a=a[-2], c=c[-2], out=out[-2]),
        column=Axis(product.n, b=b[-1], c=c[-1], out=out[-1]),
        k=Axis(product.k, a=a[-1], b=b[-2]),
        conjugate_a=product.conjugate_a,
        conjugate_b=product.conjugate_b,
        has_c=product.c is not None,
        a_along_k=product.a_along_k,
        b_along_k=product.b_along_k,
    )


def _strides(product: Product) -> list[list[int]]:
    views = product.a, product.b, product.c, product.out
    return [strides_of(view) if view else [0] * len(product.out.shape) for view in views]


def as_struct(product: Product) -> np.ndarray:
    a, b, c, out = _strides(product)
    slice_k, rank = product.slice_k or product.k, batch_rank_of(product)
    batch = [Axis(length, a=a[i], b=b[i], c=c[i], out=out[i]) for i, length in enumerate(product.batch)]
    slice_stride = 0 if product.reduces_in_kernel else product.out.size
    return product_struct(rank).pack(
        **layout_of(product)._asdict(),
        slice=Axis(product.slices, a=slice_k * a[-1], b=slice_k * b[-2], out=slice_stride),
        batch=batch[::-1] + [Axis(1)] * (rank - len(batch)),
        slice_k=slice_k,
        a_is_aligned=has_aligned_lines(product.a, ALIGNMENT),
        out_has_quads=out[-1] == 1
        and is_row_major(product.out)
        and has_aligned_lines(product.out, 4 * product.out.dtype.itemsize),
    )


def product_arguments(product: Product) -> dict[str, Argument]:
    """For the parameters that every product's kernel has."""
    dtype = product.accumulator_type

    def scale(name: str | None) -> Argument:
        return dtype.type(1) if name is None else Scalar(name, dtype)

    return {
        "a": product.a,
        "b": product.b,
        "c": product.c,
        "out": product.out,
        "product": as_struct(product),
        "alpha": scale(product.alpha),
        "beta": scale(product.beta),
        **(post_arguments(product.post, batch_rank_of(product)) if product.post else {}),
    }
