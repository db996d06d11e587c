"""Random loads, stores and atomics, and the buffers that they use."""

import math

from .tree import (
    FAR_BYTES,
    FLOATS,
    INTEGERS,
    SIGNED,
    Buffer,
    Node,
    advance,
    as_type,
    binary,
    bits,
    block,
    cast,
    constant,
    like,
    point,
    spread,
    where,
)
from .values import FLOAT_TASTES, INTEGER_TASTES

INPUT_SIZE = 2**15 - 32


class Accesses:
    """A part of `Statements`."""

    def buffer(self, role, type, contents="wild", space="global"):
        """Two views of one storage have one type and size, and start at one element."""
        name = f"{role}_{type}"
        if name not in self.buffers:
            start = self.choose([0, 0, 0, 0, 1, 2, 4, 16]) * (space == "global")
            size = FAR_BYTES * 8 // bits(type) if space == "far" else INPUT_SIZE
            self.buffers[name] = Buffer(type, size, name, start, contents, space)
        return name

    def alias(self, name):
        self.buffers.setdefault(f"also_{name}", self.buffers[name])
        return f"also_{name}"

    def room(self, name, count, owners=None):
        """The start of `count` elements for each thread or program that no other store has."""
        owner, owners = owners or self.agent()
        count += self.choose([0, 0, 0, 1, -count % 16])
        start = self.used.get(name, 0)
        start += self.choose([-start % 16, -start % 16, 0])
        self.used[name] = start + count * owners
        return owner * count + start if owners > 1 else constant(start)

    def block_index(self):
        return Node("place", (), "block", "int32")

    def dense_strides(self, shape):
        order = self.random.sample(range(len(shape)), len(shape))
        return [
            constant(math.prod(shape[i] for i in order[: order.index(a)]))
            for a in range(len(shape))
        ]

    def strides(self, shape):
        strides = self.dense_strides(shape)
        for axis, stride in enumerate(strides):
            if stride.detail == 1 and self.chance(0.25):
                strides[axis] = self.number("one", "one", 2, -1, "back", 0)
            elif stride.detail > 1 and shape[axis] <= 128 and self.chance(0.5):
                strides[axis] = self.number("wide", "wide", "eight", "odd", 20, 34)
        return strides

    def origin(self):
        """Where a load starts."""
        start = self.number(0, 0, 0, 1, 4, 16, "wide", "eight", "odd")
        roll = self.random.random()
        if roll < 0.3:
            start += self.place() * self.number(1, 2, 4, 8, 16, "eight", "odd")
        elif roll < 0.5:
            type = self.choose([x for x in self.types if x not in FLOATS])
            wild = self.with_(lambda: self.expression(type, (), 1), is_pure=True)
            start += as_type(self.below(wild, 61), type if type in SIGNED else "int32")
        if self.indices and self.chance(0.6):
            start += self.below(self.choose(self.indices), 7) * self.number(1, 4, 16, "wide")
        return start

    def load(self, type, shape, contents="wild"):
        def make():
            name = self.buffer(contents, type, contents)
            return self.loaded(self.readable(name, shape), type)

        return self.with_(make, is_pure=True)

    def loaded(self, address, type):
        other = [self.constant(type)] if address.detail is True and self.chance(0.6) else []
        other = [constant(1, type)] if other and "small" in address.type else other
        return Node("load", (address, *other), self.way(), type, address.shape)

    def stored(self, address, value):
        self.say("store", address, value, detail=self.way())

    def way(self):
        return self.choose(["plain", "plain", "copy"])

    def maybe_mask(self, shape, probability=0.4):
        if not self.chance(probability):
            return None
        if self.chance(0.25) or not shape:
            return self.with_(lambda: self.condition(shape), is_pure=True)
        masks = []
        for axis in self.random.sample(range(len(shape)), self.choose([1, len(shape)])):
            index = self.along(shape, axis)
            if self.chance(0.3):
                index = index + self.place() * self.choose([1, 4, shape[axis]])
            bound = self.number("wide", "eight", "odd", "few", 4, 6, shape[axis] - 1)
            masks.append(binary(self.choose(["<"] * 5 + ["<=", ">", ">=", "!="]), index, bound))
        return spread(masks[0] if len(masks) == 1 else binary("&", masks[0], masks[-1]), shape)

    def store(self, value):
        value = cast(value, "int8") if value.type == "bool" else value
        name, size = self.buffer("out", value.type), math.prod(value.shape)
        if self.indices and self.chance(0.5):
            start = self.room(name, 3 * size) + self.below(self.indices[-1], 3) * size
        else:
            start = self.room(name, size)
        mask = self.maybe_mask(value.shape, 0.2)
        self.stored(self.strided(point(name, start), value.shape, mask=mask), value)

    def _store(self):
        self.store(self.pure(self.type(), self.shape()))

    def pure(self, type, shape, depth=2):
        return self.with_(lambda: self.expression(type, shape, depth), is_pure=True)

    def _formulas(self):
        """Many expressions of a few operators and operands, for the assembler to combine."""
        type = self.choose(INTEGERS + FLOATS[:3] * 2 + ("int32",) * 3)
        shape = (self.warps * self.choose([32, 64, 128]),)
        shape = self.choose([(), (), (2,), (4,)]) if self.dialect == "cute" else shape
        name = self.buffer("wild", type)
        operands = []
        for start in self.random.sample(range(0, 16384, 16), 3):
            pointer = point(name, self.agent()[0] * math.prod(shape) + start)
            operands.append(self.define(self.loaded(self.strided(pointer, shape), type)))
        kinds = [*(FLOAT_TASTES if type in FLOATS else INTEGER_TASTES), "select", "cast", "mixed"]
        tastes = dict.fromkeys([*kinds, "load", "call"], 0.001)
        tastes |= dict.fromkeys(self.random.sample(kinds, 3), 1)
        settings = {"tastes": tastes, "scope": operands, "has_operands": True}
        settings["types"] = [type] * 4 + ["int32"]
        for _ in range(3):
            self.store(self.with_(lambda: self.pure(type, shape, 3), **settings))

    def _mark(self):
        type = self.choose([x for x in self.types if x not in FLOATS])
        shape = self.shape()
        self.mark(self.pure(type, shape if math.prod(shape) <= 64 else ()))

    def _round_trip(self):
        """Writes a value, reads it back in another order, and perhaps overwrites it."""
        value = self.pure(self.type(), self.shape(), 1)
        name, size = self.buffer("out", value.type), math.prod(value.shape)
        start = self.room(name, size + 1)
        first = self.strided(
            point(name, start), value.shape, mask=self.maybe_mask(value.shape, 0.2)
        )
        self.stored(first, value)
        other = self.alias(name) if self.chance(0.3) else name
        second = self.strided(point(other, start + self.choose([0, 0, 1])), value.shape)
        back = self.define(self.loaded(self.choose([first, second, second]), value.type))
        if self.chance(0.6):
            self.stored(self.choose([first, second]), back + 1)

    def _scratch(self):
        """A load or a store in the one place that all such statements share, each in its order."""
        type, shape = self.types[-1], self.shapes[-1]
        name = self.buffer("out", type)
        self.scratch = self.scratch or self.room(name, math.prod(shape) + 1)
        start = self.scratch + self.choose([0, 0, 0, 1])
        address = self.strided(point(name, start), shape, mask=self.maybe_mask(shape, 0.1))
        if self.chance(0.5):
            return self.stored(address, self.pure(type, shape, 1))
        self.use(address)

    def atomic_operands(self, shape):
        type = self.choose(["int32", "int32", "uint32", "int64", "uint64", "float32", "float16"])
        if type in FLOATS:
            kind = self.choose(["add", "add", "max", "min"] if type == "float32" else ["add"])
            return kind, self.with_(lambda: self.small(type, shape), is_pure=True)
        return self.choose(["add", "add", "max", "min", "and", "or", "xor"]), self.pure(
            type, shape, 1
        )

    def _atomic(self):
        """Every thread and program updates the same few elements."""
        shape = self.shape() if self.dialect == "triton" else ()
        kind, value = self.atomic_operands(shape)
        name = self.buffer("totals", value.type, "small")
        start = self.room(name, 61, (None, 1))
        index = self.below(self.pure("int32", shape, 1), self.choose([3, 16, 61]))
        mask = self.maybe_mask(shape) if self.dialect == "triton" else None
        self.say("atomic", self.at(point(name, start + index), mask), value, detail=kind)

    def _exchange(self):
        shape = self.shape() if self.dialect == "triton" else ()
        kind, value = self.atomic_operands(shape)
        kind = "xchg" if value.type not in FLOATS and self.chance(0.3) else kind
        name = self.buffer("totals", value.type, "small")
        address = self.strided(point(name, self.room(name, math.prod(shape))), shape)
        self.define(Node("exchange", (address, value), kind, value.type, shape))
        if self.chance(0.5):
            self.define(self.loaded(address, value.type))

    def at(self, pointer, mask=None):
        parts = (pointer,) if mask is None else (pointer, mask)
        return Node("at", parts, mask is not None, pointer.type, pointer.shape)

    def far_offset(self):
        """Up to four quarters of the far buffer, in int32 arithmetic that may overflow."""
        quarter, count = self.argument("quarter"), self.choose([2, 2, 3, 4, 4])
        turn = self.below(self.choose(self.indices or [self.block_index()]), 3)
        return self.choose(
            [
                quarter * count,
                quarter + quarter,
                binary("<<", quarter, count // 2),
                quarter * binary("min", self.argument("few") + 1, 4),
                (turn + 2) * quarter,
                (self.block_index() + 2) * quarter,
                constant(self.arguments["quarter"]) * count,
                binary("//", quarter * 12, 3),
                quarter * 7 - quarter * 3,
                like(quarter * -count, "negative"),
                where(binary(">", quarter * 2, 0), quarter * 4, quarter),
                binary("max", quarter * count, quarter),
                binary("%", quarter * 9, cast(quarter, "int64") * 5),
            ]
        )

    def _far(self):
        name, shape = self.buffer("far", self.far_type, space="far"), self.shape()
        size, quarter = math.prod(shape), self.argument("quarter")
        own = self.agent()[0] * size + self.number(0, 0, 1, "wide", "odd")
        if self.chance(0.35) and self.depth < 2:
            step = self.choose([quarter, quarter * 2])
            return self.walk(name, shape, own, step, constant(5 if step is quarter else 3))
        start, strides, mask = self.far_offset(), self.dense_strides(shape), self.maybe_mask(shape)
        start = self.define(start, is_mutable=False) if self.chance(0.3) else start
        if len(shape) > 1 and 1 < shape[0] <= 5 and self.chance(0.6):
            start, strides = constant(0), [quarter, *self.dense_strides(shape[1:])]
        elif shape and self.chance(0.5):
            limit = self.far_offset() + self.number(0, 5, "wide", "odd")
            mask = spread(binary("<", start + own + self.along(shape, 0), limit), shape)
        self.use(self.strided(point(name, start + own), shape, strides, mask))

    def use(self, address):
        """Loads from an address, or stores to it if that is far."""
        buffer = self.buffers[address.type[1:]]
        if buffer.space == "far" and self.chance(0.5):
            return self.stored(address, self.pure(buffer.type, address.shape, 1))
        value = self.loaded(address, buffer.type)
        if target := self.target_like(lambda x: x.shape == address.shape):
            total = binary(self.choose("+-"), target, self.converted(value, target.type))
            return self.say("assign", total, detail=target.detail)
        self.define(value)

    def _walk(self):
        shape, step = self.shape(), self.number("wide", "odd", "eight", "one", 2, 16, "back")
        name = self.buffer("wild", self.type())
        self.walk(name, shape, self.origin() + 128, step, self.number("few", "few", 3, "one"))

    def walk(self, name, shape, start, step, turns):
        """A loop that carries an offset or a pointer."""
        strides = self.dense_strides(shape)
        is_pointer, is_whole = self.chance(0.5), self.dialect == "triton" and self.chance(0.7)
        first = self.offsets(start, shape, strides) if is_whole else start
        if not self.target_like(lambda x: x.shape == shape):
            self.define(self.leaf(self.buffers[name].type, shape))
        at = self.define(point(name, first) if is_pointer else first, is_mutable=False)
        pointer = at if is_pointer else point(name, at)

        def body():
            mask = self.maybe_mask(shape, 0.3)
            self.use(
                self.at(pointer, mask) if is_whole else self.strided(pointer, shape, strides, mask)
            )
            moved = advance(at, step) if is_pointer else at + step
            if not is_pointer and self.chance(0.15):
                moved = self.choose([at * 2, binary("//", at, 2)]) if "wild" in name else moved
            if self.chance(0.2):
                changes = self.nested(lambda: self.say("assign", moved, detail=at.detail))
                self.say("if", self.condition(), changes, block([]))
            else:
                self.say("assign", moved, detail=at.detail)
            if self.chance(0.4):
                self.statement()

        self.counted(constant(0), turns, constant(1), body, is_uniform=True)
