"""Random shapes, layouts, types and options against numpy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from layouts import outs, views
from reference_checks import check_gemm

SIZES = st.integers(1, 9) | st.sampled_from([0, 16, 31, 64, 65, 130])
ALL_TYPES = ["f4", "f8", "c8", "c16", "f2"]
# A library takes many seconds to compile for each type. Its own tests cover the others.
LIBRARY_TYPES = ["f4", "c8", "f2"]


@st.composite
def stacks_within(draw, stack):
    """Leading axes that broadcast to `stack`."""
    return tuple(draw(st.sampled_from([n, 1])) for n in stack[draw(st.integers(0, len(stack))) :])


@st.composite
def products(draw, types):
    dtype = np.dtype(draw(st.sampled_from(types)))
    # Each mix of types has kernels of its own, so few are drawn.
    narrower = draw(st.sampled_from([dtype, "f2"])) if dtype == "c8" else dtype
    scalars = st.sampled_from([1, 1, 0, -1, 0.6, 1.5] + ([0.5 - 2j] if dtype.kind == "c" else []))
    m, n, k = draw(SIZES), draw(SIZES), draw(SIZES)
    stack = draw(st.lists(st.integers(1, 3), max_size=2))

    arguments, shapes = {"alpha": draw(scalars)}, []
    for name, matrix, kind in [("a", (m, k), dtype), ("b", (k, n), narrower)]:
        op = arguments[f"trans_{name}"] = draw(st.sampled_from("NNTC"))
        leading = draw(stacks_within(stack))
        is_vector = op == "N" and draw(st.integers(0, 7)) == 7
        shapes.append((k,) if is_vector else leading + matrix)
        arguments[name] = draw(views(shapes[-1] if op == "N" else leading + matrix[::-1], kind))
    shape = np.shape(np.zeros(shapes[0]) @ np.zeros(shapes[1]))

    arguments["out"] = out = draw(outs(shape, dtype))
    addend = draw(st.sampled_from(["none", "apart", "out"]))
    if addend != "none":
        arguments["beta"] = draw(scalars)
        arguments["c"] = out if addend == "out" else draw(views(draw(stacks_within(shape)), narrower))
    return arguments


@settings(max_examples=150)
@given(data=st.data())
def test_gemm_matches_numpy(queue, gemm_backend, data):
    types = ALL_TYPES if gemm_backend.startswith("builtin") else LIBRARY_TYPES
    check_gemm(queue, gemm_backend, **data.draw(products(types)))
