"""Random expressions of the typed algebra, each with the law that its result must meet."""

import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

from layout.reference import at, count, flat, nest, values


class Layout(NamedTuple):
    shape: object
    stride: object

    def modes(self):
        if not isinstance(self.shape, tuple):
            return [self]
        return [Layout(*mode) for mode in zip(self.shape, self.stride, strict=True)]


def joined(*modes):
    return Layout(*zip(*modes, strict=True))


def parse(text):
    """The layout that prints as `text`."""
    halves = text.replace("_", "").replace(")", ",)").replace("(,)", "()").split(":")
    return Layout(*map(eval, halves))


class Case(NamedTuple):
    code: str
    law: Callable  # of the result's layout and its values


class Generator:
    """`dynamic` is the share of run-time leaves."""

    def __init__(self, random, dynamic):
        self.random, self.dynamic = random, dynamic

    def spell(self, value):
        if isinstance(value, Layout):
            return f"make_layout({self.spell(value.shape)}, {self.spell(value.stride)})"
        if isinstance(value, tuple):
            return f"make_tuple({', '.join(map(self.spell, value))})"
        if value is None:
            return "_"
        return str(value) if self.random.random() < self.dynamic else f"Int<{value}>{{}}"

    def call(self, function, *operands):
        return f"{function}({', '.join(map(self.spell, operands))})"

    def shape(self, limit=96, rank=None):
        def leaf():
            return self.random.choice((1, 2, 2, 2, 3, 4, 4, 4, 6, 8))

        while True:
            modes = rank or self.random.randrange(4)
            shape = tuple(
                (leaf(), leaf()) if self.random.random() < 0.25 else leaf() for _ in range(modes)
            )
            if count(shape := shape or leaf()) <= limit:
                return shape

    def spaced(self, limit=96, rank=None, gaps=(1, 1, 1, 2)):
        """A layout in which each stride is a multiple of the span of the smaller ones."""
        shape = self.shape(limit, rank)
        extents = flat(shape)
        strides, span = [0] * len(extents), 1
        for i in self.random.sample(range(len(extents)), len(extents)):
            strides[i] = span * self.random.choice(gaps)
            span = strides[i] * extents[i]
        return Layout(shape, nest(iter(strides), shape))

    def layout(self, limit=96, rank=None):
        if self.random.random() < 0.6:
            return self.spaced(limit, rank)
        shape = self.shape(limit, rank)
        strides = (self.random.choice((0, 1, 1, 2, 3, 4, 8, 12)) for _ in flat(shape))
        return Layout(shape, nest(strides, shape))

    def tile(self):
        return tuple(self.random.choice((1, 2, 2, 4, 4, 3)) for _ in range(2))


def coalesce(g):
    a = g.layout()
    return Case(g.call(g.random.choice(["coalesce", "flatten"]), a), lambda _, v: v == values(a))


def filtering(g):
    a = g.layout()
    name = g.random.choice(["filter", "filter_zeros"])
    return Case(g.call(name, a), lambda _, v: set(v) == set(values(a)))


def composition(g):
    a, b = g.layout(), g.layout(16)
    return Case(g.call("composition", a, b), lambda _, v: v == [at(a, i) for i in values(b)])


def complement(g):
    a, target = g.spaced(16), g.random.choice((1, 12, 24, 64, 100))

    def law(_, starts):
        together = sorted(start + value for start in starts for value in values(a))
        dense = together == list(range(len(together)))
        return dense and len(together) >= target and starts == sorted(starts)

    return Case(g.call("complement", a, target), law)


def right_inverse(g):
    a = g.layout()
    return Case(g.call("right_inverse", a), lambda _, v: [at(a, i) for i in v] == [*range(len(v))])


def left_inverse(g):
    a = g.spaced(32)
    return Case(
        g.call("left_inverse", a), lambda r, _: all(at(r, x) == i for i, x in enumerate(values(a)))
    )


def divide_by_layout(g):
    a, tile = g.layout(), g.spaced(8)

    def law(result, found):
        starts, taken = [], set()
        for start in range(len(found)):
            if start not in taken:
                starts.append(start)
                taken |= {start + value for value in values(tile)}
        order = [start + value for start in starts for value in values(tile)]
        return len(found) >= count(a.shape) and found == [at(a, i) for i in order]

    return Case(g.call("logical_divide", a, tile), law)


def divide_by_mode(g):
    a, tile = g.layout(rank=2), g.tile()
    kind = g.random.choice(["logical", "zipped", "tiled", "flat"])

    def law(result, _):
        parts = result.modes()
        if kind == "logical":
            parts = [mode.modes()[half] for half in (0, 1) for mode in parts]
        elif kind != "flat":
            parts = parts[0].modes() + (parts[1].modes() if kind == "zipped" else parts[1:])
        rows = [values(joined(parts[i], parts[i + 2])) for i in (0, 1)]
        return [count(part.shape) for part in parts[:2]] == list(tile) and all(
            len(row) >= count(mode.shape) and row == [at(mode, i) for i in range(len(row))]
            for row, mode in zip(rows, a.modes(), strict=True)
        )

    return Case(g.call(f"{kind}_divide", a, tile), law)


def product(g):
    rank = g.random.choice((None, 2))
    a, b = g.spaced(12, rank), g.layout(12, rank)
    kind = g.random.choice(["logical", "tiled", "flat"] + ["blocked", "raked"] * bool(rank))
    starts, taken = [], set()
    for start in itertools.takewhile(lambda _: len(starts) <= max(values(b)), itertools.count()):
        if start not in taken:
            starts.append(start)
            taken |= {start + value for value in values(a)}
    expected = [starts[copy] + value for copy in values(b) for value in values(a)]

    def law(result, found):
        if kind in ("blocked", "raked"):
            halves = [
                joined(*half) for half in zip(*map(Layout.modes, result.modes()), strict=True)
            ]
            found = values(joined(*halves[:: 1 if kind == "blocked" else -1]))
        return found == expected

    return Case(g.call(f"{kind}_product", a, b), law)


def compact(g):
    a = g.spaced()
    name = g.random.choice(["make_layout_like", "make_fragment_like"])
    return Case(g.call(name, a), lambda r, v: r.shape == a.shape and sorted(v) == [*range(len(v))])


def tile_to_shape(g):
    a = g.spaced(16, 2, gaps=(1,))
    shape = tuple(count(mode) * g.random.randint(1, 3) for mode in a.shape)

    def law(result, found):
        corner = itertools.product(*(range(count(mode)) for mode in a.shape))
        same = all(at(result, c) == at(a, c) for c in corner)
        return same and sorted(found) == [*range(count(shape))]

    return Case(g.call("tile_to_shape", a, shape), law)


def recast(g):
    a = g.spaced()
    if g.random.random() < 0.5:
        halves = {2 * value + half for value in values(a) for half in (0, 1)}
        return Case(g.call("downcast<2>", a), lambda _, v: set(v) == halves)
    narrow = set(values(a))

    def law(_, wide):
        wholes = ({2 * x + half for x in wide for half in halves} for halves in ((0,), (0, 1)))
        return narrow in wholes and len(set(wide)) == len(wide)

    return Case(g.call("upcast<2>", a), law)


def counting(g, layout):
    return f"make_tensor(counting_iterator<int>{{0}}, {g.spell(layout)})"


def slicing(g):
    a = g.layout(rank=3)
    fixed = [None] + [g.random.choice([None, g.random.randrange(count(n))]) for n in a.shape[1:]]
    choices = [range(count(n)) if c is None else [c] for n, c in zip(a.shape, fixed, strict=True)]
    expected = [at(a, c[::-1]) for c in itertools.product(*choices[::-1])]
    return Case(g.call(counting(g, a), *fixed), lambda _, v: v == expected)


def local_tile(g):
    a, tile = g.layout(rank=2), g.tile()
    m, n = (g.random.randrange(-(-count(s) // t)) for s, t in zip(a.shape, tile, strict=True))
    rows, columns = (range(c * t, (c + 1) * t) for c, t in zip((m, n), tile, strict=True))
    expected = [at(a, (i, j)) for j in columns for i in rows]
    code = f"local_tile({counting(g, a)}, {g.spell(tile)}, {g.spell((m, n))})"
    return Case(code, lambda _, v: v == expected)


def local_partition(g):
    threads = g.spaced(8, 2, gaps=(1,))
    height, width = map(count, threads.shape)
    a = Layout((2 * height, 3 * width), g.random.choice([(1, 40), (50, 2)]))
    thread = g.random.randrange(height * width)
    column, row = divmod(values(threads).index(thread), height)
    expected = [at(a, (row + i * height, column + j * width)) for j in range(3) for i in range(2)]
    code = f"local_partition({counting(g, a)}, {g.spell(threads)}, {thread})"
    return Case(code, lambda _, v: v == expected)


KINDS = [
    *(coalesce, filtering, composition, composition, complement, right_inverse, left_inverse),
    *(divide_by_layout, divide_by_mode, product, compact, tile_to_shape, recast),
    *(slicing, local_tile, local_partition),
]


def cases(random, number):
    """Each kind in turn, with static, mixed and run-time leaves."""
    shares = (0, 0.25, 0, 0.5, 1)
    return [
        KINDS[i % len(KINDS)](Generator(random, shares[i % len(shares)])) for i in range(number)
    ]


def matches(ours, theirs):
    """Whether two printed layouts agree in nesting, values and staticness.

    No coordinate sees the stride of a leaf of extent 1, and our strides may be the more static.
    """
    (shape, strides), (their_shape, their_strides) = ours.split(":"), theirs.split(":")
    leaves = (re.findall(r"[-_\d]+", text) for text in (shape, strides, their_strides))
    return shape == their_shape and all(
        extent in ("1", "_1") or mine in (stride, f"_{stride}")
        for extent, mine, stride in zip(*leaves, strict=True)
    )
