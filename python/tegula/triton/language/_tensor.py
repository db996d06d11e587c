"""The run-time value, a scalar or a block, and how operands are made to fit each other.

An IR block has extents that are powers of two. A tensor keeps its own shape beside it, and the
elements past that, its *padding*, may hold anything.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..._native import Opcode, Value, builder
from ..._tracer._scalars import Number, TypedScalar, as_number, rounded, unknowable
from . import _constants, _types
from ._constants import constexpr, known_integer
from ._operand import Operand
from ._types import block_type, dtype, float32, float64, int1, int32, refuse

Shape = tuple[int, ...]
TRITON_MAX_TENSOR_NUMEL = 2**20
_MOST_AXES = 12
_Function = TypeVar("_Function", bound=Callable[..., Any])


class tensor(TypedScalar, Operand):
    """A block of numbers or pointers; with no axes, a scalar."""

    __slots__ = ("_extents", "_is_zero_padded", "dtype")
    __array_ufunc__ = None  # so that NumPy's scalars leave mixed arithmetic to us
    dtype: Any

    def __init__(self, held: Value, dtype: dtype, extents: Shape = ()) -> None:
        self._held, self.dtype, self._extents, self._is_zero_padded = held, dtype, extents, False

    @property
    def _scalar(self) -> Any:
        return self.dtype._scalar

    @property
    def _is_number(self) -> bool:
        return not self._extents and not self.dtype._is_pointer

    def _is_like(self, other: Any) -> bool:
        same_kind = isinstance(other, tensor) and other.dtype is self.dtype
        return same_kind and other._extents == self._extents

    def _like(self, value: Value) -> "tensor":
        return tensor(value, self.dtype, self._extents)

    def _as_number(self) -> "tensor":
        if self.numel > 1:
            hint = "hint: choose with `tl.where`, or reduce it with `tl.max` or `tl.min`"
            raise refuse(f"a condition must be a scalar, not {self.type}\n{hint}")
        return reshaped(self, ()).to(int1)

    @property
    def shape(self) -> Shape:
        return _constants.tuple(self._extents)

    @property
    def numel(self) -> int:
        return math.prod(self._extents)

    @property
    def type(self) -> Any:
        return block_type(self.dtype, self._extents) if self._extents else self.dtype

    def _known(self, use: str) -> Number:
        if (known := self._constant) is None:
            raise unknowable(f"this {self.type} is known only at run time, so it cannot be {use}")
        return known

    def __bool__(self) -> bool:
        return bool(self._known("a Python bool"))

    def __int__(self) -> int:
        return int(self._known("a Python int"))

    def __float__(self) -> float:
        return float(self._known("a Python float"))

    def __index__(self) -> int:
        return known_integer(self, "a Python index or size")

    def __hash__(self) -> int:
        return hash(self._known("a key of a dict or a member of a set"))

    def __repr__(self) -> str:
        return str(self.type)

    def __format__(self, specification: str) -> str:
        known = self._constant
        return repr(self) if known is None else format(known, specification)

    def __str__(self) -> str:
        return format(self)

    def __copy__(self) -> "tensor":
        return self

    def __deepcopy__(self, memo: Any) -> "tensor":
        return self

    def __getattr__(self, name: str) -> Any:
        """The operators and most methods are added by the modules that define them."""
        raise AttributeError(f"a tensor has no attribute `{name}`")


def method(function: _Function) -> _Function:
    """Makes a function, whose first parameter is a tensor, a method of tensors too."""
    setattr(tensor, function.__name__, function)
    return function


def from_value(value: Value) -> tensor:
    return tensor(value, _types.BY_SCALAR[value.type.scalar])


def natural_type(number: Number) -> dtype:
    """The type of a Python number that meets no tensor."""
    if type(number) is int:
        for kind in _INTEGERS:
            if kind._low <= number <= kind._high:
                return kind
        raise refuse(f"{number} does not fit in 64 bits")
    if type(number) is bool:
        return int1
    fits = 2.0**-126 <= abs(number) <= _LARGEST_FLOAT32 or number == 0 or not math.isfinite(number)
    return float32 if fits else float64


_INTEGERS = int32, _types.uint32, _types.int64, _types.uint64
_LARGEST_FLOAT32 = (2 - 2.0**-23) * 2.0**127


def operand(x: Any) -> Any:
    """`x` as a tensor, or as one of Python's own numbers."""
    if isinstance(x, tensor) or type(x) is int or type(x) is float:
        return x
    if (number := as_number(x.value if type(x) is constexpr else x)) is None:
        raise refuse(f"a tensor or a number is needed here, not {described(x)}")
    return number


def described(x: Any) -> str:
    if isinstance(x, tensor):
        return str(x.type)
    return "None" if x is None else f"a {type(x).__name__}"


def constant(number: Number, kind: dtype) -> Value:
    if kind._is_pointer:
        return builder().bitcast(constant(number, _types.int64), kind._ir)
    if type(number) is int and not -(2**63) <= number < 2**64:
        number = rounded(number, kind._scalar)
    return builder().constant(number, kind._ir)


def to_tensor(x: Any) -> tensor:
    if isinstance(x, tensor):
        return x
    kind = natural_type(x := operand(x))
    return tensor(builder().constant(x, kind._ir), kind)


def padded(extent: int) -> int:
    return 1 << (extent - 1).bit_length()


@functools.lru_cache(maxsize=4096)
def ir_type(kind: dtype, extents: Shape) -> Any:
    return kind._ir.block([padded(extent) for extent in extents])


def checked_shape(extents: Sequence[Any]) -> Shape:
    shape = tuple(known_integer(extent, "the size of a block") for extent in extents)
    if any(extent < 1 for extent in shape):
        raise refuse(f"a block cannot have the shape {list(shape)}: each size must be positive")
    if math.prod(map(padded, shape)) > TRITON_MAX_TENSOR_NUMEL or len(shape) > _MOST_AXES:
        limits = f"{TRITON_MAX_TENSOR_NUMEL} elements and {_MOST_AXES} axes"
        raise refuse(f"a block of shape {list(shape)} is too large: the limits are {limits}")
    return shape


def rearranged(code: Opcode, x: tensor, extents: Shape, immediate: int = 0) -> tensor:
    value = builder().block(code, (x._held,), ir_type(x.dtype, extents), immediate)
    return tensor(value, x.dtype, extents)


def reshaped(x: tensor, extents: Shape) -> tensor:
    """`x` in a shape that has its padding in the same places."""
    if extents == x._extents:
        return x
    result = rearranged(Opcode.Reshape, x, extents)
    result._is_zero_padded = x._is_zero_padded
    return result


@functools.lru_cache(maxsize=4096)
def _broadcast_pair(a: Shape, b: Shape) -> Shape:
    rank = max(len(a), len(b))
    pairs = list(zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True))
    if any(m != n and m != 1 and n != 1 for m, n in pairs):
        raise refuse(f"the shapes {list(a)} and {list(b)} do not broadcast together")
    return checked_shape([max(pair) for pair in pairs])


def common_shape(*operands: Any) -> Shape:
    """The shape to which tensors and Python numbers broadcast."""
    shape: Shape = ()
    for x in operands:
        if isinstance(x, tensor) and x._extents and x._extents != shape:
            shape = _broadcast_pair(shape, x._extents) if shape else x._extents
    return shape


def fitted(x: Any, kind: dtype, shape: Shape) -> Value:
    """A tensor or a Python number as an IR operand of type `kind` that broadcasts to `shape`."""
    if not isinstance(x, tensor):
        return constant(x, kind)
    if 0 < len(x._extents) < len(shape):
        x = reshaped(x, (1,) * (len(shape) - len(x._extents)) + x._extents)
    return x._held if x.dtype is kind else builder().promote(x._held, kind._ir)


def expanded(x: tensor, shape: Shape) -> tensor:
    """`x`, repeated to exactly `shape`."""
    if x._extents == shape:
        return x
    if x._extents and _broadcast_pair(shape, x._extents) != shape:
        raise refuse(f"the shape {list(x._extents)} does not broadcast to {list(shape)}")
    return rearranged(Opcode.Broadcast, x._like(fitted(x, x.dtype, shape)), shape)


def iota(extent: int, axis: int = 0, rank: int = 1) -> Any:
    """0, 1, ... along one axis of a block whose other sizes are 1."""
    counts = builder().block(Opcode.Iota, (), ir_type(int32, (extent,)))
    shape = (1,) * axis + (extent,) + (1,) * (rank - axis - 1)
    return reshaped(tensor(counts, int32, (extent,)), shape)


def within(shape: Shape, axes: Sequence[int] | None = None) -> Any:
    """The mask of what is not padding, along `axes` or all; None if there is no padding."""
    mask = None
    for axis in range(len(shape)) if axes is None else axes:
        if (extent := shape[axis]) & (extent - 1):
            inside = iota(extent, axis, len(shape)) < extent
            mask = inside if mask is None else mask & inside
    return mask


def filled(x: tensor, number: Number, axes: Sequence[int] | None = None) -> tensor:
    """`x` with `number` in its padding, along `axes` or all."""
    if (number == 0 and x._is_zero_padded) or (mask := within(x._extents, axes)) is None:
        return x
    return x._like(builder().select(mask._held, x._held, constant(number, x.dtype)))
