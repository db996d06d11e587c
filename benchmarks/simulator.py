"""Measures the simulator, with all its checks: its speed against Triton's interpreter, how its
time grows with the data, and its shadow memory.

It needs Triton and PyTorch, but no GPU: the simulator runs the PTX that Triton compiles.
"""

import argparse
import os
import pathlib
import re
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tegula

sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / "tests" / "sim" / "triton_ptx"))
import kernels


class Problem(NamedTuple):
    name: str
    tile: int
    grid: tuple[int, ...]
    tensors: list[Any]  # the last is the result
    sizes: list[int]
    expected: Any
    tolerance: float = 1e-7

    def check(self) -> None:
        np.testing.assert_allclose(self.tensors[-1], self.expected, rtol=1e-3, atol=self.tolerance)
        self.tensors[-1].fill(np.nan)


def normal(dtype: Any, *shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32).astype(dtype, copy=False)


def add(scale: int = 1) -> Problem:
    count = scale << 20
    a, b = normal(np.float32, 2, count)
    return Problem("add", 1024, (count // 1024,), [a, b, np.ones_like(a)], [count], a + b)


def softmax(scale: int = 1) -> Problem:
    x = normal(np.float32, 1024 * scale, 1024)
    expected = np.exp(x)
    expected /= expected.sum(1, keepdims=True)
    return Problem("softmax", 1024, (len(x),), [x, np.ones_like(x)], [1024], expected)


def matmul() -> Problem:
    a, b = normal(np.float16, 2, 512, 512)
    expected = a.astype(np.float32) @ b.astype(np.float32)
    return Problem("matmul", 128, (4, 4), [a, b, np.ones_like(expected)], [512] * 3, expected, 1e-3)


def ptx_kernel(parameters: str, body: str) -> str:
    return f""".version 8.0
        .target sm_90a
        .address_size 64
        .visible .entry kernel({parameters}) {{
        .reg .pred p; .reg .b32 thread, block, i, v, x, y, z; .reg .b64 a, b;
        mov.u32 thread, %tid.x; mov.u32 block, %ctaid.x;
        {body}
        }}"""


# Each block leaves a sum and draws a ticket. The one with the last ticket adds up the sums.
LAST_BLOCK = ptx_kernel(
    ".param .u64 data, .param .u64 sums, .param .u64 tickets, .param .u64 total",
    """.shared .u32 sum; setp.eq.u32 p, thread, 0; @p st.shared.u32 [sum], 0; bar.sync 0;
    mad.lo.u32 i, block, 256, thread; ld.param.u64 a, [data]; mad.wide.u32 a, i, 4, a;
    ld.global.u32 v, [a]; redux.sync.add.u32 v, v, -1;
    setp.eq.u32 p, %laneid, 0; @p red.shared.add.u32 [sum], v; bar.sync 0;
    setp.ne.u32 p, thread, 0; @p exit;
    ld.shared.u32 v, [sum]; ld.param.u64 a, [sums]; mad.wide.u32 b, block, 4, a;
    st.global.u32 [b], v; membar.gl; mov.u32 i, %nctaid.x; sub.u32 i, i, 1;
    ld.param.u64 b, [tickets]; atom.global.inc.u32 x, [b], i; setp.ne.u32 p, x, i; @p exit;
    mov.u32 v, 0;
    next: mad.wide.u32 b, i, 4, a; ld.global.u32 x, [b]; add.u32 v, v, x;
    setp.ne.u32 p, i, 0; sub.u32 i, i, 1; @p bra next;
    cvt.rn.f32.u32 v, v; ld.param.u64 b, [total]; st.global.u32 [b], v;""",
)


def last_block(scale: int = 1) -> Problem:
    blocks = 1024 * scale
    data = np.arange(256 * blocks, dtype=np.uint32) % 5
    tensors = [data, np.zeros(blocks, np.uint32), np.zeros(1, np.uint32), np.zeros(1, np.float32)]
    return Problem("last_block", 256, (blocks,), tensors, [], data.sum())


def simulated(problem: Problem) -> Callable[[], None]:
    if problem.name == "last_block":
        kernel = tegula.load_ptx(LAST_BLOCK)["kernel"]
        return lambda: kernel.launch(*problem.tensors, grid=problem.grid, block=problem.tile)
    ptx = kernels.compile_ptx(problem.name, 90, problem.tile)
    _, threads, smem = map(int, re.findall(r"=(\d+)", ptx.partition("\n")[0]))
    arguments = [*problem.tensors, *problem.sizes, None, None]
    # Parsing the PTX is part of what is timed.
    return lambda: tegula.load_ptx(ptx)[problem.name].launch(
        *arguments, grid=problem.grid, block=threads, smem=smem
    )


def interpreted(problem: Problem) -> Callable[[], None]:
    import torch
    from triton.runtime.interpreter import InterpretedFunction

    kernel = InterpretedFunction(getattr(kernels, problem.name).fn)
    arguments = [*map(torch.from_numpy, problem.tensors), *problem.sizes]
    return lambda: kernel[problem.grid](*arguments, BLOCK=problem.tile)


def seconds(
    problem: Problem,
    run: Callable[[], None],
    repeats: int,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The median of several runs, each of which is checked."""
    times = []
    for _ in range(repeats):
        start = clock()
        run()
        times.append(clock() - start)
        problem.check()
    return float(np.median(times))


def growth(make: Callable[[int], Problem]) -> tuple[float, float]:
    """The processor's time for a problem, and how many times more ten times its data takes."""
    small, large = make(1), make(10)
    run_small, run_large = simulated(small), simulated(large)
    # The two take turns, so that a change in the machine's load affects both.
    pairs = [
        (
            seconds(small, run_small, 5, time.process_time),
            seconds(large, run_large, 1, time.process_time),
        )
        for _ in range(7)
    ]
    return float(np.median([a for a, _ in pairs])), float(np.median([b / a for a, b in pairs]))


class Pattern(NamedTuple):
    """Every thread increments one element, so the shadow holds its read, its write and what it
    was before. Or else threads of different blocks read each element."""

    width: int
    pitch: int
    scattered: bool = False
    readers: int = 0

    def shadow_per_byte(self) -> float:
        count = min((1 << 23) // self.width, (1 << 29) // self.pitch, 1 << 21)
        data = np.ones(count * self.pitch, np.uint8)
        kind = {1: "u8", 2: "u16", 4: "u32", 16: "v4.u32"}[self.width]
        value = "{v, x, y, z}" if self.width == 16 else "v"
        # Multiplying by an odd number and folding the high bits in both permute the elements.
        mix = f"mul.lo.u32 i, i, 0x9E3779B1; and.b32 i, i, {count - 1};"
        mix += "shr.u32 x, i, 9; xor.b32 i, i, x;"
        # Even readers have a store, which never runs: memory that cannot change has no shadow.
        text = ptx_kernel(
            ".param .u64 data",
            f"""mad.lo.u32 i, block, 256, thread; and.b32 i, i, {count - 1};
            {mix * 2 * self.scattered}
            ld.param.u64 a, [data]; mad.wide.u32 a, i, {self.pitch}, a;
            ld.global.{kind} {value}, [a]; add.u32 v, v, 1;
            setp.{"eq" if self.readers else "ne"}.u32 p, v, 0; @p st.global.{kind} [a], {value};""",
        )
        kernel = tegula.load_ptx(text)["kernel"]
        kernel.launch(data, grid=2, block=256)
        blocks = count // 256 * max(self.readers, 1)
        extra = extra_bytes(lambda: kernel.launch(data, grid=blocks, block=256))
        if data[:: self.pitch].min() != (1 if self.readers else 2):
            raise RuntimeError(f"the kernel for {self} missed an element")
        return extra / (count * self.width)


PATTERNS: dict[str, Callable[[int], Pattern]] = {
    "dense": lambda width: Pattern(width, width),
    "two readers": lambda width: Pattern(width, width, readers=2),
    "random order": lambda width: Pattern(width, width, scattered=True),
    "every 2nd": lambda width: Pattern(width, 2 * width),
    "every 64 bytes": lambda width: Pattern(width, 64),
    "every 1024 bytes": lambda width: Pattern(width, 1024),
    "same, random order": lambda width: Pattern(width, 1024, scattered=True),
}
WIDTHS = (1, 2, 4, 16)


def extra_bytes(run: Callable[[], None]) -> int:
    """How far the resident memory of this process peaks above its level before `run`."""

    def status(field: str) -> int:
        text = pathlib.Path("/proc/self/status").read_text()
        return int(text.partition(f"{field}:")[2].split()[0]) * 1024

    pathlib.Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    run()
    return status("VmHWM") - before


def measure_alone(*arguments: str, **variables: str) -> float:
    """In a fresh process, whose heap has nothing to reuse, and whose Triton is in one mode."""
    command = [sys.executable, __file__, "--measure", *arguments]
    return float(subprocess.check_output(command, env=os.environ | variables))


def show_speed() -> None:
    print("kernel               simulator  interpreter   ratio")
    for title, problem in [("add, 2^20", add()), ("softmax, 1024x1024", softmax())]:
        ours = seconds(problem, simulated(problem), 7)
        theirs = measure_alone(problem.name, TRITON_INTERPRET="1")
        print(f"{title:18} {ours * 1e3:8.1f} ms {theirs * 1e3:9.0f} ms {theirs / ours:6.1f}x")
    problem = matmul()
    print(f"{'matmul, 512^3':18} {seconds(problem, simulated(problem), 3) * 1e3:8.1f} ms")


def show_growth() -> None:
    print("kernel                CPU time   for 10x the data")
    for make in (add, softmax, last_block):
        small, ratio = growth(make)
        print(f"{make.__name__:18} {small * 1e3:8.1f} ms {ratio:17.1f}x")


def show_shadow() -> None:
    print("shadow/touched    " + "".join(f"{width:6} B" for width in WIDTHS))
    for name in PATTERNS:
        print(f"{name:18}" + "".join(f"{measure_alone(name, str(n)):8.1f}" for n in WIDTHS))


TABLES = {"speed": show_speed, "growth": show_growth, "shadow": show_shadow}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TABLES, help="one table")
    parser.add_argument("--measure", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    match options.measure:
        case [pattern, width]:
            print(PATTERNS[pattern](int(width)).shadow_per_byte())
        case [name]:
            problem = globals()[name]()
            print(seconds(problem, interpreted(problem), 3))
        case _:
            print(f"{len(os.sched_getaffinity(0))} cores, Triton {kernels.triton.__version__}")
            for name in [options.only] if options.only else TABLES:
                print()
                TABLES[name]()


if __name__ == "__main__":
    main()
