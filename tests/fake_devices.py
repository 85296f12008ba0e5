"""Devices other than the one at hand, and the simulator."""

import os
import shutil
import subprocess
import sys
from dataclasses import fields, replace

import clmath
from clmath._kernels.profile import DeviceInfo, profile_for
from clmath._runtime.lifetime import state_of

from support import ROOT, queue_on_new_context, require

H100 = profile_for(
    DeviceInfo(
        is_cpu=False,
        compute_units=132,
        max_group_size=1024,
        local_bytes=48 << 10,
        vector_bytes=4,
        cache_bytes=50 << 20,
        has_double=True,
        max_allocation=20 << 30,
        scratch_limit=1 << 30,
        nvidia_capability=(9, 0),
        driver_version=580,
        runs_in_order=True,
    )
)
SERVER = profile_for(
    DeviceInfo(
        is_cpu=True,
        compute_units=16,
        max_group_size=4096,
        local_bytes=2 << 20,
        vector_bytes=64,
        cache_bytes=100 << 20,
        has_double=True,
        max_allocation=32 << 30,
        scratch_limit=1 << 30,
    )
)


def gpu(vendor, model, units, group_size=1024, local_kib=64, **answers):
    """The profile of a GPU whose driver gives these answers."""
    usual = {"vector_bytes": 4, "cache_bytes": 1 << 20, "has_double": True, "max_allocation": 4 << 30}
    info = DeviceInfo(
        is_cpu=False,
        vendor=vendor,
        model=model,
        compute_units=units,
        max_group_size=group_size,
        local_bytes=local_kib << 10,
        scratch_limit=1 << 30,
        **usual | answers,
    )
    return profile_for(info)


def as_nvidia(capability, profile=H100):
    """The device's profile if its driver gave another compute capability."""
    answers = {field.name: getattr(profile, field.name) for field in fields(DeviceInfo)}
    return profile_for(DeviceInfo(**answers | {"nvidia_capability": capability}))


UHD_620 = gpu("Intel(R) Corporation", "Intel(R) UHD Graphics 620", 24, 256, clock_mhz=1100)


def queue_like(**profile):
    """A queue on which the default device seems to have these profile."""
    queue = queue_on_new_context(clmath.default_queue().device)
    device = state_of(queue).device
    device.profile = replace(device.profile, **profile)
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
    assert (done.returncode, done.stderr) == (0, ""), done.stderr[:3000]
