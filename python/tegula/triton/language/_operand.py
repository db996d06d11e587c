"""Tells type checkers of the operators that `tensor` and `constexpr` are given from tables."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:

    class Operand:
        __slots__ = ()

        def _one(self) -> Any: ...
        def _two(self, other: Any, /) -> Any: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _two
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _two
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _two
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = _two
        __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __getitem__ = _two
        __neg__ = __pos__ = __invert__ = __abs__ = __iter__ = _one

else:
    Operand = object
