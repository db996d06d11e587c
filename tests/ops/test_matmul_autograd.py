import pytest

import tegula
from tegula import cute
from tegula.ops import matmul

torch = pytest.importorskip("torch")
functional = torch.nn.functional

ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    (cute.math.sin, cute.math.cos): torch.sin,
}


@pytest.fixture
def random(device):
    generator = torch.Generator().manual_seed(0)
    place = "cuda" if device.is_gpu else "cpu"
    return lambda *shape: torch.randn(shape, generator=generator).to(place)


def results(function, inputs, slopes):
    leaves = [each.detach().requires_grad_() for each in inputs]
    result = function(*leaves)
    return [result.detach(), *torch.autograd.grad(result, leaves, slopes.to(result.dtype))]


def assert_as_exact_as_pytorch(activation, inputs, slopes):
    def theirs(a, b, bias):
        return ACTIVATIONS[activation](a @ b + bias)

    def ours(a, b, bias):
        return matmul(a, b, bias=bias, activation=activation)

    exact = results(theirs, [each.double() for each in inputs], slopes)
    found, peer = results(ours, inputs, slopes), results(theirs, inputs, slopes)
    for mine, other, truth in zip(found, peer, exact, strict=True):
        assert (mine.shape, mine.dtype) == (other.shape, other.dtype)
        assert (mine - truth).norm() <= 2 * (other - truth).norm()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("activation", [None, "gelu"])
def test_the_error_is_at_most_twice_pytorchs(random, dtype, activation):
    inputs = [random(72, 520), random(88, 520).T / 23, random(88)]
    inputs = [each.to(dtype) for each in inputs]
    assert_as_exact_as_pytorch(activation, inputs, random(72, 88).to(dtype))


@pytest.mark.parametrize("activation", list(ACTIVATIONS)[1:])
def test_each_activation_has_its_derivative(random, activation):
    inputs = [random(40, 16).half(), random(16, 48).half() / 2, random(48).half()]
    assert_as_exact_as_pytorch(activation, inputs, random(40, 48).half())


@pytest.mark.parametrize(
    "a_batch, b_batch", [((3,), ()), ((), (3,)), ((3,), (3,)), ((2, 1), (3,)), ((1,), ())]
)
def test_gradients_are_summed_over_broadcast_axes(random, a_batch, b_batch):
    inputs = [random(*a_batch, 24, 16).half(), random(*b_batch, 16, 32).half(), random(32).half()]
    slopes = random(*torch.broadcast_shapes(a_batch, b_batch), 24, 32).half()
    assert_as_exact_as_pytorch(None, inputs, slopes)


@pytest.mark.parametrize("m, n, k", [(0, 8, 8), (8, 0, 8), (8, 8, 0), (8, 16, 24)])
def test_a_sum_has_gradients_at_any_size(random, m, n, k):
    a, b, bias = (random(*shape).requires_grad_() for shape in [(m, k), (k, n), (n,)])
    found = torch.autograd.grad(matmul(a, b, bias=bias).sum(), [a, b, bias])
    torch.testing.assert_close(found, torch.autograd.grad((a @ b + bias).sum(), [a, b, bias]))


@pytest.mark.parametrize(
    "options, message",
    [({"activation": cute.math.sin}, "the activation's derivative"), ({"scale_a": 2}, "scales")],
)
def test_a_missing_derivative_is_refused_only_if_it_is_needed(options, message):
    a = torch.ones(8, 8, requires_grad=True)
    with pytest.raises(tegula.ArgumentError, match=message):
        matmul(a, a, **options)
    with torch.no_grad():
        assert not matmul(a, a, **options).requires_grad
