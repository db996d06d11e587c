"""Records the Python state that a run-time construct can reach, to see what each path changes."""

from collections.abc import Iterable
from typing import Any

from ._objects import (
    CELL,
    KINDS,
    OPAQUE,
    REFERENTS,
    Contents,
    as_dict,
    parts,
    read,
    unchanged,
    write,
)

# Mutable objects with their contents, by identity.
Records = dict[int, tuple[Any, Contents]]


def _walk(roots: Iterable[Any], into: Records, seen: dict[int, Any], skip: dict[int, Any]) -> None:
    pending = list(roots)
    while pending:
        x = pending.pop()
        kind = KINDS[type(x)]
        referents = REFERENTS[type(x)]
        if (kind < OPAQUE and not referents) or (key := id(x)) in seen or key in skip:
            continue
        seen[key] = x
        if referents:
            pending.extend(referents(x))
        if kind >= CELL:
            contents = read(x)
            into[key] = (x, contents)
            pending.extend(contents[1])
        elif kind > OPAQUE:
            pending.extend(parts(x, kind))


class Snapshot:
    """The state at the start of a construct.

    An object that outlives the trace is not searched, since it may lead to the whole program:
    `lasting` already has each one that the trace has come across.
    """

    def __init__(self, roots: Iterable[Any], lasting: Records) -> None:
        self.records: Records = {}
        self.seen: dict[int, Any] = {}
        roots = list(roots)
        for key, (x, original) in lasting.items():
            now = read(x)
            self.records[key] = (x, now)
            self.seen[key] = x
            if not unchanged(original, now):
                before = as_dict(original)
                roots += [v for k, v in as_dict(now).items() if before.get(k) is not v]
        _walk(roots, self.records, self.seen, {})

    def include(self, x: Any, contents: Contents) -> None:
        """Adds an object that has been there all along."""
        self.records.setdefault(id(x), (x, contents))
        self.seen[id(x)] = x

    def restore(self) -> None:
        for x, before in self.records.values():
            if not unchanged(before, read(x)):
                write(x, before)


class Edge:
    """The state where one path leaves a construct, and the value that it takes along."""

    __slots__ = ("changed", "made", "start", "value")

    def __init__(self, start: Snapshot, value: Any = None) -> None:
        self.start, self.value = start, value
        self.changed: Records = {}
        self.made: Records = {}  # objects that the snapshot lacks; other paths may yet change them
        roots = [value]
        for key, (x, before) in start.records.items():
            now = read(x)
            if not unchanged(before, now):
                self.changed[key] = (x, now)
                old = set(map(id, before[1]))
                roots += [v for v in now[1] if id(v) not in old]
        _walk(roots, self.made, {}, start.seen)

    def contents(self, x: Any) -> Contents:
        key = id(x)
        record = self.changed.get(key) or self.made.get(key) or self.start.records.get(key)
        return record[1] if record else read(x)
