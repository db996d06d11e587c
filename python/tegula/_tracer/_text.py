"""Text with run-time values in it: f-strings, and the messages of prints and checks."""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from .. import _errors
from .._errors import CompileError
from .._native import Value
from ._objects import FLAT, KINDS, SCALAR, TUPLE, holds_run_time_values
from ._scalars import TypedScalar, is_dynamic, unknowable
from ._trace import current

# The part of Python's format specifications that printf's conversions can express.
_SPECIFICATION = re.compile(r" ?([<>]?)([-+ ]?)(#?0?)(\d*)(\.\d+)?([cdeEfFgGoxX]?)")

# What the text of a number may have in it.
_IN_A_NUMBER = re.compile(r"[-.\d]|nan|inf|True|False")


class Message:
    """A format for the IR's Print and Check, and the values of its fields."""

    def __init__(self, text: str = "") -> None:
        self.format = ""
        self.values: list[Any] = []
        self.add(text)

    def add(self, text: str) -> None:
        self.format += text.replace("{", "{{").replace("}", "}}")

    def field(self, value: Any, conversion: str = "") -> None:
        self.format += f"{{:{conversion}}}" if conversion else "{}"
        self.values.append(value)

    def extend(self, other: "Message") -> None:
        self.format += other.format
        self.values += other.values

    def show(self, x: Any, conversion: str = "") -> None:
        """Adds any object. `conversion`, as printf spells it, applies to each scalar in it."""
        if isinstance(x, (TypedScalar, Value)):
            self.field(x, conversion)
        elif isinstance(x, Text):
            for part in x.parts:
                self.show(*part)
        elif type(x) in (tuple, list):
            self.add("(" if type(x) is tuple else "[")
            for index, item in enumerate(x):
                self.add("," if index else "")
                self.show(item, conversion)
            self.add(")" if type(x) is tuple else "]")
        else:
            self._show_text(x, conversion)

    def _show_text(self, x: Any, conversion: str) -> None:
        """A library object writes `?` for each run-time value, in the order of its leaves."""
        text = str(x)
        leaves = x.__tegula_flatten__()[0] if KINDS[type(x)] == FLAT else []
        pieces = re.split(r"\?(?:\{[^}]*\})?", text)
        if len(pieces) != len(leaves) + 1:
            self.add(text)
            return
        for piece, leaf in zip(pieces, leaves, strict=False):
            self.add(piece)
            self.field(leaf, conversion)
        self.add(pieces[-1])


def message_of(x: Any) -> Message:
    message = Message()
    message.show(x)
    return message


class Text(str):
    """A string that holds run-time values, with `?` in their places.

    If it shows a number, it can only be printed, and compared with a string that has marks too.
    """

    parts: tuple[tuple[Any, ...], ...]  # the arguments for `Message.show`

    has_lost_values = False

    def __new__(cls, text: str, parts: tuple[tuple[Any, ...], ...] = ()) -> "Text":
        result = super().__new__(cls, text)
        result.parts = parts
        return result

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, str):
            return NotImplemented
        return self._with(str.__add__(self, other), (*self.parts, (other,)))

    def __radd__(self, other: Any) -> Any:
        if not isinstance(other, str):
            return NotImplemented
        return self._with(str.__add__(other, self), ((other,), *self.parts))

    def _with(self, text: str, parts: tuple[tuple[Any, ...], ...]) -> "Text":
        result = Text(text, parts)
        result.has_lost_values = self.has_lost_values
        return result

    def __eq__(self, other: object) -> bool:
        if other is not self and isinstance(other, str):
            if type(other) is Text or "?" not in other:
                check_known(self)
                check_known(other)
        return str.__eq__(self, other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __contains__(self, piece: Any) -> bool:
        found = str.__contains__(self, piece)
        if type(piece) is Text or (not found and _IN_A_NUMBER.search(piece)):
            check_known(self)
            check_known(piece)
        return found

    def __bool__(self) -> bool:
        return True

    __hash__ = str.__hash__


def _shows_numbers(x: Any) -> bool:
    """Whether Python would have had digits for a `?`. Those of a layout are its own notation."""
    if type(x) is Text:
        return x.has_lost_values or any(_shows_numbers(part[0]) for part in x.parts)
    if type(x) in (tuple, list):
        return any(map(_shows_numbers, x))
    return is_dynamic(x) and x._is_number


def check_known(x: Any) -> None:
    """Refuses a string whose characters are about to be read, if it shows run-time numbers."""
    if type(x) is Text and current.trace and _shows_numbers(x):
        raise unknowable("a string that holds run-time values can be printed, but not examined")


def _examining(method: Callable[..., Any]) -> Callable[..., Any]:
    def examine(self: Text, /, *args: Any, **kwargs: Any) -> Any:
        check_known(self)
        return method(self, *args, **kwargs)

    return examine


def _cutting(method: Callable[..., Any]) -> Callable[..., Any]:
    """Programs measure and cut whole messages to lay them out, but a number only for its digits."""

    def cut(self: Text, /, *args: Any, **kwargs: Any) -> Any:
        if len(self.parts) == 1 and is_dynamic(self.parts[0][0]):
            check_known(self)
        elif current.trace and _shows_numbers(self):
            _errors.warn_here("this takes each run-time number in the string for one `?`")
        return method(self, *args, **kwargs)

    return cut


def _reshaping(method: Callable[..., str]) -> Callable[..., str]:
    def reshape(self: Text, /, *args: Any, **kwargs: Any) -> str:
        text = method(self, *args, **kwargs)
        return _masked(text) if _shows_numbers(self) else text

    return reshape


def _masked(text: str) -> Text:
    """Text whose values are lost, so that it prints with its marks."""
    masked = Text(text, ((text,),))
    masked.has_lost_values = True
    return masked


for _name in (
    "__lt__ __le__ __gt__ __ge__ __iter__ startswith endswith find rfind index rindex count "
    "isdigit isdecimal isnumeric isalnum isalpha"
).split():
    setattr(Text, _name, _examining(getattr(str, _name)))
for _name in "__len__ __getitem__ split rsplit partition rpartition".split():
    setattr(Text, _name, _cutting(getattr(str, _name)))
for _name in "upper lower strip lstrip rstrip ljust rjust center zfill replace __mul__".split():
    setattr(Text, _name, _reshaping(getattr(str, _name)))


def conversion_of(specification: str) -> str:
    """printf's conversion for a format specification of Python's."""
    match = _SPECIFICATION.fullmatch(specification)
    if match is None:
        message = f"the format `{specification}` cannot be applied to a run-time value"
        raise _errors.here(CompileError, message)
    align, sign, flags, width, precision, letter = match.groups("")
    sign = " " if specification.startswith(" ") and not align else sign.strip("-")
    return f"{'-' if align == '<' else ''}{sign}{flags}{width}{precision}{letter}"


def _is_late(x: Any) -> bool:
    is_shown = type(x) in (tuple, list) or KINDS[type(x)] in (FLAT, SCALAR)
    return isinstance(x, Text) or (is_shown and holds_run_time_values(x))


def formatted(*pieces: Any) -> str:
    """An f-string. A field is a value, its `!` conversion or None, and its specification."""
    texts, parts = [], []
    for piece in pieces:
        part: tuple[Any, ...] | None = None
        if type(piece) is tuple:
            x, convert, specification = piece
            if current.trace and KINDS[type(x)] >= TUPLE:
                current.trace.reads.expose(x)
            if type(x) is Text and specification:
                piece = _masked(format(str.__str__(x), specification))
                part = piece, ""
            elif _is_late(x):
                piece, part = str(x), (x, conversion_of(specification))
            else:
                piece = format(
                    {"s": str, "r": repr, "a": ascii}[convert](x) if convert else x, specification
                )
        texts.append(piece)
        parts.append(part or (piece,))
    text = "".join(texts)
    return Text(text, tuple(parts)) if any(len(part) > 1 for part in parts) else text


def converted(function: Callable[..., str], x: Any, /, *args: Any, **kwargs: Any) -> str:
    """`str`, `repr` or `format` of `x`."""
    text = function(x, *args, **kwargs)
    if KINDS[type(x)] in (FLAT, SCALAR) and not _shows_numbers(x):
        return text
    if _is_late(x):
        with contextlib.suppress(CompileError):
            return Text(text, ((x, conversion_of(*args or [""])),))
        return _masked(text)
    return _masked(text) if "?" in text and holds_run_time_values(x) else text


class _Field(str):
    """Marks the place of a run-time value in the result of `%`, `format` or `join`."""

    def __format__(self, specification: str) -> str:
        return f"{self[:-1]}{specification}\0"

    def __repr__(self) -> str:
        return str(self)


def interpolated(function: Callable[..., str], args: Sequence[Any], kwargs: dict[str, Any]) -> str:
    """The result of a function that puts values, or a sequence of them, into a string."""
    text = function(*args, **kwargs)
    late: list[Any] = []

    def mark(x: Any) -> Any:
        if not _is_late(x):
            return x
        late.append(x)
        return _Field(f"\0{len(late) - 1}:\0")

    if function.__name__ != "format" and type(args[0]) in (tuple, list):
        args = [tuple(map(mark, args[0]))]
    else:
        args, kwargs = [mark(x) for x in args], {key: mark(x) for key, x in kwargs.items()}
    if not late:
        return text
    # A field may take an attribute of its value, or have a format that printf lacks.
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError, CompileError):
        parts: list[tuple[Any, ...]] = []
        for place, piece in enumerate(function(*args, **kwargs).split("\0")):
            index, _, specification = piece.partition(":")
            parts.append(
                (late[int(index)], conversion_of(specification)) if place % 2 else (piece,)
            )
        if len(parts) > 1:
            return Text(text, tuple(parts))
    return _masked(text) if "?" in text else text


def percent(text: str, values: Any) -> str:
    if current.trace:
        current.trace.reads.expose(values)
    return interpolated(text.__mod__, [values], {})
