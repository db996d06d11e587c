"""Timing, comparing and plotting. On the simulator there is one call, whose time is the CPU's."""

import functools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy

from .. import _checking, _frameworks, _native
from ._reports import Benchmark, Mark, perf_report
from ._timing import Stopwatch
from .runtime.driver import _current_device

__all__ = ["Benchmark", "Mark", "assert_close", "do_bench", "do_bench_cudagraph", "perf_report"]

_SUMMARIES: dict[str, Callable[[list[float]], Any]] = {
    "min": min,
    "max": max,
    "mean": lambda times: float(numpy.mean(times)),
    "median": lambda times: float(numpy.median(times)),
    "all": list,
}
_REPLAYS = 10
_MOST_CALLS_IN_A_GRAPH = 5000


def _quantile(ordered: list[float], fraction: float) -> float:
    if not 0 <= fraction <= 1:
        raise ValueError(f"a quantile must be from 0 to 1, not {fraction}")
    whole, part = divmod(fraction * (len(ordered) - 1), 1)
    low, high = ordered[int(whole)], ordered[min(int(whole) + 1, len(ordered) - 1)]
    return low + part * (high - low)


def _summary(times: list[float], quantiles: Sequence[float] | None, return_mode: str) -> Any:
    if return_mode not in _SUMMARIES:
        raise ValueError(f"`return_mode` is {return_mode!r}, not one of {', '.join(_SUMMARIES)}")
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    found = [_quantile(sorted(times), fraction) for fraction in quantiles]
    return found[0] if len(found) == 1 else found


def _forget_gradients(tensors: Iterable[Any] | None) -> None:
    for tensor in tensors or ():
        tensor.grad = None


def _simulates() -> bool:
    return _native.gpu_count() == 0 or _checking.is_checking()


def _once(fn: Callable[[], Any], grad_to_none: Iterable[Any] | None) -> list[float]:
    _forget_gradients(grad_to_none)
    start = time.perf_counter()
    fn()
    return [(time.perf_counter() - start) * 1e3]


def do_bench(
    fn: Callable[[], Any],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """The milliseconds that the current stream spends on `fn()`, from a cold cache.

    It calls for about `warmup` milliseconds, and then measures for about `rep`. The result is the
    `quantiles` if there are any, and else the "min", "max", "mean", "median" or "all".
    """
    if _simulates():
        return _summary(_once(fn, grad_to_none), quantiles, return_mode)
    fn()
    device = _current_device()
    watch = Stopwatch(device, _frameworks.current_stream(device, []))
    prepare = functools.partial(_forget_gradients, grad_to_none)
    estimate = float(numpy.median(watch.turns(5, fn, prepare)))
    watch.turns(watch.turns_in(warmup, estimate), fn, prepare)
    return _summary(watch.turns(watch.turns_in(rep, estimate), fn, prepare), quantiles, return_mode)


def do_bench_cudagraph(
    fn: Callable[[], Any],
    rep: float = 20,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """As `do_bench`, but replays a graph of about `rep` milliseconds of calls. Needs PyTorch."""
    if _simulates():
        return _summary(_once(fn, grad_to_none), quantiles, return_mode)
    import torch

    def replayed(calls: int, replays: int) -> list[float]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            for _ in range(calls):
                _forget_gradients(grad_to_none)
                fn()
        times = _native.time_turns(
            _current_device(), stream.cuda_stream, replays + 1, lambda: None, graph.replay
        )
        return [milliseconds / calls for milliseconds in times[1:]]

    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        fn()
        calls = int(rep / max(replayed(5, 1)[0], 1e-3))
        times = replayed(min(max(calls, 1), _MOST_CALLS_IN_A_GRAPH), _REPLAYS)
    return _summary(times, quantiles, return_mode)


def _as_array(x: Any) -> Any:
    import numpy

    if hasattr(x, "detach"):
        x = x.detach().cpu()
        x = (x.double() if x.is_floating_point() else x).numpy()
    array = numpy.asarray(x)
    return array if array.dtype.kind in "iub" else array.astype(numpy.float64)


def assert_close(x: Any, y: Any, atol: Any = None, rtol: Any = None, err_msg: str = "") -> None:
    """Raises AssertionError unless `|x - y| <= atol + rtol * |y|`; by default, 0.01 and 0.

    A tolerance may be a function of the type of `x`.
    """
    import numpy

    dtype = getattr(x, "dtype", None)
    absolute = 1e-2 if atol is None else atol(dtype) if callable(atol) else atol
    relative = 0.0 if rtol is None else rtol(dtype) if callable(rtol) else rtol
    numpy.testing.assert_allclose(
        _as_array(x), _as_array(y), atol=absolute, rtol=relative, err_msg=err_msg
    )
