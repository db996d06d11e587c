"""The `tegula export` command, the CMake example, and whole programs that call exports."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tegula
from c_caller import OK
from tegula import _native

EXAMPLE = Path(__file__).parents[2] / "examples" / "export"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(tegula.__file__).parents[1])}
UNCHANGED = """
import cutlass.cute as cute
import triton
import triton.language as tl

@cute.kernel
def fill_kernel(x, value):
    x[cute.arch.block_idx()[0], cute.arch.thread_idx()[0]] = value

@cute.jit
def fill(x, value):
    fill_kernel(x, value).launch(grid=x.shape[0], block=x.shape[1])

@triton.jit
def negate(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, -tl.load(x + at, mask=at < n), mask=at < n)

if __name__ == "__main__":
    raise SystemExit("exporting does not run this")
"""


def run(*command, cwd=None):
    return subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, cwd=cwd)


def command(*arguments, cwd=None):
    return run(sys.executable, "-m", "tegula", *arguments, cwd=cwd)


def succeeds(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_calls_on_the_command_line_export_an_unchanged_file(stand_in, numbers, tmp_path):
    (tmp_path / "theirs.py").write_text(UNCHANGED)
    grid = "lambda meta: (triton.cdiv(meta['n'], 64),)"
    calls = "fill(float32[:, ::4], 1.0)", f"minus=negate[{grid}](int32[:], int32[:], 3, BLOCK=64)"
    output = succeeds(
        command("export", "theirs.py", *calls, "-o", "c", "--target=sm_80", cwd=tmp_path)
    )
    assert output == "c/fill.h c/fill.c\nc/minus.h c/minus.c\n"

    def load(name):
        texts = [(tmp_path / "c" / f"{name}.{ending}").read_text() for ending in "hc"]
        assert "for sm_80" in texts[0]
        return stand_in.load(tegula.Export(name, *texts))

    fill, minus = load("fill"), load("minus")
    x, y, out = numbers(3, 8), numbers(100, dtype=np.int32), numbers(100, dtype=np.int32)
    assert fill(x, 7.0).status == minus(y, out, 100).status == OK
    assert (x == 7).all() and (out == -y).all()
    assert "must be a multiple of 4" in fill(x[:, :6], 0.0).message
    assert "overlap" in minus(y, y, 100).message


@pytest.mark.parametrize(
    ("calls", "complaint"),
    [
        ([], "keeps no result of `tegula.export`"),
        (["fill"], "is not a call"),
        (["fil(float32[:])"], "name 'fil' is not defined"),
        (["int=fill(float32[1, 1], 1.0)"], "cannot be called 'int'\n  <command line>"),
        (["fill(float32[1, 1], 1.0)", "fill(float32[2, 2], 1.0)"], "two exports are called `fill`"),
    ],
)
def test_a_wrong_command_says_why_and_writes_nothing(calls, complaint, tmp_path):
    (tmp_path / "theirs.py").write_text(UNCHANGED)
    result = command("export", "theirs.py", *calls, cwd=tmp_path)
    assert result.returncode == 1 and complaint in result.stderr
    assert "Traceback" not in result.stderr and not list(tmp_path.glob("*.[ch]"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The example, and a program of this folder's that is linked with the same library."""
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    cmake = shutil.which("cmake", path=folders)
    if not (cmake and shutil.which("nvcc")):
        pytest.skip("needs CMake and the CUDA toolkit")
    folder = tmp_path_factory.mktemp("example")
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(both LANGUAGES C CXX)
        add_compile_options(-Wall -Wextra -pedantic -Werror)
        add_subdirectory("{EXAMPLE}" example)
        find_package(CUDAToolkit REQUIRED)
        add_executable(contexts "{Path(__file__).with_name("contexts.cpp")}")
        target_link_libraries(contexts PRIVATE kernels CUDA::cudart)
    """)
    succeeds(
        run(cmake, "-S", folder, "-B", folder / "build", f"-DPython_EXECUTABLE={sys.executable}")
    )
    succeeds(run(cmake, "--build", folder / "build"))
    return folder / "build"


@pytest.fixture(params=["sim", "gpu"])
def start(request):
    if request.param == "sim":
        return lambda program: command("check", "--", program)
    if _native.gpu_count() == 0:
        pytest.skip("needs a GPU")
    return lambda program: run(program, "gpu")


def test_the_example_runs(built, start):
    lines = succeeds(start(built / "example" / "example")).splitlines()
    assert lines[:2] == [
        "all 37 sums are right",
        "refused: `x.shape[1]` is 999, but must be a multiple of 4",
    ]


def test_threads_graphs_and_new_contexts_get_their_modules(built, start):
    assert succeeds(start(built / "contexts")) == "done\n"


def test_a_machine_without_a_gpu_gets_a_status(tmp_path):
    if shutil.which("cc") is None:
        pytest.skip("needs a C compiler")
    _, source = tegula.export(lambda: None, name="idle").write(tmp_path)
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "idle.h"\n'
        "int main(void) { tegula_error e; int s = idle_load(&e); puts(e.message); return s; }"
    )
    succeeds(run("cc", source, "main.c", "-ldl", "-pthread", cwd=tmp_path))
    result = run("env", "CUDA_VISIBLE_DEVICES=", "./a.out", cwd=tmp_path)
    assert result.returncode == 3 and "driver" in result.stdout
