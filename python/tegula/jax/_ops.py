"""`tegula.ops` on JAX's arrays, with their derivatives."""

from collections.abc import Sequence
from typing import Any

import jax

from ..ops import _matmul
from ..ops._autograd import Backward, Forward
from ._calls import custom_call, is_array, varied, varying_axes


def _merged(arrays: Sequence[Any], constants: Sequence[Any]) -> list[Any]:
    return [y if x is None else x for x, y in zip(arrays, constants, strict=True)]


def _parted(values: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    return [x if is_array(x) else None for x in values], [
        None if is_array(x) else x for x in values
    ]


def apply(forward: Forward, backward: Backward, inputs: Sequence[Any]) -> Any:
    arrays, constants = _parted(inputs)

    @jax.custom_vjp
    def operation(*arrays: Any) -> Any:
        return custom_call(lambda *given: forward(None, *given)[0])(*_merged(arrays, constants))

    def record(*primals: Any) -> tuple[Any, Any]:
        given = _merged([None if each is None else each.value for each in primals], constants)
        if forward is _matmul.forward:
            _matmul.require_derivatives(given[3], given[0], given[4:])
        result, saved = custom_call(forward)(None, *given)
        needed = tuple(each is not None and each.perturbed for each in primals)
        kept, fixed = _parted(saved)
        return result, (kept, _Static((needed, *fixed)))

    def derive(residuals: Any, gradient: Any) -> tuple[Any, ...]:
        kept, static = residuals
        needed, *fixed = static.values
        if isinstance(gradient, jax.custom_derivatives.SymbolicZero):
            return (None,) * len(needed)
        found = custom_call(backward)(gradient, needed, *_merged(kept, fixed))
        return tuple(found[index] if wanted else None for index, wanted in enumerate(needed))

    operation.defvjp(record, derive, symbolic_zeros=True)
    axes = varying_axes(arrays)
    return operation(*(None if each is None else varied(each, axes) for each in arrays))


@jax.tree_util.register_static
class _Static:
    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Static) and self.values == other.values

    def __hash__(self) -> int:
        return hash(self.values)
