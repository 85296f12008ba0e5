"""A view whose axes go by labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from clmath._problem.contraction.subscripts import Label, Labels
from clmath._problem.view import SCRATCH, View

Lengths = Mapping[Label, int]


@dataclass(frozen=True)
class Term:
    """No label stands twice, and no axis has length 1."""

    view: View
    labels: Labels

    @staticmethod
    def of(view: View, labels: Labels) -> "Term":
        """Axes with the same label become their diagonal."""
        axes: dict[Label, tuple[int, int]] = {}
        for label, (length, stride) in zip(labels, view.axes(), strict=True):
            if length != 1:
                axes[label] = length, stride + axes.get(label, (0, 0))[1]
        return Term(view.with_axes(axes.values()), tuple(axes))

    @staticmethod
    def dense(dtype: np.dtype, labels: Labels, lengths: Lengths, shift: int = 0) -> "Term":
        """In scratch, with the first label outermost."""
        return Term(View.dense(SCRATCH, dtype, [lengths[label] for label in labels], shift), labels)

    def stride(self, label: Label) -> int:
        """In bytes, and zero for a label that it lacks."""
        return self.view.byte_strides[self.labels.index(label)] if label in self.labels else 0

    def ordered(self, labels: Iterable[Label]) -> Labels:
        """As they lie in its memory, the outermost first."""
        return tuple(sorted(labels, key=lambda label: -abs(self.stride(label))))

    @property
    def densest_label(self) -> Label | None:
        moving = self.ordered(filter(self.stride, self.labels))
        return moving[-1] if moving else None

    def spread(self, labels: Labels, lengths: Lengths) -> View:
        """With these axes. It repeats along those that it lacks, and is at the start of its others."""
        return self.view.with_axes((lengths[label], self.stride(label)) for label in labels)

    def without(self, labels: Sequence[Label]) -> "Term":
        kept = [axis for axis, label in enumerate(self.labels) if label not in labels]
        return Term(self.view.transposed(kept), tuple(self.labels[axis] for axis in kept))


def size_of(labels: Iterable[Label], lengths: Lengths) -> int:
    return prod(lengths[label] for label in labels)


def longest_run(labels: Iterable[Label], terms: Sequence[Term], lengths: Lengths) -> Labels:
    """Those of the labels that make the longest single axis in all the terms, the outermost first."""
    runs: list[Labels] = []
    for label in terms[0].ordered(labels):
        if runs and all(term.stride(runs[-1][-1]) == lengths[label] * term.stride(label) for term in terms):
            runs[-1] += (label,)
        else:
            runs.append((label,))
    return max(reversed(runs), key=lambda run: size_of(run, lengths), default=())
