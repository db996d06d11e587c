"""Layouts and swizzles as values, and the functions that make them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._errors import LayoutError, here
from .._native import Algebra
from ._surface import drawn, operation
from ._tuples import (
    Coord,
    ScaledBasis,
    Shape,
    Stride,
    has_underscore,
    identity,
    is_nested,
    leaves,
    map_run_time,
    pretty_str,
    wrap,
)

# The native converters look the classes up here.
__all__ = ["ComposedLayout", "Layout", "ScaledBasis", "Swizzle"]


def _run_time_leaves(tree: Any) -> tuple[list[Any], Any]:
    """The run-time integers of `tree`, and what remains without them."""
    found: list[Any] = []

    def take(leaf: Any) -> str:
        found.append(leaf)
        return "?"

    return found, pretty_str(map_run_time(take, tree))


class Layout:
    """A function from the coordinates of `shape` to offsets. `make_layout` makes one."""

    __slots__ = ("_shape", "_stride")
    _repr_svg_ = drawn

    def __init__(self, shape: Shape, stride: Stride) -> None:
        self._shape = shape
        self._stride = stride

    @property
    def shape(self) -> Any:
        return self._shape

    @property
    def stride(self) -> Any:
        return self._stride

    @property
    def type(self) -> str:
        return str(self)

    @property
    def max_alignment(self) -> int:
        """The largest `n` such that the offsets are known to be aligned runs of `n` neighbours."""
        from ._control import get_divisibility

        modes = list(zip(leaves(self._shape), leaves(self._stride), strict=True))
        run: Any = 1
        while found := [i for i, (_, step) in enumerate(modes) if identity(step) == identity(run)]:
            run *= modes.pop(found[0])[0]
        others = [step for extent, step in modes if identity(extent) != 1]
        return math.gcd(*map(get_divisibility, [run, *others]))

    @operation
    def __call__(self, *coord: Coord) -> Any:
        """The value at a coordinate, or the slice at one that holds `None`."""
        at = coord[0] if len(coord) == 1 else coord
        return Algebra.slice(self, at) if has_underscore(at) else Algebra.evaluate(self, at)

    def __getitem__(self, index: int) -> "Layout":
        """Mode `index`."""
        if not isinstance(index, int):
            raise here(
                LayoutError, f"a mode of {self} is chosen by an int, not by {pretty_str(index)}"
            )
        return Layout(wrap(self._shape)[index], wrap(self._stride)[index])

    @operation
    def get_hier_coord(self, idx: Any) -> Any:
        """The coordinate, nested like the shape, at which the layout has the value `idx`."""
        return Algebra.coordinate_of(self, idx)

    @operation
    def get_flat_coord(self, idx: Any) -> Any:
        """As `get_hier_coord`, with one integer for each mode."""
        nested = self.get_hier_coord(idx)
        return tuple(map(Algebra.crd2idx, nested, self._shape)) if is_nested(nested) else nested

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> Any:
        return identity((self._shape, self._stride))

    def __tegula_compared__(self) -> tuple[Any, ...]:
        return self._shape, self._stride

    def __repr__(self) -> str:
        return f"{pretty_str(self._shape)}:{pretty_str(self._stride)}"

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        return _run_time_leaves((self._shape, self._stride))

    def __tegula_unflatten__(self, leaves: Iterable[Any]) -> "Layout":
        fresh = iter(leaves)
        return Layout(*map_run_time(lambda _: next(fresh), (self._shape, self._stride)))


@dataclass(frozen=True, repr=False)
class Swizzle:
    """A permutation of offsets, which XORs one field of `num_bits` bits into another.

    The lower field starts at bit `num_base`. The field that is read lies `num_shift` bits above the
    one that changes.
    """

    num_bits: int
    num_base: int
    num_shift: int

    _repr_svg_ = drawn

    def __post_init__(self) -> None:
        Algebra.check_swizzle(self)

    @property
    def _block(self) -> int:
        """The size of the aligned blocks within which it moves an offset."""
        if self.num_bits == 0:
            return 1
        return 1 << (self.num_base + self.num_bits + max(-self.num_shift, 0))

    def __call__(self, offset: Any) -> Any:
        return Algebra.swizzle(self, offset)

    def __repr__(self) -> str:
        return f"S<{self.num_bits},{self.num_base},{self.num_shift}>"


class ComposedLayout:
    """The function `c -> inner(offset + outer(c))`. `make_composed_layout` makes one."""

    __slots__ = ("_inner", "_offset", "_outer")
    _repr_svg_ = drawn

    def __init__(self, inner: Any, offset: Any, outer: Layout) -> None:
        self._inner = inner
        self._offset = offset
        self._outer = outer

    @property
    def inner(self) -> Any:
        return self._inner

    @property
    def offset(self) -> Any:
        return self._offset

    @property
    def outer(self) -> Layout:
        return self._outer

    @property
    def shape(self) -> Any:
        return self._outer.shape

    @property
    def type(self) -> str:
        return str(self)

    @property
    def is_normal(self) -> bool:
        """Whether the function is `outer` itself."""
        inner = self._inner
        return isinstance(inner, Swizzle) and inner.num_bits == 0 and identity(self._offset) == 0

    @operation
    def __call__(self, *coord: Coord) -> Any:
        """The value at a coordinate, or the slice at one that holds `None`."""
        at = coord[0] if len(coord) == 1 else coord
        return self._slice(at) if has_underscore(at) else self._inner(self._offset_at(at))

    def _offset_at(self, coord: Coord) -> Any:
        return Algebra.add_coordinates(self._offset, Algebra.evaluate(self._outer, coord))

    def _slice(self, coord: Coord) -> "ComposedLayout":
        # The offset stays under `inner`, which does not distribute over addition.
        outer = Algebra.slice(self._outer, coord)
        return ComposedLayout(self._inner, self._offset_at(coord), outer)

    def __getitem__(self, index: int) -> "ComposedLayout":
        return ComposedLayout(self._inner, self._offset, self._outer[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ComposedLayout) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> Any:
        return self._inner, identity(self._offset), self._outer

    def __tegula_compared__(self) -> tuple[Any, ...]:
        return self._inner, self._offset, self._outer

    def __repr__(self) -> str:
        return f"{self._inner} o {pretty_str(self._offset)} o {self._outer}"

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        found, structure = _run_time_leaves((self._offset, self.shape, self._outer.stride))
        if not isinstance(self._inner, (Layout, ComposedLayout)):
            return found, (structure, self._inner)
        inner_found, inner_structure = self._inner.__tegula_flatten__()
        return found + inner_found, (structure, inner_structure)

    def __tegula_unflatten__(self, leaves: Iterable[Any]) -> "ComposedLayout":
        fresh = iter(leaves)
        offset = map_run_time(lambda _: next(fresh), self._offset)
        outer = self._outer.__tegula_unflatten__(fresh)
        inner = self._inner
        if isinstance(inner, (Layout, ComposedLayout)):
            inner = inner.__tegula_unflatten__(fresh)
        return ComposedLayout(inner, offset, outer)


@operation
def make_layout(shape: Shape, stride: Stride | None = None) -> Layout:
    """The layout `shape:stride`, column-major by default. A tuple of layouts gives their modes."""
    if stride is None and is_nested(shape) and shape and all(isinstance(m, Layout) for m in shape):
        return Layout(tuple(mode.shape for mode in shape), tuple(mode.stride for mode in shape))
    if stride is None:
        return Algebra.make_ordered_layout(shape, 0)
    return Algebra.make_layout(shape, stride)


@operation
def make_ordered_layout(shape: Shape, order: Any) -> Layout:
    """The layout without gaps in which a mode with a smaller `order` varies faster."""
    return Algebra.make_ordered_layout(shape, order)


@operation
def make_identity_layout(shape: Shape) -> Layout:
    """The layout whose value at each element is that element's coordinate."""
    return Algebra.make_identity_layout(shape)


@operation
def make_swizzle(b: int, m: int, s: int) -> Swizzle:
    """The swizzle of `b` bits, with base `m` and shift `s`."""
    return Swizzle(b, m, s)


@operation
def make_composed_layout(inner: Any, offset: Any, outer: Layout) -> ComposedLayout:
    """`c -> inner(offset + outer(c))`, where `inner` is a swizzle, a layout or a function."""
    if not callable(inner) or not isinstance(outer, Layout):
        raise here(
            LayoutError,
            "a composed layout needs a swizzle, a layout or a function, an offset and a layout, "
            f"not {inner!r}, {pretty_str(offset)} and {outer!r}",
        )
    return ComposedLayout(inner, Algebra.add_coordinates(0, offset), outer)
