"""Triton keeps the rest of the language in this module too, with a helper that libraries use."""

from typing import Any

from ._constants import known_integer
from .core import __getattr__

__all__ = ["__getattr__"]


def _log2(number: Any) -> int:
    return max(known_integer(number, "the operand of `_log2`").bit_length() - 1, 0)
