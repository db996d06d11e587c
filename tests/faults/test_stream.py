"""A launch follows the current stream, and a graph captures it. NumPy has neither streams nor
graphs, so only the C++ case runs on the simulator."""

import pytest

import tegula.triton.language as tl
from tegula import cute, triton


def by_cute():
    @cute.kernel
    def kernel(x):
        x[cute.arch.thread_idx()[0]] *= 2

    return cute.jit(lambda x: kernel(x).launch(block=32))


def by_triton():
    @triton.jit
    def kernel(x):
        tl.store(x + tl.arange(0, 32), 2 * tl.load(x + tl.arange(0, 32)))

    return kernel[(1,)]


@pytest.fixture(params=[by_cute, by_triton])
def double(request):
    """A function that has never been called."""
    return request.param()


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


def test_a_launch_waits_for_the_work_before_it_on_its_stream(torch, double):
    x = torch.ones(32, device="cuda")
    double(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        x.fill_(3)
        double(x)
    torch.cuda.synchronize()
    assert x.tolist() == [6] * 32


def test_a_graph_captures_even_a_first_launch(torch, double):
    x, graph = torch.ones(32, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        double(x)
    assert x.tolist() == [1] * 32
    graph.replay()
    graph.replay()
    assert x.tolist() == [4] * 32


def test_cpp_launches_a_cluster_on_the_stream_that_is_being_captured(cpp):
    assert cpp("stream") == ["1", "4"]
