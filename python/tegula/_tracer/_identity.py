"""Refuses to tell which object a name refers to, where that is decided at run time."""

from collections.abc import Iterable, Sequence
from typing import Any

from ._dialect import current
from ._scalars import unknowable


class Choices:
    """The objects that stand for one of several others, and so are none of them to Python."""

    def __init__(self) -> None:
        # Each with those that it may be; or with None if a loop carries it, so that any may follow.
        self._made: dict[int, tuple[Any, list[Any] | None]] = {}

    def __contains__(self, x: object) -> bool:
        return id(x) in self._made

    def note(self, result: Any, values: Sequence[Any] | None) -> None:
        found = [self._candidates(x) for x in values] if values else [None]
        known = [x for some in found for x in some or ()]
        self._made[id(result)] = result, None if None in found else _distinct([result, *known])

    def _candidates(self, x: Any) -> list[Any] | None:
        return self._made[id(x)][1] if x in self else [x]

    def may_be_one(self, a: Any, b: Any) -> bool:
        if a is b or type(a) is not type(b):
            return False
        first, second = self._candidates(a), self._candidates(b)
        return (
            first is None or second is None or not set(map(id, first)).isdisjoint(map(id, second))
        )


def _distinct(objects: Iterable[Any]) -> list[Any]:
    return list({id(x): x for x in objects}.values())


def _undecided(x: Any) -> Exception:
    return unknowable(
        f"which {type(x).__name__} this is, is decided at run time\n"
        "hint: test the condition that chose it, or a number inside it"
    )


def check_distinct(a: Any, b: Any) -> None:
    """Refuses two objects that Python tells apart, if they may be one at run time."""
    if current.trace and current.trace.choices.may_be_one(a, b):
        raise _undecided(a)


def check_settled(x: Any) -> None:
    """Refuses an object whose identity is about to be used, if it stands for others."""
    if current.trace and x in current.trace.choices:
        raise _undecided(x)


def is_compared_by_identity(x: Any) -> bool:
    return type(x).__eq__ is object.__eq__


def is_hashed_by_identity(x: Any) -> bool:
    return type(x).__hash__ is object.__hash__
