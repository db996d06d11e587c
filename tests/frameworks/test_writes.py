"""Which arguments a call may write. Every framework relies on this; it needs none to test."""

import numpy as np
import pytest

import tegula.triton.language as tl
from framework_kernels import accumulate, add, store_through
from tegula import _rehearsal, cute, ops, triton
from tegula.cute.nvgpu import cpasync
from tegula.triton.tools.tensor_descriptor import TensorDescriptor


def written(launch, *arrays):
    """The indices of the arrays, or None for an address that is no argument's. Nothing runs."""
    calls = []
    with _rehearsal.intercepting(lambda call: calls.append(call) or False):
        launch(*arrays)
    sources = {id(view.source) for call in calls for _, view in call.written}
    found = [index for index, each in enumerate(arrays) if id(each) in sources]
    return found + [None] * any(call.writes_elsewhere for call in calls)


def by_address(x):
    cute.arch.inline_ptx("st.global.f32 [{$r0}], 1.0;", read_only_args=[x.iterator.toint() + 4])


def by_asynchronous_copy(x, y):
    shared = cute.utils.SmemAllocator().allocate_tensor(cute.Float32, cute.make_layout(4), 16)
    atom = cute.make_copy_atom(cute.nvgpu.cpasync.CopyG2SOp(), cute.Float32, num_bits_per_copy=32)
    cute.copy(atom, cute.make_tensor(x.iterator, cute.make_layout(4)), shared)
    cute.arch.cp_async_commit_group()
    cute.arch.cp_async_wait_group(0)
    y.store(shared.load())


def by_choice(x, y):
    pointer = x.iterator if x[0] > 0 else y.iterator
    cute.make_tensor(pointer, cute.make_layout(1))[0] = 2.0


def by_prefetch(x, y):
    cute.arch.inline_ptx("prefetch.global.L1 [{$r0}];", read_only_args=[x.iterator.toint()])
    cute.arch.atomic_add(y.iterator, x[0])


def by_bulk_copy(x, y):
    shared = cute.utils.SmemAllocator().allocate_tensor(cute.Float32, cute.make_layout(4), 16)
    shared.store(x.load())
    cute.copy(cute.make_copy_atom(cpasync.CopyBulkS2GOp(), cute.Float32), shared, y)


def at(address):
    return cute.make_tensor(cute.make_ptr(cute.Float32, address), 1)


def by_stored_address(x, y):
    kept = cute.make_rmem_tensor(1, cute.Int64)
    kept[0] = x.iterator.toint()
    at(kept[0]).fill(0.0)


def by_walking(x, y):
    address = y.iterator.toint()
    for _ in range(cute.Int32(x[0])):
        at(address).fill(0.0)
        address += 4


def with_label(x, y):
    cute.arch.inline_ptx("again:red.global.add.f32 [{$r0}], 1.0;", read_only_args=[x.iterator])


WRITERS = {
    "address": (lambda x, y: by_address(y), [1]),
    "asynchronous copy": (by_asynchronous_copy, [1]),
    "bulk copy": (by_bulk_copy, [1]),
    "choice": (by_choice, [0, 1]),
    "label": (with_label, [0]),
    "loaded address": (lambda x, y: at(cute.Int64(x[0])).fill(0.0), [None]),
    "prefetch and atomic": (by_prefetch, [1]),
    "rebuilt pointer": (lambda x, y: at(x.iterator.toint() + 4 * cute.Int64(y[0])).fill(0.0), [0]),
    "stored address": (by_stored_address, [None]),
    "walk": (by_walking, [1]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_threads_writes_are_found_however_they_are_made(name):
    body, expected = WRITERS[name]

    @cute.kernel
    def kernel(x, y):
        body(x, y)

    @cute.jit
    def function(x, y):
        kernel(x, y).launch(grid=1, block=1)

    def launch(*arrays):
        function(*(cute.runtime.from_dlpack(each, 16) for each in arrays))

    assert written(launch, np.ones(4, np.float32), np.ones(4, np.float32)) == expected


def test_a_write_of_host_code_is_found():
    @cute.jit
    def function(x, y):
        y[0] = x[0]

    assert written(function, np.ones(4), np.ones(4)) == [1]


def test_tma_writes_only_what_it_stores_to(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "sm_90a")
    assert written(ops.matmul, *(np.ones((256, 256), np.float16) for _ in range(3))) == [2]


@triton.jit
def through_descriptors(source, target):
    target.store([0], source.load([0]))


@triton.jit
def to_either(x, table):
    address = tl.where(tl.load(x) > 0, x.to(tl.int64), tl.load(table))
    tl.store(address.to(tl.pointer_type(tl.int64)), 1)


BLOCK_WRITERS = {
    "store": (lambda x, y: add[(1,)](x, x, y, 4), [1]),
    "atomic": (lambda x, y: accumulate[(1,)](x, y, 4, 4), [0]),
    "descriptor": (
        lambda *arrays: through_descriptors[(1,)](
            *(TensorDescriptor.from_tensor(each, [4]) for each in arrays)
        ),
        [1],
    ),
    "table": (lambda x, y: store_through[(1,)](x), [None]),
    "argument or table": (lambda x, y: to_either[(1,)](x, y), [0, None]),
}


@pytest.mark.parametrize("name", BLOCK_WRITERS)
def test_a_blocks_writes_are_found(name):
    launch, expected = BLOCK_WRITERS[name]
    assert written(launch, np.ones(4, np.int64), np.ones(4, np.int64)) == expected
