"""Races tegula.ops.matmul against PyTorch, with `b` as a transposed view.

`measure()` gives the figures as data.
"""

import argparse
import random
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from race import Contender, announce, input_sets, race, require_close
from torch.nn import functional

from tegula.ops import matmul

Shape = tuple[int, int, int]

SHAPES = [
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (8192, 14336, 4096),
    (8192, 4096, 14336),
    (128, 8192, 8192),
    (16, 14336, 4096),
    (4104, 4200, 4040),
]
LAYERS = [(4096, 4096, 4096), (8192, 14336, 4096)]
SEED = 1618
_CHECKED_ROWS = 512  # of the result, spread over all of it


class Kind(NamedTuple):
    """Both contenders take `a, b, out, bias, one`, and PyTorch's is the best that it offers."""

    ours: Callable[..., torch.Tensor]
    theirs: Callable[..., torch.Tensor]
    finish: Callable[..., torch.Tensor] = lambda sums, bias: sums
    dtype: torch.dtype = torch.bfloat16


_PLAIN = Kind(lambda a, b, c, *_: matmul(a, b, c), lambda a, b, c, *_: torch.mm(a, b, out=c))
KINDS = {
    "plain": _PLAIN,
    "random": _PLAIN,
    "unaligned": _PLAIN,
    "float32": _PLAIN._replace(dtype=torch.float32),
    "gelu": Kind(
        lambda a, b, c, bias, _: matmul(a, b, c, bias=bias, activation="gelu"),
        lambda a, b, c, bias, _: functional.gelu(torch.addmm(bias, a, b, out=c)),
        lambda sums, bias: functional.gelu(sums + bias),
    ),
    # cuBLASLt fuses only this approximation.
    "gelu_tanh": Kind(
        lambda a, b, c, bias, _: matmul(a, b, c, bias=bias, activation="gelu_tanh"),
        lambda a, b, c, bias, _: torch._addmm_activation(bias, a, b, use_gelu=True, out=c),
        lambda sums, bias: functional.gelu(sums + bias, approximate="tanh"),
    ),
    "fp8": Kind(
        lambda a, b, c, _, one: matmul(a, b, c, scale_a=one, scale_b=one),
        lambda a, b, c, _, one: torch._scaled_mm(a, b, one, one, out_dtype=c.dtype, out=c),
        dtype=torch.float8_e4m3fn,
    ),
}


class Figure(NamedTuple):
    """Rates are in TFLOP/s. Working memory is what a call needs besides its operands, in bytes."""

    kind: str
    shape: Shape
    tegula: float
    peer: float
    tegula_memory: int
    peer_memory: int

    @property
    def ratio(self) -> float:
        return self.tegula / self.peer


def random_shapes(seed: int) -> list[Shape]:
    """Multiples of 8, even in their logarithms, from the ranges that `SHAPES` covers."""
    draw = random.Random(seed).uniform
    return [
        (8 * round(2 ** draw(1, 10)), 8 * round(2 ** draw(7, 10.8)), 8 * round(2 ** draw(7, 10.8)))
        for _ in SHAPES
    ]


def cases(seed: int = SEED) -> list[tuple[str, Shape]]:
    return [
        *(("plain", shape) for shape in SHAPES),
        *(("random", shape) for shape in random_shapes(seed)),
        *((name, shape) for name in ("gelu", "gelu_tanh") for shape in LAYERS),
        ("fp8", (8192, 8192, 8192)),
        ("float32", (4096, 4096, 4096)),
        ("unaligned", (4097, 4099, 4101)),
    ]


def operands(kind: Kind, shape: Shape) -> list[list[torch.Tensor]]:
    m, n, k = shape
    result_type = torch.bfloat16 if kind.dtype.itemsize == 1 else kind.dtype
    return [
        [a.to(kind.dtype), b.to(kind.dtype).T, c.to(result_type), bias, torch.ones(1).to(a.device)]
        for a, b, c, bias in input_sets((m, k), (n, k), (m, n), (n,))
    ]


def working_memory(run: Contender, arguments: list[torch.Tensor]) -> int:
    """PyTorch keeps cuBLAS's workspace between calls, so that is freed first, and counts."""
    torch.cuda.synchronize()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    run(*arguments)
    return torch.cuda.max_memory_allocated() - before


def measure_case(name: str, shape: Shape, rounds: int = 11) -> Figure:
    kind, (m, n, k) = KINDS[name], shape
    sets = operands(kind, shape)
    a, b, c, bias, _ = sets[0]
    c.fill_(torch.nan)
    rows = torch.linspace(0, m - 1, _CHECKED_ROWS, device=a.device).long()
    exact = kind.finish(a.float()[rows].double() @ b.double(), bias)
    require_close(kind.ours(*sets[0])[rows], exact)
    seconds = race({"Tegula": kind.ours, "peer": kind.theirs}, sets, calls=8, rounds=rounds)
    rates = (2e-12 * m * n * k / taken for taken in seconds.values())
    memory = (working_memory(run, sets[0]) for run in (kind.ours, kind.theirs))
    return Figure(name, shape, *rates, *memory)


def measure(seed: int = SEED) -> Iterator[Figure]:
    for name, shape in cases(seed):
        yield measure_case(name, shape)


def describe(figure: Figure) -> str:
    label = "{:10}{} x {} x {}".format(figure.kind, *figure.shape)
    rates = f"PyTorch {figure.peer:5.0f}  Tegula {figure.tegula:5.0f}"
    memory = (
        f"MiB: PyTorch {figure.peer_memory / 2**20:.0f}, Tegula {figure.tegula_memory / 2**20:g}"
    )
    return f"{label:32}{rates}  Tegula/PyTorch {figure.ratio:.3f}  working {memory}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=SEED, help="draws other random shapes")
    seed = parser.parse_args().seed
    announce("Matrix product, TFLOP/s")
    ratios: dict[str, list[float]] = {name: [] for name in KINDS}
    for figure in measure(seed):
        print(describe(figure), flush=True)
        ratios[figure.kind].append(figure.ratio)
    for name in ("plain", "random"):
        mean = statistics.geometric_mean(ratios[name])
        print(f"{name}: geometric mean {mean:.3f}, least {min(ratios[name]):.3f}")


if __name__ == "__main__":
    main()
