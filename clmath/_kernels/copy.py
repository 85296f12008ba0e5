"""The one adapter that fits views to what a backend accepts."""

from typing import Any

import numpy as np

from clmath._kernels.call import Factor, KernelCall, Scalar, Source, Traits, ceil_div, round_up
from clmath._problem.view import View, merged_axes

_GROUP_SIZE = 256
# Ranks are rounded up to a multiple of this, so that few variants are ever compiled.
_RANK_STEP = 4


def copy(
    traits: Traits, source: View | None, target: View, *, scale: complex | Factor = 1, conjugate: bool = False
) -> KernelCall:
    """target = scale * source, converted to target's type; a real target takes the real part.

    Along each axis a longer source is cropped and a shorter one is padded with zeros. None is all padding.
    The views may be the same, but must not overlap otherwise.
    """
    # The length, filled length and two byte strides of each axis, innermost first.
    axes = [] if source else [(1, 0, 0, 0)]
    source = source or target
    padded = [axis for axis, length in enumerate(target.shape) if source.shape[axis] < length]
    whole = [axis for axis in range(len(target.shape)) if axis not in padded]
    axes += [(length, length, steps[0], steps[1]) for length, steps in merged_axes([source, target], whole)]
    axes += [
        (target.shape[i], source.shape[i], source.byte_strides[i], target.byte_strides[i]) for i in padded
    ]
    axes.sort(key=lambda axis: abs(axis[3]))
    rank = round_up(max(len(axes), 1), _RANK_STEP)
    axes += [(1, 1, 0, 0)] * (rank - len(axes))
    geometry = np.array(axes, np.int64) // [1, 1, source.dtype.itemsize, target.dtype.itemsize]

    is_double = source.dtype.char in "dD" or target.dtype.char in "dD"
    working = np.dtype(np.complex128 if is_double else np.complex64)
    factor: Any = Scalar(scale, working) if isinstance(scale, Factor) else working.type(scale)
    group_size = min(_GROUP_SIZE, traits.max_group_size)
    return KernelCall(
        Source.of("copy.cl.j2", source=source.dtype, target=target.dtype, working=working, rank=rank),
        "strided_copy",
        (ceil_div(target.size, group_size),),
        (group_size,),
        [source, target, geometry, np.int64(target.size), factor, np.int32(conjugate)],
    )


def copy_bytes(traits: Traits, source: View, target: View) -> KernelCall:
    """A plain copy that also serves views off their elements' boundaries."""
    return copy(traits, source.as_bytes(), target.as_bytes())
