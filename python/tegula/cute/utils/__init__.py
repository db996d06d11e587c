"""Helpers for whole kernels, with the interface of `cutlass.utils`."""

from .._hardware import HardwareInfo as HardwareInfo
from . import hopper_helpers as hopper_helpers, tensor_helpers as tensor_helpers
from ._layout_enum import LayoutEnum as LayoutEnum
from ._shared_memory import (
    SmemAllocator as SmemAllocator,
    get_smem_capacity_in_bytes as get_smem_capacity_in_bytes,
)
from ._tile_scheduler import (
    PersistentTileSchedulerParams as PersistentTileSchedulerParams,
    StaticPersistentTileScheduler as StaticPersistentTileScheduler,
    WorkTileInfo as WorkTileInfo,
)
from .tensor_helpers import (
    create_cute_tensor_for_fp8 as create_cute_tensor_for_fp8,
    is_fp8_dtype as is_fp8_dtype,
)

sm90 = hopper_helpers
