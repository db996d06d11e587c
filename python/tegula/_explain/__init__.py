"""`explain`, which shows what a compilation made: IR, PTX, resources, and the width of accesses."""

import dataclasses
import functools
import linecache
import os
from typing import Any

from .. import _native
from .._errors import ArgumentError, here

_WIDEST = 16


@dataclasses.dataclass(frozen=True)
class Access:
    """Instructions of one kind and width that come from one span of source."""

    __module__ = "tegula"

    file: str | None
    line: int | None
    operation: str
    """One of `load`, `store` and `atomic`."""
    space: str
    tensor: str | None
    instruction: str
    """One of `ld`, `st`, `cp.async`, `TMA`, `ldmatrix`, `stmatrix`, `atom` and `red`."""
    bytes: int | None
    """What one thread moves with one instruction; None for TMA."""
    count: int
    """How many such instructions the PTX has."""
    obstacles: tuple[str, ...]
    """A word for each thing that keeps it under 16 bytes, such as "alignment"."""
    reasons: tuple[str, ...]
    """Each obstacle in full, with what would remove it."""

    def __str__(self) -> str:
        width = "" if self.bytes is None else f"{self.bytes} B"
        what = f"{self.operation} {self.tensor or self.space}"
        head = f"{self.count:3} x {self.instruction:8} {width:>4}  {what}"
        return "\n".join([head, *(f"      {line}" for x in self.reasons for line in x.split("\n"))])


class KernelDetails:
    """One launch's kernel. Figures that need an assembler are None where there is none."""

    __module__ = "tegula"

    def __init__(self, explanation: "Explanation", index: int, kernel: Any) -> None:
        self._explanation, self._index, self._line_info = explanation, index, kernel.line_info
        self.name: str = kernel.name
        self.ptx: str = kernel.ptx
        self.shared_bytes: int = kernel.shared_bytes
        self.shared_arrays: list[tuple[str, int]] = kernel.shared
        """The name and the bytes of each. Arrays that are never in use together may overlap."""

    @functools.cached_property
    def _assembled(self) -> Any:
        from ._assembler import assemble

        return assemble(self.ptx, self._explanation.target, self._line_info)

    @property
    def assembler(self) -> str | None:
        """What gave the cubin and the figures, and for which GPU."""
        return self._assembled.assembler

    @property
    def cubin(self) -> bytes | None:
        return self._assembled.cubin

    @property
    def registers(self) -> int | None:
        """Of each thread."""
        return self._assembled.registers

    @property
    def spilled_bytes(self) -> int | None:
        """What the code's spills store, for each thread."""
        return self._assembled.spilled_bytes

    @property
    def local_bytes(self) -> int | None:
        """A thread's local memory: spills, and register tensors with a run-time index."""
        return self._assembled.local_bytes

    @functools.cached_property
    def accesses(self) -> list[Access]:
        """By source line. A Triton kernel's are those of global memory."""
        from ._reasons import reasons_for

        is_block = self._explanation._is_block
        found = self._explanation._accesses[self._index]
        found = [x for x in found if not is_block or x.space in ("global", "generic")]
        found.sort(key=lambda x: (x.site or ("", 0))[:2])
        accesses = []
        for x in found:
            reasons = reasons_for(x, found, is_block) if 0 < x.bytes < _WIDEST else {}
            file, line = (x.site or (None, None))[:2]
            what = x.verb, x.space, x.tensor or None, x.instruction, x.bytes or None, x.count
            accesses.append(Access(file, line, *what, tuple(reasons), tuple(reasons.values())))
        return accesses

    def __repr__(self) -> str:
        return f"<details of kernel {self.name}>"

    def __str__(self) -> str:
        lines = [f"Kernel {self.name}"]
        if self.registers is None:
            lines.append(f"  registers and spills: unknown ({self._assembled.problem})")
        else:
            lines.append(
                f"  {self.registers} registers, {self.spilled_bytes} bytes spilled, "
                f"{self.local_bytes} bytes of local memory (by {self.assembler})"
            )
        lines.append(f"  {self.shared_bytes:,} bytes of shared memory")
        lines += [f"    {size:9,}  {name}" for name, size in self.shared_arrays]
        last = None
        for access in self.accesses:
            if access.file and access.line and (access.file, access.line) != last:
                text = linecache.getline(access.file, access.line).strip()
                lines.append(f"  {os.path.basename(access.file)}:{access.line}   {text}".rstrip())
            last = access.file, access.line
            lines += [f"  {line}" for line in str(access).split("\n")]
        return "\n".join(lines)


class Explanation:
    """What one compilation made. Printing it gives a summary."""

    __module__ = "tegula"

    def __init__(self, executable: _native.Executable, is_block: bool) -> None:
        self._executable, self._is_block = executable, is_block
        self.name: str = executable.name
        self.target: str = executable.target
        self.kernels = [KernelDetails(self, i, x) for i, x in enumerate(executable.kernels())]
        """One for each launch in the source."""

    @property
    def traced_ir(self) -> str:
        return self._executable.traced_ir

    @property
    def ir(self) -> str:
        """After all passes."""
        return self._executable.ir

    @functools.cached_property
    def _accesses(self) -> list[Any]:
        return self._executable.accesses()

    def __str__(self) -> str:
        return "\n\n".join([f"{self.name}, compiled for {self.target}", *map(str, self.kernels)])

    __repr__ = __str__


def explain(compiled: Any) -> Explanation:
    """`compiled` is from `cute.compile`, or from a Triton kernel's launch or `warmup`."""
    if isinstance(compiled, _native.Compiled):
        return Explanation(compiled._executable, False)
    if isinstance(kernel := getattr(compiled, "_kernel", None), _native.BlockKernel):
        return Explanation(kernel.executable, True)
    raise here(
        ArgumentError,
        f"only a compilation can be explained, not {compiled!r}\n"
        "hint: pass what `cute.compile(...)` or a Triton kernel's launch returns",
    )
