"""Run-time branches and jumps, and the merging of the paths that leave a construct."""

import sys
from collections.abc import Sequence
from typing import Any

from .. import _errors, _native
from .._errors import CompileError
from .._native import Op, Value
from ._constructs import BREAK, CONTINUE, Body, Construct, cells_of
from ._merge import ExitMerger, Merger, Mismatch, cannot_change
from ._objects import CELL, KINDS, GlobalCell, read
from ._scalars import truth
from ._state import Edge, Snapshot
from ._trace import Dead, Trace, current


class Block:
    """Something that the running code is inside of: an entry of `Trace.blocks`."""

    label: str | None = None  # of the jumps that come here
    # The exceptions that it catches; None if it hides the handlers around it.
    handles: tuple[type, ...] | None = ()

    def __init__(self, is_conditional: bool = False) -> None:
        self.is_conditional = is_conditional
        self.edges: list[Edge] = []  # one for each run-time jump that comes here

    def cross(self) -> None:
        """A run-time jump leaves this block."""

    def open(self, trace: Trace) -> None:
        """Gets ready for run-time jumps."""

    def arrive(self, trace: Trace, value: Any = None) -> None:
        """Ends the current region with a jump that comes here."""
        raise NotImplementedError


def innermost(trace: Trace, label: str) -> Block:
    return next(block for block in reversed(trace.blocks) if block.label == label)


def targets(trace: Trace, construct: Construct) -> list[Block]:
    """Where the jumps that leave `construct` go, outermost first."""
    jumps = (
        (construct.returns, "return"),
        (construct.breaks, BREAK),
        (construct.continues, CONTINUE),
    )
    return [innermost(trace, label) for happens, label in jumps if happens]


def prepare(trace: Trace, construct: Construct) -> None:
    for target in targets(trace, construct):
        target.open(trace)


def jump(trace: Trace, signal: Any) -> None:
    """Ends the current region with the jump that a body reported."""
    label, value = ("return", signal[0]) if type(signal) is tuple else (signal, None)
    for block in reversed(trace.blocks):
        if block.label == label:
            block.arrive(trace, value)
            return
        block.cross()


def run_region(trace: Trace, body: Body | None, *arguments: Any) -> tuple[bool, Any]:
    """Runs the code of a region. Gives whether control reaches its end, and what `body` gave."""
    try:
        return True, body(*arguments) if body else None
    except Dead:
        return False, None
    except Exception as error:
        trace.broken = trace.broken or error
        raise


def run_statements(trace: Trace, body: Body | None, *arguments: Any) -> bool:
    """The same for a body of statements, whose jump is made."""
    arrives, signal = run_region(trace, body, *arguments)
    if signal is not None:
        jump(trace, signal)
    return arrives and signal is None


def join(
    trace: Trace,
    construct: Op,
    start: Snapshot,
    edges: Sequence[Edge],
    variables: dict[str, Any],
    dead: frozenset[str],
    where: str,
) -> Any:
    """Sets the state after a construct from that at each exit, and gives their merged value."""
    trace.release(start)
    if not edges:
        raise Dead
    trace.check_shared()
    merger = ExitMerger(start, edges, trace.builder, construct)
    names = {id(cell): name for name, cell in variables.items()}
    start.restore()
    for key, (x, _) in {k: r for edge in edges for k, r in edge.changed.items()}.items():
        name = names.get(key)
        if name in dead:
            merger.writes.append((x, ((), ())))
            continue
        try:
            all_contents = [edge.contents(x) for edge in edges]
            merged = merger.contents(x, all_contents, (key,), start.records[key][1])
            if KINDS[type(x)] == CELL and not merged[1] and any(c[1] for c in all_contents):
                raise Mismatch("is set on only some paths")
        except Mismatch as mismatch:
            if name is None or isinstance(x, GlobalCell):
                raise cannot_change(x, name_of(x, variables), mismatch, where) from None
            explain_unbound(trace, name, mismatch, where)
            merged = (), ()
        merger.writes.append((x, merged))
    try:
        value = merger.merge([edge.value for edge in edges], ())
    except Mismatch as mismatch:
        raise _errors.here(CompileError, f"the value of this {where} {mismatch}") from None
    merger.commit()
    note_copies(trace, merger)
    return value


def name_of(x: Any, variables: dict[str, Any]) -> str | None:
    return next((n for n, cell in variables.items() if any(v is x for v in read(cell)[1])), None)


def explain_unbound(trace: Trace, name: str, mismatch: Mismatch, where: str) -> None:
    site = _native.user_site()
    trace.unbound[name] = f"it {mismatch} through the run-time {where} on line {site and site[1]}"


def note_copies(trace: Trace, merger: Merger) -> None:
    """Forbids changes to those of a committed merger's objects that may be one at run time."""
    for path, older in merger.aliased(trace.alive, trace.frozen()).items():
        trace.freeze(merger.objects[path][0], *older)


class Scope(Block):
    """The end of a function, of a trace-time loop or of one turn of that, as a place to jump to.

    It becomes a construct of the IR only when a run-time branch that may jump to it begins.
    """

    def __init__(self, label: str, bodies: Sequence[Body | None], outer: Sequence[Block]) -> None:
        super().__init__()
        self.label = label
        self._bodies, self._outer = bodies, outer
        self._construct: Op | None = None

    @property
    def is_open(self) -> bool:
        return self._construct is not None

    def variables(self) -> dict[str, Any]:
        return cells_of(*self._bodies)

    def roots(self) -> list[Any]:
        return list(self.variables().values())

    def open(self, trace: Trace) -> None:
        if self._construct is None:
            for block in self._outer:
                block.open(trace)
            self._start = trace.snapshot(self.roots())
            self._construct = trace.builder.open_scope()
            trace.builder.enter(self._construct, 0)

    def arrive(self, trace: Trace, value: Any = None) -> None:
        assert self._construct is not None
        trace.check_shared()
        self.edges.append(Edge(self._start, value))
        trace.builder.exit(self._construct)

    def run(self, trace: Trace, body: Body, dead: frozenset[str] = frozenset()) -> Any:
        """Runs `body` inside. Gives the jump that is still to be made, if any."""
        depth = len(trace.blocks)
        trace.blocks.append(self)
        try:
            signal = body()
            if self._construct is None:
                return None if signal is self.label else signal
            if signal is None:
                self.arrive(trace)
            else:
                jump(trace, signal)
        except Dead:
            if self._construct is None:
                raise
        except Exception as error:
            if self._construct is not None:
                trace.broken = trace.broken or error
            raise
        finally:
            del trace.blocks[depth:]
        trace.builder.leave()
        where = "function" if self.label == "return" else "loop"
        value = join(trace, self._construct, self._start, self.edges, self.variables(), dead, where)
        return (value,) if self.label == "return" else None


class _Function(Scope):
    def __init__(self, body: Body, arguments: tuple[Any, ...], local: frozenset[str]) -> None:
        super().__init__("return", [body], [])
        self._arguments, self._local = arguments, local

    def variables(self) -> dict[str, Any]:
        return {name: c for name, c in super().variables().items() if name not in self._local}

    def roots(self) -> list[Any]:
        return [*super().roots(), *self._arguments]


class _Kernel(Block):
    label = "return"

    def arrive(self, trace: Trace, value: Any = None) -> None:
        check_kernel_result(value)
        self.edges.append(Edge(Snapshot((), {})))
        trace.builder.return_from_function()


def check_kernel_result(value: Any) -> None:
    if value is not None:
        raise _errors.here(CompileError, "a kernel cannot return a value: write it to a tensor")


def function(construct: Construct, body: Body, *arguments: Any) -> Any:
    """Runs the body of a function that returns from inside another construct."""
    trace = current.trace
    if trace is None:
        signal = body()
    elif trace.starting_kernel is sys._getframe(1).f_code:
        trace.starting_kernel = None
        trace.blocks.append(_Kernel())
        signal = body()
    else:
        signal = _Function(body, arguments, construct.dead).run(trace, body)
    return signal and signal[0]


def branch(
    trace: Trace,
    construct: Construct,
    condition: Value,
    arms: tuple[Body | None, Body | None],
    variables: dict[str, Any],
    is_expression: bool = False,
) -> Any:
    """Builds an If. Its arms are bodies of statements, or expressions whose value it gives."""
    if construct.breaks or construct.continues or construct.returns:
        prepare(trace, construct)
    builder = trace.builder
    start = trace.snapshot(variables.values())
    op = builder.open_if(condition)
    edges = []
    trace.blocks.append(Block(is_conditional=True))
    for index, arm in enumerate(arms):
        builder.enter(op, index)
        if index:
            start.restore()
        if is_expression:
            arrives, value = run_region(trace, arm)
        else:
            arrives, value = run_statements(trace, arm), None
        if arrives:
            edges.append(Edge(start, value))
        builder.leave()
    trace.blocks.pop()
    where = "conditional expression" if is_expression else "branch"
    return join(trace, op, start, edges, variables, construct.dead, where)


def active_trace() -> Trace:
    if current.trace is None:
        raise _errors.here(CompileError, "a run-time value is used after its compilation has ended")
    return current.trace


def if_(construct: Construct, condition: Any, then: Body, otherwise: Body | None) -> Any:
    condition = truth(condition)
    if condition is True:
        return then()
    if condition is False:
        return otherwise and otherwise()
    variables = cells_of(then, otherwise)
    return branch(active_trace(), construct, condition, (then, otherwise), variables)
