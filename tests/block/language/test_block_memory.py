"""Loads, stores, atomics and hints."""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from block_checks import BF16, check, numbers, places
from tegula import triton


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, np.float64])
@pytest.mark.parametrize("size", [64, 100])
def test_masks_and_padding_touch_nothing(device, dtype, size):
    @triton.jit
    def shift(source, target, count, SIZE: tl.constexpr):
        at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
        x = tl.load(source + at + 1, mask=at + 1 < count, other=1, eviction_policy="evict_last")
        tl.store(target + at, x, mask=at < count, cache_modifier=".cs")

    x = numbers(250, dtype, 0, 3)
    target = device.array(np.zeros_like(x))
    shift[(triton.cdiv(250, size),)](device.array(x), target, 250, size)
    np.testing.assert_array_equal(device.numpy(target), np.r_[x[1:], 1].astype(dtype))


def test_pointers_become_integers_and_other_pointers(device):
    @triton.jit
    def bits(source, target):
        address = (source + 3).to(tl.int64) - 4
        words = address.to(tl.pointer_type(tl.int32)) - tl.arange(0, 2)
        tl.store(target + tl.arange(0, 2), tl.load(words, volatile=True), mask=source != target)

    x, target = np.float32([1, 2, 3, 4]), device.array(np.zeros(2, np.int32))
    bits[(1,)](device.array(x), target)
    np.testing.assert_array_equal(device.numpy(target), x.view(np.int32)[[2, 1]])


@pytest.mark.parametrize("width", [8, 6])
def test_a_block_pointer_advances_through_a_loop(device, width):
    @triton.jit
    def sums(source, target, rows, columns, WIDTH: tl.constexpr):
        block = tl.make_block_ptr(
            source, (rows, columns), (columns, 1), (0, -2), (8, WIDTH), (1, 0)
        )
        total = tl.zeros((8,), tl.float32)
        for _ in range(tl.cdiv(columns + 2, WIDTH)):
            total += tl.sum(tl.load(block, boundary_check=(0, 1), padding_option="zero"), 1)
            block = block.advance((0, WIDTH))
        out = tl.make_block_ptr(target, [rows], [1], [0], [8], [0])
        tl.store(out, total.to(out.dtype.element_ty.element_ty), boundary_check=0)

    x, target = numbers((5, 27)), device.array(np.zeros(5, np.float32))
    sums[(1,)](device.array(x), target, 5, 27, width)
    np.testing.assert_array_equal(device.numpy(target), x.sum(1))


def test_a_descriptor_pads_and_clips(device):
    @triton.jit
    def kernel(source, target, seen, rows, columns):
        reader = tl.make_tensor_descriptor(source, [rows, columns], [16, 1], [8, 8], "nan")
        writer = tl.make_tensor_descriptor(target, [rows, columns], [16, 1], [8, 8])
        x = reader.load([4, 8])
        tl.store(seen + places((8, 8)), x)
        writer.store([4, 8], x)
        writer.atomic_add([-4, 0], tl.full((8, 8), 2, writer.dtype))

    x = numbers((10, 16))
    target, seen = device.array(np.zeros_like(x)), device.array(np.zeros((8, 8), np.float32))
    kernel[(1,)](device.array(x), target, seen, 10, 13)
    expected = np.zeros_like(x)
    expected[4:, 8:13], expected[:4, :8] = x[4:, 8:13], 2
    np.testing.assert_array_equal(device.numpy(target), expected)
    padded = np.pad(x[4:, 8:13], ((0, 2), (0, 3)), constant_values=np.nan)
    np.testing.assert_array_equal(device.numpy(seen), padded)


def test_a_descriptor_gathers_and_scatters_rows(device):
    @triton.jit
    def kernel(source, target):
        rows = tl.arange(0, 8)
        picked = tl.make_tensor_descriptor(source, [20, 8], [8, 1], [1, 8]).gather(rows * 3, 0)
        tl.make_tensor_descriptor(target, [8, 8], [8, 1], [1, 8]).scatter(picked, 7 - rows, 0)

    x, target = numbers((20, 8)), device.array(np.ones((8, 8), np.float32))
    kernel[(1,)](device.array(x), target)
    np.testing.assert_array_equal(device.numpy(target), np.r_[x[::3], 0 * x[:1]][::-1])


def test_a_descriptor_with_a_misaligned_pitch_is_refused(device):
    @triton.jit
    def kernel(data, pitch):
        tl.make_tensor_descriptor(data, [2, 8], [pitch, 1], [2, 8]).store([0, 0], 1)

    with pytest.raises(tegula.Error, match=r"(?s)511.*pitch|pitch.*511"):
        kernel[(1,)](device.array(np.zeros(1022, np.float16)), 511)


@pytest.mark.parametrize(
    ("update", "reference", "dtype"),
    [
        (tl.atomic_add, np.add, np.float32),
        (tl.atomic_add, np.add, np.float16),
        (tl.atomic_add, np.add, np.int64),
        (tl.atomic_max, np.maximum, np.float32),
        (tl.atomic_max, np.maximum, np.float16),
        (tl.atomic_min, np.minimum, BF16),
        (tl.atomic_min, np.minimum, np.int32),
        (tl.atomic_and, np.bitwise_and, np.int32),
        (tl.atomic_or, np.bitwise_or, np.int32),
        (tl.atomic_xor, np.bitwise_xor, np.int64),
    ],
)
def test_atomics_act_once_for_each_element(device, update, reference, dtype):
    @triton.jit
    def kernel(source, target):
        at = tl.program_id(0) * 12 + tl.arange(0, 12)
        update(target + at % 5, tl.load(source + at), mask=at != 7, sem="relaxed", scope="gpu")

    x, expected = numbers(36, dtype), np.full(5, -3, dtype)
    target, kept = device.array(expected), np.arange(36) != 7
    kernel[(3,)](device.array(x), target)
    reference.at(expected, np.arange(36)[kept] % 5, x[kept])
    np.testing.assert_array_equal(device.numpy(target), expected)


def test_a_lock_guards_plain_accesses(device):
    @triton.jit
    def kernel(lock, totals):
        at = totals + tl.arange(0, 128)
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(at, tl.load(at) + tl.program_id(0))
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)

    totals = device.array(np.zeros(128, np.int32))
    kernel[(5,)](device.array(np.zeros(1, np.int32)), totals)
    np.testing.assert_array_equal(device.numpy(totals), 10)


@triton.jit
def copy_from(source, target, starts, CLAIMS: tl.constexpr):
    start = tl.load(starts)
    if CLAIMS:
        tl.multiple_of(start, 4)
    tl.store(target + tl.arange(0, 512), tl.load(source + start + tl.arange(0, 512)))


def test_a_hint_as_a_statement_widens_accesses(device):
    x, target = numbers(520), device.array(np.zeros(512, np.float32))
    for claims in (False, True):
        compiled = copy_from[(1,)](device.array(x), target, device.array(np.int32([8])), claims)
        assert (".v4" in compiled.asm["ptx"]) == claims
        np.testing.assert_array_equal(device.numpy(target), x[8:])


def test_a_false_claim_is_a_fault():
    with pytest.raises(tegula.KernelFault, match="multiple of 4"):
        copy_from[(1,)](numbers(520), np.zeros(512, np.float32), np.int32([3]), True)


def test_a_hint_ends_with_its_branch(device):
    @triton.jit
    def hinted(x):
        if x % 4 == 0:
            tl.multiple_of(x, 4)
        return x + 1

    check(device, hinted, [np.int32(6)], np.int32(7))


def test_hints_about_blocks_widen_accesses(device):
    @triton.jit
    def kernel(source, target, indices):
        at = tl.max_contiguous(tl.multiple_of(tl.load(indices + tl.arange(0, 512)), 4), 4)
        tl.store(target + tl.arange(0, 512), tl.load(source + at))

    x, indices = numbers(512), np.arange(512, dtype=np.int32).reshape(-1, 4)[::-1].ravel()
    target = device.array(np.zeros_like(x))
    compiled = kernel[(1,)](device.array(x), target, device.array(indices))
    assert compiled.asm["ptx"].count("ld.global") == 2
    np.testing.assert_array_equal(device.numpy(target), x[indices])
