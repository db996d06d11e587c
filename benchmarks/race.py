"""Times contenders side by side on a GPU.

They take turns for several rounds. A turn is one replay of a CUDA graph whose calls rotate over
random inputs that together exceed the L2 cache, and the figure is the median turn.
"""

import math
import statistics
import time
from collections.abc import Callable, Sequence

import torch

Contender = Callable[..., object]

_ROTATED_BYTES = 200_000_000
_REST_SECONDS = 0.03  # lets the power limiter recover, so that the order does not matter
_SPIN_CYCLES = 600_000


def input_sets(*shapes: Sequence[int]) -> list[list[torch.Tensor]]:
    """Enough sets of random bfloat16 tensors that no call finds its inputs in the cache."""
    count = max(2, _ROTATED_BYTES // sum(2 * math.prod(shape) for shape in shapes))
    return [
        [torch.randn(*shape, device="cuda", dtype=torch.bfloat16) for shape in shapes]
        for _ in range(count)
    ]


def race(
    contenders: dict[str, Contender],
    sets: list[list[torch.Tensor]],
    calls: int,
    rounds: int,
    queued: bool = False,
) -> dict[str, float]:
    """Each contender's median seconds for a call.

    The host takes about 40 µs to start a graph, which counts against contenders that do less work.
    If `queued`, the GPU spins meanwhile, and the clock starts after that.
    """
    calls = max(calls, len(sets))
    graphs = []
    for name, run in contenders.items():
        run(*sets[0])
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for call in range(calls):
                run(*sets[call % len(sets)])
        graphs.append((name, graph))
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, graph in graphs:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            time.sleep(_REST_SECONDS)
            if queued:
                torch.cuda._sleep(_SPIN_CYCLES)
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            turns[name].append(start.elapsed_time(end) / 1e3 / calls)
        graphs.append(graphs.pop(0))
    return {name: statistics.median(seconds) for name, seconds in turns.items()}


def require_close(result: torch.Tensor, exact: torch.Tensor) -> None:
    """A wrong kernel gets no time."""
    error = float((result.to(exact.dtype) - exact).norm() / exact.norm())
    if not error < 4e-3:
        raise SystemExit(f"the result is wrong: its relative error is {error}")


def announce(title: str) -> None:
    if not torch.cuda.is_available():
        raise SystemExit("the benchmarks need a GPU, and a PyTorch that can use it")
    print(f"{title} ({torch.cuda.get_device_name()}, PyTorch {torch.__version__})")
