"""The scalar types, and their operators."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

from .. import _errors, _native
from .._errors import CompileError
from .._native import Opcode, Scalar, Value, active_builder
from .._tracer import Dialect, _scalars
from .._tracer._handlers import before_division
from .._tracer._scalars import Number, TypedScalar, as_number, as_value, rounded

_T = TypeVar("_T", bound="Numeric")
_new = object.__new__


class NumericMeta(type):
    """The type of the scalar types."""

    def __repr__(cls) -> str:
        return cls.__name__

    @property
    def zero(cls) -> Any:
        return cls(0)

    @property
    def numpy_dtype(cls: Any) -> Any:
        import ml_dtypes
        import numpy

        return getattr(ml_dtypes, cls._numpy_name, None) or getattr(numpy, cls._numpy_name)

    def is_same_kind(cls: Any, other: Any) -> bool:
        """Whether both types are integers, or both floats."""
        return bool(cls.is_integer == other.is_integer and cls.is_float == other.is_float)


def _make(dtype: type[_T], held: Any) -> _T:
    result = _new(dtype)
    result._held = held
    return result


def _operator(compute: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The two methods of a binary operator."""

    def forward(self: "Numeric", other: Any) -> Any:
        if isinstance(other, Numeric) or (other := as_number(other)) is not None:
            return compute(self, other)
        return NotImplemented

    def reflected(self: "Numeric", other: Any) -> Any:
        if isinstance(other, Numeric) or (other := as_number(other)) is not None:
            return compute(other, self)
        return NotImplemented

    return forward, reflected


def meet(a: Any, b: Any) -> type["Numeric"]:
    """The type in which two scalars or Python numbers meet."""
    first, second = type(a), type(b)
    if isinstance(a, Numeric):
        if first is second or (second is int and a._low <= b <= a._high):
            return first
    elif first is int and isinstance(b, Numeric) and b._low <= a <= b._high:
        return second
    return _TYPES[_scalars.meeting_type(a, b)]


def _apply(code: Opcode, a: Any, b: Any, dtype: type["Numeric"], result: type[_T]) -> _T:
    builder = active_builder()
    scalar = dtype._scalar
    if builder is not None:
        held: Any = builder.binary(code, as_value(builder, a, scalar), as_value(builder, b, scalar))
    else:
        held = _native.evaluate(code, scalar, dtype(a)._known(), dtype(b)._known())
        if held is None:
            raise ZeroDivisionError("integer division by zero")
    return _make(result, held)


def arithmetic_type(code: Opcode, dtype: type["Numeric"]) -> type["Numeric"]:
    """The type in which `code` is computed, for operands that meet in `dtype`."""
    if code is Opcode.Div:
        return dtype if dtype.is_float else Float32
    if code in _BITWISE:
        if dtype.is_float:
            raise _errors.here(CompileError, f"a bitwise operator needs integers, not {dtype}")
        return dtype
    return Int32 if dtype is Boolean else dtype


_BITWISE = (Opcode.And, Opcode.Or, Opcode.Xor, Opcode.Not)


def _arithmetic(code: Opcode) -> Callable[[Any, Any], Any]:
    usual = code is not Opcode.Div and code not in _BITWISE

    def compute(a: Any, b: Any) -> Any:
        dtype = meet(a, b)
        if code is Opcode.Div:
            before_division(b)
        if not usual or dtype is Boolean:
            dtype = arithmetic_type(code, dtype)
        return _apply(code, a, b, dtype, dtype)

    return compute


def foregone(code: Opcode, a: Any, b: Any) -> bool | None:
    """How an integer compares with a Python number so far off that no type holds both."""
    typed, number = (b, a) if type(a) is int else (a, b)
    if type(number) is not int or not typed.is_integer:
        return None
    widest = Uint64 if type(typed) is Uint64 else Int64
    if widest.min <= number <= widest.max:
        return None
    if code in (Opcode.Eq, Opcode.Ne):
        return code is Opcode.Ne
    return (number > 0) == (typed is a)


def _comparison(code: Opcode) -> Callable[[Any, Any], Any]:
    def compute(a: Any, b: Any) -> Any:
        known = foregone(code, a, b)
        return _apply(code, a, b, meet(a, b), Boolean) if known is None else Boolean(known)

    return compute


def _shift(code: Opcode) -> Callable[[Any, Any], Any]:
    def compute(a: Any, b: Any) -> Any:
        dtype = arithmetic_type(code, meet(a, b))
        if dtype.is_float:
            raise _errors.here(CompileError, f"a shift needs integers, not {dtype}")
        if type(b) is int and b < 0:
            raise _errors.here(CompileError, f"cannot shift by a negative count, {b}")
        # The count must not decide whether the shift is arithmetic.
        signed = a.signed if isinstance(a, Integer) else dtype.signed or a < 0
        if signed != dtype.signed and type(a) is not Boolean:
            dtype = _NAMES[f"{'Int' if signed else 'Uint'}{dtype.width}"]
        return _apply(code, a, b, dtype, dtype)

    return compute


def _and(a: Any, b: Any) -> Any:
    if type(a) is int:
        a, b = b, a
    if type(b) is int and b < 0 and isinstance(a, Integer) and a.width > 1 and not a.signed:
        b &= a._high  # as in `address & ~15`, whose result needs no wider type
    dtype = arithmetic_type(Opcode.And, meet(a, b))
    return _apply(Opcode.And, a, b, dtype, dtype)


def _math(name: str, dtype: type[_T], *operands: Any) -> _T:
    builder = _native.builder()
    values = [as_value(builder, x, dtype._scalar) for x in operands]
    return _make(dtype, builder.math(name, False, values))


def choose(condition: Any, if_true: Any, if_false: Any) -> "Numeric":
    """One of two scalars or Python numbers, in the type where they meet."""
    dtype = meet(if_true, if_false)
    condition = _scalars.truth(condition)
    if type(condition) is bool:
        return implicit(if_true if condition else if_false, dtype)
    builder = _native.builder()
    arms = (as_value(builder, x, dtype._scalar) for x in (if_true, if_false))
    return _make(dtype, builder.select(condition, *arms))


def _float_divmod(a: Any, b: Any, dtype: type["Numeric"]) -> tuple[Any, Any]:
    """Python's `divmod`, whose remainder is exact and has the divisor's sign."""
    if active_builder() is None:
        whole, rest = divmod(float(dtype(a)), float(dtype(b)))
        return dtype(whole), dtype(rest)
    wide = Float64 if dtype is Float64 else Float32
    a, b = implicit(implicit(a, dtype), wide), implicit(implicit(b, dtype), wide)
    remainder = _math("fmod", wide, a, b)
    quotient: Any = _math("rint", wide, (a - remainder) / b)
    overshot = (remainder != 0) & ((remainder < 0) ^ (b < 0))
    quotient = choose(overshot, quotient - 1, quotient)
    return implicit(quotient, dtype), implicit(choose(overshot, remainder + b, remainder), dtype)


def _floor_division(code: Opcode, part: int) -> Callable[[Any, Any], Any]:
    def compute(a: Any, b: Any) -> Any:
        before_division(b)
        dtype = arithmetic_type(code, meet(a, b))
        if dtype.is_float:
            return _float_divmod(a, b, dtype)[part]
        if (b._constant if isinstance(b, Numeric) else b) == 0:
            raise ZeroDivisionError("integer division by zero")
        return _apply(code, a, b, dtype, dtype)

    return compute


def _power(a: Any, b: Any) -> Any:
    dtype = arithmetic_type(Opcode.Mul, meet(a, b))
    exponent = b._constant if isinstance(b, Numeric) else b
    if dtype.is_integer and exponent is not None and exponent < 0:
        dtype = Float32
    base: Any = implicit(a, dtype)
    if exponent is not None and (dtype.is_integer or exponent in (0, 1, 2, 3, 4)):
        result = None
        for bit in bin(int(exponent))[2:] if exponent else "":
            result = base if result is None else result * result * (base if bit == "1" else 1)
        return dtype(1) if result is None else result
    builder = active_builder()
    if builder is None:
        return dtype(math.pow(base._known(), implicit(b, dtype)._known()))
    if dtype.is_float:
        return _math("pow", dtype, base, b)
    builder.check((b >= 0)._value, "an integer cannot be raised to the power {}", [b._value])
    if base._constant == 2:
        return dtype(1) << b
    result = dtype(1)
    for place in range(b.width - b.signed):
        result = choose((b >> place) & 1, result * base, result)
        base = base * base
    return result


class Numeric(TypedScalar, metaclass=NumericMeta):
    """A scalar. Calling a type casts to it: integers wrap, and floats truncate or round."""

    __slots__ = ()
    __array_ufunc__ = None  # so that NumPy's scalars leave mixed arithmetic to us

    width: ClassVar[int]
    bytes: ClassVar[int]
    signed: ClassVar[bool] = True
    is_integer: ClassVar[bool] = False
    is_float: ClassVar[bool] = False
    _numpy_name: ClassVar[str]
    # The Python integers that take this type in an operation.
    _low: ClassVar[Any]
    _high: ClassVar[Any]

    def __init_subclass__(cls, scalar: Scalar | None = None, numpy: str = "") -> None:
        if scalar is None:
            return
        kind = _native.Type(scalar)
        cls._scalar, cls._numpy_name = scalar, numpy or cls.__name__.lower()
        cls.width, cls.bytes = 1 if scalar is Scalar.Bool else kind.bits, kind.bytes
        if issubclass(cls, Integer):
            cls.min, cls.max = _scalars.INTEGER_RANGES[scalar]
            cls._low, cls._high = (1, 0) if scalar is Scalar.Bool else (cls.min, cls.max)
            cls.signed = cls.min < 0
        else:
            cls._high = _scalars.LARGEST_FLOATS[scalar]
            cls._low = -cls._high
        _TYPES.setdefault(scalar, cls)
        _NAMES[cls.__name__] = cls

    def __init__(self, x: Any, *, loc: Any = None, ip: Any = None) -> None:
        if not hasattr(self, "_scalar"):
            raise _errors.here(CompileError, f"{type(self)} is a kind of type: name one, as Int32")
        if type(x) is Value:
            self._held = _native.builder().convert(x, self._scalar)
        elif isinstance(x, Numeric):
            builder = active_builder()
            if builder is not None and type(x._held) is Value:
                self._held = builder.convert(x._held, self._scalar)
            else:
                self._held = rounded(x._known(), self._scalar)
        elif (number := as_number(x)) is not None:
            self._held = rounded(number, self._scalar)
        elif type(x) is str and self.is_float:
            self._held = rounded(float(x), self._scalar)
        else:
            hint = f"\nhint: write `.to({type(self)})`" if hasattr(x, "to") else ""
            message = f"cannot make {type(self)} from a {type(x).__name__}{hint}"
            raise _errors.here(CompileError, message)

    @property
    def dtype(self) -> type[Self]:
        return type(self)

    @property
    def value(self) -> Any:
        """The Python number if it is known while tracing, else the IR's value."""
        known = self._constant
        return self._held if known is None else known

    def ir_value(self, *, loc: Any = None, ip: Any = None) -> Any:
        return self._value

    def to(self, dtype: Any, *, loc: Any = None, ip: Any = None) -> Any:
        """This value cast to a scalar type, or a constant as an `int`, `float` or `bool`."""
        if dtype in (int, float, bool) or isinstance(dtype, NumericMeta):
            return dtype(self)
        raise _errors.here(CompileError, f"cannot convert {type(self)} to {dtype!r}")

    def bitcast(self, dtype: type[_T], *, loc: Any = None, ip: Any = None) -> _T:
        """The same bits as a value of another type of the same width."""
        if getattr(dtype, "width", None) != self.width:
            message = f"cannot bitcast {type(self)} to {dtype!r}: their widths differ"
            raise _errors.here(CompileError, message)
        if (builder := active_builder()) is not None:
            return _make(dtype, builder.bitcast(self._value, dtype._scalar))
        import numpy

        bits = numpy.array(self._known(), type(self).numpy_dtype)
        return _make(dtype, bits.view(dtype.numpy_dtype).item())

    def _known(self, use: str = "a Python number", hint: str = "") -> Number:
        known = self._constant
        if known is None:
            message = f"this {type(self)} is known only at run time, so it cannot be {use}"
            raise _scalars.unknowable(f"{message}\nhint: {hint}" if hint else message)
        return known

    def __bool__(self) -> bool:
        hint = "use `cute.select_`; or, if this is in an operator's method, mark that with @jit"
        return bool(self._known("a Python bool", hint))

    def __int__(self) -> int:
        return int(self._known("a Python int", "cast it with `Int32(x)`"))

    def __float__(self) -> float:
        hint = "cast it with `Float32(x)`; use `cute.math` in place of `math`"
        return float(self._known("a Python float", hint))

    def __hash__(self) -> int:
        hint = "compare it with `==` or `in`, or index a register tensor"
        return hash(self._known("a key of a dict or a member of a set", hint))

    def __str__(self) -> str:
        return format(self)

    def __format__(self, specification: str) -> str:
        known = self._constant
        return "?" if known is None else format(known, specification)

    def __repr__(self) -> str:
        return f"{type(self)}({self})"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def _unary(self, code: Opcode) -> Any:
        dtype = arithmetic_type(code, type(self))
        if (builder := active_builder()) is None:
            return _make(dtype, _native.evaluate(code, dtype._scalar, dtype(self)._known()))
        return _make(dtype, builder.unary(code, as_value(builder, self, dtype._scalar)))

    def __neg__(self) -> Any:
        return self._unary(Opcode.Neg)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self._unary(Opcode.Abs)

    def __invert__(self) -> Any:
        return self._unary(Opcode.Not)

    __add__, __radd__ = _operator(_arithmetic(Opcode.Add))
    __sub__, __rsub__ = _operator(_arithmetic(Opcode.Sub))
    __mul__, __rmul__ = _operator(_arithmetic(Opcode.Mul))
    __truediv__, __rtruediv__ = _operator(_arithmetic(Opcode.Div))
    __floordiv__, __rfloordiv__ = _operator(_floor_division(Opcode.FloorDiv, 0))
    __mod__, __rmod__ = _operator(_floor_division(Opcode.FloorMod, 1))
    __divmod__, __rdivmod__ = _operator(lambda a, b: (a // b, a % b))
    __pow__, __rpow__ = _operator(_power)
    __and__, __rand__ = _operator(_and)
    __or__, __ror__ = _operator(_arithmetic(Opcode.Or))
    __xor__, __rxor__ = _operator(_arithmetic(Opcode.Xor))
    __lshift__, __rlshift__ = _operator(_shift(Opcode.Shl))
    __rshift__, __rrshift__ = _operator(_shift(Opcode.Shr))
    __lt__, __gt__ = _operator(_comparison(Opcode.Lt))
    __le__, __ge__ = _operator(_comparison(Opcode.Le))
    __eq__ = _operator(_comparison(Opcode.Eq))[0]
    __ne__ = _operator(_comparison(Opcode.Ne))[0]


_TYPES: dict[Scalar, type[Numeric]] = {}
_NAMES: dict[str, type[Numeric]] = {}


class Integer(Numeric):
    """An integer or a Boolean."""

    __slots__ = ()
    is_integer = True
    min: ClassVar[int]
    max: ClassVar[int]

    def __index__(self) -> int:
        hint = "loop with `range_constexpr`, make it a `Constexpr`, or index a register tensor"
        return int(self._known("a Python index or size", hint))


class Float(Numeric):
    """A floating-point number."""

    __slots__ = ()
    is_float = True
    inf: ClassVar[float] = math.inf
    nan: ClassVar[float] = math.nan


class Boolean(Integer, scalar=Scalar.Bool, numpy="bool_"):
    __slots__ = ()


class Int8(Integer, scalar=Scalar.I8):
    __slots__ = ()


class Int16(Integer, scalar=Scalar.I16):
    __slots__ = ()


class Int32(Integer, scalar=Scalar.I32):
    __slots__ = ()


class Int64(Integer, scalar=Scalar.I64):
    __slots__ = ()


class Uint8(Integer, scalar=Scalar.U8):
    __slots__ = ()


class Uint16(Integer, scalar=Scalar.U16):
    __slots__ = ()


class Uint32(Integer, scalar=Scalar.U32):
    __slots__ = ()


class Uint64(Integer, scalar=Scalar.U64):
    __slots__ = ()


class Float16(Float, scalar=Scalar.F16):
    __slots__ = ()


class BFloat16(Float, scalar=Scalar.BF16):
    __slots__ = ()


class Float32(Float, scalar=Scalar.F32):
    __slots__ = ()


class Float64(Float, scalar=Scalar.F64):
    __slots__ = ()


class TFloat32(Float, scalar=Scalar.F32, numpy="float32"):
    """A Float32 of which tensor cores read only the upper 19 bits."""

    __slots__ = ()


class Float8E4M3FN(Float, scalar=Scalar.E4M3, numpy="float8_e4m3fn"):
    __slots__ = ()


class Float8E5M2(Float, scalar=Scalar.E5M2, numpy="float8_e5m2"):
    __slots__ = ()


def dtype(name: str) -> type[Numeric]:
    """The scalar type called `name`, such as "Float16"."""
    if name not in _NAMES:
        raise ValueError(f"there is no type {name!r}: choose from {', '.join(_NAMES)}")
    return _NAMES[name]


def type_of(scalar: Scalar) -> type[Numeric]:
    return _TYPES[scalar]


def from_value(value: Value, dtype: type[Numeric] | None = None) -> Any:
    """An IR value as a scalar. Its type is `dtype`, where the caller knows it."""
    result = _new(dtype or _TYPES[value.type.scalar])
    result._held = value
    return result


def as_numeric(x: Any) -> Any:
    """`x` as a scalar. A Python number becomes a Boolean, an Int32 or a Float32 if it fits."""
    if isinstance(x, Numeric):
        return x
    if type(x) is Value:
        return from_value(x)
    if (number := as_number(x)) is None:
        raise _errors.here(CompileError, f"expected a number, not a {type(x).__name__}")
    return _TYPES[_scalars.natural_type(number)](number)


def implicit(x: Any, dtype: type[_T]) -> _T:
    """`x` as a `dtype`, by a conversion that the user did not write: widening sees through it."""
    if type(x) is dtype:
        return x
    if type(x) is Value:
        x = from_value(x)
    if isinstance(x, Numeric) and (builder := active_builder()) is not None:
        return _make(dtype, as_value(builder, x, dtype._scalar))
    return dtype(x)


def minimum(a: Any, b: Any) -> Numeric:
    """The lesser of two scalars or Python numbers. A NaN loses to a number."""
    kind = meet(a, b)
    return _apply(Opcode.And if kind is Boolean else Opcode.Min, a, b, kind, kind)


def maximum(a: Any, b: Any) -> Numeric:
    """The greater of two scalars or Python numbers. A NaN loses to a number."""
    kind = meet(a, b)
    return _apply(Opcode.Or if kind is Boolean else Opcode.Max, a, b, kind, kind)


DIALECT = Dialect(from_value, advice="`const_expr` or `range_constexpr`")
_native.set_scalar_factory(from_value)
