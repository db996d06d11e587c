"""The activations that `matmul` knows by name, each with its derivative."""

import math
from typing import Any, NamedTuple

from .. import cute

_LOG2_E = math.log2(math.e)
# Polynomials for log2 of the normal distribution's tail, fitted so that the tail is within 1e-8
# and 3e-7. They fall for ever, so they need no clamp.
_TAIL = (
    *(-2.56134227e-06, 3.65869581e-05, -0.000175038418, -0.000159159082, 0.00708683683),
    *(-0.0525088251, -0.459205104, -1.15110545, -1.0),
)
_ROUGH_TAIL = -0.000520444442, 0.00739744458, -0.0525611357, -0.459254741, -1.15109135, -1.0
_TANH_LINEAR = 2 * math.sqrt(2 / math.pi)
_TANH_CUBIC = 0.044715 * _TANH_LINEAR


class Activation(NamedTuple):
    function: Any
    derivative: Any


def _exp2(x: Any) -> Any:
    return cute.math.exp2(x, fastmath=True)


def _sigmoid(x: Any) -> Any:
    return cute.math.rcp(1.0 + _exp2(x * -_LOG2_E), fastmath=True)


def _share_within(distance: Any, tail: tuple[float, ...] = _TAIL) -> Any:
    """How much of a normal distribution lies between 0 and `distance`, in half of `erf`'s time."""
    power: Any = tail[0]
    for coefficient in tail[1:]:
        power = power * distance + coefficient
    return 0.5 - _exp2(power)


def relu(x: Any) -> Any:
    return cute.where(x < 0, 0.0, x)  # `max` would lose a NaN


def relu_derivative(x: Any) -> Any:
    return (x > 0).to(cute.Float32)


def gelu(x: Any, tail: tuple[float, ...] = _TAIL) -> Any:
    distance = cute.math.absf(x)
    return cute.math.fma(distance, _share_within(distance, tail), 0.5 * x)


def rough_gelu(x: Any) -> Any:
    return gelu(x, _ROUGH_TAIL)


def gelu_derivative(x: Any) -> Any:
    density = _exp2(x * x * (-0.5 * _LOG2_E)) * (2 * math.pi) ** -0.5
    return 0.5 + cute.math.copysign(_share_within(cute.math.absf(x)), x) + x * density


def gelu_tanh(x: Any) -> Any:
    return x * _sigmoid(x * (_TANH_LINEAR + _TANH_CUBIC * (x * x)))


def rough_gelu_tanh(x: Any) -> Any:
    half, inner = 0.5 * x, x * (_TANH_LINEAR / 2 + _TANH_CUBIC / 2 * (x * x))
    return cute.math.fma(half, cute.math.tanh(inner, fastmath=True), half)


def gelu_tanh_derivative(x: Any) -> Any:
    gate = _sigmoid(x * (_TANH_LINEAR + _TANH_CUBIC * (x * x)))
    return gate + x * gate * (1.0 - gate) * (_TANH_LINEAR + 3 * _TANH_CUBIC * (x * x))


def silu(x: Any) -> Any:
    return x * _sigmoid(x)


def silu_derivative(x: Any) -> Any:
    gate = _sigmoid(x)
    return gate + x * gate * (1.0 - gate)


ACTIVATIONS = {
    "relu": Activation(relu, relu_derivative),
    "gelu": Activation(gelu, gelu_derivative),
    "gelu_tanh": Activation(gelu_tanh, gelu_tanh_derivative),
    "silu": Activation(silu, silu_derivative),
}
# Quicker forms, whose errors vanish in the rounding of a 16-bit result.
FOR_16_BITS = {gelu: rough_gelu, gelu_tanh: rough_gelu_tanh}
