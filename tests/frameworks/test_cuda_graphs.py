"""Capture and replay, by hand and by `torch.compile`."""

import pytest

from framework_kernels import accumulate, axpy, require_positive, show, tuned
from op_cases import CASES
from tegula import _native, ops, triton

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("gpu")


def captured(function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, function()


def with_gradients(function, inputs):
    tracked = [each.detach().requires_grad_(each.is_floating_point()) for each in inputs]
    result = function(*tracked)
    tracked = [each for each in tracked if each.requires_grad]
    return result.detach(), *torch.autograd.grad(result, tracked, result.detach() + 1)


def on_gpu(arrays):
    return [torch.from_numpy(each).cuda() for each in arrays]


def hopper_attention(q, k, v):
    return ops.attention(q, k, v, causal=True)


FUNCTIONS = {name: (case.function, case.arrays) for name, case in CASES.items()}
FUNCTIONS["hopper_attention"] = (
    hopper_attention,
    CASES["attention"]._replace(shapes=lambda n: [(1, 2, n, 64)] * 3).arrays,
)
FUNCTIONS["copy"] = lambda x: ops.copy(x.T, x.new_empty(x.T.shape)), CASES["softmax"].arrays


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_operation_replays_on_new_values(name):
    function, arrays = FUNCTIONS[name]
    inputs = on_gpu(arrays(136))  # a size that no other test has, so that the capture compiles
    graph, results = captured(lambda: with_gradients(function, inputs))
    for _ in range(2):
        for each in inputs:
            each.copy_(each.roll(1))
        graph.replay()
        torch.testing.assert_close(results, with_gradients(function, inputs), atol=2e-3, rtol=2e-3)


def test_a_first_launch_can_be_captured_but_is_tuned_later():
    kernel, x, total = tuned(accumulate), torch.ones(500, device="cuda"), torch.zeros(500).cuda()

    def launch():
        kernel[lambda meta: (triton.cdiv(500, meta["BLOCK"]),)](total, x, 500)
        axpy(10.0, x, total)

    graph, _ = captured(launch)
    assert not kernel.cache and not total.any()
    graph.replay()
    graph.replay()
    launch()
    assert kernel.cache and total.tolist() == [33] * 500


def test_a_kernel_may_assert_and_print_in_a_graph(capsys):
    x = torch.ones(1, device="cuda", dtype=torch.int32)
    graph, _ = captured(lambda: (require_positive[(1,)](x, debug=True), show[(1,)](x)))
    for number in (5, 6):
        x.fill_(number)
        graph.replay()
    _native.write_late_output(finish=True)
    printed = capsys.readouterr().out
    assert 0 <= printed.find("first: 5") < printed.find("first: 6")


def test_reduce_overhead_replays_both_passes():
    torch.compiler.reset()
    kernel = tuned(accumulate)

    def function(x, weight, offset):
        shift = torch.zeros_like(offset)
        kernel[lambda meta: (triton.cdiv(64, meta["BLOCK"]),)](shift, offset, 64)
        axpy(2.0, offset, shift)
        hidden = ops.matmul(ops.rms_norm(x + shift), weight.T, activation="silu")
        return ops.softmax(ops.attention(hidden, hidden, hidden))

    fast = torch.compile(function, mode="reduce-overhead", fullgraph=True)
    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    for _ in range(4):
        x, weight, offset = (torch.randn(x).half().cuda() / 4 for x in [(2, 40, 64), (64, 64), 64])
        torch.compiler.cudagraph_mark_step_begin()
        actual, expected = (
            with_gradients(lambda *given, f=f, offset=offset: f(*given, offset), [x, weight])
            for f in (fast, function)
        )
        torch.testing.assert_close(actual, expected, atol=1e-2, rtol=1e-2)
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == skips
    assert torch._inductor.cudagraph_trees.get_manager(0).new_graph_id().id >= 2
