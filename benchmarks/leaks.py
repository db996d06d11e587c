"""What a million launches, and thousands of dropped compilations, leave behind.

    python benchmarks/leaks.py [--launches N] [--compilations N]

It uses a GPU, through PyTorch, if there is one. The status is 1 if anything grows steadily.
"""

import argparse
import ctypes
import dataclasses
import gc
import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import tegula.triton.language as tl
from tegula import _native, cute, triton

_ON_GPU = _native.gpu_count() > 0
# How much each measure may grow in all. Pools grow in steps until they hold the peak of garbage.
_SLACK = {"heap KiB": 512, "resident KiB": 16384, "objects": 500, "files": 0, "GPU KiB": 4096}


class _HeapStatistics(ctypes.Structure):
    """The result of glibc's `mallinfo2`."""

    _fields_ = [("numbers", ctypes.c_size_t * 10)]


def measures() -> dict[str, int]:
    gc.collect()
    gc.collect()
    heap = ctypes.CFUNCTYPE(_HeapStatistics)(("mallinfo2", ctypes.CDLL(None)))().numbers
    with open("/proc/self/statm") as file:
        pages = int(file.read().split()[1])
    on_gpu = 0
    if _ON_GPU:
        cuda = sys.modules["torch"].cuda
        cuda.synchronize()
        on_gpu = -cuda.mem_get_info()[0]  # which other processes change too
    return {
        "heap KiB": (heap[4] + heap[7]) // 1024,
        "resident KiB": pages * os.sysconf("SC_PAGESIZE") // 1024,
        "objects": sys.getallocatedblocks(),
        "files": len(os.listdir("/proc/self/fd")),
        "GPU KiB": on_gpu // 1024,
    }


def thread_kernel(step: int) -> Any:
    @cute.kernel
    def kernel(out: cute.Tensor, value: cute.Int32) -> None:
        if value > 0:
            out[0] += value * step

    @cute.jit
    def launch(out: cute.Tensor, value: cute.Int32) -> None:
        @dataclasses.dataclass
        class Grid:  # as programs define their shared storage
            blocks: int

        kernel(out, value).launch(grid=Grid(1).blocks)

    return launch


def block_kernel(step: int) -> Any:
    @triton.jit
    def kernel(out: Any, value: Any) -> None:
        if value > 0:
            tl.store(out, tl.load(out) + value * step)

    return kernel[(1,)]


def leaks(name: str, count: int, work: Callable[[int], object]) -> bool:
    """The first fifth fills what is bounded."""
    for turn in range(count, count + count // 5):
        work(turn)
    before, start = measures(), time.perf_counter()
    for turn in range(count):
        work(turn)
    each = (time.perf_counter() - start) / count
    grown = {key: value - before[key] for key, value in measures().items()}
    print(f"{name:22}{count:10,}{each * 1e6:10.2f}", *(f"{x:12}" for x in grown.values()))
    return any(grown[key] > most for key, most in _SLACK.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--launches", type=int, default=1_000_000 if _ON_GPU else 50_000)
    parser.add_argument("--compilations", type=int, default=2000)
    options = parser.parse_args()
    out: Any = np.zeros(1, np.int64)
    if _ON_GPU:
        import torch

        out = torch.zeros(1, dtype=torch.int64, device="cuda")
    print(f"{'':22}{'count':>10}{'µs each':>10}", *(f"{key:>12}" for key in _SLACK))
    found = []
    for name, make in (("cute", thread_kernel), ("triton", block_kernel)):
        if count := options.launches:
            out[0], launch = 0, make(1)
            found.append(leaks(f"{name} launches", count, lambda _, f=launch: f(out, 2)))
            assert out[0] == 2 * (count + count // 5)
        if count := options.compilations:
            found.append(leaks(f"{name} compilations", count, lambda n, f=make: f(n)(out, 2)))
    return int(any(found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TEGULA_CACHE_DIR"]:
        sys.exit(main())
