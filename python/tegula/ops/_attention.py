"""Scaled dot-product attention: checks its operands, and chooses its kernels."""

import math
import numbers
from collections.abc import Container, Sequence
from typing import Any

from .. import _native, cute
from . import _attention_backward, _attention_backward_wide, _attention_forward
from ._autograd import differentiable
from ._copy import copy
from ._launch import Vectors, launch
from ._operands import Operand, allocate, refuse

_LARGEST_HEAD = 256
_LARGEST_EXTENT = 2**30  # Rows are counted in 32 bits, with room for a tile past the end.
_LEAST_FOLDED_SCALE, _LARGEST_SCALE = 1e-30, 1e30  # safely positive and finite as float32


def attention(q: Any, k: Any, v: Any, *, causal: bool = False, scale: float | None = None) -> Any:
    """`softmax(q @ k.mT * scale) @ v`, for bfloat16 or float16 tensors with any strides.

    Each is (..., heads, length, head size). Neighbouring heads of `q` share one of `k` and `v`, if
    those have fewer. With `causal`, query i sees the keys up to i. `scale` defaults to
    `1 / sqrt(head size)`.
    """
    for name, each in (("q", q), ("k", k), ("v", v)):
        if not hasattr(each, "reshape"):
            refuse(f"`{Operand(name, each).name}` must come from NumPy, PyTorch, JAX or CuPy")
    shape = _check(q, k, v)
    if scale is None:
        scale = max(q.shape[-1], 1) ** -0.5
    elif not isinstance(scale, numbers.Real) or not math.fabs(scale) <= _LARGEST_SCALE:
        refuse(f"`scale` must be a number within ±{_LARGEST_SCALE}, not {scale!r}")
    if mask := getattr(causal, "shape", ()):
        refuse(f"`causal` must be True or False, not a mask of the shape {tuple(mask)}")
    inputs = map(_with_four_axes, (q, k, v))
    out = differentiable(forward, backward, None, *inputs, float(scale), bool(causal))
    return out if len(shape) == 4 else out.reshape(shape)


def _check(q: Any, k: Any, v: Any) -> tuple[int, ...]:
    """Gives the result's shape. It reads only shapes, since a framework may be tracing it."""

    def require(holds: bool, rule: str) -> None:
        if not holds:
            shapes = [tuple(each.shape) for each in (q, k, v)]
            refuse("{}, but `q` is {}, `k` is {} and `v` is {}".format(rule, *shapes))

    is_alike = len(q.shape) == len(k.shape) == len(v.shape) >= 2
    require(is_alike, "attention needs three tensors of one rank, at least 2")
    require(q.shape[:-3] == k.shape[:-3] == v.shape[:-3], "the batch axes must be equal")
    require(k.shape[:-1] == v.shape[:-1], "there must be one value for each key")
    require(q.shape[-1] == k.shape[-1], "queries and keys must have one head size")
    heads, key_heads = (math.prod(each.shape[-3:-2]) for each in (q, k))
    is_grouped = heads % key_heads == 0 if key_heads else heads == 0
    require(is_grouped, "the number of heads of `k` must divide that of `q`")
    require(max(q.shape[-1], v.shape[-1]) <= _LARGEST_HEAD, f"the largest head is {_LARGEST_HEAD}")
    require(max(*q.shape, *k.shape) <= _LARGEST_EXTENT, f"the largest extent is {_LARGEST_EXTENT}")
    return *q.shape[:-1], v.shape[-1]


def _with_four_axes(tensor: Any) -> Any:
    if len(tensor.shape) == 4:
        return tensor
    *batch, heads, length, size = (1,) * (3 - len(tensor.shape)) + tuple(tensor.shape)
    return tensor.reshape(math.prod(batch), heads, length, size)


def _allocate_like(model: Operand, head_size: int) -> Operand:
    """Heads lie within rows if the model's do, so that merging them afterwards needs no copy."""
    batches, heads, length, _ = model.shape
    if min(heads, length) > 1 and 0 < model.strides[1] < model.strides[2]:
        by_rows = allocate((batches, length, heads, head_size), model)
        return Operand("out", by_rows.tensor.swapaxes(1, 2))
    return allocate((batches, heads, length, head_size), model)


def _zeros(operand: Operand) -> Any:
    operand.tensor[...] = 0
    return operand.tensor


def _suits_tma(operand: Operand) -> bool:
    axes = zip(operand.strides, operand.shape, strict=True)
    return operand.has_vectors(3, 8) and all(step > 0 for step, extent in axes if extent > 1)


def _suits_hopper(inputs: Sequence[Operand], head_sizes: Container[int], scale: float) -> bool:
    """These kernels find a row's peak, and mask it, before they scale it."""
    q, _, v = inputs
    return (
        _native.target_of(q.device) == "sm_90a"
        and q.shape[3] == v.shape[3]
        and q.shape[3] in head_sizes
        and scale >= _LEAST_FOLDED_SCALE
        and all(map(_suits_tma, inputs))
    )


def _vectors(*operands: Operand) -> list[Vectors]:
    return [Vectors(each, -1, 16 // each.dtype.bytes) for each in operands]


def forward(
    _: None, q: Any, k: Any, v: Any, scale: float, causal: bool
) -> tuple[Any, Sequence[Any]]:
    inputs = queries, keys, values = Operand("q", q), Operand("k", k), Operand("v", v)
    queries.require_type([cute.BFloat16, cute.Float16])
    keys.require_like(queries)
    values.require_like(queries)
    out = _allocate_like(queries, values.shape[3])
    log_totals = allocate(queries.shape[:3], queries, "float32")
    if out.is_empty or values.is_empty:
        _zeros(out)
    elif _suits_hopper(inputs, _attention_forward.TUNINGS, scale):
        device = queries.device
        plan = _attention_forward.Plan(keys.shape[3], causal, _native.multiprocessors_of(device))
        arguments = *_vectors(*inputs, out), log_totals, scale * math.log2(math.e)
        launch(_attention_forward.attend, device, (plan,), *arguments)
    else:
        from . import _attention_portable  # only now, since it imports the other dialect

        _attention_portable.attend(inputs, out, log_totals, scale, causal)
    return out.tensor, [q, k, v, out.tensor, log_totals.tensor, scale, causal]


def backward(gradient: Any, needed: Sequence[bool], *saved: Any) -> Sequence[Any]:
    from . import _attention_portable

    *tensors, scale, causal = saved
    *inputs, out, log_totals = map(Operand, ("q", "k", "v", "out", "log_totals"), tensors)
    d_out = Operand("gradient", gradient)
    gradients = [_allocate_like(each, each.shape[3]) for each in inputs]
    if out.is_empty or inputs[2].is_empty:
        return list(map(_zeros, gradients))

    batches, heads, length, size = out.shape
    on_hopper = _suits_hopper(inputs, _attention_backward.HEAD_SIZES, scale)
    plan = _attention_backward.Plan(size, causal)
    tile = plan.queries if on_hopper else _attention_portable.TILE
    padded = -(-length // tile) * tile
    statistics = allocate((batches, heads, 2, padded), out, "float32")
    if on_hopper:
        if not _suits_tma(d_out):  # the gradient of a sum is a broadcast
            d_out = Operand("gradient", copy(gradient, allocate(out.shape, out).tensor))
        sums = allocate((batches, heads, padded, size), out, "float32")
        _attention_portable.prepare(out, d_out, log_totals, statistics, sums)
        arguments = _vectors(*inputs, d_out), _vectors(*gradients), *_vectors(statistics, sums)
        consume = _attention_backward_wide.consume if plan.is_wide else _attention_backward.consume
        launch(_attention_backward.differentiate, out.device, (plan, consume), *arguments, scale)
    else:
        _attention_portable.prepare(out, d_out, log_totals, statistics, None)
        _attention_portable.differentiate([*inputs, d_out], gradients, statistics, scale, causal)
    return [each.tensor for each in gradients]
