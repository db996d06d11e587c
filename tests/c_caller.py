"""Compiles exports and calls them with NumPy arrays, in a process that has a driver to itself."""

import ctypes
import dataclasses
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

WARNINGS = "-Wall -Wextra -pedantic -Wshadow -Wconversion -Wformat=2 -Werror".split()
TRAP_UNDEFINED = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]
OK, BAD_ARGUMENT, FAILED_ASSERTION, NO_DEVICE, DRIVER_ERROR = range(5)
SCALARS = {"bool": ctypes.c_bool, "float": ctypes.c_float, "double": ctypes.c_double} | {
    f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}")
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}


@dataclasses.dataclass
class Raw:
    """A tensor as C could describe it, whether or not NumPy could."""

    data: object
    shape: tuple
    strides: tuple


@dataclasses.dataclass
class Outcome:
    status: int
    message: str
    results: list


def _owner(array):
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _bytes_of(owner):
    return (ctypes.c_char * owner.nbytes).from_address(owner.ctypes.data)


class Driver:
    """The other process: with the stand-in driver, unless `on_gpu`."""

    def __init__(self, folder, on_gpu, **variables):
        from tegula._cli._cuda import _with_stand_in

        self.folder, self.is_gpu, self._built = folder, on_gpu, 0
        environment = {**(os.environ if on_gpu else _with_stand_in()), **variables}
        self._process = subprocess.Popen(
            [sys.executable, __file__], stdin=-1, stdout=-1, env=environment
        )

    def close(self):
        self._process.communicate()

    def load(self, export):
        self._built += 1
        _, source = export.write(Path(self.folder, str(self._built)))
        library = source.with_suffix(".so")
        flags = ["-std=c11", *WARNINGS, *TRAP_UNDEFINED, "-shared", "-fPIC", "-lm", "-ldl"]
        subprocess.run(["cc", source, *flags, "-o", library], check=True)
        prototype = re.search(
            rf"^tegula_status {export.name}\((.*?)\);", export.header, re.S | re.M
        )
        types = [x.rsplit(" ", 1)[0].strip() for x in prototype[1].split(",")][:-1]
        return lambda *arguments: self._call(str(library), export.name, types, arguments)

    def _call(self, library, name, types, arguments):
        """Arguments that are left out are results, or streams."""
        owners = []

        def address(data):
            if not isinstance(data, np.ndarray):
                return data
            owner = _owner(data)
            if not any(owner is known for known in owners):
                owners.append(owner)
            index = next(i for i, known in enumerate(owners) if known is owner)
            return index, data.ctypes.data - owner.ctypes.data

        def described(x):
            if isinstance(x, np.ndarray):
                x = Raw(x, x.shape, [stride // x.itemsize for stride in x.strides])
            return (address(x.data), x.shape, x.strides) if isinstance(x, Raw) else x

        values = [described(x) for x in arguments]
        memories = [(x.ctypes.data % 256, bytes(_bytes_of(x))) for x in owners]
        pickle.dump((library, name, types, values, memories), self._process.stdin)
        self._process.stdin.flush()
        *outcome, contents = pickle.load(self._process.stdout)
        for owner, content in zip(owners, contents, strict=True):
            ctypes.memmove(owner.ctypes.data, content, len(content))
        return Outcome(*outcome)


def _structure(*fields):
    named = [(f"field{i}", field) for i, field in enumerate(fields)]
    return type("Structure", (ctypes.Structure,), {"_fields_": named})


def _argument(c_type, value, starts):
    if c_type in SCALARS:
        return SCALARS[c_type](value)
    if not isinstance(value, tuple):
        return ctypes.c_void_p(value)
    data, shape, strides = value
    address = starts[data[0]] + data[1] if isinstance(data, tuple) else data
    if c_type.endswith("*"):
        return ctypes.c_void_p(address)
    if c_type.endswith("_span"):
        count = all(shape) * (1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True)))
        return _structure(ctypes.c_void_p, ctypes.c_size_t)(address, count)
    sizes = ctypes.c_int64 * len(shape)
    return _structure(ctypes.c_void_p, sizes, sizes)(address, sizes(*shape), sizes(*strides))


def _serve(cuda, library, name, types, values, memories):
    def check(result):
        assert result == 0, result

    allocations, starts = [], []
    for offset, content in memories:
        allocations.append(ctypes.c_void_p())
        size = ctypes.c_size_t(max(offset + len(content), 1))
        check(cuda.cuMemAlloc_v2(ctypes.byref(allocations[-1]), size))
        starts.append(allocations[-1].value + offset)
        size = ctypes.c_size_t(len(content))
        check(cuda.cuMemcpyHtoD_v2(ctypes.c_void_p(starts[-1]), content, size))
    arguments = [_argument(*pair, starts) for pair in zip(types, values, strict=False)]
    rest = [SCALARS.get(c_type[:-1]) for c_type in types[len(values) :]]
    results = [kind and kind() for kind in rest]
    error = _structure(ctypes.c_int, ctypes.c_char * 1024)()
    pointers = [None if x is None else ctypes.byref(x) for x in [*results, error]]
    status = getattr(ctypes.CDLL(library), name)(*arguments, *pointers)
    check(cuda.cuCtxSynchronize())
    contents = [ctypes.create_string_buffer(len(content)) for _, content in memories]
    for into, start, allocation in zip(contents, starts, allocations, strict=True):
        check(cuda.cuMemcpyDtoH_v2(into, ctypes.c_void_p(start), ctypes.c_size_t(len(into))))
        check(cuda.cuMemFree_v2(allocation))
    numbers = [x.value for x in results if x is not None]
    return status, error.field1.decode(errors="replace"), numbers, [x.raw for x in contents]


def _main():
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    while sys.stdin.buffer.peek(1):
        pickle.dump(_serve(cuda, *pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
