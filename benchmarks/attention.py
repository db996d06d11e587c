"""Races attention against cuDNN, forward and backward.

`measure()` gives the figures as data.
"""

import functools
import gc
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from race import announce, input_sets, race, require_close
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from tegula import ops

HIDDEN, TOKENS = 2048, 16384

Function = Callable[..., torch.Tensor]


class Case(NamedTuple):
    length: int
    head_size: int
    causal: bool = False

    @property
    def label(self) -> str:
        return f"{self.length}, {self.head_size}" + (", causal" if self.causal else "")


CASES = [Case(4096, 128), Case(4096, 128, causal=True), Case(16384, 128), Case(4096, 64)]


class Figure(NamedTuple):
    """Rates are in TFLOP/s, of two products going forward and five going backward."""

    case: Case
    direction: str  # "forward" or "backward"
    tegula: float
    peer: float  # cuDNN
    memory: float  # Tegula's peak over the peer's, up to the end of this pass
    error: float  # Tegula's error against float64 over the peer's, for the worst tensor

    @property
    def ratio(self) -> float:
        return self.tegula / self.peer


def _cudnn(*inputs: torch.Tensor, causal: bool) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return functional.scaled_dot_product_attention(*inputs, is_causal=causal)


def _plain(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> torch.Tensor:
    scores = q @ k.mT * q.shape[-1] ** -0.5
    if causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    return scores.softmax(-1) @ v


def _forward(function: Function, _: torch.Tensor, *inputs: torch.Tensor) -> torch.Tensor:
    return function(*(each.detach().requires_grad_() for each in inputs))


def _both(function: Function, slopes: torch.Tensor, *inputs: torch.Tensor) -> list[torch.Tensor]:
    leaves = [each.detach().requires_grad_() for each in inputs]
    result = function(*leaves)
    return [result.detach(), *torch.autograd.grad(result, leaves, slopes)]


def _errors(case: Case, functions: dict[str, Function], tensors: list[torch.Tensor]) -> list[float]:
    """Ours over theirs in the last head, for the result and each gradient."""
    plain = functools.partial(_plain, causal=case.causal)
    exact = _both(plain, *(each[-1, -1].double() for each in tensors))
    ours, theirs = (_both(function, *tensors) for function in functions.values())
    ratios = []
    for found, peers, expected in zip(ours, theirs, exact, strict=True):
        require_close(found[-1, -1], expected)
        ratios.append(float((found[-1, -1] - expected).norm() / (peers[-1, -1] - expected).norm()))
    return ratios


def _peak_bytes(run: Callable[..., object], tensors: list[torch.Tensor]) -> int:
    gc.collect()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    run(*tensors)
    return torch.cuda.max_memory_allocated() - before


def measure_case(case: Case, rounds: int = 7) -> list[Figure]:
    """The backward pass takes the time of both passes, less that of the forward one."""
    shape = TOKENS // case.length, HIDDEN // case.head_size, case.length, case.head_size
    sets = input_sets(*[shape] * 4)
    functions: dict[str, Function] = {
        "Tegula": functools.partial(ops.attention, causal=case.causal),
        "peer": functools.partial(_cudnn, causal=case.causal),
    }
    result_error, *gradient_errors = _errors(case, functions, sets[0])

    contenders: dict[str, Callable[..., object]] = {}
    for key, function in functions.items():
        contenders[key] = functools.partial(_forward, function)
        contenders[f"{key}, both"] = functools.partial(_both, function)
    peaks = {key: _peak_bytes(run, sets[0]) for key, run in contenders.items()}
    seconds = race(contenders, sets, calls=4, rounds=rounds)
    product = 2e-12 * TOKENS * HIDDEN * case.length / (2 if case.causal else 1)
    forward = [2 * product / seconds[key] for key in functions]
    backward = [5 * product / (seconds[f"{key}, both"] - seconds[key]) for key in functions]
    memory = [peaks[f"Tegula{passes}"] / peaks[f"peer{passes}"] for passes in ("", ", both")]
    return [
        Figure(case, "forward", *forward, memory[0], result_error),
        Figure(case, "backward", *backward, memory[1], max(gradient_errors)),
    ]


def measure() -> Iterator[Figure]:
    for case in CASES:
        yield from measure_case(case)


def describe(figure: Figure) -> str:
    label = f"{figure.case.label} {figure.direction}"
    rates = f"cuDNN {figure.peer:4.0f}  Tegula {figure.tegula:4.0f}"
    costs = f"memory/peer's {figure.memory:.3f}  error/peer's {figure.error:.2f}"
    return f"{label:28}{rates}  Tegula/cuDNN {figure.ratio:.3f}  {costs}"


def main() -> None:
    announce("Attention by length and head size, bfloat16, TFLOP/s")
    for figure in measure():
        print(describe(figure), flush=True)


if __name__ == "__main__":
    main()
