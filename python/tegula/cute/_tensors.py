"""The functions that make tensors, and cut them into tiles."""

import copy
from collections.abc import Callable
from typing import Any

from .. import _native
from .._errors import CompileError, here
from .._native import Algebra
from ._algebra import cosize, make_layout_like, recast_layout, zipped_divide
from ._layout import ComposedLayout, Layout, make_identity_layout, make_layout
from ._modes import dice, domain_layout, is_static, rank, size
from ._numeric import Numeric
from ._pointer import AddressSpace, Pointer, checked_type, recast_ptr
from ._surface import operation
from ._tensor import Tensor
from ._tuples import (
    Coord,
    ScaledBasis,
    Shape,
    Tiler,
    has_scaled_basis,
    is_nested,
    leaves,
    product_each,
    repeat_like,
)
from ._values import TensorSSA


def checked_tensor(tensor: Any, role: str) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise here(CompileError, f"{role} must be a tensor, not a {type(tensor).__name__}")
    return tensor


def _as_layout(layout: Any) -> Any:
    return layout if isinstance(layout, Layout | ComposedLayout) else make_layout(layout)


@operation
def make_tensor(iterator: Any, layout: Any) -> Tensor:
    """The tensor at a pointer or a coordinate. A shape stands for its column-major layout."""
    if not isinstance(iterator, Pointer | tuple | int | Numeric):
        raise here(CompileError, f"a tensor starts at a pointer or a coordinate, not {iterator!r}")
    layout = _as_layout(layout)
    if isinstance(iterator, Pointer) and not isinstance(layout, ComposedLayout):
        iterator._check_is_start()
    if isinstance(iterator, Pointer) and iterator._is_recast:
        _reuse_shared(iterator, layout)
    is_by_hand = isinstance(iterator, Pointer) and iterator._is_from_integer
    if is_by_hand and isinstance(layout, ComposedLayout) and not is_static(layout.offset):
        # The CuTe DSL moves such an offset into the pointer, so its programs would add it twice.
        raise here(
            CompileError,
            f"the sliced layout {layout} holds its own offset, so it needs the whole tile's "
            "pointer\nhint: use the slice itself, or `make_tensor(slice.iterator, slice.layout)`",
        )
    return Tensor(iterator, layout.outer if getattr(layout, "is_normal", False) else layout)


def _reuse_shared(pointer: Pointer, layout: Any) -> None:
    """An epilogue lays its result over several buffers, by recasting the pointer of the first."""
    plain = domain_layout(layout)
    is_known = is_static(plain) and not has_scaled_basis(plain.stride)
    if is_known and pointer.memspace is AddressSpace.smem:
        count = cosize(plain) * pointer.dtype.bytes
        _native.Memory.extend_shared(pointer, min(count, 2**31 - 1))


@operation
def make_identity_tensor(shape: Shape) -> Tensor:
    """The tensor whose every element is its own coordinate."""
    return Tensor(repeat_like(0, shape), make_identity_layout(shape))


@operation
def make_rmem_tensor(layout_or_shape: Any, dtype: Any) -> Tensor:
    """A new tensor that is private to the thread. It is in registers unless it is indexed by a
    run-time value."""
    layout = _as_layout(layout_or_shape)
    plain = domain_layout(layout)
    steps = list(leaves(plain.stride))
    if not is_static(layout) or any(isinstance(s, ScaledBasis) or s < 0 for s in steps):
        raise here(
            CompileError,
            f"a register tensor needs a static layout of integers from 0: not {layout}",
        )
    count = cosize(layout) * checked_type(dtype).bytes
    address = _native.builder().allocate("a register tensor", dtype._scalar, count, 16)
    return Tensor(Pointer(address, dtype), layout)


@operation
def make_rmem_tensor_like(src: Any, dtype: Any = None) -> Tensor:
    """A register tensor of the same shape, whose modes are in the same order."""
    if isinstance(src, TensorSSA):
        return make_rmem_tensor(src.shape, dtype or src.dtype)
    if isinstance(src, Tensor):
        layout = Algebra.make_fragment_like(domain_layout(src))
        return make_rmem_tensor(layout, dtype or src.element_type)
    return make_rmem_tensor(make_layout_like(domain_layout(_as_layout(src))), dtype)


@operation
def make_fragment_like(src: Any, dtype: Any = None) -> Any:
    """`make_rmem_tensor_like`; but for a layout and no type, just the new layout."""
    if dtype is None and isinstance(src, Layout | ComposedLayout):
        return Algebra.make_fragment_like(domain_layout(src))
    return make_rmem_tensor_like(src, dtype)


make_fragment = make_rmem_tensor


@operation
def recast_tensor(src: Tensor, dtype: Any, swizzle_: Any = None) -> Tensor:
    """The same memory, as elements of another type."""
    old = checked_tensor(src, "what is recast").element_type
    layout = recast_layout(8 * checked_type(dtype).bytes, 8 * old.bytes, src.layout)
    pointer = src._pointer()
    return Tensor(recast_ptr(pointer, swizzle_ or pointer._swizzle, dtype), layout)


@operation
def domain_offset(coord: Coord, tensor: Tensor) -> Tensor:
    """The tensor of the same layout that starts at the element `coord`."""
    layout = checked_tensor(tensor, "what domain_offset moves").layout
    if isinstance(layout, ComposedLayout):
        moved = ComposedLayout(layout.inner, layout._offset_at(coord), layout.outer)
        return tensor._moved_within(tensor.iterator, moved)
    return Tensor(tensor._moved(Algebra.evaluate(layout, coord)), layout)


def _pad(coord: Any, count: int) -> Any:
    return (*coord, *[None] * (count - len(coord))) if is_nested(coord) else coord


def _spread(mode: Any) -> Any:
    """The coordinate that keeps each part of a mode as a mode of its own."""
    return (None,) * len(mode) if is_nested(mode) else None


@operation
def local_tile(input: Tensor, tiler: Tiler, coord: Coord, proj: Any = None) -> Tensor:
    """The tile at `coord`. The modes of `tiler` and `coord` where `proj` is None are dropped."""
    if proj is not None:
        tiler, coord = (_project(each, proj) for each in (tiler, coord))
    tiles = zipped_divide(checked_tensor(input, "what local_tile cuts"), tiler)
    tile, rest = tiles.shape
    return tiles._slice((_spread(tile), _pad(coord, rank(rest))))


def _project(modes: Any, proj: Any) -> tuple[Any, ...]:
    if not is_nested(modes) or not is_nested(proj) or len(modes) < len(proj):
        raise here(CompileError, f"proj={proj} needs a tiler and a coordinate of at least its rank")
    return tuple(mode for i, mode in enumerate(modes) if i >= len(proj) or proj[i] is not None)


@operation
def local_partition(target: Tensor, tiler: Any, index: Any, proj: Any = 1) -> Tensor:
    """One element of every tile: the one at which the layout `tiler` has the value `index`."""
    owners = _as_layout(tiler)
    shape, coord = owners.shape, owners.get_flat_coord(index)
    if is_nested(shape):
        shape, coord = dice(product_each(shape), proj), dice(coord, proj)

    def share(whole: Tensor) -> Tensor:
        tiles = zipped_divide(whole, shape)
        return tiles._slice((coord, _spread(tiles.shape[1])))

    return partitioned(checked_tensor(target, "what local_partition cuts"), shape, share)


def partitioned(tensor: Tensor, tiler: Tiler, share: Callable[[Tensor], Tensor]) -> Tensor:
    """`share(tensor)`, which remembers, where cp.async must know, which elements are real."""
    part = share(tensor)
    pointer = tensor.iterator
    if not isinstance(pointer, Pointer) or pointer.memspace is not AddressSpace.smem:
        return part
    shape = tensor.shape
    if is_static(shape) and size(zipped_divide(domain_layout(tensor), tiler)) == size(shape):
        return part
    part._iterator = copy.copy(part.iterator)
    part._iterator._overhangs = True
    part._parent = share(make_identity_tensor(shape)), shape
    return part
