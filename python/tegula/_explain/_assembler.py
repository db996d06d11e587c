"""Assembles PTX to learn what it needs: with the driver's assembler, or else with ptxas."""

import ctypes
import functools
import importlib.util
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from .. import _native
from .._toolkit import find_program

_MAJOR, _MINOR = 75, 76  # the driver's numbers


class Assembled(NamedTuple):
    assembler: str | None = None
    cubin: bytes | None = None
    registers: int | None = None
    spilled_bytes: int | None = None
    local_bytes: int | None = None
    problem: str = ""


def _architecture(target: str) -> str:
    """That of the current GPU if it runs the target, since that is the code that it would get."""
    if (device := _native.current_device()) == _native.CPU or target == "sm_90a":
        return target
    sm = 10 * _native.attribute_of(device, _MAJOR) + _native.attribute_of(device, _MINOR)
    return target if sm < int(target[3:]) else "sm_90a" if sm == 90 else f"sm_{sm}"


def _by_driver(ptx: bytes, options: list[str]) -> tuple[bytes, str] | None:
    """The machine code and the log, through the functions of nvPTXCompiler.h."""
    compiler = ctypes.c_void_p()
    try:
        library = ctypes.CDLL("libnvidia-ptxjitcompiler.so.1")

        def call(name: str, *arguments: object) -> None:
            if getattr(library, f"nvPTXCompiler{name}")(*arguments) != 0:
                raise OSError(name)

        def read(what: str) -> bytes:
            size = ctypes.c_size_t()
            call(f"Get{what}Size", compiler, ctypes.byref(size))
            buffer = ctypes.create_string_buffer(size.value + 1)
            call(f"Get{what}", compiler, buffer)
            return buffer.raw[: size.value]

        call("Create", ctypes.byref(compiler), ctypes.c_size_t(len(ptx)), ptx)
        try:
            listed = (ctypes.c_char_p * len(options))(*map(str.encode, options))
            call("Compile", compiler, len(options), listed)
            return read("CompiledProgram"), read("InfoLog").decode(errors="replace")
        finally:
            call("Destroy", ctypes.byref(compiler))
    except (OSError, AttributeError):
        return None


def _find_ptxas() -> str | None:
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or ()
    return find_program(
        "ptxas", (str(x) for root in roots for x in sorted(Path(root).glob("*/bin")))
    )


def _read_log(assembler: str, cubin: bytes, log: str) -> Assembled:
    patterns = r"Used (\d+) registers", r"(\d+) bytes spill stores", r"(\d+) bytes stack frame"
    found = [re.findall(pattern, log) for pattern in patterns]
    if not all(found):
        return Assembled(assembler, cubin, problem=f"{assembler} does not say")
    registers, spilled, local = (max(map(int, numbers)) for numbers in found)
    return Assembled(assembler, cubin, registers, spilled, local)


@functools.lru_cache(maxsize=64)
def _assemble(ptx: str, architecture: str, line_info: bool, ptxas: str | None) -> Assembled:
    options = [f"--gpu-name={architecture}", "--verbose", *["--generate-line-info"] * line_info]
    if result := _by_driver(ptx.encode(), options):
        return _read_log(f"the driver, for {architecture}", *result)
    if ptxas is None:
        return Assembled(problem="there is neither a CUDA driver nor a ptxas")
    with tempfile.TemporaryDirectory(prefix="tegula-") as folder:
        Path(folder, "kernel.ptx").write_text(ptx, encoding="utf-8")
        command = [os.path.abspath(ptxas), *options, "kernel.ptx", "-o", "kernel.cubin"]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True)
        except OSError as error:
            return Assembled(problem=f"cannot run {ptxas}: {error.strerror}")
        log = (done.stderr + done.stdout).decode(errors="replace")
        if done.returncode != 0:
            return Assembled(problem=f"{ptxas} fails: {' '.join(log.split()[:40])}")
        cubin = Path(folder, "kernel.cubin").read_bytes()
    return _read_log(f"ptxas, for {architecture}", cubin, log)


def assemble(ptx: str, target: str, line_info: bool) -> Assembled:
    return _assemble(ptx, _architecture(target), line_info, _find_ptxas())
