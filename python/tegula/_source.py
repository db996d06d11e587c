"""Finds the user's line, and quotes it."""

import functools
import linecache
import os
import unicodedata

# File, line, first column and end column. Columns count UTF-8 bytes; an end of 0 is the line's end.
Site = tuple[str, int, int, int]

_PACKAGE = os.path.dirname(__file__) + os.sep
_WRITTEN_AS_USERS_DO = (_PACKAGE + "ops" + os.sep, _PACKAGE + "_demo")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


@functools.lru_cache(maxsize=4096)
def is_user_file(path: str) -> bool:
    """Whether errors and line tables should point into this file."""
    if path.startswith(_PACKAGE):
        return path.startswith(_WRITTEN_AS_USERS_DO)
    if path.startswith(_STANDARD_LIBRARY):
        return "-packages" + os.sep in path
    return not path.startswith(("<frozen", "<tegula"))


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(bool(unicodedata.combining(c)) for c in text)


def quote(site: Site) -> str:
    """The line with its file name and number, and carets under the span."""
    path, number, start, end = site
    label = f"  {os.path.basename(path)}:{number}"
    line = linecache.getline(path, number).rstrip().replace("\t", " ").encode()
    indent = len(line) - len(line.lstrip())
    if indent == len(line):
        return label
    start = max(start, indent)
    before = line[indent:start].decode(errors="replace")
    span = line[start : end if end > start else len(line)].decode(errors="replace")
    head = f"{label}   "
    carets = " " * _width(head + before) + "^" * max(_width(span), 1)
    return f"{head}{line[indent:].decode()}\n{carets}"
