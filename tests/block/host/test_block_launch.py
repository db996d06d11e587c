"""What a launch accepts, what it compiles again for, and what it refuses."""

import collections
import gc
import threading
import weakref

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import triton
from tegula.triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def fill(out, value, BLOCK: tl.constexpr = 4):
    tl.store(out + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), value)


@triton.jit
def copy(source, out, count, step, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(source + at * step, mask=at < count), mask=at < count)


@triton.jit
def copy_tile(source, out):
    out.store([0, 0], source.load([8, 0]))


def zeros(device, count, dtype=np.int64):
    return device.array(np.zeros(count, dtype))


@pytest.mark.parametrize("grid", [(2,), [2, 1], (np.int64(2), 1, 1), lambda meta: (meta["value"],)])
def test_a_grid_is_a_sequence_or_a_function_of_the_arguments(device, grid):
    out = zeros(device, 12)
    fill[grid](out, value=2)
    assert device.numpy(out).tolist() == [2] * 8 + [0] * 4


def test_an_empty_grid_launches_nothing(device):
    out = zeros(device, 4)
    fill[(0,)](out, 7)
    assert not device.numpy(out).any()


def test_numbers_keep_their_values_on_cached_calls(device):
    out = zeros(device, 4)
    for value in [1, 0, 16, 17, -16, -1, 2**31, -(2**31) - 1, 2**63 - 1, True, np.int16(5), 32, 1]:
        fill[(1,)](out, value)
        assert device.numpy(out).tolist() == [int(value)] * 4
    reals = zeros(device, 4, np.float64)
    for value, rounded in [(0.1, np.float32(0.1)), (1.0, 1)]:
        fill[(1,)](reals, value)
        assert device.numpy(reals).tolist() == [float(rounded)] * 4


def test_annotations_give_numbers_their_types(device):
    @triton.jit
    def kernel(out, wide: tl.int64, exact: "tl.float64", small: tl.uint8 = 1):
        tl.static_assert(wide.dtype == tl.int64 and small.dtype == tl.uint8)
        tl.store(out, (wide << 40) + exact)

    out = zeros(device, 1, np.float64)
    kernel[(1,)](out, 1, 0.1)
    assert device.numpy(out)[0] == 2**40 + 0.1
    with pytest.raises(tegula.ArgumentError, match="`small` is 256, which does not fit"):
        kernel[(1,)](out, 1, 0.1, 256)


def test_integers_share_a_compilation_by_divisor_sign_and_width(device):
    out = zeros(device, 4)
    groups = [(3, 5), (16, 0), (8, 24), (1, 1), (-3, -5), (2**31 + 1, 2**40 + 1)]
    kernels = [{fill[(1,)](out, value) for value in group} for group in groups]
    assert [len(group) for group in kernels] == [1] * 6
    assert len(set.union(*kernels)) == 6


def test_do_not_specialize_shares_one_compilation(device):
    out = zeros(device, 5)
    plain = triton.jit(fill.fn, do_not_specialize=["value"], do_not_specialize_on_alignment=[0])
    calls = [(out, 1), (out, 16), (out[1:], -3)]
    assert len({plain[(1,)](*call) for call in calls}) == 1
    assert device.numpy(out).tolist() == [16, -3, -3, -3, -3]


def test_constants_of_every_kind_choose_the_compilation(device):
    @triton.jit
    def double(x):
        return 2 * x

    @triton.jit
    def negate(x):
        return -x

    @triton.jit
    def kernel(out, extra, MODE: tl.constexpr, TYPE: tl.constexpr, F: tl.constexpr):
        value = F(tl.full((1,), 100, tl.int32)).to(TYPE).to(tl.int64)
        if extra is not None:
            value += tl.load(extra)
        if MODE == "more":
            value += 1000
        tl.store(out + tl.arange(0, 1), value)

    out, extra = zeros(device, 1), device.array(np.int64([5]))
    for arguments, expected in [
        ((None, "", tl.int32, double), 200),
        ((extra, "", tl.int32, double), 205),
        ((None, "more", tl.int32, double), 1200),
        ((None, tl.constexpr("more"), tl.int8, double), 944),
        ((None, "", tl.int32, negate), -100),
    ]:
        kernel[(1,)](out, *arguments)
        assert device.numpy(out)[0] == expected
    assert len({fill[(1,)](out, 2, tl.constexpr(1)) for _ in range(2)}) == 1


def test_tuples_are_passed_part_by_part(device):
    Scaled = collections.namedtuple("Scaled", "tensor factor")

    @triton.jit
    def kernel(out, term, offsets):
        tl.store(out, tl.load(term.tensor) * term.factor + offsets[0] + offsets[1][0])

    out, seven = zeros(device, 1), device.array(np.int64([7]))
    for factor in (3, 1, 5):
        kernel[(1,)](out, Scaled(seven, factor), (100, [1000]))
        assert device.numpy(out)[0] == 7 * factor + 1100


def test_a_view_on_a_cached_call_is_read_as_it_lies(device):
    values = np.arange(600, dtype=np.float32)
    source, out = device.array(values), zeros(device, 256, np.float32)
    for start, step in [(0, 1), (1, 1), (0, 2), (3, 2), (4, 1)]:
        copy[(1,)](source[start::step], out, 256, step, BLOCK=256, num_warps=2)
        np.testing.assert_array_equal(device.numpy(out), values[start::step][:256])


def test_arguments_that_overlap_take_effect_in_program_order(device):
    @triton.jit
    def kernel(written, read, out):
        at = tl.arange(0, 512)
        tl.store(written + at, at)
        tl.store(out + at, tl.load(read + 511 - at))

    first, second, out = (zeros(device, 512, np.int32) for _ in range(3))
    apart = kernel[(1,)](first, second, out)
    assert not device.numpy(out).any()
    assert kernel[(1,)](second, second, out) is not apart
    np.testing.assert_array_equal(device.numpy(out), np.arange(512)[::-1])


SCALE = tl.constexpr(123)


def test_a_changed_global_or_helper_compiles_again(device, monkeypatch):
    @triton.jit
    def scale():
        return SCALE

    @triton.jit
    def five():
        return 5

    helper = scale

    @triton.jit
    def kernel(out):
        tl.store(out, helper())

    def result():
        kernel[(1,)](out)
        return device.numpy(out)[0]

    out = zeros(device, 1)
    assert result() == 123
    assert kernel[(1,)](out) is kernel[(1,)](out)
    monkeypatch.setitem(globals(), "SCALE", tl.constexpr(1234))
    assert result() == 1234
    helper = five
    assert result() == 5


def test_a_constexpr_function_runs_while_compiling(device):
    extra = 1

    @triton.constexpr_function
    def bits(number):
        return number.bit_length() + extra

    @triton.jit
    def kernel(out, N: tl.constexpr):
        tl.store(out + tl.arange(0, triton.next_power_of_2(N)), bits(N) + triton.cdiv(N, 2))

    out = zeros(device, 8)
    for extra in (1, 10):
        kernel[(1,)](out, 5)
        assert device.numpy(out).tolist() == [3 + extra + 3] * 8
    assert [triton.next_power_of_2(n) for n in (0, 1, 2, 3, 1024, 1025)] == [0, 1, 2, 4, 1024, 2048]


def test_reinterpret_changes_the_elements_of_a_pointer(device):
    out = zeros(device, 16, np.uint8)
    fill[(1,)](triton.reinterpret(out, tl.float32), 1.5)
    assert device.numpy(out).view(np.float32).tolist() == [1.5] * 4


def test_the_simulator_knows_where_a_reinterpreted_tensor_ends():
    with pytest.raises(tegula.KernelFault, match="past the end of `out`"):
        fill[(2,)](triton.reinterpret(np.zeros(16, np.uint8), tl.float32), 1.5)


def test_any_object_with_an_address_and_a_type_is_a_pointer():
    out = np.zeros(4, np.int32)

    class Bare:
        dtype = np.int32

        def data_ptr(self):
            return out.ctypes.data

    fill[(1,)](Bare(), 9)
    assert out.tolist() == [9] * 4
    Bare.dtype = "complex64"
    with pytest.raises(tegula.ArgumentError, match="`out` has a `data_ptr`, but its `dtype` is c"):
        fill[(1,)](Bare(), 9)


def test_tensors_that_require_gradients_are_taken():
    torch = pytest.importorskip("torch")
    source, out = torch.nn.Parameter(torch.arange(4.0)), torch.zeros(4)
    copy[(1,)](source * 2, out, 4, 1, 4)
    assert out.tolist() == [0, 2, 4, 6]
    copy[(1,)](source, out, 4, 1, 4)
    assert out.tolist() == [0, 1, 2, 3]
    assert "ld.global" in copy.warmup(torch.float16, torch.float16, 4, 1, 4, grid=(1,)).asm["ptx"]


def test_a_descriptor_pads_its_loads_and_clips_its_stores(device):
    values = np.arange(12 * 8, dtype=np.float32).reshape(12, 8)
    for rows, padding, fill_value in [(8, "zero", 0), (8, "nan", np.nan), (2, "zero", -1)]:
        out = device.array(np.full((8, 8), -1, np.float32))
        source = TensorDescriptor.from_tensor(device.array(values), [rows, 16], padding)
        copy_tile[(1,)](source, TensorDescriptor.from_tensor(out, [rows, 16]))
        expected = np.full((8, 8), fill_value, np.float32)
        expected[: min(rows, 4)] = values[8 : 8 + rows]
        np.testing.assert_array_equal(device.numpy(out), expected)


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (lambda x: x.reshape(-1)[:8176].reshape(16, 511), "a pitch of 1022 bytes in dimension 0"),
        (lambda x: x[:, 1:], "starts 2 bytes past a multiple of 16"),
        (lambda x: x[:, ::2], "last stride must be 1"),
    ],
)
def test_a_descriptor_is_checked_on_every_call(device, view, message):
    source, out = (device.array(np.zeros((16, 512), np.float16)) for _ in range(2))
    described = TensorDescriptor.from_tensor(out, [8, 16])
    copy_tile[(1,)](TensorDescriptor.from_tensor(source, [8, 16]), described)
    with pytest.raises(tegula.ArgumentError, match=f"`source` .*{message}"):
        copy_tile[(1,)](TensorDescriptor.from_tensor(view(source), [8, 16]), described)


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        (lambda x: fill[(1,)](x), "needs an argument for `value`"),
        (lambda x: fill[(1,)](x, 2, 4, 5), "was given 4 arguments, but has room for 3"),
        (lambda x: fill[(1,)](x, 2, value=2), "was given `value` twice"),
        (lambda x: fill[(1,)](x, 2, num_wraps=2), "no parameter or option `num_wraps`"),
        (lambda x: fill[(1,)](x, 2, num_warps=3), "`num_warps` is 3, but must be a power of two"),
        (lambda x: fill[(1,)](x, 2, num_warps=64), "`num_warps` is 64, but must be from 1 to 32"),
        (lambda x: fill[(1,)](x, 2**64), "does not fit in 64 bits"),
        (lambda x: fill[1](x, 2), "`grid` must be a tuple of 1 to 3 integers, but is 1"),
        (lambda x: fill[None](x, 2), "`grid` must be a tuple of 1 to 3 integers, but is None"),
        (lambda x: fill[(1.0,)](x, 2), r"`grid\[0\]` must be an integer"),
        (lambda x: fill[(-1,)](x, 2), r"the grid is \(-1, 1, 1\)"),
        (lambda x: fill[1, 65536](x, 2), "its y must be from 0 to 65535"),
    ],
)
def test_a_bad_launch_is_refused_and_writes_nothing(device, launch, message):
    out = zeros(device, 4)
    fill[(0,)](out, 2)
    with pytest.raises(tegula.ArgumentError, match=message) as caught:
        launch(out)
    assert (caught.value.filename, caught.value.line) == (__file__, launch.__code__.co_firstlineno)
    assert not device.numpy(out).any()


def test_tensors_in_two_places_are_refused(gpu):
    with pytest.raises(tegula.ArgumentError, match="`source` is on the CPU, but `out` is on GPU"):
        copy[(1,)](np.zeros(4, np.int64), zeros(gpu, 4), 4, 1, 4)


def test_warmup_compiles_without_launching(device):
    out = zeros(device, 16)
    compiled = fill.warmup(out, 3, BLOCK=8, num_warps=2, grid=(1,))
    compiled._init_handles()
    assert not device.numpy(out).any()
    assert (compiled.name, compiled.metadata.num_warps) == ("fill", 2)
    assert compiled.n_regs > 0 and compiled.metadata.shared > 0 and compiled.n_spills == 0
    assert ".entry fill" in compiled.asm["ptx"]
    assert compiled[(1, 1, 1)](out, 5, 8) is compiled
    assert device.numpy(out).tolist() == [5] * 8 + [0] * 8
    compiled[(2, 1, 1)](out, 1)  # which the compilation does not suit
    assert device.numpy(out).tolist() == [1] * 16


def test_the_code_does_not_depend_on_who_launches_it():
    out = np.zeros(4, np.int64)
    first = triton.jit(fill.fn)[(1,)](out, 2)
    second = triton.jit(fill.fn)[(1,)](out, 2)
    assert first is not second and first.asm["ptx"] == second.asm["ptx"]


def test_threads_share_a_kernel():
    kernel, outs = triton.jit(fill.fn), np.zeros((4, 4), np.int64)
    threads = [threading.Thread(target=kernel[(1,)], args=(outs[i], i + 2)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outs.tolist() == [[i + 2] * 4 for i in range(4)]


def test_a_kernel_keeps_neither_its_tensors_nor_itself_alive():
    kernel, out = triton.jit(fill.fn), np.zeros(4, np.int64)
    kernel[(1,)](out, 2)
    references = weakref.ref(kernel), weakref.ref(out)
    del out
    gc.collect()
    assert references[1]() is None
    del kernel
    gc.collect()
    assert references[0]() is None
