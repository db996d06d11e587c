"""What a dialect's modules say about a name that they do not have."""

import dis
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

_IMPORT_FROM = dis.opmap["IMPORT_FROM"]


def explain_missing_names(
    package: str, reasons: Mapping[str, str], find: Callable[[str], Any] = lambda name: None
) -> None:
    """For every public module of `package` that is loaded and has no `__getattr__` of its own.

    `reasons` maps a reason to the names that it applies to. `find` is given a full name, and may
    supply it after all.
    """
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{package}.") and "._" not in name:
            vars(module).setdefault("__getattr__", _explainer(module, reasons, find))


def _explainer(
    module: ModuleType, reasons: Mapping[str, str], find: Callable[[str], Any]
) -> Callable[[str], Any]:
    def __getattr__(name: str) -> Any:
        full = f"{module.__name__}.{name}"
        if (found := find(full)) is not None:
            return found
        message = f"Tegula has no `{full.removeprefix('tegula.')}`"
        if applying := [reason for reason, names in reasons.items() if name in names.split()]:
            message += f": {applying[0]}"
        elif not name.startswith("_"):
            import difflib

            public = [known for known in vars(module) if not known.startswith("_")]
            for near in difflib.get_close_matches(name, public, 1, 0.75):
                message += f"\nhint: there is `{near}`"
        # `from module import name` would replace an AttributeError's message with its own.
        caller = sys._getframe(1)
        if caller.f_code.co_code[caller.f_lasti] == _IMPORT_FROM and full not in sys.modules:
            raise ImportError(message, name=module.__name__)
        raise AttributeError(message)

    return __getattr__
