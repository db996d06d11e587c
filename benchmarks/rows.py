"""Races the row operations against torch.compile and an elementwise kernel, the ceiling.

Arguments are other widths to take. `measure()` gives the figures as data.
"""

import functools
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from race import announce, input_sets, race, require_close
from torch.nn import functional

from tegula import ops

ELEMENTS = 2**28
WIDTHS = [1024, 8192, 32768, 131072]
EPS = 1e-5
_PIECES = 16  # The float32 reference takes a few rows at a time, to need little memory.

Function = Callable[..., torch.Tensor]


class Operation(NamedTuple):
    ours: Function
    theirs: Function
    weights: int = 0
    labelled: bool = False


OPERATIONS = {
    "softmax": Operation(ops.softmax, lambda x: x.softmax(-1)),
    "rms_norm": Operation(
        lambda x, weight: ops.rms_norm(x, weight, EPS),
        lambda x, weight: functional.rms_norm(x, weight.shape, weight, EPS),
        weights=1,
    ),
    "layer_norm": Operation(
        lambda x, weight, bias: ops.layer_norm(x, weight, bias, EPS),
        lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias, EPS),
        weights=2,
    ),
    "cross_entropy": Operation(
        lambda x, target: ops.cross_entropy(x, target, reduction="none"),
        lambda x, target: functional.cross_entropy(x.float(), target, reduction="none"),
        labelled=True,
    ),
}


class Figure(NamedTuple):
    """Rates are in GB/s of the matrices that must be read or written."""

    operation: str
    width: int
    direction: str  # "forward" or "backward"
    tegula: float
    peer: float  # torch.compile, or for a copy PyTorch
    ceiling: float
    memory: float | None = None  # Tegula's peak over the peer's, forward and backward together

    @property
    def ratio(self) -> float:
        """To the ceiling going forward, and to the peer going backward."""
        return self.tegula / (self.ceiling if self.direction == "forward" else self.peer)


def _leaves(inputs: tuple[torch.Tensor, ...]) -> list[torch.Tensor]:
    return [each.detach().requires_grad_(each.is_floating_point()) for each in inputs]


def _forward(function: Function, _: torch.Tensor, *inputs: torch.Tensor) -> torch.Tensor:
    return function(*_leaves(inputs))


def _both(function: Function, slopes: torch.Tensor, *inputs: torch.Tensor) -> list[torch.Tensor]:
    leaves = _leaves(inputs)
    result = function(*leaves)
    wanted = [each for each in leaves if each.requires_grad]
    return [result.detach(), *torch.autograd.grad(result, wanted, slopes)]


def _check(operation: Operation, slopes: torch.Tensor, *inputs: torch.Tensor) -> None:
    result, dx, *sums = _both(operation.ours, slopes, *inputs)
    exact_sums = [torch.zeros_like(each, dtype=torch.float32) for each in sums]
    x, *others = inputs
    step = len(x) // _PIECES
    for rows in (slice(start, start + step) for start in range(0, len(x), step)):
        rest = [each[rows] if operation.labelled else each.float() for each in others]
        exact = _both(operation.theirs, slopes[rows].float(), x[rows].float(), *rest)
        require_close(result[rows], exact[0])
        require_close(dx[rows], exact[1])
        exact_sums = [a + b for a, b in zip(exact_sums, exact[2:], strict=True)]
    for found, exact_sum in zip(sums, exact_sums, strict=True):
        require_close(found, exact_sum)


def _peak_bytes(function: Function, arguments: list[torch.Tensor]) -> int:
    _both(function, *arguments)  # compiles and tunes
    gc.collect()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    _both(function, *arguments)
    return torch.cuda.max_memory_allocated() - before


def _rate(matrices: int, seconds: float) -> float:
    return matrices * 2e-9 * ELEMENTS / seconds


def _inputs(operation: Operation, width: int) -> list[list[torch.Tensor]]:
    shape = ELEMENTS // width, width
    sets = input_sets(shape, shape, *[(width,)] * operation.weights)
    if not operation.labelled:
        return sets
    target = torch.randint(width, shape[:1], device=sets[0][0].device)
    return [[slopes[:, 0].float(), x, target] for slopes, x in sets]


def compile_peer(name: str, width: int) -> None:
    operation = OPERATIONS[name]
    torch.compiler.reset()
    _both(torch.compile(operation.theirs, dynamic=False), *_inputs(operation, width)[0])


def measure_operation(name: str, width: int, rounds: int = 7) -> list[Figure]:
    """The backward pass takes the time of both passes, less that of the forward one."""
    operation = OPERATIONS[name]
    sets = _inputs(operation, width)
    _check(operation, *sets[0])
    torch.compiler.reset()
    functions = {"Tegula": operation.ours, "peer": torch.compile(operation.theirs, dynamic=False)}
    ours, theirs = (_peak_bytes(function, sets[0]) for function in functions.values())

    contenders: dict[str, Callable[..., object]] = {"ceiling": lambda _, x, *rest: -x}
    for key, function in functions.items():
        contenders[key] = functools.partial(_forward, function)
        contenders[f"{key}, both"] = functools.partial(_both, function)
    seconds = race(contenders, sets, calls=4, rounds=rounds, queued=True)
    matrices = 1 if operation.labelled else 2
    forward = [_rate(matrices, seconds[key]) for key in functions]
    backward = [_rate(matrices + 1, seconds[f"{key}, both"] - seconds[key]) for key in functions]
    ceiling = _rate(2, seconds["ceiling"])
    return [
        Figure(name, width, "forward", *forward, ceiling),
        Figure(name, width, "backward", *backward, ceiling, ours / theirs),
    ]


def measure_transpose(width: int, rounds: int = 7) -> list[Figure]:
    sets = input_sets((ELEMENTS // width, width), (width, ELEMENTS // width))
    x, out = sets[0]
    if not torch.equal(ops.copy(x.T, out), x.T):
        raise SystemExit("the copy is wrong")
    contenders = {
        "Tegula": lambda x, out: ops.copy(x.T, out),
        "peer": lambda x, out: out.copy_(x.T),
        "ceiling": lambda x, out: torch.neg(x, out=out.view_as(x)),
    }
    seconds = race(contenders, sets, calls=4, rounds=rounds, queued=True)
    return [Figure("transpose", width, "forward", *(_rate(2, seconds[key]) for key in contenders))]


def measure(widths: Sequence[int] = WIDTHS) -> Iterator[Figure]:
    for name in OPERATIONS:
        for width in widths:
            yield from measure_operation(name, width)
    for width in widths:
        yield from measure_transpose(width)


def describe(figure: Figure) -> str:
    label = f"{figure.operation} {figure.direction} {figure.width}"
    rates = f"ceiling {figure.ceiling:5.0f}  peer {figure.peer:5.0f}  Tegula {figure.tegula:5.0f}"
    reference = "ceiling" if figure.direction == "forward" else "peer"
    memory = "" if figure.memory is None else f"  memory/peer's {figure.memory:.3f}"
    return f"{label:31}{rates}  Tegula/{reference} {figure.ratio:.3f}{memory}"


def main() -> None:
    announce("Rows, bfloat16, GB/s read plus written")
    for figure in measure([*map(int, sys.argv[1:])] or WIDTHS):
        print(describe(figure), flush=True)


if __name__ == "__main__":
    main()
