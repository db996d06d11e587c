"""Another project builds against the library, installed or as a subdirectory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
#include <cutlass/array.h>
#include <tegula/numbers.hpp>
static_assert(__cplusplus >= 202002L);
int main() { return int(cutlass::Array<tegula::half_t, 2>{tegula::half_t(7)}[0]); }
"""


def cmake(*arguments):
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    program = shutil.which("cmake", path=folders) or pytest.skip("needs CMake")
    result = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def build_and_run(folder, language, suffix, finding, *options):
    (folder / f"main.{suffix}").write_text(PROGRAM)
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user LANGUAGES {language})
        set(CMAKE_CXX_STANDARD 17)
        {finding}
        add_executable(user main.{suffix})
        target_link_libraries(user PRIVATE tegula::tegula)
    """)
    cmake("-S", folder, "-B", folder / "build", *options)
    cmake("--build", folder / "build")
    return subprocess.run([folder / "build/user"]).returncode


@pytest.fixture
def source(root):
    if not (root / "CMakeLists.txt").is_file():
        pytest.skip("needs the whole source tree")
    return root


def test_add_subdirectory_gives_only_the_headers(source, tmp_path):
    assert build_and_run(tmp_path, "CXX", "cpp", f'add_subdirectory("{source}" tegula)') == 7


def test_find_package_finds_what_the_wheel_holds(source, tmp_path):
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    cmake("-S", source, "-B", tmp_path / "library", "-DTEGULA_PYTHON=OFF", "-DSKBUILD=2")
    cmake("--install", tmp_path / "library", "--prefix", tmp_path / "staged")
    (tmp_path / "staged").rename(tmp_path / "site-packages")
    prefix = f"-DCMAKE_PREFIX_PATH={tmp_path}/site-packages/tegula"
    assert build_and_run(tmp_path, "CUDA", "cu", "find_package(tegula 0.1 REQUIRED)", prefix) == 7
