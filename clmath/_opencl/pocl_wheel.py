"""Repairs the CPU driver of the `cpu` extra: the wheel of PoCL 3.0.

The driver picks its library of built-in functions by the processor's features, but compiles kernels for the
processor's name, which its LLVM 14 looks up by model number. The two disagree on processors that LLVM 14 does
not know. It calls AMD's Zen 5 "generic", and then refuses that name. It takes Zen 4 and many virtual
processors for older ones, which pass vectors to the built-in functions in narrower registers.

No variable or build option sets the name, so it is replaced in the driver's own record of the device.
"""

import ctypes
import os
import shutil
import struct
import subprocess
import tempfile
from importlib import import_module

import numpy as np
import pyopencl as cl

from clmath.errors import DriverError

_BUILD = "OpenCL 3.0 PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO, POCL_DEBUG"
_TRIPLE = "x86_64-unknown-linux-gnu"
# Where that build's device record has its pointer to the target triple. The pointer to the name follows.
_TRIPLE_OFFSET = 632
_POINTER = struct.Struct("P")

# LLVM's name, the floats in a vector register, and the features that it needs, by numpy's names. Best first.
_PROCESSORS = [
    ("skylake-avx512", 16, {"AVX512F", "AVX512CD", "AVX512VL", "AVX512BW", "AVX512DQ"}),
    ("haswell", 8, {"AVX2", "FMA3", "F16C"}),
    ("bdver1", 8, {"XOP", "FMA4"}),
    ("ivybridge", 8, {"F16C"}),
    ("sandybridge", 8, set()),
    ("penryn", 4, {"SSE41"}),
    ("core2", 4, {"SSSE3"}),
    ("x86-64", 4, set()),
]


def repair(device: cl.Device) -> None:
    """Makes the wheel's device fit to run any program's kernels, in every context. Others are left alone.

    Raises DriverError if the driver cannot link kernels, since it would end the process at the first launch.
    """
    if device.platform.version != _BUILD:
        return
    if not can_link():
        raise DriverError(
            "the CPU driver of the `cpu` extra links its kernels with gcc's files, which are missing; "
            "install gcc and the C library's development files (on Debian: apt install gcc libc6-dev), "
            "or take Intel's CPU driver, as docs/troubleshooting.md describes"
        )
    if name := _name_for(device.native_vector_width_float, _processor_features()):
        _rename(device.int_ptr, device.version, name)


def can_link() -> bool:
    """Whether this system can link a shared library, as the driver does for each kernel."""
    compiler = shutil.which("gcc") or shutil.which("clang")
    if not compiler:
        return False
    with tempfile.TemporaryDirectory() as folder:
        command = [compiler, "-shared", "-o", os.path.join(folder, "empty.so"), "-lm"]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def _processor_features() -> set[str]:
    """numpy asks the processor itself, as the driver does. Under an emulator, /proc/cpuinfo is the host's."""
    core = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    features = import_module(f"{core}._multiarray_umath").__cpu_features__
    return {name for name, is_present in features.items() if is_present}


def _name_for(vector_width: int, features: set[str]) -> str | None:
    return next(
        (name for name, width, needs in _PROCESSORS if width == vector_width and needs <= features), None
    )


def _rename(record: int, version: str, name: str) -> None:
    """Replaces the name only if the record holds the triple and the name that end the device's version."""
    _, found, old_name = version.rpartition(f"{_TRIPLE}-")
    triple_field = record + _TRIPLE_OFFSET
    name_field = triple_field + _POINTER.size
    if found and _points_to(triple_field, _TRIPLE) and _points_to(name_field, old_name):
        # The driver may free the new string. The old one stays, since another thread may be reading it.
        strdup = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(("strdup", ctypes.CDLL(None)))
        ctypes.c_void_p.from_address(name_field).value = strdup(name.encode())


def _points_to(field: int, text: str) -> bool:
    expected, pointer = text.encode() + b"\0", _read(field, _POINTER.size)
    return len(pointer) == _POINTER.size and _read(_POINTER.unpack(pointer)[0], len(expected)) == expected


def _read(address: int, size: int) -> bytes:
    """The bytes at an address, or none. They are copied through a pipe, so a bad address is no crash."""
    reader, writer = os.pipe()
    try:
        return os.read(reader, os.write(writer, (ctypes.c_char * size).from_address(address)))
    except OSError:
        return b""
    finally:
        os.close(reader)
        os.close(writer)
