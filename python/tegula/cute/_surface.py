"""What every public operation of the dialect has in common."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


def operation(function: _Function) -> _Function:
    """Makes `function` accept and ignore `loc=` and `ip=`: locations come from the call stack."""

    @functools.wraps(function)
    def call(*args: Any, loc: object = None, ip: object = None, **keywords: Any) -> Any:
        return function(*args, **keywords)

    return cast(_Function, call)


def drawn(value: Any) -> str | None:
    """The `_repr_svg_` of a class whose values a notebook shows as pictures."""
    from .._pictures import for_notebook

    return for_notebook(value)
