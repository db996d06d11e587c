"""The machine that a program runs on."""

from ....._native import intrinsic
from ....._tracer._flow import active_trace
from ..._tensor import tensor
from ..._types import int32, int64


def globaltimer() -> tensor:
    """The time in nanoseconds."""
    return tensor(intrinsic("globaltimer")[0], int64)


def smid() -> tensor:
    """The number of the multiprocessor."""
    return tensor(intrinsic("multiprocessor")[0], int32)


def num_warps() -> int:
    """The launch's `num_warps`."""
    return active_trace().warps


def num_threads() -> int:
    return 32 * num_warps()
