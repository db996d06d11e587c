"""`copy` uses wide accesses where they are aligned, and only there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tegula

ROOT = Path(__file__).parents[2]
PROGRAM = ROOT / "tests/cpp/programs/wide_copies.cu"

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")


def test_a_tile_lands_right_at_every_pitch_and_alignment():
    environment = os.environ | {"PYTHONPATH": str(Path(tegula.__file__).parents[1])}
    command = [sys.executable, "-m", "tegula", "run", PROGRAM]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (result.returncode, result.stdout) == (0, "0 0 wrong\n"), result.stderr


def test_aligned_runs_move_whole_and_fragments_stay_in_registers():
    folders = [f"-I{ROOT}/include", f"-I{ROOT}/include/compat"]
    command = ["nvcc", "-std=c++20", "-DNDEBUG", *folders, "-ptx", PROGRAM, "-o", "/dev/stdout"]
    ptx = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for access in ("st.shared.v4", "st.global.v4", "ld.global.v4"):
        assert access in ptx
    assert ".local" not in ptx
