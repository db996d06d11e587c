"""Index arithmetic, dense in what the compiler reasons about: ranges, multiples and known bits."""

import math

from .tree import (
    COMPARISONS,
    INTEGERS,
    SIGNED,
    Node,
    as_type,
    binary,
    bits,
    block,
    cast,
    constant,
    iota,
    like,
    point,
    spread,
    where,
)

STEPS = 1, 2, 2, 3, 4, 4, 4, 6, 8, 8, 12, 16, 16, 32, 64
FORMS = {"scaled": 3, "shifted": 3, "summed": 3, "divided": 4, "masked": 2, "limited": 1.5}
FORMS |= {"rejoined": 1, "negated": 0.7, "narrowed": 1, "selected": 1, "overflowing": 0.7}
USES = {"lookup": 5, "show": 3, "name": 2, "moved": 2}
NESTING = {"guard": 2, "recurrence": 2}


class Indexing:
    """A part of `Statements`."""

    def step(self, type):
        if self.chance(0.25):
            return as_type(self.argument("wide", "wide", "eight", "odd", "few", "one"), type)
        return constant(self.choose(STEPS), type)

    def index(self, type, shape=(), depth=2):
        if depth > 0:
            x = self.index(type, shape, depth - self.choose([1, 1, 1, 2]))
            return getattr(self, f"_{self.weighted(FORMS)}")(x, type, shape, depth - 1)
        if self.chance(0.5) and (x := self.recent(lambda x: (x.type, x.shape) == (type, shape))):
            return self.read(x)
        if shape:
            strides = self.dense_strides(shape)
            terms = [iota(shape, axis) * stride for axis, stride in enumerate(strides)]
            return as_type(sum(terms[1:], terms[0]), type)
        others = self.argument("wide", "eight", "odd", "few", "back")
        return as_type(self.choose([self.place(), self.place(), others, *self.indices]), type)

    def _scaled(self, x, type, shape, depth):
        return x * self.step(type) if self.chance(0.8) else binary("<<", x, self.choose([1, 2, 4]))

    def _shifted(self, x, type, shape, depth):
        return binary(self.choose("++-"), x, self.step(type))

    def _summed(self, x, type, shape, depth):
        other = self.index(type, self.choose([(), (), shape]), min(depth, 1))
        return self.either_way(self.choose("+++-|^"), x, other * self.step(type))

    def _divided(self, x, type, shape, depth):
        if self.chance(0.2):
            return binary(">>", x, self.choose([1, 2, 3, 5]))
        divisor = self.step(type)
        divisor = like(divisor, "negative") if type in SIGNED and self.chance(0.07) else divisor
        return binary(self.choose(["//", "%"]), x, divisor)

    def _masked(self, x, type, shape, depth):
        n = self.choose([1, 2, 4, 8, 16, 64])
        mask = self.choose([n - 1, n - 1, n, 127 - n, *[-n, ~n] * (type in SIGNED)])
        return binary(self.choose("&&&|^"), x, mask)

    def _limited(self, x, type, shape, depth):
        limit = self.choose([self.step(type), constant(0, type), self.index(type, (), 1)])
        return binary(self.choose(["min", "max"]), x, limit)

    def _rejoined(self, x, type, shape, depth):
        n = self.step(type)
        other = n if self.chance(0.7) else self.step(type)
        whole, rest = binary("//", x, n), binary("%", x, other)
        return self.choose(
            [whole * n + rest, x - whole * other, x - rest, binary("//", x + n - 1, n) * other]
        )

    def _negated(self, x, type, shape, depth):
        return self.choose([like(x, self.choose(["negative", "~", "abs"])), self.step(type) - x])

    def _narrowed(self, x, type, shape, depth):
        other = self.choose(INTEGERS)
        x = cast(x, other)
        return cast(self._shifted(x * self.step(other), other, shape, 0) if depth else x, type)

    def _selected(self, x, type, shape, depth):
        return where(self.bound(x), x, self.index(type, self.choose([(), shape]), min(depth, 1)))

    def _overflowing(self, x, type, shape, depth):
        """Near an end of the type, and perhaps back."""
        far = constant(2 ** (bits(type) - 1) - self.choose([1, 4, 8, 16, 64]), type)
        far = self.choose([far, as_type(self.argument("big"), type)])
        moved = self.choose([x + far, x - far, x * far, x + far + far])
        moved = self._divided(moved, type, shape, 0) if self.chance(0.5) else moved
        return self.choose([moved, moved - far])

    def bound(self, x):
        limit = self.choose([self.step(x.type), self.index(x.type, (), 1), self.constant(x.type)])
        limit = constant(0, x.type) if self.chance(0.15) else limit
        return self.either_way(self.choose(["<", "<", ">=", *COMPARISONS]), x, limit)

    def index_type(self):
        return self.choose(["int32"] * 3 + [x for x in self.types if x in INTEGERS])

    def index_shape(self):
        return self.choose([x for x in self.shapes if math.prod(x) <= 1024] or [()])

    def _indexing(self):
        can_nest = self.depth < 2 and self.budget >= 0
        kind = self.weighted(USES | NESTING if can_nest else USES)
        self.budget -= kind in NESTING
        getattr(self, f"_{kind}")()

    def _lookup(self):
        """A load that only a correct proof keeps from being too wide."""
        type, shape = self.index_type(), self.index_shape()
        x = self.index(type, shape if self.dialect == "triton" else (), self.choose([1, 2, 3]))
        if self.chance(0.5):
            x = self.choose([binary("&", x, 4095), binary("%", x, 4096)]) if bits(type) > 8 else x
        else:
            x = as_type(x, "int32") if type not in SIGNED else x
        mask = None
        if self.chance(0.5):
            mask = spread(self.bound(self.index(type, shape, self.choose([1, 2]))), shape)
        element = self.type()
        start = point(self.buffer("wild", element), constant(16384))
        pointer = Node("advance", (start, x), None, start.type, x.shape)
        is_whole = self.dialect == "triton"
        address = self.at(pointer, mask) if is_whole else self.strided(pointer, shape, mask=mask)
        self.store(self.loaded(address, element))

    def _show(self):
        x = self.index(self.index_type(), self.choose([(), self.index_shape()]), 3)
        if math.prod(x.shape) <= 64 and self.chance(0.4):
            return self.mark(x)
        self.store(self.bound(x) if self.chance(0.3) else x)

    def _moved(self):
        """An offset that overflows, and then changes threads or shape."""
        type, shape = self.choose(["int32", "int32", "int16"]), self.index_shape()
        x = self.index(type, shape, 1) * constant(2 ** (bits(type) - 2) + 1, type)
        x = self.derived(x)
        if x.type in INTEGERS and math.prod(x.shape) <= 256:
            self.mark(x)

    def _name(self):
        self.define(self.index(self.index_type(), self.choose([(), self.index_shape()])))

    def uses(self, x):
        """Statements whose arithmetic starts from `x`."""
        self.scope = [*self.scope, x, x, x]
        self._show() if x.shape else self.store(self._divided(x, x.type, (), 0))
        for _ in range(self.choose([1, 2])):
            self._indexing()

    def _guard(self):
        """What a condition says of a variable holds in one arm, and after a jump from the other."""
        x = self.define(self.index(self.index_type()), is_mutable=False)
        condition = self.bound(x if self.chance(0.7) else self._shifted(x, x.type, (), 0))
        if self.chance(0.4):
            condition = like(condition, self.choose(["and", "or"]), self.bound(x))
        if self.in_loop and self.chance(0.5):
            self.say("if", condition, block([Node(self.choose(["break", "continue"]))]), block([]))
            self.is_together &= self.dialect == "triton"
            return self.uses(x)
        arms = [self.nested(lambda: self.uses(x), is_together=False) for _ in range(2)]
        self.say("if", condition, arms[0], arms[1] if self.chance(0.4) else block([]))

    def _recurrence(self):
        """What holds of an index before a loop need not hold in its later turns."""
        type = self.index_type()
        x = self.define(self.index(type, self.choose([(), self.index_shape()]), 1))

        def body():
            self.uses(x)
            moved = getattr(self, f"_{self.weighted(FORMS)}")(x, type, x.shape, 1)
            moved = self._shifted(moved, type, x.shape, 0) if self.chance(0.4) else moved
            self.say("assign", moved, detail=x.detail)

        bounds, is_uniform = self.governed(self.bounds)
        self.counted(*bounds, body, is_uniform)
        self.uses(x)
