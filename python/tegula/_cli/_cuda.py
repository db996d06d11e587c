"""Runs CUDA programs, on a GPU or through the stand-in runtime library."""

import os
import re
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .. import _native
from .._checking import is_checking
from .._errors import ArgumentError, CompileError, DeviceError
from ._nvcc import Nvcc

_STAND_IN = Path(__file__).resolve().parents[1] / "_stand_in"
_CUDA_MAJOR = "13"
_ARCHITECTURE = ("-arch", "--gpu-architecture", "-gencode", "--generate-code")


def run(source: Path, arguments: Sequence[str]) -> NoReturn:
    """Builds a program and becomes it. Arguments after `--` go to nvcc."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    nvcc = Nvcc()
    simulated = is_checking() or _native.gpu_count() == 0
    if simulated:
        check_simulates(nvcc)
    program = nvcc.build(source, _flags(arguments[split + 1 :], simulated))
    _restore_signals()
    command = [str(source.with_suffix("")), *arguments[:split]]
    os.execve(program, command, _with_stand_in() if simulated else os.environ)


def check_simulates(nvcc: Nvcc) -> None:
    """Raises unless what this nvcc builds can run on the stand-in."""
    if nvcc.release.partition(".")[0] != _CUDA_MAJOR:
        raise DeviceError(
            f"the stand-in runtime needs CUDA {_CUDA_MAJOR}, but {nvcc.path} is {nvcc.release}"
        )
    _with_stand_in()


def check(command: Sequence[str]) -> NoReturn:
    """Becomes a command whose processes all load the stand-in."""
    _restore_signals()
    try:
        os.execvpe(command[0], list(command), _with_stand_in())
    except OSError as error:
        raise ArgumentError(f"cannot run `{command[0]}`: {error.strerror}") from None


def _flags(users: Sequence[str], simulated: bool) -> list[str]:
    try:
        target = _native.target_of(_native.CPU if simulated else _native.current_device())
    except CompileError as error:  # It quotes a line of Python, and the user has written none.
        raise CompileError(str(error).partition("\n")[0]) from None
    code = target.replace("sm_", "compute_")
    if simulated:
        architecture = f"-gencode=arch={code},code={code}"
    elif target == "sm_90a" or os.environ.get("TEGULA_TARGET"):
        architecture = f"-gencode=arch={code},code=[{target},{code}]"
    else:
        architecture = "-arch=native"
    # Our headers need C++20, and existing builds ask for less.
    users = [re.sub(r"^(--?std=)?c\+\+(03|11|14|17)$", r"\1c++20", flag) for flag in users]
    # Each default, with the options by which the user replaces it.
    defaults = {
        "-std=c++20": ("-std", "--std"),
        "-O2": ("-O0", "-O1", "-O2", "-O3", "-O", "--optimize"),
        "-lineinfo": ("-G", "--device-debug", "-lineinfo", "--generate-line-info"),
        architecture: _ARCHITECTURE,
    }
    given = {flag.partition("=")[0] for flag in users}
    flags = [flag for flag, rivals in defaults.items() if given.isdisjoint(rivals)]
    return [*flags, *users, "-lcuda", *(["--no-compress", "-cudart=shared"] if simulated else [])]


def _with_stand_in() -> dict[str, str]:
    libraries = [_STAND_IN / f"libcudart.so.{_CUDA_MAJOR}", _STAND_IN / "libcuda.so.1"]
    if not all(library.is_file() for library in libraries):
        raise DeviceError(f"the stand-in runtime is missing from {_STAND_IN}")
    if re.search("[:;]", str(_STAND_IN)):
        raise DeviceError(f"the dynamic loader cannot search {_STAND_IN}, for its `:` or `;`")
    environment = dict(os.environ)
    # Preloading wins over a program's own search path, but cannot name a path with a space.
    preloaded = [library.name if " " in str(library) else str(library) for library in libraries]
    for name, ours in [("LD_LIBRARY_PATH", [str(_STAND_IN)]), ("LD_PRELOAD", preloaded)]:
        environment[name] = ":".join(filter(None, [*ours, environment.get(name)]))
    return environment


def _restore_signals() -> None:
    """Python ignores these, and the program would inherit that."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
