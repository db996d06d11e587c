"""An access is wide only where the pitch allows it, and a pitch that TMA cannot take is named.

Only Triton builds a descriptor inside a kernel; the others build theirs on the host.
"""

import signal

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from faults.launching import fill_by_tma, launch, zeros
from one_block import counting
from tegula import cute, triton
from tegula.cute.runtime import from_dlpack

CORNER = 1 + counting(8, 8, dtype=np.float32)
COLUMNS = 1 + counting(2, 129, dtype=np.float32).T
ALL_BUT_THE_LAST_ROW = np.pad(COLUMNS[:128], ((0, 1), (0, 0)))


def test_cute_copies_a_tile_into_a_pitch_of_nine(device):
    def body(source, out):
        cute.autovec_copy(source, cute.local_tile(out, (8, 8), (0, 0)))

    out = zeros(device, 9, 9, dtype=np.float32)
    launch(body, from_dlpack(device.array(CORNER), 16), from_dlpack(out, 16).mark_layout_dynamic())
    np.testing.assert_array_equal(device.numpy(out), np.pad(CORNER, (0, 1)))


@pytest.mark.parametrize("pitch", [129, 136, 144])
def test_triton_copies_a_tile_into_any_pitch(device, pitch):
    @triton.jit
    def kernel(source, out, pitch):
        rows, columns = tl.arange(0, 8)[:, None], tl.arange(0, 128)[None, :]
        tl.store(out + rows * pitch + columns, tl.load(source + rows * 128 + columns))

    values, out = counting(8, 128, dtype=np.int8), zeros(device, 8, pitch, dtype=np.int8)
    kernel[(1,)](device.array(values), out, pitch, num_warps=1)
    np.testing.assert_array_equal(device.numpy(out), np.pad(values, [(0, 0), (0, pitch - 128)]))


def test_cute_reads_columns_of_odd_height(device):
    def body(source, out):
        thread = cute.arch.thread_idx()[0]
        atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), cute.Float32)
        tiles = [cute.local_tile(t, (4, 1), (thread % 32, thread // 32)) for t in (source, out)]
        cute.copy(atom, *tiles)

    out = device.array(np.zeros_like(COLUMNS))
    launch(body, from_dlpack(device.array(COLUMNS), 16), from_dlpack(out, 16), threads=64)
    np.testing.assert_array_equal(device.numpy(out), ALL_BUT_THE_LAST_ROW)


def test_triton_reads_columns_of_odd_height(device):
    @triton.jit
    def kernel(source, out, HEIGHT: tl.constexpr):
        at = tl.program_id(0) * HEIGHT + tl.arange(0, 128)
        tl.store(out + at, tl.load(source + at))

    out = device.array(np.zeros_like(COLUMNS))
    kernel[(2,)](device.array(COLUMNS), out, 129, num_warps=1)
    np.testing.assert_array_equal(device.numpy(out), ALL_BUT_THE_LAST_ROW)


def test_cpp_copies_into_a_pitch_of_nine_and_reads_columns_of_odd_height(cpp):
    corner, columns = ([int(x) for x in line.split()] for line in cpp("vector"))
    assert corner == np.pad(CORNER, (0, 1)).ravel().tolist()
    assert columns == ALL_BUT_THE_LAST_ROW.T.ravel().tolist()


def test_cute_names_a_pitch_that_tma_cannot_take(device):
    with pytest.raises(tegula.ArgumentError, match="1022"):
        fill_by_tma(zeros(device, 8, 511, dtype=np.int16)[:, :504])


def test_triton_names_a_pitch_that_tma_cannot_take(device):
    @triton.jit
    def kernel(out, width):
        matrix = tl.make_tensor_descriptor(out, [16, width], [width, 1], [16, 64])
        matrix.store([0, 0], tl.full((16, 64), 1, tl.float16))

    out = zeros(device, 16, 511, dtype=np.float16)
    with pytest.raises(tegula.ArgumentError, match="pitch must be a multiple of 16 bytes.* 511"):
        kernel[(1,)](out, 511)
    assert not device.numpy(out).any()


def test_cpp_names_a_pitch_that_tma_cannot_take(cpp):
    assert "1022" in cpp("pitch", status=-signal.SIGABRT)[0]


def test_cute_refuses_a_false_claim_of_alignment(device):
    whole = zeros(device, 9)
    with pytest.raises(tegula.ArgumentError, match="not aligned to 16"):
        launch(lambda out: out.fill(1), from_dlpack(whole[1:], assumed_align=16))
    assert not device.numpy(whole).any()
