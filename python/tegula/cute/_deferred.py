"""Arguments as they are while `torch.compile` traces, which cannot follow native code."""

from collections.abc import Sequence
from typing import Any, Self

from ._numeric import Numeric


def _defer_number(self: Numeric, x: Any) -> None:
    self._held = (x,)  # It is rounded when the graph runs, and until then is no number.


vars(Numeric.__init__)["_torchdynamo_inline"] = _defer_number


class DeferredTensor:
    """Remembers how a tensor was marked, for when the graph runs. It can only be passed on."""

    def __init__(self, tensor: Any, options: dict[str, Any]) -> None:
        self.tensor, self.options = tensor, options
        self.steps: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []

    def mark_layout_dynamic(self, *args: Any, **kwargs: Any) -> Self:
        self.steps.append(("mark_layout_dynamic", args, kwargs))
        return self

    def mark_compact_shape_dynamic(self, *args: Any, **kwargs: Any) -> Self:
        self.steps.append(("mark_compact_shape_dynamic", args, kwargs))
        return self

    def _retype(self, dtype: Any) -> None:
        self.steps.append(("__setattr__", ("element_type", dtype), {}))

    element_type = property(fset=_retype)


def mark(tensor: Any, options: dict[str, Any], steps: Sequence[Any]) -> Any:
    from .runtime import from_dlpack

    marked = from_dlpack(tensor, **options)
    for method, args, kwargs in steps:
        getattr(marked, method)(*args, **kwargs)
    return marked
