"""Exported `cute.jit` functions compute, and refuse, what the Python runtime does."""

import re

import numpy as np
import pytest

import tegula
from c_caller import BAD_ARGUMENT, FAILED_ASSERTION, NO_DEVICE, OK, Raw
from tegula import cute
from tegula.cute import arch
from tegula.cute.nvgpu import cpasync
from tegula.cute.runtime import make_fake_compact_tensor, make_fake_stream, make_fake_tensor


def vector(dtype=cute.Float32):
    return make_fake_compact_tensor(dtype, (cute.sym_int(),))


def headline(message):
    return re.sub("0x[0-9a-f]+", "0x", str(message).split("\n")[0])


def agree(compiled, exported, *arguments):
    """Calls both on the same arguments, and gives the headline of their refusal, if any."""
    arrays = [x for x in arguments if isinstance(x, np.ndarray)]
    before = [x.copy() for x in arrays]
    try:
        compiled(*arguments)
        status, message = OK, ""
    except (tegula.ArgumentError, tegula.KernelFault) as error:
        status = FAILED_ASSERTION if isinstance(error, tegula.KernelFault) else BAD_ARGUMENT
        message = error
    expected = [x.copy() for x in arrays]
    for array, old in zip(arrays, before, strict=True):
        array[...] = old
    outcome = exported(*arguments)
    assert (outcome.status, headline(outcome.message)) == (status, headline(message))
    if status != OK and "compiled(*arguments)" not in str(message):
        assert f"test_host_functions.py:{message.line}" in outcome.message
    for array, wanted in zip(arrays, expected, strict=True):
        np.testing.assert_array_equal(array, wanted)
    return headline(message)


def both(driver, function, *arguments, target="sm_80"):
    compiled = cute.compile(function, *arguments, options=f"--gpu-arch {target}")
    exported = driver.load(tegula.export(compiled))
    return lambda *given: agree(compiled, exported, *given)


@cute.kernel
def add_kernel(x, amount):
    index = arch.block_idx()[0] * arch.block_dim()[0] + arch.thread_idx()[0]
    if index < cute.size(x):
        x[index] += amount


@cute.jit
def add(x, amount: cute.Float32):
    add_kernel(x, amount).launch(grid=cute.ceil_div(cute.size(x), 64), block=64)


@cute.kernel
def rows_kernel(source, target):
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), cute.Float32, num_bits_per_copy=128)
    tile = (arch.block_idx()[0], arch.thread_idx()[0])
    cute.copy(atom, *(cute.local_tile(x, (1, 4), tile)[0, None] for x in (source, target)))


@cute.jit
def copy_rows(source, target):
    rows_kernel(source, target).launch(grid=source.shape[0], block=2)


def test_every_assumption_of_a_tensor_is_checked_as_in_python(driver, numbers):
    rows = cute.sym_int(divisibility=2)
    source = make_fake_tensor(cute.Float32, (rows, 8), (cute.sym_int(64), 1), assumed_align=16)
    narrow = cute.sym_int(32, divisibility=4)
    target = make_fake_tensor(cute.Float32, (rows, 8), (narrow, 1), assumed_align=16)
    call = both(driver, copy_rows, source, target)
    wide = numbers(6, 20)
    assert call(wide[:, :8], numbers(6, 8)) == ""
    assert call(wide[::-1, 4:12], numbers(6, 8)) == ""
    assert call(wide[:0, 1:9], numbers(0, 8)) == ""
    assert "not aligned to 16" in call(wide[:, 1:9], numbers(6, 8))
    assert "must be 8" in call(wide[:, :12], numbers(6, 8))
    assert "stride[1]` is 2" in call(wide[:, :16:2], numbers(6, 8))
    assert "multiple of 2" in call(wide[:3, :8], numbers(3, 8))
    assert "must equal `source.shape[0]`" in call(wide[:, :8], numbers(4, 8))
    assert "multiple of 4" in call(wide[:, :8], numbers(6, 9)[:, :8])
    assert "128-bit copy" in call(numbers(6, 9)[:, :8], numbers(6, 8))


def test_what_only_c_can_pass_is_refused_too(driver, numbers):
    exported = driver.load(tegula.export(add, (vector(), 1.0), target="sm_80"))
    x = numbers(8)
    for tensor, complaint in [
        (Raw(x, [-8], [1]), "`x.shape[0]` is -8, but must not be negative"),
        (Raw(x, [2**31], [1]), "`x.shape[0]` is 2147483648, but must fit in an Int32"),
        (Raw(0, [8], [1]), "`x` is null, but not empty"),
        (Raw(0x1000, [8], [1]), "`x` is at 0x1000, which GPU 0 cannot reach"),
    ]:
        outcome = exported(tensor, 1.0)
        assert (outcome.status, outcome.message.split("\n")[0]) == (BAD_ARGUMENT, complaint)
    assert exported(Raw(0, [0], [7]), 1.0).status == OK
    assert exported(Raw(x, [1], [7]), 1.0).status == OK


@cute.jit
def staircase(x, steps: cute.Int32, threads: cute.Int32):
    for step in range(steps):
        if step % 3 == 1:
            continue
        add_kernel(x, cute.Float32(step) / 4).launch(grid=cute.size(x) // 8, block=8)
    assert steps != 5, f"{steps} steps are 100% wrong"
    add_kernel(x, 100.0).launch(grid=64 // threads, block=threads)


def test_no_launch_is_made_until_all_have_been_checked(driver, numbers):
    call = both(driver, staircase, vector(), 1, 1)
    assert call(numbers(64), 7, 32) == call(numbers(64), 0, 1) == ""
    assert "5 steps are 100% wrong" in call(numbers(64), 5, 32)
    assert "division of 64 by zero" in call(numbers(64), 3, 0)
    assert "the grid is (-64, 1, 1)" in call(numbers(64), 3, -1)
    assert "does not fit its type" in call(numbers(64), 2**31, 1)


@cute.kernel
def reverse_kernel(x):
    shared = cute.utils.SmemAllocator().allocate_tensor(cute.Float32, cute.make_layout(16384))
    thread = arch.thread_idx()[0]
    is_first = arch.block_idx()[0] == 0
    if is_first and thread < 32 and arch.thread_idx()[1] == 0:
        shared[16383 - thread] = x[thread]
    arch.sync_threads()
    if is_first and thread < 32 and arch.thread_idx()[1] == 0:
        x[thread] = shared[16352 + thread] + arch.cluster_dim()[0]


@cute.jit
def shaped(x, grid, threads, rows, cluster, shared):
    reverse_kernel(x).launch(
        grid=grid, block=(threads, rows), cluster=cluster, smem=shared, use_pdl=True
    )


def test_clusters_and_large_shared_memory_have_the_limits_of_python(hopper, numbers):
    call = both(hopper, shaped, vector(), 1, 1, 1, 1, 1, target="sm_90a")
    x = numbers(32)
    assert call(x, 4, 32, 1, 2, 65536) == call(x, 16, 32, 2, 16, 100000) == ""
    assert call(x, 0, 5000, 1, 0, 0) == ""
    assert "the block is (2000, 1, 1)" in call(x, 1, 2000, 1, 1, 65536)
    assert "has 2048 threads" in call(x, 1, 64, 32, 1, 65536)
    assert "the cluster is (17, 1, 1)" in call(x, 17, 32, 1, 17, 65536)
    assert "not a multiple of the cluster" in call(x, 3, 32, 1, 2, 65536)
    assert "allocates 65536" in call(x, 1, 32, 1, 1, 1024)
    assert "a block can have 232448" in call(x, 1, 32, 1, 1, 300000)


@cute.kernel
def tiles_kernel(load, store, tile: cute.Constexpr):
    memory = cute.utils.SmemAllocator()
    shared = memory.allocate_tensor(cute.Float32, cute.make_layout(tile, stride=(8, 1)), 128)
    barrier = memory.allocate_array(cute.Int64)

    def parts(atom, whole):
        mine, tiles = cpasync.tma_partition(
            atom,
            0,
            cute.make_layout(1),
            cute.group_modes(shared, 0),
            cute.zipped_divide(whole, tile),
        )
        return mine[None, 0] if cute.rank(mine) > 1 else mine, tiles[None, arch.block_idx()[0]]

    with arch.elect_one():
        arch.mbarrier_init(barrier, 1)
        arch.mbarrier_arrive_and_expect_tx(barrier, cute.size(tile) * 4)
    arch.mbarrier_init_fence()
    arch.sync_threads()
    cute.copy(load[0], *reversed(parts(*load)), tma_bar_ptr=barrier)
    arch.mbarrier_wait(barrier, 0)
    cute.copy(store[0], *parts(*store))
    arch.cp_async_bulk_commit_group()
    arch.cp_async_bulk_wait_group(0)


@cute.jit
def copy_tiles(source, target):
    tile = (8, 8)
    layout = cute.make_layout(tile, stride=(8, 1))
    load = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileG2SOp(), source, layout, tile)
    store = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileS2GOp(), target, layout, tile)
    tiles = cute.size(cute.zipped_divide(source, tile), mode=[1])
    tiles_kernel(load, store, tile).launch(grid=tiles, block=32)


def test_tensor_maps_are_made_and_checked(hopper, numbers):
    example = numbers(16, 16)
    assert re.search(
        r"tegula_const_float32_2d source,\s+tegula_float32_2d target",
        tegula.export(copy_tiles, (example, example), target="sm_90a").header,
    )
    call = both(hopper, copy_tiles, example, example, target="sm_90a")
    source, target = numbers(20, 12), numbers(20, 12)
    assert call(source, target) == call(numbers(0, 12), numbers(0, 12)) == ""
    np.testing.assert_array_equal(source, target)
    assert "`source`: its address" in call(numbers(8, 12)[:, 1:9], numbers(8, 8))
    assert "its pitch of 36 bytes" in call(numbers(8, 9)[:, :8], numbers(8, 8))
    assert "whole 16-byte pieces" in call(numbers(8, 8), numbers(8, 8)[:, :7])
    assert "an extent of 0" in call(numbers(8, 8), numbers(8, 8)[:0])


def test_a_cooperative_grid_must_fit(driver, numbers):
    @cute.jit
    def together(x, blocks):
        add_kernel(x, 1.0).launch(grid=blocks, block=1024, cooperative=True)

    exported = driver.load(tegula.export(together, (vector(), 1), target="sm_80"))
    x = np.zeros(8, np.float32)
    assert "the cooperative grid has 9999 blocks, but only" in exported(x, 9999).message
    assert exported(x, 2).status == OK and (x == 1).all()


def test_containers_pointers_and_streams_become_parameters(driver, numbers):
    @cute.jit
    def mixed(pair, pointer, count: cute.Int32, stream, times: cute.Constexpr):
        whole = cute.make_tensor(pointer, cute.make_layout(count))
        add_kernel(pair[0], pair[1] * times).launch(grid=1, block=32, stream=stream)
        add_kernel(whole, 1.0).launch(grid=1, block=32, stream=stream)

    pointer = cute.runtime.nullptr(cute.Float32, cute.AddressSpace.gmem, assumed_align=8)
    arguments = (vector(), 1.0), pointer, 1, make_fake_stream(), 3
    export = tegula.export(mixed, arguments, target="sm_80")
    assert (
        "( tegula_float32_1d pair_0, float pair_1, float* pointer, int64_t count, "
        "struct CUstream_st* stream, tegula_error* error);"
    ) in " ".join(export.header.split())
    x, y = numbers(8), numbers(8)
    expected = x + 6, y + 1
    exported = driver.load(export)
    assert "`pointer` is not aligned to 8" in exported(x, 2.0, y[1:], 7).message
    assert exported(x, 2.0, y, 8).status == OK
    np.testing.assert_array_equal((x, y), expected)


def test_a_gpu_that_cannot_run_the_target_is_refused(start_driver, numbers):
    ampere = start_driver(False, "sm_80")
    outcome = ampere.load(tegula.export(add, (vector(), 1.0), target="sm_90a"))(numbers(8), 1.0)
    assert outcome.status == NO_DEVICE
    assert outcome.message == "the function was compiled for sm_90a, but GPU 0 is sm_80"


@cute.kernel
def printing_kernel(x):
    cute.printf("{}", x[0])  # refused


@cute.kernel
def asserting_kernel(x):
    assert x[0] > 0  # refused


def prints_in_a_kernel(x):
    printing_kernel(x).launch(grid=1, block=1)


def asserts_in_a_kernel(x):
    asserting_kernel(x).launch(grid=1, block=1)


def prints_on_the_host(x):
    cute.printf("{}", cute.size(x))  # refused


def reads_on_the_host(x):
    first = x[0]  # refused
    add_kernel(x, first).launch(grid=1, block=1)


def names_a_stream(x):
    add_kernel(x, 1.0).launch(grid=1, block=1, stream=0x7F0000001000)  # refused


def names_an_address(x):
    pointer = cute.make_ptr(cute.Float32, 0x7F0000001000, cute.AddressSpace.gmem)
    add_kernel(cute.make_tensor(pointer, cute.make_layout(4)), 1.0).launch(grid=1, block=1)


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (prints_in_a_kernel, "(?s)`printing_kernel`, which prints.*# refused"),
        (asserts_in_a_kernel, "(?s)`asserting_kernel`, which asserts.*# refused"),
        (prints_on_the_host, "(?s)a function that prints.*# refused"),
        (reads_on_the_host, "(?s)host code that reads or writes a tensor.*# refused"),
        (names_a_stream, "(?s)a launch on a stream of this process.*# refused"),
        (names_an_address, "0x7f0000001000, an address in this process"),
    ],
)
def test_what_needs_python_is_refused_at_its_line(function, complaint):
    with pytest.raises(tegula.CompileError, match=complaint):
        tegula.export(cute.jit(function), (vector(),))


def test_options_that_would_be_ignored_are_refused():
    compiled = cute.compile(add, vector(), 1.0, options="--gpu-arch sm_80")
    with pytest.raises(tegula.ArgumentError, match="already compiled, for sm_80"):
        tegula.export(compiled, target="sm_90a")
    with pytest.raises(tegula.ArgumentError, match="`grid` is for Triton"):
        tegula.export(add, (vector(), 1.0), grid=(1,))
    with pytest.raises(tegula.ArgumentError, match="must be a tuple"):
        tegula.export(add, vector())
