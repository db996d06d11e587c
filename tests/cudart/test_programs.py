"""Right programs give the right results, with nothing reported."""

import pytest

from tegula import _native

BLOCKS = [f"block {name} of 512: right" for name in ("reduce", "scan", "sort")]
DEVICE = [
    f"device {name} of {count}: right"
    for count in (1000, 50001)
    for name in ("reduce", "scan", "sort")
]
FEATURES = [
    "printf: a b 2.50 -7 text",
    "cooperative: 99 98",
    "threads: 240",
    "3D: 99 7 10 11 18 19 22 23",
    "pools: 1 5",
]
HOPPER_FEATURES = ["tensor map: 38", "clusters: 1 0 3 2"]


def lines_of(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


@pytest.mark.timeout(300)
def test_cub_and_thrust(command, programs):
    result = command("run", "--check", programs / "cub.cu")
    assert lines_of(result) == [*BLOCKS, *DEVICE, "thrust: right"]


def test_cub_built_for_debugging(command, programs):
    result = command("run", "--check", programs / "cub.cu", "--", "-G", "-DBLOCKS_ONLY")
    assert lines_of(result) == BLOCKS


def test_features_of_an_h100(command, programs):
    result = command("run", "--check", programs / "features.cu")
    assert lines_of(result) == ["sm_90, 132 multiprocessors", *FEATURES, *HOPPER_FEATURES]


def test_features_of_an_a100_with_a_stream_for_each_thread(command, programs):
    arguments = [programs / "features.cu", "--", "--default-stream", "per-thread"]
    result = command("run", "--check", *arguments, TEGULA_TARGET="sm_80")
    assert lines_of(result) == ["sm_80, 108 multiprocessors", *FEATURES]


@pytest.mark.skipif(_native.gpu_count() == 0, reason="needs a GPU")
def test_a_gpu_prints_the_same(command, programs):
    device, *lines = lines_of(command("run", programs / "features.cu"))
    assert lines == FEATURES + HOPPER_FEATURES * (not device.startswith("sm_8"))


def test_error_codes_are_the_real_runtimes(command, build, programs):
    program = build(programs / "error_codes.cu")
    printed = command("check", "--", program).stdout
    for fault in ("address", "alignment", "assertion", "trap"):
        printed += f"-- {fault}\n" + command("check", "--warn-only", "--", program, fault).stdout
    assert printed.splitlines() == (programs / "error_codes.txt").read_text().splitlines()
