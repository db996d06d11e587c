"""Makes `cutlass` and `triton` stand for our dialects and, without a GPU, `cuda` for the CPU."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any

from . import _redirect_triton

# Modules whose public names are all in `tegula.cute` itself.
_FLATTENED = ("core", "tensor", "atom", "algorithm", "tuple", "base_dsl.typing")
_RENAMED = {
    "base_dsl.arch": "base_dsl.enums",
    "base_dsl.dsl": "base_dsl",
    "arch.nvvm_wrappers": "arch",
    "memory": "utils",
    "nvgpu.cpasync.copy": "nvgpu.cpasync",
    "nvgpu.warp.mma": "nvgpu.warp",
    "nvgpu.warpgroup.mma": "nvgpu.warpgroup",
    "pipeline.sm90": "pipeline",
    "tensor_utils": "utils",
    "utils.hardware_info": "utils",
    "utils.layout": "utils",
    "utils.smem_allocator": "utils",
    "utils.static_persistent_tile_scheduler": "utils",
}
_TIED_TO_ITS_COMPILER = ("experimental", "ast_preprocessor", "tvm_ffi_builder")
_BLACKWELL_ONLY = ("tcgen05", "blackwell_helpers", "blockscaled_layout")


def _find(name: str) -> Any:
    parts = name.split(".")[1:]
    parts = parts[1:] if parts[:1] == ["cute"] else parts
    if any(part.startswith("_") or part in _TIED_TO_ITS_COMPILER for part in parts):
        message = f"`{name}` is private to the CuTe DSL's own compiler, so Tegula does not have it"
        raise ModuleNotFoundError(message, name=name)
    if any(part in _BLACKWELL_ONLY for part in parts):
        message = f"`{name}` is for Blackwell's instructions, which Tegula does not have"
        raise ModuleNotFoundError(message, name=name)
    inner = ".".join(parts)
    inner = "" if inner in _FLATTENED else _RENAMED.get(inner, inner)
    ours = f"tegula.cute.{inner}".rstrip(".")
    try:
        return importlib.import_module(ours)
    except ModuleNotFoundError as error:
        if error.name is None or not f"{ours}.".startswith(f"{error.name}."):
            raise
        raise ModuleNotFoundError(f"Tegula has no module like `{name}`", name=name) from None


class _Redirect(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name.partition(".")[0] != "cutlass":
            return None
        return importlib.machinery.ModuleSpec(name, self, loader_state=_find(name))

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever it finds here afterwards, so the real module is left untouched.
        assert module.__spec__ is not None
        sys.modules[module.__name__] = module.__spec__.loader_state


def _adapt_torch() -> None:
    from . import _cuda_on_cpu

    _cuda_on_cpu.install()


class _AfterTorch(importlib.abc.MetaPathFinder):
    """PyTorch takes seconds to import, so that is left to a program that wants it."""

    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                _adapt_torch()

            spec.loader.exec_module = execute_and_adapt
        return spec


def install() -> None:
    """For the rest of the process."""
    if any(isinstance(finder, _Redirect) for finder in sys.meta_path):
        return
    sys.meta_path[:0] = [_Redirect(), _AfterTorch()]
    _redirect_triton.install()
    if "torch" in sys.modules:
        _adapt_torch()
    importlib.import_module("cutlass.cute")  # which `import cutlass` alone must give too
