import numpy as np
import pytest

import tegula
from one_block import counting, run
from tegula import cute
from tegula.cute.nvgpu import CopyUniversalOp, cpasync, warp
from tegula.cute.runtime import from_dlpack


def thread():
    return cute.arch.thread_idx()[0]


def shared_like(tensor, shape=None):
    layout = cute.make_ordered_layout(shape or tensor.shape, (1, 0))
    return cute.utils.SmemAllocator().allocate_tensor(tensor.element_type, layout, 16)


def wait_for_copies():
    cute.arch.cp_async_commit_group()
    cute.arch.cp_async_wait_group(0)
    cute.arch.sync_threads()


def rows_of_threads(op, dtype, bits):
    """32 threads as 8 rows of 4, each with one atom's worth of neighbouring elements."""
    atom = cute.make_copy_atom(op, dtype, num_bits_per_copy=bits)
    values = cute.make_layout((1, bits // dtype.width))
    return cute.make_tiled_copy_tv(atom, cute.make_ordered_layout((8, 4), (1, 0)), values)


def test_a_partition_gives_each_thread_its_block_of_every_tile(device):
    def body(out):
        part = (
            rows_of_threads(CopyUniversalOp(), cute.Int32, 64).get_slice(thread()).partition_D(out)
        )
        assert part.shape == ((2, 1), 2, 3)
        part.fill(thread())

    out = device.array(np.zeros((16, 24), np.int32))
    run(body, out, threads=32)
    assert np.array_equal(device.numpy(out), np.tile(counting(8, 4).repeat(2, axis=1), (2, 3)))


@pytest.mark.parametrize("op", [CopyUniversalOp(), cpasync.CopyG2SOp()])
@pytest.mark.parametrize("bits", [32, 64, 128])
def test_a_tile_passes_through_shared_memory(device, op, bits):
    def body(source, out):
        staged = shared_like(source)
        mine = rows_of_threads(op, cute.Float16, bits).get_slice(thread())
        cute.copy(mine, mine.partition_S(source), mine.partition_D(staged))
        wait_for_copies()
        cute.autovec_copy(staged[None, thread()], out[None, thread()])

    values = counting(16, 32, dtype=np.float16)
    out = device.array(np.zeros_like(values))
    run(body, device.array(values), out, threads=32)
    assert np.array_equal(device.numpy(out), values)


@pytest.mark.parametrize("per_element", [False, True])
@pytest.mark.parametrize("op, masked", [(CopyUniversalOp(), 7), (cpasync.CopyG2SOp(), 0)])
def test_a_false_predicate_touches_nothing_but_cp_async_writes_zeros(
    device, op, masked, per_element
):
    rows, columns = 5, 10 if per_element else 12

    def body(source, out):
        staged = shared_like(out)
        if thread() == 0:
            staged.fill(7)
        cute.arch.sync_threads()
        mine = rows_of_threads(op, cute.Int32, 128).get_slice(thread())
        where = mine.partition_S(cute.make_identity_tensor(out.shape))
        wanted = cute.make_rmem_tensor(4 if per_element else 1, cute.Boolean)
        for i in cute.range_constexpr(cute.size(wanted)):
            wanted[i] = cute.elem_less(where[i], (rows, columns))
        cute.copy(mine, mine.partition_S(source), mine.partition_D(staged), pred=wanted)
        wait_for_copies()
        if thread() == 0:
            cute.autovec_copy(staged, out)

    values = 100 + counting(rows, 12)
    out = device.array(np.zeros((8, 16), np.int32))
    run(body, device.array(values), out, threads=32)
    expected = np.full((8, 16), masked)
    expected[:rows, :columns] = values[:, :columns]
    assert np.array_equal(device.numpy(out), expected)


@pytest.mark.parametrize("regrouped", [False, True])
def test_zeros_stay_inside_the_tensor_that_was_partitioned(device, regrouped):
    """The tile is wider and taller than the tensor, so its overhang aliases real elements."""

    def body(source, out):
        staged = shared_like(out)
        mine = rows_of_threads(cpasync.CopyG2SOp(), cute.Int32, 32).get_slice(thread())
        wanted = cute.make_rmem_tensor(1, cute.Boolean)
        where = mine.partition_S(cute.make_identity_tensor(out.shape))
        wanted[0] = cute.elem_less(where[0], source.shape)
        target = mine.partition_D(staged)
        target = cute.group_modes(target, 1, 3)[None, 0] if regrouped else target
        cute.copy(mine, mine.partition_S(source), target, pred=wanted)
        wait_for_copies()
        if thread() == 0:
            cute.autovec_copy(staged, out)

    values = 1 + counting(4, 3)
    out = device.array(np.full((6, 3), -1, np.int32))
    run(body, device.array(values), out, threads=32)
    assert np.array_equal(device.numpy(out), np.pad(values, [(0, 2), (0, 0)]))


def test_tensors_of_a_run_time_size_are_copied_in_a_loop(device):
    @cute.kernel
    def kernel(source, out):
        cute.autovec_copy(source, out)

    @cute.jit
    def launch(source, out):
        kernel(source, out).launch(grid=[1], block=[1])

    values = counting(3, 7)
    out = device.array(np.zeros_like(values))
    launch(device.array(values), out)
    with pytest.raises(tegula.ArgumentError, match="differ in size: 28 and 21"):
        launch(device.array(counting(4, 7)), out)
    assert np.array_equal(device.numpy(out), values)


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("transpose", [False, True])
def test_matrices_are_loaded_and_stored_as_the_mma_holds_them(device, count, transpose):
    def body(source, held_out, out):
        mma = cute.make_tiled_mma(warp.MmaF16BF16Op(cute.Float16, cute.Float32, (16, 8, 16)))
        layout = cute.make_ordered_layout(source.shape, (0, 1) if transpose else (1, 0))
        memory = cute.utils.SmemAllocator()
        before, after = (memory.allocate_tensor(cute.Float16, layout, 16) for _ in range(2))
        cute.autovec_copy(source[thread(), None], before[thread(), None])
        cute.arch.sync_threads()
        mine = mma.get_slice(thread())
        held = mma.make_fragment_A(mine.partition_A(before))
        load, store = (
            cute.make_tiled_copy_A(cute.make_copy_atom(op(transpose, count), cute.Float16), mma)
            for op in (warp.LdMatrix8x8x16bOp, warp.StMatrix8x8x16bOp)
        )
        cute.copy(load, load.get_slice(thread()).partition_S(before), load.retile(held))
        cute.autovec_copy(held, mine.partition_A(held_out))
        cute.copy(store, store.retile(held), store.get_slice(thread()).partition_D(after))
        cute.arch.sync_threads()
        cute.autovec_copy(after[thread(), None], out[thread(), None])

    values = counting(32, 48, dtype=np.float16)
    outs = [device.array(np.zeros_like(values)) for _ in range(2)]
    run(body, device.array(values), *outs, threads=32)
    assert all(np.array_equal(device.numpy(out), values) for out in outs)


def test_a_wide_atom_on_a_pitch_that_breaks_it_is_refused_before_any_write(device):
    @cute.kernel
    def kernel(source, out):
        mine = rows_of_threads(CopyUniversalOp(), cute.Int32, 128).get_slice(thread())
        tile = cute.local_tile(out, source.shape, (0, 0))
        cute.copy(mine, mine.partition_S(source), mine.partition_D(tile))

    @cute.jit
    def launch(source, out):
        kernel(source, out).launch(grid=[1], block=[32])

    def copy_into(out):
        source = from_dlpack(device.array(counting(8, 16)), assumed_align=16)
        launch(source, from_dlpack(out, assumed_align=16).mark_layout_dynamic())

    right, wrong = (device.array(np.zeros((8, pitch), np.int32)) for pitch in (20, 17))
    copy_into(right)
    with pytest.raises(tegula.ArgumentError, match="17"):
        copy_into(wrong)
    assert np.array_equal(device.numpy(right)[:, :16], counting(8, 16))
    assert not device.numpy(wrong).any()


def other_size(t):
    cute.autovec_copy(t, cute.make_rmem_tensor((2, 3), cute.Int32))


def other_type(t):
    cute.autovec_copy(t, cute.make_rmem_tensor((4, 3), cute.Float32))


def other_predicate(t):
    cute.basic_copy_if(cute.make_rmem_tensor(5, cute.Boolean), t, t)


def asynchronous_to_global(t):
    cute.copy(cute.make_copy_atom(cpasync.CopyG2SOp(), cute.Int32), t, t)


def asynchronous_with_gaps(t):
    atom = cute.make_copy_atom(cpasync.CopyG2SOp(), cute.Int32, num_bits_per_copy=64)
    cute.copy(atom, t, shared_like(t))


def no_such_size(t):
    cute.make_copy_atom(cpasync.CopyG2SOp(), cute.Float16)


@pytest.mark.parametrize(
    "body, message",
    [
        (other_size, "they have 12 and 6 elements"),
        (other_type, "the types differ"),
        (other_predicate, "predicate has 5 entries, for a copy of 12 elements"),
        (asynchronous_to_global, "must be a shared tensor"),
        (asynchronous_with_gaps, "a step is 3"),
        (no_such_size, "32, 64 or 128 bits"),
    ],
)
def test_misuse_is_a_compile_error(body, message):
    with pytest.raises(tegula.CompileError, match=message) as caught:
        run(body, counting(4, 3))
    assert caught.value.filename == __file__


def first(count, size):
    mask = cute.make_rmem_tensor(size, cute.Boolean)
    for i in cute.range_constexpr(size):
        mask[i] = i < count
    return mask


def test_a_false_predicate_leaves_a_register_that_elements_share(device):
    def body(data):
        held = cute.make_rmem_tensor(cute.make_layout(4, stride=0), cute.Int32)
        held[0] = -1
        broadcast = cute.make_tensor(data.iterator + 3, held.layout)
        cute.basic_copy_if(first(data[2], 4), broadcast, held)
        data[0] = held[0]

    data = device.array(counting(4))
    run(body, data)
    assert device.numpy(data)[0] == 3


def test_a_false_predicate_may_point_outside_a_register_tensor(device):
    def body(data):
        held = cute.make_rmem_tensor((4, 2), cute.Int32)
        held.fill(-1)
        cute.basic_copy_if(first(data[0], 4), data, held[None, data[3] * 1000])
        data[0] = held[0]

    data = device.array(counting(4))
    run(body, data)
    assert device.numpy(data)[0] == -1
