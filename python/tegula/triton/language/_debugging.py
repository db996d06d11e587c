"""Printing and assertions, while compiling and at run time."""

import itertools
from collections.abc import Iterator
from typing import Any

from ... import _errors
from ..._errors import CompileError
from ..._native import builder
from ..._tracer import _unwinding
from ..._tracer._flow import active_trace
from ..._tracer._text import Message, Text, message_of
from . import _types
from ._casts import bits_as, converted
from ._constants import plain
from ._control import program_id
from ._operators import as_mask
from ._shapes import sliced
from ._tensor import common_shape, fitted, iota, tensor, to_tensor, within
from ._types import int1, refuse


class CompileTimeAssertionFailure(CompileError):
    """A `static_assert` does not hold."""


def static_print(
    *values: Any, sep: str = " ", end: str = "\n", file: Any = None, flush: bool = False
) -> None:
    """Prints while compiling. A tensor shows as its type."""
    active_trace().print(*map(plain, values), sep=sep, end=end, file=file, flush=flush)


def static_assert(cond: Any, msg: Any = "") -> None:
    if isinstance(cond := plain(cond), tensor):
        hint = "hint: use `tl.device_assert`"
        raise refuse(f"the condition of `static_assert` must be known while compiling\n{hint}")
    if not cond:
        headline = f"static assertion failed: {plain(msg)}".removesuffix(": ")
        raise _errors.here(CompileTimeAssertionFailure, headline)


def _aligned_pieces(extent: int) -> Iterator[range]:
    start = 0
    while start < extent:
        size = 1 << ((extent - start).bit_length() - 1)
        yield range(start, start + size)
        start += size


def _heading() -> Message:
    message = Message("pid (")
    for axis in range(3):
        message.field(program_id(axis))
        message.add(", " if axis < 2 else ")")
    return message


def _print_elements(label: Message, x: tensor, is_hex: bool) -> None:
    shape, conversion = x._extents, ""
    if is_hex and not x.dtype._is_pointer:
        bits = x.dtype.primitive_bitwidth
        x, conversion = bits_as(x, _types.get_int_dtype(bits, False)), f"0{max(bits // 4, 1)}x"
    # The pieces have no padding.
    for pieces in itertools.product(*map(_aligned_pieces, shape)):
        message, part = _heading(), x
        message.add(" idx (")
        for axis, piece in enumerate(pieces):
            part = sliced(part, axis, piece)
            message.add(", " if axis else "")
            index = iota(len(piece), axis, len(shape)) + piece.start
            message.field(index, f"{len(str(shape[axis] - 1))}d")
        message.add(")")
        message.extend(label)
        message.add("0x" if conversion else "")
        message.field(converted(part, _types.uint8) if x.dtype is int1 else part, conversion)
        builder().print(message.format + "\n", message.values)


def _scalar_message(text: Any) -> Message:
    message = message_of(text)
    if any(x._extents for x in message.values):
        raise refuse("a block cannot be formatted into a string\nhint: pass it as an argument")
    return message


def device_print(prefix: Any = "", *args: Any, hex: Any = False) -> None:
    """Prints a line for each element of each argument; for a scalar, one for each program."""
    if not isinstance(plain(prefix), str):
        prefix, args = "", (prefix, *args)
    label = _scalar_message(prefix if isinstance(prefix, Text) else plain(prefix))
    text = label.format.removesuffix(" ").removesuffix(":") + ": " if args else label.format
    label.format = text if text.startswith((" ", ": ")) or not text else " " + text
    if not args:
        message = _heading()
        message.extend(label)
        builder().print(message.format + "\n", message.values)
    for number, x in enumerate(args):
        own = Message()
        own.extend(label)
        own.add(f"(operand {number}) " if len(args) > 1 else "")
        _print_elements(own, to_tensor(x), bool(plain(hex)))


def device_assert(cond: Any, msg: Any = "", mask: Any = None) -> None:
    """Faults unless the condition holds, for each element where the mask is true."""
    holds = as_mask(cond)
    for counts in (mask, within(common_shape(holds, mask))):
        if counts is not None:
            holds = holds | ~as_mask(counts)
    message = Message("assertion failed")
    if isinstance(msg, Text) or plain(msg) not in ("", None):
        message.add(": ")
        message.extend(_scalar_message(msg if isinstance(msg, Text) else plain(msg)))
    builder().check(fitted(holds, int1, ()), message.format, message.values)


def assert_(condition: Any, explain: Any) -> None:
    """The `assert` statement."""
    if isinstance(condition, tensor) and condition._extents:
        device_assert(condition, explain and explain())
    else:
        _unwinding.assert_(condition, explain)
