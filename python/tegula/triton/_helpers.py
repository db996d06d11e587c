"""Functions that both host code and kernels may call on constants."""

import functools
from collections.abc import Callable
from typing import Any

from .language import _entry


def constexpr_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets kernels call `function` while they are compiled. It gets plain Python values."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return _entry.call_constexpr_function(function, *args, **kwargs)

    return call


def cdiv(x: Any, y: Any) -> Any:
    """`x / y`, rounded up."""
    return (x + y - 1) // y


def next_power_of_2(n: Any) -> int:
    """The least power of two that is at least `n`, or 0 for 0."""
    number = int(n)
    return 1 << (number - 1).bit_length() if number > 0 else 0


def set_allocator(allocator: Callable[[int, int, int | None], Any]) -> None:
    """Accepts an allocator of scratch memory, which no kernel here needs."""
    if not callable(allocator):
        raise TypeError(f"an allocator must be callable, not {type(allocator).__name__}")
