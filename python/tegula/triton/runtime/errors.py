"""Triton's names for errors."""

from typing import Self

from ..._errors import CompileError, Error

TritonError = Error


class OutOfResources(CompileError):
    """A kernel needs more of something than a program can have. Autotuning passes over it."""

    __module__ = "tegula.triton"

    def __init__(self, required: int, limit: int, name: str) -> None:
        super().__init__(required, limit, name)
        self.required, self.limit, self.name = required, limit, name
        self.message = f"out of {name}: {required} are needed, but the limit is {limit}"

    def __str__(self) -> str:
        return self.message

    @classmethod
    def _from(cls, error: Error, required: int, limit: int, name: str) -> Self:
        result = cls(required, limit, name)
        result.message, result.filename, result.line = str(error), error.filename, error.line
        return result
