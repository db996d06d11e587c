"""Loads and stores that are boxes go by TMA, and touch exactly what they would have."""

import re

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from pipelined_tiles import mechanisms, product, tile, whole_numbers
from tegula import triton
from tegula.triton.tools.tensor_descriptor import TensorDescriptor

ALL_BY_TMA = {"producer", "tma", "tma store"}
UNTOUCHED = 77


@pytest.fixture(autouse=True)
def _hopper(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "sm_90a")


def strides(array):
    return [stride // array.itemsize for stride in array.strides]


@triton.jit
def matmul(
    a, b, c, M, N, K, a_row, a_column, b_row, b_column, c_row, c_column, EDGE: tl.constexpr,
    BLOCK_M: tl.constexpr = 64, BLOCK_N: tl.constexpr = 64, BLOCK_K: tl.constexpr = 32,
):  # fmt: skip
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    across, down = tl.arange(0, BLOCK_K)[None, :], tl.arange(0, BLOCK_K)[:, None]
    i, j, has_row, has_column = rows, columns, True, True
    if EDGE == "mask":
        has_row, has_column = rows < M, columns < N
    elif EDGE == "where":
        i, j = tl.where(rows < M, rows, 0), tl.where(columns < N, columns, 0)
    else:
        i, j = rows % M, columns % N
    left, right = a + i * a_row + across * a_column, b + down * b_row + j * b_column
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for step in range(tl.cdiv(K, BLOCK_K)):
        x = tl.load(left, mask=(across < K - step * BLOCK_K) & has_row, other=0.0)
        y = tl.load(right, mask=(down < K - step * BLOCK_K) & has_column, other=0.0)
        sums = tl.dot(x, y, sums)
        left += BLOCK_K * a_column
        right += BLOCK_K * b_row
    inside = columns < N
    if EDGE != "repeat":
        inside &= rows < M
    tl.store(c + rows * c_row + columns * c_column, sums.to(c.dtype.element_ty), mask=inside)


def multiply(device, a, b, edge="mask", order="C", blocks=(64, 64, 32), **options):
    """The result lies in a corner of a larger matrix."""
    (m, k), n = a.shape, b.shape[1]
    c = np.full((-(-m // 64) * 64 + 16, n // 16 * 16 + 32), UNTOUCHED, np.float16, order=order)
    out = device.array(c)
    grid = triton.cdiv(m, blocks[0]), triton.cdiv(n, blocks[1])
    sizes = m, n, k, *strides(a), *strides(b), *strides(c)
    compiled = matmul[grid](device.array(a), device.array(b), out, *sizes, edge, *blocks, **options)
    whole = product(a, b)
    if edge == "repeat":
        whole = np.resize(whole, (grid[0] * blocks[0], n))
    c[: len(whole), :n] = whole
    np.testing.assert_array_equal(device.numpy(out), c)
    return mechanisms(compiled)


@pytest.mark.parametrize("edge", ["mask", "where", "remainder"])
def test_ragged_edges_are_cut_off(device, edge):
    assert multiply(device, whole_numbers(70, 112), whole_numbers(112, 80), edge) == ALL_BY_TMA


def test_rows_that_wrap_around_are_loaded_if_they_are_stored(device):
    used = multiply(device, whole_numbers(70, 112), whole_numbers(112, 80), "repeat")
    assert "cp.async producer" in used


@pytest.mark.parametrize("orders", ["FCC", "CFF"])
def test_either_axis_may_be_the_contiguous_one(device, orders):
    a = np.asarray(whole_numbers(80, 112), order=orders[0])
    b = np.asarray(whole_numbers(112, 48), order=orders[1])
    assert multiply(device, a, b, order=orders[2]) == ALL_BY_TMA


@pytest.mark.parametrize(
    ("blocks", "warps", "stages"),
    [((128, 256, 64), 8, 4), ((512, 16, 16), 8, 2), ((256, 64, 128), 16, 3)],
)
def test_large_tiles_move_in_pieces(device, blocks, warps, stages):
    a, b = whole_numbers(300, 144), whole_numbers(144, blocks[1] + 16)
    assert multiply(device, a, b, blocks=blocks, num_warps=warps, num_stages=stages) == ALL_BY_TMA


def test_rows_that_are_not_whole_granules_stay_exact(device):
    assert "tma store" not in multiply(device, whole_numbers(70, 48), whole_numbers(48, 35))


@triton.jit(do_not_specialize=["top", "height"])
def strip(a, b, c, origin, top, height, stride, CHECKED: tl.constexpr):
    rows = top + tl.arange(0, 64)[:, None]
    sums = tl.zeros((64, 32), tl.float32)
    for step in range(2):
        at = a + origin + rows * stride + step * 32 + tl.arange(0, 32)[None, :]
        left = tl.load(at, mask=rows < height if CHECKED else None)
        sums = tl.dot(left, tl.load(tile(b + step * 1024, 32, 32, 32)), sums)
    tl.store(tile(c, 64, 32, 32), sums)


@pytest.mark.parametrize(
    ("origin", "top", "height", "stride"),
    [
        (50, -40, 9, 1),
        (0, 0, 0, 1),
        (0, 5, -3, 1),
        (99, 0, 99, -1),
        (7, 0, 33, 0),
        (3, 0, 1, 2**40),
    ],
)
def test_any_coordinate_extent_and_stride_is_right(device, origin, top, height, stride):
    a, b = whole_numbers(100, 64), whole_numbers(64, 32)
    c = device.array(np.ones((64, 32), np.float32))
    strip[(1,)](device.array(a), device.array(b), c, 64 * origin, top, height, 64 * stride, True)
    rows = [a[origin + i * stride] if i < height else 0 * a[0] for i in range(top, top + 64)]
    np.testing.assert_array_equal(device.numpy(c), product(np.array(rows), b))


@pytest.mark.parametrize("checked", [False, True])
def test_the_simulator_sees_a_load_past_the_end(checked):
    a, b, c = whole_numbers(60, 64), whole_numbers(64, 32), np.zeros((64, 32), np.float32)
    with pytest.raises(tegula.KernelFault, match=r"past the end of `a`[\s\S]*tl\.load\(at"):
        strip[(1,)](a, b, c, 0, 0, 61, 64, checked)


@triton.jit(do_not_specialize=["top", "height"])
def wrapped(a, b, c, top, height):
    rows = top + tl.arange(0, 64)[:, None]
    sums = tl.zeros((64, 32), tl.float32)
    for step in range(10):
        left = tl.load(a + (20 + rows % height) * 320 + step * 32 + tl.arange(0, 32)[None, :])
        sums = tl.dot(left, tl.load(tile(b + step * 1024, 32, 32, 32)), sums)
    tl.store(c + (rows - top) * 32 + tl.arange(0, 32)[None, :], sums, mask=rows < height)


@pytest.mark.parametrize("target", ["sm_90a", "sm_80"])
def test_a_remainder_of_negative_rows_keeps_its_sign(device, target, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", target)
    a, b = whole_numbers(40, 320), whole_numbers(320, 32)
    c = device.array(np.zeros((64, 32), np.float32))
    compiled = wrapped[(1,)](device.array(a), device.array(b), c, -50, 20)
    rows = 20 + np.fmod(np.arange(-50, 14), 20)
    np.testing.assert_array_equal(device.numpy(c), product(a[rows], b))
    assert mechanisms(compiled) == (ALL_BY_TMA if target == "sm_90a" else {"stages"})


@triton.jit
def windows(a, b, c, top, left, depth):
    sums = tl.zeros((64, 64), tl.float32)
    for first in range(-16, depth, 32):
        sums = tl.dot(a.load([top, first]), b.load([1, first, left]).reshape(32, 64), sums)
    c.store([top, left], sums.to(tl.float16))


@pytest.mark.parametrize(("top", "left"), [(0, 0), (16, 32), (-16, -16), (-96, 0), (96, 96)])
def test_descriptors_pad_on_every_side(device, top, left):
    a, b = whole_numbers(40, 72), whole_numbers(2, 72, 40)
    c = np.full((40, 40), UNTOUCHED, np.float16)
    out = device.array(c)
    tensors = {(64, 32): device.array(a), (1, 32, 64): device.array(b), (64, 64): out}
    descriptors = [TensorDescriptor.from_tensor(x, list(shape)) for shape, x in tensors.items()]
    compiled = windows[(1,)](*descriptors, top, left, 72)
    window = np.s_[max(top, 0) : max(top + 64, 0), max(left, 0) : max(left + 64, 0)]
    c[window] = product(a, b[1])[window]
    np.testing.assert_array_equal(device.numpy(out), c)
    assert "tma" in mechanisms(compiled)


@triton.jit
def sequences(a, b, c, starts):
    first, end = tl.load(starts + tl.program_id(0)), tl.load(starts + tl.program_id(0) + 1)
    sums = tl.zeros((64, 32), tl.float32)
    for start in range(first, end, 32):
        inside = (start + tl.arange(0, 32) < end)[:, None]
        left = tl.load(tile(a + start * 64, 32, 64, 64), mask=inside)
        sums = tl.dot(left.T, tl.load(tile(b + start * 32, 32, 32, 32), mask=inside), sums)
    tl.store(tile(c + tl.program_id(0) * 2048, 64, 32, 32), sums)


def test_extents_may_come_from_memory(device):
    a, b, starts = whole_numbers(150, 64), whole_numbers(150, 32), np.int32([0, 7, 7, 150])
    c = device.array(np.ones((3, 64, 32), np.float32))
    compiled = sequences[(3,)](device.array(a), device.array(b), c, device.array(starts))
    expected = [product(a[i:j].T, b[i:j]) for i, j in zip(starts, starts[1:], strict=False)]
    np.testing.assert_array_equal(device.numpy(c), expected)
    assert mechanisms(compiled) == ALL_BY_TMA


@triton.jit
def counted_twice(a, b, c, M, LAG: tl.constexpr):
    stored = tl.program_id(0) - LAG
    for loaded in range(tl.program_id(0), tl.cdiv(M, 64), 2):
        rows = loaded * 64 + tl.arange(0, 64)
        left = a + tl.where(rows < M, rows, 0)[:, None] * 64 + tl.arange(0, 32)[None, :]
        sums = tl.zeros((64, 32), tl.float32)
        for step in range(2):
            right = tl.load(tile(b + step * 1024, 32, 32, 32))
            sums = tl.dot(tl.load(left + step * 32), right, sums)
        stored += 2
        rows = (stored * 64 + tl.arange(0, 64))[:, None]
        tl.store(c + (64 + rows) * 32 + tl.arange(0, 32)[None, :], sums, mask=rows < M)


@pytest.mark.parametrize("lag", [2, 3])
def test_the_store_may_count_the_tiles_by_itself(device, lag):
    a, b = whole_numbers(272, 64), whole_numbers(64, 32)
    c = np.zeros((64 + 320, 32), np.float32)
    out = device.array(c)
    compiled = counted_twice[(2,)](device.array(a), device.array(b), out, 272, lag)
    rows = np.arange(272 if lag == 2 else 320)
    c[rows + 64 * (3 - lag)] = product(a[np.where(rows < 272, rows, 0)], b)
    np.testing.assert_array_equal(device.numpy(out), c)
    assert (mechanisms(compiled) == ALL_BY_TMA) == (lag == 2)


@pytest.mark.parametrize("is_negated", [False, True])
def test_a_tile_that_was_read_into_registers_is_given_up_after_a_fence(device, is_negated):
    """On an H200, the next copy overtook such reads. The simulator cannot show that."""

    @triton.jit
    def kernel(x, out, count, IS_NEGATED: tl.constexpr):
        at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
        sums = tl.zeros((64, 64), tl.float32)
        for i in range(count):
            a, b = tl.load(x + i * 4096 + at), tl.load(x + (i + 1) * 4096 + at)
            sums = tl.dot(a, -b if IS_NEGATED else b, sums)
        tl.store(out + at, sums)

    x, out = device.array(np.ones(6 * 4096, np.float16)), device.array(np.zeros(4096, np.float32))
    ptx = kernel[(1,)](x, out, 5, is_negated).asm["ptx"]
    assert (device.numpy(out) == (-320 if is_negated else 320)).all()
    assert "cp.async.bulk.tensor" in ptx
    assert bool(re.search(r"fence\.proxy\.async.*\s+bar\.warp\.sync", ptx)) == is_negated
