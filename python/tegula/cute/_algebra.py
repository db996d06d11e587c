"""The layout algebra. Each operation meets the law that it states, or raises `LayoutError`.

An operation on the domain of a layout also applies to a composed layout and to a tensor.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

from .._errors import LayoutError, here
from .._native import Algebra
from ._layout import ComposedLayout, Layout, Swizzle, make_layout
from ._modes import domain_layout, get, is_static, is_tensor, on_domain, rank, size
from ._numeric import Int16
from ._surface import operation
from ._tuples import (
    Coord,
    Shape,
    Tiler,
    map_leaves,
    product_each,
    wrap,
)


@operation
def crd2idx(coord: Coord, layout: Any) -> Any:
    """`layout(coord)`. A shape stands for its column-major layout."""
    if isinstance(layout, ComposedLayout):
        return layout(map_leaves(lambda leaf: 0 if leaf is None else leaf, coord))
    if isinstance(layout, Layout):
        return Algebra.evaluate(layout, coord)
    return Algebra.crd2idx(coord, layout)


@operation
def cosize(a: Any, mode: int | Sequence[int] | None = None) -> Any:
    """One more than the greatest offset: the number of elements that storage for `a` needs."""
    count = Algebra.cosize(get(domain_layout(a), mode))
    swizzle = getattr(getattr(a, "layout", a), "inner", None)
    if mode not in (None, [], ()) or not isinstance(swizzle, Swizzle):
        return count
    # A swizzle may send the last offsets further, though not out of their block.
    if isinstance(count, int) and count <= 1 << (swizzle.num_base + max(swizzle.num_shift, 0)):
        return count
    return Algebra.size((Algebra.count_tiles(count, swizzle._block), swizzle._block))


@operation
def size_in_bytes(dtype: Any, layout: Any) -> Any:
    """The bytes that storage for `layout` needs, with elements of type `dtype`."""
    if layout is None:
        return 0
    # A Boolean takes a byte in memory.
    bits = 8 if dtype.width == 1 else dtype.width
    if bits % 8 == 0:
        return Algebra.size((cosize(layout), bits // 8))
    return Algebra.count_tiles(Algebra.size((cosize(layout), bits)), 8)


@operation
def make_layout_like(input: Any) -> Layout:
    """The layout of the same shape, without gaps, whose strides are in the same order."""
    return Algebra.make_layout_like(domain_layout(input))


@operation
def coalesce(input: Any, target_profile: Any = None) -> Any:
    """The same function with the fewest leaves, or each part that `target_profile` marks so."""
    profile = 1 if target_profile is None else target_profile
    return on_domain(input, lambda layout: Algebra.coalesce(layout, profile))


@operation
def filter_zeros(input: Any, target_profile: Any = None) -> Any:
    """Gives extent 1 to each leaf of stride 0, or at which `target_profile` has 0."""

    def change(layout: Layout) -> Layout:
        if target_profile is None:
            return Algebra.filter_zeros(layout)
        return Layout(
            Algebra.filter_zeros(make_layout(layout.shape, target_profile)).shape, layout.stride
        )

    return on_domain(input, change)


@operation
def filter(input: Any) -> Any:
    """`coalesce(filter_zeros(input))`."""
    return coalesce(filter_zeros(input))


@operation
def composition(lhs: Any, rhs: Tiler) -> Any:
    """The layout with `result(c) == lhs(rhs(c))` for each coordinate of `rhs`.

    A tuple composes mode by mode, an integer `n` stands for `n:1`, and `None` keeps a mode.
    """
    if isinstance(lhs, Swizzle) and isinstance(rhs, Layout):
        return ComposedLayout(lhs, 0, rhs)
    return on_domain(lhs, lambda layout: Algebra.composition(layout, rhs))


@operation
def complement(input: Layout, cotarget: Shape | None = None) -> Layout:
    """The increasing layout that places disjoint copies of `input` until they reach `cotarget`."""
    if cotarget is None:
        return Algebra.complement_within(input)
    return Algebra.complement(input, cotarget.shape if isinstance(cotarget, Layout) else cotarget)


@operation
def right_inverse(input: Layout) -> Layout:
    """The layout with `input(result(i)) == i` for all `i < size(result)`."""
    return Algebra.right_inverse(input)


@operation
def left_inverse(input: Layout) -> Layout:
    """The layout with `result(input(i)) == i` for all `i < size(input)`, if no stride is 0."""
    return Algebra.left_inverse(input)


def _unbroken_run(x: Any) -> int:
    """How many consecutive offsets from the first stay consecutive under a composed layout."""
    layout = x.layout if is_tensor(x) else x
    if not isinstance(layout, ComposedLayout) or layout.is_normal:
        return sys.maxsize
    if isinstance(layout.inner, Swizzle) and isinstance(layout.offset, int):
        return math.gcd(1 << layout.inner.num_base, layout.offset)
    return 1


@operation
def max_common_layout(a: Any, b: Any) -> Layout:
    """The largest static layout under which both `a` and `b` count up in steps of 1."""
    limit = min(_unbroken_run(a), _unbroken_run(b))
    return Algebra.max_common_layout(domain_layout(a), domain_layout(b), limit)


@operation
def max_common_vector(a: Any, b: Any) -> int:
    """`size(max_common_layout(a, b))`."""
    return size(max_common_layout(a, b))


@operation
def logical_divide(target: Any, tiler: Tiler) -> Any:
    """`(tile, rest)`, or that for each mode under a tuple. Partial tiles are rounded up."""
    return on_domain(target, lambda layout: Algebra.logical_divide(layout, tiler))


@operation
def zipped_divide(target: Any, tiler: Tiler) -> Any:
    """`logical_divide` as `((TileM, TileN), (RestM, RestN, ...))`."""
    return on_domain(target, lambda layout: Algebra.zipped_divide(layout, tiler))


@operation
def tiled_divide(target: Any, tiler: Tiler) -> Any:
    """`logical_divide` as `((TileM, TileN), RestM, RestN, ...)`."""
    return on_domain(target, lambda layout: Algebra.tiled_divide(layout, tiler))


@operation
def flat_divide(target: Any, tiler: Tiler) -> Any:
    """`logical_divide` as `(TileM, TileN, RestM, RestN, ...)`."""
    return on_domain(target, lambda layout: Algebra.flat_divide(layout, tiler))


@operation
def logical_product(block: Any, tiler: Tiler) -> Any:
    """`(block, copies)`: disjoint copies of `block`, placed as `tiler` says."""
    return on_domain(block, lambda layout: Algebra.logical_product(layout, tiler))


@operation
def zipped_product(block: Any, tiler: Tiler) -> Any:
    """`logical_product` as `((M, N), (CopiesM, CopiesN, ...))`."""
    return on_domain(block, lambda layout: Algebra.zipped_product(layout, tiler))


@operation
def tiled_product(block: Any, tiler: Tiler) -> Any:
    """`logical_product` as `((M, N), CopiesM, CopiesN, ...)`."""
    return on_domain(block, lambda layout: Algebra.tiled_product(layout, tiler))


@operation
def flat_product(block: Any, tiler: Tiler) -> Any:
    """`logical_product` as `(M, N, CopiesM, CopiesN, ...)`."""
    return on_domain(block, lambda layout: Algebra.flat_product(layout, tiler))


@operation
def blocked_product(block: Any, tiler: Layout) -> Any:
    """`logical_product` as `((M, CopiesM), (N, CopiesN), ...)`: each copy stays together."""
    return on_domain(block, lambda layout: Algebra.blocked_product(layout, tiler))


@operation
def raked_product(block: Any, tiler: Layout) -> Any:
    """`logical_product` as `((CopiesM, M), (CopiesN, N), ...)`: the copies interleave."""
    return on_domain(block, lambda layout: Algebra.raked_product(layout, tiler))


@operation
def tile_to_shape(atom: Any, trg_shape: Shape, order: Any = 0) -> Any:
    """The blocked product of `atom` that fills `trg_shape`, with the copies placed in `order`."""
    return on_domain(atom, lambda layout: Algebra.tile_to_shape(layout, trg_shape, order))


@operation
def recast_layout(new_type_bits: int, old_type_bits: int, src_layout: Any) -> Any:
    """The layout of the same memory, counted in elements of another width."""
    if not isinstance(src_layout, ComposedLayout):
        return Algebra.recast(src_layout, old_type_bits, new_type_bits)
    return Algebra.recast_swizzled(src_layout, old_type_bits, new_type_bits)


@operation
def get_swizzle_portion(layout: Any) -> Swizzle:
    """The swizzle of a composed layout, and the identity for a plain one."""
    return layout.inner if isinstance(layout, ComposedLayout) else Swizzle(0, 4, 3)


@operation
def get_nonswizzle_portion(layout: Any) -> Layout:
    """The layout under the swizzle, if there is one."""
    return domain_layout(layout)


@operation
def make_layout_tv(thr_layout: Layout, val_layout: Layout) -> tuple[Any, Layout]:
    """The shape of a tile, and the layout from (thread, value) to the tile's integer coordinates.

    Threads lie as in `thr_layout`, each with a block of values that lie as in `val_layout`.
    """
    for layout in (thr_layout, val_layout):
        if is_static(layout) and size(right_inverse(layout)) != size(layout):
            raise here(
                LayoutError, f"{layout} does not number its {size(layout)} elements from 0 on"
            )
    tile = raked_product(thr_layout, val_layout)
    pairs = make_layout((size(thr_layout), size(val_layout)))
    return product_each(tile.shape), composition(right_inverse(tile), pairs)


@operation
def make_layout_image_mask(lay: Layout, coord: Coord, mode: int) -> Any:
    """The 16-bit mask of the values of `lay` on the line through `coord` along `mode`."""
    if not is_static(lay) or cosize(lay) > 16:
        raise here(LayoutError, f"the mask of {lay} needs a static layout with values below 16")
    line = get(lay, mode)
    start = tuple(0 if i == mode % rank(lay) else at for i, at in enumerate(wrap(coord)))
    bits = sum({1 << line(i) for i in range(size(line))})
    return Int16(bits << lay(start))
