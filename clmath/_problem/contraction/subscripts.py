"""The notations of einsum and tensordot, reduced to a label for each axis."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_letters
from typing import Any, NamedTuple

import numpy as np

from clmath._problem.dft import integers
from clmath._problem.view import View

MAX_LABELS = len(ascii_letters)  # numpy's limit, in its sublists and in its search for an order

Label = str
Labels = tuple[Label, ...]
Sublist = tuple[Any, ...]  # of letters or of integers, and perhaps an Ellipsis


class Sublists(NamedTuple):
    inputs: tuple[Sublist, ...]
    output: Sublist | None  # None where it is implicit


class Equation(NamedTuple):
    inputs: list[Labels]
    output: Labels
    lengths: dict[Label, int]  # after broadcasting


def sublist(name: str, given: Any) -> Sublist:
    """Of plain integers, so that it can be part of a signature."""
    if isinstance(given, str) or not isinstance(given, Sequence | np.ndarray) or not np.iterable(given):
        raise TypeError(
            f"{name} is of type {type(given).__name__}; give a string of subscripts first, "
            "or a list of integers after each operand"
        )
    for entry in given:
        if entry is not ... and (isinstance(entry, bool) or not isinstance(entry, int | np.integer)):
            raise TypeError(f"{name} holds {entry!r}; give integers, and perhaps an Ellipsis")
        if entry is not ... and not 0 <= entry < MAX_LABELS:
            raise ValueError(f"{name} holds {entry}; give integers from 0 to {MAX_LABELS - 1}")
    return tuple(entry if entry is ... else int(entry) for entry in given)


def parsed(subscripts: str) -> Sublists:
    inputs, arrow, output = subscripts.partition("->")

    def letters(text: str) -> Sublist:
        found: list[Any] = []
        for piece in text.split("..."):
            found += ..., *piece.replace(" ", "")
        if strays := [each for each in found if each is not ... and each not in ascii_letters]:
            raise ValueError(
                f"the subscripts {subscripts!r} have a stray {strays[0]!r}; give letters and '...' for the "
                "axes, commas between the operands, and perhaps '->' before the output"
            )
        return tuple(found[1:])

    return Sublists(tuple(map(letters, inputs.split(","))), letters(output) if arrow else None)


def einsum_equation(sublists: Sublists, views: Sequence[View]) -> Equation:
    if len(sublists.inputs) != len(views):
        raise ValueError(
            f"the subscripts are for {len(sublists.inputs)} operands, but there are {len(views)}"
        )
    spans = [_ellipsis_span(each, view) for each, view in zip(sublists.inputs, views, strict=True)]
    inputs = [_expanded(each, span) for each, span in zip(sublists.inputs, spans, strict=True)]
    counts = Counter(entry for each in sublists.inputs for entry in each if entry is not ...)
    output = sublists.output
    if output is None:
        output = ..., *sorted(entry for entry, count in counts.items() if count == 1)
    for entry, count in Counter(output).items():
        if count > 1:
            raise ValueError(f"the output has {_named(entry)} {count} times; give each at most once")
        if entry is not ... and entry not in counts:
            raise ValueError(f"the output has {_named(entry)}, which no operand has")
    if max(spans) and ... not in output:
        raise ValueError("an operand has axes under '...', so the output must have '...' too")
    return Equation(inputs, _expanded(output, max(spans)), _lengths(inputs, views))


def _named(entry: Any) -> Label:
    return "'...'" if entry is ... else f"subscript {entry!r}"


def _ellipsis_span(entries: Sublist, view: View) -> int:
    """The operand's axes that have no subscript."""
    ellipses = entries.count(...)
    if ellipses > 1:
        raise ValueError(f"{view.operand} has '...' {ellipses} times; give it at most once")
    named = len(entries) - ellipses
    if named > len(view.shape) or (named < len(view.shape) and not ellipses):
        raise ValueError(
            f"{view.operand} has shape {view.shape}, but {named} subscripts; "
            "give one for each axis, or '...' for the others"
        )
    return len(view.shape) - named


def _expanded(entries: Sublist, span: int) -> Labels:
    """Each label is the name by which errors speak of it."""
    unnamed = [f"axis {axis} of '...'" for axis in range(-span, 0)]
    return tuple(label for entry in entries for label in (unnamed if entry is ... else [_named(entry)]))


def _lengths(inputs: Sequence[Labels], views: Sequence[View]) -> dict[Label, int]:
    lengths: dict[Label, int] = {}
    owners: dict[Label, str] = {}
    for labels, view in zip(inputs, views, strict=True):
        own: dict[Label, int] = {}
        for label, length in zip(labels, view.shape, strict=True):
            if own.setdefault(label, length) != length:
                raise ValueError(
                    f"{label} has the lengths {own[label]} and {length} in {view.operand}; "
                    "a diagonal needs equal ones"
                )
            if lengths.get(label, 1) == 1:
                lengths[label], owners[label] = length, view.operand
            elif length not in (1, lengths[label]):
                raise ValueError(
                    f"{label} has length {lengths[label]} in {owners[label]} and {length} in {view.operand}; "
                    "they must be equal, or one must be 1"
                )
    return lengths


def tensordot_axes(axes: Any) -> int | tuple[tuple[int, ...], tuple[int, ...]]:
    """In plain integers, so that it can be part of a signature."""
    if not np.iterable(axes):
        return integers("axes", axes)[0]
    sides = tuple(axes)
    if len(sides) != 2:
        raise ValueError(f"axes is {axes!r}; give a count, or the axes of a and those of b")
    return integers("axes[0]", sides[0]), integers("axes[1]", sides[1])


def tensordot_equation(axes: Any, a: View, b: View) -> Equation:
    """`axes` comes from `tensordot_axes`."""
    if isinstance(axes, int):
        most = min(len(a.shape), len(b.shape))
        if not 0 <= axes <= most:
            raise ValueError(f"axes is {axes}; for the shapes {a.shape} and {b.shape}, give 0 to {most}")
        axes = range(-axes, 0), range(axes)
    summed_a, summed_b = _distinct_axes(a, axes[0]), _distinct_axes(b, axes[1])
    lengths_a, lengths_b = [a.shape[axis] for axis in summed_a], [b.shape[axis] for axis in summed_b]
    if lengths_a != lengths_b:
        raise ValueError(
            f"the summed axes have the lengths {lengths_a} in a and {lengths_b} in b; they must be equal"
        )
    left, right = ([f"axis {axis} of {view.operand}" for axis in range(len(view.shape))] for view in (a, b))
    for in_a, in_b in zip(summed_a, summed_b, strict=True):
        right[in_b] = left[in_a]
    inputs = [tuple(left), tuple(right)]
    output = tuple(label for label in (*left, *right) if (label in left) != (label in right))
    return Equation(inputs, output, _lengths(inputs, [a, b]))


def _distinct_axes(view: View, axes: Sequence[int]) -> list[int]:
    rank = len(view.shape)
    for axis in axes:
        if not -rank <= axis < rank:
            raise np.exceptions.AxisError(axis, rank, f"the axes of {view.operand}")
    plain = [axis % rank for axis in axes]
    if len(set(plain)) < len(plain):
        raise ValueError(f"the axes of {view.operand} are {tuple(axes)}; give each at most once")
    return plain
