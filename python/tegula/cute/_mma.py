"""Matrix atoms, their tiling over threads, and `gemm`."""

import enum
from collections.abc import Iterable
from typing import Any

from .. import _native
from .._errors import CompileError, here
from .._native import MmaKind, Operand
from ._algebra import right_inverse
from ._layout import Layout, make_layout
from ._modes import append_ones, domain_layout, on_domain, prepend, rank, size
from ._numeric import Boolean, Uint32, from_value, implicit
from ._surface import drawn, operation
from ._tensor import Tensor
from ._tensors import checked_tensor, make_rmem_tensor, make_rmem_tensor_like
from ._tuples import Shape, pretty_str

_AXES = {Operand.A: (0, 2), Operand.B: (1, 2), Operand.C: (0, 1)}


class Field(enum.Enum):
    """What `set` can change in a wgmma atom."""

    ACCUMULATE = "accumulate"


class MmaOp:
    """An instruction that multiplies matrices. `make_mma_atom` or `make_tiled_mma` takes one."""

    _repr_svg_ = drawn

    def __init__(self, kind: MmaKind, shape: Any, types: tuple[Any, ...], **how: bool) -> None:
        self.a_dtype, self.b_dtype, self.acc_dtype = types
        self.shape_mnk = tuple(shape)
        if len(self.shape_mnk) != 3 or not all(isinstance(n, int) for n in shape):
            raise here(CompileError, f"an instruction's shape is three constants, not {shape}")
        a, b, accumulator = (dtype._scalar for dtype in types)
        self._native = _native.MmaAtom(kind, self.shape_mnk, a, b, accumulator, **how)

    def __repr__(self) -> str:
        types = ", ".join(t.__name__ for t in (self.a_dtype, self.b_dtype, self.acc_dtype))
        return f"{type(self).__name__}({types}, {pretty_str(self.shape_mnk)})"

    def __tegula_flatten__(self) -> tuple[list[Any], Any]:
        return [], self

    def __tegula_unflatten__(self, leaves: Iterable[Any]) -> "MmaOp":
        return self


class Descriptors(Tensor):
    """wgmma's descriptors of tiles in shared memory. The elements are their low words."""

    def __init__(self, low: Any, layout: Any, high: int, tiles: Any) -> None:
        super().__init__(low, layout)
        self._high = high
        self._tiles = tiles

    def _like(self, tensor: Tensor) -> "Descriptors":
        return Descriptors(tensor.iterator, tensor.layout, self._high, self._tiles)

    def _moved(self, offset: Any) -> Any:
        return self.iterator + implicit(offset, Uint32)

    def _slice(self, coord: Any) -> "Descriptors":
        return self._like(super()._slice(coord))

    def _with_layout(self, layout: Any) -> "Descriptors":
        return self._like(super()._with_layout(layout))

    def __tegula_unflatten__(self, leaves: Iterable[Any]) -> "Descriptors":
        return self._like(super().__tegula_unflatten__(leaves))


def _reading(op: MmaOp, operand: Operand) -> Any:
    """All that a descriptor of this operand depends on."""
    axes = tuple(op.shape_mnk[axis] for axis in _AXES[operand])
    name = operand.name.lower()
    return axes, getattr(op, f"{name}_dtype"), getattr(op, f"{name}_major_mode", None)


class MmaAtom:
    """One matrix instruction, with the threads and values that it involves."""

    _repr_svg_ = drawn

    def __init__(self, op: MmaOp) -> None:
        if not isinstance(op, MmaOp):
            raise here(CompileError, f"expected a matrix operation, not {op!r}")
        self.op = op
        self._accumulate = Boolean(False)

    @property
    def shape_mnk(self) -> tuple[int, ...]:
        return self.op.shape_mnk

    @property
    def thr_id(self) -> Layout:
        return make_layout(self.op._native.threads)

    @property
    def tv_layout_A(self) -> Any:
        return self.op._native.thread_values(Operand.A)

    @property
    def tv_layout_B(self) -> Any:
        return self.op._native.thread_values(Operand.B)

    @property
    def tv_layout_C(self) -> Any:
        return self.op._native.thread_values(Operand.C)

    def _check_field(self, field: Field) -> None:
        if field is not Field.ACCUMULATE or self.op._native.kind is not MmaKind.Warpgroup:
            raise here(CompileError, f"{self.op} has no field {field}")

    @operation
    def set(self, modifier: Field, value: Any) -> None:
        """Says whether wgmma adds to the accumulator or, as it does at first, overwrites it."""
        self._check_field(modifier)
        self._accumulate = implicit(value, Boolean)

    @operation
    def get(self, field: Field) -> Boolean:
        self._check_field(field)
        return self._accumulate

    def _fragment(self, operand: Operand, source: Any, dtype: Any) -> Tensor:
        if not self.op._native.in_registers(operand):
            tiles = checked_tensor(source, f"operand {operand.name} of wgmma")
            low, high, layout = self.op._native.describe(operand, tiles)
            return Descriptors(from_value(low), layout, high, _reading(self.op, operand))
        if isinstance(source, Tensor) and operand is not Operand.C:
            return make_rmem_tensor_like(source, dtype)
        return make_rmem_tensor(getattr(source, "shape", source), dtype)

    @operation
    def make_fragment_A(self, input: Any) -> Tensor:
        """Registers for a partition of A; for wgmma on shared memory, its descriptors."""
        return self._fragment(Operand.A, input, self.op.a_dtype)

    @operation
    def make_fragment_B(self, input: Any) -> Tensor:
        """Registers for a partition of B; for wgmma, its descriptors."""
        return self._fragment(Operand.B, input, self.op.b_dtype)

    @operation
    def make_fragment_C(self, input: Any) -> Tensor:
        """Accumulators for a partition of C, or for its shape."""
        return self._fragment(Operand.C, input, self.op.acc_dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.op})"


def thread_share(parts: Tensor, thread: Any) -> Tensor:
    """One thread's slice of a tensor (thread, ...)."""
    return parts._slice((thread, *[None] * (rank(parts) - 1)))


class TiledMma(MmaAtom):
    """An atom repeated over groups of threads."""

    def __init__(self, op: MmaOp, atoms: Layout, permutation: tuple[Any, ...]) -> None:
        super().__init__(op)
        self.permutation_mnk = permutation
        self._tiled = _native.TiledMma(op._native, atoms, permutation)

    @property
    def thr_layout_vmnk(self) -> Any:
        return self._tiled.thread_layout()

    @property
    def size(self) -> int:
        """The number of threads."""
        return size(self.thr_layout_vmnk)

    @property
    def tv_layout_A_tiled(self) -> Any:
        return self._tiled.thread_values(Operand.A)

    @property
    def tv_layout_B_tiled(self) -> Any:
        return self._tiled.thread_values(Operand.B)

    @property
    def tv_layout_C_tiled(self) -> Any:
        return self._tiled.thread_values(Operand.C)

    def get_tile_size(self, mode_idx: int) -> int:
        """The tile's extent along M, N or K."""
        return size(self._tiled.tile_along(mode_idx))

    def _tile_shape(self, operand: Operand) -> tuple[int, ...]:
        return tuple(map(self.get_tile_size, _AXES[operand]))

    def get_slice(self, thr_idx: Any) -> "ThrMma":
        return ThrMma(self, thr_idx)

    def _partition_shape(self, operand: Operand, shape: Shape) -> Any:
        parts: Any = self._tiled.partition(operand, make_layout(shape))
        return parts.shape[1:]

    @operation
    def partition_shape_A(self, shape_mk: Shape) -> Any:
        return self._partition_shape(Operand.A, shape_mk)

    @operation
    def partition_shape_B(self, shape_nk: Shape) -> Any:
        return self._partition_shape(Operand.B, shape_nk)

    @operation
    def partition_shape_C(self, shape_mn: Shape) -> Any:
        return self._partition_shape(Operand.C, shape_mn)


class ThrMma(TiledMma):
    """One thread's part in a tiled MMA. A partition is (values, atoms down, atoms across, ...)."""

    def __init__(self, tiled: TiledMma, thread: Any) -> None:
        vars(self).update(vars(tiled))
        self.thr_idx = thread

    def _partition(self, operand: Operand, tensor: Tensor) -> Tensor:
        whole = checked_tensor(tensor, "what is partitioned")
        parts = on_domain(whole, lambda layout: self._tiled.partition(operand, layout))
        # Warp-specialised kernels pass the index in the block, which may have more threads.
        return thread_share(parts, self.thr_idx % self.size)

    @operation
    def partition_A(self, input_mk: Tensor) -> Tensor:
        return self._partition(Operand.A, input_mk)

    @operation
    def partition_B(self, input_nk: Tensor) -> Tensor:
        return self._partition(Operand.B, input_nk)

    @operation
    def partition_C(self, input_mn: Tensor) -> Tensor:
        return self._partition(Operand.C, input_mn)


@operation
def make_mma_atom(op: MmaOp) -> MmaAtom:
    return MmaAtom(op)


@operation
def make_tiled_mma(
    op_or_atom: MmaOp | MmaAtom, atom_layout_mnk: Any = (1, 1, 1), permutation_mnk: Any = None
) -> TiledMma:
    """The atom, repeated over groups of threads that lie along M, N and K as `atom_layout_mnk`.

    `permutation_mnk` gives, for each axis, the tile's extent or the order of its elements.
    """
    atom = op_or_atom if isinstance(op_or_atom, MmaAtom) else MmaAtom(op_or_atom)
    atoms = atom_layout_mnk if isinstance(atom_layout_mnk, Layout) else make_layout(atom_layout_mnk)
    permutation = tuple(permutation_mnk or (None, None, None))
    if rank(atoms) > 3 or len(permutation) != 3 or size(right_inverse(atoms)) != size(atoms):
        raise here(
            CompileError,
            f"a tiled MMA needs its atoms numbered from 0 along M, N and K, and a permutation for "
            f"each: not {atoms} and {pretty_str(permutation)}",
        )
    tiled = TiledMma(atom.op, append_ones(atoms, 3), permutation)
    tiled._accumulate = atom._accumulate
    return tiled


def _factor(atom: MmaAtom, operand: Operand, tensor: Tensor) -> Any:
    if not isinstance(tensor, Descriptors):
        return tensor
    if tensor._tiles != _reading(atom.op, operand):
        raise here(CompileError, f"operand {operand.name} was described for another MMA")
    return tensor.iterator, tensor._high, domain_layout(tensor)


@operation
def gemm(atom: MmaAtom, d: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
    """`d = a * b + c`, on one thread's fragments (V, M, N), (V, M, K), (V, N, K) and (V, M, N).

    Trailing modes may be left out, and for FMA so may V. wgmma leaves `d` in flight until
    `warpgroup.wait_group`, and adds `c` only after `set(Field.ACCUMULATE, True)`.
    """
    if not isinstance(atom, MmaAtom):
        raise here(CompileError, f"gemm needs an atom or a tiled MMA first, not {atom!r}")
    operands = [checked_tensor(t, "an operand of gemm") for t in (d, a, b, c)]
    if atom.op._native.kind is MmaKind.Fma and rank(d) == 2:
        operands = [prepend(t, Layout(1, 0)) for t in operands]
    d, a, b, c = operands
    factors = _factor(atom, Operand.A, a), _factor(atom, Operand.B, b)
    atom.op._native.gemm(d, *factors, c, atom._accumulate)
