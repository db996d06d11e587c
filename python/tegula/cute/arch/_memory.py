"""Single accesses with a stated ordering, atomics, and shared memory by the byte."""

from typing import Any

from ... import _errors, _native
from ..._errors import CompileError
from .._numeric import as_numeric, from_value, implicit
from .._pointer import Pointer
from .._surface import operation
from .._values import TensorSSA
from ._intrinsics import choice, compute, run, word

_SCOPES = ("gpu", "cta", "cluster", "sys")
_EVICTIONS = ("evict_normal", "evict_first", "evict_last", "evict_unchanged", "evict_no_allocate")


def _unswizzled(ptr: Any) -> _native.Value:
    value = getattr(ptr, "_value", ptr)
    if not isinstance(value, _native.Value) or value.type.scalar is not _native.Scalar.Pointer:
        raise _errors.here(CompileError, f"expected a pointer, not a {type(ptr).__name__}")
    return value


def _address(ptr: Any) -> _native.Value:
    """Where the element at `ptr` lies."""
    if isinstance(ptr, Pointer):
        ptr._check_is_start()
    address, swizzle = _unswizzled(ptr), getattr(ptr, "_swizzle", None)
    if swizzle is None:
        return address
    return _native.builder().pointer_add(address, swizzle(ptr.toint()) - ptr.toint())


def _as_element(ptr: Any, x: Any) -> Any:
    """A value for the memory at `ptr`. An integer of the element's width keeps its own sign."""
    number = as_numeric(x)
    dtype = getattr(ptr, "dtype", type(number))
    if dtype.is_integer and number.is_float:
        raise _errors.here(CompileError, f"a pointer to {dtype} cannot take a {type(number)}")
    keeps_type = number is x and dtype.is_integer and number.width == dtype.width
    return number if keeps_type else implicit(x, dtype)


def _ordering(sem: Any, scope: Any, strong: str) -> str:
    sem = choice(sem, "sem", ("weak", "relaxed", strong, "volatile"))
    if sem in ("weak", "volatile"):
        if scope is not None:
            raise _errors.here(CompileError, f"a scope needs sem='relaxed' or sem={strong!r}")
        return ".volatile" if sem == "volatile" else ""
    return f".{sem}.{choice(scope, 'scope', _SCOPES)}"


def _hints(ordering: str, cop: Any, operators: tuple[str, ...], eviction: Any) -> str:
    if cop is not None and (ordering or eviction is not None):
        raise _errors.here(CompileError, "cop cannot be combined with sem or an eviction priority")
    if cop is not None:
        return "." + choice(cop, "cop", operators)
    if eviction is None:
        return ""
    if ordering == ".volatile":
        raise _errors.here(CompileError, "a volatile access cannot have an eviction priority")
    chosen = choice(eviction, "level1_eviction_priority", _EVICTIONS)
    return ".L1::" + chosen.replace("evict_no_", "no_")


def _in_space(ptr: Any, ss: Any) -> _native.Value:
    address = _address(ptr)
    if ss is None or choice(ss, "ss", ("cta", "cluster")) == "cta":
        return address
    return _native.builder().space_cast(address, _native.Space.Cluster)


@operation
def load(
    ptr: Any,
    dtype: Any = None,
    *,
    sem: Any = None,
    scope: Any = None,
    level1_eviction_priority: Any = None,
    cop: Any = None,
    ss: Any = None,
    level_prefetch_size: Any = None,
) -> Any:
    """One scalar, of the pointer's type unless `dtype` says otherwise."""
    address = _in_space(ptr, ss)
    ordering = _ordering(sem, scope, "acquire")
    hints = _hints(ordering, cop, ("ca", "cg", "cs", "lu", "cv"), level1_eviction_priority)
    if level_prefetch_size is not None:
        size = choice(
            level_prefetch_size, "the prefetch size", ("size_64b", "size_128b", "size_256b")
        )
        hints += ".L2::" + size.removeprefix("size_").upper()
    dtype = dtype or ptr.dtype
    return from_value(_native.builder().load(address, dtype._scalar, ordering, hints), dtype)


@operation
def store(
    ptr: Any,
    val: Any,
    *,
    level1_eviction_priority: Any = None,
    cop: Any = None,
    ss: Any = None,
    sem: Any = None,
    scope: Any = None,
) -> None:
    """Writes a scalar in its own type, or a Python number in the pointer's."""
    address = _in_space(ptr, ss)
    ordering = _ordering(sem, scope, "release")
    hints = _hints(ordering, cop, ("wb", "cg", "cs", "wt"), level1_eviction_priority)
    value = _as_element(ptr, val) if isinstance(val, int | float) else as_numeric(val)
    _native.builder().store(address, value, ordering, hints)


def _atomic(name: str, ptr: Any, values: tuple[Any, ...], sem: Any, scope: Any) -> Any:
    address = _address(ptr)
    if isinstance(values[0], TensorSSA) and len(values) == 1:
        vector = values[0]
        pieces = enumerate(map(from_value, vector._values))
        old = [_atomic(name, ptr + i, (piece,), sem, scope) for i, piece in pieces]
        return TensorSSA([x._value for x in old], vector.shape, type(old[0]))
    first = _as_element(ptr, values[0])
    operands = (address, first, *(implicit(x, type(first)) for x in values[1:]))
    modifiers = (word(sem, "relaxed"), word(scope, "gpu"))
    return from_value(_native.intrinsic(name, operands, modifiers)[0], type(first))


def _updater(name: str) -> Any:
    def update(ptr: Any, val: Any, *, sem: Any = None, scope: Any = None) -> Any:
        """Updates the element at `ptr` in one step, and gives the value that it had."""
        return _atomic(name, ptr, (val,), sem, scope)

    update.__name__ = update.__qualname__ = name
    return operation(update)


atomic_add = _updater("atomic_add")
atomic_and = _updater("atomic_and")
atomic_or = _updater("atomic_or")
atomic_xor = _updater("atomic_xor")
atomic_max = _updater("atomic_max")
atomic_min = _updater("atomic_min")
atomic_inc = _updater("atomic_inc")
atomic_dec = _updater("atomic_dec")
atomic_exch = _updater("atomic_exch")


@operation
def atomic_max_float32(ptr: Any, value: Any, *, positive_only: bool = True) -> Any:
    """`atomic_max`, which is right for either sign."""
    return atomic_max(ptr, value)


@operation
def atomic_cas(ptr: Any, cmp: Any, val: Any, *, sem: Any = None, scope: Any = None) -> Any:
    """Writes `val` if the element has the bits of `cmp`, and gives the value that it had."""
    return _atomic("atomic_cas", ptr, (cmp, val), sem, scope)


@operation
def prefetch(ptr: Any) -> None:
    """Starts bringing the line at a global address into the L2 cache."""
    run("prefetch", _address(ptr))


@operation
def mapa(ptr: Any, cta_rank_in_cluster: Any) -> Pointer:
    """The same place in the shared memory of another block of the cluster."""
    return ptr._at(_native.intrinsic("mapa", (_unswizzled(ptr), cta_rank_in_cluster))[0])


map_dsmem_ptr = mapa


@operation
def alloc_smem(element_type: Any, size_in_elems: int, alignment: int | None = None) -> Pointer:
    size = int(size_in_elems) * element_type.bytes
    alignment = max(alignment or 1, element_type.bytes)
    address = _native.builder().allocate_shared("alloc_smem", element_type._scalar, size, alignment)
    return Pointer(address, element_type)


@operation
def get_dyn_smem(element_type: Any, alignment: int | None = None) -> Pointer:
    """The start of the launch's `smem=` bytes, which lie apart from all that is allocated."""
    if alignment is not None and (alignment < 1 or 1024 % alignment):
        message = f"alignment must be a power of two up to 1024, not {alignment}"
        raise _errors.here(CompileError, message)
    address = _native.intrinsic("dynamic_shared")[0]
    return Pointer(_native.builder().claim(address, 1024, "get_dyn_smem"), element_type)


@operation
def get_dyn_smem_size() -> Any:
    return compute("dynamic_shared_bytes")
