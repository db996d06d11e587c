"""`jit` and `compile`: host functions, and the traces that compile them."""

import copy
import dataclasses
import functools
import inspect
import shlex
from collections.abc import Callable, Iterator, Sequence
from types import MethodType
from typing import Any

from .. import _errors, _frameworks, _native, _tracer
from .._errors import CompileError
from ._kernel import KernelFunction, warn_of_idle_calls
from ._layout import make_layout
from ._numeric import DIALECT, Numeric, type_of
from ._pointer import Pointer
from ._signature import Signature
from ._streams import CurrentStream, Stream
from ._tensor import Tensor


class _Traced:
    """Makes what a traced function gets in place of each kind of run-time argument."""

    stream = Stream

    @staticmethod
    def pointer(value: _native.Value, scalar: _native.Scalar, dtype: Any) -> Pointer:
        return Pointer(value, dtype or type_of(scalar))

    @staticmethod
    def tensor(pointer: Pointer, shape: tuple[Any, ...], strides: tuple[Any, ...]) -> Tensor:
        return Tensor(pointer, make_layout(shape, stride=strides) if shape else make_layout(1))

    @staticmethod
    def container(example: Any, parts: list[Any]) -> Any:
        if type(example) is list:
            return parts
        if type(example) is dict:
            return dict(zip(example, parts, strict=True))
        if isinstance(example, tuple):
            return getattr(example, "_make", tuple)(parts)
        result = copy.copy(example)
        fields = dataclasses.fields(example) if dataclasses.is_dataclass(example) else ()
        for name, part in zip([f.name for f in fields] or vars(example), parts, strict=True):
            object.__setattr__(result, name, part)
        return result


def _result_maker(result: Any, scalars: list[Numeric]) -> Callable[[Iterator[Any]], Any]:
    """Adds the scalars in `result` to `scalars`, and gives what rebuilds it from their numbers."""
    if isinstance(result, Numeric):
        scalars.append(result)
        return next
    if isinstance(result, Tensor | Pointer):
        message = (
            f"a function that Python calls can return scalars, but not a {type(result).__name__}"
        )
        raise _errors.here(CompileError, message)
    if type(result) is dict:
        makers = {key: _result_maker(part, scalars) for key, part in result.items()}
        return lambda numbers: {key: make(numbers) for key, make in makers.items()}
    if isinstance(result, tuple | list):
        parts = [_result_maker(part, scalars) for part in result]
        build = getattr(result, "_make", type(result))
        return lambda numbers: build([make(numbers) for make in parts])
    return lambda numbers: result


def _call_for_dynamo(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What `torch.compile` takes a call for. Python itself goes straight to the native one."""
    if not _frameworks.is_traced_by_dynamo():
        native: Any = _native.Dispatcher if isinstance(self, JitFunction) else _native.Compiled
        return native.__call__(self, *args, **kwargs)
    from ..torch import _launches

    return _launches.call(self, args, kwargs)


class CompiledFunction(_native.Compiled):
    """A snapshot of a `jit` function. It takes the arguments that are not `Constexpr`."""

    @property
    def ptx(self) -> str:
        """The PTX modules of its kernels, one after another."""
        return "\n".join(text for _, text, _ in self._kernels())

    __ptx__ = ptx
    __call__ = _call_for_dynamo


class JitFunction(_native.Dispatcher):
    """A host function. Python's calls compile and run it; a traced function's calls inline it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._signature = Signature(function)
        self._function = function
        functools.update_wrapper(self, function)

    __call__ = _call_for_dynamo

    def __get__(self, instance: object, owner: object = None) -> Any:
        if instance is None:
            return self
        bind: Any = functools.partial if _frameworks.is_traced_by_dynamo() else MethodType
        return bind(self, instance)

    def __repr__(self) -> str:
        return f"<jit function {self._function.__qualname__}>"

    def __deepcopy__(self, memo: Any) -> "JitFunction":
        return self

    def __reduce__(self) -> str:
        return self._function.__qualname__

    def _parameters(self) -> _native.Parameters:
        return self._signature.native()

    def _inline(self, /, *args: Any, **kwargs: Any) -> Any:
        positional, keywords = self._signature.convert(args, kwargs)
        return _tracer.call(self._function, *positional, **keywords)

    def _specialize(self, values: tuple[Any, ...], watched: Sequence[Any], target: str) -> Any:
        try:
            return self._compile(self._parameters(), values, watched, target)
        except Exception as error:
            error.__traceback__ = _tracer.users_frames(error.__traceback__)
            raise

    def _compile(
        self,
        parameters: _native.Parameters,
        values: tuple[Any, ...],
        watched: Sequence[Any],
        target: str,
        line_info: bool = False,
    ) -> tuple[CompiledFunction, _tracer.Guards]:
        builder = _native.Builder(target, self._function.__name__)
        scalars: list[Numeric] = []
        with _tracer.Trace(builder) as trace:
            trace.dialect = DIALECT
            for outliving in watched:
                trace.watch(outliving)
            declarations = _native.Declarations(parameters, values, _Traced)
            args, kwargs = self._signature.spread(declarations.traced)
            result = _tracer.call(self._function, *args, **kwargs)
            make = _result_maker(result, scalars)
            module = builder.finish(scalars)
        warn_of_idle_calls(trace)
        shape = None if result is None else lambda numbers: make(iter(numbers))
        return CompiledFunction(declarations, module, line_info, shape), trace.guards()


_native.skip_python_call(CompiledFunction)
_native.skip_python_call(JitFunction)


def jit(function: Any = None, /, *, preprocess: bool = True) -> Any:
    """Makes `function` host code that can launch kernels, or a helper for compiled code.

    Each call from Python compiles it for its arguments, unless an earlier compilation still holds.
    """
    if function is None:
        return jit
    if isinstance(function, staticmethod | classmethod):
        return type(function)(jit(function.__func__))
    return function if isinstance(function, JitFunction) else JitFunction(function)


# The CuTe DSL's options that change nothing here, and whether each takes a value.
_IGNORED_OPTIONS = {
    "--enable-tvm-ffi": False,
    "--enable-assertions": False,
    "--keep-ptx": False,
    "--keep-cubin": False,
    "--opt-level": True,
    "--ptxas-options": True,
}
_OPTIONS = {"--gpu-arch": True, "--generate-line-info": False, **_IGNORED_OPTIONS}


def _parse_options(options: str) -> dict[str, str]:
    found = {}
    words = iter(shlex.split(options))
    for word in words:
        name, has_value, value = word.partition("=")
        if name not in _OPTIONS:
            message = f"there is no option `{name}`\nthe options are {', '.join(_OPTIONS)}"
            raise _errors.here(CompileError, message)
        found[name] = next(words, "") if _OPTIONS[name] and not has_value else value
    return found


def _unbind(function: Any) -> tuple[JitFunction, tuple[Any, ...]]:
    """The `jit` function behind a callable, and the `self` that it is bound to, if any."""
    if isinstance(function, KernelFunction):
        message = (
            "a kernel cannot be compiled alone\nhint: compile a @jit function that launches it"
        )
        raise _errors.here(CompileError, message)
    if inspect.ismethod(function):
        return _unbind(function.__func__)[0], (function.__self__,)
    call = inspect.getattr_static(type(function), "__call__", None)
    if isinstance(call, JitFunction) or (inspect.isfunction(call) and call is not _call_for_dynamo):
        return jit(call), (function,)
    return jit(function), ()


class _Compiler:
    """`compile`, which takes options in brackets too: `compile[GenerateLineInfo](...)`."""

    def __init__(self, options: str = "") -> None:
        self._options = options

    def __getitem__(self, options: Any) -> "_Compiler":
        listed = options if isinstance(options, tuple) else (options,)
        words = [str(option() if isinstance(option, type) else option) for option in listed]
        return _Compiler(" ".join([self._options, *words]))

    def __call__(
        self, function: Any, /, *args: Any, options: str | None = None, **kwargs: Any
    ) -> Any:
        """Compiles `function` for arguments like these, which may be fake. It needs no GPU.

        `options` may have `--gpu-arch sm_80` and `--generate-line-info`.
        """
        host, bound = _unbind(function)
        chosen = _parse_options(f"{self._options} {options or ''}")
        names = host._signature.names
        values = host._parameters().arrange((*bound, *args), kwargs)
        omitted = [n for n, x in zip(names, values, strict=True) if isinstance(x, CurrentStream)]
        parameters = host._signature.native(omitted + names[: len(bound)])
        watched, target = parameters.inspect(values)
        target = chosen.get("--gpu-arch", target)
        line_info = "--generate-line-info" in chosen
        try:
            return host._compile(parameters, values, watched, target, line_info)[0]
        except Exception as error:
            error.__traceback__ = _tracer.users_frames(error.__traceback__)
            raise


compile = _Compiler()
