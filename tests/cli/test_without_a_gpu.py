"""Scripts and test suites that were written for a GPU run unchanged on the simulator."""

import os
import subprocess
import sys

import pytest

KERNEL = """
import cutlass.cute as cute

@cute.kernel
def kernel(x):
    x[cute.arch.thread_idx()[0]] *= 2

@cute.jit
def double(x, threads, stream=None):
    kernel(x).launch(grid=1, block=threads, stream=stream)
"""

SCRIPT = """
import torch
from kernels import double

assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
host = torch.ones(4)
x = host.cuda()
assert x.cuda() is x and x.to("cuda:0") is x and x[1:].is_cuda and not host.is_cuda
start, end, stream = torch.cuda.Event(True), torch.cuda.Event(True), torch.cuda.Stream()
with torch.cuda.stream(stream):
    start.record()
    double(x, 4, stream)
    end.record()
torch.cuda.synchronize()
before = x.cpu()
double(x, 4)
assert start.elapsed_time(end) > 0
assert (host.tolist(), before.tolist(), x.tolist()) == ([1] * 4, [2] * 4, [4] * 4)
assert not host.copy_(x).is_cuda and not before.is_cuda
generator = torch.Generator(device="cuda").manual_seed(1)
noise = torch.randn(4, device=x.device, generator=generator)
assert (noise + torch.empty_like(x)).device == torch.device("cuda", 0)

class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        assert x.is_cuda
        y = x.clone()
        double(y, 4)
        return y

    @staticmethod
    def backward(context, gradient):
        assert gradient.is_cuda
        result = torch.empty(4, device="cuda").copy_(gradient)
        double(result, 4)
        return result

layer = torch.nn.Linear(4, 4).to("cuda")
Double.apply(layer(x)).sum().backward()
torch.testing.assert_close(layer.bias.grad, torch.full((4,), 2.0, device="cuda"))
torch.optim.AdamW(layer.parameters()).step()
with torch.cuda.device(x.device), torch.cuda.device_of(x):
    assert torch.cuda.memory_stats()["allocated_bytes.all.peak"] == 0 < torch.cuda.mem_get_info()[0]
assert torch.cuda.device(0)(lambda: 3)() == 3
assert isinstance(torch.default_generator, torch.Generator)
assert host.type_as(x).is_cuda and not x.type_as(host).is_cuda and not host.is_cuda
assert host.pin_memory().is_pinned() and torch.ones(1, pin_memory=True).is_pinned()
assert not host.is_pinned()
torch.save([x, host], "saved.pt")
for place, expected in [(None, [True, False]), ("cuda", [True, True]), ("cpu", [False, False])]:
    assert [each.is_cuda for each in torch.load("saved.pt", map_location=place)] == expected
torch.set_default_device("cuda")
assert torch.zeros(1).is_cuda and not torch.zeros(1, device="cpu").is_cuda
print("done")
"""

SUITE = """
import os
import numpy
from kernels import double

def test_right():
    x = numpy.ones(4, numpy.float32)
    double(x, 4)
    assert x.tolist() == [2] * 4 and os.environ.get("TEGULA_SEED") in (None, "5")

def test_wrong():
    double(numpy.ones(4, numpy.float32), 5)
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNEL)
    hidden = {"PYTHONPATH": os.pathsep.join(sys.path), "CUDA_VISIBLE_DEVICES": ""}
    environment = os.environ | hidden | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("TEGULA_TARGET", None)

    def run(*arguments):
        options = {"capture_output": True, "text": True, "env": environment, "cwd": tmp_path}
        return subprocess.run([sys.executable, *arguments], **options)

    return run


def test_pytorchs_cuda_device_is_the_cpu(python, tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "script.py").write_text(SCRIPT)
    done = python("-m", "tegula", "run", "script.py")
    assert done.stdout == "done\n", done.stderr


@pytest.mark.parametrize("how", [["--tegula"], ["-o", "tegula=true"], ["--tegula-seed=5"]])
def test_the_plugin(python, tmp_path, how):
    (tmp_path / "conftest.py").write_text("import cutlass")
    (tmp_path / "test_kernels.py").write_text(SUITE)
    done = python("-m", "pytest", "-p", "tegula.pytest_plugin", *how)
    assert "tegula: kernels run on the simulator" in done.stdout, done.stderr
    assert "KernelFault: read past the end of `x`" in done.stdout
    assert "1 failed, 1 passed" in done.stdout


def test_the_plugin_does_nothing_unless_asked(python, tmp_path):
    (tmp_path / "test_kernels.py").write_text(
        "import sys\ndef test(): assert 'cutlass' not in sys.modules"
    )
    done = python("-m", "pytest", "-p", "tegula.pytest_plugin")
    assert done.returncode == 0, done.stdout
