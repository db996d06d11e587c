"""Random `tegula.triton` programs of products in loops and branches, for the pipeliner.

On a GPU they also test the assembler, which has been seen to reuse the registers of a wgmma.
"""

import math

from .block_programs import BlockProgram
from .tree import (
    Buffer,
    Node,
    advance,
    binary,
    block,
    cast,
    constant,
    iota,
    like,
    point,
    spread,
    where,
)

TYPES = "float16", "float16", "float16", "float16", "bfloat16", "float32", "float8_e4m3fn", "int8"
TASTES = {
    "multiply": 6,
    "attend": 1.5,
    "shift": 0.5,
    "reload": 0.5,
    "swap": 0.5,
    "result": 0.3,
    "feedback": 0.2,
}


class DotProgram(BlockProgram):
    """Every variable is a sum, a factor, or a pointer to factors."""

    def program(self):
        self.warps, self.blocks = self.choose([2, 4, 4, 4, 4, 8]), self.choose([1, 1, 2])
        self.factor_type = self.choose(TYPES)
        self.sum_type = "int32" if self.factor_type == "int8" else "float32"
        sizes = [32, 32, 64] + [16, 16, 64] * self.factor_type.endswith("16")
        self.sizes = [self.choose([64, 64, 64, 32, 128]), self.choose(sizes), self.choose(sizes)]
        self.sizes[1:] *= 2
        self.arguments |= {"pitch": self.choose([128, 128, 144, 136, 131]), "many": 5}
        self.arguments["edge"] = self.choose([16, 48, 48, 112, 24, 45])
        if self.chance(0.015):  # more programs than multiprocessors, so that blocks persist
            self.blocks, self.sizes = 135, [64, 32, 32]
        start = self.choose([0] * 7 + [2])
        self.buffers["source"] = Buffer(self.factor_type, 2**16 - 32, "source", start, "small")
        self.budget, self.walkers = self.choose([1, 1, 2, 2, 3, 4, 6]), []
        for _ in range(self.choose([1, 2])):
            shape = self.sizes[0], self.choose(self.sizes[1:])
            self.define(spread(constant(0, self.sum_type), shape))
        if self.chance(0.5):
            self.factor((self.sizes[0], self.choose(self.sizes[1:])))
        while self.budget > 0:
            self.statement()
        for x in self.sums()[:3]:
            self._result(x)
        return self.finished()

    def observe(self, variables):
        """A product may well be left unused."""

    def sums(self):
        return [x for x in self.scope if x.type == self.sum_type and x.shape and x in self.mutable]

    def alike(self, x):
        return self.choose([other for other in self.sums() if other.shape == x.shape])

    def statement(self):
        if self.depth < 2 and self.chance(0.2 if self.indices else 0.75):
            self.dot_loop()
        elif self.indices and self.depth < 3 and self.chance(0.12):
            condition = binary("==", binary("%", self.indices[-1], 3), self.choose([0, 1, 2]))
            jump = [Node(op) for op in self.choose([[], [], ["break"], ["continue"]])]
            self.say("if", condition, block([self.nested(), *jump]), block([]))
        else:
            getattr(self, f"_{self.weighted(TASTES)}")()

    def dot_loop(self):
        count = self.number("many", "many", "many", "few", "few", "one", "zero", 3)
        count = count + binary("&", self.block_index(), 1) if self.chance(0.15) else count
        bounds = (constant(0), count, constant(1))
        if self.chance(0.2):
            bounds = count, constant(0), self.number(-1, "back")
        walkers = []
        for _ in range(self.choose([0, 0, 1, 2])):
            shape = self.choose(self.sizes), self.choose(self.sizes[1:])
            offsets = self.offsets(self.tile_start(), shape, self.matrix_strides())
            walkers.append(self.define(point("source", offsets), is_mutable=False))

        def body():
            for _ in range(self.choose([1, 1, 2, 3])):
                self.statement()
            for x in walkers:
                step = self.choose(
                    [constant(32), self.argument("pitch") * 4, self.argument("wide")]
                )
                self.say("assign", advance(x, step), detail=x.detail)

        self.with_(lambda: self.counted(*bounds, body, True), walkers=self.walkers + walkers)

    def matrix_strides(self):
        strides = [self.number("pitch", "pitch", 128), constant(1)]
        return strides if self.chance(0.65) else strides[::-1]

    def tile_start(self):
        start = constant(self.choose([0, 128, 4096, 8192]))
        for index in [*self.indices, binary("%", self.block_index(), 7)]:
            start += index * self.choose([32, 64, 1024])
        return start

    def tile(self, name, start, shape, strides, is_load):
        roll, axis = self.random.random(), self.choose([0, 1])
        first = self.choose([constant(0), *[index * 16 for index in self.indices]])
        if roll < 0.25:
            buffer = self.buffers[name]
            is_aligned = buffer.start == 0 and self.arguments["pitch"] % 16 == 0
            can_describe = is_aligned and strides[1].detail == 1 and is_load
            extents = [self.number("edge", 128, 256) for _ in shape]
            origin = [first, constant(0)] if axis == 0 else [constant(0), first]
            kind = "descriptor" if can_describe and self.chance(0.6) else "pointer"
            return Node(
                "box", (point(name, start), *strides, *origin, *extents), kind, f"*{name}", shape
            )
        if roll < 0.35 and is_load:
            rows = binary("%", iota(shape, axis) + first, self.argument("edge")) * strides[axis]
            return self.at(point(name, start + rows + iota(shape, 1 - axis) * strides[1 - axis]))
        return self.strided(point(name, start), shape, strides, self.edge(shape, first, axis))

    def edge(self, shape, first, axis):
        if self.chance(0.6):
            return None
        index, edge = iota(shape, axis), self.argument("edge")
        return self.choose([binary("<", index + first, edge), binary("<", index, edge - first)])

    def fresh(self, shape):
        walkers = [x for x in self.walkers if x.shape == shape]
        if walkers and self.indices:
            address = self.at(self.choose(walkers), self.edge(shape, self.indices[-1] * 16, 1))
        else:
            address = self.tile("source", self.tile_start(), shape, self.matrix_strides(), True)
        other = [constant(1, self.factor_type)] * (address.detail is True and self.chance(0.15))
        x = Node("load", (address, *other), None, self.factor_type, shape)
        if self.chance(0.15):
            x = cast(like(cast(x, self.sum_type), "negative"), self.factor_type)
        return self.define(x, is_mutable=False)

    def narrowed(self, x):
        zero, low, one = (constant(n, x.type) for n in (0, -2, 1))
        signs = where(binary(">", x, 0), one, where(binary("<", x, -3), low, zero))
        return self.define(cast(signs, self.factor_type), is_mutable=False)

    def factor(self, shape):
        numbers = [x for x in self.scope if x.type[0] != "*" and shape in (x.shape, x.shape[::-1])]
        if not numbers or self.chance(0.6):
            return self.fresh(shape)
        x = self.choose(numbers)
        x = self.narrowed(x) if x in self.sums() else x
        is_turned = x.shape != shape or (shape[0] == shape[1] and self.chance(0.5))
        return Node("permute", (x,), (1, 0), x.type, shape) if is_turned else x

    def dot(self, left, columns, start=None):
        shape = left.shape[0], columns
        start = start or spread(constant(0, self.sum_type), shape)
        parts = left, self.factor((left.shape[1], columns)), start
        return Node("dot", parts, None, self.sum_type, shape)

    def _multiply(self):
        self.budget -= 1
        total = self.choose(self.sums())
        depths = [x.shape[1] for x in self.walkers if x.shape[0] == total.shape[0]]
        left = self.factor((total.shape[0], self.choose(depths or self.sizes[1:])))
        if self.chance(0.3):
            left = self.narrowed(self.define(self.dot(left, self.choose(self.sizes[1:]))))
        start = self.choose([total, total, total, None, like(total, "negative"), self.alike(total)])
        product = self.dot(left, total.shape[1], start)
        self.say("assign", product if start else total + product, detail=total.detail)

    def _attend(self):
        """Two products, and a sum that is rescaled between them."""
        self.budget -= 1
        total, (depth, keys) = self.choose(self.sums()), self.sizes[1:3]
        rows, columns = total.shape
        scores = self.define(self.dot(self.factor((rows, depth)), keys))
        largest = Node("reduce", (scores,), ("max", 1), scores.type, (rows, 1))
        signs = where(binary(">", largest, 20), *(constant(n, scores.type) for n in (1, -1)))
        weights = self.narrowed(scores)
        self.say("assign", self.dot(weights, columns, total * signs), detail=total.detail)

    def _shift(self):
        x = self.choose(self.sums())
        largest = Node("reduce", (self.alike(x),), ("max", 1), x.type, (x.shape[0], 1))
        self.say("assign", x - self.small(x.type, largest.shape, largest), detail=x.detail)

    def _reload(self):
        factors = [
            x
            for x in self.scope
            if x.type == self.factor_type and x.shape and x not in self.mutable
        ]
        if factors:
            x = self.choose(factors)
            self.say("assign", self.factor(x.shape), detail=x.detail)

    def _swap(self):
        a = self.choose(self.sums())
        self.say("swap", a, self.alike(a))

    def _result(self, x=None):
        x = x or self.choose(self.sums())
        x = cast(x, self.choose(["float16", "bfloat16"])) if self.chance(0.3) else x
        name = self.buffer("out", x.type)
        start = self.room(name, math.prod(x.shape) + 128 * max(x.shape) * bool(self.indices))
        address = self.tile(name, start, x.shape, self.dense_strides(x.shape), False)
        self.stored(address, x)

    def _feedback(self):
        """A store to what later turns load."""
        if self.blocks == 1:
            x = self.narrowed(self.choose(self.sums()))
            self.stored(self.strided(point("source", self.tile_start()), x.shape), x)
