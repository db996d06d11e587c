"""The names of the CuTe DSL that the dialect lacks, and those that it finds on first use."""

import importlib
from types import ModuleType

from .. import _missing

_PACKAGE = __name__.rpartition(".")[0]
# Modules of the CuTe DSL that the package finds on first use, and ours that stand for them.
_MODULES = {
    **dict.fromkeys(("core", "tensor", "atom", "algorithm"), _PACKAGE),
    **dict.fromkeys(("memory", "tensor_utils"), f"{_PACKAGE}.utils"),
    **{name: f"{_PACKAGE}.{name}" for name in ("cuda", "torch")},
}
_REASONS = {
    "it is for Blackwell's instructions": (
        "tcgen05 sm100 blackwell_helpers TmemAllocator PipelineTmaUmma PipelineAsyncUmma "
        "PipelineUmmaAsync alloc_tmem make_tiled_tma_atom_A make_tiled_tma_atom_B "
        "LdMatrix16x16x8bOp StMatrix16x8x8bOp CopyBulkS2GByteMaskOp"
    ),
    "types have 8 to 64 bits, and the 8-bit floats are Float8E4M3FN and Float8E5M2": (
        "Int4 Int128 Uint128 Float4E2M1FN Float6E2M3FN Float6E3M2FN Float8E4M3 Float8E8M0FNU"
    ),
    "a kernel cannot change a tensor map\nhint: make an atom for each tensor": (
        "TensorMapManager TensorMapUpdateMode copy_tensormap update_tma_descriptor "
        "fence_tma_desc_acquire fence_tma_desc_release cp_fence_tma_desc_release"
    ),
    "write the instruction with `cute.arch.inline_ptx`": "CopyDsmemStoreOp store_async_dsmem red",
    "write a plain `if`, `for` or `while`": "if_generate for_generate while_generate yield_out",
    "it is tied to that language's own compiler": "_mlir experimental ffi register_jit_arg_adapter",
    "kernels are not tuned automatically": "autotune_jit tune",
}


def explain_missing_names() -> None:
    _missing.explain_missing_names(_PACKAGE, _REASONS, _module)


def _module(name: str) -> ModuleType | None:
    ours = _MODULES.get(name.removeprefix(f"{_PACKAGE}."))
    return None if ours is None else importlib.import_module(ours)
