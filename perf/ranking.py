"""A suite's cases with the worst first: against the best peer of each, and against the floor."""

import statistics
from typing import Any, NamedTuple

from perf.cases import parse
from perf.report import Rows, Run, columns, microseconds, ratios, remarks, seconds_of, table

RANKED_SUITES = ("wide", "contractions")
_FLOOR_ROWS = 15
_LEAST_FLOOR_SECONDS = 10e-6  # under which the launch sets the pace


class _Row(NamedTuple):
    case: str
    seconds: float
    peer: str
    speed: float | None  # the peer's time over ours
    over_floor: float | None


def _row(run: Run, text: str, results: dict[str, Any]) -> _Row | None:
    ours = seconds_of(results, run["contestants"][0])
    if ours is None:
        return None
    times = [(seconds_of(results, name), name) for name in results if not name.startswith("clmath")]
    theirs, peer = min(((time, name) for time, name in times if time), default=(None, ""))
    case = parse(text)
    floor = case.bytes_moved / run["bytes_per_second"]
    has_floor = case.is_bound_by_memory and floor > _LEAST_FLOOR_SECONDS
    crosses_bus = case.host and run["machine"]["gpu"]
    return _Row(
        text, ours, peer, theirs and theirs / ours, ours / floor if has_floor and not crosses_bus else None
    )


def _table(rows: list[_Row]) -> str:
    def figure(ratio: float | None) -> str:
        return "" if ratio is None else f"{ratio:.2f}"

    lines = [
        [row.case, microseconds(row.seconds), row.peer, figure(row.speed), figure(row.over_floor)]
        for row in rows
    ]
    return table([["", "µs", "best peer", "its time over ours", "ours over the floor"], *lines])


def rankings(run: Run) -> dict[str, list[str]]:
    """The parts of the text for each of the run's ranked suites."""
    return {
        title: _ranking(run, title, rows) for title, rows in run["suites"].items() if title in RANKED_SUITES
    }


def _ranking(run: Run, title: str, results: Rows) -> list[str]:
    rows = [row for text, each in results.items() if (row := _row(run, text, each))]
    speeds = [row.speed for row in rows if row.speed]
    parts = [f"== {title}: {run['contestants'][0]} against the best peer"]
    parts.append(_table(sorted(rows, key=lambda row: row.speed or float("inf"))))
    if speeds:
        mean, slower = statistics.geometric_mean(speeds), sum(speed < 1 for speed in speeds)
        parts.append(f"geometric mean {mean:.2f}; slower in {slower} of {len(speeds)}")
    ours = run["contestants"][0]
    means = (
        f"{name} {statistics.geometric_mean(each.values()):.2f} in {len(each)} cases"
        for name in columns(run, results)
        if name != ours and (each := ratios(results, name, ours))
    )
    parts.append("; ".join(means))
    if far := sorted((row for row in rows if row.over_floor), key=lambda row: -(row.over_floor or 0)):
        parts.append(f"== {title}: the furthest from the floor, at {run['bytes_per_second'] / 1e9:.0f} GB/s")
        parts.append(_table(far[:_FLOOR_ROWS]))
    return [*parts, remarks(results)]
