"""What a picture holds, whatever it is drawn on."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..cute._tuples import leaves

# Hues from Paul Tol's light scheme, which stay apart with any common colour blindness.
_CATEGORIES = (
    "#99ddff",
    "#ee8866",
    "#eedd88",
    "#44bb99",
    "#ffaabb",
    "#77aadd",
    "#bbcc33",
    "#dddddd",
)
# It darkens steadily, so it needs no colour vision at all.
_RAMP = ((255, 252, 224), (199, 233, 190), (127, 205, 196), (104, 164, 222))
BLANK = "#f4f5f7"


def category(number: int) -> str:
    return _CATEGORIES[number % len(_CATEGORIES)]


def shade(fraction: float) -> str:
    """A colour from light, at 0, to dark, at 1."""
    position = fraction * (len(_RAMP) - 1)
    step = min(int(position), len(_RAMP) - 2)
    pairs = zip(_RAMP[step], _RAMP[step + 1], strict=True)
    return "#" + "".join(f"{round(a + (b - a) * (position - step)):02x}" for a, b in pairs)


@dataclass(frozen=True)
class View:
    """What to show of a value."""

    rows: int = 64
    columns: int = 64
    access: Literal["column", "ldmatrix"] | None = None
    """Shows banks, and the conflicts of this access, in place of offsets."""
    bits: int | None = None
    thread: int | None = None


class Cell(NamedTuple):
    text: str
    fill: str
    detail: str = ""
    """A second line, or the end of the only one."""


@dataclass(frozen=True)
class Axis:
    labels: Sequence[int]
    """The coordinate of each row or column that is drawn."""
    rules: Sequence[int]
    """The weight of the line before each: 0 inside a leaf, 2 between the outermost parts."""
    extent: int | None
    """How many there are in all, if that is known."""

    @classmethod
    def of(cls, shape: Any, limit: int, step: int = 1) -> "Axis":
        """The first coordinates of a mode, `step` apart."""
        extents = [extent for extent in leaves(shape) if extent != 1] or [1]
        *periods, size = itertools.accumulate(extents, operator.mul)
        periods = [period for period in periods if period > step][-2:]
        labels = range(0, min(size, limit * step), step)
        rules = [sum(at % period == 0 for period in periods) if at else 0 for at in labels]
        return cls(labels, rules, -(-size // step))

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Grid:
    name: str
    rows: Axis
    columns: Axis
    cells: Sequence[Sequence[Cell]]
    ways: Sequence[int | None] = ()
    """For each column, the turns that its worst access takes. `None` if it cannot be made."""

    def cropping(self, columns: int) -> list[str]:
        """A note, if anything is left out when this many columns are drawn."""
        parts = [
            f"{drawn} of {'?' if axis.extent is None else f'{axis.extent:,}'} {noun}"
            for axis, drawn, noun in [
                (self.rows, len(self.rows), "rows"),
                (self.columns, columns, "columns"),
            ]
            if drawn != axis.extent
        ]
        subject = f"{self.name} is cropped" if self.name else "Cropped"
        return [f"{subject} to {' and '.join(parts)}."] if parts else []


def ways_text(ways: int | None) -> str:
    return "-" if ways is None else str(ways)


@dataclass(frozen=True)
class Picture:
    title: str
    panels: Sequence[Sequence[Grid | None]]
    """Rows of grids, all of one length."""
    notes: list[str] = field(default_factory=list)

    @property
    def grids(self) -> list[Grid]:
        return [grid for row in self.panels for grid in row if grid]
