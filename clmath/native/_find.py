"""Where to look for each library, in order."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Description:
    title: str
    variable: str
    install: str
    files: dict[str, tuple[str, ...]]  # by system; modern before legacy, versioned before not


LIBRARIES = {
    "clblas": Description(
        "clBLAS",
        "CLMATH_CLBLAS",
        "build clBLAS from its source, since Debian does not package it",
        {
            "linux": ("libclBLAS.so.2", "libclBLAS.so", "libclAmdBlas.so.1", "libclAmdBlas.so"),
            "darwin": ("libclBLAS.2.dylib", "libclBLAS.dylib"),
            "win32": ("clBLAS.dll", "clAmdBlas.dll"),
        },
    ),
    "clfft": Description(
        "clFFT",
        "CLMATH_CLFFT",
        "install Debian's libclfft2 or conda-forge's clfft",
        {
            "linux": ("libclFFT.so.2", "libclFFT.so", "libclAmdFft.Runtime.so.1", "libclAmdFft.Runtime.so"),
            "darwin": ("libclFFT.2.dylib", "libclFFT.dylib"),
            "win32": ("clFFT.dll", "clAmdFft.Runtime.dll"),
        },
    ),
    "clblast": Description(
        "CLBlast",
        "CLMATH_CLBLAST",
        "install Debian's libclblast1 or conda-forge's clblast",
        {
            "linux": ("libclblast.so.1", "libclblast.so"),
            "darwin": ("libclblast.1.dylib", "libclblast.dylib"),
            "win32": ("clblast.dll", "libclblast.dll"),
        },
    ),
}

SYSTEM_SEARCH = "the system's search"
_PATH_VARIABLES = {"linux": "LD_LIBRARY_PATH", "darwin": "DYLD_LIBRARY_PATH", "win32": "PATH"}


@dataclass(frozen=True)
class Candidate:
    file: str  # an absolute path, or a bare name for the system's search
    source: str


def candidates(name: str, system: str = sys.platform) -> Iterator[Candidate]:
    library, system = LIBRARIES[name], _kind_of(system)
    setting = os.environ.get(library.variable)
    if setting == "":
        return
    if setting and os.path.dirname(setting):
        yield Candidate(os.path.abspath(os.path.expanduser(setting)), library.variable)
        return
    folders = _folders(system)
    for file in [setting] if setting else library.files[system]:
        for folder, source in folders.items():
            yield Candidate(os.path.join(folder, file), source)


def shadow_of(file: str) -> str | None:
    """A file of this bare name that the system's search might reach through the working directory.

    macOS always looks there, and Linux does if LD_LIBRARY_PATH has an empty or relative entry.
    """
    relative = [folder for folder in _search_path(_kind_of(sys.platform)) if not os.path.isabs(folder)]
    paths = (os.path.join(folder, file) for folder in ["", *relative])
    return next((os.path.abspath(path) for path in paths if os.path.exists(path)), None)


def _kind_of(system: str) -> str:
    return system if system in _PATH_VARIABLES else "linux"


def _search_path(system: str) -> list[str]:
    return os.environ.get(_PATH_VARIABLES[system], "").split(os.pathsep)


def _folders(system: str) -> dict[str, str]:
    """Each folder, with the reason for looking there. The empty one stands for the system's search."""
    own = [os.path.join("Library", "bin"), ""] if system == "win32" else ["lib", "lib64"]
    multiarch = sysconfig.get_config_var("MULTIARCH") or ""
    standard = {
        "linux": ["/usr/local/lib", "/usr/local/lib64", f"/usr/lib/{multiarch}", "/usr/lib64"],
        "darwin": ["/opt/homebrew/lib", "/usr/local/lib"],
        "win32": [],
    }
    steps = {
        "the Python environment": [os.path.join(sys.prefix, folder) for folder in own],
        _PATH_VARIABLES[system]: filter(os.path.isabs, _search_path(system)),
        SYSTEM_SEARCH: [""],
        "a standard folder": standard[system],
    }
    folders: dict[str, str] = {}
    for source, paths in steps.items():
        for path in paths:
            folders.setdefault(path, source)
    return folders
