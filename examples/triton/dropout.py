"""Dropout that keeps no mask: the same seed gives the same random numbers again."""

import triton
import triton.language as tl
from example_support import compare, random

CONFIGS = [
    triton.Config({"BLOCK": 1024}, num_warps=4),
    triton.Config({"BLOCK": 2048}, num_warps=4),
    triton.Config({"BLOCK": 2048}, num_warps=8),
]


@triton.autotune(CONFIGS, key=["count"])
@triton.jit
def dropout_kernel(x, out, count, probability, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    values = tl.load(x + at, mask=inside)
    kept = tl.rand(seed, at) > probability
    tl.store(out + at, tl.where(kept, values / (1 - probability), 0.0), mask=inside)


def dropout(x, out, probability, seed):
    (count,) = x.shape

    def grid(meta):
        return (triton.cdiv(count, meta["BLOCK"]),)

    dropout_kernel[grid](x, out, count, probability, seed)
    return out


if __name__ == "__main__":
    x = random(100_003)
    out = dropout(x, x.new_empty(x.shape), 0.25, seed=7)
    print(f"dropped {float((out == 0).float().mean()):.1%}")
    compare("dropout", out, x * (out != 0) / 0.75)
