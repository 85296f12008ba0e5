"""The examples run, and so do the Python blocks of each page, one after another in one interpreter."""

import re

import pytest

from support import ROOT, require, run_python

PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
SOMETHING_MISSING = re.compile(r"(?:ModuleNotFoundError|LibraryNotFoundError): (.*)")


def code_of(page):
    return "\n".join(PYTHON_BLOCK.findall(page.read_text(encoding="utf-8")))


PAGES = [page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))] if code_of(page)]


def assert_runs(script, folder):
    done = run_python(script, cwd=folder)
    missing = done.returncode and SOMETHING_MISSING.search(done.stderr)
    require(not missing, missing and missing[1])
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text(code_of(page), encoding="utf-8")
    assert_runs(script, tmp_path)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(example, tmp_path):
    assert_runs(example, tmp_path)
