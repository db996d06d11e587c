"""Conditional expressions, `and`, `or`, `not` and `in`, and the built-ins that test values."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .. import _errors, _native
from .._errors import CompileError
from .._native import Opcode, Scalar, Value
from ._calls import BUILTINS, call, iterate
from ._changes import consumed
from ._constructs import EXPRESSION, Body, cells_of
from ._flow import active_trace, branch
from ._handlers import before_risk
from ._identity import check_distinct, check_settled, is_compared_by_identity
from ._merge import Mismatch, SelectMerger, common_type, in_place_of
from ._objects import KINDS, SCALAR, TUPLE, read, write
from ._ranges import Range
from ._scalars import TypedScalar, as_number, as_value, is_dynamic, meeting_type, truth, wrap
from ._state import Snapshot
from ._text import Text
from ._trace import current


def test(x: Any) -> Any:
    """`bool(x)`, as a run-time value if need be."""
    known = truth(x)
    return known if type(known) is bool else wrap(known)


def not_(x: Any) -> Any:
    known = truth(x)
    return not known if type(known) is bool else wrap(_native.builder().unary(Opcode.Not, known))


def _select_scalar(condition: Value, values: Sequence[Any]) -> Any:
    builder, kind = _native.builder(), common_type(values)
    a, b = values if type(kind) is not Scalar else [as_value(builder, x, kind) for x in values]
    if kind is Scalar.Bool and b.constant is False:
        return wrap(builder.binary(Opcode.And, condition, a))
    if kind is Scalar.Bool and a.constant is True:
        return wrap(builder.binary(Opcode.Or, condition, b))
    return in_place_of(builder.select(condition, a, b), values)


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two values of one structure, which have both been computed."""
    condition = truth(condition)
    if type(condition) is bool:
        return if_true if condition else if_false
    merger = SelectMerger(Snapshot((), {}), functools.partial(_select_scalar, condition))
    try:
        value = merger.merge([if_true, if_false], ())
    except Mismatch as mismatch:
        raise _errors.here(CompileError, f"the value of this choice {mismatch}") from None
    merger.commit()
    return value


def choose(condition: Value, arms: tuple[Body, Body], written: Sequence[Body], plain: bool) -> Any:
    variables = cells_of(*written)
    # Arithmetic on scalars cannot fail or be seen, so it needs no branch.
    if plain and all(
        (held := read(cell)[1]) and KINDS[type(held[0])] == SCALAR for cell in variables.values()
    ):
        values = [arm() for arm in arms]
        if all(KINDS[type(x)] == SCALAR for x in values):
            return select(wrap(condition), *values)
    return branch(active_trace(), EXPRESSION, condition, arms, variables, is_expression=True)


def if_else(condition: Any, then: Body, otherwise: Body, plain: bool) -> Any:
    condition = truth(condition)
    if type(condition) is bool:
        return then() if condition else otherwise()
    return choose(condition, (then, otherwise), (then, otherwise), plain)


def and_(first: Any, rest: Body, plain: bool) -> Any:
    condition = truth(first)
    if type(condition) is bool:
        return rest() if condition else first
    kept = False if first._scalar is Scalar.Bool else first
    return choose(condition, (rest, lambda: kept), (rest,), plain)


def or_(first: Any, rest: Body, plain: bool) -> Any:
    condition = truth(first)
    if type(condition) is bool:
        return first if condition else rest()
    kept = True if first._scalar is Scalar.Bool else first
    return choose(condition, (lambda: kept, rest), (rest,), plain)


def assign(variable: Body, value: Any) -> Any:
    """`name := value`, where `variable` is a function that refers to the name alone."""
    if variable.__closure__:
        write(variable.__closure__[0], ((0,), (value,)))
    else:
        variable.__globals__[variable.__code__.co_names[0]] = value
    return value


def _holds_dynamic(x: Any) -> bool:
    if type(x) in (tuple, list):
        return any(map(_holds_dynamic, x))
    if hasattr(type(x), "__tegula_compared__"):
        return _holds_dynamic(x.__tegula_compared__())
    return is_dynamic(x) or type(x) is Text


def _expose(a: Any, b: Any) -> None:
    """Comparing dataclasses reads their fields."""
    if current.trace and min(KINDS[type(a)], KINDS[type(b)]) >= TUPLE:
        current.trace.reads.expose((a, b))


def _check_identities(a: Any, b: Any) -> None:
    if type(a) is type(b) and type(a) in (tuple, list):
        for pair in zip(a, b, strict=False):
            _check_identities(*pair)
    elif is_compared_by_identity(a):
        check_distinct(a, b)


def _has_parts(a: Any, b: Any) -> bool:
    """Whether `==` is that of the parts. A library object gives its own, as a tuple."""
    return type(a) is type(b) and (
        type(a) in (tuple, list) or hasattr(type(a), "__tegula_compared__")
    )


def equal(a: Any, b: Any) -> Any:
    """`a == b`, also for tuples and lists that hold run-time values."""
    if _has_parts(a, b) and (_holds_dynamic(a) or _holds_dynamic(b)):
        if type(a) not in (tuple, list):
            return a == b or equal(a.__tegula_compared__(), b.__tegula_compared__())
        return len(a) == len(b) and _all([equal(x, y) for x, y in zip(a, b, strict=True)])
    _expose(a, b)
    _check_identities(a, b)
    return a == b


def unequal(a: Any, b: Any) -> Any:
    if _has_parts(a, b):
        return not_(equal(a, b))
    _expose(a, b)
    _check_identities(a, b)
    return a != b


def _is_truth(x: Any) -> bool:
    if isinstance(x, TypedScalar):
        return x._is_number and x._scalar is Scalar.Bool
    return type(x) is bool


def is_(a: Any, b: Any) -> Any:
    """`a is b`, where a Boolean stands for Python's bool."""
    if a is b:
        return True
    if _is_truth(a) and _is_truth(b):
        return test(a == b)
    check_distinct(a, b)
    return False


def _id(x: Any) -> int:
    check_settled(x)
    return id(x)


def contains(item: Any, container: Any) -> Any:
    if type(container) is range and is_dynamic(item):
        container = Range(container.start, container.stop, container.step)
    if type(container) is Range:
        start, stop, step = container.start, container.stop, container.step
        inside = select(step > 0, (start <= item) & (item < stop), (stop < item) & (item <= start))
        return inside & ((item - start) % step == 0)
    searchable = isinstance(container, (tuple, list, set, frozenset, dict))
    if searchable and (_holds_dynamic(item) or any(map(_holds_dynamic, container))):
        return _any([equal(item, x) for x in container])
    _expose(item, container)
    if item in consumed(container):
        return True
    for x in container if searchable else ():
        _check_identities(item, x)
    return False


def _search(wanted: bool, items: Iterable[Any]) -> Any:
    """Whether any item's truth is `wanted`. A generator is not advanced past such an item."""
    is_lazy = isinstance(items, Iterator)
    remaining = iterate(items)
    found: Any = False
    ran_out = False

    def look() -> Any:
        nonlocal ran_out
        for item in remaining:
            return test(item) if wanted else not_(item)
        ran_out = True
        return False

    while not ran_out and found is not True:
        if found is False:
            found = look()
        elif is_lazy:
            found = test(choose(truth(found), (lambda: True, look), (), False))
        else:
            found = test(found | look())
    return found


def _any(items: Iterable[Any]) -> Any:
    return _search(True, items)


def _all(items: Iterable[Any]) -> Any:
    return not_(_search(False, items))


def _extreme(builtin: Any, code: Opcode, beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def better(a: Any, b: Any) -> Any:
        if not (is_dynamic(a) or is_dynamic(b)):
            return builtin(a, b)
        a, b = (x if isinstance(x, TypedScalar) else as_number(x) for x in (a, b))
        builder, scalar = _native.builder(), meeting_type(a, b)
        if scalar is Scalar.Bool:
            return a & b if code is Opcode.Min else a | b
        return wrap(
            builder.binary(code, as_value(builder, a, scalar), as_value(builder, b, scalar))
        )

    def extreme(*arguments: Any, key: Any = None, **options: Any) -> Any:
        items = list(iterate(arguments[0])) if len(arguments) == 1 else arguments
        if not items:
            return builtin(*arguments[1:], items, **options)
        if key is None:
            return functools.reduce(better, items)
        best, best_key = items[0], call(key, items[0])
        for item in items[1:]:
            item_key = call(key, item)
            best, best_key = select(beats(item_key, best_key), (item, item_key), (best, best_key))
        return best

    return extreme


def _cast(builtin: type, is_kept: Callable[[Any], bool], scalar: Scalar) -> Callable[..., Any]:
    def cast(*arguments: Any, **options: Any) -> Any:
        if len(arguments) != 1 or not is_dynamic(x := arguments[0]):
            return builtin(*arguments, **options)
        if is_kept(x._value.type.name):
            return x
        if "float" in x._value.type.name:
            for kind in (ValueError, OverflowError):
                before_risk(kind, "a conversion")
        return wrap(_native.builder().convert(x, scalar))

    return cast


def _range(*bounds: Any, **options: Any) -> Any:
    if options:
        return Range.with_options(*bounds, **options)
    return Range.of(*bounds) if any(map(is_dynamic, bounds)) else range(*bounds)


def _reversed(items: Any) -> Any:
    return items[::-1] if type(items) is range else reversed(items)


minimum = _extreme(min, Opcode.Min, operator.lt)
maximum = _extreme(max, Opcode.Max, operator.gt)

BUILTINS.update(
    (id(builtin), replacement)
    for builtin, replacement in (
        (min, minimum),
        (max, maximum),
        (any, _any),
        (all, _all),
        (bool, lambda x=False: test(x)),
        (int, _cast(int, lambda name: "int" in name, Scalar.I32)),
        (float, _cast(float, lambda name: "float" in name, Scalar.F32)),
        (range, _range),
        (reversed, _reversed),
        (id, _id),
        (operator.is_, is_),
        (operator.is_not, lambda a, b: not_(is_(a, b))),
        (operator.not_, not_),
        (operator.truth, test),
    )
)
