import functools

import pytest

from tegula import ops

torch = pytest.importorskip("torch")


@pytest.fixture
def place(device):
    return "cuda" if device.is_gpu else "cpu"


def tensors(place, heads, key_heads, queries, keys, size, dtype=torch.bfloat16, batch=1):
    """`q`, `k`, `v`, and the result's gradient."""
    generator = torch.Generator().manual_seed(queries + keys)
    shapes = (heads, queries), (key_heads, keys), (key_heads, keys), (heads, queries)
    return [
        torch.randn(batch, *shape, size, generator=generator).to(place, dtype) for shape in shapes
    ]


def both_passes(function, q, k, v, slopes):
    leaves = [each.detach().requires_grad_() for each in (q, k, v)]
    result = function(*leaves)
    return [result.detach(), *torch.autograd.grad(result, leaves, slopes)]


def assert_as_accurate_as_pytorch(given, causal=False, scale=None):
    ours = functools.partial(ops.attention, causal=causal, scale=scale)
    theirs = functools.partial(
        torch.nn.functional.scaled_dot_product_attention,
        is_causal=causal,
        scale=scale,
        enable_gqa=True,
    )
    dense = [each.clone(memory_format=torch.contiguous_format) for each in given]
    exact = both_passes(theirs, *(each.cpu().double() for each in dense))
    triples = zip(both_passes(ours, *given), both_passes(theirs, *dense), exact, strict=True)
    for found, peers, expected in triples:
        assert (found.shape, found.dtype) == (peers.shape, peers.dtype)
        assert (found.cpu() - expected).norm() <= 2 * (peers.cpu() - expected).norm()


@pytest.mark.parametrize(
    ("size", "causal", "dtype"),
    [
        (64, False, torch.float16),
        (64, True, torch.bfloat16),
        (128, False, torch.bfloat16),
        (128, True, torch.float16),
        (256, False, torch.float16),
        (256, True, torch.bfloat16),
        (40, False, torch.bfloat16),
    ],
)
def test_grouped_heads_of_ragged_lengths(place, size, causal, dtype):
    for queries, keys in [(261, 135), (71, 301)]:
        assert_as_accurate_as_pytorch(tensors(place, 4, 2, queries, keys, size, dtype), causal)


@pytest.mark.parametrize(("queries", "size"), [(40, 1), (5, 64)])
def test_tiny_heads_are_as_accurate(place, queries, size):
    assert_as_accurate_as_pytorch(tensors(place, 8, 8, queries, 70, size))


def test_sharp_weights_are_as_accurate(place):
    assert_as_accurate_as_pytorch(tensors(place, 1, 1, 100, 600, 128), scale=0.5)


@pytest.mark.parametrize(("name", "size"), [("sm_80", 64), ("sm_80", 256), ("sm_86", 256)])
def test_before_hopper(monkeypatch, name, size):
    monkeypatch.setenv("TEGULA_TARGET", name)
    assert_as_accurate_as_pytorch(tensors("cpu", 2, 1, 70, 90, size, batch=2), causal=True)


def test_heads_may_lie_within_rows_and_the_gradient_may_be_a_broadcast(place):
    *inputs, slopes = tensors(place, 2, 2, 70, 90, 128, batch=2)
    views = [each.transpose(1, 2).contiguous().transpose(1, 2) for each in inputs]
    assert_as_accurate_as_pytorch([*views, slopes[..., :1].expand_as(slopes)])


@pytest.mark.parametrize("size", [256, 128, 40])
def test_very_low_scores_give_keys_past_the_end_no_weight(place, size):
    q, k, v, slopes = tensors(place, 1, 1, 20, 30, size)
    q[..., 0], k[..., 0] = 40, -40
    assert all(each.isfinite().all() for each in both_passes(ops.attention, q, k, v, slopes))


@pytest.mark.parametrize("size", [128, 40])
def test_a_fully_masked_row_adds_nothing_to_the_values(place, size):
    q, k, v, slopes = tensors(place, 1, 1, 20, 30, size)
    q[:, :, 0, 0], k[..., 0] = -torch.inf, 1
    result, d_q, _, d_v = both_passes(ops.attention, q, k, v, slopes)
    assert not result[:, :, 0].any()
    assert not d_q[:, :, 0].any()
    without = both_passes(ops.attention, q[:, :, 1:], k, v, slopes[:, :, 1:])
    torch.testing.assert_close(d_v, without[3])


@pytest.mark.parametrize(("queries", "keys"), [(0, 3), (3, 0)])
def test_empty_lengths_give_zeros(place, queries, keys):
    given = tensors(place, 2, 1, queries, keys, 64)
    _, *gradients = both_passes(ops.attention, *given)
    torch.testing.assert_close(gradients, list(map(torch.zeros_like, given[:3])), rtol=0, atol=0)


@pytest.mark.parametrize("size", [128, 40])
def test_there_may_be_more_than_2_to_the_31_elements(gpu, size):
    x = torch.randn(2**31 // (256 * size) + 2, 2, 128, size, device="cuda", dtype=torch.bfloat16)
    whole, last = ([each[-1] for each in both_passes(ops.attention, *[y] * 4)] for y in (x, x[-1:]))
    torch.testing.assert_close(whole, last, rtol=0, atol=0)
