"""A matrix product through pointers, for operands of any strides and sizes."""

import triton
import triton.language as tl
from example_support import compare, random, strides

CONFIGS = [
    triton.Config(
        {"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "BAND": 8}, num_warps=warps, num_stages=stages
    )
    for m, n, k, warps, stages in [
        (128, 128, 64, 4, 4),
        (128, 256, 64, 8, 3),
        (128, 256, 64, 8, 4),
        (256, 128, 64, 8, 4),
        (128, 128, 64, 8, 3),
        (64, 128, 64, 4, 4),
    ]
]


@triton.jit
def tile_of(index, tiles_m, tiles_n, BAND: tl.constexpr):
    """Goes down bands of a few rows of tiles, so that neighbours share operands in the cache."""
    top = index // (BAND * tiles_n) * BAND
    height = tl.minimum(tiles_m - top, BAND)
    within = index % (BAND * tiles_n)
    return top + within % height, within // height


@triton.autotune(CONFIGS, key=["M", "N", "K"])
@triton.jit
def matmul_kernel(
    a, b, c, M, N, K, a_stride_m, a_stride_k, b_stride_k, b_stride_n, c_stride_m, c_stride_n,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, BAND: tl.constexpr,
):  # fmt: skip
    tile_m, tile_n = tile_of(tl.program_id(0), tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N), BAND)
    rows = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)
    depths = tl.arange(0, BLOCK_K)
    # Rows and columns past the edge wrap around, and their sums are never stored.
    a_tile = a + (rows % M)[:, None] * a_stride_m + depths[None, :] * a_stride_k
    b_tile = b + depths[:, None] * b_stride_k + (columns % N)[None, :] * b_stride_n
    sums = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for step in range(0, tl.cdiv(K, BLOCK_K)):
        left = K - step * BLOCK_K
        x = tl.load(a_tile, mask=depths[None, :] < left, other=0.0)
        y = tl.load(b_tile, mask=depths[:, None] < left, other=0.0)
        sums = tl.dot(x, y, sums)
        a_tile += BLOCK_K * a_stride_k
        b_tile += BLOCK_K * b_stride_k
    c_tile = c + rows[:, None] * c_stride_m + columns[None, :] * c_stride_n
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c_tile, sums.to(c.dtype.element_ty), mask=inside)


def matmul(a, b, c):
    (M, K), (_, N) = a.shape, b.shape

    def grid(meta):
        return (triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]),)

    matmul_kernel[grid](a, b, c, M, N, K, *strides(a), *strides(b), *strides(c))
    return c


if __name__ == "__main__":
    a, b = random(300, 208), random(208, 400)
    compare("matmul", matmul(a, b, a.new_empty(300, 400)), a.float() @ b.float())
