"""The search, on made-up times."""

from contextlib import closing
from dataclasses import replace
from functools import cache
from math import inf

import pytest

from clmath._backends.tuning.settings import TARGETS
from clmath._cli.probes import DeviceFacts
from clmath._cli.tuner.bench import Bench
from clmath._cli.tuner.search import SettingsSearch
from clmath._kernels.gemm import portable
from clmath._kernels.gemm.product import Product
from perf import tuning

from fake_devices import H100

TARGET = TARGETS["dft complex64 builtin-portable"]
DEVICE = DeviceFacts((), replace(H100, simd_width=64, sector_bytes=64), 80 << 30)


def searched(seconds, hints=(), is_late=lambda: False):
    """`seconds` takes a profile, the case's number and the request."""
    search, times = SettingsSearch(TARGET, DEVICE, is_late).run(hints), None
    while True:
        try:
            request = search.send(times)
        except StopIteration as end:
            return end.value
        times = [[seconds(x, i, request) for i in range(len(request.cases))] for x in request.profiles]


def test_a_gain_that_needs_a_later_setting_is_found_in_the_next_pass():
    def seconds(profile, case, request):
        return 1 if profile.sector_bytes != 32 else 0.8 if profile.simd_width != 16 else 0.5

    found = searched(seconds)
    assert (found.settings, found.is_complete) == ({"sector_bytes": 32, "simd_width": 16}, True)
    assert found.gain == pytest.approx(2)


@pytest.mark.parametrize(
    "rival, is_kept",
    [
        ([0.9, 0.9], True),
        ([0.1], False),  # on one case only
        ([0.98] * 9, False),
        ([0.9, 0.9, 1.4], False),
        ([0.7, 0.7, 1.3, 1.3], False),
        ([0.1, 0.1, inf], False),
    ],
)
def test_only_a_clear_win_on_several_cases_is_kept(rival, is_kept):
    found = searched(lambda x, case, _: dict(enumerate(rival)).get(case, 1) if x.simd_width == 32 else 1)
    assert found.settings == ({"simd_width": 32} if is_kept else {})


def test_slight_gains_are_kept_together():
    found = searched(lambda x, *_: 1 - 0.02 * (x.simd_width == 32) - 0.02 * (x.sector_bytes == 16))
    assert found.settings == {"simd_width": 32, "sector_bytes": 16}


def test_a_win_that_does_not_repeat_is_dropped():
    assert not searched(
        lambda x, _, request: 0.5 if x.simd_width == 32 and not request.is_rematch else 1
    ).settings


def test_a_hint_reaches_what_single_steps_cannot():
    def seconds(profile, case, request):
        return 0.5 if (profile.simd_width, profile.sector_bytes) == (32, 32) else 1

    hint = {"simd_width": 32, "sector_bytes": 32}
    assert (searched(seconds).settings, searched(seconds, [hint]).settings) == ({}, hint)


def test_room_for_held_tiles_is_found_where_no_single_setting_gives_it():
    def seconds(profile, case, request):
        return 0.5 if (profile.register_file_bytes, profile.item_register_bytes) == (512 << 10, 2048) else 1

    found = searched(seconds)
    assert found.gain == 2
    assert all(value in TARGET.choices[name] for each in TARGET.joint_choices for name, value in each.items())


def test_a_slow_device_gets_small_cases():
    def largest_case(seconds_for_a_point):
        found = searched(lambda _, i, request: seconds_for_a_point * request.cases[i].problem().out.size)
        return found.cases[0].problem().out.size

    assert (largest_case(1e-11), largest_case(1e-7)) == (1 << 23, 1 << 17)


def test_the_best_so_far_is_kept_when_the_time_runs_out():
    seen = set()

    def seconds(profile, case, request):
        seen.add(profile.simd_width)
        return profile.simd_width * profile.sector_bytes

    found = searched(seconds, is_late=lambda: 16 in seen)
    assert (found.settings, found.is_complete) == ({"simd_width": 16}, False)


def test_nothing_is_found_where_nothing_runs():
    assert searched(lambda *_: inf) is None


@cache
def modelled_seconds(profile, case):
    """The profile's plan, on a device that does exactly what the H100's own profile expects."""
    product = Product.of(case.problem())
    method = portable.choose(product, profile)
    if not hasattr(method, "tile"):
        return 1e-4
    known = {tile._replace(slowdown=1): tile for tile in H100.gemm.portable_tiles}
    tile = method.tile._replace(slowdown=1)
    tiling = portable._tiling(known.get(tile, tile._replace(slowdown=1.2)), H100)
    return tiling._clocks(product, method.split(product, profile), 0, H100) / (H100.usual_clock_mhz * 1e6)


def test_another_vendors_profile_finds_a_modelled_devices_tiles_and_costs():
    def measure(requests):
        return [
            [[modelled_seconds(x, case) for case in each.cases] for x in each.profiles] for each in requests
        ]

    with closing(Bench(1, 20, print)) as bench:
        bench.measure = measure
        options = tuning.parse(["gemm float64", "--starts", "adreno"])
        ((own, adreno),) = tuning.prove(DEVICE._replace(profile=H100), bench, options)
    assert (own["start"], adreno["start"]) == ("nvidia-9.0", "adreno")
    assert max(own["tuned"], adreno["tuned"]) < 1.03 < 1.1 < adreno["untuned"]
