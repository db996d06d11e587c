"""Tensor descriptors that are made on the host."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from ... import _native
from ..._errors import ArgumentError, here


@dataclasses.dataclass
class TensorDescriptor:
    """An argument through which a kernel loads and stores blocks of `base`.

    Each launch checks that the address and the pitches are multiples of 16 bytes, and that the last
    stride is 1. Loads outside `shape` give `padding`, which is "zero" or "nan".
    """

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    block_shape: Sequence[int]
    padding: str = "zero"

    def __post_init__(self) -> None:
        if not len(self.shape) == len(self.strides) == len(self.block_shape):
            parts = f"{list(self.shape)}, {list(self.strides)} and {list(self.block_shape)}"
            message = f"`shape`, `strides` and `block_shape` must have one length, but are {parts}"
            raise here(ArgumentError, message)
        if self.padding not in ("zero", "nan"):
            raise here(ArgumentError, f"`padding` is {self.padding!r}, but must be 'zero' or 'nan'")

    @classmethod
    def from_tensor(cls, tensor: Any, block_shape: Sequence[int], padding: str = "zero") -> Self:
        if hasattr(tensor, "stride"):
            return cls(tensor, tensor.shape, tensor.stride(), block_shape, padding)
        view = _native.describe(tensor)
        return cls(tensor, view.shape, view.strides, block_shape, padding)

    @property
    def dtype(self) -> Any:
        return self.base.dtype

    @property
    def device(self) -> Any:
        return getattr(self.base, "device", None)
