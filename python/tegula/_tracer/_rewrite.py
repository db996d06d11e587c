"""Rewrites a function so that the tracer runs its control flow.

The bodies of an `if`, a loop or a `with` become inner functions that share the variables:

    if x < n:               def body():
        y = x                   nonlocal y
        break                   y = x
                                return BREAK
                            if (signal := if_(construct, x < n, body, None)) is not None:
                                return signal
"""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ._constructs import BREAK, CONTINUE, UNKNOWN_ANNOTATION, Construct
from ._names import Names
from ._rewrite_expressions import (
    BODY_PREFIX,
    LOAD,
    PLACEHOLDER,
    STORE,
    ExpressionRewriter,
    at,
    parameters,
)

__all__ = ["BODY_PREFIX", "PLACEHOLDER", "Rewriter"]

_SIGNAL, _ITEM = f"{BODY_PREFIX}signal", f"{BODY_PREFIX}item"


@dataclass
class _Context:
    """Where in a function the statements being rewritten will run."""

    names: Names
    returns_by_signal: bool = False
    in_python_loop: bool = False  # `break` and `continue` stay as they are


def _calls(node: ast.expr, name: str) -> bool:
    function = node.func if isinstance(node, ast.Call) else None
    return name in (getattr(function, "id", None), getattr(function, "attr", None))


def _is_known(test: ast.expr) -> bool:
    """Whether a condition is, by its form, never a run-time value."""
    if isinstance(test, ast.Compare):
        is_identity = all(isinstance(op, (ast.Is, ast.IsNot)) for op in test.ops)
        return is_identity and not any(
            type(getattr(x, "value", 0)) is bool for x in test.comparators
        )
    if isinstance(test, ast.BoolOp):
        return all(map(_is_known, test.values))
    if isinstance(test, ast.UnaryOp):
        return _is_known(test.operand)
    return _calls(test, "const_expr") or _calls(test, "isinstance")


def _catches_all(named: ast.expr | None) -> bool:
    if isinstance(named, ast.Tuple):
        return any(map(_catches_all, named.elts))
    return named is None or getattr(named, "id", None) in ("Exception", "BaseException")


def _method_calls(statements: Sequence[ast.stmt]) -> Iterator[tuple[str, str]]:
    for statement in statements:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(variable), method))):
                yield variable, method
            case ast.For() | ast.While():
                yield from _method_calls(statement.body)


def _header(node: ast.stmt, last: ast.expr) -> ast.Pass:
    """The span from a statement's keyword to the end of `last`, for errors to point at."""
    span = at(ast.Pass(), node)
    span.end_lineno, span.end_col_offset = last.end_lineno, last.end_col_offset
    return span


def _definition(name: str, arguments: ast.arguments, body: list[Any], origin: Any) -> Any:
    node: Any = ast.FunctionDef(name, arguments, body, [], None)  # type: ignore[call-overload,unused-ignore]
    node.type_params = []
    return at(node, origin)


class Rewriter(ExpressionRewriter):
    """Rewrites one function, and those that it defines."""

    def __init__(
        self, hooks: dict[str, Any], owner: str, is_decorated: bool, annotations_are_text: bool
    ) -> None:
        super().__init__(hooks, owner)
        self._annotations_are_text = annotations_are_text
        self._is_decorated = is_decorated
        self._bodies = 0
        self.declared_global: set[str] = set()

    def rewrite(self, node: ast.FunctionDef | ast.Lambda) -> ast.stmt:
        """The rewritten definition, without what Python computed when it ran the original."""
        arguments = node.args
        arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
        if isinstance(node, ast.Lambda):
            return at(ast.Expr(self.visit(node)), node)
        for parameter in _all_parameters(arguments):
            parameter.annotation = None
        # Under its own name it would take the place of a global of that name.
        bare = _definition(f"function{BODY_PREFIX}", arguments, node.body, node)
        return self.visit(bare)

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for statement in statements:
            new = self.visit(statement)
            result += new if type(new) is list else [new]
        return result

    # Functions and classes.

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        self.visit_defaults(node.args)
        node.decorator_list = [self.visit(x) for x in node.decorator_list]
        outer = getattr(self, "_context", None), self.first_parameter, self.stays_in_place
        names = Names(node.body)
        self.declared_global.update(map(self.mangled, names.declared_global))
        taken = [parameter.arg for parameter in _all_parameters(node.args)]
        self.first_parameter = next(iter(taken), None) if self.owner else None
        is_generator = "yield" in names.whole.jumps
        self.stays_in_place = (ast.Yield, ast.YieldFrom) if is_generator else ()
        self._context = _Context(names)
        own = sorted(names.whole.stores - names.declared_global - names.declared_nonlocal)
        body: list[Any] = []
        for declare, declared in (
            (ast.Global, names.declared_global),
            (ast.Nonlocal, names.declared_nonlocal),
        ):
            body += [at(declare(sorted(declared)), node)] if declared else []
        # An annotation makes a name local without giving it a value.
        stays = is_generator or not any(map(self._may_branch, node.body))
        for name in sorted(set(own) - names.assigned_directly) if stays else own:
            target, anything = at(ast.Name(name, STORE), node), at(ast.Constant(None), node)
            body.append(at(ast.AnnAssign(target, anything, None, 1), node))
        if stays:
            body += self.block(node.body)
        else:
            last = max((s for s in names.of if isinstance(s, ast.Return)), key=lambda s: s.lineno)
            definition, run = self._body(node.body, last)
            construct = self.constant(Construct(dead=frozenset((*own, *taken))), node)
            values = [at(ast.Name(name, LOAD), node) for name in taken]
            body += [
                definition,
                at(ast.Return(self.hook("function", last, construct, run, *values)), last),
            ]
        node.body = body or [at(ast.Pass(), node)]
        self._context, self.first_parameter, self.stays_in_place = outer  # type: ignore[assignment]
        return node

    def _may_branch(self, node: ast.stmt) -> bool:
        """Whether this statement has a `return` that may be inside a body."""
        if isinstance(node, ast.If) and _is_known(node.test):
            return any(map(self._may_branch, (*node.body, *node.orelse)))
        return "return" in self._context.names.of[node].jumps and not isinstance(node, ast.Return)

    def visit_AsyncFunctionDef(self, node: Any) -> Any:
        return self.visit_pattern(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        """A class's own control flow stays Python's, since inner functions cannot see its names."""
        for parts in (node.decorator_list, node.bases, node.keywords):
            parts[:] = map(self.visit, parts)
        outer = self.owner, self.stays_in_place
        self.owner, self.stays_in_place = node.name, (ast.AST,)
        before = []
        for statement in node.body:
            if isinstance(statement, ast.AnnAssign) and self._annotations_are_text:
                # Whoever evaluates the text does so unseen, so it is read here as well.
                annotation = self.lazily(self.visit(copy.deepcopy(statement.annotation)))
                before.append(at(ast.Expr(self.hook("peek", statement, annotation)), statement))
                statement.value = statement.value and self.visit(statement.value)
            elif isinstance(statement, ast.FunctionDef):
                self.visit(statement)
            elif isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass)):
                self.visit_children(statement)
            else:
                before.append(at(ast.Expr(self.hook("unguarded", statement, node.name)), statement))
        self.owner, self.stays_in_place = outer
        return [*before, node]

    def _body(
        self, statements: Sequence[ast.stmt], origin: Any, target: Any = False
    ) -> tuple[Any, Any]:
        """An inner function for `statements`, and its name. It assigns its argument to `target`."""
        outer = self._context
        names = outer.names
        stores = names.block(statements).stores
        body: list[Any] = []
        self._context = _Context(names, returns_by_signal=True)
        if target:
            stores |= names.usage(target).stores
            item = at(ast.Name(_ITEM, LOAD), target)
            body.append(at(ast.Assign([self.visit(target)], item), target))
        body += self.block(statements)
        self._context = outer
        if names.declared_global:
            body.insert(0, at(ast.Global(sorted(names.declared_global)), origin))
        if shared := sorted(stores - names.declared_global):
            body.insert(0, at(ast.Nonlocal(shared), origin))
        self._bodies += 1
        name = f"{BODY_PREFIX}{self._bodies}"
        arguments = parameters(origin) if target is False else parameters(origin, _ITEM)
        definition = _definition(name, arguments, body or [at(ast.Pass(), origin)], origin)
        return definition, at(ast.Name(name, LOAD), origin)

    # Constructs.

    def _stays(self, node: ast.stmt) -> bool:
        """Whether a statement has to stay Python's own: only in a generator."""
        jumps = self._context.names.of[node].jumps
        if self._context.in_python_loop and jumps & {"break", "continue"}:
            return True
        return "yield" in jumps or ("return" in jumps and not self._context.returns_by_signal)

    def _construct(self, node: ast.stmt) -> Construct:
        names = self._context.names
        jumps = names.of[node].jumps
        dead = names.dead(node, names.live_after[node])
        return Construct("break" in jumps, "continue" in jumps, "return" in jumps, dead)

    def _run(self, hook: str, construct: Construct, origin: Any, *parts: Any) -> list[Any]:
        """Calls a hook with values and bodies, and passes on the jump that it reports."""
        definitions = [part[0] for part in parts if type(part) is tuple]
        arguments = [part[1] if type(part) is tuple else part for part in parts]
        call = self.hook(hook, origin, self.constant(construct, origin), *arguments)
        if not (construct.breaks or construct.continues or construct.returns):
            return [*definitions, at(ast.Expr(call), origin)]
        signal = at(ast.NamedExpr(at(ast.Name(_SIGNAL, STORE), origin), call), origin)
        leave = at(ast.Return(at(ast.Name(_SIGNAL, LOAD), origin)), origin)
        return [*definitions, at(ast.If(signal, [leave], []), origin)]

    def visit_If(self, node: ast.If) -> Any:
        if _is_known(node.test) or self._stays(node):
            return self.visit_children(node)
        origin, construct = _header(node, node.test), self._construct(node)
        test, then = self.condition(node.test), self._body(node.body, origin)
        otherwise = self._body(node.orelse, origin) if node.orelse else None
        return self._run("if_", construct, origin, test, then, otherwise)

    def _python_loop(self, node: ast.For | ast.While) -> Any:
        otherwise, node.orelse = node.orelse, []
        outer, self._context.in_python_loop = self._context.in_python_loop, True
        self.visit_children(node)
        if isinstance(node, ast.For):
            node.iter = self.consumed(node.iter)
        self._context.in_python_loop = outer
        node.orelse = self.block(otherwise)
        return node

    def _loop(self, node: ast.For | ast.While) -> Construct:
        names, construct = self._context.names, self._construct(node)
        jumps = names.block(node.body).jumps
        construct.is_broken, construct.has_jumps = "break" in jumps, bool(jumps)
        construct.dead_at_turn = names.dead(node, names.live_at_turn[node])
        construct.method_calls = tuple(_method_calls(node.body))
        construct.in_helper = not self._is_decorated
        certain = [
            s for s in node.body if isinstance(s, (ast.Assign, ast.AugAssign, ast.AnnAssign))
        ]
        construct.assigned = frozenset(names.block(certain).stores)
        construct.updated = frozenset().union(
            *(names.of[s].stores & names.of[s].loads for s in certain)
        )
        return construct

    def visit_For(self, node: ast.For) -> Any:
        is_static = _calls(node.iter, "range_constexpr") or _calls(node.iter, "static_range")
        if (is_static and not self._context.names.block(node.body).jumps) or self._stays(node):
            return self._python_loop(node)
        origin, construct = _header(node, node.iter), self._loop(node)
        items, body = self.visit(node.iter), self._body(node.body, origin, node.target)
        otherwise = self._body(node.orelse, origin) if node.orelse else None
        return self._run("for_", construct, origin, items, body, otherwise)

    def visit_While(self, node: ast.While) -> Any:
        if self._stays(node):
            return self._python_loop(node)
        origin, construct = _header(node, node.test), self._loop(node)
        construct.is_constant = _calls(node.test, "const_expr")
        test, body = self.lazily(self.condition(node.test)), self._body(node.body, origin)
        otherwise = self._body(node.orelse, origin) if node.orelse else None
        return self._run("while_", construct, origin, test, body, otherwise)

    def visit_With(self, node: ast.With) -> Any:
        if self._stays(node):
            return self.visit_children(node)
        names, (first, *rest) = self._context.names, node.items
        statements: list[Any] = node.body
        if rest:
            statements = [at(ast.With(rest, node.body), node)]
            names.block(statements)
            names.live_after[statements[0]] = names.live_after[node]
        origin, construct = _header(node, first.context_expr), self._construct(node)
        manager = self.visit(first.context_expr)
        return self._run(
            "with_", construct, origin, manager, self._body(statements, origin, first.optional_vars)
        )

    def visit_Try(self, node: Any) -> Any:
        def covered(statements: list[Any], *clauses: Any) -> list[Any]:
            item = ast.withitem(self.hook("try_", origin, *clauses), None)
            return [at(ast.With([item], statements), origin)]

        origin = at(ast.Pass(), node)
        origin.end_lineno, origin.end_col_offset = node.lineno, node.col_offset + len("try")
        clauses = [h.type and self.lazily(copy.deepcopy(h.type)) for h in node.handlers]
        blankets = [handler for handler in node.handlers if _catches_all(handler.type)]
        self.visit_children(node)
        for handler in blankets:
            handler.body.insert(0, at(ast.Expr(self.hook("handling", origin)), origin))
        cleanup, node.finalbody = node.finalbody, []
        statements = node.body
        if node.handlers:
            node.body, statements = covered(node.body, *clauses), [node]
            if isinstance(node, ast.Try):  # the tracer's own unwinding is not the user's to catch
                unwinding = self.constant(self.functions["Unwinding"], origin)
                node.handlers.insert(
                    0, at(ast.ExceptHandler(unwinding, None, [at(ast.Raise(), origin)]), origin)
                )
        return at(ast.Try(covered(statements), [], [], cleanup), node) if cleanup else statements

    visit_TryStar = visit_Try

    # Simple statements.

    def _signal(self, node: ast.stmt, signal: str) -> Any:
        return (
            node
            if self._context.in_python_loop
            else at(ast.Return(self.constant(signal, node)), node)
        )

    def visit_Break(self, node: ast.Break) -> Any:
        return self._signal(node, BREAK)

    def visit_Continue(self, node: ast.Continue) -> Any:
        return self._signal(node, CONTINUE)

    def visit_Return(self, node: ast.Return) -> Any:
        self.visit_children(node)
        if self._is_decorated and node.value:
            node.value = self.through("local", node.value)
        if self._context.returns_by_signal:
            node.value = at(ast.Tuple([node.value or at(ast.Constant(None), node)], LOAD), node)
        return node

    def visit_Raise(self, node: ast.Raise) -> Any:
        self.visit_children(node)
        node.exc = node.exc and self.hook("raised", node, node.exc)
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        message = node.msg and self.lazily(self.visit(node.msg))
        check = at(ast.Expr(self.hook("assert_", node, self.condition(node.test), message)), node)
        return check if __debug__ else at(ast.Pass(), node)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target = node.target
        node.value = self.visit(node.value)
        if isinstance(target, ast.Name):
            old = self.visit_Name(at(ast.Name(target.id, LOAD), target))
            node.value = self.hook("updating", node, old, node.value)
        elif isinstance(target, ast.Attribute):
            self.visit_Attribute(target, is_update=True)
        else:
            self.visit_Subscript(target, is_update=True)
        return node

    def visit_Assign(self, node: ast.Assign, hook: str = "local") -> Any:
        self.visit_children(node)
        if any(isinstance(target, (ast.Tuple, ast.List)) for target in node.targets):
            node.value = self.consumed(node.value)
        if self._is_decorated and isinstance(node.targets[0], (ast.Name, ast.Tuple, ast.List)):
            node.value = self.through(hook, node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            return at(ast.Pass(), node)
        kind = node.annotation
        is_constant = "constexpr" in (getattr(kind, "id", None), getattr(kind, "attr", None))
        assignment = at(ast.Assign([node.target], node.value), node)
        if getattr(kind, "id", None) == UNKNOWN_ANNOTATION:
            return self.visit_Assign(assignment, "perhaps_annotated")
        return self.visit_Assign(assignment, "annotated" if is_constant else "local")

    def visit_Global(self, node: ast.stmt) -> Any:
        return at(ast.Pass(), node)  # declared at the top of the function, and of each body

    visit_Nonlocal = visit_Global

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        package = at(ast.Name("__package__", LOAD), node) if node.level else None
        module, names = "." * node.level + (node.module or ""), [a.name for a in node.names]
        return [node, at(ast.Expr(self.hook("imported", node, package, module, *names)), node)]


def _all_parameters(arguments: ast.arguments) -> list[ast.arg]:
    starred = filter(None, (arguments.vararg, arguments.kwarg))
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]
