"""What the scalars of every dialect have in common, and the types in which numbers meet."""

import math
import numbers
from typing import Any

from .. import _errors, _native
from .._errors import CompileError
from .._native import Builder, Opcode, Scalar, Value, active_builder
from ._dialect import current

Number = bool | int | float

INTEGER_RANGES: dict[Scalar, tuple[int, int]] = {
    Scalar.Bool: (0, 1),
    Scalar.I8: (-(2**7), 2**7 - 1),
    Scalar.I16: (-(2**15), 2**15 - 1),
    Scalar.I32: (-(2**31), 2**31 - 1),
    Scalar.I64: (-(2**63), 2**63 - 1),
    Scalar.U8: (0, 2**8 - 1),
    Scalar.U16: (0, 2**16 - 1),
    Scalar.U32: (0, 2**32 - 1),
    Scalar.U64: (0, 2**64 - 1),
}
LARGEST_FLOATS: dict[Scalar, float] = {
    Scalar.E4M3: 448.0,
    Scalar.E5M2: 57344.0,
    Scalar.F16: 65504.0,
    Scalar.BF16: 3.3895313892515355e38,
    Scalar.F32: 3.4028235677973362e38,  # everything below this rounds to a finite value
    Scalar.F64: 1.7976931348623157e308,
}


class TypedScalar:
    """The base of a dialect's scalars: an IR value, or a constant that belongs to no trace."""

    __slots__ = ("_held",)
    _held: Any  # a Value or a Number
    _scalar: Any  # a Scalar
    # Whether it meets other numbers in a common type, as a block or a pointer does not.
    _is_number: Any = True

    @property
    def _value(self) -> Any:
        """The IR value; outside a trace, a constant's number."""
        held = self._held
        if type(held) is Value or (builder := active_builder()) is None:
            return held
        return builder.constant(held, self._scalar)

    @property
    def _constant(self) -> Number | None:
        """The number, if it is known while tracing."""
        held = self._held
        return held.constant if type(held) is Value else held

    def _is_like(self, other: Any) -> bool:
        """Whether both have one type."""
        return type(other) is type(self)

    def _like(self, value: Value) -> Any:
        """`value`, which has the IR type of this one, with this one's type in the dialect."""
        result = object.__new__(type(self))
        result._held = value
        return result

    def _as_number(self) -> "TypedScalar":
        """What a condition tests, where this is no number."""
        return self


def unknowable(message: str) -> CompileError:
    """The error for code that needs now what only the running program knows.

    Python would not have raised it, so there is a warning if a handler of every error catches it.
    """
    error = _errors.here(CompileError, message)
    vars(error)["_unknowable"] = message.partition("\n")[0]
    return error


def wrap(value: Value) -> Any:
    """An IR value as a scalar of the dialect that is being traced."""
    return current.trace.dialect.wrap(value)


def as_number(x: object) -> Number | None:
    """`x` as one of Python's own numbers; None unless it is one, or NumPy's like of one."""
    kind = type(x)
    if kind is int or kind is float or kind is bool:
        return x  # type: ignore[return-value]
    if isinstance(x, numbers.Integral):
        return int(x)
    if isinstance(x, numbers.Real):
        return float(x)
    if kind.__module__ in ("numpy", "ml_dtypes") and getattr(x, "shape", None) == ():
        return as_number(x.item())  # type: ignore[attr-defined]
    return None


def is_dynamic(x: object) -> bool:
    """Whether `x` is a scalar that is known only at run time."""
    return isinstance(x, TypedScalar) and x._constant is None


def holds(scalar: Scalar, number: Number) -> bool:
    """Whether `number` may take the type `scalar`. Floats round, but do not overflow."""
    if scalar is Scalar.Bool:
        return type(number) is bool
    if (largest := LARGEST_FLOATS.get(scalar)) is not None:
        return abs(number) <= largest or (type(number) is float and not math.isfinite(number))
    low, high = INTEGER_RANGES[scalar]
    return type(number) is not float and low <= number <= high


def natural_type(number: Number) -> Scalar:
    """The type of a Python number that meets no other."""
    if type(number) is bool:
        return Scalar.Bool
    if type(number) is float:
        return Scalar.F32 if holds(Scalar.F32, number) else Scalar.F64
    for scalar in (Scalar.I32, Scalar.I64, Scalar.U64):
        if holds(scalar, number):
            return scalar
    raise _errors.here(CompileError, f"{number} does not fit in 64 bits")


def type_with(scalar: Scalar, number: Number) -> Scalar:
    """The type in which a value of type `scalar` meets a Python number."""
    if holds(scalar, number):
        return scalar
    if scalar in LARGEST_FLOATS:
        return Scalar.F32 if holds(Scalar.F32, number) else Scalar.F64
    if scalar is Scalar.U32 and type(number) is int and number < 0:
        return Scalar.I64
    return common_scalar(scalar, natural_type(number))


def common_scalar(a: Scalar, b: Scalar) -> Scalar:
    return a if a is b else _native.common_type(a, b)


def meeting_type(*operands: Any) -> Scalar:
    """The type in which typed scalars and Python numbers meet."""
    scalar = None
    for x in operands:
        if isinstance(x, TypedScalar):
            scalar = x._scalar if scalar is None else common_scalar(scalar, x._scalar)
    for x in operands:
        if not isinstance(x, TypedScalar):
            scalar = natural_type(x) if scalar is None else type_with(scalar, x)
    assert scalar is not None
    return scalar


def rounded(number: Number, scalar: Scalar) -> Number:
    """What a cast of a Python number to `scalar` gives."""
    if scalar is Scalar.Bool:
        return bool(number)
    if type(number) is float:
        return _native.convert_number(number, Scalar.F64, scalar)
    if scalar in INTEGER_RANGES:
        low, high = INTEGER_RANGES[scalar]
        return (number - low) % (high - low + 1) + low
    if -(2**63) <= number < 2**63:
        return _native.convert_number(int(number), Scalar.I64, scalar)
    return _native.convert_number(float(number), Scalar.F64, scalar)


def as_value(builder: Builder, x: Any, scalar: Scalar) -> Value:
    """A typed scalar or a Python number as an IR value of type `scalar`, converted implicitly."""
    if not isinstance(x, TypedScalar):
        return builder.constant(rounded(x, scalar), scalar)
    held = x._held
    if type(held) is not Value:
        held = builder.constant(held, x._scalar)
    return held if x._scalar is scalar else builder.promote(held, scalar)


def truth(x: Any) -> Any:
    """Python's truth of `x`: a bool if it is known while tracing, else an IR value."""
    if x is True or x is False:
        return x
    if not isinstance(x, TypedScalar):
        return bool(x)
    if not x._is_number:
        x = x._as_number()
    value = x._held
    if type(value) is not Value:
        return bool(value)
    if x._scalar is not Scalar.Bool and value.constant is None:
        builder = _native.builder()
        value = builder.binary(Opcode.Ne, value, as_value(builder, 0, x._scalar))
    known = value.constant
    return value if known is None else bool(known)
