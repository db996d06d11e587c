"""What the lanes of a warp do together: shuffles, votes, reductions and elections."""

import operator
from collections.abc import Callable
from typing import Any

from ... import _errors, _native
from ..._tracer import when
from .._numeric import Int32, Integer, Uint32, as_numeric, from_value, maximum, minimum
from .._surface import operation
from .._values import TensorSSA, unwidened
from ._indices import FULL_MASK, WARP_SIZE
from ._intrinsics import choice, compute, run


def _shuffle(mode: str, value: Any, offset: Any, mask: Any, mask_and_clamp: Any) -> Any:
    def move(piece: Any) -> _native.Value:
        return _native.intrinsic("shuffle", (piece, offset, mask_and_clamp, mask), (mode,))[0]

    if isinstance(value, TensorSSA):
        return TensorSSA([move(piece) for piece in value._values], value.shape, value.dtype)
    value = as_numeric(value)
    return from_value(move(value), type(value))


@operation
def shuffle_sync(value: Any, offset: Any, mask: Any = FULL_MASK, mask_and_clamp: Any = 31) -> Any:
    """`value` as lane `offset` has it."""
    return _shuffle("idx", value, offset, mask, mask_and_clamp)


@operation
def shuffle_sync_up(value: Any, offset: Any, mask: Any = FULL_MASK, mask_and_clamp: Any = 0) -> Any:
    """`value` from `offset` lanes lower; a lane with no such neighbour keeps its own."""
    return _shuffle("up", value, offset, mask, mask_and_clamp)


@operation
def shuffle_sync_down(
    value: Any, offset: Any, mask: Any = FULL_MASK, mask_and_clamp: Any = 31
) -> Any:
    """`value` from `offset` lanes higher; a lane with no such neighbour keeps its own."""
    return _shuffle("down", value, offset, mask, mask_and_clamp)


@operation
def shuffle_sync_bfly(
    value: Any, offset: Any, mask: Any = FULL_MASK, mask_and_clamp: Any = 31
) -> Any:
    """`value` from lane `lane ^ offset`."""
    return _shuffle("bfly", value, offset, mask, mask_and_clamp)


@operation
def make_warp_uniform(value: Any) -> Any:
    """Lane 0's `value`. The assembler can keep what follows from it in a warp's own registers."""
    value = as_numeric(value)
    return value if value._constant is not None else _shuffle("idx", value, 0, FULL_MASK, 31)


@operation
def vote_ballot_sync(pred: Any, mask: Any = FULL_MASK) -> Int32:
    """A bit for each lane where `pred` holds."""
    return compute("ballot", pred, mask)


@operation
def vote_any_sync(pred: Any, mask: Any = FULL_MASK) -> Any:
    return compute("vote", pred, mask, modifiers=("any",))


@operation
def vote_all_sync(pred: Any, mask: Any = FULL_MASK) -> Any:
    return compute("vote", pred, mask, modifiers=("all",))


@operation
def vote_uni_sync(pred: Any, mask: Any = FULL_MASK) -> Any:
    """Whether `pred` is the same in all lanes."""
    return compute("vote", pred, mask, modifiers=("uni",))


@operation
def match_any_sync(value: Any, mask: Any = FULL_MASK) -> Int32:
    """A bit for each lane whose `value` has the same bits as this one's."""
    return compute("match_any", value, mask)


@operation
def activemask() -> Int32:
    return compute("active_mask")


@operation
def sync_warp(mask: Any = FULL_MASK) -> None:
    run("sync_warp", mask)


@operation
def elect_one() -> Any:
    """A `with` block that one lane runs. All 32 must reach it."""
    return when(compute("elect"))


@operation
def warp_reduction(
    val: Any, op: Callable[[Any, Any], Any], threads_in_group: int = WARP_SIZE
) -> Any:
    """Gives each lane the reduction by `op` of its aligned group of lanes."""
    if not isinstance(threads_in_group, int) or threads_in_group not in (1, 2, 4, 8, 16, 32):
        message = f"threads_in_group must be a power of two up to 32, not {threads_in_group!r}"
        raise _errors.here(_errors.CompileError, message)
    offset = threads_in_group // 2
    while offset:
        val = op(val, _shuffle("bfly", val, offset, FULL_MASK, 31))
        offset //= 2
    # Otherwise an address would see each lane's own term in 64 bits, and the others' wrapped.
    if isinstance(val, TensorSSA):
        return TensorSSA(unwidened(list(val._values), val.dtype), val.shape, val.dtype)
    if isinstance(val, Integer):
        return from_value(unwidened([val._value], type(val))[0], type(val))
    return val


def _each(op: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if not isinstance(a, TensorSSA):
            return op(a, b)
        pairs = zip(a._values, b._values, strict=True)
        return TensorSSA([op(*map(from_value, pair))._value for pair in pairs], a.shape, a.dtype)

    return apply


@operation
def warp_reduction_sum(val: Any, threads_in_group: int = WARP_SIZE) -> Any:
    return warp_reduction(val, operator.add, threads_in_group)


@operation
def warp_reduction_max(val: Any, threads_in_group: int = WARP_SIZE) -> Any:
    return warp_reduction(val, _each(maximum), threads_in_group)


@operation
def warp_reduction_min(val: Any, threads_in_group: int = WARP_SIZE) -> Any:
    return warp_reduction(val, _each(minimum), threads_in_group)


@operation
def warp_redux_sync(value: Any, kind: Any, mask_and_clamp: Any = FULL_MASK) -> Any:
    """Reduces 32-bit integers over the lanes in the mask, in one instruction."""
    kinds = ("add", "min", "max", "umin", "umax", "and", "or", "xor")
    kind, value = choice(kind, "kind", kinds), as_numeric(value)
    if kind in ("umin", "umax") and type(value) is Int32:
        unsigned = value.bitcast(Uint32)
        return compute("redux", unsigned, mask_and_clamp, modifiers=(kind[1:],)).bitcast(Int32)
    name = "redux_bits" if kind in ("and", "or", "xor") else "redux"
    return compute(name, value, mask_and_clamp, modifiers=(kind.removeprefix("u"),))


shuffle_sync_op = shuffle_sync
