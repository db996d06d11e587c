"""Faults that users of other tile compilers have met: a file for each kind, in every dialect."""

import shutil
import subprocess
from pathlib import Path

import pytest

from cuda_programs import run_program

PROGRAM = Path(__file__).parent / "programs/faults.cu"


@pytest.fixture
def cpp(device):
    """Gives the lines that one case of the C++ program prints. All cases share one build."""

    def run(case, status=0):
        return run_program(device, PROGRAM, case, "--", "-std=c++17", status=status).splitlines()

    return run


@pytest.fixture(scope="session")
def cpp_errors():
    """What the compiler says of the C++ cases that must not compile."""
    if shutil.which("g++") is None:
        pytest.skip("needs g++")
    include, source = Path(__file__).parents[2] / "include", PROGRAM.with_name("refused.cpp.in")
    command = ["g++", "-std=c++20", "-fsyntax-only", f"-I{include}", "-x", "c++", source]
    return subprocess.run(command, capture_output=True, text=True).stderr
