"""Rendered kernel text, kept on disk. Drivers cache what they compile, but rendering it again in each
process would cost more than loading their binary does."""

import contextlib
import hashlib
import os
import threading
from functools import cache
from pathlib import Path

import platformdirs

from clmath import _kernels
from clmath._kernels.call import Source

MAX_FILES = 2000


def text_of(source: Source) -> str:
    """The folder is only a cache: a file that is missing, damaged or cannot be written is done without."""
    path = platformdirs.user_cache_path("clmath") / f"{_digest(_templates_digest() + repr(source))}.cl"
    with contextlib.suppress(OSError, UnicodeError):
        header, _, text = path.read_text("utf-8").partition("\n")
        if header == _header(text):
            return text

    from clmath._kernels.render import render

    text = render(source)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        _make_room(path.parent)
        draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        draft.write_text(f"{_header(text)}\n{text}", "utf-8")
        draft.replace(path)
    return text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _header(text: str) -> str:
    return f"// {_digest(text)}"


@cache
def _templates_digest() -> str:
    """Of the templates, and of the code that they can call."""
    files = sorted(
        path for path in Path(_kernels.__file__).parent.rglob("*") if path.suffix in (".j2", ".py")
    )
    return _digest("".join(path.read_text("utf-8") for path in files))


def _make_room(folder: Path) -> None:
    files = list(folder.iterdir())
    if len(files) >= MAX_FILES:
        for path in sorted(files, key=os.path.getmtime)[: len(files) - MAX_FILES // 2]:
            path.unlink()
