"""Random expressions. Each program has a few types, and its own taste in operators."""

import math
import random

import numpy as np

from .arithmetic import rounded
from .tree import (
    COMPARISONS,
    FLOATS,
    INTEGERS,
    SIGNED,
    UNSIGNED,
    Node,
    as_type,
    binary,
    bits,
    cast,
    constant,
    iota,
    like,
    spread,
    where,
)

SMALL = 1, 2, 3, 4, 5, 7, 8, 12, 16, 32, 100
EDGES = [0, -1, -6, 255, 1_000_003] + [
    number for n in (7, 15, 16, 30, 31, 32, 63) for number in (2**n - 1, 2**n, -(2**n))
]
REALS = 0.0, 1.0, -1.0, 0.5, 2.0, -3.0, 0.1, 1e-7, 1000.1, 2049.0, 60000.0
# Triton compiles anew for 1, for multiples of 8 and 16, and for negative numbers.
ARGUMENTS = {
    "zero": [0],
    "one": [1],
    "few": [2, 3, 3, 5],
    "wide": [16, 32, 32, 48, 64],
    "eight": [8, 24, 40],
    "odd": [7, 13, 21, 33],
    "back": [-1, -1, -2, -3, -16],
    "big": [2**16, 2**30, 2**30 + 16, 2**31 - 1, 2**31 - 16, -(2**30) - 7, -(2**31)],
    "huge": [2**31, 2**32 - 8, 2**32, 2**32 + 5, -(2**31) - 1, 2**40 + 3],
    "real": [0.5, -2.0, 3.25, 1024.0],
}
INTEGER_TASTES = {"linear": 6, "divide": 3, "bitwise": 2, "shift": 1, "extreme": 2, "sign": 1}
FLOAT_TASTES = {"sum": 4, "product": 3, "extreme": 2, "sign": 1, "function": 1}
COMMON_TASTES = {"select": 2, "cast": 2, "mixed": 1, "load": 1.5, "call": 0.2}


class Values:
    """`scope` has the variables that can be read.

    While `is_uniform`, all of a block's threads get one value. While `is_pure`, nothing is called.
    While `has_operands`, the leaves are variables.
    """

    dialect = None

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choose = self.random.choice
        kinds = self.choose([SIGNED, INTEGERS, INTEGERS, FLOATS[:4], INTEGERS + FLOATS[:3] * 2])
        self.types = ["int32", *self.random.sample(kinds, self.choose([0, 1, 2, 2]))]
        self.arguments = {name: self.choose(numbers) for name, numbers in ARGUMENTS.items()}
        self.tastes, self.scope, self.indices = {}, [], []
        self.is_uniform = self.is_pure = self.has_operands = False

    def chance(self, probability):
        return self.random.random() < probability

    def weighted(self, weights):
        """Programs that leave some things out and dwell on others find more than even mixtures."""
        for name in weights:
            if name not in self.tastes:
                self.tastes[name] = self.choose([0.02, 0.5, 1, 1, 3])
        return self.random.choices([*weights], [x * self.tastes[k] for k, x in weights.items()])[0]

    def with_(self, make, **settings):
        before = {name: getattr(self, name) for name in settings}
        vars(self).update(settings)
        result = make()
        vars(self).update(before)
        return result

    def type(self):
        return self.choose(self.types)

    def argument(self, *names):
        name = self.choose(names)
        return Node("argument", (), name, {"huge": "int64", "real": "float32"}.get(name, "int32"))

    def number(self, *choices):
        """An int32 that is a constant, or an argument."""
        choice = self.choose(choices)
        return self.argument(choice) if isinstance(choice, str) else constant(choice)

    def constant(self, type):
        if type in FLOATS:
            return constant(rounded(np.array(self.choose(REALS)), type), type)
        limits = np.iinfo(type)
        edges = [n for n in EDGES if limits.min <= n <= limits.max]
        return constant(self.choose(SMALL if self.chance(0.7) else edges), type)

    def recent(self, test):
        found = [x for x in (self.indices if self.is_uniform else self.scope) if test(x)]
        return found and self.choose(found[-4:] if self.chance(0.7) else found)

    def leaf(self, type, shape):
        if self.has_operands or self.chance(0.75):
            if x := self.recent(lambda x: x.shape == shape and x.type == type):
                return self.read(x)
            if x := self.recent(lambda x: x.shape == shape and x.type[0] != "*"):
                return self.converted(self.read(x), type)
        if shape:
            if self.chance(0.6) and not self.is_uniform:
                return self.load(type, shape)
            x = iota(shape, self.random.randrange(len(shape))) * self.number(1, 3, "big", "back")
            return spread(as_type(x + self.leaf("int32", ()), type), shape)
        if self.chance(0.4) and not self.is_uniform:
            return as_type(self.place(), type)
        special = {"int64": "huge", "float32": "real"}.get(type, "big")
        return as_type(self.argument(special, special, "big", *list(ARGUMENTS)[:7]), type)

    def read(self, variable):
        return variable

    def converted(self, x, type):
        if x.type in FLOATS and type in INTEGERS:
            x = where(binary("==", x, x), x, constant(0, x.type))
        return as_type(x, type)

    def smaller(self, shape):
        """A shape that broadcasts to `shape`."""
        narrow = tuple(self.choose([1, extent]) for extent in shape)
        return shape if self.has_operands else self.choose([shape, shape, narrow, ()])

    def operand(self, type, shape, depth):
        if self.chance(0.3):
            return self.constant(type)
        return self.expression(type, self.smaller(shape), depth)

    def either_way(self, op, a, b):
        return binary(op, *((a, b) if self.chance(0.7) else (b, a)))

    def expression(self, type, shape=(), depth=2):
        if type == "bool":
            return self.condition(shape, depth)
        if depth <= 0 or self.chance(0.1):
            return self.leaf(type, shape)
        kind = self.weighted((FLOAT_TASTES if type in FLOATS else INTEGER_TASTES) | COMMON_TASTES)
        return getattr(self, f"_{kind}")(type, shape, depth - 1)

    def combined(self, ops, type, shape, depth):
        a, b = self.expression(type, shape, depth), self.operand(type, shape, depth)
        return self.either_way(self.choose(ops), a, b)

    def _linear(self, type, shape, depth):
        if self.chance(0.25):
            return self.expression(type, shape, depth) * self.choose(SMALL) + self.constant(type)
        return self.combined("+-*", type, shape, depth)

    def _divide(self, type, shape, depth):
        divisor = self.constant(type)
        if self.chance(0.4) or divisor.detail == 0:
            divisor = binary("&", self.expression(type, self.smaller(shape), 0), 7) + 1
            divisor *= self.choose([1, 3, 4, 12, *[-1, -4] * (type in SIGNED)])
        elif self.chance(0.3):
            divisor = as_type(self.argument("one", "few", "wide", "odd", "back"), type)
        return binary(self.choose(["//", "%"]), self.expression(type, shape, depth), divisor)

    def _bitwise(self, type, shape, depth):
        return self.combined("&|^", type, shape, depth)

    def _shift(self, type, shape, depth):
        count = self.choose([0, 1, 2, 5, bits(type) - 3, bits(type) - 1])
        if self.chance(0.3):
            count = binary("&", self.expression(type, self.smaller(shape), 0), bits(type) - 1)
        return binary(self.choose(["<<", ">>"]), self.expression(type, shape, depth), count)

    def _extreme(self, type, shape, depth):
        result = self.combined(["min", "max"], type, shape, depth)
        if self.dialect == "triton" and type == "bfloat16":
            return cast(Node(result.op, result.parts, None, "float32", shape), type)
        return result

    def _sign(self, type, shape, depth):
        op = self.choose(["negative", "negative", "abs", *["~"] * (type not in FLOATS)])
        return like(self.expression(type, shape, depth), op)

    def _sum(self, type, shape, depth):
        return self.combined("+-", type, shape, depth)

    def _product(self, type, shape, depth):
        """One that is exact, or that no sum can be fused with."""
        if self.chance(0.5):
            return self.small(type, shape) * self.small(type, self.smaller(shape))
        other = self.choose([x for x in FLOATS[:4] if x != type])
        return cast(self.combined("*", other, shape, depth), type)

    def _function(self, type, shape, depth):
        x, op = self.expression(type, shape, depth), self.choose(["sqrt", "floor", "/", "fma"])
        if op == "fma" and type == "float32":
            return like(x, op, *(self.expression(type, shape, 0) for _ in range(2)))
        if op == "/" and (self.dialect == "cute" or bits(type) >= 32):
            return binary(op, x, like(self.expression(type, self.smaller(shape), 0), "abs") + 0.5)
        return like(x, "floor" if op == "floor" else "sqrt")

    def _select(self, type, shape, depth):
        a, b = (self.expression(type, shape, d) for d in (depth, 0))
        if self.chance(0.3 if shape else 0.6):
            return Node("choose", (self.condition((), depth), a, b), None, type, shape)
        b = self.constant(type) if self.chance(0.3) else b
        return where(self.condition(shape, depth), a, b)

    def _cast(self, type, shape, depth):
        if self.chance(0.15):
            source = self.choose([x for x in INTEGERS if bits(x) == bits(type) and x != type])
            return Node("bitcast", (self.expression(source, shape, depth),), None, type, shape)
        source = self.choose([*self.types, *self.types, "bool", self.choose(INTEGERS + FLOATS[:4])])
        x = self.expression(source, shape, depth)
        return cast(x, type) if source == type else self.converted(x, type)

    def _mixed(self, type, shape, depth):
        """An operation that converts one operand by itself."""
        narrower = [
            x for x in INTEGERS if bits(x) < bits(type) and (x in UNSIGNED or type in SIGNED)
        ]
        if type in UNSIGNED:
            narrower += [x for x in SIGNED if bits(x) <= bits(type)]
        elif type in FLOATS:
            narrower = [*SIGNED, *FLOATS[:2]] if bits(type) >= 32 else []
        other = self.expression(self.choose(narrower or [type]), self.smaller(shape), depth)
        op = self.choose("+-" if type in FLOATS else "+-*")
        return self.either_way(op, self.expression(type, shape, depth), other)

    def _load(self, type, shape, depth):
        return self.leaf(type, shape) if self.is_uniform else self.load(type, shape)

    def _call(self, type, shape, depth):
        if self.is_pure or self.is_uniform:
            return self.leaf(type, shape)
        return self.call(type, shape)

    def condition(self, shape=(), depth=1):
        type, roll = self.type(), self.random.random()
        if depth > 0 and roll < 0.25:
            a, b = self.condition(shape, depth - 1), self.condition(shape, depth - 1)
            b = like(b, "~" if shape else "not") if self.chance(0.3) else b
            if shape or self.chance(0.3):
                return binary(self.choose("&&|^"), a, b)
            return like(a, self.choose(["and", "or"]), b)
        if roll < 0.3 and not shape:
            middle = self.with_(lambda: self.expression(type, (), depth), is_pure=True)
            low, high = self.operand(type, (), 0), self.operand(type, (), 0)
            return like(binary("<=", low, middle), "and", binary("<", middle, high))
        x = self.expression(type, shape, depth)
        if roll < 0.34 and not shape and type not in FLOATS:
            return Node("truth", (x,), None, "bool")
        if roll < 0.5 and type not in FLOATS:
            return binary(self.choose(["==", "!="]), binary("%", x, self.choose([2, 3, 4])), 0)
        return self.either_way(self.choose(COMPARISONS), x, self.operand(type, shape, depth - 1))

    def below(self, x, count):
        """0 to `count` - 1, in a way that depends on all 64 bits of `x` if `count` is odd."""
        x = binary("%", x, count)
        return x if self.dialect == "cute" or x.type in UNSIGNED else like(x, "abs")

    def small(self, type, shape, x=None):
        """Whole numbers from -3 to 3, whose sums and products are exact."""
        if x is None and self.chance(0.5) and not self.is_uniform:
            return self.load(type, shape, "small")
        x = self.converted(x or self.leaf(self.type(), shape), "int32")
        return as_type(binary("%", x, 4), type)

    def factored(self, size, rank):
        """A shape with `size` elements."""
        shape = []
        for _ in range(rank - 1):
            rest = size // math.prod(shape)
            shape.append(self.choose([n for n in range(1, rest + 1) if rest % n == 0]))
        return (*shape, size // math.prod(shape))
