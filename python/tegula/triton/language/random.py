"""Random numbers from the counter-based generator Philox 4x32, or 4x64 for 64-bit counters."""

import math as _math
from typing import Any

from . import math
from ._casts import bits_as, converted
from ._constants import known_integer
from ._elementwise import mapped
from ._operators import maximum, where
from ._tensor import tensor, to_tensor
from ._types import float32, get_int_dtype, refuse, uint32, uint64

N_ROUNDS_DEFAULT = 10

# By the width of a word: the two multipliers, and what the two keys grow by in each round.
_CONSTANTS = {
    32: (0xD2511F53, 0xCD9E8D57, 0x9E3779B9, 0xBB67AE85),
    64: (0xD2E7470EE14C6C93, 0xCA5A826395121157, 0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B),
}


def philox_impl(
    c0: Any, c1: Any, c2: Any, c3: Any, k0: Any, k1: Any, n_rounds: Any = N_ROUNDS_DEFAULT
) -> tuple[Any, ...]:
    """Four random words for each counter of four words, under a key of two."""
    kind, rounds = to_tensor(c0).dtype, known_integer(n_rounds, "`n_rounds`")
    if kind is not uint32 and kind is not uint64:
        raise refuse(f"Philox works on uint32 or uint64, not on {kind}")
    first, second, step0, step1 = _CONSTANTS[kind.int_bitwidth]

    def scramble(*values: Any) -> list[Any]:
        words: list[Any] = [tensor(value, kind) for value in values]
        a, b, c, d, key0, key1 = words
        for _ in range(rounds):
            high, other_high = math.umulhi(c, second), math.umulhi(a, first)
            a, b, c, d = high ^ b ^ key0, c * second, other_high ^ d ^ key1, a * first
            key0, key1 = key0 + step0, key1 + step1
        return [x._held for x in (a, b, c, d)]

    words = [converted(to_tensor(x), kind) for x in (c0, c1, c2, c3, k0, k1)]
    return tuple(mapped(scramble, words, [kind] * 4))


def philox(
    seed: Any, c0: Any, c1: Any, c2: Any, c3: Any, n_rounds: Any = N_ROUNDS_DEFAULT
) -> tuple[Any, ...]:
    seed, counters = to_tensor(seed), [to_tensor(x) for x in (c0, c1, c2, c3)]
    bits = counters[0].dtype.primitive_bitwidth
    if not seed.dtype._is_int or bits not in _CONSTANTS:
        given = f"{seed.dtype} and {counters[0].dtype}"
        raise refuse(f"Philox needs an integer seed and counters of 32 or 64 bits, not {given}")
    seed = converted(seed, uint64)
    a, b, c, d = (bits_as(x, get_int_dtype(bits, signed=False)) for x in counters)
    return philox_impl(a, b, c, d, seed, seed >> 32 if bits == 32 else 0, n_rounds)


def randint4x(seed: Any, offset: Any, n_rounds: Any = N_ROUNDS_DEFAULT) -> tuple[Any, ...]:
    """Four blocks of random uint32, one element of each for each offset."""
    offset, zero = to_tensor(offset), converted(to_tensor(0), uint32)
    high = converted(offset >> 32, uint32) if offset.dtype.primitive_bitwidth > 32 else zero
    return philox(seed, converted(offset, uint32), high, zero, zero, n_rounds)


def randint(seed: Any, offset: Any, n_rounds: Any = N_ROUNDS_DEFAULT) -> tensor:
    return randint4x(seed, offset, n_rounds)[0]


def uint_to_uniform_float(x: Any) -> Any:
    """Random bits as a float32 in [0, 1)."""
    x = to_tensor(x)
    if not x.dtype._is_int or (bits := x.dtype.int_bitwidth) not in _CONSTANTS:
        raise refuse(f"random bits are integers of 32 or 64 bits, not {x.dtype}")
    signed = bits_as(x, get_int_dtype(bits, signed=True))
    # Under it the largest integer, once rounded, stays below 1.
    scale = (1 - 2.0**-24) / 2**31 if bits == 32 else (1 - 2.0**-23) / 2**63
    return converted(where(signed < 0, ~signed, signed), float32) * scale


def rand(seed: Any, offset: Any, n_rounds: Any = N_ROUNDS_DEFAULT) -> tensor:
    """A random float32 in [0, 1) for each offset."""
    return uint_to_uniform_float(randint(seed, offset, n_rounds))


def rand4x(seed: Any, offsets: Any, n_rounds: Any = N_ROUNDS_DEFAULT) -> tuple[Any, ...]:
    return tuple(map(uint_to_uniform_float, randint4x(seed, offsets, n_rounds)))


def pair_uniform_to_normal(u1: Any, u2: Any) -> tuple[tensor, tensor]:
    """The Box-Muller transform."""
    radius, angle = math.sqrt(-2.0 * math.log(maximum(1e-7, u1))), _math.tau * to_tensor(u2)
    return radius * math.cos(angle), radius * math.sin(angle)


def randn(seed: Any, offset: Any, n_rounds: Any = N_ROUNDS_DEFAULT) -> tensor:
    """A float32 from the standard normal distribution for each offset."""
    return pair_uniform_to_normal(*rand4x(seed, offset, n_rounds)[:2])[0]


def randn4x(seed: Any, offset: Any, n_rounds: Any = N_ROUNDS_DEFAULT) -> tuple[tensor, ...]:
    a, b, c, d = rand4x(seed, offset, n_rounds)
    return (*pair_uniform_to_normal(a, b), *pair_uniform_to_normal(c, d))
