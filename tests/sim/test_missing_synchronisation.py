"""Every wait, fence and barrier that `tegula.ops.matmul` needs is missed when it is taken out."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tegula

SYNCHRONISATION = re.compile(r"try_wait|wait_group|commit_group|\bfence\b|bar\.sync|cluster\.wait")
# A cluster barrier publishes an mbarrier's initialisation, and bulk stores finish by themselves.
# Barrier 1 only staggers the two warpgroups, for speed.
UNNEEDED = re.compile(r"fence\.mbarrier_init|bulk\.wait_group\.read 0|bar\.sync 1, 256")
SCRIPT = """
import numpy
from tegula.ops import _matmul_costs, matmul
plan = _matmul_costs.Plan(128, 256, 2, False, (2, 1), stages=4, buffers=2)
_matmul_costs.choose = lambda *_: plan
a = numpy.ones((8, 8), "f2")
matmul(a, a.T)
"""


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    settings = {"TEGULA_DUMP": str(folder), "TEGULA_TARGET": "sm_90a"}
    settings["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | settings, check=True)
    (path,) = folder.glob("*.ptx")
    return path.read_text().splitlines()


def multiply(lines):
    """One cluster does two tiles of five steps, so that every stage is used more than once."""
    random = np.random.default_rng(0)
    a, b = (random.integers(-2, 3, (rows, 320)).astype(np.float16) for rows in (256, 512))
    out = np.zeros((256, 512), np.float16)
    boxes = (a, 128), (b, 128), (out, 16)
    maps = [tegula.TensorMap(x[None], (1, rows, 64), 128) for x, rows in boxes]
    (kernel,) = tegula.load_ptx("\n".join(lines)).values()
    tiles, steps, last_corner = (1, 2), 5, (128 // 8, 256 // 8)
    kernel.launch(*maps, *tiles, steps, *last_corner, grid=2, block=384, cluster=2, smem=227 * 1024)
    return out, a.astype(np.float32) @ b.astype(np.float32).T


def removals(lines):
    """Sets of line numbers. The last waits of a pipeline imply each other, so they go together."""
    found, location = {}, None
    for number, line in enumerate(lines):
        if line.lstrip().startswith(".loc"):
            location = line
        elif SYNCHRONISATION.search(line) and not UNNEEDED.search(line):
            found.setdefault(location if "try_wait" in line else number, set()).add(number)
    return list(found.values())


def test_the_whole_kernel_is_right(lines):
    np.testing.assert_array_equal(*multiply(lines))


def test_each_removal_is_reported(lines):
    planted, missed = removals(lines), []
    for removed in planted:
        try:
            multiply(line for number, line in enumerate(lines) if number not in removed)
        except tegula.KernelFault:
            continue
        missed += [f"{number + 1}: {lines[number]}" for number in removed]
    assert len(planted) >= 20
    assert missed == []
