"""Chooses along which axes a convolution goes in blocks, and their lengths, by an estimate of its time.

Times count points that one pass takes through memory, with no arithmetic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, hypot, log, prod

import numpy as np

from clmath._kernels.arithmetic import ceil_div, power_of_two_up_to, round_up
from clmath._kernels.fft.plan.convolution import fits_as_planes
from clmath._kernels.fft.plan.limits import Limits
from clmath._kernels.profile import DeviceProfile
from clmath._problem.convolution import ConvolutionProblem
from clmath._problem.lengths import prime_factors
from clmath._problem.window import Window

# A confined block reads at most this many times the taps, or else this many entries.
CONFINED_TAPS, CONFINED_ENTRIES = 16, 128
_SHORTEST_LENGTH = 16
_LINE_POINTS = 16  # what it costs to find a line
_LEAST_GAIN = 0.1  # the estimate is no better than this, so blocks must promise more
_LANE_CLOCKS_PER_STAGE = 7.5  # of one point in a radix-2 stage on a GPU, with its share of local memory
_CPU_STAGES_PER_TRIP = 24.0
_CPU_MIXED_TILE = 1.5
_TWIDDLE_STAGES = 4.0  # what the twiddles between two passes cost
# These are fitted to 60 shapes of planes on an H100.
_PLANE_ARITHMETIC_SHARE = 0.24  # that adds to the time of the trip through memory
_MOST_PLANE_CROWDING = 0.4  # from there on, a tile has a compute unit to itself
_PLANE_ROW_POINTS, _LONG_PLANE_ROW = 64, 128  # what a row's ragged ends cost, up to that length
_UNEVEN_PLANE_AXIS = 1.12  # with radices other than powers of two, some stages leave work-items idle


@dataclass(frozen=True, kw_only=True)
class PassCosts:
    """What the estimate knows of a device and its kernel. Sizes count points."""

    limits: Limits
    launch: float
    stages_per_trip: float  # radix-2 stages that take as long as the trip through memory
    overlaps: bool  # whether the arithmetic runs while other tiles wait for memory
    least_lines: int  # fewer take no less time
    column_lines: int  # in a tile of columns
    crowded_tile: int  # a tile this large doubles the time for each point
    cached: int
    # Added for each point if a tile of columns spans several blocks, which a CPU then loads lane by lane.
    mixed_tile: float
    aligned_entries: int  # rows are stored fastest from a multiple of this

    @staticmethod
    def on_gpu(profile: DeviceProfile, limits: Limits, dtype: np.dtype) -> "PassCosts":
        lanes = profile.double_lanes if dtype == np.complex128 else profile.float_lanes
        clocks_per_trip = 2 * dtype.itemsize / profile.memory_bytes_per_clock
        return PassCosts(
            limits=limits,
            launch=profile.fft.launch_bytes / dtype.itemsize,
            stages_per_trip=clocks_per_trip * lanes / _LANE_CLOCKS_PER_STAGE,
            overlaps=True,
            least_lines=profile.compute_units,
            column_lines=max(profile.cache_line_bytes // dtype.itemsize, 1),
            crowded_tile=profile.unit_local_bytes // dtype.itemsize,
            cached=profile.fft.fused_bytes // dtype.itemsize,
            mixed_tile=0,
            aligned_entries=2 * profile.sector_bytes // dtype.itemsize,
        )

    @staticmethod
    def on_cpu(profile: DeviceProfile, limits: Limits, dtype: np.dtype) -> "PassCosts":
        return PassCosts(
            limits=limits,
            launch=2 * limits.short_line_points,
            stages_per_trip=_CPU_STAGES_PER_TRIP,
            overlaps=False,
            least_lines=2 * limits.least_lines * profile.compute_units,
            column_lines=2 * limits.least_lines,
            crowded_tile=4 * limits.row_points,
            cached=limits.cached_bytes // dtype.itemsize,
            mixed_tile=_CPU_MIXED_TILE,
            aligned_entries=1,
        )

    def axis(self, length: int, lines: float, has_columns: bool, is_filtered: bool) -> float:
        """The time of one transform of these lines, or of their whole convolution."""
        factors = 1
        if not self.limits.fits(length, is_filtered=True, has_columns=has_columns):
            longest = min(self.limits.column_points, self.limits.filtered_points)
            factors, has_columns = max(ceil(log(length, max(longest, 2))), 2), True
        stages = _stages(length) / factors + _TWIDDLE_STAGES * (factors > 1)
        line = length ** (1 / factors)
        crowding = 1 + min(line * (self.column_lines if has_columns else 1) / self.crowded_tile, 1)
        points = max(lines * (length + _LINE_POINTS), self.least_lines * line)

        def one_pass(transforms: int) -> float:
            arithmetic = transforms * stages / self.stages_per_trip
            return self.launch + points * crowding * (
                hypot(1, arithmetic) if self.overlaps else 1 + arithmetic
            )

        return one_pass(2) + 2 * (factors - 1) * one_pass(1) if is_filtered else factors * one_pass(1)

    def planes(self, rows: int, row_points: int, count: float, kept_points: float) -> float:
        """The time of a convolution along two axes in one pass. Its overlaps are read from a cache."""
        points = rows * row_points
        crowding = 1 + min(points / self.crowded_tile, _MOST_PLANE_CROWDING)
        tiles = round_up(ceil(count), self.least_lines)  # in whole waves
        raggedness = 1 + _PLANE_ROW_POINTS / min(row_points, _LONG_PLANE_ROW)
        unevenness = _UNEVEN_PLANE_AXIS ** sum(n != power_of_two_up_to(n) for n in (rows, row_points))
        arithmetic = tiles * points * raggedness * unevenness * 2 * _stages(points) / self.stages_per_trip
        return self.launch + kept_points + _PLANE_ARITHMETIC_SHARE * crowding * arithmetic


def _stages(length: int) -> float:
    """Of radix 2. An odd radix does more work than its size accounts for."""
    return sum(1 if prime == 2 else 1.25 * log(prime, 2) for prime in prime_factors(length))


def in_blocks(
    problem: ConvolutionProblem, costs: PassCosts, *, is_prepared: bool, is_confined: bool
) -> ConvolutionProblem:
    """With the fastest windows.

    A prepared filter's spectrum costs no time. Confined blocks keep a NaN from spreading far.
    """
    windows = list(problem.geometry.windows)
    options = [_options(problem, window, costs, is_confined) for window in windows]

    def time(choice: Sequence[Window]) -> float:
        return _time(problem, choice, costs, is_prepared)

    best = windows = [choices[0] for choices in options]
    for _ in range(min(len(windows), 2)):  # One axis's best depends a little on the others.
        for i, choices in enumerate(options):
            best = min(([*best[:i], each, *best[i + 1 :]] for each in choices), key=time)
    if len(windows) == 2:  # Planes pay only if both axes change at once.
        pairs = (list(pair) for pair in product(*options))
        best = min([best, *(pair for pair in pairs if _are_planes(problem, pair, costs))], key=time)
    is_worth_it = is_confined or time(best) < (1 - _LEAST_GAIN) * time(windows)
    return problem.with_windows(best) if is_worth_it else problem


def _options(problem: ConvolutionProblem, whole: Window, costs: PassCosts, is_confined: bool) -> list[Window]:
    """The whole window comes first, if it is allowed."""
    assert problem.x
    signal_length = problem.x.shape[whole.axis]
    is_row = whole.axis == len(problem.out.shape) - 1
    options = [
        each
        for each in blocked(whole, costs.aligned_entries if is_row else 1)
        if each.block_size < signal_length
    ]
    reach = max(CONFINED_TAPS * whole.taps, CONFINED_ENTRIES)
    if is_confined and min(signal_length, len(whole.reads)) > reach:
        return [each for each in options if each.length + each.is_paired * each.block_size // 2 <= reach]
    return [whole, *options]


def blocked(whole: Window, alignment: int) -> Iterator[Window]:
    """The window in blocks of each likely length: the largest ones, and any that leave no remainder."""
    halves, history = 1 + whole.is_paired, whole.taps - 1
    power = power_of_two_up_to(max(whole.taps, _SHORTEST_LENGTH))
    while power < whole.length:
        for length in power, power * 5 // 4, power * 3 // 2, power * 15 // 8:
            step = length - history
            if 4 * step < length:
                continue
            size = halves * (step - step % alignment if step >= 8 * alignment else step)
            if size < whole.size:
                yield whole._replace(length=length, block_size=size)
                # A last block that is not full costs a launch.
                least = ceil_div(whole.size, halves * step)
                for count in range(least, min(least + least // 8, least + 64) + 1):
                    if count > 1 and whole.size % (halves * count) == 0:
                        yield whole._replace(length=length, block_size=whole.size // count)
                        break
        power *= 2


def _are_planes(problem: ConvolutionProblem, windows: Sequence[Window], costs: PassCosts) -> bool:
    return fits_as_planes(windows, len(problem.out.shape), costs.limits)


def _time(
    problem: ConvolutionProblem, windows: Sequence[Window], costs: PassCosts, is_prepared: bool
) -> float:
    assert problem.kernel
    filters = problem.kernel.size / prod(window.taps for window in windows)
    spectrum_points = filters * prod(window.length for window in windows)
    batch = problem.out.size / prod(window.size for window in windows)
    blocks = batch * prod(window.block_count for window in windows)
    if _are_planes(problem, windows, costs):
        kept_points = problem.out.size / (1 + problem.geometry.is_real)
        time = costs.planes(windows[0].length, windows[1].length, blocks, kept_points)
    else:
        time = _time_by_axes(problem, windows, costs)
    # The spectrum is read once for each point, from memory unless it stays in the cache.
    points = blocks * prod(window.length for window in windows)
    time += points / 2 * min(spectrum_points / (2 * costs.cached), 1)
    if not is_prepared:
        window, last_axis = windows[0], len(problem.out.shape) - 1
        time += costs.axis(window.length, spectrum_points / window.length, window.axis != last_axis, False)
    return time


def _time_by_axes(problem: ConvolutionProblem, windows: Sequence[Window], costs: PassCosts) -> float:
    time, points, last_axis = 0.0, float(problem.out.size), len(problem.out.shape) - 1
    for window in reversed(windows):
        is_last, has_columns = window is windows[0], window.axis != last_axis
        lines = points / window.size
        points = lines * window.block_count * window.length
        time += costs.axis(window.length, points / window.length, has_columns, is_last) * (
            1 if is_last else 2
        )
        columns = prod(problem.out.shape[window.axis + 1 :])
        if window.block_size and columns > 1 and columns % costs.column_lines:
            time += points * costs.mixed_tile * min(costs.column_lines / columns, 1)
        if window is windows[-1] and window.block_size and window.size % window.block_size:
            time += costs.axis(window.length, 0, has_columns, is_last)
    return time
