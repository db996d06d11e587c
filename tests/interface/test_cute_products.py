"""Whole products, written with the CuTe DSL's helpers and its names for their parameters."""

import itertools

import numpy as np
import pytest

from one_block import run
from tegula import cute
from tegula.cute import arch, pipeline
from tegula.cute.nvgpu import LoadCacheMode, OperandMajorMode, cpasync, warp, warpgroup
from tegula.cute.runtime import from_dlpack
from tegula.cute.utils import LayoutEnum, SmemAllocator, hopper_helpers

TILE, STAGES, BLOCKS = (64, 64, 64), 2, 2


def small_integers(shape, dtype, order="C"):
    values = np.random.default_rng(shape).integers(-2, 3, shape)
    return np.asarray(values.astype(dtype.numpy_dtype), order=order)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64).T


def allocate(dtype, layout):
    return SmemAllocator().allocate_tensor(
        element_type=dtype, layout=layout.outer, byte_alignment=1024, swizzle=layout.inner
    )


def boxes(tma, shared, tiles, block=0, blocks=1):
    grouped = (cute.group_modes(x, 0, 2) for x in (shared, tiles))
    return cpasync.tma_partition(tma, block, cute.make_layout(blocks), *grouped)


def produce(pipe, cluster, loads, a_stages, b_stages):
    """The blocks of a cluster have different rows of A, and each loads a share of B for all."""
    (a_tma, a), (b_tma, b) = loads
    rank = arch.block_in_cluster_idx()[0]
    place = {"tiler": TILE, "coord": (*arch.block_idx()[:2], None)}
    a_to, a_from = boxes(a_tma, a_stages, cute.local_tile(a, **place, proj=(1, None, 1)))
    b_tiles = cute.local_tile(b, **place, proj=(None, 1, 1))
    b_to, b_from = boxes(b_tma, b_stages, b_tiles, rank, BLOCKS)
    mask = cpasync.create_tma_multicast_mask(cluster, (0, rank, 0, 0), mcast_mode=1)
    state = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, STAGES)
    for _ in range(cute.size(b_tiles, mode=[2])):
        pipe.producer_acquire(state)
        full = {"tma_bar_ptr": pipe.producer_get_barrier(state)}
        cute.copy(a_tma, a_from[None, state.count], a_to[None, state.index], **full)
        cute.copy(
            b_tma, b_from[None, state.count], b_to[None, state.index], mcast_mask=mask, **full
        )
        pipe.producer_commit(state)
        state.advance()
    pipe.producer_tail(state)


def consume(pipe, mma: cute.TiledMma, a_stages, b_stages, steps):
    mine = mma.get_slice(thr_idx=arch.thread_idx()[0])
    left = mma.make_fragment_A(mine.partition_A(a_stages))
    right = mma.make_fragment_B(mine.partition_B(b_stages))
    sums = mma.make_fragment_C(mma.partition_shape_C(TILE[:2]))
    sums.fill(0.0)
    mma.set(warpgroup.Field.ACCUMULATE, True)
    state: pipeline.PipelineState = pipeline.make_pipeline_state(
        pipeline.PipelineUserType.Consumer, STAGES
    )
    for _ in range(steps):
        pipe.consumer_wait(state, pipe.consumer_try_wait(state))
        warpgroup.fence()
        stage = None, None, None, state.index
        cute.gemm(mma, sums, left[stage], right[stage], sums)
        warpgroup.commit_group()
        warpgroup.wait_group(0)
        pipe.consumer_release(state)
        state.advance()
    return sums


def write_out(mma, sums, store, layout, order):
    """Piece by piece, each in a buffer of its own."""
    (tma, c), pieces = store, allocate(cute.Float16, layout)
    atom: cute.CopyAtom = hopper_helpers.sm90_get_smem_store_op(
        order, elem_ty_d=cute.Float16, elem_ty_acc=cute.Float32
    )
    copier: cute.TiledCopy = cute.make_tiled_copy_S(atom, cute.make_tiled_copy_C_atom(atom, mma))
    targets = copier.get_slice(arch.thread_idx()[0]).partition_D(pieces)
    halves = cute.make_fragment_like(targets[None, None, None, 0])
    piece = tuple(map(cute.size, layout.shape[:2]))
    tile = cute.local_tile(c, TILE[:2], arch.block_idx()[:2])
    shared, where = cpasync.tma_partition(
        tma,
        0,
        cute.make_layout(1),
        cute.group_modes(pieces, 0, 2),
        cute.zipped_divide(tile, tiler=piece),
    )
    for index in cute.range_constexpr(cute.size(pieces, mode=[2])):
        for i in cute.range_constexpr(cute.size(halves)):
            halves[i] = sums[index * cute.size(halves) + i].to(cute.Float16)
        cute.copy(atom=copier, src=halves, dst=targets[None, None, None, index])
        arch.fence_proxy("async.shared", space="cta")
        arch.barrier(barrier_id=1, number_of_threads=mma.size)
        if arch.warp_idx() == 0:
            cute.copy(tma, shared[None, index], where[None, index])
    arch.cp_async_bulk_commit_group()
    arch.cp_async_bulk_wait_group(0, read=True)


@cute.kernel
def hopper_kernel(mma, loads, store, layouts, order: cute.Constexpr):
    a_stages, b_stages = (allocate(cute.Float16, layout) for layout in layouts[:2])
    cluster = cute.make_layout((1, BLOCKS, 1, 1))
    pipe = pipeline.PipelineTmaAsync.create(
        barrier_storage=SmemAllocator().allocate_array(cute.Int64, num_elems=2 * STAGES),
        num_stages=STAGES,
        producer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread),
        consumer_group=pipeline.CooperativeGroup(
            pipeline.Agent.Thread, BLOCKS * mma.size // arch.WARP_SIZE
        ),
        tx_count=2 * cute.size_in_bytes(cute.Float16, cute.select(layouts[0], mode=[0, 1])),
        cta_layout_vmnk=cluster,
        tidx=arch.thread_idx()[0],
    )
    if arch.warp_idx() >= 4:
        arch.setmaxregister_decrease(40)
        if arch.warp_idx() == 4:
            produce(pipe, cluster, loads, a_stages, b_stages)
    else:
        arch.setmaxregister_increase(232)
        steps = cute.ceil_div(loads[0][1].shape[1], TILE[2])
        write_out(mma, consume(pipe, mma, a_stages, b_stages, steps), store, layouts[2], order)


@cute.jit
def hopper_product(a, b, c):
    a_order, b_order, c_order = map(LayoutEnum.from_tensor, (a, b, c))
    mma = hopper_helpers.make_trivial_tiled_mma(
        a.element_type,
        b.element_type,
        a_order.sm90_mma_major_mode(),
        b_order.sm90_mma_major_mode(),
        cute.Float32,
        (1, 1, 1),
        tiler_mn=TILE[:2],
    )
    assert mma.shape_mnk == (64, 64, 16)
    piece = hopper_helpers.compute_tile_shape_or_override(TILE, cute.Float16, is_cooperative=False)
    layouts = (
        hopper_helpers.make_smem_layout_a(a_order, TILE, a.element_type, STAGES),
        hopper_helpers.make_smem_layout_b(b_order, TILE, b.element_type, STAGES),
        hopper_helpers.make_smem_layout_epi(cute.Float16, c_order, piece, TILE[1] // piece[1]),
    )
    a_one, b_one, c_one = (cute.slice_(layout, (None, None, 0)) for layout in layouts)
    loads = (
        cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileG2SOp(), a, a_one, TILE[::2]),
        cpasync.make_tiled_tma_atom(
            cpasync.CopyBulkTensorTileG2SMulticastOp(), b, b_one, TILE[1:], num_multicast=BLOCKS
        ),
    )
    store = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileS2GOp(), c, c_one, piece)
    hopper_kernel(mma, loads, store, layouts, c_order).launch(
        grid=cute.ceil_div(c.shape, TILE[:2]), block=256, cluster=(BLOCKS, 1, 1)
    )


@pytest.mark.parametrize("orders", ["CCC", "FCF", "CFC"])
def test_a_hopper_product_in_each_order(device, orders):
    a, b, c = (
        small_integers(shape, cute.Float16, order)
        for shape, order in zip([(120, 200), (72, 200), (120, 72)], orders, strict=True)
    )
    out = device.array(c)
    hopper_product(*(from_dlpack(x, 16) for x in (device.array(a), device.array(b), out)))
    assert np.array_equal(device.numpy(out), product(a, b))


def test_the_helpers_choose_the_widest_swizzle_that_divides_a_row():
    orders = {LayoutEnum.ROW_MAJOR: OperandMajorMode.K, LayoutEnum.COL_MAJOR: OperandMajorMode.MN}
    kinds = {192: "SW128", 96: "SW64", 48: "SW32", 24: "INTER"}
    for (order, major), (extent, kind) in itertools.product(orders.items(), kinds.items()):
        found = hopper_helpers.get_smem_layout_atom(order, cute.Float16, extent)
        assert found.name == f"{major.name}_{kind}"


def staged(source, threads):
    """Copies a matrix to shared memory with cp.async, 16 bytes at a time."""
    dtype, run_length = source.element_type, 128 // source.element_type.width
    shared = SmemAllocator().allocate_tensor(dtype, source.layout, 16)
    atom = cute.make_copy_atom(
        op=cpasync.CopyG2SOp(cache_mode=LoadCacheMode.GLOBAL),
        copy_internal_type=dtype,
        num_bits_per_copy=128,
    )
    tiler, layout_tv = cute.make_layout_tv(
        thr_layout=cute.make_ordered_layout((threads // 4, 4), order=(1, 0)),
        val_layout=cute.make_layout((1, run_length)),
    )
    copier = cute.make_tiled_copy(atom=atom, layout_tv=layout_tv, tiler_mn=tiler)
    # Whichever side's numbering it takes, this copy is the same one.
    mine = cute.make_tiled_copy_D(atom, copier).get_slice(thr_idx=arch.thread_idx()[0])
    cute.copy(copier, mine.partition_S(source), mine.partition_D(shared))
    arch.cp_async_commit_group()
    return shared


@pytest.mark.parametrize(
    "op, loader",
    [
        (warp.MmaF16BF16Op(cute.Float16, cute.Float32, (16, 8, 16)), warp.LdMatrix8x8x16bOp),
        (warp.MmaFP8Op(cute.Float8E4M3FN, cute.Float32, (16, 8, 32)), warp.LdMatrix8x16x8bOp),
    ],
    ids=["f16", "fp8"],
)
def test_an_ampere_product(device, op, loader):
    mma = cute.make_tiled_mma(op, (2, 2, 1), permutation_mnk=(32, 32, op.shape_mnk[2]))
    atom = cute.make_copy_atom(loader(num_matrices=4), op.a_dtype)

    def load(copier, shared, fragment):
        mine = copier.get_slice(arch.thread_idx()[0])
        cute.copy(copier, mine.partition_S(shared), mine.retile(fragment))
        return fragment

    def body(a, b, c):
        a, b = staged(a, mma.size), staged(b, mma.size)
        arch.cp_async_wait_group(0)
        arch.sync_threads()
        mine = mma.get_slice(arch.thread_idx()[0])
        left = load(cute.make_tiled_copy_A(atom, mma), a, mma.make_fragment_A(mine.partition_A(a)))
        right = load(cute.make_tiled_copy_B(atom, mma), b, mma.make_fragment_B(mine.partition_B(b)))
        sums = cute.make_rmem_tensor(layout_or_shape=mine.partition_C(c).shape, dtype=cute.Float32)
        sums.fill(0.0)
        cute.gemm(mma, sums, left, right, sums)
        cute.autovec_copy(sums, mine.partition_C(c))

    a, b = small_integers((64, 64), op.a_dtype), small_integers((32, 64), op.a_dtype)
    out = device.array(np.zeros((64, 32), np.float32))
    run(body, device.array(a), device.array(b), out, threads=mma.size)
    assert np.array_equal(device.numpy(out), product(a, b))
