"""Random `tegula.cute` programs."""

import math

from .statements import SLOTS, Statements
from .tree import FLOATS, SIGNED, Node, as_type, binary, bits, constant, iota, point

SHAPES = (2,), (3,), (4,), (4,), (8,), (8,), (16,), (2, 2), (2, 4), (4, 2), (3, 4), (2, 8)


class ThreadProgram(Statements):
    dialect = "cute"
    tastes_of_its_own = {
        "put": 1,
        "view": 1,
        "shared": 1,
        "warp": 0.7,
        "staged_copy": 0.15,
        "multiply": 0.15,
    }

    def start(self):
        self.warps = self.choose([1, 1, 2, 4])
        self.shapes = self.choose([[()], [(), (), self.choose(SHAPES)], [(), self.choose(SHAPES)]])
        self.registers = None
        if self.chance(0.3):
            on_host = self.with_(lambda: self.expression("int32"), is_uniform=True)
            self.define(on_host, "host", is_mutable=False)
        self.define(self.place() * self.number(1, 1, 8, "big") + self.number(0, 0, "big", "back"))
        self.define(self.expression(self.type(), self.shapes[-1], 1))
        if self.chance(0.35):
            type = self.choose([x for x in self.types if x in SIGNED + FLOATS])
            value = self.expression(type, (self.choose([2, 4, 5]),), 1)
            self.registers = self.define(value, "registers", is_mutable=False)

    def shape(self):
        return self.choose(self.shapes)

    def place(self):
        return Node(
            "place", (), "block" if self.is_uniform or self.chance(0.15) else "thread", "int32"
        )

    def thread(self):
        return Node("place", (), "thread", "int32")

    def agent(self):
        threads = 32 * self.warps
        if self.blocks == 1:
            return self.thread(), threads
        return self.block_index() * threads + self.thread(), self.blocks * threads

    along = staticmethod(iota)

    def whole(self, variable):
        if variable is not self.registers:
            return variable
        return Node("contents", (), variable.detail, variable.type, variable.shape)

    def read(self, variable):
        return self.whole(variable)

    def leaf(self, type, shape):
        if self.registers and not shape and not self.is_uniform and self.chance(0.2):
            x = self.registers
            return self.converted(Node("element", (self.register_index(),), x.detail, x.type), type)
        return super().leaf(type, shape)

    def register_index(self):
        count = self.registers.shape[0]
        if self.chance(0.7):
            return constant(self.random.randrange(count))
        return self.below(self.choose([*self.indices, self.thread()]), count)

    def _put(self):
        if not (x := self.registers):
            return self._assign()
        self.say("put", self.register_index(), self.pure(x.type, ()), detail=x.detail)

    def strided(self, pointer, shape, strides=None, mask=None):
        if not shape:
            return self.at(pointer)
        parts = pointer, *(strides or self.dense_strides(shape)), *[mask] * (mask is not None)
        return Node("tile", parts, mask is not None, pointer.type, shape)

    def readable(self, name, shape):
        start = self.origin() + self.thread() * self.choose([math.prod(shape), 8, 1]) + 256
        return self.strided(point(name, start), shape, self.strides(shape), self.maybe_mask(shape))

    def _view(self):
        """A pointer that a layout with run-time extents and strides has moved."""
        extents = self.number(2, 4, "few", "eight"), self.number(3, 8, "odd")
        strides = [self.number(1, "one", 4, "odd", "wide", "back") for _ in extents]
        name = self.buffer("wild", self.type())
        if self.far_type and self.chance(0.6):
            name = self.buffer("far", self.far_type, space="far")
            extents, strides[0] = (
                (constant(self.choose([3, 5])), extents[1]),
                self.argument("quarter"),
            )
        kind = self.choose(
            ["index", "coordinate", "domain_offset", "local_tile", "local_partition"]
        )
        counts = [extents[0] * extents[1]] if kind == "index" else extents
        if kind.startswith("local"):
            counts = (
                [binary("//", n + 1, 2) for n in extents] if kind == "local_tile" else [constant(4)]
            )
        coordinate = [self.below(self.pure("int32", (), 1), n) for n in counts]
        start = point(name, self.thread() + 256)
        moved = Node("view", (start, *extents, *strides, *coordinate), kind, start.type)
        self.define(self.loaded(self.strided(moved, self.shape()), self.buffers[name].type))

    def mark(self, x):
        """A store whose place tells all 64 bits of `x`."""
        if x.shape:
            index = tuple(self.random.randrange(extent) for extent in x.shape)
            x = Node("slice", (x,), index, x.type)
        name, index = self.buffer("out", "int8"), self.below(x, SLOTS)
        index = index if x.type in SIGNED else as_type(index, "int32")
        pointer = point(name, self.room(name, SLOTS) + index)
        self.stored(self.at(pointer), constant(self.count % 100, "int8"))

    def _derive(self):
        x = self.recent(lambda x: x.shape and x.type != "bool")
        if not x:
            return self._assign()
        self.define(self.derived(self.read(x)))

    def derived(self, x):
        if not x.shape:
            return x
        roll = self.random.random()
        if self.chance(0.2):
            index = self.below(self.thread(), math.prod(x.shape))
            flat = Node("reshape", (x,), None, x.type, (math.prod(x.shape),))
            return Node("gather", (flat, index), 0, x.type)
        axis = self.choose([None, *range(2)]) if len(x.shape) == 2 else None
        rest = () if axis is None else (x.shape[1 - axis],)
        if roll < 0.5:
            kind = self.choose(["sum", "max", "min"])
            if x.type in FLOATS:
                x = self.small(x.type, x.shape, x) if kind == "sum" else binary(kind, x, 0.5)
            x = Node("reduce", (x,), (kind, axis), x.type, rest)
        elif roll < 0.75:
            x = Node(
                "reshape",
                (x,),
                None,
                x.type,
                self.factored(math.prod(x.shape), self.choose([1, 2])),
            )
        else:
            index = [self.random.randrange(extent) for extent in x.shape]
            index = [slice(None) if axis == 1 - i else n for i, n in enumerate(index)]
            x = Node("slice", (x,), tuple(index), x.type, rest)
        return x

    def _shared(self):
        """Threads pass values to each other, through shared or global memory."""
        if not self.is_together:
            return self._round_trip()
        value, threads = self.pure(self.type(), self.shape(), 1), 32 * self.warps
        size = math.prod(value.shape)
        pitch, is_shared = size + self.choose([0, 0, 1, 4]), self.chance(0.7)
        if is_shared and pitch * threads * bits(value.type) <= 2**16:
            name = self.buffer(self.name("shared{}"), value.type, space="shared")
            start = self.room(name, pitch * threads, (None, 1))
        else:
            name = self.buffer("out", value.type)
            start = self.room(name, pitch * threads, (self.block_index(), self.blocks))
        thread = self.thread()
        self.stored(self.strided(point(name, start + thread * pitch), value.shape), value)
        self.say("barrier")
        other = self.choose(
            [
                binary("^", thread, 1),
                constant(threads - 1) - thread,
                self.below(self.pure("int32", (), 1), threads),
            ]
        )
        mask = self.maybe_mask(value.shape, 0.2)
        address = self.strided(point(name, start + other * pitch), value.shape, mask=mask)
        self.define(self.loaded(address, value.type))
        if self.in_loop:
            self.say("barrier")

    def _warp(self):
        if not self.is_together:
            return self._assign()
        x, roll = self.pure(self.type(), (), 1), self.random.random()
        if roll < 0.5:
            way = self.choose(["", "_up", "_down", "_bfly"])
            lane = self.number(1, 5, "few") if way else self.below(self.pure("int32", (), 0), 32)
            self.define(Node("shuffle", (x, lane), way, x.type))
        elif roll < 0.85:
            kind = self.choose(["sum", "max", "min"])
            x = self.small(x.type, (), x) if kind == "sum" and x.type in FLOATS else x
            self.define(Node("warp", (x,), (kind, self.choose([2, 8, 32, 32])), x.type))
        else:
            self.define(Node("vote", (self.pure("bool", (), 1),), None, "int32"))

    def matrix(self, name, shape):
        """The pointer and the strides of a tile that is the whole block's."""
        if "out" in name or "totals" in name:
            start = self.room(name, math.prod(shape), (self.block_index(), self.blocks))
            return point(name, start), *self.dense_strides(shape)
        start = self.number(0, 1, 16, "wide", "odd") + self.block_index() * self.number(8, "odd")
        return point(name, start + 2048), *self.strides(shape)

    def _staged_copy(self):
        if not self.is_together:
            return self._store()
        type, columns = self.type(), self.choose([4, 8, 32])
        threads, values = (
            (32 * self.warps // columns, columns),
            self.choose([(1, 1), (1, 4), (2, 1), (2, 2)]),
        )
        shape = threads[0] * values[0] * self.choose([1, 2]), threads[1] * values[1]
        bounds = (
            constant(0),
            constant(0),
            *[self.number(n, n - 1, "wide", "odd", "eight") for n in shape],
        )
        boxes = [
            Node("box", (*self.matrix(name, shape), *bounds), None, f"*{name}", shape)
            for name in (self.buffer("wild", type), self.buffer("out", type))
        ]
        self.say("copy", *boxes, detail=(threads, values, bits(type) >= 32 and self.chance(0.7)))

    def _multiply(self):
        if not self.is_together:
            return self._store()
        type = self.choose(["float16", "bfloat16", "int8", "float32"])
        down = self.choose([n for n in (1, 2, 4) if n <= self.warps])
        atoms = down, self.warps // down, 1
        rows, columns, depth = 16 * down, 8 * atoms[1] * self.choose([1, 2]), self.choose([16, 32])
        if type == "float32":
            atoms, depth = (8 * down, 4 * atoms[1], 1), 4
        factors = self.buffer("small", type, "small")
        sums = self.buffer("totals", "int32" if type == "int8" else "float32", "small")
        tiles = [
            Node("tile", self.matrix(name, shape), False, f"*{name}", shape)
            for name, shape in (
                (factors, (rows, depth)),
                (factors, (columns, depth)),
                (sums, (rows, columns)),
            )
        ]
        self.say("product", *tiles, detail=atoms)
