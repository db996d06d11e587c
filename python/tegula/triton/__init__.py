"""The block-level dialect, with the names of `triton`."""

from . import _missing, compiler, language, runtime, testing, tools
from ._helpers import cdiv, constexpr_function, next_power_of_2, set_allocator
from .compiler import CompilationError
from .runtime import (
    Config,
    JITFunction,
    KernelInterface,
    MockTensor,
    OutOfResources,
    TensorWrapper,
    autotune,
    heuristics,
    reinterpret,
)
from .runtime.errors import TritonError
from .runtime.jit import jit

_missing.explain_missing_names()

__version__ = "3.6.0"
__all__ = [
    "CompilationError",
    "Config",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "OutOfResources",
    "TensorWrapper",
    "TritonError",
    "autotune",
    "cdiv",
    "compiler",
    "constexpr_function",
    "heuristics",
    "jit",
    "language",
    "next_power_of_2",
    "reinterpret",
    "runtime",
    "set_allocator",
    "testing",
    "tools",
]
