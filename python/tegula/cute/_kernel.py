"""`kernel`, and the launch of one."""

import functools
import math
import operator
import types
from collections.abc import Callable
from typing import Any

from .. import _errors, _native, _tracer
from .._errors import CompileError
from .._tracer._flow import active_trace
from ._numeric import Integer
from ._signature import Signature
from ._streams import launch_operand


def _integer(name: str, size: Any, whole: Any) -> Any:
    if isinstance(size, Integer):
        return size
    if not hasattr(size, "__index__"):
        raise _errors.here(CompileError, f"`{name}` takes only integers, but is {whole!r}")
    return operator.index(size)


def _dimensions(name: str, sizes: Any) -> list[Any]:
    parts = list(sizes) if isinstance(sizes, tuple | list) else [sizes]
    if not 1 <= len(parts) <= 3:
        raise _errors.here(CompileError, f"`{name}` takes 1 to 3 sizes, but is {sizes!r}")
    return [_integer(name, part, sizes) for part in parts]


def _bound(name: str, sizes: Any, most: int) -> int:
    """A limit for the assembler, where 0 is none."""
    count = 0 if sizes is None else math.prod(map(int, _dimensions(name, sizes)))
    if not 0 <= count <= most:
        raise _errors.here(CompileError, f"`{name}` is {count}, but must be from 0 to {most}")
    return count


class KernelCall:
    """A kernel with its arguments, waiting for `launch`."""

    def __init__(self, kernel: "KernelFunction", args: list[Any], kwargs: dict[str, Any]) -> None:
        self._kernel, self._args, self._kwargs = kernel, args, kwargs
        active_trace().kernel_calls.append((self, _native.user_site()))

    def launch(
        self,
        grid: Any = (1, 1, 1),
        block: Any = (1, 1, 1),
        cluster: Any = None,
        smem: Any = None,
        stream: Any = None,
        *,
        min_blocks_per_mp: int | None = None,
        max_number_threads: Any = None,
        use_pdl: bool = False,
        cooperative: bool = False,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        """Launches the kernel. By default `smem` is what it allocates, on the current stream."""
        builder = _native.builder()
        shape = (
            _dimensions("grid", grid),
            _dimensions("block", block),
            None if cluster is None else _dimensions("cluster", cluster),
            None if smem is None else _integer("smem", smem, smem),
            launch_operand(stream),
            bool(cooperative),
            bool(use_pdl),
            _bound("min_blocks_per_mp", min_blocks_per_mp, 32),
            _bound("max_number_threads", max_number_threads, 1024),
        )
        builder.begin_kernel(self._kernel._prefix + self._kernel._function.__name__)
        _tracer.call_kernel(self._kernel._function, *self._args, **self._kwargs)
        active_trace().launched[self] = builder.shared_bytes
        builder.end_kernel(*shape)

    def smem_usage(self) -> int:
        """The bytes of shared memory that the kernel allocates."""
        if self not in active_trace().launched:
            raise _errors.here(CompileError, "`smem_usage` is known only after `launch`")
        return active_trace().launched[self]


def warn_of_idle_calls(trace: _tracer.Trace) -> None:
    """Calling a kernel only binds its arguments, which is easy to take for a launch."""
    for call, site in trace.kernel_calls:
        if call not in trace.launched:
            name = call._kernel._function.__name__
            message = (
                f"the kernel `{name}` is called but never launched: add `.launch(grid, block)`"
            )
            _errors.warn_at(message, site)


class KernelFunction:
    """Code that every thread of a launch runs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._signature = Signature(function)
        self._function = function
        self._prefix = ""
        functools.update_wrapper(self, function)

    def __repr__(self) -> str:
        return f"<kernel {self._function.__qualname__}>"

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> KernelCall:
        builder = _native.active_builder()
        if builder is None or builder.in_kernel:
            hint = "mark a helper for kernels with @jit" if builder else "call that from Python"
            message = f"the kernel `{self._function.__name__}` can be launched only by the host "
            raise _errors.here(CompileError, f"{message}code of a @jit function\nhint: {hint}")
        return KernelCall(self, *self._signature.convert(args, kwargs))

    def set_name_prefix(self, prefix: str) -> None:
        """Starts the kernel's name, as profilers show it, with `prefix` in later compilations."""
        self._prefix = f"{prefix}_" if prefix else ""


def kernel(function: Any = None, /, *, preprocess: bool = True) -> Any:
    """Makes `function` a kernel: in a `jit` function, `function(...).launch(...)` runs it."""
    if function is None:
        return kernel
    if isinstance(function, staticmethod | classmethod):
        return type(function)(kernel(function.__func__))
    return KernelFunction(function)
