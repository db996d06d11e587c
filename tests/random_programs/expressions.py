"""The values of expressions. Every array has a first axis for the threads, or the programs."""

from typing import NamedTuple

import numpy as np

from . import arithmetic
from .arithmetic import converted, held, held_as, rounded, sums_exactly, widened
from .tree import (
    BITWISE,
    COMPARISONS,
    DTYPES,
    FLOATS,
    SIGNED,
    UNSIGNED,
    Unlawful,
    bits,
    common_type,
)

UFUNCS = {
    "sum": np.add,
    "add": np.add,
    "max": np.fmax,
    "min": np.fmin,
    "xor": np.bitwise_xor,
    "or": np.bitwise_or,
    "and": np.bitwise_and,
    "product": np.multiply,
}


class Value(NamedTuple):
    """`wrapped` is what a store of it writes, and `exact` what an address or a mask sees."""

    wrapped: np.ndarray
    exact: np.ndarray
    is_loaded: bool = False
    may_fuse: bool = False  # a rounded product, which a sum may take unrounded
    is_dot: bool = False  # what is added to it may become its accumulator

    def mapped(self, function):
        return Value(function(self.wrapped), function(self.exact), *self[2:])


def plain(array, type, is_loaded=False):
    """A value at which widening stops."""
    return Value(array, widened(array, type), is_loaded)


def ranked(array, rank):
    return array.reshape(array.shape + (1,) * (rank + 1 - array.ndim))


def merged(wrapped, exact, a, b):
    """`a` where the condition holds, in each of its meanings, else `b`."""
    rank = max(a.wrapped.ndim, b.wrapped.ndim, wrapped.ndim) - 1
    if a.wrapped.dtype.kind == "f":
        exact = wrapped
    return Value(
        np.where(*(ranked(x, rank) for x in (wrapped, a.wrapped, b.wrapped))),
        np.where(*(ranked(x, rank) for x in (exact, a.exact, b.exact))),
        a.is_loaded or b.is_loaded,
        a.may_fuse or b.may_fuse,
        a.is_dot or b.is_dot,
    )


class Expressions:
    """A doubt is a node that may be evaluated in two ways.

    `flipped` has one that takes the second way, and the one time that it does, or None for always.
    """

    def __init__(self, program, reach, flipped):
        self.program, self.reach, self.flipped = program, reach, flipped
        self.agents = np.arange(program.blocks * program.threads)
        self.active = np.ones(len(self.agents), bool)
        self.operators = (
            arithmetic.OPERATORS if program.dialect == "cute" else arithmetic.TRUNCATING
        )
        self.variables, self.doubts, self.seen, self.features = {}, {}, set(), set()

    def value(self, node):
        self.seen.add(node)
        if node.op in self.operators:
            return self.operation(node)
        return getattr(self, f"_{node.op}")(node)

    def anywhere(self, holds):
        return bool((holds & ranked(self.active, holds.ndim - 1)).any())

    def refuse(self, node, holds, reason):
        if self.anywhere(holds):
            raise Unlawful(node, reason)

    def doubt(self, node):
        self.doubts[node] = self.doubts.get(node, 0) + 1
        return self.flipped in ((node, None), (node, self.doubts[node]))

    def uniform(self, array, type):
        return plain(np.repeat(np.array(array, held_as(type))[None], len(self.agents), 0), type)

    def promoted(self, node, type, rank):
        """An operand, after the conversion that nobody wrote."""
        x = self.value(node)
        if node.type in FLOATS and node.type != type:
            x = Value(x.wrapped, x.exact, x.is_loaded)
        elif node.type != type:
            self.features.add("mixed types")
            wrapped = converted(x.wrapped, type)
            exact = wrapped if type in FLOATS else widened(x.exact, type)
            exact = exact.astype(type) if type in UNSIGNED else exact
            x = Value(wrapped, exact, x.is_loaded)
        return x if len(node.shape) == rank else x.mapped(lambda array: ranked(array, rank))

    def operation(self, node):
        op, compute = node.op, self.operators[node.op]
        type = common_type(node.parts[0].type, node.parts[-1].type)
        operands = [self.promoted(part, type, len(node.shape)) for part in node.parts]
        a, b = operands[0], operands[-1]
        is_loaded = a.is_loaded or b.is_loaded
        if op in ("/", "//", "%"):
            self.refuse(node, (b.wrapped == 0) | (b.exact == 0), "division by zero")
        elif op in ("<<", ">>"):
            counts = (b.exact < 0) | (b.exact >= bits(type))
            self.refuse(node, counts, "a shift by too much")
        wrapped = compute(*[x.wrapped for x in operands])
        if type in FLOATS:
            if op in COMPARISONS:
                return plain(wrapped, "bool", is_loaded)
            return self.of_floats(node, wrapped, a, b)._replace(is_loaded=is_loaded)
        exact = compute(*[x.exact for x in operands])
        if op in BITWISE and type != "bool" and node in self.reach.exact:
            if is_loaded or (
                self.anywhere(exact != wrapped)
                and self.reach.may_be_loaded(node)
                and self.doubt(node)
            ):
                return plain(wrapped, type, is_loaded)
        return Value(wrapped, exact, is_loaded)

    def of_floats(self, node, unrounded, a, b):
        may_fuse = a.may_fuse or b.may_fuse
        if may_fuse and node.op in "+-":
            raise Unlawful(node, "a sum that may be fused")
        if node.op == "+" and (a.is_dot or b.is_dot):
            terms = [x[self.active] for x in np.broadcast_arrays(a.wrapped, b.wrapped)]
            if not sums_exactly(terms, sum(map(np.abs, terms)), node.type):
                raise Unlawful(node, "a sum that may be fused")
        result = rounded(unrounded, node.type)
        if node.op == "*":
            may_fuse |= self.anywhere(np.abs(result - unrounded) > 0)
            if node.type == "float64":
                may_fuse |= any(self.anywhere(rounded(x[0], "float32") != x[0]) for x in (a, b))
        return Value(result, result, False, may_fuse)

    def _fma(self, node):
        operands = [self.promoted(part, node.type, len(node.shape)) for part in node.parts]
        return plain(arithmetic.fused(*(x.wrapped for x in operands)), node.type)

    def _constant(self, node):
        return self.uniform(node.detail, node.type)

    def _argument(self, node):
        return self.uniform(self.program.arguments[node.detail], node.type)

    def _variable(self, node):
        return self.variables[node.detail]

    _contents = _variable

    def _place(self, node):
        block, thread = np.divmod(self.agents.astype(np.int32), self.program.threads)
        return plain(block if node.detail == "block" else thread, "int32")

    def _iota(self, node):
        return self.uniform(np.arange(node.shape[node.detail]).reshape(node.shape), "int32")

    def _cast(self, node):
        x, source = self.value(node.parts[0]), node.parts[0].type
        if source in FLOATS and node.type not in (*FLOATS, "bool"):
            self.refuse(node, np.isnan(x.wrapped), "a NaN as an integer")
        if source == node.type:
            is_idle = source not in SIGNED[:3] and node in self.reach.exact
            if source in FLOATS or (
                is_idle and self.anywhere(x.exact != x.wrapped) and self.doubt(node)
            ):
                return x
        result = converted(x.wrapped, node.type)
        if node.type == "float8_e4m3fn":
            self.refuse(node, ~np.isfinite(result), "too large for 8 bits")
        return plain(result, node.type, x.is_loaded)

    def _bitcast(self, node):
        x = self.value(node.parts[0])
        same = np.ascontiguousarray(x.wrapped).view(DTYPES[node.type])
        return plain(held(same, node.type), node.type, x.is_loaded)

    def _truth(self, node):
        return self.rearranged(node, lambda x: x != 0)

    def _where(self, node):
        condition, a, b = map(self.value, node.parts)
        result = merged(condition.wrapped, condition.exact, a, b)
        return result._replace(is_loaded=result.is_loaded or condition.is_loaded)

    def rearranged(self, node, function):
        return self.value(node.parts[0]).mapped(function)

    def _broadcast(self, node):
        shape = len(self.agents), *node.shape
        return self.rearranged(node, lambda x: np.broadcast_to(ranked(x, len(node.shape)), shape))

    def _reshape(self, node):
        order = "F" if self.program.dialect == "cute" else "C"
        return self.rearranged(node, lambda x: x.reshape((len(x), *node.shape), order=order))

    def _permute(self, node):
        return self.rearranged(node, lambda x: x.transpose(0, *(i + 1 for i in node.detail)))

    def _flip(self, node):
        return self.rearranged(node, lambda x: np.flip(x, node.detail + 1))

    def _slice(self, node):
        return self.rearranged(node, lambda x: x[(slice(None), *node.detail)])

    def _split(self, node):
        return self.rearranged(node, lambda x: x[..., node.detail])

    def _join(self, node):
        a, b = (self.value(part).mapped(lambda x: x[..., None]) for part in node.parts)
        is_first = np.arange(2).reshape((1,) * len(node.shape) + (2,)) == 0
        return merged(is_first, is_first, a, b)

    def _gather(self, node):
        x, index = map(self.value, node.parts)
        self.refuse(node, index.wrapped != index.exact, "an index with two meanings")
        outside = (index.exact < 0) | (index.exact >= node.parts[0].shape[node.detail])
        self.refuse(node, outside, "an index outside the block")
        places = ranked(np.where(outside, 0, index.exact), len(node.parts[0].shape))
        shape = len(places), *node.shape
        return x.mapped(lambda x: np.take_along_axis(x, places, node.detail + 1).reshape(shape))

    def terms(self, node, kind, axis):
        """The operand of a reduction or a scan, if their order cannot matter."""
        x = self.value(node.parts[0])
        terms = converted(x.wrapped, node.type)
        if kind == "sum" and node.type in FLOATS:
            live = terms[self.active]
            if x.may_fuse or not sums_exactly([live], np.abs(live).sum(axis), node.type):
                raise Unlawful(node, "a sum that depends on its order")
        return terms

    def _reduce(self, node):
        kind, axis = node.detail
        axes = tuple(range(1, len(node.parts[0].shape) + 1)) if axis is None else axis + 1
        if kind in ("argmax", "argmin"):
            result = getattr(np, kind)(self.ordered(node), axes).astype(np.int32)
        else:
            terms = self.terms(node, kind, axes)
            result = UFUNCS[kind].reduce(terms, axes, terms.dtype)
        return plain(result.reshape(len(result), *node.shape), node.type)

    def _scan(self, node):
        kind, axis, is_reversed = node.detail
        turned = (lambda x: np.flip(x, axis + 1)) if is_reversed else (lambda x: x)
        terms = turned(self.terms(node, kind, axis + 1))
        return plain(turned(UFUNCS[kind].accumulate(terms, axis + 1, terms.dtype)), node.type)

    def ordered(self, node):
        x = self.value(node.parts[0]).wrapped
        self.refuse(node, x != x, "a NaN to put in order")
        return x

    def _sort(self, node):
        result = np.sort(self.ordered(node))
        return plain(result[..., ::-1] if node.detail else result, node.type)

    def _histogram(self, node):
        x = self.value(node.parts[0]).wrapped
        counts = (x.reshape(len(x), -1, 1) == np.arange(node.shape[0])).sum(1, np.int32)
        return plain(counts, "int32")

    def _dot(self, node):
        a, b, start = (self.value(part).wrapped.astype(np.float64) for part in node.parts)
        return plain(self.product(node, a, b, start, node.type), node.type)._replace(is_dot=True)

    def product(self, node, a, b, start, type):
        """The factors must be whole and small, as every precision then holds them."""
        sizes = [np.abs(x).max() for x in (a, b, start)]
        largest = sizes[0] * sizes[1] * a.shape[-1] + sizes[2]
        # Tensor cores keep fewer bits of a sum of 8-bit floats.
        format = "float16" if node.parts[0].type == "float8_e4m3fn" else type
        if type in FLOATS and not (
            sizes[0] <= 256 and sizes[1] <= 256 and sums_exactly([a, b, start], largest, format)
        ):
            raise Unlawful(node, "a product that depends on its order")
        result = a @ b + start
        return result if type in FLOATS else result.astype(np.int64).astype(type)

    def by_warp(self, node, array):
        warps = self.active.reshape(-1, 32)
        if (warps.any(1) != warps.all(1)).any():
            raise Unlawful(node, "absent lanes")
        return array.reshape(len(warps), 32)

    def _shuffle(self, node):
        x, lane = (self.by_warp(node, self.value(part).wrapped) for part in node.parts)
        self.refuse(node, ((lane < 0) | (lane > 31)).ravel(), "no such lane")
        own = np.arange(32)
        source = {"": lane, "_up": own - lane, "_down": own + lane, "_bfly": own ^ lane}
        source = source[node.detail]
        source = np.where((source < 0) | (source > 31), own, source)
        return plain(np.take_along_axis(x, source, 1).ravel(), node.type)

    def _warp(self, node):
        kind, count = node.detail
        terms = self.by_warp(node, self.value(node.parts[0]).wrapped).reshape(-1, count)
        return plain(UFUNCS[kind].reduce(terms, 1, terms.dtype).repeat(count), node.type)

    def _vote(self, node):
        votes = self.by_warp(node, self.value(node.parts[0]).wrapped)
        ballots = np.packbits(votes, 1, "little").view("<i4")
        return plain(ballots.repeat(32), "int32")
