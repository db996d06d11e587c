"""Threads compile and launch at once, and Python runs meanwhile."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import cute, triton


def together(work, count=4):
    start = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda index: (start.wait(), work(index))[1], range(count)))


@contextlib.contextmanager
def switching_every(seconds):
    before = sys.getswitchinterval()
    sys.setswitchinterval(seconds)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


def thread_kernel():
    @cute.kernel
    def kernel(out, start, turns: cute.Constexpr):
        index = cute.arch.thread_idx()[0]
        total = start + index
        for turn in cute.range(turns, unroll_full=True):
            if index > turn:
                total += turn
        out[index] = total

    @cute.jit
    def launch(out, start, turns: cute.Constexpr):
        kernel(out, start, turns).launch(grid=1, block=32)

    return launch


def block_kernel():
    @triton.jit
    def kernel(out, start, TURNS: tl.constexpr):
        index = tl.arange(0, 32)
        total = start + index
        for turn in range(TURNS):
            total += tl.where(index > turn, turn, 0)
        tl.store(out + index, total)

    return kernel


def expected(start, turns):
    return [start + index + sum(range(min(index, turns))) for index in range(32)]


@pytest.mark.parametrize("make", [thread_kernel, lambda: block_kernel()[(1,)]])
def test_threads_ask_for_the_same_kernels_and_for_their_own(device, make):
    launch = make()

    def work(thread):
        for turns in (3, 4 + thread, 3, 9, 4 + thread):
            out = device.array(np.zeros(32, np.int32))
            launch(out, 100 * thread + 2, turns)
            assert device.numpy(out).tolist() == expected(100 * thread + 2, turns)

    with switching_every(1e-5):
        together(work)


def test_traces_share_an_object_that_they_write():
    class Scaler:
        @cute.jit
        def apply(self, x, factor: cute.Constexpr):
            self.scaled = x * factor
            time.sleep(0.01)
            return self.scaled

    scaler = Scaler()
    assert together(lambda thread: scaler.apply(10, thread)) == [0, 10, 20, 30]


def test_a_launch_is_not_taken_into_another_threads_trace():
    launch, out = thread_kernel(), np.zeros(32, np.int32)
    launch(out, 0, 1)

    def elsewhere():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(launch, out, 5, 1).result()

    elsewhere = staticmethod(elsewhere)  # which the tracer calls as it is
    assert cute.jit(lambda x: (elsewhere(), x + 1)[1])(1) == 2
    assert out.tolist() == expected(5, 1)


def python_runs_during(prepare):
    """Whether another thread ever gets a turn in the call that `prepare` gives, unforced."""
    turns, stop = [0], threading.Event()

    def count():
        while not stop.wait(1e-4):
            turns[0] += 1

    other = threading.Thread(target=count)
    with switching_every(1000):
        other.start()
        try:
            for _ in range(50):
                marks = []
                prepare(lambda marks=marks: marks.append(turns[0]))
                if turns[0] != marks[-1]:
                    return True
            return False
        finally:
            stop.set()
            other.join()


def test_the_probe_sees_code_that_keeps_the_gil():
    assert not python_runs_during(lambda mark: (mark(), sum(range(20_000))))


def test_python_runs_during_the_passes_of_a_thread_kernel():
    launch, out = thread_kernel(), np.zeros(32, np.int32)

    def work(mark):
        mark = staticmethod(mark)
        cute.compile(lambda out: (launch(out, 0, 300), mark())[1], out)

    assert python_runs_during(work)


def test_python_runs_during_the_passes_of_a_block_kernel():
    def work(mark):
        traced, _ = block_kernel()._prepare((np.zeros(32, np.int32), 0, 300), {})
        mark()
        assert traced._kernel.ptx

    assert python_runs_during(work)


def test_python_runs_during_a_simulation():
    launch, out = block_kernel()[(1,)], np.zeros(32, np.int32)
    launch(out, 0, 5000)
    assert python_runs_during(lambda mark: (mark(), launch(out, 0, 5000)))


def test_threads_tune_one_kernel_once(device):
    searches = []

    def note(configs, *_, **__):
        searches.append(time.sleep(0.01))
        return configs

    configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    pruning = {"early_config_prune": note}
    tuned = triton.autotune(configs, ["TURNS"], pruning, cache_results=False)(block_kernel())

    def work(thread):
        out = device.array(np.zeros(32, np.int32))
        tuned[(1,)](out, 2 + thread, 5)
        return device.numpy(out).tolist()

    assert together(work) == [expected(2 + thread, 5) for thread in range(4)]
    assert len(searches) == 1


def test_checking_lasts_until_the_last_thread_leaves(monkeypatch):
    for name in ("TEGULA_CHECK", "TEGULA_SEED"):
        monkeypatch.delenv(name, raising=False)
    first, second = tegula.checking(seed=1), tegula.checking(seed=2)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert (os.environ.get("TEGULA_CHECK"), os.environ.get("TEGULA_SEED")) == ("1", "2")
    second.__exit__(None, None, None)
    assert "TEGULA_CHECK" not in os.environ and "TEGULA_SEED" not in os.environ


def test_threads_enter_and_leave_checking_while_others_compile(device):
    launch, before = thread_kernel(), dict(os.environ)

    def work(thread):
        for turns in range(4):
            out = device.array(np.zeros(32, np.int32))
            with tegula.checking(seed=turns) if thread % 2 else contextlib.nullcontext():
                launch(out, thread, turns + thread)
            assert device.numpy(out).tolist() == expected(thread, turns + thread)

    together(work)
    assert os.environ == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_another_threads_trace():
    inside, forked = threading.Event(), threading.Event()

    @cute.jit
    def slow(x):
        inside.set()
        forked.wait()
        return x

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(slow, 1)
        inside.wait()
        if (child := os.fork()) == 0:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            with contextlib.suppress(BaseException):
                os._exit(cute.jit(lambda x: x + 1)(6))
            os._exit(1)
        forked.set()
        assert job.result() == 1
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


ENDING = """
import sys, threading, time, numpy
import tegula.triton.language as tl
from tegula import triton

@triton.jit
def kernel(x):
    tl.store(x, 1.0)

class Slow:
    def __dlpack__(self, **options):
        time.sleep(0.001)
        return numpy.zeros(4, numpy.float32).__dlpack__(**options)

    def __dlpack_device__(self):
        return 1, 0

class Late:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)

def work():
    while True:
        kernel[(1,)](Slow())

kernel[(1,)](Slow())
sys.modules["late"] = Late()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.02)
"""


def test_python_ends_while_a_daemons_launch_runs_python_code():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ended = subprocess.run([sys.executable, "-c", ENDING], env=environment, capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
