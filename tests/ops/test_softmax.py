import ml_dtypes
import numpy as np
import pytest

import tegula
from row_cases import BF16, WIDE_SHAPES, assert_rounded, exact_softmax, random
from tegula.ops import _softmax, softmax


def check(result, x):
    info = ml_dtypes.finfo(x.dtype)
    assert result.dtype == x.dtype
    np.testing.assert_allclose(
        result.astype(np.float64),
        exact_softmax(x),
        rtol=max(float(info.eps), 1e-5),
        atol=float(info.smallest_subnormal) + 1e-37,
    )


@pytest.mark.parametrize("width", [1, 7, 8, 40, 1000, 1024, 1025, 2048, 8192, 9000, 40_000, 33_001])
def test_any_width_is_right(device, width):
    x = random((5, width), BF16)
    check(device.numpy(softmax(device.array(x))), x)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("shape", [(264,), (2, 3, 5, 24)])
def test_any_type_and_rank_is_right(device, dtype, shape):
    x = random(shape, dtype)
    check(device.numpy(softmax(device.array(x))), x)


@pytest.mark.parametrize("shape", [(37, 24), (3, 1001), *WIDE_SHAPES])
def test_wide_rows_and_the_derivative_are_right(device, target, shape):
    x, slopes = random(shape, BF16), random(shape, BF16, seed=1)
    y = softmax(device.array(x))
    check(device.numpy(y), x)
    (dx,) = _softmax.backward(device.array(slopes), [True], y)
    shares, slopes = device.numpy(y).astype(np.float64), slopes.astype(np.float64)
    assert_rounded(device.numpy(dx), shares * (slopes - (shares * slopes).sum(-1, keepdims=True)))


def test_a_wide_row_may_be_masked_in_part_or_whole(device):
    x = random((3, 40_000), BF16)
    x[0, 3:], x[1, :-3], x[2] = -np.inf, -np.inf, -np.inf
    check(device.numpy(softmax(device.array(x))), x)


def test_leading_axes_may_have_any_strides(device):
    x = random((4, 1, 6, 5, 16), np.float16)
    check(
        device.numpy(softmax(device.array(x).swapaxes(0, 3)[:, :, :4])), x.swapaxes(0, 3)[:, :, :4]
    )


def test_strided_views_work(device):
    x = random((40, 30), np.float32)
    whole = device.array(np.full((20, 50), 7, np.float32))
    softmax(device.array(x).T[::2], out=whole[2:17, 3:43])
    written = device.numpy(whole)
    check(written[2:17, 3:43].copy(), x.T[::2])
    written[2:17, 3:43] = 7
    assert np.all(written == 7)


def test_it_works_in_place(device):
    x = random((9, 64), BF16)
    both = device.array(x)
    assert softmax(both, out=both) is both
    check(device.numpy(both), x)


def test_extreme_values_are_right(device):
    x = random((4, 64), np.float32)
    x[0, ::2], x[1], x[2, 5], x[3] = -np.inf, -3e38, 3e38, -np.inf
    check(device.numpy(softmax(device.array(x))), x)


def test_empty_tensors_work(device):
    for shape in [(0, 8), (8, 0)]:
        assert softmax(device.array(np.ones(shape, BF16))).shape == shape


def test_bad_operands_are_refused():
    x = np.ones((4, 8), np.float32)
    with pytest.raises(tegula.ArgumentError, match="not Int32"):
        softmax(x.astype(np.int32))
    with pytest.raises(tegula.ArgumentError, match="overlaps `x`"):
        softmax(x[:3], out=x[1:])
    with pytest.raises(tegula.ArgumentError, match="elements overlap"):
        softmax(x, out=np.lib.stride_tricks.as_strided(np.ones(8, np.float32), (4, 8), (0, 4)))
    assert np.all(x == 1)


def test_a_misaligned_operand_is_refused_at_the_callers_line():
    with pytest.raises(tegula.ArgumentError, match="not aligned to 4 bytes") as error:
        softmax(np.zeros(17, np.uint8)[1:].view(np.float32))
    assert error.value.filename == __file__


def test_in_place_ignores_the_stride_of_an_axis_of_size_one():
    x = np.ones((4, 8), np.float32)
    softmax(x[:, None], x.reshape(4, 1, 8))
    assert (x == 1 / 8).all()
