"""The operators of tensors, and the functions that choose between elements."""

import enum
from collections.abc import Callable
from typing import Any

from ..._native import Opcode, builder, intrinsic
from ..._tracer._handlers import before_division
from . import _types
from ._constants import plain
from ._elementwise import mapped
from ._tensor import (
    common_shape,
    constant,
    described,
    fitted,
    method,
    natural_type,
    operand,
    tensor,
    to_tensor,
)
from ._types import bfloat16, dtype, float16, float32, int1, int64, promoted, refuse

Operator = Callable[[Any, Any], Any]


class PropagateNan(enum.Enum):
    NONE = 0
    ALL = 0xFFFF


def _with_number(kind: dtype, number: Any) -> dtype:
    """A Python number takes the tensor's type, unless it is of a higher kind."""
    if kind._is_float or (type(number) is bool and kind._is_int):
        return kind
    if type(number) is float or kind is int1 or kind._is_pointer:
        return promoted(kind, natural_type(number))
    if not kind._low <= number <= kind._high:
        raise refuse(f"{number} is out of the range of {kind}\nhint: cast the tensor with `.to`")
    return kind


def meeting_type(a: Any, b: Any) -> dtype:
    """The type in which two operands, tensors or Python numbers, meet."""
    if isinstance(a, tensor):
        return promoted(a.dtype, b.dtype) if isinstance(b, tensor) else _with_number(a.dtype, b)
    if isinstance(b, tensor):
        return _with_number(b.dtype, a)
    return promoted(natural_type(a), natural_type(b))


def _apply(code: Opcode, a: Any, b: Any, kind: dtype, result: dtype | None = None) -> tensor:
    shape = common_shape(a, b)
    value = builder().binary(code, fitted(a, kind, shape), fitted(b, kind, shape))
    return tensor(value, result or kind, shape)


def _is_pointer(x: Any) -> bool:
    return isinstance(x, tensor) and x.dtype._is_pointer


def _moved(pointer: tensor, offset: Any, sign: int) -> tensor:
    is_tensor = isinstance(offset, tensor)
    if not (offset.dtype._is_int if is_tensor else isinstance(offset, int)):
        raise refuse(f"a pointer moves by an integer, not by {described(offset)}")
    active, shape = builder(), common_shape(pointer, offset)
    size = sign * _types.element_type(pointer.dtype.element_ty)._bytes
    distance = fitted(offset if is_tensor else offset * size, int64, shape)
    if distance.constant == 0:
        return pointer
    if is_tensor and size != 1:
        distance = active.binary(Opcode.Mul, distance, constant(size, int64))
    moved = active.pointer_add(fitted(pointer, pointer.dtype, shape), distance)
    return tensor(moved, pointer.dtype, shape)


# What stands in for arithmetic on single bits.
_OF_BITS = {
    Opcode.Add: Opcode.Xor,
    Opcode.Sub: Opcode.Xor,
    Opcode.Mul: Opcode.And,
    Opcode.Min: Opcode.And,
    Opcode.Max: Opcode.Or,
}


def _keeps(x: Any, other: Any, kind: dtype, neutral: int) -> bool:
    """Whether the block `x` is the result, since the builder does not fold blocks."""
    if not isinstance(x, tensor) or not x._extents or x.dtype is not kind:
        return False
    return bool((other._constant if isinstance(other, tensor) else other) == neutral)


def arithmetic(code: Opcode, a: Any, b: Any) -> tensor:
    kind = meeting_type(a, b)
    if kind._is_int:
        if kind is int1:
            code = _OF_BITS[code]
        elif (neutral := _NEUTRAL.get(code)) is not None:
            if _keeps(a, b, kind, neutral):
                return a
            if code is not Opcode.Sub and _keeps(b, a, kind, neutral):
                return b
    return _apply(code, a, b, kind)


_NEUTRAL = {Opcode.Add: 0, Opcode.Sub: 0, Opcode.Mul: 1}


def _add(a: Any, b: Any) -> tensor:
    if _is_pointer(a):
        return _moved(a, b, 1)
    return _moved(b, a, 1) if _is_pointer(b) else arithmetic(Opcode.Add, a, b)


def _subtract(a: Any, b: Any) -> tensor:
    return _moved(a, b, -1) if _is_pointer(a) else arithmetic(Opcode.Sub, a, b)


def _division_type(a: Any, b: Any, symbol: str) -> dtype:
    before_division(b)
    both = isinstance(a, tensor) and isinstance(b, tensor)
    if both and a.dtype._is_int and b.dtype._is_int and a.dtype._is_signed != b.dtype._is_signed:
        raise refuse(
            f"`{symbol}` cannot take {a.dtype} and {b.dtype}: only one of them is signed\n"
            "hint: cast one of them with `.to`"
        )
    kind = meeting_type(a, b)
    if kind._is_pointer:
        raise refuse(f"`{symbol}` cannot take pointers")
    has_half = any(isinstance(x, tensor) and x.dtype in (float16, bfloat16) for x in (a, b))
    return promoted(kind, float32) if has_half else kind


def _of_floats(name: str, is_fast: bool, a: Any, b: Any, kind: dtype) -> tensor:
    shape = common_shape(a, b)
    operands = fitted(a, kind, shape), fitted(b, kind, shape)
    return tensor(builder().math(name, is_fast, operands), kind, shape)


def divide(a: Any, b: Any, is_exact: bool = False) -> tensor:
    kind = _division_type(a, b, "/")
    kind = kind if kind._is_float else float32
    if is_exact or kind is not float32 or not any(isinstance(plain(x), tensor) for x in (a, b)):
        return _apply(Opcode.Div, a, b, kind)
    return _of_floats("divide", True, a, b, kind)


def _of_integers(code: Opcode, a: Any, b: Any, kind: dtype) -> tensor:
    if kind is int1:
        return _apply(Opcode.And, _apply(code, a, b, _types.uint8), 1, _types.uint8).to(int1)
    return _apply(code, a, b, kind)


def _integer_division(code: Opcode, a: Any, b: Any, kind: dtype) -> tensor:
    if not isinstance(divisor := plain(b), tensor) and divisor == 0:
        raise refuse("this divides an integer by zero")
    return _of_integers(code, a, b, kind)


def _quotient(a: Any, b: Any) -> tensor:
    kind = _division_type(a, b, "//")
    if kind._is_float:
        raise refuse(f"`//` takes integers, not {kind}\nhint: write `tl.floor(a / b)`")
    return _integer_division(Opcode.TruncDiv, a, b, kind)


def _remainder(a: Any, b: Any) -> tensor:
    kind = _division_type(a, b, "%")
    if kind._is_float:
        return _of_floats("fmod", False, a, b, kind)
    return _integer_division(Opcode.TruncRem, a, b, kind)


def _integer_type(a: Any, b: Any, symbol: str) -> dtype:
    kind = meeting_type(a, b)
    if not kind._is_int:
        raise refuse(f"`{symbol}` takes integers, not {kind}")
    return kind


def _bitwise(code: Opcode, symbol: str) -> Operator:
    return lambda a, b: _apply(code, a, b, _integer_type(a, b, symbol))


def _shift_left(a: Any, b: Any) -> tensor:
    return _of_integers(Opcode.Shl, a, b, _integer_type(a, b, "<<"))


def _shift_right(a: Any, b: Any) -> tensor:
    kind = _integer_type(a, b, ">>")
    if not isinstance(a, tensor) or a.dtype._is_signed == kind._is_signed:
        return _of_integers(Opcode.Shr, a, b, kind)
    # The count does not decide whether the shift is arithmetic.
    working = _types.get_int_dtype(kind.int_bitwidth, a.dtype._is_signed)
    return _apply(Opcode.Shr, a, b, working).to(kind)


def _comparison(code: Opcode) -> Operator:
    def compare(a: Any, b: Any) -> tensor:
        a, b = to_tensor(a), to_tensor(b)
        if a.dtype._is_pointer or b.dtype._is_pointer:
            a, b = (x.to(int64) if x.dtype._is_pointer else x for x in (a, b))
        return _apply(code, a, b, promoted(a.dtype, b.dtype), int1)

    return compare


def _power(a: Any, b: Any) -> tensor:
    exponent = plain(b)
    if isinstance(a, tensor) and type(exponent) is int and exponent > 0:
        result = a
        for bit in bin(exponent)[3:]:
            result = arithmetic(Opcode.Mul, result, result)
            result = arithmetic(Opcode.Mul, result, a) if bit == "1" else result
        return result
    if not (kind := meeting_type(a, b))._is_float:
        raise refuse("the exponent of an integer must be a positive constant")
    return _of_floats("pow", False, a, b, kind)


def _install(name: str, compute: Operator, reflected: str | None = None) -> None:
    setattr(tensor, f"__{name}__", lambda self, other: compute(self, operand(other)))
    setattr(tensor, reflected or f"__r{name}__", lambda self, other: compute(operand(other), self))


def _install_equality(name: str, compute: Operator) -> None:
    def compare(self: tensor, other: Any) -> Any:
        is_foreign = other is None or isinstance(other, (str, dtype))
        return NotImplemented if is_foreign else compute(self, other)

    setattr(tensor, name, compare)


_install("add", _add)
_install("sub", _subtract)
_install("mul", lambda a, b: arithmetic(Opcode.Mul, a, b))
_install("truediv", divide)
_install("floordiv", _quotient)
_install("mod", _remainder)
_install("pow", _power)
_install("and", _bitwise(Opcode.And, "&"))
_install("or", _bitwise(Opcode.Or, "|"))
_install("xor", _bitwise(Opcode.Xor, "^"))
_install("lshift", _shift_left)
_install("rshift", _shift_right)
_install("lt", _comparison(Opcode.Lt), "__gt__")
_install("le", _comparison(Opcode.Le), "__ge__")
_install_equality("__eq__", _comparison(Opcode.Eq))
_install_equality("__ne__", _comparison(Opcode.Ne))


@method
def __neg__(x: tensor) -> tensor:
    return x if x.dtype is int1 else x._like(builder().unary(Opcode.Neg, x._held))


@method
def __pos__(x: tensor) -> tensor:
    return x


@method
def __invert__(x: tensor) -> tensor:
    if not x.dtype._is_int:
        raise refuse(f"`~` takes integers, not {x.dtype}")
    return x._like(builder().unary(Opcode.Not, x._held))


def as_mask(x: Any) -> Any:
    """Whether each element is other than zero."""
    x = to_tensor(x)
    return x if x.dtype is int1 else x.to(int1)


@method
def logical_and(x: Any, other: Any) -> tensor:
    return as_mask(x) & as_mask(other)


@method
def logical_or(x: Any, other: Any) -> tensor:
    return as_mask(x) | as_mask(other)


def add(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    return _add(operand(x), operand(y))


def sub(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    return _subtract(operand(x), operand(y))


def mul(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    return arithmetic(Opcode.Mul, operand(x), operand(y))


@method
def cdiv(x: Any, div: Any) -> Any:
    """`x / div`, rounded up, for positive integers."""
    return (x + (div - 1)) // div


def where(condition: Any, x: Any, y: Any) -> Any:
    """`x` where the condition holds, and `y` elsewhere. Both have been computed."""
    condition, x, y = as_mask(condition), operand(x), operand(y)
    kind, shape = meeting_type(x, y), common_shape(condition, x, y)
    arms = fitted(x, kind, shape), fitted(y, kind, shape)
    return tensor(builder().select(fitted(condition, int1, shape), *arms), kind, shape)


def extreme(code: Opcode, x: tensor, y: tensor, propagate_nan: Any) -> tensor:
    kind = promoted(x.dtype, y.dtype)
    if not isinstance(propagate_nan := plain(propagate_nan), PropagateNan):
        raise refuse(f"`propagate_nan` must be a `tl.PropagateNan`, not {propagate_nan!r}")
    if propagate_nan is PropagateNan.NONE or not kind._is_float:
        return arithmetic(code, x, y)
    if kind is float32 or kind is float16:
        name = "min_nan" if code is Opcode.Min else "max_nan"
        return mapped(lambda *pair: intrinsic(name, pair), [x.to(kind), y.to(kind)], [kind])[0]
    return where(x != x, x, where(y != y, y, arithmetic(code, x, y)))


def _comparable(x: Any) -> tensor:
    x = to_tensor(x)
    return x.to(float32) if x.dtype is bfloat16 else x


def minimum(x: Any, y: Any, propagate_nan: Any = PropagateNan.NONE) -> Any:
    """The lesser of each pair. A NaN loses to a number, unless it is to be propagated."""
    return extreme(Opcode.Min, _comparable(x), _comparable(y), propagate_nan)


def maximum(x: Any, y: Any, propagate_nan: Any = PropagateNan.NONE) -> Any:
    """The greater of each pair. A NaN loses to a number, unless it is to be propagated."""
    return extreme(Opcode.Max, _comparable(x), _comparable(y), propagate_nan)


def clamp(x: Any, min: Any, max: Any, propagate_nan: Any = PropagateNan.NONE) -> tensor:
    return minimum(maximum(x, min, propagate_nan), max, propagate_nan)
