"""Hands out a kernel's shared memory, in named pieces that the simulator can tell apart."""

import linecache
import re
from typing import Any

from ... import _native
from ..._errors import CompileError, here
from .._algebra import cosize
from .._layout import ComposedLayout, Layout, Swizzle, make_layout
from .._modes import domain_layout, is_static
from .._numeric import Int8, NumericMeta
from .._pointer import Pointer
from .._struct import Member, Piece, check_alignment, struct, view
from .._surface import operation
from .._tuples import leaves, round_up

# The hardware's swizzles repeat after this many bytes.
_LARGEST_PERIOD = 1024


def get_smem_capacity_in_bytes(compute_capability: str | None = None) -> int:
    """The most shared memory that a block may have on a target such as "sm_90"."""
    return _native.shared_capacity(compute_capability or _native.builder().target)


def _assigned_name() -> str:
    """The variable that the user's current line assigns to, or else that line's number."""
    site = _native.user_site()
    if site is None:
        return "shared memory"
    assignment = re.match(r"\s*([\w.]+)\s*(:[^=]+)?=(?!=)", linecache.getline(*site[:2]))
    return assignment[1] if assignment else f"shared memory of line {site[1]}"


def _take(name: str, dtype: Any, count: Any, alignment: int) -> Pointer:
    if not isinstance(dtype, NumericMeta):
        raise here(CompileError, f"the elements of `{name}` need a scalar type, not {dtype!r}")
    if not hasattr(count, "__index__") or not is_static(count) or count < 0:
        message = (
            f"`{name}` needs a size that is known at compile time and not negative, not {count}"
        )
        raise here(CompileError, message)
    member = Member.of(dtype)
    alignment = max(check_alignment(alignment), member.alignment)
    size = int(count) * member.size_in_bytes
    return Pointer(
        _native.builder().allocate_shared(name, member.element._scalar, size, alignment), dtype
    )


class SmemAllocator:
    """Takes consecutive pieces of shared memory. The launch reserves as much as was taken."""

    capacity_in_bytes = staticmethod(get_smem_capacity_in_bytes)

    @operation
    def __init__(self) -> None:
        pass

    @operation
    def allocate(self, size_or_type: Any, byte_alignment: int = 1) -> Any:
        """A struct, or a pointer to one scalar of a type, or to a number of bytes."""
        name = _assigned_name()
        if isinstance(size_or_type, NumericMeta):
            return _take(name, size_or_type, 1, byte_alignment)
        if not isinstance(size_or_type, struct):
            return _take(name, Int8, size_or_type, byte_alignment)
        alignment = max(check_alignment(byte_alignment), size_or_type.__alignof__())

        def take(piece: Piece) -> Pointer:
            # Asking for all the alignment that its offset has puts a piece at that very offset.
            bits = piece.offset | alignment
            count = piece.member.count
            return _take(
                piece.name, piece.member.element, 1 if count is None else count, bits & -bits
            )

        return size_or_type._place(take, prefix=name + ".")

    @operation
    def allocate_array(
        self, element_type: Any, num_elems: int = 1, byte_alignment: int = 1
    ) -> Pointer:
        """A pointer to `num_elems` elements."""
        return _take(_assigned_name(), element_type, num_elems, byte_alignment)

    @operation
    def allocate_tensor(
        self,
        element_type: Any,
        layout: Any,
        byte_alignment: int = 1,
        swizzle: Swizzle | None = None,
    ) -> Any:
        """A tensor with a static layout or shape. `swizzle` applies to its byte addresses."""
        name = _assigned_name()
        if not isinstance(layout, (Layout, ComposedLayout)):
            layout = make_layout(layout)
        strides = leaves(domain_layout(layout).stride)
        if not is_static(layout) or not all(
            isinstance(step, int) and step >= 0 for step in strides
        ):
            message = f"`{name}` needs a static layout with no negative stride, not {layout}"
            raise here(CompileError, message)
        count = cosize(domain_layout(layout))
        if isinstance(layout, ComposedLayout):
            if not isinstance(layout.inner, Swizzle):
                raise here(CompileError, f"the size of `{name}` cannot be told from {layout}")
            count = round_up(layout.offset + count, layout.inner._block)
        if swizzle is not None and swizzle.num_bits > 0:
            period = 1 << (swizzle.num_base + abs(swizzle.num_shift) + swizzle.num_bits)
            byte_alignment = max(
                check_alignment(byte_alignment), min(period, _LARGEST_PERIOD), swizzle._block
            )
            count = round_up(count, max(swizzle._block // Member.of(element_type).size_in_bytes, 1))
        return view(_take(name, element_type, count, byte_alignment), layout, swizzle)
