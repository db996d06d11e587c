"""Examines one part of the machine, by the code that Tegula itself finds it with.

Run as a program, it prints the finding on the subject that its argument names, as JSON.
"""

import contextlib
import ctypes
import dataclasses
import difflib
import functools
import importlib.metadata
import importlib.util
import json
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import __version__, _native
from .._checking import is_checking
from .._errors import Error
from . import _cuda
from ._findings import Finding
from ._nvcc import Nvcc

VARIABLES = [
    f"TEGULA_{name}"
    for name in "CACHE_DIR CACHE_MB CHECK DUMP REPORT SEED SUPPRESS TARGET WARN_ONLY".split()
]
_CUDA_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_HOME", "CUDA_PATH")
_FRAMEWORKS = ("torch", "jax", "cupy", "triton")
_FIRST_WITH_TMA = 12_000
_UPDATE = "install a driver for CUDA 12.0 or later"

# By a part of the driver's complaint. The first that matches counts.
_DRIVER_ADVICE: list[tuple[str, Any, str]] = [
    (
        "libcuda.so.1: cannot open shared object file: No such",
        "absent",
        "to use a GPU, install NVIDIA's driver; a container also needs `--gpus all`",
    ),
    ("too old", "error", _UPDATE),
    ("STUB_LIBRARY", "error", "take the toolkit's `stubs` folder out of LD_LIBRARY_PATH"),
    ("MISMATCH", "error", "the kernel's module is of another release than the library: reboot"),
    ("NO_DEVICE", "absent", "if there should be one, see whether `nvidia-smi` lists it"),
    ("", "error", "see whether `nvidia-smi` works, and reinstall the driver if it does not"),
]


def _complaint(error: Exception) -> str:
    """Without the line of source, which here is never the user's."""
    headline = str(error).partition("\n")[0]
    return headline if isinstance(error, Error) else f"{type(error).__name__}: {headline}"


def _loaded(name: str) -> str | None:
    """The file of a library that the product has loaded, whose name starts so."""
    with contextlib.suppress(OSError):
        for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
            path = line.split(maxsplit=5)[-1]
            if os.path.basename(path).startswith(name):
                return path
    return None


def _release(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _run_kernel(device: int, uses_nvrtc: bool = False) -> None:
    from . import _trial_kernels

    _trial_kernels.run(device, uses_nvrtc)


def _tegula(subject: str) -> Finding:
    folder, python = str(Path(__file__).parents[1]), platform.python_version()
    facts = {"version": __version__, "path": folder, "python": python}
    return Finding(subject, "ok", f"{__version__} on Python {python}, in {folder}", "", facts)


def _simulator(subject: str) -> Finding:
    try:
        target = _native.target_of(_native.CPU)
        _run_kernel(_native.CPU)
    except Error as error:
        ours = [name for name in VARIABLES if name in os.environ]
        advice = f"check {', '.join(ours)}" if ours else "reinstall Tegula"
        return Finding(subject, "error", _complaint(error), advice)
    return Finding(subject, "ok", f"ran a kernel for {target}", "", {"target": target})


def _driver(subject: str) -> Finding:
    count, version = _native.gpu_count(), ctypes.c_int()
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD).cuDriverGetVersion(ctypes.byref(version))
    path = _loaded("libcuda.so")
    facts = {"gpus": count, "cuda": _release(version.value) if version else None, "path": path}
    found = f"CUDA {facts['cuda']}, {path}" if version else path or ""
    if path and Path(path).parent == _cuda._STAND_IN:
        return Finding(
            subject, "absent", "`tegula check` puts its stand-in in its place", "", facts
        )
    if count and version.value < _FIRST_WITH_TMA:
        return Finding(subject, "warning", f"{found}\ntoo old for Hopper and TMA", _UPDATE, facts)
    if count:
        return Finding(subject, "ok", found, "", facts)
    problem = ""
    try:
        _native.release_of(0)
    except Error as error:
        problem = _complaint(error)
    status, advice = next(entry[1:] for entry in _DRIVER_ADVICE if entry[0] in problem)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and ("NO_DEVICE" in problem or "INVALID_DEVICE" in problem):
        status, advice = "warning", f"CUDA_VISIBLE_DEVICES={visible!r} names no GPU: unset it"
    return Finding(subject, status, f"{found}\n{problem}".strip(), advice, facts)


def _gpu(subject: str) -> Finding:
    for name in ("TEGULA_CHECK", "TEGULA_REPORT"):  # They would send the kernel to the simulator.
        os.environ.pop(name, None)
    ordinal, text = int(subject.split()[1]), ctypes.create_string_buffer(256)
    _native.gpu_count()
    with contextlib.suppress(AttributeError):
        ctypes.CDLL("libcuda.so.1").cuDeviceGetName(text, len(text) - 1, ordinal)
    name = text.value.decode(errors="replace") or "unnamed"
    facts: dict[str, Any] = {"name": name}
    try:
        facts["chip"] = _native.release_of(ordinal).split()[-1]
        facts["multiprocessors"] = _native.multiprocessors_of(ordinal)
        facts["target"] = _native.target_of(ordinal)
        _run_kernel(ordinal)
    except Error as error:
        problem = _complaint(error)
        if "the oldest" in problem:
            advice = "hide it with CUDA_VISIBLE_DEVICES; the simulator needs no GPU"
        elif "TEGULA_" in problem:
            advice = "correct that variable"
        else:
            advice = "see whether `nvidia-smi` shows it full or in exclusive use; update the driver"
        return Finding(subject, "error", f"{name}\n{problem}", advice, facts)
    summary = "{name}, {chip}, {multiprocessors} multiprocessors: ran a kernel for {target}"
    return Finding(subject, "ok", summary.format(**facts), "", facts)


def _nvrtc(subject: str) -> Finding:
    # A hit in the cache would leave the library untried, and other variables are others' business.
    for name in VARIABLES:
        os.environ.pop(name, None)
    os.environ["TEGULA_CACHE_DIR"] = os.devnull
    try:
        _run_kernel(_native.CPU, uses_nvrtc=True)
    except Error as error:
        summary = f"a kernel cannot use erf, sin and the like\n{_complaint(error)}"
        advice = "pip install --force-reinstall nvidia-cuda-nvrtc"
        return Finding(subject, "error", summary, advice, {"path": _loaded("libnvrtc.so")})
    path, major, minor = _loaded("libnvrtc.so"), ctypes.c_int(), ctypes.c_int()
    if path is None:
        return Finding(subject, "ok", "compiled erf")
    ctypes.CDLL(path).nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    facts = {"version": f"{major.value}.{minor.value}", "path": path}
    return Finding(subject, "ok", f"{facts['version']}, {path}", "", facts)


def _nvcc(subject: str) -> Finding:
    install = f"install CUDA {_cuda._CUDA_MAJOR}'s toolkit, and set CUDA_HOME to it"
    try:
        nvcc = Nvcc()
    except (Error, OSError) as error:
        status: Any = "absent" if isinstance(error, Error) else "warning"
        return Finding(subject, status, _complaint(error), f"only .cu files need it: {install}")
    facts, found = {"version": nvcc.release, "path": nvcc.path}, f"{nvcc.release}, {nvcc.path}"
    try:
        _cuda.check_simulates(nvcc)
    except Error as error:
        summary = f"{found}\n.cu files cannot be simulated: {_complaint(error)}"
        advice = "reinstall Tegula" if "missing" in str(error) else install
        return Finding(subject, "warning", summary, advice, facts)
    return Finding(subject, "ok", found, "", facts)


def _cache(subject: str) -> Finding:
    folder, problem, size, limit = _native.cache_status()
    facts = {"path": folder, "bytes": size, "limit": limit}
    if limit == 0:
        return Finding(subject, "absent", "turned off by TEGULA_CACHE_MB=0", "", facts)
    if problem:
        summary = f"cannot use {folder or 'any folder'}: {problem}\nfirst launches stay slow"
        advice = "set TEGULA_CACHE_DIR to a folder that only you can write to"
        return Finding(subject, "warning", summary, advice, facts)
    summary = f"{size / 2**20:,.1f} of {limit / 2**20:,.0f} MiB, in {folder}"
    return Finding(subject, "ok", summary, "", facts)


def _frameworks(subject: str) -> Finding:
    """None is imported: that takes seconds, and may itself fail."""
    versions: dict[str, str | None] = dict.fromkeys(_FRAMEWORKS)
    for module in filter(importlib.util.find_spec, _FRAMEWORKS):
        versions[module] = "of unknown version"
        # CuPy's distributions are named after their CUDA.
        for name in (module, f"{module}-cuda13x", f"{module}-cuda12x"):
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                versions[module] = importlib.metadata.version(name)
    if found := [f"{module} {version}" for module, version in versions.items() if version]:
        return Finding(subject, "ok", ", ".join(found), "", versions)
    return Finding(
        subject, "absent", f"none of {', '.join(_FRAMEWORKS)}; NumPy will do", "", versions
    )


def _environment(subject: str) -> Finding:
    ours = sorted(name for name in os.environ if name.startswith("TEGULA_"))
    facts = {name: os.environ[name] for name in [*ours, *_CUDA_VARIABLES] if name in os.environ}
    lines = [f"{name}={value}" for name, value in facts.items()] or ["no TEGULA_ variable is set"]
    advice = []
    for name in ours:
        if name not in VARIABLES:
            close = difflib.get_close_matches(name, VARIABLES, 1, 0.8)
            advice.append(f"nothing reads {name}" + "".join(f": did you mean {x}?" for x in close))
    if is_checking():
        advice.append("TEGULA_CHECK sends every GPU's launches to the simulator, which is slow")
    status: Any = "warning" if advice else "ok"
    return Finding(subject, status, "\n".join(lines), "\n".join(advice), facts)


_PROBES: dict[str, Callable[[str], Finding]] = {
    "tegula": _tegula,
    "simulator": _simulator,
    "driver": _driver,
    "GPU": _gpu,
    "NVRTC": _nvrtc,
    "nvcc": _nvcc,
    "cache": _cache,
    "frameworks": _frameworks,
    "environment": _environment,
}


def _main(subject: str) -> None:
    answer = functools.partial(print, file=os.fdopen(os.dup(1), "w"), flush=True)
    os.dup2(2, 1)  # Whatever a library prints must not mix with the answer.
    try:
        finding = _PROBES[subject.split()[0]](subject)
    except Exception as error:
        finding = Finding(subject, "error", _complaint(error))
    answer(json.dumps(dataclasses.asdict(finding)))


if __name__ == "__main__":
    _main(sys.argv[1])
