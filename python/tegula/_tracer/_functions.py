"""Compiles the rewritten form of a function, once for each code object."""

import __future__

import ast
import sys
import types
import warnings
import weakref
from dataclasses import dataclass
from typing import Any

from .. import _errors
from . import _sources
from ._dialect import Dialect
from ._rewrite import BODY_PREFIX, PLACEHOLDER, Rewriter


@dataclass(frozen=True)
class Rewritten:
    """A function's rewritten code, and what it takes from outside."""

    code: types.CodeType | None  # None where it is the code that this describes
    outer_names: tuple[str, ...]  # globals and captured variables
    only_written: frozenset[str]  # those of them that are containers which it only adds to
    assigned_globals: tuple[str, ...]
    modules: dict[str, Any]  # the globals that were taken to be modules of the dialect

    def bind(self, function: Any) -> Any:
        """The rewritten form of `function`, with its globals, closure and defaults."""
        if self.code is None:
            return function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple(cells.get(name) or types.CellType() for name in self.code.co_freevars)
        result = types.FunctionType(
            self.code, function.__globals__, function.__name__, function.__defaults__, closure
        )
        result.__kwdefaults__ = function.__kwdefaults__
        result.__annotations__ = function.__annotations__
        return result


# By the identity of a code object, since equal ones may come from different files.
# The key of code that the rewriter made is that alone, since it is never rewritten again.
_forms: dict[Any, tuple[Any, Rewritten | None]] = {}
_bodies: weakref.WeakValueDictionary[int, types.CodeType] = weakref.WeakValueDictionary()


def _remember(code: types.CodeType, key: Any, form: Rewritten | None) -> None:
    forms = _forms
    forms[key] = weakref.ref(code, lambda _: forms.pop(key, None)), form


def is_rewritten(code: types.CodeType) -> bool:
    return id(code) in _forms


def is_body(code: types.CodeType) -> bool:
    """Whether `code` is a part of a function, which the rewriter has made a function of its own."""
    return id(code) in _bodies


def too_deep(what: str) -> str:
    return (
        f"{what} nests too deep for Python's recursion limit of {sys.getrecursionlimit()}\n"
        "hint: each call, `elif` and operator of a chain is a level; recursion has to end while "
        "tracing; `sys.setrecursionlimit` gives more room"
    )


def rewritten(function: Any, is_decorated: bool, dialect: Dialect) -> Rewritten | None:
    """The rewritten form of a function's code, or None if its source cannot be found."""
    code, namespace = function.__code__, function.__globals__
    key = id(code) if is_rewritten(code) else (id(code), is_decorated, dialect)
    if key in _forms:
        form = _forms[key][1]
        if not form or all(namespace.get(name) is x for name, x in form.modules.items()):
            return form
    try:
        form = _rewrite(code, is_decorated, dialect, _modules(code, namespace, dialect.package))
    except RecursionError:
        site = code.co_filename, code.co_firstlineno, 0, 0
        raise _errors.located(_errors.CompileError, too_deep(f"`{code.co_name}`"), site) from None
    _remember(code, key, form)
    return form


def _modules(code: types.CodeType, namespace: Any, package: str | None) -> dict[str, Any]:
    """The globals of `code` that are modules of `package`, and that no variable hides."""
    if package is None:
        return {}
    found = {
        name: x
        for name in code.co_names
        if type(x := namespace.get(name)) is types.ModuleType and x.__name__.startswith(package)
    }
    for inner in _sources.codes_in(code):
        for name in (*inner.co_varnames, *inner.co_cellvars, *inner.co_freevars):
            found.pop(name, None)
    return found


def _names(code: types.CodeType) -> set[str]:
    inner = (c for c in code.co_consts if isinstance(c, types.CodeType))
    return set(code.co_names).union(*map(_names, inner))


def _describe(code: types.CodeType, rewriter: Rewriter, new: types.CodeType | None) -> Rewritten:
    names = _names(code)
    used_globals = sorted(names & rewriter.loaded)
    only_written = frozenset(rewriter.added_to - rewriter.read)
    assigned = tuple(sorted(names & rewriter.declared_global))
    return Rewritten(
        new,
        (*used_globals, *code.co_freevars),
        only_written,
        assigned,
        rewriter.modules if new else {},
    )


def _link(code: types.CodeType, rewriter: Rewriter, name: str, qualified: str) -> types.CodeType:
    """Puts objects in the places of the rewriter's placeholders, and the user's names on parts."""
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            is_part = constant.co_name.startswith(BODY_PREFIX)
            own = name if is_part else constant.co_name
            path = qualified if is_part else f"{qualified}.<locals>.{own}"
            constant = _link(constant, rewriter, own, path)
            if is_part:
                _bodies[id(constant)] = constant
        elif isinstance(constant, str) and constant.startswith(PLACEHOLDER):
            constant = rewriter.constants[int(constant.removeprefix(PLACEHOLDER))]
        constants.append(constant)
    linked = code.replace(co_consts=tuple(constants), co_name=name, co_qualname=qualified)
    if not code.co_name.startswith(BODY_PREFIX):
        _remember(linked, id(linked), _describe(linked, rewriter, None))
    return linked


def _innermost(code: types.CodeType, depth: int) -> types.CodeType:
    for _ in range(depth):
        code = next(c for c in code.co_consts if isinstance(c, types.CodeType))
    return code


def _rewrite(
    code: types.CodeType, is_decorated: bool, dialect: Dialect, modules: dict[str, Any]
) -> Rewritten | None:
    from . import _hooks

    found = _sources.find(code)
    if found is None:
        return None
    node, owner = found
    flags = code.co_flags & __future__.annotations.compiler_flag
    hooks = vars(_hooks) | dict(dialect.hooks)
    rewriter = Rewriter(hooks, owner, is_decorated, annotations_are_text=bool(flags))
    rewriter.own, rewriter.modules = {*code.co_varnames, *code.co_cellvars}, modules
    definition = rewriter.rewrite(node)
    # The surroundings give the function its captured variables, and its class's name mangling.
    module, depth = ast.Module([definition], []), 1
    if owner or code.co_freevars:
        shell = f"def {BODY_PREFIX}({', '.join(code.co_freevars)}): pass"
        module, depth = ast.parse(f"class {owner}:\n {shell}" if owner else shell), 2 + bool(owner)
        inner: Any = module.body[0]
        (inner.body[0] if owner else inner).body = [definition]
    with warnings.catch_warnings(action="ignore"):
        compiled = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    new = _link(_innermost(compiled, depth), rewriter, code.co_name, code.co_qualname)
    return _describe(code, rewriter, new)
