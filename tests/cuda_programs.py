"""Builds and runs programs that use the C++ library, on the simulator and on a GPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tegula


def run_program(device, source, *arguments, status=0):
    """Gives what a program printed. It is built once for all the arguments that it is run with."""
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    where = [] if device.is_gpu else ["--check"]
    package = str(Path(tegula.__file__).parents[1])
    result = subprocess.run(
        [sys.executable, "-m", "tegula", "run", *where, source, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": package, "TEGULA_TARGET": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert status or not result.stderr, result.stderr
    return result.stdout + result.stderr
