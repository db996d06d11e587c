"""The Python of block-level kernels: control flow, constants and errors."""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from block_checks import check, numbers, refusal
from tegula import cute, triton

SCALE = tl.constexpr(3)
NOTHING = tl.constexpr(None)


def test_break_continue_and_return_in_loops(device):
    @triton.jit
    def walk(x, limit):
        total = tl.zeros_like(x)
        for i in range(100):
            if i % 2 == 1:
                continue
            if i > limit:
                break
            total += x * i
            if tl.max(total) > 100:
                return -total
        return total

    x = np.arange(6, dtype=np.int32)
    check(device, lambda x, n: (walk(x, n), walk(x, 10 * n)), [x, np.int32(5)], [6 * x, -30 * x])


def test_loops_of_every_kind(device):
    @triton.jit
    def loops(x, n, step):
        a, b, c = x, x, 0
        for i in tl.range(n, 0, step, num_stages=2, loop_unroll_factor=2):
            a += i
        for i in tl.static_range(1, 3):
            b += tl.sum(tl.arange(0, 2 * i))
        while tl.condition(c < n):
            c += 3
        for i in range(2):
            last = x * i
        return a, b, c, last

    x = numbers(8, np.int32)
    check(device, loops, [x, np.int32(10), np.int32(-2)], [x + 30, x + 7, np.int32(12), x])


def test_branches_merge_blocks_pointers_and_tuples(device):
    @triton.jit
    def kernel(a, b, target):
        pair = (a + tl.arange(0, 6), 1.0)
        if tl.program_id(0) == 1:
            pair = (b + tl.arange(0, 6), 2.0)
        row = target + (6 if tl.program_id(0) else 0)
        tl.store(row + tl.arange(0, 6), tl.load(pair[0]) * pair[1])

    a, b, target = numbers(6), numbers(6, seed=1), device.array(np.zeros(12, np.float32))
    kernel[(2,)](device.array(a), device.array(b), target)
    np.testing.assert_array_equal(device.numpy(target), np.r_[a, 2 * b])


def test_a_scalar_condition_guards_the_second_operand(device):
    @triton.jit
    def kernel(data, count):
        at = tl.program_id(0)
        if at < count and tl.load(data + at) > 0:
            tl.store(data + at, 0)

    data = device.array(np.int32([5, -5, 5]))
    kernel[(8,)](data, 3)
    np.testing.assert_array_equal(device.numpy(data), [0, -5, 0])


def test_a_number_in_a_variable_has_a_type_unless_it_is_marked(device):
    @triton.jit
    def half():
        return 0.5

    @triton.jit
    def mixed(x):
        typed, negative, size = 0.5, -7, 2 * 2
        listed = [0.5]
        tl.static_assert((x * listed[0]).dtype == (x * half()).dtype == tl.float32)
        weak: tl.constexpr = 0.5
        return x * typed, x * weak, negative // 2, negative % 2, tl.arange(0, size)

    x = np.float16([2, 4])
    expected = [np.float32([1, 2]), x / 2, np.int32(-3), np.int32(-1), np.int32([0, 1, 2, 3])]
    check(device, mixed, [x], expected)


def test_an_argument_of_one_computes_as_any_other(device):
    @triton.jit
    def kernel(target, n):
        tl.store(target, -n // 4 + n.to(tl.int64))

    target = device.array(np.zeros(1, np.int64))
    for n in (1, 2):
        kernel[(1,)](target, n)
        assert device.numpy(target)[0] == n


def test_constants_have_the_members_of_tritons(device):
    @triton.jit
    def members(x, N: tl.constexpr = 4):
        tl.static_assert(NOTHING is None and SCALE.value == 3 and x.shape == [2])
        wider = tl.zeros(x.shape + [N.value], x.dtype)
        return x * SCALE, N.to(tl.int64), wider

    x = np.float32([1, 2])
    check(device, members, [x], [3 * x, np.int64(4), np.zeros((2, 4), np.float32)])
    assert (SCALE * 2 + 1).value == 7 and [0, 1, 2, 3][SCALE] == 3


def test_a_changed_constant_is_seen(device, monkeypatch):
    @triton.jit
    def kernel(target):
        tl.store(target, SCALE)

    target = device.array(np.zeros(1, np.int32))
    for number in (123, 1234):
        monkeypatch.setitem(globals(), "SCALE", tl.constexpr(number))
        kernel[(1,)](target)
        assert device.numpy(target)[0] == number


def halved(x):
    return x // 2 if x < 0 and x != -1 else x


def test_one_helper_means_each_dialects_own_arithmetic(device):
    @cute.jit
    def floors(x: cute.Int32):
        return halved(x)

    assert floors(-7) == -4
    check(device, halved, [np.int32(-7)], np.int32(-3))
    assert floors(-9) == -5


def test_an_error_points_at_the_users_line():
    @triton.jit
    def kernel(data):
        tl.store(data, tl.sum(tl.arange(0, 4) + tl.arange(0, 8)))

    with pytest.raises(tegula.CompileError) as caught:
        kernel[(1,)](np.zeros(1, np.int32))
    headline, line, carets = str(caught.value).split("\n")
    assert headline == "the shapes [4] and [8] do not broadcast together"
    assert line[carets.index("^") : len(carets)] == "tl.arange(0, 4) + tl.arange(0, 8)"
    assert {entry.path.name for entry in caught.traceback} == {"test_block_python.py"}


def row(size=8):
    return tl.arange(0, size)


@triton.jit
def changes_type(pointer):
    total = row()
    for _ in range(tl.program_id(0)):
        total += 0.5
    return total


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda p: tl.arange(0, tl.program_id(0)), "a bound of `arange` must be known"),
        (lambda p: tl.arange(4, 4), "not 4 and 4"),
        (lambda p: tl.zeros((2048, 1024), tl.int8), "shape [2048, 1024] is too large"),
        (lambda p: tl.zeros((4,), "fp32"), "a type such as `tl.float32` is needed"),
        (lambda p: tl.zeros((4,), tl.float8e4b8), "fp8e4b8 is not supported"),
        (lambda p: 1 if row() > 2 else 0, "a condition must be a scalar, not int1[8]"),
        (lambda p: row().to(tl.uint8) + 300, "300 is out of the range of uint8"),
        (lambda p: row() // row().to(tl.uint32), "only one of them is signed"),
        (lambda p: row() // 0, "divides an integer by zero"),
        (lambda p: row() + None, "a tensor or a number is needed here, not None"),
        (lambda p: p + 0.5, "a pointer moves by an integer"),
        (lambda p: row()[8], "the index 8 is outside an axis of size 8"),
        (lambda p: row()[tl.program_id(0)], "use `tl.gather`"),
        (lambda p: row()[5:2], "the slice 5:2 takes nothing"),
        (lambda p: tl.reshape(row(), 3, 3), "[8] has not as many elements as [3, 3]"),
        (lambda p: tl.sum(row(), 1), "there is no axis 1 in a block of rank 1"),
        (lambda p: tl.load(row()), "`load` needs a pointer, not int32[8]"),
        (lambda p: tl.load(p, mask=row()), "a mask must be of type int1"),
        (lambda p: tl.load(p, cache_modifier=".xx"), "'.xx' is not a cache modifier"),
        (lambda p: tl.store(p, row()), "int32[8] cannot be stored through one pointer"),
        (lambda p: tl.atomic_or(p, 1), "`atomic_or` cannot work on fp32"),
        (lambda p: tl.dot(row()[:, None], row()[:, None]), "shapes [8, 1] and [8, 1]"),
        (lambda p: tl.exp(row()), "`exp` takes floats, not int32"),
        (lambda p: tl.make_tensor_descriptor(p, [4], [2], [4]), "must be 1, not 2"),
        (lambda p: tl.static_assert(1 > 2, "too small"), "static assertion failed: too small"),
        (lambda p: tl.static_range(tl.program_id(0)), "must be known while compiling"),
        (lambda p: tl.map_elementwise(tl.load, p + row()), "cannot use blocks, memory"),
        (lambda p: tl.lod(p), "did you mean `tl.load`?"),
        (lambda p: tl.core.extern_elementwise, "no `triton.language.extern_elementwise`: use `lib"),
        (changes_type, "is int32[8] on one path and fp32[8] on another"),
    ],
)
def test_bad_input_is_explained(function, message):
    assert message in refusal(function)


def test_a_default_may_be_the_zero_of_the_core_module(device):
    @triton.jit
    def ordered(x, descending: tl.constexpr = tl.core.CONSTEXPR_0):
        return tl.sort(x, descending=descending)

    check(device, lambda x: ordered(x), [np.int32([3, 1, 4, 2])], np.int32([1, 2, 3, 4]))
