"""Finds changes to objects whose state cannot be carried, such as iterators and arrays."""

import io
import random
from collections.abc import Iterator
from typing import Any

from ._objects import KINDS, OPAQUE
from ._trace import current

# The methods that change an iterator or an array in place, and objects all of whose methods may.
_CHANGING_METHODS = frozenset(
    "__next__ send __setitem__ fill sort partition put resize append extend insert pop remove "
    "reverse".split()
)
_ALWAYS_CHANGING = (random.Random, io.StringIO, io.BytesIO)


def changed_by(function: Any, args: Any, kwargs: dict[str, Any]) -> Iterator[Any]:
    """The objects that a call of foreign code is likely to change."""
    yield from (x for x in args if isinstance(x, Iterator))
    yield kwargs.get("out")
    name = getattr(function, "__name__", "")
    # A method that is written in Python has been unbound by now.
    owner = getattr(function, "__self__", args[0] if args else None)
    is_in_place = name.endswith("_") and not name.endswith("__")  # as PyTorch marks it
    if name in _CHANGING_METHODS or is_in_place or isinstance(owner, _ALWAYS_CHANGING):
        yield owner


def changing(x: Any) -> Any:
    """Gives `x` back, which is about to be advanced or to have an item assigned."""
    if current.trace and KINDS[type(x)] == OPAQUE:
        current.trace.before_hidden_change(x)
        if type(x).__module__ == "numpy" and getattr(x, "base", None) is not None:
            changing(x.base)
    return x


def consumed(items: Any) -> Any:
    """Gives back what is about to be iterated over."""
    if current.trace and current.trace.snapshots and isinstance(items, Iterator):
        changing(items)
    return items


def updating(x: Any, operand: Any) -> Any:
    """Gives back the right side of a statement such as `x += operand`."""
    if hasattr(type(x), "__iadd__"):
        changing(x)
    return operand


class _Items:
    """Stands in for a list or a dict in a statement that may change one of its items in place."""

    def __init__(self, container: Any) -> None:
        self._container = container

    def __getitem__(self, key: Any) -> Any:
        updating(item := self._container[key], None)
        return item

    def __setitem__(self, key: Any, value: Any) -> None:
        self._container[key] = value


def updating_item(x: Any) -> Any:
    """What stands for `x` in a statement such as `x[i] += operand`."""
    return _Items(x) if isinstance(x, (list, dict)) else changing(x)
