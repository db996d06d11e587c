"""Typed pointers."""

import enum
from collections.abc import Iterable
from typing import Any

from .. import _native
from .._errors import CompileError, here, warn_here
from .._native import Memory, Space
from .._tracer._expressions import not_
from ._layout import Swizzle
from ._numeric import Int32, Int64, Numeric, Uint8, Uint32, as_numeric, from_value, implicit
from ._surface import operation


class AddressSpace(enum.IntEnum):
    generic = 0
    gmem = 1
    smem = 3
    rmem = 5
    dsmem = 7

    def __str__(self) -> str:
        return self.name


_SPACES = {
    AddressSpace.generic: Space.Generic,
    AddressSpace.gmem: Space.Global,
    AddressSpace.smem: Space.Shared,
    AddressSpace.rmem: Space.Register,
    AddressSpace.dsmem: Space.Cluster,
}
_NAMES = {space: name for name, space in _SPACES.items()}


def checked_type(dtype: Any) -> Any:
    if not (isinstance(dtype, type) and issubclass(dtype, Numeric) and hasattr(dtype, "_scalar")):
        raise here(CompileError, f"expected an element type such as Float32, not {dtype!r}")
    return dtype


def short_name(dtype: Any) -> str:
    """A type as the CuTe DSL prints it in a pointer, such as `f32`."""
    name: str = dtype.__name__
    for long, short in (("BFloat", "bf"), ("TFloat", "tf"), ("Float", "f"), ("Uint", "ui")):
        name = name.replace(long, short)
    return name.replace("Int", "i").replace("Boolean", "i1")


class Pointer:
    """The address of an element. Adding an integer moves it by that many elements.

    A swizzle, if there is one, applies to the address in bytes whenever memory is reached.
    """

    _swizzle: Swizzle | None = None
    # Set on the pointers of a partition whose tiles reach beyond the tensor that was partitioned.
    _overhangs = False
    # Set by `recast_ptr`: a tensor made at such a pointer may reach past its shared array.
    _is_recast = False
    # Set by `make_ptr`, for an address that was computed by hand.
    _is_from_integer = False
    # Set on the iterator of a slice whose composed layout holds a part of its offset.
    _lacks_offset = False

    def __init__(self, value: _native.Value, dtype: Any, swizzle: Swizzle | None = None) -> None:
        self._value = value
        self._dtype = dtype
        self._swizzle = swizzle if swizzle and swizzle.num_bits else None

    def _at(self, value: _native.Value) -> "Pointer":
        moved = Pointer(value, self._dtype, self._swizzle)
        moved._overhangs, moved._is_recast = self._overhangs, self._is_recast
        return moved

    def _check_is_start(self) -> None:
        if self._lacks_offset:
            raise here(
                CompileError,
                "this iterator is not where its slice starts: the slice's composed layout holds "
                "the rest of the offset\nhint: index the slice itself, or keep its `.layout`",
            )

    @property
    def dtype(self) -> Any:
        return self._dtype

    @property
    def value_type(self) -> Any:
        return self.dtype

    @property
    def llvm_ptr(self) -> "Pointer":
        """Itself. Programs for the CuTe DSL pass this to the functions of `arch`."""
        return self

    @property
    def memspace(self) -> AddressSpace:
        return _NAMES[self._value.type.space]

    @property
    def alignment(self) -> int:
        """The largest power of two, up to 1024, that is known to divide the address."""
        divisor = Memory.alignment(self) | 1024
        return max(divisor & -divisor, self.dtype.bytes)

    @property
    def max_alignment(self) -> int:
        return self.alignment

    @property
    def type(self) -> str:
        return str(self)

    def __add__(self, count: Any) -> "Pointer":
        if isinstance(count, tuple) and len(count) == 1:
            (count,) = count
        return self._at(Memory.advance(self, self._dtype._scalar, count))

    __radd__ = __add__

    def __sub__(self, count: Any) -> "Pointer":
        return self + (-count if isinstance(count, int) else -implicit(count, Int64))

    def __eq__(self, other: object) -> Any:
        """Whether the addresses are equal."""
        if other is self or _native.active_builder() is None:
            return other is self
        if isinstance(other, int | float | Numeric):
            hint = "hint: compare its `.toint()`, or an element of a tensor made at it"
            warn_here(f"a pointer is never equal to a number\n{hint}")
            return False
        if not isinstance(other, Pointer):
            return NotImplemented
        if other.memspace is not self.memspace:
            if AddressSpace.generic not in (self.memspace, other.memspace):
                return False
            raise here(CompileError, f"{self} and {other} are in different address spaces")
        return self.toint() == other.toint()

    def __ne__(self, other: object) -> Any:
        return not_(self == other)

    __hash__ = object.__hash__

    @operation
    def toint(self) -> Any:
        """The address: an Int32 in shared memory, else an Int64."""
        if self.memspace is AddressSpace.rmem:
            raise here(CompileError, "registers have no address")
        dtype = Int32 if self._value.type.bits == 32 else Int64
        return from_value(_native.builder().bitcast(self, dtype._scalar))

    @operation
    def align(self, min_align: int) -> "Pointer":
        """The first address from here on that is a multiple of `min_align` bytes."""
        if not isinstance(min_align, int) or min_align < 1 or min_align & (min_align - 1):
            raise here(CompileError, f"an alignment must be a power of two, not {min_align}")
        if self.alignment % min_align == 0:
            return self
        builder = _native.builder()
        moved = builder.pointer_add(self, -Int64(self.toint()) & (min_align - 1))
        return self._at(builder.claim(moved, min_align, "align"))

    def __repr__(self) -> str:
        swizzle = f", {self._swizzle}" if self._swizzle else ""
        return f"ptr<{short_name(self.dtype)}, {self.memspace}{swizzle}>"

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        return [self._value], (self._dtype, self._swizzle, self._overhangs)

    def __tegula_unflatten__(self, leaves: Iterable[Any]) -> "Pointer":
        return self._at(next(iter(leaves)))


@operation
def make_ptr(
    dtype: Any,
    value: Any,
    mem_space: AddressSpace | None = None,
    *,
    assumed_align: int | None = None,
) -> Pointer:
    """A pointer to the address `value`, an integer or a pointer. `assumed_align` is a claim."""
    dtype = checked_type(dtype or Uint8)
    builder = _native.builder()
    if isinstance(value, Pointer):
        address = builder.space_cast(value, _SPACES[mem_space or value.memspace])
    elif mem_space is AddressSpace.rmem:
        raise here(CompileError, "registers have no address")
    else:
        kind = _native.Type.pointer(_SPACES[mem_space or AddressSpace.generic])
        number = as_numeric(value)
        if not number.dtype.is_integer:
            raise here(CompileError, f"an address is an integer, not a {number.dtype.__name__}")
        address = builder.bitcast(implicit(number, Uint32 if kind.bits == 32 else Int64), kind)
    if assumed_align is not None:
        address = builder.claim(address, assumed_align, "assumed_align")
    pointer = Pointer(address, dtype)
    pointer._is_from_integer = not isinstance(value, Pointer)
    return pointer


@operation
def recast_ptr(ptr: Pointer, swizzle_: Swizzle | None = None, dtype: Any = None) -> Pointer:
    """The same address as another element type. Its swizzle, in bytes, is `swizzle_` or none."""
    if not isinstance(ptr, Pointer):
        raise here(CompileError, f"recast_ptr needs a pointer, not {ptr!r}")
    if swizzle_ is not None and not isinstance(swizzle_, Swizzle):
        raise here(CompileError, f"expected a swizzle, not {swizzle_!r}\nhint: write `dtype=`")
    address = ptr._value
    dtype = checked_type(dtype or ptr.dtype)
    if dtype.bytes > ptr.dtype.bytes:
        address = _native.builder().claim(address, dtype.bytes, f"a pointer to {dtype.__name__}")
    recast = Pointer(address, dtype, swizzle_)
    if recast._swizzle and 1 << recast._swizzle.num_base < dtype.bytes:
        raise here(CompileError, f"the swizzle {recast._swizzle} would split a {dtype.__name__}")
    recast._overhangs, recast._is_recast = ptr._overhangs, True
    recast._lacks_offset = ptr._lacks_offset
    return recast
