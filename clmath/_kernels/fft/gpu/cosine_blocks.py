"""Cosine and sine transforms of small blocks, such as JPEG's 8 x 8, as products with their matrices.

An FFT takes a pass for each axis of such a transform. This kernel takes one for all.
"""

from dataclasses import dataclass
from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to, round_up
from clmath._kernels.call import Argument, KernelCall
from clmath._kernels.fft.common import index_type_for
from clmath._kernels.fft.gpu.banks import LocalMemory, padded_layout
from clmath._kernels.fft.tables import roots
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.source import Source
from clmath._problem.base import Problem
from clmath._problem.dft import Cosine, DftProblem
from clmath._problem.operand import real_type
from clmath._problem.view import merged_axes

_LONGEST_AXIS = 32  # a line stays in registers, and its product is written out
_GROUP_SIZE = 256


class BlockAxis(NamedTuple):
    """An axis of a tile: a transformed one, or the one that counts its blocks."""

    name: str
    size: int
    source: int  # the stride, in reals. That of the blocks is only their first step
    target: int


@dataclass(frozen=True, kw_only=True)
class CosineBlocksSource(Source):
    template = "fft/gpu/cosine_blocks.cl.j2"
    kernel_name = "cosine_blocks"

    dtype: np.dtype  # float32 or float64
    source_type: np.dtype
    index_type: np.dtype
    cosine: Cosine
    batch: tuple[BlockAxis, ...]  # fastest first; the slowest has size 0, so that any batch shares the kernel
    load_order: tuple[BlockAxis, ...]  # of the tile's axes, fastest first
    store_order: tuple[BlockAxis, ...]
    stages: tuple[tuple[BlockAxis, tuple[BlockAxis, ...]], ...]  # each axis, and how its lines are counted
    strides: tuple[tuple[str, int], ...]  # in local memory
    tile_size: int
    group_size: int

    def __post_init__(self) -> None:
        self.require(self.dtype.char in "fd" and self.source_type.kind != "c", "real types")
        self.require(set(self.load_order) == set(self.store_order), "the same axes on both sides")
        self.require(
            all(axis.size <= _LONGEST_AXIS for axis, _ in self.stages), "lines that fit in registers"
        )

    @property
    def matrices(self) -> dict[int, list[list[float]]]:
        return {axis.size: matrix(self.cosine, axis.size).tolist() for axis, _ in self.stages}


def matrix(cosine: Cosine, n: int) -> np.ndarray:
    """Row k has the factors of output k, in scipy's "backward" norm."""
    is_sine, kind = cosine.family == "dst", cosine.type
    # Twice each index, from where the sequence is symmetric.
    whole, halfway = 2 * np.arange(n) + 2 * is_sine, 2 * np.arange(n) + 1
    inputs, outputs = halfway if kind in (2, 4) else whole, halfway if kind in (3, 4) else whole
    half_period = n if kind > 1 else n + 1 if is_sine else n - 1
    turns = roots(np.outer(outputs, inputs), 8 * half_period)
    factors = 2 * (-turns.imag if is_sine else turns.real)
    # An entry on an axis of symmetry stands in the sequence once, and the others twice.
    edge = sqrt(2) if cosine.orthogonalize else 1.0
    factors[:, inputs % (2 * half_period) == 0] *= edge / 2
    factors[outputs % (2 * half_period) == 0] /= edge
    return factors


def cosine_block_calls(problem: Problem, profile: DeviceProfile) -> list[KernelCall]:
    """Empty unless the problem is such a transform, and the products take less time than the passes saved."""
    if not isinstance(problem, DftProblem) or not isinstance(problem.kind, Cosine) or profile.is_cpu:
        return []
    x, out, lengths = problem.x.as_reals(), problem.out.as_reals(), problem.lengths
    dtype, costs = real_type(problem.dtype), profile.fft
    memory = LocalMemory.of(profile, dtype)
    lanes = profile.double_lanes if dtype.char == "d" else profile.float_lanes
    saved_clocks = (len(lengths) - 1) * 2 * dtype.itemsize / profile.memory_bytes_per_clock
    tile_reals = min(costs.column_tile_bytes // dtype.itemsize, memory.capacity)
    is_small = max(lengths) <= _LONGEST_AXIS and prod(lengths) <= tile_reals
    if problem.functions or x.shape != out.shape or not is_small or sum(lengths) / lanes > saved_clocks:
        return []

    others = [axis for axis in range(len(x.shape)) if axis not in problem.axes]
    batch = [
        BlockAxis("", length, in_x // x.dtype.itemsize, in_out // dtype.itemsize)
        for length, (in_x, in_out) in reversed(merged_axes([x, out], others))
    ] or [BlockAxis("", 1, 0, 0)]
    block_count = prod(axis.size for axis in batch)
    wanted = min(tile_reals // prod(lengths), ceil_div(block_count, profile.compute_units))
    blocks = batch[0]._replace(name="block", size=power_of_two_up_to(wanted))
    axes = [BlockAxis(f"i{i}", x.shape[i], x.strides[i], out.strides[i]) for i in problem.axes]
    load_order = tuple(sorted([*axes, blocks], key=lambda axis: abs(axis.source)))
    store_order = tuple(sorted([*axes, blocks], key=lambda axis: abs(axis.target)))
    lines = [tuple(each for each in load_order if each is not axis) for axis in axes]
    walks = [[load_order], [store_order], *([each, each[::-1]] for each in lines)]
    strides, tile_size, chosen = padded_layout(load_order, walks, memory)
    most_lines = blocks.size * prod(lengths) // max(lengths)
    source = CosineBlocksSource(
        dtype=dtype,
        source_type=x.dtype,
        index_type=index_type_for([x, out]),
        cosine=problem.kind,
        batch=(*batch[:-1], batch[-1]._replace(size=0)),
        load_order=load_order,
        store_order=store_order,
        stages=tuple(zip(axes, chosen[2:], strict=True)),
        strides=strides,
        tile_size=tile_size,
        group_size=min(round_up(most_lines, profile.simd_width), _GROUP_SIZE, profile.max_group_size),
    )

    # The products take at most as long as a trip through memory for each axis.
    tiles, tile_bytes = ceil_div(block_count, blocks.size), 2 * len(lengths) * tile_size * dtype.itemsize
    each = int(max(min(profile.max_launch_bytes / tile_bytes, tiles), 1))
    shared: dict[str, Argument] = {"source": x, "target": out, "scale": dtype.type(problem.scale)}
    shared["block_count"] = np.int64(block_count)
    return [
        KernelCall(source, min(each, tiles - at), source.group_size, {**shared, "first_tile": np.int64(at)})
        for at in range(0, tiles, each)
    ]
