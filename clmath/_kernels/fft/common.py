"""The Python half of common.cl.j2: what the GPU's and the CPU's kernels both take."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clmath._kernels.c_types import Struct, c_type
from clmath._kernels.call import Argument, Table
from clmath._kernels.fft import tables
from clmath._kernels.fft.butterflies import Butterfly, butterflies
from clmath._kernels.fft.chirp import chirp_table
from clmath._kernels.fft.passes import Dim, IndexMap, Pass, Side
from clmath._kernels.source import Source
from clmath._problem.dft import Kind
from clmath._problem.operand import real_type
from clmath._problem.view import View

# Views within this many bytes get 32-bit indices. Their mirrors, up to twice as far, still fit.
_INT32_REACH = 1 << 30


class SideFields(NamedTuple):
    """The C struct `Side`. Fields without a comment are those of `Side` and `IndexMap` in passes.py."""

    is_complex: int  # whether the view is
    stride: int  # in reals
    position_step: int
    hermitian_length: int
    pruned_factor: int
    mirror_length: int
    mirror_weight: int
    limit: int
    chirp_length: int
    twiddle_order: int
    coarse_shift: int  # from a four-step twiddle's power to its place in the table of coarse roots
    extent: int  # the view's length, if the side has an index map; else 0
    is_weighted: int  # whether the index map has weights
    slope: int
    offset: int
    pivot: int
    back_slope: int
    back_offset: int
    back_sign: int

    @staticmethod
    def of(side: Side) -> "SideFields":
        index_map = (side.index_map or IndexMap())._asdict()
        return SideFields(
            is_complex=_reals_per_element(side) - 1,
            stride=side.stride * _reals_per_element(side),
            position_step=side.position_step,
            hermitian_length=side.hermitian_length,
            pruned_factor=side.pruned_factor,
            mirror_length=side.mirror_length,
            mirror_weight=side.mirror_weight,
            limit=side.limit,
            chirp_length=side.chirp_length,
            twiddle_order=side.twiddle_order,
            coarse_shift=tables.coarse_shift(side.twiddle_order),
            extent=side.view.shape[side.axis] if side.index_map else 0,
            is_weighted=int(index_map.pop("weights") is not None),
            **index_map,
        )


SIDE_STRUCTS = {
    np.dtype(index): Struct("Side", **dict.fromkeys(SideFields._fields, index))
    for index in (np.int32, np.int64)
}


@dataclass(frozen=True, kw_only=True)
class FftSource(Source):
    """What common.cl.j2 needs."""

    dtype: np.dtype
    index_type: np.dtype
    radices: tuple[int, ...]  # that get a butterfly
    lane_count: int  # the lines in one vector
    # A CPU's buffer may be the user's own memory, which is aligned only to a real.
    is_loosely_aligned: bool

    def __post_init__(self) -> None:
        self.require(self.dtype.char in "FD", "complex64 or complex128")
        self.require(self.index_type in SIDE_STRUCTS, "indices of int32 or int64")

    @property
    def real(self) -> str:
        return c_type(real_type(self.dtype))

    @property
    def used_types(self) -> list[np.dtype]:
        return [self.dtype]

    @property
    def side_struct(self) -> Struct:
        return SIDE_STRUCTS[self.index_type]

    @property
    def butterflies(self) -> tuple[Butterfly, ...]:
        return butterflies(self.radices)


def index_type_for(views: Iterable[View]) -> np.dtype:
    reach = max(max(view.size, *map(abs, view.span)) for view in views)
    return np.dtype(np.int32 if reach < _INT32_REACH else np.int64)


def _reals_per_element(side: Side) -> int:
    return 2 if side.view.dtype.kind == "c" else 1


def in_reals(fft_pass: Pass, dims: Iterable[Dim]) -> tuple[Dim, ...]:
    """Kernels point to reals, even in a complex view."""
    source, target = _reals_per_element(fft_pass.source), _reals_per_element(fft_pass.target)
    return tuple(dim._replace(source=dim.source * source, target=dim.target * target) for dim in dims)


def pass_arguments(fft_pass: Pass, twiddles: Table, suffix: str = "") -> dict[str, Argument]:
    """For the macro `pass_parameters` with this suffix."""
    source, target, dtype = fft_pass.source, fft_pass.target, fft_pass.dtype
    twiddle_order = source.twiddle_order or target.twiddle_order
    chirp_length = fft_pass.points if fft_pass.is_bluestein else source.chirp_length or target.chirp_length
    is_packed = fft_pass.is_packed
    arguments: dict[str, Argument] = {
        "twiddles": twiddles,
        "split_twiddles": Table(tables.split_twiddles, (fft_pass.length, dtype)) if is_packed else None,
        "coarse_roots": Table(tables.coarse_roots, (twiddle_order, dtype)) if twiddle_order else None,
        "chirp": chirp_table(chirp_length, dtype) if chirp_length else None,
        "filter_spectrum": None if fft_pass.response else fft_pass.filter_spectrum,
    }
    # The split step doubles the spectrum.
    is_doubled = is_packed and fft_pass.kind is Kind.FROM_REAL and not fft_pass.response
    target_scale = fft_pass.scale / 2 if is_doubled else fft_pass.scale
    for name, side, scale in ("source", source, 1.0), ("target", target, target_scale):
        arguments[name] = replace(side.view, dtype=real_type(side.view.dtype))
        # Conjugation and scale are factors at run time, so both directions and all norms share a kernel.
        factors = [scale, -scale if side.conjugate else scale]
        arguments[f"{name}_factors"] = np.array(factors, real_type(dtype))
        arguments[f"{name}_weights"] = side.index_map.weights if side.index_map else None
    return {name + suffix: argument for name, argument in arguments.items()}
