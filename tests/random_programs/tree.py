"""A program as a tree, which both dialects print and the reference evaluates."""

import dataclasses
from typing import Any

import ml_dtypes
import numpy as np

SIGNED = "int8", "int16", "int32", "int64"
UNSIGNED = "uint8", "uint16", "uint32", "uint64"
INTEGERS = SIGNED + UNSIGNED
FLOATS = "float16", "bfloat16", "float32", "float64", "float8_e4m3fn"
DTYPES = {name: np.dtype(getattr(ml_dtypes, name, name)) for name in ("bool", *INTEGERS, *FLOATS)}
COMPARISONS = "<", "<=", ">", ">=", "==", "!="
BITWISE = "&", "|", "^", "<<", ">>", "~"
FAR_BYTES = 2**32 + 2**20

# A `host` variable is computed before the launch, and `registers` are a register tensor.
DEFINITIONS = "define", "host", "registers"
READS = "variable", "element", "contents"
UPDATES = "assign", "named", "put"


@dataclasses.dataclass(eq=False, slots=True)
class Node:
    """An expression, or a statement if it has no type. A pointer into `x` has the type `*x`."""

    op: str
    parts: tuple["Node", ...] = ()
    detail: Any = None
    type: str | None = None
    shape: tuple[int, ...] = ()

    def walk(self):
        nodes = [self]
        for node in nodes:
            nodes += node.parts
        return nodes

    def replaced(self, old, new):
        if self is old:
            return new
        parts = tuple([part.replaced(old, new) for part in self.parts])
        if parts == self.parts:
            return self
        if self.op == "block":
            parts = block(parts).parts
        return Node(self.op, parts, self.detail, self.type, self.shape)

    def __add__(self, other):
        return binary("+", self, other)

    def __sub__(self, other):
        return binary("-", self, other)

    def __mul__(self, other):
        return binary("*", self, other)


@dataclasses.dataclass(frozen=True)
class Buffer:
    """A tensor argument, or a shared array: the elements of `storage` from `start` on."""

    type: str
    size: int
    storage: str
    start: int = 0
    contents: str = "wild"
    space: str = "global"  # or "shared", or "far" for a global one of FAR_BYTES


@dataclasses.dataclass(frozen=True)
class Program:
    dialect: str
    body: Node
    buffers: dict[str, Buffer]
    arguments: dict[str, int | float]
    blocks: int
    warps: int
    stages: int
    target: str

    @property
    def threads(self):
        """How many run the body in each block."""
        return 32 * self.warps if self.dialect == "cute" else 1

    def changed(self, **fields):
        return dataclasses.replace(self, **fields)

    def replaced(self, old, new):
        return self.changed(body=self.body.replaced(old, new))

    def trimmed(self):
        """Without the buffers and arguments that it never names."""
        used = {node.detail for node in self.body.walk() if node.op in ("point", "argument")}
        return self.changed(
            buffers={name: x for name, x in self.buffers.items() if name in used},
            arguments={name: x for name, x in self.arguments.items() if name in used},
        )


class Unlawful(Exception):
    """The documentation does not say what `node` does here, or forbids it."""

    def __init__(self, node, reason):
        super().__init__(reason)
        self.node = node


def bits(type):
    return 8 * DTYPES[type].itemsize


def common_type(a, b):
    return max(a, b, key=lambda type: (type in FLOATS, bits(type), type in UNSIGNED))


def common_shape(*nodes):
    shapes = [node.shape for node in nodes if node.shape]
    return tuple(map(max, zip(*shapes, strict=True)))


def block(statements):
    inner = [part for x in statements for part in (x.parts if x.op == "block" else [x])]
    return Node("block", tuple(inner))


def constant(number, type="int32"):
    return Node("constant", (), float(number) if type in FLOATS else number, type)


def binary(op, a, b):
    b = b if isinstance(b, Node) else constant(b, a.type)
    type = "bool" if op in COMPARISONS else common_type(a.type, b.type)
    return Node(op, (a, b), None, type, common_shape(a, b))


def like(x, op, *others, detail=None):
    return Node(op, (x, *others), detail, x.type, x.shape)


def cast(x, type):
    return Node("cast", (x,), None, type, x.shape)


def as_type(x, type):
    return x if x.type == type else cast(x, type)


def spread(x, shape):
    return x if x.shape == shape else Node("broadcast", (x,), None, x.type, shape)


def where(condition, a, b):
    return Node("where", (condition, a, b), None, a.type, common_shape(condition, a, b))


def iota(shape, axis):
    alone = tuple(extent if i == axis else 1 for i, extent in enumerate(shape))
    return Node("iota", (), axis, "int32", alone)


def point(buffer, offset):
    return Node("point", (offset,), buffer, f"*{buffer}", offset.shape)


def advance(pointer, offset):
    return Node("advance", (pointer, offset), None, pointer.type, common_shape(pointer, offset))


def harmless(node):
    """What can stand for any statement, or any number or pointer."""
    if node.type is None:
        return block([])
    if node.type[0] == "*":
        return point(node.type[1:], spread(constant(0), node.shape))
    if node.type == "bool":
        return spread(constant(True, "bool"), node.shape)
    return spread(constant(1, node.type), node.shape)
