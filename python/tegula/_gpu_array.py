"""GPU memory without a framework, so that the demo and the doctor need none."""

import ctypes
import functools
import weakref
from ctypes import POINTER, byref, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

import numpy as np

from ._errors import DeviceError

_CUDA = 2
_TYPE_CODES = {"float16": 2, "float32": 2, "bfloat16": 4}


class _ManagedTensor(ctypes.Structure):
    """DLPack's DLManagedTensor."""

    _fields_ = [
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
        ("context", c_void_p),
        ("deleter", c_void_p),
    ]


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise DeviceError(f"{name} failed with CUDA error {status}")


class GpuArray:
    """A copy, on a GPU, of a dense NumPy array of floats. It must outlive its capsules."""

    def __init__(self, array: np.ndarray, device: int = 0) -> None:
        context, self._address = c_void_p(), c_uint64()
        _call("cuInit", 0)
        _call("cuDevicePrimaryCtxRetain", byref(context), device)
        _call("cuCtxSetCurrent", context)
        _call("cuMemAlloc_v2", byref(self._address), c_size_t(array.nbytes))
        weakref.finalize(self, _driver().cuMemFree_v2, self._address)
        _call("cuMemcpyHtoD_v2", self._address, array.ctypes, c_size_t(array.nbytes))
        sizes = c_int64 * array.ndim
        self._tensor = _ManagedTensor(
            data=self._address.value,
            device_type=_CUDA,
            device_id=device,
            rank=array.ndim,
            type_code=_TYPE_CODES[array.dtype.name],
            bits=8 * array.itemsize,
            lanes=1,
            shape=sizes(*array.shape),
            strides=sizes(*(step // array.itemsize for step in array.strides)),
        )

    def copy_to(self, array: np.ndarray) -> None:
        """Waits for the GPU, and fills an array that lies as the original did."""
        _call("cuMemcpyDtoH_v2", array.ctypes, self._address, c_size_t(array.nbytes))

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._tensor.device_id

    def __dlpack__(self, **options: Any) -> Any:
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
        new_capsule = signature(("PyCapsule_New", ctypes.pythonapi))
        return new_capsule(ctypes.addressof(self._tensor), b"dltensor", None)
