"""One run of a Python function that builds IR, and everything that the tracer keeps meanwhile."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

from .. import _errors
from .._errors import CompileError
from .._locks import ProcessLock
from .._native import Builder, user_site
from .._source import Site, is_user_file
from ._dialect import Dialect, current
from ._guards import Guards
from ._identity import Choices
from ._objects import Contents, read, unchanged
from ._reads import Reads
from ._state import Snapshot

# Each thread has its own trace, but a trace changes objects that outlive it, such as `self`, and
# puts them back. So traces take turns, which loses nothing: they need the GIL throughout.
_turn = ProcessLock()

_WITHOUT_SOURCE = (
    "  hint: Python has kept no source of `{}`, and its bytecode cannot be followed (as that of "
    "`try`, `with`, `match`, `class` and a loop's `else` cannot): put it in a file"
)


def current_trace() -> "Trace | None":
    return current.trace


class Unwinding(BaseException):
    """The tracer leaves the code that is running, for a reason of its own."""


class Dead(Unwinding):
    """Control cannot get here at run time. Unwinds to the end of the region being built."""


class Trace:
    """`with Trace(builder):` makes traced functions build with `builder`, on this thread."""

    dialect: Dialect  # whoever starts to trace a function says which
    warps: int  # of the block-level kernel that is being traced

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.reads = Reads(self._include)
        # What the running code is inside of, outermost first: see _flow.py.
        self.blocks: list[Any] = []
        self.snapshots: list[Snapshot] = []
        self.base: FrameType | None = None  # the caller of the host function, or of the kernel
        self.starting_kernel: Any = None  # its code, until it has begun
        # Why each variable that the tracer unbound is gone, by name.
        self.unbound: dict[str, str] = {}
        self.raised: BaseException | None = None  # by the user's latest `raise` or `assert`
        # An exception that left a region half built, so that catching it cannot help.
        self.broken: Exception | None = None
        # Objects that must keep their contents, since one stands for another at run time.
        self.shared: list[tuple[Any, Contents, Site | None]] = []
        # Each run-time loop with what it carries; and those that the latest rewinding undid.
        self.plans: list[tuple[Any, Any]] = []
        self.earlier_plans: list[tuple[Any, Any]] = []
        # An error that arose only because the code might have had to be traced again.
        self.refusal: Exception | None = None
        self.functions: dict[tuple[int, bool], tuple[Any, Any]] = {}  # with their rewritten forms
        # What `print` was given during attempts that may be taken back.
        self.output: list[Callable[[], Any]] = []
        self.attempts = 0
        self.choices = Choices()
        # Each call of a kernel, with its site; and the shared bytes of those that were launched.
        self.kernel_calls: list[tuple[Any, Site | None]] = []
        self.launched: dict[Any, int] = {}
        self.without_source: str | None = None  # the first function that could not be rewritten

    def __enter__(self) -> Self:
        _turn.acquire()
        self.builder.__enter__()
        self._outer, current.trace = current.trace, self
        return self

    def __exit__(self, *exception: Any) -> None:
        try:
            if self.without_source and isinstance(exception[1], CompileError):
                exception[1].add_note(_WITHOUT_SOURCE.format(self.without_source))
            self.reads.finish()
        finally:
            current.trace = self._outer
            self.builder.__exit__(*exception)
            _turn.release()

    def watch(self, x: object) -> None:
        """Says that `x` outlives the trace, so that what is read from it must be guarded."""
        self.reads.watch(x)

    def guards(self) -> Guards:
        return self.reads.guards

    def _include(self, x: Any, contents: Contents) -> None:
        for snapshot in self.snapshots:
            snapshot.include(x, contents)

    def snapshot(self, roots: Any) -> Snapshot:
        """Starts to follow the state that `roots` lead to, until `release`."""
        snapshot = Snapshot(roots, self.reads.lasting)
        self.snapshots.append(snapshot)
        return snapshot

    def release(self, snapshot: Snapshot) -> None:
        self.snapshots.remove(snapshot)

    def before_hidden_change(self, x: object) -> None:
        """Refuses a change that no snapshot would show, to an object older than a construct."""
        if any(
            id(x) in snapshot.seen or id(x) in self.reads.watched for snapshot in self.snapshots
        ):
            message = f"this {type(x).__name__} cannot change in a run-time branch or loop"
            self.refusal = _errors.here(CompileError, message)
            raise self.refusal

    def alive(self) -> dict[int, Any]:
        """The objects that the traced code can still get at, by identity."""
        roots: list[Any] = []
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame is not self.base:
            if is_user_file(frame.f_code.co_filename):
                roots += frame.f_locals.values()
            frame = frame.f_back
        return Snapshot(roots, self.reads.lasting).seen

    def frozen(self) -> set[int]:
        return {id(x) for x, _, _ in self.shared}

    def freeze(self, *objects: Any) -> None:
        self.shared += [(x, read(x), user_site()) for x in objects]

    def check_shared(self) -> None:
        for x, contents, site in self.shared:
            if not unchanged(contents, read(x)):
                raise _errors.located(
                    CompileError,
                    f"which {type(x).__name__} a name refers to is decided here at run time, "
                    "so it cannot be changed in place afterwards\n"
                    "hint: choose between copies, or between the numbers inside",
                    site,
                )

    def print(self, *values: Any, **options: Any) -> None:
        if not self.attempts:
            print(*values, **options)
            return
        texts = [str(value) for value in values]
        options["file"] = options.get("file") or sys.stdout
        self.output.append(lambda: print(*texts, **options))


class Attempt:
    """A stretch of tracing that can be taken back, with its effects on `snapshot`'s state."""

    def __init__(self, trace: Trace, snapshot: Snapshot) -> None:
        self._trace, self._snapshot = trace, snapshot
        self._mark = trace.builder.mark()
        self._lists: list[list[Any]] = [trace.blocks, trace.snapshots, trace.shared, trace.output]
        self._lists += [trace.kernel_calls, *(block.edges for block in trace.blocks)]
        self._lengths = [len(items) for items in self._lists]

    def __enter__(self) -> Self:
        self._trace.attempts += 1
        return self

    def __exit__(self, *exception: Any) -> None:
        trace = self._trace
        trace.attempts -= 1
        while trace.output and not trace.attempts:
            trace.output.pop(0)()

    def take_back(self) -> None:
        trace = self._trace
        trace.builder.rewind(self._mark)
        for items, length in zip(self._lists, self._lengths, strict=True):
            del items[length:]
        self._snapshot.restore()
        trace.broken = None
