"""The reference's memory, which also refuses races and reads of what was never written."""

import functools

import numpy as np

from .arithmetic import held
from .tree import DTYPES, Unlawful

READ, WRITE = 0, 1


def contents(places, dtype, kind):
    """What memory starts with: -2 to 2 if "small", else also any bits and the edges of the type."""
    mixed = (places.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    pick = (mixed >> np.uint64(40)).astype(np.int64)
    if kind == "small":
        return (pick % 5 - 2).astype(dtype)
    word = np.dtype(f"u{dtype.itemsize}")
    top = 1 << 8 * dtype.itemsize - 1
    edges = np.array([0, 1, top - 1, top, top + 1, 2 * top - 1], word)[pick % 6]
    raw = np.where(pick % 7 == 0, edges, (mixed >> np.uint64(8 if top < 2**32 else 0)).astype(word))
    usual = pick % 201 - 100 if dtype.kind in "iu" else (pick % 4001 - 2000) / 37
    return np.where(pick % 11 < 4, raw, usual.astype(dtype).view(word)).view(dtype)


@functools.lru_cache(64)
def _first_contents(count, type, kind):
    return contents(np.arange(count), DTYPES[type], kind)


def initial(buffer):
    """A storage's elements before the launch. The caller must not change them."""
    count = buffer.start + buffer.size
    return _first_contents(1 << count.bit_length(), buffer.type, buffer.contents)[:count]


class Storage:
    """The elements at `places`, which are all of them unless it is far."""

    def __init__(self, buffer, blocks):
        self.buffer, self.log, self.places, self.is_set = buffer, [], None, None
        if buffer.space == "far":
            self.places, self.values = np.zeros(0, np.int64), np.zeros(0, DTYPES[buffer.type])
        elif buffer.space == "shared":
            self.values = np.zeros(buffer.size * blocks, DTYPES[buffer.type])
            self.is_set = np.zeros(buffer.size * blocks, bool)
        else:
            self.values = initial(buffer).copy()

    def slots(self, places):
        if self.places is None:
            return places
        known = np.union1d(self.places, places)
        values = contents(known, self.values.dtype, self.buffer.contents)
        values[np.searchsorted(known, self.places)] = self.values
        self.places, self.values = known, values
        return np.searchsorted(known, places)

    def read(self, node, places):
        slots = self.slots(places)
        if self.is_set is not None and not self.is_set[slots].all():
            raise Unlawful(node, "unwritten memory")
        return held(self.values[slots], self.buffer.type)

    def write(self, node, places, values):
        slots = self.slots(places)
        self.values[slots] = values = values.astype(self.values.dtype)
        if self.values[slots].tobytes() != values.tobytes():
            raise Unlawful(node, "two values for one element")
        if self.is_set is not None:
            self.is_set[slots] = True

    def check_races(self, threads):
        """The log has a node, places, who reached each, the barriers passed, and how."""
        if all(entry[4] == READ for entry in self.log):
            return
        nodes, places, agents, epochs, ways = zip(*self.log, strict=True)
        entries = np.repeat(np.arange(len(nodes)), [len(x) for x in places])
        places, agents = np.concatenate(places), np.concatenate(agents)
        if not len(places):
            return
        epochs, ways = np.array(epochs)[entries], np.array(ways)[entries]
        for keys, owners in ((places, agents // threads), (places * 4096 + epochs, agents)):
            if not owners.any():
                continue
            order = np.argsort(keys, kind="stable")
            keys, owners, sorted_ways = keys[order], owners[order], ways[order]
            starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
            is_shared, is_mixed = (
                np.minimum.reduceat(x, starts) != np.maximum.reduceat(x, starts)
                for x in (owners, sorted_ways)
            )
            racing = starts[is_shared & (is_mixed | (sorted_ways[starts] == WRITE))]
            if len(racing):
                raise Unlawful(nodes[entries[order][keys == keys[racing[0]]].max()], "a race")
