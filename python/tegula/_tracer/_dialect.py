"""What a dialect decides about the Python that is traced, and which trace is running."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._native import Value


@dataclass(frozen=True, eq=False)
class Dialect:
    wrap: Callable[[Value], Any]
    """Makes the dialect's scalar of an IR value."""
    advice: str
    """What to write for a choice or a loop that is decided while compiling."""
    builtins: Mapping[int, Callable[..., Any]] = field(default_factory=dict)
    """What stands in for a built-in function, by that one's identity."""
    hooks: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """Replaces those of `_hooks`. Four more are called only if they are here.

    `local` gives what a value becomes where a decorated function assigns or returns it,
    `annotated` the same under a `constexpr` annotation, `perhaps_annotated` where the lack of
    source hides which it is, and `outer` what a global stands for.
    """
    package: str | None = None
    """Whose modules need no hooks, for their attributes or for calls of their functions."""


class _Current(threading.local):
    trace: Any = None


current = _Current()
