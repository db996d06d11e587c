"""The GPU that the kernel is being compiled for, as constants."""

from typing import Any

from ..._native import active_builder
from ._constants import known_integer


def current_target() -> Any:
    from ..backends.compiler import GPUTarget
    from ..runtime.driver import driver

    builder = active_builder()
    return GPUTarget("cuda", builder.sm, 32) if builder else driver.active.get_current_target()


def cuda_capability_geq(major: Any, minor: Any = 0) -> bool:
    wanted = 10 * known_integer(major, "`major`") + known_integer(minor, "`minor`")
    return bool(current_target().arch >= wanted)


def is_cuda() -> bool:
    return True


def is_hip() -> bool:
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip
