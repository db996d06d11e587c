"""What a kernel says about its control flow: ranges, compile-time values, choices and claims."""

import builtins
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, cast, overload

from .. import _errors, _native
from .._errors import CompileError
from .._tracer import _expressions, current_trace, select
from .._tracer._calls import call
from .._tracer._ranges import Range, unrolled
from .._tracer._scalars import is_dynamic
from ._numeric import Boolean, Integer, Numeric, from_value
from ._surface import operation
from ._values import TensorSSA, extremum, where

_T = TypeVar("_T")
_Function = TypeVar("_Function", bound=Callable[..., Any])


if TYPE_CHECKING:
    Constexpr = Annotated[_T, "constexpr"]
else:

    class Constexpr(Generic[_T]):
        """Annotates a parameter whose value is fixed when the function is compiled."""


def const_expr(x: _T) -> _T:
    """`x`, which must be known while compiling."""
    if isinstance(x, Numeric):
        hint = "drop `const_expr` to decide at run time, or make the value a `Constexpr`"
        return cast(_T, x._known("a `const_expr`", hint))
    return x


range = Range.with_options


class _Unrolled(Sequence[int]):
    """Like Python's range, which a `for` would make a run-time loop of."""

    def __init__(self, turns: builtins.range) -> None:
        self._turns = turns

    def __iter__(self) -> Iterator[int]:
        return unrolled(self._turns)

    def __len__(self) -> int:
        return len(self._turns)

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> "_Unrolled": ...
    def __getitem__(self, index: Any) -> Any:
        item = self._turns[index]
        return _Unrolled(item) if isinstance(item, builtins.range) else item


def range_constexpr(*bounds: Any) -> Sequence[int]:
    """A range whose turns are taken while compiling, with a Python int as the index."""
    if any(map(is_dynamic, bounds)):
        message = "the bounds of `range_constexpr` must be known while compiling"
        raise _errors.here(CompileError, f"{message}\nhint: use `range` to loop at run time")
    return _Unrolled(builtins.range(*bounds))


def _leaves(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, (tuple, list)):
            yield from _leaves(item)
        else:
            yield item


@operation
def min(*values: Any) -> Any:
    """The least of numbers, or of sequences of them; for tensor values, element by element."""
    return functools.reduce(functools.partial(extremum, _native.Opcode.Min), _leaves(values))


@operation
def max(*values: Any) -> Any:
    """The greatest of numbers, or of sequences of them; for tensor values, element by element."""
    return functools.reduce(functools.partial(extremum, _native.Opcode.Max), _leaves(values))


def _truth(x: Any) -> Any:
    return x.to(Boolean) if isinstance(x, TensorSSA) else Boolean(_expressions.test(x))


@operation
def and_(*conditions: Any) -> Any:
    """Whether all hold. Unlike `and`, this computes them all."""
    return functools.reduce(operator.and_, map(_truth, _leaves(conditions)))


@operation
def or_(*conditions: Any) -> Any:
    """Whether any holds. Unlike `or`, this computes them all."""
    return functools.reduce(operator.or_, map(_truth, _leaves(conditions)))


@operation
def not_(condition: Any) -> Any:
    return ~_truth(condition) if isinstance(condition, TensorSSA) else _expressions.not_(condition)


@operation
def select_(cond: Any, if_value: Any, else_value: Any) -> Any:
    """One of two values, which have both been computed."""
    return (where if isinstance(cond, TensorSSA) else select)(cond, if_value, else_value)


@operation
def assume(src: Any, divby: int | None = None) -> Any:
    """`src`, with the claim that it is a multiple of `divby`. The claim is verified."""
    if divby is None:
        return src
    if not isinstance(src, (int, Integer)) or (divby := operator.index(divby)) < 1:
        message = f"`assume` takes an integer and a positive divisor, not {src!r} and {divby!r}"
        raise _errors.here(CompileError, message)
    if is_dynamic(src):
        return from_value(_native.builder().claim(src, divby, "`assume`"))
    if int(src) % divby:
        raise _errors.here(
            CompileError, f"{src} is assumed to be a multiple of {divby}, but is not"
        )
    return src


@operation
def get_divisibility(x: Any) -> int:
    """A number that is known to divide the integer `x`."""
    if is_dynamic(x):
        return _native.Memory.alignment(x)
    return abs(operator.index(x))


def extract_mlir_values(obj: Any) -> list[Any]:
    """The scalars, pointers and other run-time parts of `obj`, for a class that lists its own."""
    if hasattr(obj, "__extract_mlir_values__"):
        return list(obj.__extract_mlir_values__())
    if isinstance(obj, (tuple, list)):
        return [leaf for part in obj for leaf in extract_mlir_values(part)]
    return [] if obj is None or isinstance(obj, (int, float, str, type)) else [obj]


def new_from_mlir_values(obj: Any, values: Sequence[Any]) -> Any:
    """What is like `obj`, and has these as its `extract_mlir_values`."""
    if hasattr(obj, "__new_from_mlir_values__"):
        return obj.__new_from_mlir_values__(values)
    if not isinstance(obj, (tuple, list)):
        return values[0] if extract_mlir_values(obj) else obj
    parts = []
    for part in obj:
        count = len(extract_mlir_values(part))
        parts.append(new_from_mlir_values(part, values[:count]))
        values = values[count:]
    return getattr(obj, "_make", type(obj))(parts)


def dsl_user_op(function: _Function) -> _Function:
    """Lets a function of the user's be called with or without `loc=` and `ip=`."""
    code = function.__code__
    taken = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    places = {name: None for name in ("loc", "ip") if name in taken}

    @functools.wraps(function)
    def run(*args: Any, loc: Any = None, ip: Any = None, **keywords: Any) -> Any:
        target = functools.partial(call, function) if current_trace() else function
        return target(*args, **places, **keywords)

    return cast(_Function, run)
