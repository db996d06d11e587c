"""Keeps what a GPU's memory held before trials, and puts it back."""

from collections.abc import Iterable, Iterator
from typing import Any

from .. import _checking, _frameworks, _native
from ._arguments import tensors_in
from ._timing import Stopwatch

_LARGEST_STORAGE = 2**30  # of a larger one, only the view is put back
_LARGEST_TABLE = 2**20  # bytes; a larger tensor is taken to hold no addresses


def _integers_in(value: Any) -> Iterator[int]:
    if isinstance(value, tuple | list):
        for part in value:
            yield from _integers_in(part)
    elif type(value) is int:
        yield value


class Copies:
    def __init__(self, watch: Stopwatch) -> None:
        self._watch, self._device = watch, watch.device
        self._kept: dict[tuple[int, int], _native.GpuBuffer] = {}
        self._has_all = False
        # Another stream may still be writing a neighbour of a tensor, which is copied with it.
        _native.wait_for_gpu(self._device)

    def _keep(self, address: int, size: int) -> None:
        if size and (address, size) not in self._kept:
            copy = self._kept[address, size] = self._watch.buffer(size)
            copy.copy_from(address)

    def keep(self, tensors: Iterable[_native.TensorView]) -> None:
        """Programs reach outside their views on purpose, so this takes storages where it can."""
        for tensor in (x for x in tensors if x.device == self._device):
            if tensor.source is None:
                self._keep(*_native.allocation_around(tensor.address, self._device))
                continue
            storage = _frameworks.storage(tensor.source)
            self._keep(*(storage if storage and storage[1] <= _LARGEST_STORAGE else tensor.span))

    def keep_all_reached(self, arguments: list[Any]) -> None:
        """Nothing marks an integer as an address, so any that lies in an allocation counts."""
        if self._has_all:
            return
        self._has_all = True
        tensors = list(tensors_in([arguments, [x for _, x in _checking.reachable_tensors()]]))
        self.keep(tensors)
        for number in _integers_in(arguments):
            if 0 < number < 2**64:
                self._keep(*_native.allocation_around(number, self._device))
        for table in tensors:
            holds_words = table.scalar in (_native.Scalar.I64, _native.Scalar.U64)
            address, size = table.span
            if holds_words and table.device == self._device and 0 < size <= _LARGEST_TABLE:
                for allocation in _native.allocations_listed_in(address, size, self._device):
                    self._keep(*allocation)

    def restore(self) -> None:
        # Where copies overlap, the earliest is the one that no hook has changed.
        for (address, _), copy in reversed(self._kept.items()):
            copy.copy_to(address)
