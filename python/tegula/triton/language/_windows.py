"""Block pointers and tensor descriptors: tuples of scalars, which expand into plain pointers."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

from ..._native import builder
from . import _constants, _memory
from ._constants import axis_in, items_of, known_integer, plain
from ._memory import Window, pointee
from ._tensor import (
    Shape,
    checked_shape,
    described,
    expanded,
    fitted,
    iota,
    reshaped,
    tensor,
    to_tensor,
)
from ._types import block_type, int64, pointer_type, refuse

_ALIGNMENT = 16  # of a descriptor's base and strides, in bytes


def _integers(given: Any, count: int, what: str) -> tuple[Any, ...]:
    items = tuple(map(to_tensor, items_of(given)))
    if len(items) != count:
        raise refuse(f"there are {len(items)} {what} for a block of rank {count}")
    for x in items:
        if x._extents or not x.dtype._is_int:
            raise refuse(f"the {what} must be scalar integers, not {described(x)}")
    return items


def _wide(x: tensor) -> Any:
    return tensor(fitted(x, int64, ()), int64, x._extents)


class _Strided:
    """A tensor in memory, and the shape of the blocks that are taken from it."""

    __tegula_steady__ = True

    def __init__(self, what: str, base: Any, shape: Any, strides: Any, block_shape: Any) -> None:
        self._element = pointee(base, what)
        if base._extents:
            raise refuse(f"`{what}` needs one pointer, not {described(base)}")
        self._block = checked_shape(items_of(block_shape))
        self._base = base
        self._sizes = _integers(shape, len(self._block), "sizes")
        self._strides = _integers(strides, len(self._block), "strides")
        self._offsets: tuple[Any, ...] = ()
        self._padding = "zero"

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        leaves = [self._base, *self._sizes, *self._strides, *self._offsets]
        return leaves, (self._block, self._padding)

    def __tegula_unflatten__(self, leaves: list[Any]) -> Self:
        result, rank = copy.copy(self), len(self._block)
        result._base, *rest = leaves
        parts = (tuple(rest[rank * part : rank * (part + 1)]) for part in range(3))
        result._sizes, result._strides, result._offsets = parts
        return result

    def _indices(self, offsets: Sequence[tensor]) -> list[tensor]:
        rank = len(self._block)
        counts = (iota(extent, axis, rank) for axis, extent in enumerate(self._block))
        return [_wide(count) + _wide(x) for count, x in zip(counts, offsets, strict=True)]

    def _at(self, indices: Sequence[Any], checked: Sequence[int]) -> tuple[tensor, Any]:
        pointers, mask = self._base, None
        for axis, index in enumerate(indices):
            pointers = pointers + index * _wide(self._strides[axis])
            if axis in checked:
                inside = (index >= 0) & (index < _wide(self._sizes[axis]))
                mask = inside if mask is None else mask & inside
        return pointers, mask


class block_pointer(_Strided, Window):
    """What `make_block_ptr` gives."""

    @property
    def type(self) -> pointer_type:
        return pointer_type(block_type(self._element, self._block))

    dtype = type
    store = _memory.store

    def __repr__(self) -> str:
        return str(self.type)

    def _elements(self, boundary_check: Any) -> tuple[tensor, Any]:
        given = () if plain(boundary_check) is None else items_of(boundary_check)
        return self._at(self._indices(self._offsets), [axis_in(x, len(self._block)) for x in given])

    def advance(self, offsets: Any) -> "block_pointer":
        steps, result = _integers(offsets, len(self._block), "offsets"), copy.copy(self)
        pairs = zip(self._offsets, steps, strict=True)
        result._offsets = tuple(x if step._constant == 0 else x + step for x, step in pairs)
        return result


def make_block_ptr(
    base: Any, shape: Any, strides: Any, offsets: Any, block_shape: Any, order: Any
) -> block_pointer:
    """A pointer to the block at `offsets` in a strided tensor."""
    result = block_pointer("make_block_ptr", base, shape, strides, block_shape)
    rank = len(result._block)
    result._offsets = tuple(map(_wide, _integers(offsets, rank, "offsets")))
    axes = [known_integer(axis, "an axis") for axis in items_of(order)]
    if sorted(axes) != list(range(rank)):
        raise refuse(f"{axes} is not an order of the axes of a block of rank {rank}")
    return result


def advance(base: Any, offsets: Any) -> block_pointer:
    """A new block pointer, which is `offsets` further on."""
    if not isinstance(base, block_pointer):
        raise refuse(f"`advance` needs a block pointer, not {described(base)}")
    return base.advance(offsets)


def _updating(name: str) -> Callable[..., None]:
    def update(self: "tensor_descriptor", offsets: Any, value: Any) -> None:
        pointers, mask = self._block_at(offsets)
        _memory.atomic(name, pointers, [_filling(value, self._block)], mask, "relaxed", None)

    return update


def _filling(value: Any, shape: Shape) -> tensor:
    value = to_tensor(value)
    if value._extents not in (shape, ()):
        raise refuse(f"{described(value)} does not fit a block of {list(shape)}")
    return value


class tensor_descriptor(_Strided):
    """Takes blocks from a tensor with aligned rows. What lies outside it is never touched."""

    @property
    def dtype(self) -> Any:
        return self._element

    @property
    def block_shape(self) -> Shape:
        return _constants.tuple(self._block)

    @property
    def block_type(self) -> Any:
        return block_type(self._element, self._block)

    @property
    def shape(self) -> Any:
        return _constants.tuple(self._sizes)

    @property
    def strides(self) -> Any:
        return _constants.tuple(map(_wide, self._strides))

    def __repr__(self) -> str:
        return f"tensor_descriptor<{self.block_type}>"

    def _block_at(self, offsets: Any) -> tuple[tensor, Any]:
        rank = len(self._block)
        return self._at(self._indices(_integers(offsets, rank, "offsets")), range(rank))

    def _rows_at(self, x_offsets: Any, y_offset: Any) -> tuple[tensor, Any]:
        rows = to_tensor(x_offsets)
        if len(self._block) != 2 or self._block[0] != 1:
            raise refuse(f"rows are picked through blocks of [1, n], not of {list(self._block)}")
        if len(rows._extents) != 1 or not rows.dtype._is_int:
            raise refuse(f"the rows must be a block of integers of rank 1, not {described(rows)}")
        (start,) = _integers([y_offset], 1, "offsets")
        columns = _wide(iota(self._block[1], 1, 2)) + _wide(start)
        return self._at([_wide(reshaped(rows, (rows.numel, 1))), columns], (0, 1))

    def _load(self, pointers: tensor, mask: Any) -> tensor:
        return _memory.load(pointers, mask, _memory.padding_value(self._padding, self._element))

    def load(self, offsets: Any) -> tensor:
        return self._load(*self._block_at(offsets))

    def store(self, offsets: Any, value: Any) -> None:
        pointers, mask = self._block_at(offsets)
        _memory.store(pointers, _filling(value, self._block), mask)

    def gather(self, x_offsets: Any, y_offset: Any) -> tensor:
        """The rows `x_offsets`, from the column `y_offset` on."""
        return self._load(*self._rows_at(x_offsets, y_offset))

    def scatter(self, value: Any, x_offsets: Any, y_offset: Any) -> None:
        pointers, mask = self._rows_at(x_offsets, y_offset)
        _memory.store(pointers, expanded(to_tensor(value), pointers._extents), mask)

    atomic_add = _updating("add")
    atomic_min = _updating("min")
    atomic_max = _updating("max")
    atomic_and = _updating("and")
    atomic_or = _updating("or")
    atomic_xor = _updating("xor")


def make_tensor_descriptor(
    base: Any, shape: Any, strides: Any, block_shape: Any, padding_option: Any = "zero"
) -> tensor_descriptor:
    """The base and all strides but the last, which is 1, must be multiples of 16 bytes."""
    result = tensor_descriptor("make_tensor_descriptor", base, shape, strides, block_shape)
    active, size = builder(), result._element._bytes
    _memory.padding_value(padding_option, result._element)
    result._padding = plain(padding_option) or "zero"
    if not result._block:
        raise refuse("a tensor descriptor needs at least one axis")
    *pitches, last = result._strides
    if last._constant not in (None, 1):
        raise refuse(f"the last stride of a tensor descriptor must be 1, not {last._constant}")
    active.check(last == 1, "the last stride of a tensor descriptor must be 1, not {}", [last])
    reason = f"a tensor descriptor, whose pitch must be a multiple of {_ALIGNMENT} bytes"
    claimed = [x._like(active.claim(x._held, _ALIGNMENT // size, reason)) for x in pitches]
    result._strides = (*claimed, to_tensor(1))
    result._base = base._like(active.claim(base._held, _ALIGNMENT, "a tensor descriptor"))
    return result


def _descriptor(x: Any) -> tensor_descriptor:
    if not isinstance(x, tensor_descriptor):
        raise refuse(f"a tensor descriptor is needed here, not {described(x)}")
    return x


def load_tensor_descriptor(desc: Any, offsets: Any) -> tensor:
    return _descriptor(desc).load(offsets)


def store_tensor_descriptor(desc: Any, offsets: Any, value: Any) -> None:
    _descriptor(desc).store(offsets, value)
