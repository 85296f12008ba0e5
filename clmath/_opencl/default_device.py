"""The device that numpy arrays go to."""

import os
import sys

import pyopencl as cl

from clmath._opencl.cache_folders import why_pocl_cannot_start
from clmath._opencl.device_info import shares_host_memory
from clmath._opencl.pocl_threads import pinning_pocl_threads
from clmath.errors import NoDeviceError

_CPU_DRIVERS = {
    "linux": "clmath's `cpu` extra (pip install pocl-binary-distribution==3.0) on x86-64, "
    "or Debian's pocl-opencl-icd",
    "win32": "Intel's CPU Runtime for OpenCL Applications, which also runs on AMD's processors",
}
INSTALL_ADVICE = "install your GPU's OpenCL driver, or a CPU driver: " + _CPU_DRIVERS.get(
    sys.platform, "conda-forge's pocl"
)


@pinning_pocl_threads()  # Some loaders start each driver here, to count its devices.
def all_platforms() -> list[cl.Platform]:
    try:
        return cl.get_platforms()
    except cl.Error:  # this is how the loader says that there is none
        return []


@pinning_pocl_threads()
def devices_of(platform: cl.Platform) -> list[cl.Device]:
    try:
        return platform.get_devices()
    except cl.Error:  # a driver whose hardware is missing must not hide the others
        return []


def all_devices() -> list[cl.Device]:
    return [device for platform in all_platforms() for device in devices_of(platform)]


def _rank(device: cl.Device) -> int:
    if device.type & cl.device_type.GPU:
        return 1 if shares_host_memory(device) else 0
    return 2 if device.type & cl.device_type.CPU else 3


def default_device() -> cl.Device:
    """The one that PYOPENCL_CTX names, else a discrete GPU, else an integrated one, else a CPU, else any."""
    devices = all_devices()
    if not devices:
        has_pocl = any(platform.name == "Portable Computing Language" for platform in all_platforms())
        raise NoDeviceError(
            f"there is no OpenCL device; {(has_pocl and why_pocl_cannot_start()) or INSTALL_ADVICE}"
        )
    choice = os.environ.get("PYOPENCL_CTX")
    if not choice:
        return min(devices, key=_rank)
    try:
        return cl.choose_devices(interactive=False, answers=choice.split(":"))[0]
    except (cl.Error, IndexError) as error:
        names = ", ".join(f"{device.platform.name}:{device.name.strip()}" for device in devices)
        raise NoDeviceError(
            f"PYOPENCL_CTX is {choice!r}, which names none of these devices: {names}"
        ) from error
