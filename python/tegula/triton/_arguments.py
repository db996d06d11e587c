"""What the native launcher asks about arguments, and what a traced kernel gets in their place."""

import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .. import _frameworks, _native
from .._errors import ArgumentError, here
from .._native import Category, Meaning, Passing, Scalar
from . import language as tl
from .language import _entry

_DESCRIPTOR_FIELDS = {"base", "shape", "strides", "block_shape"}
_ELEMENTS = [x for x in Scalar if x not in (Scalar.Pointer, Scalar.TensorMap)]
# By the names of NumPy, PyTorch and `triton.language`.
_SCALARS = {_native.Type(x).name: x for x in _ELEMENTS} | {
    "int1": Scalar.Bool,
    "fp16": Scalar.F16,
    "bf16": Scalar.BF16,
    "fp32": Scalar.F32,
    "fp64": Scalar.F64,
    "fp8e4nv": Scalar.E4M3,
    "fp8e5": Scalar.E5M2,
    "float8e4nv": Scalar.E4M3,
    "float8e5": Scalar.E5M2,
}


def scalar_of(dtype: Any) -> Scalar | None:
    name = getattr(dtype, "__name__", None) or str(dtype)
    return _SCALARS.get(name.rpartition(".")[2].rstrip("_"))


def meaning(annotation: Any) -> Meaning | Scalar:
    """Annotations are known by their spelling too, since a module's may all be text."""
    text = annotation if isinstance(annotation, str) else repr(annotation)
    if annotation is tl.constexpr or re.search(r"\bconstexpr\b", text):
        return Meaning.Constant
    if annotation in (float, "float"):
        return Scalar.F32
    is_type = isinstance(annotation, str | tl.dtype) or annotation is bool
    scalar = scalar_of(annotation) if is_type else None
    return Meaning.Nothing if scalar is None else scalar


def is_const(annotation: Any) -> bool:
    return annotation is tl.const or str(annotation).rpartition(".")[2] == "const"


def passing(cls: type) -> Passing:
    """Another package's descriptors and wrappers are known by their attributes."""
    if issubclass(cls, tl.constexpr):
        return Passing.Constexpr
    if _DESCRIPTOR_FIELDS <= getattr(cls, "__dataclass_fields__", {}).keys():
        return Passing.Descriptor
    return Passing.Address if hasattr(cls, "data_ptr") else Passing.Constant


def _is_tensor(value: Any) -> bool:
    kinds = (Category.Array, Category.Exported, Category.View, Category.Marked)
    return _frameworks.category_of(value) in kinds


def address_of(tensor: Any) -> int:
    return _native.describe(tensor).address if _is_tensor(tensor) else int(tensor.data_ptr())


def memory_of(value: Any, name: str) -> tuple[Any, Scalar]:
    """The tensor behind an object with `data_ptr` and `dtype`, and the type of its elements."""
    dtype = getattr(value, "dtype", None)
    scalar = scalar_of(dtype)
    if scalar is None:
        raise here(ArgumentError, f"`{name}` has a `data_ptr`, but its `dtype` is {dtype}")
    address, base = int(value.data_ptr()), getattr(value, "base", None)
    if _is_tensor(base) and address_of(base) == address:
        return base, scalar
    return _native.TensorView.at(address, scalar), scalar


def tensors_in(value: Any) -> Iterator[_native.TensorView]:
    if isinstance(value, tuple | list):
        for part in value:
            yield from tensors_in(part)
    elif _is_tensor(value):
        yield _native.describe(value)
    elif passing(type(value)) in (Passing.Descriptor, Passing.Address):
        yield from tensors_in(getattr(value, "base", None))


def described(parameter: inspect.Parameter, plainly: bool, unaligned: bool) -> tuple[Any, ...]:
    """A parameter as the native launcher takes it."""
    default = () if parameter.default is parameter.empty else (parameter.default,)
    return parameter.name, meaning(parameter.annotation), not plainly, not unaligned, *default


def traced(
    description: tuple[Any, ...], values: Sequence[_native.Value], const: bool = False
) -> Any:
    """What a kernel sees of an argument. `values` are the host function's parameters."""
    match description:
        case "number", slot:
            return _entry.scalar_argument(values[slot], _entry.dtype_of(values[slot].type.scalar))
        case "pointer", slot, scalar:
            return _entry.pointer_argument(values[slot], _entry.dtype_of(scalar), const)
        case "tuple", example, parts:
            return getattr(example, "_make", tuple)([traced(part, values) for part in parts])
        case "descriptor", example, base, shape, strides:
            return _entry.descriptor_argument(
                traced(base, values),
                [traced(extent, values) for extent in shape],
                [*(traced(stride, values) for stride in strides), 1],
                list(example.block_shape),
                example.padding,
            )
        case "one", number:
            return _entry.specialized_argument(number)
    return _entry.constant_argument(description[1])
