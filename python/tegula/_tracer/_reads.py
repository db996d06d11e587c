"""Records what a trace reads from things that outlive it, as guards."""

import enum
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any

from ._functions import is_rewritten
from ._guards import Guards
from ._objects import (
    ATOM,
    BOUND,
    CELL,
    DICT,
    FLAT,
    FUNCTION,
    KINDS,
    LIST,
    MOST_CLASSES,
    OBJECT,
    OPAQUE,
    SCALAR,
    SET,
    TUPLE,
    Contents,
    GlobalCell,
    Missing,
    as_dict,
    holds_run_time_values,
    is_frozen,
    is_library,
    is_users,
    package_of,
    parts,
    read,
    unchanged,
    write,
)
from ._state import Records

# Packages whose functions depend on nothing but their arguments, or only write messages.
_PURE_PACKAGES = frozenset(
    "abc bisect builtins cmath collections contextlib copy dataclasses decimal enum fractions "
    "functools heapq itertools json logging math ml_dtypes numbers numpy operator pprint re string "
    "struct textwrap types typing warnings cuda".split()
)
_IMPURE_NAMES = frozenset(
    "open input eval exec globals __import__ load loadtxt fromfile genfromtxt memmap".split()
)
# Special methods that the tracer calls itself, rewritten, or that read nothing for the program.
_SEEN_METHODS = frozenset(
    "__init__ __post_init__ __call__ __enter__ __exit__ __repr__ __hash__ __init_subclass__ "
    "__del__ __getstate__ __setstate__ __replace__ __class_getitem__ __extract_mlir_values__ "
    "__new_from_mlir_values__ __annotate_func__".split()
)
_CONSTANT_TYPES = bool, int, float, str, tuple, types.NoneType
_OF_DATACLASSES = ("__eq__", "__setattr__", "__delattr__")


def is_pure(function: Any) -> bool:
    """Whether a function that is not the user's gives the same result for the same arguments."""
    owner = getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, types.ModuleType):
        module = (owner if isinstance(owner, type) else type(owner)).__module__
    else:
        module = getattr(function, "__module__", None) or type(function).__module__
    if package_of(module) == "cuda" and not isinstance(function, type):
        return False
    if (module, getattr(function, "__name__", "")) in (("torch", "finfo"), ("torch", "iinfo")):
        return True
    return is_library(module) or (
        package_of(module) in _PURE_PACKAGES
        and "random" not in module
        and getattr(function, "__name__", "") not in _IMPURE_NAMES
    )


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


@functools.lru_cache(MOST_CLASSES)
def _unseen_methods(cls: type) -> list[Any]:
    """The user's functions that Python calls for an instance without the tracer's knowing."""
    found = []
    for base in cls.__mro__:
        for name, x in vars(base).items() if is_users(base.__module__) else ():
            if name.startswith("__") and name not in _SEEN_METHODS:
                if isinstance(x := getattr(x, "__func__", x), types.FunctionType):
                    is_generated = x.__code__.co_filename == "<string>" and name in _OF_DATACLASSES
                    found += [] if is_generated else [x]
    return found


def _functions_in(descriptor: Any) -> Iterator[Any]:
    for name in ("fget", "fset", "func", "__func__", "__wrapped__"):
        if type(function := getattr(descriptor, name, None)) is types.FunctionType:
            yield function


class Reads:
    """Follows which objects outlive a trace, and turns what is read from them into guards."""

    def __init__(self, on_lasting: Callable[[Any, Contents], None]) -> None:
        self.guards = Guards()
        self.watched: dict[int, Any] = {}
        self.lasting: Records = {}  # the mutable ones, as the trace found them
        self._on_lasting = on_lasting
        self._written: set[tuple[int, str]] = set()
        self._only_written: set[int] = set()  # logs, on which the module does not depend
        self._exposed: dict[int, Any] = {}
        self._listed: list[Any] = []  # objects whose attributes may have been enumerated
        self._filled: list[tuple[Any, str]] = []  # cached properties that the trace computed
        self._classes: set[type] = set()
        self._global_cells: dict[tuple[int, str], GlobalCell] = {}

    def give_up(self, obstacle: str) -> None:
        self.guards.obstacle = self.guards.obstacle or obstacle

    def _keep(self, x: Any) -> Contents:
        contents = read(x)
        self.lasting[id(x)] = (x, contents)
        self._on_lasting(x, contents)
        return contents

    def watch(self, root: Any) -> None:
        pending = [root]
        while pending:
            x = pending.pop()
            kind = KINDS[type(x)]
            if kind == SCALAR or id(x) in self.watched:
                continue
            self.watched[id(x)] = x
            if kind == OPAQUE:
                self.give_up(f"a {type(x).__name__} that may change")
            elif kind in (TUPLE, BOUND):
                pending.extend(parts(x, kind))
            elif isinstance(x, frozenset):
                pending.extend(x)
            elif kind == OBJECT:
                self._keep(x)
                self.guards.class_of(x)
                methods = self.use_class(type(x))
                if methods or is_library(type(x).__module__):
                    self.expose(x)
                for name in (name for method in methods for name in names_in(method.__code__)):
                    if type(x).__dictoffset__ and name not in vars(x):
                        self.attribute(x, name, Missing)
            elif kind > CELL:
                contents = self.lasting[id(x)][1] if id(x) in self.lasting else self._keep(x)
                self._only_written.discard(id(x))
                self.guards.contents(x, contents)
                pending.extend(contents[1] if kind == LIST else (*contents[0], *contents[1]))

    def use_class(self, cls: type) -> list[Any]:
        """Guards the methods of a class that may run unseen, and gives them."""
        methods = _unseen_methods(cls)
        if cls not in self._classes:
            self._classes.add(cls)
            for method in methods:
                self.class_attribute(cls, method.__name__)
                self.expose(method)
                for name in names_in(method.__code__):
                    if (value := self.class_attribute(cls, name)) is not Missing:
                        self.expose(getattr(value, "fget", getattr(value, "__func__", value)))
        return methods

    def class_attribute(self, cls: type, name: str) -> Any:
        """What a class or one of its bases holds under `name`, guarded."""
        for base in cls.__mro__:
            value = vars(base).get(name, Missing)
            if is_users(base.__module__) and (id(base), name) not in self._written:
                # A class that the trace itself made never changes afterwards, so this is harmless.
                self.guards.item(self._namespace(base), name, value)
                if not hasattr(type(value), "__get__") or type(value) is types.FunctionType:
                    self.watch(value)
                elif "<locals>" in base.__qualname__:  # its functions may have captured variables
                    for function in _functions_in(value):
                        self.watch(function)
            if value is not Missing:
                return value
        return Missing

    def _namespace(self, cls: type) -> Any:
        return self._exposed.setdefault(-id(cls), (cls, vars(cls)))[1]

    def attribute(self, x: Any, name: str, value: Any) -> None:
        """Notes that a watched object holds `value`, which may be Missing, under `name`."""
        if (id(x), name) not in self._written:
            self.guards.attribute(x, name, value)
            self.watch(value)

    def write(self, x: Any, name: str) -> None:
        self._written.add((id(x), name))

    def fill(self, x: Any, name: str) -> None:
        """Notes that a cached property of `x` has been computed."""
        self.write(x, name)
        if id(x) in self.watched:
            self._filled.append((x, name))

    def variable(self, function: Any, name: str, is_read: bool = True) -> Any:
        """Guards a global or a captured variable of a function, and gives its value."""
        free = function.__code__.co_freevars
        if name in free:
            cell = function.__closure__[free.index(name)]
            if id(cell) not in self.lasting:
                self._keep(cell)
            value = next(iter(self.lasting[id(cell)][1][1]), Missing)
            self.guards.contents(cell, self.lasting[id(cell)][1])
        else:
            namespace = function.__globals__
            value = namespace.get(name, Missing)
            if cell := self._global_cells.get((id(namespace), name)):
                value = next(iter(self.lasting[id(cell)][1][1]), Missing)
            self.guards.item(namespace, name, value)
        if is_read or KINDS[type(value)] not in (LIST, DICT, SET):
            self.watch(value)
        elif id(value) not in self.lasting:
            self._only_written.add(id(value))
            self._keep(value)
        return value

    def assigns_global(self, namespace: dict[str, Any], name: str) -> None:
        if (id(namespace), name) not in self._global_cells:
            cell = self._global_cells[id(namespace), name] = GlobalCell(namespace, name)
            self._keep(cell)

    def definition(self, function: Any) -> None:
        """Guards the code and the defaults of a function."""
        self.guards.attribute(function, "__code__", function.__code__)
        for name in ("__defaults__", "__kwdefaults__"):
            if (defaults := getattr(function, name)) is not None:
                self.guards.attribute(function, name, defaults)
                self.watch(defaults)

    def expose(self, root: Any) -> None:
        """Guards all that can be read through `root`, by code that the tracer cannot see."""
        pending = [root]
        while pending and not self.guards.obstacle:
            x = pending.pop()
            kind = KINDS[type(x)]
            if kind in (SCALAR, FLAT, OPAQUE) or id(x) in self._exposed:
                continue
            if isinstance(x, type):
                self._expose_constants(x)
            if kind == ATOM and not isinstance(x, enum.Enum):
                pending += [x.__wrapped__] if hasattr(type(x), "cache_info") else []
                continue
            self._exposed[id(x)] = x
            if kind == FUNCTION:
                pending += self._expose_function(x)
            elif kind in (TUPLE, BOUND):
                pending += parts(x, kind)
            elif kind >= CELL:
                fields = as_dict(read(x))
                pending += fields.values()
                if kind == OBJECT and is_users(type(x).__module__):
                    pending += self.class_attribute(type(x), "__repr__"), type(x)
                if kind == OBJECT and id(x) in self.watched:
                    if type(x).__dictoffset__ and not is_library(type(x).__module__):
                        self._listed.append(x)
                    for name, value in fields.items():
                        if is_frozen(x):
                            self.watch(value)
                        else:
                            self.attribute(x, name, value)

    def _expose_constants(self, cls: type) -> None:
        """Guards the numbers, strings and tuples that a class and its bases hold."""
        for base in cls.__mro__:
            for name, x in list(vars(base).items()) if is_users(base.__module__) else ():
                if type(x) in _CONSTANT_TYPES and not name.startswith("_"):
                    self.class_attribute(cls, name)

    def _expose_function(self, function: Any) -> list[Any]:
        if not is_users(function.__globals__.get("__name__")) or is_rewritten(function.__code__):
            return [function.__wrapped__] if hasattr(function, "__wrapped__") else []
        self.definition(function)
        names = dict.fromkeys(names_in(function.__code__))
        if _IMPURE_NAMES.intersection(names) - {"load"}:
            self.give_up(f"whatever `{function.__name__}` reads")
        variables = [name for name in names if name in function.__globals__]
        found = [self.variable(function, n) for n in (*variables, *function.__code__.co_freevars)]
        seen = set()
        for x in found:  # grows, by the attributes that the function may take of what it finds
            if id(x) in seen:
                continue
            seen.add(id(x))
            if isinstance(x, types.ModuleType) and not is_library(x.__name__):
                for name in names.keys() & vars(x).keys():
                    self.attribute(x, name, vars(x)[name])
                    found.append(vars(x)[name])
            elif (isinstance(x, type) and is_users(x.__module__)) or KINDS[type(x)] == OBJECT:
                for name in (*names, "__init__", "__post_init__", "__call__"):
                    value = self.class_attribute(x if isinstance(x, type) else type(x), name)
                    found.append(getattr(value, "fget", getattr(value, "__func__", value)))
            elif callable(x) and not is_users(getattr(x, "__module__", None)) and not is_pure(x):
                self.give_up(f"the result of `{getattr(x, '__name__', x)}`")
        return found

    def finish(self) -> None:
        """Leaves the objects that outlive the trace as the next call should find them."""
        self._undo_run_time_writes()
        for x in self._listed:
            self.guards.names_in(x)
        for x, name in self._filled:
            self.guards.attribute(x, name, vars(x).get(name, Missing))

    def _undo_run_time_writes(self) -> None:
        """Takes the values of this trace out of the objects that outlive it."""
        for x, original in self.lasting.values():
            now = read(x)
            if id(x) in self._only_written or unchanged(original, now):
                continue
            before, fields = as_dict(original), as_dict(now)
            changed = [key for key, value in fields.items() if before.get(key) is not value]
            stale = [key for key in changed if holds_run_time_values(fields[key], self.watched)]
            if stale and KINDS[type(x)] == OBJECT:
                for key in stale:
                    fields[key] = before.get(key, Missing)
                kept = {key: value for key, value in fields.items() if value is not Missing}
                write(x, (tuple(kept), tuple(kept.values())))
            elif stale:
                write(x, original)
