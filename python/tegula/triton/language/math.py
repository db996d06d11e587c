"""Mathematical functions, element by element."""

import math as _math
from collections.abc import Callable
from typing import Any

from ..._native import Opcode, builder, intrinsic
from . import _reductions, _types
from ._casts import bits_as, converted
from ._constants import plain
from ._elementwise import mapped
from ._operators import divide, meeting_type
from ._tensor import common_shape, fitted, method, operand, tensor, to_tensor
from ._types import float32, float64, promoted, refuse

__all__ = [
    "abs",
    "ceil",
    "cos",
    "div_rn",
    "erf",
    "exp",
    "exp2",
    "fdiv",
    "floor",
    "fma",
    "log",
    "log2",
    "rsqrt",
    "sin",
    "sqrt",
    "sqrt_rn",
    "umulhi",
]


def _floats(x: Any, what: str) -> tensor:
    if not (x := to_tensor(x)).dtype._is_float:
        raise refuse(f"`{what}` takes floats, not {x.dtype}\nhint: cast it with `.to(tl.float32)`")
    return x


def _function(name: str, is_fast: bool = False, known_as: str = "") -> Callable[[Any], Any]:
    def function(x: Any) -> tensor:
        x = _floats(x, name)
        return x._like(builder().math(known_as or name, is_fast, (x._held,)))

    function.__name__ = function.__qualname__ = name
    return method(function)


ceil = _function("ceil")
cos = _function("cos")
erf = _function("erf")
exp2 = _function("exp2", is_fast=True)
floor = _function("floor")
log = _function("log")
log2 = _function("log2")
rsqrt = _function("rsqrt", is_fast=True)
sin = _function("sin")
sqrt = _function("sqrt", is_fast=True)
sqrt_rn = _function("sqrt_rn", known_as="sqrt")


@method
def exp(x: Any) -> Any:
    """In float32 and below, the hardware's approximate power of two of a product."""
    x = _floats(x, "exp")
    if x.dtype is float64:
        return x._like(builder().math("exp", False, (x._held,)))
    scaled = converted(x, float32) * _math.log2(_math.e)
    return converted(scaled._like(builder().math("exp2", False, (scaled._held,))), x.dtype)


@method
def abs(x: Any) -> tensor:
    x = to_tensor(x)
    is_kept = x.dtype._is_int and not x.dtype._is_signed
    return x if is_kept else x._like(builder().unary(Opcode.Abs, x._held))


tensor.__abs__ = abs  # type: ignore[assignment]


def fdiv(x: Any, y: Any, ieee_rounding: Any = False) -> tensor:
    """A quotient of floats, which unlike that of `/` keeps a 16-bit type."""
    x, y = operand(x), operand(y)
    quotient = divide(_floats(x, "fdiv"), _floats(y, "fdiv"), bool(plain(ieee_rounding)))
    return converted(quotient, meeting_type(x, y))


def div_rn(x: Any, y: Any) -> tensor:
    """The quotient, rounded to nearest; `/` may be two units in the last place off."""
    return fdiv(x, y, ieee_rounding=True)


def fma(x: Any, y: Any, z: Any) -> tensor:
    """`x * y + z`, rounded once."""
    x, y, z = map(to_tensor, (x, y, z))
    kind, shape = promoted(promoted(x.dtype, y.dtype), z.dtype), common_shape(x, y, z)
    return tensor(builder().fma(*(fitted(t, kind, shape) for t in (x, y, z))), kind, shape)


def umulhi(x: Any, y: Any) -> Any:
    """The upper half of the product of the bits, read as unsigned."""
    x, y = to_tensor(x), to_tensor(y)
    kind = meeting_type(x, operand(y))
    if not kind._is_int or kind.int_bitwidth < 32:
        raise refuse(f"`umulhi` takes integers of 32 or 64 bits, not {kind}")
    unsigned = _types.get_int_dtype(kind.int_bitwidth, signed=False)
    factors = [converted(converted(factor, kind), unsigned) for factor in (x, y)]
    return bits_as(mapped(lambda *pair: intrinsic("mul_hi", pair), factors, [unsigned])[0], kind)


@method
def sigmoid(x: Any) -> tensor:
    x = _floats(x, "sigmoid")
    if x.dtype is float64:
        return 1 / (1 + exp(-x))
    # The sum loses whatever the quicker `exp2` flushes to zero.
    return converted(1 / (1 + exp2(converted(x, float32) * -_math.log2(_math.e))), x.dtype)


@method
def softmax(x: Any, dim: Any = None, keep_dims: Any = False, ieee_rounding: Any = False) -> tensor:
    """Along one axis: the first, unless another is given."""
    axis = 0 if plain(dim) is None else dim
    powers = exp(_floats(x, "softmax") - _reductions.max(x, axis, keep_dims=True))
    return fdiv(powers, _reductions.sum(powers, axis, keep_dims=True), ieee_rounding)
