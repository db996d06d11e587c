"""Builds a CUDA program with nvcc, and keeps the result until anything that it read changes."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from .. import _native
from .._errors import CompileError, DeviceError
from .._toolkit import find_program

_PACKAGE = Path(__file__).resolve().parents[1]
_COMPILERS_VARIABLES = ("NVCC_", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "PATH", "GCC_")
# nvcc pastes paths into shell commands, and splits its lists at commas.
_PLAIN_PATH = re.compile(r"[\w./+-]+", re.ASCII)


class Nvcc:
    def __init__(self) -> None:
        path = find_program("nvcc")
        if path is None:
            raise DeviceError("there is no nvcc in CUDA_HOME, on PATH or in /usr/local/cuda")
        self.path = path
        self._version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout

    @property
    def release(self) -> str:
        found = re.search(r"release (\d+\.\d+)", self._version)
        return found[1] if found else "unknown"

    def build(self, source: Path, flags: Sequence[str]) -> int:
        """An open descriptor of the program, which stays valid whatever other builds do."""
        source = source.absolute()
        environment = sorted(x for x in os.environ.items() if x[0].startswith(_COMPILERS_VARIABLES))
        key = [self.path, self._version, source, flags, Path.cwd(), _PACKAGE, environment]
        entry = ascii(["program", *key])
        with tempfile.TemporaryDirectory(prefix="tegula-") as folder:
            if (cached := _read_if_fresh(entry)) is not None:
                program = Path(folder, "program")
                program.write_bytes(cached)
                program.chmod(0o700)
                return os.open(program, os.O_RDONLY)
            started = time.time()
            program = self._compile(source, flags, Path(folder))
            # The list of inputs has neither other sources nor libraries.
            if not any(os.path.isfile(flag) or _names_libraries(flag) for flag in flags):
                with contextlib.suppress(OSError):
                    _store(entry, program, [source, *_inputs(Path(folder))], started)
            return os.open(program, os.O_RDONLY)

    def _compile(self, source: Path, flags: Sequence[str], folder: Path) -> Path:
        include = _PACKAGE / "include"
        if not include.is_dir():
            include = _PACKAGE.parents[1] / "include"
        (folder / "include").symlink_to(include)
        command = [self.path, f"-I{folder}/include", "-MD", "-MF", f"{folder}/inputs"]
        if _PLAIN_PATH.fullmatch(str(source)):
            command.append(str(source))
        else:
            name = "".join(f"\\{byte:03o}" for byte in os.fsencode(source))
            text = source.read_bytes().removeprefix(b"\xef\xbb\xbf")
            (folder / "source.cu").write_bytes(f'#line 1 "{name}"\n'.encode() + text)
            (folder / "beside").symlink_to(source.parent)
            command += [f"-I{folder}/beside", f"{folder}/source.cu"]
        # Ours come last, so that a user's `-I` can name the real CUTLASS.
        command += [*flags, f"-I{folder}/include/compat", "-o", f"{folder}/program"]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
        print(done.stderr, end="", file=sys.stderr, flush=True)
        if done.returncode != 0 or not os.access(folder / "program", os.X_OK):
            lines = [f"nvcc made no program of {source.name}", *_what_we_lack(done.stderr)]
            raise CompileError("\n".join(lines))
        return folder / "program"


def _what_we_lack(diagnostics: str) -> list[str]:
    headers = re.findall(r"error: ((?:cute|cutlass)/\S+): No such file", diagnostics)
    members = re.findall(r'namespace "((?:cute|cutlass)\b.*?)" has no member "(\w+)"', diagnostics)
    names = [*(f"<{header}>" for header in headers), *map("::".join, members)]
    return [f"Tegula has no `{name}`" for name in dict.fromkeys(names)]


def _names_libraries(flag: str) -> bool:
    return flag.startswith(("-L", "--library-path", "-Xlinker", "--linker-options"))


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def _inputs(folder: Path) -> list[Path]:
    """The files in nvcc's rule for make, as they will be named once `folder` is gone."""
    _, *lines = os.fsdecode((folder / "inputs").read_bytes()).replace(" : ", "\n", 1).splitlines()
    names = (line.removesuffix("\\").strip().replace("\\ ", " ") for line in lines)
    paths = [Path(name) for name in names if name]
    paths = [path.resolve() if path.is_relative_to(folder) else path for path in paths]
    return [path for path in paths if not path.is_relative_to(folder.resolve())]


def _store(entry: str, program: Path, inputs: list[Path], started: float) -> None:
    digests = {str(path): _digest(path.read_bytes()) for path in inputs}
    if any(path.stat().st_mtime >= started for path in inputs):
        return
    _native.write_cache(entry, json.dumps(digests).encode() + b"\n" + program.read_bytes())


def _read_if_fresh(entry: str) -> bytes | None:
    inputs, _, program = (_native.read_cache(entry) or b"").partition(b"\n")
    try:
        digests = json.loads(inputs).items()
        is_fresh = all(_digest(Path(name).read_bytes()) == was for name, was in digests)
    except (OSError, ValueError):
        return None
    return program if is_fresh else None
