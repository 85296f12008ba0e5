"""Named lists of cases."""

import itertools
import random

from perf.contractions import contractions
from perf.drawing import random_dft, random_gemm, random_steps
from perf.wide import wide

_GEMM = """
gemm:float32:32x32x32
gemm:float32:256x256x256
gemm:float32:640x640x640
gemm:float32:1280x1280x1280
gemm:float32:4096x4096x4096
gemm:float32:4097x4097x4097
gemm:float32:8192x8192x8192
gemm:float32:8192x8192x64
gemm:float32:64x64x262144
gemm:float32:16x8192x8192
gemm:float32:8x8x8:batch=100000
gemm:float32:64x64x64:batch=4096
gemm:float32:512x512x512:batch=64
gemm:float64:1280x1280x1280
gemm:float64:4096x4096x4096
gemm:complex64:1280x1280x1280
gemm:complex64:4096x4096x4096
gemm:complex128:1280x1280x1280
gemm:complex128:4096x4096x4096
gemm:float16:1280x1280x1280
gemm:float16:4096x4096x4096
"""

_DFT = """
dft:complex64:256
dft:complex64:256:batch=131072
dft:complex64:1000:batch=32768
dft:complex64:1009:batch=32768
dft:complex64:4096:batch=8192
dft:complex64:8192:batch=4096
dft:complex64:10007:batch=3000
dft:complex64:16384:batch=2048
dft:complex64:65536:batch=512
dft:complex64:1048576:batch=32
dft:complex128:4096:batch=4096
dft:complex128:8192:batch=2048
dft:complex64:128x128:batch=2048
dft:complex64:480x640
dft:complex64:1024x1024
dft:complex64:1080x1920
dft:complex64:2160x3840
dft:complex64:4096x4096
dft:complex64:256x256x256
dft:float32:1080x1920:real
dft:float32:4096x4096:real
"""

_GEMM_VARIANTS = """
gemm:float32:4096x4096x4096:trans=TN
gemm:float32:4096x4096x4096:trans=NT
gemm:float32:4096x4096x4096:trans=TT
gemm:float32:4096x4096x4096:offset=1
gemm:float32:4096x4096x4096:alpha=0.6:beta=1.5
gemm:float32:1281x1279x1283
gemm:float64:4095x4097x4093:trans=TN:offset=1
gemm:complex64:4096x4096x4096:trans=CN:beta=1.5
gemm:float16:4095x4097x4093:trans=NT
"""

_DFT_VARIANTS = """
dft:complex64:4096:batch=8192:inverse
dft:complex64:4096:batch=8192:inplace
dft:complex64:4096:batch=8192:norm=ortho
dft:float32:4096:batch=16384:real
dft:complex64:4096:batch=16384:real:inverse
dft:complex64:4096x4096:inplace
dft:complex64:4096x4096:real:inverse
dft:complex128:2048x2048
dft:complex128:1009:batch=16384
dft:complex64:1024x32768:axes=0
dft:complex64:256x1024:batch=128:axes=0
"""

_CPU_GEMM = """
gemm:float32:512x512x512
gemm:float32:1001x999x1003
gemm:float32:1280x1280x1280
gemm:float64:512x512x512
gemm:float64:1001x999x1003
gemm:complex64:512x512x512
gemm:complex64:769x767x771
gemm:complex128:512x512x512
gemm:complex128:769x767x771
"""

_CPU_DFT = """
dft:complex64:1024:batch=1024
dft:complex64:1000:batch=1024
dft:complex64:1009:batch=1024
dft:complex64:65536:batch=16
dft:complex128:1024:batch=512
dft:complex64:1024x1024
dft:complex64:128x128x128
dft:float32:1080x1920:real
"""

_GPU_FILTERS = """
conv:float32:3000:batch=8192:taps=257
conv:float32:3000:batch=8192:taps=257:mode=same
conv:float32:2160x3840:taps=63
conv:float32:2160x3840:taps=63:mode=same
conv:float32:30000000:taps=129:mode=same
conv:float32:30000000:taps=257
conv:float32:30000000:taps=2049:mode=same
conv:float32:4096x4096:taps=7:mode=same
conv:float32:4096x4096:taps=31:mode=same
dct:float32:64:batch=1048576
dct:float32:243:batch=276000
dct:float32:256:batch=262144
dct:float32:512:batch=131072
dct:float32:617:batch=108000
dct:float32:999:batch=67000
dct:float32:1000:batch=65536
dct:float32:1024:batch=65536
dct:float32:2048:batch=32768
dct:float32:3000:batch=22000
dct:float32:4096:batch=16384
dct:float32:1080x1920
dct:float32:4096x4096
"""

_CPU_FILTERS = """
conv:float32:3000:batch=256:taps=257
conv:float32:1080x1920:taps=63:mode=same
conv:float32:4000000:taps=129:mode=same
conv:float32:2048x2048:taps=7:mode=same
dct:float32:1024:batch=1024
dct:float32:1080x1920
"""

_GPU_STEPS = """
step-split:complex64:512x512:batch=128
step-split:complex64:4096x4096:batch=2
step-phase:complex64:128x128:batch=2048
step-phase:complex64:256x256:batch=512
step-mri:complex64:320x320:batch=256
step-tomography:float32:2048:batch=24000
step-spectrogram:float32:20000000:window=1024:hop=256
"""

_CPU_STEPS = """
step-split:complex64:512x512:batch=8
step-split:complex64:2048x2048
step-phase:complex64:128x128:batch=128
step-phase:complex64:256x256:batch=32
step-mri:complex64:320x320:batch=16
step-tomography:float32:2048:batch=1500
step-spectrogram:float32:1250000:window=1024:hop=256
"""

_OVERHEAD = """
gemm:float32:8x8x8:overhead
dft:complex64:64:overhead
"""

_TRANSFERS = """
gemm:float32:4096x4096x4096:host
dft:complex64:4096:batch=4096:host
"""

_QUICK = """
gemm:float32:64x64x64
gemm:float32:640x640x640
dft:complex64:1024:batch=256
dft:float32:256x256:real
"""

_RANDOM_CASES = 30
_RANDOM_STEP_ROUNDS = 2


def _opencv_gemm() -> list[str]:
    transposes = ["NN", "TN", "NT", "NN:trans_c", "TT", "NT:trans_c"]
    return [
        f"gemm:{dtype}:{n}x{n}x{n}:alpha=0.6:beta=1.5:trans={trans}"
        for n, dtype, trans in itertools.product((640, 1280), ("float32", "complex64"), transposes)
    ]


def _opencv_dft() -> list[str]:
    """OpenCV scales only when asked to. A half spectrum stands in for its packed real one."""
    sizes = ["480x640", "720x1280", "1080x1920", "512x512", "1024x1024", "2048x2048"]
    unscaled_inverse = ":inverse:norm=forward"
    flags = ["", ":axes=1", ":norm=forward", unscaled_inverse, ":inverse", ":axes=1" + unscaled_inverse]
    cases = []
    for size, flag in itertools.product(sizes, flags):
        packed = "complex64" if "inverse" in flag else "float32"
        cases += [
            f"dft:complex64:{size}{flag}",
            f"dft:float32:{size}{flag}",
            f"dft:complex64:{size}{flag}:real:whole",
            f"dft:{packed}:{size}{flag}:real",
        ]
    return cases


def _elementwise(side: int) -> list[str]:
    square, odd = f"{side}x{side}", f"{side // 2 + 1}x{side - 1}"
    views = ["plain", "strided", "cropped", "transposed", "row", "column"]
    return [
        *(f"elementwise-{name}:float32:{square}:view={view}" for name in ("copy", "apply") for view in views),
        *(f"elementwise-{name}:complex64:{odd}:view=transposed" for name in ("copy", "apply")),
        *(
            f"elementwise-fftshift:float32:{square}:view={view}"
            for view in ("plain", "strided", "transposed")
        ),
        f"elementwise-fftshift:complex64:{odd}",
        f"elementwise-fftshift:complex64:128x128:batch={side * side // 2**15}",
    ]


def _layers(gpu: bool) -> list[str]:
    """A large, a middling and a thin product, each plain and with both activations."""
    sizes = ["4096x4096x4096", "2048x3072x768", "16x8192x8192"]
    if not gpu:
        sizes = ["1280x1280x1280", "512x768x192", "16x2048x2048"]
    activations = ["", ":activation=relu", ":activation=gelu"]
    return [
        f"gemm:{dtype}:{size}{activation}"
        for dtype, size, activation in itertools.product(("float32", "float16"), sizes, activations)
    ]


def _large_gemm() -> list[str]:
    """Products that NVIDIA's chips emulate."""
    sizes = ["4096x4096x4096", "5001x6003x4501:trans=TT", "6144x6144x6144:trans=NT", "8192x8192x8192"]
    types = ["float32", "float64", "complex64", "complex128"]
    return [f"gemm:{dtype}:{size}" for dtype, size in itertools.product(types, sizes)]


def suites(seed: int, gpu: bool) -> dict[str, list[str]]:
    """Every suite by name. Random shapes, filters, steps and elementwise work are smaller on a CPU."""
    rng = random.Random(seed)
    draws = range(_RANDOM_CASES)
    return {
        "gpu-gemm": _GEMM.split(),
        "gpu-dft": _DFT.split(),
        "variants-gemm": _GEMM_VARIANTS.split(),
        "large-gemm": _large_gemm(),
        "variants-dft": _DFT_VARIANTS.split(),
        "cpu-gemm": _CPU_GEMM.split(),
        "cpu-dft": _CPU_DFT.split(),
        "random-gemm": [random_gemm(rng, 8192 if gpu else 1536) for _ in draws],
        "random-dft": [random_dft(rng, 1 << (25 if gpu else 21)) for _ in draws],
        "opencv-gemm": _opencv_gemm(),
        "opencv-dft": _opencv_dft(),
        "lengths": [f"dft:complex64:{n}:batch=16" for n in rng.sample(range(2, 4097), 100)],
        "filters": (_GPU_FILTERS if gpu else _CPU_FILTERS).split(),
        "steps-fixed": (_GPU_STEPS if gpu else _CPU_STEPS).split(),
        "steps-random": [
            case for _ in range(_RANDOM_STEP_ROUNDS) for case in random_steps(rng, 1 << (25 if gpu else 21))
        ],
        "elementwise": _elementwise(8192 if gpu else 2048) + _layers(gpu),
        "contractions": contractions(gpu),
        "wide": wide(seed, gpu),
        "overhead": _OVERHEAD.split(),
        "transfers": _TRANSFERS.split(),
        "quick": _QUICK.split(),
    }
