"""A matrix product for any GPU from sm_80 on, and for any strides.

Each block makes one tile of the result. While its warps multiply one step's factors from shared
memory, the next step's are on their way into registers. 16-bit factors go to mma.sync, and 8-bit
ones too, as float16. Tensor cores would round float32 factors, so those go to plain FMAs.
"""

from typing import Any, NamedTuple

from .. import cute
from ..cute import arch
from ..cute.nvgpu import CopyUniversalOp, MmaUniversalOp, warp
from ._matmul_epilogue import Epilogue, Share, inside

TILE, DEPTH = 128, 32
THREADS = 256


class Reading(NamedTuple):
    """Neighbouring threads read a factor along K or along its rows, `vector` elements each."""

    along_k: bool
    vector: int


def multiply(
    readings: Any, a: cute.Tensor, b: cute.Tensor, out: cute.Tensor, epilogue: Epilogue
) -> None:
    """Takes (M, K, batch), (N, K, batch) and (M, N, batch), and a `Reading` for each factor."""
    if a.element_type is cute.Float32:
        fours = cute.make_layout((16, 4), stride=(4, 1))  # A thread's rows are neighbours.
        # Shared memory serves 16 bytes twice as fast if each four lanes read only two places.
        threads = cute.make_layout(((2, 2, 4), (2, 2, 4), 1), stride=((2, 8, 64), (1, 4, 16), 0))
        mma = cute.make_tiled_mma(MmaUniversalOp(cute.Float32), threads, (fours, fours, None))
    else:
        dtype = a.element_type if a.element_type.width == 16 else cute.Float16
        op = warp.MmaF16BF16Op(dtype, cute.Float32, (16, 8, 16))
        mma = cute.make_tiled_mma(op, (2, 4, 1), permutation_mnk=(32, 64, 16))
    counts = *cute.ceil_div(out.shape[:2], (TILE, TILE)), cute.size(out, mode=[2])
    portable_matmul_kernel(mma, readings, a, b, out, epilogue, counts).launch(
        grid=[cute.size(counts)], block=[THREADS]
    )


class Loader:
    """Brings one row of tiles of a factor (rows, K) to shared memory, with zeros past its edges."""

    def __init__(self, matrix: cute.Tensor, reading: Reading, row: Any, dtype: Any) -> None:
        along_k, vector = reading
        # ldmatrix can transpose, but FMAs need rows side by side. Padding spreads over the banks.
        self.by_rows, padding = along_k and dtype.width == 16, 16 // dtype.bytes
        strides = (DEPTH + padding, 1) if self.by_rows else (1, TILE + padding)
        layout = cute.make_layout((TILE, DEPTH), stride=strides)
        self.shared = cute.utils.SmemAllocator().allocate_tensor(dtype, layout, 16)

        if along_k:
            across = DEPTH // vector if self.by_rows else 8 // vector  # Else banks would conflict.
            threads = cute.make_ordered_layout((THREADS // across, across), (1, 0))
        else:
            down = min(TILE // vector, 32)
            threads = cute.make_layout((down, THREADS // down))
        values = cute.make_layout((1, vector) if along_k else (vector, 1))
        atom = cute.make_copy_atom(CopyUniversalOp(), matrix.element_type)
        mine = cute.make_tiled_copy_tv(atom, threads, values).get_slice(arch.thread_idx()[0])
        self.shape = matrix.shape
        self.source, self.where = (
            mine.partition_S(cute.local_tile(whole, (TILE, DEPTH), (row, None)))
            for whole in (matrix, cute.make_identity_tensor(matrix.shape))
        )
        self.target = mine.partition_D(self.shared)
        self.held = cute.make_rmem_tensor(self.target.shape, matrix.element_type)

    def fetch(self, step: Any) -> None:
        at = None, None, None, step
        self.held.store(self.source[at].load(mask=inside(self.where[at], self.shape)))

    def deliver(self) -> None:
        self.target.store(self.held.load().to(self.target.element_type))


def step_on_tensor_cores(mma: Any, left: Loader, right: Loader, sums: cute.Tensor) -> None:
    a = mma.make_fragment_A(mma.partition_shape_A((TILE, DEPTH)))
    b = mma.make_fragment_B(mma.partition_shape_B((TILE, DEPTH)))
    for loader, fragment, spread in (
        (left, a, cute.make_tiled_copy_A),
        (right, b, cute.make_tiled_copy_B),
    ):
        op = warp.LdMatrix8x8x16bOp(transpose=not loader.by_rows, num_matrices=4)
        read = spread(cute.make_copy_atom(op, fragment.element_type), mma).get_slice(mma.thr_idx)
        cute.copy(read, read.partition_S(loader.shared), read.retile(fragment))
    arch.sync_threads()
    cute.gemm(mma, sums, a, b, sums)


def step_in_float32(mma: Any, left: Loader, right: Loader, sums: cute.Tensor) -> None:
    """Sums a step by itself first, so that roundings pile up far more slowly."""
    a_shared, b_shared = mma.partition_A(left.shared), mma.partition_B(right.shared)
    a = cute.make_rmem_tensor(a_shared.shape[:2], cute.Float32)
    b = cute.make_rmem_tensor(b_shared.shape[:2], cute.Float32)
    part = cute.make_rmem_tensor_like(sums)
    part.fill(0)
    for k in cute.range(DEPTH, unroll_full=True):
        cute.autovec_copy(a_shared[None, None, k], a)
        cute.autovec_copy(b_shared[None, None, k], b)
        cute.gemm(mma, part, a, b, part)
    arch.sync_threads()
    sums.store(sums.load() + part.load())


@cute.kernel
def portable_matmul_kernel(
    mma: cute.TiledMma,
    readings: Any,
    a: cute.Tensor,
    b: cute.Tensor,
    out: cute.Tensor,
    epilogue: Epilogue,
    counts: Any,
) -> None:
    row, column, batch = cute.idx2crd(arch.block_idx()[0], counts)
    dtype, mine = mma.op.a_dtype, mma.get_slice(arch.thread_idx()[0])
    left = Loader(a[None, None, batch], readings[0], row, dtype)
    right = Loader(b[None, None, batch], readings[1], column, dtype)
    multiply_step = step_in_float32 if dtype is cute.Float32 else step_on_tensor_cores
    sums = mma.make_fragment_C(mma.partition_shape_C((TILE, TILE)))
    sums.fill(0)

    for loader in (left, right):
        loader.fetch(0)
    for step in range(cute.ceil_div(a.shape[1], DEPTH)):
        for loader in (left, right):
            loader.deliver()
            loader.fetch(step + 1)
        arch.sync_threads()
        multiply_step(mine, left, right, sums)

    share = Share(mine, out.shape, (TILE, TILE), (row * TILE, column * TILE, batch))
    share.store(out, epilogue.apply(sums.load(), share))
