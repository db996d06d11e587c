"""The examples at the sizes at which they are raced, each with PyTorch's way to the same result."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import attention, functional

Tensors = Sequence[Any]


@dataclasses.dataclass
class Case:
    name: str
    example: str
    work: float
    """Operations of a product, or else bytes."""
    make: Callable[[], Tensors]
    run: Callable[..., Tensors]
    """Takes the example's module and what `make` gave, and gives the results."""
    vendor: Callable[..., Tensors] | None = None
    vendor_preparation: Callable[..., Any] | None = None
    """A forward pass that `vendor` repeats, and whose time is taken off."""
    is_product: bool = False
    has_own_kernel: bool = True


def _random(*shapes: Sequence[int], dtype: torch.dtype = torch.bfloat16) -> list[torch.Tensor]:
    return [torch.randn(*shape, device="cuda", dtype=dtype) for shape in shapes]


def _gradients(function: Callable[..., Any], inputs: Tensors, d_out: torch.Tensor) -> Tensors:
    leaves = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*leaves), leaves, d_out)


def _rows(rows: int = 8192, width: int = 4096) -> list[Case]:
    count, matrix = rows * width, (rows, width)

    def norm(x: Any, weight: Any, bias: Any, *_: Any) -> torch.Tensor:
        return functional.layer_norm(x, (width,), weight, bias)

    def for_forward() -> Tensors:
        return _random(matrix, [width], [width], matrix) + _random(
            [rows], [rows], dtype=torch.float
        )

    def for_backward() -> Tensors:
        x, weight, bias, d_out, *results = _random(*[matrix, [width], [width], matrix] * 2)[:7]
        variances, means = torch.var_mean(x.float(), dim=1, correction=0)
        parts = _random([4 * 132, 2, width], dtype=torch.float)
        return x, weight, bias, d_out, means, (variances + 1e-5).rsqrt(), *results, *parts

    return [
        Case(
            "add",
            "add",
            6 * count,
            lambda: _random([count], [count], [count]),
            lambda module, *tensors: [module.add(*tensors)],
            lambda x, y, _: [x + y],
        ),
        Case(
            "softmax",
            "softmax",
            4 * count,
            lambda: _random(matrix, matrix),
            lambda module, *tensors: [module.softmax(*tensors)],
            lambda x, _: [x.softmax(dim=1)],
        ),
        Case(
            "dropout",
            "dropout",
            4 * count,
            lambda: _random([count], [count]),
            lambda module, *tensors: [module.dropout(*tensors, 0.25, 7)],
        ),
        Case(
            "layer_norm",
            "layer_norm",
            4 * count,
            for_forward,
            lambda module, *tensors: [module.forward(*tensors)],
            lambda *tensors: [norm(*tensors)],
        ),
        Case(
            "layer_norm_backward",
            "layer_norm",
            6 * count,
            for_backward,
            lambda module, x, weight, _, d_out, *rest: module.backward(d_out, x, weight, *rest),
            lambda *tensors: _gradients(norm, tensors[:3], tensors[3]),
            norm,
        ),
    ]


def _matmul(name: str, example: str, function: str, m: int, n: int, k: int, own: bool) -> Case:
    return Case(
        name,
        example,
        2 * m * n * k,
        lambda: _random((m, k), (k, n), (m, n)),
        lambda module, *tensors: [getattr(module, function)(*tensors)],
        lambda a, b, _: [a @ b],
        is_product=True,
        has_own_kernel=own,
    )


def _grouped() -> Case:
    sizes = [(m, 4096, 2048) for m in (2048, 1000, 3072, 520, 1536, 256, 4000, 1024)]

    def make() -> Tensors:
        products = [_random((m, k), (k, n), (m, n)) for m, n, k in sizes]
        addresses = torch.tensor([[x.data_ptr() for x in each] for each in products], device="cuda")
        table = torch.tensor(sizes, device="cuda", dtype=torch.int32)
        return addresses, table, *(x for each in products for x in each)

    def run(module: Any, addresses: Any, table: Any, *matrices: Any) -> Tensors:
        module.grouped_matmul(addresses, table, module.tl.bfloat16)
        return matrices[2::3]

    def vendor(_: Any, table: Any, *matrices: Any) -> Tensors:
        return [a @ b for a, b in zip(matrices[::3], matrices[1::3], strict=True)]

    work = sum(2 * m * n * k for m, n, k in sizes)
    return Case("grouped_matmul", "grouped_matmul", work, make, run, vendor, is_product=True)


def _attention(name: str, size: int, causal: bool, backward: bool = False) -> Case:
    shape = (4, 2048 // size, 4096, size)
    work = 4 * 4 * 2048 * 4096 * 4096 / (2 if causal else 1)

    def by_cudnn(q: Any, k: Any, v: Any, *_: Any) -> torch.Tensor:
        with attention.sdpa_kernel(attention.SDPBackend.CUDNN_ATTENTION):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    def for_backward() -> Tensors:
        q, k, v, *rest = _random(*[shape] * 7)
        out, logs = torch.ops.aten._scaled_dot_product_flash_attention(q, k, v, 0.0, causal)[:2]
        logs = (logs / torch.tensor(2.0).log()).contiguous()
        return q, k, v, out.contiguous(), logs, *rest, torch.empty_like(logs)

    if backward:
        return Case(
            name,
            "attention",
            2.5 * work,
            for_backward,
            lambda module, *tensors: module.backward(*tensors, causal),
            lambda *tensors: _gradients(by_cudnn, tensors[:3], tensors[5]),
            by_cudnn,
            is_product=True,
        )
    return Case(
        name,
        "attention",
        work,
        lambda: _random(*[shape] * 4) + _random(shape[:3], dtype=torch.float),
        lambda module, *tensors: [module.forward(*tensors, causal)],
        lambda *tensors: [by_cudnn(*tensors)],
        is_product=True,
    )


_ALL = [
    *_rows(),
    _matmul("matmul", "matmul", "matmul", 4096, 4096, 4096, True),
    _matmul("matmul_wide", "matmul", "matmul", 8192, 14336, 4096, False),
    _matmul(
        "persistent_pointers", "persistent_matmul", "matmul_by_pointers", 8192, 8192, 2048, True
    ),
    _matmul(
        "persistent_descriptors",
        "persistent_matmul",
        "matmul_by_descriptors",
        8192,
        8192,
        2048,
        True,
    ),
    _grouped(),
    _attention("attention", 128, causal=False),
    _attention("attention_causal", 128, causal=True),
    _attention("attention_64", 64, causal=False),
    _attention("attention_backward", 128, causal=True, backward=True),
]
CASES = {case.name: case for case in _ALL}
