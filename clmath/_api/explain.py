"""Which backend a call takes, and why no other does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clmath._api.request import PlanOnly, PreparedCall


@dataclass(frozen=True)
class Explanation:
    """`backend` is None if the call needs none. `passed_over` gives the reason for each other candidate."""

    call: str
    backend: str | None
    passed_over: dict[str, str]

    def __str__(self) -> str:
        others = "".join(f"\n  not {name}: {reason}" for name, reason in self.passed_over.items())
        return f"{self.call}: {self.backend or 'nothing for a backend to compute'}{others}"


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Which backend `function(*args, **kwargs)` takes, and why each other is passed over.

    `function` is any of clmath or clmath.fft that takes a `backend`. The call is checked and planned, so
    it compiles and raises as it would, but it is not run: nothing is written to `out`.
    """
    call = function(*args, **kwargs | {"queue": PlanOnly(kwargs.get("queue"))})
    if not isinstance(call, PreparedCall):
        raise TypeError(f"{function!r} ran no backend; give one such as gemm, einsum or dft")
    selection = call.plan().selection
    return Explanation(str(call.plans.problem), selection.backend, dict(selection.passed_over))
