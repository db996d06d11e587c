"""Bitonic sorts. They compare integer keys, under which floats have a total order."""

from typing import Any

from ..._native import Opcode
from . import _types
from ._casts import bits_as, converted
from ._constants import axis_in, known_integer, plain
from ._operators import arithmetic, where
from ._reductions import as_extreme
from ._shapes import sliced, stride_of, with_extent
from ._tensor import (
    described,
    filled,
    iota,
    method,
    padded,
    rearranged,
    reshaped,
    tensor,
    to_tensor,
)
from ._types import dtype, int1, refuse


def _signs_folded(bits: Any) -> Any:
    """Turns the bits of floats into integers of the same order, and back."""
    return bits ^ ((bits >> (bits.dtype.int_bitwidth - 1)) & bits.dtype._high)


class _Network:
    """The keys of a block while they are sorted along an axis, with the padding going last."""

    def __init__(self, x: Any, dim: Any, descending: Any) -> None:
        x = to_tensor(x)
        if x.dtype._is_pointer:
            raise refuse(f"only numbers can be sorted, not {described(x)}")
        self._kind: dtype = x.dtype
        self._axis = axis = axis_in(-1 if plain(dim) is None else dim, len(x._extents))
        self._descending = bool(plain(descending))
        self.extent = x._extents[axis]
        if x.dtype._is_float:
            x = _signs_folded(bits_as(x, _types.get_int_dtype(x.dtype.primitive_bitwidth, True)))
        elif x.dtype is int1:
            x = converted(x, _types.int32)
        else:  # An address or a mask made from the result must see the order that a store does.
            other = _types.get_int_dtype(x.dtype.int_bitwidth, not x.dtype._is_signed)
            x = converted(converted(x, other), x.dtype)
        x = filled(x, x.dtype._low if self._descending else x.dtype._high, [axis])
        self._keys = tensor(x._held, x.dtype, with_extent(x._extents, axis, padded(self.extent)))

    def _meet(self, distance: int) -> tuple[tensor, tensor]:
        """Of each key and the one at its index ^ `distance`: the earlier, and the later."""
        keys, shape = self._keys, self._keys._extents
        others = rearranged(Opcode.Exchange, keys, shape, distance * stride_of(shape, self._axis))
        low, high = (arithmetic(code, keys, others) for code in (Opcode.Min, Opcode.Max))
        return (high, low) if self._descending else (low, high)

    def _order(self, distance: int) -> None:
        shape = self._keys._extents
        highest = 1 << (distance.bit_length() - 1)
        is_first = (iota(shape[self._axis], self._axis, len(shape)) & highest) == 0
        self._keys = where(is_first, *self._meet(distance))

    def merge(self, run: int) -> None:
        """Sorts each bitonic run of that length."""
        while run := run // 2:
            self._order(run)

    def sort(self, run: int) -> None:
        """Sorts each run of that length."""
        for level in range(1, run.bit_length()):
            self._order(2**level - 1)
            self.merge(2 ** (level - 1))

    def keep_first(self, run: int) -> None:
        """Leaves the keys that come first of all, given sorted runs of that length."""
        axis = self._axis
        while (extent := (shape := self._keys._extents)[axis]) > run:
            pairs = (*shape[:axis], extent // (2 * run), 2 * run, *shape[axis + 1 :])
            better = sliced(reshaped(self._meet(2 * run - 1)[0], pairs), axis + 1, range(run))
            self._keys = reshaped(better, with_extent(shape, axis, extent // 2))
            self.merge(run)

    def values(self, count: int) -> tensor:
        keys = self._keys
        keys = tensor(keys._held, keys.dtype, with_extent(keys._extents, self._axis, count))
        if self._kind._is_float:
            return bits_as(_signs_folded(keys), self._kind)
        return converted(keys, int1) if self._kind is int1 else keys


@method
def sort(x: Any, dim: Any = None, descending: Any = False) -> tensor:
    """The block, sorted along one axis: the last, unless another is given."""
    network = _Network(x, dim, descending)
    network.sort(padded(network.extent))
    return network.values(network.extent)


def topk(x: Any, k: Any, dim: Any = None) -> tensor:
    """The `k` greatest along an axis, in descending order, and in the type that `max` gives."""
    network, k = _Network(x, dim, descending=True), known_integer(k, "`k`")
    if not 1 <= k <= network.extent:
        raise refuse(f"cannot take the greatest {k} of {network.extent} elements")
    network.sort(padded(k))
    network.keep_first(padded(k))
    return network.values(k) if k == network.extent else as_extreme(network.values(k))


def bitonic_merge(x: Any, dim: Any = None, descending: Any = False) -> tensor:
    """Sorts a block that rises and then falls along the axis, or is a rotation of one."""
    network = _Network(x, dim, descending)
    if network.extent == padded(network.extent):
        network.merge(network.extent)
    else:
        network.sort(padded(network.extent))
    return network.values(network.extent)
