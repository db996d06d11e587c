"""Launches and dropped compilations leave no Python object. benchmarks/leaks.py weighs memory."""

import collections
import dataclasses
import gc
import sys
import weakref

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import cute, triton


def thread_kernel():
    @cute.kernel
    def kernel(out, value):
        if value > 0:
            out[0] = value

    @cute.jit
    def launch(out, value):
        kernel(out, value).launch()

    return launch


def block_kernel():
    @triton.jit
    def kernel(out, value, SIZE: tl.constexpr = 1):
        if value > 0:
            tl.store(out, value)

    return kernel


def tuned_kernel():
    return triton.autotune([triton.Config({"SIZE": n}) for n in (1, 2)], [])(block_kernel())[(1,)]


MAKERS = [thread_kernel, lambda: block_kernel()[lambda meta: (1,)], tuned_kernel]


def objects():
    gc.collect()
    gc.collect()
    return collections.Counter(type(x).__name__ for x in gc.get_objects())


def growth(work, times):
    """The kinds of object that there are more of, by at least half of `times`."""
    work()
    before, blocks = objects(), sys.getallocatedblocks()
    for _ in range(times):
        work()
    grown = objects() - before
    return {
        kind: n for kind, n in grown.items() if n >= times // 2
    }, sys.getallocatedblocks() - blocks


@pytest.mark.parametrize("make", MAKERS)
def test_launches_that_succeed_and_fail(device, make):
    launch, out, value = make(), device.array(np.zeros(1, np.float32)), 2.5

    def work():
        launch(out, value)
        with pytest.raises(tegula.ArgumentError):
            launch(out, value, 1, 2)

    work()
    references = sys.getrefcount(out), sys.getrefcount(value)
    grown, blocks = growth(work, 2000)
    assert not grown and blocks < 1500
    assert (sys.getrefcount(out), sys.getrefcount(value)) == references


@pytest.mark.parametrize("make", MAKERS)
def test_dropped_functions(make):
    assert growth(lambda: make()(np.zeros(1, np.float32), 2.5), 20)[0] == {}


def test_a_function_keeps_only_its_latest_compilations():
    class Constant:
        pass

    function = cute.jit(lambda constant: 1)
    constants = [Constant() for _ in range(300)]
    references = [weakref.ref(constant) for constant in constants if function(constant)]
    del constants
    gc.collect()
    assert [bool(reference()) for reference in references] == [False] * 44 + [True] * 256


def test_classes_that_traces_define_are_let_go():
    references = []

    @cute.jit
    def define(x):
        for _ in cute.range_constexpr(300):

            class Storage:
                pass

            references.append(weakref.ref(Storage))
            storage = Storage()
            if x > 0:
                storage.__class__  # noqa: B018

    define(1)
    del define
    gc.collect()
    assert references[0]() is None


def test_an_object_that_keeps_its_own_compilation():
    @dataclasses.dataclass(eq=False)
    class Settings:
        factor: int = 2

    settings = Settings()
    settings.compiled = cute.compile(lambda x, given: x * given[0].factor, 1, (settings,))
    assert settings.compiled(4, (settings,)) == 8
    reference = weakref.ref(settings)
    del settings
    gc.collect()
    assert reference() is None


def test_kernels_outlive_their_compilations_while_running_or_captured(gpu):
    import torch

    @cute.kernel
    def kernel(out, turns, value: cute.Constexpr):
        x = out[1]
        for _ in range(turns):
            x = x * 0.5 + 1
        out[0] += x * value

    @cute.jit
    def add(out, turns, value: cute.Constexpr):
        kernel(out, turns, value).launch()

    def drop_many(first, turns):
        for value in range(first, first + 40):
            cute.compile(add, out, 1, value)(out, turns)

    out, graph = torch.zeros(2, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        drop_many(0, 25_000_000)  # each takes longer than a compilation
        assert out[0].item() == 2 * sum(range(40))
    out.zero_()
    drop_many(40, 100)
    with torch.cuda.graph(graph):
        for value in range(100, 140):  # which unloads what came before
            cute.compile(add, out, 1, value)(out, 100)
    drop_many(200, 100)
    out.zero_()
    graph.replay()
    assert out[0].item() == 2 * sum(range(100, 140))
