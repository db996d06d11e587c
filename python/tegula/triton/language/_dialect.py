"""Where the Python in a block-level kernel means something else than in a thread-level one."""

import functools
import types
from collections.abc import Callable
from typing import Any

from ..._errors import warn_here
from ..._tracer import Dialect, _calls, _expressions
from ..._tracer._changes import consumed
from ..._tracer._constructs import Body
from ..._tracer._dialect import current
from ..._tracer._ranges import Range
from ..._tracer._scalars import truth
from . import _debugging, _types
from ._casts import converted
from ._constants import constexpr, plain
from ._operators import PropagateNan, as_mask, maximum, minimum
from ._shapes import full
from ._tensor import from_value, tensor, to_tensor

_NUMBERS = int, float, bool


def _outer(x: Any) -> Any:
    return x.value if type(x) is constexpr else x


def _local(x: Any) -> Any:
    """A number in a variable has a type, and the arithmetic of run-time values."""
    kind = type(x)
    if kind is tensor or current.trace is None:
        return x
    if kind is constexpr:
        return _local(x.value)
    if kind is tuple:
        return tuple(map(_local, x))
    return to_tensor(x) if kind in _NUMBERS else x


def _annotated(x: Any) -> Any:
    return tuple(map(_annotated, x)) if type(x) is tuple else plain(x)


def _perhaps_annotated(x: Any) -> Any:
    if type(x) is tuple:
        return tuple(map(_perhaps_annotated, x))
    if type(plain(x)) in _NUMBERS:
        warn_here(
            "Python has kept no source to say whether this is a `constexpr`, so it counts as one\n"
            "hint: write `name = value` or `name: tl.constexpr = value`, with single spaces, on "
            "one line, and with no bracket or `not` first; or put the function in a file"
        )
        return plain(x)
    return _local(x)


def _attribute(x: Any, name: str) -> Any:
    if type(x) is tensor and name != "value":
        return getattr(x, name)
    x = plain(x) if name == "value" else _outer(x)
    if name == "value" and not isinstance(x, types.ModuleType) and not hasattr(x, name):
        return x  # what Triton holds in a `constexpr` is bare here
    if type(x) in _NUMBERS and not hasattr(x, name):
        x = to_tensor(x)
    return _outer(_calls.attribute(x, name))


def _is_block(x: Any) -> bool:
    return isinstance(x, tensor) and bool(x._extents)


def _test(x: Any = False) -> Any:
    return as_mask(x) if _is_block(x) else _expressions.test(x)


def _not(x: Any) -> Any:
    return ~as_mask(x) if _is_block(x) else _expressions.not_(x)


def _as_operand(x: Any) -> Any:
    return as_mask(x if isinstance(x, tensor) else bool(x))


def _logical(decisive: bool) -> Callable[[Any, Body, bool], Any]:
    """`or` or `and`, whose result is `decisive` where the first operand is."""

    def combine(first: Any, rest: Body, is_plain: bool) -> Any:
        if not isinstance(plain(first), tensor):
            return first if bool(first) is decisive else rest()
        if is_plain or first._extents:
            a, b = as_mask(first), _as_operand(rest())
            return a | b if decisive else a & b
        shapes = []

        def second() -> tensor:
            shapes.append((result := _as_operand(rest()))._extents)
            return result

        def decided() -> tensor:
            return full(shapes[0] if shapes else (), decisive, _types.int1)

        goes_on = truth(_not(first) if decisive else first)
        return _expressions.choose(goes_on, (second, decided), (rest,), False)

    return combine


def _extreme(builtin: Any, of_tensors: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*arguments: Any, propagate_nan: Any = PropagateNan.NONE, **options: Any) -> Any:
        items = list(consumed(arguments[0]) if len(arguments) == 1 else arguments)
        if "key" in options or not any(isinstance(x, tensor) for x in items):
            return _calls.BUILTINS[id(builtin)](items, **options)
        return functools.reduce(lambda a, b: of_tensors(a, b, propagate_nan), items)

    return extreme


def _cast(builtin: type, kind: _types.dtype) -> Callable[..., Any]:
    def cast(*arguments: Any, **options: Any) -> Any:
        if len(arguments) != 1 or not isinstance(x := plain(arguments[0]), tensor):
            return builtin(*arguments, **options)
        is_kept = x.dtype._is_float == kind._is_float and x.dtype is not _types.int1
        return x if is_kept else converted(x, kind)

    return cast


def _range(*bounds: Any) -> Any:
    """Bounds that are typed give their type to the index, even where they are constants."""
    if any(
        isinstance(x, tensor) and (x._constant is None or x.dtype is not _types.int32)
        for x in bounds
    ):
        return Range.of(*bounds)
    return range(*bounds)


def _isinstance(x: Any, kinds: Any) -> bool:
    wanted = kinds if isinstance(kinds, tuple) else (kinds,)
    is_constant = x is None or isinstance(x, (*_NUMBERS, str, _types.dtype))
    return isinstance(x, kinds) or (is_constant and constexpr in wanted)


DIALECT = Dialect(
    from_value,
    advice="`tl.constexpr` values or `tl.static_range`",
    builtins={
        id(min): _extreme(min, minimum),
        id(max): _extreme(max, maximum),
        id(int): _cast(int, _types.int32),
        id(float): _cast(float, _types.float32),
        id(bool): _test,
        id(range): _range,
        id(isinstance): _isinstance,
        id(print): _debugging.device_print,
    },
    hooks={
        "local": _local,
        "perhaps_annotated": _perhaps_annotated,
        "annotated": _annotated,
        "outer": _outer,
        "attribute": _attribute,
        "test": _test,
        "not_": _not,
        "and_": _logical(False),
        "or_": _logical(True),
        "assert_": _debugging.assert_,
    },
    package=__package__,
)
