"""Tensors: an iterator and a layout."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from .. import _native
from .._errors import CompileError, here, warn_here
from .._native import Algebra, Memory
from .._tracer._handlers import before_risk
from .._tracer._identity import check_distinct
from . import _broadcasts
from ._algebra import composition
from ._layout import ComposedLayout, Layout, Swizzle, make_layout
from ._modes import domain_layout, flatten, is_static, size
from ._numeric import Boolean, Int32, Numeric, as_numeric, from_value, implicit
from ._pointer import AddressSpace, Pointer
from ._surface import operation
from ._tuples import (
    Coord,
    has_underscore,
    identity,
    leading_dim,
    leaves,
    map_leaves,
    pretty_str,
    repeat_like,
)
from ._values import TensorSSA


class Tensor:
    """The elements `iterator + layout(c)`.

    The iterator is a pointer, or else a coordinate: then the elements are coordinates themselves.
    """

    # For a partition that reaches beyond its parent: the parent's coordinates of these elements,
    # and its shape.
    _parent: "tuple[Tensor, Any] | None" = None

    def __init__(self, iterator: Any, layout: Any) -> None:
        self._iterator = iterator
        self._layout = layout

    @property
    def iterator(self) -> Any:
        return self._iterator

    @property
    def layout(self) -> Any:
        return self._layout

    @property
    def shape(self) -> Any:
        return self.layout.shape

    @property
    def stride(self) -> Any:
        if isinstance(self.layout, ComposedLayout):
            raise here(CompileError, f"the composed layout {self.layout} has no stride")
        return self.layout.stride

    @property
    def leading_dim(self) -> Any:
        return leading_dim(self.shape, domain_layout(self).stride)

    @property
    def element_type(self) -> Any:
        return self.iterator.dtype if isinstance(self.iterator, Pointer) else Int32

    @property
    def dtype(self) -> Any:
        return self.element_type

    @functools.cached_property
    def _dtype(self) -> Any:
        """The CuTe DSL's own examples read this private name."""
        return self.element_type

    @property
    def memspace(self) -> AddressSpace:
        return self._pointer().memspace

    @property
    def type(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        start = self.iterator if isinstance(self.iterator, Pointer) else pretty_str(self.iterator)
        return f"tensor<{start} o {self.layout}>"

    def __iter__(self) -> NoReturn:
        raise here(CompileError, "a tensor is not iterable\nhint: loop over `range(cute.size(t))`")

    def __eq__(self, other: Any) -> Any:
        """Tensors are equal only to themselves."""
        if isinstance(other, int | float | Numeric | TensorSSA) and _native.active_builder():
            hint = "hint: compare an element, or its `.load()`"
            warn_here(f"a tensor in memory is never equal to a value\n{hint}")
            return False
        check_distinct(self, other)
        return self is other or NotImplemented

    __hash__ = object.__hash__

    def _pointer(self) -> Pointer:
        if not isinstance(self.iterator, Pointer):
            raise here(CompileError, f"{self} holds coordinates, and is not in memory")
        return self.iterator

    def _view(self) -> tuple[Any, ...]:
        """What the native side reads."""
        pointer, layout = self._pointer(), self.layout
        custom = _is_custom(layout)
        scalar = pointer.dtype._scalar
        return (
            pointer._value,
            scalar,
            pointer._swizzle,
            *((layout.outer, layout) if custom else (layout, None)),
        )

    def _with_layout(self, layout: Any) -> "Tensor":
        result = Tensor(self.iterator, layout)
        if self._parent and flatten(domain_layout(layout)) == flatten(domain_layout(self)):
            coordinates, bounds = self._parent
            result._parent = composition(coordinates, make_layout(layout.shape)), bounds
        return result

    def _moved(self, offset: Any) -> Any:
        iterator = self.iterator
        if isinstance(iterator, Pointer):
            return iterator + offset
        return Algebra.add_coordinates(iterator, offset)

    def _moved_within(self, start: Any, layout: ComposedLayout) -> "Tensor":
        """A part of this tensor, whose composed layout may have taken some of its offset."""
        if isinstance(start, Pointer):
            has_moved = identity(layout.offset) != identity(self.layout.offset)
            start = start._at(start._value)
            start._lacks_offset = has_moved or self.iterator._lacks_offset
        return Tensor(start, layout)

    def _slice(self, coord: Coord) -> "Tensor":
        layout = self.layout
        if isinstance(layout, ComposedLayout):
            outside, inside = _split_at_swizzle(layout)
            start = self._moved(Algebra.evaluate(outside, coord)) if outside else self.iterator
            offset = inside._offset_at(coord)
            rest = ComposedLayout(layout.inner, offset, Algebra.slice(layout.outer, coord))
            result = self._moved_within(start, rest)
        else:
            start = self._moved(Algebra.evaluate(layout, coord))
            result = Tensor(start, Algebra.slice(layout, coord))
        if self._parent:
            result._parent = self._parent[0]._slice(coord), self._parent[1]
        return result

    def _address(self, coord: Coord) -> _native.Value:
        if not is_static(coord):
            before_risk(IndexError, "an access to a tensor")
        if _is_custom(self.layout):
            return Memory.address(Tensor(self._moved(self.layout(coord)), Layout(1, 0)), 0)
        return Memory.address(self, coord)

    def __getitem__(self, coord: Coord) -> Any:
        """The element at a coordinate, or the slice at one that holds `None`."""
        if has_underscore(_checked(coord)):
            return self._slice(coord)
        if not isinstance(self.iterator, Pointer):
            return self._moved(self.layout(coord))
        dtype = self.element_type
        return from_value(_native.builder().load(self._address(coord), dtype._scalar), dtype)

    def __setitem__(self, coord: Coord, data: Any) -> None:
        if not has_underscore(_checked(coord)):
            _native.builder().store(self._address(coord), self._element(data))
        elif isinstance(data, TensorSSA):
            self._slice(coord).store(data)
        else:
            self._slice(coord).fill(data)

    def _check_holds(self, given: Any) -> None:
        """Refuses the conversions that would lose more than an integer's high bits."""
        held = self._pointer().dtype
        if given._scalar == held._scalar or (given.is_integer and held.is_integer):
            return
        if not (given.is_float and held.is_float and given.width < held.width):
            raise here(
                CompileError,
                f"cannot store a {given.__name__} in a tensor of {held.__name__}\n"
                f"hint: convert it with `.to({held.__name__})`",
            )

    def _element(self, data: Any) -> Numeric:
        dtype = self._pointer().dtype
        if isinstance(data, TensorSSA):
            raise here(CompileError, "one element cannot hold a vector\nhint: slice with `None`")
        scalar = as_numeric(data)
        if isinstance(data, int) and dtype.is_integer and dtype is not Boolean:
            if not -(2 ** (dtype.width - 1)) <= data < 2**dtype.width:
                raise here(CompileError, f"{data} does not fit in a tensor of {dtype.__name__}")
        if isinstance(data, Numeric) or not dtype.is_float:
            self._check_holds(scalar.dtype)
            return implicit(scalar, dtype)
        return dtype(data)

    def _values_of(self, data: Any, role: str) -> list[_native.Value]:
        if not isinstance(data, TensorSSA):
            raise here(CompileError, f"{role} must be a loaded value, not {data!r}")
        if not is_static(self.shape) or size(data.shape) != size(self.shape):
            shapes = f"{pretty_str(data.shape)}, and the tensor {pretty_str(self.shape)}"
            raise here(CompileError, f"{role} has the shape {shapes}")
        return list(data._values)

    def _mask(self, mask: TensorSSA | None) -> list[_native.Value]:
        if mask is None:
            return []
        return _native.builder().convert_all(self._values_of(mask, "the mask"), Boolean._scalar)

    def _contents(self, data: TensorSSA, role: str) -> list[_native.Value]:
        values = self._values_of(data, role)
        self._check_holds(data.dtype)
        return _native.builder().convert_all(values, self.element_type._scalar, implicit=True)

    @operation
    def load(self, *, mask: TensorSSA | None = None, pass_thru: Any = None) -> TensorSSA:
        """Every element. Where `mask` is false nothing is read, and `pass_thru` (or 0) stands."""
        others: list[Any] = []
        if isinstance(pass_thru, TensorSSA):
            others = self._contents(pass_thru, "pass_thru")
        elif mask is not None:
            others = [self._element(0 if pass_thru is None else pass_thru)] * size(mask.shape)
        values = Memory.load(self, self._mask(mask), others)
        if mask is None:
            values = _broadcasts.representatives(self, values)
        return TensorSSA(values, self.shape, self.element_type)

    @operation
    def store(self, data: TensorSSA, *, mask: TensorSSA | None = None) -> None:
        """Writes every element, but none where `mask` is false."""
        values = self._contents(data, "the stored value")
        if mask is None:
            _broadcasts.check_store(self, values)
        Memory.store(self, values, self._mask(mask))

    @operation
    def fill(self, value: Any) -> None:
        """Writes `value`, cast to the element type, to every element."""
        Memory.fill(self, self._pointer().dtype(value))

    def _parts(self) -> list[Any]:
        iterator = self.iterator if isinstance(self.iterator, Pointer) else _Origin(self.iterator)
        return [iterator, self.layout, *([self._parent[0]] if self._parent else [])]

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        flat = [part.__tegula_flatten__() for part in self._parts()]
        return [leaf for found, _ in flat for leaf in found], [shape for _, shape in flat]

    def __tegula_unflatten__(self, leaves: Iterable[Any]) -> "Tensor":
        fresh = iter(leaves)
        iterator, layout, *coordinates = (
            part.__tegula_unflatten__(fresh) for part in self._parts()
        )
        result = Tensor(iterator, layout)
        if self._parent:
            result._parent = coordinates[0], self._parent[1]
        return result


class _Origin:
    """Carries a coordinate through control flow."""

    def __init__(self, coordinate: Coord) -> None:
        self._coordinate = coordinate

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        return list(map(as_numeric, leaves(self._coordinate))), repeat_like(0, self._coordinate)

    def __tegula_unflatten__(self, fresh: Iterator[Any]) -> Coord:
        return map_leaves(lambda _: next(fresh), self._coordinate)


def _is_custom(layout: Any) -> bool:
    """Whether only Python can evaluate it."""
    return isinstance(layout, ComposedLayout) and not isinstance(layout.inner, Swizzle)


def _split_at_swizzle(layout: ComposedLayout) -> tuple[Layout | None, ComposedLayout]:
    """The steps that are whole periods of the swizzle, and so can move a pointer; and the rest."""
    swizzle, outer = layout.inner, layout.outer
    if not isinstance(swizzle, Swizzle):
        return None, layout
    period = 1 << (swizzle.num_base + abs(swizzle.num_shift) + swizzle.num_bits)

    def steps(whole: bool) -> Layout:
        def keep(step: Any) -> Any:
            return step if (isinstance(step, int) and step % period == 0) is whole else 0

        return Layout(outer.shape, map_leaves(keep, outer.stride))

    return steps(True), ComposedLayout(swizzle, layout.offset, steps(False))


def _checked(coord: Any) -> Coord:
    if any(isinstance(part, slice) for part in (coord if isinstance(coord, tuple) else (coord,))):
        raise here(CompileError, "a tensor is sliced with `None`, not with `:`")
    return coord
