"""Which architecture a device is taken to have, and the profile that follows."""

import re
from dataclasses import replace
from math import inf

from clmath._kernels.profile.architectures import ARCHITECTURES
from clmath._kernels.profile.record import AMPERE, HOPPER, Architecture, DeviceInfo, DeviceProfile

__all__ = ["ARCHITECTURES", "profile_for", "with_architecture"]

# Each vendor's PCI number, and how drivers that give another number spell its name.
_VENDORS = {
    "NVIDIA": (0x10DE, r"nvidia|nouveau"),
    "AMD": (0x1002, r"amd|advanced micro"),
    "Intel": (0x8086, r"intel"),
    "Apple": (0x106B, r"apple"),
    "Qualcomm": (0x5143, r"qualcomm"),
    "Arm": (0x13B5, r"arm\b"),
}
_SOLE_ARCHITECTURES = {"NVIDIA": "nvidia-older", "Apple": "apple", "Qualcomm": "adreno", "Arm": "mali"}
# Mesa answers none of AMD's queries, but puts the chip's name in the device's.
_RDNA_CHIPS = r"gfx1\d{3}|navi\d|vangogh|rembrandt|raphael|mendocino|phoenix"
# Intel's own drivers count execution units, of which a core has this many.
_EXECUTION_UNITS = {"intel-gen9": 8, "intel-xe": 16, "intel-xe2": 8}

_SUSTAINED_SHARE = 1 / 3  # of a peak rate, which an untuned kernel is trusted to reach
_LEAST_CREDIBLE_MHZ = 200


def profile_for(info: DeviceInfo) -> DeviceProfile:
    chip = ARCHITECTURES[_architecture_name(info)]
    if info.is_mesa and chip.architecture == "amd-rdna":  # It keeps a work-group within one half of a core.
        chip = replace(chip, register_file_bytes=chip.register_file_bytes // 2)
    cores = _cores(info, chip)
    mhz = chip.usual_clock_mhz
    if info.clock_mhz >= _LEAST_CREDIBLE_MHZ:
        mhz = min(mhz, info.clock_mhz)
    clocks_per_second = inf if info.is_cpu else _SUSTAINED_SHARE * cores * mhz * 1e6
    return DeviceProfile(
        **vars(replace(info, compute_units=cores)),
        **vars(chip),
        float_flops_per_second=2 * chip.float_lanes * clocks_per_second,
        double_flops_per_second=2 * chip.double_lanes * clocks_per_second,
        bytes_per_second=chip.memory_bytes_per_clock * clocks_per_second,
    )


def with_architecture(profile: DeviceProfile, name: str) -> DeviceProfile:
    """The same device, planned for with another architecture's numbers and costs.

    It keeps its own limits: all that the driver reports, its declarable local memory, and a launch's bounds.
    """
    chip = replace(ARCHITECTURES[name], declarable_local_bytes=profile.declarable_local_bytes)
    return replace(profile, **vars(chip))


def _vendor_of(info: DeviceInfo) -> str | None:
    by_number = (vendor for vendor, (number, _) in _VENDORS.items() if number == info.vendor_id)
    by_name = (vendor for vendor, (_, name) in _VENDORS.items() if re.match(name, info.vendor.lower()))
    return next(by_number, None) or next(by_name, None)


def _architecture_name(info: DeviceInfo) -> str:
    if info.is_cpu:
        return "cpu"
    if info.nvidia_capability:
        return _nvidia_name(info.nvidia_capability)
    vendor = _vendor_of(info)
    if vendor == "AMD":
        is_rdna = info.amd_wavefront_width == 32 or re.search(_RDNA_CHIPS, info.model.lower())
        return "amd-rdna" if is_rdna else "amd-gcn"
    if vendor == "Intel":
        return _intel_name(info)
    return _SOLE_ARCHITECTURES.get(vendor or "", "unknown")


def _nvidia_name(capability: tuple[int, int]) -> str:
    if capability < AMPERE:
        return "nvidia-older"
    if capability[0] == 8:
        return "nvidia-8.0" if capability == AMPERE else "nvidia-8.6"
    if capability == HOPPER:
        return "nvidia-9.0"
    # A chip that is newer than this table is taken for the one with the least local memory.
    return "nvidia-10" if capability[0] == 10 else "nvidia-12"


def _intel_name(info: DeviceInfo) -> str:
    """pyopencl cannot ask for Intel's attributes, but each generation has raised one of OpenCL's limits."""
    if info.local_bytes >= 128 << 10:
        return "intel-xe2"
    # Mesa allows large work-groups on every generation.
    is_xe = re.search(r"\b(Xe|Arc)\b", info.model) if info.is_mesa else info.max_group_size > 256
    return "intel-xe" if is_xe else "intel-gen9"


def _cores(info: DeviceInfo, chip: Architecture) -> int:
    if info.is_mesa:  # It counts Intel's cores, but both halves of RDNA's.
        units_in_a_core = 2 if chip.architecture == "amd-rdna" else 1
    else:
        units_in_a_core = _EXECUTION_UNITS.get(chip.architecture, 1)
    return max(1, round(info.compute_units / units_in_a_core))
