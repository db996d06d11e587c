"""The types of elements, pointers and blocks. Equal types of elements are one object."""

import enum
import math
from collections.abc import Callable, Sequence
from typing import Any

from ... import _errors
from ..._errors import CompileError
from ..._native import Scalar, Space, Type
from ..._tracer._scalars import INTEGER_RANGES


def refuse(message: str) -> CompileError:
    """The error to raise about the user's line that is being traced."""
    return _errors.here(CompileError, message)


class dtype:
    """The type of an element. `dtype("fp32")` is `float32`."""

    __tegula_immutable__ = True

    class SIGNEDNESS(enum.Enum):
        SIGNED = 0
        UNSIGNED = 1

    class KIND(enum.Enum):
        BOOLEAN = 0
        INTEGRAL = 1
        FLOATING = 2

    SINT_TYPES = ["int8", "int16", "int32", "int64"]
    UINT_TYPES = ["int1", "uint8", "uint16", "uint32", "uint64"]
    STANDARD_FP_TYPES = ["fp16", "bf16", "fp32", "fp64"]
    FP_TYPES = ["fp8e4b15", "fp8e4nv", "fp8e4b8", "fp8e5", "fp8e5b16", *STANDARD_FP_TYPES]
    OTHER_TYPES = ["void"]

    name: str
    primitive_bitwidth: int
    itemsize: int
    int_bitwidth: int
    int_signedness: SIGNEDNESS
    fp_mantissa_width: int
    exponent_bias: int

    _scalar: Any = None  # the IR's, where it has one
    _ir: Any = None
    _bytes = 0  # in memory
    _is_int = _is_signed = _is_float = _is_pointer = False
    _low: int
    _high: int

    def __new__(cls, name: str) -> "dtype":
        if name not in _BY_NAME:
            raise ValueError(f"there is no type {name!r}: choose from {', '.join(_BY_NAME)}")
        return _BY_NAME[name]

    def __reduce__(self) -> Any:
        return dtype, (self.name,)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"triton.language.{self.codegen_name()}"

    def __getattr__(self, name: str) -> Any:
        tested = _TESTED.get(name)
        if tested is None:
            raise AttributeError(f"the type {self} has no attribute `{name}`")
        return lambda: self.name in tested

    def codegen_name(self) -> str:
        return self.name.replace("fp", "float").replace("bf", "bfloat")

    @property
    def cache_key_part(self) -> str:
        return self.name

    @property
    def scalar(self) -> "dtype":
        return self

    @staticmethod
    def is_dtype(type_str: str) -> bool:
        return type_str in _BY_NAME

    def is_block(self) -> bool:
        return False

    def is_ptr(self) -> bool:
        return self._is_pointer

    def is_const(self) -> bool:
        return False

    def kind(self) -> KIND:
        if self is int1:
            return dtype.KIND.BOOLEAN
        return dtype.KIND.INTEGRAL if self._is_int else dtype.KIND.FLOATING

    def get_int_max_value(self) -> int:
        return self._high

    def get_int_min_value(self) -> int:
        return self._low

    def with_element_ty(self, element_ty: "dtype") -> "dtype":
        return element_ty


_BY_NAME: dict[str, dtype] = {}
BY_SCALAR: dict[Scalar, dtype] = {}

# The names of the types for which each method, such as `is_fp16`, holds.
_TESTED: dict[str, Sequence[str]] = {
    "is_fp8": dtype.FP_TYPES[:5],
    "is_floating": dtype.FP_TYPES,
    "is_standard_floating": dtype.STANDARD_FP_TYPES,
    "is_int_signed": dtype.SINT_TYPES,
    "is_int_unsigned": dtype.UINT_TYPES,
    "is_int": dtype.SINT_TYPES + dtype.UINT_TYPES,
    "is_bool": ["int1"],
}


def _define(name: str, scalar: Scalar | None, bits: int, fraction: int = 0, bias: int = 0) -> dtype:
    result = _BY_NAME[name] = object.__new__(dtype)
    _TESTED[f"is_{name}"] = [name]
    result.name, result.primitive_bitwidth, result.itemsize = name, bits, bits // 8
    if scalar is not None:
        result._scalar, result._ir, result._bytes = scalar, Type(scalar), max(bits // 8, 1)
        BY_SCALAR[scalar] = result
    if fraction:
        result._is_float, result.fp_mantissa_width, result.exponent_bias = True, fraction, bias
    elif scalar is not None:
        result._low, result._high = INTEGER_RANGES[scalar]
        result._is_int, result._is_signed, result.int_bitwidth = True, result._low < 0, bits
        result.int_signedness = dtype.SIGNEDNESS(int(not result._is_signed))
    return result


void = _define("void", None, 0)
int1 = _define("int1", Scalar.Bool, 1)
int8 = _define("int8", Scalar.I8, 8)
int16 = _define("int16", Scalar.I16, 16)
int32 = _define("int32", Scalar.I32, 32)
int64 = _define("int64", Scalar.I64, 64)
uint8 = _define("uint8", Scalar.U8, 8)
uint16 = _define("uint16", Scalar.U16, 16)
uint32 = _define("uint32", Scalar.U32, 32)
uint64 = _define("uint64", Scalar.U64, 64)
float8e4nv = _define("fp8e4nv", Scalar.E4M3, 8, 3, 7)
float8e5 = _define("fp8e5", Scalar.E5M2, 8, 2, 15)
float8e4b15 = _define("fp8e4b15", None, 8, 3, 15)
float8e4b8 = _define("fp8e4b8", None, 8, 3, 8)
float8e5b16 = _define("fp8e5b16", None, 8, 2, 16)
float16 = _define("fp16", Scalar.F16, 16, 10, 15)
bfloat16 = _define("bf16", Scalar.BF16, 16, 7, 127)
float32 = _define("fp32", Scalar.F32, 32, 23, 127)
float64 = _define("fp64", Scalar.F64, 64, 52, 1023)


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    return int1 if bitwidth == 1 else dtype(f"{'' if signed else 'u'}int{bitwidth}")


class pointer_type(dtype):
    """The type of a pointer into global memory."""

    element_ty: Any
    address_space: int
    const: bool

    _scalar, _ir, _bytes, _is_pointer = Scalar.Pointer, Type.pointer(Space.Global), 8, True
    primitive_bitwidth = 64

    def __new__(cls, element_ty: Any, address_space: int = 1, const: bool = False) -> Any:
        element_ty = getattr(element_ty, "value", element_ty)
        if not isinstance(element_ty, dtype):
            raise TypeError(f"a pointer points at a dtype, not at {element_ty!r}")
        result = object.__new__(cls)
        result.element_ty, result.address_space, result.const = element_ty, address_space, const
        result.name = f"{'const_' if const else ''}pointer<{element_ty}>"
        return _POINTERS.setdefault(result.name, result)

    def __reduce__(self) -> Any:
        return pointer_type, (self.element_ty, self.address_space, self.const)

    def __repr__(self) -> str:
        return self.name

    def is_const(self) -> bool:
        return self.const


_POINTERS: dict[str, pointer_type] = {}
pi32_t = pointer_type(int32)


class block_type(dtype):
    """The type of a block: that of its elements, and its shape."""

    element_ty: dtype
    shape: tuple[int, ...]
    numel: int

    def __new__(cls, element_ty: dtype, shape: Sequence[int]) -> "block_type":
        result = object.__new__(cls)
        result.element_ty, result.shape = element_ty, tuple(map(int, shape))
        result.numel = math.prod(result.shape)
        result.name = f"{element_ty}{list(result.shape)}"
        return result

    def __reduce__(self) -> Any:
        return block_type, (self.element_ty, self.shape)

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, block_type) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def scalar(self) -> dtype:
        return self.element_ty

    @property
    def nbytes(self) -> int:
        return self.numel * self.element_ty.itemsize

    def is_block(self) -> bool:
        return True

    def get_block_shapes(self) -> tuple[int, ...]:
        return self.shape

    def with_element_ty(self, element_ty: dtype) -> dtype:
        return block_type(element_ty, self.shape)


def element_type(x: Any) -> dtype:
    """The type of element that an argument names."""
    if not isinstance(x, dtype) and not isinstance(x := getattr(x, "value", x), dtype):
        raise refuse(f"a type such as `tl.float32` is needed here, not {x!r}")
    if (result := x.scalar)._ir is None:
        raise refuse(f"the type {result} is not supported")
    return result


def _wider_integer(a: dtype, b: dtype) -> dtype:
    key: Callable[[dtype], Any] = lambda x: (x.int_bitwidth, not x._is_signed)  # noqa: E731
    return max(a, b, key=key)


def promoted(a: dtype, b: dtype) -> dtype:
    """The type in which tensors of two types of numbers meet."""
    if a is b:
        return a
    if a._is_int and b._is_int:
        return _wider_integer(a, b)
    if not (a._is_pointer or b._is_pointer):
        for winner, result in _FLOAT_RANKS:
            if a is winner or b is winner:
                return result
        if a._is_float and b._is_float:
            return float16
    raise refuse(f"{a} and {b} have no common type\nhint: cast one of them with `.to`")


_FLOAT_RANKS = (float64, float64), (float32, float32), (float16, float16), (bfloat16, float32)
