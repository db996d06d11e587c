"""Draws a picture as SVG.

It brings its own paper, so it reads the same on light and dark pages, and it has no style sheet or
identifier that could clash with another picture's in one notebook.
"""

import collections
import html
import itertools
import math
import textwrap

from ._picture import Grid, Picture, ways_text

_FONTS = "ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace"
_INK, _MUTED, _ALARM, _EDGE = "#1b1f24", "#59636e", "#c2300f", "#d1d9e0"
_LETTER = 0.61  # The width of a letter, in sizes of its font.
_PADDING, _GAP, _LINE = 18, 16, 18
_RULES = (
    'stroke="#fff" stroke-opacity=".7"',
    f'stroke="{_INK}" stroke-opacity=".6"',
    f'stroke="{_INK}" stroke-width="1.8"',
)


def _span(letters: int, size: int) -> int:
    return math.ceil(letters * size * _LETTER)


def _text(x: float, y: float, text: object, extra: str = "") -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return f'<text x="{x:g}" y="{y:g}"{extra}>{html.escape(printable, quote=False)}</text>'


def _group(role: str, attributes: str, parts: list[str]) -> list[str]:
    return [f'<g class="tegula-{role}" {attributes}>{"".join(parts)}</g>'] if parts else []


class _Measures:
    """The sizes that all grids of a picture share, which keeps them in line."""

    def __init__(self, grids: list[Grid]) -> None:
        cells = [cell for grid in grids for row in grid.cells for cell in row]
        letters = max((max(len(cell.text), len(cell.detail)) for cell in cells), default=1)
        heading = max((len(str(grid.columns.labels[-1])) for grid in grids), default=1)
        side = max((len(str(grid.rows.labels[-1])) for grid in grids), default=1)
        self.has_details = any(cell.detail for cell in cells)
        self.height = 30 if self.has_details else 26
        self.width = max(self.height, _span(letters, 12) + 10, _span(heading, 10) + 6)
        self.left = _span(max(side, 4 * any(grid.ways for grid in grids)), 10) + 7
        self.top = _LINE * (1 + any(grid.name for grid in grids))

    def size(self, grid: Grid | None) -> tuple[int, int]:
        if grid is None:
            return 0, 0
        more_columns, more_rows = (len(x) != x.extent for x in (grid.columns, grid.rows))
        width = max(
            len(grid.columns) * self.width + _LINE * more_columns, _span(len(grid.name), 12)
        )
        height = len(grid.rows) * self.height + _LINE * (more_rows + bool(grid.ways))
        return self.left + width, self.top + height


def _cells(grid: Grid, measures: _Measures) -> list[str]:
    width, height = measures.width, measures.height
    areas = collections.defaultdict(list)
    texts, details = [], []
    for row, cells in enumerate(grid.cells):
        top, left = row * height, 0
        for fill, run in itertools.groupby(cell.fill for cell in cells):
            length = width * len(list(run))
            areas[fill].append(f"M{left} {top}h{length}v{height}h-{length}z")
            left += length
        for column, cell in enumerate(cells):
            x = (column + 0.5) * width
            texts.append(_text(x, top + (14 if cell.detail else height / 2 + 4), cell.text))
            details += [_text(x, top + 25, cell.detail)] if cell.detail else []
    fills = [f'<path fill="{fill}" d="{"".join(parts)}"/>' for fill, parts in areas.items()]
    return [
        *_group("fills", 'fill-opacity=".75" shape-rendering="crispEdges"', fills),
        *_group("cells", 'font-size="12"', texts),
        *_group("details", 'font-size="10" fill-opacity=".8"', details),
    ]


def _rules(grid: Grid, measures: _Measures) -> list[str]:
    width, height = len(grid.columns) * measures.width, len(grid.rows) * measures.height
    lines: list[list[str]] = [[] for _ in _RULES]
    for at, weight in enumerate(grid.columns.rules[1:], 1):
        lines[weight].append(f"M{at * measures.width} 0v{height}")
    for at, weight in enumerate(grid.rows.rules[1:], 1):
        lines[weight].append(f"M0 {at * measures.height}h{width}")
    if not lines[2]:  # The outermost parts always have the heaviest lines.
        lines[1:] = [], lines[1]
    lines[2 if lines[2] else 1].append(f"M0 0h{width}v{height}H0z")
    pairs = zip(_RULES, lines, strict=True)
    paths = [f'<path {style} d="{"".join(parts)}"/>' for style, parts in pairs if parts]
    return _group("rules", 'fill="none"', paths)


def _labels(grid: Grid, measures: _Measures) -> list[str]:
    width, height = measures.width, measures.height
    right, bottom = len(grid.columns) * width, len(grid.rows) * height
    muted = f'font-size="10" fill="{_MUTED}"'
    above = [_text((i + 0.5) * width, -6, x) for i, x in enumerate(grid.columns.labels)]
    beside = [_text(-7, (i + 0.5) * height + 3.5, x) for i, x in enumerate(grid.rows.labels)]
    marks = []
    if len(grid.columns) != grid.columns.extent:
        marks.append(_text(right + 11, bottom / 2 + 2, "…"))
    if len(grid.rows) != grid.rows.extent:
        marks.append(_text(right / 2, bottom + 11, "…"))
        bottom += _LINE
    alarm = f' fill="{_ALARM}" font-weight="bold"'
    ways = [
        _text((i + 0.5) * width, bottom + 16, ways_text(x), "" if x == 1 else alarm)
        for i, x in enumerate(grid.ways)
    ]
    beside += [_text(-7, bottom + 15.5, "ways")] if ways else []
    name = [_text(0, -_LINE - 5, grid.name)] if grid.name else []
    return [
        *_group("name", 'font-size="12" font-weight="bold" text-anchor="start"', name),
        *_group("columns", muted, above),
        *_group("rows", f'{muted} text-anchor="end"', beside),
        *_group("more", f'font-size="14" fill="{_MUTED}"', marks),
        *_group("ways", 'font-size="12"', ways),
    ]


def _wrapped(texts: list[str], width: int, size: int) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(text, int(width / (size * _LETTER)))]


def as_svg(picture: Picture) -> str:
    measures = _Measures(picture.grids)
    sizes = [[measures.size(grid) for grid in row] for row in picture.panels]
    widths = [max(width for width, _ in column) for column in zip(*sizes, strict=True)]
    cropping = [note for grid in picture.grids for note in grid.cropping(len(grid.columns))]
    notes = picture.notes + cropping
    wanted = [_span(len(picture.title), 13), *(min(_span(len(x), 11), 330) for x in notes)]
    width = max(sum(widths) + _GAP * (len(widths) - 1), min(max(wanted) + 1, 640))

    y = _PADDING - 6
    title = [_text(_PADDING, y := y + _LINE, x) for x in _wrapped([picture.title], width, 13)]
    parts = _group("title", 'font-size="13" font-weight="bold"', title)
    for row, row_sizes in zip(picture.panels, sizes, strict=True):
        x, y = _PADDING, y + _GAP - 4
        for grid, column_width in zip(row, widths, strict=True):
            if grid:
                # Half a pixel puts thin lines on the pixels of an ordinary screen.
                corner = f"translate({x + measures.left + 0.5} {y + measures.top + 0.5})"
                parts.append(f'<g class="tegula-grid" transform="{corner}" text-anchor="middle">')
                parts += [*_cells(grid, measures), *_rules(grid, measures)]
                parts += [*_labels(grid, measures), "</g>"]
            x += column_width + _GAP
        y += max(height for _, height in row_sizes)
    y += 8 * bool(notes)
    lines = [_text(_PADDING, y := y + 16, line) for line in _wrapped(notes, width, 11)]
    parts += _group("notes", f'font-size="11" fill="{_MUTED}"', lines)

    width, height = width + 2 * _PADDING, y + _PADDING
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img" font-family="{_FONTS}" fill="{_INK}">',
            f'<rect x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="8" fill="#fff" '
            f'stroke="{_EDGE}"/>',
            *parts,
            "</svg>\n",
        ]
    )
