"""Compiles a Triton kernel for export, and says in C what a launch from Python would look up."""

import inspect
import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from .. import _native, _tracer, cute
from .._errors import ArgumentError, CompileError, here
from .._tracer._flow import active_trace
from ..cute._numeric import DIALECT, Numeric, type_of
from ..triton import _options
from ..triton.runtime.autotuner import Autotuner
from ..triton.runtime.jit import JITFunction
from ._interface import Interface

_WHY_ALIGNED = "its example was when the kernel was exported"
Description = tuple[Any, ...]


def _refuse_wrapper(function: Any) -> None:
    name = function.__name__
    if isinstance(function, Autotuner):
        hint = f"launch it once, then export `{name}.fn` with `{name}.best_config.all_kwargs()`"
        raise here(CompileError, f"cannot export the autotuning of `{name}`\nhint: {hint}")
    hint = f"export `{name}.fn` with values for {', '.join(function.values)} that suit every call"
    raise here(CompileError, f"cannot export the heuristics of `{name}`\nhint: {hint}")


def _seen_by_grid(description: Description, values: Sequence[_native.Value]) -> Any:
    """Integers are computed with in 64 bits. Only a descriptor knows its shape."""
    match description:
        case "number", slot:
            number = type_of(values[slot].type.scalar)(values[slot])
            return cute.Int64(number) if number.is_integer and number.width > 1 else number
        case "pointer", *_:
            return _Pointer()
        case "tuple", example, parts:
            return getattr(example, "_make", tuple)([_seen_by_grid(x, values) for x in parts])
        case "descriptor", example, _, shape, _:
            extents = [_seen_by_grid(extent, values) for extent in shape]
            return SimpleNamespace(shape=extents, block_shape=example.block_shape)
    return description[1]


class _Pointer:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        hint = "hint: compute the grid from integer arguments"
        raise here(CompileError, f"an exported kernel's pointer has no `{name}`\n{hint}")


def _refuse_captured(grid: Any, named: dict[str, Description]) -> None:
    """A grid that closes over `n` would be right for the example's `n` alone."""
    if not inspect.isfunction(grid):
        return
    outside = inspect.getclosurevars(grid)
    defaults = list(inspect.signature(grid).parameters)[1:]
    for name in (*outside.nonlocals, *outside.globals, *defaults):
        if named.get(name, ("constant",))[0] not in ("constant", "one"):
            message = f"this grid reads `{name}` from outside, where it would be frozen"
            raise here(CompileError, f'{message}\nhint: read `meta["{name}"]`, its own argument')


def _traced_grid(grid: Any, named: dict[str, Description], values: Sequence[Any]) -> list[Any]:
    sizes = grid
    if callable(grid):
        _refuse_captured(grid, named)
        active_trace().dialect = DIALECT
        sizes = _tracer.call(grid, {name: _seen_by_grid(x, values) for name, x in named.items()})
    is_valid = isinstance(sizes, tuple | list) and 1 <= len(sizes) <= 3
    if not is_valid or not all(
        x.is_integer if isinstance(x, Numeric) else hasattr(x, "__index__") for x in sizes
    ):
        raise here(ArgumentError, f"`grid` must be a tuple of 1 to 3 integers, but is {sizes!r}")
    if callable(grid) and not any(map(_tracer._scalars.is_dynamic, sizes)):
        raise here(
            CompileError,
            f"this grid is {tuple(sizes)} whatever the kernel's arguments are\n"
            'hint: read sizes from its own argument, as in `meta["n"]`, or pass a tuple',
        )
    return [cute.Int64(size) for size in (*sizes, 1, 1)[:3]]


def _refuse_floats(interface: Interface) -> None:
    """Only a grid computes with them on the host, where they have 32 bits and Python's have 64."""
    if re.search(r"tg_(en|de)code\(32,", interface.host.text):
        message = "this grid computes with floats, which C would not round as Python does"
        raise here(CompileError, f"{message}\nhint: use `triton.cdiv` or `//`")


class _Describer:
    def __init__(self, kernel: _native.BlockKernel) -> None:
        self.interface = Interface(kernel.executable)
        self.slots = self.interface.host.arguments

    def add(self, name: str, description: Description) -> None:
        match description:
            case "number", slot:
                self.interface.add_number(self.slots[slot])
            case "one", _:
                self.interface.add_one(name)
            case "pointer", slot, _:
                self.interface.add_memory(self.slots[slot], _WHY_ALIGNED)
            case "tuple", _, parts:
                for index, part in enumerate(parts):
                    self.add(f"{name}[{index}]", part)
            case "descriptor", example, (_, slot, _), shape, strides:
                last = SimpleNamespace(number=1, parameter=-1, is_narrow=False, equals="")
                self.slots[slot].sizes = [*(self._size(x) for _, x in (*shape, *strides)), last]
                self.interface.add_memory(self.slots[slot], "a descriptor must be")
                self.interface.notes.append(f"{name}.block_shape = {list(example.block_shape)}")
            case _, constant:
                shown = getattr(constant, "__name__", None) or repr(constant)
                self.interface.notes.append(f"{name} = {shown[:200]}")

    def _size(self, slot: int) -> SimpleNamespace:
        number = self.slots[slot]
        return SimpleNamespace(
            number=number.divisor,
            parameter=number.parameter,
            is_narrow=number.element == "int32",
            is_natural=True,
            equals="",
        )

    def note_overlaps(self) -> None:
        bounded = [slot for slot in self.slots if slot.alias_class >= 0]
        for slot in bounded:
            others = [
                other.name
                for other in bounded
                if other.alias_class != slot.alias_class and slot.is_written
            ]
            if others:
                self.interface.notes.append(f"{slot.name} must not overlap {', '.join(others)}")


def interface_of(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], target: str | None, grid: Any
) -> Interface:
    if not isinstance(function, JITFunction):
        _refuse_wrapper(function)
    named: dict[str, Description] = {}

    def specialize(
        signature: Any, descriptions: Any, options: Any, watched: Any, implied: str, device: int
    ) -> Any:
        named.update(zip(function.arg_names, descriptions, strict=True))
        own_grid = None if grid is None else lambda values: _traced_grid(grid, named, values)
        chosen = target or implied
        return function._specialize(
            signature, descriptions, options, watched, chosen, device, own_grid
        )

    compiled = function._launcher_with(specialize).prepare(*args, **kwargs)[0]
    describer = _Describer(compiled._kernel)
    interface = describer.interface
    _refuse_floats(interface)
    for name, description in named.items():
        describer.add(name, description)
    *sizes, stream = describer.slots[-4:]
    for axis, size in zip("xyz", sizes if grid is None else (), strict=False):
        size.name = f"grid_{axis}"
        interface.add_number(size)
    interface.add_stream(stream)
    if grid is not None and not callable(grid):
        interface.notes.append(f"grid = {tuple(grid)}")
    options = _options.parse(compiled._given_options)
    interface.notes.append(f"num_warps = {options.num_warps}, num_stages = {options.num_stages}")
    describer.note_overlaps()
    interface.finish()
    return interface
