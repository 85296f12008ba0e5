"""`post` runs inside each GPU kernel's epilogue, once for each result. A CPU can stand in for a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.special
from gemm_function_checks import check_awkward, check_post, whole
from gemm_queues import shared_queue_like

import clmath
from clmath._kernels.gemm.fusion import can_fuse
from clmath._kernels.gemm.method import plan
from clmath._kernels.gemm.nvidia.tensor_cores import can_fuse_accurately
from clmath._kernels.profile.gemm_costs import MmaTile, PortableTile
from clmath._kernels.render import render
from clmath._kernels.scratch import Scratch
from clmath._opencl.parameters import in_order, parameters_of
from clmath._problem.view import SCRATCH, View
from clmath._runtime.lifetime import state_of

from fake_devices import H100, SERVER, UHD_620, run_on_oclgrind
from gemm_samples import (
    CHOOSERS,
    backends_for,
    dense,
    is_of_tile,
    offering_only,
    planned,
    results_written,
    splitting,
    tiles_of,
    with_post,
)
from spy import launched
from support import normal, relative_error, wide

PROFILE = state_of(clmath.default_queue()).device.profile
SMALL_TILES = tuple(PortableTile(dtype, 2, 2, 8, 8, block_k=8, k_unroll=1) for dtype in "fFdD")
SMALL = replace(PROFILE.gemm, portable_tiles=SMALL_TILES)


def gpu(costs=SMALL, **profile):
    return shared_queue_like(is_cpu=False, gemm=costs, **profile)


def tiles_to_force():
    """A tile of each family, and of wgmma one for each way in which its epilogue and its registers differ."""
    yield pytest.param("builtin-portable", "float16", SMALL_TILES[0], id="portable-float16")
    yield pytest.param("builtin-portable", "complex64", SMALL_TILES[1], id="portable-complex64")
    if not PROFILE.is_cpu:
        largest = tiles_of("builtin-portable", "float32", PROFILE)[0]
        yield pytest.param("builtin-portable", "float32", largest, id="portable-largest")
    places = {"float16": [0, -1], "float32": [-2, -1], "complex64": [0, -1], "float64": [2]}
    for dtype, indices in places.items():
        backend = backends_for(dtype, PROFILE)[0]
        for index in indices if backend in ("builtin-hopper", "builtin-mma") else []:
            if backend == "builtin-hopper" or index >= 0:
                tile = tiles_of(backend, dtype, PROFILE)[index]
                yield pytest.param(backend, dtype, tile, id=f"{backend}-{dtype}-{index}")


@pytest.mark.parametrize(("backend", "dtype", "tile"), list(tiles_to_force()))
def test_each_family_of_tiles_applies_it_with_k_whole_and_split(backend, dtype, tile):
    only = offering_only(tile, PROFILE.gemm)
    for transposes_out in False, True:
        calls = check_awkward(gpu(splitting(only, 1)), backend, dtype, 131, 259, 75, transposes_out)
        assert is_of_tile(calls[-1].source, tile)
    calls = check_awkward(gpu(splitting(only, 4, in_kernel=True)), backend, dtype, 131, 259, 203)
    if isinstance(tile, PortableTile):
        assert is_of_tile(calls[-2].source, tile) and calls[-1].source.adds_slices
    else:
        assert is_of_tile(calls[-1].source, tile) and calls[-1].arguments["arrivals"]
    if isinstance(tile, MmaTile):
        assert check_awkward(gpu(splitting(only, 4)), backend, dtype, 131, 259, 203)[-1].source.adds_slices


def test_gemv_applies_it():
    for sizes in (3, 70, 21), (70, 3, 21):
        (call,) = check_awkward(gpu(), "builtin-portable", "float32", *sizes)
        assert call.source.kernel_name == "gemv"


def test_only_the_last_of_several_launches_that_add_slices_applies_it():
    queue = gpu(replace(SMALL, longest_running_sum=8), compute_units=1, resident_items=1)
    calls = check_awkward(queue, "builtin-portable", "float32", 3, 5, 300)
    assert [bool(call.source.post) for call in calls if call.source.adds_slices][-2:] == [False, True]


def test_panels_along_every_side():
    queue = gpu(splitting(SMALL, 1), float_flops_per_second=2 * 256**3)
    calls = check_awkward(queue, "builtin-portable", "float16", 260, 270, 300)
    assert any(call.source.post and call.source.kernel_name == "multiply_tiles" for call in calls)
    assert any(not call.source.post and call.arguments["a"].shape[-1] == 256 for call in calls)


def test_a_stack_is_one_tall_product_unless_a_captured_array_forbids_it():
    x, w = whole((4, 20, 9), "f4"), whole((9, 30), "f4", 1)
    for shape, rows in ((4, 20, 1), 80), ((30,), 80), ((4, 1, 30), 20):
        (call,) = check_post(gpu(), lambda y, mask: y * mask, [x, w], [whole(shape, "f4", 2)])
        assert call.arguments["out"].shape[-2] == rows


@pytest.mark.parametrize("slices", [1, 3])
def test_out_may_overlap_c_and_a_captured_array(slices):
    a, b, old = whole((20, 48), "f4"), whole((48, 20), "f4", 1), whole((20, 20), "f4", 2)
    for c, captured, is_direct in (old, old, True), (old.T, old, False), (old, old.T, False):
        calls = check_post(gpu(splitting(SMALL, slices)), lambda y, x: y * x, [a, b, c], [captured], out=old)
        assert (calls[-1].arguments["out"].operand != SCRATCH) == is_direct


@pytest.mark.parametrize(
    ("dtype", "function", "out_type"),
    [
        ("f4", lambda y: y > 2, None),
        ("c8", lambda z: z.real**2 + z.imag, None),
        ("f2", lambda y: (y * 1j).astype("c8"), None),
        ("f4", lambda y: y.astype("i2") // 3, "i8"),
        ("f4", lambda y: y / 4, "f2"),
    ],
    ids=["bool", "real", "complex", "integer", "half"],
)
def test_the_result_may_have_another_type(dtype, function, out_type):
    out = out_type and np.zeros((20, 30), out_type)
    check_post(gpu(), function, [whole((20, 9), dtype), whole((9, 30), dtype, 1)], out=out)


def relu(y):
    return np.maximum(y, 0)


def gelu(y):
    return 0.5 * y * (1 + scipy.special.erf(y * 0.5**0.5))


@pytest.mark.parametrize("bias_type", ["f2", "?"])
def test_a_bias_and_a_captured_row_are_loaded_once_for_a_column(bias_type):
    a, b = whole((70, 9), "f4"), whole((9, 45), "f4", 1)
    bias, row = whole((90,), "i1", 2).astype(bias_type)[::2], whole((45,), "f4", 3)
    queue = gpu()
    with launched(queue) as calls:
        result = clmath.gemm(
            a, b, bias, beta=3, post=lambda y: y * row, queue=queue, backend="builtin-portable"
        )
    np.testing.assert_array_equal(result, (a @ b + 3 * bias) * row)
    assert calls[-1].source.has_bias and calls[-1].source.post.row_vectors


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("activation", [relu, gelu])
def test_a_bias_and_an_activation_in_the_kernel_that_the_rules_choose(dtype, activation):
    queue, side = (gpu(), 40) if PROFILE.is_cpu else (clmath.default_queue(), 1536)
    x, w, bias = (
        normal((side, side), dtype) / side**0.5,
        normal((side, side), dtype, 1),
        normal(side, dtype, 2),
    )
    with launched(queue) as calls:
        result = clmath.gemm(
            x, w, bias, post=activation, out=np.empty_like(x), queue=queue, backend="builtin"
        )
    # If there is a tail, its launches follow.
    main = next(call.source for call in calls if call.source.kernel_name == "multiply_tiles")
    assert main.post and calls[-1].source.post and calls[0].source.factor_type == main.result_type == dtype
    assert main.has_bias and main.loops_over_runs == (activation is gelu)
    assert relative_error(result, activation(wide(x) @ wide(w) + bias)) < max(np.finfo(dtype).eps, 2e-6)


def test_a_function_with_too_much_code_or_too_many_arguments_runs_apart():
    a, arrays = whole((20, 20), "f4"), [whole(20, "f4", seed) for seed in range(7)]

    def long(y):
        for _ in range(200):
            y = -y
        return y

    def greedy(y):
        return sum((array * (y + 1) * 2 * 2 - 3 for array in arrays[1:]), y * arrays[0])

    for function in long, greedy:
        queue = gpu()
        with launched(queue) as calls:
            result = clmath.gemm(a, a, post=function, queue=queue, backend="builtin-portable")
        np.testing.assert_array_equal(result, function(a @ a))
        assert calls[-1].source.kernel_name == "elementwise" and not calls[0].source.post


@pytest.mark.parametrize("backend", backends_for("float16", PROFILE))
def test_halves_give_floats_without_being_converted(fresh_queue, backend):
    a, b, c = 100 * whole((136, 72), "f2"), 100 * whole((72, 40), "f2", 1), whole((136, 40), "f4", 2)
    with launched(fresh_queue) as calls:
        result = clmath.gemm(a, b, c, dtype="f4", queue=fresh_queue, backend=backend)
    np.testing.assert_array_equal(result, (wide(a) @ wide(b) + c).astype("f4"), strict=True)
    assert calls[0].arguments["a"].operand == "a" and calls[0].source.factor_type == np.float16
    assert abs(result).max() > np.finfo(np.float16).max


def test_long_sums_of_halves_have_the_accuracy_of_floats():
    a = abs(normal((256, 8192), "f2"))  # Terms of one sign show a bias.
    assert relative_error(clmath.gemm(a, a.T, dtype="f4"), wide(a) @ wide(a).T) < 3e-6


@pytest.mark.parametrize(("m", "k", "is_kept"), [(512, 256, True), (512, 257, False), (1, 8192, True)])
def test_tensor_cores_take_only_short_sums_of_halves_to_floats(m, k, is_kept):
    halves = dense("float16", m, m, k)
    problem = replace(halves, out=dense("float32", m, m, k).out, keeps_halves=True)
    assert can_fuse_accurately(CHOOSERS["builtin-hopper"], problem, H100) == is_kept


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
def test_all_functions_share_the_check_of_the_plain_kernel(dtype):
    for shape in (4096,) * 3, (250, 1900, 1200), (100, 100, 100):
        plain = dense(dtype, *shape)
        calls = planned("builtin-hopper", with_post(plain, lambda y, x: abs(y) > x, "f4"), H100)
        # Halves take another epilogue where it reads no matrix.
        with_c = planned("builtin-hopper", replace(plain, c=replace(plain.out, operand="c")), H100)
        assert calls[-1].source.post and calls[0].checks == with_c[0].checks


@pytest.mark.parametrize(("backend", "profile"), [("builtin-hopper", H100), ("builtin-portable", UHD_620)])
def test_large_plans_apply_it_once_within_the_working_space(backend, profile):
    for shape in (16384,) * 3, (2048, 2048, 262145), (64, 64, 1 << 27), (600, 600, 600, (400,)):
        problem, scratch = with_post(dense("float32", *shape), lambda y, x: y * x, "f4"), Scratch()
        calls = plan(CHOOSERS[backend], problem, profile, scratch)
        assert scratch.peak_bytes <= profile.scratch_limit
        # Of an emulated product and its fallback, only one runs.
        applying = [x for x in calls if getattr(x.source, "post", None) and not x.source.is_fallback]
        assert sum(map(results_written, applying)) == problem.out.size


@pytest.mark.parametrize(("backend", "profile"), [("builtin-hopper", H100), ("builtin-portable", UHD_620)])
def test_no_function_that_is_taken_passes_1024_bytes_of_arguments(backend, profile):
    def size(argument):
        if isinstance(argument, View):
            return 16
        return argument.dtype.itemsize if hasattr(argument, "dtype") else 8

    for plain in dense("complex64", 4096, 4096, 4096), dense("float32", 20, 20, 1 << 16, (2,) * 6):
        problems = [with_post(plain, lambda *x: sum(x), *["f4"] * count) for count in range(8)]
        for problem in [each for each in problems if can_fuse(each, profile)][-1:]:
            call = planned(backend, problem, profile)[-1]
            parameters = parameters_of(render(call.source), call.source.kernel_name)
            assert sum(map(size, in_order(call.arguments, parameters))) <= 1024
    assert not can_fuse(problems[-1], profile) and not can_fuse(problems[0], SERVER)


SCRIPT = """
from dataclasses import replace
from clmath._kernels.profile.gemm_costs import PortableTile
from fake_devices import H100, queue_like
from gemm_function_checks import check_awkward, check_post, whole
from gemm_samples import splitting

costs = replace(H100.gemm, portable_tiles=(PortableTile("f", 4, 2, 8, 8, block_k=8),))
for slices, sizes in (1, (19, 21, 5)), (2, (17, 18, 16)), (1, (3, 9, 5)):
    queue = queue_like(is_cpu=False, max_group_size=64, compute_units=2, gemm=splitting(costs, slices))
    calls = check_awkward(queue, "builtin-portable", "float16", *sizes)
    assert len(calls) == slices

# These buffers end with their last elements.
queue, old = queue_like(is_cpu=False, max_group_size=64, gemm=costs), whole((19, 21), "f4")
a, b = whole((19, 5), "f4", 1), whole((5, 21), "f4", 2)
check_post(queue, lambda y, x, row: y * x + row, [a, b, old], [old, whole(21, "f4", 3)], out=old)
"""


def test_clean_under_oclgrind():
    run_on_oclgrind(SCRIPT)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("place", [1, -3, -1])
def test_tensor_cores_store_four_results_at_once_and_no_more(dtype, place):
    if "builtin-hopper" not in backends_for(dtype, PROFILE):
        pytest.skip("needs a Hopper GPU")
    queue = shared_queue_like(
        gemm=offering_only(tiles_of("builtin-hopper", dtype, PROFILE)[place], PROFILE.gemm)
    )
    operands = whole((131, 72), dtype, 1), whole((72, 272), dtype, 2)[:, :264], whole(264, dtype, 3)
    for first in 4, 3:
        out = whole((133, 272), dtype)[1:-1, first:][:, :264]
        calls = check_post(
            queue,
            lambda y, row: np.maximum(y, row) * 2,
            operands,
            [whole(264, dtype, 4)],
            out=out,
            backend="builtin-hopper",
            alpha=0.5,
            beta=-2,
        )
        assert calls[-1].source.stores_quads and calls[-1].arguments["product"]["out_has_quads"] == (
            first == 4
        )
