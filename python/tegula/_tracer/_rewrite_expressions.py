"""Rewrites expressions so that tests, calls and reads of attributes go through the tracer."""

import ast
import copy
from typing import Any

from ._names import INTROSPECTION

BODY_PREFIX = "_tegula_"
PLACEHOLDER = "\0tegula constant "

LOAD, STORE = ast.Load(), ast.Store()
_PLAIN_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_ADDING_METHODS = ("append", "extend", "add")


def at(node: Any, origin: Any) -> Any:
    """`node`, at the place in the source of `origin`."""
    node.lineno, node.col_offset = origin.lineno, origin.col_offset
    node.end_lineno, node.end_col_offset = origin.end_lineno, origin.end_col_offset
    return node


def parameters(origin: Any, *names: str) -> ast.arguments:
    return ast.arguments([], [at(ast.arg(name), origin) for name in names], None, [], [], None, [])


def _adds_axes(index: Any) -> bool:
    if isinstance(index, ast.Tuple):
        return all(map(_adds_axes, index.elts))
    if isinstance(index, ast.Slice):
        return not (index.lower or index.upper or index.step)
    return isinstance(index, ast.Constant) and index.value is None


def _is_plain(node: Any) -> bool:
    """Whether computing `node` from scalars or blocks can neither fail nor have an effect."""
    if isinstance(node, ast.BinOp):
        return (
            isinstance(node.op, _PLAIN_OPERATORS) and _is_plain(node.left) and _is_plain(node.right)
        )
    if isinstance(node, ast.Compare):
        operands = [node.left, *node.comparators]
        return all(isinstance(op, _ORDERINGS) for op in node.ops) and all(map(_is_plain, operands))
    if isinstance(node, ast.BoolOp):
        return all(map(_is_plain, node.values))
    if isinstance(node, ast.UnaryOp):
        return _is_plain(node.operand)
    if isinstance(node, ast.Subscript):
        return _adds_axes(node.slice) and _is_plain(node.value)
    return isinstance(node, (ast.Name, ast.Constant))


class ExpressionRewriter:
    """Changes the nodes that it is given. The new ones take the positions of those they replace."""

    def __init__(self, hooks: dict[str, Any], owner: str) -> None:
        self.constants: list[Any] = []
        self._hooks: dict[str, ast.expr] = {}
        self.modules: dict[str, Any] = {}  # by the names of globals: see `Dialect.package`
        self.functions = hooks
        self.owner = owner  # the class whose name mangles private names
        self.first_parameter: str | None = None
        # Nothing can be moved into a lambda where a `yield`, or a lambda's own `:=`, may be in it.
        self.stays_in_place: tuple[type, ...] = ()
        # How the function uses names, its own among them.
        self.own: set[str] = set()
        self.loaded: set[str] = set()
        self.read: set[str] = set()
        self.added_to: set[str] = set()

    def constant(self, value: Any, origin: Any) -> ast.expr:
        """Any object as a constant of the compiled code."""
        self.constants.append(value)
        return at(ast.Constant(f"{PLACEHOLDER}{len(self.constants) - 1}"), origin)

    def hook(self, name: str, origin: Any, *arguments: Any) -> Any:
        if name not in self._hooks:
            self._hooks[name] = self.constant(self.functions[name], origin)
        nodes: list[Any] = [
            x if isinstance(x, ast.AST) else at(ast.Constant(x), origin) for x in arguments
        ]
        return at(ast.Call(self._hooks[name], nodes, []), origin)

    def through(self, name: str, node: Any) -> Any:
        """A value, or each item of a list that is written out, under a hook of the dialect's."""
        if name not in self.functions or type(node) is ast.Starred:
            return node
        if type(node) is ast.List:
            node.elts = [self.through(name, item) for item in node.elts]
            return node
        return self.hook(name, node, node)

    def consumed(self, node: Any) -> Any:
        """What Python is about to iterate over."""
        is_written_out = isinstance(node, (ast.Tuple, ast.List))
        return node if is_written_out else self.hook("consumed", node, node)

    def lazily(self, node: ast.expr, *names: str) -> ast.expr:
        return at(ast.Lambda(parameters(node, *names), node), node)

    def mangled(self, name: str) -> str:
        if not self.owner or not name.startswith("__") or name.endswith("__"):
            return name
        return f"_{prefix}{name}" if (prefix := self.owner.lstrip("_")) else name

    def visit(self, node: Any) -> Any:
        return getattr(self, "visit_" + type(node).__name__, self.visit_children)(node)

    def visit_children(self, node: Any) -> Any:
        for name in node._fields:
            value = getattr(node, name, None)
            if type(value) is list:
                if value and isinstance(value[0], ast.stmt):
                    value[:] = self.block(value)
                else:
                    value[:] = [self.visit(x) if isinstance(x, ast.AST) else x for x in value]
            elif isinstance(value, ast.AST) and value._fields:
                setattr(node, name, self.visit(value))
        return node

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        raise NotImplementedError

    def _is_fixed(self, node: ast.AST) -> bool:
        kinds = self.stays_in_place
        return bool(kinds) and any(isinstance(inner, kinds) for inner in ast.walk(node))

    def condition(self, node: Any) -> Any:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            return self.visit_BoolOp(node, is_condition=True)
        return self.visit(node)

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        left = node.left
        node.left, node.right = self.visit(left), self.visit(node.right)
        if type(node.op) is ast.Mod and type(left) is ast.Constant and type(left.value) is str:
            return self.hook("percent", node, left, node.right)
        return node

    def visit_Starred(self, node: Any) -> Any:
        node.value = self.visit(node.value)
        if type(getattr(node, "ctx", LOAD)) is ast.Load:
            node.value = self.consumed(node.value)
        return node

    visit_YieldFrom = visit_Starred

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        self.visit_children(node)
        node.iter = self.consumed(node.iter)
        return node

    def visit_pattern(self, node: Any) -> Any:
        """A pattern can hold only names and literals, so it is left as it is."""
        for inner in ast.walk(node):
            if isinstance(inner, ast.Name):
                self.visit_Name(inner)
        return node

    def visit_Match(self, node: ast.Match) -> Any:
        values = [
            self.lazily(self.visit(copy.deepcopy(inner.value)))
            for case in node.cases
            for inner in ast.walk(case.pattern)
            if isinstance(inner, ast.MatchValue) and isinstance(inner.value, ast.Attribute)
        ]
        asks_truth = any(
            isinstance(inner, ast.MatchSingleton) and inner.value is not None
            for case in node.cases
            for inner in ast.walk(case.pattern)
        )
        self.visit_children(node)
        node.subject = self.hook("matched", node.subject, node.subject, asks_truth, *values)
        return node

    def visit_match_case(self, node: ast.match_case) -> Any:
        self.visit_pattern(node.pattern)
        node.guard = node.guard and self.visit(node.guard)
        node.body = self.block(node.body)
        return node

    def visit_Name(self, node: ast.Name) -> Any:
        name = self.mangled(node.id)
        if type(node.ctx) is not ast.Store:
            self.loaded.add(name)
            self.read.add(name)
            if name not in self.own and "outer" in self.functions and type(node.ctx) is ast.Load:
                return self.hook("outer", node, node)
        return node

    def _head(self, node: Any) -> Any:
        """What is called, or has an attribute taken. The hooks for those see through a global."""
        if type(node) is not ast.Name:
            return self.visit(node)
        self.loaded.add(self.mangled(node.id))
        self.read.add(self.mangled(node.id))
        return node

    def _container(self, node: ast.Name) -> None:
        self.loaded.add(self.mangled(node.id))
        self.added_to.add(self.mangled(node.id))

    def visit_Subscript(self, node: ast.Subscript, is_update: bool = False) -> Any:
        if type(node.ctx) is ast.Load:
            node.value = self.visit(node.value)
            node.slice = node.slice if _adds_axes(node.slice) else self.visit(node.slice)
            return node
        if isinstance(node.value, ast.Name) and not is_update:
            self._container(node.value)
        else:
            node.value = self.visit(node.value)
        hook = "updating_item" if is_update else "changing"
        node.value, node.slice = self.hook(hook, node, node.value), self.visit(node.slice)
        return node

    def _module(self, node: Any) -> Any:
        """The module of the dialect that an expression names, if it does."""
        if type(node) is ast.Name:
            return self.modules.get(node.id) and self.modules[self._head(node).id]
        if type(node) is ast.Attribute and (outer := self._module(node.value)):
            return inner if type(inner := vars(outer).get(node.attr)) is type(outer) else None
        return None

    def visit_Attribute(self, node: ast.Attribute, is_update: bool = False) -> Any:
        if type(node.ctx) is ast.Load and self._module(node.value):
            return node
        owner, name = self._head(node.value), self.mangled(node.attr)
        if type(node.ctx) is ast.Load:
            return self.hook("attribute", node, owner, name)
        node.value = self.hook("target", node, owner, name, is_update)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        function = node.func
        if type(function) is ast.Attribute and self._module(function.value):
            node.args[:] = map(self.visit, node.args)
            for keyword in node.keywords:
                keyword.value = self.visit(keyword.value)
            return node
        name = function.id if isinstance(function, ast.Name) else None
        if name == "super" and not node.args and self.first_parameter:
            node.args = [at(ast.Name(n, LOAD), node) for n in ("__class__", self.first_parameter)]
            return node
        if name in INTROSPECTION and (name != "vars" or not node.args):
            self.visit_children(node)  # these look at the frame that calls them
            node.func = self.hook("unguarded", node, function)
            return node
        if isinstance(function, ast.Attribute) and function.attr in _ADDING_METHODS:
            if isinstance(function.value, ast.Name):
                self._container(function.value)
                function = self.hook("attribute", function, function.value, function.attr)
        call = self.hook("call", node, self._head(function) if function is node.func else function)
        call.args += map(self.visit, node.args)
        call.keywords = [self.visit_children(keyword) for keyword in node.keywords]
        return call

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if self._is_fixed(node):
            return self.visit_children(node)
        plain = _is_plain(node.body) and _is_plain(node.orelse)
        arms = [self.lazily(self.visit(arm)) for arm in (node.body, node.orelse)]
        return self.hook("if_else", node, self.condition(node.test), *arms, plain)

    def visit_BoolOp(self, node: ast.BoolOp, is_condition: bool = False) -> Any:
        if self._is_fixed(node):
            return self.visit_children(node)
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        result, plain = None, True
        for value in reversed(node.values):
            rest_is_plain, plain = plain, plain and _is_plain(value)
            value = (
                self.hook("test", value, self.condition(value))
                if is_condition
                else self.visit(value)
            )
            result = (
                self.hook(name, node, value, self.lazily(result), rest_is_plain)
                if result
                else value
            )
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self.hook("not_", node, self.condition(node.operand))
        return self.visit_children(node)

    def _compare(self, left: Any, op: ast.cmpop, right: Any, origin: Any) -> Any:
        if isinstance(op, (ast.In, ast.NotIn)):
            if isinstance(right, ast.Set):  # A run-time value cannot be hashed.
                right = at(ast.Tuple(right.elts, LOAD), right)
            found = self.hook("contains", origin, left, right)
            return found if isinstance(op, ast.In) else self.hook("not_", origin, found)
        is_none = isinstance(right, ast.Constant) and right.value is None
        if isinstance(op, (ast.Is, ast.IsNot)) and not is_none:
            same = self.hook("is_", origin, left, right)
            return same if isinstance(op, ast.Is) else self.hook("not_", origin, same)
        if isinstance(op, (ast.Eq, ast.NotEq)) and not isinstance(right, ast.Constant):
            return self.hook("equal" if isinstance(op, ast.Eq) else "unequal", origin, left, right)
        return at(ast.Compare(left, [op], [right]), origin)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if self._is_fixed(node):
            return self.visit_children(node)
        plain = len(node.ops) > 1 and _is_plain(node)
        operands = [self.visit(x) for x in (node.left, *node.comparators)]

        def chain(left: Any, index: int) -> Any:
            if index == len(node.ops) - 1:
                return self._compare(left, node.ops[index], operands[-1], node)
            # Each operand is computed once, and only if the comparisons before it hold.
            names = [f"{BODY_PREFIX}{side}{index}" for side in ("left", "right")]
            a, b, again = (at(ast.Name(name, LOAD), node) for name in (*names, names[1]))
            first = self._compare(a, node.ops[index], b, node)
            both = self.hook("and_", node, first, self.lazily(chain(again, index + 1)), plain)
            return at(ast.Call(self.lazily(both, *names), [left, operands[index + 1]], []), node)

        return chain(operands[0], 0)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        if ast.NamedExpr in self.stays_in_place:
            return self.visit_children(node)
        variable = self.lazily(at(ast.Name(node.target.id, LOAD), node))
        return self.hook("assign", node, variable, self.visit(node.value))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        pieces = []
        for piece in node.values:
            if isinstance(piece, ast.FormattedValue):
                convert = chr(piece.conversion) if piece.conversion > 0 else None
                specification = self.visit(piece.format_spec or at(ast.Constant(""), node))
                fields = [self.visit(piece.value), at(ast.Constant(convert), node), specification]
                piece = at(ast.Tuple(fields, LOAD), node)
            pieces.append(piece)
        return self.hook("formatted", node, *pieces)

    def _comprehension(self, node: Any, element: Any, collect: type) -> Any:
        # As a generator it has a scope of its own in every version of Python.
        generator = self.visit_children(at(ast.GeneratorExp(element, node.generators), node))
        return at(ast.Call(self.constant(collect, node), [generator], []), node)

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        return self._comprehension(node, node.elt, list)

    def visit_SetComp(self, node: ast.SetComp) -> Any:
        return self._comprehension(node, node.elt, set)

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        return self._comprehension(node, at(ast.Tuple([node.key, node.value], LOAD), node), dict)

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        self.visit_defaults(node.args)
        outer, self.stays_in_place = self.stays_in_place, (ast.NamedExpr, ast.Yield, ast.YieldFrom)
        node.body = self.visit(node.body)
        self.stays_in_place = outer
        return node

    def visit_defaults(self, arguments: ast.arguments) -> None:
        arguments.defaults = [self.visit(x) for x in arguments.defaults]
        arguments.kw_defaults = [x and self.visit(x) for x in arguments.kw_defaults]
