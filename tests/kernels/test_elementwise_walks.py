"""Each elementwise kernel reaches the right elements: in runs, tiles, blocks and several launches."""

from dataclasses import replace

import numpy as np
import pytest
from elementwise_checks import check_apply, queue_for, run_on_twins, skip_without_doubles, whole_numbers

from clmath._kernels.elementwise.apply import apply
from clmath._kernels.elementwise.copy import copy
from clmath._kernels.elementwise.gpu import LinearSource
from clmath._kernels.elementwise.gpu_narrow import ShortRowsSource
from clmath._kernels.elementwise.hermitian import fill_mirror
from clmath._kernels.elementwise.overlap_add import overlap_add
from clmath._opencl.launch import PlanningContext
from clmath._problem.functions.function import function_of
from clmath._problem.functions.trace import MAX_ARRAYS, MAX_NUMBERS, traced
from clmath._problem.operand import view_of
from clmath._problem.view import View
from clmath._runtime.lifetime import state_of

from fake_devices import H100, SERVER, UHD_620, run_on_oclgrind
from spy import launched
from support import normal, relative_error

both_kernels = pytest.mark.parametrize("kernels", ["cpu", "gpu"])


def run_planned(kernels, planner, *arrays, out, launch_bytes=None):
    """Gives the result, and the calls that `planner(profile, *views)` made."""
    queue, calls = queue_for(kernels), []

    def run(*twins, out):
        operands = {str(position): twin for position, twin in enumerate([*twins, out])}
        planning = PlanningContext(state_of(queue).device, queue)
        profile = replace(planning.profile, bytes_per_second=2 * (launch_bytes or np.inf))
        calls.extend(planner(profile, *(view_of(name, twin) for name, twin in operands.items())))
        buffers = {name: twin.base_data for name, twin in operands.items()}
        for launch in planning.bind(calls):
            launch.run(queue, buffers, {name: twin.offset for name, twin in operands.items()}, None)
        return out

    return run_on_twins(queue, run, *arrays, out=out), calls


def source_of(kernels, function, *arrays, out=None):
    """Checks the result."""
    with launched(queue_for(kernels)) as calls:
        check_apply(queue_for(kernels), function, *arrays, out=out)
    (call,) = calls
    return call.source


def test_a_gpu_loads_aligned_runs_as_vectors_and_finishes_the_rest():
    x, y = whole_numbers((5003,), "u1"), whole_numbers((5004,), "u1", 1)
    for length in 5003, 16, 5:
        source = source_of("gpu", np.subtract, x[:length], y[1 : length + 1])
        assert (source.width, source.accesses) == (16, ("dense", "strided", "dense"))


def test_a_gpu_takes_runs_only_where_all_rows_are_aligned():
    def function(z, column):
        return z * column

    z, column = whole_numbers((37, 12), "c8"), whole_numbers((37, 1), "f2")
    source = source_of("gpu", function, z, column)
    assert (source.width, source.accesses) == (2, ("dense", "repeated", "dense"))
    assert source_of("gpu", function, z[:, :11], column).width == 1


@pytest.mark.parametrize(
    ("rows", "columns", "has_margin"), [(70, 45, False), (3, 8191, True), (35, 1279, True)]
)
def test_a_gpu_transposes_in_tiles(rows, columns, has_margin):
    x, y = whole_numbers((2, rows, columns), "f4"), whole_numbers((2, columns, rows), "i2", 1)
    out = np.zeros((2, rows, columns + 2), "f4")[..., 1:-1]
    source = source_of("gpu", np.subtract, x, y.swapaxes(1, 2)[:, ::-1], out=out)
    assert source.accesses[1] == "transposed" and source.tile.rows < 2 * rows
    assert bool(source.tile.margin) == has_margin


@pytest.mark.parametrize(
    ("dtype", "rows", "columns", "widths", "is_ragged"),
    [("u1", 72, 132, (4, 4), False), ("u1", 75, 131, (4, 4), True), ("f2", 3, 901, (1, 2), True)],
)
def test_a_gpu_transposes_narrow_elements_in_words(dtype, rows, columns, widths, is_ragged):
    x, y = whole_numbers((3, rows, columns), dtype), whole_numbers((3, columns, rows), dtype, 1)
    # With an odd size, the last word of `y` reaches past its buffer.
    for view in y.swapaxes(1, 2), y[::-1, ::-1].swapaxes(1, 2):
        source = source_of("gpu", np.subtract, x, view)
        tile = source.tile
        assert source.accesses[0] == ("strided" if is_ragged else "dense")
        assert (tile.load_width, tile.store_width) == widths
        assert (bool(tile.margin), bool(tile.overlap)) == (is_ragged, is_ragged and tile.load_width > 1)


def test_a_gpu_moves_the_colours_of_bytes_between_planes_and_pixels_in_words():
    pixels = whole_numbers((2, 2300, 3), "u1")
    planes = pixels.swapaxes(1, 2).copy()
    for x, out, interleaves in (planes, pixels, True), (pixels, planes, False):
        source = source_of("gpu", np.negative, x.swapaxes(1, 2), out=np.zeros_like(out))
        assert (source.planes, source.interleaves, source.margin) == (3, interleaves, 0)


@pytest.mark.parametrize(("colours", "length"), [(2, 2041), (3, 1027), (3, 2301), (4, 3062), (5, 1024)])
def test_planes_and_pixels_may_start_and_end_within_words(colours, length):
    pixels = whole_numbers((3, length + 1, colours), "u1")[:, 1:]
    planes = whole_numbers((3, colours, length + 2), "u1", 1)[:, ::-1, 2:]
    for x, out, interleaves in (planes, pixels, True), (pixels, planes, False):
        source = source_of("gpu", np.negative, x.swapaxes(1, 2), out=out)
        assert (source.planes, source.interleaves, source.margin) == (colours, interleaves, 4)


def test_a_gpu_stores_words_in_rows_that_start_within_them():
    x, column = whole_numbers((9, 45), "u1"), whole_numbers((9, 1), "u1", 1)
    for length in 41, 42, 43:
        source = source_of("gpu", np.subtract, x[:, 2:][:, :length], column, out=x[:, 2:][:, :length])
        assert (source.gives_words, source.accesses) == ((True, False, True), ("dense", "repeated", "dense"))

    def planner(profile, source, target):
        return copy(profile, source, target, rolls={0: 1, 1: 7})

    actual, (call,) = run_planned("gpu", planner, x, out=np.ones((10, 51), "u1"))
    np.testing.assert_array_equal(actual, np.roll(np.pad(x, [(0, 1), (0, 6)]), (1, 7), (0, 1)))
    assert call.source.gives_words[0]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2"])
def test_a_gpu_loads_words_from_rows_that_start_elsewhere_than_the_targets(dtype):
    # With an odd size, the last word of `x` reaches past its buffer.
    x, y = whole_numbers((7, 271), dtype), whole_numbers((7, 267), "i1", 1)
    for first in 1, 2, 3, 4:
        source = source_of("gpu", np.maximum, x[::-1, first:][:, :267], y.astype(dtype)[:, ::-1])
        assert source.gives_words == (True, False, True)


@pytest.mark.parametrize(("dtype", "length"), [("u1", 3), ("u1", 5), ("u1", 27), ("u1", 254), ("f2", 21)])
def test_a_gpu_stores_words_that_span_two_short_rows(dtype, length):
    x, y = whole_numbers((3, 15, length + 2), dtype), whole_numbers((3, length, 15), dtype, 1)
    source = source_of("gpu", np.subtract, x[:, ::-1, 1:-1], y.swapaxes(1, 2))
    assert isinstance(source, ShortRowsSource)


def test_a_gpu_transposes_small_matrices_without_tiles():
    x = whole_numbers((40, 18, 20), "f4")
    assert isinstance(
        source_of("gpu", np.negative, x.swapaxes(1, 2), out=np.zeros((40, 20, 18), "f4")), LinearSource
    )


@pytest.mark.parametrize("columns", [3, 5, 150])
def test_a_cpu_applies_a_function_once_in_place_whatever_the_length_of_a_row(columns):
    z = whole_numbers((130, 160), "c8")[:, :columns]
    source = source_of("cpu", lambda z, h: z + h, z, whole_numbers((columns, 130), "f2").T, out=z)
    assert not source.on_cpu or ("transposed" in source.accesses) == (columns > 16)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "c8"])
def test_a_cpu_transposes_squares_that_overlap_at_the_edges(dtype):
    x = whole_numbers((2, 211, 38), dtype)
    for view in x.swapaxes(1, 2), x[:, ::-1, ::2].swapaxes(1, 2):
        source = source_of("cpu", lambda v: v, view, out=np.zeros(view.shape, dtype))
        assert not source.on_cpu or (source.accesses[0] == "transposed" and source.squares[0])


def test_a_cpu_copies_complex_doubles_as_words():
    skip_without_doubles("c16")

    def planner(profile, source, target):
        return copy(profile, source, target, rolls={0: 2, 1: 5})

    x = whole_numbers((7, 23), "c16")
    actual, (call,) = run_planned("cpu", planner, x, out=np.ones((7, 30), "c16"))
    np.testing.assert_array_equal(actual, np.roll(np.pad(x, [(0, 0), (0, 7)]), (2, 5), (0, 1)))
    assert not call.source.on_cpu or call.source.dtypes[0] == np.uint64


@both_kernels
def test_a_copy_crops_and_pads_and_then_rolls(kernels):
    def planner(profile, source, target):
        return copy(profile, source, target, rolls={0: 1, 1: 36, 2: 8})

    x = whole_numbers((4, 30, 44), "f4")
    expected = np.roll(np.pad(x[:3], [(0, 0), (0, 10), (0, 4)]), (1, 36, 8), (0, 1, 2))
    transposed = x.swapaxes(1, 2).copy().swapaxes(1, 2)
    for source, launch_bytes, least in (x, None, 1), (transposed, None, 1), (x, 300, 240):
        actual, calls = run_planned(
            kernels, planner, source, out=np.ones_like(expected), launch_bytes=launch_bytes
        )
        np.testing.assert_array_equal(actual, expected)
        assert len(calls) >= least


def test_a_real_scale_keeps_an_infinity_in_its_own_part():
    def planner(profile, source, target):
        return copy(profile, source, target, scale=2, conjugate=True)

    x = np.array([complex(np.inf, 1), 3 - 4j], "c8")
    np.testing.assert_array_equal(run_planned("cpu", planner, x, out=x)[0], [complex(np.inf, -2), 6 + 8j])


@both_kernels
@pytest.mark.parametrize(("dtype", "window_type", "hops"), [("f4", "f4", [1, 5, 23]), ("c8", "c8", [7])])
def test_overlap_add(kernels, dtype, window_type, hops):
    frames, window = normal((40, 3, 20), dtype).swapaxes(0, 1), normal(40, window_type, 1)[::-2]
    window[0] = 0
    for hop in hops:
        sums, energies = np.zeros((3, 39 * hop + 20), complex), np.zeros(39 * hop + 20)
        for index in range(40):
            sums[:, index * hop :][:, :20] += window.conj() * frames[:, index]
            energies[index * hop :][:20] += abs(window) ** 2
        for launch_bytes in None, 2000:
            actual, calls = run_planned(
                kernels,
                lambda profile, frames, window, target, hop=hop: overlap_add(
                    profile, frames, window, hop, target
                ),
                frames,
                window,
                out=np.ones(sums.shape, dtype),
                launch_bytes=launch_bytes,
            )
            assert relative_error(actual, sums / np.where(energies, energies, 1)) < 1e-6
            assert (len(calls) > 3) == bool(launch_bytes)


def test_a_mirror_is_filled_over_several_launches():
    expected = np.fft.fftn(normal((6, 3, 9)), axes=(0, 2)).astype("c8")
    half = np.where(np.arange(9) < 5, expected, np.nan)
    actual, calls = run_planned(
        "gpu", lambda profile, spectrum: fill_mirror(profile, spectrum, (0, 2)), out=half, launch_bytes=100
    )
    assert relative_error(actual, expected) < 1e-6 and len(calls) > 18


@pytest.mark.parametrize("profile", [H100, UHD_620, SERVER], ids=["H100", "UHD 620", "CPU"])
def test_launches_on_huge_arrays_are_bounded_and_have_long_offsets(profile):
    shape = 70_000, 70_000
    source, target = (View.dense(name, np.dtype("u1"), shape) for name in ("x", "out"))
    calls = copy(profile, source.T, target)
    margin = [calls[0].source.tile.margin if not profile.is_cpu else 0, 0, 0, 0]
    sizes = [int((call.arguments["axes"]["innermost_first"]["length"] - margin).prod()) for call in calls]
    assert sum(sizes) == target.size and max(sizes) <= min(2**30, profile.max_launch_bytes / 2)
    assert all(call.source.is_wide for call in calls)


@pytest.mark.parametrize(("group_size", "local_bytes"), [(1, 0), (24, 1024), (256, 4096), (1024, 48 << 10)])
def test_the_largest_function_fits_any_device(group_size, local_bytes):
    def largest(*values):
        return sum([*values[1:], *[1j] * MAX_NUMBERS], values[0])

    profile = replace(H100, max_group_size=group_size, local_bytes=local_bytes)
    target = View.dense("out", np.dtype("c16"), (300, 300, 300, 300))
    function = function_of(
        traced("f", largest, MAX_ARRAYS).trace, {}, [target.dtype] * MAX_ARRAYS, target.shape
    )
    call = apply(profile, function, [target.T] * MAX_ARRAYS, target)[0]
    assert call.group_size <= group_size
    assert call.arguments["axes"].nbytes + 16 * len(call.arguments) <= 1024
    if tile := getattr(call.source, "tile", None):
        assert MAX_ARRAYS * 16 * tile.local_elements <= local_bytes


def apply_a_complex_function(kernels):
    z = whole_numbers((19,), "c8")
    source_of(kernels, lambda z: np.where(z.real > 9, z * z, z.conj()).imag.astype("f2"), z)


SIMULATED = """
from functools import partial
import numpy as np
import elementwise_checks
import test_elementwise_walks as tests
from fake_devices import queue_like

queues = {
    "cpu": queue_like(is_cpu=True, vector_bytes=32),
    "gpu": queue_like(is_cpu=False, max_group_size=64, sector_bytes=32),
}
tests.queue_for = queues.get
tests.test_a_gpu_loads_aligned_runs_as_vectors_and_finishes_the_rest()
tests.test_a_gpu_takes_runs_only_where_all_rows_are_aligned()
tests.test_a_gpu_transposes_in_tiles(19, 159, True)
tests.test_a_gpu_transposes_narrow_elements_in_words("u1", 79, 67, (4, 4), True)
tests.test_a_gpu_stores_words_in_rows_that_start_within_them()
tests.test_a_gpu_loads_words_from_rows_that_start_elsewhere_than_the_targets("u1")
tests.test_a_gpu_stores_words_that_span_two_short_rows("u1", 5)
tests.test_a_gpu_moves_the_colours_of_bytes_between_planes_and_pixels_in_words()
tests.test_planes_and_pixels_may_start_and_end_within_words(3, 501)
tests.test_a_cpu_applies_a_function_once_in_place_whatever_the_length_of_a_row(21)
for kernels in queues:
    tests.test_a_copy_crops_and_pads_and_then_rolls(kernels)
    tests.test_overlap_add(kernels, "c8", "f4", [7])
    x = elementwise_checks.whole_numbers((3, 1100, 3), "i4")
    for subscripts in "ijk,ijk->k", "ijk,ijk->j":
        summed = elementwise_checks.run_on_twins(queues[kernels], partial(clmath.einsum, subscripts), x, x)
        assert (summed == np.einsum(subscripts, x, x)).all()
tests.apply_a_complex_function("gpu")
"""
COMPLEX_ON_A_CPU = """
import test_elementwise_walks as tests
from fake_devices import queue_like

tests.queue_for = {"cpu": queue_like(is_cpu=True, vector_bytes=32)}.get
tests.apply_a_complex_function("cpu")
"""


def test_clean_under_oclgrind():
    # Oclgrind cannot run an intrinsic that its optimiser leaves where it inlines a CPU's complex loads.
    unoptimised = "--data-races", "--uniform-writes", "--build-options", "-cl-opt-disable"
    run_on_oclgrind(SIMULATED)
    run_on_oclgrind(COMPLEX_ON_A_CPU, options=unoptimised)
