"""The memory cache is used and is never stale; the disk cache only ever saves time."""

import dataclasses
import gc
import hashlib
import os
import stat
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

from tegula import cute
from tegula.cute.runtime import from_dlpack


@pytest.fixture
def traces(monkeypatch):
    """Counts compilations, without the traced functions' knowing."""
    seen = []
    compile_ = cute._jit.JitFunction._compile
    monkeypatch.setattr(
        cute._jit.JitFunction, "_compile", lambda *args: seen.append(1) or compile_(*args)
    )
    return seen


def test_run_time_values_share_a_compilation(traces):
    @cute.jit
    def total(tensor, scale):
        return cute.size(tensor) * scale

    assert total(np.zeros((2, 3)), 2) == 12
    assert total(np.zeros((5, 7)), 3) == 105
    assert len(traces) == 1
    assert total(np.zeros((5, 7)), 0.5) == 17.5
    assert total(from_dlpack(np.zeros((5, 7))), 1) == 35
    assert total(from_dlpack(np.zeros((5, 8))), 1) == 40
    assert total(from_dlpack(np.zeros((5, 7))), 2) == 70
    assert len(traces) == 4


@dataclasses.dataclass(frozen=True)
class Tile:
    rows: int


def test_constants_are_told_apart_by_type_and_value(traces):
    @cute.jit
    def show(x: cute.Constexpr):
        return repr(x)

    def constants():
        numbers = [1, 1.0, True, 0.0, -0.0, float("nan"), -1, -2, 2**70, np.int8(1), cute.Int8(1)]
        nested = [(1, 2), [1, 2], ((1,), 2), ((1, 2),), {"a": 1}, {"b": 1}, Tile(1), Tile(2)]
        return [*numbers, *nested, None, "1", cute.Float16, cute.make_layout((2, 4))]

    for _ in range(2):
        assert [show(x) for x in constants()] == [repr(x) for x in constants()]
    assert len(traces) == len(constants())


def test_a_changed_attribute_or_item():
    class Scaler:
        factor = 2

        @cute.jit
        def apply(self, x, table: cute.Constexpr):
            return x * self.factor + table[0]

    scaler, table = Scaler(), [1]
    assert scaler.apply(10, table) == 21
    scaler.factor = 3
    assert scaler.apply(10, table) == 31
    table[0] = 2
    assert scaler.apply(10, table) == 32
    assert Scaler().apply(10, table) == 22


def test_an_equality_that_ignores_a_field_is_not_believed():
    class Careless:
        def __init__(self, value):
            self.value = value

        def __eq__(self, other):
            return True

        def __hash__(self):
            return 0

    @cute.jit
    def read(x):
        return x.value

    assert [read(Careless(n)) for n in range(3)] == [0, 1, 2]


def test_the_cache_keeps_no_tensor_alive_and_is_itself_collected():
    def make():
        @cute.jit
        def count(tensor, depth: cute.Constexpr):
            return cute.size(tensor) if depth == 0 else count(tensor, depth - 1)

        return count

    function, tensor = make(), np.zeros(3)
    compiled = cute.compile(function, tensor, 1)
    assert function(tensor, 1) == function(tensor, 1) == compiled(tensor) == 3
    references = weakref.ref(tensor), weakref.ref(function)
    del tensor
    gc.collect()
    assert references[0]() is None
    del function
    gc.collect()
    assert references[1]() is None


def test_threads_share_a_function():
    @cute.kernel
    def kernel(out, value):
        out[cute.arch.thread_idx()[0]] = value

    @cute.jit
    def fill(out, value, factor: cute.Constexpr):
        kernel(out, value * factor).launch(grid=1, block=32)

    outs = np.zeros((4, 10, 32), np.int32)

    def work(thread):
        for turn in range(10):
            fill(outs[thread, turn], thread, turn % 3)

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (outs == (np.arange(4)[:, None] * (np.arange(10) % 3))[..., None]).all()


def compile_erf():
    @cute.kernel
    def kernel(x):
        x[0] = cute.math.erf(x[0])

    @cute.jit
    def erf(x):
        kernel(x).launch(grid=1, block=1)

    return cute.compile(erf, np.zeros(1, np.float32)).ptx


@pytest.fixture
def entry(monkeypatch, tmp_path):
    monkeypatch.setenv("TEGULA_CACHE_DIR", str(tmp_path / "cache"))
    compile_erf()
    (path,) = (tmp_path / "cache").glob("*/[!.]*")
    return path


def test_an_entry_is_private_checksummed_and_reused(entry):
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in (entry, entry.parent)} == {0}
    contents = entry.read_bytes()
    assert contents[:64].decode() == hashlib.sha256(entry.name.encode() + contents[64:]).hexdigest()
    file = entry.stat().st_ino
    compile_erf()
    assert entry.stat().st_ino == file


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-9], lambda x: x.replace(b"0f3", b"0f4")]
)
def test_a_damaged_entry_is_replaced(entry, damage):
    ptx, contents = compile_erf(), entry.read_bytes()
    entry.write_bytes(damage(contents))
    assert compile_erf() == ptx
    assert entry.read_bytes() == contents


def test_a_cache_that_cannot_be_written(entry, monkeypatch):
    ptx = compile_erf()
    monkeypatch.setenv("TEGULA_CACHE_DIR", str(entry / "under a file"))
    assert compile_erf() == ptx


LAUNCHING = """
import torch
from tegula import cute

@cute.kernel
def kernel(out):
    out[0] = 7

@cute.jit
def write(out):
    kernel(out).launch(grid=1, block=1)

out = torch.zeros(1, dtype=torch.int32, device="cuda")
write(out)
assert out[0] == 7
"""


def test_machine_code_is_kept_between_processes(gpu, tmp_path):
    script = tmp_path / "launching.py"
    script.write_text(LAUNCHING)
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "TEGULA_CACHE_DIR": str(tmp_path)}

    def run():
        subprocess.run([sys.executable, script], check=True, env=os.environ | settings)
        (path,) = tmp_path.glob("v*/[!.]*")
        return path.read_bytes()[64:68], path.stat().st_ino

    first = run()
    assert first[0] == b"\x7fELF"
    assert run() == first
