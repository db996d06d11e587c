"""What a launch returns."""

import dataclasses
import functools
import types
from collections.abc import Callable
from typing import Any

from ... import _native
from ..._explain import KernelDetails, explain
from .._options import parse
from ..backends.compiler import _target_named
from .errors import CompilationError

__all__ = ["CompilationError", "CompiledKernel"]

_REGISTERS_OF_A_MULTIPROCESSOR = 65536


class _Stages(dict[str, Any]):
    """Gets its "cubin" when that is first asked for, since assembling takes a while."""

    details: KernelDetails

    def __missing__(self, key: str) -> bytes:
        if key != "cubin":
            raise KeyError(key)
        if (cubin := self.details.cubin) is None:
            raise KeyError(f"no cubin can be made: {self.details._assembled.problem}")
        self[key] = cubin
        return cubin

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or (key == "cubin" and self.details.cubin is not None)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default


class CompiledKernel:
    """One compilation of a `jit` function. `compiled[grid](...)` launches with its options."""

    def __init__(
        self,
        function: Any,
        kernel: _native.BlockKernel,
        constants: dict[str, Any],
        given_options: dict[str, Any],
        target: str,
        device: int,
    ) -> None:
        self.name: str = function.__name__
        self._function, self._kernel, self._constants = function, kernel, constants
        self._given_options, self._options = given_options, parse(given_options)
        self._target, self._device = target, device

    def __repr__(self) -> str:
        return f"<compiled kernel {self.name} for {self._target}>"

    @functools.cached_property
    def metadata(self) -> types.SimpleNamespace:
        return types.SimpleNamespace(
            name=self.name,
            shared=max(self._kernel.shared_bytes, 1),  # since programs divide by it
            target=_target_named(self._target),
            **dataclasses.asdict(self._options),
        )

    @functools.cached_property
    def _details(self) -> KernelDetails:
        return explain(self).kernels[0]

    @functools.cached_property
    def asm(self) -> dict[str, Any]:
        """The PTX, the cubin, and Tegula's IR under the names of Triton's first and last ones."""
        kernel = self._kernel
        stages = _Stages(ttir=kernel.traced_ir, llir=kernel.ir, ptx=kernel.ptx)
        stages.details = self._details
        return stages

    def _init_handles(self) -> tuple[int, int, int]:
        """Finishes the compilation, and loads it. Any thread may call this."""
        if self._device != _native.CPU:
            return self._kernel.load(self._device)
        self._kernel.compile()
        threads = 32 * self._options.num_warps
        return min(255, _REGISTERS_OF_A_MULTIPROCESSOR // threads), 0, threads

    def _figures(self) -> tuple[int, int]:
        if self._device == _native.CPU and (registers := self._details.registers) is not None:
            return registers, self._details.local_bytes or 0
        return self._init_handles()[:2]

    @property
    def n_regs(self) -> int:
        """A thread's registers. With no GPU and no ptxas, it is only the most that fit."""
        return self._figures()[0]

    @property
    def n_spills(self) -> int:
        """The words of local memory that a thread uses."""
        return self._figures()[1] // 4

    @property
    def n_max_threads(self) -> int:
        return self._init_handles()[2]

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        """Arguments that this compilation does not suit get one that does."""
        names = self._function.arg_names
        variables = [name for name in names if name not in self._constants]

        def launch(*args: Any, stream: Any = None) -> Any:
            keywords = dict(self._given_options)
            if stream is not None:
                keywords["stream"] = stream
            if len(args) == len(variables) < len(names):
                keywords |= self._constants | dict(zip(variables, args, strict=True))
                args = ()
            else:
                keywords |= {x: y for x, y in self._constants.items() if x in names[len(args) :]}
            return self._function[grid](*args, **keywords)

        return launch
