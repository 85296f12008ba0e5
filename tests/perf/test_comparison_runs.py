"""python -m perf measures, checks and reports, whatever an implementation does."""

import json

import pytest

import clmath
from perf import report
from perf.cases import parse
from perf.cases.calls import ArrayCall
from perf.cases.views import VIEWS
from perf.measure import Bench
from perf.suites import suites

from support import run_python

GEMM = "gemm:complex64:9x8x7:batch=2:trans=CT:alpha=0.6:beta=1.5:trans_c:offset=1"
DFTS = [
    "dft:complex64:30x30:axes=0:inverse:inplace",
    "dft:float32:30x30:real:norm=ortho",
    "dft:complex64:30x30:real:whole",
    "dct:float32:30x30:batch=2",
    "conv:float32:30x30:batch=2:taps=4:mode=same",
]


def perf(*arguments, status=0, **options):
    done = run_python("-m", "perf", *arguments, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("perf") / "run.json"
    perf(GEMM, *DFTS, "--with", "clmath,numpy,scipy,clblas", "--json", path, env={"CLMATH_CLBLAS": ""})
    return path


def test_a_run_is_checked_saved_shown_drawn_and_compared(saved, queue, tmp_path):
    run = json.loads(saved.read_text())
    assert run["machine"]["device"] == queue.device.name.strip()
    assert list(run["absent"]) == ["clBLAS"]
    for case, results in run["suites"]["given"].items():
        assert list(results) == ["clmath", "numpy" if case == GEMM else "scipy"]
        assert all(
            r["status"] == "ok" and 0 < r["error"] < 1e-6 and r["seconds"] > 0 for r in results.values()
        )

    assert "geometric mean" in perf("--show", saved, "--chart", tmp_path / "chart.png").stdout
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")

    for results in run["suites"]["given"].values():
        results["clmath"]["seconds"] /= 2
    faster = tmp_path / "faster.json"
    faster.write_text(json.dumps(run, indent=1), encoding="utf-8-sig", newline="\r\n")
    last_line = perf("--compare", saved, faster).stdout.splitlines()[-1]
    assert last_line.split() == ["geometric", "mean", "2.00x", "1.00x"]
    # Of alternating runs, each side's least time counts.
    last_lines = perf("--compare", saved, saved, saved, faster).stdout.splitlines()[-2:]
    assert [line.split()[-2:] for line in last_lines] == [["2.00x", "1.00x"]] * 2


MISBEHAVING_PEER = """
import os, signal

class VkFFTApp:
    def __init__(self, shape, *arguments, **options):
        if shape == (2,):
            os.kill(os.getpid(), signal.SIGKILL)
        if shape == (3,):
            raise RuntimeError("no such length")
        if shape == (4,):
            raise KeyError("a bug")

    def fft(self, *arguments):
        pass
"""


def test_a_crash_a_refusal_and_a_wrong_answer_are_rows(tmp_path):
    package = tmp_path / "pyvkfft"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "version.py").write_text("__version__ = '0'")
    (package / "opencl.py").write_text(MISBEHAVING_PEER)
    cases = [f"dft:complex64:{length}" for length in (2, 3, 4, 5)]
    done = perf(*cases, "--with", "scipy,vkfft", "--warm", "-j", 2, "--json", "run.json", cwd=tmp_path)
    rows = json.loads((tmp_path / "run.json").read_text())["suites"]["given"]
    assert [row["VkFFT"]["status"] for row in rows.values()] == ["crashed", "refused", "failed", "wrong"]
    assert all(row["scipy"]["status"] == "ok" for row in rows.values())
    assert not report.ratios(rows, "VkFFT", "scipy")
    assert "SIGKILL" in done.stdout


def test_the_costs_around_a_kernel():
    cases = ["dft:complex64:64:overhead", "gemm:float32:8x8x8:host"]
    output = perf(*cases, "--with", "clmath,clmath.fft,enqueue,to_device").stdout
    headings = [line.split()[3:] for line in output.splitlines() if line.startswith("µs")]
    assert headings == [["clmath", "clmath.fft", "enqueue"], ["clmath", "to_device"]]


def test_the_wide_suite_draws_every_function_that_computes_and_every_type():
    texts = suites(0, gpu=False)["wide"]
    words = {word.rpartition("=")[2].removeprefix("call-") for text in texts for word in text.split(":")}
    untimed = {"Filter", "fftfreq", "rfftfreq", "next_fast_len", "prev_fast_len"}  # a Filter is a "conv"
    wanted = {*clmath.fft.__all__, "apply", "copy", "dft", "einsum", "gemm", "tensordot", "conv", "host"}
    assert words >= {*wanted - untimed, *ArrayCall.types, *VIEWS[1:]}
    assert all(
        parse(text).bytes_moved < 1 << 30 for seed in range(20) for text in suites(seed, False)["wide"]
    )


def test_a_run_stops_at_its_limit_resumes_and_lists_the_worst_first(tmp_path):
    path, cases = (
        tmp_path / "run.json",
        ["contractions", "--match=20x30x40", "--match=bii", "--with=clmath,numpy"],
    )
    machine = Bench().machine()
    done = {"clmath": {"status": "ok", "seconds": 1.0}, "numpy": {"status": "ok", "seconds": 1e-3}}
    earlier = {"format": 1, "machine": machine, "contestants": ["clmath", "numpy"], "versions": {}}
    traces, small = suites(0, machine["gpu"])["contractions"][-2:]
    path.write_text(
        json.dumps(earlier | {"bytes_per_second": 1e9, "suites": {"contractions": {traces: done}}})
    )
    assert "1 cases left" in perf(*cases, "--resume", path, "--limit", 1e-9).stderr
    output = perf(*cases, "--resume", path, "--json", path, "--warm", "--brief").stdout
    rows = json.loads(path.read_text())["suites"]["contractions"]
    assert rows[traces] == done and rows[small]["clmath"]["status"] == "ok"
    assert [line.split()[0] for line in output.splitlines() if line.startswith("call-")] == [
        traces,
        small,
        traces,
    ]


@pytest.mark.parametrize("gpu", [False, True])
def test_the_suites(gpu):
    cases = {name: set(map(parse, texts)) for name, texts in suites(0, gpu).items()}
    sizes = {"gpu-gemm": 21, "gpu-dft": 21, "opencv-gemm": 24, "opencv-dft": 144, "random-gemm": 30}
    sizes |= {"steps-fixed": 7, "steps-random": 10, "elementwise": 37}
    assert {name: len(cases[name]) for name in sizes} == sizes
    assert suites(1, gpu) == suites(1, gpu) != suites(0, gpu)


@pytest.mark.parametrize(
    "text",
    [
        "gemm:float32",
        "gemm:int8:4x4x4",
        "gemm:float32:4x4",
        "gemm:float32:4x0x4",
        "gemm:float32:4x4x4:trans=X",
        "gemm:float32:4x4x4:real",
        "dft:complex64:4:axes=1",
        "dft:complex64:4:inverse=no",
        "dft:float32:4:real:inverse",
        "dct:complex64:4",
        "conv:float32:4:mode=valid",
        "gemm:complex64:4x4x4:activation=relu",
        "gemm:float32:4x4x4:activation=relu:beta=1",
        "call-einsum:float32:4x4:of=ij,jk",
        "call-transform:complex64:4:function=rfft",
        "step-split:float32:4x4",
        "step-mri:complex64:4x4:host",
        "step-tomography:float32:4x4",
        "step-spectrogram:float32:100:window=128",
        "elementwise-copy:float32:4x4:view=diagonal",
        "elementwise-fftshift:float32:4x4:view=row",
    ],
)
def test_a_bad_case_is_refused(text):
    with pytest.raises(ValueError, match=f"'{text}' is no case"):
        parse(text)


def test_a_file_that_is_no_run(tmp_path):
    (tmp_path / "list.json").write_text("[]")
    assert "list.json is no run" in perf("--show", tmp_path / "list.json", status=2).stderr
