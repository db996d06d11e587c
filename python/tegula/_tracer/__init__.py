"""Runs Python functions so that their control flow on run-time values becomes IR.

`_rewrite` turns each construct of a function into a call of a hook in `_flow`, `_loops`,
`_expressions` or `_unwinding`. Those take the branch, or build it and merge the states of its paths
(`_state`, `_merge`, `_carry`). `_calls` rewrites callees in their turn, and tells `_reads` what was
read, from which `_guards` decides whether a trace still holds. A `Dialect` supplies the values.
"""

from . import _hooks  # noqa: F401 (loaded now, so that the first trace is not slow)
from ._dialect import Dialect
from ._entry import call, call_kernel, traced
from ._expressions import select
from ._failures import users_frames
from ._guards import Guards
from ._trace import Trace, current_trace
from ._unwinding import when

__all__ = [
    "Dialect",
    "Guards",
    "Trace",
    "call",
    "call_kernel",
    "current_trace",
    "select",
    "traced",
    "users_frames",
    "when",
]
