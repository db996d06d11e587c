"""`tl.dot` in each precision, shape and arrangement, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import tegula.triton.language as tl
from tegula import triton

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


@pytest.fixture(params=["sm_90a", "sm_80"])
def target(request, device, monkeypatch):
    if device.is_gpu and request.param == "sm_80":
        pytest.skip("the GPU decides the target")
    monkeypatch.setenv("TEGULA_TARGET", request.param)
    return request.param


def whole_numbers(shape, dtype, order="C", seed=0):
    """Numbers whose products and sums are exact in every type."""
    values = np.random.default_rng([seed, *shape]).integers(-2, 3, shape)
    return np.asarray(values.astype(np.float32).astype(dtype), order=order)


def strides(array):
    return tuple(stride // array.itemsize for stride in array.strides)


def exact(array):
    return np.asarray(array).astype(np.float64)


@triton.jit
def tile(start, rows: tl.constexpr, columns: tl.constexpr, row_stride, column_stride):
    row, column = tl.arange(0, rows)[:, None], tl.arange(0, columns)[None, :]
    return start + row * row_stride + column * column_stride


@triton.jit
def product(
    a, b, c, a_row, a_column, b_row, b_column, depth,
    M: tl.constexpr, N: tl.constexpr, K: tl.constexpr,
    PRECISION: tl.constexpr = None, IMPRECISE: tl.constexpr = None,
):  # fmt: skip
    sums = tl.load(tile(c, M, N, N, 1))
    for first in range(0, depth, K):
        inside = first + tl.arange(0, K) < depth
        left = tl.load(tile(a + first * a_column, M, K, a_row, a_column), inside[None, :], 0.0)
        right = tl.load(tile(b + first * b_row, K, N, b_row, b_column), inside[:, None], 0.0)
        sums = tl.dot(
            left, right, sums, PRECISION, max_num_imprecise_acc=IMPRECISE, out_dtype=sums.dtype
        )
    tl.store(tile(c, M, N, N, 1), sums)


def multiply(device, a, b, c, step, warps=4, stages=1, **options):
    out = device.array(c)
    (m, depth), n = a.shape, b.shape[1]
    product[(1,)](
        device.array(a), device.array(b), out, *strides(a), *strides(b), depth, m, n, step,
        num_warps=warps, num_stages=stages, **options,
    )  # fmt: skip
    return exact(device.numpy(out))


def check_product(device, shape, dtype, sum_dtype=np.float32, orders="CC", depth=None, **options):
    m, n, k = shape
    a = whole_numbers((m, depth or 2 * k), dtype, orders[0])
    b = whole_numbers((depth or 2 * k, n), dtype, orders[1], seed=1)
    c = whole_numbers((m, n), sum_dtype, seed=2)
    expected = exact(a) @ exact(b) + exact(c)
    np.testing.assert_array_equal(multiply(device, a, b, c, k, **options), expected)


@pytest.mark.parametrize("stages", [1, 3])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC"])
@pytest.mark.parametrize(
    ("dtype", "sum_dtype"),
    [
        (np.float16, np.float32),
        (np.float16, np.float16),
        (BF16, np.float32),
        (np.float32, np.float32),
        (np.float64, np.float64),
        (E4M3, np.float32),
        (np.int8, np.int32),
    ],
)
def test_each_type_in_each_order(device, target, dtype, sum_dtype, orders, stages):
    check_product(device, (64, 64, 32), dtype, sum_dtype, orders, depth=128, stages=stages)


@pytest.mark.parametrize("orders", ["CF", "FC"])
@pytest.mark.parametrize(
    ("shape", "warps"),
    [
        ((1, 1, 1), 4),
        ((2, 4, 8), 1),
        ((1, 64, 32), 4),
        ((16, 2, 16), 2),
        ((32, 32, 4), 4),
        ((16, 16, 16), 8),
        ((32, 64, 64), 1),
        ((64, 8, 16), 8),
        ((64, 64, 16), 8),
        ((64, 32, 128), 16),
        ((256, 16, 16), 4),
        ((128, 256, 64), 8),
        ((64, 512, 16), 4),
        ((128, 128, 32), 32),
    ],
    ids=str,
)
def test_any_shape_on_any_number_of_warps(device, target, shape, warps, orders):
    check_product(device, shape, np.float16, orders=orders, warps=warps)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, E5M2])
@pytest.mark.parametrize("stages", [1, 2])
def test_rows_that_are_not_aligned_and_a_ragged_depth(device, target, dtype, stages):
    check_product(device, (64, 32, 32), dtype, orders="CF", depth=77, stages=stages)


@pytest.mark.parametrize("shape", [(128, 64, 64), (8, 8, 16)], ids=str)
def test_ieee_products_of_any_size(device, shape):
    check_product(device, shape, np.float32, PRECISION="ieee")


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [
        ("tf32", 1e-5, 2e-3),
        ("bf16x3", 5e-7, 3e-5),
        ("tf32x3", 0, 1e-6),
        ("bf16x6", 0, 1e-6),
        ("ieee", 0, 5e-7),
    ],
)
def test_the_error_of_each_precision(device, target, precision, least, most):
    random = np.random.default_rng(0)
    a, b = (random.standard_normal((64, 64), np.float32) for _ in range(2))
    got = multiply(device, a, b, np.zeros_like(a), 32, PRECISION=precision)
    error = np.max(abs(got - exact(a) @ exact(b)) / (abs(exact(a)) @ abs(exact(b))))
    assert least <= error <= most


@pytest.mark.parametrize("precision", ["tf32x3", "bf16x3"])
def test_split_factors_keep_infinities_and_nans(device, precision):
    a = np.full((16, 16), 1.1, np.float32)
    b = a.copy()
    a[0, 0], a[1, 1] = np.inf, np.uint32(0x7FFFFFFF).view(np.float32)
    got = multiply(device, a, b, np.zeros_like(a), 16, PRECISION=precision)
    np.testing.assert_allclose(got, exact(a) @ exact(b), rtol=1e-4)


@pytest.mark.parametrize("stages", [1, 2])
def test_small_fp8_terms_survive_a_large_sum_when_promoted(device, stages):
    a, b = np.ones((64, 256), E4M3), np.ones((256, 64), E4M3, order="F")
    c = np.full((64, 64), 2.0**22, np.float32)
    got = multiply(device, a, b, c, 128, stages=stages, IMPRECISE=32)
    np.testing.assert_array_equal(got, c + 256)


@triton.jit
def batched(a, b, c, B: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    left = tl.load(a + tl.arange(0, B * M * K)).reshape(B, M, K)
    right = tl.load(b + tl.arange(0, B * K * N)).reshape(B, K, N)
    tl.store(c + tl.arange(0, B * M * N), tl.dot(left, right).reshape(B * M * N))


@pytest.mark.parametrize(
    ("shape", "warps"),
    [((2, 64, 32, 16), 4), ((4, 64, 16, 32), 8), ((8, 16, 16, 16), 4), ((16, 2, 2, 4), 2)],
    ids=str,
)
def test_batches(device, target, shape, warps):
    batch, m, n, k = shape
    a, b = whole_numbers((batch, m, k), np.float16), whole_numbers((batch, k, n), np.float16)
    out = device.array(np.zeros((batch, m, n), np.float32))
    batched[(1,)](device.array(a), device.array(b), out, *shape, num_warps=warps)
    np.testing.assert_array_equal(device.numpy(out), exact(a) @ exact(b))


@triton.jit
def chain(q, k, v, out, transposed, count, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """Attention's products without its softmax: each score is a factor as it is and transposed."""
    queries = tl.load(tile(q, M, D, D, 1))
    sums = tl.zeros((M, D), tl.float32)
    for turn in range(count):
        keys = tl.load(tile(k + turn * N * D, N, D, D, 1))
        scores = tl.dot(queries, keys.T)
        scores = (scores - tl.max(scores, 1)[:, None]).to(queries.dtype)
        sums = tl.dot(scores, tl.load(tile(v + turn * N * D, N, D, D, 1)), sums)
        if transposed is not None:
            tl.store(tile(transposed + turn * N * D, N, D, D, 1), tl.dot(scores.T, queries))
    tl.store(tile(out, M, D, D, 1), sums)


def run_chain(device, dtype, shape, transposes, **options):
    m, n, d = shape
    q, k, v = (whole_numbers((rows, d), dtype, seed=i) for i, rows in enumerate((m, 3 * n, 3 * n)))
    out, other = (device.array(np.zeros(like.shape, np.float32)) for like in (q, k))
    arrays = [device.array(x) for x in (q, k, v)]
    kernel = chain[(1,)](*arrays, out, other if transposes else None, 3, *shape, **options)
    scores = (exact(q) @ exact(k).T).reshape(m, 3, n)
    scores = (scores - scores.max(2, keepdims=True)).reshape(m, 3 * n)
    np.testing.assert_array_equal(device.numpy(out), scores @ exact(v))
    if transposes:
        np.testing.assert_array_equal(device.numpy(other), scores.T @ exact(q))
    return kernel


@pytest.mark.parametrize("stages", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "shape", "warps"),
    [
        (np.float16, (64, 64, 32), 4),
        (np.float16, (128, 32, 64), 8),
        (np.float16, (64, 64, 16), 8),
        (np.float16, (16, 32, 16), 2),
        (np.float32, (64, 64, 32), 4),
    ],
)
def test_a_product_is_a_factor_both_ways(device, target, dtype, shape, warps, stages):
    run_chain(device, dtype, shape, True, num_warps=warps, num_stages=stages)


def test_scores_stay_in_registers(device, target):
    ptx = run_chain(device, np.float16, (128, 64, 64), False, num_warps=4, num_stages=1).asm["ptx"]
    assert "st.shared" not in ptx
    assert "stmatrix" not in ptx
    assert ("wgmma.mma_async" if target == "sm_90a" else "mma.sync") in ptx


@triton.jit
def powers(a, out, N: tl.constexpr, COUNT: tl.constexpr):
    sums = tl.zeros((N, N), tl.float32)
    for i in tl.static_range(COUNT):
        factor = tl.load(tile(a + i * N * N, N, N, N, 1))
        sums = tl.dot(factor, factor, sums)
    tl.store(tile(out, N, N, N, 1), sums)


def test_tiles_that_are_done_with_give_up_their_memory(device, target):
    a = whole_numbers((5, 64, 64), np.float16)
    out = device.array(np.zeros((64, 64), np.float32))
    kernel = powers[(1,)](device.array(a), out, 64, 5)
    np.testing.assert_array_equal(device.numpy(out), (exact(a) @ exact(a)).sum(0))
    assert kernel.metadata.shared <= 2 * a[0].nbytes


@triton.jit
def powers_in_loops(a, out, count):
    sums = tl.zeros((64, 64), tl.float32)
    for _ in tl.static_range(3):
        for i in range(count):
            factor = tl.load(tile(a + i * 4096, 64, 64, 64, 1))
            sums = tl.dot(factor, factor, sums)
    tl.store(tile(out, 64, 64, 64, 1), sums)


def test_a_loop_takes_over_the_tiles_of_an_earlier_one(device, target):
    a = whole_numbers((2, 64, 64), np.float16)
    out = device.array(np.zeros((64, 64), np.float32))
    kernel = powers_in_loops[(1,)](device.array(a), out, 2, num_stages=1)
    np.testing.assert_array_equal(device.numpy(out), 3 * (exact(a) @ exact(a)).sum(0))
    assert kernel.metadata.shared <= 2 * a[0].nbytes


@triton.jit
def quantized(x, weights, scales, out, depth, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    scale = tl.load(scales + tl.arange(0, N))[None, :]
    sums = tl.zeros((M, N), tl.float32)
    for first in range(0, depth, K):
        left = tl.load(tile(x + first, M, K, depth, 1))
        right = tl.load(tile(weights + first * N, K, N, N, 1)).to(tl.float16) * scale
        sums += tl.dot(left + 1, right)
    tl.store(tile(out, M, N, N, 1), sums.to(tl.float16))


@pytest.mark.parametrize("stages", [1, 3])
@pytest.mark.parametrize("rows", [16, 64])
def test_factors_that_are_computed_from_loads(device, target, rows, stages):
    x, weights = whole_numbers((rows, 128), np.float16), whole_numbers((128, 64), np.int8)
    scales = whole_numbers((64,), np.float16)
    out = device.array(np.zeros((rows, 64), np.float16))
    arrays = [device.array(each) for each in (x, weights, scales)]
    quantized[(1,)](*arrays, out, 128, rows, 64, 32, num_stages=stages)
    np.testing.assert_array_equal(device.numpy(out), (exact(x) + 1) @ (weights * exact(scales)))


@triton.jit
def scaled_once(x, y, out, count, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    first = tl.dot(tl.load(tile(x, M, K, K, 1)), tl.load(tile(y, K, K, K, 1))).to(tl.float16)
    sums = tl.zeros((M, K), tl.float32)
    for turn in range(count):
        keys = tl.load(tile(y + turn * N * K, N, K, K, 1))
        sums = tl.dot((tl.dot(first, keys.T) / 64).to(tl.float16), keys, sums)
    tl.store(tile(out, M, K, K, 1), sums)


def test_a_product_is_a_factor_in_every_turn_of_a_later_loop(device, target):
    x, y = whole_numbers((128, 32), np.float16), whole_numbers((4 * 64, 32), np.float16)
    out = device.array(np.zeros(x.shape, np.float32))
    scaled_once[(1,)](device.array(x), device.array(y), out, 4, 128, 64, 32, num_warps=8)
    expected = exact(x) @ exact(y[:32]) @ exact(y).T / 64 @ exact(y)
    np.testing.assert_allclose(device.numpy(out), expected, atol=0.1)


@triton.jit
def overwritten(x, out, count):
    sums, last = tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float32)
    for turn in range(count):
        a = tl.load(tile(x + turn * 4096, 64, 64, 64, 1))
        scores = tl.dot(-a, a)
        sums = tl.dot(tl.where(scores > 0, 1.0, 0.0), tl.where(sums > 0, 1.0, -1.0))
        last = tl.dot(a, a, scores)
    tl.store(tile(out, 64, 64, 64, 1), sums)
    tl.store(tile(out + 4096, 64, 64, 64, 1), last - sums)


def test_a_loop_may_end_with_a_product_that_its_next_turn_never_uses(device):
    """The assembler has been seen to reuse the registers of such a wgmma."""
    x = whole_numbers((5, 64, 64), np.float32)
    out = device.array(np.zeros((2, 64, 64), np.float32))
    overwritten[(1,)](device.array(x), out, 5)
    sums = np.zeros((64, 64))
    for a in exact(x):
        sums = (-a @ a > 0) @ np.where(sums > 0, 1.0, -1.0)
    np.testing.assert_array_equal(device.numpy(out), [sums, -sums])


@pytest.mark.parametrize(("dtype", "sum_dtype"), [(np.float32, np.float32), (np.int8, np.int32)])
def test_a_long_pipeline_whose_first_factor_passes_through_registers(device, dtype, sum_dtype):
    check_product(device, (128, 128, 32), dtype, sum_dtype, depth=1024, warps=8, stages=3)


@pytest.mark.parametrize(
    ("left", "right", "sum_dtype"),
    [(E4M3, E5M2, np.float32), (E5M2, E5M2, np.float16), (np.uint8, np.uint8, np.int32)],
)
def test_the_other_8_bit_types(device, target, left, right, sum_dtype):
    a, b = (abs(whole_numbers((64, 64), np.float32, seed=seed)) for seed in (0, 1))
    a *= 96 if left is np.uint8 else 1
    got = multiply(device, a.astype(left), b.astype(right), np.zeros_like(a, sum_dtype), 32)
    np.testing.assert_array_equal(got, a @ b)
