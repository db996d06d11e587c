"""Random variables and control flow. The dialects add what is their own."""

import math

from .accesses import Accesses
from .indexing import Indexing
from .tree import (
    FLOATS,
    SIGNED,
    Buffer,
    Node,
    Program,
    binary,
    bits,
    block,
    constant,
    like,
)
from .values import Values

SLOTS = 13
TASTES = {
    "define": 3,
    "assign": 4,
    "swap": 0.3,
    "store": 1.5,
    "mark": 1.5,
    "derive": 3,
    "round_trip": 1,
    "scratch": 1,
    "atomic": 0.7,
    "exchange": 0.3,
    "indexing": 0.5,
    "formulas": 0.05,
}
NESTED_TASTES = {"branch": 2, "loop": 2, "walk": 1, "jump": 1.5}
IN_HELPERS = "assign", "scratch", "branch", "loop", "jump"
HOMES = "state.v{}", "table['v{}']", "items[{}]"


class Statements(Values, Accesses, Indexing):
    """`lines` is the block being written. `result` is set in a helper, to what it returns."""

    tastes_of_its_own = {}

    def __init__(self, seed, is_far):
        super().__init__(seed)
        self.blocks, self.stages = self.choose([1, 1, 2, 3]), self.choose([1, 2, 3, 3, 4])
        self.target = self.choose(["sm_90a", "sm_90a", "sm_80"])
        self.lines, self.buffers, self.used, self.mutable = [], {}, {}, []
        self.count = self.depth = self.housed = 0
        self.in_loop, self.is_together, self.result = False, True, None
        self.budget, self.scratch = self.random.randint(3, 9), None
        if focus := not is_far and self.choose([None, None, "indexing", "indexing", "formulas"]):
            self.tastes[focus], self.budget = 1000, self.random.randint(2, 3)
        elif self.chance(0.25):
            self.tastes |= {"scratch": 15, "loop": 5, "jump": 6, "call": 10}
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

    def statement(self):
        self.budget -= 1
        tastes = TASTES | self.tastes_of_its_own | (NESTED_TASTES if self.depth < 3 else {})
        if self.result:
            tastes = {name: tastes.get(name, 0) for name in IN_HELPERS}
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
            if self.scratch and self.chance(0.5):
                self._scratch()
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
