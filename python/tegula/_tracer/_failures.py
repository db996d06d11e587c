"""Turns what goes wrong while tracing into an error at the user's line, without our frames."""

import itertools
import opcode
import re
from types import TracebackType

from .. import _errors
from .._errors import CompileError
from .._source import Site, is_user_file
from ._functions import is_body, too_deep
from ._objects import is_users
from ._trace import Trace


def users_frames(traceback: TracebackType | None) -> TracebackType | None:
    """A traceback with one entry for each call of a function of the user's, and no others."""
    kept: list[TracebackType] = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if is_user_file(code.co_filename):
            if kept and is_body(code) and kept[-1].tb_frame.f_code.co_name == code.co_name:
                kept.pop()
            kept.append(traceback)
        traceback = traceback.tb_next
    result = None
    for entry in reversed(kept):
        result = TracebackType(result, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return result


def _innermost(traceback: TracebackType) -> TracebackType:
    while traceback.tb_next:
        traceback = traceback.tb_next
    return traceback


def _ends_in_users_raise(traceback: TracebackType | None) -> bool:
    """Whether a `raise` raised it, in code of the user's that may not have been rewritten."""
    if traceback is None:
        return False
    last = _innermost(traceback)
    code = last.tb_frame.f_code
    is_raise = code.co_code[last.tb_lasti] == opcode.opmap["RAISE_VARARGS"]
    return is_raise and is_users(last.tb_frame.f_globals.get("__name__"))


def _site(traceback: TracebackType | None) -> Site | None:
    if traceback is None:
        return None
    traceback = _innermost(traceback)
    code = traceback.tb_frame.f_code
    line, last, start, end = next(
        itertools.islice(code.co_positions(), traceback.tb_lasti // 2, None)
    )
    return code.co_filename, line or traceback.tb_lineno, start or 0, (end or 0) * (line == last)


def _headline(trace: Trace, error: Exception) -> str:
    if isinstance(error, NameError) and (match := re.search(r"variable '(\w+)'", str(error))):
        if reason := trace.unbound.get(match[1]):
            hint = "hint: give it a value beforehand, and values of one structure on every path"
            return f"`{match[1]}` has no value here\n{reason}\n{hint}"
        return f"`{match[1]}` has no value here"
    if isinstance(error, RecursionError):
        return f"RecursionError: {too_deep('the traced code')}"
    return f"{type(error).__name__}: {error}"


def explain(trace: Trace, error: Exception) -> Exception:
    """What the caller of a traced function gets to see of `error`."""
    traceback = users_frames(error.__traceback__)
    is_deliberate = error is trace.raised or _ends_in_users_raise(error.__traceback__)
    if trace.broken is not None and not _follows(error, trace.broken):
        return caught(trace.broken)
    error.__traceback__ = traceback
    if isinstance(error, _errors.Error) or is_deliberate:
        return error
    result = _errors.located(CompileError, _headline(trace, error), _site(traceback))
    result.__cause__ = error
    return result.with_traceback(traceback)


def _follows(error: BaseException | None, first: Exception) -> bool:
    while error is not None and error is not first:
        error = error.__context__
    return error is not None


def caught(error: Exception) -> CompileError:
    """The error for an exception that the user's code caught outside the region that raised it."""
    error.__traceback__ = users_frames(error.__traceback__)
    message = f"this {type(error).__name__} cannot be caught outside its run-time branch or loop"
    result = _errors.located(CompileError, message, _site(error.__traceback__))
    result.__cause__ = error
    return result
