"""The library builds without a warning under Clang, nvcc and NVRTC, as well as GCC."""

import ctypes
import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/cpp.md").read_text().split("```cpp\n")[1].split("```")[0]
SOURCE = """
#include "facts.hpp"
#ifdef __CUDACC__
MANUAL
__global__ void kernel(float* data, int rows) {
  auto tile = local_tile(make_tensor(make_gmem_ptr(data), make_shape(rows, 8)), Shape<_4, _2>{}, 1);
  auto fragment = make_fragment_like(tile);
  copy(tile, fragment);
  for_each(make_seq<2>{}, [&](auto i) { transform(fragment(_, i), [](float x) { return -x; }); });
  const auto [height, width] = shape(tile);
  if (thread0()) print_tensor(fragment), print_layout(tile.layout()), print(height * width);
}
#endif
#ifndef __CUDACC_RTC__
void greet(const char** names) { for_each(tegula::make_tensor(names, 2), [](auto s) { puts(s); }); }
#endif
""".replace("MANUAL", MANUAL)
OPTIONS = ["-std=c++20", f"-I{ROOT}/include", f"-I{ROOT}/tests/cpp"]


@pytest.mark.parametrize(
    "command",
    [
        ["clang++-19", "-x", "c++", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror"],
        ["nvcc", "-ptx", "--Werror", "all-warnings"],
    ],
    ids=lambda command: command[0],
)
def test_a_compiler_takes_the_library(command, tmp_path):
    if shutil.which(command[0]) is None:
        pytest.skip(f"needs {command[0]}")
    (tmp_path / "facts.cu").write_text(SOURCE)
    result = subprocess.run(
        [*command, *OPTIONS, "facts.cu"], capture_output=True, text=True, cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr


def test_the_tour_of_layouts_runs(tmp_path):
    subprocess.run(["c++", *OPTIONS, ROOT / "examples/cpp/layouts.cpp"], check=True, cwd=tmp_path)
    output = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True, check=True).stdout
    assert "  (1,5)  (1,7)\n  (3,5)  (3,7)\n  1  0\n  1  0\n" in output


def hopper_kernel():
    """The example without its host code, with TMA atoms that are made only for their types."""
    example = (ROOT / "examples/cpp/gemm_hopper.cu").read_text()
    kernel = example.replace('#include "harness.hpp"', "").partition("int main(")[0]
    return (
        kernel
        + """
using Matrix = decltype(make_tensor((Element*)0, make_shape(1, 1), LayoutRight{}));
template <class Operation, class Stages, class Tile, class Blocks = _1>
using Tma = decltype(make_tma_atom(Operation{}, Matrix{}, Stages{}(_, _, 0), Tile{}, Blocks{}));
using A = Tma<SM90_TMA_LOAD, StagesA, TileA>;
using B = Tma<SM90_TMA_LOAD_MULTICAST, StagesB, TileB, _2>;
using Out = Tma<SM90_TMA_STORE, Pieces, Piece>;
template __global__ void multiply(
    Problem, __grid_constant__ const A, __grid_constant__ const B, __grid_constant__ const Out);
"""
    )


@pytest.mark.parametrize("source", [SOURCE, hopper_kernel()], ids=["tensors", "atoms"])
def test_nvrtc_takes_the_library(source):
    wheels, nvcc = importlib.util.find_spec("nvidia"), shutil.which("nvcc")
    folders = [*map(Path, wheels.submodule_search_locations)] if wheels else []
    folders += [Path(nvcc).resolve().parents[1] / "targets"] if nvcc else []
    found = [path for folder in folders for path in folder.glob("*/lib/libnvrtc.so.*")]
    if not found:
        pytest.skip("needs NVRTC")
    for builtins in found[0].parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(builtins)
    nvrtc, program, log = ctypes.CDLL(found[0]), ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"facts.cu", 0, None, None)
    words = [*OPTIONS, f"-I{ROOT}/include/compat", "-arch=compute_90a", "-default-device"]
    options = (ctypes.c_char_p * len(words))(*map(str.encode, words))
    status = nvrtc.nvrtcCompileProgram(program, len(words), options)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(log))
    text = ctypes.create_string_buffer(log.value)
    nvrtc.nvrtcGetProgramLog(program, text)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert (status, text.value.decode()) == (0, "")
