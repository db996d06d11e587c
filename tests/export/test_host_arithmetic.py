"""Exported host code computes bit for bit what the Python runtime does, with nothing undefined."""

import itertools
import math

import pytest

import tegula
from c_caller import OK
from tegula import cute

INTEGERS = [cute.Int8, cute.Int32, cute.Int64, cute.Uint16, cute.Uint32, cute.Uint64]
SMALL_FLOATS = [cute.Float16, cute.BFloat16, cute.Float8E4M3FN, cute.Float8E5M2]
FLOATS = [0.0, -0.0, 1.0, -2.5, 1 / 3, 6e-8, 447.0, 449.0, 65519.0, 65520.0, 2.0**31, -1e19, 3e38]
FLOATS += [math.inf, -math.inf, math.nan]


def compare(stand_in, function, examples, cases):
    compiled = cute.compile(function, *examples)
    exported = stand_in.load(tegula.export(compiled))
    for case in cases:
        outcome = exported(*case)
        try:
            expected = compiled(*case)
        except tegula.Error as error:
            # The two spell a float differently.
            assert outcome.status != OK, case
            assert str(error).split("\n")[0][-12:] == outcome.message.split("\n")[0][-12:], case
        else:
            assert outcome.status == OK, (case, outcome.message)
            assert list(map(repr, outcome.results)) == list(map(repr, expected)), case


def edges(dtype):
    least = -(2 ** (dtype.width - 1)) if dtype.signed else 0
    most = least + 2**dtype.width - 1
    near = {least, least + 1, most - 1, most, most // 3, 0, 1, 2, 7, dtype.width, 64, -1, -7}
    return sorted(x for x in near if least <= x <= most)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap_divide_shift_and_convert_alike(stand_in, dtype):
    @cute.jit
    def everything(a, b, divides: cute.Boolean):
        quotient, remainder = a, b
        if divides:
            quotient, remainder = a // b, a % b
        return (
            *(a + b, a - b, a * b, quotient, remainder, a & b, a | b, a ^ b, a << b, a >> b),
            *(-a, ~a, abs(a), min(a, b), max(a, b), a == b, a != b, a < b, a <= b, a > 3),
            *(a.to(other) for other in [*INTEGERS, *SMALL_FLOATS, cute.Float32, cute.Float64]),
            cute.Boolean(a),
        )

    pairs = list(itertools.product(edges(dtype), repeat=2))
    cases = [(a, b, True) for a, b in pairs] + [(a, b, False) for a, b in pairs if b == 0]
    compare(stand_in, everything, (dtype(1), dtype(1), True), cases)


@pytest.mark.parametrize(
    "dtype", [cute.Float16, cute.BFloat16, cute.Float32, cute.Float64], ids=str
)
def test_floats_round_compare_and_convert_alike(stand_in, dtype):
    @cute.jit
    def everything(a, b):
        return (
            *(a + b, a - b, a * b, a / b, a * b + a, -a, abs(a), min(a, b), max(a, b)),
            *(a == b, a != b, a < b, a <= b, cute.Boolean(a)),
            *(a.to(other) for other in [*INTEGERS, *SMALL_FLOATS, cute.Float32, cute.Float64]),
            *(cute.math.sqrt(a), cute.math.rsqrt(a), cute.math.exp2(a), cute.math.atan2(a, b)),
        )

    compare(stand_in, everything, (dtype(1), dtype(1)), itertools.product(FLOATS, repeat=2))


@pytest.mark.parametrize("dtype", SMALL_FLOATS[2:], ids=str)
def test_an_eight_bit_argument_is_rounded_or_refused(stand_in, dtype):
    compare(stand_in, lambda a: [a.to(cute.Float32)], [dtype(1)], [(x,) for x in FLOATS])


def test_loops_branches_and_register_tensors_run_alike(stand_in):
    @cute.jit
    def wander(start: cute.Int32, stop: cute.Int32, step: cute.Int32):
        table = cute.make_rmem_tensor(5, cute.Int16)
        table.fill(-3)
        a, b, turns = cute.Int32(1), cute.Int32(2), cute.Int32(0)
        for i in range(start, stop, step):
            a, b, turns = b, a + i, turns + 1
            table[i % 5] = cute.Int16(a)
            if turns > 20:
                break
        while b % 2 == 0 and b != 0:
            b //= 2
        if turns == 3:
            return a, b, turns, cute.Int16(0)
        return b, a, cute.assume(turns * step, divby=2), table[turns % 7]

    bounds = [-(2**31), -9, 0, 4, 2**31 - 1]
    compare(stand_in, wander, (0, 0, 0), itertools.product(bounds, bounds, [*bounds, 1, -2]))
