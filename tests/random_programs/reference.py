"""Runs a program in NumPy, as the documentation describes it. Nothing here uses Tegula."""

import numpy as np

from .arithmetic import held_as, sums_exactly
from .expressions import UFUNCS, Expressions, Value, merged, plain, ranked
from .memory import READ, WRITE, Storage
from .tree import FLOATS, Node, Unlawful
from .widening import ACCESSES, Reach, check_scopes

MAX_TURNS = 24


def evaluate(program):
    """The finished run. It raises Unlawful unless the program has exactly one meaning."""
    check_scopes(program.body, set())
    reach = Reach(program.body)
    run = Run(program, reach, None).finished()
    # The compiler may judge each turn of a loop that it unrolls by itself.
    flips = [(node, None) for node in run.doubts]
    flips += [
        (node, i + 1) for node, count in run.doubts.items() if count > 1 for i in range(count)
    ]
    for node, time in flips:
        try:
            other = Run(program, reach, (node, time)).finished()
        except Unlawful:
            raise Unlawful(node, "widening is in doubt") from None
        # A branch that decides where anything is stored is certainly exact.
        governs = node.type is None and node in reach.governing and other.stores != run.stores
        if not governs and other.results() != run.results():
            raise Unlawful(node, "widening is in doubt")
    return run


def has_effect(node):
    if node.op == "element":
        return node.parts[0].op != "constant"
    return node.op in ACCESSES or node.op in ("call", "named")


class Run(Expressions):
    """All threads, or programs, go in step, and `active` says which take part."""

    def __init__(self, program, reach, flipped):
        super().__init__(program, reach, flipped)
        self.storages = {}
        for buffer in program.buffers.values():
            if buffer.storage not in self.storages:
                self.storages[buffer.storage] = Storage(buffer, program.blocks)
        self.barriers, self.stores, self.loops, self.returns = 0, [], [], []

    def finished(self):
        with np.errstate(all="ignore"):
            self.value(self.program.body)
        if len(self.agents) > 1:
            for storage in self.storages.values():
                storage.check_races(self.program.threads)
        return self

    def results(self):
        return [storage.values.tobytes() for storage in self.storages.values()]

    # Variables

    def _block(self, node):
        for statement in node.parts:
            if self.active.any():
                self.value(statement)

    def _define(self, node):
        self.variables[node.detail] = self.value(node.parts[0])

    _host = _registers = _define

    def update(self, name, value, chosen=None):
        chosen = self.active if chosen is None else chosen
        if not chosen.all():
            value = merged(chosen, chosen, value, self.variables[name])
        self.variables[name] = value

    def _assign(self, node):
        self.update(node.detail, self.value(node.parts[0]))

    def _named(self, node):
        self._assign(node)
        return self.variables[node.detail]

    def _swap(self, node):
        for part, value in zip(node.parts, [self.value(x) for x in node.parts[::-1]], strict=True):
            self.update(part.detail, value)

    def register(self, node):
        index = self.value(node.parts[0]).exact
        count = self.variables[node.detail].wrapped.shape[1]
        self.refuse(node, (index < 0) | (index >= count), "outside a register tensor")
        return index % count, count

    def _element(self, node):
        index, _ = self.register(node)
        value = self.variables[node.detail].mapped(lambda x: x[self.agents, index])
        return value._replace(is_loaded=False)

    def _put(self, node):
        value = self.value(node.parts[1])
        index, count = self.register(node)
        self.update(node.detail, value, self.active[:, None] & (index[:, None] == np.arange(count)))

    # Control flow

    def decided(self, node, value):
        """The meaning of a condition or a bound that the branch or loop `node` goes by."""
        if not self.anywhere(value.wrapped != value.exact):
            return value.exact
        bodies = [part for part in node.parts if part.op == "block"]
        stores = bodies and bodies[0].parts and bodies[0].parts[0].op == "store"
        is_exact = node in self.reach.exact and (
            (stores and not bodies[0].parts[0].parts[0].detail) or not self.doubt(node)
        )
        self.features.add(f"{'exact' if is_exact else 'wrapped'} overflow in a branch or loop")
        return value.exact if is_exact else value.wrapped

    def under(self, chosen, node):
        """A node's value, and who is still there after it."""
        before, self.active = self.active, self.active & chosen
        result = self.value(node)
        after, self.active = self.active, before
        return result, after

    def _if(self, node):
        holds = self.decided(node, self.value(node.parts[0]))
        self.active = self.under(holds, node.parts[1])[1] | self.under(~holds, node.parts[2])[1]

    def chosen(self, node, condition, a, b):
        if any(map(has_effect, self.reach.inside[node])):
            wrapped = exact = self.decided(node, condition)
        else:
            wrapped, exact = condition[:2]
            if node in self.reach.exact and self.anywhere(wrapped != exact) and self.doubt(node):
                wrapped = exact
        a = self.under(wrapped | exact, a)[0]
        b = self.under(~(wrapped & exact), b)[0]
        return merged(wrapped, exact, a, b)

    def _choose(self, node):
        return self.chosen(node, self.value(node.parts[0]), *node.parts[1:])

    def _and(self, node):
        first = self.value(node.parts[0])
        return self.logical(node, first, first.mapped(lambda x: x != 0))

    def _or(self, node):
        first = self.value(node.parts[0])
        return self.logical(node, first, first.mapped(lambda x: x == 0))

    def logical(self, node, first, goes_on):
        self.variables[node] = first
        return self.chosen(node, goes_on, node.parts[1], Node("variable", (), node))

    def loop(self, node, turn):
        """`turn` is given the number of each turn, and says who takes it."""
        ended, broken = np.zeros((2, len(self.agents)), bool)
        for count in range(MAX_TURNS):
            goes_on = turn(count)
            ended |= self.active & ~goes_on
            self.active = self.active & goes_on
            if not self.active.any():
                break
            self.loops.append({"break": broken, "continue": np.zeros_like(broken)})
            self.value(node.parts[-2])
            self.active = self.active | self.loops.pop()["continue"]
        else:
            raise Unlawful(node, "too many turns")
        self.active = ended
        self.value(node.parts[-1])
        self.active = self.active | broken

    def _for(self, node):
        bounds = [self.value(part) for part in node.parts[:3]]
        start, stop, step = (self.decided(node, x).astype(np.int64) for x in bounds)
        self.refuse(node, step == 0, "a step of zero")
        self.refuse(node, (np.abs(start / 2**61) > 1) | (np.abs(step / 2**56) > 1), "past 64 bits")
        if self.anywhere(step < 0):
            self.features.add("negative step")
        name, _, type = node.detail

        def turn(count):
            index = start + count * step
            self.variables[name] = Value(index.astype(type), index)
            return np.where(step > 0, index < stop, index > stop)

        self.loop(node, turn)

    def _each(self, node):
        items = [self.value(part) for part in node.parts[:-2]]

        def turn(count):
            self.variables[node.detail[0]] = items[count % len(items)]
            return np.full(len(self.agents), count < len(items))

        self.loop(node, turn)

    def _while(self, node):
        self.loop(node, lambda _: self.decided(node, self.value(node.parts[0])))

    def _break(self, node):
        self.loops[-1][node.op] |= self.active
        self.active = np.zeros_like(self.active)

    _continue = _break

    def _return(self, node):
        if node.parts:
            value = self.value(node.parts[0])
            self.returns[-1] = merged(self.active, self.active, value, self.returns[-1])
        self.active = np.zeros_like(self.active)

    def _call(self, node):
        """A helper's statements, and then the expression that it ends by returning."""
        before = self.active
        self.returns.append(self.uniform(np.zeros(node.shape), node.type))
        self.value(node.parts[0])
        result = self.returns[-1]
        if self.active.any():
            result = merged(self.active, self.active, self.value(node.parts[1]), result)
        self.returns.pop()
        self.active = before
        return result

    def together(self, node):
        if not self.active.all():
            raise Unlawful(node, "absent threads")

    def _barrier(self, node):
        self.together(node)
        self.barriers += 1

    # Memory. An address gives the offsets of its elements and their mask.

    def _point(self, node):
        offset = self.value(node.parts[0])
        if self.anywhere(offset.wrapped != offset.exact):
            self.features.add("an offset that would wrap")
        return plain(offset.exact.astype(np.int64), node.type)

    def _advance(self, node):
        start, step = (self.exactly(part, node) for part in node.parts)
        return plain(start + step.astype(np.int64), node.type)

    def _view(self, node):
        """A pointer, two extents, two strides, and an index or a coordinate."""
        start, rows, columns, down, across, *at = (self.exactly(x, node) for x in node.parts)
        if node.detail == "index":
            at = at[0] % rows, at[0] // rows
        elif node.detail == "local_partition":
            at = at[0] % 2, at[0] // 2
        elif node.detail == "local_tile":
            at = 2 * at[0], 2 * at[1]
        outside = (at[0] < 0) | (at[0] >= rows) | (at[1] < 0) | (at[1] >= columns)
        self.refuse(node, outside, "outside the layout")
        return plain(start + at[0] * down + at[1] * across, node.type)

    def exactly(self, part, whole):
        return ranked(self.value(part).exact, len(whole.shape))

    def mask(self, node):
        return self.exactly(node.parts[-1], node) if node.detail else True

    def _at(self, node):
        return self.exactly(node.parts[0], node), self.mask(node)

    def _tile(self, node):
        """A pointer, a stride for each axis, and a mask if `detail` says so."""
        places = self.exactly(node.parts[0], node)
        for axis, index in enumerate(np.indices(node.shape, sparse=True)):
            places = places + index * self.exactly(node.parts[1 + axis], node)
        return places, self.mask(node)

    def _box(self, node):
        """A pointer, and then the strides, the origin and the extents of a matrix."""
        places, *rest = (self.exactly(part, node) for part in node.parts)
        mask = True
        for axis, index in enumerate(np.indices(node.shape, sparse=True)):
            stride, origin, extent = rest[axis::2]
            places = places + (origin + index) * stride
            mask = mask & (origin + index >= 0) & (origin + index < extent)
        return places, mask

    def access(self, node, address, way):
        """The storage, the places in it, and which elements of the block they belong to."""
        places, mask = self.value(address)
        buffer = self.program.buffers[address.type[1:]]
        shape = len(self.agents), *address.shape
        mask = np.broadcast_to(ranked(self.active, len(address.shape)) & mask, shape)
        places = np.broadcast_to(places, shape)[mask]
        if len(places) and not 0 <= places.min() <= places.max() < buffer.size:
            raise Unlawful(node, "out of bounds")
        if buffer.space == "far":
            self.features.update(f"offset past 2^{n}" for n in (31, 32) if (places >> n).any())
        agents = np.broadcast_to(ranked(self.agents, len(address.shape)), shape)[mask]
        places = places + buffer.start
        if buffer.space == "shared":
            places += agents // self.program.threads * buffer.size
        storage = self.storages[buffer.storage]
        if way != READ:
            self.stores.append(places.tobytes())
        elif any(entry[4] != READ for entry in storage.log):
            self.features.add(f"read after write, {buffer.space}")
        storage.log.append((node, places, agents, self.barriers, way))
        return storage, places, mask

    def selected(self, value, mask):
        return np.broadcast_to(ranked(value.wrapped, mask.ndim - 1), mask.shape)[mask]

    def _load(self, node):
        storage, places, mask = self.access(node, node.parts[0], READ)
        result = np.zeros(mask.shape, held_as(node.type))
        if len(node.parts) > 1:
            result[...] = ranked(self.value(node.parts[1]).wrapped, len(node.shape))
        result[mask] = storage.read(node, places)
        return plain(result, node.type, True)

    def _store(self, node):
        value = self.value(node.parts[1])
        storage, places, mask = self.access(node, node.parts[0], WRITE)
        storage.write(node, places, self.selected(value, mask))

    def _atomic(self, node):
        """An update whose result is dropped, so that any number may meet at one element."""
        value = self.value(node.parts[1])
        storage, places, mask = self.access(node, node.parts[0], 2 + [*UFUNCS].index(node.detail))
        distinct, slots = np.unique(places, return_inverse=True)
        totals, terms = storage.read(node, distinct), self.selected(value, mask)
        if storage.buffer.type in FLOATS:
            sizes = np.abs(totals) + np.bincount(slots, np.abs(terms), len(totals))
            if not sums_exactly([totals, terms], sizes, storage.buffer.type):
                raise Unlawful(node, "a sum that depends on its order")
        UFUNCS[node.detail].at(totals, slots, terms)
        storage.write(node, distinct, totals)

    def _exchange(self, node):
        """An atomic update that gives what was there."""
        storage, places, mask = self.access(node, node.parts[0], WRITE)
        if len(np.unique(places)) < len(places):
            raise Unlawful(node, "two updates of one element")
        old, new = storage.read(node, places), self.selected(self.value(node.parts[1]), mask)
        storage.write(node, places, UFUNCS[node.detail](old, new) if node.detail in UFUNCS else new)
        result = np.zeros(mask.shape, old.dtype)
        result[mask] = old
        return plain(result, node.type, True)

    def jointly(self, node, address, way):
        """An access that a block's threads share out, with a barrier on each side."""
        self._barrier(node)
        self.active = self.agents % self.program.threads == 0
        found = self.access(node, address, way)
        self.active = np.ones_like(self.active)
        self._barrier(node)
        return found

    def _copy(self, node):
        """From one tile to another, by way of shared memory, under the mask of both."""
        storage, places, _ = self.jointly(node, node.parts[0], READ)
        values = storage.read(node, places)
        storage, places, _ = self.jointly(node, node.parts[1], WRITE)
        if len(places) != len(values):
            raise Unlawful(node, "the masks differ")
        storage.write(node, places, values)

    def _product(self, node):
        """Adds A times the transpose of B to C."""
        matrices = []
        for address, way in zip(node.parts, (READ, READ, WRITE), strict=True):
            storage, places, _ = self.jointly(node, address, way)
            matrices.append(storage.read(node, places).reshape(-1, *address.shape).astype(float))
        a, b, c = matrices
        result = self.product(node, a, b.swapaxes(1, 2), c, storage.buffer.type)
        storage.write(node, places, result.ravel())
