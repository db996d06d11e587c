"""Two ranks of a `torchrun` job, on this machine's loopback interface."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_ranks_share_an_empty_cache(device, tmp_path):
    if importlib.util.find_spec("torch") is None:
        pytest.skip("needs PyTorch")
    settings = {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "TEGULA_CACHE_DIR": str(tmp_path),
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command += [Path(__file__).with_name("torchrun_job.py"), "cuda" if device.is_gpu else "cpu"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("agrees") == 2
    assert any(tmp_path.glob("v1/[!.]*"))
