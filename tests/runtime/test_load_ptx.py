"""Anyone's PTX runs where its tensors live, with its arguments checked."""

import struct

import numpy as np
import pytest

import tegula
from tegula.cute.runtime import from_dlpack

PTX = """
.version 8.0
.target sm_80
.address_size 64
.global .u32 launches;

// .entry commented_out(.param .u32 x)
.visible .entry fill(
    .param .u64 .ptr .global .align 16 out, /* a comment, with a comma */
    .param .u8 small, .param .f32 scale, .param .align 8 .b8 pair[8])
{
    .reg .b64 address, offset; .reg .b32 index, a, b; .reg .f32 x, y;
    ld.param.u64 address, [out];
    ld.param.s8 a, [small];
    ld.param.f32 x, [scale];
    ld.param.u32 b, [pair+4];
    add.s32 a, a, b;
    cvt.rn.f32.s32 y, a;
    mul.f32 x, x, y;
    mov.u32 index, %tid.x;
    mul.wide.u32 offset, index, 4;
    add.u64 address, address, offset;
    st.global.f32   [address], x;
}

.visible .entry count() { red.global.add.u32 [launches], 1; }

.visible .entry tally(.param .u64 out)
{
    .reg .b64 address; .reg .b32 n;
    ld.param.u64 address, [out];
    atom.global.add.u32 n, [launches], 1;
    st.global.u32 [address], n;
}

.visible .entry indirect(.param .u64 table)
{
    .reg .b64 address;
    ld.param.u64 address, [table];
    ld.global.u64 address, [address];
    st.global.u32 [address+4], 7;
}
"""
PAIR = struct.pack("ii", 0, 10)


@pytest.mark.parametrize("small, scale", [(-3, 2), (np.int8(-3), np.float32(2)), (b"\xfd", 2.0)])
def test_each_kind_of_argument(device, small, scale):
    out = device.array(np.zeros(4, np.float32))
    tegula.load_ptx(PTX)["fill"].launch(out, small, scale, PAIR, grid=1, block=(3,))
    assert device.numpy(out).tolist() == [14, 14, 14, 0]


def test_the_kernels_of_a_module():
    module = tegula.load_ptx(PTX.encode() + b"\0")
    assert list(module) == ["fill", "count", "tally", "indirect"]
    assert repr(module["fill"]) == "fill(.u64, .u8, .f32, 8 bytes)"
    with pytest.raises(KeyError, match="no kernel `commented_out`"):
        module["commented_out"]


def test_each_loading_has_its_own_variables(device):
    first, second = tegula.load_ptx(PTX), tegula.load_ptx(PTX)
    out = device.array(np.zeros(3, np.int32))
    for index, module in enumerate([first, first, second]):
        module["tally"].launch(out[index:], grid=1, block=1)
    assert device.numpy(out).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "index, wrong, complaint",
    [
        (0, 1.5, "argument 0, 1.5, does not suit `out`, which is .u64"),
        (1, 256, "argument 1, 256, does not suit `small`"),
        (1, np.int32(1), "int32, does not suit `small`"),
        (2, np.int32(1), "int32, does not suit `scale`"),
        (2, 1e39, "does not suit `scale`"),
        (2, np.zeros(1, np.float32), "ndarray, does not suit `scale`"),
        (3, b"short", "does not suit `pair`, which is 8 bytes"),
        (3, "text", "str, does not suit `pair`"),
    ],
)
def test_an_argument_that_does_not_suit(index, wrong, complaint):
    arguments = [np.zeros(1, np.float32), 1, 1.0, PAIR]
    arguments[index] = wrong
    with pytest.raises(tegula.ArgumentError, match=complaint) as raised:
        tegula.load_ptx(PTX)["fill"].launch(*arguments, grid=1, block=1)
    assert raised.value.filename == __file__


@pytest.mark.parametrize(
    "arguments, sizes, complaint",
    [
        ([1], {"grid": 1, "block": 1}, "takes 0 arguments, not 1"),
        ([], {"grid": 1.5, "block": 1}, "`grid` takes 1 to 3 integers"),
        ([], {"grid": 1, "block": 2048}, "the block is"),
        ([], {"grid": 1, "block": 1, "smem": 2**20}, "1048576 bytes of shared memory"),
    ],
)
def test_a_bad_launch(arguments, sizes, complaint):
    with pytest.raises(tegula.ArgumentError, match=complaint):
        tegula.load_ptx(PTX)["count"].launch(*arguments, **sizes)


def test_bad_text_is_refused_by_line(device):
    with pytest.raises(tegula.CompileError, match=r"\b19\b"):
        module = tegula.load_ptx(PTX.replace("mul.f32", "multiply.f32"))
        module["tally"].launch(device.array(np.zeros(1, np.int32)), grid=1, block=1)


def test_a_fault_names_the_instruction():
    with pytest.raises(tegula.KernelFault, match="write past the end of `out`") as raised:
        tegula.load_ptx(PTX)["fill"].launch(np.zeros(4, np.float32), 1, 1, PAIR, grid=1, block=5)
    assert "PTX line 23: st.global.f32 [address], x;" in str(raised.value)
    assert (raised.value.line, raised.value.thread) == (23, 4)


def test_a_tensor_is_reachable_only_while_it_is_registered(device):
    target = device.array(np.zeros(2, np.int32))
    address = from_dlpack(target).data_ptr
    table = device.array(np.array([address], np.int64))
    kernel = tegula.load_ptx(PTX)["indirect"]
    with tegula.checking():
        with tegula.reachable(target):
            kernel.launch(table, grid=1, block=1)
        with pytest.raises(tegula.KernelFault):
            kernel.launch(table, grid=1, block=1)
    assert device.numpy(target).tolist() == [0, 7]
    assert device.numpy(table).tolist() == [address]


def test_registering_does_not_keep_a_tensor():
    target = np.zeros(2, np.int32)
    table = np.array([target.ctypes.data], np.int64)
    kernel = tegula.load_ptx(PTX)["indirect"]
    tegula.reachable(target=target)
    kernel.launch(table, grid=1, block=1)
    assert target[1] == 7
    del target
    with pytest.raises(tegula.KernelFault):
        kernel.launch(table, grid=1, block=1)


def test_a_box_must_be_a_sequence():
    with pytest.raises(tegula.ArgumentError, match="an extent for each dimension, not 4"):
        tegula.TensorMap(np.zeros(8, np.float32), 4)
