"""A real client, unmodified: on a GPU if PyTorch has one, and else on the simulator."""

import importlib.util
import os
import pathlib
import subprocess
import sys

import pytest


@pytest.mark.timeout(300)
def test_liger_kernel_agrees_with_pytorch():
    for package in ("torch", "liger_kernel"):
        if importlib.util.find_spec(package) is None:
            pytest.skip(f"needs {package}")
    script = pathlib.Path(__file__).with_name("liger_client.py")
    done = subprocess.run(
        [sys.executable, "-m", "tegula", "run", str(script)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == {"rms_norm", "layer_norm", "swiglu", "rope", "cross_entropy"}
