"""Many products of different sizes in one launch, through a table of addresses."""

import sys

import triton
import triton.language as tl
from example_support import address, compare, random
from persistent_matmul import multiprocessors

CONFIGS = [
    triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k}, num_warps=warps, num_stages=stages)
    for m, n, k, warps, stages in [
        (128, 128, 64, 4, 4),
        (128, 256, 64, 8, 3),
        (128, 256, 64, 8, 4),
        (128, 128, 64, 8, 4),
    ]
]


@triton.autotune(CONFIGS, key=["count"])
@triton.jit
def grouped_kernel(
    addresses, sizes, count, ELEMENT: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    # The tiles of all products are numbered in one sequence, and dealt out to the programs.
    index = tl.program_id(0)
    first = 0
    for product in range(count):
        M = tl.load(sizes + 3 * product)
        N = tl.multiple_of(tl.load(sizes + 3 * product + 1), 16)
        K = tl.multiple_of(tl.load(sizes + 3 * product + 2), 16)
        a = tl.multiple_of(tl.load(addresses + 3 * product).to(tl.pointer_type(ELEMENT)), 16)
        b = tl.multiple_of(tl.load(addresses + 3 * product + 1).to(tl.pointer_type(ELEMENT)), 16)
        c = tl.multiple_of(tl.load(addresses + 3 * product + 2).to(tl.pointer_type(ELEMENT)), 16)
        tiles_n = tl.cdiv(N, BLOCK_N)
        end = first + tl.cdiv(M, BLOCK_M) * tiles_n
        while index < end:
            rows = (index - first) // tiles_n * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
            columns = (index - first) % tiles_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
            sums = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
            for step in range(tl.cdiv(K, BLOCK_K)):
                depths = step * BLOCK_K + tl.arange(0, BLOCK_K)
                across, down = depths[None, :], depths[:, None]
                x = tl.load(a + rows * K + across, mask=(rows < M) & (across < K), other=0.0)
                y = tl.load(b + down * N + columns, mask=(down < K) & (columns < N), other=0.0)
                sums = tl.dot(x, y, sums)
            tl.store(c + rows * N + columns, sums.to(ELEMENT), mask=(rows < M) & (columns < N))
            index += tl.num_programs(0)
        first = end


def tables(products):
    """The addresses and the sizes of row-major `(a, b, c)`, whose widths are multiples of 16."""
    addresses = [[address(x) for x in product] for product in products]
    return addresses, [[a.shape[0], b.shape[1], a.shape[1]] for a, b, _ in products]


def grouped_matmul(addresses, sizes, element=tl.float16):
    """Takes those tables, as tensors of int64 and of int32."""
    grouped_kernel[(multiprocessors(),)](addresses, sizes, len(sizes), element)


if __name__ == "__main__":
    import torch

    shapes = [(200, 144, 96), (64, 256, 128), (1, 16, 16)]
    products = [(random(m, k), random(k, n), random(m, n)) for m, n, k in shapes]
    if tegula := sys.modules.get("tegula"):
        # The simulator lets a kernel reach only what it has been told of.
        tegula.reachable(*(x for product in products for x in product))
    addresses, sizes = tables(products)
    grouped_matmul(
        torch.tensor(addresses, device="cuda"),
        torch.tensor(sizes, device="cuda", dtype=torch.int32),
    )
    for shape, (a, b, c) in zip(shapes, products, strict=True):
        compare(f"product {shape}", c, a.float() @ b.float())
