"""Tile programming for NVIDIA GPUs."""

from ._checking import checking, reachable
from ._errors import (
    ArgumentError,
    CompileError,
    DeviceError,
    Error,
    KernelFault,
    KernelWarning,
    LayoutError,
)
from ._explain import Access, Explanation, KernelDetails, explain
from ._export import Export, export
from ._ptx import TensorMap, load_ptx
from ._reporting import Report, ReportRow, reporting

__version__ = "0.1.0"
__all__ = [
    "Access",
    "ArgumentError",
    "CompileError",
    "DeviceError",
    "Error",
    "Explanation",
    "Export",
    "KernelDetails",
    "KernelFault",
    "KernelWarning",
    "LayoutError",
    "Report",
    "ReportRow",
    "TensorMap",
    "checking",
    "explain",
    "export",
    "load_ptx",
    "reachable",
    "reporting",
]
