"""Split-K: slices of k are multiplied side by side, and their partial sums are added in a fixed order."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from clmath._kernels.arithmetic import ceil_div
from clmath._kernels.call import KernelCall
from clmath._kernels.gemm.gemv_launch import Form, gemv_call
from clmath._kernels.gemm.product import Product
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.scratch import Scratch
from clmath._problem.view import View


class Tail(NamedTuple):
    """The last tiles of the walk, which would leave compute units idle. They are a corner of the result."""

    tiles: int
    first_row: int
    first_column: int


class Split(NamedTuple):
    slice_k: int  # from k on, nothing is split
    in_kernel: bool = False  # whether the same launch adds up the slices, or else a second one
    tail: Tail | None = None  # if it is given, only that is split


def partial_sums_limit(profile: DeviceProfile) -> int:
    """Their share of the working space, in bytes."""
    return profile.scratch_limit // 8


def max_slices(product: Product, profile: DeviceProfile) -> int:
    return max(1, partial_sums_limit(profile) // (product.out.size * product.accumulator_type.itemsize))


def longest_accurate_slice(product: Product, profile: DeviceProfile, terms_per_addition: int = 1) -> int:
    """The error of a running sum grows with its length, so one in float32 must not run along a long k.

    A kernel that sums `terms_per_addition` terms apart, for each addition to such a sum, can go further.
    """
    is_single = product.accumulator_type.char in "fF"
    return terms_per_addition * profile.gemm.longest_running_sum if is_single else product.k


def split_calls(
    product: Product,
    split: Split,
    multiply: Callable[[Product], list[KernelCall]],
    profile: DeviceProfile,
    scratch: Scratch,
) -> list[KernelCall]:
    if tail := split.tail:
        with scratch.scope():
            calls = multiply(replace(product, skipped_tiles=tail.tiles))
        corner = product.corner(tail.first_row, tail.first_column)
        return calls + split_calls(corner, split._replace(tail=None), multiply, profile, scratch)
    if split.slice_k >= product.k:
        return multiply(product)
    if split.in_kernel:
        return multiply(replace(product, slice_k=split.slice_k, reduces_in_kernel=True))
    return calls_through_scratch(product, split.slice_k, multiply, profile, scratch)


def calls_through_scratch(
    product: Product,
    slice_k: int | None,
    multiply: Callable[[Product], list[KernelCall]],
    profile: DeviceProfile,
    scratch: Scratch,
) -> list[KernelCall]:
    """`multiply` leaves each slice's sums unrounded in scratch, and GEMV makes the result of them."""
    slices = ceil_div(product.k, slice_k or product.k)
    partial_sums = scratch.view(product.accumulator_type, (slices, *product.out.shape))
    first = partial_sums.with_axes(partial_sums.axes()[1:])
    unfinished = replace(product, c=None, out=first, alpha=None, post=None, rounds_to=None)
    calls = multiply(replace(unfinished, slice_k=slice_k))

    # Adding up very many slices is a long sum again, and is split in its turn.
    total = _as_column_sums(product, partial_sums)
    return calls + split_calls(
        total,
        Split(longest_accurate_slice(total, profile)),
        lambda part: [gemv_call(part, profile, Form(), adds_slices=True)],
        profile,
        scratch,
    )


def _as_column_sums(product: Product, partial_sums: View) -> Product:
    """The product that finishes `product`: for each of its rows, a row of ones times that row's slices."""

    def as_batch_of_rows(view: View) -> View:
        return view.with_axes([*view.axes()[:-1], (1, 0), view.axes()[-1]])

    slices, *rows, columns = partial_sums.axes()
    return Product(
        product.accumulator_type,
        a=partial_sums.with_axes([*rows, (1, 0), slices]),  # stands for the ones, and is not read
        b=partial_sums.with_axes([*rows, slices, columns]),
        c=product.c and as_batch_of_rows(product.c),
        out=as_batch_of_rows(product.out),
        alpha=product.alpha,
        beta=product.beta,
        post=product.post_with(as_batch_of_rows),
        rounds_to=product.rounds_to,
    )
