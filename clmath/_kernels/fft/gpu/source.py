"""All that the GPU's templates see. Lengths and strides are compiled in; the number of lines is not."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from clmath._kernels.c_types import Struct
from clmath._kernels.elementwise.functions.code import Code
from clmath._kernels.fft.common import FftSource, SideFields
from clmath._kernels.fft.gpu.functions import FunctionSource
from clmath._kernels.fft.gpu.schedule import SHARE_STRUCT, schedule_struct
from clmath._kernels.fft.gpu.tile import Tile
from clmath._kernels.fft.passes import Dim, PlaneEdges
from clmath._problem.operand import real_type

BULK_UNIT_BYTES = 16  # the addresses and the size of a bulk copy are multiples of this
BULK_ALIGNMENT = 128  # of its buffers in local memory
MOST_RADER_CELLS = (1 << 16) - 1  # a table of ushorts numbers them


class Prefetch(NamedTuple):
    """A tile has the source of a later one brought into the L2 cache."""

    lines_ahead: int
    after_loads: bool  # of the tile's own points; else before them
    row_bytes: int  # of all the later tile's rows; 0 if it has columns


class ArrayPrefetch(NamedTuple):
    """A tile has the elements that a function will read brought into the L2 cache."""

    function: str  # "pre" or "response"
    positions: tuple[int, ...]  # of its arrays
    lines_ahead: int  # 0 for the tile's own


class BulkBuffers(NamedTuple):
    """Where these start in local memory, after the tile. The unit is a point."""

    mbarrier: int  # at which work-items wait for the source
    source: int | None  # None for a side that is not bulk-copied
    target: int | None
    end: int


@dataclass(frozen=True, kw_only=True)
class TiledPass:
    """Fields without a comment are those of `Pass`."""

    source_type: np.dtype  # of one real in the source
    length: int
    points: int
    padded_length: int
    from_real: bool
    to_real: bool
    filter_stride: int | None  # None without a filter
    response_step: int
    source: SideFields
    target: SideFields
    source_plane: PlaneEdges | None
    target_plane: PlaneEdges | None
    target_roll: int
    source_width: int  # elements in one access
    target_width: int
    dims: tuple[Dim, ...]  # fastest first; the slowest has length 0, so that any batch size shares the kernel
    more_axes: tuple[Dim, ...]
    has_redundant_lines: bool  # whose mirrors take precedence, so that they are neither loaded nor stored
    functions: tuple[str, ...]  # which of "pre", "response" and "post" it calls
    lines: int  # in a tile
    tile: Tile
    holding_items: int = 0  # of a held tile: the size of the work-group whose registers it fits
    # The first stage applies the source's four-step twiddles, once it has loaded all of a butterfly's legs.
    twiddles_after_loads: bool = False
    prefetch: Prefetch | None = None
    array_prefetches: tuple[ArrayPrefetch, ...] = ()
    bulk: BulkBuffers | None = None

    @property
    def is_packed(self) -> bool:
        return self.points != self.length

    @property
    def is_bluestein(self) -> bool:
        return self.padded_length != self.points

    @property
    def stores_reals(self) -> bool:
        return self.to_real or (self.from_real and "response" in self.functions)

    @property
    def streams(self) -> bool:
        return bool(self.prefetch or self.array_prefetches or self.bulk)

    @property
    def bulk_sides(self) -> tuple[str, ...]:
        sides = ("source", "target") if self.bulk else ()
        return tuple(side for side in sides if getattr(self.bulk, side) is not None)


@dataclass(frozen=True, kw_only=True)
class GpuSource(FftSource):
    template = "fft/gpu/kernel.cl.j2"
    kernel_name = "fft_passes"
    share_struct = SHARE_STRUCT
    bulk_unit_bytes = BULK_UNIT_BYTES
    bulk_alignment = BULK_ALIGNMENT
    prefetch_line_bytes = 128  # what one prefetch instruction brings

    passes: tuple[TiledPass, ...]  # several are fused
    group_size: int
    tiles_per_group: int
    # Without it, plain OpenCL stands in for the PTX of fused passes, bulk copies and prefetches.
    has_ptx: bool
    pre: FunctionSource | None = None
    response: FunctionSource | None = None
    post: FunctionSource | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.lane_count == 1, "one line in a work-item's variable")
        self.require(self.passes and self.group_size > 0, "a pass and a work-item")
        self.require(self.tiles_per_group in (1, len(self.passes)), "one tile for a group, or one per pass")
        self.require(not any(each.prefetch for each in self.passes[1:]), "prefetches in the first pass only")
        for each in self.passes:
            self._check_tile(each)
            self._check_width(each, each.source_width, each.source, each.from_real)
            self._check_width(each, each.target_width, each.target, each.stores_reals)
            self.require(each.source_width == 1 or each.source_type == self._real, "no wide conversions")
            self.require(not each.target.mirror_length or each.target.is_complex, "complex mirrors")
            self.require(set(each.functions) <= set(self.functions), "the functions that its passes call")
            self.require("pre" not in each.functions or not each.prefetch, "memory to prefetch")
            self.require(not (each.functions and each.bulk), "no function beside a bulk copy")
            if each.bulk:
                self._check_bulk_copies(each)

    def _check_tile(self, each: TiledPass) -> None:
        tile = each.tile
        self.require(not (each.from_real and each.to_real), "a pass of one kind")
        self.require({stage.digit.size for stage in tile.stages} <= set(self.radices), "each butterfly")
        line_radices = {s.digit.name: s.digit.size for s in tile.stages if s.digit.axis == 0}.values()
        covered = prod(line_radices) * (tile.rader.prime.size if tile.rader else 1)
        self.require(covered == each.padded_length, "stages that multiply to the padded length")
        self.require(each.filter_stride is not None or not each.is_bluestein, "a filter for Bluestein")
        self.require(not (each.more_axes and (each.is_bluestein or tile.rader)), "butterflies in a block")
        self.require(not each.source_plane or len(each.more_axes) == 1, "two axes in a plane")
        has_response = "response" in each.functions
        is_packed_line = each.is_packed and not each.more_axes
        self.require(not (has_response and each.from_real) or is_packed_line, "a real filter's line packed")
        self.require(bool(tile.sliced) == bool(each.holding_items), "a held tile's own size of work-group")
        can_defer = each.source.twiddle_order and tile.stages[0].loads and not each.is_bluestein
        self.require(not each.twiddles_after_loads or can_defer, "a first stage that loads twiddled points")
        is_alone = len(self.passes) == 1 and not each.streams
        self.require(not tile.sliced or is_alone, "a held tile to be neither fused nor streamed")
        self.require(not tile.rader or tile.size <= MOST_RADER_CELLS, "Rader's cells to fit in a ushort")

    def _check_width(self, each: TiledPass, width: int, side: SideFields, is_real_side: bool) -> None:
        self.require(width in (1, 2, 4), "a width of 1, 2 or 4")
        is_dense = is_real_side and side.stride == side.position_step == 1 and each.length % width == 0
        self.require(width == 1 or is_dense, "dense rows of packed reals for a wide access")
        self.require(width == 1 or side.slope == width // 2, "fours in Makhoul's order, and only there")

    def _check_bulk_copies(self, each: TiledPass) -> None:
        self.require(len(self.passes) == 1, "a launch of its own for a pass with bulk copies")
        is_one_piece = len(each.dims) == 1 and not each.dims[0].mirror_length
        self.require(is_one_piece, "a tile's rows in one piece for a bulk copy")
        is_converted = "source" in each.bulk_sides and each.source_type != self._real
        self.require(not is_converted, "a bulk-copied source in the working precision")
        ragged_reals = 2 * (BULK_UNIT_BYTES // self._real.itemsize - 1)
        self.require(self.group_size >= ragged_reals, "a work-item for each real at a bulk copy's ends")

    @property
    def _real(self) -> np.dtype:
        return real_type(self.dtype)

    @property
    def functions(self) -> dict[str, FunctionSource]:
        named = ("pre", self.pre), ("response", self.response), ("post", self.post)
        return {name: each for name, each in named if each}

    @property
    def code(self) -> Code:
        return Code({f"user_{name}": each.expression for name, each in self.functions.items()})

    @property
    def used_types(self) -> list[np.dtype]:
        arrays = [array.dtype for each in self.functions.values() for array in each.arrays]
        return [self.dtype, *self.code.dtypes, *arrays]

    @property
    def is_fused(self) -> bool:
        return len(self.passes) > 1

    @property
    def streams(self) -> bool:
        return any(each.streams for each in self.passes)

    @property
    def local_points(self) -> int:
        return max(each.bulk.end if each.bulk else each.tile.size for each in self.passes)

    @property
    def schedule_struct(self) -> Struct:
        return schedule_struct(len(self.passes))
