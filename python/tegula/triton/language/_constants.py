"""Values that are known while compiling. Inside a kernel they are Python's own objects."""

import builtins
import operator
from collections.abc import Callable, Iterator
from typing import Any

from ..._tracer._dialect import current
from ..._tracer._scalars import TypedScalar, as_number
from ._operand import Operand
from ._types import refuse


class constexpr(Operand):
    """Marks a parameter or a variable as known while compiling, or wraps such a global."""

    __slots__ = ("_wrapped",)
    _wrapped: Any

    def __new__(cls, value: Any) -> Any:
        if current.trace is not None:
            return plain(value)
        result = object.__new__(cls)
        result._wrapped = plain(value)
        return result

    def __class_getitem__(cls, item: Any) -> type:
        return cls

    def __reduce__(self) -> Any:
        return constexpr, (self._wrapped,)

    @property
    def value(self) -> Any:
        if current.trace is not None:
            current.trace.watch(self._wrapped)
        return self._wrapped

    def __repr__(self) -> str:
        return f"constexpr[{self.value}]"

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value)

    def __getitem__(self, index: Any) -> Any:
        return self.value[plain(index)]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)

    def logical_and(self, other: Any) -> Any:
        return constexpr(self.value and plain(other))

    def logical_or(self, other: Any) -> Any:
        return constexpr(self.value or plain(other))


def _lifted(function: Callable[..., Any], order: int = 1) -> Callable[..., Any]:
    return lambda *operands: constexpr(function(*map(_unwrapped, operands[::order])))


for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():
    setattr(constexpr, f"__{_name}__", _lifted(getattr(operator, f"__{_name}__")))
    setattr(constexpr, f"__r{_name}__", _lifted(getattr(operator, f"__{_name}__"), -1))
for _name in "lt le gt ge eq ne neg pos invert abs".split():
    setattr(constexpr, f"__{_name}__", _lifted(getattr(operator, _name)))


def _unwrapped(x: Any) -> Any:
    return x.value if type(x) is constexpr else x


def plain(x: Any) -> Any:
    """`x` without a `constexpr` around it; a scalar that is a constant, as its number."""
    if type(x) is constexpr:
        return x.value
    if isinstance(x, TypedScalar) and (number := x._constant) is not None:
        return number
    return x


def known_integer(x: Any, what: str) -> int:
    """An argument that has to be an integer, and known while compiling."""
    if type(x) is int:
        return x
    x = plain(x)
    if isinstance(x, TypedScalar):
        hint = "hint: compute it from parameters that are marked `tl.constexpr`"
        raise refuse(f"{what} must be known while compiling\n{hint}")
    if not isinstance(number := as_number(x), int):
        raise refuse(f"{what} must be an integer, not {x!r}")
    return int(number)


def items_of(x: Any) -> builtins.tuple[Any, ...]:
    """A sequence, or one item that stands for a sequence."""
    x = _unwrapped(x)
    return builtins.tuple(x) if isinstance(x, (builtins.tuple, list)) else (x,)


def spread(arguments: builtins.tuple[Any, ...]) -> builtins.tuple[Any, ...]:
    """The items of `f(x, 2, 3)` and of `f(x, (2, 3))` alike."""
    return items_of(arguments[0]) if len(arguments) == 1 else arguments


def axis_in(axis: Any, rank: int) -> int:
    axis = known_integer(axis, "an axis")
    if not -rank <= axis < rank:
        raise refuse(f"there is no axis {axis} in a block of rank {rank}")
    return axis % rank


def option(x: Any, what: str, choices: dict[Any, Any]) -> Any:
    """What `choices` has for an argument that names one of them."""
    x = plain(x)
    if not isinstance(x, (str, int, type(None))) or x not in choices:
        names = ", ".join(repr(choice) for choice in choices if choice)
        raise refuse(f"{x!r} is not {what}: choose from {names}")
    return choices[x]


class tuple(builtins.tuple[Any, ...]):
    """A tuple that mixes with lists, since a kernel's lists and tuples are one kind in Triton."""

    __slots__ = ()

    def __new__(cls, args: Any = (), type: Any = None) -> "tuple":
        return super().__new__(cls, args)

    @property
    def values(self) -> list[Any]:
        return list(self)

    def __add__(self, other: Any) -> "tuple":
        return tuple((*self, *other))

    def __radd__(self, other: Any) -> Any:
        return [*other, *self] if isinstance(other, list) else tuple((*other, *self))

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return tuple(item) if isinstance(index, slice) else item

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (builtins.tuple, list)) and list(self) == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = builtins.tuple.__hash__


class const:
    """Marks a parameter as a pointer that the kernel does not store through."""
