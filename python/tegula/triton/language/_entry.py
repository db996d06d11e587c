"""What the host side needs of the language: a kernel's arguments, and tracing its body."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ... import _tracer
from ..._native import Scalar, Value
from ..._tracer import _calls
from ..._tracer._flow import active_trace
from ._constants import constexpr, plain
from ._debugging import CompileTimeAssertionFailure
from ._dialect import DIALECT
from ._tensor import tensor, to_tensor
from ._types import BY_SCALAR, dtype, pointer_type, refuse
from ._windows import make_tensor_descriptor, tensor_descriptor

__all__ = [
    "CompileTimeAssertionFailure",
    "DeviceFunction",
    "call_constexpr_function",
    "constant_argument",
    "descriptor_argument",
    "dtype_of",
    "pointer_argument",
    "scalar_argument",
    "specialized_argument",
    "trace_kernel",
]


class DeviceFunction:
    """A function that is inlined where a kernel calls it."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        trace = _tracer.current_trace()
        if trace is None or getattr(trace, "dialect", None) is not DIALECT:
            name = self.fn.__name__
            hint = f"hint: launch it, as in `{name}[grid](...)`"
            raise refuse(f"`{name}` can be called only from a `triton.jit` kernel\n{hint}")
        return _tracer.call(self.fn, *args, **kwargs)


def call_constexpr_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function of constants, in a kernel or outside, and guards what it reads."""
    given = {name: plain(x) for name, x in kwargs.items()}
    return plain(_calls.call(function, *map(plain, args), **given))


def trace_kernel(function: Any, arguments: dict[str, Any], warps: int = 4) -> None:
    """Builds the body of the kernel that has been begun. `arguments` are by parameter."""
    trace = active_trace()
    trace.dialect, trace.warps = DIALECT, warps
    function = function.fn if isinstance(function, DeviceFunction) else function
    code = function.__code__
    if code.co_posonlyargcount or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        bound = inspect.BoundArguments(inspect.signature(function), arguments)
        _tracer.call_kernel(function, *bound.args, **bound.kwargs)
    else:
        _tracer.call_kernel(function, **arguments)


def dtype_of(scalar: Scalar) -> dtype:
    return BY_SCALAR[scalar]


def scalar_argument(value: Value, dtype: dtype) -> tensor:
    return tensor(value, dtype)


def pointer_argument(value: Value, element_dtype: dtype, const: bool = False) -> tensor:
    return tensor(value, pointer_type(element_dtype, const=const))


def descriptor_argument(
    base: tensor, shape: Sequence[Any], strides: Sequence[Any], block_shape: Any, padding: str
) -> tensor_descriptor:
    return make_tensor_descriptor(base, shape, strides, block_shape, padding)


def specialized_argument(number: int) -> tensor:
    """A run-time parameter whose value is known. It computes as it would with any other value."""
    return to_tensor(int(number))


def constant_argument(x: Any) -> Any:
    """A constant is Python's own object in a kernel, where a number has `.to` all the same."""
    if type(x) is tuple:
        return tuple(map(constant_argument, x))
    return x.value if type(x) is constexpr else x
