"""From a driver's answers to a profile, and to the default device."""

from math import inf
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

from clmath._kernels.profile import profile_for
from clmath._kernels.profile.vendors import ARCHITECTURES, with_architecture
from clmath._opencl import default_device
from clmath._opencl.device_info import info_of

from fake_devices import H100, SERVER, UHD_620, as_nvidia, gpu

AMD, INTEL = "Advanced Micro Devices, Inc.", "Intel(R) Corporation"
GPU, CPU, ACCELERATOR = cl.device_type.GPU, cl.device_type.CPU, cl.device_type.ACCELERATOR
REFUSED = object()


class FakeDevice(SimpleNamespace):
    def __getattribute__(self, query):
        if (answer := super().__getattribute__(query)) is REFUSED:
            raise cl.LogicError("clGetDeviceInfo failed: INVALID_VALUE")
        return answer


def device(name="A GPU", platform="A platform", **answers):
    usual = {
        "type": GPU,
        "vendor": "Someone",
        "vendor_id": 0,
        "driver_version": "580.95.05",
        "extensions": "",
        "max_compute_units": 20,
        "max_work_group_size": 256,
        "max_work_item_sizes": [256] * 3,
        "local_mem_size": 64 << 10,
        "native_vector_width_float": 1,
        "global_mem_cache_size": 0,
        "global_mem_size": 8 << 30,
        "max_mem_alloc_size": 2 << 30,
        "max_clock_frequency": 1500,
        "host_unified_memory": False,
    }
    return FakeDevice(name=name, platform=SimpleNamespace(name=platform), **usual | answers)


@pytest.mark.parametrize(
    ("profile", "architecture", "cores"),
    [
        (H100, "nvidia-9.0", 132),
        (SERVER, "cpu", 16),
        (gpu("NVIDIA", "TU106", 30, is_mesa=True), "nvidia-older", 30),
        (gpu(AMD, "gfx90a:sramecc+:xnack-", 104, amd_wavefront_width=64), "amd-gcn", 104),
        (gpu(AMD, "Ellesmere", 36, amd_wavefront_width=64), "amd-gcn", 36),
        (gpu(AMD, "gfx1030", 30), "amd-rdna", 30),
        (gpu(AMD, "A later chip", 48, amd_wavefront_width=32), "amd-rdna", 48),
        (gpu("AMD", "AMD Radeon RX 6800 (radeonsi, navi21, ACO)", 60, is_mesa=True), "amd-rdna", 30),
        (gpu("AMD", "AMD Radeon RX 580 (radeonsi, polaris10, ACO)", 36, is_mesa=True), "amd-gcn", 36),
        (UHD_620, "intel-gen9", 3),
        (gpu(INTEL, "Intel(R) Iris(R) Xe Graphics", 96, 512), "intel-xe", 6),
        (gpu(INTEL, "Intel(R) Arc(TM) A770 Graphics", 512), "intel-xe", 32),
        (gpu(INTEL, "Intel(R) Arc(TM) B580 Graphics", 160, local_kib=128), "intel-xe2", 20),
        (gpu("Intel", "Mesa Intel(R) UHD Graphics 620 (KBL GT2)", 3, is_mesa=True), "intel-gen9", 3),
        (gpu("Intel", "Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", 32, is_mesa=True), "intel-xe", 32),
        (gpu("Apple", "Apple M2", 10, 256, 32, vendor_id=0x1027F00), "apple", 10),
        (gpu("Apple", "Apple M1 (G13G B1)", 0, is_mesa=True), "apple", 1),
        (gpu("QUALCOMM", "QUALCOMM Adreno(TM) 740", 6), "adreno", 6),
        (gpu("ARM", "Mali-G610 r0p0", 4), "mali", 4),
        (gpu("", "", 8, vendor_id=0x13B5), "mali", 8),
        (gpu("Imagination Technologies", "PowerVR B-Series", 1), "unknown", 1),
    ],
    ids=lambda value: getattr(value, "model", None),
)
def test_the_architecture_and_its_cores(profile, architecture, cores):
    assert (profile.architecture, profile.compute_units) == (architecture, cores)


@pytest.mark.parametrize(
    ("capability", "limit_kib"),
    [((7, 5), 0), ((8, 0), 163), ((8, 6), 99), ((8, 9), 99), ((9, 0), 227), ((10, 0), 227), ((12, 0), 99)],
)
def test_nvidia_chips_get_nearly_all_the_local_memory_that_a_group_may_have(capability, limit_kib):
    assert limit_kib - 4 < as_nvidia(capability).declarable_local_bytes >> 10 <= limit_kib


@pytest.mark.parametrize(
    ("profile", "float_peak", "double_peak", "bandwidth"),
    [
        (UHD_620, 0.42e12, 0.1e12, 19e9),
        (gpu("NVIDIA", "RTX 4060", 24, nvidia_capability=(8, 9)), 15e12, 0.24e12, 272e9),
        (gpu(AMD, "gfx1030", 30), 16e12, 1e12, 512e9),
        (H100, 67e12, 34e12, 3350e9),
    ],
)
def test_a_launch_takes_half_a_second_well_below_the_peak(profile, float_peak, double_peak, bandwidth):
    bounds = [profile.max_launch_flops(np.dtype(x)) for x in "efFdD"] + [profile.max_launch_bytes]
    for bound, peak in zip(bounds, [float_peak] * 3 + [double_peak] * 2 + [bandwidth], strict=True):
        assert peak / 20 < bound / 0.5 < peak / 2


def test_a_cpu_has_no_bound_on_a_launch():
    assert SERVER.max_launch_bytes == SERVER.max_launch_flops(np.dtype("d")) == inf


def test_a_slow_clock_lowers_the_bounds_unless_it_is_absurd():
    usual, slow, absurd = (gpu("QUALCOMM", "", 2, clock_mhz=mhz).max_launch_bytes for mhz in (900, 300, 1))
    assert slow < usual == absurd


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_device_with_another_architecture_keeps_its_own_limits(name):
    profile = with_architecture(H100, name)
    assert (profile.gemm, profile.fft) == (ARCHITECTURES[name].gemm, ARCHITECTURES[name].fft)
    for limit in "compute_units", "local_bytes", "declarable_local_bytes", "max_launch_bytes":
        assert getattr(profile, limit) == getattr(H100, limit)


@pytest.mark.parametrize(("width", "architecture"), [(32, "amd-rdna"), (64, "amd-gcn"), (REFUSED, "amd-gcn")])
def test_amds_driver_is_asked_for_its_wavefront(width, architecture):
    amd = device(vendor_id=0x1002, extensions="cl_amd_device_attribute_query", wavefront_width_amd=width)
    assert profile_for(info_of(amd)).architecture == architecture


@pytest.mark.parametrize(
    ("platform", "minor", "architecture"),
    [("NVIDIA CUDA", 9, "nvidia-8.6"), ("NVIDIA CUDA", REFUSED, "nvidia-older"), ("PoCL", 9, "nvidia-older")],
)
def test_only_nvidias_driver_is_asked_for_a_capability(platform, minor, architecture):
    capability = {"compute_capability_major_nv": 8, "compute_capability_minor_nv": minor}
    nvidia = device(
        "RTX", platform, vendor_id=0x10DE, extensions="cl_nv_device_attribute_query", **capability
    )
    assert profile_for(info_of(nvidia)).architecture == architecture
    assert info_of(nvidia).driver_version == 580


def test_mesa_is_known_by_its_platform():
    assert profile_for(info_of(device("navi23", "rusticl", vendor="AMD"))).compute_units == 10


def test_the_default_device_is_a_discrete_gpu_then_an_integrated_one_then_a_cpu(monkeypatch):
    devices = [
        device("accelerator", type=ACCELERATOR),
        device("CPU", type=CPU, host_unified_memory=True),
        device("integrated", host_unified_memory=True),
        device("discrete"),
        device("second discrete", host_unified_memory=REFUSED),
    ]
    monkeypatch.delenv("PYOPENCL_CTX", raising=False)
    monkeypatch.setattr(default_device, "all_devices", lambda: devices)
    for name in "discrete", "second discrete", "integrated", "CPU", "accelerator":
        assert default_device.default_device().name == name
        devices = [each for each in devices if each.name != name]
