"""The C++ examples give right results. Each checks its own against the host."""

import re
import shutil
import subprocess

import pytest


@pytest.mark.parametrize("name", ["tiled_copy", "transpose", "gemm_fma", "gemm_mma", "gemm_hopper"])
def test_an_example_is_right(run, name):
    assert run(f"examples/cpp/{name}.cu") == "right\n"


def test_the_hopper_product_takes_several_tiles_in_a_block(run):
    assert run("examples/cpp/gemm_hopper.cu", 2310, 1800, 8) == "right\n"


def test_tma_refuses_a_pitch_that_it_cannot_follow(run):
    printed = run("examples/cpp/gemm_hopper.cu", 64, 64, 511, status=-6)
    assert "multiples of 16 below 2^40, not 1022 bytes" in printed


def test_tma_refuses_a_store_that_would_overrun_its_rows(run):
    printed = run("examples/cpp/gemm_hopper.cu", 1, 233, 64, status=-6)
    assert "would overrun rows of 466 bytes" in printed


def test_a_wide_atom_under_a_predicate_stays_one_access(root, tmp_path):
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    paths = [f"-I{root}/include", f"-I{root}/include/compat", root / "examples/cpp/tiled_copy.cu"]
    subprocess.run(["nvcc", "-std=c++20", "-ptx", *paths], check=True, cwd=tmp_path)
    ptx = (tmp_path / "tiled_copy.ptx").read_text()
    assert re.findall(r"(ld|st)\.global\.(\w+)", ptx) == [("ld", "v4")] * 4 + [("st", "v4")] * 4
