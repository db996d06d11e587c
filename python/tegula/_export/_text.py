"""Puts together the header and the source of an export."""

from pathlib import Path
from typing import Any

from .. import __version__
from ._interface import STREAM, Interface
from ._names import comment, literal, place, short_literal

# C allows a literal 4,095 bytes, and a character of PTX may take four.
_LONGEST_LINE, _LONGEST_PIECE = 1000, 4000
_MAP_BYTES = 128


def _part(name: str) -> str:
    return (Path(__file__).parent / "c" / name).read_text(encoding="ascii")


def _origin(interface: Interface) -> str:
    name, target = comment(interface.executable.name), interface.executable.target
    return f"/* `{name}` for {target}, exported by Tegula {__version__}. Do not edit. */\n"


def _prototype(name: str, parameters: list[str]) -> str:
    listed = ",\n    ".join([*parameters, "tegula_error* error"])
    return f"tegula_status {name}(\n    {listed})"


def header(name: str, interface: Interface) -> str:
    parameters = interface.parameters
    width = max((len(x.name) for x in parameters if x.about), default=0)
    lines = [
        "Checks the arguments, and then launches in the current context without waiting.",
        "Any thread may call it. `error` gets the reason for a failure, unless it is NULL.",
        *[""] * (width > 0),
        *(f"  {x.name:{width}}  {'; '.join(x.about)}" for x in parameters if x.about),
        *[""] * bool(interface.notes),
        *(f"  {note}" for note in interface.notes),
    ]
    described = "\n".join(f" * {comment(line)}".rstrip() for line in lines)
    guard = f"TEGULA_EXPORTED_{name}"
    return "\n".join(
        [
            f"{_origin(interface)}#ifndef {guard}\n#define {guard}\n",
            "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n",
            _part("common.h"),
            *interface.structures.values(),
            '#ifdef __cplusplus\nextern "C" {\n#endif\n',
            f"/*\n{described}\n */",
            _prototype(name, [f"{x.c_type} {x.name}" for x in parameters]) + ";\n",
            "/* Loads the kernels into the current context, ahead of the first call. */",
            f"tegula_status {name}_load(tegula_error* error);\n",
            "#ifdef __cplusplus\n}\n#endif\n#endif\n",
        ]
    )


def _ptx(index: int, text: str) -> str:
    rows: list[str] = []
    used = 0
    for line in text.splitlines(keepends=True):
        for start in range(0, len(line), _LONGEST_LINE):
            part = line[start : start + _LONGEST_LINE]
            used += len(part.encode())
            if used > _LONGEST_PIECE:
                rows[-1] += ","
                used = len(part.encode())
            rows.append(f"    {literal(part)}")
    return f"static const char* const tg_ptx{index}[] = {{\n" + "\n".join(rows) + ",\n    NULL};\n"


def _row(*fields: Any) -> str:
    texts = (str(x).lower() if isinstance(x, bool) else str(x) for x in fields)
    return f"    {{{', '.join(texts)}}},\n"


def _kernel_table(kernels: list[Any]) -> str:
    rows = [
        _row(
            short_literal(kernel.name),
            place(kernel.site),
            literal(kernel.entry),
            f"tg_ptx{index}",
            literal("".join("m" if x == _MAP_BYTES else "v" for x in kernel.parameter_bytes)),
            kernel.shared_bytes,
            kernel.max_threads,
            kernel.has_cluster,
            kernel.cooperative,
            kernel.programmatic,
            kernel.line_info,
        )
        for index, kernel in enumerate(kernels)
    ]
    rows.append(_row(*['""'] * 3, "NULL", '""', 0, 0, *[False] * 4))
    return f"static const tg_kernel tg_kernels[] = {{\n{''.join(rows)}}};\n"


def _map_table(maps: list[Any]) -> str:
    rows = [
        _row(
            short_literal(f"`{x.tensor}`" if x.tensor else "this tensor"),
            place(x.site),
            x.data_type,
            x.element_bytes,
            (x.swizzle_bytes // 32).bit_length(),
            x.l2_promotion,
            len(x.box),
            f"{{{', '.join(map(str, x.box))}}}",
            x.stored_to,
        )
        for x in maps
    ]
    rows.append(_row('""', '""', 0, 0, 0, 0, 0, "{0}", False))
    return f"static const tg_tensor_map tg_tensor_maps[] = {{\n{''.join(rows)}}};\n"


def _constants(name: str, interface: Interface, kernels: list[Any]) -> str:
    target = interface.executable.target
    sizes = [kernel.parameter_bytes for kernel in kernels]
    values = {
        "NAME": literal(name),
        "TARGET": literal(target),
        "SM": target[3:5],
        "HOPPER": int(target == "sm_90a"),
        "KERNELS": len(kernels),
        "TENSOR_MAPS": len(interface.host.tensor_maps),
        "MOST_PARAMETERS": max(map(len, sizes), default=0),
        "MOST_MAP_PARAMETERS": max((x.count(_MAP_BYTES) for x in sizes), default=0),
    }
    return "".join(f"#define TG_{key} {value}\n" for key, value in values.items())


def _entries(name: str, interface: Interface) -> str:
    host, count = interface.host, interface.memories
    run = "if (tg_host(call, in, out) != TEGULA_OK) return call->status;"
    rehearsal = ["call->is_rehearsal = true;", run, "call->is_rehearsal = false;"]
    streams = [x.variable for x in interface.parameters if x.c_type == STREAM] or ["NULL"]
    reach = [
        f"{STREAM} const streams[] = {{{', '.join(streams)}}};",
        f"if (!tg_are_reachable(call, memories, {count}, streams, {len(streams)}))"
        " return call->status;",
    ]
    statements = [
        f"uint64_t in[{host.parameters + 1}] = {{0}}, out[{len(host.results) + 1}] = {{0}};",
        *[f"tg_memory memories[{count}];"] * (count > 0),
        "tg_call call[1];",
        f"tg_begin(call, {interface.stream}, error);",
        *interface.statements,
        *[f"if (!tg_are_apart(call, memories, {count})) return call->status;"] * (count > 1),
        "if (!tg_enter(call)) return call->status;",
        *reach * (count > 0),
        *rehearsal * host.needs_rehearsal,
        run,
        *interface.results,
        "return TEGULA_OK;",
    ]
    parameters = [f"{x.c_type} {x.variable}" for x in interface.parameters]
    body = "".join(f"  {statement}\n" for statement in statements)
    return (
        f"{_prototype(name, parameters)} {{\n{body}}}\n\n"
        f"tegula_status {name}_load(tegula_error* error) {{\n  tg_call call[1];\n"
        "  tg_begin(call, NULL, error);\n  return tg_enter(call) ? TEGULA_OK : call->status;\n}\n"
    )


def source(name: str, interface: Interface) -> str:
    kernels = interface.executable.kernels()
    return "\n".join(
        [
            f'{_origin(interface)}#include "{name}.h"\n',
            _constants(name, interface, kernels),
            *map(_part, ["calls.c", "integers.c", *["floats.c"] * interface.uses_floats]),
            _part("arguments.c"),
            _part("kernels.c"),
            *(_ptx(index, kernel.ptx) for index, kernel in enumerate(kernels)),
            _kernel_table(kernels),
            _map_table(interface.host.tensor_maps),
            _part("driver.c"),
            _part("launches.c"),
            "/* ---- The host function ---- */\n",
            interface.host.text,
            *(f"{table}\n" for table in interface.tables),
            _entries(name, interface),
        ]
    )
