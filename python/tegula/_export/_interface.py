"""The parameters of an exported function: how each is declared, described, checked and bound."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from .. import _native
from ._names import identifier, short_literal

_C_TYPES = {"bool": "bool", "float32": "float", "float64": "double"}
# The width, and the bits of the exponent.
_FLOAT_FORMATS = {
    "float16": (16, 5),
    "bfloat16": (16, 8),
    "float32": (32, 8),
    "float64": (64, 11),
    "float8_e4m3fn": (8, 4),
    "float8_e5m2": (8, 5),
}
STREAM = "struct CUstream_st*"


def _c_type(element: str, otherwise: str) -> str:
    return f"{element}_t" if "int" in element else _C_TYPES.get(element, otherwise)


def _bits(element: str) -> int:
    digits = re.search(r"\d+", element)
    return int(digits[0]) if digits else 8


def _sizes_text(sizes: Sequence[Any]) -> str:
    texts = [
        str(x.number) if x.parameter < 0 else "?" if x.number == 1 else f"?{{div={x.number}}}"
        for x in sizes
    ]
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def _boolean(value: bool) -> str:
    return "true" if value else "false"


@dataclasses.dataclass
class Parameter:
    """The header calls it by the user's name. The source, which has macros, numbers it."""

    c_type: str
    name: str
    variable: str
    about: list[str]


class Interface:
    """Gathers the C text for one parameter after another."""

    def __init__(self, executable: _native.Executable) -> None:
        self.executable = executable
        host: Any = executable.for_c()
        self.host = host
        self.parameters: list[Parameter] = []
        self.structures: dict[str, str] = {}
        self.tables: list[str] = []
        self.statements: list[str] = []
        self.results: list[str] = []
        self.notes: list[str] = []
        self.memories = 0
        self.stream = "NULL"
        self.uses_floats: bool = host.uses_floats

    def _add(self, c_type: str, name: str, *about: str) -> str:
        taken = {"error", *(parameter.name for parameter in self.parameters)}
        variable = f"a{len(self.parameters)}"
        self.parameters.append(Parameter(c_type, identifier(name, taken), variable, [*about]))
        return variable

    def _require(self, failure: str, name: str, conversion: str, value: str, rule: str) -> None:
        self.statements.append(
            f"if ({failure})\n    return tg_fail(call, TEGULA_BAD_ARGUMENT, "
            f'"`%s` is {conversion}, %s", {short_literal(name)}, {value}, {short_literal(rule)});'
        )

    def _specialised(self, failure: str, name: str, rule: str, is_wide: bool = False) -> None:
        """Of the latest parameter, an integer."""
        parameter = self.parameters[-1]
        parameter.about.append(f"must {rule}")
        cast = "unsigned long long" if is_wide else "long long"
        why = f"but must {rule}\n  the kernel was specialised for that when it was exported"
        self._require(
            failure, name, "%llu" if is_wide else "%lld", f"({cast}){parameter.variable}", why
        )

    def add_one(self, name: str) -> None:
        self._specialised(f"{self._add('int64_t', name)} != 1", name, "be 1")

    def add_number(self, argument: Any) -> None:
        name, element = argument.name, argument.element
        misfit = f"which does not fit its type, {element}"
        if element == "bool":
            bits = self._add("bool", name)
        elif element in _FLOAT_FORMATS:
            width, exponent = _FLOAT_FORMATS[element]
            self.uses_floats = True
            x = self._add(
                _c_type(element, "double"), name, *[f"rounded to {element}"] * (width < 32)
            )
            if width < 32:
                self._require(f"tg_overflows({width}, {exponent}, {x})", name, "%g", x, misfit)
            bits = f"tg_encode({width}, {exponent}, (long double){x})"
        else:
            # Any narrower type would let the caller's compiler cut a number short, unseen.
            is_wide = element == "uint64"
            fits = [f"must fit in {element}"] * (_bits(element) < 64)
            x = self._add("uint64_t" if is_wide else "int64_t", name, *fits)
            if fits:
                least = "0" if element[0] == "u" else f"{element.upper()}_MIN"
                failure = f"{x} < {least} || {x} > {element.upper()}_MAX"
                self._require(failure, name, "%lld", f"(long long){x}", misfit)
            if argument.is_natural and is_wide:
                self._specialised(f"{x} >> 63", name, "be below 2^63", is_wide)
            elif argument.is_natural and element[0] != "u":
                self._specialised(f"{x} < 0", name, "not be negative")
            if argument.divisor > 1:
                rule = f"be a multiple of {argument.divisor}"
                self._specialised(f"{x} % {argument.divisor} != 0", name, rule, is_wide)
            bits = f"(uint64_t){x}"
        self.statements.append(f"in[{argument.parameter}] = {bits};")

    def add_stream(self, argument: Any) -> None:
        x = self._add(STREAM, argument.name)
        self.statements.append(f"in[{argument.parameter}] = (uintptr_t){x};")

    def _structure(self, element: str, rank: int, is_const: bool) -> str:
        """A tensor of that rank, or a span for 0. Every export defines it alike."""
        kind = f"{element}_{rank}d" if rank else f"{element}_span"
        data = _c_type(element, "void")
        if rank:
            fields = f"  int64_t shape[{rank}];\n  int64_t strides[{rank}]; /* in elements */\n"
            lists = (", ".join(f"{x}[{i}]" for i in range(rank)) for x in ("shape", "strides"))
            values = "{{{}}}, {{{}}}".format(*lists)
        else:
            fields, values = "  size_t count; /* of elements from `data` to the last */\n", "count"
        const, mutable = f"tegula_const_{kind}", f"tegula_{kind}"
        self.structures[kind] = (
            f"#ifndef TEGULA_EXPORT_{kind.upper()}\n#define TEGULA_EXPORT_{kind.upper()}\n"
            f"typedef struct {const} {{\n  const {data}* data;\n{fields}}} {const};\n\n"
            f"typedef struct {mutable} {{\n  {data}* data;\n{fields}"
            f"#ifdef __cplusplus\n  operator {const}() const {{ return {{data, {values}}}; }}\n"
            f"#endif\n}} {mutable};\n#endif\n"
        )
        return const if is_const else mutable

    def add_memory(self, argument: Any, why_aligned: str) -> None:
        """A tensor if it has sizes, a span if only its start is used, and else a pointer."""
        element, sizes, rank = argument.element, argument.sizes, len(argument.sizes) // 2
        size = _bits(element) // 8
        layout = f"shape {_sizes_text(sizes[:rank])} and strides {_sizes_text(sizes[rank:])}"
        about = [layout] * (rank > 0) + [f"aligned to {argument.alignment} bytes"]
        about += [
            f"{'strides' if i >= rank else 'shape'}[{i % rank}] equals {x.equals}"
            for i, x in enumerate(sizes)
            if x.equals
        ]
        if rank or argument.kind == "start":
            c_type = self._structure(element, rank, not argument.is_written)
        else:
            c_type = f"{'const ' * (not argument.is_written)}{_c_type(element, 'void')}*"
            about.insert(0, element)
        x = self._add(c_type, argument.name, *about)

        if rank:
            rows = [
                f"    {{INT64_C({s.number}), {s.parameter}, {_boolean(s.is_narrow)}, "
                f"{_boolean(i < rank or getattr(s, 'is_natural', False))}, "
                f"{short_literal(s.equals) if s.equals else 'NULL'}}},\n"
                for i, s in enumerate(sizes)
            ]
            self.tables.append(f"static const tg_size tg_{x}_sizes[] = {{\n{''.join(rows)}}};")
        why = why_aligned if argument.alignment > size else "its elements must be"
        self.tables.append(
            f"static const tg_tensor tg_{x} = {{\n"
            f"    {', '.join(map(short_literal, (argument.name, why, layout)))},\n"
            f"    {argument.alignment}, {size}, {argument.parameter}, {rank}, "
            f"{argument.alias_class}, {_boolean(argument.is_written)}, "
            f"{f'tg_{x}_sizes' if rank else 'NULL'}}};"
        )
        if rank:
            binding = f"tg_bind_tensor(call, &tg_{x}, {x}.data, {x}.shape, {x}.strides"
        elif argument.kind == "start":
            binding = f"tg_bind_memory(call, &tg_{x}, {x}.data, {x}.count"
        else:
            count = f"{x} != NULL" if argument.kind == "pointer" else "1"
            binding = f"tg_bind_memory(call, &tg_{x}, {x}, {count}"
        self.statements.append(
            f"if (!{binding}, in, &memories[{self.memories}]))\n    return call->status;"
        )
        self.memories += 1

    def finish(self) -> None:
        """Adds what follows the function's own arguments: its results, and a stream."""
        for index, element in enumerate(self.host.results):
            name = f"result_{index}" if len(self.host.results) > 1 else "result"
            c_type = _c_type(element, "double")
            x = self._add(f"{c_type}*", name, f"gets the {element} that is returned, unless NULL")
            number = f"tg_signed(out[{index}])" if element.startswith("int") else f"out[{index}]"
            if element in _FLOAT_FORMATS:
                number = "tg_decode({}, {}, {})".format(*_FLOAT_FORMATS[element], number)
            self.results.append(f"if ({x}) *{x} = ({c_type}){number};")
        if self.host.takes_stream:
            self.stream = self._add(STREAM, "stream", "NULL is the default stream")


def of_host_function(executable: _native.Executable) -> Interface:
    """For a `cute.jit` function, whose signature says all that it assumes."""
    interface = Interface(executable)
    for argument in interface.host.arguments:
        if argument.kind == "number":
            interface.add_number(argument)
        elif argument.kind == "stream":
            interface.add_stream(argument)
        else:
            interface.add_memory(argument, "`assumed_align` claims")
    interface.finish()
    return interface
