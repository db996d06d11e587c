"""A function without source means what it means with it."""

import dis
import inspect
import types
from pathlib import Path

import pytest

from tegula import ops
from tegula._tracer import _recovery
from tegula._tracer._sources import codes_in
from tracer import test_control_flow
from tracer.harness import agrees

# These have a statement that is not recovered.
BEYOND = {
    "break_continue_else",
    "else_clause_jumps_in_the_outer_loop",
    "jumps_in_a_trace_time_loop",
    "match_on_constants",
    "exceptions_while_tracing",
    "context_managers",
}


def stripped(code):
    inner = (stripped(x) if isinstance(x, types.CodeType) else x for x in code.co_consts)
    return code.replace(co_filename="<nowhere>", co_consts=tuple(inner))


@pytest.mark.parametrize(
    "case",
    [case for case in test_control_flow.CASES if case.__name__ not in BEYOND],
    ids=lambda case: case.__name__,
)
def test_control_flow(device, case):
    assert _recovery.recover(case.__code__)
    agrees(device, types.FunctionType(stripped(case.__code__), case.__globals__))


def test_real_kernels_are_recovered():
    missed, count = [], 0
    for path in Path(ops.__file__).parent.glob("_matmul_[hpse]*.py"):
        for code in codes_in(compile(path.read_text(), path, "exec")):
            is_function = code.co_flags & inspect.CO_OPTIMIZED and code.co_name.isidentifier()
            if is_function and dis.opmap["PUSH_EXC_INFO"] not in code.co_code[::2]:
                count += 1
                missed += [] if _recovery.recover(code) else [code.co_qualname]
    assert count > 20 and len(missed) <= count // 20, missed


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("x if a else y", "y if a else x"),
        ("x + 1", "x + True"),
        ("x + 0.0", "x + -0.0"),
        ("x < y", "x <= y"),
        ("x is None", "x is not None"),
        ("f(x, a=y)", "f(x, b=y)"),
        ("lambda: x", "lambda: y"),
        ("x and y", "y if x else x"),
    ],
)
def test_a_wrong_recovery_would_be_noticed(first, second):
    a, b, again = (eval(f"lambda x, y, a, f: {x}").__code__ for x in (first, second, first))
    assert _recovery.equivalent(a, again) and not _recovery.equivalent(a, b)
