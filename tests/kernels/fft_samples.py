"""FFT plans made without a device, and the names of the paths that a plan takes."""

from dataclasses import replace
from math import prod

import numpy as np

from clmath._backends.staging import Steps
from clmath._kernels.fft.cpu.planner import plan_cpu
from clmath._kernels.fft.gpu.cosine_blocks import cosine_block_calls
from clmath._kernels.fft.gpu.nvidia.planner import plan_hopper, plan_nvidia, why_not_other_nvidia
from clmath._kernels.fft.gpu.planner import gpu_limits, plan_portable
from clmath._kernels.profile import why_not_hopper
from clmath._kernels.scratch import Scratch
from clmath._problem.base import Aliasing
from clmath._problem.convolution import convolution_problem
from clmath._problem.dft import Cosine, Kind, Transform, dft_problem
from clmath._problem.fourier_filter import fourier_filter_problem
from clmath._problem.functions.trace import traced
from clmath._problem.fused_dft import fused_dft
from clmath._problem.mapped_dft import mapped_dft_problem
from clmath._problem.view import View

from fake_devices import H100


def without_memory(shape, dtype):
    """An array in C order that must not be read."""
    strides = [np.dtype(dtype).itemsize * prod(shape[i + 1 :]) for i in range(len(shape))]
    return np.lib.stride_tricks.as_strided(np.empty(1, dtype), shape, strides)


def transform(shape, dtype="c8", axes=(-1,), kind=Kind.COMPLEX, s=None):
    return dft_problem(without_memory(shape, dtype), None, axes, s, kind, False, None)


def with_functions(shape, centered=False, is_long=False):
    """Along all axes but the first: products before and after it, or else a phase and a power."""
    x, phases = without_memory(shape, "c8"), without_memory(shape[1:], "f4")
    pre = traced("pre", lambda v: v * np.exp(1j * (v.real * phases)) if is_long else v * phases + v, 1)
    post = traced("post", lambda z: abs(z) ** 2 * phases if is_long else z * phases + z, 1)
    along = Transform(tuple(range(1, len(shape))), None, Kind.COMPLEX, inverse=False)
    captured = dict.fromkeys([*pre.trace.array_names, *post.trace.array_names], phases)
    mapped = mapped_dft_problem(
        x, out=None, transform=along, centered=centered, pre=pre.trace, post=post.trace, **captured
    )
    return fused_dft(along, mapped.x, mapped.pre, mapped.post, mapped.out, centered)


def with_response(shape, dtype="c8"):
    """A Fourier filter along all axes but the first, which gives each entry a new magnitude."""
    bins = shape[-1] // 2 + 1 if dtype == "f4" else shape[-1]
    x, magnitudes = without_memory(shape, dtype), without_memory((*shape[:-1], bins), "f4")
    response = traced("response", lambda z: z / abs(z) * magnitudes, 1).trace
    options = {"out": None, "axes": tuple(range(1, len(shape))), "s": None, "pre": None, "post": None}
    captured = dict.fromkeys(response.array_names, magnitudes)
    steps = Steps(H100, Scratch(), lambda problem: True)
    fourier_filter_problem(x, response=response, **options, **captured).stage(steps, Aliasing.APART)
    (fused,) = steps.in_order
    return fused


def planes(shape, taps, lengths):
    """A convolution of real images in blocks of these lengths, by a prepared filter."""
    problem = convolution(shape, taps)
    problem = problem.with_windows(
        window._replace(length=length, block_size=(1 + window.is_paired) * (length - window.taps + 1))
        for window, length in zip(problem.geometry.windows, lengths, strict=True)
    )
    return replace(problem, kernel=None, spectrum=View.dense("spectrum", problem.dtype, lengths))


def convolution(shape, taps, dtype="f4"):
    arrays = without_memory(shape, dtype), without_memory(taps, dtype)
    return convolution_problem(*arrays, out=None, mode="full", axes=None)


def paths(calls):
    """What these launches of the GPU kernel do, as a set of words."""
    passes = [each for call in calls for each in call.source.passes]
    found = {f"{len(passes)} passes" if len(passes) > 1 else "1 pass"}
    for each in passes:
        stages, sides = each.tile.stages, (each.source, each.target)
        split_radices = [stage.digit.size for stage in stages if stage.split_counts]
        is_taken = {
            "one stage": len(stages) == 1,
            "large prime": any(stage.digit.size in (13, 17, 19, 23, 29, 31) for stage in stages),
            "rader butterfly": any(stage.digit.size > 31 for stage in stages),
            "held": each.tile.sliced,
            "rader stages": each.tile.rader,
            "padded": each.source.limit and not each.source.chirp_length,
            "block": each.more_axes,
            "bluestein": each.is_bluestein,
            "four-step": any(side.twiddle_order for side in sides),
            "bluestein four-step": any(side.chirp_length for side in sides),
            "filter": each.filter_stride is not None and not each.is_bluestein,
            "odd real": (each.from_real or each.to_real) and not each.is_packed,
            "pruned": any(stage.is_pruned for stage in stages),
            "split stage": any(radix > 1 for radix in split_radices),
            "split loop": 1 in split_radices,
            "index map": any(side.extent for side in sides),
            "loads fours": each.source_width == 4,
            "stores fours": each.target_width == 4,
            "functions": each.functions,
            "response": "response" in each.functions,
            "four-step response": each.response_step > 1,
            "real response": "response" in each.functions and each.from_real,
            "rolled": each.target_roll,
            "plane": each.source_plane,
            "array prefetch": each.array_prefetches,
            "mirrors": each.target.mirror_length,
            "columns first": each.target.mirror_length and not each.from_real and each.target.stride == 2,
            "redundant lines": each.has_redundant_lines,
            "bulk load": "source" in each.bulk_sides,
            "bulk store": "target" in each.bulk_sides,
            "row prefetch": each.prefetch and each.prefetch.row_bytes,
            "column prefetch": each.prefetch and not each.prefetch.row_bytes,
        }
        found |= {path for path, taken in is_taken.items() if taken}
    functions = [function for call in calls for function in call.source.functions.values()]
    found |= {"pairs" for function in functions if any(array.is_paired for array in function.arrays)}
    found |= {"fused" for call in calls if call.source.is_fused}
    found |= {"fused in parts" for call in calls if call.arguments["schedule"]["parts"] > 1}
    return found


# By name: the problem, and a path that the sample is there for.
_PORTABLE = {
    "rows": (transform((4096, 256)), "1 pass"),
    "largest double radix": (transform((4096, 256), "c16"), "1 pass"),
    "block": (transform((4096, 8, 12), axes=(1, 2)), "block"),
    "four-step": (transform((1 << 16,)), "four-step"),
    "bluestein": (transform((4096, 47)), "bluestein"),
    "bluestein in large radices": (transform((4096, 443)), "bluestein"),
    "columns in large radices": (transform((400, 4096), axes=(0,)), "1 pass"),
    "crowded rows": (transform((4096, 3125)), "1 pass"),
    "rader rows": (transform((4096, 6 * 61)), "rader stages"),
    "bluestein four-step": (transform((65537,)), "bluestein four-step"),
    "from real": (transform((4096, 256), "f4", kind=Kind.FROM_REAL), "split stage"),
    "to real": (transform((4096, 129), kind=Kind.TO_REAL), "split stage"),
    "pruned columns": (transform((45, 4096), "f4", (0,), Kind.FROM_REAL), "pruned"),
    "halves with mirrors": (transform((4096, 24), "f2"), "mirrors"),
    "dct": (transform((4096, 64), "f4", kind=Cosine("dct", 2, False)), "loads fours"),
    "inverse dct": (transform((4096, 64), "f4", kind=Cosine("dct", 3, False)), "stores fours"),
    "convolution": (convolution((4096, 100), (1, 9)), "filter"),
    "functions": (with_functions((4096, 256), centered=True), "functions"),
    "long functions": (with_functions((4096, 256), is_long=True), "functions"),
    "response of a block": (with_response((4096, 16, 48)), "response"),
    "real response": (with_response((4096, 512), "f4"), "real response"),
    "planes": (planes((1000, 1000), (9, 9), (32, 64)), "plane"),
}
_NVIDIA = {
    "large local memory": (transform((16, 8192)), "1 pass"),
    "fused": (transform((256, 256), axes=(0, 1)), "fused"),
    "fused in parts": (transform((256, 256, 256), axes=(1, 2)), "fused in parts"),
    "fused with functions": (with_functions((64, 320, 320), centered=True, is_long=True), "fused"),
}
_HOPPER = {
    "row prefetch": (transform((1 << 14, 256)), "row prefetch"),
    "column prefetch": (transform((1024, 4096), axes=(0,)), "column prefetch"),
    "array prefetch": (with_response((1024, 128, 128)), "array prefetch"),
    "plane prefetch": (planes((4096, 4096), (9, 9), (128, 128)), "column prefetch"),
    "bulk copies": (transform((1 << 17, 30)), "bulk load"),
    "double bulk copies": (transform((1 << 17, 15), "c16"), "bulk load"),
    "rader stages": (transform((1 << 16, 67)), "rader stages"),
    "pruned rader stages": (transform((1 << 17, 67), "f4", kind=Kind.FROM_REAL), "pruned"),
}


def _largest_primes(profile):
    """The largest butterflies that this device gets, with twiddles after them."""
    found = {}
    for name, dtype in ("largest prime", "c8"), ("largest double prime", "c16"):
        prime = max(gpu_limits(transform((1 << 20,), dtype), profile).primes)
        path = "rader butterfly" if prime > 31 else "large prime"
        found[name] = transform((1 << 14, 4 * prime), dtype), path
    return found


def _longest_held(profile):
    """Of each kind, the tile that takes the most of this device's registers, if it holds any."""
    powers = [1 << exponent for exponent in range(15, 7, -1)]
    families = {
        "held rows": (transform((512, n)) for n in powers),
        "held double rows": (transform((512, n), "c16") for n in powers),
        "held columns": (transform((n * 15 // 16, 4096), axes=(0,)) for n in powers),
        "held block": (transform((512, n // 64, 64), axes=(1, 2)) for n in powers),
        "held bluestein": (transform((512, prime)) for prime in (10007, 5087, 2579, 1283)),
    }
    found = {}
    for name, problems in families.items():
        for problem in problems:
            if {"held", "1 pass"} <= paths(plan_portable(problem, profile, Scratch())):
                found[name] = problem, "held"
                break
    return found


def samples(profile):
    """By name, a KernelCall of each family and variant that a device with this profile can get."""
    if profile.is_cpu:
        types = ["f4", "f2", "f8"] if profile.has_double else ["f4", "f2"]
        return {f"cpu {t}": plan_cpu(transform((64, 64), t), profile, Scratch())[0] for t in types}
    groups = [("portable", plan_portable, _PORTABLE | _largest_primes(profile) | _longest_held(profile))]
    if not why_not_other_nvidia(profile):
        groups.append(("nvidia", plan_nvidia, _NVIDIA))
    if not why_not_hopper(profile):
        groups.append(("hopper", plan_hopper, _NVIDIA | _HOPPER))
    blocks = transform((4096, 16, 16), "f4", (1, 2), Cosine("dct", 2, False))
    found = dict(zip(["cosine blocks"], cosine_block_calls(blocks, profile), strict=False))
    for group, plan, problems in groups:
        for name, (problem, path) in problems.items():
            if profile.has_double or problem.dtype == np.complex64:
                calls = plan(problem, replace(profile, runs_in_order=True), Scratch())
                call = next((call for call in calls if path in paths([call])), None)
                assert call, f"the sample {name!r} no longer takes the path {path!r}"
                found[f"{group} {name}"] = call
    return found
