"""The answer for a name that the language lacks."""

import difflib
from collections.abc import Iterable

# Names that Triton has, by what to use in their place.
_UNSUPPORTED = {
    "`libdevice` or `inline_asm_elementwise`": "extern extern_elementwise dispatch",
    "a function with `triton.jit`": "builtin base_type base_value semantic",
    "`dtype` and `pointer_type`": "str_to_ty constexpr_type tuple_type tensor_descriptor_type",
    "Python's own slices": "slice slice_type",
    "a tuple, or a plain class": "_aggregate",
}


def missing(name: str, known: Iterable[str]) -> AttributeError:
    for instead, names in _UNSUPPORTED.items():
        if name in names.split():
            return AttributeError(f"Triton's `tl.{name}` is not supported: use {instead}")
    close = [] if name.startswith("_") else difflib.get_close_matches(name, list(known), 1)
    guess = f"; did you mean `tl.{close[0]}`?" if close else ""
    return AttributeError(f"there is no `tl.{name}`{guess}")
