"""`tegula.ops` as PyTorch's operators. Eager calls are the reference; `tests/ops` checks those."""

import pytest

import tegula
from op_cases import CASES, leaky
from tegula import ops

torch = pytest.importorskip("torch")


def tensors(case, size, place):
    made = [torch.from_numpy(each).to(place) for each in case.arrays(size)]
    return [each.requires_grad_(each.is_floating_point()) for each in made]


def with_gradients(function, inputs):
    result = function(*inputs)
    weights = torch.linspace(-1, 1, result.numel(), device=result.device).view(result.shape)
    tracked = [each for each in inputs if each.requires_grad]
    return result, *torch.autograd.grad(result, tracked, weights.to(result.dtype))


@pytest.mark.parametrize("name", CASES)
def test_one_graph_gives_the_eager_results_for_all_sizes(compiled, place, name):
    case = CASES[name]
    function = compiled(case.function, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for size in (5, 9):
            inputs = tensors(case, size, place)
            actual = with_gradients(function, inputs)
            torch.testing.assert_close(actual, with_gradients(case.function, inputs))


class Calls(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "tegula":
            self.seen.append((operator, args))
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("name", CASES)
def test_the_operators_pass_opcheck(place, name):
    with Calls() as calls:
        with_gradients(CASES[name].function, tensors(CASES[name], 5, place))
    (forward, inputs), (backward, saved) = calls.seen
    checks = "test_schema", "test_faketensor", "test_autograd_registration"
    leaves = [
        x.detach().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x for x in inputs
    ]
    torch.library.opcheck(forward, leaves, test_utils=checks)
    saved = [x.detach() if torch.is_tensor(x) else x for x in saved]
    torch.library.opcheck(backward, saved, test_utils=checks)


def test_out_is_written(compiled, place):
    def function(x, out):
        middle = x * 2
        before = middle + 0
        ops.softmax(middle, out=middle)
        ops.copy(middle.T, out[:, 1:4])
        return before, out + 1

    x, out = torch.randn(3, 5, device=place), torch.zeros(5, 4, device=place)
    before, after = compiled(function)(x, out)
    torch.testing.assert_close(out[:, 1:], torch.softmax(x * 2, -1).T)
    assert torch.equal(before, x * 2) and torch.equal(after, out + 1) and not out[:, 0].any()
    torch.library.opcheck(torch.ops.tegula.copy_into, (torch.empty_like(x), x))


def test_gradients_flow_through_out(compiled, place):
    def function(x):
        out = x.new_zeros(2, 3, 5)
        ops.rms_norm(x, out=out[0])
        ops.copy(x, out[1])
        return out

    inputs = [torch.randn(3, 5, device=place, requires_grad=True)]
    actual = with_gradients(compiled(function), inputs)
    torch.testing.assert_close(actual, with_gradients(function, inputs))


def test_scales_and_8_bit_factors_work(compiled, place):
    def function(a, scale):
        return ops.matmul(a, a.T, scale_a=scale, scale_b=0.5, activation=leaky)

    a, scale = torch.randn(8, 16).to(place, torch.float8_e4m3fn), torch.rand(8, 1, device=place)
    assert torch.equal(compiled(function)(a, scale), function(a, scale))


def test_attention_takes_other_ranks(compiled, place):
    q = torch.randn(2, 5, 16, device=place, dtype=torch.float16)
    actual = compiled(lambda q: ops.attention(q, q, q, scale=0.3))(q)
    assert torch.equal(actual, ops.attention(q, q, q, scale=0.3))


def test_arguments_are_still_checked(compiled, place):
    x = torch.ones(3, 4, device=place)
    with pytest.raises(tegula.ArgumentError, match=r"`weight` must have the shape \(4,\)"):
        compiled(ops.rms_norm)(x, x[0, :3])
    with pytest.raises(Exception, match="needs the activation's derivative"):
        compiled(lambda x: ops.matmul(x, x.T, activation=leaky))(x.requires_grad_())


def test_meta_tensors_give_shapes():
    a = torch.empty(7, 3, 4, device="meta", dtype=torch.bfloat16, requires_grad=True)
    product = ops.matmul(a, a.mT)
    product.sum().backward()
    assert product.is_meta and product.shape == (7, 3, 3) and a.grad.shape == a.shape


def test_a_module_can_be_exported(place):
    class Module(torch.nn.Module):
        def forward(self, x):
            return ops.softmax(ops.matmul(x, x.T, activation="relu"))

    x = torch.randn(3, 4, device=place)
    assert torch.equal(torch.export.export(Module(), (x,)).module()(x), Module()(x))


def test_a_second_derivative_is_refused(place):
    x = torch.randn(3, 4, device=place, requires_grad=True)
    with Calls():
        (slope,) = torch.autograd.grad(ops.softmax(x)[0, 0], x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        slope.sum().backward()


def test_a_forward_mode_derivative_is_refused(place):
    x, duals = torch.randn(3, 4, device=place), torch.autograd.forward_ad
    with duals.dual_level():
        torch.testing.assert_close(ops.softmax(x), torch.softmax(x, -1))
        with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
            ops.softmax(duals.make_dual(x, x))
