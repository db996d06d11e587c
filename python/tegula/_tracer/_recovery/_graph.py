"""Bytecode as a graph of steps, without what depends on its layout or on Python's release."""

import dis
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Span = tuple[int, int, int, int]  # the first and the last line, the first and the end column

_WITHOUT_EFFECT = frozenset(
    "NOP RESUME EXTENDED_ARG PRECALL PUSH_NULL TO_BOOL MAKE_CELL COPY_FREE_VARS END_FOR "
    "NOT_TAKEN RETURN_GENERATOR".split()
)
_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
_VARIABLES = {
    "LOAD_FAST": ("LOAD",),
    "LOAD_FAST_CHECK": ("LOAD",),
    "LOAD_DEREF": ("LOAD",),
    "LOAD_CLOSURE": ("LOAD",),
    "STORE_FAST": ("STORE",),
    "STORE_DEREF": ("STORE",),
    "DELETE_FAST": ("DELETE",),
    "DELETE_DEREF": ("DELETE",),
    "LOAD_FAST_LOAD_FAST": ("LOAD", "LOAD"),
    "STORE_FAST_LOAD_FAST": ("STORE", "LOAD"),
    "STORE_FAST_STORE_FAST": ("STORE", "STORE"),
}
# The `POP_TOP` after one of these drops nothing that the graph has.
_LEAVE_A_VALUE = ("RETURN_GENERATOR", "END_FOR" if sys.version_info >= (3, 13) else None)
_NEVER_GO_ON = ("RETURN_VALUE", "RAISE_VARARGS")


@dataclass(eq=False, repr=False, slots=True)
class Step:
    """`TEST` goes to `next` if true, else to `other`; `FOR_ITER` to `other` once it is spent."""

    name: str
    argument: Any
    span: Span
    order: int
    next: Any = None
    other: Any = None

    @property
    def successors(self) -> list["Step"]:
        return [step for step in (self.next, self.other) if step]


def _parts(instruction: dis.Instruction, code: types.CodeType) -> list[tuple[str, Any]]:
    name, value = instruction.opname, instruction.argval
    if name in _VARIABLES:
        variables = value if type(value) is tuple else (value,)
        return list(zip(_VARIABLES[name], variables, strict=True))
    if name.startswith("POP_JUMP"):
        compare = [("LOAD_CONST", None), ("IS_OP", 0)] if name.endswith("NONE") else []
        return [*compare, ("TEST", None)]
    match name:
        case "JUMP_IF_FALSE_OR_POP" | "JUMP_IF_TRUE_OR_POP":
            return [("COPY", 1), ("TEST", None), ("POP_TOP", None)]
        case "IS_OP" | "CONTAINS_OP" if value:
            return [(name, 0), ("UNARY_NOT", None)]
        case "RETURN_CONST":
            return [("LOAD_CONST", value), ("RETURN_VALUE", None)]
        case "LOAD_METHOD":
            return [("LOAD_ATTR", value)]
        case "LOAD_SUPER_ATTR":
            return [(name, (value, bool((instruction.arg or 0) & 2)))]
        case "KW_NAMES":
            return [(name, code.co_consts[instruction.arg or 0])]
        case "BINARY_OP" | "CALL_INTRINSIC_1":
            return [(name, instruction.argrepr)]
        case "FORMAT_VALUE" | "CONVERT_VALUE":
            return [(name, instruction.arg)]
        case "YIELD_VALUE" | "FOR_ITER":
            return [(name, None)]
        case "PUSH_EXC_INFO":
            raise NotImplementedError("the graph has no edges for exceptions")
    return [("NOP", None) if name in _WITHOUT_EFFECT or name in _JUMPS else (name, value)]


def _linked(code: types.CodeType) -> list[Step]:
    steps: list[Step] = []
    starts, jumps = {}, []
    span: Any = (code.co_firstlineno, code.co_firstlineno, 0, 0)
    previous = ""
    if all(column is None for *_, column in code.co_positions()):
        raise NotImplementedError("Python has kept no columns")
    for instruction in dis.get_instructions(code):
        name, starts[instruction.offset] = instruction.opname, len(steps)
        if instruction.positions and None not in instruction.positions:
            span = tuple(instruction.positions)
        parts = _parts(instruction, code)
        if name == "POP_TOP" and previous in _LEAVE_A_VALUE:
            parts = [("NOP", None)]
        steps += [Step(*part, span, len(steps) + at) for at, part in enumerate(parts)]
        if instruction.opcode in dis.hasjrel:
            jumps.append((instruction, steps[-2 if name.endswith("OR_POP") else -1]))
        previous = name
    for step, following in zip(steps, steps[1:], strict=False):
        step.next = None if step.name in _NEVER_GO_ON else following
    for instruction, step in jumps:
        name, target = instruction.opname, steps[starts[instruction.argval]]
        if name in _JUMPS:
            step.next = target
        elif "IF_TRUE" in name or "IF_NONE" in name:
            step.next, step.other = target, step.next
        else:
            step.other = target
    return steps


def reachable(entry: Step) -> list[Step]:
    found, pending = {entry}, [entry]
    while pending:
        following = set(pending.pop().successors) - found
        found |= following
        pending += following
    return sorted(found, key=lambda step: step.order)


def graph_of(code: types.CodeType) -> Step:
    """The first step. `END` returns None."""
    steps = _linked(code)

    def effective(step: Any) -> Any:
        for _ in steps:
            if not step or step.name != "NOP":
                return step
            step = step.next
        raise NotImplementedError("a loop with nothing in it")

    for step in reversed(steps):
        step.next, step.other = effective(step.next), effective(step.other)
        following = step.next and step.next.name
        if step.name == "UNARY_NOT" and following == "TEST":
            step.name, step.next, step.other = "TEST", step.next.other, step.next.next
        elif step.name == "LOAD_CONST" and step.argument is None and following == "RETURN_VALUE":
            step.name, step.next = "END", None
    return effective(steps[0])


def _described(code: types.CodeType) -> Iterator[Any]:
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags >> 2 & 3).bit_count()
    yield code.co_varnames[:count], code.co_argcount, code.co_posonlyargcount
    yield code.co_flags & 0x2AC  # stars, and the kinds of generator
    yield code.co_freevars


def _same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, types.CodeType):
        return equivalent(a, b)
    return a is b or (a == b if type(a) is frozenset else repr(a) == repr(b))


def equivalent(first: types.CodeType, second: types.CodeType) -> bool:
    """Whether two functions take the same steps along every path."""
    if list(_described(first)) != list(_described(second)):
        return False
    pending, seen = [(graph_of(first), graph_of(second))], set()
    while pending:
        a, b = pair = pending.pop()
        if pair not in seen:
            seen.add(pair)
            if a.name != b.name or not _same(a.argument, b.argument):
                return False
            pending += zip(a.successors, b.successors, strict=True)
    return True
