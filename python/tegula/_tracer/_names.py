"""Which variables each statement reads and assigns, which jumps leave it, and what is live."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.GeneratorExp)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.While)
_SIMPLE_STORES = (ast.Assign, ast.AnnAssign, ast.FunctionDef, ast.ClassDef)
INTROSPECTION = frozenset(("locals", "vars", "dir", "eval", "exec", "globals"))

# A set of variables, with a bit for each. Every statement has one, and sets would be too large.
Live = int


@dataclass(slots=True)
class Usage:
    """What a piece of a function does, apart from what the functions defined in it do."""

    loads: set[str] = field(default_factory=set)
    stores: set[str] = field(default_factory=set)
    # "break", "continue" and "return" where they leave it, and "yield".
    jumps: set[str] = field(default_factory=set)

    def add(self, other: "Usage") -> None:
        self.loads |= other.loads
        self.stores |= other.stores
        self.jumps |= other.jumps


class Names:
    """The analysis of one function, made before it is rewritten."""

    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self.of: dict[ast.stmt, Usage] = {}
        self.declared_global: set[str] = set()
        self.declared_nonlocal: set[str] = set()
        # Names that may be read at any time: by inner functions, or after an exception.
        self._always_live: set[str] = set()
        self.live_after: dict[ast.stmt, Live] = {}
        self.live_at_turn: dict[ast.stmt, Live] = {}
        self._places: dict[str, int] = {}
        self.whole = self.block(body)
        self._always_live |= self.declared_global | self.declared_nonlocal
        if self.whole.loads & INTROSPECTION:
            self._always_live |= self.whole.stores
        self.assigned_directly = {
            name for s in body if isinstance(s, _SIMPLE_STORES) for name in _certain_stores(s)
        }
        if len(self.of) > len(body):  # some statement has others in it
            self._live_before(body, 0, 0, 0, True)

    def block(self, statements: Iterable[ast.stmt]) -> Usage:
        usage = Usage()
        for statement in statements:
            if statement not in self.of:
                self.of[statement] = self._statement(statement)
            usage.add(self.of[statement])
        return usage

    def dead(self, statement: ast.stmt, live: Live) -> frozenset[str]:
        assigned = self.of[statement].stores - self._always_live
        return frozenset(name for name in assigned if not live & self._bits((name,)))

    def _bits(self, names: Iterable[str]) -> Live:
        bits = 0
        for name in names:
            bits |= 1 << self._places.setdefault(name, len(self._places))
        return bits

    def usage(self, *nodes: Any) -> Usage:
        usage = Usage()
        for node in nodes:
            self._scan(node, usage)
        return usage

    def _statement(self, node: ast.stmt) -> Usage:
        usage = Usage()
        if isinstance(node, _LOOPS):
            usage = self.block(node.body)
            usage.jumps -= {"break", "continue"}
            usage.add(self.block(node.orelse))
            usage.add(
                self.usage(
                    *((node.target, node.iter) if isinstance(node, ast.For) else (node.test,))
                )
            )
            return usage
        self._scan(node, usage)
        if isinstance(node, (ast.Break, ast.Continue, ast.Return)):
            usage.jumps.add(type(node).__name__.lower())
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            usage.loads.add(node.target.id)
        elif isinstance(node, ast.Global):
            self.declared_global.update(node.names)
        elif isinstance(node, ast.Nonlocal):
            self.declared_nonlocal.update(node.names)
        elif isinstance(node, (ast.Try, ast.TryStar)):
            self._always_live |= usage.loads | usage.stores
        return usage

    def _scan(self, node: Any, usage: Usage) -> None:
        kind = type(node)
        if kind is ast.Name:
            context = type(node.ctx)
            if context is not ast.Store:
                usage.loads.add(node.id)
            if context is not ast.Load:
                usage.stores.add(node.id)
        elif kind is ast.Attribute:
            self._scan(node.value, usage)
        elif kind is ast.BinOp:
            self._scan(node.left, usage)
            self._scan(node.right, usage)
        elif kind is ast.Call:
            for child in (node.func, *node.args, *[keyword.value for keyword in node.keywords]):
                self._scan(child, usage)
        elif kind is ast.Subscript:
            self._scan(node.value, usage)
            self._scan(node.slice, usage)
        elif kind is ast.Tuple:
            for child in node.elts:
                self._scan(child, usage)
        elif kind in _SCOPES or kind in _COMPREHENSIONS:
            self._scan_scope(node, usage)
        elif kind is not ast.Constant:
            if kind is ast.Yield or kind is ast.YieldFrom:
                usage.jumps.add("yield")
            elif kind is ast.alias:
                usage.stores.add((node.asname or node.name).partition(".")[0])
            elif kind in (ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping):
                usage.stores.update(
                    filter(None, [getattr(node, "name", None) or getattr(node, "rest", None)])
                )
            for name in node._fields:
                value = getattr(node, name, None)
                for child in value if type(value) is list else (value,):
                    if isinstance(child, ast.stmt):
                        usage.add(self.block((child,)))
                    elif isinstance(child, ast.AST) and child._fields:
                        self._scan(child, usage)

    def _scan_scope(self, node: Any, usage: Usage) -> None:
        names = set()
        for inner in ast.walk(node):
            if type(inner) is ast.Name:
                names.add(inner.id)
            elif type(inner) is ast.NamedExpr and isinstance(node, _COMPREHENSIONS):
                usage.stores.add(inner.target.id)
        if isinstance(node, _COMPREHENSIONS):
            own = self.usage(*(part.target for part in node.generators)).stores
            names -= own - self.usage(*(part.iter for part in node.generators)).loads
        usage.loads |= names
        if isinstance(node, _SCOPES):
            self._always_live |= names
        if hasattr(node, "name"):
            usage.stores.add(node.name)

    def _live_before(
        self,
        block: Sequence[ast.stmt],
        live: Live,
        broken: Live,
        turn: Live,
        keep: bool,
    ) -> Live:
        """What is live before `block`, from what is after it, after its loop and at a new turn."""
        for node in reversed(block):
            usage = self.of[node]
            if keep:
                self.live_after[node] = live
            if isinstance(node, ast.If):
                arms = [
                    self._live_before(b, live, broken, turn, keep) for b in (node.body, node.orelse)
                ]
                live = arms[0] | arms[1] | self._bits(self.usage(node.test).loads)
            elif isinstance(node, _LOOPS):
                live = self._live_before_loop(node, live, broken, turn, keep)
            elif isinstance(node, ast.With):
                inside = self._live_before(node.body, live, broken, turn, keep)
                live = live | inside | self._bits(self.usage(*node.items).loads)
            elif isinstance(node, (ast.Break, ast.Continue, ast.Return)):
                live = (
                    broken
                    if type(node) is ast.Break
                    else turn
                    if type(node) is ast.Continue
                    else self._bits(usage.loads)
                )
            elif isinstance(node, _SIMPLE_STORES):
                live = (live & ~self._bits(_certain_stores(node))) | self._bits(usage.loads)
            else:
                live = live | self._bits(usage.loads)
                if usage.jumps:
                    live = live | broken | turn
                for inner in _inner_blocks(node) if keep else ():
                    self._live_before(inner, live, broken, turn, keep)
        return live

    def _live_before_loop(
        self,
        node: ast.For | ast.While,
        after: Live,
        broken: Live,
        turn: Live,
        keep: bool,
    ) -> Live:
        header = self._live_before(node.orelse, after, broken, turn, keep)
        exposed = self._live_before(node.body, 0, after, 0, False)
        if isinstance(node, ast.For):
            target = self.usage(node.target)
            header |= (exposed & ~self._bits(target.stores)) | self._bits(target.loads)
        else:
            header |= exposed | self._bits(self.usage(node.test).loads)
        if keep:
            self.live_at_turn[node] = header
            self._live_before(node.body, header, after, header, True)
        return (
            header | self._bits(self.usage(node.iter).loads)
            if isinstance(node, ast.For)
            else header
        )


def _certain_stores(node: Any) -> set[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return {node.name}
    pending = list(
        node.targets if isinstance(node, ast.Assign) else [node.target] if node.value else []
    )
    names = set()
    for target in pending:
        if isinstance(target, ast.Name):
            names.add(target.id)
        elif isinstance(target, (ast.Tuple, ast.List)):
            pending += target.elts
    return names


def _inner_blocks(node: Any) -> list[Sequence[ast.stmt]]:
    if isinstance(node, ast.Match):
        return [case.body for case in node.cases]
    if isinstance(node, (ast.Try, ast.TryStar)):
        return [node.body, node.orelse, node.finalbody, *(h.body for h in node.handlers)]
    return []
