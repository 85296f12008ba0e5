"""Renders a library as two Python modules: a readable table, and its declarations compiled for cffi."""

import tempfile
from pathlib import Path

import cffi
import jinja2

from generator.model import Library

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(library: Library) -> dict[str, str]:
    """The text of each module, by file name."""
    banner = _TEMPLATES.get_template("banner.py.j2").render()
    return {
        f"{library.name}.py": banner + _TEMPLATES.get_template("table.py.j2").render(library=library),
        f"{library.name}_ffi.py": banner + _cffi_module(library),
    }


def _cffi_module(library: Library) -> str:
    # cffi loads this form in under a millisecond; parsing the declarations takes up to 300.
    ffi = cffi.FFI()
    ffi.cdef(_TEMPLATES.get_template("declarations.h.j2").render(library=library))
    ffi.set_source(f"{library.name}_ffi", None)
    with tempfile.TemporaryDirectory() as folder:
        return Path(ffi.compile(folder)).read_text(encoding="utf-8")
