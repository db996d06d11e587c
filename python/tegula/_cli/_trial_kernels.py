"""The doctor's kernels, which are compiled, run and checked as a user's would be."""

import math

import numpy as np

from .. import _native, cute
from .._errors import DeviceError
from .._gpu_array import GpuArray

_THREADS = 64


@cute.kernel
def trial_kernel(x: cute.Tensor, uses_nvrtc: cute.Constexpr) -> None:
    at = cute.arch.thread_idx()[0]
    x[at] = cute.erf(x[at]) if cute.const_expr(uses_nvrtc) else 2 * x[at] + 1


@cute.jit
def trial(x: cute.Tensor, uses_nvrtc: cute.Constexpr) -> None:
    trial_kernel(x, uses_nvrtc).launch(grid=1, block=_THREADS)


def run(device: int, uses_nvrtc: bool = False) -> None:
    """Raises unless the kernel gives the right numbers."""
    x = np.linspace(-2, 2, _THREADS, dtype=np.float32)
    expected = [math.erf(each) if uses_nvrtc else 2 * each + 1 for each in x.tolist()]
    if device == _native.CPU:
        trial(x, uses_nvrtc)
    else:
        on_gpu = GpuArray(x, device)
        trial(on_gpu, uses_nvrtc)
        on_gpu.copy_to(x)
    if not np.allclose(x, expected, atol=1e-5):
        raise DeviceError("a kernel ran, but gave wrong numbers")
