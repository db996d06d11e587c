"""`TensorSSA`: an immutable tensor of scalars in registers, as `Tensor.load` gives."""

import enum
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from .. import _errors, _native
from .._errors import CompileError
from .._native import Opcode, Scalar, Value
from .._tracer._scalars import as_number, as_value, is_dynamic
from ._modes import slice_
from ._numeric import (
    Boolean,
    Numeric,
    NumericMeta,
    arithmetic_type,
    as_numeric,
    foregone,
    from_value,
    maximum,
    meet,
    minimum,
)
from ._surface import operation
from ._tuples import has_underscore, is_nested, leaves, map_leaves, pretty_str, wrap

# Nested tuples of integers. A coordinate may also hold `None` and run-time integers.
Shape: TypeAlias = Any
Coord: TypeAlias = Any

_MOST_VALUES = 2**16


class ReductionOp(enum.Enum):
    """How `TensorSSA.reduce` combines elements."""

    ADD = Opcode.Add
    MUL = Opcode.Mul
    MAX = Opcode.Max
    MIN = Opcode.Min


def _fail(message: str) -> CompileError:
    return _errors.here(CompileError, message)


def _static(shape: Shape) -> Shape:
    if any(is_dynamic(extent) or operator.index(extent) < 1 for extent in leaves(shape)):
        raise _fail(f"values in registers need a static, positive shape, not {pretty_str(shape)}")
    shape = map_leaves(operator.index, shape)
    if _size(shape) > _MOST_VALUES:
        raise _fail(f"one thread cannot hold {_size(shape)} values: the limit is {_MOST_VALUES}")
    return shape


def _size(shape: Shape) -> int:
    return math.prod(leaves(shape))


def _combine(parts: Sequence[Sequence[Any]], sizes: Sequence[int]) -> list[Any]:
    """The column-major positions that take each of `parts[i]` in a mode of size `sizes[i]`."""
    positions, stride = [0], 1
    for part, size in zip(parts, sizes, strict=True):
        positions = [low + high * stride for high in part for low in positions]
        stride *= size
    return positions


def _positions(shape: Shape, coord: Coord) -> list[Any]:
    """The positions of the elements that a coordinate picks, in column-major order."""
    if coord is None:
        return list(range(_size(shape)))
    if is_nested(coord):
        modes = wrap(shape)
        if len(modes) != len(coord):
            raise _fail(f"{pretty_str(coord)} is no coordinate of the shape {pretty_str(shape)}")
        parts = [_positions(*pair) for pair in zip(modes, coord, strict=True)]
        return _combine(parts, [_size(mode) for mode in modes])
    size = _size(shape)
    if is_dynamic(coord):
        inside = (coord >= 0) & (coord < size)
        _native.builder().check(inside, f"index {{}} is outside a mode of size {size}", [coord])
        return [coord]
    if not 0 <= operator.index(coord) < size:
        raise _fail(f"index {coord} is outside a mode of size {size}")
    return [operator.index(coord)]


def _padded(shape: Shape, rank: int) -> tuple[Any, ...]:
    return wrap(shape) + (1,) * (rank - len(wrap(shape)))


def _is_regrouped(a: Shape, b: Shape) -> bool:
    """Whether two shapes list the same elements in the same order, as far as they go."""
    if not (is_nested(a) and is_nested(b)):
        return _size(a) == _size(b)
    return [n for n in leaves(a) if n > 1] == [n for n in leaves(b) if n > 1] and len(a) != len(b)


def _common_shape(a: Shape, b: Shape) -> Shape | None:
    """The shape that both broadcast to. The one of lower rank gets trailing modes of size 1."""
    if a == b or _is_regrouped(a, b):
        return a
    if not (is_nested(a) or is_nested(b)) or (_size(a) == 1) != (_size(b) == 1):
        return a if _size(b) == 1 else b if _size(a) == 1 else None
    rank = max(len(wrap(a)), len(wrap(b)))
    pairs = zip(_padded(a, rank), _padded(b, rank), strict=True)
    modes = [
        x if _size(x) == _size(y) and 1 not in leaves((x, y)) else _common_shape(x, y)
        for x, y in pairs
    ]
    return None if None in modes else tuple(modes)


def _sources(shape: Shape, target: Shape) -> list[int] | None:
    """For each element of `target`, the element of `shape` that is broadcast to it."""
    if _size(shape) == 1:
        return [0] * _size(target)
    if shape == target or _is_regrouped(shape, target):
        return list(range(_size(target)))
    if not is_nested(target):
        return None
    rank = max(len(wrap(shape)), len(target))
    modes, parts = _padded(shape, rank), []
    for mode, wanted in zip(modes, _padded(target, rank), strict=True):
        same = _size(mode) == _size(wanted)
        if (part := list(range(_size(mode))) if same else _sources(mode, wanted)) is None:
            return None
        parts.append(part)
    return _combine(parts, [_size(mode) for mode in modes])


def _operand(x: Any) -> Any:
    return x if isinstance(x, (TensorSSA, Numeric)) else as_number(x)


def _sample(x: Any) -> Any:
    """A scalar that takes part in the choice of a type as `x` does."""
    return x[0] if isinstance(x, TensorSSA) else x


def _shape_of(*operands: Any) -> Shape:
    first, *others = (x._shape for x in operands if isinstance(x, TensorSSA))
    for other in others:
        if (common := _common_shape(first, other)) is None:
            raise _fail(f"the shapes {pretty_str(first)} and {pretty_str(other)} do not broadcast")
        first = common
    return first


def _column(x: Any, shape: Shape, dtype: type[Numeric]) -> list[Value]:
    """The elements of `x`, converted implicitly and broadcast."""
    builder = _native.builder()
    if not isinstance(x, TensorSSA):
        return [as_value(builder, x, dtype._scalar)] * _size(shape)
    if x._dtype is not dtype:
        x = TensorSSA(builder.convert_all(x._values, dtype._scalar, True), x._shape, dtype)
    return x._values if x._shape == shape else x.broadcast_to(shape)._values


def _code_for(code: Opcode, dtype: type[Numeric]) -> Opcode:
    if dtype is Boolean and code in (Opcode.Min, Opcode.Max):
        return Opcode.And if code is Opcode.Min else Opcode.Or
    return code


_COMPARISONS = (Opcode.Eq, Opcode.Ne, Opcode.Lt, Opcode.Le)


def _all_at_once(code: Opcode, a: Any, b: Any) -> "TensorSSA":
    shape, samples = _shape_of(a, b), (_sample(a), _sample(b))
    if code in _COMPARISONS and (known := foregone(code, *samples)) is not None:
        return TensorSSA(_column(known, shape, Boolean), shape, Boolean)
    dtype = meet(*samples)
    code = _code_for(code, dtype)
    if code not in _COMPARISONS:
        dtype = arithmetic_type(code, dtype)
    values = _native.builder().map(code, _column(a, shape, dtype), _column(b, shape, dtype))
    return TensorSSA(values, shape, Boolean if code in _COMPARISONS else dtype)


def _one_by_one(apply: Callable[[Any, Any], Any], a: Any, b: Any) -> "TensorSSA":
    shape = _shape_of(a, b)
    left, right = (
        x.broadcast_to(shape) if isinstance(x, TensorSSA) else [x] * _size(shape) for x in (a, b)
    )
    results = [as_numeric(apply(x, y)) for x, y in zip(left, right, strict=True)]
    return TensorSSA([x._value for x in results], shape, type(results[0]))


def _operator(how: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The two methods of a binary operator: an opcode, or a function of two scalars."""
    compute = _all_at_once if isinstance(how, Opcode) else _one_by_one

    def forward(self: "TensorSSA", other: Any) -> Any:
        return NotImplemented if (x := _operand(other)) is None else compute(how, self, x)

    def reflected(self: "TensorSSA", other: Any) -> Any:
        return NotImplemented if (x := _operand(other)) is None else compute(how, x, self)

    return forward, reflected


class TensorSSA:
    """A tensor's elements as values. Operators work element by element, and broadcast."""

    __slots__ = ("_dtype", "_shape", "_values")
    __array_ufunc__ = None

    def __init__(self, values: Any, shape: Shape, dtype: type[Numeric]) -> None:
        self._values: list[Value] = values._values if isinstance(values, TensorSSA) else values
        self._shape, self._dtype = _static(shape), dtype
        if len(self._values) != _size(self._shape):
            raise _fail(f"{len(self._values)} values cannot have the shape {pretty_str(shape)}")

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> type[Numeric]:
        return self._dtype

    element_type = dtype

    def __repr__(self) -> str:
        return f"TensorSSA({pretty_str(self._shape)}, {self._dtype})"

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        return list(self), self._shape

    def __tegula_unflatten__(self, leaves: Sequence[Numeric]) -> "TensorSSA":
        return TensorSSA([x._value for x in leaves], self._shape, type(leaves[0]))

    def __bool__(self) -> bool:
        raise _fail("a tensor value has no single truth\nhint: use `cute.where`, `any_` or `all_`")

    def __iter__(self) -> Iterator[Any]:
        return (from_value(value, self._dtype) for value in self._values)

    def _element(self, position: Any) -> Value:
        if not is_dynamic(position):
            return self._values[position]
        value = self._values[0]
        for index, other in enumerate(self._values[1:], 1):
            value = _native.builder().select(position == index, other, value)
        return value

    def __getitem__(self, coord: Coord) -> Any:
        """The element at a coordinate; where that has `None`, the modes at those places."""
        if type(coord) is int and 0 <= coord < len(self._values):
            return from_value(self._values[coord], self._dtype)
        values = [self._element(position) for position in _positions(self._shape, coord)]
        if not has_underscore(coord):
            return from_value(values[0], self._dtype)
        return TensorSSA(values, _kept(self._shape, coord), self._dtype)

    def __setitem__(self, coord: Coord, value: Any) -> None:
        raise _fail(
            "a tensor value cannot be changed\nhint: store it in a `make_rmem_tensor` first"
        )

    @operation
    def to(self, dtype: type[Numeric]) -> "TensorSSA":
        """Each element cast to `dtype`."""
        if not isinstance(dtype, NumericMeta):
            raise _fail(f"cannot convert a tensor value to {dtype!r}")
        values = _native.builder().convert_all(self._values, dtype._scalar)
        return TensorSSA(values, self._shape, dtype)

    @operation
    def bitcast(self, dtype: type[Numeric]) -> "TensorSSA":
        """Each element's bits as a `dtype`, which has the same width."""
        return TensorSSA([x.bitcast(dtype)._value for x in self], self._shape, dtype)

    @operation
    def reshape(self, shape: Shape) -> "TensorSSA":
        """The same elements, in column-major order, under another shape of the same size."""
        return TensorSSA(self._values, shape, self._dtype)

    @operation
    def broadcast_to(self, target_shape: Shape) -> "TensorSSA":
        """The elements repeated along each mode of size 1, and along further trailing modes."""
        sources = _sources(self._shape, _static(target_shape))
        if sources is None:
            shapes = pretty_str(self._shape), pretty_str(target_shape)
            raise _fail("the shape {} does not broadcast to {}".format(*shapes))
        return TensorSSA([self._values[i] for i in sources], target_shape, self._dtype)

    @operation
    def reduce(self, op: ReductionOp, init_val: Any, reduction_profile: Coord) -> Any:
        """Combines `init_val` and the elements along each mode where the profile is not `None`."""
        if not isinstance(op, ReductionOp) or _operand(init_val) is None:
            raise _fail(f"`reduce` takes a ReductionOp and a number, not {op!r} and {init_val!r}")
        dtype = meet(self[0], _sample(_operand(init_val)))
        code = _code_for(op.value, dtype)
        dtype = arithmetic_type(code, dtype)
        values = _column(self, self._shape, dtype)
        kept = map_leaves(lambda x: None if x is None else 0, reduction_profile)
        reduced = map_leaves(lambda x: 0 if x is None else None, reduction_profile)
        starts, steps = (_positions(self._shape, coord) for coord in (kept, reduced))
        shape = _kept(self._shape, kept) if has_underscore(kept) else 1
        rows = _tree(
            code, [values[start + step] for step in steps for start in starts], len(starts)
        )
        rows = _native.builder().map(code, _column(_operand(init_val), shape, dtype), rows)
        rows = unwidened(rows, dtype)
        return TensorSSA(rows, shape, dtype) if has_underscore(kept) else from_value(rows[0], dtype)

    @operation
    def apply_op(self, op: Callable[[Any, Any], Any], other: Any, flip: bool = False) -> Any:
        """`op(a, b)` for each element `a` and its like in `other`; with `flip`, `op(b, a)`."""
        return _one_by_one(op, other, self) if flip else _one_by_one(op, self, other)

    def _unary(self, code: Opcode) -> "TensorSSA":
        dtype = arithmetic_type(code, self._dtype)
        values = _native.builder().map(code, _column(self, self._shape, dtype))
        return TensorSSA(values, self._shape, dtype)

    def __neg__(self) -> "TensorSSA":
        return self._unary(Opcode.Neg)

    def __pos__(self) -> "TensorSSA":
        return self

    def __abs__(self) -> "TensorSSA":
        return self._unary(Opcode.Abs)

    def __invert__(self) -> "TensorSSA":
        return self._unary(Opcode.Not)

    __add__, __radd__ = _operator(Opcode.Add)
    __sub__, __rsub__ = _operator(Opcode.Sub)
    __mul__, __rmul__ = _operator(Opcode.Mul)
    __truediv__, __rtruediv__ = _operator(Opcode.Div)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv)
    __mod__, __rmod__ = _operator(operator.mod)
    __pow__, __rpow__ = _operator(operator.pow)
    __and__, __rand__ = _operator(operator.and_)
    __or__, __ror__ = _operator(Opcode.Or)
    __xor__, __rxor__ = _operator(Opcode.Xor)
    __lshift__, __rlshift__ = _operator(operator.lshift)
    __rshift__, __rrshift__ = _operator(operator.rshift)
    __lt__, __gt__ = _operator(Opcode.Lt)
    __le__, __ge__ = _operator(Opcode.Le)
    __eq__ = _operator(Opcode.Eq)[0]
    __ne__ = _operator(Opcode.Ne)[0]
    __hash__ = object.__hash__


def _kept(shape: Shape, coord: Coord) -> Shape:
    return shape if coord is None else slice_(wrap(shape), coord)


def _tree(code: Opcode, values: list[Value], width: int) -> list[Value]:
    """Combines rows of `width` values pairwise, so that no long chain of results builds up."""
    while len(values) > width:
        rows = [values[start : start + width] for start in range(0, len(values), width)]
        odd = rows.pop() if len(rows) % 2 else []
        left, right = ([x for row in rows[side::2] for x in row] for side in (0, 1))
        values = [*_native.builder().map(code, left, right), *odd]
    return values


def unwidened(values: list[Value], dtype: type[Numeric]) -> list[Value]:
    """The results of a reduction: an address made from one does not widen its terms."""
    if not dtype.is_integer:
        return values
    builder = _native.builder()
    if not dtype.signed or dtype.width == 64:  # a cast of these to their own type is folded away
        other = _native.Scalar.U64 if dtype.signed else _native.Scalar.I64
        values = builder.convert_all(values, other)
    return builder.convert_all(values, dtype._scalar)


def _checked(x: Any) -> Any:
    if (operand := _operand(x)) is None:
        raise _fail(f"expected a number or a tensor value, not a {type(x).__name__}")
    return operand


def extremum(code: Opcode, a: Any, b: Any) -> Any:
    """The Min or the Max of two numbers or tensor values."""
    a, b = _checked(a), _checked(b)
    if isinstance(a, TensorSSA) or isinstance(b, TensorSSA):
        return _all_at_once(code, a, b)
    if isinstance(a, Numeric) or isinstance(b, Numeric):
        return (minimum if code is Opcode.Min else maximum)(a, b)
    return (min if code is Opcode.Min else max)(a, b)


@operation
def where(cond: Any, x: Any, y: Any) -> TensorSSA:
    """Element by element, `x` where `cond` holds and `y` elsewhere."""
    cond, x, y = _checked(cond), _checked(x), _checked(y)
    if not any(isinstance(operand, TensorSSA) for operand in (cond, x, y)):
        raise _fail("`where` needs a tensor value\nhint: for scalars, write `x if cond else y`")
    shape, dtype = _shape_of(cond, x, y), meet(_sample(x), _sample(y))
    columns = _column(cond, shape, Boolean), _column(x, shape, dtype), _column(y, shape, dtype)
    return TensorSSA(_native.builder().map(Opcode.Select, *columns), shape, dtype)


@operation
def full(shape: Shape, fill_value: Any, dtype: type[Numeric]) -> TensorSSA:
    """A tensor value whose elements are all `fill_value`."""
    shape = _static(shape)
    return TensorSSA(_column(_checked(fill_value), shape, dtype), shape, dtype)


@operation
def full_like(a: Any, fill_value: Any, dtype: type[Numeric] | None = None) -> TensorSSA:
    """`full` with the shape, and by default the type, of a tensor or a tensor value."""
    return full(a.shape, fill_value, dtype or a.element_type)


@operation
def zeros_like(a: Any, dtype: type[Numeric] | None = None) -> TensorSSA:
    return full_like(a, 0, dtype)


@operation
def ones_like(a: Any, dtype: type[Numeric] | None = None) -> TensorSSA:
    return full_like(a, 1, dtype)


@operation
def empty_like(a: Any, dtype: type[Numeric] | None = None) -> TensorSSA:
    """A tensor value whose elements do not matter. They are zeros."""
    return full_like(a, 0, dtype)


def _any_or_all(code: Opcode, x: Any) -> Boolean:
    if not isinstance(x, TensorSSA):
        x = _stacked(x)
    return from_value(_tree(code, _column(x, x.shape, Boolean), 1)[0])


def _stacked(scalars: Sequence[Any]) -> TensorSSA:
    values = [as_value(_native.builder(), _checked(x), Scalar.Bool) for x in leaves(scalars)]
    return TensorSSA(values, len(values), Boolean)


@operation
def any_(x: Any) -> Boolean:
    """Whether any element is true."""
    return _any_or_all(Opcode.Or, x)


@operation
def all_(x: Any) -> Boolean:
    """Whether every element is true."""
    return _any_or_all(Opcode.And, x)
