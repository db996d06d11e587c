"""Faults that users of other compilers have met, written as block-level kernels."""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import triton
from tegula.triton.tools.tensor_descriptor import TensorDescriptor


def test_an_int64_prints_once_and_exactly(device, capsys):
    @triton.jit
    def increment(pointer):
        value = tl.load(pointer)
        print("value in kernel", value)
        tl.store(pointer, value + 1)

    number = device.array(np.array(42, np.int64))
    increment[(1,)](number)
    assert capsys.readouterr().out == "pid (0, 0, 0) idx () value in kernel: 42\n"
    assert device.numpy(number) == 43


def test_program_ids_times_a_large_stride_do_not_wrap():
    @triton.jit
    def kernel(out, stride):
        tl.store(out + tl.program_id(0) * stride, tl.program_id(0) + 1)

    out = np.zeros(2**32 + 1, np.int8)  # of which only five pages are ever touched
    kernel[(5,)](out, 2**30)
    assert out[:: 2**30].tolist() == [1, 2, 3, 4, 5]


def test_a_row_number_times_a_constant_width_does_not_wrap():
    @triton.jit
    def kernel(out, row):
        tl.store(out + row * 4 + tl.arange(0, 4), 7)

    out = np.zeros(2**31 + 4, np.int8)
    kernel[(1,)](out, 2**29)
    assert out[2**31 - 1 :].tolist() == [0, 7, 7, 7, 7]


@pytest.mark.parametrize("pitch", [136, 144, 129])
def test_vectors_are_only_as_wide_as_the_pitch_allows(device, pitch):
    @triton.jit
    def kernel(source, out, pitch):
        rows, columns = tl.arange(0, 8)[:, None], tl.arange(0, 128)[None, :]
        tl.store(out + rows * pitch + columns, tl.load(source + rows * 128 + columns))

    values = np.arange(1024).astype(np.int8).reshape(8, 128)
    out = device.array(np.zeros((8, pitch), np.int8))
    kernel[(1,)](device.array(values), out, pitch, num_warps=1)
    np.testing.assert_array_equal(device.numpy(out), np.pad(values, [(0, 0), (0, pitch - 128)]))


def test_only_the_chosen_arm_loads(device):
    @triton.jit
    def kernel(source, out, count):
        at = tl.program_id(0)
        tl.store(out + at, tl.load(source + at) if at < count else -1)

    out = device.array(np.zeros(4, np.int32))
    kernel[(4,)](device.array(np.int32([5, 6])), out, 2)
    assert device.numpy(out).tolist() == [5, 6, -1, -1]


def test_a_descriptor_stores_nothing_past_its_last_column(device):
    @triton.jit
    def kernel(out):
        out.store([0, tl.program_id(0) * 128], tl.full((16, 128), 1, tl.int8))

    out = device.array(np.zeros((16, 512), np.int8))
    kernel[(4,)](TensorDescriptor.from_tensor(out[:, :466], [16, 128]))
    assert device.numpy(out).tolist() == [[1] * 466 + [0] * 46] * 16


def test_a_descriptor_made_in_a_kernel_has_its_pitch_checked(device):
    @triton.jit
    def kernel(out, width):
        matrix = tl.make_tensor_descriptor(out, [16, width], [width, 1], [16, 64])
        matrix.store([0, 0], tl.full((16, 64), 1, tl.float16))

    out = device.array(np.zeros((16, 511), np.float16))
    with pytest.raises(tegula.ArgumentError, match="pitch must be a multiple of 16 bytes.* 511"):
        kernel[(1,)](out, 511)
    assert not device.numpy(out).any()


def test_negative_steps_and_chained_comparisons_mean_what_python_says(device):
    @triton.jit
    def kernel(out, step, five):
        total = 0
        for i in range(10, 0, step):
            total += i
        tl.store(out, total)
        tl.store(out + 1, 1 if 1 < five < 3 else 2)

    out = device.array(np.zeros(2, np.int32))
    kernel[(1,)](out, -2, 5)
    assert device.numpy(out).tolist() == [30, 2]
