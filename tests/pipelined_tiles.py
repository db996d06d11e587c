"""What the tests of pipelining and of TMA share."""

import numpy as np

import tegula.triton.language as tl
from tegula import triton


def whole_numbers(*shape, dtype=np.float16, seed=0):
    """Numbers whose products and sums are exact."""
    return np.random.default_rng([seed, *shape]).integers(-2, 3, shape).astype(dtype)


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def mechanisms(compiled):
    """The ways in which a kernel moves its tiles."""
    words = {
        "producer": "mbarrier.init",
        "tma": "cp.async.bulk.tensor.4d.shared",
        "tma store": "cp.async.bulk.tensor.4d.global",
        "cp.async producer": "cp.async.mbarrier.arrive",
        "stages": "cp.async.wait_group",
    }
    return {name for name, word in words.items() if word in compiled.asm["ptx"]}


@triton.jit
def tile(start, rows: tl.constexpr, columns: tl.constexpr, stride):
    return start + tl.arange(0, rows)[:, None] * stride + tl.arange(0, columns)[None, :]
