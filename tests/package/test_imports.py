"""Importing the package loads nothing that is slow or optional."""

import os
import subprocess
import sys
from pathlib import Path

import tegula

PROGRAM = """
import sys, ml_dtypes, numpy
before = set(sys.modules)
import tegula.cute, tegula.ops, tegula.triton.language
packages = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*sorted(packages - sys.stdlib_module_names))
print(any(library in open("/proc/self/maps").read() for library in ("libcuda", "libnvrtc")))
"""


def test_importing_loads_no_other_package_and_no_cuda_library():
    environment = os.environ | {"PYTHONPATH": str(Path(tegula.__file__).parents[1])}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert output.split() == ["tegula", "False"]
