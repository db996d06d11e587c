"""Describes tensors, pointers and streams to the functions that take them."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn, Self, cast

from .. import _errors, _frameworks, _native
from .._errors import ArgumentError, CompileError
from .._native import ArgumentType, Scalar, Size, TensorView
from . import _pointer
from ._deferred import DeferredTensor
from ._numeric import Numeric, TFloat32, type_of
from ._pointer import AddressSpace, Pointer
from ._streams import CurrentStream, Stream
from ._tensor import Tensor

__all__ = [
    "Stream",
    "SymInt",
    "from_dlpack",
    "make_fake_compact_tensor",
    "make_fake_stream",
    "make_fake_tensor",
    "make_ptr",
    "nullptr",
    "sym_int",
    "sym_int32",
    "sym_int64",
]

_symbols = itertools.count(1)


def _refuse(message: str) -> NoReturn:
    raise _errors.here(ArgumentError, message)


def _checked_type(dtype: Any) -> type[Numeric]:
    if not (isinstance(dtype, type) and issubclass(dtype, Numeric) and hasattr(dtype, "_scalar")):
        _refuse(f"an element type such as Float32 is needed, not {dtype!r}")
    return dtype


def _alignment(assumed: int | None, dtype: type[Numeric]) -> int:
    if assumed is None:
        return dtype.bytes
    if not isinstance(assumed, int) or not 0 < assumed <= 2**30 or assumed & (assumed - 1):
        _refuse(f"`assumed_align` must be a power of two, not {assumed!r}")
    return max(assumed, dtype.bytes)


def _divisor(divisibility: int) -> int:
    if not isinstance(divisibility, int) or not 0 < divisibility < 2**31:
        _refuse(f"`divisibility` must be a positive integer, not {divisibility!r}")
    return divisibility


def _permutation(order: Sequence[int], rank: int) -> tuple[int, ...]:
    if sorted(order) != list(range(rank)):
        _refuse(f"`stride_order` must have each of 0 to {rank - 1} once, but is {tuple(order)}")
    return tuple(order)


def _sizes_text(sizes: Sequence[Size]) -> str:
    def text(size: Size) -> str:
        if not size.dynamic:
            return str(size.number)
        return "?" if size.number == 1 else f"?{{div={size.number}}}"

    return f"({','.join(map(text, sizes))})"


def _compact_strides(shape: Sequence[Size], inward: Sequence[int], kind: Scalar) -> list[Size]:
    """The strides of a dense tensor whose modes are `inward`, from the outermost."""
    strides = [Size(0)] * len(shape)
    number, dynamic = 1, False
    for mode in reversed(inward):
        strides[mode] = Size(number, dynamic, kind)
        number *= max(shape[mode].number, 1)
        dynamic = dynamic or shape[mode].dynamic
    return strides


class SymInt:
    """An extent or a stride that each call gives. Wherever one symbol is used, they must agree."""

    def __init__(
        self, width: int = 32, *, divisibility: int = 1, symbol: str | None = None
    ) -> None:
        if width not in (32, 64):
            _refuse(f"a symbol has 32 or 64 bits, not {width!r}")
        self.width, self.divisibility, self.symbol = width, _divisor(divisibility), symbol
        kind = Scalar.I32 if width == 32 else Scalar.I64
        self._size = Size(divisibility, True, kind, next(_symbols))

    def __repr__(self) -> str:
        return self.symbol or _sizes_text([self._size])[1:-1]


def sym_int(width: int = 32, *, divisibility: int = 1, symbol: str | None = None) -> SymInt:
    return SymInt(width, divisibility=divisibility, symbol=symbol)


def sym_int32(divisibility: int = 1, *, symbol: str | None = None) -> SymInt:
    return SymInt(32, divisibility=divisibility, symbol=symbol)


def sym_int64(divisibility: int = 1, *, symbol: str | None = None) -> SymInt:
    return SymInt(64, divisibility=divisibility, symbol=symbol)


class Marked:
    """Memory, with what a compilation may assume of it. The runtime reads these three fields."""

    _memory: TensorView | None
    _type: ArgumentType
    _dtype: type[Numeric]

    @property
    def _untraced(self) -> Any:
        if _native.active_builder() is None:
            raise AttributeError("this exists only inside a @jit or @kernel function")
        message = "compiled code can use this memory only if it is an argument of the call"
        raise _errors.here(CompileError, message)

    _layout: Any = _untraced

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        return [], id(self)

    def __tegula_unflatten__(self, leaves: Any) -> Any:
        return self

    def _start(self) -> int:
        if self._memory is None:
            _refuse("a fake tensor has no memory")
        return self._memory.address


class _Pointer(Marked, Pointer):
    def __init__(self, view: TensorView, dtype: type[Numeric], alignment: int, space: Any) -> None:
        self._memory, self._dtype, self._space = view, dtype, space
        self._type = ArgumentType.pointer(dtype._scalar, alignment)

    _value: Any = property(lambda self: self._untraced)
    memspace: Any = property(lambda self: self._space)
    alignment: Any = property(lambda self: self._type.alignment)

    def size_in_bytes(self) -> int:
        return 8

    def __repr__(self) -> str:
        return f"Pointer<{self._start():#x} of {self._dtype}, align<{self.alignment}>>"

    __str__ = __repr__


class _Tensor(Marked, Tensor):
    """A tensor outside compiled code: a framework's, or a fake one."""

    def __init__(
        self,
        view: TensorView | None,
        dtype: type[Numeric],
        alignment: int,
        shape: Sequence[Any],
        stride: Sequence[Any],
        stride_type: Scalar = Scalar.I64,
    ) -> None:
        self._memory, self._dtype, self._stride_type = view, dtype, stride_type
        self._shape, self._stride = tuple(shape), tuple(stride)
        self._inward: tuple[int, ...] | None = None
        self._type = ArgumentType.tensor(
            dtype._scalar, alignment, [_size(x) for x in shape], [_size(x) for x in stride]
        )

    shape: Any = property(lambda self: self._shape)
    stride: Any = property(lambda self: self._stride)
    data_ptr: Any = property(lambda self: self._start())

    @property
    def memspace(self) -> Any:
        on_cpu = self._memory is not None and self._memory.device == _native.CPU
        return AddressSpace.generic if on_cpu else AddressSpace.gmem

    @property
    def iterator(self) -> Any:
        if _native.active_builder() is not None:
            return self._untraced
        view = TensorView.at(self._start(), self._dtype._scalar)
        return _Pointer(view, self._dtype, self._type.alignment, self.memspace)

    @property
    def element_type(self) -> Any:
        return self._dtype

    @element_type.setter
    def element_type(self, dtype: type[Numeric]) -> None:
        if _checked_type(dtype).bytes != self._dtype.bytes:
            _refuse(f"{self._dtype} elements cannot be read as {dtype}: their widths differ")
        self._dtype = dtype
        self._retype(self._type.shape, self._type.strides)

    @property
    def leading_dim(self) -> int | None:
        """The dimension whose stride is 1, if there is one."""
        ones = [mode for mode, stride in enumerate(self._stride) if stride == 1]
        return next((m for m in reversed(ones) if self._shape[m] != 1), ones[-1] if ones else None)

    @property
    def dynamic_shapes_mask(self) -> tuple[int, ...]:
        return tuple(int(size.dynamic) for size in self._type.shape)

    @property
    def dynamic_strides_mask(self) -> tuple[int, ...]:
        return tuple(int(size.dynamic) for size in self._type.strides)

    def _retype(self, shape: Sequence[Size], strides: Sequence[Size]) -> Self:
        self._type = ArgumentType.tensor(self._dtype._scalar, self._type.alignment, shape, strides)
        return self

    def _real(self) -> TensorView:
        if self._memory is None:
            _refuse("a fake tensor cannot be marked\nhint: make it with `cute.sym_int()` extents")
        return self._memory

    def _mode(self, name: str, mode: int) -> int:
        rank = len(self._shape)
        if not isinstance(mode, int) or not -rank <= mode < rank:
            _refuse(f"`{name}` is {mode!r}, but the tensor's shape is {self._shape}")
        return mode % rank

    def mark_layout_dynamic(self, leading_dim: int | None = None) -> Self:
        """Lets each call give the extents, and the strides but for the leading 1 and any 0."""
        view = self._real()
        leading = view.leading if leading_dim is None else self._mode("leading_dim", leading_dim)
        if leading >= 0 and self._stride[leading] != 1 and self._shape[leading] > 1:
            if 0 not in self._shape:
                _refuse(f"`leading_dim` is {leading}, whose stride in {self._stride} is not 1")
        dynamic = view.dynamic_type(leading)
        strides = dynamic.strides
        if self._stride_type is Scalar.I32:
            strides = [Size(size.number, size.dynamic, Scalar.I32) for size in strides]
        return self._retype(dynamic.shape, strides)

    def _compact_order(self, given: Sequence[int] | None) -> tuple[int, ...]:
        shape, stride = self._shape, self._stride
        if given is not None:
            inward = _permutation(given, len(shape))
        else:
            # A mode of size 1 fits on either side of a mode with the same stride: put it outside.
            modes = sorted(range(len(shape)), key=lambda m: (-stride[m], shape[m] != 1))
            inward = self._inward or tuple(modes)
        if self._inward not in (None, inward):
            _refuse(f"`stride_order` is {inward}, but an earlier mark used {self._inward}")
        for place, mode in enumerate(inward if 0 not in shape else ()):
            if shape[mode] > 1 and stride[mode] != math.prod(shape[m] for m in inward[place + 1 :]):
                _refuse(f"shape {shape} with strides {stride} is not compact in the order {inward}")
        return inward

    def mark_compact_shape_dynamic(
        self, mode: int, stride_order: Sequence[int] | None = None, divisibility: int = 1
    ) -> Self:
        """Lets each call give one extent of a dense tensor, as a multiple of `divisibility`.

        `stride_order` lists the modes from the outermost, as PyTorch's `dim_order()` does.
        """
        view = self._real()
        mode = self._mode("mode", mode)
        inward = self._compact_order(stride_order)
        if self._shape[mode] % _divisor(divisibility):
            _refuse(f"mode {mode} of the shape {self._shape} is not a multiple of {divisibility}")
        self._inward = inward
        shape = self._type.shape
        shape[mode] = Size(divisibility, True, view.dynamic_type(-1).shape[mode].type)
        return self._retype(shape, _compact_strides(shape, inward, self._stride_type))

    def __repr__(self) -> str:
        memory = "fake" if self._memory is None else f"{self._memory.address:#x}"
        layout = f"{_sizes_text(self._type.shape)}:{_sizes_text(self._type.strides)}"
        return f"Tensor<{memory} of {self._dtype} o {layout}>"

    __str__ = __repr__


def _size(size: Any) -> Size:
    if isinstance(size, Size):
        return size
    if isinstance(size, SymInt):
        return size._size
    if not hasattr(size, "__index__") or not -(2**63) <= operator.index(size) < 2**63:
        _refuse(f"an extent or a stride must be an integer or a `sym_int()`, not {size!r}")
    return Size(operator.index(size))


def from_dlpack(
    tensor_dlpack: Any,
    assumed_align: int | None = None,
    use_32bit_stride: bool = False,
    *,
    enable_tvm_ffi: bool = False,
    force_tf32: bool = False,
) -> _Tensor:
    """A framework's tensor, without a copy. Its layout is static until it is marked dynamic.

    `assumed_align` is a claim about its address, in bytes, that every call checks.
    """
    if _frameworks.is_traced_by_dynamo():
        options = {"assumed_align": assumed_align, "use_32bit_stride": use_32bit_stride}
        return cast(_Tensor, DeferredTensor(tensor_dlpack, {**options, "force_tf32": force_tf32}))
    view = _native.describe(tensor_dlpack)
    dtype = type_of(view.scalar)
    if force_tf32 and view.scalar is Scalar.F32:
        dtype = TFloat32
    stride_type = Scalar.I32 if use_32bit_stride else Scalar.I64
    alignment = _alignment(assumed_align, dtype)
    return _Tensor(view, dtype, alignment, view.shape, view.strides, stride_type)


def make_fake_tensor(
    dtype: type[Numeric],
    shape: Sequence[int | SymInt],
    stride: Sequence[int | SymInt],
    *,
    memspace: Any = None,
    assumed_align: int | None = None,
) -> _Tensor:
    """A tensor without memory, for `cute.compile`."""
    if len(shape) != len(stride) or any(_size(extent).number < 0 for extent in shape):
        _refuse(f"no tensor has the shape {tuple(shape)} and the strides {tuple(stride)}")
    return _Tensor(None, _checked_type(dtype), _alignment(assumed_align, dtype), shape, stride)


def make_fake_compact_tensor(
    dtype: type[Numeric],
    shape: Sequence[int | SymInt],
    *,
    stride_order: Sequence[int] | None = None,
    memspace: Any = None,
    assumed_align: int | None = None,
    use_32bit_stride: bool = False,
) -> _Tensor:
    """A dense fake tensor. `stride_order[m]` is 0 for the innermost mode; the default is mode 0."""
    modes = range(len(shape))
    places = _permutation(modes if stride_order is None else stride_order, len(shape))
    inward = sorted(modes, key=lambda mode: -places[mode])
    sizes = _compact_strides([_size(extent) for extent in shape], inward, Scalar.I64)
    width = 32 if use_32bit_stride else 64
    stride = [SymInt(width, divisibility=s.number) if s.dynamic else s.number for s in sizes]
    return make_fake_tensor(dtype, shape, stride, assumed_align=assumed_align)


def make_fake_stream(*, use_tvm_ffi_env_stream: bool = False) -> Stream:
    """A stream for `cute.compile`. With the option, calls omit it and use the current stream."""
    return CurrentStream() if use_tvm_ffi_env_stream else Stream()


def make_ptr(
    dtype: type[Numeric],
    value: Any,
    mem_space: Any = AddressSpace.generic,
    assumed_align: int | None = None,
) -> Pointer:
    """A pointer argument, from an address or a `ctypes` pointer into GPU or CPU memory."""
    if _native.active_builder() is not None:
        return _pointer.make_ptr(dtype, value, mem_space, assumed_align=assumed_align)
    if mem_space not in (AddressSpace.generic, AddressSpace.gmem):
        _refuse(f"a pointer argument cannot be in {mem_space}")
    if not hasattr(value, "__index__"):
        import ctypes

        if not isinstance(value, ctypes._Pointer | ctypes.c_void_p):
            _refuse(f"a pointer is made from an address, not from {type(value).__name__}")
        value = ctypes.cast(value, ctypes.c_void_p).value or 0
    if not 0 <= operator.index(value) < 2**64:
        _refuse(f"{value} is not an address")
    view = TensorView.at(operator.index(value), _checked_type(dtype)._scalar)
    return _Pointer(view, dtype, _alignment(assumed_align, dtype), mem_space)


def nullptr(
    dtype: type[Numeric], mem_space: Any = AddressSpace.generic, assumed_align: int | None = None
) -> Pointer:
    """A pointer to nothing, such as `cute.compile` can be given."""
    return make_ptr(dtype, 0, mem_space, assumed_align)
