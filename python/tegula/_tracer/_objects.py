"""Sorts Python objects into kinds, and reads and writes the contents of those that can change."""

import collections
import enum
import functools
import gc
import operator
import sys
import types
import weakref
from collections.abc import Callable, Container, Iterable
from typing import Any

from .._native import Value
from ._scalars import TypedScalar, is_dynamic

# The keys and the values that a mutable object holds at one moment.
Contents = tuple[Any, tuple[Any, ...]]
# That any table remembers, since traced code may define new ones each time.
MOST_CLASSES = 256


class Missing:
    """Stands for a variable, an attribute or an item that is not there."""


class GlobalCell:
    """A global variable that a function assigns, with the interface of a closure's cell."""

    __slots__ = ("name", "namespace")

    def __init__(self, namespace: dict[str, Any], name: str) -> None:
        self.namespace, self.name = namespace, name

    @property
    def cell_contents(self) -> Any:
        if self.name not in self.namespace:
            raise ValueError(self.name)
        return self.namespace[self.name]

    @cell_contents.setter
    def cell_contents(self, value: Any) -> None:
        self.namespace[self.name] = value

    @cell_contents.deleter
    def cell_contents(self) -> None:
        self.namespace.pop(self.name, None)


# Kinds are plain integers because every branch compares many of them.
(
    ATOM,  # immutable, or not ours to look into
    SCALAR,  # a number, a typed scalar or an IR value
    FLAT,  # immutable, with `__tegula_flatten__`
    OPAQUE,  # may change in ways that cannot be seen
    TUPLE,
    FUNCTION,
    BOUND,  # a method or a partial application
    CELL,  # this and those below hold contents
    LIST,
    DICT,
    SET,
    OBJECT,
) = range(12)

_FOREIGN_PACKAGES = sys.stdlib_module_names | {"numpy", "ml_dtypes", "torch", "cupy", "cuda", "jax"}
_IMMUTABLE_MODULES = {"typing", "fractions", "decimal", "re", "pathlib", "logging", "cuda"}
_IMMUTABLE_CLASSES = {
    ("numpy", "dtype"),
    ("numpy", "generic"),
    ("numpy", "ufunc"),
    ("numpy", "_ArrayFunctionDispatcher"),
    ("torch", "dtype"),
    ("torch", "device"),
}
_KINDS_OF_BASES: tuple[tuple[Any, int], ...] = (
    (enum.Enum, ATOM),
    ((int, float, TypedScalar, Value), SCALAR),
    ((str, bytes, complex, range, slice, frozenset, type, types.ModuleType, types.NoneType), ATOM),
    ((types.EllipsisType, types.UnionType, types.GenericAlias, types.CodeType, property), ATOM),
    ((types.MethodDescriptorType, types.WrapperDescriptorType, operator.itemgetter), ATOM),
    (tuple, TUPLE),
    (types.FunctionType, FUNCTION),
    ((types.MethodType, types.BuiltinFunctionType, functools.partial), BOUND),
    ((types.CellType, GlobalCell), CELL),
    ((list, collections.deque, bytearray), LIST),
    (dict, DICT),
    (set, SET),
    (types.SimpleNamespace, OBJECT),
)


def package_of(module: str | None) -> str:
    return (module or "builtins").partition(".")[0].lstrip("_") or "builtins"


@functools.cache
def is_library(module: str | None) -> bool:
    """Whether a module is one of Tegula's own, which are neither rewritten nor guarded."""
    name = f"{module}."
    return name.startswith("tegula.") and not name.startswith(("tegula.ops.", "tegula._demo"))


@functools.cache
def is_users(module: str | None) -> bool:
    return not is_library(module) and (module or "").partition(".")[0] not in _FOREIGN_PACKAGES


def _classify(cls: type) -> int:
    if hasattr(cls, "__tegula_flatten__"):
        return FLAT
    if hasattr(cls, "__tegula_immutable__"):
        return ATOM
    for bases, kind in _KINDS_OF_BASES:
        if issubclass(cls, bases):
            return kind
    module = cls.__module__
    if is_users(module) or (module, cls.__name__) == ("argparse", "Namespace"):
        return OBJECT if cls.__dictoffset__ or hasattr(cls, "__slots__") else OPAQUE
    if is_library(module):
        # A library object that can be called is a compiled function, with caches of its own.
        is_function = any("__call__" in vars(base) for base in cls.__mro__)
        return ATOM if is_function or module == "tegula._native" else OBJECT
    names = {(package_of(base.__module__), base.__name__) for base in cls.__mro__}
    if cls is object or package_of(module) in _IMMUTABLE_MODULES or names & _IMMUTABLE_CLASSES:
        return ATOM
    return ATOM if hasattr(cls, "cache_info") else OPAQUE


class _Kinds(dict[type, int]):
    def __missing__(self, cls: type) -> int:
        if len(self) >= MOST_CLASSES:
            self.clear()
        kind = self[cls] = _classify(cls)
        return kind


KINDS = _Kinds()


@functools.lru_cache(MOST_CLASSES)
def _slots(cls: type) -> dict[str, Any]:
    members = ((name, x) for base in cls.__mro__[-2::-1] for name, x in vars(base).items())
    return {
        name: x
        for name, x in members
        if type(x) is types.MemberDescriptorType and name != "__dict__"
    }


def is_frozen(x: object) -> bool:
    return getattr(getattr(type(x), "__dataclass_params__", None), "frozen", False)


def read(x: Any) -> Contents:
    """The contents of an object whose kind is CELL or later."""
    kind = KINDS[type(x)]
    if kind == CELL:
        try:
            return (0,), (x.cell_contents,)
        except ValueError:
            return (), ()
    if kind == LIST:
        return range(len(x)), tuple(x)
    if kind == SET:
        return frozenset(x), ()
    if kind == OBJECT:
        cls: Any = type(x)
        fields = object.__getattribute__(x, "__dict__") if cls.__dictoffset__ else {}
        for name, slot in _slots(cls).items():
            try:
                fields = {**fields, name: slot.__get__(x)}
            except AttributeError:
                continue
        x = fields
    return tuple(x), tuple(x.values())


def write(x: Any, contents: Contents) -> None:
    keys, values = contents
    kind = KINDS[type(x)]
    if kind == CELL:
        if values:
            x.cell_contents = values[0]
        else:
            del x.cell_contents
        return
    if kind == OBJECT:
        _write_attributes(x, dict(zip(keys, values, strict=True)))
        return
    x.clear()
    if kind == LIST:
        x.extend(values)
    else:
        x.update(keys if kind == SET else dict(zip(keys, values, strict=True)))


def _write_attributes(x: Any, fields: dict[str, Any]) -> None:
    present = read(x)[0]
    cls: Any = type(x)
    for name, slot in _slots(cls).items():
        if name in fields:
            slot.__set__(x, fields.pop(name))
        elif name in present:
            slot.__delete__(x)
    if cls.__dictoffset__:
        namespace = object.__getattribute__(x, "__dict__")
        namespace.clear()
        namespace.update(fields)


def as_dict(contents: Contents) -> dict[Any, Any]:
    return dict(zip(*contents, strict=False))


def unchanged(before: Contents, now: Contents) -> bool:
    return before[0] == now[0] and all(map(operator.is_, before[1], now[1]))


def parts(x: Any, kind: int) -> Iterable[Any]:
    """What an immutable object of kind TUPLE, FUNCTION or BOUND refers to."""
    if kind == TUPLE:
        return x
    if kind == FUNCTION:
        named = *(x.__kwdefaults__ or {}).values(), *vars(x).values()
        return (*(x.__closure__ or ()), *(x.__defaults__ or ()), *named)
    if isinstance(x, functools.partial):
        return (x.func, *x.args, x.keywords)
    return (x.__self__, getattr(x, "__func__", None))


_VIEWS: Any = type({}.keys()), type({}.values()), type({}.items()), types.MappingProxyType


class _Referents(dict[type, Callable[[Any], Iterable[Any]] | None]):
    """For each class, what an instance leads to besides its `parts` or the values it holds."""

    def __missing__(self, cls: type) -> Callable[[Any], Iterable[Any]] | None:
        found: Any = None
        if issubclass(cls, (*_VIEWS, frozenset)):
            found = gc.get_referents
        elif cls is weakref.ref:
            found = lambda x: (x(),)  # noqa: E731
        elif (cls.__module__, cls.__name__) == ("numpy", "ndarray"):
            found = lambda x: x.flat if x.dtype.kind == "O" else ()  # noqa: E731
        elif KINDS[cls] in (TUPLE, LIST, DICT, SET):
            found = _keys_and_attributes if cls not in (tuple, list) else None
        elif KINDS[cls] == ATOM and cls.__dictoffset__ and not issubclass(cls, _NAMESPACES):
            found = _wrapped
        if len(self) >= MOST_CLASSES:
            self.clear()
        self[cls] = found
        return found


_NAMESPACES = type, types.ModuleType
REFERENTS = _Referents()


def _keys_and_attributes(x: Any) -> Iterable[Any]:
    attributes = vars(x).values() if type(x).__dictoffset__ else ()
    return (*attributes, *(x if isinstance(x, (dict, set)) else ()))


def _wrapped(x: Any) -> Iterable[Any]:
    """The function behind a decorator's object, such as `jit`'s."""
    return (vars(x).get("__wrapped__"),)


def holds_run_time_values(root: Any, skipped: Container[int] = ()) -> bool:
    """Whether one can be reached from `root`, without passing the objects that are `skipped`."""
    pending, seen = [root], {}
    while pending:
        x = pending.pop()
        kind = KINDS[type(x)]
        if kind == SCALAR:
            if is_dynamic(x) or (type(x) is Value and x.constant is None):
                return True
        elif (kind == FLAT or kind >= TUPLE) and id(x) not in seen and id(x) not in skipped:
            seen[id(x)] = x
            if kind == FLAT:
                pending.extend(x.__tegula_flatten__()[0])
            else:
                pending.extend(read(x)[1] if kind >= CELL else parts(x, kind))
    return False
