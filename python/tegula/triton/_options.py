"""The keywords of a launch that are not the kernel's arguments."""

import dataclasses
import operator
from typing import Any

from .._errors import ArgumentError, here
from .language._constants import plain

# These steer Triton's own compiler, and change no result.
_IGNORED = (
    "debug",
    "extern_libs",
    "sanitize_overflow",
    "ptx_options",
    "ptx_version",
    "enable_reflect_ftz",
    "instrumentation_mode",
)
_RANGES = {"num_warps": (1, 32), "num_stages": (0, 64), "num_ctas": (1, 16), "maxnreg": (16, 255)}


@dataclasses.dataclass(frozen=True)
class Options:
    num_warps: int = 4
    num_stages: int = 3
    num_ctas: int = 1
    maxnreg: int | None = None
    launch_pdl: bool = False
    launch_cooperative_grid: bool = False
    enable_fp_fusion: bool = True


# The native launcher expects the stream first.
NAMES = ("stream", *(field.name for field in dataclasses.fields(Options)), *_IGNORED)


def _checked(name: str, value: Any) -> Any:
    if name not in _RANGES:
        return bool(value)
    least, most = _RANGES[name]
    if name == "maxnreg" and value == 256:  # as many as there are
        return most
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise here(ArgumentError, f"`{name}` is {value!r}, but must be from {least} to {most}")
    if name == "num_warps" and value & (value - 1):
        raise here(ArgumentError, f"`{name}` is {value}, but must be a power of two")
    return operator.index(value)


def parse(given: dict[str, Any]) -> Options:
    values = {name: plain(value) for name, value in given.items() if name not in _IGNORED}
    return Options(**{name: _checked(name, x) for name, x in values.items() if x is not None})
