"""Tegula's kernels as calls of XLA's. `tegula.ops` needs nothing from here."""

from ._calls import custom_call, empty, full, zeros
from ._placeholder import Placeholder

__all__ = ["Placeholder", "custom_call", "empty", "full", "zeros"]
