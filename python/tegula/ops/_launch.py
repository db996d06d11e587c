"""Calls a `jit` function on operands, compiling it once for all that are laid out alike."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .. import _native, cute
from ._operands import VECTOR_BYTES, Operand

# Groups of axes, each of which steps through memory as one axis does. The fastest comes first.
Groups = tuple[tuple[int, ...], ...]


class Vectors(NamedTuple):
    """An operand to be accessed `length` elements at a time along `axis`, if its layout allows."""

    operand: Operand
    axis: int
    length: int


class _TensorType(NamedTuple):
    dtype: Any
    rank: int
    huge: bool
    axis: int | None = None
    vector: int = 1

    def example(self) -> cute.Tensor:
        extent = cute.sym_int64 if self.huge else cute.sym_int
        aligned = min(self.vector, VECTOR_BYTES // self.dtype.bytes)
        shape = [extent() for _ in range(self.rank)]
        strides: list[Any] = [cute.sym_int64(divisibility=aligned) for _ in shape]
        if self.axis is not None:
            shape[self.axis], strides[self.axis] = extent(divisibility=self.vector), 1
        alignment = aligned * self.dtype.bytes
        return cute.runtime.make_fake_tensor(self.dtype, shape, strides, assumed_align=alignment)


def launch(function: Any, device: Any, constants: tuple[Any, ...], *arguments: Any) -> None:
    """Calls `function(*constants, *arguments)`, whose leading parameters are `Constexpr`.

    An argument is an `Operand`, `Vectors`, None, an int (which becomes an `Int64`), a float, or a
    list of these.
    """
    types, values = _split(list(arguments))
    _compile(function, constants, types, _native.target_of(device))(*values)


def _split(argument: Any) -> tuple[Any, Any]:
    """What a compilation fixes of an argument, and what a call passes."""
    if isinstance(argument, list):
        parts = [_split(part) for part in argument]
        return tuple(part[0] for part in parts), tuple(part[1] for part in parts)
    vectors: tuple[int, ...] = ()
    if isinstance(argument, Vectors):
        argument, axis, count = argument
        vectors = (axis, count) if argument.has_vectors(axis, count) else ()
    if isinstance(argument, Operand):
        huge = max(argument.shape, default=0) >= 2**31
        return _TensorType(argument.dtype, len(argument.shape), huge, *vectors), argument.tensor
    return type(argument), argument


def _example(kind: Any) -> Any:
    if isinstance(kind, _TensorType):
        return kind.example()
    if isinstance(kind, tuple):
        return tuple(map(_example, kind))
    return {int: cute.Int64(0), float: cute.Float32(0), type(None): None}[kind]


@functools.lru_cache(maxsize=4096)
def _compile(function: Any, constants: tuple[Any, ...], types: Any, target: str) -> Any:
    return cute.compile(function, *constants, *_example(types), options=f"--gpu-arch {target}")


def merge_axes(axes: Iterable[int], operands: Sequence[Operand]) -> Groups:
    """Joins each of `axes` to the one before it, where it continues that one in every operand.

    Axes of size 1 are dropped. Each group that is saved spares a kernel a division.
    """
    groups: list[tuple[int, ...]] = []
    shape = operands[0].shape
    for axis in axes:
        if shape[axis] == 1:
            continue
        last = groups[-1][-1] if groups else None
        if last is not None and all(
            each.strides[axis] == each.strides[last] * shape[last] for each in operands
        ):
            groups[-1] += (axis,)
        else:
            groups.append((axis,))
    return tuple(groups)


def merged_layout(tensor: cute.Tensor, groups: Groups) -> cute.Layout:
    """In a `jit` function, the layout with a mode for each group of `tensor`'s axes."""
    if not groups:
        return cute.make_layout((1,), stride=(0,))
    shape = tuple(math.prod(tensor.shape[axis] for axis in group) for group in groups)
    return cute.make_layout(shape, stride=tuple(tensor.stride[group[0]] for group in groups))
