"""Draws a picture in text."""

import itertools
import re
import textwrap

from ._picture import Cell, Grid, Picture, ways_text

_GAP = "   "
# By the weight of the line. Junctions go by the horizontal line's, then the vertical one's.
_VERTICAL = " │┃"
_HORIZONTAL = " ─━"
_JUNCTIONS = ("", "─┼╂", "━┿╋")
_TO_ASCII = str.maketrans("│┃─━┼╂┿╋┌┐└┘├┤┝┥┬┴┰┸", "|#-=++++++++++++++++")
_ESCAPE = re.compile("\x1b\\[[0-9;]*m")
_BOLD, _DIM, _ALARM = "1", "2", "1;31"


def in_ascii(text: str) -> str:
    return text.translate(_TO_ASCII)


def _length(line: str) -> int:
    return len(_ESCAPE.sub("", line))


def _background(fill: str, true_colour: bool) -> str:
    red, green, blue = bytes.fromhex(fill[1:])
    if true_colour:
        return f"38;5;16;48;2;{red};{green};{blue}"
    # The levels of the 256-colour cube are 0, and then 95 to 255 in steps of 40.
    r, g, b = (max(0, round((level - 55) / 40)) for level in (red, green, blue))
    return f"38;5;16;48;5;{16 + 36 * r + 6 * g + b}"


class Terminal:
    def __init__(self, width: int | None, colour: bool, true_colour: bool = False) -> None:
        """Without a `width`, nothing is cropped to fit."""
        self._width = width
        self._colour = colour
        self._true_colour = true_colour

    def draw(self, picture: Picture) -> str:
        lines, cropping = self._side_by_side(picture)
        if self._width and max(map(_length, lines), default=0) > self._width:
            lines, cropping = self._stacked(picture, self._width)
        notes = [
            line
            for note in picture.notes + cropping
            for line in textwrap.wrap(note, self._width or 100)
        ]
        lines = [self._styled(picture.title, _BOLD), *lines, *[""] * bool(notes), *notes]
        return "\n".join(line.rstrip() for line in lines)

    def _styled(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._colour and style else text

    def _side_by_side(self, picture: Picture) -> tuple[list[str], list[str]]:
        blocks = [
            [self._grid(grid, len(grid.columns), picture.grids) if grid else [] for grid in row]
            for row in picture.panels
        ]
        widths = [
            max((_length(line) for block in column for line in block), default=0)
            for column in zip(*blocks, strict=True)
        ]
        lines = []
        for row in blocks:
            lines.append("")
            for parts in itertools.zip_longest(*row, fillvalue=""):
                pairs = zip(parts, widths, strict=True)
                lines.append(_GAP.join(x + " " * (width - _length(x)) for x, width in pairs))
        return lines, [note for grid in picture.grids for note in grid.cropping(len(grid.columns))]

    def _stacked(self, picture: Picture, width: int) -> tuple[list[str], list[str]]:
        lines, cropping = [], []
        for grid in filter(None, itertools.chain(*zip(*picture.panels, strict=True))):
            margin, cell = _measures([grid], grid)
            count = max(1, min(len(grid.columns), (width - margin - 2) // (cell + 1)))
            lines += ["", *self._grid(grid, count, [grid])]
            cropping += grid.cropping(count)
        return lines, cropping

    def _grid(self, grid: Grid, count: int, peers: list[Grid]) -> list[str]:
        margin, width = _measures(peers, grid)
        rules = grid.columns.rules[1:count]

        def labelled(label: str, texts: list[str]) -> str:
            return f"{self._styled(label.rjust(margin), _DIM)}  {' '.join(texts)}"

        def rule(left: str, line: str, joints: str, right: str) -> str:
            middle = "".join(joints[weight] + line * width for weight in rules)
            return " " * (margin + 1) + self._styled(left + line * width + middle + right, _DIM)

        heading = [self._styled(f"{x:>{width}}", _DIM) for x in grid.columns.labels[:count]]
        lines = [" " * (margin + 1) + self._styled(grid.name, _BOLD)] if grid.name else []
        lines += [labelled("", heading), rule("┌", "─", "─┬┰", "┐")]
        edge = self._styled("│", _DIM)
        for label, weight, cells in zip(grid.rows.labels, grid.rows.rules, grid.cells, strict=True):
            if weight:
                left, right = ("├┤", "┝┥")[weight - 1]
                lines.append(rule(left, _HORIZONTAL[weight], _JUNCTIONS[weight], right))
            befores = ["", *(_VERTICAL[weight] for weight in rules)]
            pairs = zip(befores, cells, strict=False)
            row = "".join(self._cell(before, cell, width) for before, cell in pairs)
            lines.append(f"{self._styled(f'{label:>{margin}}', _DIM)} {edge}{row}{edge}")
        lines.append(rule("└", "─", "─┴┸", "┘"))
        if grid.ways:
            texts = [
                self._styled(ways_text(ways).rjust(width), "" if ways == 1 else _ALARM)
                for ways in grid.ways[:count]
            ]
            lines.append(labelled("ways", texts))
        return lines

    def _cell(self, before: str, cell: Cell, width: int) -> str:
        text = (cell.text + cell.detail).rjust(width)
        style = _background(cell.fill, self._true_colour)
        if before == " ":
            return self._styled(before + text, style)
        return (before and self._styled(before, _DIM)) + self._styled(text, style)


def _measures(peers: list[Grid], grid: Grid) -> tuple[int, int]:
    """The widths of the row labels and of a cell. Grids of the same columns stay in line."""
    peers = [peer for peer in peers if peer.columns == grid.columns]
    margin = max(len("ways") if peer.ways else len(str(peer.rows.labels[-1])) for peer in peers)
    texts = [cell.text + cell.detail for peer in peers for row in peer.cells for cell in row]
    texts += [str(grid.columns.labels[-1]), *(ways_text(x) for peer in peers for x in peer.ways)]
    return margin, max(map(len, texts))
