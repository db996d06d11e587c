"""Builds the C++ examples against Tegula and against CuTe, and races them and cuBLAS.

cpp.py build FOLDER CUTLASS_INCLUDE_FOLDER    compares the builds, and keeps the programs
cpp.py race FOLDER                            times them, on a Hopper GPU with PyTorch
"""

import os
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = {
    "strided_copy": ROOT / "benchmarks/strided_copy.cu",
    **{
        name: ROOT / f"examples/cpp/{name}.cu"
        for name in ["tiled_copy", "transpose", "gemm_fma", "gemm_mma", "gemm_hopper"]
    },
}
RUNS = [
    ("tiled_copy", (8200, 8200)),
    ("transpose", (8200, 8200)),
    ("gemm_fma", (4096, 4096, 4096)),
    ("gemm_mma", (4096, 4096, 4096)),
    ("gemm_hopper", (4096, 4096, 4096)),
    ("gemm_hopper", (8192, 8192, 8192)),
]
FLAGS = ["-O3", "-DNDEBUG", "-gencode=arch=compute_90a,code=sm_90a", "-Xptxas=-v"]
BURSTS, LAUNCHES, REST_SECONDS = 11, 8, 0.03  # as in the examples' harness


@dataclass
class Build:
    seconds: float  # of processor time, which other builds do not disturb
    local_bytes: int


def build(source: Path, flags: list[str], program: Path) -> Build:
    with program.with_suffix(".log").open("w+") as log:
        command = ["nvcc", *FLAGS, *flags, source, "-o", program]
        _, status, usage = os.wait4(subprocess.Popen(command, stderr=log).pid, 0)
        log.seek(0)
        text = log.read()
    if status:
        raise SystemExit(text)
    frames = [int(size) for size in re.findall(r"(\d+) bytes stack frame", text)]
    return Build(usage.ru_utime + usage.ru_stime, max(frames))


def microseconds(program: Path, sizes: tuple[int, ...]) -> float:
    """The program checks its result first, and fails if that is wrong."""
    printed = subprocess.check_output([program, *map(str, sizes), "--time"], text=True)
    return statistics.median(map(float, printed.partition("microseconds:")[2].split()))


def cublas_microseconds(m: int, n: int, k: int) -> float:
    import torch

    a, b, c = (
        torch.empty(shape, device="cuda", dtype=torch.bfloat16).uniform_(-1, 1)
        for shape in [(m, k), (n, k), (m, n)]
    )
    bursts = []
    for _ in range(BURSTS):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        time.sleep(REST_SECONDS)
        torch.mm(a, b.T, out=c)
        start.record()
        for _ in range(LAUNCHES):
            torch.mm(a, b.T, out=c)
        stop.record()
        stop.synchronize()
        bursts.append(1000 * start.elapsed_time(stop) / LAUNCHES)
    return statistics.median(bursts)


def compare_builds(folder: Path, cutlass: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    libraries = {
        "CuTe": ["-std=c++17", "--expt-relaxed-constexpr", f"-I{cutlass}"],
        "Tegula": ["-std=c++20", f"-I{ROOT}/include", f"-I{ROOT}/include/compat"],
    }
    empty = folder / "empty.cu"
    empty.write_text("__global__ void nothing() {}\nint main() {}\n")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        floor = pool.submit(build, empty, libraries["Tegula"], folder / "empty")
        jobs = {
            (name, library): pool.submit(build, source, flags, folder / f"{name}_{library}")
            for library, flags in libraries.items()
            for name, source in SOURCES.items()
        }
    builds = {key: job.result() for key, job in jobs.items()}

    print(f"Seconds to build ({floor.result().seconds:.1f} for an empty program), and local memory")
    for name in SOURCES:
        theirs, ours = builds[name, "CuTe"], builds[name, "Tegula"]
        print(
            f"{name:14}CuTe {theirs.seconds:5.1f}  Tegula {ours.seconds:5.1f}  "
            f"{theirs.seconds / ours.seconds:.1f} times as fast  "
            f"local bytes {theirs.local_bytes} and {ours.local_bytes}",
            flush=True,
        )


def race(folder: Path) -> None:
    print("Microseconds a launch, and Tegula's speed over each rival's")
    for name, sizes in RUNS:
        ours = microseconds(folder / f"{name}_Tegula", sizes)
        rivals = {"CuTe": microseconds(folder / f"{name}_CuTe", sizes)}
        if name == "gemm_hopper":
            rivals["cuBLAS"] = cublas_microseconds(*sizes)
        results = "".join(f"  {rival} {us:7.1f} ({us / ours:.3f})" for rival, us in rivals.items())
        print(f"{name:14}{' x '.join(map(str, sizes)):20}Tegula {ours:7.1f}{results}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", folder, cutlass]:
            compare_builds(Path(folder), cutlass)
        case ["race", folder]:
            race(Path(folder).absolute())
        case _:
            raise SystemExit(__doc__)
