"""Triton keeps the rest of the language in this module too."""

from .core import __getattr__

__all__ = ["__getattr__"]
