"""A product, and then an elementwise function of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clmath._problem.base import Aliasing, Problem, Staging
from clmath._problem.functions.function import Function, function_of
from clmath._problem.functions.trace import Trace
from clmath._problem.gemm import DotProducts, GemmProblem, dot_products
from clmath._problem.operand import output_view
from clmath._problem.view import SCRATCH, View


@dataclass(frozen=True)
class MappedGemm(Problem):
    products: DotProducts  # Its `out` is dense in scratch, at a place that staging chooses.
    post: Function
    out: View

    @property
    def dtype(self) -> np.dtype:
        return self.products.dtype

    @property
    def main_step(self) -> GemmProblem:
        return self.products.main_step

    @property
    def scalars(self) -> tuple[str, ...]:
        return *self.main_step.scalars, *self.post.numbers

    @property
    def replaceable(self) -> Sequence[View]:
        return [view for view in (self.products.c, *self.post.captured) if view]

    def stage(self, staging: Staging, aliasing: Aliasing) -> None:
        post, overlaps = self.post.returning(self.out.dtype), aliasing is Aliasing.OVERLAPPING
        fused = replace(self.products, out=self.out).as_matrices(post)
        if fused.k and staging.can_fuse(fused):
            readable = fused.post_with(lambda view: staging.readable(view, view.dtype))
            replace(fused, post=readable).stage_product(staging, overlaps)
        else:
            sums = staging.temporary(self.products.out, self.dtype)
            replace(self.products, out=sums).stage(staging, Aliasing.APART)
            out = staging.writable(self.out, self.out.dtype, overlaps and bool(post.captured))
            staging.apply(post, [sums], out)

    def __str__(self) -> str:
        return str(self.main_step)


def mapped_gemm_problem(a: Any, b: Any, c: Any = None, *, out: Any, post: Trace, **rest: Any) -> MappedGemm:
    """`rest` has gemm's other options, and the arrays that `post` has captured."""
    options = {name: value for name, value in rest.items() if name not in post.array_names}
    products = dot_products(a, b, c, out=None, **options)
    shape = products.out.shape
    result_type = function_of(post, rest, [products.dtype], shape).dtype
    if products.dtype == np.float16:  # Its sums are floats, and are rounded only once, after the function.
        options["dtype"] = np.dtype(np.float32)
        products = dot_products(a, b, c, out=None, **options)
    sums = replace(products.out, operand=SCRATCH)
    function = function_of(post, rest, [sums.dtype], shape).returning(result_type)
    return MappedGemm(replace(products, out=sums), function, output_view(out, result_type, shape, like=sums))
