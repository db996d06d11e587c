"""The ways in which the Hopper kernel can divide a product."""

import math
from collections.abc import Iterator
from typing import NamedTuple

SLAB = 64  # the rows of one wgmma
WARP_ROWS = SLAB // 4
GRAIN = 8  # Tiles start at, and have, a multiple of this many rows and columns.
STEP_BYTES = 128  # how far along K a stage reaches
BUFFER_COLUMNS = 64  # a buffer on the way out holds this much of a slab, in a 16-bit type
PREFETCHED_BYTES = 8 << 20  # by a grid that starts during the kernel before

_SHARED_BYTES = 228 * 1024  # of a multiprocessor
_RESERVED_BYTES = 1536  # in each block, by the system and for barriers
_MOST_STAGES = 16


class Plan(NamedTuple):
    rows: int  # of a tile
    columns: int
    groups: int  # warpgroups that multiply
    alternate: bool  # Each has tiles of its own, and stores one while the other multiplies.
    cluster: tuple[int, int] = (1, 1)  # blocks down and across, which share their loads
    split: int = 1  # blocks of a cluster that have the same tile, and a part of K each
    transposed: bool = False  # It makes the transpose, as a tile's columns come in finer steps.
    overlaps: bool = False  # Blocks leave room for those of the next kernel, which start early.
    streams: tuple[bool, bool] = (False, False)  # whether each factor is read only once
    stages: int = 0
    buffers: int = 0  # for each warpgroup's stores; none if TMA cannot write the result

    @property
    def group_rows(self) -> int:
        return self.rows if self.alternate or self.side_by_side else self.rows // self.groups

    @property
    def group_columns(self) -> int:
        return self.columns // self.groups if self.side_by_side else self.columns

    @property
    def side_by_side(self) -> bool:
        """Warpgroups that cannot divide a tile's slabs among them divide its columns."""
        return not self.alternate and self.rows % (SLAB * self.groups) != 0

    @property
    def blocks(self) -> int:
        return self.cluster[0] * self.cluster[1] * self.split

    @property
    def multicasts(self) -> bool:
        return self.cluster != (1, 1)

    @property
    def cluster_shape(self) -> tuple[int, int, int]:
        return *self.cluster, self.split

    @property
    def cluster_tile(self) -> tuple[int, int]:
        return self.rows * self.cluster[0], self.columns * self.cluster[1]

    @property
    def stage_bytes(self) -> int:
        return (self.rows + self.columns) * STEP_BYTES

    @property
    def needs_registers(self) -> bool:
        """Whether the loading warp must give up some of its own."""
        return self.groups > 1 and self.group_rows * self.columns > SLAB * (
            128 if self.groups == 2 else 96
        )

    @property
    def exchange_bytes(self) -> int:
        """What a block receives of a split sum."""
        warps = math.ceil(4 * self.groups / self.split) * (self.split - 1)
        return 4 * warps * WARP_ROWS * self.columns

    def filling_memory(self, stores_by_tma: bool) -> "Plan":
        """With as many stages as fit. A second buffer is worth more than a fifth stage."""
        free = _SHARED_BYTES // (1 + self.overlaps) - _RESERVED_BYTES - self.exchange_bytes
        buffer = self.groups * SLAB * BUFFER_COLUMNS * 2
        with_one, with_two = ((free - n * buffer) // self.stage_bytes for n in (1, 2))
        buffers = 0
        if stores_by_tma:
            buffers = 1 if with_two < min(with_one, 5 if self.alternate else 4) else 2
        stages = min((free - buffers * buffer) // self.stage_bytes, _MOST_STAGES)
        return self._replace(stages=stages, buffers=buffers)


class Side(NamedTuple):
    """A factor, as a matrix of `rows` by K."""

    rows: int  # rounded up to a grain, so that fewer sizes need a choice of their own
    k_major: bool
    alignment: int  # of its pitch, in bytes, up to 128


class Problem(NamedTuple):
    a: Side
    b: Side
    k: int
    batches: int
    element_bytes: int
    stores_by_tma: bool
    has_activation: bool


# Rows, warpgroups, whether they alternate, and the least and most columns.
_FAMILIES = {
    2: [
        (64, 1, False, 8, 256),
        (128, 2, False, 8, 256),
        (192, 3, False, 64, 192),
        (192, 2, False, 208, 256),
        (256, 2, False, 96, 208),
        (128, 2, True, 96, 208),
    ],
    1: [(64, 1, False, 8, 128), (128, 2, False, 8, 192), (256, 2, False, 96, 128)],
}
_CLUSTERS = (1, 1), (2, 1), (1, 2), (2, 2), (4, 1), (1, 4), (4, 2)
_SPLITS = [((1, 1), split) for split in (2, 3, 4, 6, 8)] + [((2, 1), 2), ((1, 2), 2), ((2, 1), 4)]
_FEW_ROWS = 512
_SUMS_WITH_ACTIVATION = 192  # More would leave it too few registers.
_OVERLAPPING_SUMS = 128 * 96  # More would leave the next kernel too few.


def _widths(side: Side, least: int, most: int, unit: int, sharers: int) -> set[int]:
    """For each number of clusters that can cover a side, the narrowest tiles that do."""
    counts = {math.ceil(side.rows / sharers / width) for width in range(unit, most + 1, unit)}
    widths = {math.ceil(side.rows / sharers / count / unit) * unit for count in counts}
    return {width for width in widths if width >= least}


def _outlines(problem: Problem, transposed: bool, multiprocessors: int) -> Iterator[Plan]:
    a, b = (problem.b, problem.a) if transposed else (problem.a, problem.b)
    steps = math.ceil(problem.k * problem.element_bytes / STEP_BYTES)
    for rows, groups, alternate, least, most in _FAMILIES[problem.element_bytes]:
        widest = Plan(rows, most, groups, alternate)
        if problem.has_activation and widest.group_rows == 2 * SLAB:
            most = min(most, _SUMS_WITH_ACTIVATION)
        # Narrower tiles of a row-major `b` would need narrower swizzles.
        unit = (GRAIN if b.k_major else 64) * (groups if widest.side_by_side else 1)
        is_simple = rows == SLAB * groups and groups <= 2 and not alternate
        splits = _SPLITS if is_simple else []
        for (down, across), split in [(cluster, 1) for cluster in _CLUSTERS] + splits:
            if split > steps or a.rows <= rows * (down - 1):
                continue
            # Blocks with fewer columns would only read `a` again, and gain nothing by sharing it.
            narrowest = max(least, 4 * GRAIN if across > 1 else min(b.rows, 2 * GRAIN))
            for columns in sorted(_widths(b, narrowest, most, unit, across)):
                tall, wide = math.ceil(a.rows / rows / down), math.ceil(b.rows / columns / across)
                streams = wide * problem.batches == 1, tall * problem.batches == 1
                outline = rows, columns, groups, alternate, (down, across), split, transposed
                plan = Plan(*outline, streams=streams)
                is_one_wave = tall * wide * problem.batches * plan.blocks <= multiprocessors
                if is_one_wave or split == 1:
                    yield plan
                if is_one_wave and is_simple and rows * columns <= _OVERLAPPING_SUMS:
                    yield plan._replace(overlaps=True)


def candidates(problem: Problem, multiprocessors: int) -> Iterator[Plan]:
    may_transpose = problem.stores_by_tma or problem.a.rows <= _FEW_ROWS
    for transposed in (False, True) if may_transpose else (False,):
        for outline in _outlines(problem, transposed, multiprocessors):
            plan = outline.filling_memory(problem.stores_by_tma)
            # ptxas serialises the wgmmas of groups that alternate and store directly.
            if plan.stages >= 3 and (plan.buffers or not plan.alternate):
                yield plan
