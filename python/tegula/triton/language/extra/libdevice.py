"""The functions of CUDA's device library, element by element."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ...._native import builder, intrinsic
from .. import math as _common
from .._casts import bits_as, converted
from .._elementwise import instruction, mapped
from .._operators import meeting_type, where
from .._tensor import common_shape, fitted, operand, tensor, to_tensor
from .._types import (
    dtype,
    float32,
    float64,
    get_int_dtype,
    int32,
    int64,
    promoted,
    refuse,
    uint32,
    uint64,
)

__all__: list[str] = []


def _define(
    name: str, arity: int, compute: Callable[..., Any], takes: Callable[..., Sequence[Any]]
) -> None:
    """Adds a function. `takes(name, *operands)` gives its operands in the types that it needs."""

    def function(*arguments: Any) -> Any:
        if len(arguments) != arity:
            raise refuse(f"`{name}` takes {arity} arguments, not {len(arguments)}")
        return compute(*takes(name, *map(operand, arguments)))

    function.__name__ = function.__qualname__ = name
    globals()[name] = function
    __all__.append(name)


def _in_one_type(operands: Sequence[Any]) -> list[Any]:
    typed = [x for x in operands if isinstance(x, tensor)] or [to_tensor(operands[0])]
    kind = functools.reduce(promoted, (meeting_type(typed[0], x) for x in operands))
    return [tensor(fitted(x, kind, ()), kind, common_shape(x)) for x in operands]


def _floats(name: str, *operands: Any) -> list[Any]:
    result = _in_one_type(operands)
    if not result[0].dtype._is_float:
        raise refuse(f"`{name}` takes floats, not {result[0].dtype}")
    return result


def _wide_floats(name: str, *operands: Any) -> list[Any]:
    result = _floats(name, *operands)
    if result[0].dtype.primitive_bitwidth < 32:
        raise refuse(f"`{name}` takes fp32 or fp64, not {result[0].dtype}")
    return result


def _integers(name: str, *operands: Any) -> list[Any]:
    result = _in_one_type(operands)
    if not result[0].dtype._is_int or result[0].dtype.int_bitwidth < 32:
        raise refuse(f"`{name}` takes integers of 32 or 64 bits, not {result[0].dtype}")
    return result


def _exactly(kind: dtype) -> Callable[..., list[Any]]:
    def takes(name: str, *operands: Any) -> list[Any]:
        for x in operands:
            if isinstance(x, tensor) and (x.dtype._is_float, x.dtype._bytes) != (
                kind._is_float,
                kind._bytes,
            ):
                raise refuse(f"`{name}` takes {kind}, not {x.dtype}")
        return [tensor(fitted(x, kind, ()), kind, common_shape(x)) for x in operands]

    return takes


def _with_integer(place: int) -> Callable[..., list[Any]]:
    """The IR holds the integer operand of a function of floats in a float."""

    def takes(name: str, *operands: Any) -> list[Any]:
        (x,), count = _wide_floats(name, operands[1 - place]), to_tensor(operands[place])
        if not count.dtype._is_int:
            raise refuse(f"argument {place + 1} of `{name}` must be an integer, not {count.dtype}")
        return [x, converted(count, x.dtype)][:: 1 if place else -1]

    return takes


def _math(name: str, is_fast: bool = False) -> Callable[..., Any]:
    def compute(*operands: tensor) -> tensor:
        kind, shape = operands[0].dtype, common_shape(*operands)
        values = [fitted(x, kind, shape) for x in operands]
        return tensor(builder().math(name, is_fast, values), kind, shape)

    return compute


def _suffix(kind: dtype) -> str:
    return f"{'f' if kind._is_float else 's' if kind._is_signed else 'u'}{kind.primitive_bitwidth}"


def _ptx(opcode: str, result: dtype | None = None) -> Callable[..., Any]:
    """One instruction, whose last suffix is the type of the operands."""

    def compute(*operands: tensor) -> tensor:
        kind, fields = operands[0].dtype, "".join(f", ${i}" for i in range(len(operands)))
        return instruction(
            opcode, f"{opcode}.{_suffix(kind)} $=0{fields};", operands, result or kind
        )

    return compute


def _named(name: str, result: dtype | None = None) -> Callable[..., Any]:
    def compute(*operands: tensor) -> tensor:
        return mapped(lambda *x: intrinsic(name, x), operands, [result or operands[0].dtype])[0]

    return compute


_LIBRARY = {
    1: "acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi cyl_bessel_i0 cyl_bessel_i1 erf "
    "erfc erfcinv erfcx erfinv exp exp10 expm1 floor j0 j1 lgamma log log10 log1p log2 logb "
    "normcdf normcdfinv rcbrt rint round sin sinh sinpi tan tanh tgamma trunc y0 y1",
    2: "atan2 copysign fdim fmod hypot pow remainder rhypot",
    3: "norm3d rnorm3d",
    4: "norm4d rnorm4d",
}
for _arity, _names in _LIBRARY.items():
    for _name in _names.split():
        _define(_name, _arity, _math(_name), _floats)
for _name in ("exp2", "rsqrt", "sqrt"):
    _define(_name, 1, _math(_name, is_fast=True), _floats)
for _name in ("cos", "exp", "log", "log10", "log2", "sin"):
    _define(f"fast_{_name}f", 1, _math(_name, is_fast=True), _exactly(float32))

_ROUNDINGS = {"rn": "rn", "rz": "rz", "rd": "rm", "ru": "rp"}  # as PTX spells them
_ROUNDED = {"add": 2, "sub": 2, "mul": 2, "div": 2, "fma": 3, "rcp": 1, "sqrt": 1}
_C_INTEGERS = {"int": int32, "uint": uint32, "ll": int64, "ull": uint64}
for _mode, _ptx_mode in _ROUNDINGS.items():
    for _name, _arity in _ROUNDED.items():
        _define(f"{_name}_{_mode}", _arity, _ptx(f"{_name}.{_ptx_mode}"), _wide_floats)
    _define(f"double2float_{_mode}", 1, _ptx(f"cvt.{_ptx_mode}.f32", float32), _exactly(float64))
    for _real, _float in (("float", float32), ("double", float64)):
        for _whole, _integer in _C_INTEGERS.items():
            _down = _ptx(f"cvt.{_ptx_mode}i.{_suffix(_integer)}", _integer)
            _define(f"{_real}2{_whole}_{_mode}", 1, _down, _exactly(_float))
            _up = _ptx(f"cvt.{_ptx_mode}.{_suffix(_float)}", _float)
            _define(f"{_whole}2{_real}_{_mode}", 1, _up, _exactly(_integer))

for _name, _source, _target in (
    ("float_as_int", float32, int32),
    ("float_as_uint", float32, uint32),
    ("int_as_float", int32, float32),
    ("uint_as_float", uint32, float32),
    ("double_as_longlong", float64, int64),
    ("longlong_as_double", int64, float64),
):
    _define(_name, 1, functools.partial(bits_as, kind=_target), _exactly(_source))


def _signed_bits(x: tensor) -> Any:
    return bits_as(x, get_int_dtype(x.dtype.primitive_bitwidth, signed=True))


def _is_finite(x: Any) -> tensor:
    return x.abs() < math.inf


def _from_halves(high: Any, low: Any) -> tensor:
    return bits_as(converted(high, int64) << 32 | converted(bits_as(low, uint32), int64), float64)


def _first_set(x: Any) -> tensor:
    return where(x == 0, 0, _named("clz", int32)(_named("brev")(x)) + 1)


def _reciprocal_root(x: Any) -> tensor:
    return converted(1.0 / _math("sqrt")(converted(x, float64)), float32)


_fast_exp2, _fast_log2 = _math("exp2", is_fast=True), _math("log2", is_fast=True)
_fast_quotient = _ptx("div.approx.ftz")
_single, _double, _word = _exactly(float32), _exactly(float64), _exactly(int32)

_OTHERS: tuple[tuple[str, int, Callable[..., Any], Callable[..., Any]], ...] = (
    ("abs", 1, _common.abs, lambda name, x: [x]),
    ("fma", 3, _common.fma, _floats),
    ("nearbyint", 1, _math("rint"), _floats),
    ("nextafter", 2, _math("nextafter"), _wide_floats),
    ("llrint", 1, lambda x: converted(_math("rint")(x), int64), _floats),
    ("llround", 1, lambda x: converted(_math("round")(x), int64), _floats),
    ("ilogb", 1, lambda x: converted(_math("ilogb")(x), int32), _wide_floats),
    ("ldexp", 2, _math("ldexp"), _with_integer(1)),
    ("scalbn", 2, _math("ldexp"), _with_integer(1)),
    ("jn", 2, _math("jn"), _with_integer(0)),
    ("yn", 2, _math("yn"), _with_integer(0)),
    ("isnan", 1, lambda x: x != x, _floats),
    ("isinf", 1, lambda x: x.abs() == math.inf, _floats),
    ("finitef", 1, _is_finite, _floats),
    ("isfinited", 1, _is_finite, _floats),
    ("signbit", 1, lambda x: converted(_signed_bits(x) < 0, int32), _floats),
    ("saturatef", 1, _ptx("cvt.sat.f32"), _single),
    ("rsqrt_rn", 1, _reciprocal_root, _single),
    ("rcp64h", 1, _ptx("rcp.approx.ftz"), _double),
    ("fast_dividef", 2, _fast_quotient, _single),
    ("fast_exp10f", 1, lambda x: _fast_exp2(x * math.log2(10)), _single),
    ("fast_powf", 2, lambda x, y: _fast_exp2(y * _fast_log2(x)), _single),
    (
        "fast_tanf",
        1,
        lambda x: _fast_quotient(*(_math(f, True)(x) for f in ("sin", "cos"))),
        _single,
    ),
    ("double2hiint", 1, lambda x: converted(_signed_bits(x) >> 32, int32), _double),
    ("double2loint", 1, lambda x: converted(_signed_bits(x), int32), _double),
    ("hiloint2double", 2, _from_halves, _word),
    ("brev", 1, _named("brev"), _integers),
    ("clz", 1, _named("clz", int32), _integers),
    ("popc", 1, _named("popc", int32), _integers),
    ("ffs", 1, _first_set, _integers),
    ("mulhi", 2, _named("mul_hi"), _integers),
    ("mul24", 2, _ptx("mul24.lo"), _integers),
    ("hadd", 2, lambda x, y: (x & y) + ((x ^ y) >> 1), _integers),
    ("rhadd", 2, lambda x, y: (x | y) - ((x ^ y) >> 1), _integers),
    (
        "sad",
        3,
        lambda x, y, z: _ptx("sad")(x, y, converted(z, x.dtype)),
        lambda name, x, y, z: [*_integers(name, x, y), to_tensor(z)],
    ),
    ("byte_perm", 3, lambda x, y, picks: _named("prmt")(x, y, picks & 0x7777), _word),
)
for _row in _OTHERS:
    _define(*_row)
