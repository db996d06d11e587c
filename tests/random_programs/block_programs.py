"""Random `tegula.triton` programs."""

import math

from .statements import SLOTS, Statements
from .tree import (
    FLOATS,
    SIGNED,
    UNSIGNED,
    Node,
    advance,
    as_type,
    binary,
    bits,
    cast,
    constant,
    iota,
    like,
    point,
    spread,
    where,
)

EXTENTS = 1, 2, 2, 4, 4, 8, 8, 16, 16, 32, 32, 64, 128, 256, 512, 1024
RAGGED = 3, 5, 6, 12, 24, 100
DERIVATIONS = {"reduce": 3, "scan": 1.5, "permute": 2, "reshape": 2, "slice": 1, "dot": 1}
DERIVATIONS |= dict.fromkeys(["flip", "join", "split", "gather", "sort", "histogram", "rows"], 0.6)


class BlockProgram(Statements):
    dialect = "triton"
    tastes_of_its_own = {"masks": 0.5}

    def start(self):
        self.warps = self.choose([1, 1, 2, 4, 4, 4, 8])
        self.extents = EXTENTS + RAGGED * self.choose([0, 0, 2])
        self.limit = self.warps * self.choose([16, 64, 128, 256])
        self.shapes = [self.new_shape() for _ in range(2)]
        self.define(self.expression("int32", (), 1))
        self.define(self.load(self.type(), self.shapes[0]))

    def new_shape(self):
        rank = self.choose([1, 2, 2, 3])
        shapes = [tuple(self.choose(self.extents) for _ in range(rank)) for _ in range(12)]
        return max((x for x in [(4,) * min(rank, 2), *shapes] if self.fits(x)), key=math.prod)

    def fits(self, shape, limit=None):
        return math.prod(1 << (n - 1).bit_length() for n in shape) <= (limit or self.limit)

    def shape(self):
        return self.choose([(), *self.shapes, *[x.shape for x in self.scope[-3:]]])

    def place(self):
        return self.block_index()

    def agent(self):
        return self.block_index(), self.blocks

    along = staticmethod(iota)

    def offsets(self, start, shape, strides):
        for axis, stride in enumerate(strides):
            term = iota(shape, axis) if stride.detail == 1 else iota(shape, axis) * stride
            start = start + term
        return start

    def strided(self, pointer, shape, strides=None, mask=None):
        strides = strides or self.dense_strides(shape)
        if pointer.op == "point" and self.chance(0.6):
            return self.at(
                point(pointer.detail, self.offsets(*pointer.parts, shape, strides)), mask
            )
        for axis, stride in enumerate(strides):
            pointer = advance(pointer, iota(shape, axis) * stride)
        return self.at(pointer, mask)

    def readable(self, name, shape):
        start, strides, mask = self.origin(), self.strides(shape), self.maybe_mask(shape)
        if len(shape) == 2 and self.chance(0.1):
            origin = [self.number(0, 0, 4, -1, "few", "back") for _ in shape]
            extents = [self.number("wide", "odd", "eight", n) for n in shape]
            parts = point(name, start + 4096), *strides, *origin, *extents
            return Node("box", parts, "pointer", f"*{name}", shape)
        if len(shape) > 1 and self.chance(0.08):
            return self.turned(name, shape, mask)
        if self.chance(0.55):
            backwards = any(x.detail in (-1, "back") for x in strides)
            return self.strided(
                point(name, start + 16384 if backwards else start), shape, strides, mask
            )
        x = self.offsets(start, shape, self.dense_strides(shape))
        x = self.choose(
            [
                binary("%", x, self.number("wide", "odd", "eight", 24, 64)),
                binary("%", x - 8, self.number("wide", 16)) + 64,
                binary("//", x, self.number(2, 4, "few")),
                x * 2,
                binary("&", x, self.choose([63, -4, 0x1F3])),
                binary(self.choose("^|"), x, self.choose([1, 2, 8])),
                binary(self.choose(["min", "max"]), x, self.number("wide", "odd", 6)),
                constant(8000) - x,
                binary("//", x, 8) * 16 + binary("%", x, 8),
                binary("<<", binary(">>", x, 2), 3) + binary("&", x, 3),
                where(binary("<", x, self.argument("wide") * 4), x, constant(3, x.type)),
                cast(x, "int64"),
                cast(cast(x, "uint8"), "int32"),
                cast(cast(x, "int8"), "int32") + 128,
                self.below(x + self.argument("big") * 2, self.choose([61, 64])),
            ]
        )
        return self.at(point(name, x), mask)

    def turned(self, name, shape, mask):
        """Pointers that are chosen among, and then permuted."""
        other = shape[::-1]
        a, b = (
            point(name, self.offsets(self.origin(), other, self.dense_strides(other)))
            for _ in range(2)
        )
        pointers = where(self.maybe_mask(other, 1), a, b) if self.chance(0.5) else a
        order = tuple(range(len(shape)))[::-1]
        return self.at(Node("permute", (pointers,), order, a.type, shape), mask)

    def _masks(self):
        """Single bits change threads too."""
        x = self.pure("bool", self.choose(self.shapes), 1)
        for _ in range(self.choose([1, 2])):
            kind = self.choose(["permute", "reshape", "slice", "flip", "join", "split", "gather"])
            x = x.shape and getattr(self, f"_{kind}")(x, self.random.randrange(len(x.shape))) or x
        type = self.type()
        address = self.strided(point(self.buffer("wild", type), self.origin()), x.shape, mask=x)
        self.define(self.loaded(address, type) if self.chance(0.6) else cast(x, type))

    def mark(self, x):
        """A store whose place tells all 64 bits of `x`."""
        name, shape = self.buffer("out", "int8"), x.shape
        strides = [stride * SLOTS for stride in self.dense_strides(shape)]
        rows = self.offsets(self.room(name, math.prod(shape) * SLOTS), shape, strides)
        pointer = advance(point(name, rows), self.below(x, SLOTS))
        self.stored(self.at(pointer), constant(self.count % 100, "int8"))

    def derived(self, x):
        for _ in range(self.choose([1, 1, 2])):
            if x.shape:
                axis = self.random.randrange(len(x.shape))
                x = getattr(self, f"_{self.weighted(DERIVATIONS)}")(x, axis) or x
        return x

    def _derive(self):
        x = self.recent(lambda x: x.shape and x.type[0] != "*" and x.type != "bool")
        x = self.derived(x or self.load(self.type(), self.shapes[0]))
        if self.depth and (target := self.target_like(lambda other: other.shape == x.shape)):
            return self.say("assign", self.converted(x, target.type), detail=target.detail)
        self.define(x)

    def summable(self, x):
        """Terms that add up exactly, and the type of their sum."""
        if x.type in FLOATS:
            type = x.type if math.prod(x.shape) <= 64 else "float32"
            return self.small(type, x.shape, x), type
        return x, x.type if bits(x.type) >= 32 else "int32" if x.type in SIGNED else "uint32"

    def _reduce(self, x, axis):
        kinds = ["sum", "sum", "max", "min", "argmax", "argmin"]
        kind, type = self.choose(kinds + ["xor", "or"] * (x.type not in FLOATS)), x.type
        operand = x
        if kind == "sum":
            operand, type = self.summable(x)
        elif kind.startswith("arg"):
            operand, type = self.ordered(x), "int32"
        elif kind in ("max", "min") and bits(type) < 32:
            type = "float32" if type in FLOATS else "int32"
        if kind in ("sum", "max", "min") and self.chance(0.2):
            return Node("reduce", (operand,), (kind, None), type)
        keeps = self.chance(0.6)
        shape = x.shape[:axis] + (1,) * keeps + x.shape[axis + 1 :]
        result = Node("reduce", (operand,), (kind, axis), type, shape)
        return x - self.converted(result, x.type) if keeps and self.chance(0.7) else result

    def ordered(self, x):
        return where(binary("==", x, x), x, constant(0, x.type)) if x.type in FLOATS else x

    def _scan(self, x, axis):
        kind, type = (
            self.choose(["sum", "sum", "max", "sum" if x.type in FLOATS else "product"]),
            x.type,
        )
        if kind == "sum":
            x, type = self.summable(x)
            type = "float32" if type == "bfloat16" else type
        elif kind == "max":
            x = self.ordered(x)
        return Node("scan", (x,), (kind, axis, self.chance(0.3)), type, x.shape)

    def _permute(self, x, axis):
        order = tuple(self.random.sample(range(len(x.shape)), len(x.shape)))
        return Node("permute", (x,), order, x.type, tuple(x.shape[i] for i in order))

    def _reshape(self, x, axis):
        shape = self.factored(math.prod(x.shape), self.choose([1, 2, 2, 3]))
        return Node("reshape", (x,), None, x.type, shape)

    def _slice(self, x, axis):
        extent = x.shape[axis]
        start = self.random.randrange(extent)
        index = self.choose(
            [
                start,
                slice(start, None),
                slice(start + 1),
                slice(start, None, 2),
                slice(start, None, -1),
            ]
        )
        kept = () if isinstance(index, int) else (len(range(extent)[index]),)
        shape = x.shape[:axis] + kept + x.shape[axis + 1 :]
        return Node("slice", (x,), (*[slice(None)] * axis, index), x.type, shape)

    def _flip(self, x, axis):
        return like(x, "flip", detail=axis)

    def _join(self, x, axis):
        if len(x.shape) < 4 and self.fits(x.shape):
            return Node("join", (x, self.pure(x.type, x.shape, 1)), None, x.type, (*x.shape, 2))

    def _split(self, x, axis):
        if x.shape[-1] % 2 == 0:
            half = *x.shape[:-1], x.shape[-1] // 2
            pairs = Node("reshape", (x,), None, x.type, (*half, 2))
            return Node("split", (pairs,), self.choose([0, 1]), x.type, half)

    def _gather(self, x, axis):
        index = self.below(cast(self.pure("int32", x.shape, 1), "int32"), x.shape[axis])
        return like(x, "gather", index, detail=axis)

    def _sort(self, x, axis):
        if x.shape[-1] <= 64:
            return like(self.ordered(x), "sort", detail=self.chance(0.5))

    def _histogram(self, x, axis):
        values = binary("%", self.converted(x, "int32"), 20)
        return Node("histogram", (values,), None, "int32", (self.choose([4, 16, 12, 32]),))

    def _rows(self, x, axis):
        """Rows of a table, chosen by a block."""
        shape = x.shape[0], self.choose([4, 8, 32])
        if len(x.shape) == 1 and self.fits(shape, 2 * self.limit):
            x = as_type(x, "int32") if x.type in UNSIGNED else x
            rows = self.below(self.converted(x, "int32") if x.type in FLOATS else x, 61)
            rows = Node("reshape", (rows,), None, rows.type, (shape[0], 1))
            offsets = rows * self.argument("wide", "odd") + iota(shape, 1)
            type = self.type()
            return self.loaded(self.at(point(self.buffer("wild", type), offsets)), type)

    def _dot(self, x, axis):
        if len(x.shape) < 2 or x.shape[-1] > 64:
            return None
        *batch, rows, depth = x.shape
        columns = self.choose([depth, depth, 8, 16, 32])
        shape, other = (*batch, rows, columns), (*batch, depth, columns)
        if not self.fits(shape, 4 * self.limit) or not self.fits(other, 4 * self.limit):
            return None
        type = self.choose(["float16", "float16", "bfloat16", "float32", "int8"])
        total = "int32" if type == "int8" else "float32"
        start = self.small(total, shape) if self.chance(0.4) else spread(constant(0, total), shape)
        precision = self.choose([None, "ieee", "tf32x3"]) if type == "float32" else None
        factors = self.small(type, x.shape, x), self.small(type, other)
        return Node("dot", (*factors, start), precision, total, shape)
