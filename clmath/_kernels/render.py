"""Sources become OpenCL C text. Import this on the first build only: Jinja2 is slow to import."""

from pathlib import Path

import jinja2
import numpy as np

from clmath._kernels.call import Source
from clmath._problem.operand import real_type

_INTEGER_NAMES = {1: "char", 2: "short", 4: "int", 8: "long"}
_INEXACT_NAMES = {"e": "half", "f": "float", "d": "double", "F": "float2", "D": "double2"}


def c_type(dtype: np.dtype) -> str:
    if dtype.kind in "fc":
        return _INEXACT_NAMES[dtype.char]
    return ("" if dtype.kind == "i" else "u") + _INTEGER_NAMES[dtype.itemsize]


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(c_type=c_type, real_type=real_type)


def render(source: Source) -> str:
    return _TEMPLATES.get_template(source.template).render(dict(source.variables))
