"""Splits a value into the leaves that a graph can hold, and a template that puts it together again.

A template is the index of a leaf, the name of a constant, or a tuple: the name of a function, and
the templates of its arguments. Dynamo traces `split`, so it sticks to plain Python.
"""

import ctypes
import dataclasses
import enum
import hashlib
import inspect
import re
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._dynamo import symbolic_convert

from .. import _annotations
from .._errors import ArgumentError
from .._rehearsal import refuse
from ..cute._deferred import DeferredTensor, mark
from ..cute._numeric import Numeric
from ..cute._streams import CurrentStream
from ..triton.language import constexpr
from ..triton.runtime.jit import TensorWrapper

Template = int | str | tuple[Any, ...]

_LEAVES = (torch.Tensor, int, float, str, torch.dtype, torch.SymInt, torch.SymFloat, torch.SymBool)
_KNOWN_TO_DYNAMO = (type, enum.Enum, bytes, range, torch.device, types.BuiltinFunctionType)
_HANDS_OVER_OBJECTS = torch.__version__ >= "2.13"
_MADE_INSIDE = (
    "an object or a closure that is made in a compiled function cannot be a constant\n"
    "hint: make it outside, or launch from a `tegula.torch.custom_op`"
)

# A compiled graph may run at any later time, so nothing is ever removed.
_constants: dict[str, Any] = {}
_names: dict[int, str] = {}
_naming = threading.Lock()


@torch.compiler.assume_constant_result
def _name(value: Any) -> str:
    with _naming:
        if id(value) not in _names:
            # It is the same in the next run, whose compilation PyTorch may then find on disk.
            text = re.sub(r"0x[0-9a-f]+", "", repr(value))
            digest = hashlib.sha256(f"{len(_names)} {text}".encode(errors="replace")).hexdigest()
            name = f"{getattr(value, '__name__', type(value).__name__)}.{digest[:12]}"
            _names[id(value)], _constants[name] = name, value
        return _names[id(value)]


@torch.compiler.assume_constant_result
def _label(function: Any) -> bool:
    """Whether its code alone does not say what a function does. Then it gets its name to wear."""
    if not (function.__closure__ or function.__defaults__ or function.__kwdefaults__):
        return False
    function._tegula_name = _name(function)
    return True


@torch.compiler.assume_constant_result
def _name_of_object(value: Any) -> str:
    initialisers = (vars(base).get("__init__") for base in type(value).__mro__)
    has_state = any(inspect.isfunction(each) and each.__code__.co_names for each in initialisers)
    is_shell = has_state and getattr(value, "__dict__", None) == {}
    if is_shell or type(value).__module__.startswith("torch._dynamo"):
        # Of an object that the traced function has made, there is only Dynamo's stand-in.
        refuse(_MADE_INSIDE)
    if changed := _put_off_assignments(value):
        refuse(
            f"the compiled function sets `{changed[0]}` of this {type(value).__name__}, but a "
            "launch would see the old value\nhint: set it outside, or pass it as an argument"
        )
    return _name(value)


def _put_off_assignments(value: Any) -> list[str]:
    """The attributes that the traced code has set so far. Dynamo sets them after its graph."""
    tracer = getattr(symbolic_convert.tls, "current_tx", None)
    if tracer is None or value not in (effects := tracer.output.side_effects):
        return []
    return list(effects.store_attr_mutations.get(effects[value], ()))


@torch.compiler.assume_constant_result
def _name_at(identity: int) -> str:
    """Before 2.13 Dynamo hands over no object. It does keep it alive, and checks its identity."""
    return _name_of_object(ctypes.cast(identity, ctypes.py_object).value)


def name_of(value: Any) -> str:
    """Text that stands for this very object in a graph."""
    if isinstance(value, types.FunctionType):
        # Dynamo checks only the code of a function, and the attributes that are read.
        name = getattr(value, "_tegula_name", None) if _label(value) else _name(value)
        if name is None:
            raise ArgumentError(_MADE_INSIDE)
        return name
    if isinstance(value, _KNOWN_TO_DYNAMO):
        return _name(value)
    return _name_of_object(value) if _HANDS_OVER_OBJECTS else _name_at(id(value))


def constant(name: str) -> Any:
    if name not in _constants:
        refuse(f"this graph uses `{name}` of another process\nhint: trace it again in this one")
    return _constants[name]


@torch.compiler.assume_constant_result
def _is_stream(cls: type) -> bool:
    return _annotations.is_stream_type(cls)


@torch.compiler.assume_constant_result
def _has(cls: type, attribute: str) -> bool:
    return hasattr(cls, attribute)


def _tuple(*parts: Any) -> tuple[Any, ...]:
    return parts


def _list(*parts: Any) -> list[Any]:
    return list(parts)


def _dict(keys: Sequence[Any], values: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _record(cls: type, fields: dict[str, Any]) -> Any:
    record: Any = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record


def _recipe(value: Any) -> tuple[Any, ...] | None:
    """A function and the arguments from which it makes `value` again."""
    if isinstance(value, tuple):
        return (type(value) if _has(type(value), "_fields") else _tuple), *value
    if isinstance(value, list):
        return _list, *value
    if isinstance(value, dict):
        return _dict, tuple(value.keys()), tuple(value.values())
    if isinstance(value, _KNOWN_TO_DYNAMO):
        return None
    if isinstance(value, DeferredTensor):
        return mark, value.tensor, value.options, value.steps
    if isinstance(value, TensorWrapper):
        return TensorWrapper, value.base, value.dtype
    if isinstance(value, constexpr):
        return constexpr, value.value
    if isinstance(value, Numeric):
        return type(value), value._held[0] if isinstance(value._held, tuple) else value._held
    if _is_stream(type(value)):
        return (CurrentStream,)  # The graph decides where its work goes.
    if _has(type(value), "__dataclass_fields__"):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return _record, type(value), fields
    return None


def split(value: Any, leaves: list[Any]) -> Template:
    """Adds to `leaves`."""
    if isinstance(value, types.FunctionType):
        return name_of(value)
    if value is None or (isinstance(value, _LEAVES) and not isinstance(value, enum.Enum)):
        leaves.append(value)
        return len(leaves) - 1
    recipe = _recipe(value)
    if recipe is None:
        return name_of(value)
    return _name(recipe[0]), *[split(part, leaves) for part in recipe[1:]]


def leaves_in(template: Template) -> Iterator[int]:
    if isinstance(template, int):
        yield template
    elif not isinstance(template, str):
        for part in template[1:]:
            yield from leaves_in(part)


def constant_leaves(template: Template, leaves: Sequence[Any]) -> Iterator[int]:
    """Those in a `constexpr`, or in a dataclass without tensors, which a compilation fixes."""
    if isinstance(template, int | str):
        return
    has_tensors = any(torch.is_tensor(leaves[index]) for index in leaves_in(template))
    if constant(template[0]) in (_record, constexpr) and not has_tensors:
        yield from leaves_in(template)
    else:
        for part in template[1:]:
            yield from constant_leaves(part, leaves)


def joiner(template: Template, fixed: dict[int, Any]) -> Callable[[Any], Any]:
    """What makes the value from its leaves, of which those in `fixed` are known already."""
    if isinstance(template, int) and template not in fixed:
        return lambda leaves: leaves[template]
    if isinstance(template, int | str):
        value = fixed[template] if isinstance(template, int) else constant(template)
        return lambda _: value
    function, parts = constant(template[0]), [joiner(part, fixed) for part in template[1:]]

    def join(leaves: Any) -> Any:
        return function(*[part(leaves) for part in parts])

    if any(index not in fixed for index in leaves_in(template)):
        return join
    whole = join(())  # only once, since a compilation may depend on its identity
    return lambda _: whole
