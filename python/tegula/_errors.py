"""The exceptions that Tegula raises."""

import warnings
from typing import TypeVar

from ._source import Site, quote


class Error(Exception):
    """The base of every error that Tegula raises."""

    __module__ = "tegula"

    filename: str | None = None
    """The file of the user's line that the error is about."""
    line: int | None = None
    """That line's number."""


class LayoutError(Error):
    """A layout operation has no result that meets its defining equation."""

    __module__ = "tegula"


class CompileError(Error):
    """A function cannot be compiled."""

    __module__ = "tegula"


class ArgumentError(Error):
    """The arguments of a call are wrong for it. Nothing has been written."""

    __module__ = "tegula"


class KernelFault(Error):
    """A running kernel did something that it may not."""

    __module__ = "tegula"

    kind: str | None = None
    """Such as "out_of_bounds" or "race": the word that a suppression starts with."""
    block: tuple[int, int, int] | None = None
    """The block that did it, if that is known."""
    thread: int | None = None
    """The thread's linear index in that block."""
    tensor: str | None = None
    """The name of the argument or shared array that it reached for, if any."""


class KernelWarning(UserWarning):
    """A kernel did something that is allowed, but is seldom meant."""

    __module__ = "tegula"


class DeviceError(Error):
    """The CUDA driver or NVRTC is missing, or refused a request."""

    __module__ = "tegula"


_E = TypeVar("_E", bound=Error)


def located(kind: type[_E], message: str, site: Site | None) -> _E:
    """An error with the source line under its headline, and the rest of `message` under that."""
    headline, *details = message.split("\n")
    source = [quote(site)] if site else []
    error = kind("\n".join([headline, *source, *(f"  {detail}" for detail in details)]))
    if site:
        error.filename, error.line = site[:2]
    return error


def warn_at(message: str, site: Site | None) -> None:
    """A `KernelWarning` about a line of the user's code."""
    warnings.warn_explicit(message, KernelWarning, *(site[:2] if site else ("<kernel>", 0)))


def warn_here(message: str) -> None:
    from ._native import user_site

    warn_at(message, user_site())


def here(kind: type[_E], message: str) -> _E:
    """An error about the line of the user's code that is running."""
    from ._native import user_site

    return located(kind, message, user_site())
