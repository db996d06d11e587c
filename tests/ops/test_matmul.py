import math

import ml_dtypes
import numpy as np
import pytest

import tegula
from tegula import cute
from tegula.ops import _matmul_costs, matmul
from tegula.ops._matmul_plans import Plan

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


def random(shape, dtype, seed):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def check(result, a, b, finish=lambda sums: sums):
    """Every element is within a rounding of the exact product, so none can be missing."""
    exact = finish(a.astype(np.float64) @ b.astype(np.float64))
    per_term = {1: 1e-3, 2: 1e-5, 4: 2e-7}[a.itemsize]  # Tensor cores sum with fewer bits.
    slack = float(ml_dtypes.finfo(result.dtype).eps) * np.abs(exact) + per_term * (a.shape[-1] + 1)
    assert result.shape == exact.shape
    assert result.dtype == a.dtype or a.itemsize == 1
    assert np.all(np.abs(result.astype(np.float64) - exact) <= slack)


def multiply(device, a, b, dtype=None, **options):
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    out = device.array(np.full(shape, np.nan, dtype or a.dtype))
    options = {k: device.array(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    assert matmul(device.array(a), device.array(b), out=out, **options) is out
    return device.numpy(out)


@pytest.mark.parametrize("dtype", [BF16, np.float16, np.float32])
@pytest.mark.parametrize(
    "m, n, k", [(1, 8, 8), (200, 264, 136), (67, 93, 45), (67, 93, 48), (5, 1, 1), (9, 1, 16)]
)
def test_any_size_is_right(device, dtype, m, n, k):
    a, b = random((m, k), dtype, 0), random((n, k), dtype, 1).T
    check(multiply(device, a, b), a, b)


@pytest.mark.parametrize(
    "plan",
    [
        Plan(64, 48, 1, False),
        Plan(128, 256, 2, False, (2, 1)),
        Plan(128, 176, 2, False, (1, 2)),
        Plan(256, 160, 2, False, (1, 2)),
        Plan(64, 80, 1, False, (2, 2)),
        Plan(128, 128, 2, True, (2, 1)),
        Plan(64, 128, 1, False, split=8),
        Plan(128, 64, 2, False, split=2),
        Plan(128, 48, 2, False, split=3, transposed=True),
        Plan(192, 88, 3, False, (1, 4)),
        Plan(192, 208, 2, False, (2, 1)),
        Plan(128, 104, 2, True, (4, 2), transposed=True),
        Plan(64, 120, 1, False, overlaps=True),
        Plan(64, 24, 1, False, (2, 1), 4, transposed=True, overlaps=True, streams=(True, False)),
    ],
    ids=lambda plan: "-".join(map(str, plan[:8])),
)
def test_every_kind_of_plan_is_right_and_repeats_itself(device, monkeypatch, plan):
    """The cost model would choose most of these only for products too large to simulate."""
    monkeypatch.setattr(_matmul_costs, "choose", lambda *_: plan.filling_memory(True))
    m, n, k = (2600, 2824, 584) if device.is_gpu else (264, 296, 328)
    if plan.split > 1:
        m, n, k = 136, 136, 584
    a, b, bias = random((m, k), BF16, 13), random((n, k), BF16, 14).T, random(n, BF16, 15)
    result = multiply(device, a, b, bias=bias)
    check(result, a, b, lambda sums: sums + bias.astype(np.float64))
    assert result.tobytes() == multiply(device, a, b, bias=bias).tobytes()


@pytest.mark.parametrize("columns", [256, 64])
@pytest.mark.parametrize("k", [64, 256, 712])
def test_warpgroups_keep_their_turns_from_tile_to_tile(device, monkeypatch, columns, k):
    """One block takes all the tiles, with fewer steps in each than it has stages, or more."""
    plan = Plan(128, columns, 2, False).filling_memory(True)
    monkeypatch.setattr(_matmul_costs, "choose", lambda *_: plan)
    monkeypatch.setattr(_matmul_costs, "clusters_at_once", lambda *_: 1)
    a, b = random((264, k), BF16, 34), random((columns, k), BF16, 35).T
    check(multiply(device, a, b), a, b)


def test_a_product_may_read_the_one_before_it(gpu):
    """Its blocks start, and prefetch, while that one is still writing."""
    first = random((1024, 1024), BF16, 36)
    shift = gpu.array(np.roll(np.eye(1024, dtype=BF16), 1, axis=1))
    x, y = gpu.array(first), gpu.array(np.zeros_like(first))
    for _ in range(100):
        x, y = matmul(x, shift, y), x
    assert gpu.numpy(x).tobytes() == np.roll(first, 100, axis=1).tobytes()


@pytest.mark.parametrize(
    "a_shape, b_shape",
    [
        ((3, 40, 24), (3, 24, 16)),
        ((2, 3, 40, 24), (24, 16)),
        ((5, 1, 24), (24, 16)),
        ((5, 1, 24), (5, 24, 16)),
        ((40, 24), (3, 24, 16)),
        ((2, 1, 9, 24), (3, 24, 16)),
        ((1, 1, 24), (1, 24, 16)),
        ((2, 1, 2, 1, 5, 8), (2, 1, 2, 8, 8)),
        ((3, 7, 5), (3, 5, 9)),
        ((0, 8, 8), (8, 8)),
    ],
)
def test_batches_broadcast(device, a_shape, b_shape):
    a, b = random(a_shape, BF16, 16), random(b_shape, BF16, 17)
    check(multiply(device, a, b), a, b)


def test_heads_may_be_interleaved(device):
    q, k = (random((2, 24, 3, 16), BF16, seed).transpose(0, 2, 1, 3) for seed in (18, 19))
    check(multiply(device, q, k.swapaxes(-1, -2)), q, k.swapaxes(-1, -2))


@pytest.mark.parametrize("dtype", [BF16, np.float32])
def test_strides_may_skip_reverse_and_repeat(dtype):
    a = random((40, 64), dtype, 20)[::-1, ::2]
    b = np.broadcast_to(random((1, 24), dtype, 21), (32, 24))
    check(matmul(a, b, out=np.empty((80, 72), dtype)[::2, ::-3]), a, b)


@pytest.mark.parametrize("size", [72, 37])
def test_the_result_may_be_transposed(device, size):
    a, b, bias = random((size, 40), BF16, 22), random((40, 48), BF16, 23), random(48, "f4", 24)
    out = device.array(np.full((48, size), np.nan, BF16).T)
    matmul(device.array(a), device.array(b), out, bias=device.array(bias))
    check(device.numpy(out), a, b, lambda sums: sums + bias)


def leaky(x):
    return cute.where(x > 0, x, 0.25 * x)


@pytest.mark.parametrize("dtype, n", [(BF16, 72), (np.float32, 37)])
@pytest.mark.parametrize(
    "activation, exact",
    [
        ("relu", lambda x: np.maximum(x, 0)),
        ("gelu", lambda x: x / 2 * np.vectorize(math.erfc)(-x / 2**0.5)),
        ("gelu_tanh", lambda x: x / 2 * (1 + np.tanh((x + 0.044715 * x**3) * (2 / np.pi) ** 0.5))),
        ("silu", lambda x: x / (1 + np.exp(-x))),
        (leaky, lambda x: np.maximum(x, x / 4)),
    ],
)
def test_bias_and_activation_are_fused(device, dtype, n, activation, exact):
    a, b, bias = random((70, 16), dtype, 25), random((16, n), dtype, 26), random(n, dtype, 27)
    result = multiply(device, a, b, bias=bias, activation=activation)
    check(result, a, b, lambda sums: exact(sums + bias.astype(np.float64)))


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
def test_activations_keep_extremes(device, activation):
    a = np.array([[np.inf], [np.nan], [1e30], [-1e30]], np.float32)
    result = multiply(device, a, np.ones((1, 1), np.float32), activation=activation)
    np.testing.assert_array_equal(result[:, 0], np.float32([np.inf, np.nan, 1e30, 0]))


@pytest.mark.parametrize(
    "b_type, b_order, dtype", [(E4M3, "F", BF16), (E5M2, "F", np.float32), (E5M2, "C", np.float16)]
)
def test_eight_bit_factors_are_scaled(device, b_type, b_order, dtype):
    a, b = random((136, 272), E4M3, 28), np.asarray(random((272, 80), b_type, 29), order=b_order)
    rows, columns = random((136, 1), np.float32, 30), random((1, 80), np.float32, 31)
    result = multiply(device, a, b, dtype, scale_a=rows, scale_b=columns)
    check(result, a, b, lambda sums: sums * rows * columns)
    result = multiply(device, a, b, dtype, scale_a=0.5, scale_b=np.array(3, np.float32))
    check(result, a, b, lambda sums: sums * 1.5)


def test_eight_bit_factors_give_bfloat16(device):
    a = device.array(np.ones((16, 16), E4M3))
    result = device.numpy(matmul(a, a.T))
    assert result.dtype == BF16 and np.all(result == 16)


def test_rows_may_lie_beyond_32_bits():
    a, out = (np.zeros((3, 2**30 + 128), np.float16)[:, :16] for _ in range(2))
    a[...], b = random(a.shape, np.float16, 32), random((16, 16), np.float16, 33)
    check(matmul(a, b, out), a, b)
    check(matmul(a[:, 1:], b[1:], out), a[:, 1:], b[1:])


@pytest.mark.parametrize("size", [136, 37])
@pytest.mark.parametrize("a_order, b_order", ["CC", "FC", "FF"])
def test_either_factor_may_be_transposed(device, size, a_order, b_order):
    a = np.asarray(random((size, size + 16), BF16, 2), order=a_order)
    b = np.asarray(random((size + 16, size + 8), BF16, 3), order=b_order)
    check(multiply(device, a, b), a, b)


@pytest.mark.parametrize("m, n, k", [(4104, 4200, 4040), (4096, 4096, 4096), (2049, 1031, 517)])
def test_many_waves_of_tiles_are_right(gpu, m, n, k):
    a, b = random((m, k), BF16, 4), random((n, k), BF16, 5).T
    check(multiply(gpu, a, b), a, b)


@pytest.mark.parametrize("columns", [64, 61])
def test_nothing_outside_a_view_is_written(device, columns):
    a, b = random((70, 32), BF16, 6), random((columns, 32), BF16, 7).T
    whole = device.array(np.full((80, 96), 7, BF16))
    matmul(device.array(a), device.array(b), out=whole[8:78, 16 : 16 + columns])
    written = device.numpy(whole)
    check(written[8:78, 16 : 16 + columns].copy(), a, b)
    written[8:78, 16 : 16 + columns] = 7
    assert np.all(written == 7)


def test_the_result_is_made_like_the_factors(device):
    a, b = random((16, 24), np.float16, 8), random((24, 40), np.float16, 9)
    check(device.numpy(matmul(device.array(a), device.array(b))), a, b)


@pytest.mark.parametrize("m, n, k", [(0, 8, 8), (8, 0, 8), (8, 8, 0)])
def test_empty_matrices_work(device, m, n, k):
    result = multiply(device, np.ones((m, k), BF16), np.ones((k, n), BF16))
    assert result.shape == (m, n) and np.all(result == 0)


@pytest.mark.parametrize("dtype", [BF16, np.float32, E4M3])
def test_ampere_has_a_path(monkeypatch, dtype):
    monkeypatch.setenv("TEGULA_TARGET", "sm_80")
    a, b = random((2, 130, 72), dtype, 10), random((136, 72), dtype, 11).T
    bias = random(136, np.float32, 12)
    check(matmul(a, b, bias=bias, activation="relu"), a, b, lambda x: np.maximum(x + bias, 0))


def test_blocks_of_one_matrix_do_not_count_as_overlapping():
    whole = random((16, 48), BF16, 12)
    a, b = whole[:, :16], whole[:, 16:32]
    check(matmul(a, b, out=whole[:, 32:]), a, b)


SQUARE = np.ones((8, 8), BF16)


@pytest.mark.parametrize(
    "a, b, out, message",
    [
        (SQUARE, np.ones((9, 8), BF16), None, r"shapes \(8, 8\) and \(9, 8\)"),
        (SQUARE, np.ones((8, 8), np.float16), None, "`b` must hold BFloat16, not Float16"),
        (np.ones((8, 8)), SQUARE, None, "`a` must hold BFloat16 or Float16"),
        (np.ones((2, 8, 8), BF16), np.ones((3, 8, 8), BF16), None, r"shapes \(2, 8, 8\) and"),
        (SQUARE, SQUARE[0], None, r"shapes \(8, 8\) and \(8,\)"),
        (SQUARE, SQUARE, np.ones((8, 9), BF16), r"shape \(8, 8\), not \(8, 9\)"),
        (SQUARE, SQUARE.copy(), SQUARE.T, "`out` overlaps `a`"),
        (SQUARE, "text", None, "`b`"),
    ],
)
def test_bad_operands_are_refused_at_the_callers_line(a, b, out, message):
    with pytest.raises(tegula.ArgumentError, match=message) as caught:
        matmul(a, b, out=out)
    assert caught.value.filename == __file__
    assert np.all(SQUARE == 1)


OUT = np.zeros((8, 8), BF16)


class Unhashable:
    __hash__ = None

    def __call__(self, x):
        return x


@pytest.mark.parametrize(
    "options, message",
    [
        ({"bias": SQUARE}, r"`bias` must have the shape \(8,\)"),
        ({"bias": np.ones(8, np.float16)}, "`bias` must hold BFloat16 or Float32"),
        ({"bias": OUT[2]}, "`out` overlaps `bias`"),
        ({"activation": "swish"}, "`activation` must be 'relu', .* not 'swish'"),
        ({"scale_a": np.ones(8, np.float32)}, r"\(8,\), which does not broadcast to \(8, 1\)"),
        ({"activation": Unhashable()}, "`activation` must be hashable"),
        ({"scale_a": 1e300}, "`scale_a` is 1e.300, which does not fit"),
        ({"scale_b": SQUARE[0]}, "`scale_b` must hold Float32"),
    ],
)
def test_bad_options_are_refused_before_any_write(options, message):
    with pytest.raises(tegula.ArgumentError, match=message) as caught:
        matmul(SQUARE, SQUARE, OUT, **options)
    assert caught.value.filename == __file__
    assert np.all(OUT == 0)


def test_an_activation_must_give_its_values():
    with pytest.raises(tegula.CompileError, match="NoneType"):
        matmul(SQUARE, SQUARE, activation=lambda x: None)
