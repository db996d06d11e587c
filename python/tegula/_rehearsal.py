"""Runs host code on tensors that have no memory, and collects its calls in place of making them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from . import _native
from ._errors import ArgumentError, here

# No real address is this high. Each piece of memory starts on a multiple of the second number.
_FIRST_ADDRESS, _SPACING = 2**60, 2**44


@contextlib.contextmanager
def intercepting(interceptor: Callable[[_native.Call], bool] | None) -> Iterator[None]:
    """Within this, the thread makes only the calls that `interceptor` allows."""
    before = _native.interceptor()
    _native.set_interceptor(interceptor)
    try:
        yield
    finally:
        _native.set_interceptor(before)


def refuse(message: str) -> NoReturn:
    raise here(ArgumentError, message)


def check_visible(call: _native.Call) -> None:
    """Refuses a call whose effects a framework's graph cannot express."""
    if call.writes_elsewhere:
        refuse(
            f"`{call.name}` writes through an address that it loads or is given as a number, "
            "which a graph cannot know of\nhint: pass that tensor as an argument"
        )
    if call.has_results:
        refuse(f"`{call.name}` returns numbers, which a graph cannot\nhint: write them to a tensor")


def address_of(number: int) -> int:
    """Where the piece of memory with this number is said to be."""
    return _FIRST_ADDRESS + number * _SPACING


def number_at(address: int) -> int:
    return (address - _FIRST_ADDRESS) // _SPACING


class Rehearsal:
    """An interceptor that allows nothing."""

    tries_all = False
    """Whether an autotuned kernel is to make the call of each configuration."""

    def __init__(self) -> None:
        self.calls: list[_native.Call] = []
        self.put_off_tuning = False

    def __call__(self, call: _native.Call) -> bool:
        check_visible(call)
        for name, view in call.tensors:
            if view.address < _FIRST_ADDRESS:
                refuse(
                    f"`{call.name}` has memory in `{name}` that the graph does not know of\n"
                    "hint: make the framework's tensor an argument"
                )
        self.calls.append(call)
        return False

    def written(self) -> set[int]:
        """The numbers of the pieces of memory that the calls may write."""
        return {number_at(view.address) for call in self.calls for _, view in call.written}

    def view_of(self, tensor: Any) -> _native.TensorView | None:
        """How a framework's own tensor without memory is passed, if it is this rehearsal's."""
        return None


def current() -> Rehearsal | None:
    interceptor = _native.interceptor()
    return interceptor if isinstance(interceptor, Rehearsal) else None
