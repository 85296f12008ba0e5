"""A device's profile: what its driver reports, what its vendor's manuals add, and what work costs on it."""

from dataclasses import dataclass, replace

import numpy as np

from clmath._kernels.profile.fft_costs import FftCosts
from clmath._kernels.profile.gemm_costs import GemmCosts

AMPERE, HOPPER = (8, 0), (9, 0)  # their compute capabilities
# A GPU that drives a display is reset when one launch holds it for long: Windows waits 2 seconds.
MAX_LAUNCH_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """What the driver reports."""

    is_cpu: bool
    compute_units: int  # In a profile these are whole cores, whatever the driver counts.
    max_group_size: int
    local_bytes: int
    vector_bytes: int  # of a CPU's vector register
    cache_bytes: int  # of the last-level cache
    has_double: bool
    max_allocation: int
    scratch_limit: int  # planners split a job so as to stay under it, where the job can be split
    vendor: str = ""
    vendor_id: int = 0
    model: str = ""  # the device's name
    is_mesa: bool = False  # whether the driver is Mesa's, and not the vendor's own
    clock_mhz: int = 0  # the highest. Some drivers answer 0 or 1
    amd_wavefront_width: int | None = None
    nvidia_capability: tuple[int, int] | None = None
    driver_version: int = 0  # its first number
    runs_in_order: bool = False  # the queue starts a launch only when the one before has ended


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """What OpenCL cannot be asked about a family of chips.

    A compute unit is a core with a local memory of its own: NVIDIA's multiprocessor, GCN's compute unit,
    RDNA's work-group processor, and Intel's subslice or Xe-core.
    """

    architecture: str  # its name
    simd_width: int  # work-items that run in lockstep: a warp, a wavefront or a sub-group
    resident_items: int  # work-items that one compute unit holds at once
    register_file_bytes: int  # of one compute unit
    item_register_bytes: int  # the most that one work-item can have
    unit_local_bytes: int  # the local memory that the work-groups on one compute unit share
    bank_row_bytes: int  # what all banks of local memory serve together, in one clock
    sector_bytes: int  # the least that an access to global memory moves
    cache_line_bytes: int
    # An array that is declared in a kernel may take this much, whatever the driver reports. 0 if unknown.
    declarable_local_bytes: int
    # The peak rates of one compute unit, in the slowest chips of the family.
    float_lanes: int  # multiply-adds in a clock
    double_lanes: int
    memory_bytes_per_clock: float  # its share of the bandwidth
    usual_clock_mhz: int
    gemm: GemmCosts
    fft: FftCosts


@dataclass(frozen=True, kw_only=True)
class DeviceProfile(DeviceInfo, Architecture):
    """All that a planner may know of a device. Planners and tests take it as an argument."""

    # Careful estimates of what a kernel sustains on the whole device. A CPU's are infinite.
    float_flops_per_second: float
    double_flops_per_second: float
    bytes_per_second: float

    @property
    def max_launch_bytes(self) -> float:
        """The most that one launch may read from and write to global memory."""
        return MAX_LAUNCH_SECONDS * self.bytes_per_second

    @property
    def roomy(self) -> "DeviceProfile":
        """With all the local memory that a kernel may declare."""
        return replace(self, local_bytes=max(self.local_bytes, self.declarable_local_bytes))

    def max_launch_flops(self, dtype: np.dtype) -> float:
        """The most real operations that one launch may do on this type. A multiply-add is two."""
        is_double = dtype.char in "dD"
        return MAX_LAUNCH_SECONDS * (
            self.double_flops_per_second if is_double else self.float_flops_per_second
        )


def why_not_cpu(profile: DeviceProfile) -> str | None:
    return None if profile.is_cpu else "the device is no CPU"


def why_not_hopper(profile: DeviceProfile) -> str | None:
    return None if profile.nvidia_capability == HOPPER else "the device is no NVIDIA GPU of the Hopper family"
