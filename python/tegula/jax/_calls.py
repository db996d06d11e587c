"""Records a function's launches, and makes them one call of XLA's foreign function interface."""

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from .. import _frameworks, _native, _rehearsal
from .._rehearsal import refuse
from ._placeholder import Buffer, Placeholder, integers

_TARGET = "tegula"
jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(on_gpu=False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(on_gpu=True), platform="CUDA")

_recording: contextvars.ContextVar["Recording | None"] = contextvars.ContextVar(
    "recording", default=None
)


def is_array(value: Any) -> bool:
    return isinstance(value, jax.Array | np.ndarray)


def varying_axes(values: Any) -> set[Any]:
    """In a `shard_map`, the axes of the mesh along which any of the arrays differs."""
    kinds = (jax.typeof(x) for x in jax.tree.leaves(values) if isinstance(x, jax.core.Tracer))
    return {axis for kind in kinds for axis in kind.manual_axis_type.varying}


def varied(array: Any, axes: set[Any]) -> Any:
    """The array, said to differ along those axes. JAX would otherwise sum its gradients wrongly."""
    missing = axes - varying_axes(array)
    return jax.lax.pcast(array, tuple(sorted(missing, key=str)), to="varying") if missing else array


class Recording:
    """One run of a function on placeholders."""

    def __init__(self, device: int) -> None:
        self.device, self.is_over = device, False
        self.buffers: list[Buffer] = []
        self.rehearsal: _rehearsal.Rehearsal | None = _rehearsal.Rehearsal()

    def _allocate(self, size: int) -> int:
        return _rehearsal.address_of(len(self.buffers))

    def add(self, shape: tuple[int, ...], dtype: Any, initial: Any) -> Placeholder:
        if min(shape, default=0) < 0:
            refuse(f"no array has the shape {shape}")
        buffer = Buffer(self, 0, shape, jax.dtypes.canonicalize_dtype(dtype), initial)
        buffer.address = self._allocate(buffer.size * buffer.dtype.itemsize)
        self.buffers.append(buffer)
        return Placeholder(buffer)

    def run(self, function: Callable[..., Any], arguments: Any) -> Any:
        """Gives the function's result, in which each placeholder is a whole buffer."""

        def enter(x: Any) -> Any:
            return self.add(integers([x.shape]), x.dtype, x) if is_array(x) else x

        token = _recording.set(self)
        try:
            with _rehearsal.intercepting(self.rehearsal):
                args, kwargs = jax.tree.map(enter, arguments)
                return jax.tree.map(self._whole, function(*args, **kwargs))
        finally:
            _recording.reset(token)
            self.is_over = True

    def _whole(self, result: Any) -> Any:
        if not isinstance(result, Placeholder):
            return result
        is_whole = result.size == result._buffer.size and result._buffer.recording is self
        return result if is_whole and _outward(result).is_contiguous() else result.copy()


class _Trial(Recording):
    """A run on real memory that holds zeros, in which kernels can be timed."""

    def __init__(self, device: int) -> None:
        super().__init__(device)
        self.rehearsal = None
        self._memory: list[_native.GpuBuffer] = []

    def _allocate(self, size: int) -> int:
        stream = _frameworks.current_stream(self.device, [])
        self._memory.append(memory := _native.GpuBuffer(self.device, stream, max(size, 1)))
        memory.clear()
        return memory.address

    def run(self, function: Callable[..., Any], arguments: Any) -> None:
        try:
            super().run(function, arguments)
        finally:
            _native.wait_for_gpu(self.device)
            self._memory.clear()


def _outward_axes(view: Placeholder) -> list[int]:
    return sorted(range(view.ndim), key=lambda axis: -view.stride(axis))


def _outward(view: Placeholder) -> Placeholder:
    return view.permute(_outward_axes(view))


def _device_for(arguments: Any) -> int:
    """A traced array does not say where it will be. A wrong guess only costs speed."""
    arrays = [each for each in jax.tree.leaves(arguments) if isinstance(each, jax.Array)]
    placed = [each for each in arrays if not isinstance(each, jax.core.Tracer)]
    device = next(iter(placed[0].devices())) if placed else jax.config.jax_default_device
    if device is None or isinstance(device, str):
        device = jax.local_devices(backend=device)[0]
    return _native.CPU if device.platform == "cpu" else device.local_hardware_id


def _initial(buffer: Buffer) -> Any:
    if is_array(buffer.initial):
        return jax.numpy.asarray(buffer.initial)
    number = 0 if buffer.initial is None else buffer.initial
    return jax.numpy.full(buffer.shape, number, buffer.dtype)


def _emit(buffers: Sequence[Buffer], rehearsal: _rehearsal.Rehearsal) -> dict[Buffer, Any]:
    """Gives the arrays that the calls make or change."""
    views = (view for call in rehearsal.calls for _, view in call.tensors)
    used = [buffers[n] for n in sorted({_rehearsal.number_at(view.address) for view in views})]
    written = {buffers[number] for number in rehearsal.written()}
    operands = [each for each in used if each.initial is not None]
    results = [each for each in used if each.initial is None or each in written]
    places = [(x.address, x.size, x.size * x.dtype.itemsize) for x in (*operands, *results)]
    call = jax.ffi.ffi_call(
        _TARGET,
        [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in results],
        has_side_effect=not written,  # Then it is there to print or to assert.
        vmap_method="sequential",
        input_output_aliases={i: results.index(x) for i, x in enumerate(operands) if x in written},
    )
    program = _native.add_xla_program(rehearsal.calls, places, len(operands))
    return dict(zip(results, call(*map(_initial, operands), program=program), strict=True))


def _call(function: Callable[..., Any], arguments: Any) -> Any:
    recording = Recording(_device_for(arguments))
    result = recording.run(function, arguments)
    if recording.rehearsal and recording.rehearsal.put_off_tuning:
        _Trial(recording.device).run(function, arguments)
        recording = Recording(recording.device)
        result = recording.run(function, arguments)
    rehearsal, buffers = recording.rehearsal, recording.buffers
    assert rehearsal
    returned = {x._buffer for x in jax.tree.leaves(result) if isinstance(x, Placeholder)}
    for made in rehearsal.calls:
        for name, view in made.written:
            buffer = buffers[_rehearsal.number_at(view.address)]
            if is_array(buffer.initial) and buffer not in returned:
                refuse(
                    f"`{made.name}` may write to `{name}`, but JAX's arrays are immutable\n"
                    "hint: return the whole array, which gives its new value"
                )
    arrays = _emit(buffers, rehearsal) if rehearsal.calls else {}

    axes = varying_axes(arguments)

    def leave(view: Any) -> Any:
        if not isinstance(view, Placeholder):
            return view
        array = arrays[view._buffer] if view._buffer in arrays else _initial(view._buffer)
        array = varied(array, axes)
        if view.is_contiguous():
            return array.reshape(view.shape)
        return array.reshape(_outward(view).shape).transpose(np.argsort(_outward_axes(view)))

    return jax.tree.map(leave, result)


def custom_call(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function that launches kernels a function of JAX arrays, which `jax.jit` can trace.

    It is run with a `Placeholder` for each array, and the launches that it makes are recorded. The
    placeholders that it returns become arrays, with the values that they have after those launches.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _recording.get():
            return function(*args, **kwargs)
        return _call(function, (args, kwargs))

    return call


def _new(shape: Any, dtype: Any, initial: Any) -> Placeholder:
    recording = _recording.get()
    if recording is None:
        refuse("only a function under `tegula.jax.custom_call` can make a placeholder")
    return recording.add(integers([shape]), dtype, initial)


def empty(shape: int | Sequence[int], dtype: Any) -> Placeholder:
    """In a `custom_call`, a new array whose elements are undefined."""
    return _new(shape, dtype, None)


def full(shape: int | Sequence[int], value: float, dtype: Any) -> Placeholder:
    """In a `custom_call`, a new array whose elements are all `value`."""
    return _new(shape, dtype, np.asarray(value).item())


def zeros(shape: int | Sequence[int], dtype: Any) -> Placeholder:
    """In a `custom_call`, a new array of zeros."""
    return _new(shape, dtype, 0)
