"""The program's place in the grid, and the ranges of loops."""

import builtins
from collections.abc import Iterator
from typing import Any

from ..._native import SpecialRegister, builder
from ..._tracer._ranges import Range, unrolled
from ._constants import known_integer, plain
from ._tensor import tensor
from ._types import int32, refuse


def _along(register: str, axis: Any) -> tensor:
    axis = known_integer(axis, "an axis of the grid")
    if not 0 <= axis < 3:
        raise refuse(f"the grid has the axes 0, 1 and 2, not {axis}")
    return tensor(builder().special(SpecialRegister[register + "XYZ"[axis]]), int32)


def program_id(axis: Any) -> tensor:
    return _along("Block", axis)


def num_programs(axis: Any) -> tensor:
    return _along("GridDim", axis)


def debug_barrier() -> None:
    """The program's threads wait for each other."""
    builder().barrier()


def _bounds(arg1: Any, arg2: Any, step: Any) -> list[Any]:
    start, stop = (0, arg1) if plain(arg2) is None else (arg1, arg2)
    return [start, stop, 1 if plain(step) is None else step]


def range(
    arg1: Any,
    arg2: Any = None,
    step: Any = None,
    num_stages: Any = None,
    loop_unroll_factor: Any = None,
    disallow_acc_multi_buffer: Any = False,
    flatten: Any = False,
    warp_specialize: Any = False,
    disable_licm: Any = False,
) -> Range:
    """Python's range, with wishes for the loop. The compiler decides the last four itself."""
    bounds = [x if isinstance(x, tensor) else plain(x) for x in _bounds(arg1, arg2, step)]
    stages = 0 if plain(num_stages) is None else max(known_integer(num_stages, "`num_stages`"), 1)
    unroll = known_integer(plain(loop_unroll_factor) or 0, "`loop_unroll_factor`")
    return Range.of(*bounds, unroll=max(unroll, 0), stages=stages)


class static_range:
    """A range whose loop is unrolled while compiling, so that the index is a constant."""

    __tegula_immutable__ = True

    def __init__(self, arg1: Any, arg2: Any = None, step: Any = None) -> None:
        bounds = (known_integer(x, "a bound of `static_range`") for x in _bounds(arg1, arg2, step))
        self._turns = builtins.range(*bounds)

    def __iter__(self) -> Iterator[int]:
        return unrolled(self._turns)

    def __reversed__(self) -> Iterator[int]:
        return unrolled(self._turns[::-1])


def condition(arg1: Any, disable_licm: Any = False) -> Any:
    """The condition of a `while` loop, unchanged."""
    return arg1
