"""Makes `triton` stand for `tegula.triton`, for everyone but PyTorch's compiler.

`sys.modules` can hold only one package of that name, and PyTorch needs the real one there. So the
choice is made by each import, from the module that it is in.
"""

import builtins
import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

# The standard library imports on behalf of others, as when it unpickles the real one's objects.
_NEED_THE_REAL_ONE = sys.stdlib_module_names | {"torch", "functorch", "triton"}
_FLATTENED = {
    "language.core": "language",
    "language.standard": "language",
    "language.random": "language",
    "compiler.compiler": "compiler",
    "errors": "runtime.errors",
}
_TIED_TO_ITS_COMPILER = ("_C", "experimental", "profiler")


def _is_triton(name: str) -> bool:
    return name == "triton" or name.startswith("triton.")


def _wants_ours(namespace: Mapping[str, Any]) -> bool:
    return str(namespace.get("__name__")).partition(".")[0] not in _NEED_THE_REAL_ONE


def ours(name: str) -> ModuleType:
    """Our module for one of Triton's."""
    inner = name.partition(".")[2]
    if inner.partition(".")[0] in _TIED_TO_ITS_COMPILER:
        message = f"`{name}` is tied to Triton's own compiler, so Tegula does not have it"
        raise ModuleNotFoundError(message, name=name)
    for candidate in (inner, _FLATTENED.get(inner, inner)):
        full = f"tegula.triton.{candidate}".rstrip(".")
        try:
            return sys.modules.get(full) or importlib.import_module(full)
        except ModuleNotFoundError as error:
            if error.name is None or not f"{full}.".startswith(f"{error.name}."):
                raise
    raise ModuleNotFoundError(f"Tegula has no module like `{name}`", name=name)


def importer(usual: Callable[..., ModuleType]) -> Callable[..., ModuleType]:
    """A replacement for `usual`, which is the built-in `__import__`."""

    def __import__(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level or not _is_triton(name) or not _wants_ours(globals or sys._getframe(1).f_globals):
            return usual(name, globals, locals, fromlist, level)
        module = ours(name)
        return usual(module.__name__, fromlist=fromlist) if fromlist else ours("triton")

    return __import__


def _by_caller(usual: Callable[..., Any], redirected: Callable[[str], Any]) -> Callable[..., Any]:
    def choose(name: str, package: str | None = None) -> Any:
        if _is_triton(name) and _wants_ours(sys._getframe(1).f_globals):
            return redirected(name)
        return usual(name, package)

    return choose


def _spec(name: str) -> importlib.machinery.ModuleSpec | None:
    try:
        return ours(name).__spec__
    except ModuleNotFoundError:
        return None


def install() -> None:
    """For the rest of the process."""
    builtins.__import__ = importer(builtins.__import__)
    importlib.import_module = _by_caller(importlib.import_module, ours)
    importlib.util.find_spec = _by_caller(importlib.util.find_spec, _spec)
