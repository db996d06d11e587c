"""What a mask, a condition or a tensor's edge leaves out is not touched.

Triton has no shared memory of the user's: its `cp.async` is a masked load that feeds a dot, and its
predicated copy a masked store. In C++, `?:` is the language's own.
"""

import signal

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from faults.launching import fill_by_tma, zeros
from one_block import counting, run
from pipelined_tiles import mechanisms, product, tile, whole_numbers
from tegula import cute, triton
from tegula.cute.nvgpu import CopyUniversalOp, cpasync
from tegula.triton.tools.tensor_descriptor import TensorDescriptor


def test_cute_masks_off_a_cp_async_past_the_end_of_shared_memory(device):
    def body(source, out):
        thread, memory = cute.arch.thread_idx()[0], cute.utils.SmemAllocator()
        staged = memory.allocate_tensor(cute.Float16, cute.make_layout((192,)), 16)
        neighbour = memory.allocate_tensor(cute.Float16, 384, 16)
        neighbour[thread] = 7
        cute.arch.barrier()
        atom = cute.make_copy_atom(cpasync.CopyG2SOp(), cute.Float16, num_bits_per_copy=32)
        copier = cute.make_tiled_copy_tv(atom, cute.make_layout(384), cute.make_layout(2))
        mine = copier.get_slice(thread)
        wanted = cute.make_rmem_tensor((1, 1), cute.Boolean)
        wanted[0] = mine.partition_S(cute.make_identity_tensor(source.shape))[0][0] < 192
        cute.copy(atom, mine.partition_S(source), mine.partition_D(staged), pred=wanted)
        cute.arch.cp_async_commit_group()
        cute.arch.cp_async_wait_group(0)
        cute.arch.barrier()
        out[0, thread], out[1, thread] = staged[thread % 192], neighbour[thread]

    out = zeros(device, 2, 384, dtype=np.float16)
    run(body, device.array(counting(192, dtype=np.float16)), out, threads=384)
    assert device.numpy(out).tolist() == [[*range(192)] * 2, [7] * 384]


def test_triton_masks_off_a_cp_async_past_the_end_of_its_source(device):
    @triton.jit
    def kernel(a, b, out, depth):
        sums = tl.zeros((32, 32), tl.float32)
        for start in range(0, depth, 32):
            inside = (start + tl.arange(0, 32) < depth)[:, None]
            left = tl.load(tile(a + start * 32, 32, 32, 32), mask=inside, other=0)
            right = tl.load(tile(b + start * 32, 32, 32, 32), mask=inside, other=0)
            sums = tl.dot(left.T, right, sums)
        tl.store(tile(out, 32, 32, 32), sums)

    a, b = whole_numbers(72, 32), whole_numbers(72, 32, seed=1)
    out = zeros(device, 32, 32, dtype=np.float32)
    compiled = kernel[(1,)](device.array(a), device.array(b), out, 72, num_warps=2, num_stages=4)
    assert "stages" in mechanisms(compiled)
    np.testing.assert_array_equal(device.numpy(out), product(a.T, b))


def test_cute_runs_only_the_chosen_arm(device):
    def body(out):
        thread = cute.arch.thread_idx()[0]
        staged = cute.utils.SmemAllocator().allocate_tensor(cute.Int32, 192)
        if thread < 192:
            staged[thread] = thread
        out[thread] = staged[thread] if thread < 192 else -1

    out = zeros(device, 384)
    run(body, out, threads=384)
    assert device.numpy(out).tolist() == [*range(192), *[-1] * 192]


def test_triton_runs_only_the_chosen_arm(device):
    @triton.jit
    def kernel(source, out, count):
        at = tl.program_id(0)
        tl.store(out + at, tl.load(source + at) if at < count else -1)

    out = zeros(device, 4)
    kernel[(4,)](device.array(np.int32([5, 6])), out, 2)
    assert device.numpy(out).tolist() == [5, 6, -1, -1]


def test_cute_heeds_the_predicate_of_a_wide_copy_of_one_mode(device):
    def body(out):
        staged = cute.utils.SmemAllocator().allocate_tensor(cute.Int32, 4, 16)
        staged.fill(5)
        atom = cute.make_copy_atom(CopyUniversalOp(), cute.Int32, num_bits_per_copy=128)
        wanted = cute.make_rmem_tensor(1, cute.Boolean)
        for row in range(2):
            wanted[0] = row == 1
            cute.copy(atom, staged, out[row, None], pred=wanted)

    out = zeros(device, 2, 4)
    run(body, out)
    assert device.numpy(out).tolist() == [[0] * 4, [5] * 4]


def test_triton_heeds_the_mask_of_a_wide_store(device):
    @triton.jit
    def kernel(out):
        row = tl.program_id(0)
        tl.store(out + row * 128 + tl.arange(0, 128), 5, mask=row == 1)

    out = zeros(device, 2, 128)
    assert "st.global.v4" in kernel[(2,)](out, num_warps=1).asm["ptx"]
    assert device.numpy(out).tolist() == [[0] * 128, [5] * 128]


def test_cpp_heeds_the_predicates_of_cp_async_and_of_a_wide_copy(cpp):
    assert cpp("predicate") == ["192 copied, 576 untouched", "0 0 0 0 5 5 5 5"]


def test_cute_refuses_a_tma_store_to_rows_with_a_ragged_end(device):
    whole = zeros(device, 8, 512, dtype=np.int8)
    with pytest.raises(tegula.ArgumentError, match="multiple of 16.*466"):
        fill_by_tma(whole[:, :466])
    fill_by_tma(whole[:, :464])
    assert device.numpy(whole).tolist() == [[1] * 464 + [0] * 48] * 8


def test_triton_stores_nothing_past_a_descriptors_last_column(device):
    @triton.jit
    def kernel(out):
        out.store([0, tl.program_id(0) * 128], tl.full((16, 128), 1, tl.int8))

    out = zeros(device, 16, 512, dtype=np.int8)
    kernel[(4,)](TensorDescriptor.from_tensor(out[:, :466], [16, 128]))
    assert device.numpy(out).tolist() == [[1] * 466 + [0] * 46] * 16


def test_cpp_refuses_a_tma_store_to_rows_with_a_ragged_end(cpp):
    assert "466" in cpp("ragged", status=-signal.SIGABRT)[0]
