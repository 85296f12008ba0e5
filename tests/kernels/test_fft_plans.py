"""What FFT plans promise on any device, the one at hand or not, and what their templates refuse."""

from dataclasses import replace
from functools import cache
from math import prod

import numpy as np
import pytest
from test_fft_hermitian import LARGE_REAL
from test_fft_kernels import LARGE

from clmath._kernels.fft.cpu.planner import plan_cpu
from clmath._kernels.fft.gpu.nvidia.checks import FusedPassesCheck, LargeLocalMemoryCheck, StreamingCheck
from clmath._kernels.fft.gpu.nvidia.planner import plan_hopper
from clmath._kernels.fft.gpu.planner import plan_portable
from clmath._kernels.scratch import Scratch
from clmath._problem.dft import Kind
from clmath._problem.lengths import bluestein_length

from fake_devices import H100, SERVER
from fft_samples import paths, samples, transform, with_response

SMALL = replace(H100, max_group_size=64, local_bytes=16 << 10, nvidia_capability=None)
PLANNERS = [(plan_hopper, H100), (plan_portable, SMALL), (plan_cpu, SERVER)]


def calls_of(plan, profile, *arguments, **options):
    return plan(transform(*arguments, **options), profile, Scratch())


def scratch_of(plan, profile, *arguments, **options):
    scratch = Scratch()
    plan(transform(*arguments, **options), profile, scratch)
    return scratch.peak_bytes


@cache
def sampled():
    return samples(H100) | samples(SERVER)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_every_length_fits_a_small_device(dtype):
    for length in [*range(1, 4200, 61), 1024, 2048, 65537, 1 << 24]:
        for call in calls_of(plan_portable, SMALL, (length, length % 50 + 1), dtype, (0, 1)):
            assert call.group_size <= SMALL.max_group_size
            assert call.source.local_points * np.dtype(dtype).itemsize <= SMALL.local_bytes


@pytest.mark.parametrize(("plan", "profile"), PLANNERS)
def test_scratch_is_bounded(plan, profile):
    assert scratch_of(plan, profile, (64, 1 << 20)) == 0
    assert scratch_of(plan, profile, (64, 1 << 20), "f4", kind=Kind.FROM_REAL) < 1.1 * 4 * (64 << 20)
    assert scratch_of(plan, profile, (900, 100003)) <= profile.scratch_limit
    assert scratch_of(plan, profile, (900, 512, 513), axes=(1, 2), kind=Kind.TO_REAL) <= profile.scratch_limit


@pytest.mark.parametrize(("plan", "profile"), PLANNERS)
@pytest.mark.parametrize("dtype", ["c8", "f4"])
def test_a_long_prime_takes_one_padded_line_of_scratch(plan, profile, dtype):
    prime = 10_000_019
    assert 0 < scratch_of(plan, profile, (prime,), dtype) <= 8 * bluestein_length(prime, prime)


def test_a_cpu_needs_one_program_for_all_shapes():
    calls = [c for n in range(1, 3000, 37) for c in calls_of(plan_cpu, SERVER, (n, 3 * n + 1), axes=(0, 1))]
    assert len({call.source for call in calls}) == 1


def test_padding_and_cropping_add_no_pass():
    assert len(calls_of(plan_portable, H100, (500, 700), axes=(0, 1), s=(640, 600))) == 2


def test_a_long_row_of_small_radices_takes_larger_ones():
    for radices in (25, 25, 5), (21, 16, 14), (10, 10, 7, 5), (5, 5, 5, 5), (16, 16, 16):
        (call,) = calls_of(plan_portable, H100, (4096, prod(radices)))
        assert call.source.passes[0].tile.radices == (radices,)


def test_bluesteins_convolution_takes_larger_radices_on_hopper_only_to_save_a_stage():
    def radices(length):
        (call,) = calls_of(plan_hopper, H100, (20000, length))
        return call.source.passes[0].tile.radices

    assert (radices(263), radices(719)) == (((24, 24),), ((16, 12, 8),))


def test_columns_that_start_within_sectors_are_the_middle_of_a_filter():
    for columns, lengths in (400, [384, 400, 384]), (405, [405, 384, 405]):
        calls = plan_hopper(with_response((64, 384, columns)), H100, Scratch())
        assert [each.length for call in calls for each in call.source.passes] == lengths


def test_sizes_follow_the_profile():
    (call,) = calls_of(plan_portable, H100, (4096, 1000))
    (wider,) = calls_of(plan_portable, replace(H100, simd_width=96), (4096, 1000))
    assert call.group_size % 96 and not wider.group_size % 96
    (columns,) = calls_of(plan_portable, replace(H100, cache_line_bytes=256), (128, 1 << 16), axes=(0,))
    assert columns.source.passes[0].lines == 256 // 8


@pytest.mark.parametrize(
    ("shape", "path"),
    [
        ((1 << 16, 617), "rader stages"),
        ((1 << 16, 6 * 53), "rader stages"),
        ((1 << 16, 2 * 47), "bluestein"),  # 46 is twice a prime
        ((100, 617), "bluestein"),  # too little to stream
        ((1 << 16,), "four-step"),
        ((100003,), "bluestein four-step"),
    ],
)
def test_the_choice_of_algorithm(shape, path):
    assert path in paths(calls_of(plan_hopper, H100, shape))


def test_only_large_data_on_hopper_is_bulk_copied():
    def bulk_sides(plan, rows):
        (call,) = calls_of(plan, H100, (rows, 100))
        return call.source.passes[0].bulk_sides

    assert bulk_sides(plan_hopper, 1 << 20) == ("source", "target")
    assert bulk_sides(plan_hopper, 1000) == bulk_sides(plan_portable, 1 << 20) == ()


def test_an_out_of_order_queue_gets_no_fused_passes():
    assert "fused" in paths(calls_of(plan_hopper, H100, (1 << 16,)))
    assert "fused" not in paths(calls_of(plan_hopper, replace(H100, runs_in_order=False), (1 << 16,)))


@pytest.mark.parametrize(("shape", "dtype", "options", "wanted"), LARGE + LARGE_REAL)
def test_the_paths_that_tests_expect_of_a_real_hopper(shape, dtype, options, wanted):
    real_kind = Kind.TO_REAL if options.get("inverse") else Kind.FROM_REAL
    axes = tuple(np.atleast_1d(options.get("axes", range(len(shape)))).tolist())
    calls = calls_of(
        plan_hopper, H100, shape, dtype, axes, real_kind if options.get("real") else Kind.COMPLEX
    )
    assert set(wanted.split(", ")) <= paths(calls)


@pytest.mark.parametrize(
    ("shape", "checks"),
    [
        ((16, 1024), []),
        ((16, 8192), [LargeLocalMemoryCheck]),
        ((1 << 16,), [FusedPassesCheck]),
        ((1 << 20, 100), [StreamingCheck]),
        ((4096, 8192), [LargeLocalMemoryCheck, StreamingCheck]),
    ],
)
def test_a_launch_has_a_check_for_each_feature_that_it_uses(shape, checks):
    (call,) = calls_of(plan_hopper, H100, shape)
    assert [type(check) for check in call.checks] == checks
    assert not any(call.checks for call in calls_of(plan_portable, H100, shape))


def test_all_shapes_share_three_checks_which_use_their_features():
    by_type = {type(check): check for call in sampled().values() for check in call.checks}
    assert len({check for call in sampled().values() for check in call.checks}) == len(by_type) == 3
    (large,) = by_type[LargeLocalMemoryCheck].calls(Scratch())
    assert 0.95 < 8 * large.source.local_points / H100.declarable_local_bytes <= 1
    assert "fused in parts" in paths(by_type[FusedPassesCheck].calls(Scratch()))
    assert {"bulk load", "bulk store", "row prefetch"} <= paths(by_type[StreamingCheck].calls(Scratch()))


@pytest.mark.parametrize(
    ("sample", "changes", "refusal"),
    [
        ("portable rows", {"dtype": np.dtype("f4")}, "complex64 or complex128"),
        ("portable rows", {"index_type": np.dtype("i2")}, "int32 or int64"),
        ("portable rows", {"radices": (2,)}, "each butterfly"),
        ("portable rows", {"lane_count": 4}, "one line"),
        ("hopper fused", {"tiles_per_group": 3}, "one tile for a group"),
        ("hopper bulk copies", {"group_size": 4}, "a work-item for each real"),
        ("cpu f4", {"lane_count": 3}, "2, 4, 8 or 16 lanes"),
        ("cpu f4", {"index_type": np.dtype("i4")}, "indices of int64"),
        ("cpu f4", {"source_type": np.dtype("c8")}, "the type of a real"),
        ("cpu f4", {"rank": 0}, "a dimension"),
    ],
)
def test_a_source_refuses_what_its_template_cannot_do(sample, changes, refusal):
    with pytest.raises(ValueError, match=f"needs [^,]*{refusal}"):
        replace(sampled()[sample].source, **changes)


@pytest.mark.parametrize(
    ("sample", "changes", "refusal"),
    [
        ("portable rows", {"padded_length": 512, "points": 512}, "multiply to the padded length"),
        ("portable rows", {"source_width": 2}, "packed reals for a wide access"),
        ("portable from real", {"source_width": 4}, "Makhoul's order"),
        ("portable from real", {"source_type": np.dtype("f2")}, "no wide conversions"),
        ("portable from real", {"to_real": True}, "one kind"),
        ("portable bluestein", {"filter_stride": None}, "a filter for Bluestein"),
        ("portable block", {"functions": ("response",), "from_real": True}, "line packed"),
        ("hopper bulk copies", {"dims": ()}, "rows in one piece"),
        ("hopper bulk copies", {"source_type": np.dtype("f2")}, "working precision"),
    ],
)
def test_a_source_refuses_a_pass_that_its_template_cannot_do(sample, changes, refusal):
    source = sampled()[sample].source
    with pytest.raises(ValueError, match=f"needs [^,]*{refusal}"):
        replace(source, passes=(replace(source.passes[0], **changes),))


def test_bulk_copies_are_refused_in_fused_passes():
    source = sampled()["hopper bulk copies"].source
    with pytest.raises(ValueError, match="a launch of its own"):
        replace(source, passes=(replace(source.passes[0], prefetch=None),) * 2)
