"""Checks, with one generated expression, that what a trace read is still there."""

import keyword
import operator
import types
from collections.abc import Callable, Mapping
from typing import Any

from ._objects import Contents, Missing, read


def _same(a: Any, b: Any) -> bool:
    """Whether two objects are interchangeable, though they may not be one."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and all(map(_same, a, b))
    if type(a) is float:
        return a.hex() == b.hex()
    return type(a) in (int, str, bytes) and a == b


def _same_items(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_same, a, b)))


def _same_keys(a: Any, b: Any) -> bool:
    """Keys such as 1, 1.0 and True are equal, but compute differently."""
    if type(a) is frozenset:
        members = {x: x for x in a}
        return a == b and all(_same(members[x], x) for x in b)
    return _same_items(a, b) if type(a) is tuple else a == b


def _has_contents(x: Any, contents: Contents) -> bool:
    keys, values = read(x)
    return _same_keys(keys, contents[0]) and _same_items(values, contents[1])


def _gives(expression: str, value: Any) -> str:
    if type(value) in (int, float, str, bytes, tuple):
        return f"({expression} is {{v}} or same({expression}, {{v}}))"
    return f"{expression} is {{v}}"


class Guards:
    """The conditions under which tracing again would build the same module."""

    def __init__(self) -> None:
        # For each thing read: a test in terms of its owner `o`, its key `k` and its value `v`.
        self._tests: dict[tuple[int, str], tuple[str, Any, Any]] = {}
        self.obstacle: str | None = None
        """What was read that cannot be checked, if anything."""

    def _add(self, test: str, owner: Any, key: str, value: Any) -> None:
        self._tests.setdefault((id(owner), key), (test, owner, value))

    def item(self, namespace: Mapping[str, Any], key: str, value: Any) -> None:
        test = "{k} not in {o}" if value is Missing else _gives("{o}[{k}]", value)
        self._add(test, namespace, key, value)

    def attribute(self, x: Any, name: str, value: Any) -> None:
        """Guards an attribute of `x` itself; Missing says that only its class may have it."""
        if value is Missing:
            is_slot = isinstance(getattr(type(x), name, None), types.MemberDescriptorType)
            test = "not hasattr({o}, {k})" if is_slot else "{k} not in {o}.__dict__"
        elif name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
            test = _gives("{o}." + name, value)
        else:
            test = _gives("getattr({o}, {k})", value)
        self._add(test, x, name, value)

    def result(self, ask: Callable[[], Any]) -> None:
        """Guards what a cheap function with no effects gives."""
        self._add("same({o}(), {v})", ask, "<result>", ask())

    def class_of(self, x: Any) -> None:
        self._add("type({o}) is {v}", x, "<class>", type(x))

    def names_in(self, x: Any) -> None:
        """Guards which attributes `x` itself has."""
        self._add("{o}.__dict__.keys() == {v}", x, "<names>", frozenset(vars(x)))

    def contents(self, x: Any, contents: Contents) -> None:
        if isinstance(x, types.CellType) and contents[1]:
            self.attribute(x, "cell_contents", contents[1][0])
        else:
            self._add("has({o}, {v})", x, "", contents)

    def hold(self) -> bool:
        """Whether everything that the trace read is as it was."""
        self.hold = self._compile()  # type: ignore[method-assign]
        return self.hold()

    def _compile(self) -> Callable[[], bool]:
        if self.obstacle:
            return lambda: False
        names: dict[str, Any] = {"same": _same, "has": _has_contents}
        terms = []
        for i, ((_, key), (test, owner, value)) in enumerate(self._tests.items()):
            names |= {f"o{i}": owner, f"v{i}": value}
            terms.append(test.format(o=f"o{i}", k=repr(str(key)), v=f"v{i}"))
        expression = " and ".join(terms) or "True"
        source = f"def hold():\n try: return {expression}\n except Exception: return False"
        exec(compile(source, "<tegula guards>", "exec"), names)
        return names["hold"]
