"""Sees checked operands as batches of matrices, and gives them to the kernel that suits them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _native, cute
from . import _matmul_costs, _matmul_hopper, _matmul_portable
from ._launch import Groups, Vectors, launch, merge_axes
from ._matmul_epilogue import Epilogue
from ._matmul_plans import GRAIN, Plan, Problem, Side
from ._matmul_portable import Reading
from ._operands import VECTOR_BYTES, Operand

_TMA_BATCH_MODES = 3
_TMA_EXTENT = 2**31 - 1024  # Coordinates have 32 bits, and a tile may reach past the edge.
_MOST_TILES = 2**30
_TMA_PITCH = 2**40

# The axis of an operand along which each mode steps: two for a matrix, then those of the batch.
# Axes count from the end, as broadcasting does. Along None, the operand repeats.
Axes = tuple[int | None, ...]


class _Broadcast(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Views(NamedTuple):
    modes: Groups  # the axes of the result that make up its rows, its columns and its batch
    axes: tuple[Axes, ...]  # of the factors, the result, and each term


class _Factor(NamedTuple):
    operand: Operand
    axes: Any  # its rows, K, and the batch

    @property
    def is_k_major(self) -> bool:
        """Whether neighbours along K are nearer than those along the rows."""
        (rows, depth), shape, strides = self.axes[:2], self.operand.shape, self.operand.strides
        if 1 in (shape[rows], shape[depth]):
            return strides[depth] == 1 if shape[depth] > 1 else strides[rows] != 1
        return abs(strides[depth]) <= abs(strides[rows])

    @property
    def dense_axis(self) -> Any:
        return self.axes[self.is_k_major]

    def side(self, rows: int) -> Side:
        pitch = self.operand.strides[self.axes[not self.is_k_major]] * self.operand.dtype.bytes
        return Side(-(-rows // GRAIN) * GRAIN, self.is_k_major, math.gcd(pitch, 128))


def multiply(a: Operand, b: Operand, out: Operand, activation: Any, terms: Sequence[Any]) -> None:
    """`terms` are those of an `Epilogue`: None, numbers, or operands that broadcast to `out`."""
    modes = _modes(a, b, out, [term for term in terms if isinstance(term, Operand)])
    rows, _, *batch = (group[0] for group in modes)
    left = _Factor(a, (rows, -1, *_moving(a, batch)))
    right = _Factor(b, (-1, -2, *_moving(b, batch)))
    if out.shape[-1] > 1 and out.strides[-1] != 1 and out.strides[rows] == 1:
        # The kernels store along rows, so they make the transpose of a column-major result.
        left, right, modes = right, left, (modes[1], modes[0], *modes[2:])
    problem = _for_hopper(left, right, out, modes, activation is not None)
    method: Any
    if problem:
        method, vectors = _matmul_costs.choose(problem, a.device), [1, 1]
        clusters = _matmul_costs.clusters_at_once(a.device, method.blocks)
        if method.transposed:
            left, right, modes = right, left, (modes[1], modes[0], *modes[2:])
    else:
        vectors = [each.operand.widest_vector(each.dense_axis) for each in (left, right)]
        method, clusters = tuple(map(Reading, (left.is_k_major, right.is_k_major), vectors)), 0

    out_axes = tuple(group[0] for group in modes)
    term_axes = [_moving(term, out_axes) if isinstance(term, Operand) else () for term in terms]
    views = _Views(modes, (left.axes, right.axes, out_axes, *term_axes))
    arguments: list[Any] = [
        _along(factor.operand, factor.dense_axis, vector)
        for factor, vector in zip((left, right), vectors, strict=True)
    ]
    # A thread's sums come in pairs.
    arguments += [
        _along(each, axes[1], min(2, each.widest_vector(axes[1]))) if axes and axes[1] else each
        for each, axes in zip([out, *terms], views.axes[2:], strict=True)
    ]
    launch(_multiply, a.device, (method, clusters, views, activation), arguments)


def _for_hopper(
    a: _Factor, b: _Factor, out: Operand, modes: Groups, has_activation: bool
) -> Problem | None:
    """None if the kernel with TMA and wgmma cannot make this product."""
    m, n, *batch = (math.prod(out.shape[axis] for axis in group) for group in modes)
    k, batches, size = a.operand.shape[a.axes[1]], math.prod(batch), a.operand.dtype.bytes
    if not (
        _native.target_of(out.device) == "sm_90a"
        and (size == 2 or (size == 1 and a.is_k_major and b.is_k_major))
        and k > 0
        and max(m, n, k) <= _TMA_EXTENT
        and batches * (m // 16 + 1) * (n // 16 + 1) <= _MOST_TILES
        and all(_suits_tma(*factor, factor.dense_axis) for factor in (a, b))
    ):
        return None
    axes = tuple(group[0] for group in modes)
    by_tma = out.dtype.bytes == 2 and n % 8 == 0 and _suits_tma(out, axes, axes[1])
    return Problem(a.side(m), b.side(n), k, batches, size, by_tma, has_activation)


def _moving(operand: Operand, axes: Sequence[int]) -> Axes:
    rank = len(operand.shape)
    return tuple(
        axis if -axis <= rank and operand.shape[axis] > 1 and operand.strides[axis] else None
        for axis in axes
    )


def _modes(a: Operand, b: Operand, out: Operand, terms: Sequence[Operand]) -> Groups:
    """Batch axes along which `b` repeats become more rows, where the strides allow."""
    if len(out.shape) == 2:
        return (-2,), (-1,)
    axes = range(-len(out.shape), 0)
    a_steps, b_steps, *others = (
        [each.strides[axis] if axis else 0 for axis in _moving(each, axes)]
        for each in (a, b, out, *terms)
    )
    b_steps[-2] = 0
    broadcasts: Any = [_Broadcast(out.shape, tuple(each)) for each in (a_steps, b_steps, *others)]
    groups = merge_axes(reversed(axes[:-1]), broadcasts)
    if groups and (groups[0][0] == -2 or (a_steps[groups[0][0]] and not b_steps[groups[0][0]])):
        return groups[0], (-1,), *groups[1:]
    return (-2,), (-1,), *groups


def _suits_tma(operand: Operand, axes: Axes, dense: Any) -> bool:
    pitches = [
        operand.strides[axis] * operand.dtype.bytes
        for axis in axes
        if axis and axis != dense and operand.shape[axis] > 1
    ]
    return (
        len(axes) <= 2 + _TMA_BATCH_MODES
        and operand.has_vectors(dense, 1)
        and operand.address % VECTOR_BYTES == 0
        and all(0 < pitch < _TMA_PITCH and pitch % VECTOR_BYTES == 0 for pitch in pitches)
    )


def _along(operand: Operand, axis: Any, vector: int) -> Vectors:
    return Vectors(operand, axis % len(operand.shape), vector)


def _view(tensor: Any, shape: Sequence[Any], axes: Axes) -> Any:
    """The tensor as (rows, columns, batch)."""
    if not isinstance(tensor, cute.Tensor):
        return tensor
    strides = [tensor.stride[axis] if axis else 0 for axis in axes]
    layout = cute.make_layout(
        (*shape[:2], tuple(shape[2:]) or 1), stride=(*strides[:2], tuple(strides[2:]) or 0)
    )
    return cute.make_tensor(tensor.iterator, layout)


@cute.jit
def _multiply(
    method: cute.Constexpr,
    clusters: cute.Constexpr,
    views: cute.Constexpr,
    activation: cute.Constexpr,
    tensors: Any,
) -> None:
    m, n, *batch = (math.prod(tensors[2].shape[axis] for axis in group) for group in views.modes)
    # A factor's own extents carry what is known of its vectors.
    shapes = [
        (factor.shape[group[0]] if len(group) == 1 else rows, factor.shape[axes[1]])
        for factor, rows, group, axes in zip(tensors, (m, n), views.modes, views.axes, strict=False)
    ]
    shapes += [(m, n)] * (len(tensors) - 2)
    a, b, out, *terms = (
        _view(tensor, (*shape, *batch), axes)
        for tensor, shape, axes in zip(tensors, shapes, views.axes, strict=True)
    )
    epilogue = Epilogue(activation, *terms)
    if isinstance(method, Plan):
        _matmul_hopper.multiply(method, a, b, out, epilogue, clusters)
    else:
        _matmul_portable.multiply(method, a, b, out, epilogue)
