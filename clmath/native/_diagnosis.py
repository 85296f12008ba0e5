"""Turns a dynamic linker's message into a cause and a remedy."""

import os
import platform
import re
import sys
from dataclasses import dataclass

from clmath.native._find import Description
from clmath.native._opencl_loader import SYSTEM_LOADER, pyopencl_loader, system_loader

_INSTALL_LOADER = "install a current OpenCL loader, such as Debian's ocl-icd-libopencl1"
_NOT_A_LIBRARY = (
    "invalid ELF header|file too short|Is a directory|only ET_DYN|cannot dynamically load|not a mach-o"
    "|Exec format error|WinError 193"
)


@dataclass(frozen=True)
class Cause:
    reason: str
    advice: str


def is_absent(file: str, message: str) -> bool:
    """Whether the linker failed for want of the file itself."""
    if os.path.isabs(file):
        return not os.path.lexists(file)
    return _missing_file(message) == file or bool(re.search("no such file|Could not find module", message))


def diagnose(library: Description, file: str, message: str) -> Cause:
    """Why a file that is there did not load."""
    replace = f"{library.install}, or point {library.variable} at a working file"
    if os.path.islink(file) and not os.path.exists(file):
        return Cause(f"{file} is a link to {os.readlink(file)}, which does not exist", replace)
    if _is_for_another_machine(file) or re.search("wrong ELF class|incompatible architecture", message):
        return Cause(f"{file} is built for another architecture than {platform.machine()}", replace)
    if re.search(_NOT_A_LIBRARY, message):
        return Cause(f"{file} is not a shared library for this system ({message})", replace)

    missing = _missing_file(message)
    if missing and "OpenCL" in missing:
        return Cause(
            f"{file} is there, but the system's OpenCL loader, {missing}, is not",
            f"{_INSTALL_LOADER}; failing that, make a link named {missing} to {pyopencl_loader()} "
            "in a folder on LD_LIBRARY_PATH",
        )
    if missing:
        return Cause(f"{file} needs {missing}, which was not found", f"install {missing}")

    wanted = re.search(r"version \W?(OPENCL_[\d.]*\d)|undefined symbol: (cl[A-Z]\w+)", message)
    if wanted:
        named = re.match(r"(.*): version \W?OPENCL", message)
        return Cause(
            f"{file} needs {wanted[1] or wanted[2]}, which the OpenCL loader that was found first, "
            f"{named[1] if named else system_loader()}, lacks",
            f"{_INSTALL_LOADER}, and put its {SYSTEM_LOADER} ahead of that one in LD_LIBRARY_PATH",
        )
    return Cause(f"{file} did not load: {message}", replace)


def _missing_file(message: str) -> str | None:
    match = re.match(r"(.*): cannot open shared object file: No such file", message)
    return match[1] if match else None


def _is_for_another_machine(file: str) -> bool:
    """glibc reports such a file as absent."""
    ours, theirs = _elf_machine(sys.executable), _elf_machine(file) if os.path.isabs(file) else None
    return bool(ours and theirs and ours != theirs)


def _elf_machine(path: str) -> bytes | None:
    """An ELF file's word size, byte order and processor."""
    try:
        with open(path, "rb") as file:
            header = file.read(20)
    except OSError:
        return None
    return header[4:6] + header[18:20] if header.startswith(b"\x7fELF") and len(header) == 20 else None
