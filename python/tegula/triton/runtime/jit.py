"""`jit`, and the traces that compile a kernel for its arguments."""

import functools
import inspect
import linecache
import os
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import MethodType
from typing import Any, NamedTuple

from ... import _errors, _frameworks, _native, _tracer  # noqa: F401 (it finishes printing at exit)
from ..._errors import CompileError
from ..._frameworks import is_traced_by_dynamo
from ..._tracer._reads import names_in
from .. import _arguments, _options
from ..compiler import CompiledKernel
from ..language import _entry

Prepared = tuple[CompiledKernel, list[_native.TensorView | None]]


class KernelInterface:
    """What `kernel[grid](...)` launches."""

    fn: Any
    arg_names: list[str]

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
        raise NotImplementedError

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Prepared:
        """Traces for these arguments. Gives the tensor behind each run-time value too."""
        raise NotImplementedError

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        if is_traced_by_dynamo():
            from ...torch import _launches

            return functools.partial(_launches.launch, self, grid)

        def launch(*args: Any, **kwargs: Any) -> Any:
            try:
                return self.run(*args, grid=grid, warmup=False, **kwargs)
            except _errors.Error as error:
                error.__traceback__ = _tracer.users_frames(error.__traceback__)
                raise

        return launch

    def warmup(self, *args: Any, grid: Any = None, **kwargs: Any) -> Any:
        """Compiles without launching. A framework's dtype stands for a tensor."""
        try:
            return self.run(*map(MockTensor.wrap_dtype, args), grid=grid, warmup=True, **kwargs)
        except _errors.Error as error:
            error.__traceback__ = _tracer.users_frames(error.__traceback__)
            raise


class KernelParam(NamedTuple):
    num: int
    name: str
    is_constexpr: bool
    do_not_specialize: bool
    do_not_specialize_on_alignment: bool
    has_default: bool
    default: Any


class JITFunction(_entry.DeviceFunction, KernelInterface):
    """A kernel, which other kernels can also call."""

    def __init__(
        self,
        fn: Callable[..., Any],
        version: Any = None,
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
        noinline: bool | None = None,
        repr: Callable[..., str] | None = None,
        launch_metadata: Callable[..., Any] | None = None,
    ) -> None:
        if not inspect.isfunction(fn):
            message = f"only a Python function can be compiled, not {type(fn).__name__}"
            raise _errors.here(CompileError, message)
        super().__init__(fn)
        functools.update_wrapper(self, fn, updated=())
        self.signature = inspect.signature(fn)
        self.arg_names = list(self.signature.parameters)
        self._defaults = {
            name: each.default
            for name, each in self.signature.parameters.items()
            if each.default is not each.empty
        }
        self.do_not_specialize = list(do_not_specialize or ())
        self.do_not_specialize_on_alignment = list(do_not_specialize_on_alignment or ())
        self.debug, self.noinline, self.launch_metadata = debug, noinline, launch_metadata
        self._launch: Callable[..., Any] = self._first_launch
        self.pre_run_hooks: list[Callable[..., Any]] = []

    def __repr__(self) -> str:
        return f"JITFunction({self.fn.__module__}:{self.fn.__qualname__})"

    def __deepcopy__(self, memo: Any) -> "JITFunction":
        return self

    def __reduce__(self) -> str:
        return self.fn.__qualname__

    @functools.cached_property
    def params(self) -> list[KernelParam]:
        def among(index: int, listed: list[int | str]) -> bool:
            return index in listed or self.arg_names[index] in listed

        return [
            KernelParam(
                index,
                parameter.name,
                _arguments.meaning(parameter.annotation) is _native.Meaning.Constant,
                among(index, self.do_not_specialize),
                among(index, self.do_not_specialize_on_alignment),
                parameter.default is not parameter.empty,
                parameter.default,
            )
            for index, parameter in enumerate(self.signature.parameters.values())
        ]

    @property
    def constexprs(self) -> list[int]:
        return [parameter.num for parameter in self.params if parameter.is_constexpr]

    @property
    def src(self) -> str:
        """The function's text from its `def` on, or nothing if that cannot be found."""
        try:
            text = textwrap.dedent(inspect.getsource(self.fn))
        except OSError:
            return ""
        return text[max(text.find(f"def {self.fn.__name__}"), 0) :]

    def _sources(self, seen: set[int]) -> Iterator[str]:
        """Its text, and that of the `jit` functions that it names."""
        seen.add(id(self))
        yield self.src
        for name in names_in(self.fn.__code__):
            found = self.fn.__globals__.get(name)
            if isinstance(found, JITFunction) and id(found) not in seen:
                yield from found._sources(seen)

    @functools.cached_property
    def _launcher(self) -> Any:
        return self._launcher_with(self._specialize)

    def _launcher_with(self, specialize: Callable[..., Any]) -> Any:
        descriptions = []
        for own, parameter in zip(self.params, self.signature.parameters.values(), strict=True):
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                message = f"`{self.fn.__name__}` takes `{parameter}`, so it cannot be launched"
                raise _errors.here(CompileError, f"{message}\nhint: pass a tuple")
            flags = own.do_not_specialize, own.do_not_specialize_on_alignment
            descriptions.append(_arguments.described(parameter, *flags))
        return _native.BlockLauncher(self.fn.__name__, descriptions, _options.NAMES, specialize)

    def _first_launch(self, grid: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Annotations are read only now, and only of a function that is launched."""
        try:
            self._launch = self._launcher.launch
            return self._launch(grid, *args, **kwargs)
        except Exception as error:
            error.__traceback__ = _tracer.users_frames(error.__traceback__)
            raise

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        if self.pre_run_hooks or grid is None:
            return KernelInterface.__getitem__(self, grid)
        return MethodType(self._launch, grid)

    # `torch.compile` traces that one in its place, so that a launch need not ask if it is traced.
    vars(__getitem__)["_torchdynamo_inline"] = KernelInterface.__getitem__

    def add_pre_run_hook(self, hook: Callable[..., Any]) -> None:
        """`hook` gets the arguments of each launch, before it."""
        self.pre_run_hooks.append(hook)

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
        for hook in self.pre_run_hooks:
            hook(*args, **kwargs)
        if not warmup:
            return self._launch(grid, *args, **kwargs)
        compiled = self._prepare(args, kwargs)[0]
        compiled._kernel.compile()
        return compiled

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Prepared:
        return self._launcher.prepare(*args, **kwargs)

    @functools.cached_property
    def _definition(self) -> tuple[bytes, int]:
        """The line of its `def`, so that its PTX is the same whoever launches it first."""
        path, first = self.fn.__code__.co_filename, self.fn.__code__.co_firstlineno
        lines = enumerate(linecache.getlines(path)[first - 1 :], first)
        starts = (number for number, line in lines if line.lstrip().startswith("def "))
        return os.fsencode(path), first if self.fn.__name__ == "<lambda>" else next(starts, first)

    def _specialize(
        self,
        signature: _native.BlockSignature,
        descriptions: Sequence[tuple[Any, ...]],
        given_options: dict[str, Any],
        watched: Sequence[Any],
        target: str,
        device: int,
        own_grid: Callable[[list[Any]], list[Any]] | None = None,
    ) -> tuple[CompiledKernel, _tracer.Guards]:
        """`own_grid` computes the grid from the run-time values, in place of the launch's."""
        named = dict(zip(self.arg_names, descriptions, strict=True))
        builder = _native.Builder(target, self.fn.__name__)
        try:
            options = _options.parse(given_options)
            with _tracer.Trace(builder) as trace:
                for outliving in watched:
                    trace.watch(outliving)
                _native.pin_site(self._definition)
                *values, x, y, z, stream = signature.declare()
                if own_grid:
                    x, y, z = own_grid(values)
                builder.begin_kernel(self.fn.__name__)
                arguments = {
                    name: _arguments.traced(
                        named[name], values, _arguments.is_const(each.annotation)
                    )
                    for name, each in self.signature.parameters.items()
                }
                _native.pin_site(None)
                _entry.trace_kernel(self.fn, arguments, options.num_warps)
                _native.pin_site(self._definition)
                builder.end_block_kernel(
                    [x, y, z],
                    warps=options.num_warps,
                    stages=options.num_stages,
                    stream=stream,
                    cooperative=options.launch_cooperative_grid,
                    programmatic=options.launch_pdl,
                    max_registers=options.maxnreg or 0,
                    fuses_floats=options.enable_fp_fusion,
                )
                kernel = _native.BlockKernel(signature, builder.finish(), device)
        except Exception as error:
            error.__traceback__ = _tracer.users_frames(error.__traceback__)
            raise
        constants = {own.name: named[own.name][1] for own in self.params if own.is_constexpr}
        compiled = CompiledKernel(self, kernel, constants, given_options, target, device)
        return compiled, trace.guards()


def jit(fn: Callable[..., Any] | None = None, **settings: Any) -> Any:
    """Makes `fn` a kernel: `fn[grid](...)` compiles it if need be, and launches it.

    Parameters that `do_not_specialize` lists, by name or position, share one compilation whatever
    their values. Those in `do_not_specialize_on_alignment` do so whatever their divisors.
    """
    return functools.partial(jit, **settings) if fn is None else JITFunction(fn, **settings)


class MockTensor:
    """Stands for an aligned tensor in a `warmup`."""

    def __init__(self, dtype: Any, shape: Sequence[int] = (1,)) -> None:
        self.dtype, self.shape = dtype, shape

    @staticmethod
    def wrap_dtype(value: Any) -> Any:
        is_dtype = type(value).__name__ == "dtype" and type(value).__module__ == "torch"
        return MockTensor(value) if is_dtype else value

    @staticmethod
    def data_ptr() -> int:
        return 0


class TensorWrapper:
    """A tensor's memory, as elements of another type."""

    def __init__(self, base: Any, dtype: Any) -> None:
        self.base, self.dtype = base, dtype

    def data_ptr(self) -> int:
        return _arguments.address_of(self.base)

    def __getattr__(self, name: str) -> Any:
        if name not in ("data", "device", "shape", "stride", "element_size"):
            raise AttributeError(f"a TensorWrapper has no attribute `{name}`")
        return getattr(self.base, name)

    def __repr__(self) -> str:
        return f"TensorWrapper[{self.dtype}]({self.base})"


def reinterpret(tensor: Any, dtype: Any) -> Any:
    """`tensor` as an argument whose elements have the type `dtype`."""
    base = tensor.base if isinstance(tensor, TensorWrapper) else tensor
    return base if base is not tensor and base.dtype == dtype else TensorWrapper(base, dtype)
