"""clmath-info --check: that its cases reach every kernel, and what it makes of faults."""

import json
import re
import sys
from functools import cache

import numpy as np
import pytest
import scipy.fft
import scipy.signal

from clmath._cli import check
from clmath._cli.cases import Convolution, Product, Transform
from clmath._cli.command import main
from clmath._cli.planning import planned_calls
from clmath._cli.probes import DeviceFacts
from clmath._cli.text import as_text
from clmath._cli.trials import verdict
from clmath._problem.dft import Cosine

from fake_devices import H100, SERVER, UHD_620, as_nvidia
from stub_libraries import build, installed
from support import ROOT, relative_error, wide

sys.path.append(str(ROOT / "tests/kernels"))
import fft_samples
import gemm_samples
import kernel_samples

PROFILES = {"gpu": UHD_620, "cpu": SERVER, "hopper": H100, "geforce": as_nvidia((8, 6))}
NO_LIBRARIES = {name: {"reason": "it is absent", "path": None} for name in ("clblas", "clblast", "clfft")}
MIRROR = "elementwise/hermitian.cl.j2"  # it runs in clFFT's cases, which are not planned here


@cache
def checked_calls(profile):
    jobs = check._jobs(DeviceFacts((), profile, 0), NO_LIBRARIES)
    own = [(case, job.backend) for job in jobs for cases in job.families.values() for case in cases]
    return [
        call for case, name in own if name not in NO_LIBRARIES for call in planned_calls(case, name, profile)
    ]


def kinds(calls):
    def kind(source):
        dtype = getattr(source, "factor_type", None) or getattr(source, "dtype", None)
        return source.template, dtype, getattr(source, "adds_slices", None), getattr(source, "packed", None)

    return {kind(call.source) for call in calls if call.source.template != MIRROR}


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_the_cases_reach_each_template_in_each_type(profile):
    assert kinds(kernel_samples.all_samples(profile).values()) <= kinds(checked_calls(profile))


def test_no_template_is_left_out():
    code = "".join(path.read_text("utf-8") for path in (ROOT / "clmath/_kernels").rglob("*.py"))
    reached = {call.source.template for profile in PROFILES.values() for call in checked_calls(profile)}
    assert set(re.findall(r'template = "(.*)"', code)) == reached | {MIRROR}


@pytest.mark.parametrize("name", ["gpu", "hopper", "geforce"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_the_cases_take_each_path_of_the_fft(name, dtype):
    def of_passes(calls):
        return [call for call in calls if call.source.kernel_name == "fft_passes"]

    calls, samples = of_passes(checked_calls(PROFILES[name])), fft_samples.samples(PROFILES[name]).values()
    taken = set().union(*(fft_samples.paths([call]) for call in calls if call.source.dtype == dtype))
    wanted = set().union(*(fft_samples.paths([x]) for x in of_passes(samples)))
    # Doubles are too wide to move in fours, and a small GPU's registers hold no tile of them.
    single_only = {"loads fours", "stores fours", *(["held"] if name == "gpu" else [])}
    assert wanted - taken <= (set() if dtype == "complex64" else single_only)


@pytest.mark.parametrize("dtype", gemm_samples.TYPES)
def test_the_cases_reach_the_tensor_cores_tiles_and_their_reduction(dtype):
    calls = [x for x in checked_calls(H100) if getattr(x.source, "factor_type", None) == np.dtype(dtype)]
    assert any(call.arguments.get("arrivals") for call in calls)
    for tile in gemm_samples.tiles_of("builtin-hopper", dtype, H100):
        assert any(gemm_samples.is_of_tile(call.source, tile) for call in calls), tile


@pytest.mark.parametrize(
    "case, reference",
    [
        (
            Product("complex128", 70, 130, 5, "CT", 4, True),
            lambda a, b, c: np.einsum("ski,sjk->sij", a.conj(), b) / 2 - 2 * c,
        ),
        (Transform("complex128", (70, 6, 65)), lambda x: scipy.fft.fft(x, axis=1)),
        (Transform("float64", (70, 64), kind=Cosine("dct", 3, False)), lambda x: scipy.fft.dct(x, 3)),
        (Convolution("float64", (70, 20), (4,)), lambda x, taps: scipy.signal.fftconvolve(x, taps, axes=1)),
    ],
)
def test_a_case_knows_its_whole_answer_from_one_block(case, reference):
    expected, positions = reference(*map(wide, case.operands())), np.arange(0, 1600, 7)
    assert relative_error(case.expected(), expected) < 2e-15
    assert (case.expected_at(positions) == case.expected().flat[positions]).all()


@pytest.mark.parametrize("family", check.ELEMENTWISE_CASES)
def test_every_elementwise_case_gets_a_verdict(family):
    outcomes = {verdict(case, "builtin-portable")["outcome"] for case in check.ELEMENTWISE_CASES[family]}
    assert outcomes - {"cannot run"} == {"ok"}


@pytest.fixture
def checked(monkeypatch, capsys):
    """Runs the command on one type of each operation, and on its first case only."""
    whole = check.builtin_cases
    monkeypatch.setattr(check, "TYPED_PRODUCTS", {})
    monkeypatch.setattr(check, "TYPES", {"gemm": ["float32"], "dft": ["complex64"]})
    monkeypatch.setattr(
        check, "builtin_cases", lambda *x: {name: y[:1] for name, y in [*whole(*x).items()][:1]}
    )
    monkeypatch.setattr(
        check, "ELEMENTWISE_CASES", {name: x[:1] for name, x in check.ELEMENTWISE_CASES.items()}
    )

    def run(status, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        assert main(["--check", "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


def outcomes(found, backend):
    return [row["outcome"] for row in found["checks"] if row["backend"] == backend]


def test_check_passes_on_the_real_libraries(checked):
    installed("clblast"), installed("clfft")
    found = checked(0)
    assert outcomes(found, "clblast") == outcomes(found, "clfft") == ["ok", "ok"]
    assert set(outcomes(found, "builtin-portable")) == {"ok"}
    assert all(
        row.keys() >= {"operation", "backend", "case", "outcome", "error", "reason"}
        for row in found["checks"]
    )
    assert (
        as_text(found).count("gemm on clblast")
        == as_text(found).count("clblast, small and large: ok (2 of 2)")
        == 1
    )


def test_check_fails_on_a_library_that_is_wrong_and_names_one_that_crashes(checked, tmp_path):
    idle = build(tmp_path / "idle.so", 'int puts(); int clblasSgemm() { puts("chatter"); return 0; }', "-w")
    fatal = build(tmp_path / "fatal.so", "int CLBlastSgemm() { __builtin_trap(); }")
    found = checked(1, CLMATH_CLBLAS=idle, CLMATH_CLBLAST=fatal, CLMATH_CLFFT="")
    assert outcomes(found, "clblas") == ["wrong", "wrong"]
    assert outcomes(found, "clblast") == ["died"]
    assert outcomes(found, "clfft") == ["cannot run"]
    assert f"33 x 17 x 9 float32: died (running gemm with {fatal} on" in as_text(found)


def test_a_failed_build_is_told_once_with_its_cause_first(checked):
    libraries = {f"CLMATH_{name.upper()}": "" for name in NO_LIBRARIES}
    found = checked(1, PYOPENCL_BUILD_OPTIONS="-no-such-option", **libraries)
    (failure,) = found["build_failures"]
    assert "-no-such-option" in failure["cause"]
    assert "PYOPENCL_BUILD_OPTIONS" in failure["advice"]
    text = as_text(found)
    assert text.count(failure["advice"]) == text.count("Build on") == 1
    assert text.index(failure["cause"]) < text.index(failure["advice"]) < text.index("Build on")


def test_a_case_that_no_built_in_backend_can_run_fails_the_check():
    def rows(*results):
        return [dict(zip(["backend", "case", "outcome"], each.split(","), strict=True)) for each in results]

    assert check.passes(rows("builtin-cpu,a,cannot run", "builtin-portable,a,ok", "clfft,b,cannot run"))
    assert not check.passes(rows("builtin-portable,a,ok", "builtin-portable,b,cannot run", "clfft,b,ok"))
    assert not check.passes([])
