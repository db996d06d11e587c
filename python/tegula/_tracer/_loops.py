"""`for` and `while`: as loops of the IR, or turn by turn while tracing."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from .. import _errors
from .._errors import CompileError
from .._native import Op, Scalar
from ._calls import iterate
from ._carry import Carrier
from ._constructs import BREAK, CONTINUE, Body, Construct, cells_of
from ._flow import (
    Block,
    Scope,
    active_trace,
    branch,
    join,
    prepare,
    run_region,
    run_statements,
    targets,
)
from ._objects import holds_run_time_values, read
from ._ranges import Range
from ._scalars import (
    INTEGER_RANGES,
    as_value,
    is_dynamic,
    meeting_type,
    truth,
    wrap,
)
from ._state import Edge, Snapshot
from ._trace import Attempt, Dead, Trace, Unwinding, current

# A helper without a decorator is plain Python to the peers, so its short loops stay so.
_HELPER_TURNS = 256
_FALLBACK_TURNS = 4096
_PURE_TURNS = 100_000
_MOST_PASSES = 64

Way = Callable[[], Any]


class _Edges(Block):
    """The end or the next turn of a run-time loop, as a place to jump to."""

    def __init__(self, label: str, loop: Op, start: Snapshot, is_conditional: bool = False) -> None:
        super().__init__(is_conditional)
        self.label, self._loop, self._start = label, loop, start

    def arrive(self, trace: Trace, value: Any = None) -> None:
        trace.check_shared()
        self.edges.append(Edge(self._start))
        (trace.builder.exit if self.label is BREAK else trace.builder.next_turn)(self._loop)


class _Loop:
    """One execution of a loop statement."""

    def __init__(self, trace: Trace, construct: Construct, *bodies: Body | None) -> None:
        self.trace, self.construct, self.bodies = trace, construct, bodies
        self.variables = cells_of(*bodies)

    def sees_only_constants(self) -> bool:
        values = [value for cell in self.variables.values() for value in read(cell)[1]]
        return not holds_run_time_values(values, self.trace.reads.watched)

    def first_of(self, at_run_time: Way, before: Way | None, after: Way | None) -> Any:
        """Builds a loop of the IR, unless taking the turns while tracing works `before` that.

        If it cannot be built, the turns may still be taken `after`.
        """
        trace = self.trace
        prepare(trace, self.construct)
        self.start = trace.snapshot(self.variables.values())
        with Attempt(trace, self.start) as self.attempt:
            if before:
                try:
                    return self._released(before)
                except _NeedsLoop:
                    pass
                except CompileError as error:
                    if error is not trace.refusal:
                        raise
                self.attempt.take_back()
            try:
                return self._released(at_run_time)
            except Exception as error:
                if not after or error is trace.raised or isinstance(error, RecursionError):
                    raise
                failure = error
            self.attempt.take_back()
            trace.earlier_plans.clear()
        try:
            return after()
        except _NeedsLoop:
            trace.broken = failure
        raise failure

    def _released(self, way: Way) -> Any:
        """Runs `way` with the state at the start of the loop being followed."""
        snapshots = self.trace.snapshots
        if self.start not in snapshots:
            snapshots.append(self.start)
        depth = len(snapshots) - 1
        try:
            return way()
        finally:
            del snapshots[depth:]

    def build(
        self,
        open_loop: Callable[[], Op],
        turn: Callable[[Op, _Edges], bool],
        is_conditional: bool,
    ) -> tuple[Op, Carrier, _Edges, _Edges]:
        """Traces the body until everything that it changes is carried. Its region stays open."""
        trace = self.trace
        carrier = Carrier(trace, self.construct, self.start, self.variables)
        inner_plans, others = len(trace.plans), trace.earlier_plans
        for _ in range(_MOST_PASSES):
            carrier.prepare()
            loop = open_loop()
            trace.builder.enter(loop, 0)
            carrier.begin_turn(loop)
            ends = _Edges(BREAK, loop, self.start, is_conditional)
            turns = _Edges(CONTINUE, loop, self.start)
            trace.blocks += ends, turns
            if turn(loop, ends):
                turns.arrive(trace)
            del trace.blocks[-2:]
            if carrier.end_turns(turns.edges):
                trace.builder.leave()
                trace.earlier_plans = others
                return loop, carrier, ends, turns
            self.attempt.take_back()
            trace.earlier_plans = trace.plans[inner_plans:]
            del trace.plans[inner_plans:]
        raise _errors.here(CompileError, "the types of this loop's variables do not settle")

    def finish(self, loop: Op, ends: _Edges) -> None:
        join(self.trace, loop, self.start, ends.edges, self.variables, self.construct.dead, "loop")

    def over_range(self, bounds: Range, body: Body, otherwise: Body | None) -> None:
        trace, builder = self.trace, self.trace.builder
        limits = bounds.start, bounds.stop, bounds.step
        # The index has at least 32 bits, and holds a negative step.
        scalar = meeting_type(wrap(builder.constant(0, Scalar.I32)), *limits)
        if scalar in (Scalar.U32, Scalar.U64) and any(map(_may_be_negative, limits)):
            scalar = Scalar.I64

        def open_loop() -> Op:
            # Anything built earlier would be lost when a pass over the body is taken back.
            start, stop, step = (as_value(builder, x, scalar) for x in limits)
            if step.constant is None:
                builder.require(bounds.step != 0, "the step of a range must not be zero")
            loop = builder.open_for(start, stop, step, bounds.unroll)
            if bounds.stages:
                builder.set_stages(loop, bounds.stages)
            return loop

        has_turns = bool(bounds.known())
        loop, carrier, ends, turns = self.build(
            open_loop,
            lambda loop, _: run_statements(trace, body, wrap(loop.index)),
            is_conditional=not has_turns,
        )
        builder.enter(loop, 1)
        if turns.edges or not has_turns:
            carrier.exhaust(turns.edges, has_turns)
            trace.blocks.append(Block(is_conditional=bool(ends.edges)))
            if run_statements(trace, otherwise):
                ends.arrive(trace)
            trace.blocks.pop()
        else:
            builder.return_from_function()  # never reached: every turn leaves the loop
        builder.leave()
        self.finish(loop, ends)

    def while_true(self, test: Body, body: Body, otherwise: Body | None) -> None:
        trace = self.trace

        def turn(loop: Op, ends: _Edges) -> bool:
            def leave() -> Any:
                # A jump in the `else` clause belongs to the loop around this one.
                inner, trace.blocks[depth : depth + 2] = trace.blocks[depth : depth + 2], []
                if run_statements(trace, otherwise):
                    ends.arrive(trace)
                trace.blocks[depth:depth] = inner
                raise Dead

            depth = len(trace.blocks) - 2
            arrives, condition = run_region(trace, lambda: truth(test()))
            if arrives and condition is False:
                return run_region(trace, leave)[0]
            if arrives and condition is not True:
                branch(trace, Construct(), condition, (None, leave), self.variables)
            return arrives and run_statements(trace, body)

        loop, _, ends, _ = self.build(trace.builder.open_loop, turn, is_conditional=False)
        self.finish(loop, ends)

    def while_known(self, test: Body, body: Body, otherwise: Body | None, most: int) -> Any:
        """Takes the turns while tracing, as long as no more than `most` of them build anything."""
        builder = self.trace.builder

        def jumps_made() -> int:
            return sum(len(block.edges) for block in self.trace.blocks)

        def turns() -> Iterator[tuple[()]]:
            size, building, jumps = builder.operation_count, 0, jumps_made()
            for _ in range(_PURE_TURNS):
                condition = truth(test())
                if condition is False:
                    return
                building += builder.operation_count != size
                size = builder.operation_count
                if condition is not True or building > most:
                    break
                if most < _FALLBACK_TURNS and jumps_made() > jumps:
                    break
                yield ()
            raise _NeedsLoop

        return self.unrolled(turns(), body, otherwise)

    def unrolled(self, turns: Iterable[Any], body: Body, otherwise: Body | None) -> Any:
        """Takes the turns while tracing. Each item of `turns` holds the arguments for `body`."""
        trace, construct = self.trace, self.construct
        outer = targets(trace, construct)
        self.whole = Scope(BREAK, self.bodies, outer)
        around_turn = [self.whole] if construct.is_broken else outer
        ran_out = False

        def run() -> Any:
            nonlocal ran_out
            for arguments in turns:
                turn = Scope(CONTINUE, self.bodies, around_turn)
                signal = turn.run(trace, partial(body, *arguments), construct.dead_at_turn)
                if signal is not None:
                    return signal
            ran_out = True
            if otherwise is None or not self.whole.is_open:
                return None
            self.whole.label = None  # a `break` in the `else` clause goes further out
            ran_out = False
            return otherwise()

        signal = self.whole.run(trace, run, construct.dead)
        return otherwise() if ran_out and otherwise else signal


class _NeedsLoop(Unwinding):
    """A loop cannot be run to its end while tracing."""


def _may_be_negative(x: Any) -> bool:
    return INTEGER_RANGES[x._scalar][0] < 0 if is_dynamic(x) else int(x) < 0


def _while_idle(trace: Trace, turns: range) -> Iterator[int]:
    """The turns of a range, as long as they build nothing."""
    size = trace.builder.operation_count
    for index in turns:
        yield index
        if trace.builder.operation_count != size:
            raise _NeedsLoop


def _plain(turns: Iterable[Any], body: Body, otherwise: Body | None) -> Any:
    for item in turns:
        signal = body(item)
        if signal is not None and signal is not CONTINUE:
            return None if signal is BREAK else signal
    return otherwise and otherwise()


def for_(construct: Construct, iterable: Any, body: Body, otherwise: Body | None) -> Any:
    trace = current.trace
    if trace is None:
        return _plain(iterable, body, otherwise)

    def unrolled(items: Iterable[Any]) -> Any:
        if not construct.has_jumps:
            return _plain(items, body, otherwise)
        return _Loop(trace, construct, body, otherwise).unrolled(zip(items), body, otherwise)

    def indices(turns: Iterable[int]) -> Any:
        local = trace.dialect.hooks.get("local")
        return unrolled(map(local, turns) if local else turns)

    is_pythons = type(iterable) is range
    if is_pythons:
        if construct.in_helper and not iterable[_HELPER_TURNS:]:
            return unrolled(iterable)
        iterable = Range(iterable.start, iterable.stop, iterable.step)
    elif type(iterable) is not Range:
        return unrolled(iterate(iterable))
    known = iterable.known()
    if known is not None and not known:
        return otherwise and otherwise()
    loop = _Loop(trace, construct, body, otherwise)
    before = after = None
    if known is not None:
        # Arithmetic on constants alone keeps Python's unbounded integers, and gives constants.
        if is_pythons and not known[_PURE_TURNS:] and loop.sees_only_constants():
            before = partial(indices, _while_idle(trace, known))
        # A body that needs its index while tracing still means what it does in Python.
        if not known[_FALLBACK_TURNS:]:
            after = partial(indices, known)
    return loop.first_of(partial(loop.over_range, iterable, body, otherwise), before, after)


def while_(construct: Construct, test: Body, body: Body, otherwise: Body | None) -> Any:
    if current.trace is None:
        return _plain(iter(lambda: bool(test()), False), lambda _: body(), otherwise)
    loop = _Loop(active_trace(), construct, test, body, otherwise)
    if construct.is_constant:
        return loop.unrolled((() for _ in iter(test, False)), body, otherwise)
    known = partial(loop.while_known, test, body, otherwise)
    return loop.first_of(
        partial(loop.while_true, test, body, otherwise),
        before=partial(known, _HELPER_TURNS if construct.in_helper else 0),
        after=partial(known, _FALLBACK_TURNS),
    )
