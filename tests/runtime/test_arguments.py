"""Every kind of argument reaches a kernel, and every wrong one is refused by name."""

import dataclasses
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

import tegula
from tegula import cute
from tegula.cute.runtime import from_dlpack, make_ptr


@cute.kernel
def copy_kernel(source, target):
    index = cute.arch.block_idx()[0] * 32 + cute.arch.thread_idx()[0]
    if index < cute.size(source):
        target[index] = source[index]


@cute.jit
def copy(source: cute.Tensor, target: cute.Tensor):
    copy_kernel(source, target).launch(grid=cute.ceil_div(cute.size(source), 32), block=32)


@cute.kernel
def store_kernel(out, value):
    out[0] = value


@cute.jit
def store(out, value):
    store_kernel(out, value).launch(grid=1, block=1)


@cute.jit
def identity(value):
    return value


class OnlyDlpack:
    """Hides everything about an array but the protocol."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class Unversioned(OnlyDlpack):
    def __dlpack__(self, stream=None):
        return self._array.__dlpack__()


@pytest.mark.parametrize(
    "dtype",
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 "
    "float8_e4m3fn float8_e5m2".split(),
)
def test_every_element_type(device, dtype):
    values = (np.arange(40) % 7).astype(getattr(ml_dtypes, dtype, dtype))
    target = device.array(np.zeros_like(values))
    copy(device.array(values), target)
    assert device.numpy(target).tobytes() == values.tobytes()


VIEWS = {
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[1:5, 2:7:2],
    "reversed": lambda x: x[::-1, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[2], (3, 8)),
    "one column": lambda x: x[:, 3:4],
    "no dimensions": lambda x: x[2, 3, ...],
}


@pytest.mark.parametrize("wrap", [lambda x: x, OnlyDlpack, from_dlpack])
@pytest.mark.parametrize("name", VIEWS)
def test_views(name, wrap):
    view = VIEWS[name](np.arange(48, dtype=np.float32).reshape(6, 8))
    target = np.zeros(view.shape, np.float32)
    copy(wrap(view), wrap(target))
    np.testing.assert_array_equal(target, view)


@pytest.mark.parametrize("wrap", [Unversioned, lambda x: x.__dlpack__()])
def test_older_capsules(wrap):
    values = np.arange(16, dtype=np.int32)
    target = np.zeros(5, np.int32)
    copy(wrap(values[3:8]), target)
    assert target.tolist() == [3, 4, 5, 6, 7]


def test_an_empty_tensor_launches_nothing(device):
    empty = device.array(np.zeros((0, 4), np.float32))
    target = device.array(np.ones((2, 4), np.float32))
    copy(empty, target)
    assert device.numpy(target).all()


@pytest.mark.parametrize("wrap", [lambda x: x, OnlyDlpack])
def test_a_read_only_array_is_not_written(wrap):
    target = np.zeros(4, np.int32)
    target.flags.writeable = False
    with pytest.raises(tegula.KernelFault, match="read-only"):
        store(wrap(target), 1)
    assert not target.any()


def test_pytorch_tensors():
    torch = pytest.importorskip("torch")
    source = torch.nn.Parameter(torch.arange(24.0, dtype=torch.bfloat16).reshape(4, 6))
    target = torch.zeros(2, 3, dtype=torch.bfloat16)
    copy(source[1:3, ::2], target)
    assert torch.equal(target, source[1:3, ::2])
    with pytest.raises(tegula.ArgumentError, match="`source`"):
        copy(torch.zeros(2, 3, device="meta"), target)
    with pytest.raises(tegula.ArgumentError, match="`source`"):
        copy(torch.eye(2).to_sparse(), target)


def test_from_dlpack_follows_a_tensor_whose_memory_is_replaced():
    torch = pytest.importorskip("torch")
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("this PyTorch exports only capsules")
    out = torch.zeros(4, dtype=torch.int32)
    marked = from_dlpack(out)
    out.data = torch.zeros(4, dtype=torch.int32)
    store(marked, 7)
    assert out[0] == 7


@pytest.mark.parametrize(
    "source, complaint",
    [
        (np.zeros(4, np.complex64), "holds complex64"),
        (np.zeros(4, ">f4"), "holds >f4"),
        (OnlyDlpack(np.zeros(4, np.complex64)), "has elements of an unsupported type"),
        (OnlyDlpack(np.zeros(4, "U2")), "cannot be exported"),
        (np.zeros(4, "f4,i2")["f0"], "has a stride of 6 bytes"),
        (np.zeros(20, np.uint8)[1:17].view(np.float32), "is not aligned to 4 bytes"),
        (np.zeros((1,) * 13, np.float32), "has rank 13"),
        ("text", "must be a tensor or a pointer, not str"),
        (3, "must be a tensor or a pointer, not int"),
    ],
)
def test_what_is_no_usable_tensor(source, complaint):
    with pytest.raises(tegula.ArgumentError, match=f"`source` {complaint}") as raised:
        copy(source, np.zeros(4, np.float32))
    assert "copy(source, np.zeros(4, np.float32))" in str(raised.value)


def test_tensors_in_two_places(gpu):
    with pytest.raises(
        tegula.ArgumentError, match="`source` is on the CPU, but `target` is on GPU"
    ):
        copy(np.zeros(4, np.float32), gpu.array(np.zeros(4, np.float32)))


@pytest.mark.parametrize(
    "value, dtype",
    [
        (True, cute.Boolean),
        (-(2**31), cute.Int32),
        (2**31, cute.Int64),
        (2**63, cute.Uint64),
        (1.5, cute.Float32),
        (1e300, cute.Float64),
        (np.float64(1.5), cute.Float32),
        (np.uint8(200), cute.Uint8),
        (ml_dtypes.bfloat16(2), cute.BFloat16),
        (cute.Int16(-3), cute.Int16),
    ],
)
def test_the_type_of_a_number(value, dtype):
    @cute.jit
    def inspect(x):
        return type(x), x

    assert inspect(value) == (dtype, value)


def test_an_annotation_gives_the_type(device):
    @cute.jit
    def square(out, x: "cute.Int64 | None"):
        store(out, x * x)

    out = device.array(np.zeros(1, np.int64))
    square(out, 2**20)
    assert device.numpy(out)[0] == 2**40


@pytest.mark.parametrize(
    "dtype, value",
    [
        (cute.Int32, 2**31),
        (cute.Uint8, -1),
        (cute.Uint64, 2**64),
        (cute.Int32, 1.5),
        (cute.Boolean, 2),
        (cute.Float16, 1e6),
        (cute.Float8E4M3FN, 500.0),
        (cute.Float64, 10**400),
    ],
)
def test_a_number_that_does_not_fit(dtype, value):
    @cute.jit
    def takes(x: dtype):
        return x

    assert takes(1) == 1
    with pytest.raises(tegula.ArgumentError, match="`x` is .*, which does not fit"):
        takes(value)


class Pair(NamedTuple):
    out: cute.Tensor
    scale: cute.Constexpr[int]


@dataclasses.dataclass(frozen=True)
class Bundle:
    pair: Pair
    offsets: list
    extra: dict


def test_containers_of_tensors(device):
    @cute.jit
    def combine(bundle):
        assert type(bundle.pair.scale) is int
        store(bundle.pair.out, bundle.pair.scale * sum(bundle.offsets) + bundle.extra["bias"])

    out = device.array(np.zeros(1, np.int32))
    combine(Bundle(Pair(out, 10), [1, 2], {"bias": 4}))
    assert device.numpy(out)[0] == 34
    compiled = cute.compile(combine, Bundle(Pair(out, 10), [0, 0], {"bias": 0}))
    compiled(Bundle(Pair(out, 10), (3, 4), {"bias": 5}))
    assert device.numpy(out)[0] == 75
    for wrong, complaint in [
        (
            Bundle(Pair(out, 11), [3, 4], {"bias": 5}),
            r"`bundle.pair.scale` is 11, but was fixed as 10",
        ),
        (Bundle(Pair(out, 10), [3], {"bias": 5}), r"`bundle.offsets` has 1 items"),
        (Bundle(Pair(out, 10), [3, "4"], {"bias": 5}), r"`bundle.offsets\[1\]` must be a number"),
        (
            Bundle(Pair(out, 10), [3, 4], {"gain": 5}),
            r"`bundle.extra` must be a dict with the keys",
        ),
        ((1, 2, 3), r"`bundle` must be a .*Bundle, not tuple"),
    ]:
        with pytest.raises(tegula.ArgumentError, match=complaint):
            compiled(wrong)


def test_a_list_that_contains_itself():
    loop = []
    loop.append(loop)
    with pytest.raises(tegula.ArgumentError, match="`value` contains itself"):
        identity(loop)


def test_keywords_defaults_and_variadic_parameters():
    @cute.jit
    def digits(a, /, b=2, *rest, c=3, **named):
        return a, b, rest, c, named

    assert digits(1) == (1, 2, (), 3, {})
    assert digits(1, 5, 6, 7, d=9, c=8) == (1, 5, (6, 7), 8, {"d": 9})
    assert digits(1, a=4, b=0) == (1, 0, (), 3, {"a": 4})


@pytest.mark.parametrize(
    "args, kwargs, complaint",
    [
        ((), {}, "needs an argument for `value`"),
        ((1, 2), {}, "was given 2 positional arguments"),
        ((1,), {"value": 2}, "was given `value` twice"),
        ((1,), {"other": 2}, "has no parameter `other`"),
    ],
)
def test_a_call_that_does_not_fit_the_parameters(args, kwargs, complaint):
    with pytest.raises(tegula.ArgumentError, match=complaint):
        identity(*args, **kwargs)


def test_a_pointer(device):
    @cute.jit
    def set_third(pointer: cute.Pointer):
        store(cute.make_tensor(pointer + 2, cute.make_layout(1)), 9)

    out = device.array(np.zeros(4, np.int32))
    address = from_dlpack(out).data_ptr
    compiled = cute.compile(set_third, cute.runtime.nullptr(cute.Int32, assumed_align=8))
    set_third(make_ptr(cute.Int32, address))
    assert device.numpy(out).tolist() == [0, 0, 9, 0]
    with pytest.raises(tegula.ArgumentError, match="`pointer` is not aligned to 8 bytes"):
        compiled(make_ptr(cute.Int32, address + 4))


def test_a_wild_pointer_is_a_fault_and_not_a_crash():
    @cute.jit
    def write(pointer):
        store(cute.make_tensor(pointer, cute.make_layout(1)), 9)

    with pytest.raises(tegula.KernelFault):
        write(make_ptr(cute.Int32, 4096))


def test_a_tensor_that_is_no_argument():
    captured = from_dlpack(np.zeros(4, np.int32))

    @cute.jit
    def uses_it():
        store(captured, 1)

    with pytest.raises(tegula.CompileError, match="only if it is an argument"):
        uses_it()
