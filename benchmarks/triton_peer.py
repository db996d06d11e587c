"""Runs the examples through Tegula and through Triton, each with its best configuration.

It compares their speed, the time from source to PTX, the first call with cold caches, and the cost
of a warm launch. Triton compiles in other processes, and the race then finds its results on disk.
"""

import argparse
import functools
import importlib
import math
import multiprocessing
import os
import pathlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import race
import torch
from triton_cases import CASES, Case

import tegula
from tegula import triton as ours

sys.path.append(str(pathlib.Path(__file__).parent.parent / "examples" / "triton"))
from example_loader import load, use_configuration

_ROTATED_BYTES = 200_000_000
_TOLERANCE = 1e-2
_WAITING_AT_ONCE = 3  # more would also wait for each other, in the driver


def configured(case: Case, compiler: str, index: int) -> Any:
    module = load(case.example, compiler)
    use_configuration(module, index)
    return module


@functools.cache
def indices_of(name: str) -> range:
    """Of the configurations. An attention's backward kernels have fewer than its forward one."""
    module = load(CASES[name].example)
    if name == "attention_backward":
        return range(len(module.KEY_CONFIGS))
    return range(use_configuration(module, 0))


def compile_by_triton(name: str, index: int) -> bool:
    """Whether the configuration fits."""
    import triton

    case = CASES[name]
    try:
        case.run(configured(case, "Triton", index), *case.make())
    except triton.OutOfResources:
        return False
    torch.cuda.synchronize()
    return True


def compile_by_tegula(case: Case, module: Any, tensors: Sequence[Any]) -> bool:
    try:
        case.run(module, *tensors)
    except ours.OutOfResources:
        return False
    return True


def first_call(case: Case, compiler: str, index: int) -> float:
    module, tensors = configured(case, compiler, index), case.make()
    torch.cuda.synchronize()
    start = time.perf_counter()
    case.run(module, *tensors)
    seconds = time.perf_counter() - start
    torch.cuda.synchronize()
    return seconds


def waits(name: str, index: int) -> tuple[float, float, float, float]:
    """Seconds to PTX and of the first call, for Tegula and then Triton, in a worker.

    Both have compiled another kernel already, and Triton keeps the launchers that it built in C.
    """
    import triton

    to_ptx = {"Tegula": 0.0, "Triton": 0.0}

    def listen(times: Any, **_: Any) -> None:
        stages = sum(taken for stage, taken in times.lowering_stages if stage != "cubin")
        to_ptx["Triton"] += (times.ir_initialization + stages) / 1e6

    def subscript(kernel: Any, grid: Any) -> Callable[..., Any]:
        def launch(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            kernel.warmup(*args, grid=grid, **kwargs)
            to_ptx["Tegula"] += time.perf_counter() - start
            return kernel.run(*args, grid=grid, **kwargs)

        return launch

    triton.knobs.compilation.always_compile = True
    triton.knobs.compilation.listener = listen
    ours.JITFunction.__getitem__ = subscript
    results = []
    with tempfile.TemporaryDirectory() as os.environ["TEGULA_CACHE_DIR"]:
        for compiler in to_ptx:
            halves = torch.ones(16, 16, device="cuda", dtype=torch.float16)
            warm_up = "add" if name == "softmax" else "softmax"
            module = configured(CASES[warm_up], compiler, 0)
            CASES[warm_up].run(module, *([halves[0]] * 3 if name == "softmax" else [halves] * 2))
            to_ptx[compiler] = 0.0
            seconds = first_call(CASES[name], compiler, index)
            results += [to_ptx[compiler], seconds]
    return results[0], results[1], results[2], results[3]


def error_of(results: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> float:
    pairs = zip(results, expected, strict=True)
    errors = [float((x.float() - y).norm() / y.norm()) for x, y in pairs]
    return math.inf if any(map(math.isnan, errors)) else max(errors)


def quickest(
    case: Case, compiler: str, modules: dict[int, Any], tensors: Sequence[Any], expected: Any
) -> int | None:
    """The best configuration's index. Every one must give the right result."""
    times = {}
    for index, module in modules.items():
        run = functools.partial(case.run, module, *tensors)
        for result in run():
            result.fill_(math.nan)
        if expected and not (error := error_of(run(), expected)) < _TOLERANCE:
            print(f"{case.name}: {compiler}'s configuration {index} is WRONG, by {error:.1e}")
            return None
        times[index] = ours.testing.do_bench(run, warmup=0, rep=6, return_mode="median")
    rates = "  ".join(f"{i}: {rate_of(case, taken / 1e3):.0f}" for i, taken in times.items())
    print(f"  {case.name}, {compiler} by configuration   {rates}", flush=True)
    return min(times, key=times.__getitem__, default=None)


def rate_of(case: Case, seconds: float) -> float:
    return case.work / seconds / (1e12 if case.is_product else 1e9)


def compare(case: Case, modules: dict[str, dict[int, Any]]) -> tuple[str, float | None, int] | None:
    """A line of the table, Tegula's speed over Triton's, and Tegula's best configuration."""
    sets = [case.make()]
    sets += [case.make() for _ in range(_ROTATED_BYTES // sum(x.nbytes for x in sets[0]))]
    peer = next(iter(modules.get("Triton", {}).values()), None)
    reference = case.vendor or (peer and functools.partial(case.run, peer))
    expected = reference and [x.float() for x in reference(*sets[0])]
    best = {name: quickest(case, name, each, sets[0], expected) for name, each in modules.items()}
    if None in best.values():
        return None
    contenders = {name: functools.partial(case.run, modules[name][i]) for name, i in best.items()}
    if peer:
        theirs = [x.float() for x in contenders["Triton"](*sets[0])]
        if not (error := error_of(contenders["Tegula"](*sets[0]), theirs)) < _TOLERANCE:
            print(f"{case.name}: the compilers DISAGREE, by {error:.1e}")
            return None
    others = {"PyTorch": case.vendor, "preparation": case.vendor_preparation}
    contenders |= {name: run for name, run in others.items() if run}
    seconds = race.race(contenders, sets, calls=6 if case.is_product else 20, rounds=5)
    if "preparation" in seconds:
        seconds["PyTorch"] -= seconds.pop("preparation")
    line = f"{case.name:24}{'TFLOP/s' if case.is_product else 'GB/s':8}"
    line += "  ".join(f"{name} {rate_of(case, taken):5.0f}" for name, taken in seconds.items())
    for name in [x for x in ("Triton", "PyTorch") if x in seconds][:1]:
        line += f"  Tegula/{name} {seconds[name] / seconds['Tegula']:.3f}"
    return line, seconds["Triton"] / seconds["Tegula"] if peer else None, best["Tegula"] or 0


def warm_launches(compilers: Sequence[str]) -> None:
    x, y, out = torch.ones(3, 1024, device="cuda")
    calls = {"torch.add": lambda: torch.add(x, y, out=out)}
    for compiler in compilers:
        tuned = load("add", compiler).add_kernel
        calls[compiler] = lambda kernel=tuned.fn: kernel[(1,)](x, y, out, 1024, BLOCK=1024)
        calls[f"{compiler}, autotuned"] = lambda kernel=tuned: kernel[(1,)](x, y, out, 1024)
    turns: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(21):
        for name, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(200):
                call()
            turns[name].append((time.perf_counter() - start) / 200 * 1e6)
    cost = {name: statistics.median(taken) for name, taken in turns.items()}
    print("\nA warm launch, µs:", "   ".join(f"{name} {x:.1f}" for name, x in cost.items()))
    for name in sorted(cost.keys() & {"Triton", "torch.add"}):
        print(f"  {name} over Tegula {cost[name] / cost['Tegula']:.2f}")


def report_waits(workers: ProcessPoolExecutor, indices: dict[str, int]) -> None:
    with ThreadPoolExecutor(_WAITING_AT_ONCE) as few:
        found = few.map(lambda name: workers.submit(waits, name, indices[name]).result(), indices)
    print(f"\n{'Waiting, ms':24}{'source to PTX':>27}{'first call, cold':>27}")
    print(f"{'':24}" + f"{'Tegula':>9}{'Triton':>9}{'ratio':>9}" * 2)
    ratios = []
    for name, seconds in zip(indices, found, strict=True):
        to_ptx, first, their_ptx, their_first = (1e3 * x for x in seconds)
        ratios.append((their_ptx / to_ptx, their_first / first))
        cells = to_ptx, their_ptx, ratios[-1][0], first, their_first, ratios[-1][1]
        print(f"{name:24}" + "".join(f"{x:9.1f}" for x in cells))
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(f"{'geometric mean':24}" + "".join(f"{x:27.1f}" for x in means))


def fitting(case: Case, jobs: dict[int, tuple[Any, Future[bool]]]) -> dict[int, Any]:
    modules = {}
    for index, (module, job) in jobs.items():
        try:
            if job.result():
                modules[index] = module
        except tegula.CompileError as error:
            print(f"{case.name}: configuration {index} FAILS: {error}")
    return modules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; `attention+` is a prefix")
    parser.add_argument("--ours", action="store_true", help="race only cuBLAS, cuDNN and PyTorch")
    parser.add_argument("--configurations", type=int, nargs="+", help="only these, by index")
    parser.add_argument("--speed-only", action="store_true", help="leave out waits and launches")
    options = parser.parse_args()
    wanted = [*options.cases] or ["+"]
    prefixes = tuple(x[:-1] for x in wanted if x.endswith("+"))
    names = [name for name in CASES if name in wanted or name.startswith(prefixes)]
    if not names:
        parser.error("there is no such case")
    chosen = options.configurations
    indices = {x: [i for i in indices_of(x) if not chosen or i in chosen] for x in names}
    compilers = ["Tegula"] if options.ours else ["Tegula", "Triton"]

    # The workers are forked before this process touches the GPU.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    cores = len(os.sched_getaffinity(0))
    workers = ProcessPoolExecutor(max(cores - 2, 1), multiprocessing.get_context("fork"))
    jobs: dict[str, dict[str, Any]] = {name: {} for name in names}
    if "Triton" in compilers:
        importlib.import_module("triton")
        pairs = [(name, i) for name in reversed(names) for i in indices[name]]
        started = [workers.submit(compile_by_triton, *pair) for pair in pairs]
        for (name, i), job in zip(pairs, started, strict=True):
            jobs[name].setdefault("Triton", {})[i] = configured(CASES[name], "Triton", i), job
    race.announce("The examples in bfloat16")
    with ThreadPoolExecutor(cores) as threads:
        for name in reversed(names):
            case, tensors = CASES[name], CASES[name].make()
            modules = {i: configured(case, "Tegula", i) for i in indices[name]}
            jobs[name]["Tegula"] = {
                i: (module, threads.submit(compile_by_tegula, case, module, tensors))
                for i, module in modules.items()
            }
    compiled = {x: {y: fitting(CASES[x], jobs[x][y]) for y in compilers} for x in names}

    results = {name: row for name in names if (row := compare(CASES[name], compiled[name]))}
    print("", *(line for line, _, _ in results.values()), sep="\n")
    if ratios := {name: ratio for name, (_, ratio, _) in results.items() if ratio}:
        print(f"The least Tegula/Triton: {min(ratios.values()):.3f}")
    if products := [ratio for name, ratio in ratios.items() if CASES[name].is_product]:
        print(f"Its geometric mean over products: {statistics.geometric_mean(products):.3f}")
    if not options.speed_only:
        warm_launches(compilers)
    if ratios and not options.speed_only:
        shared = {x: compiled[x]["Tegula"].keys() & compiled[x]["Triton"].keys() for x in results}
        best = {x: i if i in shared[x] else min(shared[x]) for x, (_, _, i) in results.items()}
        distinct = [name for name in results if CASES[name].has_own_kernel]
        report_waits(workers, {name: best[name] for name in distinct})
    workers.shutdown()
    if missing := [name for name in names if name not in results]:
        raise SystemExit(f"there is no result for {', '.join(missing)}")


if __name__ == "__main__":
    main()
