"""Which tiles of the Hopper product fall to a block, and when its warpgroups multiply them."""

import math
from typing import Any, NamedTuple

from .. import cute
from ..cute import arch, pipeline
from ..cute.utils import SmemAllocator
from ._matmul_plans import GRAIN, PREFETCHED_BYTES, STEP_BYTES, Plan

BAND = 2048  # rows of the result that are walked together, so that both factors stay in L2
_FARTHEST = (2**31 - 1024) // GRAIN


class Tiling(NamedTuple):
    counts: Any  # of clusters' tiles: down, across, and through the batch
    last: Any  # where a tile that ends with the result starts, in grains
    steps: Any
    sharers: Any  # how many clusters of the first wave read the same rows of `a`, and of `b`
    prefetched_steps: Any  # as many as the first wave can bring into L2 ahead of time


def make_tiling(plan: Plan, shape: Any, steps: Any, clusters: int) -> Tiling:
    down, across = cute.ceil_div(shape[:2], plan.cluster_tile)
    last = tuple(
        max(cute.ceil_div(extent, GRAIN) - size // GRAIN, 0)
        for extent, size in zip(shape, (plan.rows, plan.columns), strict=False)
    )
    height, width = plan.cluster_tile
    rows = min(down, max(BAND // height, cute.ceil_div(clusters, across)))
    columns = min(across, cute.ceil_div(clusters, rows))
    step_bytes = (rows * height + columns * width) * plan.split * STEP_BYTES
    counts = down, across, cute.size(shape[2])
    return Tiling(counts, last, steps, (columns, rows), PREFETCHED_BYTES // step_bytes)


class Work:
    """The caller has checked that all of these fit in 31 bits. Unsigned, they are not widened."""

    def __init__(self, plan: Plan, tiling: Tiling) -> None:
        self.plan, self.tiling, self.counts = plan, tiling, tuple(map(cute.Uint32, tiling.counts))
        self.is_batched = not cute.is_static(tiling.counts[2])
        self.cluster, rank = divmod(cute.Uint32(arch.block_idx()[0]), plan.blocks)
        self.clusters = max(arch.grid_dim()[0] // plan.blocks, 1)
        self.place = cute.idx2crd(rank, plan.cluster_shape)
        steps, part = cute.Uint32(tiling.steps), self.place[2]
        self.first_step = steps * part // plan.split
        self.steps = steps * (part + 1) // plan.split - self.first_step

    def tiles(self, first: Any = 0, every: int = 1) -> Any:
        start, stop = self.cluster + first * self.clusters, math.prod(self.counts)
        return cute.range(cute.Int32(start), cute.Int32(stop), every * self.clusters)

    def locate(self, number: Any) -> tuple[Any, ...]:
        """The row, column and batch of a cluster's tile. Numbers run down a band, then across."""
        rows, columns, _ = self.counts
        band = BAND // self.plan.cluster_tile[0]
        number, batch = cute.Uint32(number), 0
        if self.is_batched:
            batch, number = divmod(number, rows * columns)
        above, within = divmod(number, band * columns)
        column, row = divmod(within, min(band, rows - above * band))
        return above * band + row, column, cute.Int32(min(batch, 2**31 - 1))

    def corner(self, tile: Any) -> tuple[Any, ...]:
        """The first element of this block's part of a cluster's tile.

        TMA is slow to make the zeros beyond a matrix. So a tile that would reach past the edge
        moves back, and stores again, with the same bits, some of what its neighbour does.
        """

        def along(mode: int, size: int) -> Any:
            index = tile[mode] * self.plan.cluster[mode] + self.place[mode]
            last = cute.Uint32(self.tiling.last[mode])
            # No tile is beyond the constant. It shows the compiler that coordinates have 32 bits.
            return cute.Int32(min(index * (size // GRAIN), last, _FARTHEST)) * GRAIN

        return along(0, self.plan.rows), along(1, self.plan.columns), tile[2]


class Turns:
    """Lets each of two warpgroups store its sums while the other has the tensor cores.

    Those that alternate take whole tiles in turn. Of two that share a tile, the second holds back
    its last few steps until the first has started all of its own.
    """

    def __init__(self, plan: Plan, group: Any, staggers: bool) -> None:
        self.group, self.stages, self.order, self.held_steps = group, plan.stages, None, 0
        if plan.alternate:
            barriers = SmemAllocator().allocate_array(cute.Int64, plan.groups)
            threads = pipeline.CooperativeGroup(pipeline.Agent.Thread, 128)
            self.order = pipeline.PipelineOrder.create(
                barriers, 1, plan.groups, group, threads, defer_sync=True
            )
        elif plan.groups == 2 and staggers:
            # The first cannot lead by the whole ring, as a stage is released a step late.
            self.held_steps = 3 if plan.stages > 3 else 1
            self.barrier = pipeline.NamedBarrier(1, 256)

    def before_tile(self) -> None:
        if self.order:
            self.order.wait()

    def before_step(self, step: Any, steps: Any) -> None:
        if self.held_steps:
            # With fewer steps than stages, the first could arrive twice before the second waits.
            holds = self.group == 1 and steps >= self.stages
            if step == (steps - self.held_steps if holds else steps):
                self.barrier.arrive_and_wait()

    def after_tile(self, steps: Any) -> None:
        if self.order:
            self.order.arrive()
        elif self.held_steps and self.group == 0 and steps >= self.stages:
            self.barrier.arrive()
