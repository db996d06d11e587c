"""The sum of two vectors: program ids, blocks of pointers and masks."""

import triton
import triton.language as tl
from example_support import compare, random

CONFIGS = [
    triton.Config({"BLOCK": 1024}, num_warps=4),
    triton.Config({"BLOCK": 2048}, num_warps=4),
    triton.Config({"BLOCK": 4096}, num_warps=8),
]


@triton.autotune(CONFIGS, key=["count"])
@triton.jit
def add_kernel(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(out + at, tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


def add(x, y, out):
    (count,) = x.shape
    add_kernel[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](x, y, out, count)
    return out


if __name__ == "__main__":
    x, y = random(100_003), random(100_003)
    compare("add", add(x, y, x.new_empty(x.shape)), x + y)
