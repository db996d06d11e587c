"""The C++ names of atoms, as the operations of the Python dialect."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable
from typing import Any

from .. import cute
from .._errors import CompileError, Error
from .._native import MmaKind
from ..cute.nvgpu import OperandMajorMode, cpasync, warp, warpgroup

_TYPES: dict[str, Any] = {
    "F16": cute.Float16,
    "BF16": cute.BFloat16,
    "TF32": cute.TFloat32,
    "F32": cute.Float32,
    "E4M3": cute.Float8E4M3FN,
    "E5M2": cute.Float8E5M2,
    "S8": cute.Int8,
    "U8": cute.Uint8,
    "S32": cute.Int32,
}
_SUMS = ("F16", "F32", "S32")
_SUM = "|".join(_SUMS)
_FACTORS = [name for name in _TYPES if name not in ("F32", "S32")]
_PRODUCT = rf"(\d{{1,4}})x(\d{{1,4}})x(\d{{1,4}})_({_SUM})" + f"({'|'.join(_FACTORS)})" * 2
_WARP = re.compile(rf"SM(?:75|80|89)_{_PRODUCT}\4_TN(?:_SATURATE)?")
_WARPGROUP = re.compile(rf"(?:SM90|MMA)_{_PRODUCT}_([RS])S(?:_TN)?(?:_SATURATE)?")

MATRIX_COPIES = {
    f"{chip}_{unit}x{count * per_matrix}_{verb}_{suffix}": kind(suffix == "T", count)
    for chip, verb, kind in [
        ("SM75", "LDSM", warp.LdMatrix8x8x16bOp),
        ("SM90", "STSM", warp.StMatrix8x8x16bOp),
    ]
    for unit, per_matrix, suffix in [("U32", 1, "N"), ("U16", 2, "T")]
    for count in (1, 2, 4)
}


class SizedCopy:
    """A C++ copy whose template argument is the type that one access moves."""

    def __init__(self, op: cute.CopyOp, bits: int) -> None:
        self.op = op
        self.bits = bits

    def __repr__(self) -> str:
        return f"{self.op} of {self.bits} bits"


class Bits:
    """A C++ type that matters only for its width."""

    def __init__(self, width: int) -> None:
        self.width = width

    def __repr__(self) -> str:
        return f"uint{self.width}_t"


def _sized(op: cute.CopyOp) -> Callable[..., SizedCopy]:
    return lambda source, destination=None: SizedCopy(op, source.width)


SIZED_COPIES = {"UniversalCopy": _sized(cute.nvgpu.CopyUniversalOp())} | {
    f"SM80_CP_ASYNC_CACHE{mode}{fill}": _sized(cpasync.CopyG2SOp(cpasync.LoadCacheMode[mode]))
    for mode in ("ALWAYS", "GLOBAL")
    for fill in ("", "_ZFILL")
}


def copy_atom(op: Any, dtype: Any, **options: Any) -> cute.CopyAtom:
    if isinstance(op, SizedCopy):
        op, options = op.op, {"num_bits_per_copy": op.bits, **options}
    return cute.make_copy_atom(op, dtype, **options)


class NamedMma(cute.MmaOp):
    """An instruction that prints as it was named."""

    def __init__(self, name: str, kind: MmaKind, parts: tuple[str, ...], **how: bool) -> None:
        m, n, k, total, a, b = parts[:6]
        types = _TYPES[a], _TYPES[b], _TYPES[total]
        super().__init__(kind, (int(m), int(n), int(k)), types, **how)
        self.name = name

    def __call__(self, *majors: OperandMajorMode) -> "NamedMma":
        """The template arguments of wgmma, which move no value to another thread."""
        if not all(isinstance(major, OperandMajorMode) for major in majors):
            raise CompileError(f"{self.name} takes GMMA::Major::K or GMMA::Major::MN")
        return self

    def __repr__(self) -> str:
        return self.name


def mma_named(name: str) -> NamedMma | None:
    """Raises if the name has the form of an instruction's, but there is no such instruction."""
    if found := _WARP.fullmatch(name):
        return NamedMma(name, MmaKind.Warp, found.groups())
    if found := _WARPGROUP.fullmatch(name):
        return NamedMma(name, MmaKind.Warpgroup, found.groups(), a_in_registers=found[7] == "R")
    return None


@functools.cache
def mma_names(n: int = 8) -> tuple[str, ...]:
    """The instructions that the compiler accepts, with wgmma at the width `n`."""
    names = []
    for total, a, b, k in itertools.product(_SUMS, _FACTORS, _FACTORS, (4, 8, 16, 32)):
        chip = "SM89" if a.startswith("E") else "SM80"
        suffix = "" if _TYPES[a].width == 16 else "_TN"
        for name in (
            f"{chip}_16x8x{k}_{total}{a}{b}{total}_TN",
            f"SM90_64x{n}x{k}_{total}{a}{b}_SS{suffix}",
            f"SM90_64x{n}x{k}_{total}{a}{b}_RS{suffix}",
        ):
            with contextlib.suppress(Error):
                names.append(str(mma_named(name)))
    return tuple(names)


def shared_layouts(make: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {
        f"Layout_{kind.name}_Atom": functools.partial(make, kind)
        for kind in warpgroup.SmemLayoutAtomKind
    }
