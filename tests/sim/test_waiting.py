"""Blocks that wait for each other go on if a GPU could run them all, and are reported if not."""

import numpy as np
import pytest

import tegula
from tegula import cute


@cute.kernel
def wait_for_the_last(flags, writer):
    """One thread polls for its block."""
    thread, block = cute.arch.thread_idx()[0], cute.arch.block_idx()[0]
    seen = cute.utils.SmemAllocator().allocate_tensor(cute.Int32, 1)
    if block == writer and thread == 0:
        cute.arch.atomic_add(flags.iterator, 1)
    done = cute.Int32(0)
    while done == 0:
        if thread == 0:
            seen[0] = cute.arch.load(flags.iterator, cute.Int32, sem="acquire", scope="gpu")
        cute.arch.sync_threads()
        done = seen[0]
        cute.arch.sync_threads()
    if thread == 0:
        flags[1 + block] = done


@cute.jit
def wait(flags, writer):
    wait_for_the_last(flags, writer).launch(grid=flags.shape[0] - 1, block=64)


@pytest.mark.parametrize("blocks", [1, 3])
def test_a_poll_with_a_barrier_that_nothing_ends_is_a_deadlock(blocks):
    with pytest.raises(tegula.KernelFault) as fault:
        wait(np.zeros(1 + blocks, np.int32), -1)
    assert fault.value.kind == "deadlock"


def test_a_poll_with_a_barrier_may_wait_for_a_later_block():
    flags = np.zeros(1 + 9, np.int32)
    wait(flags, 8)
    assert flags.tolist() == [1] * 10


def test_a_long_loop_may_keep_its_count_in_memory():
    @cute.kernel
    def count(cell):
        while cell[0] < 5000:
            cute.arch.sync_threads()
            if cute.arch.thread_idx()[0] == 0:
                cell[0] += 1
            cute.arch.sync_threads()

    cell = np.zeros(1, np.int32)
    cute.jit(lambda cell: count(cell).launch(block=64))(cell)
    assert cell[0] == 5000


@pytest.mark.parametrize(("threads", "shared"), [(1024, 0), (32, 100 << 10)])
def test_a_cooperative_grid_must_fit_the_gpu(device, threads, shared):
    @cute.kernel
    def mark(out):
        if cute.arch.thread_idx()[0] == 0:
            out[cute.arch.block_idx()[0]] = 1

    @cute.jit
    def launch(out, blocks):
        mark(out).launch(grid=blocks, block=threads, smem=shared, cooperative=True)

    out = device.array(np.zeros(1000, np.int32))
    launch(out, 8)
    with pytest.raises(tegula.ArgumentError, match="cooperative grid has 1000 blocks"):
        launch(out, 1000)
    assert device.numpy(out).sum() == 8
