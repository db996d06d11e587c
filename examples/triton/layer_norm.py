"""Layer normalisation of the rows of a dense matrix, and its gradients."""

import triton
import triton.language as tl
from example_support import compare, random

CONFIGS = [triton.Config({}, num_warps=warps) for warps in (4, 8, 16)]


@triton.autotune(CONFIGS, key=["width"])
@triton.jit
def forward_kernel(x, weight, bias, out, means, scales, width, epsilon, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    values = tl.load(x + row * width + columns, mask=inside, other=0.0).to(tl.float32)
    mean = tl.sum(values, axis=0) / width
    centred = tl.where(inside, values - mean, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, axis=0) / width + epsilon)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)
    gain, shift = tl.load(weight + columns, mask=inside), tl.load(bias + columns, mask=inside)
    tl.store(out + row * width + columns, centred * scale * gain + shift, mask=inside)


def forward(x, weight, bias, out, means, scales, epsilon=1e-5):
    """Leaves a float32 for each row in `means` and in `scales`, for `backward`."""
    rows, width = x.shape
    block = triton.next_power_of_2(width)
    forward_kernel[(rows,)](x, weight, bias, out, means, scales, width, epsilon, BLOCK=block)
    return out


@triton.autotune(CONFIGS, key=["width"])
@triton.jit
def backward_kernel(d_out, x, weight, means, scales, d_x, parts, rows, width, BLOCK: tl.constexpr):
    """Each program also sums its rows' shares of the weight's and the bias's gradients."""
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    gain = tl.load(weight + columns, mask=inside, other=0.0).to(tl.float32)
    d_weight = tl.zeros((BLOCK,), dtype=tl.float32)
    d_bias = tl.zeros((BLOCK,), dtype=tl.float32)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        at = row * width + columns
        values = tl.load(x + at, mask=inside, other=0.0).to(tl.float32)
        gradient = tl.load(d_out + at, mask=inside, other=0.0).to(tl.float32)
        scale = tl.load(scales + row)
        normal = (values - tl.load(means + row)) * scale
        d_normal = gradient * gain
        along = tl.sum(d_normal * normal, axis=0) / width
        level = tl.sum(d_normal, axis=0) / width
        tl.store(d_x + at, (d_normal - normal * along - level) * scale, mask=inside)
        d_weight += gradient * normal
        d_bias += gradient
    mine = parts + tl.program_id(0) * 2 * width + columns
    tl.store(mine, d_weight, mask=inside)
    tl.store(mine + width, d_bias, mask=inside)


@triton.jit
def sum_parts_kernel(
    parts, d_weight, d_bias, count, width, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    columns = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)
    weights = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    biases = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for first in range(0, count, BLOCK_M):
        which = first + tl.arange(0, BLOCK_M)
        at = parts + which[:, None] * 2 * width + columns[None, :]
        inside = (which[:, None] < count) & (columns[None, :] < width)
        weights += tl.load(at, mask=inside, other=0.0)
        biases += tl.load(at + width, mask=inside, other=0.0)
    tl.store(d_weight + columns, tl.sum(weights, axis=0), mask=columns < width)
    tl.store(d_bias + columns, tl.sum(biases, axis=0), mask=columns < width)


def backward(d_out, x, weight, means, scales, d_x, d_weight, d_bias, parts):
    """`parts` is float32 scratch of the shape (programs, 2, width)."""
    (rows, width), count = x.shape, len(parts)
    block = triton.next_power_of_2(width)
    backward_kernel[(count,)](d_out, x, weight, means, scales, d_x, parts, rows, width, BLOCK=block)
    grid = (triton.cdiv(width, 32),)
    sum_parts_kernel[grid](parts, d_weight, d_bias, count, width, BLOCK_M=64, BLOCK_N=32)
    return d_x, d_weight, d_bias


if __name__ == "__main__":
    import torch

    x, weight, bias, d_out = random(150, 781), random(781), random(781), random(150, 781)
    means, scales = random(2, 150, dtype="float32")
    inputs = [each.float().requires_grad_() for each in (x, weight, bias)]
    expected = torch.nn.functional.layer_norm(inputs[0], (781,), *inputs[1:])
    expected.backward(d_out.float())
    compare("forward", forward(x, weight, bias, torch.empty_like(x), means, scales), expected.data)
    gradients = [torch.empty_like(each) for each in (x, weight, bias)]
    backward(d_out, x, weight, means, scales, *gradients, random(32, 2, 781, dtype="float32"))
    for name, gradient, each in zip(("d_x", "d_weight", "d_bias"), gradients, inputs, strict=True):
        compare(name, gradient, each.grad)
