"""Reductions, scans, sorts and products, which padding never reaches."""

import numpy as np
import pytest

import tegula.triton.language as tl
from block_checks import E4M3, check, numbers
from tegula import triton

SHAPES = [(8, 64), (5, 37)]


@triton.jit
def product_and_greatest(p, m, q, n):
    return p * q, tl.maximum(m, n)


@triton.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@triton.jit
def larger_in_size(a, b):
    if tl.abs(a) > tl.abs(b):
        return a
    return b


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("axis", [0, -1, None])
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_reductions(device, shape, axis, dtype):
    x = numbers(shape, dtype, -30, -1)
    check(
        device,
        lambda x: (
            x.sum(axis),
            tl.max(x, axis),
            tl.min(-x, axis, keep_dims=True),
            tl.argmax(x, axis),
            *tl.min(-x, axis, return_indices=True),
        ),
        [x],
        [
            x.sum(axis, dtype),
            x.max(axis),
            (-x).min(axis, keepdims=True),
            np.int32(x.argmax(axis)),
            (-x).min(axis),
            np.int32((-x).argmin(axis)),
        ],
    )


def test_narrow_integers_are_summed_wide(device):
    x = numbers(100, np.uint8, 200, 256)
    check(
        device,
        lambda x: (
            tl.sum(x),
            tl.sum(x > 220),
            tl.sum(x, dtype=tl.int64),
            tl.xor_sum(x),
            tl.reduce_or(x, 0),
        ),
        [x],
        [
            x.sum(dtype=np.uint32),
            np.uint32((x > 220).sum()),
            x.sum(dtype=np.int64),
            np.bitwise_xor.reduce(x),
            np.bitwise_or.reduce(x),
        ],
    )


def test_argmax_passes_over_nans_and_padding(device):
    x = np.float32([[np.nan, 1, 3, np.nan, 3], [-np.inf] * 5, [np.nan] * 5])
    check(device, lambda x: tl.argmax(x, 1), [x], np.int32([2, 0, 0]))


@pytest.mark.parametrize("shape", SHAPES)
def test_reductions_by_the_users_functions(device, shape):
    x = numbers(shape, np.int32, 0, 2) * 2 - 1
    y = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    check(
        device,
        lambda x, y: (
            *tl.reduce((x, y), 1, product_and_greatest),
            tl.reduce(y, None, larger_in_size),
        ),
        [x, y],
        [x.prod(1, np.int32), y.max(1), y.flat[abs(y).argmax()]],
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("axis", [0, 1])
def test_scans(device, shape, axis):
    x, signs = numbers(shape), numbers(shape, np.float32, 0, 2, seed=1) * 2 - 1
    state, states = 0, []
    for scale, shift in zip(np.moveaxis(signs, axis, 0), np.moveaxis(x, axis, 0), strict=True):
        states.append(state := state * scale + shift)
    check(
        device,
        lambda x, s: (
            x.cumsum(axis),
            tl.cumsum(x, axis, reverse=True),
            tl.cumprod(s, axis),
            tl.associative_scan((s, x), axis, compose)[1],
        ),
        [x, signs],
        [
            x.cumsum(axis),
            np.flip(np.flip(x, axis).cumsum(axis), axis),
            signs.cumprod(axis),
            np.stack(states, axis),
        ],
    )


@pytest.mark.parametrize("shape", [(4, 32), (3, 21)])
@pytest.mark.parametrize("dtype", [np.float32, np.uint32])
def test_sorts(device, shape, dtype):
    x = numbers(shape, np.int32, -99, 99).astype(dtype)
    down = np.sort(x)[:, ::-1]
    check(
        device,
        lambda x: (
            x.sort(),
            tl.sort(x, descending=True),
            tl.sort(x, 0),
            tl.topk(x, 4),
            tl.topk(x, 3),
            tl.topk(x, 1),
        ),
        [x],
        [np.sort(x), down, np.sort(x, 0), down[:, :4], down[:, :3], down[:, :1]],
    )


def test_sorting_keeps_infinities_and_nans(device):
    x = np.float16([np.inf, np.nan, 2, -np.inf, -1, np.nan, 0])
    check(device, lambda x: tl.sort(x), [x], np.sort(x))


def test_bitonic_merge(device):
    x = np.int32([1, 4, 6, 9, 8, 5, 2, 0])
    check(device, lambda x: tl.bitonic_merge(x), [x], np.sort(x))


@pytest.mark.parametrize(("size", "bins"), [(256, 16), (100, 10)])
def test_histogram(device, size, bins):
    x = numbers(size, np.int32, -2, bins + 4)
    counts = np.bincount(x[x >= 0], minlength=bins)[:bins].astype(np.int32)
    check(
        device,
        lambda x: (tl.histogram(x, bins), tl.histogram(x, bins, mask=x != 3)),
        [x],
        [counts, np.where(np.arange(bins) == 3, 0, counts)],
    )


def test_softmax(device):
    x = numbers((5, 12)) / 4
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    check(device, lambda x: tl.softmax(x, 1), [x], expected, 1e-6)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_dot_of_any_sizes(device, dtype):
    a, b, c = numbers((20, 24), dtype), numbers((24, 10), dtype, seed=1), numbers((20, 10))
    check(device, lambda a, b, c: tl.dot(a, b, c), [a, b, c], np.float32(a) @ np.float32(b) + c)


def test_a_scaled_dot(device):
    a, packed = numbers((16, 64), E4M3, -4, 5), numbers((32, 16), np.uint8, 0, 256)
    left, right = (numbers((16, 2), np.uint8, 125, 129, seed) for seed in (1, 2))
    sizes = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    b = np.r_[sizes, -sizes][np.stack([packed & 15, packed >> 4], 1).reshape(64, 16)]
    scales = [np.repeat(2 ** (np.float32(x) - 127), 32, 1) for x in (left, right)]
    check(
        device,
        lambda a, s, b, t: tl.dot_scaled(a, s, "e4m3", b, t, "e2m1"),
        [a, left, packed, right],
        (np.float32(a) * scales[0]) @ (b * scales[1].T),
    )


def test_a_combining_function_is_never_given_padding(device):
    @triton.jit
    def checked_sum(a, b):
        tl.device_assert(a < 0 and b < 0)
        return a + b

    x = numbers((3, 5), np.int32, -9, 0)
    check(
        device,
        lambda x: (tl.reduce(x, 1, checked_sum), tl.associative_scan(x, 0, checked_sum, True)),
        [x],
        [x.sum(1, np.int32), x[::-1].cumsum(0, np.int32)[::-1]],
    )


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_a_mask_made_from_a_sort_sees_the_order_that_is_stored(device, dtype):
    @triton.jit
    def keep_negative(x, zero, out):
        at = tl.arange(0, 4)
        ordered = tl.sort(tl.load(x + at) + 1 + tl.load(zero))
        tl.store(out + at, ordered, ordered < 0)

    narrow = np.iinfo(np.int8 if dtype == np.int8 else np.int32)
    x = device.array(np.array([5, narrow.max, -3, 0], narrow.dtype))
    out = device.array(np.zeros(4, dtype))
    keep_negative[(1,)](x, device.array(np.zeros(1, dtype)), out)
    assert device.numpy(out).tolist() == [narrow.min, -2, 0, 0]
