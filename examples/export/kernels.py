"""Two kernels for main.cpp, one in each dialect. `tegula export kernels.py` writes their C."""

import numpy

import tegula
import tegula.triton.language as tl
from tegula import cute, triton

THREADS, VECTOR = 128, 4


@cute.kernel
def scale_kernel(x, factor):
    block, thread = cute.arch.block_idx(), cute.arch.thread_idx()[0]
    vector = block[1] * THREADS + thread
    if vector * VECTOR < x.shape[1]:
        mine = cute.local_tile(x, (1, VECTOR), (block[0], vector))
        mine.store(mine.load() * factor)


@cute.jit
def scale(x, factor: cute.Float32):
    rows, columns = x.shape
    grid = rows, cute.ceil_div(columns, THREADS * VECTOR)
    scale_kernel(x, factor).launch(grid=grid, block=THREADS)


@triton.jit
def sum_rows(x, sums, rows, columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    totals = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, columns, COLUMNS):
        column = start + tl.arange(0, COLUMNS)
        inside = (row[:, None] < rows) & (column[None, :] < columns)
        totals += tl.load(x + row[:, None] * columns + column[None, :], mask=inside, other=0.0)
    tl.store(sums + row, tl.sum(totals, axis=1), mask=row < rows)


# Any number of rows, each of whole, aligned vectors. The C function checks all of that.
matrix = cute.runtime.make_fake_compact_tensor(
    cute.Float32,
    (cute.sym_int(), cute.sym_int(divisibility=VECTOR)),
    stride_order=(1, 0),
    assumed_align=16,
)
scale_in_c = tegula.export(scale, (matrix, 1.0))

# Triton specialises on its examples: any number of rows, but a multiple of 8 columns.
sum_rows_in_c = tegula.export(
    sum_rows,
    (numpy.empty((3, 8), numpy.float32), numpy.empty(3, numpy.float32), 3, 8),
    {"ROWS": 4, "COLUMNS": 256},
    grid=lambda meta: (triton.cdiv(meta["rows"], meta["ROWS"]),),
)
