"""Registers stay a wgmma's until it ends, and one warp's write precedes the others' reads.

Triton's compiler places the waits and the barriers. At the thread level the author does, and the
simulator reports one that is missing. The same holds in C++.
"""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from faults.launching import launch, zeros
from pipelined_tiles import product, tile, whole_numbers
from tegula import cute, triton
from tegula.cute.nvgpu import warpgroup
from tegula.cute.runtime import from_dlpack

STEPS = 16


@pytest.mark.parametrize("stages", [1, 3])
def test_triton_keeps_a_factor_in_registers_until_its_product_ends(device, stages):
    @triton.jit
    def kernel(a, b, out, steps):
        sums = tl.zeros((64, 128), tl.float32)
        for step in range(steps):
            left = tl.load(tile(a + step * 64 * 64, 64, 64, 64)) + 1
            sums = tl.dot(left, tl.load(tile(b + step * 64 * 128, 64, 128, 128)), sums)
        tl.store(tile(out, 64, 128, 128), sums)

    a, b = whole_numbers(STEPS, 64, 64), whole_numbers(STEPS, 64, 128)
    out = zeros(device, 64, 128, dtype=np.float32)
    kernel[(1,)](device.array(a), device.array(b), out, STEPS, num_stages=stages)
    np.testing.assert_array_equal(device.numpy(out), product(a + 1, b).sum(0))


class Multiplier:
    """Multiplies factors in registers by one matrix in shared memory."""

    def __init__(self, a, b, out, pauses):
        self.pauses = pauses
        major, source = warpgroup.OperandMajorMode.K, warpgroup.OperandSource.RMEM
        self.mma = cute.utils.hopper_helpers.make_trivial_tiled_mma(
            cute.Float16, cute.Float16, major, major, cute.Float32, (1, 1, 1), (64, 64), source
        )
        self.mma.set(warpgroup.Field.ACCUMULATE, True)
        atom = warpgroup.make_smem_layout_atom(warpgroup.SmemLayoutAtomKind.K_SW128, cute.Float16)
        layout = cute.tile_to_shape(atom, b.shape, (0, 1))
        memory, thread = cute.utils.SmemAllocator(), cute.arch.thread_idx()[0]
        shared = memory.allocate_tensor(cute.Float16, layout.outer, 1024, swizzle=layout.inner)
        for i in range(thread, cute.size(b), 128):
            shared[i] = b[i]
        cute.arch.fence_view_async_shared()
        cute.arch.sync_threads()
        self.mine, self.a = self.mma.get_slice(thread), a
        self.right = self.mma.make_fragment_B(self.mine.partition_B(shared))
        self.out = self.mine.partition_C(out)

    def factor(self, step, registers=None):
        source = self.mine.partition_A(self.a[step, None, None])
        registers = registers or self.mma.make_fragment_A(source)
        cute.autovec_copy(source, registers)
        return registers

    def sums(self):
        registers = self.mma.make_fragment_C(self.out)
        registers.fill(0)
        return registers

    def convert(self, values, factor):
        cute.make_tensor(factor.iterator, values.shape).store(values.to(cute.Float16))

    def start(self, left, sums):
        warpgroup.fence()
        cute.gemm(self.mma, sums, left, self.right, sums)
        warpgroup.commit_group()

    def wait(self, pending):
        """An inner loop, as the wait for an mbarrier is, leads ptxas 13.0 to lose registers."""
        self.pause()
        warpgroup.wait_group(pending)
        self.pause()

    def pause(self):
        while self.pauses and cute.arch.globaltimer() == 1:
            pass


def two_buffers(m, steps):
    sums, even, odd = m.sums(), m.factor(0), m.factor(1)
    for step in range(0, steps, 2):
        m.start(m.factor(step, even), sums)
        m.wait(1)
        m.start(m.factor(step + 1, odd), sums)
        m.wait(1)
    m.wait(0)
    return sums.load()


def a_copy_of_the_next(m, steps):
    sums, now, following = m.sums(), m.factor(0), m.factor(0)
    for step in range(steps):
        now.store(following.load())
        m.start(now, sums)
        m.factor((step + 1) % steps, following)
        m.wait(0)
    return sums.load()


def an_unchanging_factor(m, steps):
    first, sums, left = m.sums(), m.sums(), m.factor(0)
    m.start(left, first)
    m.wait(0)
    m.convert(first.load().to(cute.Int32) & 3, left)
    other = m.factor(0)
    for step in range(steps):
        m.start(left, sums)
        m.wait(0)
        m.start(m.factor(step, other), sums)
        m.wait(0)
    return sums.load()


def by_range(turn, steps):
    for step in range(steps):
        turn(step)


def by_while(turn, steps):
    step = 0
    while step < steps:
        turn(step)
        step += 1


def products_of_products(m, steps, turn_by_turn=by_range):
    """As in attention: the last product is in flight while the next turn's first begins."""
    first, sums, fixed, made = m.sums(), m.sums(), m.factor(0), m.factor(0)
    m.start(fixed, first)
    m.wait(0)
    m.convert(first.load().to(cute.Int32) & 3, fixed)

    def turn(step):
        scores = m.sums()
        m.start(fixed, scores)
        m.wait(0)
        m.convert((scores.load().to(cute.Int32) + step) & 3, made)
        m.start(made, sums)

    turn_by_turn(turn, steps)
    m.wait(0)
    return sums.load()


def the_same_in_a_while_loop(m, steps):
    return products_of_products(m, steps, by_while)


def a_factor_that_some_turns_change(m, steps):
    sums, fixed, made = m.sums(), m.factor(0), m.factor(0)
    for step in range(steps):
        if step % 4 == 3:
            m.factor(step, fixed)
        scores = m.sums()
        m.start(fixed, scores)
        m.wait(0)
        m.convert(scores.load().to(cute.Int32) & 3, made)
        m.start(made, sums)
    m.wait(0)
    return sums.load()


def a_factor_made_in_flight_and_copied(m, steps):
    sums, now = m.sums(), m.factor(0)
    for step in range(steps):
        m.start(now, sums)
        following = m.factor((step + 1) % steps).load() * 1
        m.wait(0)
        now.store(following)
    return sums.load()


def an_unused_product(m, steps):
    total = m.sums().load()
    for step in range(steps):
        sums = m.sums()
        m.start(m.factor(step), sums)
        if step % 3 == 0:
            total += m.mine.partition_C(m.a[step, None, None]).load()
            m.wait(0)
            continue
        m.wait(0)
        total += sums.load()
    return total


def no_wait(m, steps):
    sums, left = m.sums(), m.factor(0)
    for step in range(steps):
        m.start(m.factor(step, left), sums)
        m.wait(1)
    m.wait(0)
    return sums.load()


A, B = whole_numbers(STEPS, 64, 64), whole_numbers(64, 64)
PRODUCTS = product(A, B.T)
IS_SKIPPED = np.arange(STEPS)[:, None, None] % 3 == 0
SCHEDULES = {
    two_buffers: PRODUCTS.sum(0),
    a_copy_of_the_next: PRODUCTS.sum(0),
    an_unchanging_factor: PRODUCTS.sum(0) + STEPS * product(PRODUCTS[0] % 4, B.T),
    products_of_products: sum(
        product((product(PRODUCTS[0] % 4, B.T) + step) % 4, B.T) for step in range(STEPS)
    ),
    a_factor_that_some_turns_change: sum(
        product(PRODUCTS[max((step + 1) // 4 * 4 - 1, 0)] % 4, B.T) for step in range(STEPS)
    ),
    a_factor_made_in_flight_and_copied: PRODUCTS.sum(0),
    an_unused_product: np.where(IS_SKIPPED, A, PRODUCTS).sum(0),
}

SCHEDULES[the_same_in_a_while_loop] = SCHEDULES[products_of_products]


def multiply(schedule, a, b, out, pauses=False):
    def body(a, b, out, steps):
        multiplier = Multiplier(a, b, out, pauses)
        multiplier.out.store(schedule(multiplier, steps))

    launch(body, *(from_dlpack(x, 16) for x in (a, b, out)), STEPS, threads=128)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("pauses", [False, True])
def test_cute_keeps_the_registers_of_a_wgmma_until_its_wait(device, schedule, pauses):
    out = zeros(device, 64, 64, dtype=np.float32)
    multiply(schedule, device.array(A), device.array(B), out, pauses)
    np.testing.assert_array_equal(device.numpy(out), SCHEDULES[schedule])


def test_cute_is_told_of_a_factor_that_is_rewritten_in_flight(device):
    arrays = device.array(A), device.array(B), zeros(device, 64, 64, dtype=np.float32)
    with tegula.checking(), pytest.raises(tegula.KernelFault) as fault:
        multiply(no_wait, *arrays)
    assert fault.value.kind == "async_hazard"


def test_triton_reads_in_all_warps_what_one_wrote(device):
    @triton.jit
    def kernel(cell, out, turns):
        total = tl.zeros((256,), tl.int32)
        for turn in range(turns):
            tl.store(cell, turn + 1)
            total += tl.load(cell)
        tl.store(out + tl.arange(0, 256), total)

    out = zeros(device, 256)
    kernel[(1,)](zeros(device, 1), out, 100, num_warps=8)
    assert set(device.numpy(out).tolist()) == {5050}


def test_cute_is_told_of_a_missing_barrier(device):
    def body(out, waits):
        cell = cute.utils.SmemAllocator().allocate_tensor(cute.Int32, 1)
        if cute.arch.thread_idx()[0] == 0:
            cell[0] = 7
        if waits:
            cute.arch.sync_threads()
        out[cute.arch.thread_idx()[0]] = cell[0]

    out = zeros(device, 64)
    launch(body, out, True, threads=64)
    assert device.numpy(out).tolist() == [7] * 64
    with tegula.checking(), pytest.raises(tegula.KernelFault) as fault:
        launch(body, out, False, threads=64)
    assert fault.value.kind == "race"


@pytest.mark.parametrize(("case", "value"), [("factor", "160"), ("cell", "7")])
def test_cpp_waits_where_it_is_written(cpp, case, value):
    assert cpp(case)[0].split() == [value] * 128


@pytest.mark.parametrize(
    ("case", "fault"),
    [("factor in flight", "may still be reading"), ("cell without a barrier", "race")],
)
def test_cpp_is_told_of_a_missing_wait(device, cpp, case, fault):
    if device.is_gpu:
        pytest.skip("only the simulator reports it")
    assert fault in cpp(case, status=86)[0]
