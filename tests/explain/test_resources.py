"""An explanation's registers, spills and machine code are an assembler's, or unknown."""

import re
import shutil

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import _native, cute, triton
from tegula._explain import _assembler


@triton.jit
def normalise(x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(x + at)
    tl.store(x + at, values / tl.sum(values))


@cute.kernel
def look_up(x):
    shared = cute.utils.SmemAllocator().allocate_tensor(cute.Float32, cute.make_layout(96))
    table = cute.make_rmem_tensor(1000, cute.Float32)
    for i in range(cute.size(x)):
        table[i] = x[i]
    shared[1] = table[cute.arch.thread_idx()[0]]
    cute.arch.sync_threads()
    x[0] = shared[1]


@cute.kernel
def clear(x):
    x[0] = 0.0


@cute.jit
def twice(x):
    look_up(x).launch(grid=1, block=64)
    clear(x).launch(grid=1, block=1)


@pytest.fixture
def ptxas():
    return shutil.which("ptxas") or pytest.skip("needs ptxas")


def test_a_summary_has_each_kernel_with_its_lines():
    compiled = cute.compile(twice, np.zeros(64, np.float32))
    explanation = tegula.explain(compiled)
    first, second = explanation.kernels
    assert (first.name, first.shared_bytes, second.shared_bytes) == ("look_up", 384, 0)
    assert [size for _, size in first.shared_arrays] == [384]
    assert f"{first.ptx}\n{second.ptx}" == compiled.ptx and explanation.ir == compiled.ir
    assert "gather" in explanation.traced_ir and "gather" not in explanation.ir
    summary = str(explanation)
    assert summary.startswith(f"twice, compiled for {compiled.target}\n")
    assert re.search(r"py:\d+ +x\[0\] = 0.0\n +1 x st +4 B  store x\n +it moves only 1 ", summary)


def test_local_memory_is_not_called_a_spill(ptxas):
    first, second = tegula.explain(cute.compile(twice, np.zeros(64, np.float32))).kernels
    assert (first.local_bytes, first.spilled_bytes, second.local_bytes) == (4000, 0, 0)


def test_the_figures_are_those_of_the_cubin(ptxas):
    compiled = normalise.warmup(np.zeros(1, np.float32), 8192, maxnreg=32)
    (kernel,) = tegula.explain(compiled).kernels
    assert kernel.spilled_bytes > 0 and f"{kernel.spilled_bytes} bytes spilled" in str(kernel)
    assert (compiled.n_regs, 4 * compiled.n_spills) == (kernel.registers, kernel.local_bytes)
    assert "cubin" in compiled.asm and compiled.asm["cubin"] == kernel.cubin
    # The cubin's own records of its registers and its frame: a tag, a symbol and a number.
    for tag, number in [(b"\x2f", kernel.registers), (b"\x11", kernel.local_bytes)]:
        record = re.search(b"\x04" + tag + b"\x08\0....(....)", kernel.cubin, re.S)
        assert int.from_bytes(record[1], "little") == number


@pytest.mark.parametrize("limit", [32, 255])
def test_the_figures_are_those_of_the_loaded_kernel(gpu, limit):
    compiled = normalise[(1,)](gpu.array(np.ones(8192, np.float32)), 8192, maxnreg=limit)
    (kernel,) = tegula.explain(compiled).kernels
    assert (kernel.registers, kernel.local_bytes) == (compiled.n_regs, 4 * compiled.n_spills)
    assert kernel.assembler.startswith("the driver")


def test_without_an_assembler_the_figures_are_unknown(monkeypatch):
    if _native.gpu_count():
        pytest.skip("needs a machine with no driver")
    monkeypatch.setattr(_assembler, "_find_ptxas", lambda: None)
    compiled = normalise.warmup(np.zeros(1, np.float32), 64)
    (kernel,) = tegula.explain(compiled).kernels
    assert kernel.registers is kernel.spilled_bytes is kernel.cubin is None
    assert "unknown (there is neither a CUDA driver nor a ptxas)" in str(kernel)
    assert "cubin" not in compiled.asm and compiled.asm.get("cubin") is None
    with pytest.raises(KeyError, match="no cubin can be made"):
        compiled.asm["cubin"]


def test_only_a_compilation_is_explained():
    for function in (twice, normalise):
        with pytest.raises(tegula.ArgumentError, match="only a compilation"):
            tegula.explain(function)
