"""A persistent, warp-specialised matrix product with TMA and wgmma.

A block stays on its multiprocessor and takes tile after tile of the result. One warp loads the
factors into a ring of stages; warpgroups multiply them, and store the result. A `Plan` says how
large the tiles are, and how warpgroups and the blocks of a cluster share them.
"""

import math
from typing import Any

from .. import cute
from ..cute import arch, pipeline
from ..cute.nvgpu import cpasync, warpgroup
from ..cute.utils import LayoutEnum, SmemAllocator, hopper_helpers
from ._matmul_epilogue import Epilogue
from ._matmul_plans import SLAB, STEP_BYTES, Plan
from ._matmul_store import Writer, make_store_map

BAND = 2048  # rows of the result that are walked together, so that both factors stay in L2


def multiply(
    plan: Plan, a: cute.Tensor, b: cute.Tensor, out: cute.Tensor, epilogue: Epilogue, clusters: Any
) -> None:
    """Takes (M, K, batch), (N, K, batch) and (M, N, batch). `clusters` can run at once."""
    depth = STEP_BYTES // a.element_type.bytes
    down, across = plan.cluster
    a_major, b_major = (LayoutEnum.from_tensor(each).sm90_mma_major_mode() for each in (a, b))
    mma = hopper_helpers.make_trivial_tiled_mma(
        a.element_type,
        b.element_type,
        a_major,
        b_major,
        cute.Float32,
        (1, 1, 1),
        (SLAB, plan.columns),
    )
    factors = (
        Factor(a, (plan.rows, depth), plan.stages, across),
        Factor(b, (plan.columns, depth), plan.stages, down),
    )
    store_map = make_store_map(plan, out) if plan.buffers else None
    counts = *cute.ceil_div(out.shape[:2], plan.cluster_tile), cute.size(out, mode=[2])
    tiles = cute.size(counts)
    steps = cute.ceil_div(a.shape[1], depth)
    matmul_kernel(plan, mma, factors, out, store_map, epilogue, counts, steps).launch(
        grid=[plan.blocks * (tiles if plan.split > 1 else min(clusters, tiles))],
        block=[128 * plan.groups + (128 if plan.needs_registers else 32)],
        cluster=[plan.blocks] if plan.blocks > 1 else None,
        use_pdl=True,
    )


class Factor:
    """How tiles of a factor reach shared memory. Each of `sharers` blocks loads a part for all."""

    def __init__(self, matrix: cute.Tensor, tile: Any, stages: int, sharers: int) -> None:
        self.dtype, self.tile, self.sharers = matrix.element_type, tile, sharers
        order = LayoutEnum.from_tensor(matrix)
        self.layout = hopper_helpers.make_smem_layout_a(
            order, (tile[0], None, tile[1]), self.dtype, stages
        )
        alone, together = cpasync.CopyBulkTensorTileG2SOp, cpasync.CopyBulkTensorTileG2SMulticastOp
        self.atom, self.coordinates = cpasync.make_tiled_tma_atom(
            together() if sharers > 1 else alone(), matrix, self.layout, tile, sharers
        )

    def partition(self, stages: cute.Tensor, sharer: Any) -> Any:
        """The stages as (tile, stage), and the matrix as (tile, row, step, batch)."""
        tiles = cute.tiled_divide(self.coordinates, self.tile)
        return cpasync.tma_partition(
            self.atom, sharer, cute.make_layout(self.sharers), cute.group_modes(stages, 0, 2), tiles
        )


@cute.kernel
def matmul_kernel(
    plan: Plan,
    mma: cute.TiledMma,
    factors: Any,
    out: cute.Tensor,
    store_map: Any,
    epilogue: Epilogue,
    counts: Any,
    steps: Any,
) -> None:
    warp = arch.make_warp_uniform(arch.warp_idx()) % 16  # The shuffle hides how small it is.
    loading_warp = 4 * plan.groups
    if warp == loading_warp:
        for factor in factors:
            cpasync.prefetch_descriptor(factor.atom)
        if store_map:
            cpasync.prefetch_descriptor(store_map.atom)
    memory, (a, b) = SmemAllocator(), factors
    a_stages = memory.allocate_tensor(a.dtype, a.layout.outer, swizzle=a.layout.inner)
    b_stages = memory.allocate_tensor(b.dtype, b.layout.outer, swizzle=b.layout.inner)
    writer = Writer(plan, out, store_map, epilogue, warp)
    order = None
    if plan.alternate:
        group = pipeline.CooperativeGroup(pipeline.Agent.Thread, 128)
        turns = memory.allocate_array(cute.Int64, plan.groups)
        order = pipeline.PipelineOrder.create(
            turns, 1, plan.groups, warp // 4, group, defer_sync=True
        )
    readers = (sum(plan.cluster) - 1) * (4 if plan.alternate else 4 * plan.groups)
    ring = pipeline.PipelineTmaAsync.create(
        barrier_storage=memory.allocate_array(cute.Int64, 2 * plan.stages),
        num_stages=plan.stages,
        producer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread),
        consumer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread, readers),
        tx_count=plan.stage_bytes,
        cta_layout_vmnk=cute.make_layout((1, *plan.cluster, 1)),
    )
    work = Work(plan, counts, steps)
    # All of that may overlap the kernel before this one, but no access to global memory may.
    arch.griddepcontrol_wait()

    if warp >= loading_warp:
        if plan.needs_registers:
            arch.setmaxregister_decrease(24)
        if warp == loading_warp:
            produce(work, ring, factors, a_stages, b_stages)
    else:
        if plan.needs_registers:
            arch.setmaxregister_increase(240)
        consume(work, ring, order, mma, a_stages, b_stages, writer)


class Work:
    """The tiles that fall to this block, and its steps along K in each.

    The caller has checked that all of these fit in 31 bits. Unsigned, they are not widened.
    """

    def __init__(self, plan: Plan, counts: Any, steps: Any) -> None:
        self.plan, self.counts = plan, tuple(map(cute.Uint32, counts))
        self.is_batched = not cute.is_static(counts[2])
        self.cluster, rank = divmod(cute.Uint32(arch.block_idx()[0]), plan.blocks)
        self.clusters = max(arch.grid_dim()[0] // plan.blocks, 1)
        self.down, self.across, part = cute.idx2crd(rank, (*plan.cluster, plan.split))
        self.first_step = cute.Uint32(steps) * part // plan.split
        self.steps = cute.Uint32(steps) * (part + 1) // plan.split - self.first_step

    def tiles(self, first: Any = 0, every: int = 1) -> Any:
        start, stop = self.cluster + first * self.clusters, math.prod(self.counts)
        return cute.range(cute.Int32(start), cute.Int32(stop), every * self.clusters)

    def locate(self, number: Any) -> tuple[Any, ...]:
        """A tile's row, column and batch. Numbers run down a band, then across it."""
        (rows, columns, _), (down, across) = self.counts, self.plan.cluster
        band, number, batch = BAND // self.plan.cluster_tile[0], cute.Uint32(number), 0
        if self.is_batched:
            batch, number = divmod(number, rows * columns)
        above, within = divmod(number, band * columns)
        column, row = divmod(within, min(band, rows - above * band))
        place = (above * band + row) * down + self.down, column * across + self.across, batch
        # No tile is beyond these bounds. They show the compiler that its elements have 32 bits.
        sizes = self.plan.rows, self.plan.columns, 1
        return tuple(
            cute.Int32(min(at, 2**31 // n - 1)) for at, n in zip(place, sizes, strict=True)
        )


def produce(work: Work, ring: Any, factors: Any, a_stages: Any, b_stages: Any) -> None:
    plan, (a, b) = work.plan, factors
    a_to, a_from = a.partition(a_stages, work.across)
    b_to, b_from = b.partition(b_stages, work.down)
    cluster, place = cute.make_layout(plan.cluster), (work.down, work.across)
    a_mask, b_mask = (cpasync.create_tma_multicast_mask(cluster, place, mode) for mode in (1, 0))
    free = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, plan.stages)
    for number in work.tiles():
        row, column, batch = work.locate(number)
        a_steps, b_steps = a_from[None, row, None, batch], b_from[None, column, None, batch]
        for step in range(work.first_step, work.first_step + work.steps):
            ring.producer_acquire(free)
            barrier, stage = ring.producer_get_barrier(free), (None, free.index)
            for atom, source, target, mask in (
                (a.atom, a_steps, a_to, a_mask),
                (b.atom, b_steps, b_to, b_mask),
            ):
                cute.copy(
                    atom, source[None, step], target[stage], tma_bar_ptr=barrier, mcast_mask=mask
                )
            free.advance()
    arch.griddepcontrol_launch_dependents()
    if plan.cluster != (1, 1):
        ring.producer_tail(free)  # A block must outlive its neighbours' arrivals at its barriers.


def consume(
    work: Work,
    ring: Any,
    order: Any,
    mma: cute.TiledMma,
    a_stages: cute.Tensor,
    b_stages: cute.Tensor,
    writer: Writer,
) -> None:
    plan, group = work.plan, writer.warp // 4
    share = 0 if plan.alternate else group % plan.groups
    my_rows = cute.local_tile(a_stages, (plan.group_rows, a_stages.shape[1]), (share, 0, None))
    a = mma.make_fragment_A(mma.get_slice(0).partition_A(my_rows))
    b = mma.make_fragment_B(mma.get_slice(0).partition_B(b_stages))
    sums = mma.make_fragment_C(mma.partition_shape_C((plan.group_rows, plan.columns)))
    add_up = accumulate_outside if a_stages.element_type.width == 8 else accumulate
    full = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, plan.stages)
    if plan.alternate:
        full = skip(full, group * work.steps)
    for number in work.tiles(group, plan.groups) if plan.alternate else work.tiles():
        row, column, batch = work.locate(number)
        place = row * (plan.rows // plan.group_rows) + share, column, batch
        writer.prepare(place)
        if order:
            order.wait()
        add_up(ring, full, order, mma, a, b, sums, work.steps)
        full = skip(full, work.steps * (plan.groups if plan.alternate else 1))
        writer.write(sums, place)
    writer.finish()


def skip(state: Any, steps: Any) -> Any:
    laps, index = divmod(cute.Uint32(state.index) + steps, state.stages)
    return pipeline.PipelineState(state.stages, 0, index, (state.phase + laps) & 1)


def accumulate(
    ring: Any, start: Any, order: Any, mma: cute.TiledMma, a: Any, b: Any, sums: Any, steps: Any
) -> None:
    full, done, step = start.clone(), start.clone(), cute.Uint32(0)
    while True:  # If any path went round this loop, ptxas might serialise its wgmmas.
        ring.consumer_wait(full)
        stage = None, None, None, full.index
        mma.set(warpgroup.Field.ACCUMULATE, step > 0)
        warpgroup.fence()
        cute.gemm(mma, sums, a[stage], b[stage], sums)
        warpgroup.commit_group()
        # With one step always in flight, the tensor cores never wait for this loop.
        warpgroup.wait_group(1)
        if step > 0:
            ring.consumer_release(done)
        done, step = full.clone(), step + 1
        full.advance()
        if step >= steps:
            break
    if order:
        order.arrive()
    warpgroup.wait_group(0)
    ring.consumer_release(done)


def accumulate_outside(
    ring: Any, start: Any, order: Any, mma: cute.TiledMma, a: Any, b: Any, sums: Any, steps: Any
) -> None:
    """wgmma keeps only about 14 bits of a sum of 8-bit products, so it gets one step at a time.

    While a warpgroup adds that to its sums, the other one has the tensor cores.
    """
    slabs = cute.size(sums, mode=[1])
    part = mma.make_fragment_C((sums.shape[0], 1, 1))
    full = start.clone()
    sums.fill(0)
    for _ in range(steps):
        ring.consumer_wait(full)
        for slab in cute.range_constexpr(slabs):
            warpgroup.fence()
            for k in cute.range_constexpr(cute.size(a, mode=[2])):
                mma.set(warpgroup.Field.ACCUMULATE, k > 0)
                left, right = a[None, slab, k, full.index], b[None, 0, k, full.index]
                cute.gemm(mma, part[None, 0, 0], left, right, part[None, 0, 0])
            warpgroup.commit_group()
            warpgroup.wait_group(0)
            if slab == slabs - 1:
                ring.consumer_release(full)
            total = sums[None, slab, 0]
            total.store(total.load() + part[None, 0, 0].load())
        full.advance()
    if order:
        order.arrive()
