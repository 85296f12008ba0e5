"""Opens the first candidate that works, and keeps every attempt."""

import os
import sys
from collections.abc import Callable
from ctypes import CDLL
from dataclasses import dataclass, field

from clmath.errors import LibraryNotFoundError
from clmath.native._blas import ClBlas, ClBlast
from clmath.native._diagnosis import Cause, diagnose, is_absent
from clmath.native._fft import ClFft
from clmath.native._find import LIBRARIES, Candidate, candidates, shadow_of
from clmath.native._library import Library
from clmath.native._opencl_loader import prefer_pyopencl_loader
from clmath.native._system import already_open, c_locale

_CLASSES: dict[str, type[Library]] = {"clblas": ClBlas, "clfft": ClFft, "clblast": ClBlast}


@dataclass(frozen=True)
class Attempt:
    file: str
    source: str
    outcome: str  # "loaded", "absent" or "failed"
    message: str | None = None  # the dynamic linker's own words
    cause: Cause | None = None


@dataclass
class Search:
    name: str
    setting: str | None  # of the library's environment variable
    attempts: list[Attempt] = field(default_factory=list)
    library: Library | None = None

    @property
    def cause(self) -> Cause:
        """Why no library was loaded."""
        wanted = LIBRARIES[self.name]
        for attempt in self.attempts:
            if attempt.cause:
                return attempt.cause
        if self.setting == "":
            return Cause(f"it is turned off, since {wanted.variable} is empty", f"unset {wanted.variable}")
        if self.setting:
            return Cause(
                f"{wanted.variable} names {self.setting}, and no such file was found",
                f"set {wanted.variable} to the library's full path, or unset it",
            )
        files = ", ".join(dict.fromkeys(os.path.basename(attempt.file) for attempt in self.attempts))
        return Cause(
            f"it is not installed: none of {files} was found",
            f"{wanted.install}, or set {wanted.variable} to the library's full path",
        )

    def result(self) -> Library:
        if self.library is None:
            title, cause = LIBRARIES[self.name].title, self.cause
            raise LibraryNotFoundError(f"{title} is not available: {cause.reason}; {cause.advice}")
        return self.library


def search(
    name: str,
    opened: dict[tuple[str, int], Library],
    announce: Callable[[Search, Candidate], None] | None = None,
) -> Search:
    """`opened` has the libraries loaded so far, and gets this one. `announce` hears of each file first."""
    result = Search(name, os.environ.get(LIBRARIES[name].variable))
    for candidate in candidates(name):
        if announce:
            announce(result, candidate)
        with c_locale():  # or the linker's messages may be translated
            attempt, result.library = _attempt(name, candidate, opened)
        result.attempts.append(attempt)
        if result.library:
            break
    return result


def _attempt(
    name: str, candidate: Candidate, opened: dict[tuple[str, int], Library]
) -> tuple[Attempt, Library | None]:
    file, source, wanted = candidate.file, candidate.source, LIBRARIES[name]
    if os.path.isabs(file):
        if not os.path.lexists(file):
            return Attempt(file, source, "absent"), None
    elif shadow := shadow_of(file):
        cause = Cause(
            f"{shadow} was passed over, since nothing is loaded from the working directory",
            f"if you trust that file, set {wanted.variable} to its full path",
        )
        return Attempt(file, source, "failed", cause=cause), None

    earlier = already_open(file)
    if name == "clblas" and sys.platform == "linux" and not earlier and _linker_finds(file):
        prefer_pyopencl_loader()
    try:
        dll = CDLL(file)
    except OSError as error:
        if is_absent(file, str(error)):
            return Attempt(file, source, "absent", str(error)), None
        return Attempt(file, source, "failed", str(error), diagnose(wanted, file, str(error))), None

    library = opened.get((name, dll._handle)) or _CLASSES[name](dll, is_shared=earlier is not None)
    if not library.names:
        cause = Cause(
            f"{file} is a library, but has none of {wanted.title}'s functions",
            f"point {wanted.variable} at {wanted.title} itself",
        )
        return Attempt(file, source, "failed", cause=cause), None
    opened[name, dll._handle] = library
    return Attempt(file, source, "loaded"), library


def _linker_finds(file: str) -> bool:
    """Asks glibc to look for the file without loading it."""
    try:
        CDLL(file, os.RTLD_NOLOAD)
    except OSError as error:
        return not is_absent(file, str(error))
    return True
