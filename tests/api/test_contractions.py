"""einsum and tensordot give numpy's answers and refuse what numpy refuses, by the fewest steps."""

import functools
import string

import numpy as np
import pyopencl as cl
import pytest
from elementwise_checks import own_profile, queue_for, run_on_twins
from hypothesis import given, settings
from hypothesis import strategies as st

import clmath
from clmath._problem.contraction.problem import einsum_problem
from clmath._problem.copy import CopyProblem
from clmath._problem.gemm import GemmProblem
from clmath._problem.summation import Summation
from clmath._runtime.lifetime import state_of

from fake_devices import queue_like
from layouts import outs, views
from spy import launched
from support import COMPLETE, closed_gate, normal, relative_error, wide


def whole(shape, dtype="f4", seed=0):
    """Small whole numbers, whose sums of products are exact."""
    return normal(shape, "i1", seed).astype(dtype)


def check(queue, subscripts, *operands, out=None, **options):
    """For operands whose results are exact."""
    into = {"out": None if out is None else np.empty_like(out), "casting": "same_kind"}
    expected = np.asarray(np.einsum(subscripts, *operands, dtype=options.get("dtype"), **into))
    actual = run_on_twins(queue, functools.partial(clmath.einsum, subscripts, **options), *operands, out=out)
    np.testing.assert_array_equal(actual, expected, strict=True)


def problem_of(subscripts, *operands, out=None):
    """It needs no device. An operand may be just a shape."""
    arrays = {str(i): np.empty(x, "f4") if type(x) is tuple else x for i, x in enumerate(operands)}
    return einsum_problem(out=out, subscripts=subscripts, search=None, dtype=None, **arrays)


@st.composite
def equations(draw, lengths=(1, 2, 2, 3, 3, 5, 5, 7, 0)):
    """Valid subscripts, and the operands' shapes."""
    length_of = {letter: draw(st.sampled_from(lengths)) for letter in "abcXY"}
    unnamed = draw(st.lists(st.sampled_from(lengths), max_size=2))
    inputs, shapes = [], []
    for _ in range(draw(st.sampled_from([1, 2, 2, 2, 3, 4]))):
        letters = draw(st.lists(st.sampled_from("abcXY"), max_size=4))
        own = {letter: draw(st.sampled_from([length] * 5 + [1])) for letter, length in length_of.items()}
        shape = [own[letter] for letter in letters]
        if draw(st.integers(0, 3)) == 3:
            at, span = draw(st.integers(0, len(letters))), draw(st.integers(0, len(unnamed)))
            shape[at:at] = [draw(st.sampled_from([n, n, 1])) for n in unnamed[span:]]
            letters.insert(at, "...")
        inputs.append(letters)
        shapes.append(tuple(shape))
    subscripts = ", ".join(map("".join, inputs))
    if draw(st.integers(0, 3)):
        present = sorted({letter for letters in inputs for letter in letters})
        kept = [letter for letter in present if letter == "..." or draw(st.booleans())]
        subscripts += "->" + "".join(draw(st.permutations(kept)))
    return subscripts, shapes


@pytest.mark.parametrize("kernels", ["cpu", "gpu"])
@settings(max_examples=7)
@given(data=st.data(), equation=equations())
def test_generated_subscripts_on_any_views(kernels, data, equation):
    subscripts, shapes = equation
    operands = [data.draw(views(shape, "i4")) for shape in shapes]
    check(
        queue_for(kernels),
        subscripts,
        *operands,
        out=data.draw(outs(np.einsum(subscripts, *operands).shape, "i4")),
    )


def run_on_host(problem, operands):
    """Follows the steps in numpy, so that many plans are checked without compiling any."""
    out = np.zeros(problem.out.shape, "i8")
    memory = {str(i): x for i, x in enumerate(operands)} | {
        "out": out,
        "scratch": np.ones(problem.scratch_bytes, "u1"),
    }

    def array(view):
        return np.ndarray(
            view.shape, view.dtype, memory[view.operand].ravel("K"), view.shift, view.byte_strides
        )

    for step in problem.steps:
        *inputs, target = map(array, step.views)
        assert not any(np.shares_memory(x, target) for x in inputs)
        if isinstance(step, GemmProblem):
            target[...] = inputs[0] @ inputs[1]
        else:
            target[...] = functools.reduce(np.multiply, inputs).reshape(*target.shape, -1).sum(-1)
    return out


@pytest.mark.parametrize("launch_cost", [0, 1 << 18])
@settings(max_examples=120)
@given(equation=equations(lengths=(2, 3, 5, 6)))
def test_the_steps_of_generated_subscripts(launch_cost, equation):
    """Where launches cost nothing, even small operands are copied."""
    subscripts, shapes = equation
    operands = [
        np.asarray(whole(shape, "i8", seed), order="CF"[seed % 2]) for seed, shape in enumerate(shapes)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("clmath._problem.contraction.pair._LAUNCH_COST", launch_cost)
        problem = problem_of(subscripts, *operands)
    np.testing.assert_array_equal(run_on_host(problem, operands), np.einsum(subscripts, *operands))


@settings(max_examples=200)
@given(data=st.data(), equation=equations())
def test_damaged_subscripts_are_refused_just_where_numpy_refuses_them(data, equation):
    subscripts, shapes = equation
    at, cut = data.draw(st.integers(0, len(subscripts))), data.draw(st.integers(0, 1))
    piece = data.draw(st.sampled_from(["", "a", "X", "z", ",", ".", "...", "->", "-", " ", "1", "é"]))
    subscripts, operands = subscripts[:at] + piece + subscripts[at + cut :], [np.ones(x) for x in shapes]
    try:
        shape = np.einsum(subscripts, *operands).shape
    except ValueError:
        with pytest.raises(ValueError, match=r"give|must|needs|no operand|there are"):
            problem_of(subscripts, *operands)
    else:
        assert problem_of(subscripts, *operands).out.shape == shape


@pytest.mark.parametrize(
    ("subscripts", "shapes", "steps"),
    [
        ("ij,jk", [(90, 80), (80, 70)], [GemmProblem]),
        ("bqhd,bkhd->bhqk", [(4, 500, 8, 64), (4, 400, 8, 64)], [GemmProblem]),
        ("ijkl,klm->mij", [(40, 50, 60, 70), (60, 70, 80)], [GemmProblem]),
        ("ijk,jl->ilk", [(200, 300, 400), (300, 100)], [GemmProblem]),
        ("iij,jk->ki", [(90, 90, 80), (80, 70)], [GemmProblem]),
        ("ijk,kjl->il", [(900, 60, 70), (70, 60, 80)], [CopyProblem, GemmProblem]),
        ("bci,bdi->cd", [(20, 30, 4000), (20, 30, 4000)], [GemmProblem, Summation]),
        ("abcd,ebfd->aecf", [(24,) * 4] * 2, [CopyProblem, CopyProblem, GemmProblem, CopyProblem]),
        ("ijk,ik->j", [(90, 80, 70), (90, 70)], [Summation]),
        ("ij,ij->j", [(90, 80)] * 2, [Summation]),
        ("ijn,jn->in", [(3, 3, 900), (3, 900)], [Summation]),
    ],
)
def test_an_operand_is_copied_only_where_strides_make_it_no_matrix(subscripts, shapes, steps):
    assert [type(step) for step in problem_of(subscripts, *shapes).steps] == steps


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ijk,kjl->il", [(64, 64, 64)] * 2),
        ("bci,bdi->cd", [(3, 20, 700)] * 2),
        ("abcd,ebfd->aecf", [(16,) * 4] * 2),
    ],
)
def test_products_with_copies_and_partial_sums(queue, gemm_backend, subscripts, shapes):
    if gemm_backend == "builtin-mma":
        pytest.skip("on Hopper, builtin-mma does not take float32")
    operands = [whole(shape, seed=seed) for seed, shape in enumerate(shapes)]
    explanation = clmath.explain(clmath.einsum, subscripts, *operands, backend=gemm_backend)
    assert explanation.backend == gemm_backend and "; " in explanation.call
    actual = clmath.einsum(subscripts, *operands, backend=gemm_backend)
    np.testing.assert_array_equal(actual, np.einsum(subscripts, *operands, optimize=True), strict=True)


def test_the_order_is_numpys_and_values_between_steps_share_memory():
    shapes = [(100, 90), (90, 80), (80, 70), (70,)]
    assert [step.out.size for step in problem_of("ab,bc,cd,d", *shapes).steps] == [80, 90, 100]
    chain = ",".join(string.ascii_letters[i : i + 2] for i in range(51))
    problem = problem_of(chain, *[(64, 64)] * 51)
    long = np.broadcast_to(np.float32(1), 10**7)
    assert problem_of(",".join(string.ascii_letters) + "->", *[long] * 52).scratch_bytes < 1 << 20
    assert len(problem.steps) == 50 and problem.scratch_bytes <= 12 * 64 * 64 * 4


def test_many_operands_and_a_given_path(queue):
    turn = np.roll(np.eye(4, dtype="f4"), 1, 0)
    chain = ",".join(string.ascii_letters[i : i + 2] for i in range(51))
    np.testing.assert_array_equal(
        clmath.einsum(chain + "->aZ", *[turn] * 51), np.linalg.matrix_power(turn, 51)
    )
    operands = [whole((4, 4), seed=seed) for seed in range(3)]
    for optimize in False, "optimal", ["einsum_path", (2,), (0, 2), (1, 0)], ["einsum_path", (0, 1, 2)]:
        check(queue, "ij,jk,kl", *operands, optimize=optimize)


@pytest.mark.parametrize("kernels", ["cpu", "gpu"])
def test_long_sums_are_accurate_along_and_across_memory(kernels):
    x = abs(normal((3, 1100, 301)))[:, :, 1:]
    for subscripts in "ijk->", "ijk->i", "ijk->k", "ijk->ki":
        with launched(queue_for(kernels)) as calls:
            actual = run_on_twins(queue_for(kernels), functools.partial(clmath.einsum, subscripts), x)
        assert {call.source.kernel_name for call in calls} == {"summation"}
        assert relative_error(actual, np.einsum(subscripts, wide(x))) < 1e-6
    check(queue_for(kernels), "ij,ji", whole((700, 50)), whole((50, 700), seed=1))


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_a_cpus_last_vector_counts_each_term_once(dtype):
    """It overlaps the one before, or has unused lanes. Neither may turn an infinity into NaN."""
    if not own_profile().is_cpu:
        pytest.skip("needs a CPU")
    queue = queue_for("cpu")
    for terms, sums in (21, 3), (3, 2), (9, 21):
        x = whole((sums, terms), dtype)
        x[0, terms - 2] = np.inf
        with launched(queue) as calls:
            check(queue, "ij->i", x)
            check(queue, "ij->j", x)
        assert {call.source.template for call in calls} == {"summation/cpu.cl.j2"}


@pytest.mark.parametrize(
    ("left", "right", "options"),
    [
        ("?", "?", {}),
        ("i1", "i1", {}),
        ("i1", "i1", {"out": np.zeros(9, "i4")}),
        ("u1", "c8", {}),
        ("f2", "f2", {}),
        ("i4", "f4", {"dtype": "f4"}),
    ],
)
def test_types(queue, left, right, options):
    a, b = whole((9, 40), left), whole((9, 40), right, 1)
    if left == "?":
        a[::2] = False
    elif left == "i1":
        a *= 9
    check(queue, "ij,ij->i", a, b, **options)
    check(queue, "ij,j->i", a, b[0], **options)


def test_halves_are_summed_as_floats():
    assert clmath.einsum("i->", np.ones(5000, "f2")) == 5000


def test_values_between_steps_that_cannot_fit_are_refused_at_once():
    outer_products_first = ["einsum_path", (0, 1), (0, 4), (0, 3), (0, 2), (0, 1)]
    with pytest.raises(clmath.DeviceMemoryError, match="between the steps"):
        clmath.einsum("a,b,c,a,b,c", *[np.ones(100_000, "f4")] * 6, optimize=outer_products_first)


def test_empty_axes(queue):
    a, b = whole((3, 0)), whole((0, 4))
    check(queue, "ij,jk", a, b, out=np.ones((4, 3), "f4").T)
    check(queue, "ij,jk,k->jk", a, b, whole(4))
    check(queue, "ij,j->i", whole((3, 1)), whole(0))


def test_out_may_overlap_any_operand(queue):
    x = whole((30, 30))
    check(queue, "ij,jk,kl", x, x.T, x, out=x)
    check(queue, "ij->ji", x, out=x)
    check(queue, "ij,ij->j", x, x, out=x[3])


def test_sublists_numbers_and_lists():
    a, b = whole((2, 3, 4)), whole((4, 3))
    for arguments in (
        (a, [..., 30, 1], b, (1, np.int8(2))),
        (a, [0, 1, 2], b, [2, 1], []),
        ("i,", [1, 2], True),
    ):
        np.testing.assert_array_equal(clmath.einsum(*arguments), np.einsum(*arguments), strict=True)
    in_single = clmath.einsum("ij,", b, 2.0, dtype="f4", queue=queue_like(has_double=False))
    np.testing.assert_array_equal(in_single, 2 * b, strict=True)
    assert clmath.einsum("...,", a, 2.0).dtype == np.einsum("...,", a, 2.0).dtype


@pytest.mark.parametrize("axes", [0, 1, (0, -1), ([2, 0], [0, 2]), np.array([[], []], int)])
def test_tensordot(queue, axes):
    a, b = whole((3, 4, 5)), whole((5, 2, 3), seed=1)
    actual = run_on_twins(queue, functools.partial(clmath.tensordot, axes=axes), a, b)
    np.testing.assert_array_equal(actual, np.tensordot(a, b, axes), strict=True)


def test_a_repeated_call_is_one_plan_and_waits_on_the_device(fresh_queue):
    x = whole((20, 20))
    twin, out = cl.array.to_device(fresh_queue, x), cl.array.zeros(fresh_queue, (), "f4")
    clmath.einsum("ij,jk,ki", twin, twin, twin, out=out).finish()
    with closed_gate(fresh_queue.context) as gate:
        clmath.einsum("ij,jk,ki", twin, twin, twin, out=out)
        with launched(fresh_queue) as calls:
            clmath.einsum("ij,jk,ki", twin, twin, twin, out=out, wait_for=[gate])
        assert not calls and out.events[-1].command_execution_status != COMPLETE
    assert len(state_of(fresh_queue).calls) == 1
    assert out.get() == np.trace(x @ x @ x)


X = np.ones((2, 3), "f4")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda: clmath.einsum("ij,jk", X, X),
            ValueError,
            "'j' has length 3 in operand 0 and 2 in operand 1",
        ),
        (lambda: clmath.einsum("ii", X), ValueError, "a diagonal needs equal"),
        (lambda: clmath.einsum("ij"), ValueError, "1 to 64 operands"),
        (lambda: clmath.einsum("ij," * 64 + "ij", *[X] * 65), ValueError, "1 to 64 operands"),
        (lambda: clmath.einsum(X), ValueError, "needs a string of subscripts"),
        (lambda: clmath.einsum(X, "ij"), TypeError, "give a string of subscripts first"),
        (lambda: clmath.einsum(X, [0, 52]), ValueError, "from 0 to 51"),
        (lambda: clmath.einsum(X, [0, 1.0]), TypeError, "holds 1.0"),
        (lambda: clmath.einsum("ij", X, dtype="i4"), TypeError, "cannot hold operand 0"),
        (lambda: clmath.einsum("ij", X, out=X.T.copy()), ValueError, "out has shape"),
        (lambda: clmath.einsum("ij", X, optimize="best"), ValueError, "optimize is 'best'"),
        (lambda: clmath.einsum("ij,ij", X, X, optimize=["einsum_path", (0, 2)]), ValueError, "from 0 to 1"),
        (lambda: clmath.einsum("ij,ij", X, X, optimize=["einsum_path", (0,)]), ValueError, "ends before"),
        (lambda: clmath.einsum("ij," * 6 + "ij", *[X] * 7, optimize="optimal"), ValueError, "at most 6"),
        (lambda: clmath.einsum("ij", X, backend="clfft"), ValueError, "backend is 'clfft'"),
        (lambda: clmath.tensordot(X, X, 1), ValueError, r"lengths \[3\] in a and \[2\] in b"),
        (lambda: clmath.tensordot(X, X, 3), ValueError, "give 0 to 2"),
        (lambda: clmath.tensordot(X, X, (2, 0)), np.exceptions.AxisError, "the axes of a"),
        (lambda: clmath.tensordot(X, X, ([0, -2], [0, 1])), ValueError, "at most once"),
        (lambda: clmath.tensordot(X, X, [0, 0, 0]), ValueError, "give a count"),
        (lambda: clmath.tensordot(X, X, 2.0), ValueError, "give an integer"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()
