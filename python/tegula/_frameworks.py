"""What the runtime asks about other libraries' objects. It imports none that the user has not."""

import atexit
import contextlib
import dataclasses
import functools
import importlib.util
import inspect
import operator
import os
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from . import _annotations, _native, _rehearsal
from ._checking import reachable_tensors as reachable_tensors
from ._errors import KernelFault, KernelWarning
from ._native import Category, Framework, Meaning, Scalar
from ._reporting import add_to_reports as add_to_reports

_F = TypeVar("_F", bound=Callable[..., Any])

_SCALARS = {_native.Type(x).name: x for x in Scalar if x not in (Scalar.Pointer, Scalar.TensorMap)}
_EXACT_CATEGORIES: dict[type, Category] = {
    bool: Category.Boolean,
    int: Category.Integer,
    float: Category.Real,
    tuple: Category.Sequence,
    list: Category.Sequence,
    dict: Category.Dict,
    str: Category.Equal,
    bytes: Category.Equal,
    range: Category.Equal,
    types.MethodType: Category.Method,
    _native.TensorView: Category.View,
}
# By these a class of a program for the CuTe DSL says that it holds run-time values.
_ARGUMENT_PROTOCOLS = ("__c_pointers__", "__extract_mlir_values__")
_OUR_VALUES = ("Layout", "ComposedLayout", "Swizzle", "dtype")
_JAX_ARRAYS = {("jax", "Array"), ("jax", "Tracer"), ("jaxlib", "ArrayImpl")}
_CUDA_DEVICE_TYPES = (2, 13)  # DLPack's numbers, as are these two
_NO_SYNCHRONISATION = -1
_LEGACY_DEFAULT_STREAM = 1
_SECONDS_BETWEEN_LOG_LINES = 10


class Classification(NamedTuple):
    category: Category
    getter: Callable[[Any], Any] | None = None
    scalar: Scalar | None = None
    fields: tuple[tuple[str, Meaning | Scalar], ...] = ()
    framework: Framework = Framework.Other
    may_exchange: bool = False  # through DLPack's table of C functions, if the class has one


class Unreadable(Exception):
    """Why a tensor cannot be passed. The runtime puts the argument's name before that."""


def stream_handle(stream: Any) -> int:
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    return int(stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream)


def _stream_getter(cls: type) -> Callable[[Any], int]:
    if hasattr(cls, "cuda_stream"):
        return operator.attrgetter("cuda_stream")
    return int if hasattr(cls, "__int__") else stream_handle


def _record(cls: type, category: Category, names: list[str]) -> Classification:
    meanings = {}
    for base in reversed(cls.__mro__):
        visible = dict(getattr(sys.modules.get(base.__module__), "__dict__", {}))
        for name, annotation in inspect.get_annotations(base).items():
            meanings[name] = _annotations.meaning(_annotations.resolve(annotation, visible))
    fields = tuple((name, meanings.get(name, Meaning.Nothing)) for name in names)
    return Classification(category, fields=fields)


def classify(cls: Any) -> Classification:
    """How objects of a class are passed."""
    if cls in _EXACT_CATEGORIES:
        return Classification(_EXACT_CATEGORIES[cls])
    bases = _annotations.lineage(cls)
    if ("tegula", "Marked") in bases:
        return Classification(Category.Marked)
    if ("tegula", "TypedScalar") in bases:
        return Classification(Category.Typed, operator.attrgetter("_held"), cls._scalar)
    if ("numpy", "ndarray") in bases:
        return Classification(Category.Array)
    if ("numpy", "generic") in bases and issubclass(cls, float):
        return Classification(Category.Real)  # as `1 / numpy.sqrt(n)` is meant
    if ("numpy", "generic") in bases and (scalar := _SCALARS.get(cls.__name__.rstrip("_"))):
        return Classification(Category.Typed, operator.methodcaller("item"), scalar)
    if ("torch", "Tensor") in bases:
        is_real = ("torch", "FakeTensor") not in bases
        return Classification(Category.Exported, framework=Framework.Torch, may_exchange=is_real)
    if not _JAX_ARRAYS.isdisjoint(bases):
        return Classification(Category.Exported, framework=Framework.Jax)
    if hasattr(cls, "__dlpack__") or hasattr(cls, "__tegula_view__") or cls.__name__ == "PyCapsule":
        return Classification(Category.Exported, may_exchange=True)
    if _annotations.is_stream_type(cls):
        return Classification(Category.Stream, _stream_getter(cls))
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return _record(cls, Category.NamedTuple, list(cls._fields))
    if ("torch", "Size") in bases:
        return Classification(Category.Sequence)
    if hasattr(cls, "__dataclass_fields__"):
        frozen = cls.__dataclass_params__.frozen
        category = Category.FrozenDataclass if frozen else Category.Dataclass
        return _record(cls, category, [field.name for field in dataclasses.fields(cls)])
    if cls.__dictoffset__ and any(hasattr(cls, name) for name in _ARGUMENT_PROTOCOLS):
        return Classification(Category.Dataclass, vars)
    # A user's `==` may ignore something that a trace reads, so only known ones are believed.
    is_ours = any(("tegula", name) in bases for name in _OUR_VALUES)
    is_value = ("numpy", "dtype") in bases or (is_ours and cls.__hash__ is not None)
    return Classification(Category.Equal if is_value else Category.Opaque)


_categories: dict[type, Category] = {}


def category_of(value: object) -> Category:
    cls = type(value)
    if cls not in _categories:
        _categories[cls] = classify(cls).category
    return _categories[cls]


def numpy_scalar(dtype: Any) -> Scalar | None:
    return _SCALARS.get(dtype.name) if dtype.isnative else None


_frameworks: dict[type, str] = {}


def _framework_of(tensor: object) -> str:
    cls = type(tensor)
    if cls not in _frameworks:
        packages = {package for package, _ in _annotations.lineage(cls)}
        _frameworks[cls] = next((x for x in ("torch", "cupy", "numpy") if x in packages), "")
    return _frameworks[cls]


def current_stream(device: int, tensors: list[Any]) -> int:
    """The current stream of the tensors' framework or, if they have none, of any that is in use."""
    packages = [_framework_of(tensor) for tensor in tensors]
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and ("torch" in packages or ("cupy" not in packages and torch.cuda.is_initialized())):
        return int(torch.cuda.current_stream(device).cuda_stream)
    return int(cupy.cuda.get_current_stream(device).ptr) if cupy else 0


def is_traced_by_dynamo() -> bool:
    """Whether `torch.compile` is reading the caller's bytecode. Whenever this runs, it is not."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def constant_for_dynamo(function: _F) -> _F:
    """`torch.compiler.assume_constant_result`, which would need PyTorch."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


def needs_operators(torch: Any, tensors: list[Any]) -> bool:
    """Whether work on these tensors must go through PyTorch's dispatcher, as it is being traced."""
    if torch._C._len_torch_dispatch_stack():
        return True
    for tensor in tensors:
        if tensor.is_meta or type(tensor).__name__ in ("FakeTensor", "FunctionalTensor"):
            return True
    return False


def torch_functions() -> tuple[Any, ...]:
    """What a launch calls: whether a tensor is negated, to count writes, and whether to."""
    core = sys.modules["torch"]._C
    # The last is false in inference mode, and in the `forward` of an `autograd.Function`, whose
    # author tells autograd of writes by `mark_dirty`, and may know that they do no harm.
    return core.TensorBase.is_neg, core._increment_version, core._is_fwd_grad_enabled


def require_memory(tensor: Any) -> None:
    """Refuses a PyTorch tensor whose storage is only a pretence."""
    if type(tensor).__name__ in ("FakeTensor", "FunctionalTensor"):
        hint = "hint: outside `torch.compile`, launch from a `tegula.torch.custom_op`"
        raise Unreadable(f"is being traced by PyTorch, and has no memory\n{hint}")
    if not tensor.numel():
        return
    if tensor._is_zerotensor():
        raise Unreadable("is one of PyTorch's lazy zeros, and has no memory\nhint: use `.clone()`")
    with contextlib.suppress(RuntimeError):
        if tensor.untyped_storage().data_ptr():
            return
    raise Unreadable(f"is a {type(tensor).__name__} that has elements but no memory of its own")


def export(tensor: Any) -> Any:
    """A DLPack capsule, whose contents are ready on the current stream; or a stand-in's view."""
    if hasattr(type(tensor), "__tegula_view__"):
        return tensor.__tegula_view__()
    if (jax := sys.modules.get("jax")) and isinstance(tensor, jax.core.Tracer):
        hint = "hint: launch from a `tegula.jax.custom_call`, with this as an argument"
        raise Unreadable(f"is being traced by JAX, and has no memory\n{hint}")
    if not hasattr(tensor, "__dlpack__"):
        return tensor
    package = _framework_of(tensor)
    if package == "torch":
        rehearsal = type(tensor).__name__ == "FakeTensor" and _rehearsal.current()
        if rehearsal and (view := rehearsal.view_of(tensor)):
            return view
        require_memory(tensor)
        tensor = tensor.detach()
    device_type, device = tensor.__dlpack_device__()
    options = {}
    if device_type in _CUDA_DEVICE_TYPES and package:
        options["stream"] = _NO_SYNCHRONISATION
    elif device_type in _CUDA_DEVICE_TYPES:
        options["stream"] = current_stream(device, []) or _LEGACY_DEFAULT_STREAM
    try:
        return tensor.__dlpack__(max_version=(1, 1), **options)
    except TypeError:
        return tensor.__dlpack__(**options)


def storage(tensor: Any) -> tuple[int, int] | None:
    """The address and the size of the allocation that a tensor is a view of."""
    whole = None
    while tensor is not None:
        package = _framework_of(tensor)
        if package == "torch" and hasattr(tensor, "untyped_storage"):
            memory = tensor.untyped_storage()
            return memory.data_ptr(), memory.nbytes()
        if package == "cupy":
            return tensor.data.mem.ptr, tensor.data.mem.size
        if isinstance(tensor, sys.modules["numpy"].ndarray if "numpy" in sys.modules else ()):
            whole = tensor
        tensor = getattr(tensor, "base", None)
    if whole is None:
        return None
    start, bytes_ = whole.__array_interface__["data"][0], whole.itemsize if whole.size else 0
    for extent, stride in zip(whole.shape, whole.strides, strict=True) if whole.size else ():
        start += min(stride * (extent - 1), 0)
        bytes_ += abs(stride * (extent - 1))
    return start, bytes_


def write(text: str) -> None:
    if sys.stdout is not None:
        sys.stdout.write(text)
        sys.stdout.flush()


def show_progress(kernel: str, finished: int, blocks: int, seconds: int) -> None:
    """A terminal gets one line that changes and then goes; a log gets a line now and then."""
    if sys.stderr is None:
        return
    text = f"simulating `{kernel}`: {finished:,} of {blocks:,} blocks after {seconds} s"
    if sys.stderr.isatty():
        print("\r\x1b[K", text * (finished < blocks), sep="", end="", file=sys.stderr, flush=True)
    elif finished < blocks and seconds % _SECONDS_BETWEEN_LOG_LINES == 0:
        print(text, file=sys.stderr, flush=True)


_warned: dict[Any, Any] = {}


def _warn_once(message: str, filename: str | None, line: int | None) -> None:
    where = filename or "<kernel>", line or 0
    registry = _warned.setdefault(where[0], {})
    warnings.warn_explicit(message, KernelWarning, *where, registry=registry)


def warn(fault: KernelFault) -> None:
    _warn_once(str(fault), fault.filename, fault.line)


def warn_of_jax_write(function: str, name: str) -> None:
    message = (
        f"`{function}` may write to `{name}`, a JAX array, which JAX takes to be immutable and may "
        "have shared or copied: launch it in a `tegula.jax.custom_call`, which gives a new array"
    )
    _warn_once(message, *(_native.user_site() or (None, None))[:2])


def warn_of_lost_float(name: str, result: str) -> None:
    message = f"`{name}` is {result} as a float32: annotate its parameter with the type it needs"
    _warn_once(message, *(_native.user_site() or (None, None))[:2])


@functools.cache
def nvrtc_path() -> str:
    """The library in NVIDIA's wheel, or nothing, which leaves the system's."""
    import pathlib

    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        if found := sorted(pathlib.Path(folder).glob("*/lib/libnvrtc.so.[0-9][0-9]")):
            return str(found[0])  # in `cu13`, which sorts before the older wheels' `cuda_nvrtc`
    return ""


@atexit.register
def _finish_printing(process: int = os.getpid()) -> None:
    if process == os.getpid():  # a forked child may not use its parent's GPU
        _native.write_late_output(finish=True)
