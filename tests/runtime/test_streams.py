"""Launches follow the framework's current stream, or the one given, and can be captured."""

import contextlib

import numpy as np
import pytest

from tegula import cute
from tegula.cute.runtime import from_dlpack, make_ptr

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("gpu")


@cute.kernel
def double_kernel(x):
    x[cute.arch.thread_idx()[0]] *= 2


@cute.jit
def double(x, stream: cute.runtime.Stream | None = None):
    double_kernel(x).launch(grid=1, block=32, stream=stream)


@contextlib.contextmanager
def busy_stream():
    """A stream that fills a tensor with 3 only after a long wait."""
    x, stream = torch.ones(32, device="cuda"), torch.cuda.Stream()
    double(x)
    double(x, 0)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)
        x.fill_(3)
    yield x, stream
    torch.cuda.synchronize()
    assert x.tolist() == [6] * 32


@pytest.mark.parametrize("form", ["torch", "integer", "CUstream"])
def test_a_given_stream(form):
    with busy_stream() as (x, stream):
        if form == "CUstream":
            stream = pytest.importorskip("cuda.bindings.driver").CUstream(stream.cuda_stream)
        double(x, stream.cuda_stream if form == "integer" else stream)


def test_a_graph_captures_even_a_first_call():
    @cute.kernel
    def kernel(x):
        x[0] += 17

    @cute.jit
    def first_call(x):
        kernel(cute.make_tensor(x, cute.make_layout(1))).launch(grid=1, block=1)

    x, graph = torch.ones(32, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        first_call(make_ptr(cute.Float32, x.data_ptr()))
        double(from_dlpack(x))
    assert x[0] == 1
    graph.replay()
    graph.replay()
    assert x[:2].tolist() == [106, 4]


def test_a_graph_prints_on_every_replay(capsys):
    @cute.kernel
    def kernel(x):
        x[0] += 1
        cute.printf("now {}", x[0])

    @cute.jit
    def count(x):
        kernel(x).launch(grid=1, block=1)

    x, graph = torch.zeros(1, dtype=torch.int32, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        count(x)
    graph.replay()
    graph.replay()
    torch.cuda.synchronize()
    count(x)
    assert capsys.readouterr().out == "now 1\nnow 2\nnow 3\n"


def test_cupy_and_its_current_stream():
    cupy = pytest.importorskip("cupy")
    x = cupy.ones(64, cupy.float32)[32:]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        stream.begin_capture()
        double(x)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        assert x.get().tolist() == [4] * 32


def test_jax_arrays_are_ready_when_they_are_read(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")

    @cute.kernel
    def kernel(source, target):
        target[cute.arch.thread_idx()[0]] = source[cute.arch.thread_idx()[0]]

    @cute.jit
    def copy(source, target):
        kernel(source, target).launch(grid=1, block=32)

    target = torch.zeros(32, device="cuda")
    copy(jax.numpy.arange(32, dtype=np.float32) + 1, target)
    assert target.tolist() == list(range(1, 33))


@pytest.mark.parametrize("use_cuda_graphs", [False, True])
def test_benchmark_makes_the_calls_that_it_times(use_cuda_graphs):
    x, stream = torch.ones(32, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    microseconds = cute.testing.benchmark(
        double,
        kernel_arguments=cute.testing.JitArguments(x, stream),
        warmup_iterations=1,
        iterations=3,
        stream=stream,
        use_cuda_graphs=use_cuda_graphs,
    )
    assert microseconds > 0
    assert x[0] == 2 ** (7 if use_cuda_graphs else 4)
