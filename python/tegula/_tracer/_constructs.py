"""What the rewriter tells the running code about each construct, and how a body reports a jump."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, slots=True)
class Construct:
    """What the source says about one `if`, loop, `with` or function."""

    # The jumps that leave it.
    breaks: bool = False
    continues: bool = False
    returns: bool = False
    # The local variables that it assigns, but whose values nothing reads after it.
    dead: frozenset[str] = frozenset()

    # Loops only.
    is_broken: bool = False  # its body has a `break`
    has_jumps: bool = False  # its body has a `break`, a `continue` or a `return`
    is_constant: bool = False  # its condition is a `const_expr`
    dead_at_turn: frozenset[str] = frozenset()  # as `dead`, at the start of a turn
    assigned: frozenset[str] = frozenset()  # on what is likely to be a run-time path
    updated: frozenset[str] = frozenset()  # from their own values, in every turn
    method_calls: tuple[tuple[str, str], ...] = ()  # statements `variable.method(...)` in it
    in_helper: bool = False  # its function has no decorator


# A body of statements gives None if it ran to its end, BREAK, CONTINUE, or `(value,)` to return.
Body = Callable[..., Any]
BREAK = "break"
CONTINUE = "continue"

EXPRESSION = Construct()

# Stands where a function without source may have had an annotation.
UNKNOWN_ANNOTATION = "<unknown>"


def cells_of(*bodies: Body | None) -> dict[str, Any]:
    """The variables of the surrounding function that `bodies` use, by name."""
    cells: dict[str, Any] = {}
    for body in bodies:
        if closure := getattr(body, "__closure__", None):
            cells.update(zip(body.__code__.co_freevars, closure, strict=True))  # type: ignore[union-attr]
    return cells
