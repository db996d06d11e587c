"""Finds the branches and loops in a graph of steps."""

import ast
import collections
import dataclasses
import inspect
import types
from typing import Any

from . import _nodes
from ._graph import Step, graph_of, reachable
from ._nodes import like, negated, placed
from ._values import COMPARISONS, ITERATOR, Hole, Machine

_JUMPS = (ast.Return, ast.Break, ast.Continue, ast.Raise)


@dataclasses.dataclass
class _Run:
    """Statements, and how they end: at a step that others lead to, in an open test, or for good."""

    machine: Machine
    goal: Step | None = None
    test: tuple[ast.expr, "_Run", "_Run"] | None = None

    @property
    def is_bare(self) -> bool:
        return not self.machine.statements


@dataclasses.dataclass
class _Loop:
    head: Step
    exit: Step | None
    is_for: bool
    exits: int = 0


def _join_chains(entry: Step) -> None:
    """Takes the branch out of `a < b < c`, since it leads where the last comparison's does."""
    for step in reachable(entry):
        if (step.name, step.argument) == ("SWAP", 2) and step.next.name == "COPY":
            if step.next.argument == 2 and step.next.next.name in COMPARISONS:
                compare = step.next.next
                rest = compare.next
                rest = rest.next if rest.name == "UNARY_NOT" else rest
                rest = rest.next.next.next if rest.name == "COPY" else rest.next
                step.name, step.argument, step.next = (
                    "CHAIN",
                    (compare.name, compare.argument),
                    rest,
                )


def _merge_copies(entry: Step) -> None:
    """Undoes the compiler's copying of a loop's condition, and of short ends of the function."""
    while True:
        steps = reachable(entry)
        first: dict[Any, Step] = {}
        kept: dict[Any, Any] = {None: None}
        for step in reversed(steps):
            edges = kept.get(step.next, step.next), kept.get(step.other, step.other)
            key = (
                "END" if step.name == "END" else (step.name, repr(step.argument), step.span, edges)
            )
            kept[step] = first.setdefault(key, step)
        if len(first) == len(steps):
            return
        for step in steps:
            kept[step].order = min(kept[step].order, step.order)
            step.next, step.other = kept[step.next], kept[step.other]


def _back_edges(entry: Step) -> set[tuple[Step, Step]]:
    edges, seen, path = set(), {entry}, {entry: entry.successors}
    while path:
        step = next(reversed(path))
        if not path[step]:
            del path[step]
        elif (following := path[step].pop(0)) in path:
            edges.add((step, following))
        elif following not in seen:
            seen.add(following)
            path[following] = following.successors
    return edges


class _Structure:
    def __init__(self, code: types.CodeType) -> None:
        self._entry = Step("NOP", None, (code.co_firstlineno,) * 2 + (0, 0), -1, graph_of(code))
        _join_chains(self._entry)
        _merge_copies(self._entry)
        self.steps = reachable(self._entry)
        self._back = _back_edges(self._entry)
        self._heads = {head for _, head in self._back}
        self._before = collections.defaultdict(list)
        for step in self.steps:
            for following in step.successors:
                self._before[following].append(step)
        # The forward edges to each step, less those that have been joined.
        self._edges = {
            step: sum((source, step) not in self._back for source in self._before[step])
            for step in self.steps
        }
        self._loops: list[_Loop] = []

    def body(self) -> list[ast.stmt]:
        run = self._walk(self._entry.next, Machine(definition_of))
        if run.goal or run.test:
            raise NotImplementedError("paths that do not nest")
        return _tidied(run.machine.statements, ast.Return)

    def _jump(self, step: Step, machine: Machine) -> ast.stmt | None:
        loop = self._loops[-1] if self._loops else None
        if loop and step is loop.head:
            return ast.Continue()
        if loop and step is loop.exit and (not loop.is_for or machine.has_left_loop):
            loop.exits += 1
            return ast.Break()
        return ast.Return() if step.name == "END" else None

    def _walk(self, step: Any, machine: Machine, is_head: bool = False) -> _Run:
        while step:
            if not is_head:
                if jump := self._jump(step, machine):
                    machine.statements.append(placed(jump, step.span))
                    break
                if self._edges[step] > 1:
                    return _Run(machine, goal=step)
            if step.name == "FOR_ITER" or (step in self._heads and not is_head):
                step = self._loop(step, machine)
            elif step.name == "TEST":
                run = self._branch(step, machine)
                if not run.goal:
                    return run
                step = run.goal
            else:
                machine.execute(step)
                step = step.next
            is_head = False
        return _Run(machine)

    # Branches.

    def _branch(self, step: Step, machine: Machine) -> _Run:
        test = machine.pop()
        yes, no = (self._walk(arm, machine.for_arm(test)) for arm in (step.next, step.other))
        while merged := self._short_circuit(test, yes, no):
            test, yes, no = merged
        goals = {arm.goal for arm in (yes, no) if arm.goal}
        if yes.test or no.test or len(goals) > 1:
            return _Run(machine, test=(test, yes, no))
        if yes.goal and no.goal:
            self._edges[yes.goal] -= 1
        machine.stack = (yes if yes.goal else no).machine.stack
        if yes.goal and no.goal and machine.stack and machine.stack[-1] is not no.machine.stack[-1]:
            machine.stack[-1] = _nodes.choice(test, machine.stack[-1], no.machine.stack[-1])
        else:
            machine.statements += _if(test, yes.machine.statements, no.machine.statements)
        return _Run(machine, goal=next(iter(goals), None))

    def _short_circuit(self, test: Any, yes: _Run, no: _Run) -> tuple[Any, _Run, _Run] | None:
        """Makes one test of two, where they have a way out in common."""

        def shared(a: _Run, b: _Run) -> _Run | None:
            if not (a.goal and a.goal is b.goal and a.is_bare and b.is_bare):
                return None
            if a.machine.stack[-1:] != b.machine.stack[-1:]:
                return None
            self._edges[a.goal] -= 1
            return self._walk(a.goal, a.machine)

        for inner, other, is_yes in ((yes, no, True), (no, yes, False)):
            if not (inner.test and inner.is_bare):
                continue
            second, then, otherwise = inner.test
            if common := shared(other, otherwise):
                return (
                    _nodes.both(ast.And, test if is_yes else negated(test), second),
                    then,
                    common,
                )
            if common := shared(other, then):
                either = _nodes.both(ast.Or, negated(test) if is_yes else test, second)
                return either, common, otherwise
        return None

    # Loops.

    def _loop(self, head: Step, machine: Machine) -> Step | None:
        """Gives the step after it."""
        is_for = head.name == "FOR_ITER"
        loop = _Loop(head, head.other if is_for else self._exit_of(head), is_for, int(is_for))
        self._loops.append(loop)
        if is_for:
            items, target = machine.pop(), Hole([None], 0)
            run = self._walk(head.next, machine.for_arm(None, ITERATOR, target))
        else:
            run = self._walk(head, machine.for_arm(None), is_head=True)
        self._loops.pop()
        if run.goal or run.test:
            raise NotImplementedError("a loop with several ends")
        body = _tidied(run.machine.statements, ast.Continue) or [placed(ast.Pass(), head.span)]
        if is_for:
            machine.add_loop(placed(ast.For(target.parts[0], items, body, []), head.span))
        else:
            machine.statements.append(placed(_while(body), head.span))
        if loop.exit:
            self._edges[loop.exit] -= loop.exits - 1
        return loop.exit

    def _exit_of(self, head: Step) -> Step | None:
        """Where a `while` is left: the first place where the first way out meets another."""
        inside, pending = {head}, [source for source, to in self._back if to is head]
        while pending:
            if (step := pending.pop()) not in inside:
                inside.add(step)
                pending += self._before[step]
        ordered = sorted(inside, key=lambda step: step.order)
        ways = [to for step in ordered for to in step.successors if to not in inside]
        if not ways:
            return None
        others = set().union(*map(self._after, ways[1:]))
        met = [step for step in self._after(ways[0]) & others if step.name != "END"]
        return ways[0] if ways[0] in met else min(met, key=lambda x: x.order, default=ways[0])

    def _after(self, start: Step) -> set[Step]:
        found, pending = set(), [start]
        while pending:
            if (step := pending.pop()) not in found:
                found.add(step)
                if all(step is not loop.head for loop in self._loops):
                    pending += step.successors
        return found


def _if(test: ast.expr, yes: list[Any], no: list[Any]) -> list[ast.stmt]:
    for failing, passing, condition in ((no, yes, test), (yes, no, negated(test))):
        match failing:
            case [ast.Assert(ast.Constant(False), message) as check]:
                return [like(ast.Assert(condition, message), check), *passing]
    return [like(ast.If(test, yes, no), test)]


def _while(body: list[Any]) -> ast.While:
    match body:
        case [ast.If(test, [ast.Break()], []), *rest]:
            return ast.While(negated(test), rest or [like(ast.Pass(), test)], [])
    return ast.While(like(ast.Constant(True), body[0]), body, [])


def _tidied(statements: list[Any], implied: type | None) -> list[Any]:
    """Drops the jump that falling off the end makes anyway, and an `else` after a jump."""
    result = []
    for at, node in enumerate(statements, 1):
        last = implied if at == len(statements) else None
        if type(node) is last and getattr(node, "value", None) is None:
            continue
        if not isinstance(node, ast.If):
            result.append(node)
            continue
        test, yes, no = node.test, _tidied(node.body, last), _tidied(node.orelse, last)
        leaves = [bool(arm) and isinstance(arm[-1], _JUMPS) for arm in (yes, no)]
        if not yes or (leaves[1] and (not leaves[0] or len(no) < len(yes))):
            test, yes, no, leaves = negated(test), no, yes, leaves[::-1]
        yes = yes or [like(ast.Pass(), node)]
        otherwise, after = ([], no) if leaves[0] else (no, [])
        result += [like(ast.If(test, yes, otherwise), node), *after]
    return result


def _arguments(code: types.CodeType, span: Any) -> ast.arguments:
    names = iter([placed(ast.arg(name), span) for name in code.co_varnames])
    positional = [next(names) for _ in range(code.co_argcount)]
    named = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = next(names) if code.co_flags & inspect.CO_VARARGS else None
    keywords = next(names) if code.co_flags & inspect.CO_VARKEYWORDS else None
    only = code.co_posonlyargcount
    return ast.arguments(
        positional[:only], positional[only:], rest, named, [None] * len(named), keywords, []
    )


def definition_of(code: types.CodeType) -> Any:
    """A function or a lambda, without defaults. A comprehension's code gives a function too."""
    structure = _Structure(code)
    body, span = structure.body(), structure.steps[0].span
    arguments = _arguments(code, span)
    if code.co_name == "<lambda>":
        return placed(ast.Lambda(arguments, _nodes.result_of(body, span)), span)
    assigned = {(step.name, step.argument) for step in structure.steps if "STORE" in step.name}
    for declare, names in (
        (ast.Global, [name for kind, name in assigned if kind == "STORE_GLOBAL"]),
        (ast.Nonlocal, [name for name in code.co_freevars if ("STORE", name) in assigned]),
    ):
        body = [placed(declare(names), span), *body] if names else body
    node: Any = ast.parse("def function(): pass").body[0]
    node.name, node.args, node.body = code.co_name, arguments, body or [placed(ast.Pass(), span)]
    return placed(node, span)
