"""The product for any OpenCL 1.2 device."""

from dataclasses import dataclass

from clmath._kernels.call import KernelCall, Scratch, Traits
from clmath._kernels.gemm.dots import Dots
from clmath._kernels.gemm.product import Method, Product
from clmath._kernels.gemm.tiling import Tiling, fastest

# The rows and columns of results that one work-item holds, by the bytes of a sum.
_SHARES = {
    4: [(8, 8), (4, 4), (2, 2), (1, 8), (8, 1)],
    8: [(8, 4), (4, 4), (2, 2), (1, 4), (4, 1)],
    16: [(4, 4), (2, 2), (1, 4), (4, 1)],
}
_SIDES = (16, 8)


@dataclass(frozen=True)
class PortableTiling(Tiling):
    """The side of its square of work-items is `depth`."""

    def multiply(self, product: Product, traits: Traits, scratch: Scratch) -> list[KernelCall]:
        side = self.depth
        source = product.source(
            "portable",
            traits,
            side=side,
            rows=self.rows // side,
            columns=self.columns // side,
        )
        groups = product.tiles(self.rows, self.columns)
        return [KernelCall(source, "multiply_tiles", (groups,), (side * side,), product.arguments())]


def tilings(product: Product, traits: Traits) -> list[PortableTiling]:
    """Those that fit the device."""
    size = product.sum_type.itemsize
    side = next((side for side in _SIDES if side * side <= traits.max_group_size), 0)
    found = []
    for rows, columns in _SHARES[size] if side else []:
        if side * (side * (rows + columns) * size + 32) <= traits.local_bytes:
            # A compute unit is taken to do 128 multiply-adds of floats a clock, and half as many of doubles.
            work = (
                rows
                * columns
                * (4 if product.dtype.kind == "c" else 1)
                * (2 if product.dtype.char in "dD" else 1)
            )
            step = side**3 * (work + (rows + columns) * size / 2) / 128
            found.append(PortableTiling(side * rows, side * columns, side, step, step + 600, 2 * step + 500))
    return found


def choose(product: Product, traits: Traits) -> Method:
    fitting = tilings(product, traits)
    return fastest(fitting, product, traits) if fitting else Dots(1)
