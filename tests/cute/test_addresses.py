"""Offsets do not wrap, and other arithmetic does."""

import numpy as np
import pytest

from far_memory import GIB, far_memory, marks
from tegula import cute
from tegula.cute.runtime import from_dlpack


@pytest.fixture
def memory(device):
    return far_memory(device)


def run(kernel, *arguments, blocks=1):
    @cute.jit
    def launch(*values):
        kernel(*values).launch(grid=(blocks, 1, 1), block=(1, 1, 1))

    launch(*arguments)


def test_constants_are_widened_before_they_are_folded(device, memory):
    @cute.kernel
    def mark(out):
        out[cute.Int32(GIB) * 4 + 3] = 1

    run(mark, from_dlpack(memory))
    assert marks(device, memory) == {4 * GIB + 3: 1}


def test_an_offset_that_a_loop_carries(device, memory):
    @cute.kernel
    def mark(out, step, turns):
        offset = cute.Int32(0)
        for _ in range(turns):
            offset += step
        out[offset] = 1

    run(mark, from_dlpack(memory), cute.Int32(GIB), cute.Int32(3))
    assert marks(device, memory) == {3 * GIB: 1}


def test_an_offset_that_the_host_computes(device, memory):
    @cute.kernel
    def mark(out, offset):
        out[offset] = 1

    @cute.jit
    def launch(out, rows, pitch):
        mark(out, rows * pitch).launch(grid=(1, 1, 1), block=(1, 1, 1))

    launch(from_dlpack(memory), cute.Int32(2**16), cute.Int32(2**16))
    assert marks(device, memory) == {4 * GIB: 1}


@pytest.mark.parametrize("in_local_memory", [False, True])
def test_offsets_in_a_register_tensor(device, memory, in_local_memory):
    @cute.kernel
    def mark(out, step, which):
        offsets = cute.make_rmem_tensor(4, cute.Int32)
        for i in range(4):
            offsets[i] = step * (i + 1)
        out[offsets[which if in_local_memory else 3]] = 1

    run(mark, from_dlpack(memory), cute.Int32(GIB), cute.Int32(3))
    assert marks(device, memory) == {4 * GIB: 1}


def test_a_branch_that_picks_an_offset_in_local_memory(device):
    @cute.kernel
    def mark(out, n, which):
        offsets = cute.make_rmem_tensor(2, cute.Int32)
        offsets.fill(0)
        if n * 4 > 0:
            offsets[1] = 3
        out[offsets[which]] = 1

    out = device.array(np.zeros(4, np.int32))
    run(mark, out, cute.Int32(GIB), cute.Int32(1))
    assert device.numpy(out).tolist() == [0, 0, 0, 1]


def test_the_bounds_of_a_loop_that_accesses_memory(device, memory):
    @cute.kernel
    def mark(out, step):
        for offset in range(step, step * 4, step):
            out[offset] = 1
        offset = step + 1
        while offset < step * 4:
            out[offset] = 2
            offset += step

    run(mark, from_dlpack(memory), cute.Int32(GIB))
    assert marks(device, memory) == {i * GIB + j: j + 1 for i in (1, 2, 3) for j in (0, 1)}


def test_conditions_that_govern_an_access_are_exact(device):
    @cute.kernel
    def mark(out, n, which):
        wraps_to_zero = n * 4
        if wraps_to_zero < 10:
            out[0] = 1
        keep = cute.make_rmem_tensor(2, cute.Boolean)
        keep[which] = wraps_to_zero < 10
        if keep[which]:
            out[1] = 1
        out[2] = 1
        if wraps_to_zero >= 10:
            return
        out[3] = 1

    out = device.array(np.zeros(4, np.int32))
    run(mark, out, cute.Int32(GIB), cute.Int32(1))
    assert device.numpy(out).tolist() == [0, 0, 1, 0]


def test_a_grid_size_is_exact(device):
    @cute.kernel
    def mark(out):
        out[cute.arch.block_idx()[0]] = 1

    @cute.jit
    def launch(out, n):
        mark(out).launch(grid=(n * 3 // n, 1, 1), block=(1, 1, 1))

    out = device.array(np.zeros(4, np.int32))
    launch(out, cute.Int32(GIB))
    assert device.numpy(out).tolist() == [1, 1, 1, 0]


def test_other_uses_of_an_offset_wrap(device):
    @cute.kernel
    def mark(out, n):
        product = n * 6
        out[product // n] = product
        sign = cute.Int32(1)
        if n * 2 < 0:
            sign = -sign
        out[0] = sign

    out = device.array(np.zeros(8, np.int32))
    run(mark, out, cute.Int32(GIB))
    assert device.numpy(out).tolist() == [-1, 0, 0, 0, 0, 0, -(2**31), 0]


def test_where_widening_stops(device):
    @cute.kernel
    def mark(out, keys, n):
        out[0, cute.Int32(n * 4 + 1) % 7] = 1
        out[1, (cute.Uint32(n) * 4 + 1) % 7] = 1
        out[2, (keys[0] << 2 | 1) % 7] = 1
        out[3, (n << 2 | 1) % 7] = 1
        out[4, (keys[0] * 4 + 1) % 7] = 1
        parts = cute.full(4, n, cute.Int32)
        out[5, parts.reduce(cute.ReductionOp.ADD, 1, 0) % 7] = 1

    out = device.array(np.zeros((6, 7), np.int32))
    run(mark, out, device.array(np.array([GIB], np.int32)), cute.Int32(GIB))
    exact = (4 * GIB + 1) % 7
    assert device.numpy(out).argmax(axis=1).tolist() == [1, 1, 1, exact, exact, 1]


@pytest.mark.parametrize(
    "idle",
    [lambda x: x << 0, lambda x: x >> 0, lambda x: x | 0, lambda x: x ^ 0, lambda x: x & -1]
    + [lambda x: x & x, lambda x: ~~x],
)
def test_a_bitwise_operation_that_changes_no_bit_still_stops_widening(device, idle):
    @cute.kernel
    def mark(out, keys):
        out[idle(keys[0] * 4 + 1) % 7] = 1

    out = device.array(np.zeros(7, np.int32))
    run(mark, out, device.array(np.array([GIB], np.int32)))
    assert device.numpy(out).argmax() == 1


def test_all_lanes_make_one_address_from_a_reduction(device):
    @cute.kernel
    def mark(out, n, zero):
        lane = cute.arch.lane_idx()
        term = n * (lane + 1) * 4 + 1
        out[0, cute.arch.warp_reduction_sum(term) % 37] = 1
        out[1, cute.arch.warp_reduction_max(term) % 37] = 1
        out[2, cute.arch.warp_reduction_sum(term + zero) % 37] = 1
        out[3, cute.arch.warp_reduction_sum(cute.full(2, n, cute.Int32) * 4 + term)[0] % 37] = 1
        terms = cute.full(2, zero, cute.Int64) + term
        out[4, terms.reduce(cute.ReductionOp.ADD, 0, 0) % 37] = 1

    @cute.jit
    def launch(*arguments):
        mark(*arguments).launch(block=32)

    out = device.array(np.zeros((5, 37), np.int32))
    launch(out, cute.Int32(GIB), cute.Int64(0))
    assert np.nonzero(device.numpy(out))[1].tolist() == [32, 1, 32, 32, 2]
