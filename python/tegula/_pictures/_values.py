"""What printed text can hold, and the algebra has no value for."""

from dataclasses import dataclass
from typing import Any

from .._errors import LayoutError
from ..cute import ComposedLayout, Layout, ScaledBasis, Swizzle, pretty_str
from ..cute._tuples import leaves


class Unknown:
    """A printed `?`."""

    def __repr__(self) -> str:
        return "?"


@dataclass(frozen=True)
class Sketch:
    """A layout with a `?` in it, which can be drawn but not computed with."""

    shape: Any
    stride: Any

    def __repr__(self) -> str:
        return f"{pretty_str(self.shape)}:{pretty_str(self.stride)}"


def has_unknown(tree: Any) -> bool:
    return any(
        isinstance(leaf.value if isinstance(leaf, ScaledBasis) else leaf, (Unknown, Sketch))
        for leaf in leaves(tree)
    )


@dataclass(frozen=True)
class Pointer:
    bits: int | None
    address: int = 0
    swizzle: Swizzle | None = None

    def __repr__(self) -> str:
        return "a pointer"


@dataclass(frozen=True)
class Stored:
    """A layout whose elements have a known width. Any swizzle in it counts in elements."""

    layout: Layout | ComposedLayout
    bits: int
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return text_of(self.layout)


@dataclass(frozen=True)
class PrintedAtom:
    """An atom of which only the printed layouts are known. A copy has no shape."""

    layouts: tuple[Layout, ...]
    shape: tuple[int, ...] | None = None
    bits: int = 16

    def __repr__(self) -> str:
        return f"MMA atom {pretty_str(self.shape)}" if self.shape else "Copy atom"


class _Identity:
    """The function of a composed layout that only adds an origin."""

    def __call__(self, value: Any) -> Any:
        return value

    def __repr__(self) -> str:
        return "identity"


IDENTITY = _Identity()


def text_of(value: Any) -> str:
    """`value` in the notation that is read."""
    if isinstance(value, ComposedLayout) and value.inner is IDENTITY:
        return f"{pretty_str(value.offset)} o {value.outer}"
    return pretty_str(value)


def behind(pointer: Pointer, layout: Any) -> Any:
    """The offsets, in elements, that `layout` reaches through a pointer."""
    swizzle, bits = pointer.swizzle, pointer.bits
    if swizzle is None or swizzle.num_bits == 0:
        return layout if bits is None or isinstance(layout, Sketch) else Stored(layout, bits)
    if not isinstance(layout, Layout):
        raise LayoutError(f"a swizzled pointer needs a plain layout of numbers, not {layout}")
    if not bits or bits & (bits - 1) or bits > 8 << swizzle.num_base:
        raise LayoutError(f"{swizzle} on byte addresses would split elements of {bits} bits")
    in_elements = Swizzle(
        swizzle.num_bits, swizzle.num_base + 4 - bits.bit_length(), swizzle.num_shift
    )
    period = 1 << (swizzle.num_base + swizzle.num_bits + abs(swizzle.num_shift))
    start, excess = divmod(pointer.address % period * 8, bits)
    if excess:
        raise LayoutError(f"no element of {bits} bits starts at {pointer.address:#x}")
    notes = [f"{swizzle} on bytes is {in_elements} on {bits}-bit elements."]
    if start:
        notes.append(f"Offsets count from the last multiple of {period} bytes before the pointer.")
    return Stored(ComposedLayout(in_elements, start, layout), bits, tuple(notes))
