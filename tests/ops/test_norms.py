import numpy as np
import pytest

import tegula
from row_cases import BF16, WIDE_SHAPES, assert_rounded, random
from tegula.ops import _norms, layer_norm, rms_norm

EPS = 1e-5


def exact(x, weight, bias, slopes, centres):
    """The result, and the gradients of x, the weight and the bias."""
    x, weight, bias, slopes = (np.asarray(each, np.float64) for each in (x, weight, bias, slopes))
    x = x - x.mean(-1, keepdims=True) if centres else x
    scale = (np.square(x).mean(-1, keepdims=True) + EPS) ** -0.5
    inner = slopes * weight
    dx = scale * inner - x * scale**3 * (inner * x).mean(-1, keepdims=True)
    dx -= centres * dx.mean(-1, keepdims=True)
    rows = tuple(range(x.ndim - 1))
    return x * scale * weight + bias, dx, (slopes * x * scale).sum(rows), slopes.sum(rows)


def check(device, x, centres, weight_type=None, view=lambda whole: whole):
    slopes = random(view(x).shape, x.dtype, 1)
    weight, bias = (random(slopes.shape[-1], weight_type or x.dtype, seed) for seed in (2, 3))
    y, *gradients = exact(view(x), weight, centres * bias, slopes, centres)
    x, slopes, weight, bias = map(device.array, (x, slopes, weight, bias))
    x = view(x)
    result = layer_norm(x, weight, bias, EPS) if centres else rms_norm(x, weight, EPS)
    assert result.dtype == x.dtype
    assert_rounded(device.numpy(result), y)
    found = _norms.backward(slopes, [True] * 3, x, weight, bias if centres else None, EPS, centres)
    for result, wanted in list(zip(found, gradients, strict=True))[: 2 + centres]:
        assert_rounded(device.numpy(result), wanted)


@pytest.mark.parametrize("centres", [False, True])
@pytest.mark.parametrize("shape", [(301, 24), (70, 768), (9, 1001)])
def test_narrow_rows_and_their_derivatives_are_right(device, shape, centres):
    check(device, random(shape, BF16), centres)


@pytest.mark.parametrize("shape", WIDE_SHAPES)
def test_wide_rows_and_their_derivatives_are_right(device, target, shape):
    check(device, random(shape, BF16), centres=True)


@pytest.mark.parametrize("centres", [False, True])
@pytest.mark.parametrize("width", [20_000, 20_004])
def test_a_cluster_takes_many_rows_in_turn(device, centres, width):
    check(device, random((19, width), BF16), centres)


@pytest.mark.parametrize("view", [lambda x: x[0], lambda x: x[:, 1:]])
def test_a_team_takes_many_odd_rows_in_turn(device, view):
    check(device, random((2, 301, 259), BF16), centres=True, view=view)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_float32_weights_serve_any_type(device, dtype):
    check(device, random((2, 1, 7, 2056), dtype), centres=True, weight_type=np.float32)


def test_views_work(device):
    check(device, random((40, 3, 30), np.float32), True, view=lambda x: x.swapaxes(0, 2)[1::2])


@pytest.mark.parametrize("width", [3, 600, 40_001])
def test_a_large_mean_costs_no_accuracy(device, width):
    check(device, 4096 + random((3, width), np.float32), centres=True)


@pytest.mark.parametrize("dtype", [BF16, np.float32])
@pytest.mark.parametrize("width", [3, 1000, 40_001])
def test_a_row_of_equal_values_becomes_zeros(device, dtype, width):
    x = np.repeat(100 * random((9, 1), dtype), width, axis=1).astype(dtype)
    assert not device.numpy(layer_norm(device.array(x))).any()


def test_a_row_may_start_far_from_its_mean(device):
    x = random((2, 70_000), np.float16)
    x[0, :9000] += 1000
    x[1, 0] = 60_000
    check(device, x, centres=True)


def test_a_row_of_one_column_becomes_the_bias(device):
    x, bias = device.array(random((5, 1), BF16)), device.array(np.full(1, 3, BF16))
    assert np.all(device.numpy(layer_norm(x, bias=bias)) == 3)


def test_idle_teams_do_not_spoil_the_sums_when_eps_is_zero(device):
    x, weight = device.array(np.full((3, 8), 2, np.float32)), device.array(np.ones(8, np.float32))
    _, dweight, _ = _norms.backward(x, [True] * 3, x, weight, None, 0.0, False)
    assert_rounded(device.numpy(dweight), np.full(8, 6.0))


def test_infinities_stay_in_their_row(device):
    x = random((3, 16), np.float32)
    x[1, 4] = np.inf
    with np.errstate(invalid="ignore"):
        assert_rounded(device.numpy(rms_norm(device.array(x))), exact(x, 1, 0, x, False)[0])


def test_empty_tensors_work(device):
    for shape in [(0, 8), (8, 0)]:
        x, weight = device.array(np.ones(shape, BF16)), device.array(np.ones(shape[1], BF16))
        assert layer_norm(x, weight, weight).shape == shape
        dx, dweight, _ = _norms.backward(x, [True] * 3, x, weight, None, EPS, False)
        assert dx.shape == shape and not device.numpy(dweight).any()


def test_bad_operands_are_refused_before_any_write():
    x, out = np.ones((4, 8), np.float32), np.full((4, 8), 7, np.float32)
    for message, options in {
        r"`weight` must have the shape \(8,\), not \(4,\)": {"weight": x[:, 0]},
        "`bias` must hold Float32, not Float16": {"bias": np.ones(8, np.float16)},
        "`eps` must be a number": {"eps": -1},
        "`out` overlaps `weight`": {"weight": out[2]},
        "`out` overlaps `x`": {"x": out},
        "`x` needs at least one axis": {"x": np.ones((), np.float32)},
    }.items():
        with pytest.raises(tegula.ArgumentError, match=message) as error:
            layer_norm(**{"x": x, **options}, out=out)
        assert error.value.filename == __file__
    assert np.all(out == 7)


@pytest.mark.parametrize("eps", [1e300, float("nan")])
def test_an_eps_beyond_float32_is_refused(eps):
    with pytest.raises(tegula.ArgumentError, match="`eps` must be"):
        rms_norm(np.ones((4, 8), np.float32), eps=eps)


@pytest.mark.filterwarnings("error")
def test_eps_may_be_a_narrow_numpy_scalar():
    assert np.allclose(rms_norm(np.ones((1, 8), np.float32), eps=np.float16(3)), 0.5)
