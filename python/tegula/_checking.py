"""What a program can tell the simulator: to check a GPU's launches, and what they may reach."""

import contextlib
import itertools
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from . import _native
from ._locks import ProcessLock


def settings(
    check: bool = False,
    seed: int | None = None,
    warn_only: bool = False,
    suppress: str | os.PathLike[str] | None = None,
    report: bool = False,
) -> dict[str, str]:
    """The environment variables for these options. The runtime reads no other state."""
    chosen = {
        "TEGULA_CHECK": "1" if check else None,
        "TEGULA_SEED": None if seed is None else str(seed),
        "TEGULA_WARN_ONLY": "1" if warn_only else None,
        "TEGULA_SUPPRESS": None if suppress is None else os.path.abspath(suppress),
        "TEGULA_REPORT": "1" if report else None,
    }
    return {name: value for name, value in chosen.items() if value is not None}


_changing = ProcessLock()
# For each variable, what it was and then what each open `applied` wants, under a key of its own.
_wanted: dict[str, dict[object, str | None]] = {}


def _update(name: str) -> None:
    *earlier, value = _wanted[name].values()
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
    if not earlier:
        del _wanted[name]


@contextlib.contextmanager
def applied(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables. Threads may leave in any order; the latest to enter wins."""
    own = object()
    with _changing:
        for name, value in variables.items():
            _wanted.setdefault(name, {None: os.environ.get(name)})[own] = value
            _update(name)
    try:
        yield
    finally:
        with _changing:
            for name in variables:
                del _wanted[name][own]
                _update(name)


def is_checking() -> bool:
    return os.environ.get("TEGULA_CHECK", "") not in ("", "0")


def checking(
    *,
    seed: int | None = None,
    warn_only: bool = False,
    suppress: str | os.PathLike[str] | None = None,
) -> contextlib.AbstractContextManager[None]:
    """Within this, launches on GPU tensors run on the simulator, in all threads of the process.

    `seed` picks another schedule, `warn_only` turns faults into warnings where the kernel can go
    on, and `suppress` names a file of findings to ignore. These apply to CPU tensors too.
    """
    return applied(settings(True, seed, warn_only, suppress))


_reachable: dict[int, tuple[str, Callable[[], Any]]] = {}
_numbers = itertools.count()


def _reference(tensor: Any, number: int) -> Callable[[], Any]:
    try:
        return weakref.ref(tensor, lambda _: _reachable.pop(number, None))
    except TypeError:
        return lambda: tensor


class reachable:
    """Lets simulated kernels reach tensors that are not arguments, by addresses read from memory.

    That lasts as long as each tensor does or, in a `with` statement, until its end. A report calls
    a tensor by its keyword, if it has one.
    """

    __module__ = "tegula"

    def __init__(self, *tensors: Any, **named: Any) -> None:
        named = {f"reachable[{index}]": tensor for index, tensor in enumerate(tensors)} | named
        for name, tensor in named.items():
            _native.describe(tensor, name)
        self._numbers = [next(_numbers) for _ in named]
        for number, (name, tensor) in zip(self._numbers, named.items(), strict=True):
            _reachable[number] = name, _reference(tensor, number)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for number in self._numbers:
            _reachable.pop(number, None)


def reachable_tensors() -> list[tuple[str, Any]]:
    entries = ((name, reference()) for name, reference in _reachable.copy().values())
    return [(name, tensor) for name, tensor in entries if tensor is not None]
