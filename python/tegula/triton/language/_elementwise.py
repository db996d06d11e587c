"""Applies a function of scalars, or a piece of PTX, to each element of blocks."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from ..._native import Application, Opcode, Value, builder
from ..._tracer._calls import call
from . import _types
from ._constants import items_of, known_integer, plain
from ._tensor import common_shape, described, expanded, fitted, tensor, to_tensor, within
from ._types import dtype, int1, refuse


def mapped(
    function: Callable[..., Sequence[Value]],
    operands: Sequence[tensor],
    kinds: Sequence[dtype],
    pack: int = 1,
) -> list[Any]:
    """Applies a function of IR scalars, which takes and gives `pack` neighbours of each block.

    `kinds`, the types of the results, is read after the function has run.
    """
    shape = common_shape(*operands)
    if not shape:
        values = function(*(x._held for x in operands for _ in range(pack)))[::pack]
    else:
        if pack > 1:
            operands = [expanded(x, shape) for x in operands]
        active, blocks = builder(), [fitted(x, x.dtype, shape) for x in operands]
        values = active.close_apply(function(*active.open_apply(Application.Map, blocks, 0, pack)))
    return [tensor(value, kind, shape) for value, kind in zip(values, kinds, strict=True)]


def only_where(condition: Value, function: Callable[[], Sequence[Value]]) -> list[Value]:
    """What a function of scalars gives, if the condition holds; else it does not run."""
    active = builder()
    branch = active.open_if(condition)
    active.enter(branch, 0)
    values = function()
    active.leave()
    active.enter(branch, 1)
    active.leave()
    return [active.merge(branch, x.type, [x, active.undefined(x.type)]) for x in values]


def _mapped_sparing_padding(
    function: Callable[..., Sequence[Value]],
    operands: Sequence[tensor],
    kinds: Sequence[dtype],
    pack: int,
) -> list[Any]:
    """The user's function may loop, or reach memory, so it is given only real elements."""
    if (real := within(common_shape(*operands))) is None:
        return mapped(function, operands, kinds, pack)

    def guarded(*values: Value) -> Sequence[Value]:
        active, flags = builder(), values[-pack:]
        arguments: list[Value] = []
        for start in range(0, len(values) - pack, pack):
            pairs = list(zip(flags, values[start:], strict=False))
            spare = pairs[0][1]
            for flag, x in pairs[1:]:
                spare = active.select(flag, x, spare)
            arguments += [active.select(flag, x, spare) for flag, x in pairs]
        has_any = functools.reduce(functools.partial(active.binary, Opcode.Or), flags)
        return only_where(has_any, lambda: function(*arguments))

    return mapped(guarded, [*operands, real], kinds, pack)


def instruction(name: str, text: str, operands: Sequence[tensor], kind: dtype) -> Any:
    """Applies PTX with no effects and one result."""

    def apply(*values: Value) -> Sequence[Value]:
        return builder().instruction(
            name, text, values, [kind._ir], reads=False, writes=False, convergent=False
        )

    return mapped(apply, operands, [kind])[0]


def scalars_from(result: Any, what: str) -> list[tensor]:
    """What a user's function of scalars has given."""
    if result is None:
        raise refuse(f"{what} must return a value")
    scalars = [to_tensor(x) for x in items_of(result)]
    for x in scalars:
        if x._extents:
            raise refuse(f"{what} must return scalars, not {described(x)}")
    return scalars


def _pack_size(pack: Any) -> int:
    pack = known_integer(pack, "`pack`")
    if pack < 1 or pack & (pack - 1):
        raise refuse(f"`pack` must be a power of two, not {pack}")
    return pack


def map_elementwise(scalar_fn: Any, *args: Any, pack: Any = 1) -> Any:
    """Calls a function of scalars, which may branch, for each `pack` elements of the blocks."""
    operands, pack = [to_tensor(x) for x in args], _pack_size(pack)
    kinds: list[dtype] = []

    def apply(*values: Value) -> list[Value]:
        scalars = [tensor(value, operands[i // pack].dtype) for i, value in enumerate(values)]
        results = scalars_from(call(scalar_fn, *scalars), "the function of `map_elementwise`")
        if len(results) % pack:
            raise refuse(
                f"the function returns {len(results)} values, which are no packs of {pack}"
            )
        kinds.extend(x.dtype for x in results[::pack])
        return [x._held for x in results]

    results = _mapped_sparing_padding(apply, operands, kinds, pack)
    return results[0] if len(results) == 1 else tuple(results)


_REGISTER_BITS = {"b": 1, "c": 8, "h": 16, "r": 32, "f": 32, "l": 64, "d": 64}


def _per_register(kind: dtype, pack: int) -> int:
    """How many elements share a register of inline assembly."""
    return 1 if kind is int1 else min(max(32 // kind.primitive_bitwidth, 1), pack)


def _word(bits: int) -> Any:
    return _types.get_int_dtype(bits, signed=False)._ir


def _into_register(values: Sequence[Value], letter: str) -> Value:
    active = builder()
    value = values[0] if len(values) == 1 else active.pack(values)
    bits, wanted = value.type.bits, _REGISTER_BITS.get(letter)
    if wanted is None or wanted == bits:
        return value
    if wanted < bits:
        raise refuse(f"the constraint `{letter}` is too narrow for an operand of {bits} bits")
    return active.convert(active.bitcast(value, _word(bits)), _word(wanted))


def _out_of_register(word: Value, kind: dtype, count: int) -> list[Value]:
    active, bits = builder(), word.type.bits
    if kind is int1:
        return [active.convert(word, int1._ir)]
    if bits < count * kind.primitive_bitwidth:
        raise refuse(f"a register of {bits} bits is too narrow for {count} of {kind}")
    if bits == kind.primitive_bitwidth:
        return [active.bitcast(word, kind._ir)]
    return [active.extract(word, index, kind._ir) for index in range(count)]


def _renumbered(text: str, results: int, total: int) -> str:
    """The text with its operands as the IR numbers them."""

    def rename(match: re.Match[str]) -> str:
        if match[0] == "$$":
            return "$$"
        if not (digits := match[1] or match[2]) or int(digits) >= total:
            raise refuse(f"the assembly has `{match[0]}`, but its operands are $0 to ${total - 1}")
        return f"$={digits}" if int(digits) < results else f"${int(digits) - results}"

    return re.sub(r"\$(?:\$|(\d+)|\{(\d+)(?::\w+)?\})?", rename, text)


def inline_asm_elementwise(
    asm: Any, constraints: Any, args: Any, dtype: Any, is_pure: Any, pack: Any
) -> Any:
    """Runs PTX on each `pack` elements. Those narrower than 32 bits share registers."""
    operands, pack = [to_tensor(x) for x in items_of(args)], _pack_size(pack)
    kinds = [_types.element_type(kind) for kind in items_of(dtype)]
    letters = [x.strip() for x in plain(constraints).split(",") if x.strip()[:1] not in ("", "~")]
    outputs = [x.lstrip("=&") for x in letters if x[0] == "="]
    inputs = [x for x in letters if x[0] != "="]
    # Each register, with the type and the number of the elements in it.
    written, read = (
        [(k, n) for k in side for n in [_per_register(k, pack)] for _ in range(pack // n)]
        for side in (kinds, [x.dtype for x in operands])
    )
    if (len(outputs), len(inputs)) != (len(written), len(read)):
        raise refuse(
            f"the constraints name {len(outputs)} outputs and {len(inputs)} inputs, but with "
            f"`pack={pack}` the types need {len(written)} and {len(read)}"
        )
    ties = {int(x): index for index, x in enumerate(inputs) if x.isdigit()}
    for letter in (*outputs, *inputs):
        if letter not in _REGISTER_BITS and letter not in ("n", *map(str, range(len(outputs)))):
            raise refuse(f"`{letter}` is not a constraint: choose from {', '.join(_REGISTER_BITS)}")
    inputs = [outputs[int(x)] if x.isdigit() else x for x in inputs]
    text = _renumbered(plain(asm), len(outputs), len(letters))
    has_effects = not plain(is_pure)

    def apply(*values: Value) -> list[Value]:
        remaining = iter(values)
        registers = [
            _into_register([next(remaining) for _ in range(count)], letter)
            for (_, count), letter in zip(read, inputs, strict=True)
        ]
        words = builder().instruction(
            "inline assembly",
            f"{{ {text}\n}}",
            registers,
            [_word(_REGISTER_BITS.get(letter, 32)) for letter in outputs],
            ties=[ties.get(index, -1) for index in range(len(outputs))] if ties else [],
            reads=has_effects or "[" in text,  # a load must stay in its branch
            writes=has_effects,
            convergent=has_effects,
            ptx_version=80,
        )
        pairs = zip(words, written, strict=True)
        return [x for word, (kind, count) in pairs for x in _out_of_register(word, kind, count)]

    results = _mapped_sparing_padding(apply, operands, kinds, pack)
    return tuple(results) if isinstance(plain(dtype), (tuple, list)) else results[0]
