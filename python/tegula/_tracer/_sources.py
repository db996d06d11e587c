"""Finds the syntax tree that a code object was compiled from, or else an equivalent one."""

import ast
import linecache
import os
import time
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

Definition = ast.FunctionDef | ast.Lambda
_T = TypeVar("_T")

_STARTED = time.time()
_SHARED_NAMES = ("<string>", "<stdin>")  # whose lines, if Python has any, may be of other code
_MOST_FILES = 16


@dataclass
class _File:
    lines: list[str]
    tree: ast.Module
    # The spans of lines whose nodes have been handed out, to be changed.
    taken: list[tuple[int, int]] = field(default_factory=list)


_files: dict[str, _File] = {}
_compiled: dict[str, tuple[list[str], set[types.CodeType]]] = {}


def _keep(cache: dict[str, _T], path: str, value: _T) -> _T:
    if len(cache) >= _MOST_FILES:
        del cache[next(iter(cache))]
    cache[path] = value
    return value


def _first_line(node: Any) -> int:
    return min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))


def _candidates(node: ast.AST, line: int, owner: str) -> Iterator[tuple[Definition, str]]:
    """The definitions that start on `line`, each with the name of the class around it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not _first_line(child) <= line <= (
            child.end_lineno or 0
        ):
            continue
        if isinstance(child, Definition) and _first_line(child) == line:
            yield child, owner
        yield from _candidates(
            child, line, child.name if isinstance(child, ast.ClassDef) else owner
        )


def _matches(node: Definition, code: types.CodeType) -> bool:
    count = len(node.args.posonlyargs) + len(node.args.args)
    if getattr(node, "name", "<lambda>") != code.co_name or count != code.co_argcount:
        return False
    if isinstance(node, ast.FunctionDef):
        return True
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return all(start <= first and last <= end for first, last in _spans(code))


def _spans(code: types.CodeType) -> list[tuple[Any, Any]]:
    """Where the source of each instruction starts and ends, as a line and a column."""
    spans = (((p[0], p[2]), (p[1], p[3])) for p in code.co_positions() if None not in p)
    return [(first, last) for first, last in spans if first != last]


def _start_of_body(node: Definition) -> tuple[int, int]:
    body = node.body if isinstance(node, ast.Lambda) else node.body[0]
    return body.lineno, body.col_offset


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def _is_outdated(code: types.CodeType, lines: list[str]) -> bool:
    """Whether the file was edited after `code` was compiled from it."""
    try:
        if code.co_filename not in _SHARED_NAMES and os.stat(code.co_filename).st_mtime < _STARTED:
            return False
    except OSError:
        return False
    if any(name.startswith("@py") for inner in codes_in(code) for name in inner.co_names):
        return False  # pytest has rewritten its assertions, so it cannot be compared
    if (known := _compiled.get(code.co_filename)) is None or known[0] is not lines:
        whole = compile("".join(lines), code.co_filename, "exec", dont_inherit=True)
        known = _keep(_compiled, code.co_filename, (lines, set(codes_in(whole))))
    return code not in known[1]


def _owner(code: types.CodeType) -> str:
    parts = code.co_qualname.split(".")
    pairs = zip(parts, parts[1:], strict=False)
    return next((a for a, b in reversed(list(pairs)) if "<locals>" not in (a, b)), "")


def _parsed_alone(code: types.CodeType, lines: list[str], last: int) -> ast.FunctionDef | None:
    """The definition, where its lines can be told by their indentation. A file may be long."""
    head = lines[code.co_firstlineno - 1] if last <= len(lines) else ""
    indent = head[: len(head) - len(head.lstrip())]
    starts = range(code.co_firstlineno - 1, min(last, len(lines)))
    start = next((i for i in starts if lines[i].startswith(f"{indent}def {code.co_name}(")), None)
    if start is None or start < bool(indent):
        return None
    inside = indent + " ", indent + "\t"
    while last < len(lines) and (lines[last].startswith(inside) or lines[last].lstrip()[:1] in "#"):
        last += 1
    # Blank lines are the quicker way to the right numbers, unless there would be very many.
    skipped = start - bool(indent)
    blank = skipped if skipped < 100 * (last - start) else 0
    before = "\n" * blank + "if 1:\n" * bool(indent)
    try:
        node: Any = ast.parse(before + "".join(lines[start:last])).body[0]
    except SyntaxError:
        return None
    node = node.body[0] if indent else node
    if blank != skipped:
        ast.increment_lineno(node, skipped)
    return node if _matches(node, code) else None


def find(code: types.CodeType) -> tuple[Definition, str] | None:
    """The definition of `code`, for the caller to change, and the name of the class around it."""
    if found := _find_in_source(code):
        return found
    from ._recovery import recover

    node = recover(code)
    return None if node is None else (node, _owner(code))


def _find_in_source(code: types.CodeType) -> tuple[Definition, str] | None:
    path, line = code.co_filename, code.co_firstlineno
    linecache.checkcache(path)
    lines = linecache.getlines(path)
    if not lines:
        return None
    last = max((end or 0 for inner in codes_in(code) for *_, end in inner.co_lines()), default=line)
    file = _files.get(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them already
            if _is_outdated(code, lines):
                return None
            if alone := _parsed_alone(code, lines, last):
                return alone, _owner(code)
            if (
                not file
                or file.lines is not lines
                or any(a <= last and line <= b for a, b in file.taken)
            ):
                file = _keep(_files, path, _File(lines, ast.parse("".join(lines), path)))
    except (SyntaxError, ValueError):
        return None
    found = [pair for pair in _candidates(file.tree, line, "") if _matches(pair[0], code)]
    spans = _spans(code)
    if not found or (len(found) > 1 and not spans):
        return None
    # Of lambdas inside each other, the code belongs to the innermost one whose body holds it.
    holders = [
        pair for pair in found if any(_start_of_body(pair[0]) <= first for first, _ in spans)
    ]
    node, owner = (holders or found)[-1]
    file.taken.append((line, node.end_lineno or last))
    return node, owner
