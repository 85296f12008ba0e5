"""Every kernel family that an NVIDIA GPU can get compiles without one: clang checks its C, ptxas its PTX."""

import functools
import importlib.util
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from clmath._kernels.render import render
from clmath._opencl.build import SM_90A_MARK, enable_sm_90a

from fake_devices import H100, as_nvidia
from support import ROOT, require

sys.path.append(str(ROOT / "tests/kernels"))
import gemm_samples
from kernel_samples import all_samples

ON_GEFORCE = {
    name: call for name, call in gemm_samples.samples(as_nvidia((8, 6))).items() if "emulated" in name
}
SAMPLES = {
    "sm_80": all_samples(replace(H100, nvidia_capability=(8, 0))) | ON_GEFORCE,
    "sm_90a": all_samples(H100),
}
CLANG_OPTIONS = [
    *("-x", "cl", "-cl-std=CL1.2", "-target", "nvptx64-nvidia-nvcl", "-march=sm_80"),
    *("-Xclang", "-cl-ext=+cl_khr_int64_base_atomics", "-Dasm=__asm__", "-O1", "-w", "-S", "-o-", "-"),
]
# The declaration of one of OpenCL's built-in functions, which are overloaded and so have mangled names.
BUILT_IN = re.compile(rb"^(?:\.extern )?(\.func\b[^;{]*?\b_Z\w+\s*\([^)]*\))\s*;", re.MULTILINE)
LOCAL_ARRAY = re.compile(rb"(\.shared \.align \d+ \.b8 \S+)\[(\d+)\]")
LOCAL_BYTES_OF_A_GROUP = {"sm_80": 163 << 10, "sm_90a": 227 << 10}


class CompileError(Exception):
    pass


@functools.cache
def tools():
    # On Debian, PoCL brings a clang with a version in its name.
    names = [*(f"clang-{version}" for version in range(15, 30)), "clang"]
    clang = next(filter(None, map(shutil.which, names)), None)
    require(clang, "clang")
    wheels = importlib.util.find_spec("nvidia")
    folders = wheels.submodule_search_locations if wheels else []
    ptxas = next((path for folder in folders for path in Path(folder).glob("cuda_nvcc/bin/ptxas*")), None)
    require(ptxas, "ptxas, from the wheel nvidia-cuda-nvcc-cu12")
    return clang, ptxas


def run(name, command, stdin=b""):
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=300)
    if done.returncode:
        raise CompileError(f"{name}: {done.stderr.decode()[:3000]}")
    return done.stdout


def compile_for(architecture, text, folder):
    """Goes the way of NVIDIA's driver, which targets plain sm_90 until clmath edits its PTX."""
    clang, ptxas = tools()
    ptx = run("clang", [clang, *CLANG_OPTIONS], text.encode())
    # An older clang knows neither Hopper nor its version of PTX, but it passes inline PTX through unread.
    ptx = re.sub(rb"\.version \S+", b".version 8.3", ptx, count=1)
    ptx = re.sub(rb"\.target .*", f".target {architecture[:5]}, texmode_independent".encode(), ptx, count=1)
    ptx = BUILT_IN.sub(rb"\1 { ret; }", ptx)
    # ptxas refuses arrays of more than 48 KiB, which the OpenCL driver takes.
    assert sum(int(size) for _, size in LOCAL_ARRAY.findall(ptx)) <= LOCAL_BYTES_OF_A_GROUP[architecture]
    ptx = LOCAL_ARRAY.sub(rb"\1[1]", ptx)
    (folder / "kernel.ptx").write_bytes(enable_sm_90a(ptx) if SM_90A_MARK in text else ptx)
    run("ptxas", [ptxas, f"-arch={architecture}", "-o", folder / "kernel.cubin", folder / "kernel.ptx"])
    return (folder / "kernel.cubin").read_bytes()


def cases():
    """A kernel that both get is compiled for sm_80 alone, since Hopper runs all that Ampere does."""
    on_ampere = {call.source for call in SAMPLES["sm_80"].values()}
    for architecture, samples in SAMPLES.items():
        for name, call in samples.items():
            if architecture == "sm_80" or call.source not in on_ampere:
                yield pytest.param(architecture, call.source, id=f"{architecture}-{name}")


def first_text_with(architecture, words):
    return next(text for call in SAMPLES[architecture].values() if words in (text := render(call.source)))


@pytest.mark.parametrize(("architecture", "source"), list(cases()))
def test_the_kernel_compiles(architecture, source, tmp_path):
    assert f".text.{source.kernel_name}".encode() in compile_for(architecture, render(source), tmp_path)


@pytest.mark.parametrize(
    ("architecture", "right", "wrong", "message"),
    [
        ("sm_80", "get_local_id(0)", "get_local_id(zero)", "clang: .*undeclared identifier 'zero'"),
        ("sm_80", "mma.sync.aligned.m16n8k16", "mma.sync.aligned.m16n8k17", "ptxas: .*m16n8k17"),
        ("sm_90a", "//@wgmma.commit_group", "//@wgmma.commit_grope", "ptxas: .*commit_grope"),
    ],
    ids=["C", "PTX", "PTX behind the mark"],
)
def test_a_planted_error_fails(architecture, right, wrong, message, tmp_path):
    with pytest.raises(CompileError, match=message):
        compile_for(architecture, first_text_with(architecture, right).replace(right, wrong), tmp_path)


def test_an_instruction_of_sm_90a_fails_without_its_mark(tmp_path):
    text = first_text_with("sm_90a", SM_90A_MARK).replace(SM_90A_MARK, "")
    with pytest.raises(CompileError, match=r"ptxas: .*not supported on \.target 'sm_90'"):
        compile_for("sm_90a", text, tmp_path)
