"""Mathematical functions, random numbers and inline assembly."""

import math
import statistics

import numpy as np
import pytest

import tegula.triton.language as tl
from block_checks import check, evaluate, numbers
from tegula import triton
from tegula.triton.language.extra import libdevice
from tegula.triton.language.extra.cuda import libdevice as cuda_libdevice

X = np.linspace(0.05, 0.95, 16, dtype=np.float32)


def each(function, *arrays):
    return np.vectorize(function)(*(np.float64(x) for x in arrays)).astype(arrays[-1].dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-14)])
def test_common_functions(device, dtype, tolerance):
    x, names = dtype(X * 5), ["exp", "exp2", "log", "log2", "sin", "cos", "sqrt", "floor", "ceil"]
    check(
        device,
        lambda x: [
            *(getattr(tl, name)(x) for name in names),
            tl.erf(x),
            x.rsqrt(),
            tl.sigmoid(x),
            tl.math.fma(x, x, 1.0),
            tl.fdiv(3.0, x),
        ],
        [x],
        [
            *(getattr(np, name)(x) for name in names),
            each(math.erf, x),
            x**-0.5,
            1 / (1 + np.exp(-x)),
            x * x + 1,
            3 / x,
        ],
        tolerance,
    )


def test_the_exact_forms_round_correctly(device):
    check(device, lambda x: (tl.sqrt_rn(x), tl.div_rn(7.0, x)), [X], [np.sqrt(X), 7 / X])


def test_libdevice_functions_of_floats(device):
    references = {
        "tanh": math.tanh,
        "asin": math.asin,
        "log1p": math.log1p,
        "exp10": lambda x: 10**x,
        "sinpi": lambda x: math.sin(math.pi * x),
        "normcdfinv": statistics.NormalDist().inv_cdf,
        "cyl_bessel_i0": np.i0,
        "fast_expf": math.exp,
        "fast_tanf": math.tan,
        "rsqrt_rn": lambda x: x**-0.5,
    }
    check(
        device,
        lambda x: [
            *(getattr(libdevice, name)(x) for name in references),
            cuda_libdevice.pow(x, 2.5),
            libdevice.norm3d(x, x, 1.0),
            libdevice.ldexp(x, 5),
            libdevice.jn(0, x) - libdevice.j0(x),
        ],
        [X],
        [*(each(f, X) for f in references.values()), X**2.5, np.sqrt(2 * X * X + 1), 32 * X, 0 * X],
        1e-5,
    )


def test_libdevice_roundings_and_classes(device):
    x, odd = np.float32([1.5, -2.5, 3, 0.3]), np.float32([np.nan, -np.inf, -0.0, 1])
    d = libdevice
    check(
        device,
        lambda x, odd: (
            d.add_ru(x, 1e-20),
            d.float2int_rd(x),
            d.llround(x),
            d.llrint(x),
            d.ilogb(x),
            d.saturatef(x),
            d.float_as_int(x),
            d.isnan(odd),
            d.isinf(odd),
            d.finitef(odd),
            d.signbit(odd),
        ),
        [x, odd],
        [
            np.nextafter(x, np.float32(9)),
            np.int32([1, -3, 3, 0]),
            np.int64([2, -3, 3, 0]),
            np.int64([2, -2, 3, 0]),
            np.int32([0, 1, 1, -2]),
            x.clip(0, 1),
            x.view(np.int32),
            np.isnan(odd),
            np.isinf(odd),
            np.isfinite(odd),
            np.int32([0, 1, 1, 0]),
        ],
    )


def test_functions_of_bits(device):
    x, d = np.int32([0, 1, 12, -1]), libdevice
    check(
        device,
        lambda x: (
            d.clz(x),
            d.popc(x),
            d.ffs(x),
            d.mulhi(x, 2**30),
            tl.umulhi(x, 2**30),
            d.rhadd(x, 2**31 - 1),
            d.byte_perm(x, -1, 0x4110),
        ),
        [x],
        [
            np.int32(row)
            for row in (
                [32, 31, 28, 0],
                [0, 1, 2, 32],
                [0, 1, 3, 1],
                [0, 0, 3, -1],
                [0, 0, 3, 2**30 - 1],
                np.array([0, 0, 6, -1]) + 2**30,
                x | -(2**24),
            )
        ],
    )


@pytest.mark.parametrize(
    ("counter", "seed", "expected"),
    [  # The known answers that are published with Random123.
        ([0, 0, 0, 0], 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            0x299F31D0_A4093822,
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_gives_the_known_answers(device, counter, seed, expected):
    words = [np.uint32([word] * 2) for word in (*counter, *expected)]
    check(device, lambda *c: tl.philox(seed, *c), words[:4], words[4:])


def test_random_floats_come_from_the_random_bits(device):
    offsets = np.arange(1024, dtype=np.int32)
    like = [np.uint32(offsets), np.float32(offsets), np.float32(offsets)]
    bits, uniform, normal = evaluate(
        device, lambda i: (tl.randint(0, i), tl.rand(0, i), tl.randn(0, i)), [offsets], like
    )
    assert bits[0] == 0x6627E8D5
    folded = np.where(bits >> 31, ~bits, bits)
    np.testing.assert_array_equal(uniform, np.float32(folded) * np.float32(4.6566127342e-10))
    assert abs(normal.mean()) < 0.1 and abs(normal.std() - 1) < 0.1


def test_inline_assembly(device):
    def rotated(x, n):
        text = "shf.l.wrap.b32 $0, $1, $1, $2;"
        return tl.inline_asm_elementwise(text, "=r,r,r", [x, n], tl.uint32, True, 1)

    x = numbers(12, np.uint32, 0, 2**32)
    check(device, rotated, [x, np.uint32(8)], x << 8 | x >> 24)


def test_inline_assembly_packs_narrow_elements(device):
    def both(x, y):
        text = """.reg .b32 t;
            not.b32 t, $5; mov.b32 $0, t;  // four bytes at once
            neg.f32 $1, $6; neg.f32 $2, $7; neg.f32 $3, $8; neg.f32 $4, $9;"""
        constraints = "=r,=f,=f,=f,=f,r,f,f,f,f"
        return tl.inline_asm_elementwise(text, constraints, [x, y], (tl.uint8, tl.float32), True, 4)

    for size in (8, 1024):
        x, y = numbers(size, np.uint8, 0, 256), numbers(size)
        check(device, both, [x, y], [~x, -y])


def test_map_elementwise_can_branch_and_loop(device):
    @triton.jit
    def divisor(a, b):
        while b != 0:
            a, b = b, a % b
        return a, a == 1

    x, y = numbers(24, np.int32, 1, 60), numbers(24, np.int32, 1, 60, seed=1)
    expected = [np.gcd(x, y), np.gcd(x, y) == 1]
    check(device, lambda x, y: tl.map_elementwise(divisor, x, y), [x, y], expected)


def test_the_machines_constants(device):
    cuda = tl.extra.cuda

    def facts():
        cuda.gdc_wait()
        cuda.gdc_launch_dependents()
        tl.static_assert(tl.target_info.cuda_capability_geq(8) and not tl.target_info.is_hip())
        return tl.cast(cuda.num_threads(), tl.int32), cuda.smid() >= 0, cuda.globaltimer() >= 0

    check(device, facts, [], [np.int32(128), True, True])


def test_the_users_functions_and_assembly_are_never_given_padding(device):
    @triton.jit
    def checked(first, second):
        tl.device_assert(first < 5 and second < 5)
        return first, second

    @triton.jit
    def kernel(source, target):
        at, text = tl.arange(0, 5), "ld.global.f32 $0, [$1];"
        x = tl.inline_asm_elementwise(text, "=f,l", [source + at], tl.float32, True, 1)
        tl.store(target + at, x + tl.map_elementwise(checked, at, pack=2))

    x, target = numbers(5), device.array(np.zeros(5, np.float32))
    kernel[(1,)](device.array(x), target)
    np.testing.assert_array_equal(device.numpy(target), x + np.arange(5))
