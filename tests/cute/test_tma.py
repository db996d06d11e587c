import numpy as np
import pytest

import tegula
from one_block import counting
from tegula import cute
from tegula.cute import arch
from tegula.cute.nvgpu import cpasync, warpgroup
from tegula.cute.nvgpu.warpgroup import SmemLayoutAtomKind

STORE = cpasync.CopyBulkTensorTileS2GOp()


def shared_tile(dtype, layout):
    memory = cute.utils.SmemAllocator()
    if isinstance(layout, cute.ComposedLayout) and layout.inner.num_base == 4:
        return memory.allocate_tensor(dtype, layout.outer, 1024, swizzle=layout.inner)
    return memory.allocate_tensor(dtype, layout, 1024)


def parts(tma, shared, tile, block=0, blocks=1):
    atom, whole = tma
    tiles = cute.zipped_divide(whole, tile)
    mine, where = cpasync.tma_partition(
        atom, block, cute.make_layout(blocks), cute.group_modes(shared, 0), tiles
    )
    return mine[None, 0] if cute.rank(mine) > 1 else mine, where[None, arch.block_idx()[1]]


@cute.kernel
def load_kernel(tma, layout: cute.Constexpr, tile: cute.Constexpr, out, blocks: cute.Constexpr):
    """Loads one tile in each block, and writes it out element by element."""
    shared = shared_tile(out.element_type, layout)
    barrier = cute.utils.SmemAllocator().allocate_array(cute.Int64)
    with arch.elect_one():
        cpasync.prefetch_descriptor(tma[0])
        arch.mbarrier_init(barrier, 1)
        arch.mbarrier_arrive_and_expect_tx(barrier, cute.size(tile) * out.element_type.bytes)
    cute.pipeline.pipeline_init_arrive((blocks, 1))
    cute.pipeline.pipeline_init_wait((blocks, 1))
    rank = arch.block_idx()[0]
    mask = cpasync.create_tma_multicast_mask(cute.make_layout((blocks,)), (rank,), 0)
    to, source = parts(tma, shared, tile, rank, blocks)
    cute.prefetch(tma[0], source)
    cute.copy(tma[0], source, to, tma_bar_ptr=barrier, mcast_mask=mask)
    arch.mbarrier_wait(barrier, 0)
    for i in range(arch.thread_idx()[0], cute.size(tile), 32):
        out[rank, arch.block_idx()[1], i] = shared[i]
    cute.pipeline.pipeline_init_arrive((blocks, 1))
    cute.pipeline.pipeline_init_wait((blocks, 1))


@cute.jit
def load(source, out, layout: cute.Constexpr, tile: cute.Constexpr, blocks: cute.Constexpr):
    multicast, plain = cpasync.CopyBulkTensorTileG2SMulticastOp(), cpasync.CopyBulkTensorTileG2SOp()
    tma = cpasync.make_tiled_tma_atom(
        multicast if blocks > 1 else plain, source, layout, tile, blocks
    )
    load_kernel(tma, layout, tile, out, blocks).launch(
        grid=[blocks, out.shape[1]], block=[32], cluster=[blocks]
    )


@cute.kernel
def store_kernel(tma, layout: cute.Constexpr, tile: cute.Constexpr, tiles):
    shared = shared_tile(tiles.element_type, layout)
    for i in range(arch.thread_idx()[0], cute.size(tile), 32):
        shared[i] = tiles[arch.block_idx()[1], i]
    arch.fence_view_async_shared()
    arch.sync_threads()
    cute.copy(tma[0], *parts(tma, shared, tile))
    arch.cp_async_bulk_commit_group()
    arch.cp_async_bulk_wait_group(0)


@cute.jit
def store(tiles, out, layout: cute.Constexpr, tile: cute.Constexpr, op: cute.Constexpr):
    tma = cpasync.make_tiled_tma_atom(op, out, layout, tile)
    store_kernel(tma, layout, tile, tiles).launch(grid=[1, tiles.shape[0]], block=[32])


def tiles_of(values, tile):
    """(tile, element), both counted with the first axis fastest, and zeros past the edges."""
    tile = (*tile, *[1] * (values.ndim - len(tile)))
    padded = np.pad(values, [(0, -n % t) for n, t in zip(values.shape, tile, strict=True)])
    split = [x for n, t in zip(padded.shape, tile, strict=True) for x in (n // t, t)]
    axes = [*range(2 * values.ndim - 2, -1, -2), *range(2 * values.ndim - 1, 0, -2)]
    return padded.reshape(split).transpose(axes).reshape(-1, np.prod(tile))


def swizzled(kind, tile):
    return cute.tile_to_shape(warpgroup.make_smem_layout_atom(kind, cute.Int16), tile, (0, 1))


def row_major(*shape):
    return cute.make_ordered_layout(shape, tuple(reversed(range(len(shape)))))


CASES = {
    "one axis, in two boxes": ((1000,), "C", row_major(512), (512,)),
    "plain": ((20, 40), "C", row_major(16, 32), (16, 32)),
    "a single row": ((1, 40), "C", row_major(4, 32), (4, 32)),
    "three axes": ((3, 10, 24), "C", row_major(2, 8, 16), (2, 8, 16)),
    "a batch": ((24, 10, 3), "F", cute.make_layout((16, 8)), (16, 8)),
    "a swizzle in elements": (
        (20, 72),
        "C",
        cute.make_composed_layout(cute.make_swizzle(3, 3, 3), 0, row_major(16, 64)),
        (16, 64),
    ),
    **{
        kind.name: (
            (72, 136),
            "C" if kind.name[0] == "K" else "F",
            swizzled(kind, (64, 128)),
            (64, 128),
        )
        for kind in SmemLayoutAtomKind
    },
}


def check_load(device, case, blocks):
    shape, order, layout, tile = CASES[case]
    values = np.asarray(1 + counting(*shape, dtype=np.int16), order=order)
    expected = tiles_of(values, tile)
    out = device.array(np.full((blocks, *expected.shape), -1, np.int16))
    load(device.array(values), out, layout, tile, blocks)
    assert all(np.array_equal(block, expected) for block in device.numpy(out))


@pytest.mark.parametrize("case", CASES)
def test_tiles_are_loaded_with_zeros_past_the_edges(device, case):
    check_load(device, case, 1)


@pytest.mark.parametrize("blocks", [2, 4])
@pytest.mark.parametrize("case", ["plain", "K_SW128", "MN_SW64"])
def test_a_multicast_reaches_every_block(device, case, blocks):
    check_load(device, case, blocks)


@pytest.mark.parametrize("case", CASES)
def test_tiles_are_stored_up_to_the_edges(device, case):
    shape, order, layout, tile = CASES[case]
    values = np.asarray(1 + counting(*shape, dtype=np.int16), order=order)
    out = device.array(np.zeros_like(values))
    store(device.array(tiles_of(values, tile)), out, layout, tile, STORE)
    assert np.array_equal(device.numpy(out), values)


@pytest.mark.parametrize("kind, reference", [("ADD", np.add), ("MAX", np.maximum)])
def test_a_reducing_store_combines(device, kind, reference):
    values, before = counting(10, 12), counting(10, 12)[::-1].copy()
    out = device.array(before)
    op = cpasync.CopyReduceBulkTensorTileS2GOp(cute.ReductionOp[kind])
    store(device.array(tiles_of(values, (8, 8))), out, row_major(8, 8), (8, 8), op)
    assert np.array_equal(device.numpy(out), reference(values, before))


@pytest.mark.parametrize(
    "layout, tile, message",
    [
        (row_major(8, 32), (8, 64), "does not match the shared layout"),
        (row_major(8, 4), (8, 4), "multiple of 16 bytes"),
        (
            cute.make_composed_layout(cute.make_swizzle(2, 1, 3), 0, row_major(8, 64)),
            (8, 64),
            "no swizzle",
        ),
    ],
)
def test_a_tile_that_tma_cannot_move_is_a_compile_error(layout, tile, message):
    with pytest.raises(tegula.CompileError, match=message):
        load(np.ones((8, 64), np.int16), np.zeros((1, 1, 512), np.int16), layout, tile, 1)
