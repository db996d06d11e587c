"""What the user claims about values."""

from typing import Any

from ..._native import Hint, Value, builder
from ._constants import items_of, known_integer, plain
from ._tensor import described, tensor, to_tensor, within
from ._types import refuse

_LARGEST = 2**40
_slot: Any = vars(tensor.__base__)["_held"]


class _Hinted(tensor):
    """A tensor that a hint was given for, which then holds for its later uses in that region.

    Triton's hints mark the value itself, so programs write them as statements.
    """

    __slots__ = ()

    @property
    def _held(self) -> Any:
        original, *hinted = _slot.__get__(self)
        return next((value for value in reversed(hinted) if value.in_scope), original)


def _marked(x: tensor, value: Value) -> tensor:
    versions = _slot.__get__(x) if type(x) is _Hinted else [x._held]
    _slot.__set__(x, [*versions, value])
    x.__class__ = _Hinted
    return x._like(value)


def _hint(what: str, kind: Hint, input: Any, values: Any) -> Any:
    x = to_tensor(input)
    numbers = [known_integer(n, f"a number given to `{what}`") for n in items_of(values)]
    if len(numbers) != max(len(x._extents), 1) or min(numbers) < 1:
        raise refuse(f"`{what}` needs a positive number for each axis of {described(x)}: {numbers}")
    active, value = builder(), x._held
    # Padding need not be as the user claims.
    if (x.dtype._is_float and kind is not Hint.Constant) or within(x._extents) is not None:
        return input
    if not x._extents:
        if kind is not Hint.Multiple or numbers[0] == 1:
            return input
        value = active.claim(value, numbers[0], "`multiple_of`")
        return input if x._constant is not None else _marked(x, value)
    unit = x.dtype.element_ty._bytes if x.dtype._is_pointer else 1
    for axis, number in enumerate(numbers):
        power = min(number & -number, _LARGEST if kind is Hint.Multiple else x._extents[axis])
        if power > 1:
            value = active.hint(value, kind, axis, power, unit)
    return _marked(x, value)


def multiple_of(input: Any, values: Any) -> Any:
    """Claims that each run of consecutive numbers, or of addresses, starts at a multiple."""
    return _hint("multiple_of", Hint.Multiple, input, values)


def max_contiguous(input: Any, values: Any) -> Any:
    """Claims that each aligned run of that many elements counts up by one."""
    return _hint("max_contiguous", Hint.Contiguous, input, values)


def max_constancy(input: Any, values: Any) -> Any:
    """Claims that each aligned run of that many elements has one value."""
    return _hint("max_constancy", Hint.Constant, input, values)


def assume(cond: Any) -> None:
    """States a condition. Nothing is built on it, so a false one does no harm."""
    to_tensor(plain(cond))
