"""Calls with known answers, for checking and for timing."""

from clmath._cli.cases.base import Case, Shape
from clmath._cli.cases.elementwise import DotProducts, Formula, Roll, Transposition
from clmath._cli.cases.product import Product
from clmath._cli.cases.transforms import Convolution, Filtering, Resynthesis, Transform, WeightedTransform
from clmath._cli.cases.typed_product import TypedProduct

__all__ = [
    "Case",
    "Convolution",
    "DotProducts",
    "Filtering",
    "Formula",
    "Product",
    "Resynthesis",
    "Roll",
    "Shape",
    "Transform",
    "Transposition",
    "TypedProduct",
    "WeightedTransform",
]
