"""The search for one target's settings: its tiles if it has any, and then one setting at a time."""

from collections.abc import Callable, Sequence
from math import exp, inf, log, sqrt
from statistics import geometric_mean, stdev
from typing import NamedTuple

from clmath._backends.tuning.settings import TILES, Settings, Target, with_settings
from clmath._cli.cases import Case
from clmath._cli.probes import DeviceFacts
from clmath._cli.tuner.bench import Request, Search
from clmath._cli.tuner.tiles import measured_tiles
from clmath._cli.tuner.workloads import workload

_MOST_PASSES = 3  # over all the settings
_SMALLEST_BYTES = 1 << 20  # of a workload's operands
_MEMORY_SHARE = 256  # the device's memory holds this many of them


class _Rules(NamedTuple):
    case_gain: float  # a winner is this many times as fast on at least two cases
    mean_gain: float  # and this many on average, over the cases whose plans it changes
    long_seconds: float  # a workload grows until its first case takes this long
    largest_bytes: int


# A CPU's times vary more, since other programs share it.
_GPU_RULES, _CPU_RULES = _Rules(1.03, 1.02, 0.0015, 64 << 20), _Rules(1.1, 1.07, 0.005, 16 << 20)


class Finding(NamedTuple):
    settings: Settings  # empty if nothing is clearly faster than the device's own profile
    gain: float  # in speed over that profile: the geometric mean of all the cases
    cases: list[Case]
    is_complete: bool  # or else the time ran out


class SettingsSearch:
    def __init__(self, target: Target, device: DeviceFacts, is_late: Callable[[], bool]) -> None:
        self._target, self._device, self._is_late = target, device, is_late
        self._rules = _CPU_RULES if device.profile.is_cpu else _GPU_RULES
        self._cases: list[Case] = []
        self._best: Settings = {}

    def run(self, hints: Sequence[Settings]) -> Search[Finding | None]:
        """`hints` are tried first. The result is None if the device's own profile could not be timed."""
        cases = yield from self._fitting_workload()
        (own,) = yield self._request([{}], cases)
        self._cases = [case for case, seconds in zip(cases, own, strict=True) if seconds < inf]
        if not self._cases or self._is_late():
            return None
        yield from self._try(hints)
        yield from self._try([self._best | each for each in self._target.joint_choices])
        if self._target.has_tiles:
            yield from self._descend_with_new_tiles(cases)
        else:
            yield from self._descend()
        is_complete = not self._is_late()
        own, best = yield self._request([{}, self._best], self._cases, is_rematch=True)
        if not self.wins(best, own):
            return Finding({}, 1, self._cases, is_complete)
        return Finding(self._best, geometric_mean(own) / geometric_mean(best), self._cases, is_complete)

    def wins(self, new: list[float], old: list[float]) -> bool:
        gains = [before / after for after, before in zip(new, old, strict=True) if after != before]
        if inf in new or sum(gain >= self._rules.case_gain for gain in gains) < 2:
            return False
        # A mean within its own standard error may as well be a loss on other shapes.
        standard_error = stdev(map(log, gains)) / sqrt(len(gains)) if inf not in gains else 0
        return geometric_mean(gains) >= max(self._rules.mean_gain, exp(standard_error))

    def _fitting_workload(self) -> Search[list[Case]]:
        """It is large on a fast device, to fill it, and small on a slow one, to keep the trials short."""
        nbytes, most = (
            _SMALLEST_BYTES,
            min(self._rules.largest_bytes, self._device.memory_bytes // _MEMORY_SHARE),
        )
        while nbytes < most:
            ((seconds,),) = yield self._request([{}], workload(self._target, nbytes)[:1])
            if seconds >= self._rules.long_seconds:
                break
            nbytes = min(4 * nbytes, most)
        return workload(self._target, nbytes)

    def _descend_with_new_tiles(self, cases: list[Case]) -> Search[None]:
        """The other costs are fitted to the measured tiles first. Only then must those beat the old ones."""
        before = self._best
        tiles = yield from measured_tiles(self._target, self._device.profile, cases[:2])
        self._best = before | ({TILES: tiles} if tiles else {})
        yield from self._descend()
        challenger, self._best = self._best, before
        with_old_tiles = {name: x for name, x in challenger.items() if name != TILES}
        yield from self._try([before | with_old_tiles])
        yield from self._try([challenger])

    def _descend(self) -> Search[None]:
        """Gains that are each too small to count are tried together, after each pass."""
        for _ in range(_MOST_PASSES):
            before, slight = self._best, {}
            for name, values in self._target.choices.items():
                if self._is_late():
                    return
                if promising := (yield from self._try([self._best | {name: value} for value in values])):
                    slight[name] = promising[name]
            yield from self._try([self._best | slight])
            if self._best is before:
                return

    def _try(self, candidates: Sequence[Settings]) -> Search[Settings | None]:
        """The fastest winner takes over if it wins again, since the least of many times is partly luck.

        If there is no winner, it returns the fastest candidate that gains at all.
        """
        best, *others = yield self._request([self._best, *candidates], self._cases)
        ranked = sorted(zip(others, candidates, strict=True), key=lambda each: geometric_mean(each[0]))
        if winners := [candidate for times, candidate in ranked if self.wins(times, best)]:
            best, again = yield self._request([self._best, winners[0]], self._cases, is_rematch=True)
            if self.wins(again, best):
                self._best = winners[0]
            return None
        return next((each for times, each in ranked if geometric_mean(times) < geometric_mean(best)), None)

    def _request(
        self, candidates: Sequence[Settings], cases: list[Case], is_rematch: bool = False
    ) -> Request:
        profiles = [with_settings(self._device.profile, self._target, each) for each in candidates]
        return Request(self._target.backend, profiles, cases, is_rematch)
