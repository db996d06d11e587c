"""Builds the syntax that has no instruction of its own."""

import ast
from typing import Any

from .._constructs import UNKNOWN_ANNOTATION
from ._graph import Span

_OPPOSITE = {ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.In: ast.NotIn, ast.NotIn: ast.In}


class Collect(ast.Expr):
    """Adds to the result of a comprehension."""


def placed(node: Any, span: Span) -> Any:
    node.lineno, node.end_lineno, node.col_offset, node.end_col_offset = span
    return node


def like(node: Any, other: Any) -> Any:
    return ast.copy_location(node, other)


def start_of(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def negated(test: Any) -> Any:
    """The opposite of a condition."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
    return inverted(test)


def inverted(value: Any) -> Any:
    match value:
        case ast.Compare(left, [op], right) if type(op) in _OPPOSITE:
            return like(ast.Compare(left, [_OPPOSITE[type(op)]()], right), value)
    return like(ast.UnaryOp(ast.Not(), value), value)


def both(kind: type, first: Any, second: Any) -> Any:
    rest = second.values if isinstance(getattr(second, "op", None), kind) else [second]
    return like(ast.BoolOp(kind(), [first, *rest]), first)


def choice(test: Any, yes: Any, no: Any) -> Any:
    """`and` and `or` leave the last value that they tested."""
    last = test
    while isinstance(last, ast.BoolOp) and last is not yes and last is not no:
        last = last.values[-1]
    if last is no or last is yes:
        return both(ast.And, test, yes) if last is no else both(ast.Or, test, no)
    return like(ast.IfExp(test, yes, no), yes)


def result_of(body: list[Any], span: Span) -> Any:
    """The expression of a lambda."""
    match body:
        case []:
            return placed(ast.Constant(None), span)
        case [ast.Return(value)]:
            return value or result_of([], span)
        case [ast.If(test, yes, no), *rest]:
            return choice(test, result_of(yes, span), result_of(no + rest, span))
    raise NotImplementedError("a statement in a lambda")


def comprehension(loop: ast.For, result: Any) -> Any:
    """What the loop is if all it does is to add to `result`, or to yield; otherwise None."""
    clauses: list[ast.comprehension] = []
    body: list[Any] = [loop]
    while True:
        match body:
            case [ast.For(target, items, body)]:
                clauses.append(ast.comprehension(target, items, [], 0))
            case [ast.If(test, body, [])]:
                clauses[-1].ifs.append(test)
            case [Collect(value)] if isinstance(result, ast.Dict):
                pair: Any = value
                return like(ast.DictComp(pair.elts[0], pair.elts[1], clauses), result)
            case [Collect(value)]:
                kind = ast.ListComp if isinstance(result, ast.List) else ast.SetComp
                return like(kind(value, clauses), result)
            case [ast.Expr(ast.Yield(value))] if result is None:
                return like(ast.GeneratorExp(value or ast.Constant(None), clauses), loop)
            case _:
                return None


def items_of(node: Any) -> list[Any]:
    """The items of a tuple, which Python may have made one constant of."""
    return node.elts if hasattr(node, "elts") else [like(ast.Constant(x), node) for x in node.value]


def assignment(targets: list[Any], value: Any) -> ast.stmt:
    """A local variable's annotation leaves no bytecode, but only room before the value."""
    target = targets[0]
    room = value.col_offset - target.end_col_offset if value.lineno == target.lineno else None
    if len(targets) > 1 or not isinstance(target, ast.Name):
        return ast.Assign(targets, value)
    if room is not None and room < len(":constexpr="):
        return ast.Assign(targets, value)
    name = "constexpr" if room == len(": tl.constexpr = ") else UNKNOWN_ANNOTATION
    return ast.AnnAssign(target, like(ast.Name(name, ast.Load()), target), value, 1)
