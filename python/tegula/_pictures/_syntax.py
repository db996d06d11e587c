"""Reads and evaluates an expression of the algebra, in the notations that CuTe prints and takes.

expression = term {"o" term}
term       = leaf [":" leaf] {"(" arguments ")" | "[" expression "]" | "." attribute}
leaf       = (integer | "?" | pointer | tensor | tuple | name ["<" arguments ">"]) {"@" integer}
"""

import contextlib
import dataclasses
import difflib
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from .. import cute
from .._errors import Error, LayoutError
from ..cute._tuples import leaves, map_leaves
from ._atoms import mma_named, mma_names
from ._names import ATTRIBUTES, NAMES, NAMESPACES
from ._values import IDENTITY, Pointer, Sketch, Stored, Unknown, behind, has_unknown, text_of

MAX_LENGTH = 10_000
MAX_DEPTH = 32
MAX_LEAVES = 256

_NAME = r"[A-Za-z_]\w*"
_INTEGER = r"_?(-?\d+)(?:[uU]?[lL]{0,2})(?!\w)"
_ADDRESS = r"0x([0-9a-fA-F]{1,16})"
_TYPE = r"[a-z]+(\d{1,3})\w*"
_LAYOUTS = (cute.Layout, cute.ComposedLayout)
_NEEDS_NUMBERS = "`?` is known only at run time, and this needs its value\nhint: write a number"
_CLOSERS = {"(": ")", "[": "]", "<": ">"}


class ExpressionError(Error):
    """An expression cannot be read, or has no value."""


def evaluate(text: str, start: int = 0, end: int | None = None) -> Any:
    """The value of `text[start:end]`. An error quotes the line of `text`."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"an expression has at most {MAX_LENGTH:,} characters")
    return _Reader(text, start, len(text) if end is None else end).whole()


def _ungrouped(value: Any) -> Any:
    """Parentheses make a tuple, as `(_8):(_1)` needs, except where only a layout makes sense."""
    inside = value
    while isinstance(inside, tuple) and len(inside) == 1:
        inside = inside[0]
    return inside if isinstance(inside, (*_LAYOUTS, Stored, Sketch, cute.Swizzle)) else value


def _bare(value: Any) -> Any:
    return value.layout if isinstance(value, Stored) else value


def _like(source: Any, result: Any) -> Any:
    """A layout that is cut from one of known elements has those elements."""
    keeps_width = isinstance(source, Stored) and isinstance(result, _LAYOUTS)
    return dataclasses.replace(source, layout=result) if keeps_width else result


def _is_numbers(tree: Any) -> bool:
    return all(type(leaf) is int for leaf in leaves(tree))


def _layout(shape: Any, stride: Any) -> Any:
    if not has_unknown((shape, stride)):
        return cute.make_layout(shape, stride)
    if not cute.is_congruent(*(map_leaves(lambda _: 1, tree) for tree in (shape, stride))):
        raise LayoutError("the shape and the stride are nested differently")
    return Sketch(shape, stride)


def _chained(parts: list[Any]) -> Any:
    """`a o b o ...`, from the right."""
    *rest, result = parts
    while rest:
        left = rest.pop()
        inner = rest[-1] if rest else None
        if isinstance(left, Pointer):
            if isinstance(inner, cute.Swizzle):
                left = dataclasses.replace(left, swizzle=rest.pop())
            if not isinstance(result, (*_LAYOUTS, Stored, Sketch)):
                raise LayoutError(f"a layout must follow the pointer, not {text_of(result)}")
            result = behind(left, _bare(result))
        elif has_unknown((left, result)):
            raise LayoutError(_NEEDS_NUMBERS)
        elif _is_numbers(left):
            function = rest.pop() if isinstance(inner, (cute.Swizzle, *_LAYOUTS)) else IDENTITY
            result = _like(result, cute.make_composed_layout(function, left, _bare(result)))
        else:
            result = _like(left, cute.composition(_bare(left), _bare(result)))
    return result


class _Reader:
    def __init__(self, text: str, start: int, end: int) -> None:
        self._text = text
        self._at = start
        self._end = end
        self._depth = 0

    def whole(self) -> Any:
        value = self._expression()
        if self._next() < self._end:
            self._expected("the end")
        return _ungrouped(value)

    def _next(self) -> int:
        """Where the next token starts."""
        at = self._at
        while at < self._end and self._text[at].isspace():
            at += 1
        return at

    def _take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern, re.ASCII).match(self._text, self._next(), self._end)
        if found:
            self._at = found.end()
        return found

    def _need(self, pattern: str, what: str) -> re.Match[str]:
        return self._take(pattern) or self._expected(what)

    def _expected(self, what: str) -> NoReturn:
        start = self._next()
        found = self._take(r"\w+|\S")
        self._fail(f"expected {what}, not {ascii(found[0]) if found else 'the end'}", start)

    def _fail(self, message: str, start: int) -> NoReturn:
        """Underlines from `start` to what has been read."""
        text = self._text
        first = max(text.rfind("\n", 0, start) + 1, start - 60)
        line = text[first : start + 100].partition("\n")[0]
        line = "".join(letter if letter.isprintable() else " " for letter in line)
        marks = "^" * max(1, min(self._at, first + len(line)) - start)
        headline, *hints = message.split("\n")
        lines = [headline, line, " " * (start - first) + marks, *hints]
        raise ExpressionError("\n  ".join(lines)) from None

    @contextlib.contextmanager
    def _blamed(self, start: int, misuse: str) -> Iterator[None]:
        """Puts a refusal under the text from `start` on."""
        try:
            yield
        except Error as error:
            headline, *rest = str(error).split("\n")
            hints = [line.strip() for line in rest if line.strip().startswith("hint:")]
            self._fail("\n".join([headline, *hints]), start)
        except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError, RuntimeError):
            self._fail(misuse, start)

    def _expression(self) -> Any:
        start = self._next()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self._fail(f"an expression nests at most {MAX_DEPTH} deep", start)
        parts = [self._term()]
        while self._take(r"o\b|∘"):
            parts.append(self._term())
            if len(parts) > MAX_DEPTH:
                self._fail(f"at most {MAX_DEPTH} functions can be composed", start)
        self._depth -= 1
        if len(parts) == 1:
            return parts[0]
        with self._blamed(start, "these cannot be composed"):
            return _chained([_ungrouped(part) for part in parts])

    def _term(self) -> Any:
        start = self._next()
        value = self._leaf()
        if self._take(":"):
            stride = self._leaf()
            with self._blamed(start, "a shape and a stride are integers, or tuples of them"):
                value = _layout(value, stride)
        while True:
            self._check_size(value, start)
            if self._take(r"\("):
                value = self._call(_ungrouped(value), ")", start)
            elif self._take(r"\["):
                index = self._expression()
                self._need(r"\]", "`]`")
                with self._blamed(start, f"{text_of(value)} has no mode {text_of(index)}"):
                    value = _like(value, _bare(value)[index])
            elif self._take(r"\."):
                value = self._attribute(_bare(_ungrouped(value)))
            elif not self._take(r"\{\s*\}"):
                return value

    def _check_size(self, value: Any, start: int) -> None:
        tree = _bare(value).shape if isinstance(value, (*_LAYOUTS, Stored, Sketch)) else value
        level, count = [tree], 0
        for _ in range(MAX_DEPTH + 1):
            count += sum(not isinstance(mode, tuple) for mode in level)
            level = [part for mode in level if isinstance(mode, tuple) for part in mode]
        if level or count > MAX_LEAVES:
            self._fail(f"a value has at most {MAX_LEAVES} leaves, {MAX_DEPTH} deep", start)

    def _attribute(self, value: Any) -> Any:
        name = self._need(_NAME, "an attribute")
        with self._blamed(name.start(), f"{text_of(value)} has no `{name[0]}`"):
            if name[0] not in ATTRIBUTES:
                raise AttributeError
            is_op = isinstance(value, cute.MmaOp)
            return getattr(cute.make_mma_atom(value) if is_op else value, name[0])

    def _items(self, closer: str) -> tuple[list[Any], dict[str, Any]]:
        items, keywords = [], {}
        while not self._take(re.escape(closer)):
            if keyword := self._take(rf"({_NAME})\s*="):
                keywords[keyword[1]] = self._expression()
            else:
                items.append(self._expression())
            if not self._take(","):
                self._need(re.escape(closer), f"`,` or `{closer}`")
                break
        return items, keywords

    def _call(self, function: Any, closer: str, start: int) -> Any:
        name = self._text[start : self._at - 1].strip()
        items, keywords = self._items(closer)
        if has_unknown((function, items, list(keywords.values()))):
            self._fail(_NEEDS_NUMBERS, start)
        given = [*map(text_of, items), *(f"{k}={text_of(v)}" for k, v in keywords.items())]
        with self._blamed(start, f"`{name}` cannot take {', '.join(given) or 'no arguments'}"):
            result = _bare(function)(
                *map(_bare, items), **{key: _bare(value) for key, value in keywords.items()}
            )
        return _like(items[0] if items and not isinstance(function, Stored) else function, result)

    def _leaf(self) -> Any:
        start = self._next()
        value = self._primary()
        while self._take("@"):
            axis = int(self._need(r"\d{1,2}(?!\d)", "an axis below 100")[0])
            if not isinstance(value, (int, Unknown, cute.ScaledBasis)):
                self._fail("only an integer can stand before `@`", start)
            value = cute.ScaledBasis(value, axis)
            if len(value.mode) > MAX_DEPTH:
                self._fail(f"a coordinate nests at most {MAX_DEPTH} deep", start)
        return value

    def _primary(self) -> Any:
        start = self._next()
        if found := self._take(_INTEGER):
            if len(found[1]) > 20 or not -(2**63) <= int(found[1]) < 2**63:
                self._fail("this integer does not fit in 64 bits", start)
            return int(found[1])
        if self._take(r"\?(\{[\w =,]*\})?"):
            return Unknown()
        if found := self._take(r"[(\[<]"):
            items, keywords = self._items(_CLOSERS[found[0]])
            if keywords:
                self._fail("a tuple has no keywords", start)
            return tuple(items)
        if found := self._take(r"[tT]ensor([<(])"):
            value = self._expression()
            self._need(r">" if found[1] == "<" else r"\)|,\s*data=[\s\S]*", "the tensor's end")
            return value
        if self._take(r'!cute\.\w+<"'):
            value = self._expression()
            self._need('">', '`">`')
            return value
        if found := self._take(rf"ArithTuple(?:{_INTEGER}|(?=\())|counting_iter(?=\()"):
            if found[1]:
                self._at = start + len("ArithTuple")
            origin = self._primary()
            return cute.unwrap(origin) if found[0] == "counting_iter" else origin
        return self._pointer() or self._named()

    def _swizzle(self) -> cute.Swizzle | None:
        found = self._take(r"Sw?<(\d{1,3}), ?(\d{1,3}), ?(-?\d{1,3})>(?=_|\s*[>)])")
        if not found:
            return None
        with self._blamed(found.start(), "there is no such swizzle"):
            return cute.Swizzle(*map(int, found.groups()))

    def _pointer(self) -> Pointer | None:
        start = self._at
        swizzle = self._swizzle()
        if found := self._take(
            rf"_?(?:[a-z]+_)?ptr\[(\d{{1,3}})b\]\((?:unset|\(nil\)|{_ADDRESS})\)"
        ):
            return Pointer(int(found[1]), int(found[2] or "0", 16), swizzle)
        self._at = start
        if self._take(rf"{_ADDRESS}@\w+"):
            return Pointer(None)
        found = self._take(rf"(?:ptr<|raw_ptr\({_ADDRESS}:\s*){_TYPE}")
        if not found:
            return None
        swizzle = None
        while self._take(","):
            if read := self._swizzle():
                swizzle = read
            else:
                self._need(r"align\s*[<(]\d+[>)]|\w+", "a memory, an alignment or a swizzle")
        self._need(r"[>)]", "the pointer's end")
        # A Boolean is printed as one bit, and takes a byte.
        return Pointer(8 if found[2] == "1" else int(found[2]), int(found[1] or "0", 16), swizzle)

    def _named(self) -> Any:
        start = self._next()
        path = [self._need(_NAME, "a number, a tuple or a name")[0]]
        while path[-1] in NAMESPACES and self._take(r"\.|::"):
            path.append(self._need(_NAME, "a name")[0])
        value = self._look_up(path, start)
        return self._call(value, ">", start) if self._take("<") else value

    def _look_up(self, path: list[str], start: int) -> Any:
        for name in (".".join(path[-2:]), path[-1], f"warp.{path[-1]}", f"warpgroup.{path[-1]}"):
            if name in NAMES:
                return NAMES[name]
        with self._blamed(start, "there is no such instruction"):
            if instruction := mma_named(path[-1]):
                return instruction
        close = difflib.get_close_matches(path[-1][:100], [*NAMES, *mma_names()], 1)
        hint = f"did you mean `{close[0]}`?" if close else "`tegula layout --list` shows the names"
        self._fail(f"`{path[-1][:100]}` is not a known name\nhint: {hint}", start)
