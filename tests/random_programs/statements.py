"""Random statements, and the memory that they use. The dialects add what is their own."""

import math

from .indexing import Indexing
from .tree import (
    FAR_BYTES,
    FLOATS,
    INTEGERS,
    SIGNED,
    Buffer,
    Node,
    Program,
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
from .values import FLOAT_TASTES, INTEGER_TASTES, Values

INPUT_SIZE = 2**15 - 32
SLOTS = 13
TASTES = {
    "define": 3,
    "assign": 4,
    "swap": 0.3,
    "store": 1.5,
    "mark": 1.5,
    "derive": 3,
    "round_trip": 1,
    "atomic": 0.7,
    "exchange": 0.3,
    "indexing": 0.5,
    "formulas": 0.05,
}
NESTED_TASTES = {"branch": 2, "loop": 2, "walk": 1, "jump": 1.5}
HOMES = "state.v{}", "table['v{}']", "items[{}]"


class Statements(Values, Indexing):
    """`lines` is the block being written. `result` is set in a helper, to what it returns."""

    tastes_of_its_own = {}

    def __init__(self, seed, is_far):
        super().__init__(seed)
        self.blocks, self.stages = self.choose([1, 1, 2, 3]), self.choose([1, 2, 3, 3, 4])
        self.target = self.choose(["sm_90a", "sm_90a", "sm_80"])
        self.lines, self.buffers, self.used, self.mutable = [], {}, {}, []
        self.count = self.depth = self.housed = 0
        self.in_loop, self.is_together, self.result = False, True, None
        self.budget = self.random.randint(3, 9)
        if focus := not is_far and self.choose([None, None, "indexing", "indexing", "formulas"]):
            self.tastes[focus], self.budget = 1000, self.random.randint(2, 3)
        else:
            self.tastes[self.choose([*TASTES, *self.tastes_of_its_own, "derive", "jump"])] = 12
        self.far_type = is_far and self.choose(["int8", "uint8", "uint8", "int16", "float32"])
        if is_far:
            quarter = 2**33 // bits(self.far_type)
            self.arguments["quarter"] = quarter - self.choose([0, 0, 1, 4, 5, 8, 16, 64])

    def program(self):
        self.start()
        while self.budget > 0:
            self.statement()
        if self.far_type:
            self._far()
        self.observe(self.scope)
        return self.finished()

    def finished(self):
        sizes = {name: self.used.get(x.storage, x.size) for name, x in self.buffers.items()}
        buffers = {
            name: Buffer(x.type, sizes[name], x.storage, x.start, x.contents, x.space)
            for name, x in self.buffers.items()
        }
        options = self.blocks, self.warps, self.stages, self.target
        return Program(self.dialect, block(self.lines), buffers, self.arguments, *options)

    def say(self, op, *parts, detail=None):
        self.lines.append(Node(op, parts, detail))

    def name(self, pattern="v{}"):
        self.count += 1
        return pattern.format(self.count)

    def define(self, value, op="define", is_mutable=True):
        name = self.name()
        if op == "define" and self.depth == 0 and self.housed < 4 and self.chance(0.1):
            name, self.housed = self.choose(HOMES).format(self.housed), self.housed + 1
        self.say(op, value, detail=name)
        variable = Node("variable", (), name, value.type, value.shape)
        self.scope = [*self.scope, variable]
        self.mutable = self.mutable + [variable] * is_mutable
        return variable

    def observe(self, variables):
        """Stores the variables that nothing has read, and some others."""
        read = {x.detail for line in self.lines for x in line.walk() if x.op == "variable"}
        for x in variables:
            if x.type[0] != "*" and (x.detail not in read or self.chance(0.4)):
                is_offset = x.type in SIGNED and math.prod(x.shape) <= 64 and self.chance(0.4)
                self.mark(self.whole(x)) if is_offset else self.store(self.whole(x))

    def whole(self, variable):
        return variable

    # Memory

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

    # Variables and control flow

    def statement(self):
        self.budget -= 1
        tastes = TASTES | self.tastes_of_its_own | (NESTED_TASTES if self.depth < 3 else {})
        if self.result:
            tastes = {name: tastes.get(name, 0) for name in ("assign", "branch", "loop", "jump")}
        elif self.far_type:
            tastes["far"] = 2
        getattr(self, f"_{self.weighted(tastes)}")()

    def _define(self):
        self.define(self.expression("bool" if self.chance(0.05) else self.type(), self.shape()))

    def target_like(self, test):
        found = [x for x in self.mutable if x.type != "bool" and test(x)]
        return found and self.choose(found)

    def _assign(self):
        if not (x := self.target_like(lambda x: True)):
            return self._define()
        value = self.expression(x.type, x.shape, self.choose([1, 2]))
        if self.chance(0.6):
            value = binary(self.choose("+-" if x.type in FLOATS else "++-*^"), x, value)
        elif x.type not in FLOATS and not x.shape and self.dialect == "cute" and self.chance(0.2):
            value = like(x, self.choose(["and", "or"]), value)
        self.say("assign", value, detail=x.detail)

    def _swap(self):
        a = self.target_like(lambda x: True)
        if b := a and self.target_like(
            lambda x: x is not a and (x.type, x.shape) == (a.type, a.shape)
        ):
            self.say("swap", a, b)

    def nested(self, write=None, **settings):
        def whole():
            known = len(self.scope)
            if write:
                write()
            else:
                for _ in range(self.choose([1, 1, 2, 3]) if self.budget > 0 else 1):
                    self.statement()
            if not self.result and not (
                self.lines and self.lines[-1].op in ("break", "continue", "return")
            ):
                self.observe(self.scope[known:])
            return block(self.lines)

        inner = {"lines": [], "scope": self.scope, "mutable": self.mutable, "depth": self.depth + 1}
        return self.with_(whole, **inner | settings)

    def governed(self, make):
        """What `make` gives, and whether it is the same for all of a block's threads."""
        is_uniform = self.dialect == "cute" and self.chance(0.4)
        return self.with_(make, is_uniform=is_uniform), is_uniform or self.dialect == "triton"

    def _branch(self):
        condition, is_uniform = self.governed(self.condition)
        is_together = self.is_together and is_uniform
        arms = [self.nested(is_together=is_together) for _ in range(self.choose([1, 2]))]
        self.say("if", condition, *(*arms, block([]))[:2])

    def _jump(self):
        op = self.choose(["break", "continue"] * 3 * self.in_loop + ["return"])
        if op == "return" and not self.result and not self.in_loop and self.chance(0.6):
            return self._assign()
        condition, is_uniform = self.governed(self.condition)
        if op == "return" and not self.result and self.chance(0.7):
            condition = like(binary("==", self.place(), 1), "and", condition)
            is_uniform = self.dialect == "triton"

        def body():
            if self.chance(0.3):
                self._assign()
            self.say(
                op, *[self.expression(*self.result, 1)] if op == "return" and self.result else []
            )

        self.say("if", condition, self.nested(body), block([]))
        self.is_together &= is_uniform

    def bounds(self):
        count = self.number("few", "few", "one", "zero", 2, 3, 4)
        if self.chance(0.3):
            count = self.below(self.pure("int32", (), 1), 5)
        step = self.number(1, 1, 1, 2, 3, -1, -3, "one", "few", "back", "back")
        start = self.number(0, 0, 0, 1, -2, "odd", "back")
        if self.chance(0.25):
            big = self.argument("big")
            start = self.choose([big, big * 2, self.argument("huge"), constant(2**31 - 4)])
            step = self.choose([step, step, big, constant(2**30)])
        if self.chance(0.1):
            return constant(2**31 - 1) - count, constant(2**31 - 1), self.number(2, 3, "few")
        if (
            all(x.op == "constant" for x in (start, count, step))
            and abs(start.detail) + abs(step.detail) < 99
        ):
            return start, constant(start.detail + count.detail * step.detail), step
        if start.detail == 0 and step.detail == 1:
            return start, count, step
        return start, start + count * step + self.choose([0, 0, 1, -1]), step

    def _loop(self):
        roll = self.random.random()
        if roll < 0.7:
            bounds, is_uniform = self.governed(self.bounds)
            return self.counted(*bounds, None, is_uniform)
        if roll < 0.8:
            items = [self.pure("int32", (), 1) for _ in range(2)]
            index = Node("variable", (), self.name("i{}"), "int32")
            bodies = self.bodies(index, None, self.dialect == "triton")
            return self.say("each", *items, *bodies, detail=(index.detail,))
        index = self.define(constant(0), is_mutable=False)
        limit, is_uniform = self.governed(lambda: self.below(self.pure("int32", (), 1), 5))
        counts = Node("assign", (index + 1,), index.detail)
        is_named = index.detail.isidentifier() and self.chance(0.3)
        tested = like(index + 1, "named", detail=index.detail) if is_named else index
        condition = binary("<", tested, limit if self.chance(0.5) else self.argument("few"))
        if self.chance(0.4):
            condition, is_uniform = (
                like(condition, "and", self.condition()),
                self.dialect == "triton",
            )
        body, otherwise = self.bodies(index, None, is_uniform)
        self.say("while", condition, block([counts] * (tested is index) + [body]), otherwise)

    def counted(self, start, stop, step, write, is_uniform):
        type = max(x.type for x in (start, stop, step))
        index = Node("variable", (), self.name("i{}"), type)
        style = self.choose(["plain"] * 4 + ["static", "rolled", "unrolled", "tuned"])
        bodies = self.bodies(index, write, is_uniform)
        self.say("for", start, stop, step, *bodies, detail=(index.detail, style, type))

    def bodies(self, index, write, is_uniform):
        """A loop's body, and its `else`."""
        is_together = self.is_together and is_uniform
        inside = {"scope": [*self.scope, index], "indices": [*self.indices, index]}
        body = self.nested(write, in_loop=True, is_together=is_together, **inside)
        if any(x.op == "return" for x in body.walk()) and self.dialect == "cute":
            self.is_together = False
        return body, self.nested(is_together=False) if self.chance(0.08) else block([])

    def call(self, type, shape):
        """A helper, which may change variables that live in objects."""
        if self.depth > 2:
            return self.leaf(type, shape)
        last = []

        def body():
            self.define(self.leaf(type, shape))
            for _ in range(self.choose([1, 2])):
                self.statement()
            last.append(self.expression(type, shape, 1))

        housed = [x for x in self.mutable if not x.detail.isidentifier()]
        settings = {"mutable": housed, "in_loop": False, "is_together": False}
        statements = self.nested(body, result=(type, shape), **settings)
        return Node("call", (statements, last[0]), self.chance(0.5), type, shape)
