"""Runs `tegula layout`, and reads the cells back out of what it draws."""

import itertools
import re
from dataclasses import dataclass
from xml.etree import ElementTree

import typer
from typer.testing import CliRunner

from tegula._cli._layout import layout

PLAIN = dict.fromkeys(["COLUMNS", "FORCE_COLOR", "NO_COLOR", "COLORTERM"])

# Every invocation builds its commands anew, so the others are left out.
_app = typer.Typer(add_completion=False)
_app.command()(layout)


@dataclass
class Grid:
    cells: list
    ways: list


def invoke(*arguments, stdin=None, **environment):
    return CliRunner().invoke(
        _app, arguments, input=stdin, env=PLAIN | environment, catch_exceptions=False
    )


def output(*arguments, **options):
    result = invoke(*arguments, **options)
    assert result.exit_code == 0, result.output
    return result.output


def refusal(*arguments, **options):
    result = invoke(*arguments, **options)
    assert result.exit_code == 1, result.output
    return result.output


def groups(element, role):
    return element.findall(f".//*[@class='tegula-{role}']")


def _texts(element, role):
    return [text for group in groups(element, role) for text in group]


def svg_grids(svg):
    """The grids, with each cell placed by where its text is drawn."""
    grids = []
    for grid in groups(ElementTree.fromstring(svg), "grid"):
        columns = [float(text.get("x")) for text in _texts(grid, "columns")]
        rows = [float(text.get("y")) for text in _texts(grid, "rows") if text.text != "ways"]
        cells = [[""] * len(columns) for _ in rows]
        for text in _texts(grid, "cells") + _texts(grid, "details"):
            row = min(range(len(rows)), key=lambda i: abs(rows[i] - float(text.get("y"))))
            cells[row][columns.index(float(text.get("x")))] += text.text
        grids.append(Grid(cells, [text.text for text in _texts(grid, "ways")]))
    return grids


def text_grids(text):
    """The grids, by their frames, in reading order."""
    lines, grids = text.splitlines() + [""], []
    for top, line in enumerate(lines):
        for frame in re.finditer("┌[^┐]*┐", line):
            left, right = frame.span()
            body = list(itertools.takewhile(lambda x, at=left: x[at] != "└", lines[top + 1 :]))
            rows = [row[left:right] for row in body if row[left] == "│"]
            footer = lines[top + len(body) + 2].split()
            ways = footer[1:] if footer[:1] == ["ways"] else []
            grids.append(Grid([re.sub("[│┃]", " ", row).split() for row in rows], ways))
    return grids


def grids(*arguments, **options):
    """What both the terminal and the SVG show."""
    drawn = text_grids(output(*arguments, **options))
    assert drawn == svg_grids(output(*arguments, "--svg", "-", **options))
    return drawn


def cells(*arguments, **options):
    (grid,) = grids(*arguments, **options)
    return grid.cells


def table(rows, columns, function):
    return [[str(function(row, column)) for column in range(columns)] for row in range(rows)]
