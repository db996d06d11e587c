"""Makes blocks, and moves their elements about."""

import math
from collections.abc import Sequence
from typing import Any

from ..._native import Opcode, builder
from . import _types
from ._casts import converted
from ._constants import axis_in, items_of, known_integer, plain, spread
from ._operators import minimum, where
from ._tensor import (
    Shape,
    checked_shape,
    common_shape,
    constant,
    described,
    expanded,
    filled,
    fitted,
    iota,
    ir_type,
    method,
    operand,
    padded,
    rearranged,
    reshaped,
    tensor,
    to_tensor,
)
from ._types import int32, promoted, refuse


def arange(start: Any, end: Any) -> tensor:
    """The int32 block from `start` up to `end`, whose length need not be a power of two."""
    start, end = (known_integer(x, "a bound of `arange`") for x in (start, end))
    if not int32._low <= start < end <= int32._high + 1:
        raise refuse(f"`arange` needs a start below its end, in 32 bits, not {start} and {end}")
    (extent,) = checked_shape([end - start])
    return iota(extent) + start if start else iota(extent)


def full(shape: Any, value: Any, dtype: Any) -> Any:
    kind, value = _types.element_type(dtype), operand(value)
    if not isinstance(value, tensor):
        value = tensor(constant(value, kind), kind)
    elif value.numel > 1:
        raise refuse(f"a block is filled with a scalar, not with {described(value)}")
    elif value.dtype is not kind:
        value = converted(value, kind)
    return expanded(reshaped(value, ()), checked_shape(items_of(shape)))


def zeros(shape: Any, dtype: Any) -> Any:
    return full(shape, 0, dtype)


def zeros_like(input: Any) -> tensor:
    x = to_tensor(input)
    return full(x._extents, 0, x.dtype)


@method
def broadcast_to(input: Any, *shape: Any) -> tensor:
    return expanded(to_tensor(input), checked_shape(spread(shape)))


def broadcast(input: Any, other: Any) -> tuple[tensor, tensor]:
    a, b = to_tensor(input), to_tensor(other)
    shape = common_shape(a, b)
    return expanded(a, shape), expanded(b, shape)


@method
def expand_dims(input: Any, axis: Any) -> tensor:
    x, given = to_tensor(input), items_of(axis)
    rank = len(x._extents) + len(given)
    axes = {axis_in(axis, rank) for axis in given}
    if len(axes) < len(given):
        raise refuse(f"`expand_dims` is given an axis twice, in {list(given)}")
    old = iter(x._extents)
    return reshaped(x, checked_shape([1 if i in axes else next(old) for i in range(rank)]))


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def stride_of(shape: Shape, axis: int) -> int:
    """How far apart neighbours along `axis` are, in the positions of the padded block."""
    return math.prod(map(padded, shape[axis + 1 :]))


def taken(x: tensor, indices: tensor, axis: int) -> tensor:
    """The elements of `x` at `indices`, whose padding must be in range too."""
    shape = with_extent(x._extents, axis, indices._extents[axis])
    operands = x._held, expanded(indices, shape)._held
    return tensor(
        builder().block(Opcode.Take, operands, ir_type(x.dtype, shape), axis), x.dtype, shape
    )


def _runs(shape: Shape) -> list[int]:
    """The lengths of the stretches that padding separates, outermost first."""
    runs = [1]
    for extent in shape:
        if extent == padded(extent) or runs == [1]:
            runs[-1] *= extent
        else:
            runs.append(extent)
    return runs


def _padded_size(shape: Shape) -> int:
    return math.prod(map(padded, shape))


def _reshape_around_padding(x: tensor, shape: Shape) -> tensor:
    source, target = tuple(_runs(x._extents)), tuple(_runs(shape))
    index: Any = 0
    for axis, extent in enumerate(target):
        index = index * extent + iota(extent, axis, len(target))
    index = converted(filled(index, 0), _types.uint32)
    position: Any = 0
    for axis in range(len(source) - 1, 0, -1):
        position, index = (
            position + index % source[axis] * stride_of(source, axis),
            index // source[axis],
        )
    position = converted(position + index * stride_of(source, 0), int32)
    flat = reshaped(x, (_padded_size(source),))
    return reshaped(taken(flat, reshaped(position, (_padded_size(target),)), 0), shape)


@method
def reshape(input: Any, *shape: Any, can_reorder: Any = False) -> Any:
    """The same elements, in row-major order, in another shape."""
    x, extents = to_tensor(input), checked_shape(spread(shape))
    if math.prod(extents) != x.numel:
        raise refuse(f"the shape {list(x._extents)} has not as many elements as {list(extents)}")
    if _runs(extents) == _runs(x._extents):
        return reshaped(x, extents)
    return _reshape_around_padding(x, extents)


@method
def view(input: Any, *shape: Any) -> tensor:
    return reshape(input, *shape)


@method
def ravel(x: Any, can_reorder: Any = False) -> tensor:
    return reshape(x, to_tensor(x).numel)


@method
def item(input: Any) -> tensor:
    return reshape(input, ())


@method
def permute(input: Any, *dims: Any) -> Any:
    x = to_tensor(input)
    axes = [known_integer(axis, "an axis") for axis in spread(dims)]
    if sorted(axes) != list(range(len(x._extents))):
        raise refuse(f"{axes} is not an order of the axes of a block of rank {len(x._extents)}")
    if axes == sorted(axes):
        return x
    order = sum(axis << 4 * place for place, axis in enumerate(axes))
    result = rearranged(Opcode.Permute, x, tuple(x._extents[axis] for axis in axes), order)
    result._is_zero_padded = x._is_zero_padded
    return result


@method
def trans(input: Any, *dims: Any) -> tensor:
    """Permutes the axes; with no order given, swaps the last two."""
    if dims:
        return permute(input, *dims)
    if (rank := len(to_tensor(input)._extents)) < 2:
        raise refuse(f"a transpose needs two axes, and this is {described(to_tensor(input))}")
    return permute(input, *range(rank - 2), rank - 1, rank - 2)


tensor.T = property(trans)  # type: ignore[attr-defined]


def join(a: Any, b: Any) -> tensor:
    """Two blocks side by side, along a new last axis."""
    a, b = broadcast(a, b)
    kind, shape = promoted(a.dtype, b.dtype), checked_shape((*a._extents, 2))
    halves = fitted(a, kind, ()), fitted(b, kind, ())
    return tensor(builder().block(Opcode.Join, halves, ir_type(kind, shape)), kind, shape)


@method
def split(a: Any) -> tuple[tensor, tensor]:
    """The two halves of a block along its last axis, whose size is 2."""
    x = to_tensor(a)
    if x._extents[-1:] != (2,):
        raise refuse(f"`split` needs a last axis of size 2, and this is {described(x)}")
    return _indexed(x, (..., 0)), _indexed(x, (..., 1))


def interleave(a: Any, b: Any) -> tensor:
    """The elements of two blocks in turn, along the last axis."""
    pairs = join(a, b)
    *outer, extent, _ = (1, 2) if len(pairs._extents) == 1 else pairs._extents
    return reshaped(pairs, (*outer, 2 * extent))


def cat(input: Any, other: Any, can_reorder: Any = False) -> tensor:
    """One block after the other, along the first axis."""
    a, b = to_tensor(input), to_tensor(other)
    if not (a._extents and b._extents) or a._extents[1:] != b._extents[1:]:
        raise refuse(f"`cat` cannot put {described(b)} after {described(a)}")
    rank, first, second = len(a._extents), a._extents[0], b._extents[0]
    shape = checked_shape(with_extent(a._extents, 0, first + second))
    if first == second == padded(first):
        return reshaped(permute(join(a, b), rank, *range(rank)), shape)
    index = iota(shape[0], 0, rank)
    early = taken(a, minimum(index, first - 1), 0)
    return where(index < first, early, taken(b, (index - first) & (padded(second) - 1), 0))


def sliced(x: tensor, axis: int, picks: range) -> tensor:
    shape, count = x._extents, len(picks)
    if picks == range(shape[axis]):
        return x
    if (picks.step == 1 or count == 1) and picks.start % padded(count) == 0:
        start = picks.start * stride_of(shape, axis)
        return rearranged(Opcode.Slice, x, with_extent(shape, axis, count), start)
    if count == padded(shape[axis]):
        return rearranged(Opcode.Exchange, x, shape, (count - 1) * stride_of(shape, axis))
    if picks.step > 1 and count * picks.step == shape[axis] == padded(shape[axis]):
        groups = reshaped(x, (*shape[:axis], count, picks.step, *shape[axis + 1 :]))
        column = sliced(groups, axis + 1, range(picks.start, picks.start + 1))
        return reshaped(column, with_extent(shape, axis, count))
    return taken(x, filled(iota(count, axis, len(shape)) * picks.step + picks.start, 0), axis)


@method
def flip(x: Any, dim: Any = None) -> tensor:
    """The block, backwards along one axis: the last, unless another is given."""
    x = to_tensor(x)
    axis = axis_in(-1 if plain(dim) is None else dim, len(x._extents))
    return sliced(x, axis, range(x._extents[axis])[::-1])


@method
def gather(src: Any, index: Any, axis: Any) -> tensor:
    """For each element of `index`, the element of `src` at that place along `axis`."""
    x, index = to_tensor(src), to_tensor(index)
    axis = axis_in(axis, len(x._extents))
    fits = len(index._extents) == len(x._extents)
    if not (
        index.dtype._is_int
        and fits
        and with_extent(index._extents, axis, x._extents[axis]) == x._extents
    ):
        raise refuse(
            f"`gather` cannot index {described(x)} by {described(index)}\n"
            f"it needs integers of the same shape, but for axis {axis}"
        )
    index, extent = filled(index, 0), x._extents[axis]
    if (
        extent != padded(extent) or index.dtype.int_bitwidth > 32
    ):  # else the IR's own check is exact
        message = f"`gather` is given the index {{}} for an axis of size {extent}"
        builder().check(converted(index, _types.uint64) < extent, message, [index])
    return taken(x, index if index.dtype is int32 else converted(index, int32), axis)


def _is_whole(index: Any) -> bool:
    return type(index) is slice and index.start is index.stop is index.step is None


def _picks(index: Any, extent: int) -> range:
    if type(index) is not slice:
        if isinstance(plain(index), tensor):
            raise refuse("an index of a block must be known while compiling\nhint: use `tl.gather`")
        place = known_integer(index, "an index")
        if not -extent <= place < extent:
            raise refuse(f"the index {place} is outside an axis of size {extent}")
        return range(place % extent, place % extent + 1)
    bounds = (index.start, index.stop, index.step)
    known = [None if plain(x) is None else known_integer(x, "a bound of a slice") for x in bounds]
    if known[2] == 0 or not (picks := range(extent)[slice(*known)]):
        text = ":".join("" if x is None else str(x) for x in known).removesuffix(":")
        raise refuse(f"the slice {text} takes nothing from an axis of size {extent}")
    return picks


def _indexed(x: tensor, key: Any) -> tensor:
    indices: Sequence[Any] = key if type(key) is tuple else (key,)
    old, axis = x._extents, 0
    shape: list[int] = []
    for place, index in enumerate(indices):
        if index is None:
            shape.append(1)
        elif index is ...:
            end = max(axis, len(old) - sum(later is not None for later in indices[place + 1 :]))
            shape, axis = [*shape, *old[axis:end]], end
        elif _is_whole(index):  # Triton lets one too many of these pass
            shape, axis = [*shape, *old[axis : axis + 1]], axis + 1
        elif axis >= len(old):
            raise refuse(f"there are too many indices for a block of rank {len(old)}")
        else:
            x = sliced(x, axis, _picks(index, old[axis]))
            shape += [x._extents[axis]] if type(index) is slice else []
            axis += 1
    return reshaped(x, (*shape, *old[axis:]))


@method
def __iter__(x: tensor) -> Any:
    if not x._extents:
        raise refuse(f"{described(x)} is a scalar, so it has no items")
    return (_indexed(x, index) for index in range(x._extents[0]))


@method
def __setitem__(x: tensor, key: Any, value: Any) -> None:
    raise refuse("a block cannot be changed in place\nhint: make a new one with `tl.where`")


@method
def __getitem__(x: tensor, key: Any) -> tensor:
    return _indexed(x, key)


def swizzle2d(i: Any, j: Any, size_i: Any, size_j: Any, size_g: Any) -> tuple[Any, Any]:
    """Where the element (i, j) of a row-major matrix goes, if each `size_g` rows go by columns."""
    order, group = i * size_j + j, size_g * size_j
    first = order // group * size_g
    rows, inside = minimum(size_i - first, size_g), order % group
    return first + inside % rows, inside // rows
