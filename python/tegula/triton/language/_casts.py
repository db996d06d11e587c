"""Conversions that the user asks for."""

from typing import Any

from ..._native import builder
from . import _types
from ._constants import option, plain
from ._operators import where
from ._tensor import method, tensor, to_tensor
from ._types import dtype, int1, int64, refuse


def bits_as(x: tensor, kind: dtype) -> Any:
    if x.dtype.primitive_bitwidth != kind.primitive_bitwidth:
        raise refuse(f"cannot bitcast {x.dtype} to {kind}: their widths differ")
    is_same = x.dtype._ir == kind._ir
    return tensor(x._held if is_same else builder().bitcast(x._held, kind._ir), kind, x._extents)


def converted(x: tensor, kind: dtype) -> Any:
    source = x.dtype
    # A cast of a narrow signed integer to its own type is where the widening of addresses stops.
    if source is kind and (not kind._is_signed or kind is int64):
        return x
    if source._is_pointer or kind._is_pointer:
        if source._is_float or kind._is_float:
            raise refuse(f"cannot cast {source} to {kind}")
        if source._is_pointer:
            return bits_as(x, kind) if kind._is_pointer else converted(bits_as(x, int64), kind)
        return bits_as(converted(x, int64), kind)
    result = tensor(builder().convert(x._held, kind._ir), kind, x._extents)
    result._is_zero_padded = x._is_zero_padded
    return result


def _toward_zero(x: tensor, kind: dtype) -> tensor:
    """Rounds to nearest, and takes one step back where that went away from zero."""
    nearest = converted(x, kind)
    bits = bits_as(nearest, _types.get_int_dtype(kind.primitive_bitwidth, signed=False))
    overshot = converted(nearest, x.dtype).abs() > x.abs()
    return bits_as(where(overshot, bits - 1, bits), kind)


@method
def cast(input: Any, dtype: Any, fp_downcast_rounding: Any = None, bitcast: Any = False) -> Any:
    """`input` as another type. Floats round to nearest even ("rtne") or toward zero ("rtz")."""
    x, kind = to_tensor(input), _types.element_type(dtype)
    if plain(bitcast):
        return bits_as(x, kind)
    if fp_downcast_rounding is None or x.dtype is kind:
        return converted(x, kind)
    truncates = option(fp_downcast_rounding, "a rounding", {"rtne": False, "rtz": True})
    are_floats = x.dtype._is_float and kind._is_float
    if not are_floats or kind.primitive_bitwidth >= x.dtype.primitive_bitwidth:
        raise refuse(f"a rounding applies only where a float narrows, not from {x.dtype} to {kind}")
    return _toward_zero(x, kind) if truncates else converted(x, kind)


def as_element(x: Any, kind: dtype) -> tensor:
    """A tensor or a number, converted to what memory of type `kind` holds."""
    x = to_tensor(x)
    x = x if x.dtype is kind else converted(x, kind)
    return converted(x, _types.int8) if kind is int1 else x


tensor.to = cast  # type: ignore[attr-defined]
