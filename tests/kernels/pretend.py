"""Devices other than the one at hand, and the simulator."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pyopencl as cl

import clmath
from clmath._kernels.call import Traits
from clmath._lifetime import state_of

from support import ROOT, require

H100 = Traits(False, 132, 1024, 48 << 10, 4, 50 << 20, True, 20 << 30, 1 << 30, (9, 0), runs_in_order=True)
SERVER = Traits(True, 16, 4096, 2 << 20, 64, 100 << 20, True, 32 << 30, 1 << 30)


def queue_like(**traits):
    """A queue on which the default device seems to have these traits."""
    queue = cl.CommandQueue(cl.Context([clmath.default_queue().device]))
    device = state_of(queue).device
    device.traits = replace(device.traits, **traits)
    return queue


def run_on_oclgrind(script, *arguments, options=("--data-races", "--uniform-writes")):
    """Oclgrind reports each fault on stderr."""
    require(shutil.which("oclgrind"), "Oclgrind")
    variables = {name: value for name, value in os.environ.items() if name != "PYOPENCL_CTX"}
    path = os.pathsep.join(str(folder) for folder in (ROOT, ROOT / "tests", ROOT / "tests/kernels"))
    guard = "import clmath; assert 'Oclgrind' in clmath.default_queue().device.name\n"
    done = subprocess.run(
        ["oclgrind", *options, sys.executable, "-c", guard + script, *arguments],
        env={**variables, "PYTHONPATH": path, "PYOPENCL_NO_CACHE": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert (done.returncode, done.stderr) == (0, "")
