"""Ranges whose turns are taken at run time, and the limit on those that are unrolled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import _errors
from .._errors import CompileError
from ._scalars import LARGEST_FLOATS, TypedScalar, as_number, is_dynamic, meeting_type, unknowable

UNROLL_FULLY = -1
_MOST_UNROLLED_TURNS = 500_000


def unrolled(turns: range) -> Iterator[int]:
    """The turns of a loop that is taken while compiling, unless that would last too long."""
    if turns[_MOST_UNROLLED_TURNS:]:
        message = f"{turns} is too large to unroll: the limit is {_MOST_UNROLLED_TURNS} turns"
        raise _errors.here(CompileError, f"{message}\nhint: use `range` to loop at run time")
    return iter(turns)


@dataclass(frozen=True, eq=False)
class Range:
    """A range whose turns are taken at run time."""

    start: Any
    stop: Any
    step: Any
    unroll: int = 0
    stages: int = 0  # the depth of its pipeline, in a block-level kernel

    @staticmethod
    def of(*bounds: Any, unroll: int = 0, stages: int = 0) -> "Range":
        if not 1 <= len(bounds) <= 3:
            raise _errors.here(CompileError, f"a range has 1 to 3 arguments, not {len(bounds)}")
        checked = [x if isinstance(x, TypedScalar) else as_number(x) for x in bounds]
        for x, bound in zip(checked, bounds, strict=True):
            is_number = x is not None and getattr(x, "_is_number", True)
            if not is_number or meeting_type(x) in LARGEST_FLOATS:
                message = (
                    f"a range takes integers, not a {getattr(bound, 'type', type(bound).__name__)}"
                )
                raise _errors.here(CompileError, message)
        start, stop, step = [0, *checked, 1] if len(bounds) == 1 else [*checked, 1][:3]
        return Range(start, stop, step, unroll, stages)

    @staticmethod
    def with_options(
        *bounds: Any,
        unroll: int = 0,
        unroll_full: bool = False,
        prefetch_stages: int | None = None,
        pipelining: int | None = None,
        vectorize: bool | None = None,
    ) -> Any:
        """A range whose turns are taken at run time. The last three options are unused hints."""
        return Range.of(*bounds, unroll=UNROLL_FULLY if unroll_full else max(int(unroll or 0), 0))

    def known(self) -> range | None:
        bounds = self.start, self.stop, self.step
        return None if any(map(is_dynamic, bounds)) else range(*bounds)

    def _as_python(self) -> range:
        if (known := self.known()) is None:
            message = "a range with run-time bounds can only be the subject of a `for` statement"
            raise unknowable(message)
        return known

    def __iter__(self) -> Iterator[int]:
        return iter(self._as_python())

    def __bool__(self) -> bool:
        return bool(self._as_python())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (range, Range)):
            return NotImplemented
        return other is self or other == self._as_python()

    __hash__ = object.__hash__

    def __reversed__(self) -> "Range":
        last = self.start + (-((self.start - self.stop) // self.step) - 1) * self.step
        return Range(last, self.start - self.step, -self.step, self.unroll, self.stages)

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        return [self.start, self.stop, self.step], (self.unroll, self.stages)

    def __tegula_unflatten__(self, leaves: list[Any]) -> "Range":
        return Range(leaves[0], leaves[1], leaves[2], self.unroll, self.stages)
