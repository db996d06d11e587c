"""The parameters of a `jit` or `kernel` function, and what their annotations do to arguments."""

import functools
import inspect
from collections.abc import Callable, Container, Sequence
from typing import Any

from .. import _annotations, _errors, _native
from .._errors import CompileError
from .._native import Meaning, Scalar
from .._tracer import _scalars
from ._numeric import Numeric, implicit

_Parameter = inspect.Parameter
_BUILT_IN_TYPES: dict[Any, Scalar] = {float: Scalar.F32, bool: Scalar.Bool}


def _as_annotated(name: str, cls: Any, value: Any) -> Any:
    """A scalar argument of a call inside a trace, with the type of its parameter."""
    if not hasattr(cls, "_scalar"):
        if _scalars.is_dynamic(value):
            message = f"`{name}` is a Constexpr, but this {type(value)} is known only at run time"
            raise _errors.here(CompileError, message)
        return value
    if isinstance(value, Numeric):
        fits = cls.is_float or value.is_integer
    elif (number := _scalars.as_number(value)) is not None:
        fits = _scalars.holds(cls._scalar, number) or (cls.width == 1 and number in (0, 1))
    else:
        return value
    if not fits:
        raise _errors.here(
            CompileError, f"`{name}` is {value!r}, which does not fit its type, {cls}"
        )
    return implicit(value, cls)


class Signature:
    """Annotations are read on first use, when the names in them exist."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not inspect.isfunction(function):
            message = f"only a Python function can be compiled, not {type(function).__name__}"
            raise _errors.here(CompileError, message)
        self._function = function
        self._parameters = list(inspect.signature(function).parameters.values())

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self._parameters]

    @functools.cached_property
    def _classes(self) -> list[Any]:
        names = _annotations.namespace_of(inspect.unwrap(self._function))
        return [_annotations.resolve(p.annotation, names) for p in self._parameters]

    def constants(self) -> list[tuple[str, bool]]:
        """The name of each parameter, and whether it is a `Constexpr`."""
        flags = (_annotations.meaning(cls) is Meaning.Constant for cls in self._classes)
        return list(zip(self.names, flags, strict=True))

    def native(self, constants: Container[str] = ()) -> _native.Parameters:
        """The parameters for a call from Python. Those in `constants` are as if Constexpr."""
        descriptions = []
        for index, (parameter, cls) in enumerate(zip(self._parameters, self._classes, strict=True)):
            meaning = _BUILT_IN_TYPES.get(cls) or _annotations.meaning(cls)
            if parameter.name in constants or (index == 0 and parameter.name in ("self", "cls")):
                meaning = Meaning.Constant
            default = () if parameter.default is _Parameter.empty else (parameter.default,)
            descriptions.append((parameter.name, int(parameter.kind), meaning, *default))
        return _native.Parameters(self._function.__name__, descriptions)

    def spread(self, values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        """One value for each parameter, as the arguments of a call."""
        positional: list[Any] = []
        keywords: dict[str, Any] = {}
        for parameter, value in zip(self._parameters, values, strict=True):
            if parameter.kind is _Parameter.VAR_POSITIONAL:
                positional.extend(value)
            elif parameter.kind is _Parameter.VAR_KEYWORD:
                keywords.update(value)
            elif parameter.kind is _Parameter.KEYWORD_ONLY:
                keywords[parameter.name] = value
            else:
                positional.append(value)
        return positional, keywords

    @functools.cached_property
    def _typed(self) -> list[tuple[int, _Parameter, Any]]:
        meanings = map(_annotations.meaning, self._classes)
        return [
            (index, self._parameters[index], self._classes[index])
            for index, meaning in enumerate(meanings)
            if (meaning is Meaning.Constant or isinstance(meaning, Scalar))
            and self._parameters[index].kind
            not in (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
        ]

    def convert(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The arguments of a call inside a trace, with scalars given their annotated types."""
        positional, keywords = list(args), dict(kwargs)
        for index, parameter, cls in self._typed:
            name = parameter.name
            if parameter.kind is not _Parameter.KEYWORD_ONLY and index < len(positional):
                positional[index] = _as_annotated(name, cls, positional[index])
            elif name in keywords:
                keywords[name] = _as_annotated(name, cls, keywords[name])
            elif parameter.default is not _Parameter.empty and parameter.kind:
                keywords[name] = _as_annotated(name, cls, parameter.default)
        return positional, keywords
