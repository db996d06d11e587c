"""Runs a program on the simulator or a GPU, and compares what it wrote with the reference."""

import ctypes
import functools
import mmap
import os
import runpy
import warnings
from typing import NamedTuple

import numpy as np

from .cute_source import CutePrinter
from .memory import contents, initial
from .tree import DTYPES, FAR_BYTES, FLOATS
from .triton_source import TritonPrinter


class Finding(NamedTuple):
    """`kind` is what shrinking keeps the same."""

    machine: str
    kind: str
    message: str


def source(program):
    return (CutePrinter if program.dialect == "cute" else TritonPrinter)(program).source()


class Simulator:
    name = "simulator"

    def array(self, values):
        memory = mmap.mmap(-1, values.nbytes, mmap.MAP_PRIVATE)
        array = np.frombuffer(memory, values.dtype)
        array[:] = values
        return array

    def numpy(self, array):
        return array

    def far(self, places, values):
        """Zeros, but for `values`. Pages cost nothing until they are touched."""
        memory = mmap.mmap(-1, FAR_BYTES, mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        array = np.frombuffer(memory, values.dtype)
        array[places] = values
        return array

    def take(self, array, places):
        """The elements at `places` of far memory, and whether any other was written."""
        values, array[places] = array[places], 0
        pages = array.view(np.uint64).reshape(-1, mmap.PAGESIZE // 8)
        touched = np.zeros(len(pages), np.uint8)
        if ctypes.CDLL(None).mincore(array.ctypes, ctypes.c_size_t(FAR_BYTES), touched.ctypes):
            raise OSError("mincore failed")
        return values, bool(pages[np.flatnonzero(touched & 1 != 0)].any())


class Gpu:
    name = "GPU"

    def __init__(self, torch):
        self.torch = torch

    def array(self, values):
        raw = self.torch.from_numpy(values.view(np.uint8).copy()).cuda()
        return raw.view(getattr(self.torch, values.dtype.name))

    def numpy(self, tensor):
        dtype = DTYPES[str(tensor.dtype).removeprefix("torch.")]
        return tensor.view(self.torch.uint8).cpu().numpy().view(dtype)

    @functools.cached_property
    def memory(self):
        return self.torch.empty(FAR_BYTES, dtype=self.torch.uint8, device="cuda")

    def far(self, places, values):
        tensor = self.memory.zero_().view(getattr(self.torch, values.dtype.name))
        if len(places):
            tensor[self.array(places)] = self.array(values)
        return tensor

    def take(self, tensor, places):
        places = self.torch.from_numpy(places).cuda()
        values, tensor[places] = self.numpy(tensor[places]), 0
        return values, any(map(int, self.memory.view(self.torch.int64).aminmax()))


def differences(found, expected):
    """Floats are compared as numbers: neither a zero's sign nor a NaN's bits are promised."""
    if found.tobytes() == expected.tobytes():
        return []
    if found.dtype.name not in FLOATS:
        return np.flatnonzero(found != expected)
    with np.errstate(invalid="ignore"):
        found, expected = found.astype(np.float64), expected.astype(np.float64)
    return np.flatnonzero((found != expected) & ~(np.isnan(found) & np.isnan(expected)))


def compare(program, run, machine, launch):
    memory = {}
    for name, storage in run.storages.items():
        buffer = storage.buffer
        if buffer.space == "far":
            first = contents(storage.places, storage.values.dtype, buffer.contents)
            memory[name] = machine.far(storage.places, first)
        elif buffer.space == "global":
            memory[name] = machine.array(initial(buffer))
    views = [memory[x.storage][x.start :] for x in program.buffers.values() if x.space != "shared"]
    launch(*views, *program.arguments.values())
    for name, array in memory.items():
        places, expected = run.storages[name].places, run.storages[name].values
        found, strays = (
            (machine.numpy(array), False) if places is None else machine.take(array, places)
        )
        if len(wrong := differences(found, expected)):
            at = (wrong if places is None else places[wrong])[:6].tolist()
            message = (
                f"{name}[{at}] should be {expected[wrong[:6]].tolist()}, "
                f"not {found[wrong[:6]].tolist()}; {len(wrong)} elements differ"
            )
            return Finding(machine.name, "wrong result", message)
        if strays:
            return Finding(machine.name, "wrong result", f"{name} has a stray write")
    return None


def check(program, run, machines, folder):
    """The first way in which a machine disagrees with the reference's `run`, or None."""
    text = source(program)
    # Python and the tracer both remember a file's lines by its name.
    path = folder / f"program_{os.getpid()}_{abs(hash(text))}.py"
    path.write_text(text)
    target, os.environ["TEGULA_TARGET"] = os.environ.get("TEGULA_TARGET"), program.target
    try:
        launch = runpy.run_path(str(path))["launch"]
        for machine in machines:
            try:
                with warnings.catch_warnings(action="error"):
                    finding = compare(program, run, machine, launch)
            except Exception as error:
                kind = f"{type(error).__name__}: {str(error)[:20]}"
                finding = Finding(machine.name, kind, f"{type(error).__name__}: {error}")
            if finding:
                return finding
        return None
    finally:
        path.unlink()
        os.environ.pop("TEGULA_TARGET")
        os.environ.update({"TEGULA_TARGET": target} if target else {})
