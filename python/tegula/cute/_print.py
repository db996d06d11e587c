"""Printing from compiled code: `printf` and `print_tensor`."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _errors, _native
from .._errors import CompileError
from .._native import Value
from .._tracer import traced, when
from .._tracer._ranges import Range
from .._tracer._scalars import as_number, is_dynamic
from .._tracer._text import Message, Text, conversion_of
from ._modes import is_tensor, size
from ._numeric import Float64, as_numeric
from ._pointer import short_name
from ._surface import operation
from ._tuples import wrap
from ._values import TensorSSA

_FIELD = re.compile(
    r"(?P<escape>\{\{|\}\}|%%)"
    r"|\{(?::(?P<python>[^{}]*))?\}"
    r"|%(?P<c>[-+ #0]*\d*(?:\.\d*)?)(?:hh|h|ll|l|L|j|z|t)?(?P<letter>[diuoxXfFeEgGaAcsp])"
)
# Up to this many elements go into one message, which other threads' output cannot interrupt.
_MOST_UNROLLED = 256


class _Output(Message):
    """A message that can hold the dialect's objects. It is sent in parts where it has a loop."""

    def send(self) -> None:
        if self.format:
            _native.builder().print(self.format, self.values)
        self.format, self.values = "", []

    def show(self, x: Any, conversion: str = "") -> None:
        if isinstance(x, TensorSSA) or is_tensor(x):
            self.heading(x)
            self.add(" = ( ")
            self.separated(size(x), ", ", lambda i: self.show(x[i], conversion), size(x))
            self.add(" )")
        elif isinstance(getattr(x, "_value", None), Value) and hasattr(x, "memspace"):
            self.add("raw_ptr(")
            self.field(x._value)
            self.add(f": {short_name(x.dtype)}, {x.memspace.name}, align<{x.alignment}>)")
        elif (number := as_number(x)) is not None:
            self.field(Float64(number) if type(number) is float else as_numeric(number), conversion)
        elif isinstance(x, str) and conversion and not isinstance(x, Text):
            self.add(f"%{conversion.rstrip('diuoxXfFeEgGaAcsp')}s" % x)
        else:
            super().show(x, conversion)

    def heading(self, x: Any) -> None:
        if isinstance(x, TensorSSA):
            self.add(repr(x))
        else:
            self.show(x.iterator)
            self.add(" o ")
            self.show(x.layout)

    def separated(
        self, count: Any, separator: str, item: Callable[[Any], None], total: Any
    ) -> None:
        """Calls `item` for each index. `total` is the size of the tensor that this is a part of."""
        if not is_dynamic(total) and total <= _MOST_UNROLLED:
            for index in range(count):
                self.add(separator if index else "")
                item(index)
            return

        def turn(index: Any) -> None:
            with when(index > 0):
                self.add(separator)
                self.send()
            item(index)
            self.send()

        self.send()
        _repeat(Range.of(count), turn)


@traced
def _repeat(turns: Any, turn: Callable[[Any], None]) -> None:
    for index in turns:
        turn(index)


def _fill(output: _Output, text: str, arguments: Iterator[Any], is_literal: bool) -> int:
    """Adds `text` with an argument in each field. Gives the number of fields."""
    end = fields = 0
    for match in () if is_literal else _FIELD.finditer(text):
        output.add(text[end : match.start()])
        end = match.end()
        if match["escape"]:
            output.add(match["escape"][0])
            continue
        fields += 1
        is_c = match["letter"] is not None
        conversion = match["c"] + match["letter"] if is_c else conversion_of(match["python"] or "")
        output.show(next(arguments, ""), conversion)
    output.add(text[end:])
    return fields


@operation
def printf(*args: Any, end: str = "\n") -> None:
    """Prints when the code runs, and then a newline unless the format ends in one.

    A first argument that is a string has a field, `{}` or one of C's such as `%5.2f`, for each of
    the others. Without one, the arguments are printed with commas between them.
    """
    output = _Output()
    if not args or not isinstance(args[0], str):
        output.separated(len(args), ", ", lambda index: output.show(args[index]), 0)
    else:
        text, *values = args
        remaining, fields = iter(values), 0
        for part in text.parts if isinstance(text, Text) else ((text,),):
            if type(part[0]) is str:
                fields += _fill(output, part[0], remaining, isinstance(text, Text) and not values)
            else:
                output.show(*part)
        if fields != len(values):
            message = f"the format {str(text)!r} takes {fields} values, but got {len(values)}"
            raise _errors.here(CompileError, message)
        end = "" if end == "\n" and str.endswith(text, "\n") else end
    output.add(end)
    output.send()


def _print_tensor(tensor: Any, verbose: bool) -> None:
    output, modes = _Output(), wrap(tensor.shape)
    extents, total = [size(mode) for mode in modes], size(tensor)

    def element(coord: Sequence[Any]) -> Any:
        return tensor[tuple(coord) if len(coord) > 1 else coord[0]]

    def nested(order: Sequence[int], coord: dict[int, Any]) -> None:
        if not order:
            whole = [coord[axis] for axis in range(len(modes))]
            if verbose:
                output.add("\t")
                output.show(tuple(whole))
                output.add("= ")
            output.show(element(whole), "" if verbose else " ")
            return
        axis, *rest = order
        separator = "," + "\n" * len(rest) + " " * (8 + len(coord)) if rest else ", "
        if len(modes) == 1:
            separator = ", ],\n" + " " * 7 + "["
        output.add("" if verbose else "[")
        output.separated(
            extents[axis],
            "\n" if verbose else separator,
            lambda index: nested(rest, coord | {axis: index}),
            total,
        )
        output.add("" if verbose else "]" if rest else ", ]")

    output.add("tensor(")
    output.heading(tensor)
    output.add(", data= (\n" if verbose else ", data=\n" + " " * 7)
    # Matrices of the first two modes, one for each coordinate in the others.
    axes = list(range(len(modes)))
    nested(axes if verbose else axes[:1:-1] + axes[:2], {})
    output.add("\n)\n" if verbose else ")\n")
    output.send()


@functools.cache
def _host_printer(verbose: bool) -> Any:
    from ._jit import jit

    def print_from_python(tensor: Any) -> None:
        _print_tensor(tensor, verbose)

    return jit(print_from_python)


@operation
def print_tensor(tensor: Any, *, verbose: bool = False) -> None:
    """Prints a tensor or a tensor value as rows; with `verbose`, each element by coordinate."""
    if _native.active_builder() is None:
        _host_printer(verbose)(tensor)
    elif isinstance(tensor, TensorSSA) or is_tensor(tensor):
        _print_tensor(tensor, verbose)
    else:
        message = f"`print_tensor` takes a tensor, not a {type(tensor).__name__}"
        raise _errors.here(CompileError, f"{message}\nhint: `printf` takes anything")
