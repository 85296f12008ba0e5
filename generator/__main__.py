"""Writes the function tables of clmath.native from C headers."""

import argparse
import difflib
import sys
from pathlib import Path

from generator.model import LIBRARIES, locate, read_library
from generator.parse import HEADERS, HeaderError
from generator.render import render

OUTPUT = HEADERS.parent / "clmath" / "native" / "_generated"


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m generator", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if the tables are stale")
    parser.add_argument(
        "--headers",
        type=Path,
        default=HEADERS,
        metavar="DIR",
        help="read the vendors' headers in DIR, and the project's own for those that DIR lacks",
    )
    parser.add_argument("--output", type=Path, default=OUTPUT, metavar="DIR", help="where the tables are")
    options = parser.parse_args(argv)

    folder = options.headers.resolve()
    names = [interface.header for pair in LIBRARIES.values() for interface in pair if interface]
    absent = [name for name in names if locate(name, folder).parent != folder]
    if absent == names:
        parser.error(f"{folder} has none of {', '.join(names)}")
    if absent:
        print(f"Not in {folder}, so read from {HEADERS}: {', '.join(absent)}")

    try:
        # Everything is rendered before anything is written, so a bad header leaves the old tables whole.
        modules = {
            options.output / file: text
            for name in LIBRARIES
            for file, text in render(read_library(name, folder)).items()
        }
        return _check(modules) if options.check else _write(modules)
    except (HeaderError, OSError) as error:
        print(error, file=sys.stderr)
        return 2


def _check(modules: dict[Path, str]) -> int:
    status = 0
    for path, text in modules.items():
        old = path.read_text(encoding="utf-8") if path.exists() else ""
        if old != text:
            status = 1
            print(f"{path} is stale: run python -m generator")
            if old and not path.stem.endswith("_ffi"):
                sys.stdout.writelines(
                    difflib.unified_diff(old.splitlines(True), text.splitlines(True), "table", "headers", n=0)
                )
    return status


def _write(modules: dict[Path, str]) -> int:
    for path, text in modules.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".tmp")
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(path)
    return 0


if __name__ == "__main__":
    sys.exit(main())
