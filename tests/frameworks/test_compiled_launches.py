"""Plain launches inside `torch.compile`."""

import dataclasses
from typing import NamedTuple

import pytest

import tegula
import tegula.triton.language as tl
from framework_kernels import (
    accumulate,
    add,
    axpy,
    axpy_kernel,
    require_positive,
    scale_rows,
    store_through,
    tuned,
)
from tegula import cute, ops, triton
from tegula.triton.tools.tensor_descriptor import TensorDescriptor

torch = pytest.importorskip("torch")
custom_op = pytest.importorskip("tegula.torch").custom_op


def numbers(place, *shape):
    return torch.arange(1.0, 1 + torch.Size(shape).numel(), device=place).reshape(shape)


def added(x, y):
    out, count = torch.empty_like(x), x.numel()
    add[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](x, y, out, count)
    return out


def test_one_graph_serves_all_sizes(compiled, place):
    function = compiled(lambda x: added(x + 1, x) * 2, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for count in (100, 16, 333):
            x = numbers(place, count)
            assert torch.equal(function(x), 4 * x + 2)


def test_the_graph_declares_only_what_is_written(place):
    from torch._dynamo.backends.common import aot_autograd

    graphs = []
    backend = aot_autograd(fw_compiler=lambda graph, _: graphs.append(graph) or graph)
    torch.compile(added, backend=backend, fullgraph=True)(numbers(place, 8), numbers(place, 8))
    (launch,) = (node for node in graphs[0].graph.nodes if "is_written" in node.kwargs)
    assert list(launch.kwargs["is_written"]) == [False, False, True]


@pytest.mark.parametrize("dialect", ["triton", "cute"])
def test_reads_before_and_after_a_write_see_their_own_values(compiled, place, dialect):
    def function(x, y):
        middle = y * 2
        before = middle + 1
        for target in (middle, y[10:]):
            if dialect == "cute":
                axpy(1.0, x[: len(target)], target)
            else:
                accumulate[(1,)](target, x, len(target), BLOCK=64)
        return before, middle + 1, y * 2

    x, y, expected = (numbers(place, 40) for _ in range(3))
    expected[10:] += x[:30]
    before, after, doubled = compiled(function)(x, y)
    assert torch.equal(before, 2 * x + 1) and torch.equal(after, 3 * x + 1)
    assert torch.equal(y, expected) and torch.equal(doubled, 2 * expected)


@triton.jit
def write_then_read(written, read, out):
    tl.store(written + 1, 7.0)
    tl.debug_barrier()
    tl.store(out, tl.load(read))


def test_views_of_one_tensor_stay_views(compiled, place):
    def function(x):
        whole, out = x * 1, x.new_empty(1)
        write_then_read[(1,)](whole, whole[1:], out)
        return out, whole

    out, whole = compiled(function)(numbers(place, 3))
    assert out.tolist() == [7] and whole.tolist() == [1, 7, 3]


def test_aliases_that_are_no_views_are_one_tensor_or_are_refused(compiled, place):
    def function(x, start):
        whole = x * 1
        axpy(cute.Float32(2), whole.detach()[start:], whole.detach())
        return whole

    assert compiled(function)(numbers(place, 3), 0).tolist() == [3, 6, 9]
    with pytest.raises(Exception, match="does not count them as views"):
        compiled(function, dynamic=False)(numbers(place, 3), 1)


def test_inputs_may_be_interleaved_views(compiled, place):
    whole = numbers(place, 4, 3)
    compiled(lambda x, y, z: (axpy(1.0, x, y), axpy(1.0, y, z)))(*whole.T)
    assert torch.equal(whole, numbers(place, 4, 3).cumsum(1))


def test_strides_that_are_passed_as_numbers_hold(compiled, place):
    def function(x):
        turned = (x + 1).T
        out = x.new_empty(turned.shape)
        width = triton.next_power_of_2(turned.shape[1])
        scale_rows[(len(turned),)](turned, out, *turned.stride(), 0.5, WIDTH=width, num_warps=1)
        return out

    function = compiled(function)
    for x in (numbers(place, 8, 3), numbers(place, 16, 5)):
        assert torch.equal(function(x), (x + 1).T * 0.5)


def test_the_driver_can_be_asked(compiled, place):
    def function(x):
        driver = triton.runtime.driver.active
        properties = driver.utils.get_device_properties(driver.get_current_device())
        return x * properties["multiprocessor_count"] + driver.get_current_target().arch

    x = numbers(place, 2)
    assert torch.equal(compiled(function)(x), function(x))


def test_an_autotuned_kernel_gets_the_grid_of_its_configuration(compiled, place):
    kernel = triton.heuristics({"count": lambda named: named["x"].numel()})(tuned(accumulate))

    def function(total, x):
        kernel[lambda meta: (triton.cdiv(meta["count"], meta["BLOCK"]),)](total, x)

    function = compiled(function, dynamic=True)
    kernel.fn.early_config_prune = lambda configs, *_, **__: configs[1:]
    for count in (200, 300):
        total, x = numbers(place, count), numbers(place, count)
        function(total, x)
        assert torch.equal(total, 2 * x)


@triton.jit
def mark(first, second, count, SECOND: tl.constexpr):
    tl.store(second if SECOND else first, count)


def test_what_any_configuration_or_hook_writes_is_declared(compiled, place):
    configs = [triton.Config({"SECOND": False}), triton.Config({"SECOND": True})]
    configs[0].pre_hook = configs[1].pre_hook = lambda named: named["second"].zero_()
    kernel = triton.autotune(configs[:1], key=[])(mark)

    def function(x):
        first, second = x + 1, x + 2
        kernel[(1,)](first, second, 9)
        return first * 2, second * 2

    first, second = compiled(function)(numbers(place, 2))
    assert first.tolist() == [18, 6] and second.tolist() == [0, 0]


def test_a_constant_that_changes_what_is_written_compiles_again(compiled, place):
    def function(x, which):
        first, second = x + 1, x + 2
        mark[(1,)](first, second, 9, which - 2)
        return first + 0, second + 0

    function = compiled(function, dynamic=True)
    assert [x.item() for x in function(numbers(place, 1), 2)] == [9, 3]
    assert [x.item() for x in function(numbers(place, 1), 3)] == [2, 9]


def test_a_write_that_was_not_traced_is_refused(compiled, place):
    kernel = triton.heuristics({"SECOND": lambda named: named["count"] > 4})(mark)
    function = compiled(lambda x, y: kernel[(1,)](x, y, len(x)), dynamic=True)
    function(numbers(place, 3), numbers(place, 3))
    x, y = numbers(place, 5), numbers(place, 5)
    with pytest.raises(tegula.ArgumentError, match="may write to `second`"):
        function(x, y)
    assert torch.equal(x, y)


def test_a_write_through_a_loaded_address_is_refused(compiled, place):
    table = torch.zeros(1, dtype=torch.int64, device=place)
    with pytest.raises(Exception, match="a graph cannot know of"):
        compiled(lambda table: store_through[(1,)](table))(table)


def test_a_tensor_that_the_graph_cannot_see_is_refused(compiled, place):
    hidden = cute.runtime.from_dlpack(numbers(place, 4))
    with pytest.raises(Exception, match="memory in `y` that the graph does not know of"):
        compiled(lambda x: axpy(1.0, x, hidden))(numbers(place, 4))


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_a_kernel_that_only_asserts_is_kept(compiled, place):
    def function(x):
        require_positive[(1,)](x, debug=True)
        return x

    with pytest.raises(tegula.KernelFault, match="not positive"):
        compiled(function)(torch.zeros(1))


class Pair(NamedTuple):
    source: object
    dtype: object


@triton.jit
def convert(pair, descriptor, function: tl.constexpr):
    values = tl.load(pair.source + tl.arange(0, 16)).to(pair.dtype)
    descriptor.store([0], function(values).to(tl.float32))


@triton.jit
def halve(x):
    return x // 2


def test_arguments_may_be_tuples_descriptors_types_and_functions(compiled, place):
    def function(x):
        out = torch.empty_like(x)
        descriptor = TensorDescriptor.from_tensor(out, [16])
        convert[(1,)](Pair(triton.reinterpret(x, tl.float32), tl.int32), descriptor, halve)
        return out + 1

    x = numbers(place, 16)
    assert torch.equal(compiled(function)(x), x // 2 + 1)


@dataclasses.dataclass
class Vectors:
    x: object
    y: object


class Axpy:
    def __init__(self, factor):
        self.factor = factor

    @cute.jit
    def __call__(self, vectors):
        axpy(self.factor, vectors.x, vectors.y)

    @cute.jit
    def twice(self, x, y):
        axpy(2 * self.factor, x, y)


def test_jit_methods_and_compiled_functions_can_be_called(compiled, place):
    like = cute.runtime.make_fake_compact_tensor(cute.Float32, (cute.sym_int(),))
    snapshot = cute.compile(axpy, 1.0, like, like, cute.runtime.make_fake_stream())
    stream = torch.cuda.current_stream if place == "cuda" else lambda: 0

    def function(scaler, x):
        y = torch.zeros_like(x)
        scaler.twice(cute.runtime.from_dlpack(x, assumed_align=16).mark_layout_dynamic(), y)
        snapshot(100.0, x, y, stream())
        return y + 1

    x, function = numbers(place, 70), compiled(function)
    for factor in (1.0, 3.0):
        assert torch.equal(function(Axpy(factor), x), (100 + 2 * factor) * x + 1)


def test_a_dataclass_may_hold_the_tensors(compiled, place):
    scaler, x, y = Axpy(3.0), numbers(place, 9), numbers(place, 9)
    compiled(lambda x, y: scaler.__call__(Vectors(x, y)))(x, y)
    assert torch.equal(y, 4 * x)


@cute.jit
def apply(function: cute.Constexpr, x, y):
    axpy_kernel(function(), x, y).launch(grid=1, block=64)


def test_closures_with_the_same_code_are_told_apart(compiled, place):
    function = compiled(lambda closure, x, y: apply(closure, x, y))
    for factor in (1.0, 2.0):
        x, y = numbers(place, 4), torch.zeros(4, device=place)
        function((lambda value: lambda: value)(factor), x, y)
        assert torch.equal(y, factor * x)


def test_an_object_that_is_made_while_tracing_is_refused(compiled, place):
    with pytest.raises(Exception, match="made in a compiled function"):
        compiled(lambda x, y: Axpy(2.0).twice(x, y))(numbers(place, 4), numbers(place, 4))


def test_an_object_that_is_changed_while_tracing_is_refused(compiled, place):
    def function(scaler, x, y):
        scaler.factor = 5.0
        scaler.twice(x, y)

    with pytest.raises(Exception, match="sets `factor` of this Axpy"):
        compiled(function)(Axpy(2.0), numbers(place, 4), numbers(place, 4))


@custom_op
def opaque(x, y, *, factor):
    """Dynamo could trace none of this."""
    temporary = x.clone()
    marked = cute.runtime.from_dlpack(temporary)
    Axpy(factor).twice(marked, temporary)
    cute.compile(axpy, cute.Float32(1), marked, y)(cute.Float32(1), marked, y)


def test_a_custom_op_hides_its_host_code(compiled, place):
    def function(x):
        y = x + 1
        opaque(x, y, factor=2.0)
        return y * 2

    x = numbers(place, 10)
    for version in (function, compiled(function)):
        assert torch.equal(version(x), 2 * (6 * x + 1))


def test_a_custom_op_can_be_exported(place):
    class Module(torch.nn.Module):
        def forward(self, x):
            y = torch.zeros_like(x)
            opaque(x, y, factor=1.0)
            return y

    x = numbers(place, 10)
    assert torch.equal(torch.export.export(Module(), (x,)).module()(x), 3 * x)


def test_a_custom_op_must_return_nothing():
    with pytest.raises(tegula.ArgumentError, match="must return nothing"):
        custom_op(torch.ones)(3)


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return added(x, x)

    @staticmethod
    def backward(context, gradient):
        gradient = gradient.contiguous()
        return added(gradient, gradient)


def test_an_autograd_function_may_launch_in_both_passes(compiled, place):
    x = numbers(place, 70).requires_grad_()
    compiled(lambda x: Double.apply(x * x).sum())(x).backward()
    assert torch.equal(x.grad, 4 * x)


@pytest.mark.filterwarnings("ignore:Error detected in")
@pytest.mark.parametrize("write", [lambda x, y: axpy(1.0, x, y), ops.copy], ids=["launch", "out"])
def test_autograd_notices_a_write_to_what_it_saved(compiled, place, write):
    def function(weight, x):
        saved = weight.exp()
        total = saved.sum()
        with torch.no_grad():
            write(x, saved)
        return total

    with pytest.raises(Exception, match="modified by an inplace operation"):
        compiled(function)(numbers(place, 4).requires_grad_(), numbers(place, 4)).backward()


@pytest.mark.parametrize("backend", ["eager", "inductor"])
def test_other_backends_run_it(place, backend):
    x = numbers(place, 70)
    assert torch.equal(torch.compile(added, backend=backend, fullgraph=True)(x, x), 2 * x)
