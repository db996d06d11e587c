"""The matrix product: checks its operands, and gives its derivatives."""

import math
import numbers
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .. import cute
from ._activations import ACTIVATIONS, FOR_16_BITS, Activation
from ._autograd import differentiable
from ._matmul_launch import multiply
from ._operands import FLOATS, Operand, allocate, refuse, result

_BYTE_FLOATS = cute.Float8E4M3FN, cute.Float8E5M2
_LARGEST_SCALE = float(np.finfo(np.float32).max)


def matmul(
    a: Any,
    b: Any,
    out: Any = None,
    *,
    bias: Any = None,
    activation: Any = None,
    scale_a: Any = None,
    scale_b: Any = None,
) -> Any:
    """`activation((a * scale_a) @ (b * scale_b) + bias)`, computed in float32 and rounded once.

    The factors are matrices, or batches of them that broadcast, with any strides. Both hold
    bfloat16, float16 or float32; or both hold 8-bit floats, and the result is bfloat16 unless `out`
    has another of those three types.

    `bias` has an element for each column. `activation` is "relu", "gelu", "gelu_tanh", "silu", a
    `tegula.cute` function of a loaded tensor, or a pair of such a function and its derivative.
    A scale is a number, or a float32 tensor with one element, one for each row of `a`, as
    `(m, 1)`, or one for each column of `b`, as `(1, n)`.
    """
    chosen = _activation(activation)
    if not all(isinstance(function, Hashable) for function in chosen):
        refuse(f"`activation` must be hashable, as its kernel is cached, but it is {activation!r}")
    torch = sys.modules.get("torch")
    if torch is not None and torch.is_grad_enabled():
        if any(getattr(each, "requires_grad", False) for each in (a, b, bias, scale_a, scale_b)):
            require_derivatives(chosen, a, [scale_a, scale_b])
    return differentiable(forward, backward, out, a, b, bias, chosen, scale_a, scale_b)


def _activation(given: Any) -> Activation:
    if given is None or callable(given):
        return Activation(given, None)
    if isinstance(given, str) and given in ACTIVATIONS:
        return ACTIVATIONS[given]
    if isinstance(given, tuple) and len(given) == 2 and all(map(callable, given)):
        return Activation(*given)
    names = ", ".join(map(repr, ACTIVATIONS))
    refuse(f"`activation` must be {names}, a function or a pair of functions, not {given!r}")


def require_derivatives(activation: Activation, a: Any, scales: Sequence[Any]) -> None:
    if any(each is not None for each in scales) or "float8" in str(getattr(a, "dtype", "")):
        refuse("a product with scales or 8-bit factors has no gradient\nhint: detach its inputs")
    if activation.function is not None and activation.derivative is None:
        refuse("a gradient needs the activation's derivative\nhint: pass (function, derivative)")


def forward(
    out: Any, a: Any, b: Any, bias: Any, activation: Activation, scale_a: Any, scale_b: Any
) -> tuple[Any, Sequence[Any]]:
    left, right = Operand("a", a), Operand("b", b)
    left.require_type(FLOATS + _BYTE_FLOATS)
    right.require_type(_BYTE_FLOATS if left.dtype in _BYTE_FLOATS else [left.dtype])
    right.require_beside(left)
    shape = _result_shape(left.shape, right.shape)
    product = _result(out, shape, left)
    terms = [
        _scale("scale_a", scale_a, (*left.shape[:-1], 1), left),
        _scale("scale_b", scale_b, (*right.shape[:-2], 1, shape[-1]), left),
        _bias(bias, product),
    ]
    product.require_apart(left, right, *(term for term in terms if isinstance(term, Operand)))
    function = activation.function
    if product.dtype.width == 16:
        function = FOR_16_BITS.get(function, function)
    if not product.is_empty:
        multiply(left, right, product, function, [*terms, None])
    return product.tensor, [a, b, bias, activation.derivative]


def _result_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    if min(len(a), len(b)) >= 2 and a[-1] == b[-2]:
        try:
            batch = a[:-2] if len(b) == 2 else np.broadcast_shapes(a[:-2], b[:-2])
            return *batch, a[-2], b[-1]
        except ValueError:
            pass
    refuse(f"cannot multiply matrices of the shapes {a} and {b}")


def _result(out: Any, shape: tuple[int, ...], a: Operand) -> Operand:
    if a.dtype not in _BYTE_FLOATS:
        return result(out, shape, a)
    if out is None:
        return allocate(shape, a, "bfloat16")
    given = Operand("out", out)
    given.require_type(FLOATS)
    given.require_beside(a)
    return result(out, shape, given)


def _bias(bias: Any, product: Operand) -> Operand | None:
    if bias is None:
        return None
    operand = Operand("bias", bias)
    operand.require_type(list(dict.fromkeys([product.dtype, cute.Float32])))
    operand.require_beside(product)
    operand.require_shape(product.shape[-1:])
    return operand


def _scale(name: str, scale: Any, full: tuple[int, ...], a: Operand) -> Operand | float | None:
    if scale is None:
        return None
    if isinstance(scale, numbers.Real):
        if _LARGEST_SCALE < math.fabs(scale) < math.inf:
            refuse(f"`{name}` is {scale}, which does not fit float32")
        return float(scale)
    operand = Operand(name, scale)
    operand.require_type([cute.Float32])
    operand.require_beside(a)
    pairs = zip(reversed(operand.shape), reversed(full), strict=False)
    if len(operand.shape) > len(full) or any(given not in (1, most) for given, most in pairs):
        refuse(f"`{name}` has the shape {operand.shape}, which does not broadcast to {full}")
    return operand


def backward(
    gradient: Any, needed: Sequence[bool], a: Any, b: Any, bias: Any, derivative: Any
) -> Sequence[Any]:
    if derivative and gradient.numel():
        # The sums were never stored, so they are made again.
        left, above = Operand("a", a), Operand("gradient", gradient)
        below = allocate(above.shape, left)
        multiply(left, Operand("b", b), below, derivative, [None, None, _bias(bias, below), above])
        gradient = below.tensor
    elif 0 in gradient.stride():
        gradient = gradient.contiguous()  # as after `sum()`; TMA cannot read a broadcast
    return [
        _summed_product(gradient, b.mT, a) if needed[0] else None,
        _summed_product(a.mT, gradient, b) if needed[1] else None,
        _column_sums(gradient, bias) if needed[2] else None,
    ]


def _summed_product(left: Any, right: Any, like: Any) -> Any:
    """`left @ right`, summed over the batch axes along which `like` was broadcast."""
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    own = (1,) * (len(batch) + 2 - like.dim()) + like.shape[:-2]
    summed = [axis for axis, extent in enumerate(batch) if own[axis] != extent]
    if summed:
        # Those axes become a part of K.
        kept = [axis for axis in range(len(batch)) if axis not in summed]
        depth = math.prod(batch[axis] for axis in summed) * left.shape[-1]
        left, right = (
            each.expand(*batch, -1, -1)
            .permute(*kept, *summed, -2, -1)
            .reshape(*(batch[axis] for axis in kept), depth, each.shape[-1])
            for each in (left.mT, right)
        )
        left = left.mT
    if not summed and like.dim() == 2 and like.mT.is_contiguous():
        return matmul(right.mT, left.mT).view(like.mT.shape).mT  # laid out as a layer's weight is
    return matmul(left, right).view(like.shape)


def _column_sums(gradient: Any, bias: Any) -> Any:
    rows = gradient.flatten(0, -2)
    sums = allocate((1, len(bias)), Operand("bias", bias))
    if not sums.is_empty:
        ones = Operand("ones", rows.new_ones(1, len(rows)))
        multiply(ones, Operand("gradient", rows), sums, None, [None] * 4)
    return sums.tensor[0]
