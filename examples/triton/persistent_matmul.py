"""Products of row-major matrices by one program for each multiprocessor, which loops over tiles."""

import functools

import triton
import triton.language as tl
from example_support import compare, random
from matmul import tile_of
from triton.tools.tensor_descriptor import TensorDescriptor


def configs(pre_hook=None):
    return [
        triton.Config(
            {"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "BAND": 8},
            num_warps=warps,
            num_stages=stages,
            pre_hook=pre_hook,
        )
        for m, n, k, warps, stages in [
            (128, 128, 64, 4, 4),
            (128, 256, 64, 8, 3),
            (128, 256, 64, 8, 4),
            (256, 128, 64, 8, 3),
            (128, 128, 64, 8, 5),
        ]
    ]


@functools.cache
def multiprocessors():
    driver = triton.runtime.driver.active
    return driver.utils.get_device_properties(driver.get_current_device())["multiprocessor_count"]


def persistent_grid(M, N):
    count = multiprocessors()
    return lambda meta: (
        min(count, triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"])),
    )


@triton.autotune(configs(), key=["M", "N", "K"])
@triton.jit
def pointer_kernel(
    a, b, c, M, N, K,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, BAND: tl.constexpr,
):  # fmt: skip
    tiles_m, tiles_n = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    for index in tl.range(tl.program_id(0), tiles_m * tiles_n, tl.num_programs(0)):
        tile_m, tile_n = tile_of(index, tiles_m, tiles_n, BAND)
        rows = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
        columns = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
        sums = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
        for step in range(tl.cdiv(K, BLOCK_K)):
            depths = step * BLOCK_K + tl.arange(0, BLOCK_K)
            across, down = depths[None, :], depths[:, None]
            x = tl.load(a + rows * K + across, mask=(rows < M) & (across < K), other=0.0)
            y = tl.load(b + down * N + columns, mask=(down < K) & (columns < N), other=0.0)
            sums = tl.dot(x, y, sums)
        inside = (rows < M) & (columns < N)
        tl.store(c + rows * N + columns, sums.to(c.dtype.element_ty), mask=inside)


def matmul_by_pointers(a, b, c):
    (M, K), (_, N) = a.shape, b.shape
    pointer_kernel[persistent_grid(M, N)](a, b, c, M, N, K)
    return c


def set_block_shapes(arguments):
    m, n, k = arguments["BLOCK_M"], arguments["BLOCK_N"], arguments["BLOCK_K"]
    arguments["a"].block_shape = [m, k]
    arguments["b"].block_shape = [k, n]
    arguments["c"].block_shape = [m, n]


@triton.autotune(configs(set_block_shapes), key=["M", "N", "K"])
@triton.jit
def descriptor_kernel(
    a, b, c, M, N, K,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, BAND: tl.constexpr,
):  # fmt: skip
    tiles_m, tiles_n = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    for index in tl.range(tl.program_id(0), tiles_m * tiles_n, tl.num_programs(0), flatten=True):
        tile_m, tile_n = tile_of(index, tiles_m, tiles_n, BAND)
        top, left = tile_m * BLOCK_M, tile_n * BLOCK_N
        sums = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
        for step in range(tl.cdiv(K, BLOCK_K)):
            sums = tl.dot(a.load([top, step * BLOCK_K]), b.load([step * BLOCK_K, left]), sums)
        c.store([top, left], sums.to(c.dtype))


def matmul_by_descriptors(a, b, c):
    """Descriptors need no masks, but rows that are multiples of 16 bytes."""
    (M, K), (_, N) = a.shape, b.shape
    descriptors = [TensorDescriptor.from_tensor(x, block_shape=[16, 16]) for x in (a, b, c)]
    descriptor_kernel[persistent_grid(M, N)](*descriptors, M, N, K)
    return c


if __name__ == "__main__":
    a, b = random(300, 208), random(208, 400)
    for product in (matmul_by_pointers, matmul_by_descriptors):
        compare(product.__name__, product(a, b, a.new_empty(300, 400)), a.float() @ b.float())
