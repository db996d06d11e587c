"""Timing, reports, device queries, and what `import triton` gives under `tegula run`."""

import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest

import tegula
from tegula import triton


def test_the_simulator_is_timed_by_one_call():
    calls = []
    with tegula.checking():
        for bench in (triton.testing.do_bench, triton.testing.do_bench_cudagraph):
            middle, low, high = bench(lambda: calls.append(1), quantiles=[0.5, 0.2, 0.8])
            assert low == middle == high > 0
    assert len(calls) == 2


@pytest.mark.parametrize("bench", ["do_bench", "do_bench_cudagraph"])
def test_a_gpu_is_timed_over_many_calls(gpu, bench):
    x = gpu.array(np.zeros(2**20, np.float32))
    times = getattr(triton.testing, bench)(lambda: x.add_(1), rep=3, return_mode="all")
    assert len(times) > 1 and min(times) > 0
    assert gpu.numpy(x)[0] >= len(times)


def test_a_report_prints_and_saves_its_table(tmp_path, capsys):
    benchmark = triton.testing.Benchmark(
        ["m", "n"], [2, (3, 4)], "how", ["sum", "product"], ["Sum", "Product"], "sizes", {"k": 0.5}
    )

    @triton.testing.perf_report(benchmark)
    def measure(m, n, k, how):
        return (m + n + k, 0, 9) if how == "sum" else m * n * k

    measure.run(print_data=True, save_path=str(tmp_path), save_precision=1)
    assert capsys.readouterr().out.splitlines()[-1].split() == ["3", "4", "7.500000", "6.000000"]
    rows = (tmp_path / "sizes.csv").read_text().split()
    assert rows == ["m,n,Sum,Product", "2,2,4.5,2.0", "3,4,7.5,6.0"]


def test_assert_close_has_tolerances(device):
    x = device.array(np.float16([1, 2]))
    triton.testing.assert_close(x, [1.005, 2])
    triton.testing.assert_close(x, [1, 2.1], rtol=lambda dtype: 0.05)
    with pytest.raises(AssertionError, match="the second"):
        triton.testing.assert_close(x, [1, 2.1], err_msg="the second")


def test_the_driver_describes_the_gpu_as_pytorch_does(gpu):
    torch = pytest.importorskip("torch")
    driver, expected = triton.runtime.driver.active, torch.cuda.get_device_properties(0)
    found = driver.utils.get_device_properties(0)
    assert found["multiprocessor_count"] == expected.multi_processor_count
    assert found["max_shared_mem"] == expected.shared_memory_per_block_optin
    assert (found["warpSize"], found["max_num_regs"]) == (32, 65536)
    assert driver.get_active_torch_device() == torch.device("cuda", 0)


def test_the_driver_follows_the_target(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "sm_80")
    target = triton.runtime.driver.active.get_current_target()
    assert (target.backend, target.arch, target.warp_size) == ("cuda", 80, 32)


def tegula_run(script, *folders):
    path = [*map(str, folders), *sys.path]
    command = [sys.executable, "-m", "tegula", "run", str(script)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


SCRIPT = """
import importlib, importlib.util
import triton.language as tl
import library
from triton.language.extra.cuda.libdevice import rsqrt
from triton.runtime.driver import driver
from triton.tools.tensor_descriptor import TensorDescriptor
print(tl.__name__, library.triton.__name__, importlib.import_module("triton").__name__)
print(bool(importlib.util.find_spec("triton.language")), importlib.util.find_spec("triton._C"))
print(library.as_pytorch("import triton.language; found = triton.language.WHOSE"))
"""
LIBRARY = """
import triton

def as_pytorch(code):
    names = {"__name__": "torch._inductor.generated"}
    try:
        exec(code, names)
    except ImportError as error:
        return type(error).__name__
    return names["found"]
"""


@pytest.mark.parametrize("is_installed", [True, False])
def test_pytorch_alone_gets_the_real_triton(tmp_path, is_installed):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "library.py").write_text(LIBRARY)
    package = tmp_path / "site" / "triton"
    package.mkdir(parents=True)
    # Either way, this hides a Triton that the machine may have.
    missing = "raise ModuleNotFoundError('triton')"
    (package / "__init__.py").write_text("import triton.language" if is_installed else missing)
    (package / "language.py").write_text("WHOSE = 'real'")
    assert tegula_run(tmp_path / "script.py", package.parent) == [
        *("tegula.triton.language", "tegula.triton", "tegula.triton", "True", "None"),
        "real" if is_installed else "ModuleNotFoundError",
    ]


def test_pytorchs_compiler_works_beside_a_redirected_kernel(gpu, tmp_path):
    pytest.importorskip("triton")
    (tmp_path / "script.py").write_text(
        """
import torch, triton, triton.language as tl

@triton.jit
def increment(x):
    tl.store(x, tl.load(x) + 1)

x = torch.compile(lambda x: x * 2 + 1)(torch.ones(1, device="cuda"))
print(type(increment[(1,)](x)).__module__, x.item())
"""
    )
    assert tegula_run(tmp_path / "script.py") == ["tegula.triton.compiler", "4.0"]


@pytest.mark.parametrize("name", ["softmax", "grouped_matmul"])
def test_an_example_runs_as_a_script(name):
    pytest.importorskip("torch")
    folder = pathlib.Path(__file__).parents[3] / "examples" / "triton"
    assert "error" in tegula_run(folder / f"{name}.py")
