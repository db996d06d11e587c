"""Triton's names for parameters and options, as programs spell them."""

import numpy as np
import pytest

import tegula.triton.language as tl
from tegula import triton
from tegula.triton.tools.tensor_descriptor import TensorDescriptor


def describe_launch(grid, kernel, arguments):
    return {"name": kernel.name}


@triton.autotune(
    configs=[triton.Config({"DEPTH": depth}, num_warps=4, num_stages=2) for depth in (16, 32)],
    key=["depth"],
    reset_to_zero=["out"],
)
@triton.jit(launch_metadata=describe_launch)
def add_product(a, b, out, depth, DEPTH: tl.constexpr):
    tl.assume(depth > 0)
    tl.extra.cuda.gdc_wait()
    window = tl.make_block_ptr(
        base=a,
        shape=(16, depth),
        strides=(depth, 1),
        offsets=(0, 0),
        block_shape=(16, DEPTH),
        order=(1, 0),
    )
    other = tl.make_tensor_descriptor(
        b, shape=[depth, 16], strides=[16, 1], block_shape=[DEPTH, 16]
    )
    sums = tl.zeros((16, 16), dtype=tl.float32)
    for start in tl.range(0, depth, DEPTH, num_stages=2):
        sums = tl.dot(tl.load(window), other.load([start, 0]), acc=sums, out_dtype=tl.float32)
        window = tl.advance(window, (0, DEPTH))
    tl.extra.cuda.gdc_launch_dependents()
    tl.atomic_add(out + tl.arange(0, 256).reshape(16, 16), sums, sem="relaxed")


def test_a_product_with_every_keyword(device):
    def allocate(size, alignment, stream):
        raise AssertionError("descriptors need no memory from the caller")

    triton.set_allocator(allocate)
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 16, 64)).astype(np.float16)
    out = device.array(np.zeros((16, 16), np.float32))
    arguments = device.array(a), device.array(b.T.copy()), out, 64
    add_product[(1,)](*arguments, launch_pdl=True, extern_libs={"libdevice": "libdevice.10.bc"})
    assert np.array_equal(device.numpy(out), a @ b.T)


def test_a_descriptor_pads_as_it_is_told(device):
    @triton.jit
    def copy(source, out):
        tl.store(out + tl.arange(0, 8), source.load([0]))

    x, out = device.array(np.ones(4, np.float32)), device.array(np.zeros(8, np.float32))
    copy[(1,)](TensorDescriptor.from_tensor(tensor=x, block_shape=[8], padding="nan"), out)
    assert np.array_equal(device.numpy(out), [1] * 4 + [np.nan] * 4, equal_nan=True)


def report():
    benchmark = triton.testing.Benchmark(
        x_names=["size"],
        x_vals=[1, 10],
        line_arg="power",
        line_vals=[1, 2],
        line_names=["Plain", "Squared"],
        styles=[("blue", "-"), ("green", "--")],
        ylabel="GB/s",
        plot_name="powers",
        args={"factor": 3},
        x_log=True,
    )
    return triton.testing.perf_report(benchmark)(lambda size, power, factor: factor * size**power)


def test_a_report_takes_keywords(capsys):
    report().run(print_data=True, show_plots=False)
    table = " ".join(capsys.readouterr().out.split())
    assert table == "powers: size Plain (GB/s) Squared (GB/s) 1 3 3 10 30 300"


def test_a_report_is_plotted(monkeypatch, tmp_path):
    pytest.importorskip("matplotlib").use("agg")
    pyplot, shown = pytest.importorskip("matplotlib.pyplot"), []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gca()))
    report().run(show_plots=True, save_path=str(tmp_path))
    (axes,) = shown
    lines = [(x.get_label(), x.get_color(), x.get_linestyle(), *x.get_ydata()) for x in axes.lines]
    assert lines == [("Plain", "blue", "-", 3, 30), ("Squared", "green", "--", 3, 300)]
    assert (axes.get_xscale(), axes.get_ylabel()) == ("log", "GB/s")
    assert (tmp_path / "powers.png").read_bytes().startswith(b"\x89PNG")


def test_timing_clears_gradients_before_each_call(device):
    torch = pytest.importorskip("torch")
    x, seen = torch.ones(1, device="cuda" if device.is_gpu else "cpu", requires_grad=True), []

    def step():
        x.sum().backward()
        seen.append(x.grad.item())

    x.grad = torch.ones_like(x)
    triton.testing.do_bench(step, rep=1, grad_to_none=[x])
    assert seen[-1] == 1
