"""Kernels of both dialects, for the tests of the frameworks."""

import tegula.triton.language as tl
from tegula import cute, triton


@triton.jit
def add(x, y, out, count, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + at, mask=at < count) + tl.load(y + at, mask=at < count)
    tl.store(out + at, total, mask=at < count)


@triton.jit
def accumulate(total, x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total + at, tl.load(x + at, mask=at < count), mask=at < count)


def tuned(kernel):
    """With a cache of its own, so that each test tunes afresh."""
    configs = [triton.Config({"BLOCK": size}) for size in (128, 32)]
    return triton.autotune(configs, key=["count"], cache_results=False)(kernel)


@triton.jit
def scale_rows(x, out, row_step, column_step, factor, WIDTH: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, WIDTH)
    values = tl.load(x + row * row_step + columns * column_step)
    tl.store(out + row * WIDTH + columns, values * factor)


@triton.jit
def require_positive(x):
    tl.device_assert(tl.load(x) > 0, "not positive")


@triton.jit
def show(x):
    tl.device_print("first", tl.load(x))


@triton.jit
def store_through(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)


@cute.kernel
def axpy_kernel(factor, x, y):
    index = cute.arch.block_idx()[0] * 64 + cute.arch.thread_idx()[0]
    if index < cute.size(x):
        y[index] = (y[index] + factor * x[index]).to(y.element_type)


@cute.jit
def axpy(factor, x, y, stream=None):
    blocks = cute.ceil_div(cute.size(x), 64)
    axpy_kernel(factor, x, y).launch(grid=blocks, block=64, stream=stream)
