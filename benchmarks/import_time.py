"""Prints how long each part of the package takes to import, once NumPy is loaded."""

import os
import statistics
import subprocess
import sys
import tempfile

MODULES = ("tegula", "tegula.cute", "tegula.triton.language", "tegula.ops")
PROGRAM = """
import sys, time
start = time.perf_counter()
import numpy
middle = time.perf_counter()
__import__(sys.argv[1])
print(middle - start, time.perf_counter() - middle)
"""


def milliseconds(module: str, bytecode: str) -> list[float]:
    """For NumPy and then for the module, in a new process."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, module], env=environment)
    return [1e3 * float(seconds) for seconds in output.split()]


def main() -> None:
    with tempfile.TemporaryDirectory() as bytecode:
        for module in MODULES:
            milliseconds(module, bytecode)  # writes the bytecode, as an installation does
            runs = [milliseconds(module, bytecode) for _ in range(9)]
            peer, ours = map(statistics.median, zip(*runs, strict=True))
            print(f"{module:24} {ours:4.0f} ms, {ours / peer:.2f} of NumPy's {peer:.0f} ms")


if __name__ == "__main__":
    main()
