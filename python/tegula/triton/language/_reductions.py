"""Reductions, scans and histograms."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ..._native import Application, Opcode, builder
from ..._tracer._calls import call
from . import _types
from ._casts import converted
from ._constants import axis_in, items_of, plain
from ._elementwise import only_where, scalars_from
from ._operators import arithmetic, as_mask, logical_and, where
from ._shapes import flip, ravel, with_extent
from ._tensor import (
    checked_shape,
    described,
    expanded,
    filled,
    fitted,
    iota,
    ir_type,
    method,
    padded,
    reshaped,
    tensor,
    to_tensor,
    within,
)
from ._types import bfloat16, dtype, float32, int1, int32, refuse

# Joins an earlier and a later tuple of scalars.
Combiner = Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]]


def _applied(kind: Application, blocks: Sequence[tensor], axis: int, join: Combiner) -> list[Any]:
    active, count, shape = builder(), len(blocks), blocks[0]._extents
    parameters = active.open_apply(kind, [x._held for x in blocks], axis)
    scalars = [tensor(value, blocks[i % count].dtype) for i, value in enumerate(parameters)]
    values = active.close_apply([x._held for x in join(scalars[:count], scalars[count:])])
    if kind is Application.Reduce:
        shape = shape[:axis] + shape[axis + 1 :]
    return [tensor(value, x.dtype, shape) for value, x in zip(values, blocks, strict=True)]


def _axes(x: tensor, axis: Any) -> Sequence[int]:
    rank = len(x._extents)
    return range(rank) if plain(axis) is None else [axis_in(axis, rank)]


def _reduced(blocks: Sequence[tensor], axis: Any, join: Combiner, keep_dims: Any) -> list[Any]:
    """Reduces along one axis or all, padding included."""
    shape, axes = blocks[0]._extents, _axes(blocks[0], axis)
    if len(axes) > 1:
        blocks = [reshaped(x, (math.prod(map(padded, shape)),)) for x in blocks]
    results = _applied(Application.Reduce, blocks, axes[0], join) if axes else list(blocks)
    if not plain(keep_dims):
        return results
    for reduced in axes:
        shape = with_extent(shape, reduced, 1)
    return [reshaped(x, shape) for x in results]


def _users(combine_fn: Any) -> Combiner:
    def join(a: Sequence[Any], b: Sequence[Any]) -> list[tensor]:
        results = scalars_from(call(combine_fn, *a, *b), "a combining function")
        if len(results) != len(a):
            raise refuse(f"the combining function returns {len(results)} values, not {len(a)}")
        pairs = zip(results, a, strict=True)
        return [x if x.dtype is like.dtype else converted(x, like.dtype) for x, like in pairs]

    return join


def _skipping_padding(
    blocks: list[tensor], axis: Any, join: Combiner, apply: Callable[..., list[Any]]
) -> list[Any]:
    """Gives `apply` one more block, which says what is real, since `join` has no known neutral."""
    shape = blocks[0]._extents
    if (real := within(shape)) is None:
        return apply(blocks, axis, join)

    def skipping(a: Sequence[Any], b: Sequence[Any]) -> list[Any]:
        (*left, has_left), (*right, has_right) = a, b
        has_both = has_left & has_right
        joined = only_where(has_both._held, lambda: [x._held for x in join(left, right)])
        triples = zip(joined, left, right, strict=True)
        chosen = [where(has_both, x._like(both), where(has_left, x, y)) for both, x, y in triples]
        return [*chosen, has_left | has_right]

    return apply([*blocks, expanded(real, shape)], axis, skipping)[:-1]


def _blocks(input: Any) -> list[tensor]:
    blocks = [to_tensor(x) for x in items_of(input)]
    if not blocks or any(x._extents != blocks[0]._extents for x in blocks):
        raise refuse(f"the blocks must have one shape: {', '.join(map(described, blocks))}")
    return blocks


def _shaped_as(input: Any, results: Sequence[tensor]) -> Any:
    return tuple(results) if isinstance(input, (tuple, list)) else results[0]


@method
def reduce(input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False) -> Any:
    """Reduces a block, or a tuple of them, by a function of two scalars or of two such tuples."""
    apply = functools.partial(_reduced, keep_dims=keep_dims)
    return _shaped_as(input, _skipping_padding(_blocks(input), axis, _users(combine_fn), apply))


def _by(code: Opcode) -> Combiner:
    if code in (Opcode.Xor, Opcode.Or):
        return lambda a, b: [a[0]._like(builder().binary(code, a[0]._held, b[0]._held))]
    return lambda a, b: [arithmetic(code, a[0], b[0])]


def _simple(x: tensor, axis: Any, code: Opcode, neutral: float, keep_dims: Any) -> tensor:
    return _reduced([filled(x, neutral, _axes(x, axis))], axis, _by(code), keep_dims)[0]


def _numbers(input: Any, what: str) -> tensor:
    if (x := to_tensor(input)).dtype._is_pointer:
        raise refuse(f"`{what}` takes numbers, not {described(x)}")
    return x


def _summands(x: tensor, asked: Any) -> tensor:
    kind: dtype = x.dtype
    if plain(asked) is not None:
        kind = _types.element_type(asked)
    elif kind._is_int and kind.int_bitwidth < 32:
        kind = _types.get_int_dtype(32, kind._is_signed)
    return x if kind is x.dtype else converted(x, kind)


@method
def sum(input: Any, axis: Any = None, keep_dims: Any = False, dtype: Any = None) -> Any:
    """The sum along an axis, or of all. Integers are summed in at least 32 bits."""
    return _simple(_summands(_numbers(input, "sum"), dtype), axis, Opcode.Add, 0, keep_dims)


def _bitwise(what: str, code: Opcode, input: Any, axis: Any, keep_dims: Any) -> tensor:
    if not (x := to_tensor(input)).dtype._is_int:
        raise refuse(f"`{what}` takes integers, not {x.dtype}")
    return _simple(x, axis, code, 0, keep_dims)


@method
def xor_sum(input: Any, axis: Any = None, keep_dims: Any = False) -> tensor:
    return _bitwise("xor_sum", Opcode.Xor, input, axis, keep_dims)


@method
def reduce_or(input: Any, axis: Any, keep_dims: Any = False) -> tensor:
    return _bitwise("reduce_or", Opcode.Or, input, axis, keep_dims)


def _loser(kind: dtype, code: Opcode) -> float:
    """What never wins a Min or a Max, unless against its like."""
    if kind._is_float:
        return math.nan
    return kind._low if code is Opcode.Max else kind._high


def _with_index(x: tensor, axis: Any, code: Opcode, keep_dims: Any) -> tuple[tensor, tensor]:
    def join(a: Sequence[Any], b: Sequence[Any]) -> list[Any]:
        (first, i), (second, j) = a, b
        beats = first > second if code is Opcode.Max else first < second
        wins = beats | ((first == second) & (i < j))
        if x.dtype._is_float:  # a NaN loses, so that the order of the joins does not matter
            wins |= (second != second) & ((first == first) | (i < j))
        return [where(wins, first, second), where(wins, i, j)]

    rank = len(x._extents)
    if plain(axis) is None:
        value, index = _with_index(ravel(x), 0, code, False)
        shape = (1,) * rank if plain(keep_dims) else ()
        return reshaped(value, shape), reshaped(index, shape)
    axis = axis_in(axis, rank)
    places = expanded(iota(x._extents[axis], axis, rank), x._extents)
    value, index = _reduced(
        [filled(x, _loser(x.dtype, code), [axis]), places], axis, join, keep_dims
    )
    return value, index


def as_extreme(x: tensor) -> tensor:
    """`x` in the type in which its greatest and least are found."""
    is_narrow = x.dtype.primitive_bitwidth < 32
    return converted(x, float32 if x.dtype._is_float else int32) if is_narrow else x


def _extreme(code: Opcode, input: Any, axis: Any, return_indices: Any, keep_dims: Any) -> Any:
    x = _numbers(input, code.name.lower())
    if plain(return_indices):
        return _with_index(
            converted(x, float32) if x.dtype is bfloat16 else x, axis, code, keep_dims
        )
    x = as_extreme(x)
    return _simple(x, axis, code, _loser(x.dtype, code), keep_dims)


@method
def max(
    input: Any,
    axis: Any = None,
    return_indices: Any = False,
    return_indices_tie_break_left: Any = True,
    keep_dims: Any = False,
) -> Any:
    """The greatest along an axis, or of all, and perhaps its first index. A NaN loses."""
    return _extreme(Opcode.Max, input, axis, return_indices, keep_dims)


@method
def min(
    input: Any,
    axis: Any = None,
    return_indices: Any = False,
    return_indices_tie_break_left: Any = True,
    keep_dims: Any = False,
) -> Any:
    """The least along an axis, or of all, and perhaps its first index. A NaN loses."""
    return _extreme(Opcode.Min, input, axis, return_indices, keep_dims)


@method
def argmax(input: Any, axis: Any, tie_break_left: Any = True, keep_dims: Any = False) -> tensor:
    return _extreme(Opcode.Max, input, axis, True, keep_dims)[1]


@method
def argmin(input: Any, axis: Any, tie_break_left: Any = True, keep_dims: Any = False) -> tensor:
    return _extreme(Opcode.Min, input, axis, True, keep_dims)[1]


def _scanned(blocks: Sequence[tensor], axis: Any, join: Combiner, reverse: Any) -> list[tensor]:
    """Padding comes last, so no prefix of real elements holds any."""
    axis = axis_in(axis, len(blocks[0]._extents))
    if not plain(reverse):
        return _applied(Application.Scan, blocks, axis, join)
    return [flip(x, axis) for x in _scanned([flip(x, axis) for x in blocks], axis, join, False)]


@method
def associative_scan(input: Any, axis: Any, combine_fn: Any, reverse: Any = False) -> Any:
    """Every inclusive prefix of a block, or of a tuple of them, along an axis."""
    apply = functools.partial(_scanned, reverse=reverse)
    return _shaped_as(input, _skipping_padding(_blocks(input), axis, _users(combine_fn), apply))


def _scannable(input: Any, what: str) -> tensor:
    x = _numbers(input, what)
    return converted(x, float32) if x.dtype is bfloat16 else x


@method
def cumsum(input: Any, axis: Any = 0, reverse: Any = False, dtype: Any = None) -> tensor:
    x = _summands(_scannable(input, "cumsum"), dtype)
    return _scanned([x], axis, _by(Opcode.Add), reverse)[0]


@method
def cumprod(input: Any, axis: Any = 0, reverse: Any = False) -> tensor:
    return _scanned([_scannable(input, "cumprod")], axis, _by(Opcode.Mul), reverse)[0]


@method
def histogram(input: Any, num_bins: Any, mask: Any = None) -> tensor:
    """How often each of 0 to `num_bins` - 1 occurs. Other values are not counted."""
    x, bins = to_tensor(input), checked_shape([num_bins])
    if not x._extents or not x.dtype._is_int:
        raise refuse(f"`histogram` takes a block of integers, not {described(x)}")
    counted = [within(x._extents), None if mask is None else expanded(as_mask(mask), x._extents)]
    if x.dtype.int_bitwidth > 32:
        counted.append(converted(x, _types.uint64) < bins[0])
    guard = functools.reduce(logical_and, [part for part in counted if part is not None] or [True])
    operands = fitted(x, int32, ()), fitted(guard, int1, ())
    return tensor(builder().block(Opcode.Histogram, operands, ir_type(int32, bins)), int32, bins)
