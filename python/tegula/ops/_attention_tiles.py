"""What the Hopper attention kernels share: tiles on their way in and out, and their products.

A tile has a row for each query or key, and lies in shared memory as (row, feature, stage). A
warpgroup owns 64 rows of every product, and each of its threads has parts of two of them.
"""

from typing import Any

from .. import cute
from ..cute import arch, pipeline
from ..cute.nvgpu import OperandMajorMode, cpasync, warp, warpgroup
from ..cute.utils import SmemAllocator, hopper_helpers

GROUP_ROWS = 64
WARP_ROWS = 16
PIECE = WARP_ROWS, 64  # what a warp stores with one instruction
PLAIN, TRANSPOSED = OperandMajorMode.K, OperandMajorMode.MN


def tile_layout(dtype: Any, *shape: int) -> Any:
    atom = warpgroup.make_smem_layout_atom(warpgroup.SmemLayoutAtomKind.K_SW128, dtype)
    return cute.tile_to_shape(atom, shape, tuple(range(len(shape))))


def swizzled(dtype: Any, rows: int, features: int, stages: int) -> tuple[Any, ...]:
    """The arguments of `allocate_tensor` for tiles that TMA and wgmma can both use."""
    layout = tile_layout(dtype, rows, features, stages)
    return dtype, layout.outer, 1024, layout.inner


def transposed(tiles: cute.Tensor) -> cute.Tensor:
    return cute.select(tiles, mode=[1, 0, 2])


def group_rows(tiles: cute.Tensor, group: Any) -> cute.Tensor:
    """A warpgroup's 64 rows of every stage."""
    return cute.local_tile(tiles, (GROUP_ROWS, cute.size(tiles, mode=[1])), (group, 0, None))


def _tensor_map(operation: Any, tensor: cute.Tensor, tile: tuple[int, int]) -> Any:
    matrices = cute.select(tensor, mode=[2, 3, 1, 0])  # (row, feature, head, batch)
    layout = tile_layout(tensor.element_type, *tile)
    return cpasync.make_tiled_tma_atom(operation, matrices, layout, tile)


def load_map(tensor: cute.Tensor, rows: int, features: int) -> Any:
    """In host code, what a `Loader` needs."""
    return _tensor_map(cpasync.CopyBulkTensorTileG2SOp(), tensor, (rows, features))


def store_map(tensor: cute.Tensor) -> Any:
    """In host code, what `store_rows` needs."""
    return _tensor_map(cpasync.CopyBulkTensorTileS2GOp(), tensor, PIECE)


class Loader:
    """Brings tiles of a (batch, head, row, feature) tensor to shared memory. A warp uses it."""

    def __init__(self, tensor_map: Any, tiles: cute.Tensor) -> None:
        self.atom, tensor = tensor_map
        self.targets, self.sources = cpasync.tma_partition(
            self.atom,
            0,
            cute.make_layout(1),
            cute.group_modes(tiles, 0, 2),
            cute.tiled_divide(tensor, cute.product_each(tiles.shape)[:2]),
        )

    def load(self, batch: Any, head: Any, tile: Any, stage: Any, barrier: Any) -> None:
        source, target = self.sources[None, tile, 0, head, batch], self.targets[None, stage]
        cute.copy(self.atom, source, target, tma_bar_ptr=barrier)


class Ring:
    """Stages that one warp fills by TMA, and this thread's place among them on either side."""

    def __init__(self, stages: int, stage_bytes: int, groups: int) -> None:
        barriers = SmemAllocator().allocate_array(cute.Int64, 2 * stages)
        self.pipe = pipeline.PipelineTmaAsync.create(
            barrier_storage=barriers,
            num_stages=stages,
            producer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread),
            consumer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread, 4 * groups),
            tx_count=stage_bytes,
        )
        self.free = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, stages)
        self.full = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, stages)

    def acquire(self) -> tuple[Any, Any]:
        """The next stage to fill, and the barrier that counts its bytes."""
        self.pipe.producer_acquire(self.free)
        place = self.free.index, self.pipe.producer_get_barrier(self.free)
        self.free.advance()
        return place

    def wait(self) -> Any:
        """The oldest stage that has not been released, once it is full."""
        self.pipe.consumer_wait(self.full)
        return self.full.index

    def release(self) -> None:
        self.pipe.consumer_release(self.full)
        self.full.advance()


class Product:
    """A warpgroup's `sums = a @ b.T`. `b` is in shared memory; so is `a`, unless it is None."""

    def __init__(self, a: Any, b: cute.Tensor, a_major: Any = PLAIN, b_major: Any = PLAIN) -> None:
        dtype, (columns, depth, _) = b.element_type, cute.product_each(b.shape)
        source = warpgroup.OperandSource.RMEM if a is None else warpgroup.OperandSource.SMEM
        self.mma = mma = hopper_helpers.make_trivial_tiled_mma(
            dtype, dtype, a_major, b_major, cute.Float32, (1, 1, 1), (GROUP_ROWS, columns), source
        )
        self.a = mma.make_fragment_A(
            mma.partition_shape_A((GROUP_ROWS, depth))
            if a is None
            else mma.get_slice(0).partition_A(a)
        )
        self.b = mma.make_fragment_B(mma.get_slice(0).partition_B(b))
        self.sums = mma.make_fragment_C(mma.partition_shape_C((GROUP_ROWS, columns)))

    def set_a(self, sums: cute.Tensor) -> None:
        """Another product's sums are already in the threads, and in the order, that `a` needs."""
        self.a.store(sums.load().to(self.a.element_type).reshape(self.a.shape))

    def start(self, b_stage: Any, a_stage: Any = 0, *, add: bool = False) -> None:
        """The sums are in flight until `warpgroup.wait_group`."""
        a = self.a if cute.rank(self.a) == 3 else self.a[None, None, None, a_stage]
        b = self.b[None, None, None, b_stage]
        warpgroup.fence()
        # Step by step, so that the assembler does not count all the descriptors as live at once.
        for k in cute.range_constexpr(cute.size(b, mode=[2])):
            self.mma.set(warpgroup.Field.ACCUMULATE, add or k > 0)
            cute.gemm(self.mma, self.sums, a[None, None, k], b[None, None, k], self.sums)
        warpgroup.commit_group()


def thread_in_group() -> Any:
    return arch.thread_idx()[0] % 128


def by_rows(sums: cute.Tensor) -> cute.Tensor:
    """A thread's sums as (row, column). `my_row` and `my_column` say which those are."""
    layout = cute.make_layout((2, (2, cute.size(sums) // 4)), stride=(2, (1, 4)))
    return cute.make_tensor(sums.iterator, layout)


def my_row(row: int) -> Any:
    return thread_in_group() // 32 * WARP_ROWS + thread_in_group() % 32 // 4 + 8 * row


def my_column(column: int) -> Any:
    return thread_in_group() % 4 * 2 + column_step(column)


def column_step(column: int) -> int:
    """How far a thread's column is from its first."""
    return column // 2 * 8 + column % 2


def write_shared(values: Any, tile: cute.Tensor) -> None:
    """Rounds a warpgroup's sums into 64 rows of shared memory, for TMA or wgmma to read."""
    dtype, columns = tile.element_type, cute.size(tile, mode=[1])
    mma = hopper_helpers.make_trivial_tiled_mma(
        dtype, dtype, PLAIN, PLAIN, cute.Float32, (1, 1, 1), (GROUP_ROWS, columns)
    )
    atom = cute.make_copy_atom(warp.StMatrix8x8x16bOp(False, 4), dtype)
    mine = cute.make_tiled_copy_C(atom, mma).get_slice(thread_in_group())
    rounded = cute.make_rmem_tensor(mma.partition_shape_C((GROUP_ROWS, columns)), dtype)
    rounded.store(values.to(dtype).reshape(rounded.shape))
    cute.copy(mine, mine.retile(rounded), mine.partition_D(tile))
    arch.fence_view_async_shared()
    arch.sync_warp()


def store_rows(sums: cute.Tensor, staging: cute.Tensor, tensor_map: Any, place: Any) -> None:
    """Sends a warpgroup's sums through `staging`, as many columns at a time as that has.

    `place` is the batch, the head, and which 64 rows. Each warp sends its own rows, so that none
    waits for another. Call `finish_stores` before the block ends.
    """
    (atom, tensor), (batch, head, rows) = tensor_map, place
    sources, targets = cpasync.tma_partition(
        atom,
        0,
        cute.make_layout(1),
        cute.tiled_divide(staging, PIECE),
        cute.tiled_divide(tensor, PIECE),
    )
    my_warp, across = arch.make_warp_uniform(thread_in_group() // 32), cute.size(sources, mode=[2])
    parts = cute.logical_divide(cute.coalesce(sums), cute.size(staging) // 128)
    for part in cute.range_constexpr(cute.size(parts, mode=[1])):
        finish_stores()
        write_shared(parts[None, part].load(), staging)
        for piece in cute.range_constexpr(across):
            target = targets[None, 4 * rows + my_warp, part * across + piece, head, batch]
            cute.copy(atom, sources[None, my_warp, piece], target)
        arch.cp_async_bulk_commit_group()


def finish_stores() -> None:
    """Waits until TMA has read all that this warp has sent."""
    arch.cp_async_bulk_wait_group(0, read=True)
    arch.sync_warp()
