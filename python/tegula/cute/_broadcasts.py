"""Warns where elements that share a register, under a stride of 0, are given different values."""

from typing import Any

from .._errors import warn_here
from .._native import Value
from ._layout import Layout
from ._pointer import AddressSpace, Pointer
from ._tuples import identity, leaves


def _modes(tensor: Any) -> list[tuple[Any, bool]]:
    """Each extent, and whether its stride is 0. Empty unless the layout is plain and has one."""
    layout = tensor.layout
    if type(layout) is not Layout:
        return []
    pairs = zip(leaves(layout.shape), leaves(layout.stride), strict=True)
    modes = [(n, type(step) is int and step == 0) for n, step in pairs if identity(n) != 1]
    return modes if any(is_broadcast for _, is_broadcast in modes) else []


def representatives(tensor: Any, values: list[Value]) -> list[Value]:
    """`values`, with that of the first element at each address in place of the others there."""
    if not (modes := _modes(tensor)):
        return values
    firsts = [0]
    for extent, is_broadcast in modes:
        step = 0 if is_broadcast else len(firsts)
        firsts = [first + step * i for i in range(extent) for first in firsts]
    return [values[first] for first in firsts]


def _is_in_registers(tensor: Any) -> bool:
    return isinstance(tensor.iterator, Pointer) and tensor.memspace is AddressSpace.rmem


def _warn(tensor: Any) -> None:
    warn_here(
        f"the register tensor {tensor.layout} has a stride of 0, so it keeps only the last of the "
        "values along that mode: make it with `make_rmem_tensor(shape, dtype)`"
    )


def check_store(tensor: Any, values: list[Value]) -> None:
    if _is_in_registers(tensor) and representatives(tensor, values) != values:
        _warn(tensor)


def check_copy(source: Any, destination: Any) -> None:
    if _is_in_registers(destination) and _modes(destination) and not _modes(source):
        _warn(destination)
