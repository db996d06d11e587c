"""Finds which of its tensors a function writes, by running it on fake ones."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from .. import _native, _rehearsal
from ..triton._arguments import scalar_of

_GUESSED_SIZE = 64  # for one that depends on data


class _FakeRehearsal(_rehearsal.Rehearsal):
    tries_all = True

    def __init__(self) -> None:
        super().__init__()
        self._numbers: dict[Any, int] = {}

    def number_of(self, tensor: Any) -> int:
        return self._numbers.setdefault(tensor.untyped_storage(), len(self._numbers))

    def view_of(self, tensor: Any) -> _native.TensorView:
        scalar = scalar_of(tensor.dtype)
        if scalar is None:
            raise TypeError(f"{tensor.dtype} is not supported")
        offset = tensor.storage_offset() * tensor.element_size()
        address = _rehearsal.address_of(self.number_of(tensor)) + offset
        device = tensor.device.index if tensor.is_cuda else _native.CPU
        return _native.TensorView.like(address, scalar, tensor.shape, tensor.stride(), device)


def _example(size: Any) -> int:
    """What a symbolic size is in the call that is being traced. Reading it adds no guard."""
    if isinstance(size, int):
        return size
    return _GUESSED_SIZE if size.node.hint is None else int(size.node.hint)


def find_written(
    run: Callable[[list[Any], list[int]], None], tensors: Sequence[Any], sizes: Sequence[Any]
) -> list[bool]:
    """For each tensor, whether `run(tensors, sizes)` may write it."""
    layouts = [
        ([*map(_example, each.shape)], [*map(_example, each.stride())], each.dtype, each.device)
        for each in tensors
    ]
    numbers = [*map(_example, sizes)]

    def rehearse() -> list[bool]:
        rehearsal = _FakeRehearsal()
        with FakeTensorMode(), _rehearsal.intercepting(rehearsal):
            fakes = [
                torch.empty_strided(shape, strides, dtype=dtype, device=device)
                for shape, strides, dtype, device in layouts
            ]
            versions = [each._version for each in fakes]
            run(fakes, numbers)
        written = rehearsal.written()
        # A hook may write with PyTorch's own operations.
        return [
            rehearsal.number_of(each) in written or each._version != version
            for each, version in zip(fakes, versions, strict=True)
        ]

    # A new thread is free of all the modes in which PyTorch is tracing this one.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(rehearse).result()


def _shares_storage(first: Any, second: Any) -> bool:
    """In the stage that replaces writes by copies, which is the one that must know."""
    are_functional = isinstance(first, FunctionalTensor) and isinstance(second, FunctionalTensor)
    return are_functional and torch._C._is_alias_of(first.elem, second.elem)


def _is_same(first: Any, second: Any) -> bool:
    if not _shares_storage(first, second) or first.dtype != second.dtype:
        return first is second
    layouts = ((tuple(x.shape), x.stride(), x.storage_offset()) for x in (first, second))
    return statically_known_true(sym_eq(*layouts))


def distinct_tensors(leaves: Sequence[Any]) -> tuple[list[Any], dict[int, int]]:
    """Gives them, and the place among them of each leaf that is a tensor."""
    tensors: list[Any] = []
    places = {}
    for index, leaf in enumerate(leaves):
        if torch.is_tensor(leaf):
            same = (place for place, each in enumerate(tensors) if _is_same(each, leaf))
            places[index] = next(same, len(tensors))
            tensors += [leaf] * (places[index] == len(tensors))
    return tensors, places


def raise_versions(tensors: Sequence[Any]) -> None:
    """As a real launch does, so that autograd will not use the values that it has overwritten."""
    if torch._C._is_fwd_grad_enabled():  # It is not in the `forward` of an `autograd.Function`.
        traced = [each for each in tensors if isinstance(each, FunctionalTensor)]
        torch.autograd.graph.increment_version(traced)


def _base(tensor: Any) -> Any:
    bases = tensor._base, getattr(tensor, "_inference_mode_base", None), tensor
    return next(base for base in bases if base is not None)


def with_aliases(name: str, tensors: Sequence[Any], flags: Sequence[bool]) -> list[bool]:
    """Marks the other views of what is written too, so that they stay views of any copy of it."""
    written = [each for each, flag in zip(tensors, flags, strict=True) if flag]
    for each in tensors:
        if any(_shares_storage(each, x) and _base(each) is not _base(x) for x in written):
            _rehearsal.refuse(
                f"`{name}` writes to memory that two of its tensors share, but PyTorch does not "
                "count them as views of one\nhint: leave out `detach()`, or `view(dtype)`"
            )
    return [any(_base(each) is _base(x) for x in written) for each in tensors]
