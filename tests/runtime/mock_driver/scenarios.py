"""Programs for the mock driver. Each runs in a process of its own: `python scenarios.py NAME`."""

import ctypes
import gc
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tegula
import tegula.triton.language as tl
from tegula import cute, triton
from tegula._gpu_array import GpuArray, _ManagedTensor

DRIVER = ctypes.CDLL("libcuda.so.1")
CAPTURED_STREAM = 0xCA9
ASSEMBLE, LOAD, LAUNCH, STREAM_WAIT, EVENT_WAIT = range(1, 6)


def number(name):
    return ctypes.c_int.in_dll(DRIVER, f"mock_{name}")


def per_gpu(name):
    return list((ctypes.c_int * 3).in_dll(DRIVER, f"mock_{name}"))


class Array(GpuArray):
    """A dense NumPy array that claims to be on a GPU."""

    def __init__(self, gpu, values=None):
        self.values = values = np.zeros(32, np.float32) if values is None else values
        self.dtype, self.device = values.dtype, gpu
        shape = (ctypes.c_int64 * values.ndim)(*values.shape)
        bits = 8 * values.itemsize
        self._tensor = _ManagedTensor(values.ctypes.data, 2, gpu, values.ndim, 2, bits, 1, shape)

    def __dlpack_device__(self):
        return 2, self.device


@cute.kernel
def fill_kernel(out, value: cute.Constexpr):
    out[0] = value
    if value < 0:
        cute.printf("negative")


@cute.jit
def fill(out, value: cute.Constexpr = 1):
    fill_kernel(out, value).launch(grid=1, block=1)


@triton.jit
def fill_block(out, VALUE: tl.constexpr = 1):
    tl.store(out, VALUE)


def in_child(work):
    """Forks. Gives a function that waits for the child, and says whether `work` returned."""
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    return lambda: os.waitpid(child, 0)[1] == 0


def each_gpu_has_its_own_modules():
    ptx = tegula.load_ptx(".version 7.8\n.target sm_80\n.visible .entry f(.param .u64 p) { ret; }")
    for launch in (fill, fill_block[(1,)], lambda x: ptx["f"].launch(x, grid=1, block=1)):
        modules, launches = np.array(per_gpu("modules")), np.array(per_gpu("launches"))
        assembled = number("assembled").value
        for gpu in (1, 0, 2, 1, 2, 1):
            launch(Array(gpu))
        assert list(per_gpu("modules") - modules) == [1, 1, 1]
        assert list(per_gpu("launches") - launches) == [1, 3, 2]
        assert number("assembled").value - assembled == 2  # the first two GPUs are alike


def the_threads_context_is_left_as_it_was():
    DRIVER.cuCtxSetCurrent(ctypes.c_void_p(3))
    fill(Array(1))
    cute.jit(lambda: empty_kernel().launch())()
    assert (tegula._native.current_device(), per_gpu("launches")) == (2, [0, 1, 1])


@cute.kernel
def empty_kernel():
    pass


@triton.jit
def product(a, b, out, depth, BLOCK: tl.constexpr):
    rows, inner = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, 64)
    total = tl.zeros((BLOCK, 64), tl.float32)
    for step in range(depth // 64):
        left = tl.load(a + rows[:, None] * depth + step * 64 + inner[None, :])
        total += tl.dot(left, tl.load(b + (step * 64 + inner[:, None]) * 64 + inner[None, :]))
    tl.store(out + rows[:, None] * 64 + inner[None, :], total)


def a_rank_touches_only_its_own_gpu():
    """A context takes hundreds of megabytes. Tuning compiles on threads that have none."""
    like = cute.runtime.make_fake_compact_tensor(cute.Float32, (32,))
    cute.compile(fill, like)(Array(1))
    fill(np.zeros(1, np.float32))
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], [])(product)
    halves = Array(1, np.zeros((4096, 64), np.float16))
    tuned[(32,)](halves, halves, Array(1, np.zeros((4096, 64), np.float32)), 64)
    assert per_gpu("contexts") == [0, 1, 0]


def dropped_compilations_are_unloaded():
    out = Array(0)
    kept = cute.compile(fill, out, 1000)
    kept(out)
    captured = triton.jit(lambda out: tl.store(out, 5))
    captured[(1,)](out)
    captured[(1,)](out, stream=CAPTURED_STREAM)
    del captured
    gc.collect()
    for value in range(100):
        cute.compile(fill, out, value)(out)
        assert per_gpu("modules")[0] <= 2 + 1 + 32
    kept(out)


def launches_and_tuning_keep_no_handle():
    out = Array(0)
    tuned = triton.autotune([triton.Config({}, num_warps=n) for n in (1, 2)], ["VALUE"])(fill_block)
    fill(out, -1)
    handles = number("handles").value
    for value in range(3):
        fill(out, -1)
        tuned[(1,)](out, value)
    gc.collect()
    assert number("handles").value == handles


def python_runs_while_the_driver_blocks():
    out = Array(0)
    tuned = triton.autotune([triton.Config({}, num_warps=n) for n in (1, 2)], [])(fill_block)
    cases = [(STREAM_WAIT, lambda: fill(out, -1)), (EVENT_WAIT, lambda: tuned[(1,)](out))]
    for gate in (ASSEMBLE, LOAD, LAUNCH):
        cases += [
            (gate, lambda v=gate: fill(out, v)),
            (gate, lambda v=gate: fill_block[(1,)](out, 9 + v)),
        ]
    with ThreadPoolExecutor(1) as pool:
        for gate, work in cases:
            number("gate").value = gate
            job = pool.submit(work)
            while not number("waiting").value and not job.done():
                time.sleep(0.001)
            assert not job.done(), gate
            number("gate").value = 0
            job.result()


def two_threads_load_one_kernel():
    for launch in (fill, fill_block[(1,)]):
        modules, launches = per_gpu("modules")[0], per_gpu("launches")[0]
        number("gate").value = LOAD
        with ThreadPoolExecutor(2) as pool:
            jobs = [pool.submit(launch, Array(0)) for _ in range(2)]
            while number("waiting").value < 2 and not any(job.done() for job in jobs):
                time.sleep(0.001)
            number("gate").value = 0
            for job in jobs:
                job.result()
        assert (per_gpu("modules")[0], per_gpu("launches")[0]) == (modules + 1, launches + 2)


@triton.jit
def add_one(counts, at):
    tl.store(counts + at, tl.load(counts + at) + 1)


def checked_threads_share_a_tensor():
    counts = Array(0)

    def work(at):
        for _ in range(50):
            add_one[(1,)](counts, at)

    with tegula.checking(), ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert counts.values[:4].tolist() == [50] * 4


def eight_processes_compile_one_kernel():
    def work():
        os.read(gate, 1)
        for value in range(4):
            fill(Array(0), value)
        assert per_gpu("launches")[0] == 4 and number("misuses").value == 0

    gate, opener = os.pipe()
    children = [in_child(work) for _ in range(8)]
    os.write(opener, b"x" * 9)
    assert all([succeeded() for succeeded in children])
    work()
    assert number("assembled").value == 0
    folder = tegula._native.cache_status()[0]
    assert len(os.listdir(folder)) == 4 + 2 and not os.listdir(f"{folder}/.partial")


def a_forked_child_is_told_that_it_has_no_gpu():
    def work():
        out = np.zeros(1, np.float32)
        fill(out, 7)
        assert out[0] == 7
        try:
            fill(Array(0))
        except tegula.DeviceError as error:
            assert "spawn" in str(error)
        else:
            raise AssertionError("the launch was made")

    fill(Array(0))
    assert in_child(work)()
    fill(Array(0))


def python_ends_while_daemons_launch():
    def work(launch):
        while True:
            launch(out)

    out = Array(0)
    for launch in (fill, fill_block[(1,)]):
        launch(out)
        threading.Thread(target=work, args=(launch,), daemon=True).start()
    while per_gpu("launches")[0] < 100:
        time.sleep(0.001)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    assert number("misuses").value == 0
