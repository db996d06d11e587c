"""An array that 32-bit offsets cannot cover."""

import numpy as np
import pytest

GIB = 2**30


def far_memory(device):
    """4 GiB and a little, all zero. NumPy's pages cost nothing until they are touched."""
    size = 4 * GIB + 64
    if not device.is_gpu:
        return np.zeros(size, np.uint8)
    torch = pytest.importorskip("torch")
    return torch.zeros(size, dtype=torch.uint8, device="cuda")


def marks(device, memory):
    """What was written, near each multiple of 1 GiB."""
    found = {}
    for start in range(0, 5 * GIB, GIB):
        window = device.numpy(memory[start : start + 64])
        found.update({start + int(i): int(window[i]) for i in np.flatnonzero(window)})
    return found
