"""`tegula layout`: evaluates an expression of the algebra, and draws it."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from .._errors import ArgumentError, Error

_MAX_CELLS = 1 << 16


def layout(
    expression: Annotated[
        str | None,
        typer.Argument(
            help="Such as 'zipped_divide((8,8):(8,1), (2,4))'; - reads standard input.",
            show_default=False,
        ),
    ] = None,
    svg: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write SVG; - is standard output.")
    ] = None,
    banks: Annotated[
        bool, typer.Option("--banks", help="Show each element's bank, and a column's conflicts.")
    ] = False,
    ldmatrix: Annotated[
        bool, typer.Option("--ldmatrix", help="Show the banks and conflicts of ldmatrix's rows.")
    ] = False,
    bits: Annotated[
        int | None, typer.Option(min=1, help="An element's width, unless a pointer gives it.")
    ] = None,
    tile: Annotated[
        str | None,
        typer.Option(metavar="SHAPE", help="Read the layout as (thread, value) over this tile."),
    ] = None,
    thread: Annotated[int | None, typer.Option(min=0, help="Show only this thread.")] = None,
    crop: Annotated[
        str | None,
        typer.Option(metavar="ROWSxCOLUMNS", help="Draw this much, and not what fits of 64x64."),
    ] = None,
    names: Annotated[
        bool, typer.Option("--list", help="List the functions and atoms, or those that match.")
    ] = False,
) -> None:
    """Evaluate and draw a layout, a swizzle, a thread-value map or an atom."""
    if names:
        return _list(expression or "")
    if expression is None:
        raise typer.BadParameter("give one, such as '(4,8):(8,1)'", param_hint="EXPRESSION")
    if banks and ldmatrix:
        raise typer.BadParameter("give only one of them", param_hint="--banks and --ldmatrix")
    # These load the whole dialect, which no other command should wait for.
    from .._pictures import _picture, _subjects, _svg, _values

    access: Any = "ldmatrix" if ldmatrix else "column" if banks else None
    view = _picture.View(*_extents(crop or "64x64"), access, bits, thread)
    try:
        value = _read(expression, tile)
        if not (_subjects.has_picture(value) or svg or access):
            return _show(_values.text_of(value))
        picture = _subjects.picture_of(value, view)
        if svg:
            _write(svg, _svg.as_svg(picture))
        else:
            _show(_terminal(fits=crop is None).draw(picture))
    except Error as error:
        print(f"error: {_without_source(error)}", file=sys.stderr)
        raise typer.Exit(1) from None


def _without_source(error: Error) -> str:
    """The algebra quotes its caller's line of Python, and the user has written none."""
    return str(error).partition("\n")[0] if error.filename else str(error)


def _extents(crop: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})x([0-9]{1,6})", crop)
    if not found or not 0 < int(found[1]) * int(found[2]) <= _MAX_CELLS:
        message = f"it must be like 16x128, with at most {_MAX_CELLS:,} cells"
        raise typer.BadParameter(message, param_hint="--crop")
    return int(found[1]), int(found[2])


def _read(expression: str, tile: str | None) -> Any:
    from .._pictures import _printouts, _subjects, _syntax, _values

    if expression == "-":
        expression = sys.stdin.buffer.read(_syntax.MAX_LENGTH + 1).decode(errors="replace")
    value = _printouts.read(expression)
    if isinstance(value, _values.Pointer) or (callable(value) and not _subjects.has_picture(value)):
        raise ArgumentError(f"`{expression.strip()}` is incomplete: it needs its arguments")
    if tile is None:
        return value
    tiling = _syntax.evaluate(tile), value
    if not _subjects.has_picture(tiling):
        raise ArgumentError("--tile needs a shape, and a layout of two modes: thread and value")
    return tiling


def _terminal(fits: bool) -> Any:
    from .._pictures._terminal import Terminal

    is_terminal = sys.stdout.isatty()
    colour = bool(os.environ.get("FORCE_COLOR")) or (is_terminal and os.getenv("TERM") != "dumb")
    has_width = fits and (is_terminal or "COLUMNS" in os.environ)
    return Terminal(
        shutil.get_terminal_size().columns if has_width else None,
        colour and not os.environ.get("NO_COLOR"),
        os.environ.get("COLORTERM") in ("truecolor", "24bit"),
    )


def _show(text: str) -> None:
    from .._pictures._terminal import in_ascii

    try:
        print(text)
    except UnicodeEncodeError:
        print(in_ascii(text))


def _write(path: Path, svg: str) -> None:
    contents = svg.encode("ascii", "xmlcharrefreplace").decode()
    if str(path) == "-":
        return print(contents, end="")
    try:
        path.write_text(contents)
    except OSError as error:
        raise ArgumentError(f"cannot write {path}: {error.strerror}") from None


def _list(part: str) -> None:
    from .._pictures._names import listing

    sections = []
    for heading, names in listing().items():
        if found := [name for name in names if part.lower() in name.lower()]:
            width = max(map(len, found)) + 2
            count = max(1, (shutil.get_terminal_size().columns - 2) // width)
            rows = [found[first : first + count] for first in range(0, len(found), count)]
            lines = ["  " + "".join(name.ljust(width) for name in row).rstrip() for row in rows]
            sections.append("\n".join([heading, *lines]))
    print("\n\n".join(sections) or f"No name contains {part!r}.")
