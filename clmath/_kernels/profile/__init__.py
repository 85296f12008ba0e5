"""Every number that planners know about a device."""

from clmath._kernels.profile.record import (
    AMPERE,
    HOPPER,
    DeviceInfo,
    DeviceProfile,
    why_not_cpu,
    why_not_hopper,
)
from clmath._kernels.profile.vendors import profile_for

__all__ = ["AMPERE", "HOPPER", "DeviceInfo", "DeviceProfile", "profile_for", "why_not_cpu", "why_not_hopper"]
