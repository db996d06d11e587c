"""Random programs of products in loops and branches, against the same text run by NumPy.

On a GPU they also test the assembler, which has been seen to reuse the registers of a wgmma.
"""

import random
import runpy
import types

import ml_dtypes
import numpy as np
import pytest

from tegula import triton

PITCH = 128
MATRIX = PITCH * PITCH
RESULTS = 4
TYPES = {
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
    "float32": np.float32,
    "float8e4nv": ml_dtypes.float8_e4m3fn,
    "int8": np.int8,
}
TURNS = (5, 2, 0)


def offsets(shape, strides=(PITCH, 1)):
    rows, columns = (f"tl.arange(0, {extent})" for extent in shape)
    return f"{rows}[:, None] * {strides[0]} + {columns}[None, :] * {strides[1]}"


class Program:
    """`sums` and `factors` give the shape of each variable that is in scope."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choose = self.random.choice
        self.dtype = self.choose([*TYPES, "float16", "float16", "float16"])
        self.sum_dtype = "int32" if self.dtype == "int8" else "float32"
        sizes = [32, 64, 64] + ([16, 64, 128] if self.dtype.endswith("16") else [])
        self.sizes = [self.choose(sizes[1:]), self.choose(sizes)]
        self.lines, self.indices, self.depth = [], [], 1
        self.sums, self.factors = {}, {}
        self.dots_left = self.random.randint(2, 6)
        for _ in range(2):
            shape = self.sizes[0], self.choose(self.sizes)
            self.define(self.sums, shape, f"tl.zeros({shape}, tl.{self.sum_dtype})")
            self.factor(shape)
        while self.dots_left > 0:
            self.statement()
        for slot, (name, shape) in enumerate(list(self.sums.items())[:RESULTS]):
            self.say(f"tl.store(out + {slot * MATRIX} + {offsets(shape)}, {name})")
        self.text = "\n".join(["def kernel(source, out, many, two, none):", *self.lines, ""])

    def chance(self, probability):
        return self.random.random() < probability

    def say(self, line):
        self.lines.append("    " * self.depth + line)

    def define(self, scope, shape, expression):
        name = f"v{len(self.lines)}"
        self.say(f"{name} = {expression}")
        scope[name] = shape
        return name

    def load(self, shape):
        matrix = " + ".join([str(self.random.randint(0, 3)), *self.indices])
        places = offsets(shape, self.choose([(PITCH, 1), (PITCH, 1), (1, PITCH)]))
        loaded = f"tl.load(source + ({matrix}) * {MATRIX} + {places})"
        if self.chance(0.2):
            loaded = f"(-{loaded}.to(tl.{self.sum_dtype})).to(tl.{self.dtype})"
        return self.define(self.factors, shape, loaded)

    def narrowed(self, name):
        signs = f"tl.where({name} > 0, 1, tl.where({name} < -3, -2, 0)).to(tl.{self.sum_dtype})"
        return self.define(self.factors, self.sums[name], f"{signs}.to(tl.{self.dtype})")

    def factor(self, shape):
        known = [
            (name, suffix)
            for name, its in (self.factors | self.sums).items()
            for suffix, seen in (("", its), (".T", its[::-1]))
            if seen == shape
        ]
        if not known or self.chance(0.55):
            return self.load(shape)
        name, suffix = self.choose(known)
        return (self.narrowed(name) if name in self.sums else name) + suffix

    def dot(self):
        self.dots_left -= 1
        total = self.choose(list(self.sums))
        (rows, columns), depth = self.sums[total], self.choose(self.sizes)
        left = self.factor((rows, depth))
        if self.chance(0.4):
            inner, depth = depth, self.choose(self.sizes)
            product = f"tl.dot({left}, {self.factor((inner, depth))})"
            left = self.narrowed(self.define(self.sums, (rows, depth), product))
        product = f"tl.dot({left}, {self.factor((depth, columns))}"
        start = self.choose([total, total, total, f"-{total}", self.alike(total)])
        self.say(f"{total} = {product}, {start})")

    def alike(self, name):
        return self.choose([other for other in self.sums if self.sums[other] == self.sums[name]])

    def nested(self, head, index=None, last=None):
        outer = dict(self.sums), dict(self.factors), list(self.indices), self.depth
        self.say(head)
        self.indices += [index] if index else []
        self.depth += 1
        for _ in range(self.random.randint(1, 3)):
            self.statement()
        self.say(last or "pass")
        self.sums, self.factors, self.indices, self.depth = outer

    def statement(self):
        if self.depth < 3 and self.chance(0.25 if self.indices else 0.7):
            index, count = f"v{len(self.lines)}", self.choose(["many"] * 4 + ["two", "none"])
            self.nested(f"for {index} in range({count}):", index)
        elif self.indices and self.depth < 4 and self.chance(0.1):
            test = f"if {self.indices[-1]} % 3 == {self.random.randint(0, 2)}:"
            self.nested(test, last=self.choose([None, None, "break", "continue"]))
        elif self.chance(0.1):
            a = self.choose(list(self.sums))
            b = self.alike(a)
            self.say(self.choose([f"{a}, {b} = {b}, {a}", f"{a} -= tl.max({b}, 1)[:, None] % 3"]))
        elif self.chance(0.1):
            name = self.choose(list(self.factors))
            self.say(f"{name} = {self.factor(self.factors[name])}")
        elif self.dots_left > 0:
            self.dot()


class Block(np.ndarray):
    def to(self, _):
        return self

    def __mod__(self, divisor):
        return np.fmod(self, divisor)

    def __isub__(self, other):
        return self - other


def by_numpy(text, source):
    out = np.zeros(RESULTS * MATRIX)
    language = types.SimpleNamespace(
        arange=np.arange,
        load=lambda places: source[places].view(Block),
        store=out.__setitem__,
        zeros=lambda shape, _: np.zeros(shape).view(Block),
        where=lambda *operands: np.where(*operands).view(Block),
        max=np.max,
        dot=lambda a, b, c=0: a @ b + c,
        **dict.fromkeys([*TYPES, "int32"]),
    )
    names = {"tl": language}
    exec(text, names)
    names["kernel"](0, 0, *TURNS)
    return out


# In the last two, a loop ends with a product that its next turn never uses.
@pytest.mark.parametrize("seed", [*range(24), 26, 54])
def test_a_random_program(device, seed, tmp_path, monkeypatch):
    program = Program(seed)
    monkeypatch.setenv("TEGULA_TARGET", program.choose(["sm_90a"] * 5 + ["sm_80"]))
    path = tmp_path / "program.py"
    path.write_text(f"import tegula.triton.language as tl\n{program.text}")
    kernel = triton.jit(runpy.run_path(str(path))["kernel"])
    source = np.random.default_rng(seed).integers(-1, 2, 12 * MATRIX).astype(np.float64)
    out = device.array(np.zeros(RESULTS * MATRIX, program.sum_dtype))
    options = {"num_warps": program.choose([2, 4, 4, 4, 8, 8]), "num_stages": seed % 4 + 1}
    kernel[(1,)](device.array(source.astype(TYPES[program.dtype])), out, *TURNS, **options)
    np.testing.assert_array_equal(device.numpy(out), by_numpy(program.text, source), program.text)
