"""Holds Liger-Kernel's operators, forward and backward, to PyTorch. Run it with `tegula run`."""

import torch
from liger_kernel import ops
from torch.nn import functional

from tegula import triton

TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 1e-2}


def check(name, operator, reference, *shapes):
    for dtype, tolerance in TOLERANCES.items():
        values = [torch.randn(shape, device="cuda").to(dtype) for shape in shapes]
        found = []
        for function, precision in ((operator, dtype), (reference, torch.float64)):
            leaves = [x.to(precision, copy=True).requires_grad_() for x in values]
            # Some operators write over their inputs, and over the gradients that they are given.
            results = function(*(x.clone() for x in leaves))
            results = results if isinstance(results, tuple) else (results,)
            torch.manual_seed(1)
            weights = [torch.randn(x.shape, device="cuda").to(dtype).to(x.dtype) for x in results]
            kept = [x.detach().clone() for x in results]
            found.append([*kept, *torch.autograd.grad(results, leaves, weights)])
        for index, (result, expected) in enumerate(zip(*found, strict=True)):
            error = float((result.data.double() - expected).norm() / expected.norm())
            assert error < tolerance, f"{name}, {dtype}, result {index}: the error is {error}"
    print(name)


for shape in [(2, 5, 1024), (3, 123)]:
    width = shape[-1:]
    check(
        "rms_norm",
        lambda x, w: ops.LigerRMSNormFunction.apply(x, w, 1e-6),
        lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
        shape,
        width,
    )
    check(
        "layer_norm",
        lambda x, w, b: ops.LigerLayerNormFunction.apply(x, w, b, 1e-6),
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b, 1e-6),
        shape,
        width,
        width,
    )
    check(
        "swiglu", ops.LigerSiLUMulFunction.apply, lambda a, b: functional.silu(a) * b, shape, shape
    )

for size in (64, 92):
    angles = torch.randn(1, 7, size // 2, device="cuda").repeat(1, 1, 2)
    cos, sin = angles.cos(), angles.sin()

    def rotated(x, cos=cos, sin=sin):
        first, second = x.chunk(2, dim=-1)
        return x * cos + torch.cat([-second, first], dim=-1) * sin

    check(
        "rope",
        lambda q, k, cos=cos, sin=sin: ops.LigerRopeFunction.apply(q, k, cos, sin),
        lambda q, k, rotated=rotated: (rotated(q), rotated(k)),
        (2, 6, 7, size),
        (2, 2, 7, size),
    )

for classes, smoothing in [(4096, 0.0), (33_001, 0.1)]:
    target = torch.tensor([3, -100, classes - 1, 0], device="cuda")
    check(
        "cross_entropy",
        lambda x, t=target, s=smoothing: ops.LigerCrossEntropyFunction.apply(
            x, t, None, -100, 0.0, s
        )[0],
        lambda x, t=target, s=smoothing: functional.cross_entropy(x, t, label_smoothing=s),
        (4, classes),
    )

assert isinstance(ops.swiglu._swiglu_forward_kernel, triton.JITFunction)
