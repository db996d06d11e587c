"""Offset, empty and transposed views work. C++ takes pointers, and imports no arguments."""

import ctypes

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from faults.launching import launch, zeros
from one_block import counting
from tegula import cute, ops, triton


class WithByteOffset:
    """Exports a view as an earlier address and a byte offset."""

    def __init__(self, array):
        self._array = array

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, stream=None):
        capsule = self._array.__dlpack__()
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        words = (ctypes.c_uint64 * 6).from_address(address)
        words[0] -= 12
        words[5] += 12
        return capsule


@cute.kernel
def copy_kernel(source, out):
    out[cute.arch.thread_idx()[0]] = source[cute.arch.thread_idx()[0]]


@cute.jit
def copy_by_cute(source, out, strides):
    copy_kernel(source, out).launch(block=64)


@triton.jit
def gather(source, out, strides):
    rows, columns = tl.arange(0, 8)[:, None], tl.arange(0, 8)[None, :]
    tl.store(out + rows * 8 + columns, tl.load(source + rows * strides[0] + columns * strides[1]))


copies = pytest.mark.parametrize("copy", [copy_by_cute, gather[(1,)]], ids=["cute", "triton"])


@copies
def test_a_view_with_a_byte_offset(device, copy):
    values, out = counting(9, 8), zeros(device, 8, 8)
    copy(WithByteOffset(device.array(values)[1:]), out, (8, 1))
    np.testing.assert_array_equal(device.numpy(out), values[1:])


@copies
def test_a_transposed_view_on_the_second_call(device, copy):
    source, out = device.array(counting(8, 8)), zeros(device, 8, 8)
    copy(source, out, (8, 1))
    copy(source.T, out, (1, 8))
    np.testing.assert_array_equal(device.numpy(out), counting(8, 8).T)


@copies
def test_a_view_that_pytorch_negates_lazily_is_refused(device, copy):
    torch = pytest.importorskip("torch")
    out = torch.zeros(8, 8, device="cuda" if device.is_gpu else "cpu")
    source = torch.complex(out, out + 1).conj().imag
    with pytest.raises(tegula.ArgumentError, match="`source` is a lazily negated"):
        copy(source, out, source.stride())
    copy(source.resolve_neg().contiguous(), out, (8, 1))
    assert (out == -1).all()


def test_attention_over_no_keys_gives_zeros(device):
    queries = device.array(np.ones((1, 2, 3, 64), np.float16))
    keys = zeros(device, 1, 2, 0, 64, dtype=np.float16)
    assert np.array_equal(device.numpy(ops.attention(queries, keys, keys)), np.zeros((1, 2, 3, 64)))


def test_a_sum_over_no_keys_is_zero_and_no_queries_launch_nothing(device):
    @cute.kernel
    def by_threads(keys, out):
        total = 0
        for i in range(keys.shape[0]):
            total += keys[i]
        out[0] = total

    @triton.jit
    def by_blocks(keys, out, count):
        at = tl.arange(0, 64)
        tl.store(out + 1, tl.sum(tl.load(keys + at, mask=at < count, other=0)))

    host = cute.jit(lambda keys, out, blocks: by_threads(keys, out).launch(grid=blocks))
    keys, out = zeros(device, 0), device.array(np.int32([5, 5]))
    for blocks, expected in ((0, [5, 5]), (1, [0, 0])):
        host(keys, out, blocks)
        by_blocks[(blocks,)](keys, out, 0)
        assert device.numpy(out).tolist() == expected


def test_a_float_that_float32_loses_is_warned_of_unless_it_has_a_type(device):
    def untyped(out, x):
        out[0] = x

    @cute.jit
    def typed(x: cute.Float64):
        return x

    @triton.jit
    def store(out, x):
        tl.store(out, x)

    out = zeros(device, 1, dtype=np.float64)
    with pytest.warns(tegula.KernelWarning, match="is 0 as a float32"):
        launch(untyped, out, 1e-300)
    for number, result in ((1e-300, "0"), (1e300, "infinite")):
        with pytest.warns(tegula.KernelWarning, match=f"`x` is {result} as a float32"):
            store[(1,)](out, number)
        assert device.numpy(out)[0] == (0 if result == "0" else np.inf)
    assert typed(1e-300) == 1e-300
