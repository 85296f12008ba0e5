"""Turns a contraction's terms into its steps."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from clmath._problem.apply import ApplyProblem
from clmath._problem.base import Problem
from clmath._problem.contraction.order import Path
from clmath._problem.contraction.pair import Pair, product_of
from clmath._problem.contraction.subscripts import Label, Labels
from clmath._problem.contraction.term import Lengths, Term, size_of
from clmath._problem.copy import CopyProblem
from clmath._problem.functions.expression import Expression, Node
from clmath._problem.functions.function import Function
from clmath._problem.summation import Summation, sum_type
from clmath._problem.view import SCRATCH

_ALIGNMENT = 4096  # of an array in scratch, as a library's sub-buffers need it

_Tree: TypeAlias = "Term | tuple[_Tree, ...]"


class StepWriter:
    """The values between the steps lie in the first `scratch_bytes` of scratch, and reuse it."""

    def __init__(self, dtype: np.dtype, lengths: Lengths) -> None:
        self.steps: list[Problem] = []
        self.scratch_bytes = 0
        self._dtype, self._lengths = dtype, lengths
        self._ends: dict[int, int] = {}  # of the arrays in scratch that are still to be read, by their starts

    def contract(self, terms: Sequence[Term], path: Path, out: Term) -> None:
        """It makes the path's products depth first, so that few values wait at a time."""
        trees: list[_Tree] = [*terms]
        for positions in path:
            taken = tuple(trees[position] for position in sorted(positions))
            trees = [tree for position, tree in enumerate(trees) if position not in positions]
            trees.append(taken if len(taken) > 1 else taken[0])
        self._evaluated(trees[0], [out], out)

    def _evaluated(self, tree: _Tree, later: list[Term], target: Term | None) -> Term:
        if isinstance(tree, Term):
            return self._combined([tree], later, target) if target else tree
        taken = [
            self._evaluated(branch, [*later, *_leaves(tree[:index] + tree[index + 1 :])], None)
            for index, branch in enumerate(tree)
        ]
        while len(taken) > 2:
            first, second, *others = sorted(taken, key=lambda term: term.view.size)
            taken = [self._combined([first, second], [*others, *later], None), *others]
        return self._combined(taken, later, target)

    def _combined(self, terms: list[Term], later: list[Term], target: Term | None) -> Term:
        """One or two terms, summed over the labels that no later one has. It is in `target` if given."""
        needed = {label for term in later for label in term.labels}
        if len(terms) == 2:
            terms = [
                self._reduced([term], needed.union(other.labels), None)
                for term, other in (terms, terms[::-1])
            ]
            kept = tuple(label for label in _labels_of(terms) if label in needed)
            pair = Pair(terms[0], terms[1], kept, self._lengths)
            if pair.summed and pair.suits_a_product:
                return self._multiplied(terms, pair, needed, target)
        return self._reduced(terms, needed, target)

    def _multiplied(self, terms: list[Term], pair: Pair, needed: set[Label], target: Term | None) -> Term:
        arrangement = pair.cheapest(self._dtype, target)
        a, b = map(self._arranged, terms, (arrangement.a, arrangement.b))
        dtype = self._dtype
        are_exact = np.can_cast(a.view.dtype, dtype) and np.can_cast(b.view.dtype, dtype)
        if len(arrangement.inner) < len(pair.summed) and are_exact:
            dtype = sum_type(dtype)  # so that partial sums of halves are not rounded
        result = (
            target if target and arrangement.result is None else self._new(dtype, arrangement.result or ())
        )
        self._add(product_of(a, b, arrangement.inner, result, dtype, self._lengths), [a, b])
        return result if result is target else self._reduced([result], needed, target, are_own_sums=True)

    def _arranged(self, term: Term, labels: Labels | None) -> Term:
        if labels is None:
            return term
        # It converts on its way, except halves, which tensor cores multiply fastest as they are.
        keeps_halves = term.view.dtype == np.float16 and self._dtype == np.float32
        copy = self._new(term.view.dtype if keeps_halves else self._dtype, labels)
        self._add(CopyProblem(copy.view.dtype, term.spread(labels, self._lengths), copy.view, ()), [term])
        return copy

    def _reduced(
        self, terms: list[Term], needed: set[Label], target: Term | None, *, are_own_sums: bool = False
    ) -> Term:
        """The terms multiplied element by element, and summed over the labels that are not needed."""
        labels = max(terms, key=lambda term: term.view.size).ordered(_labels_of(terms))
        summed = tuple(label for label in labels if label not in needed)
        if len(terms) == 1 and not summed and target is None:
            return terms[0]
        target = target or self._new(self._dtype, tuple(label for label in labels if label in needed))
        views = tuple(term.spread((*target.labels, *summed), self._lengths) for term in terms)
        types = [view.dtype for view in views]
        step: Problem
        if summed:
            function = _product(types, types[0] if are_own_sums else self._dtype, sum_type(self._dtype))
            step = Summation(self._dtype, function.expression, views, target.view)
        elif len(terms) == 2:
            step = ApplyProblem(_product(types, self._dtype, self._dtype), views, target.view)
        else:
            step = CopyProblem(self._dtype, views[0], target.view, ())
        self._add(step, terms)
        return target

    def _new(self, dtype: np.dtype, labels: Labels) -> Term:
        """In the first gap that holds it."""
        nbytes, start = size_of(labels, self._lengths) * dtype.itemsize, 0
        for taken, end in sorted(self._ends.items()):
            if start + nbytes <= taken:
                break
            start = end + -end % _ALIGNMENT
        self._ends[start] = start + nbytes
        self.scratch_bytes = max(self.scratch_bytes, start + nbytes)
        return Term.dense(dtype, labels, self._lengths, start)

    def _add(self, step: Problem, read: Sequence[Term]) -> None:
        """Each term is read by one step only."""
        self.steps.append(step)
        for term in read:
            if term.view.operand == SCRATCH:
                del self._ends[term.view.shift]


def _leaves(tree: _Tree) -> list[Term]:
    return [tree] if isinstance(tree, Term) else [term for branch in tree for term in _leaves(branch)]


def _labels_of(terms: Sequence[Term]) -> Labels:
    return tuple(dict.fromkeys(label for term in terms for label in term.labels))


def _product(types: Sequence[np.dtype], via: np.dtype, dtype: np.dtype) -> Function:
    """Of one or two arguments of these types, which are converted to `via` and multiplied in `dtype`."""
    nodes = [Node("array", dtype, (position,)) for position in range(len(types))]
    if len(types) == 2:
        nodes.append(Node("multiply", dtype, (0, 1)))
    return Function(Expression(tuple(nodes))).taking([via] * len(types)).taking(types)
