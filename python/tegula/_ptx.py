"""Loads anyone's PTX, and checks a launch's arguments against the kernel's parameters."""

import dataclasses
import math
import operator
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from . import _errors, _frameworks, _native
from ._errors import ArgumentError, CompileError
from ._native import Category

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*+(?:\(([^()]*+)\))?")
_TYPE = re.compile(r"\.([bsuf])(8|16|32|64|128)\b")
_NAME_AND_COUNT = re.compile(r"(?<![\w$%])([\w$%]++)\s*+(?:\[\s*(\w{1,12})\s*\]\s*)?$")
_FLOAT_FORMATS = {2: "e", 4: "f", 8: "d"}
_CURRENT_STREAM = 2**64 - 1


def _refuse(message: str) -> NoReturn:
    raise _errors.here(ArgumentError, message)


class _Parameter(NamedTuple):
    name: str
    kind: str  # "b", "s", "u" or "f", as in PTX, or "" for an array
    size: int

    def __str__(self) -> str:
        return f".{self.kind}{self.size * 8}" if self.kind else f"{self.size} bytes"


def _parse_parameter(declaration: str) -> _Parameter:
    element, named = _TYPE.search(declaration), _NAME_AND_COUNT.search(declaration)
    try:
        if element is not None and named is not None:
            size = int(element[2]) // 8 * int(named[2] or "1", 0)
            return _Parameter(named[1], "" if named[2] else element[1], size)
    except ValueError:
        pass
    raise _errors.here(CompileError, f"cannot read the parameter `{declaration.strip()[:80]}`")


@dataclasses.dataclass(frozen=True)
class TensorMap:
    """A TMA descriptor of `tensor`, for a parameter of 128 bytes. It is encoded at each launch.

    `box` has an extent for each dimension of the tensor, whose last stride must be 1. `swizzle` is
    0, 32, 64 or 128 bytes.
    """

    __module__ = "tegula"

    tensor: Any
    box: Sequence[int]
    swizzle: int = 0

    def __post_init__(self) -> None:
        if self.swizzle not in (0, 32, 64, 128):
            _refuse(f"`swizzle` must be 0, 32, 64 or 128, not {self.swizzle!r}")
        if not hasattr(self.box, "__iter__"):
            _refuse(f"`box` takes an extent for each dimension, not {self.box!r}")
        if not all(hasattr(extent, "__index__") and 0 < extent <= 256 for extent in self.box):
            _refuse(f"the extents of a box must be from 1 to 256, not {self.box!r}")


def _pack_number(number: float, parameter: _Parameter) -> bytes | None:
    bits = parameter.size * 8
    if parameter.kind == "f" or (parameter.kind == "b" and isinstance(number, float)):
        try:
            return struct.pack(f"<{_FLOAT_FORMATS[parameter.size]}", number)
        except (KeyError, OverflowError, struct.error):
            return None
    # Compilers declare signed parameters as .u32 too, so either range will do.
    if parameter.kind and isinstance(number, int) and -(2 ** (bits - 1)) <= number < 2**bits:
        return (number % 2**bits).to_bytes(parameter.size, "little")
    return None


def _pack(value: Any, parameter: _Parameter) -> tuple[Any, ...] | None:
    """What the native side takes for `value`, or None if that does not suit the parameter."""
    holds_address = parameter.size == 8 and parameter.kind != "f"
    if isinstance(value, TensorMap):
        fits = parameter.size == 128
        return (value.tensor, list(value.box), value.swizzle) if fits else None
    category = _frameworks.category_of(value)
    if category in (Category.Array, Category.Exported, Category.View):
        return (value,) if holds_address else None
    if category is Category.Marked and value._memory is not None:
        return (value._memory,) if holds_address else None
    packed: bytes | None
    if value is None:
        packed = bytes(8) if holds_address else None
    elif type(value) in (bool, int, float):
        packed = _pack_number(value, parameter)
    else:
        if hasattr(type(value), "numpy_dtype"):  # one of the dialects' scalars
            value = type(value).numpy_dtype(value.value)
        try:
            packed = value.tobytes() if hasattr(value, "dtype") else bytes(memoryview(value))
        except TypeError:
            return None
        is_float = "float" in type(value).__name__
        if category is Category.Typed or is_float:
            packed = packed if parameter.kind not in (("s", "u") if is_float else ("f",)) else None
    return (packed,) if packed and len(packed) == parameter.size else None


def _sizes(name: str, sizes: Any) -> list[int]:
    parts = list(sizes) if isinstance(sizes, tuple | list) else [sizes]
    if not 1 <= len(parts) <= 3 or not all(
        hasattr(x, "__index__") and abs(x) < 2**63 for x in parts
    ):
        _refuse(f"`{name}` takes 1 to 3 integers, but is {sizes!r}")
    return [*map(operator.index, parts), *[1] * (3 - len(parts))]


class PtxKernel:
    """One entry of a module."""

    def __init__(self, module: _native.PtxModule, name: str, declarations: str) -> None:
        self._module, self.name = module, name
        self._parameters = [_parse_parameter(x) for x in declarations.split(",") if x.strip()]

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(str, self._parameters))})"

    def launch(
        self,
        *args: Any,
        grid: Any,
        block: Any,
        smem: int = 0,
        cluster: Any = None,
        stream: Any = None,
        cooperative: bool = False,
        use_pdl: bool = False,
    ) -> None:
        """Runs the kernel where its tensors live. `smem` is its dynamic shared memory, in bytes.

        An argument is a tensor, a `TensorMap`, None for a null pointer, a Python number, or else
        has its parameter's size: a NumPy scalar, `bytes`, a `ctypes` structure.
        """
        if len(args) != len(self._parameters):
            _refuse(
                f"`{self.name}` takes {len(self._parameters)} arguments, not {len(args)}\n{self}"
            )
        values = []
        for index, (value, parameter) in enumerate(zip(args, self._parameters, strict=True)):
            packed = _pack(value, parameter)
            if packed is None:
                shown = repr(value) if isinstance(value, int | float) else type(value).__name__
                message = f"argument {index}, {shown}, does not suit `{parameter.name}`"
                _refuse(f"{message}, which is {parameter}\n{self}")
            values.append((parameter.name, *packed))
        sizes = [*_sizes("grid", grid), *_sizes("block", block)]
        sizes += [*_sizes("cluster", 1 if cluster is None else cluster)]
        sizes.append(math.prod(_sizes("smem", [smem])))
        handle = _CURRENT_STREAM if stream is None else _frameworks.stream_handle(stream)
        options = cluster is not None, bool(cooperative), bool(use_pdl)
        self._module.launch(self.name, values, sizes, handle, *options)


class PtxModule(Mapping[str, PtxKernel]):
    """The kernels of a module, by name. They share its `.global` variables on each device."""

    def __init__(self, text: str) -> None:
        self._module = _native.PtxModule(text)
        self._entries = dict(_ENTRY.findall(_COMMENT_OR_STRING.sub(" ", text)))

    def __getitem__(self, name: str) -> PtxKernel:
        if name not in self._entries:
            raise KeyError(f"there is no kernel `{name}`; the module has {list(self._entries)}")
        return PtxKernel(self._module, name, self._entries[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def load_ptx(text: str | bytes) -> PtxModule:
    """The kernels in PTX text from any compiler: `load_ptx(text)[name].launch(...)`."""
    if not isinstance(text, str | bytes):
        _refuse(f"`load_ptx` takes the text of a module, not {type(text).__name__}")
    text = text.encode(errors="replace") if isinstance(text, str) else text
    return PtxModule(text.decode(errors="replace").rstrip("\0"))
