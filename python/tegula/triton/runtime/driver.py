"""Questions about the current device, which is the simulator where there is no GPU."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from ... import _frameworks, _native
from ..backends.compiler import GPUTarget, _target_named

_LIMITS = {
    "max_shared_mem": _native.shared_capacity_of,
    "multiprocessor_count": _native.multiprocessors_of,
}
# The driver's number for each attribute, and what the simulator says.
_ATTRIBUTES = {
    "max_num_regs": (12, 65536),
    "warpSize": (10, 32),
    "sm_clock_rate": (13, 1_000_000),
    "mem_clock_rate": (36, 1_000_000),
    "mem_bus_width": (37, 64),
}


@_frameworks.constant_for_dynamo
def _current_device() -> int:
    """A GPU's ordinal, or CPU."""
    torch = sys.modules.get("torch")
    if torch and _native.gpu_count() and torch.cuda.is_initialized():
        return int(torch.cuda.current_device())
    return _native.current_device()


@functools.cache
def _attribute(device: int, name: str) -> int:
    """Programs ask before every launch, and the driver takes a millisecond to read a clock."""
    number, simulated = _ATTRIBUTES[name]
    return simulated if device == _native.CPU else _native.attribute_of(device, number)


@_frameworks.constant_for_dynamo
def _place(device: int | None) -> int:
    return _current_device() if device is None or _native.gpu_count() == 0 else device


@_frameworks.constant_for_dynamo
def _property(place: int, name: str) -> int:
    return _LIMITS[name](place) if name in _LIMITS else _attribute(place, name)


@_frameworks.constant_for_dynamo
def _target_of(place: int) -> GPUTarget:
    return _target_named(_native.target_of(place))


class _Utilities:
    @staticmethod
    def get_device_properties(device: int | None = None) -> dict[str, int]:
        place = _place(device)
        return {name: _property(place, name) for name in (*_LIMITS, *_ATTRIBUTES)}


class _Driver:
    utils = _Utilities()

    def get_current_device(self) -> int:
        return max(_current_device(), 0)

    def get_current_stream(self, device: int | None = None) -> int:
        if _native.gpu_count() == 0:
            return 0
        return _frameworks.current_stream(_current_device() if device is None else device, [])

    def get_current_target(self) -> GPUTarget:
        return _target_of(_current_device())

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return divmod(_target_of(_place(device)).arch, 10)

    def get_active_torch_device(self) -> Any:
        import torch

        if not torch.cuda.is_available():
            return torch.device("cpu")
        return torch.device("cuda", torch.cuda.current_device())

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> Callable[..., Any]:
        from ..testing import do_bench

        return do_bench


active = _Driver()
driver = sys.modules[__name__]
