"""How compile time grows with a kernel's size, from source to PTX. It needs no GPU.

    python benchmarks/compile_scaling.py [--scale 0.5] [FAMILY ...]

Each family is compiled at one size, and at ten times that. The status is 1 if a ratio is over 20.
"""

import argparse
import gc
import runpy
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tegula import cute

_WORST_RATIO = 20
_THREADS = """
from tegula import cute
{helpers}
@cute.kernel
def kernel(x, out, count):
    at = cute.arch.thread_idx()[0]
    value = x[at]
{body}
    out[at] = value

@cute.jit
def host(x, out, count):
    kernel(x, out, count).launch(grid=1, block=128)
"""
_BLOCKS = """
import tegula.triton.language as tl
from tegula import triton
{helpers}
@triton.jit
def kernel(x, out, count):
    at = tl.arange(0, 128)
    value = tl.load(x + at)
{body}
    tl.store(out + at, value)
"""


class Dialect(NamedTuple):
    name: str
    template: str
    words: dict[str, str]

    def load(self, index: str) -> str:
        return self.words["load"].format(index)

    def store(self, index: str, value: str) -> str:
        return self.words["store"].format(index, value)


THREADS = Dialect(
    "cute",
    _THREADS,
    {"load": "x[{}]", "store": "out[{}] = {}", "static": "cute.range_constexpr", "jit": "cute.jit"},
)
BLOCKS = Dialect(
    "triton",
    _BLOCKS,
    {
        "load": "tl.load(x + {})",
        "store": "tl.store(out + {}, {})",
        "static": "tl.static_range",
        "jit": "triton.jit",
    },
)


def _each(count: int, line: Callable[[int], str]) -> str:
    return "\n".join(map(line, range(count)))


def straight(d: Dialect, n: int) -> str:
    return _each(n, lambda i: f"value = value * value + {i}")


def index_arithmetic(d: Dialect, n: int) -> str:
    steps = _each(n, lambda i: f"index = (index * 3 + count + {i}) % 1000")
    return f"index = at\n{steps}\nvalue = {d.load('index')}"


def static_loop(d: Dialect, n: int) -> str:
    return f"for i in {d.words['static']}({n}):\n    value = value * value + i"


def unrolled_loop(d: Dialect, n: int) -> str:
    unrolled = f"cute.range({n}, unroll_full=True)"
    if d is BLOCKS:
        unrolled = f"tl.range(count, loop_unroll_factor={n})"
    return f"for i in {unrolled}:\n    value = value * value + {d.load('at + i')}"


def branches(d: Dialect, n: int) -> str:
    return _each(n, lambda i: f"if count & {i + 1}:\n    value += {d.load(f'at + {i}')}")


def early_returns(d: Dialect, n: int) -> str:
    return _each(n, lambda i: f"if count == {i}:\n    return\nvalue += {d.load(f'at + {i}')}")


def loops(d: Dialect, n: int) -> str:
    return _each(n, lambda i: f"for i in range(count):\n    value += {d.load(f'at + i + {i}')}")


def live_variables(d: Dialect, n: int) -> str:
    start = _each(n, lambda i: f"v{i} = value + {i}")
    turn = _each(n, lambda i: f"    v{i} = v{i} * value + 1")
    return f"{start}\nfor i in range(count):\n{turn}\n" + _each(n, lambda i: f"value += v{i}")


def variables_and_branches(d: Dialect, n: int) -> str:
    start = _each(n, lambda i: f"v{i} = value + {i}")
    choices = _each(n, lambda i: f"if count & {i + 1}:\n    v{i} = {d.load(f'at + {i}')}")
    return f"{start}\n{choices}\n" + _each(n, lambda i: f"value += v{i}")


def guarded_stores(d: Dialect, n: int) -> str:
    """A short source, so that the passes take much of the time."""
    store = d.store("at + i * count", d.load("at + i"))
    return f"for i in {d.words['static']}({n}):\n    if i < count:\n        {store}"


def pointer_steps(d: Dialect, n: int) -> str:
    turn = f"value += {d.load('index')}\n    {d.store('index', 'value')}\n    index += count"
    return f"index = at\nfor i in {d.words['static']}({n}):\n    {turn}"


def repeated_loops(d: Dialect, n: int) -> str:
    turn = f"for j in range(count):\n        value += {d.load('at + i * count + j')}"
    return f"for i in {d.words['static']}({n}):\n    {turn}"


def accesses(d: Dialect, n: int) -> str:
    return _each(n, lambda i: d.store(f"at + {128 * i}", d.load(f"at + count * {i}")))


def helpers(d: Dialect, n: int) -> tuple[str, str]:
    one = "@{}\ndef f{}(value):\n    return value * value + {}\n"
    definitions = _each(n, lambda i: one.format(d.words["jit"], i, i))
    return definitions, _each(n, lambda i: f"value = f{i}(value)")


def register_tensor(d: Dialect, n: int) -> str:
    return f"""
held = cute.make_rmem_tensor({n}, cute.Float32)
cute.autovec_copy(cute.make_tensor(x.iterator + at * {n}, cute.make_layout({n})), held)
for i in range(count):
    held.store(held.load() * value + 1)
cute.autovec_copy(held, cute.make_tensor(out.iterator + at * {n}, cute.make_layout({n})))"""


def indexed_register_tensor(d: Dialect, n: int) -> str:
    return f"""
held = cute.make_rmem_tensor({n}, cute.Float32)
held.fill(0.0)
for i in cute.range({n}, unroll_full=True):
    if at + i < count:
        held[i] = x[at + i]
for i in cute.range({n}, unroll_full=True):
    value += held[i]"""


def big_block(d: Dialect, n: int) -> str:
    """Extents are rounded up to powers of two, which makes this 8 or 16 times the work."""
    return f"""
wide = tl.arange(0, {n})[:, None] * 128 + at[None, :]
block = tl.load(x + wide, mask=wide < count, other=0.0)
block = tl.exp(block - tl.max(block, 1)[:, None])
tl.store(out + wide, block, mask=wide < count)
value = tl.sum(block, 0)"""


def reductions(d: Dialect, n: int) -> str:
    return _each(n, lambda i: f"value = value * {i + 2} - tl.sum(value)")


def products(d: Dialect, n: int) -> str:
    start = "square = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]"
    steps = _each(n, lambda i: f"tile = tl.dot(tile, tl.load(x + square + {1024 * i}))")
    return f"{start}\ntile = tl.load(x + square)\n{steps}\ntl.store(out + square, tile)"


BOTH = THREADS, BLOCKS
# With the smaller size of each.
FAMILIES = [
    (straight, 500, BOTH),
    (index_arithmetic, 200, BOTH),
    (static_loop, 1000, BOTH),
    (unrolled_loop, 500, BOTH),
    (branches, 100, BOTH),
    (early_returns, 100, BOTH),
    (loops, 50, BOTH),
    (live_variables, 100, BOTH),
    (variables_and_branches, 100, BOTH),
    (accesses, 200, BOTH),
    (guarded_stores, 300, BOTH),
    (pointer_steps, 500, BOTH),
    (repeated_loops, 100, BOTH),
    (helpers, 100, BOTH),
    (register_tensor, 400, [THREADS]),
    (indexed_register_tensor, 200, [THREADS]),
    (big_block, 100, [BLOCKS]),
    (reductions, 50, [BLOCKS]),
    (products, 20, [BLOCKS]),
]


def source_of(family: Callable[..., str | tuple[str, str]], dialect: Dialect, size: int) -> str:
    made = family(dialect, size)
    definitions, body = ("", made) if isinstance(made, str) else made
    indented = "\n".join(f"    {line}" for line in body.splitlines())
    return dialect.template.format(helpers=definitions, body=indented)


def seconds_to_compile(source: str, folder: str) -> float:
    """Processor time, which a busy machine disturbs least."""
    with tempfile.NamedTemporaryFile("w", suffix=".py", dir=folder, delete=False) as file:
        file.write(source)
    made, x = runpy.run_path(file.name, run_name="generated"), np.zeros(16, np.float32)
    gc.collect()
    start = time.process_time()
    if "host" in made:
        cute.compile(made["host"], x, x, 7)
    else:
        made["kernel"].warmup(x, x, 7, grid=(1,))
    return time.process_time() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("families", nargs="*")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    options = parser.parse_args()
    worst = 0.0
    print(f"{'family':26}{'dialect':8}{'size':>6}{'ms':>8}{'ten times':>11}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for family, size, dialects in FAMILIES:
            if options.families and family.__name__ not in options.families:
                continue
            size = max(round(size * options.scale), 1)
            for dialect in dialects:
                *small, large = (
                    seconds_to_compile(source_of(family, dialect, n), folder)
                    for n in (size, size, 10 * size)
                )
                worst = max(worst, ratio := large / min(small))
                times = f"{min(small) * 1e3:8.1f}{large * 1e3:11.1f}{ratio:7.1f}"
                print(f"{family.__name__:26}{dialect.name:8}{size:6}{times}", flush=True)
    return int(worst > _WORST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
