"""Makes PyTorch's `cuda` device stand for the CPU, so that a GPU's tests run on the simulator.

A tensor "on the GPU" is a CPU tensor whose storage carries a mark. Results inherit the mark, and it
decides what `device` and `is_cuda` say, and whether `cuda()` and `cpu()` copy.
"""

import collections
import contextlib
import functools
import time
import types
from collections.abc import Callable, Iterator
from typing import Any, Self

import torch
from torch.utils import _device

from . import _native
from ._errors import DeviceError, here

_GPU = torch.device("cuda", 0)
_MARK, _PINNED = "_stands_for_cuda", "_stands_for_pinned"
_MEMORY_BYTES = 2**33
_DEVICE, _IS_CUDA, _IS_CPU = (
    getattr(torch.Tensor, name).__get__ for name in ("device", "is_cuda", "is_cpu")
)


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            if isinstance(item, torch.Tensor | tuple | list):
                yield from _tensors(item)


def _storage(tensor: Any) -> Any:
    try:
        return tensor.untyped_storage()
    except (NotImplementedError, RuntimeError):  # it is sparse, or wraps another
        return tensor


def _is_marked(tensor: Any) -> bool:
    return hasattr(_storage(tensor), _MARK)


def _mark(result: Any, but: Any = ()) -> Any:
    kept = [_storage(tensor) for tensor in but]
    for storage in map(_storage, _tensors(result)):
        if not any(storage is other for other in kept):
            setattr(storage, _MARK, True)
    return result


def _pin(tensor: Any) -> Any:
    setattr(_storage(tensor), _PINNED, True)
    return tensor


def _is_cuda(device: Any) -> bool | None:
    """None if `device` does not name one."""
    if isinstance(device, torch.Tensor):
        return _is_marked(device)
    if isinstance(device, str | torch.device):
        return torch.device(device).type == "cuda"
    return True if type(device) is int else None


def _move(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """`Tensor.to`."""
    destination = kwargs.get("device", args[0] if args else None)
    was_on_gpu, on_gpu = _is_marked(tensor), _is_cuda(destination)
    if on_gpu and "device" in kwargs:
        kwargs["device"] = "cpu"
    elif on_gpu and not isinstance(destination, torch.Tensor):
        args = ("cpu", *args[1:])
    on_gpu = was_on_gpu if on_gpu is None else on_gpu
    result = tensor.to(*args, **kwargs)
    if result is tensor and on_gpu != was_on_gpu:
        result = tensor.clone()
    return _mark(result) if on_gpu else result


_METHODS: dict[Any, Callable[..., Any]] = {
    _DEVICE: lambda tensor: _GPU if _is_marked(tensor) else tensor.device,
    _IS_CUDA: _is_marked,
    _IS_CPU: lambda tensor: tensor.is_cpu and not _is_marked(tensor),
    torch.Tensor.get_device: lambda tensor: 0 if _is_marked(tensor) else -1,
    torch.Tensor.to: _move,
    torch.Tensor.cuda: lambda tensor, *_, **__: _move(tensor, _GPU),
    torch.Tensor.cpu: lambda tensor, **options: _move(tensor, "cpu", **options),
    torch.Tensor.pin_memory: lambda tensor, *_: _pin(tensor.clone()),
    torch.Tensor.is_pinned: lambda tensor, *_: hasattr(_storage(tensor), _PINNED),
    torch.Tensor.type_as: _move,
    torch.Tensor.record_stream: lambda tensor, stream: None,
}


def _run(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function in _METHODS:
        return _METHODS[function](*args, **kwargs)
    inputs = list(_tensors([args, list(kwargs.values())]))
    on_gpu = None if function is torch.device else _is_cuda(kwargs.get("device"))
    if on_gpu:
        kwargs = kwargs | {"device": "cpu"}
    if kwargs.get("pin_memory"):
        return _pin(_run(function, args, kwargs | {"pin_memory": False}))
    if on_gpu and function in (torch.as_tensor, torch.asarray):
        return _move(function(*args, **kwargs), _GPU)
    result = function(*args, **kwargs)
    if on_gpu is None:
        on_gpu = any(map(_is_marked, inputs))
    # An operation in place, such as a copy from the GPU, leaves its operand where it was.
    return _mark(result, but=inputs) if on_gpu else result


class _Mode(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _run(function, args, kwargs or {})


def _with_default_device(
    self: Any, function: Any, _: Any, args: Any = (), kwargs: Any = None
) -> Any:
    """The mode of `set_default_device`, which puts itself below ours."""
    kwargs = kwargs or {}
    if function in _device._device_constructors() and kwargs.get("device") is None:
        return _run(function, args, kwargs | {"device": self.device})
    return function(*args, **kwargs)


def _backward_under_mode(run: Callable[..., Any]) -> Callable[..., Any]:
    """`backward()` is itself an operation, so the mode is off while it calls the user's code."""

    @functools.wraps(run)
    def backward(*args: Any, **kwargs: Any) -> Any:
        with _Mode():
            return run(*args, **kwargs)

    return backward


def _marking_gradients(apply: Callable[..., Any]) -> Callable[..., Any]:
    """The engine makes gradients without a mode's seeing it."""

    @functools.wraps(apply)
    def marked(self: Any, *gradients: Any) -> Any:
        with torch._C.DisableTorchFunction():
            _mark(gradients)
        return apply(self, *gradients)

    return marked


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


def _giving(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


class Event:
    """Work is complete when its call returns, so an event is the time at which it was recorded."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.record()

    def record(self, stream: Any = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: Self) -> float:
        return (end._seconds - self._seconds) * 1e3

    synchronize = wait = _nothing
    query = _giving(True)


class Stream(contextlib.nullcontext[Any]):
    cuda_stream, priority, device = 0, 0, _GPU

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(self)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, 0

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    synchronize = wait_stream = wait_event = _nothing
    query = _giving(True)


class _Device(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """Selects the one device. PyTorch tests arguments against this class, and reads `idx`."""

    idx = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch.Generator, metaclass=_AnyGenerator):
    def __new__(cls, device: Any = "cpu") -> Any:
        return super().__new__(cls, "cpu" if _is_cuda(device) else device)


def _restore(storage: Any, location: str) -> Any:
    """For `torch.load`. None leaves the storage to PyTorch."""
    if not location.startswith("cuda"):
        return None
    setattr(storage, _MARK, True)
    return storage


def _no_graphs(*args: Any, **kwargs: Any) -> None:
    raise here(DeviceError, "a CUDA graph needs a GPU: the simulator runs each launch at once")


def _properties(device: Any = None) -> Any:
    sm = int(_native.target_of(_native.CPU)[3:5])
    return types.SimpleNamespace(
        name="Tegula simulator",
        major=sm // 10,
        minor=sm % 10,
        multi_processor_count=_native.multiprocessors_of(_native.CPU),
        shared_memory_per_block_optin=_native.shared_capacity_of(_native.CPU),
        shared_memory_per_multiprocessor=_native.shared_capacity_of(_native.CPU) + 1024,
        shared_memory_per_block=48 * 1024,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        warp_size=32,
        L2_cache_size=0,
        total_memory=_MEMORY_BYTES,
    )


def _replacements() -> dict[str, Any]:
    """For `torch.cuda`."""
    groups: dict[str, Any] = {
        "init synchronize set_device set_stream empty_cache reset_peak_memory_stats": _nothing,
        "manual_seed manual_seed_all set_rng_state _sleep ipc_collect": _nothing,
        "reset_max_memory_allocated": _nothing,
        "current_device memory_allocated max_memory_allocated memory_reserved": _giving(0),
        "max_memory_reserved": _giving(0),
        "memory_stats": lambda *_: collections.defaultdict(int),
        "mem_get_info": _giving((_MEMORY_BYTES, _MEMORY_BYTES)),
        "is_available is_bf16_supported": _giving(True),
        "is_current_stream_capturing": _giving(False),
        "device_count": _giving(1),
        "current_stream default_stream": _giving(Stream()),
        "stream": _giving(contextlib.nullcontext()),
        "device device_of": _Device,
        "Stream ExternalStream": Stream,
        "Event": Event,
        "CUDAGraph graph": _no_graphs,
        "get_rng_state": lambda *_: torch.get_rng_state(),
        "get_device_properties": _properties,
        "get_device_name": lambda *_: _properties().name,
        "get_device_capability": lambda *_: (_properties().major, _properties().minor),
    }
    return {name: _own(value) for names, value in groups.items() for name in names.split()}


def _own(value: Any) -> Any:
    """PyTorch's compiler, which its optimisers import, refuses one function under two names."""
    return value if isinstance(value, type) else lambda *args, **kwargs: value(*args, **kwargs)


def install() -> None:
    """For the rest of the process, in this thread. Does nothing if PyTorch has a GPU."""
    if torch.cuda.is_available():
        return
    vars(torch.cuda).update(_replacements())
    vars(torch.cuda.nvtx).update({x: _own(_nothing) for x in ("range_push", "range_pop", "mark")})
    torch.Generator = _Generator
    torch._C._cuda_getCurrentRawStream = _giving(0)
    torch.serialization.register_package(
        0, lambda storage: "cuda:0" if hasattr(storage, _MARK) else None, _restore
    )
    _device.DeviceContext.__torch_function__ = _with_default_device
    if hasattr(torch.autograd, "_engine_run_backward"):
        torch.autograd._engine_run_backward = _backward_under_mode(
            torch.autograd._engine_run_backward
        )
    node = torch.autograd.function.BackwardCFunction
    node.apply = _marking_gradients(node.apply)
    _Mode().__enter__()
