"""Hypothesis strategies for numpy views inside larger arrays, whose other elements act as guards."""

import numpy as np
from hypothesis import strategies as st

from support import normal


@st.composite
def views(draw, shape, dtype, writeable=False):
    """Any order, steps of either sign and margins; for an input, repeated elements too."""
    order = draw(st.permutations(range(len(shape))))
    steps = st.sampled_from([1, 1, 1, 2, -1, -3] + ([] if writeable else [0]))
    extents, slices = [], []
    for length in (shape[axis] for axis in order):
        step, before, after = draw(steps), draw(st.integers(0, 3)), draw(st.integers(0, 1))
        span = length * abs(step) if step else min(length, 1)
        extents.append(before + span + after)
        slices.append((slice(before, before + span), slice(None, None, step or 1)))
    offset = draw(st.integers(0, 5))
    memory = normal(offset + int(np.prod(extents)) + 3, dtype, seed=draw(st.integers(0, 999)))
    view = memory[offset:-3].reshape(extents)
    for index in zip(*slices, strict=True):
        view = view[index]
    view = view.transpose(np.argsort(order).astype(int))
    return view if view.shape == tuple(shape) else np.broadcast_to(view, shape)


def outs(shape, dtype):
    return st.none() | views(shape, dtype, writeable=True)


def examples_for(fft_backend):
    """Few for the backends that compile for each shape."""
    return 150 if fft_backend == "builtin-cpu" else 5
