"""Pictures of which thread holds each element of a tile, and as which of its values."""

import dataclasses
import math
from typing import Any

import numpy as np

from .. import cute
from .._errors import ArgumentError
from ..cute._tuples import leaves
from ._picture import BLANK, Axis, Cell, Grid, Picture, View, category
from ._values import PrintedAtom, text_of

_MAX_EXTENT = 1 << 16
_MAX_PAIRS = 1 << 22
_ROW_BITS = 128
_LEGEND = "T: the thread. V: which of its values."


def _numbers(mode: cute.Layout) -> np.ndarray:
    return np.array([mode(index) for index in range(cute.size(mode))], np.int64)


class _Map:
    """Makes grids of thread-value layouts, and gathers the notes that they need."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.notes = [_LEGEND]

    def grid(self, name: str, layout: cute.Layout, shape: Any, across_first: bool = False) -> Grid:
        """`layout` numbers a matrix of this shape down its columns, or else along its rows."""
        height, width = (cute.size(mode) for mode in shape)
        elements = self._elements(layout, height * width)
        subject = f"{name}: " if name else ""
        rows, columns = Axis.of(shape[0], self._view.rows), Axis.of(shape[1], self._view.columns)
        threads, values = elements.shape
        is_common = threads > 1 and bool((elements == elements[0]).all())
        if is_common:
            self.notes.append(f"{subject}all {threads} threads see every element.")
            elements = elements[:1]
        elif (chosen := self._view.thread) is not None:
            if not 0 <= chosen < threads:
                raise ArgumentError(f"there is no thread {chosen} among {threads}")
            elements = np.where(np.arange(threads)[:, None] == chosen, elements, -1)

        row, column = (
            np.divmod(elements, width) if across_first else np.divmod(elements, height)[::-1]
        )
        drawn = np.flatnonzero((elements >= 0) & (row < len(rows)) & (column < len(columns)))
        _, firsts, counts = np.unique(elements.flat[drawn], return_index=True, return_counts=True)
        cells = [[Cell(".", BLANK)] * len(columns) for _ in rows.labels]
        for pair in drawn[firsts].tolist():
            thread, value = divmod(pair, values)
            cells[row.flat[pair]][column.flat[pair]] = (
                Cell(f"V{value}", BLANK)
                if is_common
                else Cell(f"T{thread}", category(thread), f"V{value}")
            )
        if (most := counts.max(initial=1)) > 1:
            self.notes.append(
                f"{subject}an element is held up to {most} times; the first is shown."
            )
        return Grid(name, rows, columns, cells)

    def _elements(self, layout: cute.Layout, size: int) -> np.ndarray:
        """The element of each thread and value."""
        if cute.rank(layout) != 2 or not all(type(x) is int for x in leaves(layout.stride)):
            raise ArgumentError(
                f"{layout} must have two modes, thread and value, and plain strides"
            )
        if not cute.is_static(layout):
            raise ArgumentError(f"{layout} is known only at run time")
        extents = [cute.size(layout, mode) for mode in (0, 1)]
        if not 0 < math.prod(extents) <= _MAX_PAIRS or max(extents) > _MAX_EXTENT:
            raise ArgumentError(
                f"{extents[0]:,} threads of {extents[1]:,} values cannot be drawn: the limits are "
                f"1 to {_MAX_EXTENT:,} of each, and {_MAX_PAIRS:,} in all"
            )
        threads, values = _numbers(layout[0]), _numbers(layout[1])
        least, most = (int(pick(threads)) + int(pick(values)) for pick in (np.min, np.max))
        if least < 0 or most >= size or size >= 2**63:
            raise ArgumentError(f"{layout} reaches from {least} to {most}, in a tile of {size}")
        return threads[:, None] + values


def _matrix(tiler: Any) -> tuple[Any, Any]:
    """The tile's shape in two modes: the first, and all others."""
    first, *others = cute.wrap(cute.shape(tiler)) or (1,)
    return (first, cute.unwrap(tuple(others))) if others else (1, first)


def of_tiling(tiler: Any, layout: cute.Layout, view: View) -> Picture:
    maps = _Map(view)
    grid = maps.grid("", layout, _matrix(tiler))
    return Picture(f"{layout} over {text_of(tiler)}", [[grid]], maps.notes)


def of_atom(atom: Any, view: View) -> Picture:
    if view.thread is None and isinstance(thread := getattr(atom, "thr_idx", None), int):
        wraps = isinstance(atom, cute.TiledMma)
        view = dataclasses.replace(view, thread=thread % atom.size if wraps else thread)
    if isinstance(atom, PrintedAtom):
        if atom.shape:
            return _product(str(atom), atom.layouts, atom.shape, view)
        return _one_copy(str(atom), atom.layouts, atom.bits, view)
    if isinstance(atom, cute.TiledMma):
        layouts = atom.tv_layout_A_tiled, atom.tv_layout_B_tiled, atom.tv_layout_C_tiled
        shape = tuple(map(atom.get_tile_size, range(3)))
        title = f"{atom.op} on threads {atom.thr_layout_vmnk}"
        return _product(title, layouts, shape, view, atom.shape_mnk)
    if isinstance(atom, cute.MmaAtom):
        layouts = atom.tv_layout_A, atom.tv_layout_B, atom.tv_layout_C
        return _product(str(atom.op), layouts, atom.shape_mnk, view)
    if isinstance(atom, cute.TiledCopy):
        sides = atom.layout_src_tv_tiled, atom.layout_dst_tv_tiled
        title = f"{atom.layout_tv_tiled} over {text_of(atom.tiler_mn)}"
        return _copy(title, sides, _matrix(atom.tiler_mn), view, across_first=False)
    sides = atom.layout_src_tv, atom.layout_dst_tv
    return _one_copy(str(atom), sides, atom.value_type.width, view)


def _product(title: str, layouts: Any, shape: Any, view: View, atom: Any = None) -> Picture:
    """B lies above C and A beside it, so an element of C is in line with what it sums."""
    down, across, deep = (
        (part, whole // part) if 1 < part < whole and whole % part == 0 else whole
        for part, whole in zip(atom or shape, shape, strict=True)
    )
    maps = _Map(view)
    a = maps.grid("A (M x K)", layouts[0], (down, deep))
    b = maps.grid("B (K x N)", layouts[1], (deep, across), across_first=True)
    c = maps.grid("C (M x N)", layouts[2], (down, across))
    return Picture(title, [[None, b], [a, c]], maps.notes)


def _one_copy(title: str, sides: Any, bits: int, view: View) -> Picture:
    """The elements in rows of 16 bytes, which are those of ldmatrix."""
    count = max(map(cute.cosize, sides))
    width = math.gcd(count, max(_ROW_BITS // bits, 1))
    return _copy(title, sides, (count // width, width), view, across_first=True)


def _copy(title: str, sides: Any, shape: Any, view: View, across_first: bool) -> Picture:
    maps = _Map(view)
    source, destination = (cute.coalesce(side, (1, 1)) for side in sides)
    names = [""] if source == destination else ["Source", "Destination"]
    pairs = zip(names, sides, strict=False)
    grids = [maps.grid(name, side, shape, across_first) for name, side in pairs]
    return Picture(title, [grids], maps.notes)
