"""Loops whose loads run ahead: with a producer on Hopper, and in stages elsewhere."""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from pipelined_tiles import mechanisms, product, tile, whole_numbers
from tegula import triton

M, N, K = tl.constexpr(64), tl.constexpr(32), tl.constexpr(32)


@pytest.fixture(params=["sm_90a", "sm_80"])
def hopper(request, device, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", request.param)
    return request.param == "sm_90a"


def factors(steps):
    return whole_numbers(steps, 64, 32), whole_numbers(steps, 32, 32, seed=1)


def sum_over(steps, a, b):
    return sum((product(a[i], b[i]) for i in steps), np.zeros((64, 32), np.float32))


@triton.jit
def step(a, b, i, sums):
    return tl.dot(
        tl.load(tile(a + i * M * K, M, K, K)), tl.load(tile(b + i * K * N, K, N, N)), sums
    )


@triton.jit(do_not_specialize=["start", "stop", "stride"])
def ranged(a, b, c, start, stop, stride):
    sums = tl.zeros((M, N), tl.float32)
    for i in range(start, stop, stride):
        sums = step(a, b, i, sums)
    tl.store(tile(c, M, N, N), sums)


@pytest.mark.parametrize("stages", [2, 3, 5])
@pytest.mark.parametrize("warps", [2, 4])
def test_loops_of_any_length_load_only_what_they_would(device, hopper, warps, stages):
    for bounds in [(0, 0, 1), (0, 1, 1), (0, 2, 1), (0, 19, 1), (6, -1, -2)]:
        a, b = factors(max(range(*bounds), default=0) + 1)
        c = device.array(np.ones((64, 32), np.float32))
        arrays = device.array(a), device.array(b), c
        compiled = ranged[(1,)](*arrays, *bounds, num_warps=warps, num_stages=stages)
        np.testing.assert_array_equal(device.numpy(c), sum_over(range(*bounds), a, b))
    assert ("producer" if hopper and warps == 4 else "stages") in mechanisms(compiled)


@triton.jit(do_not_specialize=["skipped", "halved", "last", "fatal"])
def jumping(a, b, c, skipped, halved, last, fatal):
    sums = tl.zeros((M, N), tl.float32)
    for i in range(100):
        if i == skipped:
            continue
        left = tl.load(tile(a + i * M * K, M, K, K))
        if i % 3 == halved:
            continue
        if i == fatal:
            return
        if i >= last:
            break
        sums = tl.dot(left, tl.load(tile(b + i * K * N, K, N, N)), sums)
    tl.store(tile(c, M, N, N), sums)


@pytest.mark.parametrize("fatal", [-1, 5])
def test_break_continue_and_return_give_up_their_tiles(device, hopper, fatal):
    a, b = factors(31)
    c = device.array(np.ones((64, 32), np.float32))
    compiled = jumping[(1,)](device.array(a), device.array(b), c, 2, 1, 30, fatal)
    expected = sum_over([i for i in range(30) if i != 2 and i % 3 != 1], a, b)
    np.testing.assert_array_equal(device.numpy(c), expected if fatal < 0 else 1)
    assert ("producer" in mechanisms(compiled)) == hopper


@triton.jit
def until_large(a, b, c, limit):
    sums = tl.zeros((M, N), tl.float32)
    for i in range(100):
        sums = step(a, b, i, sums)
        if tl.max(sums) >= limit:
            break
    tl.store(tile(c, M, N, N), sums)


def test_a_loop_that_its_products_end_loads_nothing_ahead(device, hopper):
    a, b = np.ones((3, 64, 32), np.float16), np.ones((3, 32, 32), np.float16)
    c = device.array(np.zeros((64, 32), np.float32))
    compiled = until_large[(1,)](device.array(a), device.array(b), c, 96.0)
    np.testing.assert_array_equal(device.numpy(c), 96)
    assert not mechanisms(compiled)


@triton.jit
def powers(a, b, count):
    right = tl.load(tile(b, K, N, N))
    for i in range(count):
        sums = tl.dot(tl.load(tile(a + i * M * K, M, K, K)), right)
        tl.store(tile(a + (i + 1) * M * K, M, K, K), sums.to(tl.float16))


def test_a_turn_sees_what_the_turn_before_stored(device, hopper):
    a, _ = factors(5)
    rotation = np.roll(np.eye(32, dtype=np.float16), 1, axis=1)
    on_device = device.array(a)
    powers[(1,)](on_device, device.array(rotation), 4)
    expected = [np.roll(a[0], i, axis=1) for i in range(5)]
    np.testing.assert_array_equal(device.numpy(on_device), expected)


@triton.jit
def layers(a, b, out, count, steps):
    for layer in range(count):
        sums = tl.zeros((M, N), tl.float32)
        for i in range(steps):
            sums = step(a, b + layer * steps * K * N, i, sums)
        tl.store(tile(out, M, N, N), (sums % 3).to(tl.float16))


def test_a_loop_sees_what_was_stored_through_an_aliased_argument(device, hopper):
    a, b = np.abs(whole_numbers(2, 64, 32)), np.abs(whole_numbers(3, 2, 32, 32))
    on_device = device.array(a)
    compiled = layers[(1,)](on_device, device.array(b), on_device[0], 3, 2)
    for weights in b:
        a[0] = sum_over(range(2), a, weights) % 3
    np.testing.assert_array_equal(device.numpy(on_device), a)
    assert mechanisms(compiled) == ({"producer", "tma"} if hopper else {"stages"})


@triton.jit
def linked(a, b, c, links):
    for turn in range(3):
        sums = tl.zeros((M, N), tl.float32)
        count = tl.load(links)
        for i in range(count):
            sums = step(a, b, tl.load(links + 1 + i), sums)
        tl.store(links, count - 2)
        tl.store(tile(c + turn * M * N, M, N, N), sums)


def test_bounds_and_addresses_may_come_from_memory_that_the_program_changes(device, hopper):
    a, b = factors(6)
    order = [3, 5, 0, 2]
    c = device.array(np.ones((3, 64, 32), np.float32))
    linked[(1,)](device.array(a), device.array(b), c, device.array(np.int32([4, *order])))
    np.testing.assert_array_equal(device.numpy(c), [sum_over(order[:n], a, b) for n in (4, 2, 0)])


@triton.jit
def gathered(a, b, c, picks, depth):
    rows = tl.load(picks + tl.arange(0, M))[:, None]
    left = a + rows * depth + tl.arange(0, K)[None, :]
    sums = tl.zeros((M, N), tl.float32)
    for first in range(0, depth, K):
        inside = (first + tl.arange(0, K) < depth)[None, :] & (rows >= 0)
        right = tl.load(tile(b + first * N, K, N, N))
        sums = tl.dot(tl.load(left, mask=inside, other=1.0), right, sums)
        left += K
    tl.store(tile(c, M, N, N), sums)


def test_rows_may_be_gathered_and_filled_with_any_value(device, hopper):
    a, b = whole_numbers(20, 304), whole_numbers(320, 32)
    picks = np.random.default_rng(0).integers(-1, 20, 64).astype(np.int32)
    c = device.array(np.zeros((64, 32), np.float32))
    compiled = gathered[(1,)](device.array(a), device.array(b), c, device.array(picks), 304)
    filled = np.pad(a, ((0, 1), (0, 16)), constant_values=1)
    np.testing.assert_array_equal(device.numpy(c), product(filled[picks], b))
    assert ("cp.async producer" if hopper else "stages") in mechanisms(compiled)


@triton.jit
def many_programs(a, b, c, steps, absent):
    x, y = tl.program_id(0), tl.program_id(1)
    sums = tl.zeros((M, N), tl.float32)
    for i in range(steps):
        sums = step(a + x * steps * M * K, b + y * steps * K * N, i, sums)
    if x + y == absent:
        return
    tl.store(tile(c + (y * tl.num_programs(0) + x) * M * N, M, N, N), sums)


def test_more_programs_than_fit_at_once_each_keep_their_indices(device):
    a, b = whole_numbers(29, 2, 64, 32), whole_numbers(15, 2, 32, 32)
    c = device.array(np.zeros((15, 29, 64, 32), np.float32))
    many_programs[(29, 15)](device.array(a), device.array(b), c, 2, 7)
    expected = product(a[None], b[:, None]).sum(axis=2)
    expected[np.add.outer(range(15), range(29)) == 7] = 0
    np.testing.assert_array_equal(device.numpy(c), expected)


@triton.jit
def unrolled(a, b, c, steps):
    even, odd = tl.zeros((M, N), tl.float32), tl.zeros((M, N), tl.float32)
    for i in range(steps):
        even = step(a, b, 3 * i, even)
        odd = step(a, b, 3 * i + 1, odd)
        even = step(a, b, 3 * i + 2, even)
    tl.store(tile(c, M, N, N), even - odd)


def test_a_turn_may_have_many_products(device, hopper):
    a, b = factors(30)
    c = device.array(np.zeros((64, 32), np.float32))
    unrolled[(1,)](device.array(a), device.array(b), c, 10)
    expected = sum_over(range(30), a, b) - 2 * sum_over(range(1, 30, 3), a, b)
    np.testing.assert_array_equal(device.numpy(c), expected)


@triton.jit
def attend(query, k, v, sums, totals, first, end):
    for i in range(first, end):
        scores = tl.dot(query, tl.trans(tl.load(tile(k + i * N * K, N, K, K))))
        weights = tl.where(scores >= tl.max(scores, axis=1)[:, None], 1.0, 0.0)
        totals += tl.sum(weights, axis=1)
        values = tl.load(tile(v + i * N * K, N, K, K))
        sums = tl.dot(weights.to(tl.float16), values, sums * -1.0)
    return sums, totals


@triton.jit(do_not_specialize=["middle", "end"])
def hard_attention(q, k, v, out, middle, end, ROWS: tl.constexpr):
    query = tl.load(tile(q, ROWS, K, K))
    sums, totals = tl.zeros((ROWS, K), tl.float32), tl.zeros((ROWS,), tl.float32)
    sums, totals = attend(query, k, v, sums, totals, 0, middle)
    sums, totals = attend(query, k, v, sums, totals, middle, end)
    tl.store(tile(out, ROWS, K, K), sums + totals[:, None])


@pytest.mark.parametrize("warps", [4, 8])
def test_loops_of_dependent_products_follow_each_other(device, hopper, warps):
    q, (k, v) = whole_numbers(16 * warps, 32), whole_numbers(2, 12, 32, 32)
    for middle, end in [(0, 0), (0, 1), (1, 1), (9, 12)]:
        expected = np.zeros(q.shape, np.float32)
        for i in range(end):
            scores = product(q, k[i].T)
            weights = scores == scores.max(axis=1, keepdims=True)
            expected += product(weights, v[i] * (-1) ** (end - 1 - i) + 1)
        out = device.array(np.ones(q.shape, np.float32))
        arrays = map(device.array, (q, k, v))
        hard_attention[(1,)](*arrays, out, middle, end, len(q), num_warps=warps)
        np.testing.assert_array_equal(device.numpy(out), expected)


@triton.jit
def row_sums(x, out, rows, width, STAGES: tl.constexpr):
    columns = tl.arange(0, 512)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=STAGES):
        values = tl.load(x + row * width + columns, mask=columns < width, other=-1.0)
        tl.store(out + row, tl.sum(values))


@pytest.mark.parametrize("stages", [None, 1, 3])
def test_a_range_may_ask_for_stages_without_any_product(device, hopper, stages):
    x = whole_numbers(23, 400, dtype=np.float32)
    out = device.array(np.zeros(23, np.float32))
    compiled = row_sums[(3,)](device.array(x), out, 23, 400, stages)
    np.testing.assert_array_equal(device.numpy(out), x.sum(axis=1) - 112)
    assert mechanisms(compiled) == ({"stages"} if stages == 3 else set())


@triton.jit(debug=True)
def guarded(a, b, c, picks):
    sums = tl.zeros((M, N), tl.float32)
    for i in range(3):
        pick = tl.load(picks + i)
        tl.device_assert(pick < 2, "no such tile")
        sums = step(a, b, pick, sums)
    tl.store(tile(c, M, N, N), sums)


@pytest.mark.parametrize("target", ["sm_90a", "sm_80"])
def test_no_load_gets_ahead_of_an_assertion(monkeypatch, target):
    monkeypatch.setenv("TEGULA_TARGET", target)
    with pytest.raises(tegula.KernelFault, match="no such tile"):
        guarded[(1,)](*factors(2), np.zeros((64, 32), np.float32), np.int32([0, 1, 9]))


@triton.jit(do_not_specialize=["left"])
def wrapping(a, b, c, left: tl.int32, width, MASKED: tl.constexpr):
    columns = left * 16 + tl.arange(0, 64)[None, :]
    right = b + 48 + tl.arange(0, K)[:, None] * 96 + columns % width
    sums = tl.zeros((M, 64), tl.float32)
    for i in range(10):
        sums = tl.dot(tl.load(tile(a + i * M * K, M, K, K)), tl.load(right + i * K * 96), sums)
    tl.store(tile(c, M, 64, 64), sums, mask=columns < width if MASKED else None)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("warps", [1, 4])
def test_columns_may_wrap_around_from_either_side(device, hopper, warps, masked):
    a, b = whole_numbers(10, 64, 32), whole_numbers(10, 32, 96)
    for left in (0, 2, -5):
        c = device.array(np.zeros((64, 64), np.float32))
        arrays = device.array(a), device.array(b), c
        compiled = wrapping[(1,)](*arrays, left, 48, masked, num_warps=warps)
        columns = 16 * left + np.arange(64)
        expected = product(a, b[..., 48 + np.fmod(columns, 48)]).sum(axis=0)
        np.testing.assert_array_equal(device.numpy(c), expected * (columns < 48 if masked else 1))
    # Outside the slow way for negative columns, nothing is loaded an element at a time.
    assert compiled.asm["ptx"].count("ld.global") <= 2


@triton.jit
def hinted(a, b, c, sizes):
    stride = tl.load(sizes)
    left = tile(a, M, K, stride)
    sums = tl.zeros((M, N), tl.float32)
    for i in range(3):
        left = tl.multiple_of(left, [16, 16])
        sums = tl.dot(tl.load(left), tl.load(tile(b + i * K * N, K, N, N)), sums)
        left += K
    tl.store(tile(c, M, N, N), sums)


def test_a_stride_from_memory_may_rest_on_a_hint(device, hopper):
    a, b = whole_numbers(64, 96), whole_numbers(96, 32)
    arrays = [device.array(x) for x in (a, b, np.zeros((64, 32), np.float32))]
    compiled = hinted[(1,)](*arrays, device.array(np.int32([96])))
    np.testing.assert_array_equal(device.numpy(arrays[2]), product(a, b))
    assert ("cp.async producer" if hopper else "stages") in mechanisms(compiled)
    if not device.is_gpu:
        with pytest.raises(tegula.KernelFault, match="misaligned|multiple of 16"):
            hinted[(1,)](*arrays, np.int32([90]))


@triton.jit
def upside_down(a, b, c):
    sums = tl.zeros((128, 256), tl.float32)
    for i in range(2):
        left, right = tile(a + 64 * i, 128, 64, 128), tile(b + 64 * 256 * i, 64, 256, 256)
        sums = tl.dot(tl.load(left), tl.load(right), sums)
    tl.store(tile(c, 128, 256, 256), tl.flip(sums.to(tl.float16), 0))


def test_stages_leave_room_for_an_epilogue_that_moves_its_values(device, hopper):
    a, b = whole_numbers(128, 128), whole_numbers(128, 256)
    c = device.array(np.zeros((128, 256), np.float16))
    compiled = upside_down[(1,)](device.array(a), device.array(b), c, num_warps=8, num_stages=8)
    np.testing.assert_array_equal(device.numpy(c), product(a, b)[::-1])
    assert ("producer" if hopper else "stages") in mechanisms(compiled)


@triton.jit
def oddly_folded(a, b, c, height, ACROSS: tl.constexpr):
    rows, columns = tl.arange(0, M)[:, None], tl.arange(0, K)[None, :]
    if ACROSS:
        left = a + tl.where(rows < height, rows, columns) * 64 + columns
    else:
        left = a + rows % height * 3 + rows * 13 + columns
    sums = tl.zeros((M, N), tl.float32)
    for i in range(2):
        sums = tl.dot(tl.load(left + i * K), tl.load(tile(b + i * K * N, K, N, N)), sums)
    tl.store(tile(c, M, N, N), sums)


@pytest.mark.parametrize("across", [False, True])
def test_folded_rows_may_be_misaligned_or_scattered(device, hopper, across):
    a, b = whole_numbers(4096), whole_numbers(2, 32, 32)
    c = device.array(np.zeros((64, 32), np.float32))
    oddly_folded[(1,)](device.array(a), device.array(b), c, 21, across)
    rows, columns = np.ogrid[:64, :32]
    at = columns + (
        np.where(rows < 21, rows, columns) * 64 if across else rows % 21 * 3 + rows * 13
    )
    np.testing.assert_array_equal(device.numpy(c), sum_over(range(2), [a[at], a[at + 32]], b))
