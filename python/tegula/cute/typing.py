"""The dialect's types, for annotations."""

# ruff: noqa: F401
from typing import Any, TypeAlias

from ._control import Constexpr
from ._layout import ComposedLayout, Layout
from ._numeric import (
    BFloat16,
    Boolean,
    Float,
    Float8E4M3FN,
    Float8E5M2,
    Float16,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Integer,
    Numeric,
    NumericMeta,
    TFloat32,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    as_numeric,
    dtype,
)
from ._tuples import Coord, IntTuple, Shape, Stride, Tile, Tiler, XTuple
from ._values import TensorSSA

Int: TypeAlias = int | Integer


def __getattr__(name: str) -> Any:
    from .. import cute

    if name in ("Tensor", "Pointer", "AddressSpace"):
        return getattr(cute, name)
    raise AttributeError(f"Tegula has no `cute.typing.{name}`")
