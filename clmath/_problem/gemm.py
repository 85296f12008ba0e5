"""gemm's arguments, reduced to a batch of matrix products."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from numbers import Complex, Integral, Real
from typing import Any, TypeVar

import numpy as np

from clmath._problem.base import Aliasing, Problem, Staging
from clmath._problem.functions.function import Function
from clmath._problem.operand import broadcast_shapes, check_cast, check_unmasked, output_view, view_of
from clmath._problem.view import View, merged_axes

_Gemm = TypeVar("_Gemm", bound="GemmProblem")


@dataclass(frozen=True)
class GemmProblem(Problem):
    """out = post(alpha * a @ b + beta * c), with alpha and beta given at run time.

    All views have the same batch axes, perhaps none; broadcasting shows as strides of zero.
    A backend sees only views of type `dtype`, no size of zero, and an `out` that overlaps no input,
    except that `c` or a captured array may equal it. Only one that `can_fuse` the problem sees `post`,
    or views of other types.
    """

    dtype: np.dtype
    a: View  # (*batch, m, k)
    b: View  # (*batch, k, n)
    c: View | None  # (*batch, m, n); None where there is none or beta is zero
    out: View  # (*batch, m, n)
    conjugate_a: bool = False
    conjugate_b: bool = False
    post: Function | None = None  # Its argument has the type of the sums, and its result that of `out`.
    keeps_halves: bool = False  # whether float16 factors need not be converted to `dtype`, which is float32
    # The result's own type, where that holds less than its sums do and `out` has yet another.
    rounds_to: np.dtype | None = None

    def transposed(self: _Gemm) -> _Gemm:
        """The same product, with the transpose of its result as `out`."""
        return replace(
            self,
            a=self.b.mT,
            b=self.a.mT,
            c=self.c and self.c.mT,
            out=self.out.mT,
            conjugate_a=self.conjugate_b,
            conjugate_b=self.conjugate_a,
            post=self.post_with(lambda view: view.mT),
        )

    def post_with(self, change: Callable[[View], View]) -> Function | None:
        """`post` for an `out` that is changed so."""
        return self.post and self.post.with_captured(change)

    @property
    def batch(self) -> tuple[int, ...]:
        return self.out.shape[:-2]

    @property
    def m(self) -> int:
        return self.out.shape[-2]

    @property
    def n(self) -> int:
        return self.out.shape[-1]

    @property
    def k(self) -> int:
        return self.a.shape[-1]

    @property
    def converts_factors(self) -> bool:
        return not self.a.dtype == self.b.dtype == self.dtype

    @property
    def operation(self) -> str:
        return "gemm"

    @property
    def scalars(self) -> tuple[str, ...]:
        return "alpha", "beta"

    @property
    def replaceable(self) -> Sequence[View]:
        return [self.c] if self.c else []

    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        c = self.out if aliasing is Aliasing.IN_PLACE else self.c
        overlaps = aliasing is Aliasing.OVERLAPPING
        if self.k:
            replace(self, c=c).stage_product(staging, overlaps)
        else:
            c = c and staging.readable(c, self.dtype)
            staging.assign(c, staging.writable(self.out, self.dtype, overlaps), "beta")

    def stage_product(self, staging: Staging, overlaps: bool) -> None:
        """Converts apart only what the backend's kernels do not. They must be known to take `post`."""

        def loadable(view: View) -> View:
            """Kernels load into the type of their sums, which would not round to halves."""
            rounds = self.dtype == np.float16 and not np.can_cast(view.dtype, self.dtype)
            return staging.readable(view, self.dtype if rounds else view.dtype)

        def converted(view: View) -> View:
            return staging.readable(view, self.dtype)

        product = replace(self, a=loadable(self.a), b=loadable(self.b), c=self.c and loadable(self.c))
        out_type = self.out.dtype
        if self.keeps_halves and staging.can_fuse(in_halves := replace(product, dtype=self.a.dtype)):
            product = in_halves
        elif not staging.can_fuse(product):
            a, b, c = converted(product.a), converted(product.b), product.c and converted(product.c)
            product, out_type = replace(product, a=a, b=b, c=c), self.dtype
        elif self.post is None and out_type != self.dtype and self.dtype.char not in "fdFD":
            product = replace(product, rounds_to=self.dtype)
        staging.compute(replace(product, out=staging.writable(self.out, out_type, overlaps)))

    def __str__(self) -> str:
        count = f"{prod(self.batch)} of " if self.batch else ""
        return f"gemm of {count}{self.m} x {self.n} x {self.k} in {self.dtype}"


@dataclass(frozen=True)
class DotProducts(Problem):
    """A GemmProblem in the caller's shape: each result is a line of `a` times a line of `b`."""

    dtype: np.dtype
    a: View  # (*shape, k)
    b: View  # (*shape, k)
    c: View | None
    out: View
    conjugate_a: bool
    conjugate_b: bool
    keeps_halves: bool

    @property
    def main_step(self) -> GemmProblem:
        return self.as_matrices()

    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        self.as_matrices().stage(staging, aliasing)

    def as_matrices(self, post: Function | None = None) -> GemmProblem:
        """With the result's axes sorted into rows, columns and the batch. `post`'s arrays follow."""
        captured = post.captured if post else ()
        a, b, c, *captured_matrices, out = _as_matrices(
            self.a, self.b, self.c or self.out, *captured, self.out
        )
        post = post and replace(post, captured=tuple(captured_matrices))
        conjugates = self.conjugate_a, self.conjugate_b
        return GemmProblem(self.dtype, a, b, self.c and c, out, *conjugates, post, self.keeps_halves)


def scalar(name: str, value: Any) -> int | float | complex:
    """As a Python number, so that it can change the result's kind but never makes it wider."""
    check_unmasked(name, value)
    if isinstance(value, np.ndarray | np.bool_) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, Complex):
        raise TypeError(f"{name} is of type {type(value).__name__}; give a real or complex number")
    if isinstance(value, Integral):
        return int(value)
    return float(value) if isinstance(value, Real) else complex(value)


def gemm_problem(*operands: Any, **options: Any) -> GemmProblem:
    """The arguments are those of `dot_products`."""
    products = dot_products(*operands, **options)
    return replace(products.as_matrices(), result=products.out)


def dot_products(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    out: Any,
    alpha: complex,
    beta: complex,
    trans_a: Any,
    trans_b: Any,
    dtype: np.dtype | None = None,
) -> DotProducts:
    left, right = _factor("a", a, trans_a), _factor("b", b, trans_b)
    addend = None if c is None else view_of("c", c)
    scales = {"alpha": alpha, "beta": beta} if addend else {"alpha": alpha}
    dtype = _product_type([left, right, *([addend] if addend else [])], scales, dtype)
    keeps_halves = dtype == np.float32 and left.dtype == right.dtype == np.float16

    shape, left, right = _spread_over_result(left, right, addend)
    if alpha == 0:  # As in BLAS, the factors are then not read.
        left, right = left.part(-1, 0, 0), right.part(-1, 0, 0)
    result = output_view(out, dtype, shape, like=addend if addend and addend.shape == shape else None)
    addend = addend.broadcast_to(shape) if addend and beta != 0 else None
    conjugate_a, conjugate_b = (op == "C" and x.dtype.kind == "c" for op, x in [(trans_a, a), (trans_b, b)])
    return DotProducts(dtype, left, right, addend, result, conjugate_a, conjugate_b, keeps_halves)


def _product_type(operands: list[View], scales: dict[str, complex], wanted: np.dtype | None) -> np.dtype:
    if wanted is None:
        dtype = np.result_type(*(view.dtype for view in operands))
        return np.result_type(dtype, *(_scaled_type(dtype, scale) for scale in scales.values()))
    for view in operands:
        check_cast(view.operand, view.dtype, wanted)
    for name, scale in scales.items():
        if _scaled_type(wanted, scale) != wanted:
            raise TypeError(f"dtype is {wanted}, which cannot hold {name} of {scale!r}")
    return wanted


def _scaled_type(dtype: np.dtype, scale: complex) -> np.dtype:
    """As in numpy, but the integers 1 and 0 only say whether a term is there, and so keep booleans."""
    if isinstance(scale, int) and scale in (0, 1):
        return dtype
    return np.result_type(dtype, type(scale)(0))


def _factor(name: str, array: Any, op: Any) -> View:
    view = view_of(name, array)
    if not isinstance(op, str) or op not in ("N", "T", "C"):
        raise ValueError(f"trans_{name} is {op!r}; give 'N', 'T' or 'C'")
    if not view.shape:
        raise ValueError(f"{name} has shape (); give a vector, a matrix or a stack of matrices")
    return view.mT if op != "N" and len(view.shape) > 1 else view


def _spread_over_result(a: View, b: View, c: View | None) -> tuple[tuple[int, ...], View, View]:
    """The result's shape, and both factors with shape (*that, k)."""
    shapes = f"op(a) has shape {a.shape} and op(b) has shape {b.shape}"
    if len(b.shape) > 1:
        b = b.mT
    k = a.shape[-1]
    if b.shape[-1] != k:
        raise ValueError(f"{shapes}; the inner sizes, {k} and {b.shape[-1]}, must be equal")
    has_rows, has_columns = len(a.shape) > 1, len(b.shape) > 1
    if has_rows and has_columns:
        a = a.with_axes([*a.axes()[:-1], (1, 0), a.axes()[-1]])
        b = b.with_axes([*b.axes()[:-2], (1, 0), *b.axes()[-2:]])
    product = broadcast_shapes(a.shape[:-1], b.shape[:-1])
    if product is None:
        raise ValueError(f"{shapes}; their leading axes must be equal or of length 1")
    shape = broadcast_shapes(product, c.shape) if c else product
    if shape is None:
        raise ValueError(f"c has shape {c and c.shape}, which does not broadcast to the product's {product}")
    return shape, a.broadcast_to((*shape, k)), b.broadcast_to((*shape, k))


def _as_matrices(a: View, b: View, *others: View) -> list[View]:
    """Sort the result's axes into rows (b does not vary), columns (a does not vary) and the batch.

    Axes are merged first, so a stack of matrices times one matrix becomes a single tall product.
    `others` have the result's shape, and the last of them is `out`.
    """
    views = [a, b, *others]
    batch = merged_axes(views, range(len(a.shape) - 1))

    def take_longest_unused_by(factor: int) -> tuple[int, tuple[int, ...]]:
        candidates = [axis for axis in batch if axis[1][factor] == 0]
        if not candidates:
            return 1, (0,) * len(views)
        # The innermost axis goes before a longer one, since it is the one that is written contiguously.
        return batch.pop(batch.index(max(candidates, key=lambda axis: (axis is innermost, axis[0]))))

    innermost = batch[-1] if batch else None
    columns, rows = take_longest_unused_by(0), take_longest_unused_by(1)

    def axes(view: int, *last: tuple[int, tuple[int, ...]]) -> list[tuple[int, int]]:
        return [(length, strides[view]) for length, strides in (*batch, *last)]

    return [
        a.with_axes([*axes(0, rows), a.axes()[-1]]),
        b.with_axes([*axes(1, columns), b.axes()[-1]]).mT,
        *(view.with_axes(axes(index, rows, columns)) for index, view in enumerate(others, 2)),
    ]
