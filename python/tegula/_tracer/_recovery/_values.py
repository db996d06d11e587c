"""Runs straight bytecode on a stack of syntax trees, which gives expressions and statements."""

import ast
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._graph import Step
from ._nodes import Collect, assignment, comprehension, inverted, items_of, like, placed, start_of

_LOAD, _STORE = ast.Load(), ast.Store()
_BINARY = dict(
    zip(
        "+ - * / // % ** << >> & | ^ @".split(),
        "Add Sub Mult Div FloorDiv Mod Pow LShift RShift BitAnd BitOr BitXor MatMult".split(),
        strict=True,
    )
)
_ORDER = {"<": ast.Lt, "<=": ast.LtE, "==": ast.Eq, "!=": ast.NotEq, ">": ast.Gt, ">=": ast.GtE}
_UNARY = {"UNARY_NEGATIVE": ast.USub, "UNARY_INVERT": ast.Invert, "UNARY_POSITIVE": ast.UAdd}
_CONVERSIONS = (-1, ord("s"), ord("r"), ord("a"))
COMPARISONS = ("COMPARE_OP", "IS_OP", "CONTAINS_OP")

# What lies on the stack without being a value: a loop's iterator, a variable that a comprehension
# hides for a while, and the class that `assert` raises.
ITERATOR, _SAVED, _ASSERTION = object(), object(), object()


@dataclass(eq=False)
class Hole:
    """A value whose next assignment says what belongs in a loop's or an unpacking's target."""

    parts: list[Any]
    index: int
    is_starred: bool = False


class _Chain(ast.Compare):
    """The start of a chain of comparisons."""


class _InPlace(ast.BinOp):
    """The right side of a statement such as `x += 1`."""


class Machine:
    """A step named `BUILD_LIST` is run by the method `_build_list`, which gives what to push."""

    def __init__(self, define: Callable[[types.CodeType], Any]) -> None:
        self.stack: list[Any] = []
        self.statements: list[Any] = []
        self.has_left_loop = False
        self._define = define
        self._tested: Any = None  # by the branch that this is an arm of
        self._iterated: Any = None
        self._assigned: list[tuple[Any, Any]] = []  # by a statement that has more to assign
        self._keywords: tuple[str, ...] = ()
        self._step: Any = None

    def for_arm(self, tested: Any, *pushed: Any) -> "Machine":
        arm = Machine(self._define)
        arm.stack, arm._tested = [*self.stack, *pushed], tested
        return arm

    def pop(self) -> Any:
        return self.stack.pop()

    def execute(self, step: Step) -> None:
        self._step = step
        if step.name in _UNARY:
            result = self._node(ast.UnaryOp(_UNARY[step.name](), self.pop()))
        else:
            result = getattr(self, f"_{step.name.lower()}")(step.argument)
        if result is not None:
            is_new = isinstance(result, ast.expr) and not hasattr(result, "lineno")
            self.stack.append(self._node(result) if is_new else result)

    def add_loop(self, loop: ast.For) -> None:
        result = self.stack[-1] if self.stack else None
        if isinstance(result, ast.expr) and (made := comprehension(loop, result)):
            self.stack[-1] = made
        else:
            self.statements.append(loop)

    def _node(self, node: Any) -> Any:
        node.order = self._step.order  # since two steps of one instruction have one span
        return placed(node, self._step.span)

    def _take(self, count: int) -> list[Any]:
        return [self.pop() for _ in range(count)][::-1]

    def _emit(self, statement: ast.stmt) -> None:
        self.statements.append(self._node(statement))

    # The stack.

    def _copy(self, depth: int) -> Any:
        return self.stack[-depth]

    def _swap(self, depth: int) -> None:
        self.stack[-1], self.stack[-depth] = self.stack[-depth], self.stack[-1]

    def _pop_top(self, _: None) -> None:
        value = self.pop()
        self.has_left_loop = value is ITERATOR
        if isinstance(value, ast.expr) and value is not self._tested:
            self.statements.append(like(ast.Expr(value), value))

    def _get_iter(self, _: None) -> None:
        self._iterated = self.stack[-1]

    def _load_fast_and_clear(self, _: str) -> Any:
        return _SAVED

    # Reading.

    def _load(self, name: str) -> Any:
        return ast.Name(name, _LOAD)

    _load_global = _load

    def _load_const(self, value: Any) -> Any:
        return value if isinstance(value, types.CodeType) else ast.Constant(value)

    def _load_attr(self, name: str) -> Any:
        return ast.Attribute(self.pop(), name, _LOAD)

    def _load_super_attr(self, argument: tuple[str, bool]) -> Any:
        (name, is_explicit), (function, *given) = argument, self._take(3)
        call = self._node(ast.Call(function, given if is_explicit else [], []))
        return ast.Attribute(call, name, _LOAD)

    def _binary_subscr(self, _: None, context: Any = _LOAD) -> Any:
        value, index = self._take(2)
        return self._node(ast.Subscript(value, index, context))

    def _binary_slice(self, _: None, context: Any = _LOAD) -> Any:
        self.stack.append(self._build_slice(2))
        return self._binary_subscr(None, context)

    # Operators.

    def _binary_op(self, symbol: str) -> Any:
        kind = _InPlace if symbol.endswith("=") else ast.BinOp
        left, right = self._take(2)
        return kind(left, getattr(ast, _BINARY[symbol.removesuffix("=")])(), right)

    def _unary_not(self, _: None) -> Any:
        return inverted(self.pop())

    def _compared(self, name: str, symbol: Any, kind: type = ast.Compare) -> Any:
        op = {"IS_OP": ast.Is, "CONTAINS_OP": ast.In}.get(name) or _ORDER[symbol]
        left, right = self._take(2)
        if isinstance(left, _Chain):
            return kind(left.left, [*left.ops, op()], [*left.comparators, right])
        return kind(left, [op()], [right])

    def _compare_op(self, symbol: Any) -> Any:
        return self._compared(self._step.name, symbol)

    _is_op = _contains_op = _compare_op

    def _chain(self, comparison: tuple[str, Any]) -> Any:
        return self._compared(*comparison, _Chain)

    def _call_intrinsic_1(self, name: str) -> Any:
        if name == "INTRINSIC_UNARY_POSITIVE":
            return ast.UnaryOp(ast.UAdd(), self.pop())
        return {"INTRINSIC_LIST_TO_TUPLE": self._list_to_tuple}[name](None)

    # Containers.

    def _build_slice(self, count: int) -> Any:
        return self._node(ast.Slice(*self._take(count)))

    def _build_tuple(self, count: int) -> Any:
        return ast.Tuple(self._take(count), _LOAD)

    def _build_list(self, count: int) -> Any:
        return ast.List(self._take(count), _LOAD)

    def _build_set(self, count: int) -> Any:
        return ast.Set(self._take(count))

    def _build_map(self, count: int) -> Any:
        items = self._take(2 * count)
        return ast.Dict(items[::2], items[1::2])

    def _build_const_key_map(self, count: int) -> Any:
        keys = [self._node(ast.Constant(key)) for key in self.pop().value]
        return ast.Dict(keys, self._take(count))

    def _list_to_tuple(self, _: None) -> Any:
        return ast.Tuple(self.pop().elts, _LOAD)

    def _list_append(self, depth: int) -> None:
        value = self.pop()
        if depth > 1:
            self._emit(Collect(value))
        else:
            self.stack[-1].elts.append(value)

    def _list_extend(self, _: int) -> None:
        more = self.pop()
        # Python keeps a display of three or more constants as one.
        if isinstance(more, ast.Constant) and not self.stack[-1].elts and len(items_of(more)) > 2:
            self.stack[-1].elts = items_of(more)
        else:
            self.stack[-1].elts.append(like(ast.Starred(more, _LOAD), more))

    _set_add, _set_update = _list_append, _list_extend

    def _map_add(self, depth: int) -> None:
        key, value = self._take(2)
        if depth > 1:
            self._emit(Collect(ast.Tuple([key, value], _LOAD)))
        else:
            self.stack[-1].keys.append(key)
            self.stack[-1].values.append(value)

    def _dict_update(self, _: int) -> None:
        more, into = self.pop(), self.stack[-1]
        is_plain = isinstance(more, ast.Dict) and more.keys
        into.keys += more.keys if is_plain else [None]
        into.values += more.values if is_plain else [more]

    _dict_merge = _dict_update

    # Text.

    def _format_value(self, flags: int) -> Any:
        specification = self._joined([self.pop()]) if flags & 4 else None
        part = self._node(ast.FormattedValue(self.pop(), _CONVERSIONS[flags & 3], specification))
        return ast.JoinedStr([part])

    def _convert_value(self, flags: int) -> Any:
        return ast.FormattedValue(self.pop(), _CONVERSIONS[flags], None)

    def _format_simple(self, _: None, specification: Any = None) -> Any:
        part = self.pop()
        if not isinstance(part, ast.FormattedValue):
            part = self._node(ast.FormattedValue(part, -1, None))
        part.format_spec = specification
        return ast.JoinedStr([part])

    def _format_with_spec(self, _: None) -> Any:
        return self._format_simple(None, self._joined([self.pop()]))

    def _build_string(self, count: int) -> Any:
        return self._joined(self._take(count))

    def _joined(self, parts: list[Any]) -> Any:
        return self._node(ast.JoinedStr([y for x in parts for y in getattr(x, "values", [x])]))

    # Calls and functions.

    def _kw_names(self, names: tuple[str, ...]) -> None:
        self._keywords = names

    def _call_kw(self, count: int) -> Any:
        self._keywords = self.pop().value
        return self._call(count)

    def _call(self, count: int) -> Any:
        if count == 0 and len(self.stack) > 1:  # these three pass their argument as `self`
            function, argument = self.stack[-2:]
            if function is _ASSERTION and self._step.next.name == "RAISE_VARARGS":
                return None
            if argument is self._iterated:
                return self._call_comprehension(*self._take(2))
            if isinstance(argument, ast.FunctionDef):
                argument.decorator_list.insert(0, self.stack.pop(-2))
                return None
        function, *values = self._take(count + 1)
        names, self._keywords = self._keywords, ()
        split = count - len(names)
        named = [like(ast.keyword(*x), x[1]) for x in zip(names, values[split:], strict=True)]
        return ast.Call(function, values[:split], named)

    def _call_comprehension(self, function: Any, items: Any) -> Any:
        last = function.body[-1]
        result: Any = last.value if isinstance(last, ast.Return) else comprehension(last, None)
        result.generators[0].iter = items
        return self._node(result)

    def _call_function_ex(self, flags: int) -> Any:
        named = []
        if flags & 1:
            given = self.pop()
            pairs = zip(given.keys, given.values, strict=True)
            named = [like(ast.keyword(key and key.value, value), value) for key, value in pairs]
        function, values = self._take(2)
        if isinstance(values, ast.Constant):
            return ast.Call(function, items_of(values), named)
        starred = [like(ast.Starred(values, _LOAD), values)]
        return ast.Call(function, values.elts if isinstance(values, ast.Tuple) else starred, named)

    def _make_function(self, flags: int | None) -> Any:
        function = self._define(self.pop())
        for flag in (8, 4, 2, 1):
            if (flags or 0) & flag:
                self._give(function, flag, self.pop())
        return function

    def _set_function_attribute(self, flag: int) -> Any:
        function = self.pop()
        self._give(function, flag, self.pop())
        return function

    def _give(self, function: Any, flag: int, value: Any) -> None:
        """Gives a function its defaults (1), those of keywords (2), or its annotations (4)."""
        arguments = function.args
        if flag == 2:
            defaults = {key.value: x for key, x in zip(value.keys, value.values, strict=True)}
            arguments.kw_defaults = [defaults.get(each.arg) for each in arguments.kwonlyargs]
            return
        items = items_of(value)
        if flag == 1:
            arguments.defaults = items
        elif flag == 4:
            notes = {name.value: x for name, x in zip(items[::2], items[1::2], strict=True)}
            for each in [x for x in ast.walk(arguments) if isinstance(x, ast.arg)]:
                each.annotation = notes.get(each.arg)
            function.returns = notes.get("return")

    # Statements.

    def _return_value(self, _: None) -> None:
        self._emit(ast.Return(self.pop()))

    def _yield_value(self, _: None) -> Any:
        return ast.Yield(self.pop())

    def _load_assertion_error(self, _: None) -> Any:
        return _ASSERTION

    def _raise_varargs(self, count: int) -> None:
        if _ASSERTION in self.stack[-2:]:
            message = None if self.stack[-1] is _ASSERTION else self.pop()
            self._emit(ast.Assert(self._node(ast.Constant(False)), message))
        else:
            self._emit(ast.Raise(*self._take(count)))

    def _import_name(self, module: str) -> Any:
        level, names = (constant.value for constant in self._take(2))
        if names:
            self._emit(ast.ImportFrom(module or None, [], level))
        else:
            self._emit(ast.Import([self._node(ast.alias(module))]))
        return self.statements[-1] if names else self.statements[-1].names[0]

    def _import_from(self, name: str) -> Any:
        self.stack[-1].names.append(alias := self._node(ast.alias(name)))
        return alias

    def _delete(self, name: str) -> None:
        self._emit(ast.Delete([self._node(ast.Name(name, ast.Del()))]))

    def _store(self, name: str) -> None:
        self._assign(self._node(ast.Name(name, _STORE)))

    _store_global = _store

    def _store_attr(self, name: str) -> None:
        self._assign(self._node(ast.Attribute(self.pop(), name, _STORE)))

    def _store_subscr(self, _: None) -> None:
        self._assign(self._binary_subscr(None, _STORE))

    def _store_slice(self, _: None) -> None:
        self._assign(self._binary_slice(None, _STORE))

    def _unpack_sequence(self, count: int, starred: int = -1) -> None:
        parts: list[Any] = [None] * count
        self._assign(self._node(ast.Tuple(parts, _STORE)))
        self.stack += [Hole(parts, at, at == starred) for at in reversed(range(count))]

    def _unpack_ex(self, counts: int) -> None:
        self._unpack_sequence(counts % 256 + 1 + counts // 256, counts % 256)

    def _assign(self, target: Any) -> None:
        value = self.pop()
        if isinstance(value, Hole):
            starred = like(ast.Starred(target, _STORE), target)
            value.parts[value.index] = starred if value.is_starred else target
        elif isinstance(value, ast.FunctionDef):
            self.statements.append(value)
        elif isinstance(value, ast.alias):
            value.asname = None if value.name.partition(".")[0] == target.id else target.id
        elif isinstance(value, _InPlace):
            update = ast.AugAssign(target, value.op, value.right)
            self.statements.append(like(update, value))
        elif value is not _SAVED:
            self._assign_value(target, value)

    def _assign_value(self, target: Any, value: Any) -> None:
        if self.stack and self.stack[-1] is value and isinstance(target, ast.Name):
            line, _, column, _ = self._step.next.span
            if (
                not start_of(target) < (line, column) < start_of(value)
            ):  # where another target would be
                self.stack[-1] = like(ast.NamedExpr(target, value), target)
                return
        self._assigned.append((target, value))
        if any(isinstance(x, ast.expr) for x in self.stack):
            return
        pairs, self._assigned = self._assigned, []
        pairs.sort(key=lambda pair: (start_of(pair[1]), getattr(pair[1], "order", 0)))
        targets, values = [list(side) for side in zip(*pairs, strict=True)]
        if any(other is not value for other in values):
            targets = [like(ast.Tuple(targets, _STORE), targets[0])]
            value = like(ast.Tuple(values, _LOAD), values[0])
        self.statements.append(like(assignment(targets, value), targets[0]))
