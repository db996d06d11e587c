"""What the operators mean. Floats are held as float64, and rounded after each operation."""

import operator

import ml_dtypes
import numpy as np

from .tree import DTYPES, FLOATS, SIGNED

FORMATS = {name: ml_dtypes.finfo(DTYPES[name]) for name in FLOATS}
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "//": np.floor_divide,
    "%": np.remainder,
    "min": np.fmin,
    "max": np.fmax,
    "negative": operator.neg,
    "~": operator.invert,
    "not": np.logical_not,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "floor": np.floor,
}
TRUNCATING = OPERATORS | {"//": lambda a, b: (a - np.fmod(a, b)) // b, "%": np.fmod}


def held_as(type):
    return np.float64 if type in FLOATS else DTYPES.get(type, np.int64)


def held(array, type):
    """Multiplying quiets a signalling NaN, which NumPy's `fmin` would let win."""
    return array.astype(np.float64) * 1.0 if type in FLOATS else array


def widened(array, type):
    return array.astype(np.int64) if type in SIGNED else array


def rounded(array, type):
    """To the nearest number of a float type, and on a tie to the even one."""
    if type in ("float32", "float64"):
        return array.astype(type).astype(np.float64)
    format = FORMATS[type]
    array = array if array.dtype == np.float64 else array.astype(np.longdouble)
    unit = np.maximum(np.frexp(array)[1] - 1, format.minexp) - format.nmant
    result = np.ldexp(np.rint(np.ldexp(array, -unit)), unit).astype(np.float64)
    return np.where(np.abs(result) > float(format.max), np.copysign(np.inf, result), result)


def converted(array, type):
    """Integers wrap. Floats become integers by truncation, and saturate."""
    if type in FLOATS:
        return rounded(array, type)
    if array.dtype.kind != "f" or type == "bool":
        return array.astype(type)
    limits = np.iinfo(type)
    inside = np.maximum(array, float(limits.min)).astype(type)
    return np.where(array >= float(limits.max), DTYPES[type].type(limits.max), inside)


def fused(a, b, c):
    """a * b + c of float32s, with one rounding: the float64 sum is first rounded to odd."""
    product = a * b
    total = product + c
    share = total - product
    error = (product - (total - share)) + (c - share)
    moves = (np.abs(error) > 0) & (total.view(np.int64) & 1 == 0)
    return rounded(np.where(moves, np.nextafter(total, error * np.inf), total), "float32")


def sums_exactly(terms, magnitude, type):
    """Whether whole `terms`, whose sizes add up to `magnitude`, give one sum in any order."""
    whole = all((x == np.rint(x)).all() for x in terms)
    return whole and (magnitude <= 2.0 ** (FORMATS[type].nmant + 1)).all()
