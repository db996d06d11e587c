"""The examples, at ragged sizes, against NumPy. The simulator must have nothing to report."""

import functools

import numpy as np
import pytest
from example_loader import load, use_configuration

import tegula

pytestmark = pytest.mark.filterwarnings("error::tegula.KernelWarning")


@functools.cache
def example(name, configuration=0):
    module = load(name)
    use_configuration(module, configuration)
    return module


def random(*shape, dtype=np.float16):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def blank(device, *shape, dtype=np.float16):
    return device.array(np.full(shape, np.nan, dtype))


def assert_close(device, result, expected, tolerance=2e-3):
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(device.numpy(result), expected, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize("count", [1, 3001, 4096])
def test_add(device, count):
    x, y = random(2, count)
    out = example("add").add(device.array(x), device.array(y), blank(device, count))
    np.testing.assert_array_equal(device.numpy(out), x + y)


@pytest.mark.parametrize("width", [1, 781, 2048])
def test_softmax(device, width):
    x = random(5, width, dtype=np.float32)
    out = example("softmax").softmax(device.array(x), blank(device, 5, width, dtype=np.float32))
    assert_close(device, out, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), 1e-5)


def test_dropout_follows_its_seed(device):
    x = random(8000, dtype=np.float32)

    def run(seed):
        out = blank(device, 8000, dtype=np.float32)
        return device.numpy(example("dropout").dropout(device.array(x), out, 0.25, seed))

    first, again, other = run(7), run(7), run(9)
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first, np.where(first == 0, 0, x / 0.75), rtol=1e-6)
    assert np.mean(first == 0) == pytest.approx(1 / 4, abs=0.02)
    assert np.mean((first == 0) & (other == 0)) == pytest.approx(1 / 16, abs=0.02)


@pytest.mark.parametrize(
    ("name", "function", "configuration", "m", "n", "k"),
    [
        ("matmul", "matmul", 0, 150, 144, 336),
        ("matmul", "matmul", 1, 128, 272, 256),
        ("matmul", "matmul", 5, 70, 131, 77),
        ("persistent_matmul", "matmul_by_pointers", 0, 300, 272, 208),
        ("persistent_matmul", "matmul_by_pointers", 1, 130, 528, 80),
        ("persistent_matmul", "matmul_by_descriptors", 0, 300, 264, 200),
        ("persistent_matmul", "matmul_by_descriptors", 1, 130, 528, 80),
    ],
)
def test_matmul(device, name, function, configuration, m, n, k):
    a, b = random(m, k), random(k, n)
    product = getattr(example(name, configuration), function)
    c = product(device.array(a), device.array(b), blank(device, m, n))
    assert_close(device, c, a.astype(np.float32) @ b.astype(np.float32))


def test_matmul_of_transposed_operands(device):
    a, b = random(160, 144).T, random(128, 160).T
    c = example("matmul").matmul(device.array(a), device.array(b), blank(device, 144, 128))
    assert_close(device, c, a.astype(np.float32) @ b.astype(np.float32))


def test_grouped_matmul(device):
    module = example("grouped_matmul")
    operands = [(random(m, k), random(k, n)) for m, n, k in [(200, 144, 272), (1, 16, 16)] * 2]
    products = [
        (device.array(a), device.array(b), blank(device, len(a), b.shape[1])) for a, b in operands
    ]
    addresses, sizes = module.tables(products)
    with tegula.reachable(*(x for product in products for x in product)):
        module.grouped_matmul(device.array(np.int64(addresses)), device.array(np.int32(sizes)))
    for (a, b), (_, _, c) in zip(operands, products, strict=True):
        assert_close(device, c, a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize("width", [781, 1024])
def test_layer_norm(device, width):
    module, rows = example("layer_norm"), 11
    (x, d_out), (weight, bias) = random(2, rows, width), random(2, width)
    wide, gradient = x.astype(np.float64), d_out.astype(np.float64)
    scale = 1 / np.sqrt(wide.var(axis=1, keepdims=True) + 1e-5)
    normal = (wide - wide.mean(axis=1, keepdims=True)) * scale
    d_normal = gradient * weight
    along, level = (y.mean(axis=1, keepdims=True) for y in (d_normal * normal, d_normal))

    given = device.array(x), device.array(weight)
    saved = [blank(device, rows, dtype=np.float32) for _ in range(2)]
    out = module.forward(*given, device.array(bias), blank(device, rows, width), *saved)
    assert_close(device, out, normal * weight + bias)

    results = blank(device, rows, width), blank(device, width), blank(device, width)
    parts = blank(device, 3, 2, width, dtype=np.float32)
    d_x, d_weight, d_bias = module.backward(device.array(d_out), *given, *saved, *results, parts)
    assert_close(device, d_x, (d_normal - normal * along - level) * scale)
    assert_close(device, d_weight, (gradient * normal).sum(axis=0))
    assert_close(device, d_bias, gradient.sum(axis=0))


def attention_by_numpy(q, k, v, d_out, causal):
    q, k, v, d_out = (x.astype(np.float64) for x in (q, k, v, d_out))
    scale = q.shape[-1] ** -0.5
    weights = np.exp(q @ k.swapaxes(2, 3) * scale)
    weights = np.tril(weights) if causal else weights
    weights /= weights.sum(axis=3, keepdims=True)
    d_weights = d_out @ v.swapaxes(2, 3)
    d_scores = weights * (d_weights - (weights * d_weights).sum(axis=3, keepdims=True)) * scale
    return weights @ v, d_scores @ k, d_scores.swapaxes(2, 3) @ q, weights.swapaxes(2, 3) @ d_out


@pytest.mark.parametrize(
    ("configuration", "queries", "keys", "size", "causal"),
    [(0, 150, 300, 64, False), (0, 272, 272, 64, True), (3, 130, 144, 128, True)],
)
def test_attention(device, configuration, queries, keys, size, causal):
    module = example("attention", configuration)
    (q, d_out), (k, v) = random(2, 1, 2, queries, size), random(3, 1, 2, keys, size)[1:]
    expected = attention_by_numpy(q, k, v, d_out, causal)
    given = [device.array(x) for x in (q, k, v)]
    out, *gradients = (blank(device, *x.shape) for x in (q, q, k, v))
    log_totals, projections = (blank(device, 1, 2, queries, dtype=np.float32) for _ in range(2))
    assert_close(device, module.forward(*given, out, log_totals, causal), expected[0])
    module.backward(*given, out, log_totals, device.array(d_out), *gradients, projections, causal)
    for gradient, exact in zip(gradients, expected[1:], strict=True):
        assert_close(device, gradient, exact, 4e-3)


def test_attention_over_no_keys_gives_zeros(device):
    q, k = device.array(random(1, 1, 16, 64)), blank(device, 1, 1, 0, 64)
    out, log_totals = blank(device, 1, 1, 16, 64), blank(device, 1, 1, 16, dtype=np.float32)
    example("attention").forward(q, k, k, out, log_totals)
    np.testing.assert_array_equal(device.numpy(out), np.zeros((1, 1, 16, 64)))
