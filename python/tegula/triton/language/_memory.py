"""Loads, stores and atomic operations through pointers."""

from collections.abc import Callable
from typing import Any

from ..._native import Value, builder
from . import _types
from ._casts import as_element, converted
from ._constants import option, plain
from ._tensor import (
    Shape,
    common_shape,
    constant,
    described,
    fitted,
    method,
    tensor,
    to_tensor,
    within,
)
from ._types import dtype, int1, refuse

_EVICTIONS = {None: "", "": "", "evict_normal": ""} | {
    name: f".L1::{name}" for name in ("evict_first", "evict_last")
}
_LOAD_CACHES = {None: "", "": ""} | {name: name for name in (".ca", ".cg", ".cv")}
_STORE_CACHES = {None: "", "": ""} | {name: name for name in (".wb", ".cg", ".cs", ".wt")}
_ORDERINGS = {None: "acq_rel"} | {x: x for x in ("acquire", "release", "acq_rel", "relaxed")}
_SCOPES = {None: "gpu"} | {name: name for name in ("gpu", "cta", "sys")}


class Window:
    """A block of a strided tensor, which `load` and `store` take in place of pointers."""

    def _elements(self, boundary_check: Any) -> tuple[tensor, Any]:
        """The pointers, and the mask for the axes that are checked."""
        raise NotImplementedError


def pointee(pointer: Any, what: str, writes: bool = False) -> dtype:
    if not isinstance(pointer, tensor) or not pointer.dtype._is_pointer:
        raise refuse(f"`{what}` needs a pointer, not {described(pointer)}")
    if writes and pointer.dtype.const:
        raise refuse(f"`{what}` cannot write through a pointer that is `tl.const`")
    return _types.element_type(pointer.dtype.element_ty)


def _hints(cache_modifier: Any, eviction_policy: Any, caches: dict[Any, str]) -> str:
    eviction = option(eviction_policy, "an eviction policy", _EVICTIONS)
    return option(cache_modifier, "a cache modifier", caches) or eviction  # PTX allows only one


def _operands(pointer: tensor, mask: Any, *values: tensor) -> tuple[list[Value], Shape]:
    """What the IR's accesses take, with the padding masked off."""
    if mask is not None and (mask := to_tensor(mask)).dtype is not int1:
        raise refuse(f"a mask must be of type int1, not {mask.dtype}\nhint: compare it with 0")
    shape = common_shape(pointer, mask, *values)
    if (inside := within(shape)) is not None:
        mask = inside if mask is None else mask & inside
    guard = constant(True, int1) if mask is None else fitted(mask, int1, shape)
    data = [fitted(x, x.dtype, shape) for x in values]
    return [fitted(pointer, pointer.dtype, shape), guard, *data], shape


def _refuse_unused(what: str, kind: str, **arguments: Any) -> None:
    for name, argument in arguments.items():
        if isinstance(argument, tensor) or plain(argument) not in (None, "", (), []):
            raise refuse(f"`{what}` takes no `{name}` with {kind}")


def padding_value(padding_option: Any, kind: dtype) -> float:
    choices = {None: 0, "": 0, "zero": 0, "nan": float("nan")}
    number = option(padding_option, "a padding option", choices)
    if number and not kind._is_float:
        raise refuse(f"a block of {kind} cannot be padded with NaN")
    return number


def load(
    pointer: Any,
    mask: Any = None,
    other: Any = None,
    boundary_check: Any = (),
    padding_option: Any = "",
    cache_modifier: Any = "",
    eviction_policy: Any = "",
    volatile: Any = False,
) -> Any:
    """What the pointers point at; where the mask is false, `other` or zero, with no access."""
    if isinstance(pointer, Window):
        _refuse_unused("load", "a block pointer", mask=mask, other=other)
        pointer, mask = pointer._elements(boundary_check)
        other = padding_value(padding_option, pointee(pointer, "load"))
    elif boundary_check or padding_option:
        unused = {"boundary_check": boundary_check, "padding_option": padding_option}
        _refuse_unused("load", "plain pointers", **unused)
    kind = pointee(pointer, "load")
    stored = _types.int8 if kind is int1 else kind
    fallback = tensor(constant(0, stored), stored) if other is None else as_element(other, kind)
    operands, shape = _operands(pointer, mask, fallback)
    hints = _hints(cache_modifier, eviction_policy, _LOAD_CACHES)
    how = (".volatile", "") if plain(volatile) else ("", hints)
    result = tensor(builder().block_load(operands, *how), stored, shape)
    result._is_zero_padded = fallback._constant == 0
    return result if stored is kind else converted(result, kind)


@method
def store(
    pointer: Any,
    value: Any,
    mask: Any = None,
    boundary_check: Any = (),
    cache_modifier: Any = "",
    eviction_policy: Any = "",
) -> None:
    """Writes `value`, cast to the type that is pointed at, where the mask is true."""
    if isinstance(pointer, Window):
        _refuse_unused("store", "a block pointer", mask=mask)
        pointer, mask = pointer._elements(boundary_check)
        if common_shape(pointer, to_tensor(value)) != pointer._extents:
            raise refuse(f"{described(value)} does not fit a block of {list(pointer._extents)}")
    elif boundary_check:
        _refuse_unused("store", "plain pointers", boundary_check=boundary_check)
    value = as_element(value, pointee(pointer, "store", writes=True))
    if not pointer._extents and value.numel > 1:
        raise refuse(f"{described(value)} cannot be stored through one pointer")
    operands, _ = _operands(pointer, mask, value)
    builder().block_store(operands, _hints(cache_modifier, eviction_policy, _STORE_CACHES))


_INTEGERS = "int32", "uint32", "int64", "uint64"
_WORDS = *_INTEGERS, "fp32", "fp64"
# For each atomic operation, the IR's name for it and the types that it takes.
_ATOMICS = {
    "add": ("add", (*_WORDS, "fp16", "bf16")),
    "max": ("max", (*_WORDS, "fp16", "bf16")),
    "min": ("min", (*_WORDS, "fp16", "bf16")),
    "and": ("and", _INTEGERS),
    "or": ("or", _INTEGERS),
    "xor": ("xor", _INTEGERS),
    "xchg": ("exch", _WORDS),
    "cas": ("cas", (*_WORDS, "int16", "uint16", "fp16", "bf16")),
}


def atomic(name: str, pointer: Any, values: Any, mask: Any, sem: Any, scope: Any) -> tensor:
    code, allowed = _ATOMICS[name]
    kind = pointee(pointer, f"atomic_{name}", writes=True)
    if kind.name not in allowed:
        raise refuse(f"`atomic_{name}` cannot work on {kind}, only on {', '.join(allowed)}")
    operands, shape = _operands(pointer, mask, *(as_element(x, kind) for x in values))
    how = option(sem, "a memory ordering", _ORDERINGS), option(scope, "a scope", _SCOPES)
    return tensor(builder().block_atomic(operands, f"atomic_{code}", *how), kind, shape)


def _update(name: str) -> Callable[..., tensor]:
    def update(
        pointer: Any, val: Any, mask: Any = None, sem: Any = None, scope: Any = None
    ) -> tensor:
        """Updates each element atomically, and gives what was there."""
        return atomic(name, pointer, [val], mask, sem, scope)

    update.__name__ = update.__qualname__ = f"atomic_{name}"
    return method(update)


atomic_add = _update("add")
atomic_max = _update("max")
atomic_min = _update("min")
atomic_and = _update("and")
atomic_or = _update("or")
atomic_xor = _update("xor")
atomic_xchg = _update("xchg")


@method
def atomic_cas(pointer: Any, cmp: Any, val: Any, sem: Any = None, scope: Any = None) -> tensor:
    """Writes `val` where memory holds `cmp`, and gives what was there."""
    return atomic("cas", pointer, [cmp, val], None, sem, scope)
