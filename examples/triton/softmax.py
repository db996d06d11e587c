"""Softmax over rows, each of which one program holds whole: reductions, and padding by `other`."""

import triton
import triton.language as tl
from example_support import compare, random, strides

CONFIGS = [triton.Config({}, num_warps=warps) for warps in (4, 8, 16, 2)]


@triton.autotune(CONFIGS, key=["width"])
@triton.jit
def softmax_kernel(x, out, x_pitch, out_pitch, width, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    values = tl.load(x + row * x_pitch + columns, mask=inside, other=float("-inf")).to(tl.float32)
    weights = tl.exp(values - tl.max(values, axis=0))
    tl.store(out + row * out_pitch + columns, weights / tl.sum(weights, axis=0), mask=inside)


def softmax(x, out):
    rows, width = x.shape
    block = triton.next_power_of_2(width)
    softmax_kernel[(rows,)](x, out, strides(x)[0], strides(out)[0], width, BLOCK=block)
    return out


if __name__ == "__main__":
    x = random(300, 781)
    compare("softmax", softmax(x, x.new_empty(x.shape)), x.float().softmax(dim=1))
