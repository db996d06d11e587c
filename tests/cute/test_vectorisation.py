"""A vector access needs a proof or a claim, and claims are verified."""

import random
import re

import numpy as np
import pytest

from tegula import ArgumentError, CompileError, KernelFault, cute
from tegula.cute.runtime import from_dlpack


def compile_kernel(kernel, *arguments, threads=1):
    @cute.jit
    def launch(*values):
        kernel(*values).launch(grid=(1, 1, 1), block=(threads, 1, 1))

    return cute.compile(launch, *arguments)


def run(kernel, *arguments, threads=1):
    """Gives the PTX."""
    compiled = compile_kernel(kernel, *arguments, threads=threads)
    compiled(*arguments)
    return compiled.ptx


def widths(ptx, access):
    """The bytes that each instruction such as `ld.global` moves."""
    found = re.findall(re.escape(access) + r"(?:\.v(\d))?\.[a-z](\d+)\s", ptx)
    return [int(count or 1) * int(bits) // 8 for count, bits in found]


def numbers(*shape, dtype=np.float32):
    return np.arange(1, np.prod(shape) + 1).astype(dtype).reshape(shape)


def wide_atom(dtype=cute.Float32):
    return cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), dtype, num_bits_per_copy=128)


def vector(tensor, start, count=4):
    return cute.make_tensor(tensor.iterator + start, count)


@cute.kernel
def copy_all(source, target):
    target.store(source.load())


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64, np.bool_])
@pytest.mark.parametrize("alignment", [8, 16])
def test_accesses_are_as_wide_as_the_alignment(device, dtype, alignment):
    values = (numbers(32 // np.dtype(dtype).itemsize) % 5).astype(dtype)
    source, target = device.array(values), device.array(np.zeros_like(values))
    ptx = run(copy_all, from_dlpack(source, alignment), from_dlpack(target, alignment))
    assert widths(ptx, "ld.global") == widths(ptx, "st.global") == [alignment] * (32 // alignment)
    np.testing.assert_array_equal(device.numpy(target), values)


def test_a_run_takes_the_widest_access_at_each_step(device):
    @cute.kernel
    def copy_middle(source, target):
        vector(target, 1, 10).store(vector(source, 1, 10).load())

    source, target = device.array(numbers(12)), device.array(np.zeros(12, np.float32))
    ptx = run(copy_middle, from_dlpack(source, 16), from_dlpack(target, 16))
    assert widths(ptx, "ld.global") == [4, 8, 16, 8, 4]
    assert device.numpy(target).tolist() == [0, *range(2, 12), 0]


def test_a_broadcast_row_is_loaded_once(device):
    @cute.kernel
    def spread(source, target):
        rows = cute.make_tensor(source.iterator, cute.make_layout((3, 4), stride=(0, 1)))
        target.store(rows.load())

    source, target = device.array(numbers(4)), device.array(np.zeros((3, 4), np.float32))
    assert widths(run(spread, from_dlpack(source, 16), from_dlpack(target)), "ld.global") == [16]
    np.testing.assert_array_equal(device.numpy(target), np.tile(numbers(4), (3, 1)))


def test_a_divisible_pitch_keeps_every_row_wide(device):
    @cute.kernel
    def fill_corner(source, target):
        cute.autovec_copy(source, cute.local_tile(target, (8, 8), (0, 0)))

    source, target = device.array(numbers(8, 8)), device.array(np.zeros((8, 12), np.float32))
    dynamic = from_dlpack(target, 16).mark_compact_shape_dynamic(1, divisibility=4)
    assert widths(run(fill_corner, from_dlpack(source, 16), dynamic), "st.global") == [16] * 16
    np.testing.assert_array_equal(device.numpy(target), np.pad(numbers(8, 8), ((0, 0), (0, 4))))


@pytest.mark.parametrize(("size", "divisibility", "width"), [(12, 4, 16), (10, 2, 8), (9, 1, 4)])
def test_a_mask_is_shared_as_far_as_the_extent_divides(device, size, divisibility, width):
    @cute.kernel
    def copy_masked(source, target):
        start = cute.arch.thread_idx()[0] * 4
        keep = cute.make_rmem_tensor(4, cute.Boolean)
        for i in range(4):
            keep[i] = start + i < source.shape[0]
        mask = keep.load()
        vector(target, start).store(vector(source, start).load(mask=mask), mask=mask)

    source, target = device.array(numbers(size)), device.array(np.zeros(32, np.float32))
    dynamic = from_dlpack(source, 16).mark_compact_shape_dynamic(0, divisibility=divisibility)
    ptx = run(copy_masked, dynamic, from_dlpack(target, 16), threads=8)
    assert widths(ptx, "ld.global") == widths(ptx, "st.global") == [width] * (16 // width)
    np.testing.assert_array_equal(device.numpy(target), np.pad(numbers(size), (0, 32 - size)))


@pytest.mark.parametrize("pitch", [0, 1, 2, 4])
def test_the_last_store_to_an_address_wins(device, pitch):
    @cute.kernel
    def overlap(source, target, pitch):
        rows = cute.make_tensor(target.iterator, cute.make_layout((2, 4), stride=(pitch, 1)))
        rows.store(source.load())

    source, target = device.array(numbers(2, 4)), device.array(np.zeros(8, np.float32))
    run(overlap, from_dlpack(source, 16), from_dlpack(target, 16), cute.Int32(pitch))
    expected = np.zeros(8)
    for column, row in np.ndindex(4, 2):
        expected[row * pitch + column] = numbers(2, 4)[row, column]
    np.testing.assert_array_equal(device.numpy(target), expected)


@pytest.mark.parametrize("swizzle", [(3, 3, 3), (2, 3, 3), (1, 3, 4), (3, 2, 3), (2, 3, -3)])
@pytest.mark.parametrize("tile", [(1, 64), (4, 16), (2, 32)])
def test_runs_stay_whole_under_a_swizzle(device, swizzle, tile):
    bits, base, shift = swizzle

    @cute.kernel
    def through_shared(source, target):
        thread = cute.arch.thread_idx()[0]
        raw = cute.utils.SmemAllocator().allocate_tensor(cute.Int16, cute.make_layout(2048), 16)
        layout = cute.make_composed_layout(cute.make_swizzle(*swizzle), 0, source.layout)
        shared = cute.make_tensor(raw.iterator, layout)
        place = (thread // (64 // tile[1]), thread % (64 // tile[1]))
        cute.local_tile(shared, tile, place).store(cute.local_tile(source, tile, place).load())
        cute.arch.barrier()
        for i in range(thread, 2048, 32):
            target[i] = raw[i]

    source = device.array(numbers(32, 64, dtype=np.int16))
    target = device.array(np.zeros(2048, np.int16))
    ptx = run(through_shared, from_dlpack(source, 16), target, threads=32)
    assert min(widths(ptx, "st.shared")) >= 2 << base
    offsets, mask = np.arange(2048), (2**bits - 1) << (base + max(shift, 0))
    moved = (offsets & mask) >> shift if shift > 0 else (offsets & mask) << -shift
    np.testing.assert_array_equal(device.numpy(target)[offsets ^ moved], offsets + 1)


@pytest.mark.parametrize("seed", range(24))
def test_swizzled_offsets_agree_with_their_definition(device, seed):
    choose = random.Random(seed).choice
    bits, base, shift = choose([1, 2, 3]), choose([2, 3, 4]), choose([3, 4, -3])
    on_addresses, padding = choose([False, True]), choose([0, 16, 128, 1024])
    steps = choose([4, 16, 24, 128]), choose([16, 64, 256, 2048]), choose([1, 4, 32, 1024])
    layout = cute.make_layout((4, 6), stride=(1, choose([4, 12, 16, 32, 128, 1024])))
    start, size = choose([0, 3, 8, 48]), 24 * 1024

    @cute.kernel
    def read_swizzled(source, target, address, stage, skip):
        thread = cute.arch.thread_idx()[0]
        memory = cute.utils.SmemAllocator()
        memory.allocate_array(cute.Int8, padding + 1)
        raw = memory.allocate_tensor(cute.Int32, cute.make_layout(size), 16)
        for i in range(thread, size, 32):
            raw[i] = source[i]
        cute.arch.barrier()
        offset = thread % 4 * steps[0] + thread // 4 * steps[1] + stage * steps[2] + start
        pointer = raw.iterator + (skip if start % 2 else 2048)
        if thread == 0:
            address[0] = cute.Int32(pointer.toint())
        if cute.const_expr(on_addresses):
            swizzle = cute.make_swizzle(bits, base + 2, shift)
            tile = cute.make_tensor(cute.recast_ptr(pointer + offset, swizzle), layout)
        else:
            swizzle = cute.make_swizzle(bits, base, shift)
            tile = cute.make_tensor(pointer, cute.make_composed_layout(swizzle, offset, layout))
        target[thread, None, None].store(tile.load())

    source, target = (
        device.array(np.arange(size, dtype=np.int32)),
        device.array(np.zeros((32, 4, 6), np.int32)),
    )
    address = device.array(np.zeros(1, np.int32))
    arguments = source, from_dlpack(target), address, cute.Int32(1), cute.Int32(2048)
    run(read_swizzled, *arguments, threads=32)
    thread, row, column = np.indices((32, 4, 6))
    offsets = thread % 4 * steps[0] + thread // 4 * steps[1] + steps[2] + start
    offsets += row + column * layout.stride[1]
    origin = device.numpy(address)[0] // 4 if on_addresses else 0
    field = (offsets + origin) & (2**bits - 1) << (base + max(shift, 0))
    swizzled = (offsets + origin) ^ (field >> shift if shift > 0 else field << -shift)
    np.testing.assert_array_equal(device.numpy(target), swizzled - origin + 2048)


def test_words_stay_packed_through_loops_and_branches(device):
    @cute.kernel
    def delay(source, target, rows):
        held = cute.make_rmem_tensor(8, cute.Float16)
        held.fill(0)
        for row in range(rows):
            target[row, None].store(held.load())
            if row != 1:
                held.store(source[row, None].load())

    values = numbers(4, 8, dtype=np.float16)
    source, target = device.array(values), device.array(np.ones_like(values))
    assert ".b16" not in run(delay, from_dlpack(source, 16), from_dlpack(target, 16), cute.Int32(4))
    np.testing.assert_array_equal(device.numpy(target), [[0] * 8, *values[[0, 0, 2]]])


@cute.kernel
def copy_rows(source, target):
    thread = cute.arch.thread_idx()[0]
    if thread < source.shape[0]:
        rows = [cute.local_tile(t[thread, None], (4,), (0,)) for t in (source, target)]
        cute.copy(wide_atom(), *rows)


def dynamic_rows(device, rows, pitch):
    source, target = device.array(numbers(rows, pitch)), device.array(np.zeros((4, 4), np.float32))
    return target, (from_dlpack(source, 16).mark_layout_dynamic(1), from_dlpack(target, 16))


def test_a_wide_atom_checks_the_pitch_at_every_launch(device):
    target, arguments = dynamic_rows(device, 4, 12)
    compiled = compile_kernel(copy_rows, *arguments, threads=4)
    assert widths(compiled.ptx, "ld.global") == [16]
    compiled(*arguments)
    np.testing.assert_array_equal(device.numpy(target), numbers(4, 12)[:, :4])

    target, arguments = dynamic_rows(device, 4, 9)
    with pytest.raises(ArgumentError, match=r"multiple of 16.*stride\[0\]` is 9") as error:
        compiled(*arguments)
    assert "cute.copy(wide_atom(), *rows)" in str(error.value)
    assert not device.numpy(target).any()


def test_the_pitch_of_a_single_row_does_not_matter(device):
    target, arguments = dynamic_rows(device, 1, 9)
    run(copy_rows, *arguments, threads=4)
    assert device.numpy(target)[0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("counter", ["thread", "block", "loop"])
def test_the_pitch_does_not_matter_to_a_launch_that_takes_only_the_first_row(device, counter):
    @cute.kernel
    def kernel(source, target, turns):
        for turn in range(turns):
            places = {"thread": cute.arch.thread_idx(), "block": cute.arch.block_idx()}
            row = turn if counter == "loop" else places[counter][0]
            cute.copy(wide_atom(), *(vector(t[row, None], 0) for t in (source, target)))

    @cute.jit
    def launch(source, target, rows):
        sizes = {"thread": 1, "block": 1, "loop": 1} | {counter: rows}
        kernel(source, target, sizes["loop"]).launch(grid=sizes["block"], block=sizes["thread"])

    target, arguments = dynamic_rows(device, 3, 9)
    launch(*arguments, 1)
    with pytest.raises(ArgumentError, match=r"stride\[0\]` is 9"):
        launch(*arguments, 2)
    assert device.numpy(target).tolist() == [[1, 2, 3, 4], *[[0] * 4] * 3]


def test_the_host_may_assume_that_a_pitch_divides(device):
    @cute.jit
    def launch(source, target):
        pitch = cute.assume(source.stride[0], divby=4)
        rows = cute.make_tensor(source.iterator, cute.make_layout(source.shape, stride=(pitch, 1)))
        copy_rows(rows, target).launch(grid=(1, 1, 1), block=(4, 1, 1))

    for rows, pitch in [(4, 8), (1, 9)]:
        target, arguments = dynamic_rows(device, rows, pitch)
        launch(*arguments)
        np.testing.assert_array_equal(device.numpy(target)[:rows], numbers(rows, pitch)[:, :4])
    with pytest.raises(ArgumentError, match=r"`assume`, but `source.stride\[0\]` is 9"):
        launch(*dynamic_rows(device, 2, 9)[1])


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_pitch_is_checked_for_rows_that_a_loop_counts(device, asynchronous):
    @cute.kernel
    def last_row(source, target):
        shared = cute.utils.SmemAllocator().allocate_tensor(cute.Float32, cute.make_layout(4), 16)
        operation = cute.nvgpu.cpasync.CopyG2SOp if asynchronous else cute.nvgpu.CopyUniversalOp
        atom = cute.make_copy_atom(operation(), cute.Float32, num_bits_per_copy=128)
        for row in range(source.shape[0]):
            cute.copy(atom, cute.local_tile(source[row, None], (4,), (0,)), shared)
            cute.arch.cp_async_wait_all()
        target[0, None].store(shared.load())

    target, arguments = dynamic_rows(device, 3, 8)
    run(last_row, *arguments)
    assert device.numpy(target)[0].tolist() == [17, 18, 19, 20]
    with pytest.raises(ArgumentError, match=r"stride\[0\]` is 9"):
        run(last_row, *dynamic_rows(device, 3, 9)[1])


def test_a_wide_atom_checks_a_pointer_of_unknown_alignment(device):
    @cute.kernel
    def copy_wide(source, target):
        cute.copy(wide_atom(), source, target)

    source, target = device.array(numbers(8)), device.array(np.zeros(4, np.float32))
    with pytest.raises(ArgumentError, match=r"multiple of 16 .* 128-bit copy.* starts at 0x"):
        run(copy_wide, from_dlpack(source[1:5]), from_dlpack(target))
    run(copy_wide, from_dlpack(source[4:]), from_dlpack(target))
    assert device.numpy(target).tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize("style", ["branch", "return", "per thread"])
def test_a_program_that_tests_the_alignment_itself_is_not_refused(device, style):
    @cute.kernel
    def careful(source, target, pitch):
        thread = cute.arch.thread_idx()[0]
        mine = vector(source, thread * pitch), vector(target, thread * 4)
        if cute.const_expr(style == "return"):
            if pitch % 4 != 0:
                cute.basic_copy(*mine)
                return
            cute.copy(wide_atom(), *mine)
        elif (pitch if style == "branch" else thread * pitch) % 4 == 0:
            cute.copy(wide_atom(), *mine)
        else:
            cute.basic_copy(*mine)

    source, target = device.array(numbers(8, 9)), device.array(np.zeros((8, 4), np.float32))
    run(careful, from_dlpack(source, 16), from_dlpack(target, 16), cute.Int32(9), threads=8)
    np.testing.assert_array_equal(device.numpy(target), numbers(8, 9)[:, :4])


def test_a_start_is_checked_as_a_whole(device):
    @cute.kernel
    def copy_from(source, target, start):
        cute.copy(wide_atom(), vector(source, start), target)

    source, target = device.array(numbers(8)), device.array(np.zeros(4, np.float32))
    run(copy_from, from_dlpack(source[1:]), from_dlpack(target), cute.Int32(3))
    assert device.numpy(target).tolist() == [5, 6, 7, 8]


def test_provably_false_claims_do_not_compile():
    @cute.kernel
    def misaligned(data):
        cute.copy(wide_atom(), vector(data, cute.arch.thread_idx()[0] * 4 + 1), vector(data, 0))

    @cute.kernel
    def strided(data):
        cute.copy(
            wide_atom(),
            cute.make_tensor(data.iterator, cute.make_layout(4, stride=2)),
            vector(data, 0),
        )

    @cute.kernel
    def odd(data):
        data[cute.assume(cute.arch.thread_idx()[0] * 6 + 1, divby=3)] = 0.0

    data = cute.runtime.make_fake_compact_tensor(cute.Float32, (64,), assumed_align=16)
    with pytest.raises(CompileError, match=r"multiple of 16.* always 4 more than a multiple of 16"):
        compile_kernel(misaligned, data, threads=4)
    with pytest.raises(CompileError, match="at offsets 0, 2, 4, 6"):
        compile_kernel(strided, data)
    with pytest.raises(CompileError, match="always 1 more than a multiple of 3"):
        compile_kernel(odd, data, threads=4)


def test_a_claim_is_verified_even_if_it_folded_its_only_use(device):
    @cute.kernel
    def remainder(out, n):
        out[0] = cute.assume(n, divby=6) % 3 + 1

    out = device.array(np.zeros(1, np.int32))
    with pytest.raises(ArgumentError, match="multiple of 6.* is 8"):
        run(remainder, out, cute.Int32(8))
    run(remainder, out, cute.Int32(12))
    assert device.numpy(out)[0] == 1


def test_the_simulator_verifies_a_claim_about_loaded_data():
    @cute.kernel
    def lookup(starts, data):
        data[cute.assume(starts[0], divby=4)] = 1.0

    with pytest.raises(KernelFault, match="multiple of 4"):
        run(lookup, np.array([6], np.int32), np.zeros(8, np.float32))
