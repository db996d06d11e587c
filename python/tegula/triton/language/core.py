"""Triton keeps most of the language in this module too."""

from typing import Any

from .. import language as _language
from ._constants import constexpr
from ._tensor import to_tensor
from ._types import get_int_dtype

__all__ = ["CONSTEXPR_0", "get_int_dtype", "to_tensor"]

CONSTEXPR_0 = constexpr(0)


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_language, name)
