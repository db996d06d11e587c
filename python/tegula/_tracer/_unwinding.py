"""`with`, `try`, `raise` and `assert` around and under run-time control flow."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _errors, _native
from .._errors import CompileError
from ._calls import call_special
from ._constructs import Body, Construct, cells_of
from ._flow import Block, active_trace, branch, explain_unbound, name_of
from ._merge import Mismatch, cannot_change
from ._objects import write
from ._scalars import TypedScalar, truth
from ._state import Edge, Snapshot
from ._text import Message, message_of
from ._trace import Dead, Trace, current


class when:
    """`with when(condition):` runs its body only where the condition holds at run time.

    In code that is not rewritten the body is always traced, and nothing is carried out of it.
    """

    def __init__(self, condition: Any) -> None:
        self.condition = condition

    def __enter__(self) -> None:
        builder = _native.builder()
        self._construct = builder.open_if(truth(self.condition))
        builder.enter(self._construct, 0)
        if current.trace:
            current.trace.blocks.append(_Cleanup(is_conditional=True))

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        builder, trace = _native.builder(), current.trace
        if isinstance(error, Exception):
            if trace:
                trace.broken = trace.broken or error
            return False
        if trace:
            trace.blocks.pop()
        builder.leave()
        builder.enter(self._construct, 1)
        builder.leave()
        return kind is Dead


class _Cleanup(Block):
    """A `with` or a `try`, whose last step a run-time jump would skip."""

    crossed = False

    def cross(self) -> None:
        self.crossed = True


def _cannot_leave(statement: str) -> CompileError:
    message = f"a run-time `break`, `continue` or `return` cannot leave this `{statement}`"
    return _errors.here(CompileError, f"{message}\nhint: set a flag, and jump after it")


def _without_effects(trace: Trace, construct: Construct, body: Body, value: Any) -> None:
    """Runs a body under a condition that is out of the tracer's hands, so nothing can be merged."""
    if construct.breaks or construct.continues or construct.returns:
        raise _cannot_leave("with")
    variables = cells_of(body)
    start = Snapshot(variables.values(), trace.reads.lasting)
    body(value)
    names = {id(cell): name for name, cell in variables.items()}
    for key, (x, _) in Edge(start).changed.items():
        if key not in names:
            raise cannot_change(x, name_of(x, variables), Mismatch("changes"), "`with`")
        explain_unbound(trace, names[key], Mismatch("is set on only some paths"), "`with`")
        write(x, ((), ()))


def with_(construct: Construct, manager: Any, body: Body) -> Any:
    trace = current.trace
    if trace and isinstance(manager, when):
        condition = truth(manager.condition)
        if type(condition) is bool:
            return body(None) if condition else None
        return branch(trace, construct, condition, (lambda: body(None), None), cells_of(body))
    blocks = trace.blocks if trace else []
    outside = len(blocks)
    value = call_special(manager, "__enter__")
    if trace and len(blocks) > outside:  # the manager has entered a `when`
        body = functools.partial(_without_effects, trace, construct, body)
    block = _Cleanup()
    suppresses = isinstance(manager, contextlib.suppress)
    if suppresses:
        block.handles = tuple(_classes(getattr(manager, "_exceptions", ())))
    depth = len(blocks)
    blocks.append(block)
    try:
        signal = body(value)
    except Dead:
        del blocks[depth:]
        if len(blocks) > outside or block.crossed:
            raise _cannot_leave("with") from None
        raise
    except BaseException as error:
        del blocks[depth:]
        if not call_special(manager, "__exit__", type(error), error, error.__traceback__):
            raise
        if suppresses and any(kind in (Exception, BaseException) for kind in block.handles or ()):
            handling()
        return None
    del blocks[depth:]
    if not (trace and block.crossed):
        call_special(manager, "__exit__", None, None, None)
        return signal
    start, size = Snapshot([manager], trace.reads.lasting), trace.builder.operation_count
    call_special(manager, "__exit__", None, None, None)
    if trace.builder.operation_count != size or Edge(start).changed:
        raise _cannot_leave("with")
    return signal


def _classes(named: Any) -> Iterator[type]:
    if isinstance(named, tuple):
        for each in named:
            yield from _classes(each)
    elif isinstance(named, type):
        yield named


def handling() -> None:
    """Starts a handler of every error, which may be how the program asks what is static."""
    if reason := getattr(sys.exception(), "_unknowable", None):
        _errors.warn_here(
            f"this handler runs for every value, because {reason}\n"
            "hint: if that is meant, catch `tegula.CompileError`"
        )


class try_(_Cleanup):
    """Surrounds the part of a `try` statement that its handlers, or its `finally`, cover."""

    def __init__(self, *clauses: Callable[[], Any] | None) -> None:
        """Each clause gives the classes that a handler names; None is a bare `except`."""
        super().__init__()
        self.catches = bool(clauses)
        handles: list[type] = []
        for clause in clauses:
            with contextlib.suppress(Exception):  # Python itself evaluates it only if need be
                handles += _classes(clause() if clause else BaseException)
        self.handles = tuple(handles)

    def cross(self) -> None:
        if not self.catches:
            raise _cannot_leave("try")

    def __enter__(self) -> None:
        self._blocks = current.trace.blocks if current.trace else []
        self._depth = len(self._blocks)
        self._blocks.append(self)

    def __exit__(self, *exception: Any) -> None:
        del self._blocks[self._depth :]


class KernelStart(Block):
    """What lies outside a kernel does not make the code in it conditional."""

    handles = None


def _is_conditional(trace: Trace, kind: type) -> bool:
    """Whether an exception raised now would be raised, uncaught, on only some runs."""
    if issubclass(kind, (AttributeError, StopIteration)):  # Python's own protocols catch these
        return False
    conditional = False
    for block in reversed(trace.blocks):
        if isinstance(block, KernelStart):
            break
        if isinstance(block, try_) and block.catches:
            if not conditional:
                return False
            message = "an exception that depends on a run-time condition cannot be caught"
            raise _errors.here(CompileError, message)
        conditional = conditional or block.is_conditional or bool(block.edges)
    return conditional


def _check(trace: Trace, condition: Any, headline: str, details: Sequence[Any]) -> None:
    message = Message(headline)
    for index, detail in enumerate(details):
        message.add(", " if index else ": ")
        message.extend(message_of(detail))
    trace.builder.check(condition, message.format, message.values)


def raised(error: Any) -> Any:
    """Gives the operand of a `raise` back, unless it is to be raised at run time."""
    trace = current.trace
    if isinstance(error, type) and issubclass(error, BaseException):
        error = error()
    if trace is None or not isinstance(error, BaseException):
        return error
    if _is_conditional(trace, type(error)):
        _check(trace, False, type(error).__name__, error.args)
        trace.builder.return_from_function()
        raise Dead
    trace.raised = error
    return error


def assert_(condition: Any, explain: Body | None) -> None:
    holds = truth(condition) if isinstance(condition, TypedScalar) else bool(condition)
    if holds is True:
        return
    if holds is False:
        raise raised(AssertionError(explain()) if explain else AssertionError())
    trace = active_trace()
    _is_conditional(trace, AssertionError)
    if explain is None:
        _check(trace, holds, "assertion failed", ())
        return

    def fail() -> None:
        _check(trace, False, "assertion failed", (explain(),))

    # The message is computed only where the assertion fails.
    branch(trace, Construct(), holds, (None, fail), {})
