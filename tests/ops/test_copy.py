import ml_dtypes
import numpy as np
import pytest

import tegula
from tegula.ops import copy

TYPES = [np.uint8, ml_dtypes.bfloat16, np.float32, np.int64]


def numbers(shape, dtype):
    return np.random.default_rng(0).integers(100, size=shape).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(144, 208), (67, 131), (3, 5000), (5000, 2)])
def test_it_transposes(device, shape, dtype):
    source, out = numbers(shape, dtype), device.array(np.full(shape[::-1], 101, dtype))
    assert copy(device.array(source).T, out) is out
    assert np.array_equal(device.numpy(out), source.T)


def test_it_transposes_each_of_a_batch(device):
    source = numbers((3, 72, 2, 40), np.float32)
    out = copy(
        device.array(source).swapaxes(1, 3), device.array(np.zeros((3, 40, 2, 72), np.float32))
    )
    assert np.array_equal(device.numpy(out), source.swapaxes(1, 3))


def random_view(random, shape):
    """The shape of an array, and a function that cuts a view of `shape` from such a one."""
    steps, starts = random.choice([1, 1, 1, 2], len(shape)), random.choice([0, 0, 1, 8], len(shape))
    cuts = [slice(a, a + n * step, step) for a, n, step in zip(starts, shape, steps, strict=True)]
    first, second = random.integers(len(shape), size=2)
    whole = [cut.stop for cut in cuts]
    whole[first], whole[second] = whole[second], whole[first]
    return whole, lambda array: array.swapaxes(int(first), int(second))[tuple(cuts)]


@pytest.mark.parametrize("seed", range(24))
def test_it_writes_just_the_view_for_random_layouts(device, seed):
    random, dtype = np.random.default_rng(seed), TYPES[seed % 4]
    shape = random.choice([1, 2, 5, 8, 16], random.integers(1, 5))
    (source_shape, read), (out_shape, written) = (random_view(random, shape) for _ in range(2))
    source, wanted = numbers(source_shape, dtype), np.full(out_shape, 101, dtype)
    out = device.array(wanted)
    copy(read(device.array(source)), written(out))
    written(wanted)[...] = read(source)
    assert np.array_equal(device.numpy(out), wanted)


def test_reversed_and_broadcast_sources_work(target):
    matrix = numbers((40, 72), np.float32)
    row, column = (np.broadcast_to(each, matrix.shape) for each in (matrix[:1], matrix[:, :1]))
    for source in [matrix[::-1, ::-1], matrix[::-1].T, row, column, matrix > 50, matrix[3, 4, ...]]:
        assert np.array_equal(copy(source, np.zeros(source.shape, source.dtype)), source)


def test_empty_tensors_work(device):
    source, out = (device.array(np.ones((3, 0), np.float32)) for _ in range(2))
    assert copy(source, out) is out


def test_bad_operands_are_refused_before_any_write():
    matrix = numbers((4, 4), np.float32)
    for message, out in {
        "`out` overlaps `source`": matrix.T,
        "must have the shape": np.zeros((4, 5), np.float32),
        "must hold Float32, not Int32": np.zeros((4, 4), np.int32),
        "read-only": np.broadcast_to(np.float32(0), (4, 4)),
        "not None": None,
    }.items():
        with pytest.raises(tegula.ArgumentError, match=message):
            copy(matrix, out)
    assert np.array_equal(matrix, numbers((4, 4), np.float32))
