"""Random block-level programs, each as a kernel and as the NumPy code that means the same."""

import importlib.util
import math
import random

import numpy as np

INPUT_SIZE = 1 << 15
TYPES = ("int8", "int16", "int32", "int32", "int64")


class Program:
    """Blocks hold integers, so that every order of evaluation gives the same bits."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.type = self.random.choice(TYPES)
        self.warps = self.random.choice((1, 2, 4, 4, 8))
        self.kernel, self.reference = [], []
        self.indent = 1
        self.shapes = {}
        self.count = self.stored = 0
        self.load()
        for _ in range(self.random.randint(3, 12)):
            self.step()
        for name in list(self.shapes)[-3:]:
            self.store(name)

    def line(self, kernel, reference=None):
        self.kernel.append("    " * self.indent + kernel)
        self.reference.append("    " * self.indent + (reference or kernel))

    def define(self, shape, kernel, reference=None, name=None):
        self.count += 1
        name = name or f"v{self.count}"
        self.line(
            f"{name} = ({kernel}).to(tl.{self.type})",
            f"{name} = np.asarray({reference or kernel}).astype(np.{self.type})",
        )
        self.shapes[name] = tuple(shape)
        return name

    def pick(self, test=lambda shape: True):
        names = [name for name, shape in self.shapes.items() if test(shape)]
        return self.random.choice(names[-4:]) if names else self.load()

    def shape(self, bits=None):
        rank = self.random.randint(1, 3)
        bits = self.random.randint(0, 11) if bits is None else bits
        cuts = [0, *sorted(self.random.randint(0, bits) for _ in range(rank - 1)), bits]
        return tuple(1 << (cuts[i + 1] - cuts[i]) for i in range(rank))

    @staticmethod
    def axis(shape, axis):
        index = ", ".join(":" if i == axis else "None" for i in range(len(shape)))
        return f"tl.arange(0, {shape[axis]})[{index}]"

    def dense_offsets(self, shape):
        order = self.random.sample(range(len(shape)), len(shape))
        strides = [math.prod(shape[i] for i in order[: order.index(a)]) for a in range(len(shape))]
        return " + ".join(f"{self.axis(shape, a)} * {s}" for a, s in enumerate(strides))

    def load(self, shape=None):
        shape = shape or self.shape()
        choice = self.random.choice
        start = choice(("0", "1", "4", "16", "wide", "odd"))
        at = choice(
            (
                "{}",
                "{}",
                "{}",
                "({}) % wide",
                "({}) % odd",
                "({}) % 24",
                "({}) // 4",
                "({}) * 2",
                "({}) & 63",
                "({}) ^ 2",
                "8000 - ({})",
                "({}) // 8 * 16 + ({}) % 8",
                "tl.where(({}) < wide * 4, {}, 3)",
                "({}).to(tl.int64)",
                "({}).to(tl.uint8).to(tl.int32)",
            )
        ).replace("{}", f"{self.dense_offsets(shape)} + {start}")
        along = self.axis(shape, self.random.randrange(len(shape)))
        bound = choice(("wide", "odd", "4", "6", "wide - 16"))
        mask = choice(("True", f"{along} {choice(('<', '<=', '>', '>=', '!='))} {bound}"))
        return self.define(
            shape, f"tl.load(x + ({at}), {mask}, 7)", f"np.where({mask}, x[{at}], 7)"
        )

    def store(self, name):
        shape = self.shapes[name]
        at = f"{self.stored} + {self.dense_offsets(shape) if shape else 0}"
        self.stored += math.prod(shape) + self.random.choice((0, 0, 0, 1))
        self.line(f"tl.store(out + ({at}), {name})", f"out[{at}] = {name}")
        return at

    def step(self):
        self.random.choice(
            (
                *[self.combine, self.broadcast, self.reduce, self.permute, self.reshape] * 2,
                *(self.load, self.scan, self.flip, self.join, self.split, self.gather),
                *(self.lookup, self.through_memory, self.loop, self.branch, self.walk),
            )
        )()

    def combine(self, name=None, into=None):
        a = name or self.pick(len)
        shape = self.shapes[a]
        b = self.pick(lambda other: other == shape)
        b = b if b != a and self.shapes[b] == shape else self.load(shape)
        form = self.random.choice(("{} + {}", "{} * 3 - {}", "{} ^ {}", "tl.maximum({}, {})"))
        self.define(shape, form.format(a, b), name=into)

    def broadcast(self):
        a = self.pick(len)
        smaller = tuple(self.random.choice((1, extent)) for extent in self.shapes[a])
        self.define(self.shapes[a], f"{a} + {self.load(smaller)}")

    def reduce(self):
        a = self.pick(len)
        shape = self.shapes[a]
        axis, function = self.random.randrange(len(shape)), self.random.choice(("sum", "max"))
        rest = shape[:axis] + shape[axis + 1 :]
        b = self.define(rest, f"tl.{function}({a}, {axis})")
        if self.random.random() < 0.6:
            self.define(shape, f"{a} - tl.expand_dims({b}, {axis})")

    def scan(self):
        a = self.pick(len)
        self.define(self.shapes[a], f"tl.cumsum({a}, {self.random.randrange(len(self.shapes[a]))})")

    def flip(self):
        a = self.pick(len)
        self.define(self.shapes[a], f"tl.flip({a}, {self.random.randrange(len(self.shapes[a]))})")

    def permute(self):
        a = self.pick(len)
        order = tuple(self.random.sample(range(len(self.shapes[a])), len(self.shapes[a])))
        self.define([self.shapes[a][i] for i in order], f"tl.permute({a}, {order})")

    def reshape(self):
        a = self.pick(len)
        shape = self.shape(math.prod(self.shapes[a]).bit_length() - 1)
        self.define(shape, f"tl.reshape({a}, {shape})")

    def join(self):
        a = self.pick(lambda shape: shape and math.prod(shape) <= 2048)
        b = self.load(self.shapes[a])
        self.define((*self.shapes[a], 2), f"tl.join({a}, {b})", f"np.stack(({a}, {b}), -1)")

    def split(self):
        a = self.pick(len)
        if (half := math.prod(self.shapes[a]) // 2) > 0:
            side, pairs = self.random.randrange(2), f"tl.reshape({a}, ({half}, 2))"
            self.define((half,), f"tl.split({pairs})[{side}]", f"{pairs}[:, {side}]")

    def gather(self):
        a = self.pick(len)
        shape = self.shapes[a]
        axis = self.random.randrange(len(shape))
        b = self.load(shape)
        self.define(
            shape,
            f"tl.gather({a}, {b}.to(tl.int32) & {shape[axis] - 1}, {axis})",
            f"np.take_along_axis({a}, {b}.astype(np.int32) & {shape[axis] - 1}, {axis})",
        )

    def lookup(self):
        a = self.pick(lambda shape: len(shape) == 1 and shape[0] <= 64)
        if len(self.shapes[a]) == 1 and self.shapes[a][0] <= 64:
            at = f"({a}.to(tl.int32) & 63)[:, None] * wide + tl.arange(0, 32)[None, :]"
            self.define((*self.shapes[a], 32), f"tl.load(x + {at})", f"x[{at}]")

    def through_memory(self):
        """Reads back what other threads wrote, and then overwrites it."""
        a = self.pick(len)
        shape, start = self.shapes[a], self.stored
        written = self.store(a)
        at = self.random.choice((written, f"{start} + {self.dense_offsets(shape)}"))
        b = self.define(shape, f"tl.load(out + ({at}))", f"out[{at}]")
        self.line(f"tl.store(out + ({written}), {b})", f"out[{written}] = {b}")

    def inside(self, header, target):
        outer = dict(self.shapes)
        self.line(header)
        self.indent += 1
        for _ in range(self.random.randint(0, 2) if self.indent < 4 else 0):
            self.step()
        self.combine(target, into=target)
        self.indent -= 1
        self.shapes = outer

    def loop(self):
        a = self.pick(len)
        self.inside(f"for i{self.count} in range({self.random.choice(('few', 'few - 3'))}):", a)

    def branch(self):
        a = self.pick(len)
        self.inside(f"if few {self.random.choice('<>')} 2:", a)
        if self.random.random() < 0.5:
            self.inside("else:", a)

    def walk(self):
        """A loop that carries offsets."""
        a = self.pick(len)
        at = f"at{self.count}"
        self.line(f"{at} = {self.dense_offsets(self.shapes[a])}")
        self.line(f"for i{self.count} in range(few):")
        self.indent += 1
        self.define(self.shapes[a], f"{a} + tl.load(x + {at})", f"{a} + x[{at}]", name=a)
        self.line(f"{at} = {at} {self.random.choice(('+ wide', '+ odd', '+ 2', '* 2', '// 2'))}")
        self.indent -= 1

    def source(self):
        header = "def program(x, out, wide, odd, few):"
        imports = "import tegula.triton as triton\nimport tegula.triton.language as tl\n"
        return "\n".join([imports, "@triton.jit", header, *self.kernel, ""])

    def expected(self, x):
        text = "\n".join(["def program(x, out, wide, odd, few):", *self.reference])
        text = text.replace(".to(tl.", ".astype(np.").replace("tl.", "np.")
        names = {"np": np}
        exec(text.replace("np.permute", "np.transpose"), names)
        out = np.zeros(self.stored, x.dtype)
        with np.errstate(over="ignore"):
            names["program"](x, out, 32, 21, 3)
        return out


def check(seed, device, folder):
    program = Program(seed)
    path = folder / f"program{seed}.py"
    path.write_text(program.source())
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)

    x = np.random.default_rng(seed).integers(-100, 100, INPUT_SIZE).astype(program.type)
    out = device.array(np.zeros(program.stored, x.dtype))
    module.program[(1,)](device.array(x), out, 32, 21, 3, num_warps=program.warps)
    np.testing.assert_array_equal(device.numpy(out), program.expected(x), program.source())
