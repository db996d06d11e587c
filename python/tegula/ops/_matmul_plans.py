"""The ways in which the Hopper kernel can divide a product."""

import math
from collections.abc import Iterator
from typing import NamedTuple

SLAB = 64  # the rows of one wgmma
WARP_ROWS = SLAB // 4
STEP_BYTES = 128  # how far along K a stage reaches
BUFFER_COLUMNS = 64  # a buffer on the way out holds this much of a slab, in a 16-bit type

_SHARED_BYTES = 227 * 1024 - 256  # less the barriers
_MOST_STAGES = 12


class Plan(NamedTuple):
    rows: int  # of a tile
    columns: int
    groups: int  # warpgroups that multiply
    alternate: bool  # Each has tiles of its own, and stores one while the other multiplies.
    cluster: tuple[int, int] = (1, 1)  # blocks down and across, which share their loads
    split: int = 1  # blocks of a cluster that have the same tile, and a part of K each
    transposed: bool = False  # It makes the transpose, as a tile's columns come in finer steps.
    stages: int = 0
    buffers: int = 0  # for each warpgroup's stores; none if TMA cannot write the result

    @property
    def group_rows(self) -> int:
        return self.rows if self.alternate else self.rows // self.groups

    @property
    def blocks(self) -> int:
        return self.cluster[0] * self.cluster[1] * self.split

    @property
    def cluster_tile(self) -> tuple[int, int]:
        return self.rows * self.cluster[0], self.columns * self.cluster[1]

    @property
    def stage_bytes(self) -> int:
        return (self.rows + self.columns) * STEP_BYTES

    @property
    def needs_registers(self) -> bool:
        """Whether the loading warp must give up some of its own."""
        return self.groups > 1 and self.group_rows * self.columns > SLAB * 128

    @property
    def exchange_bytes(self) -> int:
        """What a block receives of a split sum."""
        warps = math.ceil(4 * self.groups / self.split) * (self.split - 1)
        return 4 * warps * WARP_ROWS * self.columns

    def filling_memory(self, stores_by_tma: bool) -> "Plan":
        """With as many stages as fit. A second buffer is worth more than a fifth stage."""
        free = _SHARED_BYTES - self.exchange_bytes
        buffer = self.groups * SLAB * BUFFER_COLUMNS * 2
        with_one, with_two = ((free - n * buffer) // self.stage_bytes for n in (1, 2))
        buffers = 0
        if stores_by_tma and not self.transposed:
            buffers = 1 if with_two < min(with_one, 5 if self.alternate else 4) else 2
        stages = min((free - buffers * buffer) // self.stage_bytes, _MOST_STAGES)
        return self._replace(stages=stages, buffers=buffers)


class Side(NamedTuple):
    """A factor, as a matrix of `rows` by K."""

    rows: int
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
        (64, 1, False, 16, 256),
        (128, 2, False, 16, 256),
        (256, 2, False, 128, 208),
        (128, 2, True, 96, 208),
    ],
    1: [(64, 1, False, 16, 128), (128, 2, False, 16, 192), (256, 2, False, 96, 128)],
}
_CLUSTERS = (1, 1), (2, 1), (1, 2), (2, 2)
_SPLITS = 2, 3, 4, 6, 8
_FEW_ROWS = 512
_SUMS_WITH_ACTIVATION = 192  # More would leave it too few registers.


def candidates(problem: Problem, multiprocessors: int) -> Iterator[Plan]:
    steps = math.ceil(problem.k * problem.element_bytes / STEP_BYTES)
    for transposed in (False, True) if problem.a.rows <= _FEW_ROWS else (False,):
        a, b = (problem.b, problem.a) if transposed else (problem.a, problem.b)
        unit = 16 if b.k_major else 64  # Narrower tiles would need narrower swizzles.
        for rows, groups, alternate, least, most in _FAMILIES[problem.element_bytes]:
            if problem.has_activation and Plan(rows, most, groups, alternate).group_rows > SLAB:
                most = min(most, _SUMS_WITH_ACTIVATION)
            for columns in range(-(-least // unit) * unit, min(most, b.rows + unit - 1) + 1, unit):
                tiles = math.ceil(a.rows / rows) * math.ceil(b.rows / columns) * problem.batches
                ways = [(cluster, 1) for cluster in _CLUSTERS]
                if not alternate and rows <= 128:
                    room = min(steps, multiprocessors // tiles)
                    ways += [((1, 1), split) for split in _SPLITS if split <= room]
                for way in ways:
                    plan = Plan(rows, columns, groups, alternate, *way, transposed)
                    plan = plan.filling_memory(problem.stores_by_tma)
                    # ptxas serialises the wgmmas of groups that alternate and store directly.
                    if plan.stages >= 3 and (plan.buffers or not alternate):
                        yield plan
