"""The description of a target."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class GPUTarget:
    backend: str
    arch: int
    """The compute capability, such as 90."""
    warp_size: int


def _target_named(name: str) -> GPUTarget:
    return GPUTarget("cuda", int(name.removeprefix("sm_").rstrip("a")), 32)
