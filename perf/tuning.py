"""`python -m perf.tuning`: does the tuner find this device's best settings from other vendors' profiles?

It runs clmath-tune's search from each, and times the results on random shapes that no search has seen.
The searches share their builds and their timings. No tuning file is read or written.
"""

import argparse
import json
import math
import random
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from clmath._backends.tuning.settings import Settings, Target, as_stored, with_settings
from clmath._cli import probes
from clmath._cli.cases import Case, Product, Transform
from clmath._cli.child import run
from clmath._cli.probes import DeviceFacts
from clmath._cli.text import describe_settings
from clmath._cli.tuner.bench import Bench, Request
from clmath._cli.tuner.display import Display
from clmath._cli.tuner.kernels import hints_for, in_rounds, targets_on
from clmath._cli.tuner.search import Finding, SettingsSearch
from clmath._cli.workers import worker_count
from clmath._kernels.profile.vendors import ARCHITECTURES, with_architecture
from clmath._problem.dft import Kind
from clmath._problem.lengths import convolution_length
from clmath._problem.operand import real_type

_STARTS = ["amd-gcn", "intel-xe", "apple", "adreno"]
_TOLERANCE = 1.05
_TIMEOUT = 60
_CASES = 36  # with a third as many, the choice of shapes moves a mean by several percent

Row = dict[str, Any]


def unseen_cases(target: Target, nbytes: int, seed: int) -> list[Case]:
    """Large enough that the device sets the pace, and not the host."""
    rng, elements = random.Random(seed), nbytes // np.dtype(target.dtype).itemsize

    def between(low: float, high: float) -> int:
        return max(1, round(math.exp(rng.uniform(math.log(low), math.log(high)))))

    def product() -> Case:
        side = math.isqrt(elements)
        while True:
            batch = between(2, 256) if rng.random() < 0.2 else 1
            m, n, k = (between(side / 64, side) for _ in range(3))
            if batch * m * n * k >= side**3 / 256 and batch * max(m * n, m * k, n * k) <= elements:
                return Product(target.dtype, m, n, k, rng.choice(["NN", "NT", "TN", "TT"]), batch)

    def transform() -> Case:
        rank = rng.choice([1, 1, 2, 2, 3])
        lengths = [between(16, (elements / 4) ** (1 / rank)) for _ in range(rank)]
        if rng.random() < 0.7:
            lengths = [convolution_length(length) for length in lengths]
        shape = max(1, between(elements / 4, elements) // math.prod(lengths)), *lengths
        kind = rng.choice([Kind.COMPLEX] * 4 + [Kind.FROM_REAL, Kind.TO_REAL])
        dtype = real_type(np.dtype(target.dtype)).name if kind is Kind.FROM_REAL else target.dtype
        return Transform(dtype, shape, tuple(range(1, 1 + rank)), kind)

    return [product() if target.operation == "gemm" else transform() for _ in range(_CASES)]


def prove(device: DeviceFacts, bench: Bench, options: argparse.Namespace) -> Iterator[list[Row]]:
    """For each target, a row for each start. The device's own architecture is the first."""
    starts = {device.profile.architecture: device} | {
        name: device._replace(profile=with_architecture(device.profile, name)) for name in options.starts
    }
    found: dict[str, dict[Target, Settings]] = {name: {} for name in starts}
    targets = [
        each
        for each in targets_on(device.profile)
        if any(set(x.split()) <= set(each) for x in options.kernels)
    ]
    for group in in_rounds(targets):
        bench.deadline = time.monotonic() + options.seconds
        searches = {
            (target, name): SettingsSearch(target, start, lambda: bench.is_late).run(
                hints_for(target, found[name])
            )
            for target in group
            for name, start in starts.items()
        }
        findings = {key: each or Finding({}, 1, [], False) for key, each in bench.run(searches).items()}
        bench.deadline = math.inf
        for (target, name), finding in findings.items():
            found[name][target] = finding.settings
        for target in group:
            cases = unseen_cases(target, options.megabytes << 20, options.seed)
            yield _compare(target, starts, {name: findings[target, name] for name in starts}, cases, bench)


def _compare(
    target: Target,
    starts: dict[str, DeviceFacts],
    findings: dict[str, Finding],
    cases: list[Case],
    bench: Bench,
) -> list[Row]:
    assert not any(case in finding.cases for case in cases for finding in findings.values())
    profiles = [start.profile for start in starts.values()]
    tuned = [with_settings(start.profile, target, findings[name].settings) for name, start in starts.items()]
    (times,) = bench.measure([Request(target.backend, profiles + tuned, cases, is_rematch=True)])
    before, after = times[: len(starts)], times[len(starts) :]
    best = min(map(geometric_mean, [before[0], *after]))
    return [
        {
            "target": str(target),
            "start": name,
            "untuned": geometric_mean(old) / best,
            "tuned": geometric_mean(new) / best,
            "is_complete": finding.is_complete,
            "settings": as_stored(finding.settings),
            "seconds": {str(case): pair for case, *pair in zip(cases, old, new, strict=True)},
        }
        for (name, finding), old, new in zip(findings.items(), before, after, strict=True)
    ]


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m perf.tuning", description=__doc__)
    parser.add_argument(
        "kernels", nargs="*", default=[""], help='only these, such as gemm or "dft complex64"'
    )
    parser.add_argument("--starts", nargs="+", default=_STARTS, choices=list(ARCHITECTURES), metavar="NAME")
    parser.add_argument(
        "--seconds", type=float, default=math.inf, help="for each of the two rounds of searches"
    )
    parser.add_argument("--megabytes", type=int, default=64, help="of the largest operand in the comparison")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", type=Path, help="save all settings and times there")
    return parser.parse_args(argv)


def report(device: DeviceFacts, options: argparse.Namespace) -> bool:
    """Whether every start has come within the tolerance."""
    print("Time over the best profile's: the geometric mean on shapes that the tuner did not time.")
    rows, workers = [], worker_count(device.memory_bytes)
    with closing(Display()) as display, closing(Bench(workers, _TIMEOUT, display.status)) as bench:
        for new in prove(device, bench, options):
            rows += new
            display.line(f"{new[0]['target']}, after {display.seconds:.0f} s")
            for row in new:
                note = describe_settings(row["settings"]) + ("" if row["is_complete"] else " (cut short)")
                display.line(f"  {row['start']:12} {row['untuned']:.3f} -> {row['tuned']:.3f}  {note}")
            if options.json:
                options.json.write_text(
                    json.dumps({"device": device.key, "rows": rows, "faults": bench.faults})
                )
        display.line(f"{bench.tally}, {len(bench.faults)} candidates failed")
    return all(row["tuned"] <= _TOLERANCE for row in rows)


def main(argv: list[str] | None = None) -> int:
    options, devices = parse(argv), run(_TIMEOUT, probes.devices)
    if problem := devices.failure or devices.facts.get("problem"):
        sys.exit(problem)
    if devices.facts["device"].profile.is_cpu:
        sys.exit("the default device is a CPU, and the profiles are those of GPUs")
    return 0 if report(devices.facts["device"], options) else 1


if __name__ == "__main__":
    sys.exit(main())
