"""Keeps an `except` clause from waiting for an error that compiled code does not raise."""

from typing import Any

from .. import _errors
from ._dialect import current
from ._scalars import is_dynamic, unknowable

_BLANKETS = Exception, BaseException


def _handled() -> list[Any]:
    """The classes that the surrounding handlers name, as far as the start of the kernel."""
    found: list[Any] = []
    for block in reversed(current.trace.blocks) if current.trace else ():
        if block.handles is None:
            break
        found += block.handles
    return found


def _vain_hope(kind: type, what: str) -> str | None:
    """What to say of `what`, for which Python might raise a `kind`, under a handler of that."""
    for handled in _handled():
        if handled not in _BLANKETS and issubclass(kind, handled):
            return (
                f"{what} raises no {kind.__name__} at run time, so `except {handled.__name__}` "
                "cannot catch one\nhint: test for that case beforehand"
            )
    return None


def before_risk(kind: type, what: str) -> None:
    """Only warns, since the handler may be there for the compile-time code beside `what`."""
    if message := _vain_hope(kind, what):
        _errors.warn_here(message)


def before_division(divisor: Any) -> None:
    """Refuses a handler of its error. One of every error makes a divisor of zero a fault."""
    if is_dynamic(divisor) and divisor._is_number and (handled := _handled()):
        if message := _vain_hope(ZeroDivisionError, "a division"):
            raise unknowable(message)
        if any(kind in _BLANKETS for kind in handled):
            message = "a division by zero cannot be caught at run time"
            current.trace.builder.check((divisor != 0)._value, message, [])
