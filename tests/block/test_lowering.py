"""What the compiler promises when it spreads blocks over threads."""

import re

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from block_checks import E4M3
from far_memory import GIB, far_memory, marks
from tegula import triton


def accesses(compiled, kind):
    """The width in bits of each global load or store."""
    found = re.findall(rf"{kind}\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", compiled.asm["ptx"])
    return {int(count or 1) * int(bits) for count, bits in found}


def barriers(compiled):
    return compiled.asm["ptx"].count("bar.sync")


def test_an_offset_that_changes_threads_does_not_wrap(device):
    @triton.jit
    def kernel(memory, rows, pitch):
        starts = tl.load(rows + tl.arange(0, 4)) * pitch
        tl.store(memory + tl.trans(starts[None, :]) + tl.arange(0, 2)[None, :], 7)

    memory = far_memory(device)
    kernel[(1,)](memory, device.array(np.int32([4, 0, 3, 2])), GIB)
    assert marks(device, memory) == {row * GIB + i: 7 for row in (0, 2, 3, 4) for i in (0, 1)}


@pytest.mark.parametrize(
    "moved",
    [
        lambda x: x[1:5],
        lambda x: tl.reshape(tl.reshape(x, (2, 3)), (6,))[1:5],
        lambda x: tl.gather(x, 4 - tl.arange(0, 4), 0),
    ],
    ids=["slice", "reshape", "gather"],
)
def test_an_offset_that_is_gathered_does_not_wrap(device, moved):
    @triton.jit
    def kernel(memory, pitch):
        tl.store(memory + moved(tl.arange(0, 6) * pitch), 7)

    memory = far_memory(device)
    kernel[(1,)](memory, GIB)
    assert marks(device, memory) == {row * GIB: 7 for row in (1, 2, 3, 4)}


def test_carried_offsets_and_their_mask_do_not_wrap(device):
    @triton.jit
    def kernel(memory, seen, step, size):
        offsets = tl.arange(0, 2)
        for _ in range(7):
            tl.store(memory + offsets, 1, mask=offsets < size)
            offsets += step
        tl.store(seen + tl.arange(0, 2), offsets)

    memory, seen = far_memory(device), device.array(np.zeros(2, np.int64))
    kernel[(1,)](memory, seen, GIB, 4 * GIB + 1)
    assert list(marks(device, memory)) == [k * GIB + i for k in range(5) for i in (0, 1)][:-1]
    assert device.numpy(seen).tolist() == [-GIB, 1 - GIB]  # this use is no address


@triton.jit
def shifted_copy(x, out, start, period, count):
    at = tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + 64 + (start + at) % period, mask=at < count))


@pytest.mark.parametrize(
    ("start", "period", "count", "bits"),
    [
        (16, 64, 1008, 128),
        (3, 64, 1008, 32),
        (16, 60, 1008, 32),
        (16, 64, 1001, 32),
        (-32, 16, 1008, 32),  # remainders of negative numbers run 0, -15, -14, ...
    ],
)
def test_a_vector_load_needs_a_proof(device, start, period, count, bits):
    x = np.arange(256, dtype=np.float32)
    out = device.array(np.zeros(1024, np.float32))
    compiled = shifted_copy[(1,)](device.array(x), out, start, period, count)
    at = np.arange(1024)
    expected = np.where(at < count, x[64 + np.fmod(start + at, period)], 0)
    np.testing.assert_array_equal(device.numpy(out), expected)
    assert accesses(compiled, "ld") == {bits}


def test_the_simulator_refuses_a_false_hint_that_a_vector_rests_on():
    @triton.jit
    def kernel(x, out, period):
        at = tl.arange(0, 512)
        wrapped = tl.max_contiguous(tl.multiple_of(at % period, 512), 512)
        tl.store(out + at, tl.load(x + wrapped))

    x, out = np.zeros((2, 1024), np.float32)
    x, out = (row[-row.ctypes.data % 16 // 4 :] for row in (x, out))
    kernel[(1,)](x, out, 100)
    with pytest.raises(tegula.KernelFault, match="hint"):
        kernel[(1,)](x, out, 510)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
def test_a_transpose_coalesces_both_sides_with_no_bank_conflict(device, dtype):
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
        tl.store(out + at, tl.trans(tl.load(x + at)))

    x = np.arange(64 * 64).astype(dtype).reshape(64, 64)
    out = device.array(np.zeros_like(x))
    with tegula.reporting() as report:
        compiled = kernel[(1,)](device.array(x), out)
    np.testing.assert_array_equal(device.numpy(out), x.T)
    assert accesses(compiled, "ld") == accesses(compiled, "st") == {128}
    assert len(report.rows) == 4
    assert all(row.conflicts == row.excess_sectors == 0 for row in report.rows)


def test_walking_along_an_array_in_place_needs_no_barrier(device):
    @triton.jit
    def kernel(x, count, STEP: tl.constexpr):
        for start in range(0, count, STEP):
            at = x + start + tl.arange(0, 512)
            tl.store(at, tl.load(at) * 2 + 1)

    for step, needs_barrier in ((512, False), (128, True)):
        expected = np.arange(2048, dtype=np.int32)
        x = device.array(expected)
        compiled = kernel[(1,)](x, 1536, step)
        for start in range(0, 1536, step):
            expected[start : start + 512] = expected[start : start + 512] * 2 + 1
        np.testing.assert_array_equal(device.numpy(x), expected)
        assert (barriers(compiled) > 0) == needs_barrier


def test_all_threads_take_the_same_branch_after_an_unsymmetric_reduction(device):
    @triton.jit
    def first(a, b):
        return a

    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 128)
        values = tl.load(x + at)
        if tl.reduce(values, 0, first) == 0:
            tl.store(out + at, tl.sum(values))

    out = device.array(np.zeros(128, np.int32))
    kernel[(1,)](device.array(np.arange(128, dtype=np.int32)), out)
    assert set(device.numpy(out).tolist()) == {127 * 64}


def test_running_out_of_shared_memory_names_what_took_it():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 65536)
        tl.store(out + at, tl.gather(tl.load(x + at), 65535 - at, 0))

    x = np.zeros(65536, np.float32)
    with pytest.raises(triton.OutOfResources, match=r"262144 bytes.*gather on line \d+"):
        kernel[(1,)](x, x.copy(), num_warps=32)


@pytest.mark.parametrize(("dtype", "adds"), [(np.float16, False), (E4M3, True)])
def test_a_sum_joins_its_dot_unless_that_would_lose_bits(device, dtype, adds):
    @triton.jit
    def kernel(a, out):
        at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
        x = tl.load(a + at)
        tl.store(out + at, tl.load(out + at) + tl.dot(x, x.T))

    out = device.array(np.full((64, 64), 2**22 + 1, np.float32))
    compiled = kernel[(1,)](device.array(np.ones((64, 64), dtype)), out)
    assert set(device.numpy(out).flat) == {2**22 + 65}
    assert ("add.rn.f32" in compiled.asm["ptx"]) == adds


def test_an_atomic_whose_values_change_threads_precedes_a_later_load(device):
    @triton.jit
    def kernel(sums, x, out):
        rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
        across, down = rows * 32 + columns, columns * 32 + rows
        values = tl.load(x + down)
        tl.store(x + down, values + 1)
        tl.atomic_add(sums + across, values, sem="relaxed")
        tl.store(out + down, tl.load(sums + down))

    x = np.arange(1024, dtype=np.int32).reshape(32, 32)
    sums, out = (device.array(np.zeros_like(x)) for _ in range(2))
    kernel[(1,)](sums, device.array(x), out)
    np.testing.assert_array_equal(device.numpy(out), x.T)


def test_halves_that_lanes_share_change_threads(device):
    @triton.jit
    def kernel(keys, values, turns):
        state = tl.zeros((16, 64), tl.float32)
        for turn in range(turns):
            at = values + turn * 16 + tl.arange(0, 16)
            key = tl.load(keys + turn * 64 + tl.arange(0, 64)).to(tl.float32)
            value = tl.load(at).to(tl.float32) - tl.sum(state * key[None, :], 1)
            tl.store(at, value)
            state += key[None, :] * value[:, None]

    values = device.array(np.ones((2, 16), np.float16))
    kernel[(1,)](device.array(np.ones(128, np.float16)), values, 2, num_warps=1)
    assert device.numpy(values).tolist() == [[1] * 16, [-63] * 16]


def test_programs_of_several_warps_wait_for_later_ones(device):
    @triton.jit
    def kernel(count, seen):
        tl.atomic_add(count, 1)
        while tl.load(count, volatile=True) < tl.num_programs(0):
            pass
        tl.store(seen + tl.program_id(0), tl.atomic_add(count, 0))

    seen = device.array(np.zeros(9, np.int32))
    kernel[(9,)](device.array(np.zeros(1, np.int32)), seen)
    assert device.numpy(seen).tolist() == [9] * 9


def test_a_turn_sees_what_was_stored_before_a_continue(device):
    @triton.jit
    def kernel(x, out, count):
        at = tl.arange(0, 512)
        for i in range(count):
            if i == 0:
                tl.store(x + at, at)
                continue
            tl.store(out + at, tl.load(x + 511 - at))

    x, out = (device.array(np.zeros(512, np.int32)) for _ in range(2))
    kernel[(1,)](x, out, 2)
    np.testing.assert_array_equal(device.numpy(out), np.arange(512)[::-1])


def test_a_return_from_a_loop_sees_what_the_turn_before_stored(device):
    @triton.jit
    def fill(x, at, count, last):
        for i in range(count):
            if i == last:
                return
            tl.store(x + at, at)
        tl.debug_barrier()

    @triton.jit
    def kernel(x, out, count, last):
        at = tl.arange(0, 512)
        fill(x, at, count, last)
        tl.store(out + at, tl.load(x + 511 - at))

    x, out = (device.array(np.zeros(512, np.int32)) for _ in range(2))
    kernel[(1,)](x, out, 5, 2)
    np.testing.assert_array_equal(device.numpy(out), np.arange(512)[::-1])
