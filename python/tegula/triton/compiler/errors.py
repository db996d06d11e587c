"""Triton's names for errors in a kernel's source."""

from ..._errors import CompileError as CompilationError
from ..language._entry import CompileTimeAssertionFailure

__all__ = ["CompilationError", "CompileTimeAssertionFailure"]
