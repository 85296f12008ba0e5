"""The order in which a contraction takes its operands."""

import sys
from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from clmath._problem.contraction.subscripts import MAX_LABELS, Labels
from clmath._problem.contraction.term import Term
from clmath._problem.dft import integers

# The search for the best order takes a time that grows faster than the factorial of this.
_MAX_OPTIMAL_OPERANDS = 6
# Up to here it takes milliseconds. The greedy search may multiply two matrices before a matrix and a vector.
_QUICK_OPTIMAL_OPERANDS = 5
_MAX_SIZE_BITS = 1000  # of the product of all lengths, which numpy's search converts to a float

# As in numpy, each step takes the terms at these positions out of their list, and appends its result.
Path = tuple[tuple[int, ...], ...]
Search = Path | str | None  # a path, the name of numpy's search for one, or None for either that suits


def search_or_path(optimize: Any) -> Search:
    """einsum's argument `optimize`, in a form that can be part of a signature."""
    if optimize is None or isinstance(optimize, bool):
        return None
    if isinstance(optimize, str) and optimize in ("greedy", "optimal"):
        return optimize
    if isinstance(optimize, list | tuple) and optimize[:1] in (["einsum_path"], ("einsum_path",)):
        return tuple(integers("a step of optimize", step) for step in optimize[1:])
    raise ValueError(f"optimize is {optimize!r}; give 'greedy', 'optimal' or a path of numpy.einsum_path")


def path_for(search: Search, terms: Sequence[Term], output: Labels) -> Path:
    if isinstance(search, tuple):
        _check_path(search, len(terms))
        return search
    if len(terms) <= 2:
        return (tuple(range(len(terms))),)
    search = search or ("optimal" if len(terms) <= _QUICK_OPTIMAL_OPERANDS else "greedy")
    if search == "optimal" and len(terms) > _MAX_OPTIMAL_OPERANDS:
        raise ValueError(f"optimize='optimal' takes at most {_MAX_OPTIMAL_OPERANDS} operands; give 'greedy'")
    labels = [*dict.fromkeys(label for term in terms for label in term.labels)]
    if len(labels) > MAX_LABELS:
        raise ValueError(f"the operands have {len(labels)} distinct axes; einsum takes up to {MAX_LABELS}")
    letters = dict(zip(labels, ascii_letters, strict=False))
    inputs = ",".join("".join(letters[label] for label in term.labels) for term in terms)
    subscripts = f"{inputs}->{''.join(letters[label] for label in output)}"
    longest = 1 << _MAX_SIZE_BITS // max(len(labels), 1)
    stand_ins = [np.broadcast_to(False, [min(n, longest) for n in term.view.shape]) for term in terms]
    # Under its default limit on memory, numpy would leave steps of many operands, which are no products.
    path, _ = np.einsum_path(subscripts, *stand_ins, optimize=(search, sys.maxsize))
    return tuple(map(tuple, path[1:]))


def _check_path(path: Path, count: int) -> None:
    for step in path:
        if not step or len(set(step)) < len(step) or not all(0 <= position < count for position in step):
            raise ValueError(f"optimize has the step {step}; give distinct positions from 0 to {count - 1}")
        count -= len(step) - 1
    if count != 1 or not path:
        raise ValueError("the path in optimize ends before it has taken all operands")
