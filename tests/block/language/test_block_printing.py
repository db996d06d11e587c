"""Printing and assertions."""

import ml_dtypes
import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from block_checks import BF16, E4M3, E5M2, numbers, places
from tegula import triton


def printed(device, capfd, kernel, *arguments, grid=(1,)):
    arrays = [device.array(x) for x in arguments]
    kernel[grid](*arrays)
    device.numpy(arrays[0])
    return sorted(capfd.readouterr().out.splitlines())


def test_a_scalar_prints_once_for_each_program(device, capfd):
    @triton.jit
    def kernel(pointer):
        pointer += tl.program_id(1)
        value = tl.load(pointer)
        print("value in kernel", value)
        tl.store(pointer, value + 1)

    data = device.array(np.int64([42, 7]))
    kernel[(1, 2)](data)
    assert list(device.numpy(data)) == [43, 8]
    assert sorted(capfd.readouterr().out.splitlines()) == [
        "pid (0, 0, 0) idx () value in kernel: 42",
        "pid (0, 1, 0) idx () value in kernel: 7",
    ]


@triton.jit
def show_pair(pointer):
    tl.device_print("x", tl.load(pointer + tl.arange(0, 2)))


@pytest.mark.parametrize(
    "dtype",
    [
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
        "float16",
        BF16,
        "float32",
        "float64",
        E4M3,
        E5M2,
    ],
)
def test_every_type_prints_its_extremes_exactly(device, capfd, dtype):
    is_integer = np.dtype(dtype).kind in "iu"
    limits = np.iinfo(dtype) if is_integer else ml_dtypes.finfo(dtype)
    x = np.array([limits.min if is_integer else limits.smallest_subnormal, limits.max], dtype)
    texts = [line.partition("x: ")[2] for line in printed(device, capfd, show_pair, x)]
    assert (
        np.array([(int if is_integer else float)(t) for t in texts], dtype).tobytes() == x.tobytes()
    )


def test_a_block_prints_its_elements_but_no_padding(device, capfd):
    @triton.jit
    def kernel(pointer):
        tl.device_print("{m}:", tl.load(pointer + places((11, 3))))

    x = numbers((11, 3), np.int32)
    expected = [f"pid (0, 0, 0) idx ({i:2}, {j}) {{m}}: {x[i, j]}" for i, j in np.ndindex(11, 3)]
    assert printed(device, capfd, kernel, x) == expected


def test_other_forms_of_print(device, capfd):
    @triton.jit
    def kernel(pointer):
        x = tl.load(pointer)
        tl.static_print("tracing", x, tl.arange(0, 3), x.dtype.primitive_bitwidth)
        print("alone")
        print("both", x, x > 0)
        tl.device_print("hex", x, hex=True)
        print(f"half of {x}")

    assert printed(device, capfd, kernel, np.float16([1.5])) == [
        "pid (0, 0, 0) alone",
        "pid (0, 0, 0) half of 1.500000",
        "pid (0, 0, 0) idx () both: (operand 0) 1.500000",
        "pid (0, 0, 0) idx () both: (operand 1) 1",
        "pid (0, 0, 0) idx () hex: 0x3e00",
        "tracing fp16 int32[3] 16",
    ]


@triton.jit
def assert_positive(pointer, skipped):
    x = tl.load(pointer + tl.arange(0, 5))
    tl.device_assert(x > 0, "x is positive", mask=tl.arange(0, 5) != skipped)
    assert x < 9 and x != 0, "x is a digit"


def test_assertions_skip_padding_and_what_is_masked(device):
    data = device.array(np.int32([1, 2, -3, 4, 5]))
    assert_positive[(1,)](data, 2)
    assert device.numpy(data)[2] == -3


@pytest.mark.parametrize(("last", "message"), [(-1, "x is positive"), (10, "x is a digit")])
def test_a_failed_assertion_is_a_fault(last, message):
    with pytest.raises(tegula.KernelFault, match=message):
        assert_positive[(1,)](np.int32([1, 2, 3, 4, last]), 2)
