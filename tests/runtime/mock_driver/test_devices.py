"""Several GPUs, and the driver's handles, against a mock of the driver."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    if (compiler := shutil.which("cc")) is None:
        pytest.skip("needs a C compiler")
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    subprocess.run([compiler, "-shared", "-fPIC", HERE / "driver.c", "-o", library], check=True)
    library.with_name("libnvidia-ptxjitcompiler.so.1").symlink_to(library)
    return library.parent


@pytest.mark.parametrize(
    "scenario",
    [
        "each_gpu_has_its_own_modules",
        "the_threads_context_is_left_as_it_was",
        "a_rank_touches_only_its_own_gpu",
        "dropped_compilations_are_unloaded",
        "launches_and_tuning_keep_no_handle",
        "python_runs_while_the_driver_blocks",
        "two_threads_load_one_kernel",
        "checked_threads_share_a_tensor",
        "eight_processes_compile_one_kernel",
        "a_forked_child_is_told_that_it_has_no_gpu",
        "python_ends_while_daemons_launch",
    ],
)
def test_with_a_mock_driver(driver, scenario, tmp_path):
    settings = {k: v for k, v in os.environ.items() if not k.startswith("TEGULA_")} | {
        "LD_LIBRARY_PATH": str(driver),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "TEGULA_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, HERE / "scenarios.py", scenario]
    result = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
