"""What the thread-level cases share."""

import numpy as np

from tegula import cute
from tegula.cute.nvgpu import cpasync


def launch(body, *arguments, blocks=1, threads=1):
    """Runs `body` as a kernel."""
    kernel = cute.kernel(body)

    @cute.jit
    def host(*values):
        kernel(*values).launch(grid=blocks, block=threads)

    host(*arguments)


def zeros(device, *shape, dtype=np.int32):
    return device.array(np.zeros(shape, dtype))


@cute.kernel
def _store_ones(atom, whole, layout: cute.Constexpr, dtype: cute.Constexpr):
    shared = cute.utils.SmemAllocator().allocate_tensor(dtype, layout, 128)
    for i in range(cute.arch.thread_idx()[0], cute.size(shared), 32):
        shared[i] = 1
    cute.arch.fence_view_async_shared()
    cute.arch.sync_threads()
    tiles = cute.zipped_divide(whole, layout.shape)
    mine, places = cpasync.tma_partition(
        atom, 0, cute.make_layout(1), cute.group_modes(shared, 0), tiles
    )
    cute.copy(atom, mine, places[None, cute.arch.block_idx()[0]])
    cute.arch.cp_async_bulk_commit_group()
    cute.arch.cp_async_bulk_wait_group(0)


@cute.jit
def fill_by_tma(matrix):
    """Stores ones into a matrix of 8 rows."""
    layout = cute.make_layout((8, 128), stride=(128, 1))
    store = cpasync.CopyBulkTensorTileS2GOp()
    atom, whole = cpasync.make_tiled_tma_atom(store, matrix, layout, layout.shape)
    blocks = cute.ceil_div(matrix.shape[1], 128)
    _store_ones(atom, whole, layout, matrix.element_type).launch(grid=blocks, block=32)
