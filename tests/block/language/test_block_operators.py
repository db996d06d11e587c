"""Operators, their types, and casts."""

import numpy as np
import pytest

import tegula.triton.language as tl
from block_checks import BF16, E4M3, E5M2, check, numbers, traced


def of(kind):
    return tl.zeros((4,), kind)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (lambda: of(tl.int8) + of(tl.uint8), tl.uint8),
        (lambda: of(tl.uint32) * of(tl.int64), tl.int64),
        (lambda: of(tl.int64) + of(tl.float16), tl.float16),
        (lambda: of(tl.bfloat16) + of(tl.float16), tl.float16),
        (lambda: of(tl.bfloat16) + of(tl.int8), tl.float32),
        (lambda: of(tl.float8e5) + of(tl.float8e4nv), tl.float16),
        (lambda: of(tl.float16) * 0.1, tl.float16),
        (lambda: of(tl.float16) / 2, tl.float32),
        (lambda: of(tl.int8) + 1, tl.int8),
        (lambda: of(tl.int8) + 1.0, tl.float32),
        (lambda: of(tl.int1) + 1, tl.int32),
        (lambda: of(tl.int64) / of(tl.int64), tl.float32),
        (lambda: tl.maximum(of(tl.float16), 0.0), tl.float32),
        (lambda: tl.where(of(tl.int1), of(tl.bfloat16), 0.0), tl.bfloat16),
        (lambda: tl.sum(of(tl.uint8)), tl.uint32),
        (lambda: tl.sum(of(tl.float16)), tl.float16),
        (lambda: tl.max(of(tl.float16)), tl.float32),
    ],
)
def test_types_meet_as_in_triton(expression, expected):
    assert traced(lambda _: expression().dtype) is expected


def test_types_describe_themselves():
    assert tl.dtype("bf16") is tl.bfloat16 and tl.bfloat16.is_floating()
    assert tl.uint8.is_int_unsigned() and not tl.uint8.is_int_signed()
    assert (tl.int16.get_int_min_value(), tl.int16.primitive_bitwidth) == (-32768, 16)
    assert tl.pointer_type(tl.float16) == tl.pointer_type(tl.float16) != tl.pi32_t
    kind = traced(lambda pointer: (pointer + tl.arange(0, 6)).type)
    assert kind.shape == (6,) and kind.scalar.element_ty is tl.float32


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint8, np.uint32])
def test_integer_operators_wrap_and_truncate(device, dtype):
    x, y = (numbers(32, np.int64, -128, 128) * 7).astype(dtype), numbers(32, dtype, 1, 7, seed=1)
    remainder = np.fmod(x, y)
    check(
        device,
        lambda x, y: (
            x + y,
            x - y,
            x * y,
            x // y,
            x % y,
            x & y,
            x | y,
            x ^ y,
            x << y,
            x >> y,
            -x,
            ~x,
            x < y,
            3 >= x,
        ),
        [x, y],
        [
            x + y,
            x - y,
            x * y,
            (x - remainder) // y,
            remainder,
            x & y,
            x | y,
            x ^ y,
            x << y,
            x >> y,
            -x,
            ~x,
            x < y,
            3 >= x,
        ],
    )


def test_a_shift_is_arithmetic_by_its_left_operand(device):
    x, count = np.int32([-8, 8]), np.uint32([1, 2])
    check(device, lambda x, n: x >> n, [x, count], np.int32([-4, 2]).view(np.uint32))


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.float64])
def test_float_operators(device, dtype):
    x, y = numbers(16, dtype), (2.0 ** numbers(16, low=-1, high=3)).astype(dtype)
    wide = np.float64 if dtype is np.float64 else np.float32
    check(
        device,
        lambda x, y: (x + y, x - y, x * y, x / y, x % y, -x, abs(x), x == y, x**2),
        [x, y],
        [
            x + y,
            x - y,
            x * y,
            (x / y).astype(wide),
            np.fmod(x, y).astype(wide),
            -x,
            abs(x),
            x == y,
            x * x,
        ],
    )


def test_operands_of_lower_rank_broadcast(device):
    x, y, z = numbers((3, 1, 8)), numbers((5, 1), seed=1), numbers((), seed=2)
    check(device, lambda x, y, z: tl.where(y > 0, x * y, z), [x, y, z], np.where(y > 0, x * y, z))


def test_logic_on_blocks_is_elementwise(device):
    x, flag = numbers(16, np.int32), np.int32(1)
    check(
        device,
        lambda x, flag: (
            x > 0 and x < 5,
            x > 5 or not x,
            -3 < x <= 3,
            flag > 0 and tl.abs(x) > 4,
            flag > 1 and tl.abs(x) > 4,
            flag > 0 or x // 2 > 1,
        ),
        [x, flag],
        [(x > 0) & (x < 5), (x > 5) | (x == 0), (-3 < x) & (x <= 3), abs(x) > 4, x > 99, x < 99],
    )


def test_a_nan_loses_unless_it_is_propagated(device):
    everywhere = tl.PropagateNan.ALL
    for dtype in (np.float32, np.float64):
        x, y = dtype([np.nan, 1, 5, -7]), dtype([2, np.nan, 3, 0])
        check(
            device,
            lambda x, y: (
                max(x, y),
                tl.minimum(x, y),
                tl.maximum(x, y, everywhere),
                tl.clamp(x, -1.0, 2.0, everywhere),
            ),
            [x, y],
            [np.fmax(x, y), np.fmin(x, y), np.maximum(x, y), np.clip(x, -1, 2)],
        )


def test_casts(device):
    x = np.float32([0, -1.7, 2.5, 100.3, 0.3, -0.0, 17, 3])
    kinds = tl.int1, tl.int8, tl.int64, tl.float16, tl.bfloat16, tl.float8e4nv, tl.float8e5
    expected = [x.astype(t) for t in (bool, np.int8, np.int64, np.float16, BF16, E4M3, E5M2)]
    check(
        device,
        lambda x: [*(x.to(kind) for kind in kinds), x.to(tl.uint32, bitcast=True)],
        [x],
        [*expected, x.view(np.uint32)],
    )


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [(tl.float16, np.float16), (tl.bfloat16, BF16), (tl.float8e5, E5M2), (tl.float8e4nv, E4M3)],
)
def test_rounding_toward_zero(device, kind, dtype):
    x = np.random.default_rng(0).normal(0, 30, 64).astype(np.float32)
    x[:4] = 1e-9, -1e30, 1e30, 2
    size = np.dtype(dtype).itemsize
    every = np.arange(2 ** (8 * size - 1)).astype(f"u{size}").view(dtype).astype(np.float32)
    every = every[np.isfinite(every)]
    expected = np.copysign(every[np.searchsorted(every, abs(x), "right") - 1], x).astype(dtype)
    check(device, lambda x: x.to(kind, fp_downcast_rounding="rtz"), [x], expected)
