"""Every operator on every type, against Python's integers and exactly rounded floats."""

import operator
from fractions import Fraction

import numpy as np
import pytest

from kernels import FLOATS, INTEGERS, all_pairs, apply, assert_same, edge_values, exact, rounded
from tegula import _native, cute

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def truncating(a, b):
    return int(Fraction(a, b))


def opcode(name):
    """An operation of the IR that this dialect has no operator for."""
    code = _native.Opcode[name]
    return lambda a, b: type(a)(_native.builder().binary(code, a, b))


def check_integers(device, dtype, cases, a, b):
    """Each case is (name, function in the kernel, function of Python's integers, result type)."""
    results = apply(device, [(case[1], case[3]) for case in cases], a, b)
    for (name, _, reference, kind), result in zip(cases, results, strict=True):
        numbers = [
            int(reference(x, y)) % 2**64 for x, y in zip(a.tolist(), b.tolist(), strict=True)
        ]
        assert_same(result, np.array(numbers, np.uint64).astype(kind.numpy_dtype), name, a, b)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_compare(device, hopper, dtype):
    def count(b):
        return min(b % 2**64, 64)

    def wrapped(x):
        return (x - dtype.min) % 2**dtype.width + dtype.min

    def least_of_negations(a, b):
        return min(wrapped(-a), wrapped(-b), a ^ b)

    plain = [operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor]
    cases = [(f.__name__, f, f) for f in plain] + [
        ("min", cute.min, min),
        ("max", cute.max, max),
        ("<<", operator.lshift, lambda a, b: a << count(b)),
        (">>", operator.rshift, lambda a, b: a >> count(b)),
        ("neg", lambda a, b: -a, lambda a, b: -a),
        ("min of -", lambda a, b: cute.min(cute.min(-a, 0 - b), a ^ b), least_of_negations),
        ("0 -", lambda a, b: 0 - a, lambda a, b: -a),
        ("not", lambda a, b: ~a, lambda a, b: ~a),
        ("abs", lambda a, b: abs(a), lambda a, b: abs(a)),
    ]
    # Widening the result shows whether a narrow one was left outside its range.
    cases = [
        (
            name,
            lambda a, b, f=f: cute.Int64(f(a, b)),
            lambda a, b, g=g: wrapped(g(a, b)),
            cute.Int64,
        )
        for name, f, g in cases
    ]
    cases += [(f.__name__, f, f, cute.Boolean) for f in COMPARISONS]
    check_integers(device, dtype, cases, *all_pairs(edge_values(dtype)))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_division_floors_or_truncates(device, hopper, dtype):
    divisions = [
        ("//", operator.floordiv, operator.floordiv),
        ("%", operator.mod, operator.mod),
        ("truncating /", opcode("TruncDiv"), truncating),
        ("truncating %", opcode("TruncRem"), lambda a, b: a - truncating(a, b) * b),
    ]
    cases = [(*division, dtype) for division in divisions]
    for d in (
        3,
        7,
        16,
        100,
        dtype.max // 2,
        dtype.max,
        *((-4, -7, dtype.min) if dtype.signed else ()),
    ):
        cases += [
            (
                f"{name} {d}",
                lambda a, b, f=f, d=d: f(a, dtype(d)),
                lambda a, b, g=g, d=d: g(a, d),
                dtype,
            )
            for name, f, g in divisions
        ]
    a, b = all_pairs(edge_values(dtype))
    check_integers(device, dtype, cases, a[b != 0], b[b != 0])


@pytest.mark.parametrize("dtype", [cute.Int32, cute.Uint32, cute.Int64, cute.Uint64])
def test_a_constant_divisor_becomes_a_multiplication(device, hopper, dtype):
    divisors = [*range(2, 30), 641, 1000, 2**31 - 1]
    # An inexact reciprocal shows first just below the largest multiples.
    near = [dtype.max // d * d + step for d in divisors for step in (-1, 0)]
    a = np.concatenate([edge_values(dtype), np.array(near, dtype.numpy_dtype)])
    cases = [(f"// {d}", *(lambda a, b, d=d: a // d,) * 2, dtype) for d in divisors]
    check_integers(device, dtype, cases, a, a)
    assert "div." not in hopper.ptx()


@pytest.mark.parametrize("dtype", [cute.Int64, cute.Uint64])
def test_long_division_is_exact_at_every_magnitude(device, dtype):
    rng = np.random.default_rng(0)
    bits = rng.integers(1, 2**64, (3, 2048), np.uint64).view(dtype.numpy_dtype)
    b, quotient, a = bits >> rng.integers(0, 64, bits.shape).astype(dtype.numpy_dtype)
    b[(b == 0) | (b == -1)] = 3
    a[::2] = (b * quotient - (a & 1))[::2]  # at and just below multiples, unless that wraps
    cases = [("//", *[operator.floordiv] * 2, dtype), ("%", *[operator.mod] * 2, dtype)]
    check_integers(device, dtype, cases, a, b)


@pytest.mark.parametrize("narrow", [cute.Int32, cute.Uint32])
def test_widened_products_are_exact(device, hopper, narrow):
    wide = cute.Int64
    cases = [
        ("product", lambda a, b: wide(a) * wide(b), operator.mul, wide),
        ("sum", lambda a, b: wide(a) * 12345 + wide(b), lambda a, b: a * 12345 + b, wide),
        ("shift", lambda a, b: wide(a) << 30, lambda a, b: a << 30, wide),
        ("negative", lambda a, b: wide(a) * -3, lambda a, b: a * -3, wide),
    ]
    check_integers(device, narrow, cases, *all_pairs(edge_values(narrow)))
    assert "mul.wide" in hopper.ptx() and "mad.wide" in hopper.ptx()


def test_booleans(device, hopper):
    functions = [operator.and_, operator.or_, operator.xor, *COMPARISONS]
    cases = [(f.__name__, f, f, cute.Boolean) for f in functions]
    cases.append(("select", lambda a, b: cute.select_(a, b, ~b), operator.eq, cute.Boolean))
    check_integers(device, cute.Boolean, cases, *all_pairs(edge_values(cute.Boolean)))


def extreme(pick):
    """Like fmin or fmax, with -0 below +0."""

    def reference(a, b):
        zero = pick(np.copysign(1, a), np.copysign(1, b)) * 0
        return np.where((a == 0) & (b == 0), zero, pick(a, b))

    return reference


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_round_once(device, target, dtype):
    values = edge_values(dtype)
    if dtype.width == 8:
        values = np.arange(256, dtype=np.uint8).view(dtype.numpy_dtype)[::3]
    a, b = all_pairs(values)
    cases = [(f, f) for f in (operator.add, operator.sub, operator.mul, operator.truediv)]
    cases += [(cute.min, extreme(np.fmin)), (cute.max, extreme(np.fmax))]
    cases += [(lambda a, b: -a,) * 2, (lambda a, b: abs(a),) * 2]
    functions = [(f, dtype) for f, _ in cases] + [(f, cute.Boolean) for f in COMPARISONS]
    results = apply(device, functions, a, b)
    with np.errstate(all="ignore"):
        x, y = a.astype(np.float64), b.astype(np.float64)
        for i, (_, reference) in enumerate(cases):
            numbers = reference(x, y)
            # The last four cases only pick a value or a sign, so they do not saturate.
            expected = rounded(exact(numbers), dtype) if i < 4 else numbers.astype(a.dtype)
            assert_same(results[i], expected, f"case {i}", a, b)
        for f, result in zip(COMPARISONS, results[len(cases) :], strict=True):
            assert_same(result, f(x, y), f.__name__, a, b)


@pytest.mark.parametrize("dtype", [cute.Float16, cute.BFloat16, cute.Float32])
def test_a_product_with_one_use_is_not_rounded(device, target, dtype):
    a, b, c = np.random.default_rng(0).uniform(1, 2, (3, 256)).astype(dtype.numpy_dtype)
    fused = [lambda a, b, c: a * b + c, lambda a, b, c: a * c - b, lambda a, b, c: a - b * c]
    twice = [lambda a, b, c: a * a, lambda a, b, c: a * a - b]
    results = apply(device, [(f, dtype) for f in fused + twice], a, b, c)
    for i, f in enumerate(fused):
        assert_same(results[i], rounded(f(exact(a), exact(b), exact(c)), dtype), f"case {i}")
    assert_same(results[-1], rounded(exact(results[-2]) - exact(b), dtype), "a shared product")
