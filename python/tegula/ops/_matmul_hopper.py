"""A persistent, warp-specialised matrix product with TMA and wgmma.

A block stays on its multiprocessor and takes tile after tile of the result. One warp loads the
factors into a ring of stages; warpgroups multiply them, and store the result. A `Plan` says how
large the tiles are, and how warpgroups and the blocks of a cluster share them.
"""

from typing import Any

from .. import cute
from ..cute import arch, pipeline
from ..cute.nvgpu import cpasync, warpgroup
from ..cute.utils import LayoutEnum, SmemAllocator, hopper_helpers
from ._matmul_epilogue import Epilogue
from ._matmul_plans import SLAB, STEP_BYTES, Plan
from ._matmul_store import Writer, make_pieces
from ._matmul_work import Tiling, Turns, Work, make_tiling

_EVICT_FIRST = "createpolicy.fractional.L2::evict_first.b64 {$w0};"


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
        (SLAB, plan.group_columns),
    )
    factors = (
        Factor(a, (plan.rows, depth), plan.stages, across),
        Factor(b, (plan.columns, depth), plan.stages, down),
    )
    pieces = make_pieces(plan, out)
    tiling = make_tiling(plan, out.shape, cute.ceil_div(a.shape[1], depth), clusters)
    tiles = cute.size(tiling.counts)
    matmul_kernel(plan, mma, factors, out, pieces, epilogue, tiling).launch(
        grid=[plan.blocks * (tiles if plan.split > 1 else min(clusters, tiles))],
        block=[128 * plan.groups + (128 if plan.needs_registers else 32)],
        cluster=[plan.blocks] if plan.blocks > 1 else None,
        use_pdl=True,
        min_blocks_per_mp=2 if plan.overlaps else 1,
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

    def partition(self, stages: cute.Tensor, sharer: Any, row: Any, batch: Any) -> Any:
        """The stages as (tile, stage), and the tile that starts at `row` as (tile, step)."""
        rest = cute.domain_offset((row, 0), self.coordinates[None, None, batch])
        tiles = cute.tiled_divide(rest, self.tile)[None, 0, None]
        return cpasync.tma_partition(
            self.atom, sharer, cute.make_layout(self.sharers), cute.group_modes(stages, 0, 2), tiles
        )


@cute.kernel
def matmul_kernel(
    plan: Plan,
    mma: cute.TiledMma,
    factors: Any,
    out: cute.Tensor,
    pieces: Any,
    epilogue: Epilogue,
    tiling: Tiling,
) -> None:
    warp = arch.make_warp_uniform(arch.warp_idx()) % 16  # The shuffle hides how small it is.
    loading_warp = 4 * plan.groups
    if warp == loading_warp:
        for each in [*factors, *pieces] if plan.buffers else factors:
            cpasync.prefetch_descriptor(each.atom)
    memory, (a, b) = SmemAllocator(), factors
    a_stages = memory.allocate_tensor(a.dtype, a.layout.outer, swizzle=a.layout.inner)
    b_stages = memory.allocate_tensor(b.dtype, b.layout.outer, swizzle=b.layout.inner)
    writer = Writer(plan, out, pieces, epilogue, warp)
    turns = Turns(plan, warp // 4, staggers=a.dtype.width == 16)
    readers = (sum(plan.cluster) - 1) * (4 if plan.alternate else 4 * plan.groups)
    ring = pipeline.PipelineTmaAsync.create(
        barrier_storage=memory.allocate_array(cute.Int64, 2 * plan.stages),
        num_stages=plan.stages,
        producer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread),
        consumer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread, readers),
        tx_count=plan.stage_bytes,
        cta_layout_vmnk=cute.make_layout((1, *plan.cluster, plan.split if plan.multicasts else 1)),
        defer_sync=True,
    )
    pipeline.pipeline_init_arrive(plan.blocks, is_relaxed=True)
    pipeline.pipeline_init_wait(plan.cluster)
    work = Work(plan, tiling)

    if warp >= loading_warp:
        if plan.needs_registers:
            arch.setmaxregister_decrease(24)
        if warp == loading_warp:
            produce(work, ring, factors, (a_stages, b_stages))
    else:
        if plan.needs_registers:
            arch.setmaxregister_increase(240 if plan.groups == 2 else 160)
        if plan.split > 1 and not plan.multicasts:
            arch.cluster_wait()  # Only the exchange reaches other blocks, so loads need not wait.
        await_earlier_kernel()
        consume(work, ring, turns, mma, a_stages, b_stages, writer)


def await_earlier_kernel() -> None:
    """Comes before any access to global memory. From then on, the next kernel may start too."""
    arch.griddepcontrol_wait()
    arch.griddepcontrol_launch_dependents()


def produce(work: Work, ring: Any, factors: Any, stages: Any) -> None:
    plan, cluster = work.plan, cute.make_layout(work.plan.cluster_shape)
    # The blocks along a cluster's mode 1 share `a`, and those along its mode 0 share `b`.
    masks = [cpasync.create_tma_multicast_mask(cluster, work.place, mode) for mode in (1, 0)]
    evict_first = arch.inline_ptx(_EVICT_FIRST, write_only_types=[cute.Uint64])
    # Under any policy that `createpolicy` makes, L2 stops merging blocks' requests for a line.
    policies = [evict_first if streams else None for streams in plan.streams]
    free = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, plan.stages)
    for number in work.tiles():
        tile = work.locate(number)
        corner = work.corner(tile)
        ends = [
            factor.partition(stages[i], work.place[1 - i], corner[i], corner[2])
            for i, factor in enumerate(factors)
        ]
        if number == work.cluster:
            if plan.overlaps:
                prefetch(work, tile, factors, ends)
            await_earlier_kernel()
        for step in range(work.first_step, work.first_step + work.steps):
            ring.producer_acquire(free)
            for i, (to, steps) in enumerate(ends):
                cute.copy(
                    factors[i].atom,
                    steps[None, step],
                    to[None, free.index],
                    tma_bar_ptr=ring.producer_get_barrier(free),
                    mcast_mask=masks[i],
                    cache_policy=policies[i],
                )
            free.advance()
    if plan.multicasts:
        ring.producer_tail(free)  # A block must outlive its neighbours' arrivals at its barriers.


def prefetch(work: Work, tile: Any, factors: Any, ends: Any) -> None:
    """Brings the first steps into L2, where the earlier kernel's stores can still change them.

    Clusters that read the same rows take turns.
    """
    depth = min(cute.Uint32(work.tiling.prefetched_steps), work.steps)
    for i, (factor, (_, steps)) in enumerate(zip(factors, ends, strict=True)):
        if work.plan.streams[i]:
            continue
        step = tile[1 - i]
        while step < depth:
            with arch.elect_one():
                cpasync.prefetch(factor.atom, steps[None, work.first_step + step])
            step += cute.Uint32(work.tiling.sharers[i])


def consume(
    work: Work,
    ring: Any,
    turns: Turns,
    mma: cute.TiledMma,
    a_stages: cute.Tensor,
    b_stages: cute.Tensor,
    writer: Writer,
) -> None:
    plan, group = work.plan, writer.warp // 4
    down = group % (plan.rows // plan.group_rows)
    across = group % (plan.columns // plan.group_columns)
    depth = cute.size(a_stages, mode=[1])
    my_rows = cute.local_tile(a_stages, (plan.group_rows, depth), (down, 0, None))
    my_columns = cute.local_tile(b_stages, (plan.group_columns, depth), (across, 0, None))
    a = mma.make_fragment_A(mma.get_slice(0).partition_A(my_rows))
    b = mma.make_fragment_B(mma.get_slice(0).partition_B(my_columns))
    sums = mma.make_fragment_C(mma.partition_shape_C((plan.group_rows, plan.group_columns)))
    add_up = accumulate_outside if a_stages.element_type.width == 8 else accumulate
    full = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, plan.stages)
    if plan.alternate:
        full = skip(full, group * work.steps)
    for number in work.tiles(group, plan.groups) if plan.alternate else work.tiles():
        row, column, batch = work.corner(work.locate(number))
        corner = row + down * plan.group_rows, column + across * plan.group_columns, batch
        writer.prepare(corner)
        turns.before_tile()
        add_up(ring, full, turns, mma, a, b, sums, work.steps)
        full = skip(full, work.steps * (plan.groups if plan.alternate else 1))
        writer.write(sums, corner)
    writer.finish()


def skip(state: Any, steps: Any) -> Any:
    laps, index = divmod(cute.Uint32(state.index) + steps, state.stages)
    return pipeline.PipelineState(state.stages, 0, index, (state.phase + laps) & 1)


def accumulate(
    ring: Any, start: Any, turns: Turns, mma: cute.TiledMma, a: Any, b: Any, sums: Any, steps: Any
) -> None:
    full, done, step = start.clone(), start.clone(), cute.Uint32(0)
    while True:  # If any path went round this loop, ptxas might serialise its wgmmas.
        turns.before_step(step, steps)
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
    turns.after_tile(steps)
    warpgroup.wait_group(0)
    ring.consumer_release(done)


def accumulate_outside(
    ring: Any, start: Any, turns: Turns, mma: cute.TiledMma, a: Any, b: Any, sums: Any, steps: Any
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
    turns.after_tile(steps)
