import math

import ml_dtypes
import numpy as np
import pytest

import tegula
from tegula import ops

BF16, FP16 = ml_dtypes.bfloat16, np.float16


def operands(heads, key_heads, queries, keys, size, dtype=BF16, batch=(1,), value_size=None):
    generator = np.random.default_rng(queries + keys)
    shapes = (heads, queries, size), (key_heads, keys, size), (key_heads, keys, value_size or size)
    return [generator.standard_normal((*batch, *shape)).astype(dtype) for shape in shapes]


def exact(q, k, v, causal=False, scale=None):
    q, k, v = (each.astype(np.float64) for each in (q, k, v))
    k, v = (each.repeat(q.shape[-3] // k.shape[-3], -3) for each in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1)


def assert_close(result, expected):
    """Row by row, so that one wrong row among many shows."""
    assert result.shape == expected.shape
    errors = np.linalg.norm(result.astype(np.float64) - expected, axis=-1)
    limits = float(ml_dtypes.finfo(result.dtype).eps) * np.linalg.norm(expected, axis=-1)
    assert (errors <= limits).all()


def check(device, arrays, **options):
    result = device.numpy(ops.attention(*map(device.array, arrays), **options))
    assert result.dtype == arrays[0].dtype
    assert_close(result, exact(*arrays, **options))
    return result


@pytest.mark.parametrize(
    ("size", "causal", "dtype"),
    [(64, False, FP16), (64, True, BF16), (128, False, BF16), (128, True, FP16), (256, True, BF16)],
)
def test_grouped_heads_of_ragged_lengths(device, size, causal, dtype):
    for queries, keys in [(261, 135), (70, 300), (1, 1)]:
        check(device, operands(4, 2, queries, keys, size, dtype), causal=causal)


@pytest.mark.parametrize("causal", [False, True])
def test_a_block_takes_one_tile_after_another(device, causal):
    batch = 67 if device.is_gpu else 2
    check(device, operands(3, 1, 400, 140, 64, (FP16, BF16)[causal], (batch,)), causal=causal)


@pytest.mark.parametrize(("size", "value_size"), [(64, 64), (256, 256), (5, 40)])
def test_any_head_size_works_on_every_target(target, size, value_size):
    arrays = operands(2, 1, 70, 90, size, value_size=value_size)
    assert_close(ops.attention(*arrays, causal=True), exact(*arrays, causal=True))


@pytest.mark.parametrize("scale", [0.7, 0, -0.2])
def test_the_scale_may_be_any_number(device, scale):
    check(device, operands(1, 1, 20, 150, 128), scale=scale)


def test_heads_may_lie_within_rows(device):
    packed = operands(6, 1, 50, 1, 128, batch=(2,))[0].reshape(2, 50, 3, 2, 128)
    views = [device.array(packed)[:, :, part].swapaxes(1, 2) for part in range(3)]
    result = device.numpy(ops.attention(*views))
    assert_close(result, exact(*packed.transpose(2, 0, 3, 1, 4)))
    assert result.swapaxes(1, 2).flags.c_contiguous


def test_views_that_tma_cannot_address_work(device):
    arrays = operands(2, 2, 40, 70, 128)
    for view in (np.s_[..., 1:65], np.s_[..., ::2]):
        result = ops.attention(*(device.array(each)[view] for each in arrays))
        assert_close(device.numpy(result), exact(*(each[view] for each in arrays)))


def test_views_may_be_reversed_or_broadcast():
    q, k, v = operands(2, 1, 9, 20, 64)
    views = q[:, :, ::-1], *(np.broadcast_to(each, (1, 2, 20, 64)) for each in (k, v))
    assert_close(ops.attention(*views), exact(*views))


def test_the_stride_of_an_axis_of_size_one_means_nothing(device):
    q, k, v = operands(1, 1, 1, 9, 128)
    wider = device.array(np.concatenate([q, q[..., :3]], -1))
    result = ops.attention(wider[..., :128], device.array(k[0, 0])[None, None], device.array(v))
    assert_close(device.numpy(result), exact(q, k, v))


def test_there_may_be_any_number_of_batch_axes(device):
    check(device, operands(2, 1, 5, 7, 128, batch=(2, 3)))
    arrays = operands(1, 1, 5, 7, 128, batch=())
    expected = check(device, arrays)[0]
    result = ops.attention(*(device.array(each[0]) for each in arrays))
    assert np.array_equal(device.numpy(result), expected)


@pytest.mark.parametrize(
    ("batch", "heads", "queries", "keys"), [(0, 2, 3, 3), (1, 0, 3, 3), (1, 2, 0, 3)]
)
def test_empty_tensors_give_zeros(device, batch, heads, queries, keys):
    arrays = operands(heads, heads, queries, keys, 64, batch=(batch,))
    result = device.numpy(ops.attention(*map(device.array, arrays)))
    assert np.array_equal(result, np.zeros(arrays[0].shape))


def test_with_no_features_every_key_weighs_the_same(device):
    arrays = operands(1, 1, 3, 6, 0, value_size=8)
    assert_close(device.numpy(ops.attention(*map(device.array, arrays))), exact(*arrays, scale=1))


@pytest.mark.parametrize("size", [64, 40])
def test_a_score_of_minus_infinity_masks_its_key(device, size):
    q, k, v = operands(1, 1, 300, 300, size)
    q[..., 0] = 1
    k[:, :, :140, 0] = k[:, :, 250:, 0] = -np.inf
    result = check(device, (q, k, v), causal=True)
    assert not result[:, :, :140].any()


@pytest.mark.parametrize("size", [64, 40])
def test_a_nan_or_infinite_score_spoils_only_its_row(device, size):
    q, k, v = operands(1, 1, 8, 20, size, FP16)
    expected = exact(q, k, v)
    q[0, 0, 0, 0], q[0, 0, 1, 0] = np.inf, np.nan
    result = device.numpy(ops.attention(*map(device.array, (q, k, v))))
    assert np.isnan(result[:, :, :2]).all()
    assert_close(result[:, :, 2:], expected[:, :, 2:])


@pytest.mark.parametrize("size", [64, 40])
@pytest.mark.parametrize("scale", [3, 1e12])
def test_large_scores_do_not_overflow(device, size, scale):
    check(device, operands(1, 1, 30, 400, size, FP16), scale=scale)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 4, 8), (4, 8), (4, 8)], "one rank"),
        ([(8,), (8,), (8,)], "at least 2"),
        ([(2, 1, 4, 8), (1, 1, 4, 8), (1, 1, 4, 8)], "batch axes"),
        ([(4, 8), (4, 8), (5, 8)], r"one value for each key, .* `v` is \(5, 8\)"),
        ([(2, 4, 8), (2, 4, 8), (1, 4, 8)], "one value for each key"),
        ([(4, 8), (4, 16), (4, 8)], "one head size"),
        ([(3, 4, 8), (2, 4, 8), (2, 4, 8)], "must divide"),
        ([(3, 4, 8), (0, 4, 8), (0, 4, 8)], "must divide"),
        ([(4, 8), (4, 8), (4, 264)], "largest head"),
        ([(4, 8), (2**30 + 1, 8), (2**30 + 1, 8)], "largest extent"),
    ],
)
def test_mismatched_shapes_are_refused(shapes, message):
    with pytest.raises(tegula.ArgumentError, match=message):
        ops.attention(*(np.broadcast_to(FP16(1), shape) for shape in shapes))


def test_wrong_types_are_refused():
    x = np.ones((4, 8), FP16)
    with pytest.raises(tegula.ArgumentError, match="`q` must hold BFloat16 or Float16"):
        ops.attention(*[x.astype(np.float32)] * 3)
    with pytest.raises(tegula.ArgumentError, match="`v` must hold Float16"):
        ops.attention(x, x, x.astype(BF16))
    for scale in (math.nan, math.inf, 1e39, "1"):
        with pytest.raises(tegula.ArgumentError, match="`scale` must be"):
            ops.attention(x, x, x, scale=scale)


def test_mixed_devices_are_refused(gpu):
    x = np.ones((4, 8), FP16)
    with pytest.raises(tegula.ArgumentError, match="`k` is on the CPU"):
        ops.attention(gpu.array(x), x, x)


def test_heads_may_lie_far_apart(target):
    """The pages between them are never touched, and so cost nothing."""
    x = np.zeros((3, 2**30 + 1024), FP16)[:, :640].reshape(1, 3, 10, 64)
    x[...] = values = operands(3, 3, 10, 10, 64, FP16)[0]
    assert x.strides[1] > 2**31
    assert_close(ops.attention(x, x, x), exact(values, values, values))


def test_a_mask_in_place_of_causal_is_refused():
    x = np.ones((4, 8), np.float16)
    with pytest.raises(tegula.ArgumentError, match="not a mask"):
        ops.attention(x, x, x, causal=np.ones((4, 4), bool))
