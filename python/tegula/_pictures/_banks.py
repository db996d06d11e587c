"""Pictures of where a layout's elements lie among the banks of shared memory."""

import collections
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import cute
from .._errors import ArgumentError
from ._picture import BLANK, Axis, Cell, Grid, View, category

_BANKS = 32
_WORD_BITS = 32
_PIECE_BITS = 128
_MATRIX_ROWS = 8

_At = Callable[[int, int], Any]


def _words(offset: int, bits: int) -> range:
    return range(offset * bits // _WORD_BITS, ((offset + 1) * bits - 1) // _WORD_BITS + 1)


def _cell(offset: int | None, bits: int) -> Cell:
    if offset is None:
        return Cell("-", BLANK)
    banks = [word % _BANKS for word in _words(offset, bits)]
    text = f"{banks[0]}-{banks[-1]}" if len(banks) > 1 else str(banks[0])
    return Cell(text, category(banks[0] * _WORD_BITS // _PIECE_BITS))


def _ways(offsets: Iterable[int], bits: int) -> int:
    """The most different words that one bank must give. Lanes that share a word take one turn."""
    words = {word for offset in offsets for word in _words(offset, bits)}
    return max(collections.Counter(word % _BANKS for word in words).values())


def _worst(line: Sequence[Any], lanes: int, bits: int) -> int | None:
    if None in line:
        return None
    return max(_ways(line[first : first + lanes], bits) for first in range(0, len(line), lanes))


def _whole_accesses(axis: Axis, lanes: int) -> range:
    """The drawn coordinates, and those that share an access with one."""
    return range(min(axis.extent or 0, -(-len(axis) // lanes) * lanes))


def _verdict(ways: Iterable[int | None]) -> str:
    worst = max(filter(None, ways), default=1)
    return "no conflicts" if worst == 1 else f"{worst}-way conflicts"


def of_planes(planes: list[Any], view: View, bits: int) -> tuple[list[Grid], list[str]]:
    """The grids and the notes."""
    if not isinstance(planes[0][3](0, 0), int):
        raise ArgumentError("coordinates have no banks: the strides must be integers")
    grids, notes = (_by_matrix if view.access == "ldmatrix" else _by_element)(planes, view, bits)
    if grids[0].cropping(len(grids[0].columns)):
        notes.append("Conflicts beyond the crop are not counted.")
    return grids, notes


def _by_element(planes: list[Any], view: View, bits: int) -> tuple[list[Grid], list[str]]:
    # A warp's wide accesses are served half or a quarter of a warp at a time.
    lanes = min(_BANKS, _BANKS * _WORD_BITS // bits)
    grids, along_rows = [], []
    for name, down, across, at in planes:
        rows, columns = Axis.of(down, view.rows), Axis.of(across, view.columns)
        lines = [[at(r, c) for r in _whole_accesses(rows, lanes)] for c in columns.labels]
        cells = [[_cell(line[row], bits) for line in lines] for row in rows.labels]
        grids.append(Grid(name, rows, columns, cells, [_worst(x, lanes, bits) for x in lines]))
        for row in rows.labels:
            line = [at(row, column) for column in _whole_accesses(columns, lanes)]
            along_rows.append(_worst(line, lanes, bits))
    along_columns = (ways for grid in grids for ways in grid.ways)
    return grids, [
        f"Cells: the bank of each element of {bits} bits.",
        f"Lanes down a column: {_verdict(along_columns)}.",
        f"Lanes along a row: {_verdict(along_rows)}.",
    ]


def _piece(at: _At, row: int, column: int, count: int, extent: int) -> int | None:
    """The number of the aligned 16 bytes that `count` elements from here on fill, if they do."""
    if column + count > extent:
        return None
    first = at(row, column)
    whole = first % count == 0 and all(at(row, column + i) == first + i for i in range(1, count))
    return first // count if whole else None


def _swapped(at: _At) -> _At:
    return lambda row, column: at(column, row)


def _by_matrix(planes: list[Any], view: View, bits: int) -> tuple[list[Grid], list[str]]:
    count = _PIECE_BITS // bits
    _, down, across, at = planes[0]
    transposed = (
        _piece(at, 0, 0, count, cute.size(across)) is None
        and _piece(_swapped(at), 0, 0, count, cute.size(down)) is not None
    )
    grids = []
    for name, down, across, at in planes:
        if transposed:
            down, across, at = across, down, _swapped(at)
        rows, columns = Axis.of(down, view.rows), Axis.of(across, view.columns, count)
        reached, extent = _whole_accesses(rows, _MATRIX_ROWS), cute.size(across)
        lines = [[_piece(at, r, c, count, extent) for r in reached] for c in columns.labels]
        cells = [[_cell(line[row], _PIECE_BITS) for line in lines] for row in rows.labels]
        ways = [_worst(line, _MATRIX_ROWS, _PIECE_BITS) for line in lines]
        grids.append(Grid(name, rows, columns, cells, ways))
    found = [ways for grid in grids for ways in grid.ways]
    notes = [f"Cells: the banks of {count} elements of {bits} bits."]
    notes += ["Mode 0 is the contiguous one, so it runs across."] if transposed else []
    notes += [f"ldmatrix, 8 rows at a time: {_verdict(found)}."] if any(found) else []
    if None in found:
        notes.append("ldmatrix cannot read a cell marked -: it is not 16 aligned bytes in order.")
    return grids, notes
