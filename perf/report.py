"""Runs as text. A run is the dict that `--json` saves; a ratio is a time over the first implementation's."""

import collections
import re
import statistics
from collections.abc import Mapping
from typing import Any

from perf.cases import parse

Run = dict[str, Any]
Rows = dict[str, dict[str, dict[str, Any]]]  # case -> implementation -> result


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:.{1 if seconds < 1e-4 else 0}f}"


def _mean(ratios: list[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}x" if ratios else ""


def seconds_of(results: dict[str, Any], name: str) -> float | None:
    """The time of a right answer. A wrong one has none that counts."""
    return results[name]["seconds"] if results.get(name, {}).get("status") == "ok" else None


def columns(run: Run, rows: Rows) -> list[str]:
    return [name for name in run["contestants"] if any(name in results for results in rows.values())]


def ratios(rows: Rows, name: str, baseline: str) -> dict[str, float]:
    pairs = {
        case: (seconds_of(results, name), seconds_of(results, baseline)) for case, results in rows.items()
    }
    return {case: theirs / ours for case, (theirs, ours) in pairs.items() if theirs and ours}


def sections(run: Run) -> dict[str, Rows]:
    """The rows by suite and operation, since those have different implementations."""
    grouped: dict[str, Rows] = collections.defaultdict(dict)
    for suite, rows in run["suites"].items():
        for case, results in rows.items():
            operation = _split(case)[0]
            if results:
                grouped[suite if operation in suite else f"{suite} {operation}"][case] = results
    return grouped


def _split(case: str) -> list[str]:
    """Into the first word, which the cases of a table share, and the rest."""
    return re.split("[-:]", case, maxsplit=1)


def short(case: str) -> str:
    return _split(case)[1]


def _times(rows: Rows, names: list[str]) -> str:
    baseline, *others = names
    ratio = {name: ratios(rows, name, baseline) for name in others}
    lines = [[f"µs (times {baseline}'s)", "", *names]]
    for case, results in rows.items():
        ours = seconds_of(results, baseline)
        line = [short(case), parse(case).rate(ours) if ours and not parse(case).overhead else ""]
        for name in names:
            seconds = seconds_of(results, name)
            cell = microseconds(seconds) if seconds else results.get(name, {}).get("status", "")
            line.append(cell + (f" {ratio[name][case]:5.2f}x" if case in ratio.get(name, ()) else ""))
        lines.append(line)
    lines.append(["geometric mean", "", "", *(_mean(list(ratio[name].values())) for name in others)])
    lines.append(["least", "", "", *(_mean(sorted(ratio[name].values())[:1]) for name in others)])
    totals = [sum(seconds_of(results, name) or 0 for results in rows.values()) for name in names]
    lines.append(["total of the right answers", "", *map(microseconds, totals)])
    return table(lines)


def _checks(rows: Rows, names: list[str]) -> str:
    def cell(result: dict[str, Any]) -> str:
        error = "" if result.get("error") is None else f"{result['error']:.1e} "
        return f"{error}{result['first']:5.2f}" if "first" in result else ""

    lines = [["relative error, first call in s", *names]]
    lines += [
        [short(case), *(cell(results.get(name, {})) for name in names)] for case, results in rows.items()
    ]
    firsts = [sum(results.get(name, {}).get("first", 0) for results in rows.values()) for name in names]
    lines.append(["total", *(f"{first:.2f}" for first in firsts)])
    return table(lines)


def remarks(rows: Rows) -> str:
    cases = collections.defaultdict(list)
    for case, results in rows.items():
        for name, result in results.items():
            if result["status"] != "ok":
                cases[name, result["status"]].append(f"{short(case)}: {result['reason']}")
    return "\n".join(
        f"{name} {status} {reasons[0][:400]}" + (f" (and {len(reasons) - 1} more)" if reasons[1:] else "")
        for (name, status), reasons in cases.items()
    )


def describe(run: Run) -> str:
    return "{device} ({platform}, driver {driver}); {host}".format(**run["machine"])


def tables(run: Run, ranked: Mapping[str, list[str]]) -> str:
    """`ranked` has the text for the suites that are shown in another way."""
    parts = [describe(run), *(part for each in ranked.values() for part in each)]
    others = {suite: rows for suite, rows in run["suites"].items() if suite not in ranked}
    for title, rows in sections(run | {"suites": others}).items():
        names = columns(run, rows)
        parts += [f"== {title}", _times(rows, names), _checks(rows, names), remarks(rows)]
    absent = (f"{name} is absent: {reason.splitlines()[0]}" for name, reason in run["absent"].items())
    return "\n\n".join(filter(None, [*parts, "\n".join(absent)]))


def best_of(runs: list[Run]) -> Run:
    """Repeated runs as one, with each implementation's least time for each case.

    A result that is no right answer prevails, so that a good run cannot hide it.
    """
    suites: dict[str, Rows] = {}
    for run in runs:
        for suite, rows in run["suites"].items():
            for case, results in rows.items():
                best = suites.setdefault(suite, {}).setdefault(case, {})
                for name, result in results.items():
                    if name not in best or (seconds_of(results, name) or 0) < (seconds_of(best, name) or 0):
                        best[name] = result
    return runs[0] | {"suites": suites}


def comparison(old: Run, new: Run) -> str:
    """How much faster each implementation has become, on the cases that both runs hold."""
    before = {case: results for rows in old["suites"].values() for case, results in rows.items()}
    parts = [f"old: {describe(old)}\nnew: {describe(new)}"]
    for title, rows in sections(new).items():
        rows = {case: results for case, results in rows.items() if case in before}
        names = columns(new, rows)
        gains: dict[str, list[float]] = {name: [] for name in names}
        lines = [["µs, old > new (speed-up)", *names]]
        for case, results in rows.items():
            lines.append([short(case)])
            for name in names:
                was, now = seconds_of(before[case], name), seconds_of(results, name)
                if was and now:
                    gains[name].append(was / now)
                    lines[-1].append(f"{microseconds(was)} > {microseconds(now)} {was / now:5.2f}x")
                else:
                    lines[-1].append(
                        " > ".join(r.get(name, {}).get("status", "-") for r in (before[case], results))
                    )
        if rows:
            lines.append(["least", *(_mean(sorted(each)[:1]) for each in gains.values())])
            lines.append(["geometric mean", *map(_mean, gains.values())])
            parts += [f"== {title}", table(lines)]
    return "\n\n".join(parts if parts[1:] else [*parts, "The runs have no case in common."])
