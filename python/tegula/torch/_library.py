"""Defines the operators in `torch.ops.tegula`."""

from collections.abc import Callable
from typing import Any

import torch

_library = torch.library.Library("tegula", "FRAGMENT")


def define(name: str, schema: str, real: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    # Kernels get strides as numbers, and results are laid out like their operands.
    tags = torch.Tag.needs_exact_strides, torch.Tag.pt2_compliant_tag
    _library.define(name + schema, tags=tags)
    _library.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tegula::{name}", fake, lib=_library)
    return getattr(torch.ops.tegula, name).default
