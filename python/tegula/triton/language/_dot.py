"""Matrix products."""

from typing import Any

from ..._native import Precision, builder
from . import _types
from ._casts import bits_as, converted
from ._constants import known_integer, option, plain
from ._operators import where
from ._shapes import interleave, reshape, trans, zeros
from ._tensor import checked_shape, described, expanded, filled, tensor, to_tensor
from ._types import bfloat16, dtype, float16, float32, float64, int32, refuse, uint8, uint16

_PRECISIONS = {
    "tf32": Precision.Tf32,
    "tf32x3": Precision.Tf32x3,
    "ieee": Precision.Ieee,
    "bf16x3": Precision.Bf16x3,
    "bf16x6": Precision.Bf16x6,
}


def _precision(input_precision: Any, allow_tf32: Any) -> Precision:
    name, allow_tf32 = plain(input_precision), plain(allow_tf32)
    if name is None:
        return Precision.Tf32 if allow_tf32 is None or allow_tf32 else Precision.Ieee
    if allow_tf32 is not None:
        raise refuse("give `dot` either `input_precision` or `allow_tf32`, not both")
    return option(name.lower() if isinstance(name, str) else name, "a precision", _PRECISIONS)


def _result_type(a: dtype, b: dtype, asked: dtype) -> dtype:
    if a is not b and not (a.is_fp8() and b.is_fp8()):
        raise refuse(
            f"`dot` needs operands of one type, not {a} and {b}\nhint: cast one with `.to`"
        )
    if a is _types.int8 or a is uint8:
        return int32
    if not a._is_float:
        raise refuse(f"`dot` takes floats or 8-bit integers, not {a}")
    if asked is bfloat16 or not asked._is_float:
        raise refuse(f"`dot` cannot sum in {asked}\nhint: sum in float32, and cast the result")
    if a is float64:
        return a
    return float16 if asked is float16 and a is not float32 and a is not bfloat16 else float32


def dot(
    input: Any,
    other: Any,
    acc: Any = None,
    input_precision: Any = None,
    allow_tf32: Any = None,
    max_num_imprecise_acc: Any = None,
    out_dtype: Any = float32,
) -> tensor:
    """`input @ other + acc`, for matrices or batches of them. By default float32 is tf32."""
    a, b = to_tensor(input), to_tensor(other)
    left, right = a._extents, b._extents
    rank = len(left)
    if rank < 2 or len(right) != rank or left[:-2] != right[:-2] or left[-1] != right[-2]:
        raise refuse(f"`dot` cannot multiply the shapes {list(left)} and {list(right)}")
    shape = checked_shape((*left[:-1], right[-1]))
    acc = None if plain(acc) is None else to_tensor(acc)
    asked = float16 if acc is not None and acc.dtype is float16 else _types.element_type(out_dtype)
    kind = _result_type(a.dtype, b.dtype, asked)
    if acc is None:
        acc = zeros(shape, kind)
    elif acc.dtype is not kind or acc._extents != shape:
        raise refuse(f"this product is {kind}{list(shape)}, but its `acc` is {described(acc)}")
    if rank > 3:
        batches = acc.numel // (shape[-2] * shape[-1])
        a, b, acc = (reshape(x, batches, *x._extents[-2:]) for x in (a, b, acc))
        options = input_precision, allow_tf32, max_num_imprecise_acc, kind
        return reshape(dot(a, b, acc, *options), shape)
    depth = 0
    if plain(max_num_imprecise_acc) is not None and a.dtype.is_fp8():
        depth = max(known_integer(max_num_imprecise_acc, "`max_num_imprecise_acc`"), 0)
    a, b = filled(a, 0, [rank - 1]), filled(b, 0, [rank - 2])
    precision = _precision(input_precision, allow_tf32)
    return acc._like(builder().dot(a._held, b._held, acc._held, precision, depth))


_FORMATS = {
    "e2m1": uint8,
    "e4m3": _types.float8e4nv,
    "e5m2": _types.float8e5,
    "bf16": bfloat16,
    "fp16": float16,
}


def _from_e2m1(nibbles: Any) -> Any:
    """With its fields moved to a half's, such a number is 2^14 times too small."""
    wide = converted(nibbles, uint16)
    return bits_as((wide & 8) << 12 | (wide & 7) << 9, float16) * 2.0**14


def _decoded(x: tensor, format: Any, is_packed_along_k: Any, kind: dtype) -> Any:
    """An operand whose last axis is K, in the type of the product."""
    stored = option(format, "a format", _FORMATS)
    if x.dtype is not stored and (x.dtype._is_float or x.dtype._bytes != stored._bytes):
        raise refuse(f"a block of {x.dtype} cannot hold numbers of the format {plain(format)}")
    numbers = bits_as(x, stored)
    if stored is uint8:
        turned: Any = (lambda y: y) if plain(is_packed_along_k) else trans
        numbers = turned(numbers)
        numbers = turned(interleave(_from_e2m1(numbers & 15), _from_e2m1(numbers >> 4)))
    return converted(numbers, kind)


def _scaled(x: Any, scale: Any, fast_math: Any) -> tensor:
    if plain(scale) is None:
        return x
    scale, (*outer, depth) = to_tensor(scale), x._extents
    if not scale._extents or list(scale._extents[:-1]) != outer or depth % scale._extents[-1]:
        raise refuse(f"{described(scale)} cannot scale groups along K in {list(x._extents)}")
    if scale.dtype._is_float:
        factors = converted(scale, float32)
    else:  # an exponent alone, with the bias of float32
        exponents = converted(bits_as(scale, uint8), _types.uint32)
        factors = bits_as(where(exponents == 0, 1 << 22, exponents << 23), float32)
        factors = factors if plain(fast_math) else where(exponents == 255, float("nan"), factors)
    groups = (*scale._extents, depth // scale._extents[-1])
    factors = reshape(expanded(factors[..., None], groups), x._extents)
    return converted(converted(x, float32) * factors, x.dtype)


def dot_scaled(
    lhs: Any,
    lhs_scale: Any,
    lhs_format: Any,
    rhs: Any,
    rhs_scale: Any,
    rhs_format: Any,
    acc: Any = None,
    fast_math: Any = False,
    lhs_k_pack: Any = True,
    rhs_k_pack: Any = True,
    out_dtype: Any = float32,
) -> tensor:
    """A product of microscaled blocks, which are first decoded and scaled to 16-bit floats."""
    kind = float16 if "fp16" in (plain(lhs_format), plain(rhs_format)) else bfloat16
    a = _scaled(_decoded(to_tensor(lhs), lhs_format, lhs_k_pack, kind), lhs_scale, fast_math)
    b = _scaled(_decoded(trans(rhs), rhs_format, rhs_k_pack, kind), rhs_scale, fast_math)
    return dot(a, trans(b), acc, out_dtype=out_dtype)
