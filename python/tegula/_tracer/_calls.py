"""What rewritten code does at each call and attribute: rewrites the callee, and guards the read."""

import contextlib
import dataclasses
import enum
import functools
import importlib.util
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from .. import _errors
from .._errors import CompileError
from .._native import Scalar
from ._changes import changed_by, changing, consumed, updating
from ._functions import rewritten
from ._identity import check_settled, is_hashed_by_identity
from ._objects import (
    ATOM,
    CELL,
    FUNCTION,
    KINDS,
    OBJECT,
    OPAQUE,
    SCALAR,
    TUPLE,
    Missing,
    is_frozen,
    is_library,
    is_users,
)
from ._reads import is_pure
from ._scalars import is_dynamic, unknowable
from ._text import check_known, converted, interpolated
from ._trace import Trace, current

# What stands in for a built-in function or type, by that one's identity.
BUILTINS: dict[int, Callable[..., Any]] = {}

_FunctionType, _MethodType = types.FunctionType, types.MethodType
_CONTEXT_MANAGER = contextlib.contextmanager(iter).__code__
# These look only at what an object is, or pass it on without reading from it.
_INCURIOUS = frozenset(
    map(id, (isinstance, issubclass, type, callable, len, zip, enumerate, tuple, list, dict, super))
) | {id(functools.partial)}
_TAKE_CALLBACKS = frozenset(map(id, (map, filter, sorted, functools.reduce)))
# The methods of Python's containers that look for their argument.
_SEARCHING_METHODS = frozenset("get setdefault pop index count remove discard add".split())
_LOGGERS_QUERIES = "isEnabledFor", "getEffectiveLevel"
_MAKE_TEXT = frozenset(map(id, (str, repr, ascii, format)))


def traceable(trace: Trace, function: Any, is_decorated: bool = False) -> Any:
    """The rewritten form of a Python function, with what it may read guarded."""
    key = id(function), is_decorated
    if known := trace.functions.get(key):
        return known[1]
    reads, form = trace.reads, rewritten(function, is_decorated, trace.dialect)
    if form is None:
        trace.without_source = trace.without_source or function.__name__
        if is_decorated and "local" in trace.dialect.hooks:
            _errors.warn_here(
                f"Python has kept no source of `{function.__name__}`, so the numbers in its "
                "variables stay Python's, and `//` floors them: put it in a file"
            )
        reads.expose(function)
        result = function
    else:
        result = form.bind(function)
        outlives = result is not function or id(function) in reads.watched
        if not outlives:
            return result
        if not is_library(function.__globals__.get("__name__")):
            reads.definition(function)
            for name in form.assigned_globals:
                reads.assigns_global(function.__globals__, name)
            for name in form.outer_names:
                reads.variable(function, name, name not in form.only_written)
    trace.functions[key] = function, result
    return result


def _callback(trace: Trace, x: Any) -> Any:
    """`x`, in the form in which code that is not rewritten should call it, if it is callable."""
    if type(x) is _FunctionType:
        return traceable(trace, x) if is_users(x.__globals__.get("__name__")) else x
    if type(x) in (_MethodType, functools.partial) or x is min or x is max or x is str:
        return functools.partial(call, x)
    return x


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    trace = current.trace
    if trace is None:
        return function(*args, **kwargs)
    kind = type(function)
    if kind is _MethodType:
        args = (function.__self__, *args)
        function = function.__func__
        kind = type(function)
    if kind is _FunctionType:
        module = function.__globals__.get("__name__")
        if is_users(module):
            if function.__name__ == "__init__" and _is_generated(function, type(args[0])):
                return _initialize_dataclass(trace, function, *args, **kwargs)
            return traceable(trace, function)(*args, **kwargs)
        if is_library(module):
            for x in (*args, *kwargs.values()) if kwargs else args:
                if type(x) in _CALLBACK_TYPES:
                    args = tuple(_callback(trace, x) for x in args)
                    kwargs = {key: _callback(trace, x) for key, x in kwargs.items()}
                    break
            return function(*args, **kwargs)
        if function.__code__ is _CONTEXT_MANAGER:
            return contextlib.contextmanager(_callback(trace, function.__wrapped__))(
                *args, **kwargs
            )
    elif replacement := trace.dialect.builtins.get(id(function)) or BUILTINS.get(id(function)):
        return replacement(*args, **kwargs)
    elif kind is functools.partial:
        return call(function.func, *function.args, *args, **(function.keywords | kwargs))
    elif isinstance(function, type):
        if is_users(function.__module__):
            return _construct(trace, function, args, kwargs)
        if is_library(function.__module__):
            return function(*args, **kwargs)
    elif is_users(kind.__module__) and callable(function):
        return call_special(function, "__call__", *args, **kwargs)
    elif is_library(kind.__module__):
        return function(*args, **kwargs)
    return _call_foreign(trace, function, args, kwargs)


_CALLBACK_TYPES = {_FunctionType, _MethodType, functools.partial, types.BuiltinFunctionType}


def _expose_arguments(trace: Trace, args: Any, kwargs: dict[str, Any]) -> None:
    for x in (*args, *kwargs.values()):
        if KINDS[type(x)] >= TUPLE or isinstance(x, type):
            trace.reads.expose(x)


def _call_foreign(trace: Trace, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if trace.snapshots and function is not isinstance:
        for x in changed_by(function, args, kwargs):
            changing(x)
    name = getattr(function, "__name__", "")
    if name in _LOGGERS_QUERIES and args and type(args[0]).__module__ == "logging":
        trace.reads.guards.result(functools.partial(function, *args, **kwargs))
    elif function is vars and args and isinstance(args[0], types.ModuleType):
        trace.reads.give_up(f"the variables of `{args[0].__name__}`")
    elif name in ("index", "count") and isinstance(getattr(function, "__self__", None), list):
        _expose_arguments(trace, (function.__self__, *args), kwargs)
    if id(function) in _TAKE_CALLBACKS:
        callback = kwargs.get("key") if function is sorted else args and args[0]
        if type(callback) not in (_FunctionType, _MethodType, functools.partial):
            _expose_arguments(trace, args, {})
        args = [_callback(trace, x) for x in args]
        kwargs = {key: _callback(trace, x) for key, x in kwargs.items()}
    elif hasattr(function, "cache_info"):
        trace.reads.expose(function)
        _expose_arguments(trace, args, kwargs)
    elif id(function) not in _INCURIOUS and callable(function):
        if not is_pure(function):
            trace.reads.give_up(f"the result of `{getattr(function, '__name__', function)}`")
        elif KINDS[type(getattr(function, "__self__", None))] < CELL:
            _expose_arguments(trace, args, kwargs)
    return _call_builtin(function, args, kwargs)


def _call_builtin(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Python's own functions see neither the value behind a `?`, nor the object behind a copy."""
    if id(function) in _MAKE_TEXT and args:
        return converted(function, *args, **kwargs)
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if type(owner) is str and name in ("format", "join"):
        return interpolated(function, [list(*args)] if name == "join" else args, kwargs)
    searches = isinstance(owner, (list, tuple, dict, set)) and name in _SEARCHING_METHODS
    if args and (searches or function is hash or function is int or function is float):
        check_known(args[0])
        if is_hashed_by_identity(args[0]):
            check_settled(args[0])
    return function(*args, **kwargs)


def _is_generated(function: Any, cls: type) -> bool:
    return function.__code__.co_filename == "<string>" and dataclasses.is_dataclass(cls)


def _initialize_dataclass(
    trace: Trace, initialize: Any, x: Any, /, *args: Any, **kwargs: Any
) -> None:
    """The constructor has no source, but it only stores values and calls the user's functions."""
    for field in dataclasses.fields(x):
        trace.reads.expose(field.default_factory if callable(field.default_factory) else None)
    finish = trace.reads.class_attribute(type(x), "__post_init__")
    if finish is Missing or not hasattr(x, "__dict__"):
        trace.reads.expose(None if finish is Missing else (finish, args, kwargs))
        initialize(x, *args, **kwargs)
        return
    given: list[Any] = []
    vars(x)["__post_init__"] = lambda *values: given.append(values)
    try:
        initialize(x, *args, **kwargs)
    finally:
        del vars(x)["__post_init__"]
    for values in given:
        call(finish, x, *values)


def _construct(trace: Trace, cls: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    trace.reads.use_class(cls)
    initialize = trace.reads.class_attribute(cls, "__init__")
    if type(cls).__call__ is not type.__call__ or type(initialize) is not _FunctionType:
        trace.reads.expose((initialize, type(cls).__call__, args, kwargs))
        return cls(*args, **kwargs)
    is_plain = cls.__new__ is object.__new__
    instance = object.__new__(cls) if is_plain else call(cls.__new__, cls, *args, **kwargs)
    if isinstance(instance, cls):
        call(type(instance).__init__, instance, *args, **kwargs)
    return instance


def call_special(x: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a special method, which Python looks up on the class."""
    cls, trace = type(x), current.trace
    method: Any = trace.reads.class_attribute(cls, name) if trace else getattr(cls, name, Missing)
    if method is Missing:
        raise TypeError(f"a {cls.__name__} has no method `{name}`")
    bound = method.__get__(x, cls) if hasattr(type(method), "__get__") else method
    return call(bound, *args, **kwargs) if is_users(cls.__module__) else bound(*args, **kwargs)


def attribute(x: Any, name: str) -> Any:
    trace = current.trace
    cls = type(x)
    if trace is None or (is_library(cls.__module__) and KINDS[cls] != ATOM):
        return getattr(x, name)
    reads = trace.reads
    if is_library(cls.__module__):
        if id(x) in reads.watched and cls.__dictoffset__ and "__wrapped__" in vars(x):
            _function_attribute(trace, x, name)
    elif isinstance(x, types.ModuleType):
        if not is_library(x.__name__):
            reads.attribute(x, name, getattr(x, name, Missing))
    elif isinstance(x, type):
        return _class_attribute(trace, x, name)
    elif cls is super:
        for base in x.__self_class__.__mro__[1:]:
            reads.class_attribute(base, name)
    elif is_users(cls.__module__) or KINDS[cls] == OBJECT:
        return _instance_attribute(trace, x, name)
    elif KINDS[cls] == FUNCTION and id(x) in reads.watched:
        _function_attribute(trace, x, name)
    elif cls.__module__ == "logging" and name in ("level", "disabled"):
        reads.attribute(x, name, getattr(x, name, Missing))
    return getattr(x, name)


def _function_attribute(trace: Trace, function: Any, name: str) -> None:
    if not hasattr(type(function), name):
        trace.reads.attribute(function, name, vars(function).get(name, Missing))


def _is_users_descriptor(member: Any) -> bool:
    return is_users(type(member).__module__) and hasattr(type(member), "__get__")


def _class_attribute(trace: Trace, cls: type, name: str) -> Any:
    if name == "__dict__":
        trace.reads.expose(cls)
    member = trace.reads.class_attribute(cls, name)
    if _is_users_descriptor(member):
        return call_special(member, "__get__", None, cls)
    if member is Missing and is_users(type(cls).__module__):
        trace.reads.use_class(type(cls))
        member = trace.reads.class_attribute(type(cls), name)
        if type(member) is property and member.fget:
            return call(member.fget, cls)
    return getattr(cls, name)


def _instance_attribute(trace: Trace, x: Any, name: str) -> Any:
    reads, cls = trace.reads, type(x)
    is_watched = id(x) in reads.watched or KINDS[cls] == SCALAR
    if isinstance(x, enum.Enum):
        reads.watch(x._value_)
    own = vars(x).get(name, Missing) if cls.__dictoffset__ else Missing
    if own is not Missing and not isinstance(getattr(cls, name, None), property):
        if is_watched and is_frozen(x):
            reads.watch(own)
        elif is_watched:
            reads.attribute(x, name, own)
        return getattr(x, name)
    member = reads.class_attribute(cls, name)
    if type(member) is property and member.fget:
        return call(member.fget, x)
    if type(member) is functools.cached_property:
        value = vars(x)[name] = call(member.func, x)
        reads.fill(x, name)
        return value
    if is_watched:
        if type(member) is types.MemberDescriptorType:
            reads.attribute(x, name, getattr(x, name, Missing))
        elif name == "__dict__":
            reads.expose(x)
        elif cls.__dictoffset__:
            reads.attribute(x, name, Missing)
    if _is_users_descriptor(member):
        return call_special(member, "__get__", x, cls)
    return getattr(x, name)


class _Property:
    """Stands in for an object in a statement that assigns one of its properties."""

    def __init__(self, x: Any) -> None:
        object.__setattr__(self, "owner", x)

    def __getattribute__(self, name: str) -> Any:
        return attribute(object.__getattribute__(self, "owner"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        x = object.__getattribute__(self, "owner")
        call(getattr(type(x), name).fset, x, value)

    def __delattr__(self, name: str) -> None:
        delattr(object.__getattribute__(self, "owner"), name)


def target(x: Any, name: str, is_update: bool = False) -> Any:
    """What to assign the attribute `name` of, in place of `x`."""
    trace = current.trace
    if trace is None:
        return x
    member = getattr(type(x), name, None)
    if type(member) is property and member.fset and is_users(type(x).__module__):
        trace.reads.class_attribute(type(x), name)
        return _Property(x)
    is_namespace = isinstance(x, (type, types.ModuleType))
    # Only a container's items are carried.
    is_container = isinstance(x, (tuple, list, dict, set))
    is_beside_items = is_container and type(x).__setattr__ is object.__setattr__
    if KINDS[type(x)] in (FUNCTION, OPAQUE) or is_beside_items or name == "__class__":
        trace.before_hidden_change(x)
    if is_namespace and trace.snapshots:
        message = f"`{x.__name__}.{name}` cannot be assigned in a run-time branch or loop"
        trace.refusal = _errors.here(CompileError, message)
        raise trace.refusal
    if is_namespace or id(x) in trace.reads.watched:
        if is_update:
            attribute(x, name)
        trace.reads.write(x, name)
    if is_update and trace.snapshots:
        updating(getattr(x, name, None), None)
    return x


def imported(package: str | None, module: str, *names: str) -> None:
    """Guards what a `from ... import` statement inside a function has taken."""
    found = sys.modules[importlib.util.resolve_name(module, package)]
    for name in names:
        attribute(found, name)


def unguarded(function: Any) -> Any:
    """Gives back a built-in, such as `eval`, that reads variables which the tracer cannot name."""
    if current.trace:
        current.trace.reads.give_up(f"whatever `{getattr(function, '__name__', function)}` reads")
    return function


def peek(expression: Callable[[], Any]) -> None:
    """Computes an expression only to guard what it reads."""
    with contextlib.suppress(Exception):
        expression()


def _holds_truth(x: Any) -> bool:
    if isinstance(x, (tuple, list)):
        return any(map(_holds_truth, x))
    return is_dynamic(x) and x._scalar is Scalar.Bool


def matched(subject: Any, asks_truth: bool, *values: Callable[[], Any]) -> Any:
    """Gives back the subject of a `match`, whose patterns read it and `values` unseen."""
    if asks_truth and _holds_truth(subject):
        raise unknowable(
            "`case True` and `case False` cannot test a run-time value\nhint: use `if`"
        )
    if current.trace:
        current.trace.reads.expose(subject)
    for value in values:
        peek(value)
    return subject


def iterate(items: Any) -> Iterator[Any]:
    """`iter(items)`, for a consumer that is about to advance it."""
    trace = current.trace
    if trace is None:
        return iter(items)
    consumed(items)
    if is_users(type(items).__module__) and hasattr(type(items), "__iter__"):
        return call_special(items, "__iter__")
    return iter(items)


def _getattr(x: Any, name: str, default: Any = Missing) -> Any:
    try:
        return attribute(x, name)
    except AttributeError:
        if default is Missing:
            raise
        return default


def _print(*values: Any, **options: Any) -> None:
    assert current.trace is not None
    current.trace.print(*values, **options)


BUILTINS.update(
    (id(builtin), replacement)
    for builtin, replacement in (
        (getattr, _getattr),
        (hasattr, lambda x, name: _getattr(x, name, BUILTINS) is not BUILTINS),
        (setattr, lambda x, name, value: setattr(target(x, name), name, value)),
        (next, lambda items, *default: next(changing(items), *default)),
        (print, _print),
    )
)
