"""Every implementation of a whole step, of elementwise work and of a layer gives the case's answer."""

import numpy as np
import pytest

from perf import report
from perf.cases import parse
from perf.measure import Bench, Unavailable

STEPS = [
    "step-split:complex64:12x10:batch=3",
    "step-phase:complex64:12x10:batch=3",
    "step-mri:complex64:9x10:batch=2",
    "step-tomography:float32:15:batch=7",
    "step-spectrogram:float32:1000:window=32:hop=5",
]
OTHERS = [
    "elementwise-copy:float32:9x7:view=row:batch=2",
    "elementwise-copy:float32:9x7:view=strided",
    "elementwise-apply:float32:9x7:view=transposed",
    "elementwise-fftshift:float32:9x7:view=cropped",
    "gemm:float32:9x8x7:trans=TN:activation=gelu",
]
ARRAY_CALLS = [
    "call-gemm:int8:9x8x70:batch=2:view=cropped:other_view=transposed",
    "call-einsum:float32:9x8:of=ij,ji:view=strided:host",
    "call-tensordot:float32:9x8x7:of=ji,kj",
    "call-copy:bool:9x7:other=float32:view=transposed",
]
SIGNAL_CALLS = [
    "call-transform:complex64:7x10:function=hfft:view=transposed",
    "call-stft:int8:9x4:other=float32",
    "call-istft:complex64:9x4:other=float32:host",
]


@pytest.mark.parametrize(
    ("name", "text"),
    [(name, text) for name in ("clmath", "scipy", "VkFFT", "PyTorch") for text in STEPS]
    + [(name, text) for name in ("clmath", "numpy") for text in OTHERS + ARRAY_CALLS]
    + [(name, text) for name in ("clmath", "scipy") for text in SIGNAL_CALLS]
    + [("pyFFTW", "dct:float32:9x7:batch=2"), ("pyFFTW", "dft:complex64:9x8:real:inverse")],
)
def test_the_answer(name, text):
    case = parse(text)
    try:
        sample = Bench().first_call(name, case)["sample"]
    except Unavailable as error:
        pytest.skip(f"{name} is absent: {error}")
    expected = case.expected()
    assert sample.shape == expected.shape
    assert np.linalg.norm(sample - expected) < 1e-5 * np.linalg.norm(expected)


def test_of_large_images_only_the_last_is_checked():
    rows = parse("step-split:complex64:2048x2048:batch=3").sampled_rows()
    assert len(rows) > 5
    assert {row // 2048 for row in rows} == {2}


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("step-phase:complex64:10x10:batch=10", "20.0 GB/s"),
        ("step-spectrogram:float32:1000:window=200:hop=100", "8.4 GB/s"),
        ("elementwise-apply:float32:10x100:view=strided", "12.0 GB/s"),
        ("elementwise-copy:float32:10x100:view=row", "4.4 GB/s"),
    ],
)
def test_the_rate_counts_each_input_and_the_output_once(text, rate):
    assert parse(text).rate(1e-6) == rate


def test_the_steps_share_a_table():
    run = {"suites": {"steps-fixed": {text: {"clmath": {}} for text in STEPS}}}
    assert {title: list(rows) for title, rows in report.sections(run).items()} == {"steps-fixed": STEPS}
    assert report.short(STEPS[0]) == "split:complex64:12x10:batch=3"
