"""Mesa's compilers, through Rusticl. A preloaded shim stands in for the GPU's kernel driver."""

import re
from dataclasses import dataclass
from pathlib import Path

from drivers import trees, wheels
from drivers.cache import installed
from drivers.commands import environment, run
from drivers.compile.amd import AMD_ARITHMETIC
from drivers.compile.loops import Syntax, main_loop_spills
from drivers.compile.usage import Compiler, Usage, number

# Rusticl compiles kernels of its own as it starts. This line ends their listings.
_STARTED = "the driver has started"
_BUILD = f"""
import ctypes, sys, pyopencl as cl
(device,) = cl.get_platforms()[0].get_devices()
context = cl.Context([device])
ctypes.CDLL(None).fflush(None)
print("{_STARTED}", flush=True)
(kernel,) = cl.Program(context, open(sys.argv[1]).read()).build(["-w"]).all_kernels()
print("private bytes:", kernel.get_work_group_info(cl.kernel_work_group_info.PRIVATE_MEM_SIZE, device))
"""
_PRIVATE_BYTES = r"private bytes: (\d+)"
# Rusticl uploads a kernel's constants as it builds, and waits on a fence. Apple's shim cannot make one.
_FENCES = """
#include <fcntl.h>
int drmSyncobjExportSyncFile(int device, unsigned handle, int *file) {
    *file = open("/dev/null", O_RDONLY);
    return 0;
}
int drmSyncobjImportSyncFile(int device, unsigned handle, int file) { return 0; }
"""


def _make_fence_library(folder: Path) -> None:
    (folder / "fences.c").write_text(_FENCES)
    command = trees.MESA.command("clang-19", "-shared", "-fPIC", "fences.c", "-o", "libfences.so")
    run(command, env=environment(folder), cwd=folder)


def _build(source: Path, preload: str, **variables: str) -> str:
    """What the compiler prints while it builds. The libraries in `preload` load only within the tree."""
    env = environment(
        source.parent,
        PYTHONPATH=wheels.site_packages("linux", wheels.API_TESTS_NEED, wheels.LINUX),
        PYOPENCL_NO_CACHE="1",
        OCL_ICD_VENDORS=trees.MESA.install() / "etc/OpenCL/vendors",
        MESA_SHADER_CACHE_DISABLE="true",
        **variables,
    )
    command = trees.MESA.command("env", f"LD_PRELOAD={preload}", "python3", "-c", _BUILD, source)
    return run(command, env=env, seconds=300).partition(_STARTED)[2]


@dataclass(frozen=True)
class Radeonsi(Compiler):
    chip: str

    tree = trees.MESA
    syntax = Syntax(
        label=r"^ ?(BB\d+):",
        branch=r"\bs_c?branch\w*\s+(BB\d+)",
        arithmetic=AMD_ARITHMETIC,
        spill=r"\b(scratch|buffer)_(load|store)",
    )

    def compile(self, source: Path) -> Usage:
        driver = {"RUSTICL_ENABLE": "radeonsi", "RUSTICL_FEATURES": "fp64", "AMDGPU_GPU_ID": self.chip}
        log = _build(source, "libamdgpu_noop_drm_shim.so", **driver, AMD_DEBUG="cs,asm,stats")
        return Usage(
            registers=number(r"\nVGPRS: (\d+)", log),
            scratch_bytes=number(_PRIVATE_BYTES, log),
            main_loop_spills=main_loop_spills(log.partition("*** SHADER STATS")[0], self.syntax),
            occupancy="{} waves a SIMD".format(number(r"Max Waves: (\d+)", log)),
        )


@dataclass(frozen=True)
class Asahi(Compiler):
    tree = trees.MESA
    syntax = Syntax(
        label=r"^ *([0-9a-f]+): ",
        branch=r"\bjmp_\w+ +([0-9a-f]+)",
        arithmetic=r" (ffma|fmul|fadd) ",
        spill=r" stack_(load|store) ",
    )

    def compile(self, source: Path) -> Usage:
        fences = installed("fences", _FENCES, _make_fence_library) / "libfences.so"
        preload = f"libasahi_noop_drm_shim.so:{fences}"
        log = _build(source, preload, RUSTICL_ENABLE="asahi", AGX_MESA_DEBUG="shaderdb,shaders")
        statistics = log.partition("CS shader:")[2]
        # The kernel's own listing is the first, and ends where the intermediate code of its preamble starts.
        listing = log.partition("\n   0: ")[2].partition("\nblock0")[0]
        # Branches give a distance in bytes, and each line starts with its own address.
        listing = re.sub(
            r"(?m)^( *([0-9a-f]+): .* jmp_\w+ +)(-?\d+)",
            lambda jump: f"{jump[1]}{int(jump[2], 16) + int(jump[3]):x}",
            listing,
        )
        return Usage(
            registers=-(-number(r"(\d+) gprs", statistics) // 2),  # it counts halves
            scratch_bytes=number(r"(\d+) scratch", statistics),  # the driver reports no private memory
            main_loop_spills=main_loop_spills(listing, self.syntax),
            occupancy="{} work-items a core".format(number(r"(\d+) threads", statistics)),
        )


@dataclass(frozen=True)
class Freedreno(Compiler):
    chip: str

    tree = trees.MESA
    scratch_limit = 1024  # it is handed out in steps of 512 bytes
    syntax = Syntax(
        label=r": (l\d+):",
        branch=r"#(l\d+)",
        arithmetic=r"\b(mad\.f32|mul\.f|add\.f) ",
        spill=r"\b(ldp|stp)\.",
    )

    def compile(self, source: Path) -> Usage:
        driver = {"RUSTICL_ENABLE": "freedreno,msm", "FD_GPU_ID": self.chip}
        listings = {"IR3_SHADER_DEBUG": "disasm", "MESA_LOG_LEVEL": "debug"}
        log = _build(source, "libfreedreno_noop_drm_shim.so", **driver, **listings)
        listing = log.rpartition("Native code for")[2]
        return Usage(
            registers=4 * number(r"(\d+) full", listing),  # it counts vectors of four
            scratch_bytes=number(_PRIVATE_BYTES, log),
            main_loop_spills=main_loop_spills(listing, self.syntax),
            occupancy="{} waves a core".format(number(r"(\d+) max_waves", listing)),
        )
