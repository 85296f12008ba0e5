"""All that the CPU's templates see. Lengths and strides are arguments, so one program serves every shape."""

from dataclasses import dataclass

import numpy as np

from clmath._kernels import shuffles
from clmath._kernels.c_types import Struct
from clmath._kernels.fft.butterflies import Butterfly, butterflies
from clmath._kernels.fft.common import FftSource
from clmath._kernels.fft.cpu import tables
from clmath._kernels.fft.passes import Dim

MOST_STAGES = 12
LARGEST_PRIME = 101  # with a stage of its own, which takes as long as Bluestein's algorithm


@dataclass(frozen=True, kw_only=True)
class CpuSource(FftSource):
    template = "fft/cpu/kernel.cl.j2"
    kernel_name = "fft_pass"
    dim_struct = Struct("Dim", **dict.fromkeys(Dim._fields, np.int64))
    largest_prime = LARGEST_PRIME
    prime_outputs = tables.PRIME_OUTPUTS
    low_points = tables.LOW_POINTS

    source_type: np.dtype  # of one real in the source
    rank: int  # the most dimensions that a pass's lines have
    capacity: int  # of the workspace, in points of a line

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.lane_count in (2, 4, 8, 16), "vectors of 2, 4, 8 or 16 lanes")
        self.require(self.index_type == np.int64, "indices of int64")
        self.require(self.source_type.kind != "c", "the type of a real for its source")
        self.require(self.rank > 0 and self.capacity > 0, "a dimension and a workspace")

    @property
    def butterflies(self) -> tuple[Butterfly, ...]:
        """With one across the lanes."""
        return butterflies((*self.radices, self.lane_count))

    @property
    def transposition(self) -> list[shuffles.Exchange]:
        return [*shuffles.transposition(self.lane_count, self.dtype.itemsize // 2)]

    @property
    def interleaving(self) -> shuffles.Interleaving:
        return shuffles.interleaving(self.lane_count, self.dtype.itemsize // 2)

    @property
    def pass_struct(self) -> Struct:
        """Most fields are those of `Pass`."""
        return Struct(
            "Pass",
            source=self.side_struct,
            target=self.side_struct,
            length=np.int64,
            points=np.int64,
            padded_length=np.int64,
            from_real=np.int64,
            to_real=np.int64,
            is_filtered=np.int64,
            filter_stride=np.int64,
            line_count=np.int64,
            lines_per_share=np.int64,  # the groups divide the lines among them in such shares
            mirrored_rank=np.int64,  # the dimensions from here on have no mirror length
            is_folded=np.int64,
            has_mirror_lines=np.int64,  # a line's mirrors are in other lines
            maps_whole_lines=np.int64,  # its index maps are applied in the workspace
            twiddle_indices=np.int64,  # how many there are
            # These six are those of `Strips`.
            pitch=np.int64,
            spare_start=np.int64,
            tiles_together=np.int64,
            most_tiles=np.int64,
            alike_lines=np.int64,
            tile_step=self.dim_struct,
            source_prefetch_distance=np.int32,  # for rows, in reals. With 0 they are not prefetched
            target_prefetch_distance=np.int32,
            outer_stages=np.int32,  # those whose blocks are too large for the first-level cache
            radices=(np.int32, MOST_STAGES + 1),  # and then ones
            rests=(np.int32, MOST_STAGES + 1),  # the product of the later radices
            dims=(self.dim_struct, self.rank),
        )
