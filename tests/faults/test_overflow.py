"""An offset of 2**31 or more reaches its element, though its factors have 32 bits."""

import contextlib

import pytest

import tegula
import tegula.triton.language as tl
from far_memory import GIB, far_memory, marks
from faults.launching import fill_by_tma, launch, zeros
from tegula import cute, triton
from tegula.cute.runtime import from_dlpack

FIVE_MARKS = {i * GIB: i + 1 for i in range(5)}


@pytest.fixture
def memory(device):
    return far_memory(device)


def leaving_the_view(device):
    return contextlib.nullcontext() if device.is_gpu else pytest.warns(match="outside the view")


def test_cute_moves_a_strided_view_past_4_gib(device, memory):
    @cute.kernel
    def mark(view):
        view[0] = 100

    @cute.jit
    def move(view):
        mark(cute.domain_offset((GIB,), view)).launch()

    with leaving_the_view(device):
        move(from_dlpack(memory[:8:4]).mark_layout_dynamic())
    assert marks(device, memory) == {4 * GIB: 100}


def test_triton_moves_a_strided_view_past_4_gib(device, memory):
    @triton.jit
    def mark(start, stride, distance):
        view = tl.make_block_ptr(start, [2], [stride], [0], [1], [0])
        tl.store(tl.advance(view, [distance]), tl.full([1], 100, tl.uint8))

    with leaving_the_view(device):
        mark[(1,)](memory[:8:4], 4, GIB)
    assert marks(device, memory) == {4 * GIB: 100}


def test_cute_meets_static_strides_with_a_32_bit_row(device, memory):
    def mark(matrix, row):
        matrix[row, 1] = 7

    launch(mark, from_dlpack(memory.reshape(-1, 4)), cute.Int32(2**29))
    assert marks(device, memory) == {2**31 + 1: 7}


def test_triton_meets_static_strides_with_a_32_bit_row(device, memory):
    @triton.jit
    def mark(out, row):
        tl.store(out + row * 4 + tl.arange(0, 4), 7)

    mark[(1,)](memory, 2**29)
    assert marks(device, memory) == {2**31 + i: 7 for i in range(4)}


def test_cute_multiplies_the_block_index_by_a_stride(device, memory):
    def mark(out, stride):
        block = cute.arch.block_idx()[0]
        out[block * stride] = cute.Uint8(block + 1)

    launch(mark, from_dlpack(memory), cute.Int32(GIB), blocks=5)
    assert marks(device, memory) == FIVE_MARKS


def test_triton_multiplies_the_program_id_by_a_stride(device, memory):
    @triton.jit
    def mark(out, stride):
        tl.store(out + tl.program_id(0) * stride, tl.program_id(0) + 1)

    mark[(5,)](memory, GIB)
    assert marks(device, memory) == FIVE_MARKS


def test_cute_refuses_more_rows_than_tma_can_count(device):
    @cute.jit
    def fill(matrix, rows):
        fill_by_tma(cute.make_tensor(matrix.iterator, cute.make_layout((rows, 16), stride=(16, 1))))

    matrix = zeros(device, 8, 16, dtype="int8")
    fill(from_dlpack(matrix, 16), cute.Int64(8))
    assert device.numpy(matrix).all()
    with pytest.raises(tegula.ArgumentError, match=r"at most 2\^31.*2147483656"):
        fill(from_dlpack(matrix, 16), cute.Int64(2**31 + 8))


def test_cpp_does_all_three(cpp):
    """The program prints the elements 0, 2**30, ..., 2**32. The row meets two kinds of shape."""
    assert cpp("overflow") == ["0 0 0 0 100", "0 0 7 0 0", "0 0 7 0 0", "1 2 3 4 5"]
