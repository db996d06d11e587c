"""Copy atoms, and the functions that copy one tensor to another."""

import functools
from collections.abc import Iterable
from typing import Any, Self

from .. import _native
from .._errors import CompileError, here
from .._native import CopyKind, ErrorKind, Side
from . import _broadcasts
from ._layout import Layout, make_layout
from ._modes import group_modes, is_static, prepend, rank, size
from ._numeric import Boolean, as_numeric
from ._pointer import checked_type
from ._surface import drawn, operation
from ._tensor import Tensor
from ._tensors import checked_tensor
from ._tuples import elem_less, pretty_str


class CopyOp:
    """An instruction that copies. `make_copy_atom` gives it a type and a size."""

    def _describe(self, element_bits: int, **options: Any) -> _native.CopyAtom:
        raise here(CompileError, f"a {type(self).__name__} needs `make_tiled_tma_atom`")

    def _atom(self, dtype: Any, native: _native.CopyAtom) -> "CopyAtom":
        return CopyAtom(self, dtype, native)


class CopyAtom:
    """One copy instruction, with the threads and values that it involves."""

    _repr_svg_ = drawn

    def __init__(self, op: CopyOp, dtype: Any, native: _native.CopyAtom) -> None:
        self.op = op
        self.value_type = dtype
        self._native = native

    @property
    def thr_id(self) -> Layout:
        return make_layout(self._native.threads)

    @property
    def layout_src_tv(self) -> Any:
        return self._native.thread_values(Side.Source)

    @property
    def layout_dst_tv(self) -> Any:
        return self._native.thread_values(Side.Destination)

    def __repr__(self) -> str:
        return f"CopyAtom({self.op}, {self.value_type.__name__}, {self._native.values} values)"

    def _copy(self, src: Tensor, dst: Tensor, pred: Tensor | None, **options: Any) -> None:
        if options:
            raise here(CompileError, f"{self.op} takes no `{next(iter(options))}=`")
        if not (is_static(src.shape) and is_static(dst.shape)):
            return self._copy_in_a_loop(src, dst, pred)
        if pred is None:
            _broadcasts.check_copy(src, dst)
        mask: list[_native.Value] = []
        zeroable: list[Any] = []
        if pred is not None:
            mask = _native.builder().convert_all(
                pred.load()._values, Boolean._scalar, implicit=True
            )
            if self._native.kind is CopyKind.Async:
                zeroable = _real_elements(dst)
        self._native.copy(src, dst, mask, zeroable)

    def _copy_in_a_loop(self, src: Tensor, dst: Tensor, pred: Tensor | None) -> None:
        """A turn for each mode 0 or, where that is not static, for each element."""
        tensors = [src, dst] if pred is None else [src, dst, pred]
        by_mode = all(rank(t) > 1 and is_static(t.shape[0]) for t in tensors)
        if not by_mode and self._native.values > 1:
            shapes = " and ".join(pretty_str(t.shape) for t in tensors)
            raise here(CompileError, f"{self} needs a static mode 0, but the shapes are {shapes}")
        tensors = [group_modes(t if by_mode else prepend(t, Layout(1, 0)), 1) for t in tensors]
        builder = _native.builder()
        turns, *others = (as_numeric(size(t, mode=[1])) for t in tensors)
        for other in others:
            message = "the tensors of a copy differ in size: {} and {}"
            builder.check(turns == other, message, [turns, other], ErrorKind.Argument)
        loop = builder.open_for(0, turns, 1)
        builder.enter(loop, 0)
        parts = [t[None, as_numeric(loop.index)] for t in tensors]
        self._copy(parts[0], parts[1], None if pred is None else parts[2])
        builder.leave()
        builder.enter(loop, 1)
        builder.leave()

    # An atom never changes, so control flow has nothing to carry.
    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        return [], self

    def __tegula_unflatten__(self, leaves: Iterable[Any]) -> Self:
        return self


def _real_elements(part: Tensor) -> list[Any]:
    """For each element, whether it lies in the tensor that was partitioned. Empty if all do."""
    if not part._pointer()._overhangs:
        return []
    if part._parent is None:
        return [False] * size(part)
    coordinates, shape = part._parent
    return [elem_less(coordinates[i], shape) for i in range(size(part))]


@operation
def make_copy_atom(op: CopyOp, copy_internal_type: Any, **kwargs: Any) -> CopyAtom:
    """The atom of `op` for elements of this type.

    A `num_bits_per_copy` wider than an element claims that each run of that size is contiguous and
    aligned. Without it, accesses are as wide as the compiler can prove.
    """
    if not isinstance(op, CopyOp):
        raise here(CompileError, f"expected a copy operation such as CopyUniversalOp(), not {op!r}")
    dtype = checked_type(copy_internal_type)
    return op._atom(dtype, op._describe(8 * dtype.bytes, **kwargs))


@operation
def copy(atom: CopyAtom, src: Tensor, dst: Tensor, *, pred: Any = None, **kwargs: Any) -> None:
    """`dst[i] = src[i]` for every `i`, by `atom`.

    `pred` has an entry for each atom or for each element. Where it is false nothing is touched,
    except that cp.async writes zeros inside the tensor that `dst` was partitioned from.
    """
    if not isinstance(atom, CopyAtom):
        raise here(CompileError, f"copy needs an atom or a tiled copy first, not {atom!r}")
    checked_tensor(src, "the source of a copy")
    checked_tensor(dst, "the destination of a copy")
    if pred is not None:
        checked_tensor(pred, "the predicate of a copy")
    atom._copy(src, dst, pred, **{key: value for key, value in kwargs.items() if value is not None})


@functools.cache
def _plain_atom(dtype: Any, max_bytes: int) -> CopyAtom:
    bits = 8 * dtype.bytes
    native = _native.CopyAtom(CopyKind.Plain, bits, bits, max_bytes=max_bytes)
    return CopyAtom(CopyOp(), dtype, native)


@operation
def autovec_copy(src: Tensor, dst: Tensor) -> None:
    """Copies with the widest accesses that the compiler can prove right."""
    copy(_plain_atom(checked_tensor(src, "the source").element_type, 16), src, dst)


@operation
def basic_copy(src: Tensor, dst: Tensor) -> None:
    """Copies element by element."""
    basic_copy_if(None, src, dst)


@operation
def basic_copy_if(pred: Tensor | None, src: Tensor, dst: Tensor) -> None:
    """Copies the elements at which `pred` holds, one by one."""
    dtype = checked_tensor(src, "the source").element_type
    copy(_plain_atom(dtype, dtype.bytes), src, dst, pred=pred)


copy_atom_call = copy
