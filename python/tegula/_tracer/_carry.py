"""Finds the values that change from one turn of a run-time loop to the next, and carries them.

A loop's body is traced with a plan of what is carried. If a turn changes anything else, the plan
grows and the body is traced again.
"""

import opcode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .._native import Op, Value
from ._constructs import Construct
from ._flow import explain_unbound, name_of, note_copies
from ._merge import (
    Merger,
    Mismatch,
    Path,
    cannot_change,
    common_type,
    in_place_of,
    same_scalars,
)
from ._objects import CELL, FLAT, KINDS, OBJECT, TUPLE, Contents, GlobalCell, as_dict, write
from ._scalars import TypedScalar, as_number, as_value
from ._state import Edge, Snapshot
from ._trace import Trace

_UNBOUND: Contents = ((), ())
_STORE_ATTR = opcode.opmap["STORE_ATTR"]


@dataclass(eq=False)
class Plan:
    """What a loop carries."""

    # For each scalar, values whose common type it has. Only their types matter.
    scalars: dict[Path, list[Any]] = field(default_factory=dict)
    aliased: dict[Path, list[Any]] = field(default_factory=dict)  # see Merger.aliased
    dropped: set[int] = field(default_factory=set)  # variables that cannot be carried
    routes: set[Path] = field(default_factory=set)  # the paths above, and all their beginnings
    owners: dict[int, Any] = field(default_factory=dict)  # keeps the identities in paths valid

    def route(self, path: Path) -> None:
        self.routes.update(path[:length] for length in range(1, len(path) + 1))

    def guess(self, x: Any, path: Path, is_updated: bool) -> None:
        """Plans to carry the scalars in the value of a variable that the body assigns."""
        kind = KINDS[type(x)]
        if kind == FLAT and hasattr(x, "__tegula_steady__"):
            return  # few of its leaves change, and another pass over the body finds which
        if kind == TUPLE or kind == FLAT:
            for index, item in enumerate(x if kind == TUPLE else x.__tegula_flatten__()[0]):
                self.guess(item, (*path, index), False)
        elif isinstance(x, (TypedScalar, Value)) or (is_updated and type(x) in (int, float)):
            self.scalars.setdefault(path, [])
            self.route(path)


def _assigned_by(cls: type, method: str) -> list[str]:
    """The attributes that a method, or another that it names, assigns."""
    names, assigned = [method], []
    for name in names:
        function = getattr(cls, name, None)
        if code := getattr(getattr(function, "__wrapped__", function), "__code__", None):
            raw = code.co_code
            assigned += [
                code.co_names[raw[i + 1]] for i in range(0, len(raw), 2) if raw[i] == _STORE_ATTR
            ]
            names += [
                other for other in code.co_names if other not in names and hasattr(cls, other)
            ]
    return assigned


class _Start(Merger):
    """Rebuilds the state before the loop, with `replace(value, path)` for each planned scalar."""

    keeps_aliases = False

    def __init__(self, start: Snapshot, edge: Edge, plan: Plan, replace: Any) -> None:
        super().__init__(start, [edge])
        self._plan, self._replace = plan, replace

    def is_settled(self, values: Sequence[Any], path: Path) -> bool:
        return path not in self._plan.routes

    def needs_copy(self, values: Sequence[Any], path: Path) -> bool:
        return True

    def merge(self, values: Sequence[Any], path: Path) -> Any:
        if path in self._plan.scalars and (number := as_number(values[0])) is not None:
            values = [number]
        return super().merge(values, path)

    def scalars(self, values: Sequence[Any], path: Path) -> Any:
        return self._replace(values[0], path) if path in self._plan.scalars else values[0]


class _NextTurn(Merger):
    """Compares the state at the start of a turn, which comes first, with those that it leaves."""

    keeps_aliases = False

    def __init__(self, start: Snapshot, edges: list[Edge], plan: Plan, carried: Any) -> None:
        super().__init__(start, edges)
        self._plan, self._carried = plan, carried
        self.fed: dict[Path, Sequence[Any]] = {}
        self.plan_grew = False

    def is_settled(self, values: Sequence[Any], path: Path) -> bool:
        return id(values[0]) in self.start.seen or KINDS[type(values[0])] == FLAT

    def needs_copy(self, values: Sequence[Any], path: Path) -> bool:
        differs = super().needs_copy(values, path)
        if differs and path not in self._plan.routes:
            self._plan.route(path)
            self.plan_grew = True
        return differs

    def scalars(self, values: Sequence[Any], path: Path) -> Any:
        if same_scalars(values):
            return values[0]
        kind = common_type(values)
        self.fed[path] = values[1:]
        if path not in self._carried or kind != common_type(values[:1]):
            self._plan.scalars.setdefault(path, []).extend(values[1:])
            self._plan.route(path)
            self.plan_grew = True
        return values[0]


class _LastTurn(Merger):
    """Carries what a turn leaves in a variable that it does not read, for use after the loop."""

    def __init__(self, start: Snapshot, edges: list[Edge], trace: Trace, loop: Op) -> None:
        super().__init__(start, edges)
        self._builder, self._loop = trace.builder, loop

    def scalars(self, values: Sequence[Any], path: Path) -> Any:
        held = values[0]._held if isinstance(values[0], TypedScalar) else values[0]
        if same_scalars(values) and (type(held) is not Value or held.in_scope):
            return values[0]
        carried = self._builder.carry(self._loop, self._builder.undefined(common_type(values)))
        self._builder.feed(carried, values)
        return in_place_of(carried, values)


class Carrier:
    """Carries the state of one loop."""

    def __init__(
        self, trace: Trace, construct: Construct, start: Snapshot, variables: dict[str, Any]
    ) -> None:
        self._trace, self._construct, self._start = trace, construct, start
        self._variables = variables
        self._names = {id(cell): name for name, cell in variables.items()}
        self._before = Edge(start)
        # What was learnt before an outer loop was traced again still holds.
        earlier = next((entry for entry in trace.earlier_plans if entry[0] is construct), None)
        if earlier:
            trace.earlier_plans.remove(earlier)
        self._plan: Plan = earlier[1] if earlier else Plan()
        trace.plans.append((construct, self._plan))
        self._guess()

    def _guess(self) -> None:
        """Plans for what the source shows, so that most loops are traced only once."""
        construct, variables, start, plan = (
            self._construct,
            self._variables,
            self._start,
            self._plan,
        )
        for name in sorted(construct.assigned - construct.dead_at_turn):
            if (cell := variables.get(name)) and (values := start.records[id(cell)][1][1]):
                plan.owners[id(cell)] = cell
                plan.guess(values[0], (id(cell), 0), name in construct.updated)
        for name, method in construct.method_calls:
            for x in start.records[id(variables[name])][1][1] if name in variables else ():
                if KINDS[type(x)] == OBJECT and name not in construct.assigned:
                    fields = as_dict(self._before.contents(x))
                    for key in _assigned_by(type(x), method):
                        if isinstance(fields.get(key), TypedScalar):
                            plan.owners[id(x)] = x
                            plan.guess(fields[key], (id(x), key), False)

    def _rebuild(self, replace: Any) -> _Start:
        plan = self._plan
        merger = _Start(self._start, self._before, plan, replace)
        for key, (x, contents) in self._start.records.items():
            if key in plan.dropped or self._names.get(key) in self._construct.dead_at_turn:
                merger.writes.append((x, _UNBOUND))
            elif (key,) in plan.routes:
                merger.writes.append((x, merger.contents(x, [self._filled(x, contents)], (key,))))
        return merger

    def _filled(self, x: Any, contents: Contents) -> Contents:
        """`contents`, with the class's value for each carried attribute that the object lacks."""
        if KINDS[type(x)] != OBJECT:
            return contents
        fields = as_dict(contents)
        for path in self._plan.scalars:
            if path[0] == id(x) and path[1] not in fields and hasattr(type(x), path[1]):
                fields[path[1]] = getattr(type(x), path[1])
        return tuple(fields), tuple(fields.values())

    def prepare(self) -> None:
        """Computes the initial values. Call it before the loop is opened."""
        self._initial: dict[Path, Value] = {}

        def note(x: Any, path: Path) -> Any:
            if type(x) is not Value:
                others = [y for y in self._plan.scalars[path] if type(y) is not Value]
                self._initial[path] = as_value(self._trace.builder, x, common_type([x, *others]))
            return x

        self._rebuild(note)

    def begin_turn(self, loop: Op) -> None:
        """Puts the carried values in the places of the initial ones."""
        self._loop = loop
        self._carried: dict[Path, Value] = {}

        def carry(x: Any, path: Path) -> Any:
            value = self._carried[path] = self._trace.builder.carry(
                loop, self._initial.get(path, x)
            )
            return in_place_of(value, [x])

        merger = self._rebuild(carry)
        merger.commit()
        note_copies(self._trace, merger)
        for path, older in self._plan.aliased.items():
            if path in merger.objects:
                self._trace.freeze(merger.objects[path][0], *older)
        self._header = Edge(self._start)
        self._alive = self._trace.alive() if merger.objects else {}

    def end_turns(self, edges: list[Edge]) -> bool:
        """Feeds the carried values from the edges to the next turn. False if the plan grew."""
        plan, header = self._plan, self._header
        merger = _NextTurn(self._start, [header, *edges], plan, self._carried)
        self._late = []
        for key, (x, _) in {k: r for e in merger.edges for k, r in e.changed.items()}.items():
            name = self._names.get(key)
            all_contents = [edge.contents(x) for edge in merger.edges]
            is_variable = KINDS[type(x)] == CELL
            if is_variable and not all_contents[0][1] and not isinstance(x, GlobalCell):
                if name and name not in self._construct.dead:
                    self._late.append((name, x))
                continue
            plan.owners[key] = x
            try:
                if is_variable and len({len(values) for _, values in all_contents}) > 1:
                    raise Mismatch("is set on only some paths")
                merger.contents(x, all_contents, (key,))
            except Mismatch as mismatch:
                if name is None:
                    raise cannot_change(x, name_of(x, self._variables), mismatch, "loop") from None
                explain_unbound(self._trace, name, mismatch, "loop")
                plan.dropped.add(key)
                merger.plan_grew = True
        aliased = (
            {} if merger.plan_grew else merger.aliased(lambda: self._alive, self._trace.frozen())
        )
        if merger.plan_grew or aliased.keys() - plan.aliased.keys():
            plan.aliased |= aliased
            return False
        for path, value in self._carried.items():
            self._trace.builder.feed(value, merger.fed.get(path) or [value] * len(edges))
        return True

    def exhaust(self, edges: list[Edge], has_turns: bool) -> None:
        """Sets the state for when a range has run out. `has_turns` says that it is not empty."""
        self._start.restore()
        for x, contents in (*self._header.changed.values(), *self._header.made.values()):
            write(x, contents)
        merger = _LastTurn(self._start, edges, self._trace, self._loop)
        for name, cell in self._late:
            try:
                if not has_turns:
                    raise Mismatch("is not set if there are no turns")
                merged = merger.contents(cell, [edge.contents(cell) for edge in edges], (id(cell),))
                merger.writes.append((cell, merged))
            except Mismatch as mismatch:
                if id(cell) not in self._plan.dropped:
                    explain_unbound(self._trace, name, mismatch, "loop")
        merger.commit()
