"""Records what a function does to a symbolic value. This runs on every call, so it leaves types for later."""

import sys
from collections.abc import Callable, Hashable
from functools import cache
from math import copysign
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from clmath._problem.functions.operations import FOR_ALL_NUMBERS, FOR_REAL_NUMBERS, SPECIAL

# A kernel's arguments must fit the 1024 bytes that OpenCL promises.
MAX_STEPS, MAX_ARRAYS, MAX_NUMBERS = 256, 8, 24

_UFUNCS = {getattr(np, name) for name in FOR_ALL_NUMBERS | FOR_REAL_NUMBERS}
_new_tuple = tuple.__new__
_WHOLE_TYPES = int, np.integer
_NUMBER_TYPES = float, int, complex, np.number, np.bool_

# The operation, which is a ufunc or one of the words below, and then its arguments.
#   "array", position       one of the function's arguments, or after them a captured array
#   "number", position, its type (Python's or numpy's), and what else about its value matters
#   "astype", step, dtype
#   "assign", step, step    the first in the type of the second, as `+=` leaves it
#   "real", "imag", "where", a clip's "at least" and "at most", and the ufuncs take steps
Step = tuple[Any, ...]
_ARGUMENTS = [("array", position) for position in range(MAX_ARRAYS)]


class Trace(NamedTuple):
    """All of a call of the function but its arrays and numbers. It is part of a call's signature."""

    name: str  # of the argument that gave the function
    steps: tuple[Step, ...]
    result: int
    argument_count: int
    array_names: tuple[str, ...]  # the operands of the captured arrays
    number_names: tuple[str, ...]  # the scalars


class Traced(NamedTuple):
    trace: Trace
    arrays: tuple[Any, ...]
    numbers: tuple[Any, ...]


def traced(name: str, function: Callable[..., Any], argument_count: int = 1) -> Traced:
    if not callable(function):
        raise TypeError(f"{name} is of type {type(function).__name__}; give a function, such as a lambda")
    tape = _Tape(name, argument_count)
    try:
        result = function(*[Symbol(tape, position) for position in range(argument_count)])
        if result is None or type(result) is tuple:
            raise TypeError(f"{name} returned {'nothing' if result is None else 'a tuple'}; return one value")
        result = tape.step_of(result)
    finally:
        tape.is_open = False
    names = _operand_names(name, len(tape.arrays), len(tape.numbers))
    # A named tuple's own constructor would add a microsecond to each call.
    trace = _new_tuple(Trace, (name, tuple(tape.steps), result, argument_count, *names))
    return _new_tuple(Traced, (trace, tuple(tape.arrays), tuple(tape.numbers)))


@cache
def _operand_names(name: str, arrays: int, numbers: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    array_names = tuple(f"{name}'s array {i + 1}" for i in range(arrays))
    return array_names, tuple(f"{name}'s number {i + 1}" for i in range(numbers))


class _Tape:
    __slots__ = "argument_count", "array_steps", "arrays", "is_open", "name", "numbers", "steps"

    def __init__(self, name: str, argument_count: int) -> None:
        self.name, self.argument_count, self.is_open = name, argument_count, True
        if argument_count > MAX_ARRAYS:
            self._refuse_more(MAX_ARRAYS, "arrays")
        self.steps: list[Step] = [*_ARGUMENTS[:argument_count]]
        self.arrays: list[Any] = []
        self.numbers: list[Any] = []
        self.array_steps: dict[int, int] = {}  # by the array's identity

    def add(self, step: Step) -> int:
        index = len(self.steps)
        if not self.is_open:
            _refuse_stranger()
        if index == MAX_STEPS:
            self._refuse_more(MAX_STEPS, "operations")
        self.steps.append(step)
        return index

    def step_of(self, value: Any) -> int:
        if isinstance(value, Symbol):
            return value.step if value.tape is self else _refuse_stranger()
        if type(value) is np.ndarray and not value.ndim:
            value = value[()]
        if isinstance(value, _NUMBER_TYPES):
            position = len(self.numbers)
            if position == MAX_NUMBERS:
                self._refuse_more(MAX_NUMBERS, "numbers")
            self.numbers.append(value)
            return self.add(("number", position, _type_of(value), _traits_of(value)))
        step = self.array_steps.get(id(value))
        if step is None:
            position = self.argument_count + len(self.arrays)
            if position == MAX_ARRAYS:
                self._refuse_more(MAX_ARRAYS, "arrays")
            self.arrays.append(value)
            step = self.array_steps[id(value)] = self.add(("array", position))
        return step

    def _refuse_more(self, limit: int, what: str) -> NoReturn:
        raise ValueError(f"{self.name} uses more than {limit} {what}; split it, with clmath.apply")


def _type_of(number: Any) -> Any:
    """A Python number takes the precision of what it meets. A bool or a numpy number keeps its own type."""
    kind = type(number)
    return kind if kind is float or kind is int or kind is complex else np.asarray(number).dtype


def _traits_of(number: Any) -> Hashable:
    """What tells apart numbers that validation treats differently, or that compare equal but are not."""
    if isinstance(number, _WHOLE_TYPES):
        whole = int(number)
        return whole < 0, (~whole if whole < 0 else whole).bit_length()
    real, imag = number.real, number.imag
    return not real and copysign(1, real), not imag and copysign(1, imag)


def _refuse_stranger() -> NoReturn:
    raise TypeError("this value belongs to another call of an elementwise function; keep none between calls")


def _refusing(what: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise TypeError(f"an elementwise function cannot {what}; {advice}")

    return refuse


_OUTSIDE = "do that to the array before the call, or to its result"
_refuse_writing_a_part = _refusing("write to .real or .imag", "build a new value, as in x + 1j * y")


def _operators(ufunc: np.ufunc) -> tuple[Any, Any]:
    """An operator and its reflected form. The mixin's go through numpy's dispatch, which is slower."""

    def forward(symbol: "Symbol", other: Any) -> "Symbol":
        tape = symbol.tape
        return Symbol(tape, tape.add((ufunc, symbol.step, tape.step_of(other))))

    def reflected(symbol: "Symbol", other: Any) -> "Symbol":
        tape = symbol.tape
        return Symbol(tape, tape.add((ufunc, tape.step_of(other), symbol.step)))

    return forward, reflected


class Symbol(NDArrayOperatorsMixin):
    """The value that a function is given. It stands for every element at once."""

    __slots__ = "step", "tape"

    def __init__(self, tape: _Tape, step: int) -> None:
        self.tape, self.step = tape, step

    def _apply(self, operation: Any, *operands: Any) -> "Symbol":
        tape = self.tape
        return Symbol(tape, tape.add((operation, *map(tape.step_of, operands))))

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __pow__, __rpow__ = _operators(np.power)
    __lt__, __gt__ = _operators(np.less)

    def __abs__(self) -> "Symbol":
        return Symbol(self.tape, self.tape.add((np.absolute, self.step)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> "Symbol":
        if method != "__call__":
            _refusing(f"use {ufunc.__name__}.{method}, which combines elements", _OUTSIDE)()
        if ufunc not in _UFUNCS and not _is_special(ufunc):
            _refusing(f"use {ufunc.__name__}", "write it with arithmetic and numpy's usual ufuncs")()
        result = self._apply(ufunc, *operands)
        if not options:
            return result
        (target,) = options.pop("out", (None,))
        if options or not isinstance(target, Symbol):
            _refusing(
                "give a ufunc options, or write to an array", "return the value, with .astype if need be"
            )()
        target.step = self._apply("assign", result, target).step
        return target

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        method = _FUNCTIONS.get(function)
        if method is None:
            if function is np.result_type and sys._getframe(1).f_globals["__name__"] == "pyopencl.array":
                return np.dtype(int)  # Its &, | and ^ make sure of integers before they defer to this value.
            advice = f"it may use ufuncs, np.where, np.clip and np.angle. For anything else, {_OUTSIDE}"
            _refusing(f"use np.{function.__name__}", advice)()
        return method(self, *arguments, **options)

    real = property(lambda self: _Part(self, "real"), _refuse_writing_a_part)
    imag = property(lambda self: _Part(self, "imag"), _refuse_writing_a_part)

    def conj(self) -> "Symbol":
        return self._apply(np.conjugate, self)

    conjugate = conj

    def astype(self, dtype: Any, *, copy: bool = True) -> "Symbol":
        return Symbol(self.tape, self.tape.add(("astype", self.step, np.dtype(dtype))))

    def copy(self) -> "Symbol":
        return Symbol(self.tape, self.step)

    def clip(self, min: Any = None, max: Any = None) -> "Symbol":
        return _clip(self, self, min, max)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # numpy and pyopencl probe for such names
            raise AttributeError(name)
        _refusing(f"use .{name} of its value", f"it sees one element at a time, so {_OUTSIDE}")()

    __bool__ = _refusing("branch on its value, as `if`, `and` and `max` do", "use np.where, & and np.maximum")
    __getitem__ = __setitem__ = _refusing(
        "index its value", "use np.where to treat some elements differently"
    )
    __iter__ = __len__ = _refusing("loop over its value", _OUTSIDE)
    __array__ = __float__ = __int__ = __complex__ = __index__ = _refusing(
        "turn its value into an array or a number, as the math module does", "use numpy's ufuncs on it"
    )


class _Part(Symbol):
    """In numpy .real and .imag are views, so they follow a later update of the whole in place."""

    __slots__ = "_name", "_whole"

    def __init__(self, whole: Symbol, name: str) -> None:
        self.tape, self._whole, self._name = whole.tape, whole, name

    step: Any = property(lambda self: self.tape.add((self._name, self._whole.step)), _refuse_writing_a_part)


def _is_special(ufunc: np.ufunc) -> bool:
    return (
        ufunc.__name__ in SPECIAL and getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc
    )


def _where(symbol: Symbol, condition: Any, *choices: Any) -> Symbol:
    if len(choices) != 2:
        _refusing("list indices with np.where", "give it the two values to choose from")()
    return symbol._apply("where", condition, *choices)


def _clip(
    symbol: Symbol, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    for operation, *bounds in ("at least", a_min, min), ("at most", a_max, max):
        for bound in bounds:
            a = a if bound is None else symbol._apply(operation, a, bound)
    return a


def _angle(symbol: Symbol, z: Symbol, deg: bool = False) -> Symbol:
    angle = symbol._apply(np.arctan2, z.imag, z.real)
    return symbol._apply(np.rad2deg, angle) if deg else angle


_FUNCTIONS: dict[Any, Callable[..., Symbol]] = {
    np.where: _where,
    np.clip: _clip,
    np.angle: _angle,
    np.real: lambda symbol, val: val.real,
    np.imag: lambda symbol, val: val.imag,
}
