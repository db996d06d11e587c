"""`export`, which turns a kernel into a C header and source that need only the CUDA driver."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import _native
from .._errors import ArgumentError, Error, here

if TYPE_CHECKING:
    from pathlib import Path


class Export:
    """A C function: the texts of `NAME.h` and `NAME.c`."""

    __module__ = "tegula"

    def __init__(self, name: str, header: str, source: str) -> None:
        self.name, self.header, self.source = name, header, source

    def __repr__(self) -> str:
        return f"<export {self.name}>"

    def write(self, folder: str | os.PathLike[str] = ".") -> "tuple[Path, Path]":
        """Writes both files into `folder`, which it makes if need be. Gives their paths."""
        from pathlib import Path

        paths = Path(folder, f"{self.name}.h"), Path(folder, f"{self.name}.c")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, text in zip(paths, (self.header, self.source), strict=True):
            path.write_text(text, encoding="utf-8")
        return paths


def export(
    function: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    target: str | None = None,
    grid: Any = None,
) -> Export:
    """Compiles `function` for arguments like `args` and `kwargs`, as C that checks its own.

    `function` is a `cute.jit` function, a result of `cute.compile`, or a `triton.jit` kernel. A
    Triton kernel's `grid` is a tuple, or a function of its arguments by name; without one, the C
    function takes the grid. `name` is the C function's, and `target` is such as `"sm_80"`.
    """
    from .. import _tracer, cute
    from ..triton.compiler import CompiledKernel
    from ..triton.runtime.jit import KernelInterface
    from . import _block, _interface, _names, _text

    def refuse_unless(holds: Any, message: str) -> None:
        if not holds:
            raise here(ArgumentError, message)

    refuse_unless(
        isinstance(args, tuple | list),
        f"`args` must be a tuple of example arguments, not {type(args).__name__}",
    )
    refuse_unless(
        not isinstance(function, CompiledKernel),
        "a Triton kernel is exported from its `jit` function, with example arguments",
    )
    refuse_unless(
        callable(function) or isinstance(function, KernelInterface),
        f"`function` must be a `jit` function, not {type(function).__name__}",
    )
    refuse_unless(
        not isinstance(getattr(function, "__self__", None), tuple),
        "this is `kernel[grid]`\nhint: export the kernel itself, with `grid=`",
    )
    kwargs = dict(kwargs or {})
    try:
        if isinstance(function, KernelInterface):
            interface = _block.interface_of(function, args, kwargs, target, grid)
        else:
            refuse_unless(grid is None, "`grid` is for Triton kernels; a jit function has its own")
            if isinstance(function, _native.Compiled):
                refuse_unless(
                    not args and not kwargs and target in (None, function.target),
                    f"this function is already compiled, for {function.target} and its arguments",
                )
            else:
                compiler = cute.compile[cute.GPUArch(target)] if target else cute.compile
                function = compiler(function, *args, **kwargs)
            interface = _interface.of_host_function(function._executable)
    except Error as error:
        error.__traceback__ = _tracer.users_frames(error.__traceback__)
        raise
    name = _names.function_name(name, interface.executable.name)
    return Export(name, _text.header(name, interface), _text.source(name, interface))
