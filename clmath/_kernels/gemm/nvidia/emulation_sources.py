"""The records of the kernels that multiply an emulated product's packed factors."""

from dataclasses import dataclass

from clmath._kernels.gemm.emulation.sources import LINE_BYTES, EmulationSource
from clmath._kernels.gemm.nvidia.hopper_sources import MatrixLayout, Swizzle
from clmath._kernels.gemm.nvidia.sources import WARP_SIZE


@dataclass(frozen=True, kw_only=True)
class WgmmaEmulationSource(EmulationSource):
    template = "gemm/nvidia/wgmma_emulation.cl.j2"
    kernel_name = "multiply_packed"
    warp_size = WARP_SIZE
    warps = 8  # that hold accumulators
    group_size = (warps + 4) * WARP_SIZE  # registers move only between whole warpgroups
    stages = 4
    layout = MatrixLayout(128, 8 * LINE_BYTES, Swizzle.NONE, line_bytes=LINE_BYTES, k_bytes=0)
    runs = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        tile = (256, 128) if self.in_halves else (128, 256)
        self.require((self.block_m, self.block_n) == tile, f"a tile of {tile}")

    @property
    def epilogue_run(self) -> int:
        return 16


@dataclass(frozen=True, kw_only=True)
class MmaEmulationSource(EmulationSource):
    template = "gemm/nvidia/mma_emulation.cl.j2"
    kernel_name = "multiply_packed"
    warp_side = 64  # of a warp's share of the tile
    group_size = 8 * WARP_SIZE
    stages = 4
    local_bytes = stages * (128 + 256) * LINE_BYTES // 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(not self.in_halves, "residues")
        self.require((self.block_m, self.block_n) == (128, 256), "a share of the tile for each warp")
