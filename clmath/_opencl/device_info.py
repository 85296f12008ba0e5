"""Asks a driver about its device."""

import re
from typing import Any

import pyopencl as cl

from clmath._kernels.profile import AMPERE, DeviceInfo

_MAX_SCRATCH = 1 << 30


def info_of(device: cl.Device) -> DeviceInfo:
    return DeviceInfo(
        # A simulator claims to be of every type.
        is_cpu=bool(device.type & cl.device_type.CPU) and not device.type & cl.device_type.GPU,
        compute_units=device.max_compute_units,
        max_group_size=min(device.max_work_group_size, device.max_work_item_sizes[0]),
        local_bytes=device.local_mem_size,
        vector_bytes=4 * device.native_vector_width_float,
        cache_bytes=device.global_mem_cache_size,
        has_double="cl_khr_fp64" in device.extensions,
        max_allocation=device.max_mem_alloc_size,
        scratch_limit=_scratch_limit(device),
        vendor=device.vendor,
        vendor_id=device.vendor_id,
        model=device.name.strip(),
        is_mesa=device.platform.name in ("rusticl", "Clover"),
        clock_mhz=device.max_clock_frequency,
        amd_wavefront_width=_answer(device, "wavefront_width_amd", "cl_amd_device_attribute_query"),
        nvidia_capability=_nvidia_capability(device),
        driver_version=int(number[0]) if (number := re.search(r"\d+", device.driver_version)) else 0,
    )


def _scratch_limit(device: cl.Device) -> int:
    """Emulated products take several times their operands' memory, and lose speed if they are cut small."""
    share = min(device.global_mem_size // 8, device.max_mem_alloc_size)
    return share if (_nvidia_capability(device) or (0, 0)) >= AMPERE else min(share, _MAX_SCRATCH)


def shares_host_memory(device: cl.Device) -> bool:
    """Whether a GPU is an integrated one. OpenCL 2.0 deprecated the query, so a driver may refuse it."""
    return bool(_answer(device, "host_unified_memory"))


def _nvidia_capability(device: cl.Device) -> tuple[int, int] | None:
    """Only from NVIDIA's own driver, since no other takes the kernels that it leads to."""
    if "NVIDIA" not in device.platform.name:
        return None
    major, minor = (
        _answer(device, f"compute_capability_{part}_nv", "cl_nv_device_attribute_query")
        for part in ("major", "minor")
    )
    return None if major is None or minor is None else (major, minor)


def _answer(device: cl.Device, query: str, extension: str = "") -> Any:
    """None if the driver lacks the extension or refuses the query, or if pyopencl was built without it."""
    try:
        return getattr(device, query) if extension in device.extensions else None
    except (cl.Error, AttributeError):
        return None
