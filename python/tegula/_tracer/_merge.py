"""Makes one Python state out of the states in which several paths arrive."""

import copy
import enum
import functools
import math
from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import Any

from .. import _errors
from .._errors import CompileError
from .._native import Builder, Op, Type, Value
from ._dialect import current
from ._objects import (
    ATOM,
    CELL,
    DICT,
    FLAT,
    FUNCTION,
    KINDS,
    LIST,
    OBJECT,
    SCALAR,
    SET,
    TUPLE,
    Contents,
    GlobalCell,
    Missing,
    as_dict,
    is_frozen,
    is_library,
    write,
)
from ._scalars import TypedScalar, as_number, meeting_type, wrap
from ._state import Edge, Snapshot

# Where a value is: the identity of the mutable object that holds it, then keys and positions.
Path = tuple[Any, ...]
_DEEPEST = 64


class Mismatch(Exception):
    """Values have no common form. The argument finishes the sentence "it ..."."""


def describe(x: Any) -> str:
    if x is Missing:
        return "not set"
    if isinstance(x, (tuple, list)):
        return f"a {type(x).__name__} of {len(x)}"
    if KINDS[type(x)] in (ATOM, FLAT, SCALAR):
        return text if len(text := repr(x)) <= 80 else text[:77] + "..."
    return f"a {type(x).__name__}"


def _differ(first: Any, other: Any) -> Mismatch:
    return Mismatch(f"is {describe(first)} on one path and {describe(other)} on another")


def _same_scalar(a: Any, b: Any) -> bool:
    if not (a._is_like(b) if isinstance(a, TypedScalar) else type(a) is type(b)):
        return False
    if isinstance(a, TypedScalar):
        if a._constant is None or b._constant is None:
            return type(a._held) is type(b._held) and a._held == b._held
        a, b = a._constant, b._constant
    if type(a) is float:
        return (a == b and math.copysign(1, a) == math.copysign(1, b)) or (a != a and b != b)
    return bool(a == b)


def same_scalars(values: Sequence[Any]) -> bool:
    return all(x is values[0] or _same_scalar(values[0], x) for x in values)


def common_type(values: Sequence[Any]) -> Any:
    """The `Scalar` or `Type` of the IR value that can stand for any of `values`."""
    for first in values:
        if isinstance(first, TypedScalar) and not first._is_number:
            for x in values:
                if not first._is_like(x):
                    raise _differ(values[0], x if first is values[0] else first)
            return first._held.type
    if not any(type(x) is Value for x in values):
        return meeting_type(*values)
    kinds = [x.type if type(x) is Value else Type(meeting_type(x)) for x in values]
    for kind in kinds:
        if kind != kinds[0]:
            raise Mismatch(f"holds a {kinds[0]} on one path and a {kind} on another")
    return kinds[0]


def in_place_of(value: Value, values: Sequence[Any]) -> Any:
    """`value`, dressed as the scalars that it stands for."""
    if type(values[0]) is Value:
        return value
    typed = next((x for x in values if isinstance(x, TypedScalar)), None)
    if typed is not None and typed._scalar is value.type.scalar:
        return typed._like(value)
    return wrap(value)


class Merger:
    """Walks the values of all paths together. A subclass says what becomes of the scalars."""

    keeps_aliases = True  # whether the same objects, met again, give the same result

    def __init__(self, start: Snapshot, edges: Sequence[Edge]) -> None:
        self.start, self.edges = start, edges
        self.writes: list[tuple[Any, Contents]] = []
        # Each mutable object in the result, with the ones that it stands for.
        self.objects: dict[Path, tuple[Any, Sequence[Any]]] = {}
        self._done: dict[tuple[int, ...], Any] = {}

    def scalars(self, values: Sequence[Any], path: Path) -> Any:
        raise NotImplementedError

    def is_settled(self, values: Sequence[Any], path: Path) -> bool:
        """Whether values that are all one object need no further look."""
        return id(values[0]) in self.start.seen

    def needs_copy(self, values: Sequence[Any], path: Path) -> bool:
        return any(x is not values[0] for x in values)

    def merge(self, values: Sequence[Any], path: Path) -> Any:
        first = values[0]
        kind = KINDS[type(first)]
        identical = all(x is first for x in values)
        if identical and (kind == ATOM or self.is_settled(values, path)):
            return first
        if len(path) > _DEEPEST:
            raise Mismatch("is nested too deeply, or contains itself")
        if not identical and not any(isinstance(x, enum.Enum) for x in values):
            numbers = [x if isinstance(x, (TypedScalar, Value)) else as_number(x) for x in values]
            if all(x is not None for x in numbers):
                return self.scalars(numbers, path)
        for x in values:
            if type(x) is not type(first):
                raise _differ(first, x)
        if kind == SCALAR:
            return self.scalars(values, path)
        if kind in (TUPLE, FLAT) or kind >= CELL:
            by_parts = {TUPLE: self._tuples, FLAT: self._flattened}.get(kind, self._objects)
            result = by_parts(values, path)
            if result is not first and current.trace:
                current.trace.choices.note(result, values if self.keeps_aliases else None)
            return result
        if identical and kind == FUNCTION:
            for index, cell in enumerate(first.__closure__ or ()):
                self.merge([cell] * len(values), (*path, index))
        for x in values:
            if x is not first and (x == first) is not True:
                raise _differ(first, x)
        return first

    def _each(self, rows: Sequence[Sequence[Any]], path: Path) -> list[Any] | None:
        """The merged columns, or None if they are the first row's."""
        merged = [self.merge(xs, (*path, i)) for i, xs in enumerate(zip(*rows, strict=True))]
        return None if all(a is b for a, b in zip(merged, rows[0], strict=True)) else merged

    def _tuples(self, values: Sequence[Any], path: Path) -> Any:
        for x in values:
            if len(x) != len(values[0]):
                raise _differ(values[0], x)
        merged = self._each(values, path)
        return values[0] if merged is None else tuple.__new__(type(values[0]), merged)

    def _flattened(self, values: Sequence[Any], path: Path) -> Any:
        forms = [x.__tegula_flatten__() for x in values]
        for x, (leaves, structure) in zip(values, forms, strict=True):
            if len(leaves) != len(forms[0][0]) or structure != forms[0][1]:
                raise _differ(values[0], x)
        merged = self._each([leaves for leaves, _ in forms], path)
        return values[0] if merged is None else values[0].__tegula_unflatten__(merged)

    def _objects(self, values: Sequence[Any], path: Path) -> Any:
        key, result = tuple(map(id, values)), values[0]
        if key in self._done:
            return self._done[key]
        if self.needs_copy(values, path):
            is_object = KINDS[type(result)] == OBJECT and type(result).__module__ != "types"
            result = object.__new__(type(result)) if is_object else copy.copy(result)
        if not is_frozen(result):
            self.objects[path] = result, values
        if self.keeps_aliases:
            self._done[key] = result
        all_contents = [edge.contents(x) for edge, x in zip(self.edges, values, strict=True)]
        try:
            self.writes.append((result, self.contents(result, all_contents, path)))
        except Mismatch:
            self._done.pop(key, None)
            raise
        return result

    def contents(
        self, x: Any, all_contents: Sequence[Contents], path: Path, before: Contents | None = None
    ) -> Contents:
        """Merges what `x` holds on each path. Whatever all still hold of `before` stays."""
        kind, keys = KINDS[type(x)], all_contents[0][0]
        if kind in (LIST, SET, DICT):
            for other, _ in all_contents:
                if other != keys:
                    if kind == DICT and set(other) == set(keys):
                        raise Mismatch("changes the order of its keys")
                    what = "length" if kind == LIST else "members" if kind == SET else "keys"
                    raise Mismatch(f"changes its {what}")
            if kind == SET:
                return keys, ()
        rows = [as_dict(contents) for contents in all_contents]
        old = as_dict(before) if before else {}
        merged = {}
        for key in {key: None for row in rows for key in row}:
            values = [row.get(key, Missing) for row in rows]
            if all(value is old.get(key, Missing) for value in values):
                merged[key] = values[0]
                continue
            if any(value is Missing for value in values):
                default = getattr(type(x), key, Missing) if kind == OBJECT else Missing
                is_cache = isinstance(default, functools.cached_property)
                if kind == CELL or is_cache or is_library(type(x).__module__):
                    continue
                values = [default if value is Missing else value for value in values]
            try:
                merged[key] = self.merge(values, (*path, key))
            except Mismatch as mismatch:
                if kind == CELL:
                    raise
                part = f"an attribute `{key}`" if kind == OBJECT else f"an item {key!r}"
                raise Mismatch(f"has {part} that {mismatch}") from None
        return keys if kind == LIST else tuple(merged), tuple(merged.values())

    def aliased(
        self, alive: Callable[[], Container[int]], frozen: Container[int]
    ) -> dict[Path, list[Any]]:
        """The places whose object may be in another place too, each with the older such objects.

        A copy is as good as the object that it stands for only while neither is changed. Objects
        that are `frozen` for that reason pass it on to their own copies.
        """
        copied = [item for item in self.objects.items() if item[1][0] is not item[1][1][0]]
        if not copied:
            return {}
        present = alive()
        uses = Counter(use for _, xs in self.objects.values() for use in enumerate(map(id, xs)))
        found = {}
        for path, (_, originals) in copied:
            older = [x for x in originals if id(x) in self.start.seen and id(x) in present]
            if (
                older
                or any(id(x) in frozen for x in originals)
                or any(uses[use] > 1 for use in enumerate(map(id, originals)))
            ):
                found[path] = older
        for path, (_, originals) in self.objects.items() if found else ():
            if any(uses[use] > 1 for use in enumerate(map(id, originals))):
                found.setdefault(path, [])
        return found

    def commit(self) -> None:
        for x, contents in self.writes:
            write(x, contents)


class ExitMerger(Merger):
    """Turns the scalars that differ between a construct's exits into its results."""

    def __init__(
        self, start: Snapshot, edges: Sequence[Edge], builder: Builder, construct: Op
    ) -> None:
        super().__init__(start, edges)
        self._builder, self._construct = builder, construct

    def scalars(self, values: Sequence[Any], path: Path) -> Any:
        first = values[0]
        if same_scalars(values):
            held = first._held if isinstance(first, TypedScalar) else first
            if type(held) is not Value or held.in_scope:
                return first
        return in_place_of(
            self._builder.merge(self._construct, common_type(values), values), values
        )


class SelectMerger(Merger):
    """Chooses between two values that are both at hand."""

    def __init__(self, start: Snapshot, choose: Callable[[Sequence[Any]], Any]) -> None:
        super().__init__(start, [Edge(start)] * 2)
        self._choose = choose

    def scalars(self, values: Sequence[Any], path: Path) -> Any:
        return values[0] if same_scalars(values) else self._choose(values)


def cannot_change(x: Any, name: str | None, mismatch: Mismatch, where: str) -> CompileError:
    """The error for compile-time state that a run-time construct changes."""
    if isinstance(x, GlobalCell):
        name = x.name
    subject = f"`{name}`" if name else f"a {type(x).__name__}"
    return _errors.here(
        CompileError,
        f"{subject} {mismatch} in this run-time {where}\n"
        "only numbers, and values of one structure, can change at run time\n"
        f"hint: if this is decided while compiling, use {current.trace.dialect.advice}",
    )
