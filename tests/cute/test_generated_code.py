"""What the optimiser makes of common index arithmetic, and what it refuses."""

import re

import numpy as np
import pytest

import tegula
from tegula import cute
from tegula.cute.nvgpu import warpgroup
from tegula.cute.runtime import from_dlpack, make_fake_compact_tensor


def compile_kernel(kernel, *arguments, threads=128):
    @cute.jit
    def launch(*values):
        kernel(*values).launch(grid=(4, 1, 1), block=(threads, 1, 1))

    return cute.compile(launch, *arguments, options="--gpu-arch sm_90a")


def instructions(kernel, *numbers):
    """The opcodes and labels of a kernel whose first argument is a matrix."""
    matrix = make_fake_compact_tensor(cute.Float32, (4096, 4096), assumed_align=16)
    ptx = compile_kernel(kernel, matrix, *map(cute.Int32, numbers)).ptx
    return re.findall(r"^(?:\t(?:@\S+ )?)?([a-z$][\w.]*)", ptx, re.MULTILINE)


def having(code, *prefixes):
    return [name for name in code if name.startswith(prefixes)]


def test_a_persistent_loop_divides_once_in_32_bits():
    @cute.kernel
    def tiles(matrix, count, columns):
        tile, columns = cute.arch.block_idx()[0], cute.max(columns, 1)
        while tile < count:
            matrix[tile // columns, tile % columns] = 1.0
            tile += cute.arch.grid_dim()[0]

    assert having(instructions(tiles, 9, 3), "div", "rem") == ["div.u32"]


def test_a_ring_of_stages_is_counted_in_32_bits_without_branches():
    @cute.kernel
    def ring(matrix, turns):
        stages = cute.utils.SmemAllocator().allocate_tensor(
            cute.Float32, cute.make_layout((128, 5))
        )
        stage = cute.Int32(0)
        for turn in range(turns):
            stages[cute.arch.thread_idx()[0], stage] = cute.Float32(turn)
            stage += 1
            if stage == 5:
                stage = cute.Int32(0)

    code = instructions(ring, 9)
    assert not [name for name in code if name.endswith("64")]
    assert len(having(code, "bra")) == 2  # around the loop, and back


def test_what_the_launch_decides_is_folded():
    @cute.kernel
    def folded(matrix):
        thread = cute.arch.thread_idx()[0]
        if thread < cute.arch.block_dim()[0]:
            matrix[(thread * 12 + 5) // 12 % 128, min(thread // 128, 7)] = 1.0

    assert not having(instructions(folded), "bra", "div", "rem", "mul.hi", "min", "shr", "and")


def test_the_elements_of_a_tile_share_one_address():
    @cute.kernel
    def tile(matrix, row):
        for i in cute.range_constexpr(16):
            matrix[row + i, (cute.arch.thread_idx()[0] + 128 * i) // 4] = 1.0

    code = instructions(tile, 0)
    assert len(having(code, "st.global")) == 16
    assert len(having(code, "add", "mul", "mad", "shr")) < 8


def test_an_invariant_division_leaves_its_loop():
    @cute.kernel
    def rows(matrix, turns, columns):
        for turn in range(turns):
            matrix[turn, cute.arch.thread_idx()[0] // cute.max(columns, 1)] = 1.0

    code = instructions(rows, 9, 3)
    assert code.index("div.u32") < code.index("bra")


def test_the_host_does_not_divide_in_a_loop_that_never_runs():
    @cute.jit
    def total(n):
        result = cute.Int32(1)
        for _ in range(n):
            result += 12 // n
        return result

    assert [total(cute.Int32(n)) for n in (0, 5)] == [1, 11]


def test_unused_arguments_and_values_are_dropped():
    @cute.kernel
    def lazy(matrix, turns, unused):
        waste = unused
        for _ in range(turns):
            waste = waste * waste
        matrix[0, 0] = 1.0

    assert having(instructions(lazy, 1, 2), "ld", "mul", "bra") == ["ld.param.u64"]


def test_a_layouts_condition_on_arguments_is_checked_before_the_launch(device):
    @cute.kernel
    def regroup(out, rows):
        out[0] = 1
        layout = cute.composition(
            cute.make_layout((rows, 8), stride=(1, 100)), cute.make_layout(4, stride=4)
        )
        out[1] = layout(1)

    out = device.array(np.zeros(2, np.int32))
    compiled = compile_kernel(regroup, from_dlpack(out), cute.Int32(16), threads=1)
    with pytest.raises(tegula.LayoutError):
        compiled(from_dlpack(out), cute.Int32(6))
    assert not device.numpy(out).any()
    compiled(from_dlpack(out), cute.Int32(16))
    assert device.numpy(out).tolist() == [1, 4]


def test_an_immediate_operand_must_become_a_constant():
    @cute.kernel
    def counted(matrix):
        for pending in cute.range(100, unroll=1):
            cute.arch.cp_async_wait_group(pending)

    @cute.kernel
    def unknown(matrix, pending):
        cute.arch.cp_async_wait_group(pending)

    assert len(having(instructions(counted), "cp.async.wait_group")) == 100
    with pytest.raises(tegula.CompileError, match="needs a compile-time constant"):
        instructions(unknown, 1)


def test_an_accumulator_of_wgmma_cannot_have_a_run_time_index():
    major = warpgroup.OperandMajorMode.K
    mma = cute.utils.hopper_helpers.make_trivial_tiled_mma(
        cute.Float16, cute.Float16, major, major, cute.Float32, (1, 1, 1), (64, 64)
    )

    @cute.kernel
    def pick(matrix, which):
        atom = warpgroup.make_smem_layout_atom(warpgroup.SmemLayoutAtomKind.K_SW32, cute.Float16)
        layout = cute.tile_to_shape(atom, (64, 16), (0, 1))
        memory, mine = cute.utils.SmemAllocator(), mma.get_slice(0)
        tile = memory.allocate_tensor(cute.Float16, layout.outer, 1024, swizzle=layout.inner)
        a = mma.make_fragment_A(mine.partition_A(tile))
        b = mma.make_fragment_B(mine.partition_B(tile))
        sums = mma.make_fragment_C(mma.partition_shape_C((64, 64)))
        cute.gemm(mma, sums, a, b, sums)
        matrix[0, 0] = sums[which]

    with pytest.raises(tegula.CompileError, match="fixed registers") as error:
        instructions(pick, 1)
    assert "sums[which]" in str(error.value)


def test_a_step_that_the_launch_decides_is_checked_before_it():
    @cute.kernel
    def strided(matrix, count):
        for row in range(0, 4096, count * 2):
            matrix[row, 0] = 1.0

    assert not having(instructions(strided, 2), "trap", "atom")
    with pytest.raises(tegula.KernelFault, match="must not be zero"):
        matrix = np.zeros((4096, 1), np.float32)
        compile_kernel(strided, from_dlpack(matrix), cute.Int32(2), threads=1)(matrix, 0)
