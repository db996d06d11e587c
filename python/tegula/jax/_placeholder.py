"""What stands for an array in a `custom_call`."""

import dataclasses
import math
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import _frameworks, _native
from .._rehearsal import refuse
from ..ops import _copy

if TYPE_CHECKING:
    from ._calls import Recording


@dataclasses.dataclass(eq=False)
class Buffer:
    """One of XLA's arrays, which are dense."""

    recording: "Recording"
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    initial: Any  # an array, a number for every element, or None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def _dense(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape)))


def integers(given: Sequence[Any]) -> tuple[int, ...]:
    """From `f(2, 3)` or `f((2, 3))`."""
    is_packed = len(given) == 1 and isinstance(given[0], Sequence)
    return tuple(map(operator.index, given[0] if is_packed else given))


class Placeholder:
    """A view of an array that has no values yet. It has the view methods of JAX and of PyTorch."""

    def __init__(
        self,
        buffer: Buffer,
        shape: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
        offset: int = 0,
    ) -> None:
        self._buffer, self._offset = buffer, offset
        self.shape = buffer.shape if shape is None else tuple(shape)
        self._strides = _dense(self.shape) if strides is None else tuple(strides)
        self.dtype, self.itemsize = buffer.dtype, buffer.dtype.itemsize
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.device = buffer.recording.device

    def __repr__(self) -> str:
        return f"Placeholder({self.dtype}, shape={self.shape}, strides={self._strides})"

    def __tegula_view__(self) -> _native.TensorView:
        if self._buffer.recording.is_over:
            raise _frameworks.Unreadable("belongs to a `custom_call` that has ended")
        scalar = _frameworks.numpy_scalar(self.dtype)
        if scalar is None:
            raise _frameworks.Unreadable(f"holds {self.dtype}, an unsupported type")
        address = self._buffer.address + self._offset * self.itemsize * bool(self.size)
        return _native.TensorView.like(address, scalar, self.shape, self._strides, self.device)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        refuse("an array has no values in a `custom_call`\nhint: compute with it outside")

    __bool__ = __jax_array__ = __array__

    def __eq__(self, other: object) -> bool:
        """Python's own would call every element unequal to every number."""
        return self.__array__() if isinstance(other, int | float | np.generic) else self is other

    __hash__ = object.__hash__

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["Placeholder"]:
        return (self[index] for index in range(len(self)))

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return self.size

    def element_size(self) -> int:
        return self.itemsize

    def stride(self, axis: int | None = None) -> Any:
        """In elements."""
        return self._strides if axis is None else self._strides[axis]

    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self._strides, _dense(self.shape), strict=True)
        return not self.size or all(n == 1 or step == dense for n, step, dense in axes)

    def contiguous(self) -> "Placeholder":
        return self if self.is_contiguous() else self.copy()

    def copy(self) -> "Placeholder":
        return _copy.forward(self.new_empty(self.shape), self)[0]

    def new_empty(self, *shape: Any, dtype: Any = None) -> "Placeholder":
        return self._buffer.recording.add(integers(shape), dtype or self.dtype, None)

    def new_zeros(self, *shape: Any, dtype: Any = None) -> "Placeholder":
        return self._buffer.recording.add(integers(shape), dtype or self.dtype, 0)

    def new_ones(self, *shape: Any, dtype: Any = None) -> "Placeholder":
        return self._buffer.recording.add(integers(shape), dtype or self.dtype, 1)

    def zero_(self) -> "Placeholder":
        self[...] = 0
        return self

    def _view(self, axes: Sequence[tuple[int, int]], skipped: int = 0) -> "Placeholder":
        shape, strides = [n for n, _ in axes], [step for _, step in axes]
        return Placeholder(self._buffer, shape, strides, self._offset + skipped)

    def _axis(self, axis: int) -> int:
        if not -self.ndim <= axis < self.ndim:
            refuse(f"an array of the shape {self.shape} has no axis {axis}")
        return axis % self.ndim

    def permute(self, *order: Any) -> "Placeholder":
        axes = [*map(self._axis, integers(order))]
        if sorted(axes) != [*range(self.ndim)]:
            refuse(f"{integers(order)} is not an order of the axes of the shape {self.shape}")
        return self._view([(self.shape[axis], self._strides[axis]) for axis in axes])

    def swapaxes(self, first: int, second: int) -> "Placeholder":
        order = [*range(self.ndim)]
        order[self._axis(first)], order[self._axis(second)] = second, first
        return self.permute(order)

    @property
    def T(self) -> "Placeholder":
        return self.permute(range(self.ndim)[::-1])

    @property
    def mT(self) -> "Placeholder":
        return self.swapaxes(-1, -2)

    def expand(self, *shape: Any) -> "Placeholder":
        wanted = integers(shape)
        own = [(1, 0)] * (len(wanted) - self.ndim) + [*zip(self.shape, self._strides, strict=True)]
        pairs = [*zip(wanted, own, strict=False)]
        if len(wanted) < self.ndim or any(
            x < -1 or (x not in (-1, n) and n != 1) for x, (n, _) in pairs
        ):
            refuse(f"the shape {self.shape} does not broadcast to {wanted}")
        return self._view([(n, step) if x in (-1, n) else (x, 0) for x, (n, step) in pairs])

    def _resolved(self, given: tuple[int, ...]) -> tuple[int, ...]:
        known = math.prod(n for n in given if n != -1)
        shape = tuple(self.size // known if n == -1 and known else n for n in given)
        if math.prod(shape) != self.size or min(shape, default=0) < 0 or given.count(-1) > 1:
            refuse(f"the shape {self.shape} cannot become {given}")
        return shape

    def _viewed(self, shape: tuple[int, ...]) -> "Placeholder | None":
        if self.is_contiguous():
            return Placeholder(self._buffer, shape, None, self._offset)
        # A run is some neighbouring axes that step through memory as one. No new axis may span two.
        runs: list[tuple[int, int]] = []
        for n, step in zip(self.shape, self._strides, strict=True):
            if n > 1:
                runs.append((runs.pop()[0] * n if runs and runs[-1][1] == n * step else n, step))
        axes, (left, step) = [], (1, 1)
        for n in reversed(shape):
            if left == 1 and n > 1:
                left, step = runs.pop()
            if left % n:
                return None
            axes.append((n, step))
            left, step = left // n, step * n
        return self._view(axes[::-1])

    def view(self, *shape: Any) -> "Placeholder":
        viewed = self._viewed(self._resolved(integers(shape)))
        if viewed is None:
            refuse(f"{self} has no view of the shape {integers(shape)}\nhint: use `reshape`")
        return viewed

    def reshape(self, *shape: Any) -> "Placeholder":
        """A view if there is one, and otherwise a copy."""
        viewed = self._viewed(self._resolved(integers(shape)))
        return self.copy().view(*shape) if viewed is None else viewed

    def flatten(self, first: int = 0, last: int = -1) -> "Placeholder":
        if not self.ndim:
            return self.reshape(1)
        first, end = self._axis(first), self._axis(last) + 1
        shape = self.shape
        return self.reshape(*shape[:first], math.prod(shape[first:end]), *shape[end:])

    def __getitem__(self, index: Any) -> "Placeholder":
        parts = [*index] if isinstance(index, tuple) else [index]
        if not all(x is None or x is ... or isinstance(x, slice) or type(x) is int for x in parts):
            refuse(f"only integers, slices, None and ... can index in a `custom_call`, not {index}")
        parts += [...] * (... not in parts)
        spare = self.ndim - sum(x is not None and x is not ... for x in parts)
        if spare < 0 or parts.count(...) > 1:
            refuse(f"{index} cannot index an array of the shape {self.shape}")
        parts[(at := parts.index(...)) : at + 1] = [slice(None)] * spare
        own, axes, skipped = zip(self.shape, self._strides, strict=True), [], 0
        for part in parts:
            n, step = (1, 0) if part is None else next(own)
            if type(part) is int and not -n <= part < n:
                refuse(f"{index} is outside an array of the shape {self.shape}")
            taken: Any = range(n)[slice(None) if part is None else part]
            if isinstance(taken, range):
                axes.append((len(taken), step * taken.step))
                taken = taken.start if taken else 0
            skipped += taken * step
        return self._view(axes, skipped)

    def __setitem__(self, index: Any, value: Any) -> None:
        target = self[index]
        if isinstance(value, int | float | np.generic):
            value = self._buffer.recording.add((), self.dtype, value)
        elif not isinstance(value, Placeholder):
            refuse(
                f"only a number or a placeholder can be assigned, not a {type(value).__name__}\n"
                "hint: make an array an argument of the `custom_call`"
            )
        _copy.forward(target, value.expand(target.shape))
