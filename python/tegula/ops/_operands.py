"""Checks the tensors that an operation is given, and makes its result."""

import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .. import _native, cute
from .._errors import ArgumentError, located
from .._frameworks import is_traced_by_dynamo
from ..cute._numeric import type_of

VECTOR_BYTES = 16
FLOATS = cute.BFloat16, cute.Float16, cute.Float32
_PASSED_OVER = "tegula.ops", "tegula.jax", "torch.autograd", "jax._src"
_OVERLAP_EFFORT: Any = 10_000  # Older NumPy releases type `max_work` as only -1 or 0.


def caller() -> tuple[Any, int]:
    """The frame that called the operation, and its `stacklevel` for a warning."""
    frame: Any = sys._getframe(1)
    level = 1
    while frame.f_back and str(frame.f_globals.get("__package__")).startswith(_PASSED_OVER):
        frame, level = frame.f_back, level + 1
    return frame, level


def refuse(message: str) -> NoReturn:
    """Raises an error about the line that called the operation."""
    if is_traced_by_dynamo():
        raise ArgumentError(message)  # Dynamo cannot walk frames, and shows the line itself.
    frame, _ = caller()
    raise located(ArgumentError, message, (frame.f_code.co_filename, frame.f_lineno, 0, 0))


class Operand:
    """A framework's tensor, and how it lies in memory."""

    def __init__(self, name: str, tensor: Any) -> None:
        try:
            view = _native.describe(tensor, name)
        except ArgumentError as error:
            refuse(str(error).partition("\n")[0])
        self.name = name
        self.tensor = tensor
        self.dtype = type_of(view.scalar)
        self.shape: tuple[int, ...] = view.shape
        self.strides: tuple[int, ...] = view.strides
        self.address: int = view.address
        self.device = view.device
        self.read_only: bool = view.read_only
        if self.address % self.dtype.bytes and not self.is_empty:
            size = self.dtype.bytes
            refuse(f"`{name}` is not aligned to {size} bytes: it starts at {self.address:#x}")

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    def require_type(self, dtypes: Sequence[Any]) -> None:
        if self.dtype not in dtypes:
            names = " or ".join(dtype.__name__ for dtype in dtypes)
            refuse(f"`{self.name}` must hold {names}, not {self.dtype.__name__}")

    def require_like(self, other: "Operand") -> None:
        self.require_type([other.dtype])
        self.require_beside(other)

    def require_shape(self, shape: tuple[int, ...]) -> None:
        if self.shape != shape:
            refuse(f"`{self.name}` must have the shape {shape}, not {self.shape}")

    def require_apart(self, *inputs: "Operand | None") -> None:
        for other in inputs:
            if other and self.overlaps(other):
                refuse(f"`{self.name}` overlaps `{other.name}`")

    def require_beside(self, other: "Operand") -> None:
        if self.device != other.device:
            refuse(f"`{self.name}` is on {self._place()}, but `{other.name}` on {other._place()}")

    def _place(self) -> str:
        return f"GPU {self.device}" if self.device >= 0 else "the CPU"

    def has_vectors(self, axis: int, count: int) -> bool:
        """Whether `axis` consists of runs of `count` neighbours, aligned for the widest access."""
        aligned = min(count, VECTOR_BYTES // self.dtype.bytes)
        axis %= len(self.shape)
        for at, (extent, step) in enumerate(zip(self.shape, self.strides, strict=True)):
            if extent > 1 and (step != 1 if at == axis else step % aligned):
                return False
        return self.shape[axis] % count == 0 and self.address % (aligned * self.dtype.bytes) == 0

    def widest_vector(self, axis: int) -> int:
        """How many elements along `axis` one access can move."""
        count = VECTOR_BYTES // self.dtype.bytes
        while count > 1 and not self.has_vectors(axis, count):
            count //= 2
        return count

    def is_same_view(self, other: "Operand") -> bool:
        """For operands of one shape. The stride of an axis of size 1 means nothing."""
        axes = zip(self.shape, self.strides, other.strides, strict=True)
        return self.address == other.address and all(n == 1 or a == b for n, a, b in axes)

    def _span(self) -> tuple[int, int]:
        """The first byte, and the one after the last."""
        reaches = [(n - 1) * step for n, step in zip(self.shape, self.strides, strict=True)]
        low, high = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
        return self.address + low * self.dtype.bytes, self.address + (high + 1) * self.dtype.bytes

    def overlaps(self, other: "Operand") -> bool:
        (begin, end), (other_begin, other_end) = self._span(), other._span()
        if self.is_empty or other.is_empty or end <= other_begin or other_end <= begin:
            return False
        # Views may interleave, as the column blocks of one matrix do.
        try:
            mine, theirs = self._addresses(), other._addresses()
            return bool(np.shares_memory(mine, theirs, max_work=_OVERLAP_EFFORT))
        except np.exceptions.TooHardError:
            return True

    def _addresses(self) -> np.ndarray:
        """An array at the same addresses, which may be a GPU's: it must never be read."""
        size = self.dtype.bytes

        class Addresses:
            __array_interface__ = {
                "data": (self.address, True),
                "typestr": f"<u{size}",
                "shape": self.shape,
                "strides": tuple(step * size for step in self.strides),
            }

        return np.asarray(Addresses())

    def repeats_elements(self) -> bool:
        """Whether two coordinates may name one element."""
        reach = 0
        for step, extent in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if extent > 1 and step <= reach:
                return not self.is_empty
            reach += max(extent - 1, 0) * step
        return False


def result(out: Any, shape: tuple[int, ...], like: Operand) -> Operand:
    """`out`, checked; or else a new tensor of `like`'s framework, type and device."""
    if out is None:
        return allocate(shape, like)
    operand = Operand("out", out)
    operand.require_like(like)
    operand.require_shape(shape)
    if operand.read_only:
        refuse("`out` is read-only")
    if hasattr(out, "is_neg") and out.is_neg():
        refuse("`out` is a lazily negated view\nhint: use `out.resolve_neg()`")
    if operand.repeats_elements():
        refuse(f"`out` has the strides {operand.strides}, so its elements overlap or interleave")
    return operand


def allocate(shape: tuple[int, ...], like: Operand, dtype: str | None = None) -> Operand:
    """A new dense tensor of `like`'s framework and device. `dtype` is a name, such as "float32"."""
    tensor = like.tensor
    if isinstance(tensor, np.ndarray):
        return Operand("out", np.empty(shape, dtype or tensor.dtype))
    if hasattr(type(tensor), "__tegula_view__"):
        return Operand("out", tensor.new_empty(shape, dtype=dtype))
    if hasattr(tensor, "new_empty"):
        chosen = dtype and getattr(sys.modules["torch"], dtype)
        return Operand("out", tensor.new_empty(shape, dtype=chosen))
    if type(tensor).__module__.startswith("cupy"):
        with tensor.device:
            return Operand("out", sys.modules["cupy"].empty(shape, dtype or tensor.dtype))
    hint = "use NumPy, PyTorch, JAX or CuPy, or pass `out=` if the operation takes it"
    refuse(f"cannot make a result like a {type(tensor).__name__}\nhint: {hint}")
